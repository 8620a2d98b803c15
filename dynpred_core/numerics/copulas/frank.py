"""Frank's copula, θ of either sign: dependence that fades in both tails.

With u = e^-a, v = e^-b and φ(z) = log((1 - e^-z) / z), the log odds of B ≤ b given a are

    x = θ(u - v) + φ(θ(1 - v)) - φ(θv) + log(1 - v) + b,

which is smooth through θ = 0, where the usual formulas divide zero by zero.
"""

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.numerics.copulas.family import TINY, Family, LogValue, Slopes, softplus
from dynpred_core.numerics.quadrature import unit_rule

THETA_A_UNIT = 4.0  # so that the free parameter means about as much as the other families' do


class Frank(Family):
    name = "Frank"

    def log_conditional(self, a: Floats, b: Floats, theta: Floats) -> LogValue:
        """-log(1 + e^x)"""
        b = np.maximum(b, TINY)
        u, v, w = np.exp(-a), np.exp(-b), -np.expm1(-b)
        log_odds = theta * u + (_phi(theta * w) - _phi(theta * v) - theta * v + np.log(w) + b)
        value = -softplus(log_odds)

        def slopes() -> Slopes:
            chance = np.exp(log_odds + value)
            at_v, at_w = _phi_slope(theta * v), _phi_slope(theta * w)
            return (
                chance * (theta * u),
                chance * -(theta * v * (1 + at_w + at_v) + 1 / w),
                chance * ((v + v * at_v - w * at_w) - u),
            )

        return LogValue(value, slopes)

    def log_density(self, a: Floats, b: Floats, theta: Floats) -> LogValue:
        """φ(θ) + θ(u - v) - 2φ(θv) + 2b - 2 log(1 + e^x)"""
        conditional = self.log_conditional(a, b, theta)
        u, v = np.exp(-a), np.exp(-b)

        def slopes() -> Slopes:
            by_a, by_b, by_theta = conditional.slopes()
            through_v = v * (1 + 2 * _phi_slope(theta * v))
            return (
                2 * by_a - theta * u,
                2 * by_b + (theta * through_v + 2),
                2 * by_theta + u + (_phi_slope(theta) - through_v),
            )

        without_a = _phi(theta) - theta * v - 2 * _phi(theta * v) + 2 * b
        return LogValue(2 * conditional.value + theta * u + without_a, slopes)

    def inverse_conditional(self, a: Floats, level: Floats, theta: Floats) -> Floats:
        # Turning θ's sign turns u over; turning both u and the chance over turns v over.
        size = np.maximum(np.abs(theta), TINY)
        u = np.where(theta < 0, -np.expm1(-a), np.exp(-a))
        log_odds = -level - np.log(-np.expm1(-np.maximum(level, TINY)))
        v, w = _quantile(u, log_odds, size), _quantile(1 - u, -log_odds, size)
        return np.where(v < 0.5, -np.log(np.maximum(v, 1e-300)), -np.log1p(-np.minimum(w, 0.6)))

    def link(self, free: Floats) -> Floats:
        return THETA_A_UNIT * free

    def link_slope(self, free: Floats) -> Floats:
        return np.full_like(free, THETA_A_UNIT)

    def shifted(self, free: Floats, shift: Floats) -> tuple[Floats, Floats, Floats]:
        """θ e^shift, as for Clayton: the dependence strays in size, and keeps its sign."""
        by_free = THETA_A_UNIT * np.exp(shift)
        return by_free * free, by_free, by_free * free

    def kendall_tau(self, theta: Floats) -> Floats:
        """Debye's integral, written as 4 ∫ s (φ'(θs) + 1/2) ds over (0, 1)."""
        nodes, weights = unit_rule(64)
        return np.asarray(
            4 * (_phi_slope(np.multiply.outer(theta, nodes)) + 0.5) @ (nodes * weights)
        )


def _phi(z: Floats) -> Floats:
    size = np.maximum(np.abs(z), TINY)
    return np.asarray(np.log(-np.expm1(-size) / size) - np.minimum(z, 0))


def _phi_slope(z: Floats) -> Floats:
    small = np.abs(z) < 1e-2
    safe = np.where(small, 1.0, z)
    return np.where(small, z * (1 / 12 - z * z / 720), 0.5 / np.tanh(safe / 2) - 1 / safe) - 0.5


def _quantile(u: Floats, log_odds: Floats, theta: Floats) -> Floats:
    """The v at which P(V ≤ v | u) has these log odds, for θ > 0."""
    log_ratio = np.log(-np.expm1(-theta)) - np.logaddexp(-theta, -log_odds - theta * u)
    return softplus(log_ratio) / theta
