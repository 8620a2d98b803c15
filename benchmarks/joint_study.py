"""The joint model's held-out accuracy under each form."""

from benchmarks.timing import row  # isort: skip


import numpy as np
import pandas as pd

import dynpred_core as dp
from tests import reference

QUICK = {"horizons": (), "subgroups": ()}
FORMS = {
    "default": {},
    "weibull": {"baseline": "weibull"},
    "linear": {"trajectory": "linear"},
    "spline": {"trajectory": "spline"},
}


def held_out():
    """Mean Brier scores over three landmarks, and the default's 95% forecast bands."""
    studies = [
        ("PBC", reference.pbc2(["serBilir", "albumin"]), [2, 4, 6], 3),
        ("Prothrombin", reference.prothro(), [1, 2, 4], 2),
        ("Heart valve", reference.heart_valve(), [1, 2, 3], 3),
        ("Epilepsy", reference.epileptic(), [180, 365, 730], 365),
        ("Leukaemia", reference.wbc(), [1, 2, 3], 2),
    ]
    models = {name: dp.Spec("joint", **options) for name, options in FORMS.items()}
    row("Cohort", *FORMS, "Values in the band")
    for name, cohort, landmarks, window in studies:
        folds = pd.Series(np.arange(len(cohort)) % 5, cohort.ids)
        result = dp.validate(models, cohort, landmarks, window, folds, **QUICK)
        brier = result.overall.query("metric == 'brier'").set_index("model")["estimate"]
        inside = result.coverage.query("band == 0.95 and model == 'default'")["estimate"]
        row(
            name, *(f"{brier[form]:.4f}" for form in FORMS), ", ".join(map("{:.1%}".format, inside))
        )


if __name__ == "__main__":
    held_out()
