"""What the stages of the fit share: a maximised likelihood, and a regression over visits."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from dynpred_core.arrays import Floats, Ints
from dynpred_core.errors import FitError
from dynpred_core.numerics.optimise import (
    Likelihood,
    NoMaximum,
    Optimum,
    maximise,
    reweighted_maxima,
)
from dynpred_core.numerics.prior import Prior

# Linear predictors (K, m) to each visit's log-likelihood (m,) and its slopes by them (K, m).
Density = Callable[[Floats], tuple[Floats, Floats]]

DIFFERENCE_STEP = 1e-6
SMALL_COHORT = 2000  # above it, one Newton step places a bootstrap replicate well enough


@dataclass(frozen=True, eq=False)
class Stage:
    likelihood: Likelihood
    prior: Prior
    optimum: Optimum

    @classmethod
    def fit(
        cls,
        likelihood: Likelihood,
        start: Floats,
        weights: Floats,
        prior: Prior,
        trouble: str,
        information: Callable[[Floats], Floats] | None = None,
    ) -> Self:
        """`trouble` says what is being fitted and what to try, in case the search fails."""
        try:
            found = maximise(likelihood, start, weights, prior, information=information)
        except NoMaximum:
            raise FitError(f"The copula model did not converge: {trouble}") from None
        return cls(likelihood, prior, found)

    def scores(self) -> Floats:
        return self.likelihood(self.optimum.parameters)[1]

    def influence(self) -> Floats:
        """(n, P) how far a unit of each patient's weight moves the estimate."""
        return self.scores() @ self.optimum.covariance

    def prior_variance(self) -> Floats:
        """The prior's share of the uncertainty, which no patient's influence shows."""
        return self.optimum.covariance @ self.prior.precision @ self.optimum.covariance

    def refit(self, weights: Floats) -> Floats:
        """(R, P) under each row of weights (R, n): a few steps, or a full search if they fail."""
        found, steps = self.optimum, 4 if weights.shape[1] <= SMALL_COHORT else 1
        maxima = reweighted_maxima(
            self.likelihood, found.parameters, found.covariance, weights, self.prior, steps
        )
        for row in np.flatnonzero(np.isnan(maxima).any(axis=1)):
            with suppress(NoMaximum):
                again = maximise(self.likelihood, found.parameters, weights[row], self.prior)
                maxima[row] = again.parameters
        return maxima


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

    def fit(self, density: Density, start: Floats, prior: Prior, trouble: str) -> Stage:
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

        return Stage.fit(self.likelihood(density), start, self.weights, prior, trouble, information)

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
