"""The forward equations: the chance of each path, kept apart by the step of its latest event."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, interpolate_rows
from dynpred_core.models.kinds.multistate.rates import Rates

# One who arrives at an even time in a step, and is seen at a later one, has stayed this share of
# it: the midpoints of equal slices of a triangular distribution.
FIRST_STAYS = 1 - np.sqrt((np.arange(6) + 0.5) / 6)
EVENLY = np.full(len(FIRST_STAYS), 1 / len(FIRST_STAYS))
NEGLIGIBLE, MOST_MOVES_A_STEP = 1e-11, 400


@dataclass(frozen=True, eq=False)
class Course:
    """Arrays (R, n, T, ·)."""

    states: Floats  # the chance of no event, of each type as the latest, and of each cause
    chance: Floats  # of at least one event of each type
    expected: Floats  # the number of each type

    @classmethod
    def of(cls, rates: Rates, times: Floats) -> Self:
        """Straight between the points of the grid."""
        size, types = rates.grid.shape[1], rates.terms.paths.types
        place = interpolate_rows(times, rates.grid, np.arange(size, dtype=float))
        before = np.minimum(place.astype(int), size - 2)
        found, history = _on_grid(rates), np.arange(len(times))[:, None]
        low, high = (found[:, history, at] for at in (before, before + 1))
        found = low + (place - before)[..., None] * (high - low)
        return cls(*np.split(found, [-2 * types, -types], axis=-1))


def _on_grid(rates: Rates) -> Floats:
    """(R, n, G + 1, ·) the three parts of a `Course`, side by side."""
    paths, (steps, *lives, _, targets) = rates.terms.paths, rates.steps.shape
    types, by_type = paths.types, (*lives, paths.types, -1)
    following = np.zeros((len(paths), targets, len(paths)))
    following[:, :types] = np.eye(len(paths))[paths.following]
    leads_to = following[..., 1:].reshape(len(paths) * targets, -1)

    def arrivals(moves: Floats) -> Floats:
        return (moves.reshape(-1, len(leads_to)) @ leads_to).reshape(*lives, -1)

    unmoved, first_moves = _first_stay(rates)
    grids, place = np.unique(rates.grid, axis=0, return_inverse=True)
    its_grid, middles = place.ravel() if len(grids) > 1 else slice(None), _middles(grids)
    mass = np.zeros((*lives, types, (len(paths) - 1) // types, 0))  # by step of arrival
    latest = np.zeros((*lives, steps + 1, 1 + types))
    moved, first = (np.zeros((*lives, steps + 1, size)) for size in (targets, types))
    for step in range(steps):
        width = grids[:, step + 1, None] - grids[:, step, None]
        waits = np.hstack([middles[:, step, None] - middles[:, :step], width * FIRST_STAYS])
        stay = np.stack([rates.stay(event, waits) for event in range(types)], axis=2)[:, its_grid]
        later = rates.steps[step, :, :, 1:].reshape(*by_type, targets)
        moves = np.empty(rates.steps.shape[1:])

        # Those who arrived in earlier steps.
        total = later @ stay[..., :step]
        exposed = mass * _mean_survival(total)
        mass -= exposed * total
        moves[:, :, 0] = first_moves[:, :, step]
        moves[:, :, 1:] = (later * (exposed @ stay[..., :step].mT)).reshape(*lives, -1, targets)

        # Those who arrive in this one, at even times, may move again before it ends.
        fresh = (later * (stay[..., None, :, step:] @ EVENLY)).reshape(*lives, -1, targets)
        total = np.maximum(fresh.sum(-1), 1e-300)
        remaining = _mean_survival(total)
        onward = np.zeros(moves.shape)
        onward[:, :, 1:] = fresh * ((1 - remaining) / total)[..., None]
        arriving, arrived = arrivals(moves), np.zeros(total.shape)
        again = np.zeros(moves.shape)
        for _ in range(MOST_MOVES_A_STEP):
            if arriving.max() < NEGLIGIBLE:
                break
            arrived += arriving
            np.multiply(onward[:, :, 1:], arriving[..., None], out=again[:, :, 1:])
            arriving = arrivals(again)
        moves[:, :, 1:] += onward[:, :, 1:] * arrived[..., None]
        stayed = (arrived * remaining + arriving).reshape(*by_type, 1)
        mass = np.concatenate([mass, stayed], axis=-1)

        latest[:, :, step + 1, 1:] = mass.reshape(by_type).sum(-1)
        moved[:, :, step + 1] = np.ones(len(paths)) @ moves
        first[:, :, step + 1] = np.einsum("rnse,se->rne", moves[..., :types], paths.counts == 0)
    latest += unmoved[..., None] * np.eye(1 + types)[rates.state][:, None]
    moved, first = moved.cumsum(2), first.cumsum(2)
    return np.concatenate([latest, moved[..., types:], first, moved[..., :types]], axis=-1)


def _first_stay(rates: Rates) -> tuple[Floats, Floats]:
    """The chance (R, n, G + 1) of no move since the landmark, and the first moves (R, n, G, Q)."""
    hazards = np.moveaxis(rates.steps[:, :, :, 0], 0, 2).copy()
    waits = _middles(rates.grid) - rates.since[:, None]
    for event in range(rates.terms.paths.types):
        rows = rates.state == event + 1
        hazards[:, rows] *= rates.stay(event, waits[rows]).mT
    total = hazards.sum(-1)
    unmoved = np.exp(-np.cumsum(np.pad(total, ((0, 0), (0, 0), (1, 0))), axis=-1))
    return unmoved, hazards * (unmoved[..., :-1] * _mean_survival(total))[..., None]


def _middles(grid: Floats) -> Floats:
    return (grid[:, 1:] + grid[:, :-1]) / 2


def _mean_survival(hazard: Floats) -> Floats:
    """Over a step that has this cumulative hazard: (1 − exp(−H)) / H."""
    negative = np.minimum(-hazard, -1e-300)
    return np.asarray(np.expm1(negative) / negative)
