"""Marker paths for twins whose events another model drew."""

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, Ints, chunks, just_after
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError
from dynpred_core.models.backward.model import Backward
from dynpred_core.models.backward.outlook import Outlook
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.future_covariates import covariate_paths
from dynpred_core.models.futures import FutureRequest
from dynpred_core.models.questions import ask
from dynpred_core.models.twins import drawn_parameters, marker_columns

DRAWS_A_CALL = 10_000


def with_marker_paths(
    twins: pd.DataFrame,
    source: AnyModel,
    lender: Backward,
    cohort: Cohort,
    landmark: float,
    *,
    seed: int | None = None,
    noise: bool = True,
    future_covariates: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """The table that `source.simulate` gave, with markers drawn given each twin's own event.

    The lender's posterior supplies what `source` left open: when an event-free twin's event comes,
    and the cause if `source` pools them.
    """
    question = ask(lender, cohort, landmark, twins["time"].unique(), None)
    count, steps = question.times.shape
    ids = twins["id"].drop_duplicates().tolist()
    if ids != cohort.ids[question.rows].tolist() or len(twins) % (count * steps):
        raise DataError("Give the whole table that `simulate` made for this cohort and landmark.")
    ends, status = (
        twins[name].to_numpy()[::steps].reshape(count, -1) for name in ("event_time", "status")
    )
    draws, random = ends.shape[1], np.random.default_rng(seed)
    parameters = drawn_parameters(lender, draws, random)
    each = -(-draws // len(parameters))
    # (R, n, D): the draws are dealt out to the parameter vectors, and the first few go round again.
    dealt = (
        np.arange(count)[:, None],
        np.arange(each * len(parameters)).reshape(-1, 1, each) % draws,
    )
    until = ends[dealt] / lender.encoding.scale_of(cohort)
    allowed = _allowed_causes(status[dealt], source, lender)
    covariates, varying = covariate_paths(lender.encoding, question, future_covariates)
    parts = []
    for rows in chunks(count, DRAWS_A_CALL // draws):
        outlook = lender.outlook(question.histories.take(rows), parameters)
        paths = covariates[rows], varying[rows]
        request = FutureRequest(question.model_times[rows], each, random, noise, *paths)
        event = _completed(
            outlook, until[:, rows], status[dealt][:, rows], allowed[:, rows], random
        )
        parts.append(outlook.draw_markers(*event, request).swapaxes(0, 1))
    markers = np.concatenate(parts).reshape(count, each * len(parameters), steps, -1)[:, :draws]
    time, end = twins["time"].to_numpy(), twins["event_time"].to_numpy()
    blank = np.where(twins["status"] > 0, time >= end, time > just_after(end))
    return twins.assign(**marker_columns(lender.encoding, markers.reshape(len(twins), -1), blank))


def _allowed_causes(status: Ints, source: AnyModel, lender: Backward) -> Floats:
    """(..., K) 1 for each of the lender's causes that a twin's status leaves possible."""
    matches = (status[..., None] == list(lender.encoding.causes)) & bool(source.causes)
    return np.where(matches.any(-1, keepdims=True), matches, 1.0)


def _completed(
    outlook: Outlook, until: Floats, status: Ints, causes: Floats, random: np.random.Generator
) -> tuple[Floats, Ints]:
    """Each twin's event time and cause (R, n, D), drawn where they are not known."""
    later = 1 - outlook.cells.passed(until)
    holding = np.diff(later > 0, prepend=False)
    cells = np.where(status[..., None] > 0, holding, later)
    time, cause = outlook.draw_events(
        until.shape[-1], random, cells[..., None] * causes[..., None, :]
    )
    return np.where(status > 0, until, np.maximum(time, until)), cause
