"""The Cox solver: weights, strata, delayed entry, Breslow ties, ridge and clustered errors.

A slot is one event time in one stratum. Each row is at risk over a run of slots, so every
risk-set sum is a sparse product and a cumulative sum, for any number of replicates at once.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dynpred_core.arrays import Bools, Floats, Ints, chunks, just_after
from dynpred_core.numerics.optimise import NoMaximum, bfgs_update, positive_inverse

MOST_STEPS = 60
LEAST_TOGETHER = 9  # replicates, which then share each reading of the covariates
RUNAWAY = 12.0  # a coefficient of a standardised column that is on its way to infinity


class RiskSets:
    """Who is at risk when: row i is at risk at t if entry_i < t <= exit_i."""

    def __init__(
        self, exit: Floats, event: Bools, entry: Floats | None = None, stratum: Ints | None = None
    ) -> None:
        rows = np.arange(len(exit))
        strata = np.zeros(len(exit)) if stratum is None else stratum
        entry = np.zeros(len(exit)) if entry is None else entry
        # NumPy orders complex numbers by real part, then imaginary: here stratum, then time.
        slots = np.unique((strata + 1j * exit)[event])
        self.event = event
        self.stratum: Ints = slots.real.astype(np.int64)  # (E,)
        self.time: Floats = slots.imag  # (E,)
        self.first = np.searchsorted(slots, strata + 1j * just_after(entry), side="right")
        self.stop = np.searchsorted(slots, strata + 1j * exit, side="right")
        self.first = np.minimum(self.first, self.stop)
        shape = (len(slots) + 1, len(exit))
        self._edges = sparse.csc_array(
            (
                np.tile([-1.0, 1.0], len(exit)) * np.repeat(self.stop > self.first, 2),
                np.column_stack([self.first, self.stop]).ravel(),
                np.arange(0, 2 * len(exit) + 1, 2),
            ),
            shape=shape,
        )
        self._edges_by_row = self._edges.T
        self._endings = sparse.csc_array(
            (event * 1.0, self.stop, np.append(rows, len(exit))), shape
        )

    def at_risk(self, values: Floats) -> Floats:
        """Sums over each slot's risk set: (N, ...) to (E, ...)."""
        return np.asarray(np.cumsum((self._edges @ values)[:0:-1], axis=0)[::-1])

    def ending(self, values: Floats) -> Floats:
        """Sums over each slot's events: (N, ...) to (E, ...)."""
        return np.asarray((self._endings @ values)[1:])

    def exposure(self, increments: Floats) -> Floats:
        """Sums over the slots at which each row is at risk: (E, ...) to (N, ...)."""
        running = np.concatenate([np.zeros((1, *increments.shape[1:])), np.cumsum(increments, 0)])
        return np.asarray(self._edges_by_row @ running)


@dataclass(frozen=True, eq=False)
class Breslow:
    """The partial likelihood at given linear predictors; a last axis may hold replicates."""

    log_likelihood: Floats
    events: Floats  # (E, ...) weighted
    increments: Floats  # (E, ...) of the baseline cumulative hazard
    risk: Floats  # (N, ...) weight * exp(predictor)
    expected: Floats  # (N, ...) weighted cumulative hazard over each row's time at risk


def breslow(sets: RiskSets, predictor: Floats, weights: Floats) -> Breslow:
    with np.errstate(all="ignore"):  # an overflowing trial step is rejected by its likelihood
        risk = weights * np.exp(predictor)
        events = sets.ending(weights)
        total = np.where(events > 0, sets.at_risk(risk), 1.0)
        of_events = (weights[sets.event] * predictor[sets.event]).sum(0)
        increments = events / total
        log_likelihood = of_events - (events * np.log(total)).sum(0)
        return Breslow(log_likelihood, events, increments, risk, risk * sets.exposure(increments))


@dataclass(frozen=True, eq=False)
class CoxFit:
    coefficients: Floats  # (p,)
    log_likelihood: float  # partial, without the ridge
    information: Floats  # (p, p), without the ridge
    covariance: Floats  # (p, p) model-based, with the ridge
    increments: Floats  # (E,) of the baseline cumulative hazard, at covariates zero
    means: Floats  # (E, p) of the covariates over each risk set
    natural_mean: Floats  # (p,) m, where the log-likelihood is about m'β - β'Iβ / 2


