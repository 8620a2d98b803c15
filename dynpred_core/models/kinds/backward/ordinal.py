"""Ordinal and binary markers: a latent score η + N(0, 1), known only to lie between two cuts.

The chance of a history's categories is a normal box probability. Expectation propagation (EP)
finds it by standing a normal factor exp(ν η - τ η² / 2), a site, in place of each measurement.
Axes: R parameter vectors, n histories, m measurements, and e effects of the ordinal markers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import log_ndtr, ndtr, ndtri_exp

from dynpred_core.arrays import Floats, Ints
from dynpred_core.models.kinds.backward.belief import Belief, Scenarios, apply
from dynpred_core.numerics.mixed import LOG_2PI

FAR = 1e3  # the outermost cuts
# All sites move at once. Whole steps settle most histories soonest, but swing those with many
# readings to and fro.
EP_DAMPING = (0.8, 1.0) * 2 + (0.8,) * 56
GIBBS_SWEEPS = 6


@dataclass(frozen=True, eq=False)
class Readings:
    """The ordinal measurements of n histories, laid out flat."""

    histories: int
    part: Ints  # (e,) where the ordinal markers' intercepts and slopes lie among all effects
    owner: Ints  # (m,)
    marker: Ints  # (m,) among all the markers
    cut: Ints  # (m,) the position of the cut below; the next one lies above
    matrix: Floats  # (m, c) 1, time, then the varying covariates

    def totals(self, values: Floats) -> Floats:
        """Sums by history: (..., m) to (..., n)."""
        return _through(self._members, values)

    def on_effects(self, values: Floats) -> Floats:
        """Z'values: (..., m) to (..., n, e)."""
        return _through(self._lines, values).reshape(*values.shape[:-1], self.histories, -1)

    def precision(self, weights: Floats) -> Floats:
        """Z' diag(weights) Z: (..., m) to (..., n, e, e)."""
        shape = (*weights.shape[:-1], self.histories, len(self.part), len(self.part))
        return _through(self._products, weights).reshape(shape)

    def scores(self, effects: Floats) -> Floats:
        """Z effects: (..., n, e) to (..., m)."""
        return _through(self._lines_by_reading, effects.reshape(*effects.shape[:-2], -1))

    def variances(self, covariance: Floats) -> Floats:
        """diag(Z covariance Z'): (..., n, e, e) to (..., m)."""
        return _through(self._products_by_reading, covariance.reshape(*covariance.shape[:-3], -1))

    @cached_property
    def _members(self) -> sparse.csc_array:
        return _columns(np.ones((len(self.owner), 1)), self.owner[:, None], self.histories)

    @cached_property
    def _places(self) -> Ints:
        """(m, 2) of each reading's intercept and slope within `part`."""
        return np.searchsorted(self.part, 2 * self.marker)[:, None] + np.arange(2)

    @cached_property
    def _lines(self) -> sparse.csc_array:
        size = len(self.part)
        rows = self.owner[:, None] * size + self._places
        return _columns(self.matrix[:, :2], rows, self.histories * size)

    @cached_property
    def _products(self) -> sparse.csc_array:
        size, line = len(self.part), self.matrix[:, :2]
        rows = (self.owner[:, None] * size + self._places)[..., None] * size + self._places[:, None]
        return _columns(line[..., None] * line[:, None], rows, self.histories * size**2)

    @cached_property
    def _lines_by_reading(self) -> sparse.csr_array:
        return self._lines.T

    @cached_property
    def _products_by_reading(self) -> sparse.csr_array:
        return self._products.T


def _columns(values: Floats, rows: Ints, row_count: int) -> sparse.csc_array:
    """A sparse matrix with one column for each leading entry of `values`."""
    stops = np.arange(len(values) + 1) * np.prod(values.shape[1:])
    return sparse.csc_array((values.ravel(), rows.ravel(), stops), (row_count, len(values)))


