"""The regression over visits that fits both a marker's margin and the association."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from scipy import sparse

from dynpred_core.arrays import Floats, Ints
from dynpred_core.errors import FitError
from dynpred_core.models.inference.maximum import Maximum
from dynpred_core.numerics.optimise import (
    Likelihood,
    NoMaximum,
)
from dynpred_core.numerics.prior import Prior

# Linear predictors (K, m) to each visit's log-likelihood (m,) and its slopes by them (K, m).
Density = Callable[[Floats], tuple[Floats, Floats]]

DIFFERENCE_STEP = 1e-6


@contextmanager
def converging(trouble: str) -> Iterator[None]:
    """`trouble` says what is being fitted and what to try, in case the search fails."""
    try:
        yield
    except NoMaximum:
        raise FitError(f"The copula model did not converge: {trouble}") from None


class VisitRegression:
    """K linear predictors over visits, which are taken as independent.

    The log-likelihood is divided by the visits of an average patient, so that a prior weighs
    against patients and not against their repeats.
    """

    def __init__(
        self,
        matrices: Sequence[Floats],
        counts: Ints,
        weights: Floats,
        shares: Floats | float = 1.0,
    ) -> None:
        """Each visit counts by its patient's weight (n,) times its own share (m,)."""
        self.matrices, self.weights = matrices, weights
        self.repeats = float(weights @ counts / weights[counts > 0].sum())
        self._shares = shares / self.repeats
        self.visit_weights = np.repeat(weights, counts) * self._shares
        self._cuts = np.cumsum([matrix.shape[1] for matrix in matrices])[:-1]
        bounds = np.append(0, np.cumsum(counts))
        self._members = np.arange(bounds[-1]), bounds

    def fit(self, density: Density, start: Floats, prior: Prior, trouble: str) -> Maximum:
        @np.errstate(all="ignore")  # overflow here means that the search has run away
        def information(parameters: Floats) -> Floats:
            predictors = self.predictors(parameters)
            slopes, blocks = density(predictors)[1], []
            for matrix, perturbation in zip(
                self.matrices, np.eye(len(slopes)) * DIFFERENCE_STEP, strict=True
            ):
                fall = (slopes - density(predictors + perturbation[:, None])[1]) / DIFFERENCE_STEP
                by_predictor = zip(self.matrices, fall * self.visit_weights, strict=True)
                blocks.append([matrix.T @ (other * by[:, None]) for other, by in by_predictor])
            stacked = np.block(blocks)
            if not np.isfinite(stacked).all():
                raise NoMaximum(parameters, parameters)
            return np.asarray((stacked + stacked.T) / 2)

        with converging(trouble):
            return Maximum.find(self.likelihood(density), start, self.weights, prior, information)

    def likelihood(self, density: Density) -> Likelihood:
        def evaluate(parameters: Floats) -> tuple[Floats, Floats]:
            values, slopes = density(self.predictors(parameters))
            by_predictor = zip(self.matrices, slopes, strict=True)
            scores = np.hstack([self._by_patient(by) @ matrix for matrix, by in by_predictor])
            return self._by_patient(values).sum(axis=1), scores

        return evaluate

    def predictors(self, parameters: Floats) -> Floats:
        """(K, m)"""
        parts = np.split(parameters, self._cuts)
        return np.array([matrix @ part for matrix, part in zip(self.matrices, parts, strict=True)])

    def scores(self, slopes: Floats) -> Floats:
        """(m, P) slopes by the parameters, from slopes (K, m) by the predictors."""
        return np.hstack(
            [each * by[:, None] for each, by in zip(self.matrices, slopes, strict=True)]
        )

    def _by_patient(self, values: Floats) -> sparse.csr_array:
        """(n, m) each visit's value in its patient's row, so that a product sums by patient."""
        return sparse.csr_array((values * self._shares, *self._members))
