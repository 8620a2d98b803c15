"""Tables to fill in, with made-up rows. Together they read as one cohort, with no questions."""

import pandas as pd

TEMPLATES = {
    "patients": pd.DataFrame(
        {
            "id": ["A01", "A02", "A03"],
            "follow_up_years": [4.2, 1.5, 3.0],
            "status": ["alive", "dead", "alive"],
            "age": [61, 74, 55],
            "sex": ["female", "male", "male"],
        }
    ),
    "visits": pd.DataFrame(
        {
            "id": ["A01", "A01", "A02", "A02", "A03"],
            "visit_years": [0, 1.1, 0, 0.9, 0],
            "systolic_pressure": [138, 131, 152, 160, 127],
            "cholesterol": [5.2, None, 6.1, 6.4, 4.8],
        }
    ),
    "events": pd.DataFrame(
        {
            "id": ["A01", "A02", "A02"],
            "event_years": [2.4, 0.3, 1.2],
            "type": ["stroke", "heart attack", "stroke"],
        }
    ),
}
