"""The kinds that have estimates to report, and among them those with a full likelihood."""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError, FitError
from dynpred_core.models.contract import Model, OptionsT
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.design.preparation import Weights
from dynpred_core.models.inference.maximum import USUAL_STEPS, Maximum, Refit, sandwich
from dynpred_core.models.inference.posterior import Posterior, sample_posterior
from dynpred_core.models.inference.terms import (
    SUMMARY_COLUMNS,
    Term,
    Trend,
    no_finite_effect,
    perturbed,
    term_table,
    trend_table,
)
from dynpred_core.numerics.information import Covariates
from dynpred_core.numerics.optimise import NEAR, Likelihood, NoMaximum, maximise
from dynpred_core.numerics.prior import Prior
from dynpred_core.numerics.shrinkage import EVENTS_A_TERM
from dynpred_core.progress import Progress, silent

# A log hazard ratio per standard deviation that is this large, and uncertain, has run away.
RUNAWAY = 7.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ParametricModel(Model[OptionsT]):
    covariance: Floats  # of the leading parameters, from which `terms` and `trends` are computed
    log_likelihood: float  # in the data's units; partial for Cox-type models
    # Under sampling weights, where refits need `covariance` to stay the inverse information.
    sampling_covariance: Floats | None = None

    @abstractmethod
    def terms(self, parameters: Floats) -> list[Term]:
        """The rows of the summary, computed from rows (R, ·) of the leading parameters."""

    def trends(self, parameters: Floats) -> list[Trend]:
        """Effects and associations over time, computed as `terms` are."""
        return []

    @property
    def errors(self) -> Floats:
        """The covariance that standard errors come from."""
        return self.covariance if self.sampling_covariance is None else self.sampling_covariance

    @property
    def parameter_count(self) -> float:
        return len(self.covariance)

    def summary(self, details: bool = False) -> pd.DataFrame:
        table = term_table(self.terms, self.parameters, self.errors, details)
        if names := "|".join(map(re.escape, self.design.selected)):
            named = (table["part"] + ": " + table["term"]).str.contains(
                rf"(?<!\w)(?:{names})(?!\w)"
            )
            table["p"] = table["p"].mask(named)  # the winners of a contest always look significant
        return table if details else table[SUMMARY_COLUMNS]

    def effects_over_time(self) -> pd.DataFrame:
        return trend_table(self.trends, self.parameters, self.errors, self.design.time_scale)

    def checked(self, sample: Sample) -> Self:
        terms = self.terms(self.parameters[None, : len(self.covariance)])
        for row, term in enumerate(terms):
            size = abs(term.value[0])
            vast = term.scale == "hazard" and not size * term.spread < RUNAWAY
            # Only a full likelihood's error can vouch for it: separation collapses a sandwich.
            if vast and not (self.about.posterior and self.summary()["se"][row] < size / 2):
                raise no_finite_effect(term.term)
        return replace(self, notes=(*self.notes, *self._cautions(terms, sample)))

    def _cautions(self, terms: list[Term], sample: Sample) -> list[str]:
        sizes = Counter(term.part for term in terms if term.scale in ("hazard", "effect"))
        by_cause = np.bincount(sample.follow_up.cause, sample.frequency)[1:]
        events = dict(zip(self.design.causes.values(), by_cause, strict=True))
        short = "; ".join(
            f"{name} has {count:,.0f} events for {sizes[name]} terms"
            for name, count in (events | {self.design.outcome: by_cause.sum()}).items()
            if count < EVENTS_A_TERM * sizes[name]
        )
        cautions = {
            f"Few events for a model of this size: {short}. Single effects are uncertain. Check "
            "its predictions by validation, or use fewer columns.": short,
            "Columns that were kept for being the strongest get no p-value, and their intervals "
            "flatter them. To test one, name the columns yourself.": self.design.selected,
        }
        return [caution for caution, holds in cautions.items() if holds]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LikelihoodModel(ParametricModel[OptionsT]):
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
        return USUAL_STEPS

    def maximised(
        self,
        sample: Sample,
        progress: Progress,
        information: Callable[[Floats], Floats] | None = None,
        near: float = NEAR,
        inverse: Floats | None = None,
    ) -> Self:
        """The model at its maximum, starting from its present parameters, as in `maximise`."""
        start, weights, usual_passes = self.parameters, sample.weights, 25 + len(self.parameters)

        def report(passes: int) -> None:
            progress(float(1 - np.exp(-1.5 * passes / usual_passes)), "Maximising the likelihood")

        likelihood, prior, covariates = (
            self.likelihood(sample),
            self.prior(),
            self.covariates(sample),
        )
        try:
            found = maximise(
                likelihood, start, weights, prior, report, information, covariates, near, inverse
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

    def refitter(self, sample: Sample) -> Refit:
        return self._maximum(sample).refitter(len(sample), self.refit_steps(sample))

    def checked(self, sample: Sample) -> Self:
        return super(LikelihoodModel, self.allowing_for_sampling(sample)).checked(sample)

    def allowing_for_sampling(self, sample: Sample) -> Self:
        if not sample.has_sampling_weights or self.sampling_covariance is not None:
            return self
        found = self._maximum(sample)
        robust = sandwich(found.influence, sample.variance_weights, found.prior_variance)
        return replace(self, sampling_covariance=robust)

    def posterior(
        self,
        cohort: Cohort,
        draws: int = 2000,
        seed: int = 0,
        *,
        weights: Weights = None,
        progress: Progress = silent,
    ) -> Posterior[Self]:
        sample = self.training_sample(cohort, weights)
        if sample.has_sampling_weights:
            raise DataError("A posterior cannot allow for sampling weights. Use the bootstrap.")
        mode = self._maximum(sample)
        return sample_posterior(self, self.terms, mode, sample.weights, draws, seed, progress)

    def _maximum(self, sample: Sample) -> Maximum:
        found = (self.parameters, self.covariance, self.log_likelihood)
        return Maximum(self.likelihood(sample), self.prior(), *found)

    def _blamed(self, failure: NoMaximum) -> str:
        """The term that depends most purely on the parameter that is most at fault."""
        size, culprit = len(failure.parameters), np.nan_to_num(np.abs(failure.direction)).argmax()
        with np.errstate(all="ignore"):
            terms = self.terms(perturbed(failure.parameters))
            moves = np.array([np.abs(term.value[1 : size + 1] - term.value[0]) for term in terms])
            term = terms[np.nan_to_num(moves[:, culprit] / moves.sum(1)).argmax()]
        return f"'{term.term}' ({term.part})"
