"""The observed information, by differencing per-patient scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dynpred_core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Covariates:
    """Coefficients that reach a patient only through x'β, so that one pass gives all their rows."""

    places: Ints  # (p,) in the parameter vector
    x: Floats  # (n, p)
    level: Floats  # (P,) the move of the other parameters that raises every patient's x'β by 1


@np.errstate(all="ignore")
def differenced_information(
    scores_at: Callable[[Floats], Floats],
    parameters: Floats,
    weights: Floats,
    covariates: Sequence[Covariates] = (),
    perturbation: float = 1e-6,
) -> Floats:
    """(P, P), at the cost of a pass for each set of covariates and for each other parameter."""
    scores = scores_at(parameters)

    def fall(direction: Floats) -> Floats:
        return (scores - scores_at(parameters + perturbation * direction)) / perturbation

    rows, alone = np.eye(len(parameters)), np.ones(len(parameters), dtype=bool)
    for each in covariates:
        if len(each.places) > 1:
            rows[each.places], alone[each.places] = (each.x.T * weights) @ fall(each.level), False
    for place in np.flatnonzero(alone):
        rows[place] = weights @ fall(rows[place])
    return (rows + rows.T) / 2
