"""What the full-likelihood kinds share: the fit, bootstrap steps and the posterior."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import FitError
from dynpred_core.models.contract import Model, OptionsT
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.design.weights import Weights
from dynpred_core.models.inference.terms import perturbed
from dynpred_core.numerics.information import Covariates
from dynpred_core.numerics.optimise import (
    Likelihood,
    NoMaximum,
    maximise,
    one_step,
    reweighted_maxima,
)
from dynpred_core.numerics.prior import Prior
from dynpred_core.progress import Progress, silent

if TYPE_CHECKING:
    from dynpred_core.models.inference.posterior import Posterior

# The sd of the weak prior on the coefficient of a standardised column. It keeps a separating
# column finite, and moves an estimate from 100 events by a fraction of a percent.
COEFFICIENT_SD = 2.5


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LikelihoodModel(Model[OptionsT]):
    """`estimate` builds a model at rough starting values and returns `model.maximised(...)`."""

    @abstractmethod
    def likelihood(self, sample: Sample) -> Likelihood:
        """Each patient's log-likelihood, in the data's own units, and its analytic score."""

    @abstractmethod
    def prior(self) -> Prior:
        """On the working parameters; flat if the user asked for plain maximum likelihood."""

    def covariates(self, sample: Sample) -> list[Covariates]:
        """The blocks of coefficients whose information can be had in one pass each."""
        return []

    def refit_steps(self, sample: Sample) -> int:
        """Newton steps for each bootstrap replicate: 1 where a pass is costly."""
        return 3 if len(sample) <= 2000 else 1

    def maximised(
        self,
        sample: Sample,
        progress: Progress,
        information: Callable[[Floats], Floats] | None = None,
    ) -> Self:
        """The model at its maximum, starting from its present parameters."""
        usual_passes = 25 + len(self.parameters)

        def report(passes: int) -> None:
            progress(float(1 - np.exp(-1.5 * passes / usual_passes)), "Maximising the likelihood")

        likelihood, prior, covariates = (
            self.likelihood(sample),
            self.prior(),
            self.covariates(sample),
        )
        try:
            found = maximise(
                likelihood, self.parameters, sample.weights, prior, report, information, covariates
            )
        except NoMaximum as failure:
            raise FitError(
                f"{self.about.title} did not converge: the data do not settle "
                f"{self._blamed(failure)}. Try fewer covariates or markers, the default priors "
                "and baseline, or a simpler model."
            ) from None
        return replace(
            self,
            parameters=found.parameters,
            covariance=found.covariance,
            log_likelihood=found.log_likelihood,
        )

    def refit(self, sample: Sample, weights: Floats) -> Floats:
        likelihood, steps = self.likelihood(sample), self.refit_steps(sample)
        return reweighted_maxima(
            likelihood, self.parameters, self.covariance, weights, self.prior(), steps
        )

    def resampler(self, sample: Sample) -> Callable[[Floats], Floats]:
        if self.refit_steps(sample) > 1:
            return super().resampler(sample)
        scores, prior = self.likelihood(sample)(self.parameters)[1], self.prior()
        return partial(one_step, self.parameters, self.covariance, scores, prior)

    def posterior(
        self,
        cohort: Cohort,
        draws: int = 2000,
        seed: int = 0,
        *,
        weights: Weights = None,
        progress: Progress = silent,
    ) -> "Posterior":
        from dynpred_core.models.inference.posterior import (
            sample_posterior,  # which imports this module
        )

        return sample_posterior(self, self.training_sample(cohort, weights), draws, seed, progress)

    def _blamed(self, failure: NoMaximum) -> str:
        """The term that depends most purely on the parameter that is most at fault."""
        size, culprit = len(failure.parameters), np.nan_to_num(np.abs(failure.direction)).argmax()
        with np.errstate(all="ignore"):
            terms = self.terms(perturbed(failure.parameters))
            moves = np.array([np.abs(term.value[1 : size + 1] - term.value[0]) for term in terms])
            term = terms[np.nan_to_num(moves[:, culprit] / moves.sum(1)).argmax()]
        return f"'{term.term}' ({term.part})"
