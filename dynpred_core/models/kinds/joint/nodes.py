"""The integral over the random effects.

However many effects there are, survival depends mostly on one direction among them. So the rule
is fine along its first axis and coarse along the others, and each patient's `Frame` turns it to
face their own hazard.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, Ints, chunks
from dynpred_core.numerics.quadrature import normal_rule

# Beyond these, a cumulative hazard is as good as none, or as certain.
LOG_HAZARD_RANGE = (-80.0, 30.0)
MOST_NEWTON_STEPS = 40
SIZES = np.array([7, 11, 15, 21, 31, 45, 71, 111, 171])  # of the rules along one axis
MOST_ACROSS = 21
FLAT = 0.6  # three nodes can follow a log hazard whose sd is this many steps


@dataclass(frozen=True, eq=False)
class Rule:
    """For an expectation over a standard normal: A nodes along the first axis by B across it."""

    along: Floats  # (2, A) the first coordinate, and ones
    across: Floats  # (d - 1, B) the other coordinates
    log_weights: Floats  # (A B,)

    @cached_property
    def points(self) -> Floats:
        """(d + 1, A B) with a last row of ones."""
        first, ones = self.along.repeat(self.across.shape[1], axis=1)
        return np.vstack([first, np.tile(self.across, self.along.shape[1]), ones])

    @cached_property
    def products(self) -> Floats:
        """(d + 1, d + 1, A B) of the points' coordinates, two at a time."""
        return self.points[:, None] * self.points

    def hazards(self, log_hazards: Floats) -> "Hazards":
        """At every node, from affine log hazards (..., J, d + 1)."""
        along = _product(log_hazards[..., :: log_hazards.shape[-1] - 1], self.along)
        across = _product(log_hazards[..., 1:-1], self.across)
        return Hazards(_bounded_exp(along), _bounded_exp(across))

    def moments(self, hazards: "Hazards", weights: Floats) -> Floats:
        """(n, J, d + 1) the sums of each part times [point, 1], under weights (n, A B)."""
        weights = hazards.on_grid(weights)
        along = _product(hazards.along * (hazards.across @ weights.mT), self.along.T)
        across = _product(hazards.across * (hazards.along @ weights), self.across.T)
        return np.concatenate([along[..., :1], across, along[..., 1:]], axis=-1)


@dataclass(frozen=True, eq=False)
class Hazards:
    """J parts of a cumulative hazard at a rule's nodes.

    At node (a, b) a part is `along[a] * across[b]`, so A + B exponentials serve A B nodes.
    """

    along: Floats  # (..., J, A)
    across: Floats  # (..., J, B)

    def __getitem__(self, parts: slice) -> "Hazards":
        return Hazards(self.along[..., parts, :], self.across[..., parts, :])

    def total(self) -> Floats:
        """(..., A B) the sum of the parts."""
        total = self.along.mT @ self.across
        return np.asarray(total.reshape(*total.shape[:-2], -1))

    def weighted(self, weights: Floats) -> Floats:
        """(..., J) each part summed over the nodes, under weights (..., A B)."""
        return np.asarray(
            np.einsum("...b,...b->...", self.along @ self.on_grid(weights), self.across)
        )

    def on_grid(self, values: Floats) -> Floats:
        """(..., A B) as (..., A, B)."""
        return values.reshape(*values.shape[:-1], self.along.shape[-1], -1)


@cache
def normal_nodes(dimension: int, first: int, second: int = 0) -> Rule:
    """`first` nodes on the first axis, `second` (if any) on the next, and a few over the rest."""
    nodes, weights = _stretched_rule(first)
    across: Floats = np.empty((0, 1))
    shares: Floats = np.ones(1)
    if second:
        line, shares = _stretched_rule(second)
        across = line[None]
    if rest := dimension - 1 - len(across):
        block, within = _small_rule(rest)
        across = np.vstack([across.repeat(len(within), axis=1), np.tile(block, len(shares))])
        shares = np.outer(shares, within).ravel()
    return Rule(
        np.vstack([nodes, np.ones(first)]), across, np.log(np.outer(weights, shares)).ravel()
    )


