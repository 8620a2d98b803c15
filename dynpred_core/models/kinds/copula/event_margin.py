"""The margin of the event time: H(t | x) = H0(t)·exp(x'β), with a smooth or a Cox baseline.

Its parameters are β, then the baseline's own or the Cox baseline's increments.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, Ints, just_after
from dynpred_core.models.design.encoding import Design, Sample
from dynpred_core.models.inference.terms import Term, baseline_terms, covariate_terms
from dynpred_core.models.kinds.copula.options import CopulaOptions
from dynpred_core.models.kinds.copula.stages import Stage
from dynpred_core.models.parametric import COEFFICIENT_SD
from dynpred_core.models.parts.event_time import hazard_likelihood, hazard_start
from dynpred_core.numerics.baselines import Baseline
from dynpred_core.numerics.cox import RiskSets, breslow, cluster_scores, fit_cox, refit_cox
from dynpred_core.numerics.prior import Prior


@dataclass(frozen=True, eq=False)
class EventMargin:
    baseline: Baseline | None
    steps: Floats  # where a Cox baseline rises; empty for a smooth one

    @classmethod
    def learn(cls, sample: Sample, options: CopulaOptions) -> Self:
        times, weights = sample.time[sample.had_event], sample.weights[sample.had_event]
        if options.baseline == "cox":
            return cls(None, np.unique(times))
        return cls(Baseline.for_events(options.baseline, times, weights), np.empty(0))

    def hazard(self, parameters: Floats, x: Floats, start: Floats, times: Floats) -> Floats:
        """(R, n, T) the cumulative hazard from `start` (n,) to `times` (n, T)."""
        effects, own = np.split(parameters, [x.shape[1]], axis=1)
        moments = np.column_stack([start, times])
        if self.baseline is None:
            running = np.cumsum(np.pad(own, ((0, 0), (1, 0))), axis=1)
            cumulative = running[:, np.searchsorted(self.steps, just_after(moments), "right")]
        else:
            cumulative = self.baseline.at(moments).cumulative(own)
        between = (cumulative[..., 1:] - cumulative[..., :1]) * (times > start[:, None])
        return np.asarray(np.exp(np.minimum(effects @ x.T, 100))[..., None] * between)

    def terms(self, part: str, parameters: Floats, design: Design) -> list[Term]:
        effects, own = np.split(parameters, [len(design.terms)], axis=1)
        terms = covariate_terms(part, effects, design)
        if self.baseline is None:
            return terms
        at_zero = -effects @ (design.centres / design.scales)
        return terms + baseline_terms(part, self.baseline, own, at_zero, design)

    def fit(self, sample: Sample, prior: bool, owner: Ints, time: Floats) -> "SmoothFit | CoxFit":
        """Both fits also give the hazard from each visit (`owner`, `time`) to its patient's end."""
        if self.baseline is None:
            return CoxFit(sample, prior, owner, time)
        return SmoothFit(self.baseline, sample, prior, owner, time)


class SmoothFit:
    def __init__(
        self, baseline: Baseline, sample: Sample, prior: bool, owner: Ints, time: Floats
    ) -> None:
        self.x, self.owner = sample.histories.covariates, owner
        self.at_end, self.at_visit = baseline.at(sample.time), baseline.at(time)
        count, weights = self.x.shape[1], sample.weights
        start = hazard_start(sample, baseline)
        weak = Prior.joined(Prior.normal(count, COEFFICIENT_SD), baseline.prior())
        self.stage = Stage.fit(
            hazard_likelihood(sample, baseline),
            start,
            weights,
            weak if prior else Prior.flat(len(start)),
            "the events do not settle the hazard. Try fewer covariates, the default priors, or "
            'baseline="constant".',
        )
        self.parameters = self.stage.optimum.parameters
        self.log_likelihood = self.stage.optimum.log_likelihood
        self.influence, self.prior_variance = self.stage.influence(), self.stage.prior_variance()

    def refit(self, weights: Floats) -> Floats:
        return self.stage.refit(weights)

    def remaining(self, parameters: Floats) -> Floats:
        """(m,) the cumulative hazard from each visit to the end of its patient's follow-up."""
        effects, own = np.split(parameters, [self.x.shape[1]])
        between = self.at_end.cumulative(own)[self.owner] - self.at_visit.cumulative(own)
        return np.asarray(np.exp(self.x @ effects)[self.owner] * between)

    def influence_on(self, loadings: Floats) -> Floats:
        """(n, K) each patient's influence on `remaining` @ loadings (m, K)."""
        effects, own = np.split(self.parameters, [self.x.shape[1]])
        by_effects = self.x[self.owner] * self.remaining(self.parameters)[:, None]
        by_own = self.at_end.cumulative_gradient(own)[self.owner]
        by_own = by_own - self.at_visit.cumulative_gradient(own)
        by_own *= np.exp(self.x @ effects)[self.owner, None]
        return np.asarray(self.influence @ (np.hstack([by_effects, by_own]).T @ loadings))


class CoxFit:
    def __init__(self, sample: Sample, prior: bool, owner: Ints, time: Floats) -> None:
        self.x, self.owner, self.weights = sample.histories.covariates, owner, sample.weights
        self.sets = RiskSets(sample.time, sample.had_event)
        # Rows for the visits, after the patients' own, so that both have the same event times.
        self.spells = RiskSets(
            np.append(sample.time, sample.time[owner]),
            np.append(sample.had_event, np.zeros(len(owner), dtype=bool)),
            np.append(sample.time, time),
        )
        self.ridge = prior / COEFFICIENT_SD**2
        self.fit = fit = fit_cox(self.sets, self.x, self.weights, self.ridge)
        self.parameters = np.append(fit.coefficients, fit.increments)
        self.log_likelihood = fit.log_likelihood
        scores = cluster_scores(self.sets, self.x, fit, np.arange(len(sample)), len(sample))
        self.influence = scores @ fit.covariance
        self.prior_variance = self.ridge * fit.covariance @ fit.covariance

    def refit(self, weights: Floats) -> Floats:
        return np.hstack(refit_cox(self.sets, self.x, weights, self.fit, self.ridge))

    def remaining(self, parameters: Floats) -> Floats:
        effects, increments = np.split(parameters, [self.x.shape[1]])
        between = self.spells.exposure(increments)[len(self.x) :]
        return np.asarray(np.exp(self.x @ effects)[self.owner] * between)

    def influence_on(self, loadings: Floats) -> Floats:
        """Through β, and through each increment d / Σ risk, which moves with β too."""
        fit, sets, predictor = self.fit, self.sets, self.x @ self.fit.coefficients
        risk, increments = np.exp(predictor)[:, None], fit.increments[:, None]
        padded = np.pad(risk[self.owner] * loadings, ((len(self.x), 0), (0, 0)))
        by_increment = self.spells.at_risk(padded)
        by_effects = self.x[self.owner].T @ (self.remaining(self.parameters)[:, None] * loadings)
        by_effects -= fit.means.T @ (by_increment * increments)
        events = breslow(sets, predictor, self.weights).events[:, None]
        by_event = by_increment * increments / events
        direct = -risk * sets.exposure(by_event * increments)
        direct[sets.event] += by_event[sets.stop[sets.event] - 1]
        return np.asarray(direct + self.influence @ by_effects)
