"""Sharing a difference among the changes that made it, in no particular order."""

from collections.abc import Callable
from math import comb

import numpy as np

from dynpred_core.arrays import Bools, Floats

# The risk (C,) of each of several sets of changes (C, k).
Game = Callable[[Bools], Floats]

MOST_EXACT = 6  # changes, which take 2⁶ risks


def shares(game: Game, count: int) -> tuple[float, float, Floats]:
    """The risk with no change, the risk with all, and each change's share of the difference.

    The shares are Shapley values: a change's effect, averaged over every order of making them.
    Beyond `MOST_EXACT` changes the smallest act as one, whose share is then divided among them.
    """
    if count <= MOST_EXACT:
        return _exact(game, np.eye(count, dtype=bool))
    rough = _first_and_last(game, count)
    small = np.abs(rough) <= np.sort(np.abs(rough))[-MOST_EXACT] * (1 + 1e-9)
    groups = np.vstack([np.eye(count, dtype=bool)[~small], small])
    start, end, by_group = _exact(game, groups)
    # The groups' shares give the rate at which an effect on the log hazard turns into risk.
    parts = rough * np.linalg.lstsq((groups @ rough)[:, None], by_group)[0]
    parts[~small] = by_group[:-1]
    sizes = np.abs(rough[small]) if rough[small].any() else np.ones(small.sum())
    parts[small] += (by_group[-1] - parts[small].sum()) * sizes / sizes.sum()
    return start, end, parts


def _exact(game: Game, groups: Bools) -> tuple[float, float, Floats]:
    """φ_i = Σ over sets S without i of (v(S + i) − v(S)) / (g·C(g − 1, |S|)), for g groups."""
    count = len(groups)
    sets, bits = np.arange(2**count)[:, None], 1 << np.arange(count)
    present = (sets & bits) > 0
    values = game(present @ groups)
    gains = values[sets | bits] - values[sets]  # 0 where the group is in the set already
    weights = np.array([1 / (count * comb(count - 1, size)) for size in range(count)] + [0.0])
    return float(values[0]), float(values[-1]), weights[present.sum(axis=1)] @ gains


def _first_and_last(game: Game, count: int) -> Floats:
    """The mean of each change's effect on the log hazard when made first and when made last."""
    alone = np.eye(count + 1, count, dtype=bool)  # the last row holds no change
    risks = np.clip(game(np.vstack([alone, ~alone])), 1e-12, 1 - 1e-12)
    first, last = np.log(-np.log1p(-risks)).reshape(2, -1)
    return np.asarray((first[:-1] - first[-1] + last[-1] - last[:-1]) / 2)