def _stretched_rule(size: int) -> tuple[Floats, Floats]:
    """The trapezoid rule after z = 3 sinh(u / 3). It follows a sharp fall in survival better than
    Gauss-Hermite, which spends its nodes on the far tails.
    """
    even = (np.arange(size) - size // 2) * _spacing(size) / 3
    nodes = 3 * np.sinh(even)
    weights = np.cosh(even) * np.exp(-0.5 * nodes**2)
    return nodes, weights / weights.sum()


def _spacing(size: Ints | int) -> Floats:
    """Of the middle nodes. The outermost lie at 3.8 for 7 nodes, and further out for more."""
    return np.asarray(4.6 * size**0.17 / (size - 1))


def _small_rule(dimension: int) -> tuple[Floats, Floats]:
    """Points (dimension, N) and weights (N,) that are exact to degree 3.

    Along the first axis they make the three-point Gauss-Hermite rule, which is exact to degree 5.
    """
    if dimension == 1:
        nodes, weights = normal_rule(3)
        return nodes[None], weights
    half = 3 * -(-dimension // 3)
    scattered = np.sin(np.arange(half * dimension) ** 2.0).reshape(half, dimension)
    scattered[:, 0] = np.arange(half) % 3 == 0
    points = np.linalg.qr(scattered).Q.T * np.sqrt(half)
    return np.hstack([points, -points]), np.full(2 * half, 0.5 / half)


@dataclass(frozen=True, eq=False)
class Frame:
    """Where each patient's nodes go: [z, 1] = matrix @ [point, 1]."""

    matrix: Floats  # (n, d + 1, d + 1)
    log_volume: Floats  # (n,)
    sharpness: Floats  # (n, 2) the sd of the log hazard along the first two axes

    @classmethod
    def around(cls, centre: Floats, curvature: Floats, scatter: Floats) -> Self:
        """Fitted to a posterior's peak, with the principal axes of `scatter` (n, d, d).

        Survival cuts a posterior off on one side and leaves the other long. So the frame narrows
        only by about the square root of what the curvature at the peak suggests.
        """
        count, size = centre.shape
        damping = np.sqrt(np.trace(curvature, axis1=1, axis2=2) - size + 1)[:, None, None]
        lower = np.linalg.cholesky(np.eye(size) + (curvature - np.eye(size)) / damping)
        whitener = np.linalg.inv(lower)
        scatter = whitener @ scatter @ whitener.mT
        # Rounding must not choose the axes: ties are broken, and signs fixed, the same way always.
        order = np.sqrt(np.arange(size, 0, -1))
        scale = 1e-5 * np.trace(scatter, axis1=1, axis2=2) + 1e-200
        sizes, axes = np.linalg.eigh(scatter / scale[:, None, None] + np.diag(order))
        sharpness, axes = np.sqrt(sizes[:, :-3:-1] * scale[:, None]), axes[..., ::-1]
        matrix = np.tile(np.eye(size + 1), (count, 1, 1))
        matrix[:, :-1, :-1] = whitener.mT @ (axes * np.copysign(1, order @ axes)[:, None])
        matrix[:, :-1, -1] = centre
        return cls(matrix, -np.log(np.diagonal(lower, axis1=1, axis2=2)).sum(1), sharpness)

    def take(self, rows: Ints) -> Self:
        return type(self)(self.matrix[rows], self.log_volume[rows], self.sharpness[rows])

    def rules(self, least: int, step: float, cells: int) -> Iterator[tuple[Ints, Rule]]:
        """Groups of patients, of about `cells` nodes in all, with the rule that each needs.

        Survival falls from 1 to 0 over a few units of log hazard, so neighbouring nodes lie at
        most `step` of those units apart. The first axis has at least `least` nodes.
        """
        needed = SIZES[np.searchsorted(step / _spacing(SIZES[:-1]), self.sharpness)]
        first = np.maximum(needed[:, 0], least)
        second = np.minimum(needed[:, 1], MOST_ACROSS) * (self.sharpness[:, 1] > FLAT * step)
        for sizes in sorted({*zip(first.tolist(), second.tolist(), strict=True)}):
            rule = normal_nodes(self.matrix.shape[-1] - 1, *sizes)
            group = np.flatnonzero((first == sizes[0]) & (second == sizes[1]))
            for part in chunks(len(group), cells // len(rule.log_weights)):
                yield group[part], rule

    def log_weights(self, rule: Rule) -> Floats:
        """(n, A B) of the moved nodes, for an expectation over a standard normal z."""
        change = np.eye(self.matrix.shape[-1]) - self.matrix.mT @ self.matrix
        moved = np.tensordot(change / 2, rule.products, 2)
        return np.asarray(moved + rule.log_weights + self.log_volume[:, None])


def hazards_at(log_hazards: Floats, points: Floats) -> Floats:
    """(..., J, D) from affine log hazards (..., J, d + 1), at points (..., d + 1, D)."""
    return _bounded_exp(log_hazards @ points)


def _product(stack: Floats, matrix: Floats) -> Floats:
    """`stack @ matrix` as one large product, not many small ones."""
    rows = np.ascontiguousarray(stack).reshape(math.prod(stack.shape[:-1]), len(matrix))
    return (rows @ matrix).reshape(*stack.shape[:-1], matrix.shape[1])


def _bounded_exp(values: Floats) -> Floats:
    """In place."""
    return np.asarray(np.exp(np.clip(values, *LOG_HAZARD_RANGE, out=values), out=values))


def posterior_mode(log_hazards: Floats, event_slope: Floats | float = 0.0) -> tuple[Floats, Floats]:
    """The peak (n, d) of pull'z - H(z) - z'z / 2, and the curvature (n, d, d) there.

    H is the sum of the parts whose affine logs are `log_hazards` (n, J, d + 1).
    """
    count, size = len(log_hazards), log_hazards.shape[-1] - 1
    mode, curvature = np.zeros((count, size)), np.empty((count, size, size))
    event_slope, moving = mode + event_slope, np.arange(count)
    for _ in range(MOST_NEWTON_STEPS):
        slopes, here = log_hazards[moving, :, :-1], mode[moving]
        parts = parts_at(log_hazards[moving], here)
        parts /= np.maximum(parts.sum(1, keepdims=True) / 1e4, 1)  # keeps the solve well posed
        curvature[moving] = np.eye(size) + (slopes.mT * parts[:, None]) @ slopes
        gradient = event_slope[moving] - here - np.einsum("nj,njd->nd", parts, slopes)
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


def fitted_frame(log_hazards: Floats, event_slope: Floats | float = 0.0) -> Frame:
    """For an integral against survival through `log_hazards` (n, J, d + 1), and any event."""
    mode, curvature = posterior_mode(log_hazards, event_slope)
    return Frame.around(mode, curvature, scatter_of(log_hazards, parts_at(log_hazards, mode)))


def scatter_of(log_hazards: Floats, weights: Floats) -> Floats:
    """(n, d, d) how log hazards (n, J, d + 1) vary with z, on average over weights (n, J)."""
    slopes, shares = log_hazards[..., :-1], weights / weights.sum(1, keepdims=True)
    return np.asarray((slopes.mT * shares[:, None]) @ slopes)
