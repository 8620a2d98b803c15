"""Futures: draw the frailty and the death time, finish the open gap, then draw gaps until death."""

from dataclasses import dataclass

import numpy as np

from dynpred_core import limits
from dynpred_core.arrays import Floats, Ints, chunks
from dynpred_core.models.kinds.recurrent.coupling import AnyCoupling, Gaps
from dynpred_core.models.kinds.recurrent.prediction import draw_deaths, posteriors
from dynpred_core.models.kinds.recurrent.process import Lives
from dynpred_core.models.predict.predictor import FutureRequest, Futures

DRAWS_A_FILTER = 500


@dataclass(frozen=True, eq=False)
class Twins:
    """What is hidden at the landmark, drawn for each life: arrays (N, D)."""

    gap_ratio: Floats  # e^ω
    death: Floats  # a, the death's cumulative hazard
    death_ratio: Floats  # e^(ψω)
    state: Ints  # of θ's chain in the open gap


def draw_futures(lives: Lives, request: FutureRequest) -> Futures:
    twins, shape = _draw_twins(lives, request), (*lives.shape, request.draws)
    cumulative = (twins.death / twins.death_ratio).reshape(shape) / lives.death_ratio[..., None]
    death_time = lives.process.death_baseline.time_of(lives.parts["death_baseline"], cumulative)
    death_time = np.maximum(death_time, np.nextafter(lives.exposure.landmark, np.inf)[:, None])
    events = _count_events(lives, twins, death_time.ravel(), request)
    return Futures(death_time, np.ones(shape, dtype=np.int64), events=events.reshape(*shape, -1))


def _draw_twins(lives: Lives, request: FutureRequest) -> Twins:
    gap_ratio, death, death_ratio = np.empty((3, len(lives), request.draws))
    state = np.zeros(death.shape, dtype=np.int64)
    for nodes in posteriors(lives):
        rows, (node, excess) = nodes.rows, draw_deaths(nodes, request.draws, request.random)
        gap_ratio[rows] = np.take_along_axis(nodes.gap_ratio, node, 1)
        death_ratio[rows] = np.take_along_axis(nodes.death_ratio, node, 1)
        death[rows] = lives.death[rows, None] * death_ratio[rows] + excess
        if lives.chain and lives.chain.states > 1:
            for draws in chunks(request.draws, DRAWS_A_FILTER):
                a, ratio = death[rows, None, draws], gap_ratio[rows, draws]
                if found := AnyCoupling(Gaps(lives, lives.chain, rows, ratio), a).filter:
                    state[rows, draws] = _choose(found.filtered[-1].mT, request.random)
    return Twins(gap_ratio, death, death_ratio, state)


def _count_events(lives: Lives, twins: Twins, death_time: Floats, request: FutureRequest) -> Ints:
    """(N D, T) the events between the landmark and each time. Arrays hold the twins still going."""
    random, chain, times = request.random, lives.chain, request.times
    counts = np.zeros((len(death_time), times.shape[1]), dtype=np.int64)
    twin, life = np.arange(len(counts)), np.arange(len(lives)).repeat(request.draws)
    a, frailty, state = twins.death.ravel(), twins.gap_ratio.ravel(), twins.state.ravel()
    end = np.minimum(death_time, times[lives.history[life], -1])
    gaps = lives.exposure.gaps
    start = gaps.last(gaps.time, 0.0)[lives.history[life]]
    # The open gap is known to outlast its hazard so far; on its own scale it is memoryless.
    level: Floats = lives.gaps[lives.open][life] * frailty
    if chain:
        level = -chain.family.log_conditional(
            a, level, chain.theta[lives.vector[life], state]
        ).value
    ratio = lives.gap_ratio.ravel()[life] * frailty
    for _ in range(limits.EVENTS_A_PATIENT.most):
        vector = lives.vector[life[twin]]
        b: Floats = level + random.exponential(size=len(twin))
        if chain:
            b = chain.family.inverse_conditional(a[twin], b, chain.theta[vector, state])
            state = _choose(chain.transition[vector, state], random)
        time = _gap_end(lives, vector, start, b / ratio[twin])
        going = time <= end[twin]
        twin, start, state, level = twin[going], time[going], state[going], np.zeros(going.sum())
        if not len(twin):
            break
        counts[twin] += start[:, None] <= times[lives.history[life[twin]]]
    return counts * (times > lives.exposure.landmark[:, None])[lives.history[life]]


def _gap_end(lives: Lives, vector: Ints, start: Floats, cumulative: Floats) -> Floats:
    """When gaps that begin at `start` use up so much baseline hazard. `vector` is sorted."""
    baseline, parameters = lives.process.gap_baseline, lives.parts["gap_baseline"]
    place = vector, np.arange(len(vector)) - np.searchsorted(vector, vector)
    by_vector = np.zeros((len(parameters), place[1].max() + 1))
    if lives.process.clock == "gap":
        by_vector[place] = cumulative
        return np.asarray(start + baseline.time_of(parameters, by_vector)[place])
    by_vector[place] = start
    so_far = np.array(
        [
            baseline.at(row).cumulative(vector)
            for row, vector in zip(by_vector, parameters, strict=True)
        ]
    )
    so_far[place] += cumulative
    return np.asarray(baseline.time_of(parameters, so_far)[place])


def _choose(chances: Floats, random: np.random.Generator) -> Ints:
    """One position along the last axis."""
    level = random.random((*chances.shape[:-1], 1))
    return np.asarray((np.cumsum(chances, axis=-1)[..., :-1] <= level).sum(-1))
