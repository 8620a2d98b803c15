"""Gaussian quadrature rules."""

from functools import cache

import numpy as np

from dynpred_core.arrays import Floats


@cache
def normal_rule(size: int) -> tuple[Floats, Floats]:
    """Gauss-Hermite nodes and weights for an expectation over N(0, 1)."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(size)
    return nodes, weights / weights.sum()


@cache
def unit_rule(size: int) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights for an integral over (0, 1)."""
    nodes, weights = np.polynomial.legendre.leggauss(size)
    return (nodes + 1) / 2, weights / 2


def normalised(log_weights: Floats, axis: int = -1) -> tuple[Floats, Floats]:
    """Weights that sum to 1 along an axis, and the log of what they summed to."""
    peak = log_weights.max(axis, keepdims=True)
    weights = np.exp(log_weights - peak)
    total = weights.sum(axis, keepdims=True)
    return weights / total, (peak + np.log(total)).squeeze(axis)
