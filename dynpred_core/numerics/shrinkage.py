"""How far to shrink coefficients, from a quadratic log-likelihood m'β - β'Iβ / 2."""

import numpy as np

from dynpred_core.arrays import Floats, Ints

EVENTS_A_TERM = 5
FEW_TERMS = 5  # so few cannot overfit by much, whatever their strength
LEAST_SLOPE = 0.9
TAIL = 3.0  # the degrees of freedom of the coefficients' prior
# A group's scale starts wide, and has a slight prior of its own: half a coefficient of this size.
FIRST_SCALE, USUAL_SCALE = 0.5, 0.1
LEAST_PRECISION = 1.0  # keeps a separating column finite
ROUNDS = 25


def overfits(information: Floats, natural_mean: Floats, events: float) -> bool:
    """Whether a plain fit has too few events, or van Houwelingen's expected slope is too low."""
    count = len(natural_mean)
    if count <= FEW_TERMS or events < EVENTS_A_TERM * count:
        return events < EVENTS_A_TERM * count
    chi_square = natural_mean @ np.linalg.solve(information + 1e-6 * np.eye(count), natural_mean)
    return bool(chi_square - count < LEAST_SLOPE * chi_square)


def adaptive_precisions(
    information: Floats, natural_mean: Floats, groups: Ints | None = None
) -> Floats:
    """(p,) ridge penalties under a Student t prior whose scale each group learns for itself.

    The scales follow MacKay's updates of the marginal likelihood. The heavy tail lets a strong
    effect stand while the noise beside it is shrunk.
    """
    group = np.zeros(len(natural_mean), dtype=np.int64) if groups is None else groups
    variance, relative = np.full(len(group), FIRST_SCALE**2), np.ones(len(group))
    for _ in range(ROUNDS):
        precision = relative / variance
        covariance = np.linalg.inv(information + np.diag(precision))
        squares, doubt = (covariance @ natural_mean) ** 2, np.diag(covariance)
        spread = np.bincount(group, relative * squares) + USUAL_SCALE**2 / 2
        variance = (spread / (np.bincount(group, 1 - precision * doubt) + 1 / 2))[group]
        relative = (TAIL + 1) / (TAIL + (squares + doubt) / variance)
    return np.asarray(np.maximum(relative / variance, LEAST_PRECISION))
