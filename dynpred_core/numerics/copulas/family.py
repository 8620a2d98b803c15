"""What every copula family provides, on cumulative-hazard arguments.

A and B are unit exponentials joined by a survival copula: P(A > a, B > b) = C(e^-a, e^-b).
Working in (a, b) keeps both tails accurate. All arguments broadcast, and what depends on a alone
or on b alone is computed before they meet.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dynpred_core.arrays import Floats

TINY = 1e-100  # stands in for a cumulative hazard of exactly zero

Slopes = tuple[Floats, Floats, Floats]


class LogValue(NamedTuple):
    value: Floats
    slopes: Callable[[], Slopes]  # by a, by b and by θ; computed only if called


class Family(ABC):
    name: str  # for people: "Clayton"

    @abstractmethod
    def log_conditional(self, a: Floats, b: Floats, theta: Floats) -> LogValue:
        """log P(B > b | A = a), which is log ∂C/∂u."""

    @abstractmethod
    def log_density(self, a: Floats, b: Floats, theta: Floats) -> LogValue:
        """log c(e^-a, e^-b), which is 0 under independence."""

    @abstractmethod
    def inverse_conditional(self, a: Floats, level: Floats, theta: Floats) -> Floats:
        """The b whose `log_conditional` is -level. Unit exponential levels give draws of B."""

    @abstractmethod
    def link(self, free: Floats) -> Floats:
        """θ from a parameter that may take any value."""

    @abstractmethod
    def link_slope(self, free: Floats) -> Floats:
        """dθ / d free."""

    @abstractmethod
    def kendall_tau(self, theta: Floats) -> Floats: ...

    def shifted(self, free: Floats, shift: Floats) -> tuple[Floats, Floats, Floats]:
        """θ when the dependence strays by `shift`, and its slopes by `free` and by `shift`."""
        slope = self.link_slope(free + shift)
        return self.link(free + shift), slope, slope


class ClosedFamily(Family):
    """A family whose C is simple enough to spare an integral over a."""

    @abstractmethod
    def log_given_survival(self, a: Floats, b: Floats, theta: Floats) -> LogValue:
        """log P(B > b | A > a), which is log C + a."""


def softplus(x: Floats) -> Floats:
    """log(1 + e^x), several times faster than `np.logaddexp`."""
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


def log_expm1(x: Floats) -> Floats:
    """log(e^x - 1) for positive x, without overflow."""
    return np.asarray(x + np.log(-np.expm1(-x)))
