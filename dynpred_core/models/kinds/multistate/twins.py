"""Futures: each twin moves from state to state, in continuous time, until its outcome."""

import numpy as np

from dynpred_core import limits
from dynpred_core.arrays import Floats, Ints
from dynpred_core.models.kinds.multistate.rates import Rates
from dynpred_core.models.predict.predictor import FutureRequest, Futures

SLICES = 24  # of a stay, in each of which the time since the event has one effect


def draw_futures(rates: Rates, request: FutureRequest) -> Futures:
    paths, random, times = rates.terms.paths, request.random, request.times
    shape = (*rates.steps.shape[1:3], request.draws)
    vector, history, _ = np.indices(shape).reshape(3, -1)
    ends, ratios = _stay_slices(rates)
    now, since, state = rates.grid[history, 0], rates.since[history], rates.state[history]
    step, path, cause = np.zeros((3, len(now)), dtype=np.int64)
    piece = (ends[state] <= (now - since)[:, None]).sum(1)
    counts = np.zeros((len(now), times.shape[1], paths.types), dtype=np.int64)
    states = np.repeat(state[:, None], times.shape[1], axis=1)
    going = np.arange(len(now))
    for _ in range(len(rates.steps) + SLICES * limits.EVENTS_A_PATIENT.most):
        if not len(going := going[(step[going] < len(rates.steps)) & (cause[going] == 0)]):
            break
        at, r, n = step[going], vector[going], history[going]
        step_end, piece_end = rates.grid[n, at + 1], since[going] + ends[state[going], piece[going]]
        hazards = rates.steps[at, r, n, path[going]] * ratios[r, state[going], piece[going]]
        running = np.cumsum(hazards, axis=1)
        wait = random.exponential(size=len(going)) / np.maximum(running[:, -1], 1e-300)
        time = now[going] + wait * (step_end - rates.grid[n, at])
        moves = (time < np.minimum(step_end, piece_end)) & (time > now[going])
        now[going] = np.where(moves, time, np.minimum(step_end, piece_end))
        step[going] += ~moves & (step_end <= piece_end)
        piece[going] += ~moves & (piece_end <= step_end)

        movers, running = going[moves], running[moves]
        to: Ints = (running[:, :-1] <= random.random((len(movers), 1)) * running[:, -1:]).sum(1)
        seen = now[movers, None] <= times[history[movers]]
        states[movers] = np.where(seen, to[:, None] + 1, states[movers])
        cause[movers] = np.maximum(to + 1 - paths.types, 0)
        living = to < paths.types
        movers, to = movers[living], to[living]
        counts[movers, :, to] += seen[living]
        path[movers], state[movers] = paths.following[path[movers], to], to + 1
        since[movers], piece[movers] = now[movers], 0
    counts = counts.reshape(*shape, *counts.shape[1:])
    return Futures(
        event_time=np.where(cause > 0, now, np.inf).reshape(shape),
        cause=np.maximum(cause, 1).reshape(shape),
        events=counts.sum(-1),
        events_by_type=counts,
        state=states.reshape(*shape, -1),
    )


def _stay_slices(rates: Rates) -> tuple[Floats, Floats]:
    """By living state: when each slice ends (1 + E, W), and its ratios (R, 1 + E, W, Q)."""
    vectors, targets, _, types = rates.stay_effects.shape
    ends = np.full((1 + types, SLICES + 1), np.inf)
    ratios = np.ones((vectors, *ends.shape, targets))
    for event, knots in enumerate(rates.terms.stay_knots):
        edges = np.interp(np.linspace(0, 1, SLICES + 1), np.linspace(0, 1, len(knots)), knots)
        ends[event + 1, :-1] = edges[1:]
        middles = np.append((edges[1:] + edges[:-1]) / 2, edges[-1])
        ratios[:, event + 1] = rates.stay(event, middles[None])[:, 0].mT
    return ends, ratios
