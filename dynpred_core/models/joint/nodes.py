"""The integral over the random effects.

However many effects there are, survival depends mostly on one direction among them. So the rule
is fine along its first axis and coarse along the others, and each patient's `Frame` turns it to
face their own hazard.
"""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.numerics.quadrature import normal_rule

# Beyond these, a cumulative hazard is as good as none, or as certain.
LOG_HAZARD_RANGE = (-80.0, 30.0)
MOST_NEWTON_STEPS = 40


@dataclass(frozen=True, eq=False)
class Rule:
    """For an expectation over a standard normal in d dimensions."""

    points: Floats  # (d + 1, Q) with a last row of ones; the first axis changes slowest
    log_weights: Floats  # (Q,)


@cache
def normal_nodes(dimension: int, first: int, second: int = 0) -> Rule:
    """`first` nodes on the first axis, by `second` (if any) on the next, by a block of the rest."""
    points, weights = _stretched_rule(first)
    points = points[:, None]
    if second:
        nodes, shares = normal_rule(second)
        points = np.column_stack([points.repeat(second), np.tile(nodes, first)])
        weights = np.outer(weights, shares).ravel()
    if rest := dimension - points.shape[1]:
        blocks, shares = _blocks(len(points), rest)
        points = np.hstack([points.repeat(len(shares), axis=0), blocks.reshape(-1, rest)])
        weights = np.outer(weights, shares).ravel()
    return Rule(np.vstack([points.T, np.ones(len(points))]), np.log(weights))


def _stretched_rule(size: int) -> tuple[Floats, Floats]:
    """The trapezoid rule after z = 3 sinh(u / 3). It follows a sharp fall in survival better than
    Gauss-Hermite, which spends its nodes on the far tails.
    """
    even = np.linspace(-1, 1, size) * 2.3 * size**0.17 / 3
    nodes = 3 * np.sinh(even)
    weights = np.cosh(even) * np.exp(-0.5 * nodes**2)
    return nodes, weights / weights.sum()


def _blocks(count: int, dimension: int) -> tuple[Floats, Floats]:
    """Points (count, N, dimension) and weights (N,) of small rules, each exact to degree 3.

    Their first axis is the three-point Gauss-Hermite rule. The others are turned differently in
    each block, so that the blocks' errors cancel.
    """
    if dimension == 1:
        nodes, weights = normal_rule(3)
        return np.tile(nodes[:, None], (count, 1, 1)), weights
    half = 3 * -(-dimension // 3)
    index = np.arange(count * half * dimension, dtype=float).reshape(count, half, dimension)
    scattered = np.sin(index**2)
    scattered[..., 0] = np.arange(half) % 3 == 0
    points = np.linalg.qr(scattered).Q * np.sqrt(half)
    return np.concatenate([points, -points], axis=1), np.full(2 * half, 0.5 / half)


@dataclass(frozen=True, eq=False)
class Frame:
    """Where each patient's nodes go: [z, 1] = matrix @ [point, 1]."""

    matrix: Floats  # (n, d + 1, d + 1)
    log_volume: Floats  # (n,)

    @classmethod
    def around(cls, centre: Floats, curvature: Floats, scatter: Floats) -> Self:
        """Centred and scaled as a posterior is, with the principal axes of `scatter` (n, d, d)."""
        count, size = centre.shape
        lower = np.linalg.cholesky(curvature)
        whitener = np.linalg.inv(lower)
        scatter = whitener @ scatter @ whitener.mT
        # Rounding must not choose the axes: ties are broken, and signs fixed, the same way always.
        order = np.sqrt(np.arange(size, 0, -1))
        scale = 1e-5 * np.trace(scatter, axis1=1, axis2=2) + 1e-200
        axes = np.linalg.eigh(scatter / scale[:, None, None] + np.diag(order))[1][..., ::-1]
        matrix = np.tile(np.eye(size + 1), (count, 1, 1))
        matrix[:, :-1, :-1] = whitener.mT @ (axes * np.copysign(1, order @ axes)[:, None])
        matrix[:, :-1, -1] = centre
        return cls(matrix, -np.log(np.diagonal(lower, axis1=1, axis2=2)).sum(1))

    def log_weights(self, rule: Rule) -> Floats:
        """(n, Q) of the moved nodes, for an expectation over a standard normal z."""
        moved = self.matrix @ rule.points
        change = (rule.points**2).sum(0) - np.einsum("ndq,ndq->nq", moved, moved)
        return np.asarray(rule.log_weights + 0.5 * change + self.log_volume[:, None])


def hazards_at(log_hazards: Floats, points: Floats) -> Floats:
    """(..., Q) from affine log hazards (..., d + 1), at points (d + 1, Q) or a stack of them."""
    # Where the points are shared, one large product is far quicker than many small ones.
    values = np.tensordot(log_hazards, points, 1) if points.ndim == 2 else log_hazards @ points
    return np.asarray(np.exp(np.clip(values, *LOG_HAZARD_RANGE, out=values), out=values))


def posterior_mode(log_hazards: Floats, pull: Floats | float = 0.0) -> tuple[Floats, Floats]:
    """The peak (n, d) of pull'z - H(z) - z'z / 2, and the curvature (n, d, d) there.

    H is the sum of the parts whose affine logs are `log_hazards` (n, J, d + 1).
    """
    count, size = len(log_hazards), log_hazards.shape[-1] - 1
    mode, curvature = np.zeros((count, size)), np.empty((count, size, size))
    pull, moving = mode + pull, np.arange(count)
    for _ in range(MOST_NEWTON_STEPS):
        slopes, here = log_hazards[moving, :, :-1], mode[moving]
        parts = parts_at(log_hazards[moving], here)
        parts /= np.maximum(parts.sum(1, keepdims=True) / 1e4, 1)  # keeps the solve well posed
        curvature[moving] = np.eye(size) + (slopes.mT * parts[:, None]) @ slopes
        gradient = pull[moving] - here - np.einsum("nj,njd->nd", parts, slopes)
        step = np.linalg.solve(curvature[moving], gradient[..., None])
        rise = (slopes @ step).max(axis=(1, 2), initial=2.0)  # exp outruns its parabola
        mode[moving] += step[..., 0] * (2 / rise)[:, None]
        moving = moving[np.abs(step).max(axis=(1, 2)) > 1e-4]
        if not len(moving):
            break
    return mode, curvature


def parts_at(log_hazards: Floats, z: Floats) -> Floats:
    """(n, J) the parts of the cumulative hazard at one z (n, d) for each patient."""
    return hazards_at(log_hazards, np.insert(z, z.shape[1], 1, axis=1)[..., None])[..., 0]


def fitted_frame(log_hazards: Floats, pull: Floats | float = 0.0) -> Frame:
    """For an integral against survival through `log_hazards` (n, J, d + 1), and any event."""
    mode, curvature = posterior_mode(log_hazards, pull)
    return Frame.around(mode, curvature, scatter_of(log_hazards, parts_at(log_hazards, mode)))


def scatter_of(log_hazards: Floats, weights: Floats) -> Floats:
    """(n, d, d) the directions in which log hazards (n, J, d + 1) vary, under weights (n, J)."""
    slopes = log_hazards[..., :-1]
    return np.asarray((slopes.mT * weights[:, None]) @ slopes)
