"""Student's t copula with 4 degrees of freedom: dependence that persists in both tails.

With x and y the t₄ quantiles of e^-a and e^-b, the residual (y - θx) / σ is t₅ given x, where
σ² = (4 + x²)(1 - θ²) / 5. Even at θ = 0 extremes go together, so it never gives independence.
"""

import numpy as np
from scipy.special import stdtr, stdtrit

from dynpred_core.arrays import Floats
from dynpred_core.numerics.copulas.family import TINY, LogValue, Slopes
from dynpred_core.numerics.copulas.gaussian import Gaussian

LARGEST = 230.0  # as far into the lower tail as TINY is into the upper


class Student(Gaussian):
    """It shares the Gaussian family's correlation, link and Kendall's τ."""

    name = "Student's t"

    def log_conditional(self, a: Floats, b: Floats, theta: Floats) -> LogValue:
        """log T₅((y - θx) / σ)"""
        x, y = _score(a), _score(b)
        spread = _spread(x, theta)
        residual = (y - theta * x) / spread
        value = _log_chance(5, residual)

        def slopes() -> Slopes:
            by_residual = np.exp(_log_t5(residual) - value)
            by_x, by_theta = _residual_slopes(x, residual, spread, theta)
            return (
                by_residual * by_x * _rate(a, x),
                by_residual / spread * _rate(b, y),
                by_residual * by_theta,
            )

        return LogValue(value, slopes)

    def log_density(self, a: Floats, b: Floats, theta: Floats) -> LogValue:
        """log t₅((y - θx) / σ) - log σ - log t₄(y)"""
        x, y = _score(a), _score(b)
        spread = _spread(x, theta)
        residual = (y - theta * x) / spread

        def slopes() -> Slopes:
            by_residual = -6 * residual / (5 + residual**2)
            by_x, by_theta = _residual_slopes(x, residual, spread, theta)
            return (
                (by_residual * by_x - x / (4 + x**2)) * _rate(a, x),
                (by_residual / spread + 5 * y / (4 + y**2)) * _rate(b, y),
                by_residual * by_theta + theta / (1 - theta**2),
            )

        return LogValue(_log_t5(residual) - np.log(spread) - _log_t4(y), slopes)

    def inverse_conditional(self, a: Floats, level: Floats, theta: Floats) -> Floats:
        x, level = _score(a), np.clip(level, TINY, LARGEST)
        tail = np.minimum(np.exp(-level), -np.expm1(-level))
        residual = np.copysign(stdtrit(5, tail), np.log(2) - level)
        return -_log_chance(4, theta * x + _spread(x, theta) * residual)


def _score(cumulative: Floats) -> Floats:
    """The t₄ quantile of e^-cumulative, in closed form: its distribution function is a cubic."""
    cumulative = np.clip(cumulative, TINY, LARGEST)
    below, above = np.exp(-cumulative), -np.expm1(-cumulative)
    root = 2 * np.sqrt(below * above)
    angle = np.arctan2(below - above, root) / 3
    return np.asarray(4 * np.sin(angle) * np.sqrt(np.cos(angle) / root))


def _rate(cumulative: Floats, score: Floats) -> Floats:
    """d score / d cumulative."""
    return np.asarray(-np.exp(-cumulative - _log_t4(score)))


def _spread(x: Floats, theta: Floats) -> Floats:
    return np.asarray(np.sqrt((4 + x**2) * (1 - theta**2) / 5))


def _residual_slopes(
    x: Floats, residual: Floats, spread: Floats, theta: Floats
) -> tuple[Floats, Floats]:
    """By x and by θ."""
    by_x = -theta / spread - residual * x / (4 + x**2)
    return by_x, residual * theta / (1 - theta**2) - x / spread


def _log_chance(freedom: int, score: Floats) -> Floats:
    tail = stdtr(freedom, -np.abs(score))
    return np.where(score > 0, np.log1p(-tail), np.log(tail))


def _log_t4(score: Floats) -> Floats:
    return np.asarray(np.log(3 / 8) - 2.5 * np.log1p(score**2 / 4))


def _log_t5(score: Floats) -> Floats:
    return np.asarray(np.log(8 / (3 * np.pi * np.sqrt(5))) - 3 * np.log1p(score**2 / 5))
