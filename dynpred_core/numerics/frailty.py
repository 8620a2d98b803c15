"""Cox regression with a normal frailty shared by each patient's rows, at a given variance v.

θ holds the coefficients β and then the frailties b. It maximises the partial likelihood less
Σ ridge·β²/2 and Σ w·b²/(2v). The information is dense, but its product with a vector is a few
risk-set sums, so conjugate gradients solve for each Newton step in linear time and memory.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dynpred_core.arrays import Floats, Ints, chunks
from dynpred_core.numerics.cox import MOST_STEPS, Breslow, RiskSets, breslow
from dynpred_core.numerics.optimise import NoMaximum

MOST_PRODUCTS = 500
CELLS = 1_000_000  # rows × columns held at once


@dataclass(frozen=True, eq=False)
class FrailtyFit:
    estimate: Floats  # (p + n,) θ
    variance: float
    weights: Floats  # (n,)
    penalty: Floats  # (p + n,)
    state: Breslow

    @property
    def log_posterior(self) -> float:
        return float(self.state.log_likelihood - self.penalty @ self.estimate**2 / 2)


class FrailtyCox:
    def __init__(
        self,
        sets: RiskSets,
        x: Floats | sparse.csr_array,
        patient: Ints,
        count: int,
        ridge: Floats,
        plain_covariance: Floats,
    ) -> None:
        """`plain_covariance` is that of β without frailties. It only speeds the search."""
        self.sets, self.x, self.patient, self.size = sets, x, patient, x.shape[1]
        self.ridge, self.plain_covariance = ridge, plain_covariance
        rows = len(patient)
        members = sparse.csr_array((np.ones(rows), patient, np.arange(rows + 1)), (rows, count))
        self._by_patient = members.T

    @np.errstate(all="ignore")  # a search that overflows ends in `NoMaximum`
    def fit(
        self, weights: Floats, variance: float, start: Floats, tolerance: float = 1e-11
    ) -> FrailtyFit:
        """Newton's method, until the squared step in standard errors is below `tolerance`."""
        penalty, row_weights = np.append(self.ridge, weights / variance), weights[self.patient]

        def at(estimate: Floats) -> FrailtyFit:
            state = breslow(self.sets, self._rows(estimate), row_weights)
            return FrailtyFit(estimate, variance, weights, penalty, state)

        fit = at(start)
        for _ in range(MOST_STEPS):
            residuals = row_weights * self.sets.event - fit.state.expected
            gradient = self._gather(residuals) - penalty * fit.estimate
            step = self._solve(fit, gradient[:, None], accuracy=0.03)[:, 0]
            if 0 <= gradient @ step < tolerance:
                return at(fit.estimate + step)
            lowest, length = (
                fit.log_posterior - 1e-11 * abs(fit.log_posterior),
                min(1.0, 5 / np.abs(step).max()),
            )
            trials = (at(fit.estimate + step * length / 2**halving) for halving in range(30))
            higher = next(
                (trial for trial in trials if lowest <= trial.log_posterior < np.inf), None
            )
            if higher is None:
                break
            fit = higher
        raise NoMaximum(fit.estimate[: self.size], gradient[: self.size])

    def uncertainty(self, fit: FrailtyFit) -> tuple[Floats, Floats]:
        """β's block (p, p) of the inverse information, and each patient's influence (n, p) on β."""
        size, sets, state = self.size, self.sets, fit.state
        covariance, influence = np.empty((size, size)), np.empty((len(fit.weights), size))
        risk = np.exp(self._rows(fit.estimate))[:, None]
        increments = state.increments[:, None]
        for columns in chunks(size, CELLS // len(self.patient)):
            units = np.eye(len(fit.estimate), columns.stop - columns.start, -columns.start)
            inverse = self._solve(fit, units, accuracy=1e-7)
            # A patient's influence is their score residual along these directions of θ.
            x = self._rows(inverse)
            means = self._means(state, x)
            residuals = risk * (sets.exposure(means * increments) - x * sets.exposure(increments))
            residuals[sets.event] += x[sets.event] - means[sets.stop[sets.event] - 1]
            shrinkage = inverse[size:] * fit.estimate[size:, None] / fit.variance
            covariance[:, columns] = inverse[:size]
            influence[:, columns] = self._by_patient @ residuals - shrinkage
        return (covariance + covariance.T) / 2, influence

    def laplace(self, fit: FrailtyFit) -> float:
        """The partial likelihood integrated over b, from the diagonal of b's information.

        R's coxme does likewise. The full determinant gives slightly more, the more so as v grows.
        """
        risk = np.exp(self._rows(fit.estimate))
        expected = self._by_patient @ (risk * self.sets.exposure(fit.state.increments))
        information = expected - self._squared_shares(fit, risk)
        cost = fit.estimate[self.size :] ** 2 / fit.variance + np.log1p(fit.variance * information)
        return float(fit.state.log_likelihood - fit.weights @ cost / 2)

    def _squared_shares(self, fit: FrailtyFit, risk: Floats) -> Floats:
        """(n,) Σ over events of the square of each patient's share of the risk set.

        A patient's rows may overlap, so their total risk is followed from edge to edge.
        """
        owner, edge = np.tile(self.patient, 2), np.append(self.sets.first, self.sets.stop)
        order = np.lexsort((edge, owner))
        owner, edge = owner[order], edge[order]
        total = np.cumsum(np.append(risk, -risk)[order])[:-1]
        running = np.append(0, np.cumsum(fit.state.increments * _per_risk(fit.state)))
        between = np.diff(running[edge]) * (np.diff(owner) == 0)
        return np.bincount(owner[:-1], total**2 * between, len(fit.weights)).astype(float)

    def _rows(self, directions: Floats) -> Floats:
        """Each row's x'β + b: (p + n, ...) to (N, ...)."""
        return np.asarray(self.x @ directions[: self.size] + directions[self.size :][self.patient])

    def _gather(self, by_row: Floats) -> Floats:
        """The transpose of `_rows`."""
        return np.concatenate([self.x.T @ by_row, self._by_patient @ by_row])

    def _means(self, state: Breslow, x: Floats) -> Floats:
        """(E, c) of the columns over each risk set."""
        return self.sets.at_risk(x * state.risk[:, None]) * _per_risk(state)[:, None]

    def _product(self, fit: FrailtyFit, directions: Floats) -> Floats:
        """The penalised information times directions (p + n, c)."""
        state, x = fit.state, self._rows(directions)
        shared = self.sets.exposure(self._means(state, x) * state.increments[:, None])
        by_row = state.expected[:, None] * x - state.risk[:, None] * shared
        return np.asarray(self._gather(by_row) + fit.penalty[:, None] * directions)

    def _solve(self, fit: FrailtyFit, right: Floats, accuracy: float) -> Floats:
        """Preconditioned conjugate gradients, for all the columns of `right` at once."""
        size = self.size
        diagonal = (self._by_patient @ fit.state.expected + fit.penalty[size:])[:, None]

        def eased(residual: Floats) -> Floats:
            of_frailties = _ratio(residual[size:], diagonal)
            return np.vstack([self.plain_covariance @ residual[:size], of_frailties])

        solution, residual, direction = np.zeros_like(right), right, eased(right)
        error = first_error = (residual * direction).sum(0)
        for _ in range(MOST_PRODUCTS):
            unsolved = error > accuracy**2 * first_error
            if not unsolved.any():
                return solution
            image = self._product(fit, direction)
            length = _ratio(error * unsolved, (direction * image).sum(0))
            solution, residual = solution + length * direction, residual - length * image
            steepest, previous = eased(residual), error
            error = (residual * steepest).sum(0)
            direction = steepest + _ratio(error * unsolved, previous) * direction
        raise NoMaximum(fit.estimate[:size], fit.estimate[:size])


def _per_risk(state: Breslow) -> Floats:
    """(E,) one over each risk set's total."""
    return _ratio(state.increments, state.events)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """Zero where the bottom is: for a patient, or an event, of no weight."""
    return np.asarray(np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0))
