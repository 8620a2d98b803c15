"""Gumbel's copula, θ ≥ 1: dependence that is strongest where a and b are both small.

C = e^-m with m = (a^θ + b^θ)^(1/θ). Everything follows from the excess L = log(m / a).
"""

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.numerics.copulas.family import (
    TINY,
    Family,
    LogValue,
    Slopes,
    log_expm1,
    softplus,
)

NEWTON_STEPS = 20


class Gumbel(Family):
    name = "Gumbel"

    def log_conditional(self, a: Floats, b: Floats, theta: Floats) -> LogValue:
        """a - m - (θ - 1) L"""
        a, b = np.maximum(a, TINY), np.maximum(b, TINY)
        gap = np.log(b) - np.log(a)
        excess = softplus(theta * gap) / theta
        growth = np.expm1(excess)

        def slopes() -> Slopes:
            share = np.exp(theta * (gap - excess))  # (b / m)^θ
            fall = a + a * growth + (theta - 1)
            by_theta = fall * (excess - share * gap) / theta - excess
            return fall * share / a - growth, -fall * share / b, by_theta

        return LogValue(-a * growth - (theta - 1) * excess, slopes)

    def log_density(self, a: Floats, b: Floats, theta: Floats) -> LogValue:
        """The log conditional + b + (θ - 1) log(b / m) + log(1 + (θ - 1) / m)"""
        conditional = self.log_conditional(a, b, theta)
        a, b, strength = np.maximum(a, TINY), np.maximum(b, TINY), theta - 1
        gap = np.log(b) - np.log(a)
        excess = softplus(theta * gap) / theta
        m = a * np.exp(excess)

        def slopes() -> Slopes:
            by_a, by_b, by_theta = conditional.slopes()
            share, fall = np.exp(theta * (gap - excess)), strength + strength / (m + strength)
            through_m = fall * (excess - share * gap) / theta
            return (
                by_a - fall * np.exp(-theta * excess) / a,
                by_b + 1 + (strength - fall * share) / b,
                by_theta + gap - excess + through_m + 1 / (m + strength),
            )

        value = conditional.value + b + strength * (gap - excess) + np.log1p(strength / m)
        return LogValue(value, slopes)

    def inverse_conditional(self, a: Floats, level: Floats, theta: Floats) -> Floats:
        """Newton's method on a(e^L - 1) + (θ - 1) L = level, which is convex, from above."""
        a, level, strength = np.maximum(a, TINY), np.maximum(level, TINY), theta - 1
        excess = np.minimum(np.log1p(level / a), level / (a + strength))
        for _ in range(NEWTON_STEPS):
            growth = a * np.expm1(excess)
            excess = excess - (growth + strength * excess - level) / (a + growth + strength)
        return np.asarray(a * np.exp(log_expm1(theta * excess) / theta))

    def link(self, free: Floats) -> Floats:
        return 1 + np.exp(free)

    def link_slope(self, free: Floats) -> Floats:
        return np.exp(free)

    def kendall_tau(self, theta: Floats) -> Floats:
        return 1 - 1 / theta