def _through(matrix: sparse.csc_array | sparse.csr_array, values: Floats) -> Floats:
    flat = values.reshape(int(np.prod(values.shape[:-1])), values.shape[-1])
    return np.asarray((matrix @ flat.T).T).reshape(*values.shape[:-1], matrix.shape[0])


@dataclass(frozen=True, eq=False)
class Sites:
    precision: Floats  # (..., m) τ
    natural_mean: Floats  # (..., m) ν

    @classmethod
    def flat(cls, count: int) -> Self:
        return cls(np.zeros((1, count)), np.zeros((1, count)))

    def shifted(self, by: Floats) -> Self:
        """The same factors, as functions of η + `by`."""
        return type(self)(self.precision, self.natural_mean + self.precision * by)

    def distance(self, other: "Sites") -> float:
        return float(
            np.abs([self.precision - other.precision, self.natural_mean - other.natural_mean]).max()
        )


@dataclass(frozen=True, eq=False)
class Cavity:
    """η ~ N(mean, variance) given everything but its own measurement, which lies in a box."""

    sites: Sites
    mean: Floats
    variance: Floats
    low: Floats
    high: Floats

    @cached_property
    def _sd(self) -> Floats:
        return np.sqrt(1 + self.variance)

    @cached_property
    def _ends(self) -> tuple[Floats, Floats]:
        return (self.low - self.mean) / self._sd, (self.high - self.mean) / self._sd

    @cached_property
    def log_chance(self) -> Floats:
        low, high = self._ends
        chance = ndtr(np.minimum(high, -low)) - ndtr(np.minimum(low, -high))
        far = chance < 1e-200  # only there are the slower logs of the tails needed
        log_chance = np.log(chance + far)
        if far.any():
            _, below, above = _left_tails(low[far], high[far])
            log_chance[far] = above + np.log(-np.expm1(below - above))
        return np.asarray(log_chance)

    @cached_property
    def by_cuts(self) -> tuple[Floats, Floats]:
        """The slopes of `log_chance` in the lower and the upper cut."""
        level = self.log_chance + LOG_2PI / 2
        low, high = (np.exp(np.maximum(end * end / -2 - level, -100)) for end in self._ends)
        return -low / self._sd, high / self._sd

    @property
    def by_mean(self) -> Floats:
        return -(self.by_cuts[0] + self.by_cuts[1])

    def log_excess(self) -> Floats:
        """log E[true factor] - log E[site]: what the site leaves out of the box probability."""
        tau, nu, mean = self.sites.precision, self.sites.natural_mean, self.mean
        widening = 1 + tau * self.variance
        exponent = (nu * nu * self.variance + mean * (2 * nu - tau * mean)) / widening
        return np.asarray(self.log_chance + (np.log(widening) - exponent) / 2)

    def moved_sites(self, step: float = 1.0) -> Sites:
        """Towards the sites that give η the same mean and variance as the true factors do."""
        (low, high), (by_low, by_high), slope = self._ends, self.by_cuts, self.by_mean
        curvature = slope * slope + (low * by_low + high * by_high) / self._sd
        curvature = np.clip(
            curvature, 0, 1 / (1 + self.variance)
        )  # its bounds, which far tails round past
        kept, old = 1 - curvature * self.variance, self.sites
        return Sites(
            old.precision + step * (curvature / kept - old.precision),
            old.natural_mean + step * ((slope + curvature * self.mean) / kept - old.natural_mean),
        )


