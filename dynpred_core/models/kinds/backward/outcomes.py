"""The first stage: when the event falls, f(T | x), and from which cause, P(cause | T, x)."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag
from scipy.special import log_softmax

from dynpred_core.arrays import Floats, Ints
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.kinds.backward.cells import Cells
from dynpred_core.models.kinds.backward.options import Hazard
from dynpred_core.models.kinds.cox import EVENTS_A_TERM, SHRINKING_RIDGE, STEADY_SE
from dynpred_core.models.parts.event_time import hazard_likelihood, hazard_start
from dynpred_core.numerics.baselines import Baseline
from dynpred_core.numerics.cox import CoxFit, RiskSets, fit_cox, refit_cox
from dynpred_core.numerics.optimise import (
    Likelihood,
    NoMaximum,
    Optimum,
    maximise,
    reweighted_maxima,
)
from dynpred_core.numerics.prior import Prior

NEVER = 1e-300  # stands in for a chance of zero, so that its log is finite
REFIT_STEPS = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class Outcomes:
    """Parameters: the causes' logits on (1, T, x), the log hazard ratios, then the baseline."""

    covariates: int
    causes: int
    pace: float  # the mean follow-up, by which times are standardised
    cap: float
    baseline: Baseline | None  # None for Cox's, which has an increment at each of `event_times`
    event_times: Floats
    event_counts: Floats  # weighted
    hazard_ridge: float = 0.0
    cause_ridge: float = 0.0

    @classmethod
    def for_sample(cls, sample: Sample, form: Hazard, pace: float, cap: float) -> Self:
        times, weights = sample.time[sample.had_event], sample.weights[sample.had_event]
        moments, slot = np.unique(times if form == "cox" else times[:0], return_inverse=True)
        return cls(
            covariates=len(sample.design.terms),
            causes=len(sample.design.causes),
            pace=pace,
            cap=cap,
            baseline=None if form == "cox" else Baseline.for_events(form, times, weights),
            event_times=moments,
            event_counts=np.bincount(slot, weights[: len(slot)]) * 1.0,
        )

    def split(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """Logits (..., K - 1, 2 + p), log hazard ratios (..., p) and the baseline's parameters."""
        logits, ratios, baseline = np.split(
            parameters, [self._logit_count, self._logit_count + self.covariates], axis=-1
        )
        shape = (*parameters.shape[:-1], self.causes - 1, 2 + self.covariates)
        return logits.reshape(shape), ratios, baseline

    # Chances

    def log_cell_chances(self, parameters: Floats, x: Floats, cells: Cells) -> Floats:
        """(R, n, G) log P(T in the cell | T past the landmark, x)."""
        _, ratios, baseline = self.split(parameters)
        cumulative = self._cumulative(baseline, cells.starts)
        spent = np.exp(np.clip(ratios @ x.T, -30, 30))[..., None] * (
            cumulative - cumulative[..., :1]
        )
        within = -np.expm1(-np.diff(spent, append=np.inf))
        return np.asarray(np.log(np.maximum(within, NEVER)) - spent)

    def log_cause_chances(self, parameters: Floats, x: Floats, times: Floats) -> Floats:
        """(R, n, G, K) log P(cause | T, x) at the times (n, G)."""
        if self.causes == 1:
            return np.zeros((len(parameters), *times.shape, 1))
        logits = np.pad(self.split(parameters)[0], ((0, 0), (1, 0), (0, 0))).swapaxes(0, 1)
        level = logits[..., :1] + logits[..., 2:] @ x.T
        linear = level[..., None] + logits[..., 1, None, None] * (times / self.pace)
        return np.moveaxis(log_softmax(linear, axis=0), 0, -1)

    def _cumulative(self, baseline: Floats, times: Floats) -> Floats:
        if self.baseline is not None:
            return self.baseline.at(times).cumulative(baseline)
        # Straight lines join Breslow's steps, half an event below their tops, so that they run
        # neither above nor below them on average. Past follow-up they keep the average rate.
        knots, tops = np.concatenate([[0], self.event_times, [1]]), np.cumsum(baseline, axis=1)
        middles = tops - baseline / (2 * np.maximum(self.event_counts, 1))
        reached = np.column_stack([np.zeros(len(tops)), middles, tops[:, -1]])
        if knots[-2] == 1:
            knots, reached = knots[:-1], np.delete(reached, -2, axis=1)
        rates = np.column_stack([np.diff(reached) / np.diff(knots), tops[:, -1]])
        at = np.searchsorted(knots, times, side="right") - 1
        return np.asarray(reached[:, at] + rates[:, at] * (times - knots[at]))

    # Fitting

    def fit(self, sample: Sample) -> tuple[Self, Optimum]:
        """Plain maximum likelihood for each part whose events can carry it; else a ridge."""
        events = np.bincount(sample.cause, sample.weights)[1:]
        enough = EVENTS_A_TERM * self.covariates
        cause_ridge, causes = _steadied(
            lambda ridge: replace(self, cause_ridge=ridge)._fit_causes(sample),
            self._logit_slopes,
            events.min() >= enough,
        )
        hazard_ridge, hazard = _steadied(
            lambda ridge: replace(self, hazard_ridge=ridge)._fit_hazard(sample),
            np.arange(self.covariates),
            events.sum() >= enough,
        )
        return replace(self, cause_ridge=cause_ridge, hazard_ridge=hazard_ridge), Optimum(
            np.append(causes.parameters, hazard.parameters),
            causes.log_likelihood + hazard.log_likelihood,
            block_diag(causes.covariance, hazard.covariance),
            passes=causes.passes + hazard.passes,
        )

    def refit(
        self, sample: Sample, parameters: Floats, covariance: Floats, weights: Floats
    ) -> Floats:
        """(R, P) under each row of weights (R, n)."""

        def again(likelihood: Likelihood, prior: Prior, own: slice) -> Floats:
            start, inverse = parameters[own], covariance[own, own]
            return reweighted_maxima(likelihood, start, inverse, weights, prior, REFIT_STEPS)

        count = self._logit_count
        logits: Floats = np.empty((len(weights), 0))
        if count:
            logits = again(self._cause_likelihood(sample), self._cause_prior(), slice(count))
        if self.baseline is None:
            sets, fit = self._cox(sample)
            x = sample.histories.covariates
            return np.hstack([logits, *refit_cox(sets, x, weights, fit, self.hazard_ridge)])
        likelihood, prior = self._hazard_problem(sample, self.baseline)
        return np.hstack([logits, again(likelihood, prior, slice(count, None))])

    def _fit_hazard(self, sample: Sample) -> Optimum:
        if self.baseline is None:
            fit = self._cox(sample)[1]
            parameters = np.append(fit.coefficients, fit.increments)
            return Optimum(parameters, fit.log_likelihood, fit.covariance, passes=0)
        start = hazard_start(sample, self.baseline)
        likelihood, prior = self._hazard_problem(sample, self.baseline)
        return maximise(likelihood, start, sample.weights, prior)

    def _cox(self, sample: Sample) -> tuple[RiskSets, CoxFit]:
        sets = RiskSets(sample.time, sample.had_event)
        return sets, fit_cox(sets, sample.histories.covariates, sample.weights, self.hazard_ridge)

    def _hazard_problem(self, sample: Sample, baseline: Baseline) -> tuple[Likelihood, Prior]:
        ridge = Prior(np.zeros(self.covariates), self.hazard_ridge * np.eye(self.covariates))
        return hazard_likelihood(sample, baseline), Prior.joined(ridge, baseline.prior())

    def _fit_causes(self, sample: Sample) -> Optimum:
        if self.causes == 1:
            return Optimum(np.empty(0), 0.0, np.empty((0, 0)), passes=0)
        start = np.zeros(self._logit_count)
        return maximise(self._cause_likelihood(sample), start, sample.weights, self._cause_prior())

    def _cause_likelihood(self, sample: Sample) -> Likelihood:
        """A multinomial logit among those with an event."""
        x, time = sample.histories.covariates, np.minimum(sample.time, self.cap)
        matrix = np.column_stack([np.ones(len(x)), time / self.pace, x]) * sample.had_event[:, None]
        observed = sample.cause[:, None] == np.arange(1, self.causes + 1)

        def likelihood(parameters: Floats) -> tuple[Floats, Floats]:
            logits = np.pad(matrix @ parameters.reshape(self.causes - 1, -1).T, ((0, 0), (1, 0)))
            log_chances = log_softmax(logits, axis=1)
            scores = (observed - np.exp(log_chances))[:, 1:, None] * matrix[:, None]
            return (log_chances * observed).sum(1), scores.reshape(len(x), -1)

        return likelihood

    def _cause_prior(self) -> Prior:
        # The intercepts' trace of a prior keeps a resample that lacks a rare cause finite.
        precision = np.full(self._logit_count, self.cause_ridge / 20)
        precision[self._logit_slopes] = self.cause_ridge
        return Prior(np.zeros(self._logit_count), np.diag(precision))

    @property
    def _logit_count(self) -> int:
        return (self.causes - 1) * (2 + self.covariates)

    @cached_property
    def _logit_slopes(self) -> Ints:
        return np.flatnonzero(np.arange(self._logit_count) % (2 + self.covariates))


def _steadied(
    fit: Callable[[float], Optimum], slopes: Ints, enough_events: bool
) -> tuple[float, Optimum]:
    """The plain fit if it pins its slopes down, or else a ridge and the fit under it."""
    if enough_events or not len(slopes):
        with suppress(NoMaximum):
            plain = fit(0.0)
            if (np.diag(plain.covariance)[slopes] < STEADY_SE**2).all():
                return 0.0, plain
    return SHRINKING_RIDGE, fit(SHRINKING_RIDGE)
