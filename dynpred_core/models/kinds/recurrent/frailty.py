"""The laws of the frailty ω, and where its posterior lies when there is no copula."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.special import digamma, gammaln

from dynpred_core.arrays import Floats
from dynpred_core.models.kinds.recurrent.rules import Rule, bell_rule, skewed_rule

MOST_NEWTON_STEPS = 100
SMALL_VARIANCE = 1e-3  # below it, Stirling's series is more accurate than the gamma function


class Frailty(ABC):
    """A law with one parameter, the variance. Arguments broadcast."""

    @abstractmethod
    def log_density(self, omega: Floats, variance: Floats) -> Floats: ...

    @abstractmethod
    def score(self, omega: Floats, variance: Floats) -> Floats:
        """The slope, by the log of the variance, of the log density of ω / σ.

        Holding ω / σ still makes the score vanish node by node as σ goes to 0, so that no
        quadrature error can drive the search on past the boundary.
        """

    @abstractmethod
    def slope_and_curvature(self, omega: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """The first derivative of `log_density` by ω, and minus the second."""

    @abstractmethod
    def rule(self, fineness: float) -> Rule: ...

    def mode(
        self, variance: Floats, psi: Floats, count: Floats, gaps: Floats, death: Floats
    ) -> tuple[Floats, Floats]:
        """The peak and width of density(ω) exp(count ω - gaps e^ω - death e^(ψω))."""
        omega, longest = np.zeros(len(count)), 1.5 / np.maximum(np.abs(psi), 1)
        for _ in range(MOST_NEWTON_STEPS):
            slope, curvature = self.slope_and_curvature(omega, variance)
            of_gaps, of_death = gaps * np.exp(omega), psi * death * np.exp(psi * omega)
            curvature = curvature + of_gaps + psi * of_death
            step = (slope + count - of_gaps - of_death) / curvature
            # A life that has arrived stays put, whoever else is still moving.
            if not (moving := np.abs(step) > 1e-5).any():
                break
            # Halley's correction, for how the hazards' curvature grows along the step.
            step /= np.maximum(1 + step * (of_gaps + psi**2 * of_death) / (2 * curvature), 0.5)
            omega = omega + moving * np.maximum(np.minimum(step, longest), -longest)
        return omega, curvature**-0.5


class LogNormal(Frailty):
    """ω is normal with mean 0."""

    def log_density(self, omega: Floats, variance: Floats) -> Floats:
        return np.asarray(omega**2 * (-0.5 / variance) - 0.5 * np.log(2 * np.pi * variance))

    def score(self, omega: Floats, variance: Floats) -> Floats:
        return np.zeros_like(omega)

    def slope_and_curvature(self, omega: Floats, variance: Floats) -> tuple[Floats, Floats]:
        return -omega / variance, 1 / variance

    def rule(self, fineness: float) -> Rule:
        return bell_rule(fineness)


class Gamma(Frailty):
    """e^ω is gamma with mean 1."""

    def log_density(self, omega: Floats, variance: Floats) -> Floats:
        shape = 1 / variance
        exact = shape * (np.log(shape) - 1) - gammaln(shape)
        stirling = np.log(shape / (2 * np.pi)) / 2 - variance / 12
        constant = np.where(variance < SMALL_VARIANCE, stirling, exact)
        return np.asarray(shape * (omega - np.expm1(omega)) + constant)

    def score(self, omega: Floats, variance: Floats) -> Floats:
        shape = 1 / variance
        exact = shape * (digamma(shape) - np.log(shape)) + 0.5
        constant = np.where(variance < SMALL_VARIANCE, -variance / 12, exact)
        return np.asarray(shape * (np.expm1(omega) * (1 - omega / 2) - omega) + constant)

    def slope_and_curvature(self, omega: Floats, variance: Floats) -> tuple[Floats, Floats]:
        return -np.expm1(omega) / variance, np.exp(omega) / variance

    def rule(self, fineness: float) -> Rule:
        return skewed_rule(1.5 * fineness)
