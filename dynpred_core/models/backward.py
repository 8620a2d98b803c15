"""One model's marker paths, lent to twins whose events another model drew."""

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, Ints, chunks, just_after
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.predict.future_covariates import covariate_paths
from dynpred_core.models.predict.predictor import Endings, FutureRequest
from dynpred_core.models.predict.requests import ask
from dynpred_core.models.predict.twins import drawn_parameters, marker_columns

DRAWS_A_CALL = 10_000


def with_marker_paths(
    twins: pd.DataFrame,
    source: AnyModel,
    lender: AnyModel,
    cohort: Cohort,
    landmark: float,
    *,
    seed: int | None = None,
    truncate: bool = True,
    noise: bool = True,
    future_covariates: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """The table that `source.simulate` gave, with markers drawn given each twin's own event.

    The lender's posterior supplies what `source` left open: when an event-free twin's event comes,
    and the cause if `source` pools them.
    """
    if not lender.about.forecasts:
        raise DataError(f"{lender.about.title} has no marker paths to lend.")
    request = ask(lender, cohort, landmark, twins["time"].unique(), None)
    count, steps = request.times.shape
    ids = twins["id"].drop_duplicates().tolist()
    if not ids or ids != cohort.ids[request.rows].tolist() or len(twins) % (count * steps):
        raise DataError("Give the whole table that `simulate` made for this cohort and landmark.")
    ends, status = (
        twins[name].to_numpy()[::steps].reshape(count, -1) for name in ("event_time", "status")
    )
    # One seed pairs the two models' replicates, but their draws must come from separate streams.
    draws, pairing = ends.shape[1], np.random.default_rng(seed)
    parameters, random = drawn_parameters(lender, draws, pairing), pairing.spawn(1)[0]
    # (R, n, D): the draws are dealt to the parameter vectors in turn, as `simulate` deals them.
    each = -(-draws // len(parameters))
    dealt = np.arange(each * len(parameters)).reshape(each, 1, -1).T % draws
    until, status = (values[np.arange(count)[:, None], dealt] for values in (ends, status))
    until = until / lender.design.scale_of(cohort)
    causes = _allowed_causes(status, source, lender)
    covariates, varying = covariate_paths(lender.design, request, future_covariates)
    parts = []
    for rows in chunks(count, DRAWS_A_CALL // max(draws, 10 * len(parameters))):
        paths = covariates[rows], varying[rows]
        wanted = FutureRequest(request.model_times[rows], each, random, noise, *paths)
        endings = Endings(until[:, rows], status[:, rows] > 0, causes[:, rows])
        drawn = lender.markers_given(request.histories.take(rows), parameters, wanted, endings)
        parts.append(np.moveaxis(drawn, 0, 2))
    markers = np.concatenate(parts).reshape(count, dealt.size, steps, -1)[:, :draws]
    time, end = twins["time"].to_numpy(), twins["event_time"].to_numpy()
    blank = np.where(twins["status"] > 0, time >= end, time > just_after(end)) & truncate
    return twins.assign(**marker_columns(lender.design, markers.reshape(len(twins), -1), blank))


def _allowed_causes(status: Ints, source: AnyModel, lender: AnyModel) -> Floats:
    """(..., K) 1 for each of the lender's causes that a twin's status leaves possible."""
    matches = (status[..., None] == list(lender.design.causes)) & bool(source.causes)
    return np.where(matches.any(-1, keepdims=True), matches, 1.0)
