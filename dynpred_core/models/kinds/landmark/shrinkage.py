"""The ridge of a landmark model.

"auto" gives the main effects one normal prior and their modifiers (time and interactions)
another, and picks both widths by marginal likelihood. One event sits in several windows, so the
partial likelihood is first divided by the average number of times that an event is counted.
"""

from itertools import product
from typing import Literal

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.models.kinds.landmark.stacking import Stacking
from dynpred_core.models.parts.hazards import Rows
from dynpred_core.numerics.cox import fit_cox

MAIN_WIDTHS = (1.0, 0.6, 0.35, 0.2)
MODIFIER_WIDTHS = (0.4, 0.2, 0.1, 0.05, 0.025)
TIME_WIDTH = 2.0  # of u and u² alone, which only adjust the baseline


def ridge_for(
    stacking: Stacking, rows: Rows, weights: Floats, covariates: int, ridge: Literal["auto"] | float
) -> Floats:
    """(K, p) the penalty on each standardised coefficient."""
    if ridge != "auto":
        return np.full((rows.causes, rows.x.shape[1]), float(ridge))
    modified = (stacking.feature > 0) & (stacking.modifier > 0)
    time_alone = (stacking.feature == 0) & (stacking.modifier > covariates)
    precisions = np.array(
        [
            np.select([modified, time_alone], [modifier, TIME_WIDTH], main) ** -2.0
            for main, modifier in product(MAIN_WIDTHS, MODIFIER_WIDTHS)
        ]
    )
    penalties = []
    for sets, repeats in zip(rows.risk_sets, rows.repeats(weights), strict=True):
        pilot_ridge = repeats * precisions[len(precisions) // 3]
        pilot = fit_cox(sets, rows.x, weights[rows.patient], pilot_ridge)
        # The quadratic approximation about the pilot fit gives each marginal likelihood.
        natural_mean = (
            pilot.information @ pilot.coefficients + pilot_ridge * pilot.coefficients
        ) / repeats
        posterior = pilot.information / repeats + precisions[:, None] * np.eye(len(natural_mean))
        evidence = np.linalg.solve(posterior, natural_mean) @ natural_mean
        evidence += np.log(precisions).sum(1) - np.linalg.slogdet(posterior)[1]
        penalties.append(repeats * precisions[evidence.round(6).argmax()])
    return np.array(penalties)
