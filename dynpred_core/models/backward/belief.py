"""What a history says about a patient's own lines, and about the event that lies ahead.

The event enters through F features φ of its time and cause: the d intercepts and slopes of the
patient's marker lines are u = Γ φ + b, with b ~ N(0, D). So given normal measurements u is normal,
with a mean that is linear in φ and a covariance that is free of it, and log p(y | φ) is quadratic.
Leading axes (...) run over parameter vectors and histories.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, Ints
from dynpred_core.numerics.mixed import MixedModel, Sums
from dynpred_core.numerics.quadrature import normalised


def apply(matrix: Floats, vector: Floats) -> Floats:
    """(..., i) from (..., i, j) and (..., j)."""
    return np.asarray(np.einsum("...ij,...j->...i", matrix, vector))


@dataclass(frozen=True, eq=False)
class Belief:
    """u | y, φ ~ N(mean + loading φ, covariance); log p(y | φ) = level + slope'φ - φ'bend φ / 2."""

    mean: Floats  # (..., d)
    loading: Floats  # (..., d, F)
    covariance: Floats  # (..., d, d)
    level: Floats  # (...)
    slope: Floats  # (..., F)
    bend: Floats  # (..., F, F)

    @classmethod
    def of(cls, mixed: MixedModel, shift: Floats, sums: Sums) -> Self:
        """From the mixed model at φ = 0 and Γ (R, d, F): one factorisation for each history."""
        effects, shift = mixed.posterior(sums), shift[:, None]
        pull = mixed.precision @ shift
        loading = effects.covariance @ pull
        slope, bend = apply(pull.mT, effects.mean), pull.mT @ (shift - loading)
        return cls(effects.mean, loading, effects.covariance, effects.log_density, slope, bend)

    def about(self, part: Ints) -> Self:
        """The same belief, about some of the effects only."""
        return replace(
            self,
            mean=self.mean[..., part],
            loading=self.loading[..., part, :],
            covariance=self.covariance[..., part[:, None], part],
        )

    def absorbing(self, part: Ints, precision: Floats, pull: Floats) -> Self:
        """After the further evidence exp(pull'v - v'precision v / 2), where v = u[part]."""
        own, cross = self.about(part), self.covariance[..., part]
        widening = np.eye(len(part)) + precision @ own.covariance
        inverse = np.linalg.inv(widening)
        surprise = pull - apply(precision, own.mean)
        step, damping = apply(inverse, surprise), inverse @ precision
        gained = np.vecdot(pull + surprise, own.mean) - np.linalg.slogdet(widening).logabsdet
        gained += np.vecdot(surprise, apply(own.covariance, step))
        lost = damping @ own.loading
        return type(self)(
            self.mean + apply(cross, step),
            self.loading - cross @ lost,
            self.covariance - cross @ damping @ cross.mT,
            self.level + gained / 2,
            self.slope + apply(own.loading.mT, step),
            self.bend + own.loading.mT @ lost,
        )

    def mean_given(self, features: Floats) -> Floats:
        return self.mean + apply(self.loading, features)


@dataclass(frozen=True, eq=False)
class Scenarios:
    """The C events that may lie ahead of each history."""

    log_prior: Floats  # (..., C) before any marker is seen
    features: Floats  # (..., C, F)

    @cached_property
    def squares(self) -> Floats:
        """(..., C, F²)"""
        squares = self.features[..., None] * self.features[..., None, :]
        return squares.reshape(*self.log_prior.shape, -1)

    def weigh(self, belief: Belief, correction: Floats | float = 0.0) -> tuple[Floats, Floats]:
        """The posterior weights (..., C), and log p(y) (...)."""
        bend = belief.bend.reshape(*belief.level.shape, -1)
        evidence = apply(self.features, belief.slope) - apply(self.squares, bend) / 2
        weights, log_total = normalised(self.log_prior + evidence + correction)
        return weights, log_total + belief.level

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """The mean (..., F) and covariance (..., F, F) of the features."""
        mean = apply(self.features.mT, weights)
        second = apply(self.squares.mT, weights).reshape(*mean.shape, -1)
        return mean, second - mean[..., None] * mean[..., None, :]
