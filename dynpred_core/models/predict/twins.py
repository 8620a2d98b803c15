"""Digital twins: the table of simulated futures, and futures drawn from any model's own curve."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core import limits
from dynpred_core.arrays import Bools, Floats, chunks, just_after
from dynpred_core.cohort.cohort import as_times
from dynpred_core.cohort.history import Histories
from dynpred_core.cohort.wording import exact
from dynpred_core.errors import RangeError
from dynpred_core.models.design.encoding import Design
from dynpred_core.models.predict.future_covariates import covariate_paths
from dynpred_core.models.predict.predictor import FutureRequest, Futures, Predictor
from dynpred_core.models.predict.requests import Request
from dynpred_core.models.predict.risks import incidence_in_chunks
from dynpred_core.settings import check_whole

CELLS_A_CALL = 200_000
CURVE_STEPS = 48
# Each replicate costs a curve. With this many, their own scatter is lost in that of the draws.
LEAST_REPLICATES, DRAWS_A_REPLICATE = 100, 10


def twin_table(
    model: Predictor,
    request: Request,
    *,
    draws: int,
    seed: int | None,
    truncate: bool,
    max_event_time: float | None,
    future_covariates: pd.DataFrame | None,
    noise: bool,
) -> pd.DataFrame:
    count, steps = request.times.shape
    check_whole(draws, "The number of draws", 1)
    check_whole(seed or 0, "The seed")
    limits.RESULT_ROWS.check(count * draws * steps * (1 + len(model.design.markers) // 4))
    cap = _cap(model, request, max_event_time)[:, None]
    paths = covariate_paths(model.design, request, future_covariates)
    wanted = FutureRequest(request.model_times, draws, np.random.default_rng(seed), noise, *paths)
    futures = _draw(model, request.histories, wanted)
    event_time = futures.event_time * model.design.scale_of(request.cohort)
    happened = event_time <= just_after(cap)
    # A model that pools several causes reports any event as 1.
    only = model.design.causes if len(model.design.causes) == 1 else [1]
    status = np.array([0, *(model.causes or only)])[futures.cause * happened]
    times = np.broadcast_to(request.times[:, None], (count, draws, steps))
    columns = request.keys(draws * steps) | {
        "draw": np.tile(np.arange(1, draws + 1).repeat(steps), count),
        "time": times.ravel(),
        "event_time": np.minimum(event_time, cap).repeat(steps),
        "status": status.repeat(steps),
    }
    if futures.markers is not None:
        over = (times >= event_time[..., None]) & happened[..., None]
        blank = (over | (times > just_after(cap)[..., None])) & truncate
        columns |= marker_columns(model.design, futures.markers, blank)
    if futures.events is not None:
        columns["events"] = futures.events.ravel()
    if futures.state is not None and futures.events_by_type is not None:
        for at, stream in enumerate(model.design.events):
            columns[f"events_{stream.label}"] = futures.events_by_type[..., at].ravel()
        columns["state"] = np.array(model.design.states, dtype=object)[futures.state.ravel()]
    return pd.DataFrame(columns)


def _cap(model: Predictor, request: Request, max_event_time: float | None) -> Floats:
    reach = model.reach(request.cohort, request.landmark)
    if max_event_time is None:
        return reach
    cap = np.full(len(reach), as_times(max_event_time, "max_event_time")[0])
    if ((cap > just_after(reach)) | (cap < request.landmark)).any():
        raise RangeError(
            f"max_event_time must lie between the landmark and {exact(reach.min())} "
            f"{request.cohort.time_unit}. {model.limits_in_words()}"
        )
    return cap


def _draw(model: Predictor, histories: Histories, request: FutureRequest) -> Futures:
    """Futures with axes (n, draws, ...), the draws spread over the replicates if there are any."""
    draws, parameters = request.draws, drawn_parameters(model, request.draws, request.random)
    each = -(-draws // len(parameters))
    count, steps = request.times.shape
    cells = len(parameters) * max(each * steps, CURVE_STEPS)
    parts = []
    for rows in chunks(count, CELLS_A_CALL // cells):
        paths = {"covariates": request.covariates[rows], "varying": request.varying[rows]}
        part = FutureRequest(request.times[rows], each, request.random, request.noise, **paths)
        parts.append(model.futures(histories.take(rows), parameters, part))
    if not parts:
        return Futures(np.empty((0, draws)), np.empty((0, draws), dtype=np.int64))

    def by_history(name: str) -> Any:
        if getattr(parts[0], name) is None:
            return None
        joined = np.moveaxis(np.concatenate([getattr(part, name) for part in parts], axis=1), 0, 2)
        return joined.reshape(count, -1, *joined.shape[3:])[:, :draws]

    return replace(parts[0], **{name: by_history(name) for name in vars(parts[0])})


def drawn_parameters(model: Predictor, draws: int, random: np.random.Generator) -> Floats:
    """(R, P) the parameter vectors to spread the draws over: replicates, if the model has any."""
    if model.replicates is None:
        return model.parameters[None]
    enough = min(draws, max(draws // DRAWS_A_REPLICATE, LEAST_REPLICATES))
    return model.replicates[random.permutation(len(model.replicates))[:enough]]


def marker_columns(design: Design, markers: Floats, blank: Bools) -> dict[str, Any]:
    """Flat columns in clinical units, from standardised values (..., M), blank where told."""
    columns: dict[str, Any] = {}
    for at, marker in enumerate(design.markers):
        values = np.where(blank, np.nan, marker.expected(markers[..., at])).ravel()
        columns[marker.name] = values
        if marker.levels:
            codes: Any = np.where(np.isnan(values), -1, values).astype(int)
            columns[marker.name] = pd.Categorical.from_codes(codes, pd.Index(marker.levels), True)
    return columns


def futures_from_curve(
    model: Predictor, histories: Histories, parameters: Floats, request: FutureRequest
) -> Futures:
    """Invert the model's own risk curve, taken as straight between the points of a grid.

    The grid holds the requested times, so the futures agree with `predict` exactly there.
    """
    start, reach = histories.landmark[:, None], model.last_time(histories.landmark)[:, None]
    even = start + (reach - start) * np.linspace(0, 1, CURVE_STEPS + 1)
    grid = np.sort(np.hstack([even, request.times]), axis=1)
    incidence = incidence_in_chunks(model, histories, grid, parameters)
    risk = incidence.sum(-1)  # (R, n, G)
    level, share = request.random.random((2, *risk.shape[:2], request.draws))
    after = np.clip((risk[:, :, None] <= level[..., None]).sum(-1), 1, grid.shape[1] - 1)
    low, high = (np.take_along_axis(grid[None], at, -1) for at in (after - 1, after))
    before, until = (np.take_along_axis(incidence, at[..., None], 2) for at in (after - 1, after))
    # Within its cell, the level falls among the causes' shares of the rise.
    excess = level - before.sum(-1)
    cause = 1 + (np.cumsum(until - before, axis=-1)[..., :-1] <= excess[..., None]).sum(-1)
    time = np.where(level < risk[..., -1:], high - share * (high - low), np.inf)
    return Futures(time, cause)
