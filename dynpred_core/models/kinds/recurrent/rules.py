"""Quadrature rules for a variable of mean about 0 and standard deviation about 1.

Each is the trapezoid rule after a map that stretches the tails. Unlike a Gauss-Hermite rule, its
spacing halves when its nodes double, which a hazard as sharp as exp(-e^(ψω)) needs.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from dynpred_core.arrays import Floats

# Of the log of a unit exponential, the shape that the skewed rule is made for.
LOG_EXPONENTIAL_MEAN, LOG_EXPONENTIAL_SD = -np.euler_gamma, np.pi / np.sqrt(6)
STENCIL = 6
FINE_STEP = 0.05


@dataclass(frozen=True, eq=False)
class Rule:
    nodes: Floats
    log_weights: Floats  # for a plain integral, with no density built in

    @cached_property
    def fine(self) -> Floats:
        """The right ends of cells `FINE_STEP` wide that span the nodes."""
        return np.arange(self.nodes[0] + FINE_STEP, self.nodes[-1], FINE_STEP)

    @cached_property
    def to_fine(self) -> Floats:
        """(nodes, fine) Lagrange interpolation to the cells' middles from the nearest nodes."""
        middles = self.fine - FINE_STEP / 2
        size, stencil = len(self.nodes), np.arange(STENCIL)
        first = np.clip(np.searchsorted(self.nodes, middles) - STENCIL // 2, 0, size - STENCIL)
        near = first[:, None] + stencil
        offsets = self.nodes[near] - middles[:, None]
        powers = offsets[:, None, :] ** stencil[:, None]
        matrix = np.zeros((len(self.fine), size))
        np.put_along_axis(matrix, near, np.linalg.solve(powers, 1.0 * (stencil == 0)), axis=1)
        return matrix.T


@cache
def bell_rule(fineness: float) -> Rule:
    """For a density with two light tails."""
    reach = 4.2 + 0.8 * np.log2(fineness)
    steps, step = np.linspace(-reach, reach, round(15 * fineness), retstep=True)
    return Rule(3.5 * np.sinh(steps / 3.5), np.log(step * np.cosh(steps / 3.5)))


@cache
def skewed_rule(fineness: float) -> Rule:
    """For the log of a positive variable, whose left tail is only exponential."""
    further = np.log2(fineness)
    steps, step = np.linspace(-3 - further, 3.6 + further / 2, round(16 * fineness), retstep=True)
    tail = 0.25 * np.exp(-steps)
    return Rule(steps - tail + 0.25, np.log(step * (1 + tail)))
