"""What a learner trains on: patients at landmarks, followed through pieces of the time after."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, Ints, just_after, weighted_quantile
from dynpred_core.cohort.folds import deal_folds
from dynpred_core.cohort.history import Histories
from dynpred_core.errors import DataError
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.kinds.learners.options import LearnerOptions
from dynpred_core.numerics.poisson import Counts
from dynpred_core.numerics.reference_hazard import ReferenceHazard

LANDMARKS = 10
MOST_LANDMARKS = 200
EVENTS_AFTER_LAST = 10
# Until it has this many events, a learner borrows from other landmarks and from past its window.
EVENTS_TO_BORROW = 150
# Risks are asked for as news arrives, so landmarks long after the cohort's records end count less.
STALE_RELEVANCE = 1 / 3
# The rows that are kept: this many over the number of predictors, within these bounds.
ROWS_BY_PREDICTORS, FEWEST_ROWS, MOST_ROWS = 550_000, 14_000, 100_000
CASE_PREFERENCE = 2.5  # how much likelier a row is to be kept if its patient has an event
MOST_ALIKE = 4  # identical patients who stay together


@dataclass(frozen=True, eq=False)
class LandmarkRows:
    """N rows, patient by patient in content order."""

    sample: Sample
    patient: Ints
    landmark: Floats
    weight: Floats
    window: float

    @classmethod
    def of(cls, sample: Sample, options: LearnerOptions) -> Self:
        order = sample.cohort.content_order
        follow_up = sample.follow_up.take(order)
        asked, news = _asked(options, sample.design.time_scale), _news(sample)
        starts = np.hstack(
            [follow_up.entry[:, None] + _usual(sample, news), np.tile(asked, (len(order), 1))]
        )
        starts = np.sort(starts, axis=1)
        fresh = np.diff(starts, axis=1, prepend=-1) > 1e-9
        followed = (follow_up.entry[:, None] <= just_after(starts)) & (
            follow_up.exit[:, None] > just_after(starts)
        )
        place, column = np.nonzero(fresh & followed)
        landmark, relevance = starts[place, column], np.ones(len(place))
        borrowed = min(1, EVENTS_TO_BORROW / follow_up.events()[1].sum())
        if len(asked):
            outside = (just_after(landmark) < asked[0]) | (landmark > just_after(asked[-1]))
            if not outside[follow_up.had_event[place]].all():
                relevance[outside] = borrowed
        else:
            stale = landmark - follow_up.entry[place] > 2 * _last_news(*news)
            relevance[stale] = max(borrowed, STALE_RELEVANCE)
        preference = relevance * np.where(follow_up.had_event, CASE_PREFERENCE, 1)[place]
        chance = _inclusion_chances(preference, _most_rows(sample))
        kept = np.diff(np.floor(np.cumsum(np.append(0.4999, chance)))) > 0
        weight = follow_up.weight[place] * relevance / chance
        window = sample.design.window(options.window)
        return cls(sample, order[place[kept]], landmark[kept], weight[kept], window)

    def histories(self) -> Histories:
        return self.sample.histories.until(self.patient, self.landmark)

    @cached_property
    def focus(self) -> float:
        """How far ahead events count in full: the window, or further if it holds too few."""
        events = self.sample.follow_up.events()[1].sum()
        enough = weighted_quantile(*self._waits, min(EVENTS_TO_BORROW / events, 0.5))
        return min(max(self.window, float(enough)), 1.0)

    def cuts(self, levels: Floats, multiples: Floats) -> Floats:
        """From 0 to 1: quantiles of the waits within the focus, then multiples of the focus."""
        waits, weights = self._waits
        near = waits <= just_after(self.focus)
        inner = weighted_quantile(waits[near], weights[near], levels)
        outer = self.focus * multiples
        cuts = np.concatenate([[0], inner, outer[(outer < waits.max()) | (multiples == 1)], [1]])
        return cuts[np.diff(cuts, prepend=-1) > 1e-9]

    @cached_property
    def _waits(self) -> tuple[Floats, Floats]:
        """The times from a landmark to an event, and their weights."""
        follow_up = self.sample.follow_up.take(self.patient)
        ended = follow_up.had_event
        return (follow_up.exit - self.landmark)[ended], self.weight[ended]

    def counts(self, cuts: Floats, reference: ReferenceHazard) -> list[Counts]:
        """Each cause's (N, J), in the pieces between `cuts` (J + 1,) after each landmark.

        They are weighted so that the whole holds as much information as the patients do.
        """
        follow_up = self.sample.follow_up.take(self.patient)
        edges = self.landmark[:, None] + cuts
        expected = reference.between(np.minimum(edges, follow_up.exit[:, None]))
        ends_here = np.diff(just_after(edges) >= follow_up.exit[:, None], axis=1)
        middles = (cuts[:-1] + np.minimum(cuts[1:], 3 * np.maximum(cuts[:-1], self.focus))) / 2
        weights = self.weight[:, None] * np.minimum(1, self.focus / middles) ** 2
        return [
            self.tempered(
                Counts(ends_here * (follow_up.cause == cause)[:, None], each).weighted(weights)
            )
            for cause, each in enumerate(expected, start=1)
        ]

    def by_patient(self, values: Floats) -> tuple[Ints, Floats]:
        """The patients who have rows, and their sums of `values` (N, ...)."""
        first = np.flatnonzero(np.diff(self.patient, prepend=-1))
        return self.patient[first], np.add.reduceat(values, first, axis=0)

    def tempered(self, counts: Counts) -> Counts:
        """One event is counted from several landmarks, which inflates the residuals' variance."""
        patients, residuals = self.by_patient((counts.events - counts.expected).sum(1))
        variance = residuals**2 @ (1 / self.sample.frequency[patients])
        cases = self.by_patient(counts.events.sum(1))[1] / self.sample.frequency[patients]
        least = cases.max(initial=0) / 10  # for a cohort so small that it fits itself exactly
        repeats = max(variance / max(counts.events.sum(), 1e-300), least)
        return counts.weighted(np.asarray(1 / repeats if counts.events.any() else 1.0))


