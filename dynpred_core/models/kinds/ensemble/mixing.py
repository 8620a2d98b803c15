"""A convex mix of curves that end at different times."""

import numpy as np

from dynpred_core.arrays import Floats, just_after


def mix_curves(incidences: Floats, weights: Floats, times: Floats, reach: Floats) -> Floats:
    """(R, n, T, K) from incidences (M, R, n, T, K) and weights (R, M), at times (n, T).

    Each member's reach (M, n) that falls among the times must be one of them. Over each step the
    curve follows the mix of the members still in range, conditioned on having come that far:
    while all are in range that is the plain mix, and when one ends there is no jump.
    """
    active = weights.T[..., None, None] * (times <= just_after(reach)[:, None, :, None])
    rises = np.diff(incidences, axis=3, prepend=0)
    alive = 1 - (incidences - rises).sum(-1, keepdims=True)
    rise, before = (np.einsum("mrnt,mrntk->rntk", active, each) for each in (rises, alive))
    # Where every member left gives no chance of coming this far, nobody is left to have an event.
    chance = rise / np.maximum(before, rise.sum(-1, keepdims=True) + 1e-300)
    survival = np.cumprod(1 - chance.sum(-1, keepdims=True), axis=2)
    entering = np.concatenate([np.ones_like(survival[:, :, :1]), survival[:, :, :-1]], axis=2)
    return np.asarray(np.cumsum(entering * chance, axis=2))
