"""Cause-specific Cox hazards on a set of rows: the fit and the curves of `cox` and `landmark`.

Their parameters are every cause's coefficients, then every cause's baseline increments.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from dynpred_core.arrays import Bools, Floats, Ints, chunks, just_after
from dynpred_core.cohort.follow_up import FollowUp
from dynpred_core.cohort.overview import round_step
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.inference.maximum import Refit, sandwich
from dynpred_core.models.inference.terms import no_finite_effect
from dynpred_core.numerics.cox import CoxFit, RiskSets, cluster_scores, fit_cox, refit_cox
from dynpred_core.numerics.optimise import NoMaximum

ROUND_TIMES = 200  # at most, over the follow-up


@dataclass(frozen=True, eq=False)
class Rows:
    """Spells at risk. A patient may have many."""

    x: Floats  # (N, p)
    patient: Ints  # (N,)
    spells: FollowUp
    causes: int
    stratum: Ints  # (N,)
    names: tuple[str, ...] = ()  # of the columns of x, for errors

    @cached_property
    def risk_sets(self) -> list[RiskSets]:
        """One for each cause; the other causes end the spell."""
        return [self.spells.risk_sets(k, self.stratum) for k in range(1, self.causes + 1)]

    def fit(self, weights: Floats, ridge: Floats, start: Floats | None = None) -> list[CoxFit]:
        """Each cause's fit, for patient weights (n,), ridges (K, p) and a start (K, p)."""
        starts = np.zeros((self.causes, self.x.shape[1])) if start is None else start
        try:
            return [
                fit_cox(sets, self.x, weights[self.patient], penalty, first)
                for sets, penalty, first in zip(self.risk_sets, ridge, starts, strict=True)
            ]
        except NoMaximum as failure:
            raise no_finite_effect(
                self.names[np.abs(failure.direction).argmax()] if self.names else "a column"
            ) from None

    def refitter(self, weights: Floats, ridge: Floats, start: Floats) -> Refit:
        """From the fit under patient weights (n,), whose coefficients are `start` (K, p)."""
        by_cause = [*zip(self.risk_sets, self.fit(weights, ridge, start), ridge, strict=True)]

        def refit(weights: Floats) -> Floats:
            weights = weights[:, self.patient]
            found = [refit_cox(sets, self.x, weights, fit, ridge) for sets, fit, ridge in by_cause]
            return np.hstack([each[part] for part in (0, 1) for each in found])

        return refit

    def take(self, chosen: Bools) -> Self:
        x, patient, stratum = self.x[chosen], self.patient[chosen], self.stratum[chosen]
        return replace(self, x=x, patient=patient, spells=self.spells.take(chosen), stratum=stratum)

    def repeats(self, weights: Floats) -> Floats:
        """(K, 1) in how many rows an average event of each cause is counted."""
        repeats = np.ones((self.causes, 1))
        for k in range(self.causes):
            if len(ended := self.patient[self.spells.cause == k + 1]):
                repeats[k] = weights[ended].sum() / weights[np.unique(ended)].sum()
        return repeats

    def covariance(self, fits: list[CoxFit], sample: Sample, ridge: Floats) -> Floats:
        """Of all the coefficients: a sandwich, if patients have several rows or were sampled."""
        inverse = np.asarray(block_diag(*(fit.covariance for fit in fits)))
        if np.bincount(self.patient).max() == 1 and not sample.has_sampling_weights:
            return inverse
        influence = np.hstack(
            [
                cluster_scores(sets, self.x, fit, self.patient, len(sample)) @ fit.covariance
                for sets, fit in zip(self.risk_sets, fits, strict=True)
            ]
        )
        precision = (ridge * self.repeats(sample.weights)).ravel()
        return sandwich(influence, sample.variance_weights, (inverse * precision) @ inverse)


def parameters_of(fits: list[CoxFit]) -> Floats:
    return np.concatenate([fit.coefficients for fit in fits] + [fit.increments for fit in fits])


def evened_times(times: Floats, time_scale: float) -> Floats:
    """Event times spread evenly between round times, at which the hazards are as they were."""
    step = round_step(time_scale, ROUND_TIMES) / time_scale
    moments, slot = np.unique(times, return_inverse=True)
    cell = np.ceil(moments / step - 1e-9)
    first, stop = (np.searchsorted(cell, cell, side) for side in ("left", "right"))
    start, end = (cell - 1) * step, np.minimum(cell * step, 1)
    share = (np.arange(len(moments)) + 0.5 - first) / (stop - first)
    return np.asarray(start + share * (end - start))[slot]