def alike_and_folds(sample: Sample, count: int, seed: int) -> tuple[Ints, Ints]:
    """(n,) the first of a few patients with the same data as each patient, and each one's fold.

    They share a fold, so that a patient who is entered twice acts as one of weight 2.
    """
    order, histories, follow_up = sample.cohort.content_order, sample.histories, sample.follow_up
    facts = [follow_up.entry, follow_up.exit, follow_up.cause, *histories.values.T]
    for records in (*histories.markers, *histories.events):
        facts += [records.counts, records.total(records.time), records.total(records.value)]
    table = np.nan_to_num(np.array(facts)[:, order], nan=np.inf, posinf=np.inf)
    place = np.arange(len(order))
    differs = np.append(True, (table[:, 1:] != table[:, :-1]).any(0))
    leads = (place - np.maximum.accumulate(place * differs)) % MOST_ALIKE == 0
    first, folds, group = np.empty_like(order), np.empty_like(order), np.cumsum(leads) - 1
    first[order] = order[leads][group]
    folds[order] = deal_folds(np.arange(leads.sum()), count, seed)[group]
    return first, folds


def _inclusion_chances(preference: Floats, total: int) -> Floats:
    """Chances in proportion to `preference`, but at most 1, which sum to about `total`."""
    if len(preference) <= total:
        return np.ones(len(preference))
    chance = preference
    for _ in range(6):
        chance = np.minimum(1, chance * total / chance.sum())
    return chance


def _usual(sample: Sample, news: tuple[Floats, Floats]) -> Floats:
    """Times since entry, which gather where records arrive and where events fall."""
    follow_up = sample.follow_up
    ended = follow_up.had_event
    times, weights = follow_up.duration[ended], follow_up.weight[ended]
    last = weighted_quantile(times, weights, 1 - min(EVENTS_AFTER_LAST / weights.sum(), 1 / 3))
    # A histogram spares sorting every record; its bins widen with time, as the landmarks do.
    edges = last * np.linspace(0, 1, 1000) ** 3
    density = np.diff(edges) / last / 2
    for time, weight, share in ((times, weights, 1), (*news, 2)):
        inside = (time > 1e-9) & (time < last * (1 - 1e-9))
        bins = (np.cbrt(time[inside] / last) * 999 - 1e-6).astype(int)
        if inside.any():
            density += share * np.bincount(bins, weight[inside], 999) / weight[inside].sum()
    levels = np.arange(1, LANDMARKS) / (LANDMARKS - 0.99)
    return np.append(0, weighted_quantile(edges[1:], density, levels))


def _news(sample: Sample) -> tuple[Floats, Floats]:
    """When every marker value and event was recorded, since entry, and its patient's weight."""
    follow_up, records = sample.follow_up, [*sample.histories.markers, *sample.histories.events]
    owner = np.concatenate([np.empty(0, dtype=int), *(each.owner for each in records)])
    times = np.concatenate([[], *(each.time for each in records)])
    return times - follow_up.entry[owner], follow_up.weight[owner]


def _last_news(times: Floats, weights: Floats) -> float:
    """The time since entry by which nearly all later records are in; infinite with none."""
    if not (later := times > 1e-9).any():
        return np.inf
    counts, edges = np.histogram(times[later], 1000, (0, times.max()), weights=weights[later])
    return float(weighted_quantile(edges[1:], counts, 0.99))


def _asked(options: LearnerOptions, scale: float) -> Floats:
    """The landmarks asked for and, if they are few, the times half-way between them."""
    asked = np.unique(options.landmarks or ()) / scale
    if len(asked) > MOST_LANDMARKS:
        raise DataError(f"The limit is {MOST_LANDMARKS} landmarks; this has {len(asked)}.")
    return np.union1d(asked, (asked[1:] + asked[:-1]) / 2) if len(asked) < LANDMARKS / 2 else asked


def _most_rows(sample: Sample) -> int:
    design = sample.design
    predictors = 1 + len(design.covariates) / 4 + len(design.markers) + len(design.events) / 2
    rows = max(ROWS_BY_PREDICTORS / predictors, FEWEST_ROWS, 2 * len(sample))
    return int(min(rows, MOST_ROWS))
