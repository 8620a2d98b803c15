"""The score test of proportional hazards, as in R's `cox.zph`."""

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.numerics.cox import CoxFit, RiskSets, breslow


def drift_tests(sets: RiskSets, x: Floats, weights: Floats, fit: CoxFit, sampled: bool) -> Floats:
    """(p + 1,) χ² for adding x_j g(t) to the fit, for each column j and then for all together.

    g is one minus the Kaplan–Meier curve just before t. If the weights are `sampled`, the score's
    variance comes from the rows' residuals, not from the information.
    """
    predictor = x @ fit.coefficients
    state, size = breslow(sets, predictor, weights), x.shape[1]
    g = 1 - np.append(1, np.cumprod(1 - state.events / sets.at_risk(weights)))[:-1]
    g -= np.average(g, weights=state.events)

    def information(factor: Floats) -> Floats:
        expected = state.risk * sets.exposure(state.increments * factor)
        return np.asarray((x.T * expected) @ x - (fit.means.T * state.events * factor) @ fit.means)

    def residuals(factor: Floats) -> Floats:
        hazard = (state.increments * factor)[:, None]
        found = np.exp(predictor)[:, None] * (
            sets.exposure(fit.means * hazard) - x * sets.exposure(hazard)
        )
        slot = sets.stop[sets.event] - 1
        found[sets.event] += (x[sets.event] - fit.means[slot]) * factor[slot, None]
        return np.asarray(found * weights[:, None])

    cross, by_row = information(g), residuals(g)
    score, regression = by_row.sum(0), fit.covariance @ cross
    variance = information(g * g) - cross @ regression
    if sampled:
        by_row -= residuals(np.ones(len(g))) @ regression
        variance = by_row.T @ by_row
    variance += 1e-9 * np.eye(size)
    return np.append(score**2 / np.diag(variance), score @ np.linalg.solve(variance, score))