def fit_cox(
    sets: RiskSets,
    x: Floats,
    weights: Floats,
    ridge: Floats | float = 0.0,
    start: Floats | None = None,
) -> CoxFit:
    """Newton's method on the partial likelihood less Σ ridge_j β_j² / 2. Standardise `x`."""
    penalty = np.zeros(x.shape[1]) + ridge
    coefficients = np.zeros(x.shape[1]) if start is None else start
    state = breslow(sets, x @ coefficients, weights)
    for _ in range(MOST_STEPS):
        per_event = np.divide(
            state.increments, state.events, out=np.zeros_like(state.events), where=state.events > 0
        )
        means = sets.at_risk(x * state.risk[:, None]) * per_event[:, None]
        information = (x.T * state.expected) @ x - (means.T * state.events) @ means
        covariance = positive_inverse(information + np.diag(penalty), floor=1e-9)
        gradient = (weights * sets.event - state.expected) @ x - penalty * coefficients
        step = covariance @ gradient
        if gradient @ step < 1e-14:
            log_likelihood = float(state.log_likelihood)
            natural_mean = information @ coefficients + penalty * coefficients
            found = (information, covariance, state.increments, means, natural_mean)
            return CoxFit(coefficients, log_likelihood, *found)
        log_posterior = state.log_likelihood - penalty @ coefficients**2 / 2
        step = step * min(1.0, 5 / np.abs(step).max())
        for _ in range(30):
            trial = coefficients + step
            state = breslow(sets, x @ trial, weights)
            rise = state.log_likelihood - penalty @ trial**2 / 2 - log_posterior
            if np.isfinite(rise) and rise > -1e-11 * (1 + abs(log_posterior)):
                break
            step = step / 2
        else:
            break
        coefficients = trial
        if np.abs(coefficients).max() > RUNAWAY:
            break
    raise NoMaximum(coefficients, coefficients)


def cluster_scores(sets: RiskSets, x: Floats, fit: CoxFit, cluster: Ints, count: int) -> Floats:
    """(count, p) unweighted score residuals, summed within each cluster."""
    risk = np.exp(x @ fit.coefficients)[:, None]
    exposure = sets.exposure(fit.increments)[:, None]
    residuals = risk * (sets.exposure(fit.means * fit.increments[:, None]) - x * exposure)
    residuals[sets.event] += x[sets.event] - fit.means[sets.stop[sets.event] - 1]
    members = sparse.csc_array((np.ones(len(x)), cluster, np.arange(len(x) + 1)), (count, len(x)))
    return np.asarray(members @ residuals)


def refit_cox(
    sets: RiskSets, x: Floats, weights: Floats, fit: CoxFit, ridge: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """Coefficients (R, p) and increments (R, E) for each row of `weights` (R, N).

    The replicates climb together by BFGS from the full fit. One that finds no maximum is NaN.
    """
    parts = [
        _refit_together(sets, x, np.ascontiguousarray(weights[rows].T), fit, ridge)
        for rows in chunks(len(weights), max(100_000 // len(x), LEAST_TOGETHER))
    ]
    return np.vstack([part[0] for part in parts]), np.vstack([part[1] for part in parts])


def _refit_together(
    sets: RiskSets, x: Floats, weights: Floats, fit: CoxFit, ridge: Floats | float
) -> tuple[Floats, Floats]:
    observed = weights[sets.event].T @ x[sets.event]

    def evaluate(coefficients: Floats) -> tuple[Floats, Floats, Floats]:
        state = breslow(sets, x @ coefficients.T, weights)
        with np.errstate(invalid="ignore"):
            gradient = observed - state.expected.T @ x - ridge * coefficients
        log_posterior = state.log_likelihood - (ridge * coefficients**2).sum(1) / 2
        return log_posterior, gradient, state.increments.T

    count = weights.shape[1]
    coefficients = np.tile(fit.coefficients, (count, 1))
    inverse, length = np.tile(fit.covariance, (count, 1, 1)), np.ones((count, 1))
    log_posterior, gradient, increments = evaluate(coefficients)
    for _ in range(MOST_STEPS):
        direction = (inverse @ gradient[..., None])[..., 0]
        converged = (direction * gradient).sum(1) < 1e-7
        if converged.all():
            break
        step = direction * length * ~converged[:, None]
        new_log_posterior, new_gradient, new_increments = evaluate(coefficients + step)
        rose = (new_log_posterior >= log_posterior) & np.isfinite(
            new_log_posterior + new_gradient.sum(1)
        )
        inverse[rose] = bfgs_update(inverse[rose], step[rose], (gradient - new_gradient)[rose])
        coefficients[rose] += step[rose]
        log_posterior[rose], gradient[rose] = new_log_posterior[rose], new_gradient[rose]
        increments[rose] = new_increments[rose]
        length = np.where(rose[:, None], 1.0, length / 3)
    coefficients[~converged] = increments[~converged] = np.nan
    return coefficients, increments
