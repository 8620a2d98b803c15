"""A marker's fitted path up to today, and its forecast from there."""

import numpy as np
import pandas as pd

from dynpred_core.models.contract import AnyModel
from dynpred_core.review.case import Case

FORECAST_POINTS = 13


def forecasts(model: AnyModel, case: Case, marker: str) -> bool:
    """Whether the model has a path for this marker, on a scale of numbers."""
    has_path = any(each.name == marker for each in model.design.markers)
    return model.about.forecasts and has_path and not case.levels(marker)


def marker_path(
    model: AnyModel, case: Case, marker: str, today: float, window: float
) -> pd.DataFrame:
    """time, value, lower, upper. The band, for future measurements, starts today."""
    tables = [pd.DataFrame(columns=["time", "value", "lower", "upper"], dtype=float)]
    if forecasts(model, case, marker):
        alone = case.alone()
        tables.append(model.fitted_markers(alone, today).rename(columns={"fitted": "value"}))
        if (room := model.reach(alone, np.array([today]))[0] - today) > 0:
            ahead = np.linspace(0, min(window, room), FORECAST_POINTS)
            found = model.forecast(alone, today, window=ahead)
            tables.append(found.rename(columns={"median": "value"}))
    of_marker = [table[table["marker"] == marker] for table in tables[1:] if len(table)]
    return pd.concat([tables[0], *of_marker], ignore_index=True)[tables[0].columns]
