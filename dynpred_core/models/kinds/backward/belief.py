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
from dynpred_core.numerics.mixed import MixedModel, Sums, inverse_root, log_determinant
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
    curvature: Floats  # (..., F, F)

    @classmethod
    def of(cls, mixed: MixedModel, shift: Floats, sums: Sums) -> Self:
        """From the mixed model at φ = 0 and Γ (R, d, F): one factorisation for each history."""
        effects, shift = mixed.posterior(sums), shift[:, None]
        natural_mean = mixed.precision @ shift
        loading = effects.covariance @ natural_mean
        slope, curvature = apply(natural_mean.mT, effects.mean), natural_mean.mT @ (shift - loading)
        return cls(effects.mean, loading, effects.covariance, effects.log_density, slope, curvature)

    def about(self, part: Ints) -> Self:
        """The same belief, about some of the effects only."""
        return replace(
            self,
            mean=self.mean[..., part],
            loading=self.loading[..., part, :],
            covariance=self.covariance[..., part[:, None], part],
        )

    def seeing(self, precision: Floats, natural_mean: Floats) -> Self:
        """After the further evidence exp(pull'u - u'precision u / 2)."""
        held_precision, prior_natural_mean, by_features, log_area = self._natural
        root, natural_mean = (
            inverse_root(held_precision + precision),
            prior_natural_mean + natural_mean,
        )
        covariance = root @ root.mT
        mean, loading = apply(covariance, natural_mean), covariance @ by_features
        return type(self)(
            mean,
            loading,
            covariance,
            self.level
            + log_determinant(root)
            + np.einsum("...i,...i->...", natural_mean, mean) / 2
            - log_area,
            self.slope + apply(by_features.mT, mean - self.mean),
            self.curvature + by_features.mT @ (self.loading - loading),
        )

    def absorbing(self, part: Ints, precision: Floats, natural_mean: Floats) -> Self:
        """After such evidence on u[part] alone. The other effects follow by regression."""
        before = self.about(part)
        after = before.seeing(precision, natural_mean)
        gain = self.covariance[..., part] @ before._natural[0]
        return replace(
            after,
            mean=self.mean + apply(gain, after.mean - before.mean),
            loading=self.loading + gain @ (after.loading - before.loading),
            covariance=self.covariance + gain @ (after.covariance - before.covariance) @ gain.mT,
        )

    @cached_property
    def _natural(self) -> tuple[Floats, Floats, Floats, Floats]:
        """The precision, its products with the mean and the loading, and the log normaliser."""
        root = inverse_root(self.covariance)
        precision = root @ root.mT
        natural_mean = apply(precision, self.mean)
        log_area = np.vecdot(natural_mean, self.mean) / 2 - log_determinant(root)
        return precision, natural_mean, precision @ self.loading, log_area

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
        curvature = belief.curvature.reshape(*belief.level.shape, -1)
        evidence = apply(self.features, belief.slope) - apply(self.squares, curvature) / 2
        weights, log_total = normalised(self.log_prior + evidence + correction)
        return weights, log_total + belief.level

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """The mean (..., F) and covariance (..., F, F) of the features."""
        mean = apply(self.features.mT, weights)
        second = apply(self.squares.mT, weights).reshape(*mean.shape, -1)
        return mean, second - mean[..., None] * mean[..., None, :]