def _left_tails(low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
    """The sign that mirrors an interval to the left, where Φ is precise; log Φ at its ends."""
    sign = np.where(low + high > 0, -1.0, 1.0)
    return sign, log_ndtr(np.minimum(low, -high)), log_ndtr(np.minimum(high, -low))


@dataclass(frozen=True, eq=False)
class Boxes:
    """The readings under given parameters: low < Z u + N(0, 1) <= high, fixed effects taken off."""

    readings: Readings
    low: Floats  # (R, m)
    high: Floats  # (R, m)
    fixed: Floats  # (R, m) what was taken off

    def absorbed(self, belief: Belief, sites: Sites) -> Belief:
        """The belief about all the effects, once it has seen the sites."""
        return belief.absorbing(self.readings.part, *self._evidence(sites))

    def cavity(self, belief: Belief, scenarios: Scenarios, sites: Sites) -> Cavity:
        """One sweep of EP. `belief` is about the ordinal effects, and has not seen the sites."""
        belief = belief.seeing(*self._evidence(sites))
        features, spread = scenarios.moments(scenarios.weigh(belief)[0])
        by_event = belief.loading @ spread @ belief.loading.mT
        within, between = self.readings.variances(np.stack([belief.covariance, by_event]))
        # Two far-apart scenarios could make η wider than its own site allows.
        room = 0.75 * (1 / np.maximum(sites.precision, 1e-12) - within)
        mean = self.readings.scores(belief.mean_given(features))
        return self._without(sites, mean, within + np.minimum(between, room))

    def converge(
        self,
        belief: Belief,
        scenarios: Scenarios,
        sites: Sites,
        steps: Sequence[float],
        tolerance: float = 0,
    ) -> Cavity:
        """After moving these sites by each of the `steps`, or until they move under `tolerance`."""
        ordinal = belief.about(self.readings.part)
        cavity = self.cavity(ordinal, scenarios, sites)
        for step in steps:
            moved = cavity.moved_sites(step)
            if tolerance and not moved.distance(cavity.sites) > tolerance:
                break
            cavity = self.cavity(ordinal, scenarios, moved)
        return cavity

    def correction(self, absorbed: Belief, sites: Sites, features: Floats) -> Floats:
        """(R, n, C) what the sites leave out of log p(y | φ), at each of the features (R, n, C, F).

        The sites suit the likely scenarios. This term carries them to the others.
        """
        ordinal = absorbed.about(self.readings.part)
        mean = self.readings.scores(ordinal.mean_given(np.moveaxis(features, 2, 0)))
        cavity = self._without(sites, mean, self.readings.variances(ordinal.covariance))
        return np.moveaxis(self.readings.totals(cavity.log_excess()), 0, -1)

    def draw_effects(
        self, belief: Belief, features: Floats, start: Floats, random: np.random.Generator
    ) -> Floats:
        """(D, R, n, d) by Gibbs sampling: latent scores from their truncated normals, then effects.

        `belief` has seen the numeric markers only, and `start` is a draw that has seen the sites.
        """
        readings, part = self.readings, self.readings.part
        precision = readings.precision(np.ones(self.low.shape))
        exact = belief.absorbing(part, precision, np.zeros(precision.shape[:-1]))
        centre, effects = exact.mean_given(features), start
        gain, root = exact.covariance[..., part], np.linalg.cholesky(exact.covariance)
        for _ in range(GIBBS_SWEEPS):
            mean = readings.scores(effects[..., part])
            latent = mean + _truncated_normal(self.low - mean, self.high - mean, random)
            effects = centre + apply(gain, readings.on_effects(latent))
            effects += apply(root, random.standard_normal(effects.shape))
        return effects

    def _evidence(self, sites: Sites) -> tuple[Floats, Floats]:
        return self.readings.precision(sites.precision), self.readings.on_effects(
            sites.natural_mean
        )

    def _without(self, sites: Sites, mean: Floats, variance: Floats) -> Cavity:
        kept = 1 - sites.precision * variance
        mean = (mean - variance * sites.natural_mean) / kept
        return Cavity(sites, mean, variance / kept, self.low, self.high)


def _truncated_normal(low: Floats, high: Floats, random: np.random.Generator) -> Floats:
    sign, below, above = _left_tails(low, high)
    level = above + np.log1p(random.random(low.shape) * np.expm1(below - above))
    return np.asarray(sign * ndtri_exp(level))
