"""The Gaussian copula, with correlation θ between the normal scores Φ⁻¹(e^-a) and Φ⁻¹(e^-b)."""

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtri_exp

from dynpred_core.arrays import Floats
from dynpred_core.numerics.copulas.family import TINY, Family, LogValue, Slopes


class Gaussian(Family):
    name = "Gaussian"

    def log_conditional(self, a: Floats, b: Floats, theta: Floats) -> LogValue:
        """log Φ((y - θx) / √(1 - θ²))"""
        x, y, spread = normal_score(a), normal_score(b), np.sqrt(1 - theta**2)
        residual = (y - theta * x) / spread

        def slopes() -> Slopes:
            by_y = 1 / (mills_ratio(residual) * spread)
            return (
                by_y * theta * mills_ratio(x),
                by_y * -mills_ratio(y),
                by_y * (residual * theta / spread - x),
            )

        return LogValue(log_ndtr(residual), slopes)

    def log_density(self, a: Floats, b: Floats, theta: Floats) -> LogValue:
        """(y² - log(1 - θ²) - (y - θx)² / (1 - θ²)) / 2"""
        x, y, variance = normal_score(a), normal_score(b), 1 - theta**2
        residual = y - theta * x
        scaled_residual = residual / variance

        def slopes() -> Slopes:
            by_theta = theta / variance + scaled_residual * (x - theta * scaled_residual)
            return (
                scaled_residual * (-theta * mills_ratio(x)),
                (scaled_residual - y) * mills_ratio(y),
                by_theta,
            )

        return LogValue((y**2 - np.log(variance) - residual * scaled_residual) / 2, slopes)

    def inverse_conditional(self, a: Floats, level: Floats, theta: Floats) -> Floats:
        return np.asarray(
            -log_ndtr(theta * normal_score(a) + np.sqrt(1 - theta**2) * normal_score(level))
        )

    def link(self, free: Floats) -> Floats:
        return np.tanh(free)

    def link_slope(self, free: Floats) -> Floats:
        return np.asarray(1 - np.tanh(free) ** 2)

    def kendall_tau(self, theta: Floats) -> Floats:
        return np.asarray(2 / np.pi * np.arcsin(theta))


def normal_score(cumulative: Floats) -> Floats:
    return np.asarray(ndtri_exp(-np.maximum(cumulative, TINY)))


def mills_ratio(score: Floats) -> Floats:
    """Φ / φ, which is also how fast a score falls with its cumulative hazard."""
    return np.asarray(np.sqrt(np.pi / 2) * erfcx(np.maximum(-score / np.sqrt(2), -25)))
