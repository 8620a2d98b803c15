"""Clayton's copula, θ > 0: dependence that is strongest between long times.

Everything follows from m = 1 + e^(-θa) (e^(θb) - 1).
"""

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.numerics.copulas.family import (
    TINY,
    ClosedFamily,
    LogValue,
    Slopes,
    log_expm1,
    softplus,
)


class Clayton(ClosedFamily):
    name = "Clayton"

    def log_conditional(self, a: Floats, b: Floats, theta: Floats) -> LogValue:
        """-(1 + 1/θ) log m"""
        return _power_of_m(a, b, theta, 1)

    def log_given_survival(self, a: Floats, b: Floats, theta: Floats) -> LogValue:
        """-(1/θ) log m"""
        return _power_of_m(a, b, theta, 0)

    def log_density(self, a: Floats, b: Floats, theta: Floats) -> LogValue:
        """log(1 + θ) + θ(b - a) + b - (2 + 1/θ) log m"""
        power = _power_of_m(a, b, theta, 2)

        def slopes() -> Slopes:
            by_a, by_b, by_theta = power.slopes()
            return by_a - theta, by_b + (1 + theta), by_theta + (1 / (1 + theta) + b) - a

        return LogValue(power.value + (np.log1p(theta) + (1 + theta) * b) - theta * a, slopes)

    def inverse_conditional(self, a: Floats, level: Floats, theta: Floats) -> Floats:
        log_m = np.maximum(level, TINY) * theta / (1 + theta)
        return softplus(theta * a + log_expm1(log_m)) / theta

    def link(self, free: Floats) -> Floats:
        return np.exp(free)

    def link_slope(self, free: Floats) -> Floats:
        return np.exp(free)

    def kendall_tau(self, theta: Floats) -> Floats:
        return theta / (theta + 2)


def _power_of_m(a: Floats, b: Floats, theta: Floats, whole: int) -> LogValue:
    """-(whole + 1/θ) log m"""
    b = np.maximum(b, TINY)
    log_odds = log_expm1(theta * b) - theta * a
    log_m = softplus(log_odds)

    def slopes() -> Slopes:
        by_a = (whole * theta + 1) * np.exp(log_odds - log_m)
        by_b = by_a * (1 / np.expm1(-theta * b))
        return by_a, by_b, (log_m / theta + a * by_a + b * by_b) / theta

    return LogValue(-(whole + 1 / theta) * log_m, slopes)
