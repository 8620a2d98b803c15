"""What happens next: tables of the states ahead, and of the events to expect."""

import numpy as np
import pandas as pd

from dynpred_core import limits
from dynpred_core.arrays import Floats, chunks
from dynpred_core.cohort.history import Histories
from dynpred_core.models.predict.predictor import FutureRequest, Predictor
from dynpred_core.models.predict.requests import Request
from dynpred_core.models.predict.risks import CELLS_A_CALL, band_around

# Futures for each history, and histories that are simulated together. The first pair leaves a
# chance a standard error under 0.008; the second serves only for means over many patients.
FINE, ROUGH = (4_000, 1), (250, 200)


def state_table(model: Predictor, request: Request, bands: bool) -> pd.DataFrame:
    histories, times, names = request.histories, request.model_times, model.design.states
    columns = _keys(request, "state", names)
    chance = model.occupancy(histories, times, model.parameters[None])[0].clip(0, 1)
    columns["probability"] = chance.ravel()
    if bands and model.replicates is not None:
        band = np.empty((2, *chance.shape))
        for rows in chunks(
            len(times), 10 * CELLS_A_CALL // len(model.replicates) // times.shape[1]
        ):
            replicated = model.occupancy(histories.take(rows), times[rows], model.replicates)
            band[:, rows] = band_around(chance[rows], replicated).clip(0, 1)
        columns |= {"lower": band[0].ravel(), "upper": band[1].ravel()}
    return pd.DataFrame(columns)


def event_table(model: Predictor, request: Request, rough: bool = False) -> pd.DataFrame:
    columns = _keys(request, "type", tuple(stream.label for stream in model.design.events))
    chance, expected = model.next_events(request.histories, request.model_times, rough)
    return pd.DataFrame(
        columns | {"chance": chance.clip(0, 1).ravel(), "expected": expected.ravel()}
    )


def simulated_events(model: Predictor, histories: Histories, times: Floats, rough: bool) -> Floats:
    """`next_events` of one stream, as the means of a model's own futures.

    Unless `rough`, each history gets the same random numbers, whoever else was asked about.
    """
    (draws, together), found = ROUGH if rough else FINE, np.empty((2, *times.shape, 1))
    for rows in chunks(len(times), together):
        unused = np.empty((*times[rows].shape, 0))
        request = FutureRequest(times[rows], draws, np.random.default_rng(0), False, unused, unused)
        counts = model.futures(histories.take(rows), model.parameters[None], request).events
        assert counts is not None
        found[:, rows, :, 0] = (counts[0] > 0).mean(1), counts[0].mean(1)
    return found


def _keys(request: Request, column: str, names: tuple[str, ...]) -> dict[str, object]:
    """The leading columns of a table with a row for each history, time and name."""
    limits.RESULT_ROWS.check(request.times.size * len(names))
    return request.keys(request.times.shape[1] * len(names)) | {
        "time": request.times.repeat(len(names)),
        column: np.tile(names, request.times.size),
    }
