"""The event time given the covariates, for any cause: the first stage of the two-stage kinds.

H(t | x) = H0(t) exp(x'β). The parameters are β, then a smooth baseline's or Breslow's increments.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from dynpred_core.arrays import Floats, just_after
from dynpred_core.models.design.encoding import Design, Sample
from dynpred_core.models.inference.maximum import Maximum, Refit
from dynpred_core.models.inference.terms import (
    Term,
    baseline_terms,
    covariate_terms,
    no_finite_effect,
)
from dynpred_core.models.parts.hazards import evened_times
from dynpred_core.numerics.baselines import Baseline
from dynpred_core.numerics.cox import cluster_scores, fit_cox, refit_cox
from dynpred_core.numerics.optimise import Likelihood, NoMaximum
from dynpred_core.numerics.prior import Prior

HazardForm = Literal["weibull", "constant", "piecewise", "spline", "cox"]


@dataclass(frozen=True, eq=False)
class EventTime:
    baseline: Baseline | None  # None for Cox's
    steps: Floats  # where Cox's baseline rises
    counts: Floats  # the weighted events at each step
    ridge: Floats  # (p,) on β

    @classmethod
    def learn(cls, sample: Sample, form: HazardForm, ridge: Floats) -> Self:
        times, weights = sample.follow_up.events()
        if form != "cox":
            baseline = Baseline.for_events(form, times, weights, sample.design.start)
            return cls(baseline, np.empty(0), np.empty(0), ridge)
        steps, slot = np.unique(times, return_inverse=True)
        return cls(None, steps, np.bincount(slot, weights) * 1.0, ridge)

    def coarsened(self, time_scale: float) -> Self:
        return replace(self, steps=evened_times(self.steps, time_scale))

    def fit(self, sample: Sample, smoothed: bool = True) -> "SmoothFit | BreslowFit":
        """`smoothed` gives a smooth baseline its prior."""
        if self.baseline is None:
            try:
                return BreslowFit(sample, self.ridge)
            except NoMaximum as failure:
                culprit = sample.design.terms[np.abs(failure.direction).argmax()]
                raise no_finite_effect(culprit) from None
        return SmoothFit(sample, self.ridge, self.baseline, smoothed)

    def cumulative(self, parameters: Floats, times: Floats) -> Floats:
        """(R, *times.shape) H0, from the baseline's parameters (R, ·)."""
        if self.baseline is not None:
            return self.baseline.at(times).cumulative(parameters)
        running = np.cumsum(np.pad(parameters, ((0, 0), (1, 0))), axis=1)
        return running[:, np.searchsorted(self.steps, just_after(times), "right")]

    def continuous(self, parameters: Floats, times: Floats) -> Floats:
        """`cumulative`, with straight lines for Breslow's steps.

        The lines pass half an event below the steps' tops, so that they run neither above nor
        below them on average. Past follow-up they keep the average rate.
        """
        if self.baseline is not None:
            return self.cumulative(parameters, times)
        knots, tops = np.concatenate([[0], self.steps, [1]]), np.cumsum(parameters, axis=1)
        middles = tops - parameters / (2 * np.maximum(self.counts, 1))
        reached = np.column_stack([np.zeros(len(tops)), middles, tops[:, -1]])
        if knots[-2] == 1:
            knots, reached = knots[:-1], np.delete(reached, -2, axis=1)
        rates = np.column_stack([np.diff(reached) / np.diff(knots), tops[:, -1]])
        at = np.searchsorted(knots, times, side="right") - 1
        return np.asarray(reached[:, at] + rates[:, at] * (times - knots[at]))

    def terms(self, parameters: Floats, design: Design) -> list[Term]:
        effects, shape = np.split(parameters, [len(design.terms)], axis=1)
        terms = covariate_terms(design.outcome, effects, design)
        if self.baseline is not None:
            terms += baseline_terms(
                design.outcome, self.baseline, shape, effects @ design.zero, design
            )
        return terms


class SmoothFit:
    def __init__(self, sample: Sample, ridge: Floats, baseline: Baseline, smoothed: bool) -> None:
        self.baseline = baseline
        rate = float(sample.follow_up.events()[1].sum() / sample.follow_up.exposure)
        on_shape = baseline.prior() if smoothed else Prior.flat(baseline.size)
        found = Maximum.find(
            _hazard_likelihood(sample, baseline),
            np.append(np.zeros(len(ridge)), baseline.level(rate)),
            sample.weights,
            Prior.joined(Prior.ridge(ridge), on_shape),
        )
        self.parameters, self.log_likelihood = found.parameters, found.log_likelihood
        self.covariance, self.prior_variance = found.covariance, found.prior_variance
        self.influence, self.refit = found.influence, found.refitter(len(sample))


class BreslowFit:
    """Its covariance and influences are those of β alone."""

    def __init__(self, sample: Sample, ridge: Floats) -> None:
        self.x, self.sets, self.ridge = (
            sample.histories.covariates,
            sample.follow_up.risk_sets(),
            ridge,
        )
        self.cox = cox = fit_cox(self.sets, self.x, sample.weights, ridge)
        self.parameters = np.append(cox.coefficients, cox.increments)
        self.log_likelihood, self.covariance = cox.log_likelihood, cox.covariance
        self.prior_variance = (cox.covariance * ridge) @ cox.covariance
        self.refit: Refit = self._refit

    @cached_property
    def influence(self) -> Floats:
        count = len(self.x)
        return (
            cluster_scores(self.sets, self.x, self.cox, np.arange(count), count) @ self.covariance
        )

    def _refit(self, weights: Floats) -> Floats:
        return np.hstack(refit_cox(self.sets, self.x, weights, self.cox, self.ridge))


def _hazard_likelihood(sample: Sample, baseline: Baseline) -> Likelihood:
    """log L = δ (log h0(T) + x'β) - (H0(T) - H0(entry)) exp(x'β)."""
    x, follow_up = sample.histories.covariates, sample.follow_up
    at_entry, at_exit, event = (
        baseline.at(follow_up.entry),
        baseline.at(follow_up.exit),
        follow_up.had_event,
    )
    log_unit = np.log(sample.design.time_scale)

    def likelihood(parameters: Floats) -> tuple[Floats, Floats]:
        effects, shape = np.split(parameters, [x.shape[1]])
        predictor = x @ effects
        relative = np.exp(predictor)
        spent = relative * (at_exit.cumulative(shape) - at_entry.cumulative(shape))
        rise = at_exit.cumulative_gradient(shape) - at_entry.cumulative_gradient(shape)
        by_shape = event[:, None] * at_exit.log_hazard_gradient(shape) - relative[:, None] * rise
        values = event * (at_exit.log_hazard(shape) + predictor - log_unit) - spent
        return values, np.hstack([(event - spent)[:, None] * x, by_shape])

    return likelihood
