"""The first stage: when the event falls, f(T | x), and from which cause, P(cause | T, x)."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import log_softmax

from dynpred_core.arrays import Floats, Ints
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.design.selection import MILD_RIDGE, STEADY_SE, steadying_ridge
from dynpred_core.models.inference.maximum import Maximum
from dynpred_core.models.parts.event_time import EventTime, HazardForm
from dynpred_core.numerics.optimise import Likelihood, NoMaximum
from dynpred_core.numerics.prior import Prior
from dynpred_core.numerics.shrinkage import EVENTS_A_TERM

CROWDING = 1.5  # cells are narrowest near the landmark, where risks are read most closely
NEVER = 1e-300  # stands in for a chance of zero, so that its log is finite


@dataclass(frozen=True, eq=False)
class Cells:
    """G cells for each of n histories. The last holds every time past the cap."""

    starts: Floats  # (n, G)
    cap: float

    @classmethod
    def after(cls, landmark: Floats, cap: float, count: int) -> Self:
        """`count` cells up to the end of follow-up, and as many again up to a cap beyond it."""
        steps, start = np.linspace(0, 1, count + 1), landmark[:, None]
        end = np.maximum(min(cap, 1.0), start)
        starts = start + (end - start) * steps**CROWDING
        if cap > 1:
            starts = np.hstack([starts, end * np.maximum(cap / end, 1) ** steps[1:]])
        return cls(starts, cap)

    @property
    def widths(self) -> Floats:
        """(n, G) with 0 for the last cell, whose events all count as falling at the cap."""
        return np.diff(self.starts, append=self.starts[:, -1:])

    @property
    def middles(self) -> Floats:
        """(n, G) the event times at which the marker and cause models are evaluated."""
        return np.minimum(self.starts + self.widths / 2, self.cap)

    def passed(self, times: Floats) -> Floats:
        """(..., n, T, G) the share of each cell that lies before each time (..., n, T)."""
        elapsed = times[..., None] - self.starts[:, None]
        shares = np.clip(elapsed / np.maximum(self.widths, 1e-200)[:, None], 0, 1)
        shares[..., -1] = 0
        return np.asarray(shares)


@dataclass(frozen=True, eq=False, kw_only=True)
class FirstStage:
    """Parameters: the causes' logits on (1, T, x), the log hazard ratios, then the baseline."""

    covariates: int
    causes: int
    pace: float  # the mean follow-up, by which times are standardised
    cap: float
    origin: float  # the first entry, from which they are counted
    event_time: EventTime
    cause_ridge: float = 0.0

    @classmethod
    def learn(cls, sample: Sample, form: HazardForm, pace: float, cap: float) -> Self:
        """Plain maximum likelihood for each part whose events can carry it; else a ridge."""
        x, follow_up = sample.histories.covariates, sample.follow_up
        ridge = steadying_ridge(follow_up.risk_sets(), x, sample.weights)
        plain = cls(
            covariates=x.shape[1],
            causes=len(sample.design.causes),
            pace=pace,
            cap=cap,
            origin=sample.design.start,
            event_time=EventTime.learn(sample, form, ridge),
        )
        fewest = np.bincount(follow_up.cause, sample.weights)[1:].min()
        if plain.causes == 1 or fewest >= EVENTS_A_TERM * x.shape[1]:
            with suppress(NoMaximum):
                variances = np.diag(plain.fit_causes(sample).covariance)
                if (variances[plain._logit_slopes] < STEADY_SE**2).all():
                    return plain
        return replace(plain, cause_ridge=MILD_RIDGE)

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
        cumulative = self.event_time.continuous(baseline, cells.starts)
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
        linear = level[..., None] + logits[..., 1, None, None] * ((times - self.origin) / self.pace)
        return np.moveaxis(log_softmax(linear, axis=0), 0, -1)

    # Fitting

    def fit_causes(self, sample: Sample) -> Maximum:
        if self.causes == 1:
            nothing = (np.zeros(len(sample)), np.empty((len(sample), 0)))
            return Maximum(lambda _: nothing, Prior.flat(0), np.empty(0), np.empty((0, 0)), 0.0)
        start = np.zeros(self._logit_count)
        return Maximum.find(
            self._cause_likelihood(sample), start, sample.weights, self._cause_prior()
        )

    def _cause_likelihood(self, sample: Sample) -> Likelihood:
        """A multinomial logit among those with an event."""
        x, time = sample.histories.covariates, np.minimum(sample.follow_up.exit, self.cap)
        matrix = (
            np.column_stack([np.ones(len(x)), (time - self.origin) / self.pace, x])
            * sample.follow_up.had_event[:, None]
        )
        observed = sample.follow_up.cause[:, None] == np.arange(1, self.causes + 1)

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
        return Prior.ridge(precision)

    @property
    def _logit_count(self) -> int:
        return (self.causes - 1) * (2 + self.covariates)

    @cached_property
    def _logit_slopes(self) -> Ints:
        return np.flatnonzero(np.arange(self._logit_count) % (2 + self.covariates))
