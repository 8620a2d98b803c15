"""Tables of marker forecasts, and of fitted values beside the data, in clinical units."""

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, chunks
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.models.predict.predictor import Predictor
from dynpred_core.models.predict.requests import Request

LEVELS = {"median": 0.5, "lower": 0.025, "upper": 0.975}
CELLS_A_CALL = 2_000


def forecast_table(model: Predictor, request: Request) -> pd.DataFrame:
    markers, (count, steps) = model.design.markers, request.times.shape
    quantiles = np.empty((count, steps, len(markers), len(LEVELS)))
    for rows in chunks(count, CELLS_A_CALL // steps):
        histories, times = request.histories.take(rows), request.model_times[rows]
        quantiles[rows] = model.marker_quantiles(histories, times, np.array([*LEVELS.values()]))
    for at, marker in enumerate(markers):
        quantiles[:, :, at] = marker.expected(quantiles[:, :, at])
    columns = request.keys(steps * len(markers)) | {
        "time": request.times.repeat(len(markers)),
        "marker": np.tile([marker.name for marker in markers], count * steps),
    }
    return pd.DataFrame(columns | dict(zip(LEVELS, quantiles.reshape(-1, 3).T, strict=True)))


def fitted_table(model: Predictor, cohort: Cohort, until: Floats) -> pd.DataFrame:
    """Each numeric marker value up to `until` (n,), beside what the model expects of it."""
    histories = model.design.histories(cohort, np.arange(len(cohort)), until)
    columns = ["id", "time", "marker", "observed", "mean", "fitted", "residual"]
    tables = []
    for at, (mean, fitted, residual) in model.marker_fit(histories).items():
        marker, records = model.design.markers[at], histories.markers[at]
        time = records.time * model.design.scale_of(cohort)
        values = marker.decode(records.value), marker.expected(mean), marker.expected(fitted)
        cells = (cohort.ids[records.owner], time, marker.name, *values, residual)
        tables.append(pd.DataFrame(dict(zip(columns, cells, strict=True))))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)
