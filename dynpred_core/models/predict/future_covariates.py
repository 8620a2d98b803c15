"""Covariates as they will stand at future times: carried forward, or set by the caller."""

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, just_after
from dynpred_core.cohort.cohort import as_numbers, as_times, levels_of
from dynpred_core.cohort.tidy import as_number_or_category
from dynpred_core.errors import DataError
from dynpred_core.models.design.columns import Column
from dynpred_core.models.design.encoding import Design
from dynpred_core.models.predict.requests import Request


def covariate_paths(
    design: Design, request: Request, changes: pd.DataFrame | None
) -> tuple[Floats, Floats]:
    """Baseline covariates (n, T, p) and varying ones (n, T, V), standardised.

    Each row of `changes` sets its columns from its `time` on, for its `id` or for everyone.
    """
    histories, (count, steps) = request.histories, request.times.shape
    latest = np.array([column.last(column.value, 0) for column in histories.varying])
    covariates = np.repeat(histories.covariates[:, None], steps, axis=1)
    varying = np.repeat(latest.reshape(len(latest), count).T[:, None], steps, axis=1)
    if changes is None:
        return covariates, varying
    _check_columns(design, changes)
    for covariate in design.covariates:
        if covariate.name in changes:
            values = _in_force(covariate, changes, request)
            patient, step = np.nonzero(~np.isnan(values))
            columns = design.positions([covariate.name])
            covariates[patient[:, None], step[:, None], columns] = covariate.encode(
                values[patient, step]
            )
    for at, column in enumerate(design.varying):
        if column.name in changes:
            values = column.encode(_in_force(column, changes, request))
            varying[..., at] = np.where(np.isnan(values), varying[..., at], values)
    return covariates, varying


def _check_columns(design: Design, changes: pd.DataFrame) -> None:
    if not isinstance(changes, pd.DataFrame) or "time" not in changes:
        raise DataError("Future covariates are a table with a 'time' column, and optionally 'id'.")
    settable = [each.name for each in (*design.covariates, *design.varying)]
    for name in changes.columns:
        if name in ("id", "time", *settable):
            continue
        if name in [marker.name for marker in design.markers]:
            reason = "a marker, which the model simulates"
        elif name in ("status", "event_time", "events"):
            reason = "an outcome, which the model simulates"
        else:
            reason = "not a covariate of this model"
        raise DataError(
            f"'{name}' cannot be a future covariate: it is {reason}. "
            f"You can set: {', '.join(settable) or 'nothing'}."
        )


def _in_force(column: Column, changes: pd.DataFrame, request: Request) -> Floats:
    """(n, T) the value that the latest change has set; NaN where there is none yet."""
    given = as_number_or_category(changes[column.name])
    values = column.read(as_numbers(given), levels_of(given))
    starts = as_times(changes["time"], "The time of a future covariate")
    owners = np.full(len(changes), -1)
    if "id" in changes:
        named = changes["id"].notna().to_numpy()
        owners[named] = request.cohort.rows_of(changes["id"][named])
    in_force = np.full(request.times.shape, np.nan)
    for row in np.lexsort((owners, starts)):
        if not np.isnan(values[row]):
            whom = slice(None) if owners[row] < 0 else request.rows == owners[row]
            begun = just_after(request.times[whom]) >= starts[row]
            in_force[whom] = np.where(begun, values[row], in_force[whom])
    return in_force
