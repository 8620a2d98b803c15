"""Risk curves with bands, from a model's cumulative incidences."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, chunks
from dynpred_core.cohort.history import Histories
from dynpred_core.errors import DataError, FitError
from dynpred_core.models.predict.flags import outside_range
from dynpred_core.models.predict.inputs import unknown_predictors
from dynpred_core.models.predict.predictor import Predictor
from dynpred_core.models.predict.requests import Request
from dynpred_core.parallel import run_tasks
from dynpred_core.progress import silent

# Replicates × histories × times in one call to a kind, which may multiply it by its nodes.
CELLS_A_CALL = 20_000
ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Curves:
    """Arrays (n, T, 1 + K): the risk of any event, then of each cause that the model separates."""

    risk: Floats
    lower: Floats | None
    upper: Floats | None


def curves(model: Predictor, histories: Histories, times: Floats, bands: bool) -> Curves:
    risk = _risks(model, histories, times, model.parameters[None])[0]
    if not _lawful(risk):
        raise FitError(
            "The model's risk could not be computed reliably for this history. Check it for "
            "values far outside the training range, or use another model."
        )
    if model.replicates is None or not bands:
        return Curves(_without_rounding(risk), None, None)
    parts = chunks(len(times), 50 * CELLS_A_CALL // (len(model.replicates) * times.shape[1]))
    tasks = [partial(_band, model, histories.take(at), times[at], risk[at]) for at in parts]
    band = np.concatenate([np.empty((2, 0, *risk.shape[1:])), *run_tasks(tasks, silent, "")], 1)
    return Curves(*map(_without_rounding, (risk, *band)))


def _band(model: Predictor, histories: Histories, times: Floats, risk: Floats) -> Floats:
    assert model.replicates is not None
    return band_around(risk, _risks(model, histories, times, model.replicates))


def band_around(estimate: Floats, replicated: Floats) -> Floats:
    """(2, ...) the 95% band of an estimate, from its replicates (R, ...)."""
    quantile = np.nanquantile if np.isnan(replicated).any() else np.quantile
    # Positions p·(R + 1) leave a fresh draw inside 95% of the time; the default gives 94%.
    lower, upper = quantile(replicated, [0.025, 0.975], axis=0, method="weibull")
    # A percentile band can miss an estimate that sits at a boundary; it is widened to hold it.
    return np.array([np.minimum(lower, estimate), np.maximum(upper, estimate)])


def incidence_in_chunks(
    model: Predictor, histories: Histories, times: Floats, parameters: Floats
) -> Floats:
    """`model.incidence` for any number of histories and parameter vectors, in bounded memory."""
    count, steps = times.shape
    if not model.design.causes:
        raise DataError(
            "This model was fitted to repeat events alone, so it gives no risk of an outcome. Ask "
            "it for the events to expect."
        )
    incidence = np.empty((len(parameters), count, steps, max(len(model.causes), 1)))
    for rows in chunks(count, CELLS_A_CALL // (len(parameters) * steps)):
        incidence[:, rows] = model.incidence(histories.take(rows), times[rows], parameters)
    return incidence


def _risks(model: Predictor, histories: Histories, times: Floats, parameters: Floats) -> Floats:
    incidence = incidence_in_chunks(model, histories, times, parameters)
    if not model.causes:
        return incidence
    return np.concatenate([incidence.sum(-1, keepdims=True), incidence], axis=-1)


def _lawful(risk: Floats) -> bool:
    """Whether every curve is a probability that never falls. NaN fails."""
    rises = np.diff(risk, axis=1, prepend=0)
    return bool((rises >= -ROUNDING).all() and (risk <= 1 + ROUNDING).all())


def _without_rounding(risk: Floats) -> Floats:
    """Last-digit errors only: `_lawful` has refused anything larger."""
    return np.maximum.accumulate(np.clip(risk, 0, 1), axis=1)


def prediction_table(model: Predictor, request: Request, bands: bool) -> pd.DataFrame:
    found = curves(model, request.histories, request.model_times, bands)
    steps = request.times.shape[1]
    risk = found.risk[..., 0].ravel()
    columns = request.keys(steps) | {
        "time": request.times.ravel(),
        "survival": 1 - risk,
        "risk": risk,
    }
    causes = list(enumerate(model.causes, start=1))
    columns |= {f"risk_{code}": found.risk[..., at].ravel() for at, code in causes}
    if found.lower is not None and found.upper is not None:
        for side, band in (("lower", found.lower), ("upper", found.upper)):
            columns[f"risk_{side}"] = band[..., 0].ravel()
        for at, code in causes:
            columns[f"lower_{code}"] = found.lower[..., at].ravel()
            columns[f"upper_{code}"] = found.upper[..., at].ravel()
    flagged = outside_range(model.design, request.cohort, request.rows, request.landmark)
    columns["outside_range"] = flagged.repeat(steps)
    unknown = unknown_predictors(model.design, request.histories, model.about.markers_at_entry)
    columns["unknown"] = unknown.repeat(steps)
    return pd.DataFrame(columns)
