"""A likelihood at its maximum: its errors, and the one policy for refitting it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.numerics.optimise import Likelihood, maximise, one_step, reweighted_maxima
from dynpred_core.numerics.prior import Prior

# Rows of patient weights (R, n) to parameters (R, P), with NaN where a fit fails.
Refit = Callable[[Floats], Floats]

MANY_PATIENTS = 2000  # with more, a likelihood is as good as quadratic
USUAL_STEPS, PATIENT_STEPS = 3, 20


@dataclass(frozen=True, eq=False)
class Maximum:
    likelihood: Likelihood
    prior: Prior
    parameters: Floats
    covariance: Floats  # the inverse of the observed information, prior included
    log_likelihood: float = np.nan

    @classmethod
    def find(
        cls,
        likelihood: Likelihood,
        start: Floats,
        weights: Floats,
        prior: Prior,
        information: Callable[[Floats], Floats] | None = None,
    ) -> Self:
        found = maximise(likelihood, start, weights, prior, information=information)
        return cls(likelihood, prior, found.parameters, found.covariance, found.log_likelihood)

    @cached_property
    def scores(self) -> Floats:
        return self.likelihood(self.parameters)[1]

    @property
    def influence(self) -> Floats:
        """(n, P) how far a unit of each patient's weight moves the estimate."""
        return self.scores @ self.covariance

    @property
    def prior_variance(self) -> Floats:
        """The prior's share of the uncertainty, which no patient's influence shows."""
        return self.covariance @ self.prior.precision @ self.covariance

    def refitter(self, patients: int, steps: int = USUAL_STEPS) -> Refit:
        """A few quasi-Newton steps from here, and many where those fail.

        One step needs no pass over the data. It serves large cohorts, and costly likelihoods.
        """
        if steps == 1 or patients > MANY_PATIENTS:
            return partial(one_step, self.parameters, self.covariance, self.scores, self.prior)
        return partial(self._refit, steps)

    def _refit(self, steps: int, weights: Floats) -> Floats:
        climb = partial(reweighted_maxima, self.likelihood, self.parameters, self.covariance)
        maxima = climb(weights, self.prior, steps)
        if (failed := np.isnan(maxima).any(axis=1)).any():
            maxima[failed] = climb(weights[failed], self.prior, PATIENT_STEPS)
        return maxima


def sandwich(influence: Floats, weights: Floats, prior_variance: Floats) -> Floats:
    """The covariance from patients' influences (n, P). Alone, they make a shrunk effect certain."""
    return np.asarray((influence.T * weights) @ influence + prior_variance)