@dataclass(frozen=True, eq=False)
class StepHazards:
    """Where the baseline increments fall: one entry for each, in the parameters' order."""

    cause: Ints  # (E,) from 0
    stratum: Ints  # (E,)
    time: Floats  # (E,)

    @classmethod
    def of(cls, *stacks: Rows) -> Self:
        sets = [each for rows in stacks for each in rows.risk_sets]
        return cls(
            np.repeat(np.arange(len(sets)) % stacks[0].causes, [len(each.time) for each in sets]),
            np.concatenate([each.stratum for each in sets]),
            np.concatenate([each.time for each in sets]),
        )

    def coarsened(self, time_scale: float) -> Self:
        return replace(self, time=evened_times(self.time, time_scale))

    def incidence(
        self, predictor: Floats, increments: Floats, stratum: Ints, start: Floats, times: Floats
    ) -> Floats:
        """(R, n, T, K) from linear predictors (R, n, K) and increments (R, E).

        Survival is exp(-Σ_k H_k). Each drop in it goes to the causes in proportion to their
        hazards at that moment, so the causes' risks sum to the whole.
        """
        relative = np.exp(np.minimum(predictor.T, 100), order="C")
        incidence = np.empty((*predictor.shape[:2], times.shape[1], predictor.shape[2]))
        for level in np.unique(stratum):
            rows, steps = stratum == level, self.stratum == level
            moments, slot = np.unique(self.time[steps], return_inverse=True)
            jumps = np.zeros((len(relative), len(moments), len(increments)))
            jumps[self.cause[steps], slot] = increments.T[steps]
            first = np.searchsorted(moments, just_after(start[rows]), side="right")
            stop = np.searchsorted(moments, just_after(times[rows]), side="right")
            incidence[:, rows] = _between(relative[:, rows], jumps, first, stop).swapaxes(0, 3)
        return incidence


# With several causes, the moments are pooled in at most this many runs. Survival stays exact;
# within a run the causes share its drop by their cumulative hazards.
MOST_RUNS = 256
CELLS_A_BLOCK = 50_000


def _between(relative: Floats, jumps: Floats, first: Ints, stop: Ints) -> Floats:
    """(K, n, T, R) incidences over the moments from `first` (n,) up to `stop` (n, T).

    The relative hazards are (K, n, R) and the jumps (K, G, R): short axes last would be slow.
    """
    causes, moments, replicates = jumps.shape
    running = np.concatenate([np.zeros((causes, 1, replicates)), np.cumsum(jumps, axis=1)], axis=1)

    def hazard(begin: Ints, end: Ints, rows: slice) -> Floats:
        return np.asarray(relative[:, rows, None] * (running[:, end] - running[:, begin]))

    if causes == 1:
        return -np.expm1(-hazard(first[:, None], stop, slice(None)))
    run = max(-(-moments // MOST_RUNS), 1)
    passed = stop // run - first[:, None] // run  # whole runs, the first of which may be short
    offsets = np.arange(-1, passed.max() + 2)  # an empty run leads, so that the sums start at 0
    incidence = np.empty((causes, *stop.shape, replicates))
    for rows in chunks(len(first), CELLS_A_BLOCK // (replicates * (len(offsets) + stop.shape[1]))):
        begin, last = first[rows, None], passed[rows]
        patient = np.arange(len(last))[:, None]
        edges = np.clip((begin // run + offsets) * run, begin, moments)
        whole = hazard(edges[:, :-1], edges[:, 1:], rows)
        total = whole.sum(0)
        alive, shares = np.exp(-np.cumsum(total, axis=1)), whole / np.maximum(total, 1e-300)
        by_edge = np.cumsum(shares * (-np.expm1(-total) * np.roll(alive, 1, axis=1)), axis=2)
        # A part run is shared as its whole run is, so that no cause's risk can fall later.
        part = hazard(edges[patient, last + 1], stop[rows], rows).sum(0)
        drop = alive[patient, last] * -np.expm1(-part)
        incidence[:, rows] = by_edge[:, patient, last] + shares[:, patient, last + 1] * drop
    return incidence
