"""Everything that a history says at a landmark, as numbers on one scale, for any learner."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np
from scipy.special import ndtr, ndtri

from dynpred_core.arrays import Floats, Ints, weighted_quantile
from dynpred_core.cohort.history import Histories, Records
from dynpred_core.models.design.encoding import Design, Sample

Summary = Literal[
    "value", "recent", "average", "slope", "lowest", "highest", "testing", "count", "recency"
]
SUMMARIES: tuple[Summary, ...] = get_args(Summary)

# What a feature is, beyond the summaries that a user can choose.
HABITS = ("frequency", "staleness", "unmeasured")  # the parts of "testing"
CLOCKS = ("landmark", "followed")
# These drift between visits. Ranks could make them leap where training values were bunched.
DRIFTING = ("frequency", "staleness", "recency", "activity", *CLOCKS)

QUANTILES = np.concatenate([[0], ndtr(np.linspace(-2.5, 2.5, 21)), [1]])
WIDEST_SCORE = 3.0
MOST_LEVELS = 200  # of a category; the rarest beyond these act as an average level
RECENT = 4  # how much shorter the memory of "recent" is than that of "average"


@dataclass(frozen=True)
class Feature:
    predictor: int  # a position among the covariates, markers and event streams; -1 for a clock
    sort: str
    level: int
    knots: tuple[float, ...]  # raw values
    scores: tuple[float, ...]  # at the knots; straight between them, and level past the ends

    @classmethod
    def learn(cls, key: tuple[int, str, int], values: Floats, weights: Floats) -> Self | None:
        """Normal scores, which skew, zeros and outliers cannot move. None if nothing varies."""
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        values, share = values[order], np.cumsum(np.append(0, weights[order]))
        if not len(values) or values[0] == values[-1]:
            return None
        share /= share[-1]
        knots = np.unique(values[np.searchsorted(share[1:], QUANTILES - 1e-9)])
        if len(knots) == 2 or key[1] in DRIFTING:
            width = 3.5 if key[1] in DRIFTING else 2.0
            knots = knots[[0, -1]]
            scores = (knots - np.diff(share) @ values) / np.ptp(knots) * width
        else:
            ranks = share[np.searchsorted(values, knots)]
            ranks += share[np.searchsorted(values, knots, "right")]
            scores = ndtri(ranks / 2).clip(-WIDEST_SCORE, WIDEST_SCORE)
            knots = _with_rounded_ends(knots)
        return cls(*key, tuple(knots.tolist()), tuple(scores.tolist()))

    @property
    def many_valued(self) -> bool:
        return len(self.knots) > 2 or self.sort in DRIFTING


@dataclass(frozen=True)
class Summaries:
    """The features of a history. Times are in the model's time."""

    chosen: tuple[Summary, ...]
    levels: tuple[tuple[int, ...], ...]  # of each covariate, those that have a feature
    memories: tuple[float, ...]  # of each marker, then each event stream
    spacings: tuple[float, ...]  # of each marker, the usual time between two values
    pace: float  # a clock reads time / (time + pace)
    late_entry: bool
    features: tuple[Feature, ...] = ()

    @classmethod
    def learn(
        cls, sample: Sample, rows: Histories, weights: Floats, chosen: tuple[Summary, ...]
    ) -> tuple[Self, Floats]:
        """From the training patients and their weighted landmark rows, whose scores it gives."""
        whole, follow_up = sample.histories, sample.follow_up
        memories = [_memory(each, sample) for each in (*whole.markers, *whole.events)]
        spacings = [
            _spacing(records, follow_up.weight) or memory
            for records, memory in zip(whole.markers, memories, strict=False)
        ]
        levels = [
            _common_levels(values, len(covariate.levels), follow_up.weight)
            for covariate, values in zip(sample.design.baseline, whole.values.T, strict=True)
        ]
        pace = _typical(rows.landmark - rows.entry, weights) or 1.0
        blank = cls(
            chosen, tuple(levels), tuple(memories), tuple(spacings), pace, follow_up.enters_late
        )
        raw = dict(blank._raw(rows))
        found = (Feature.learn(key, values, weights) for key, values in raw.items())
        learnt = replace(blank, features=tuple(filter(None, found)))
        return learnt, learnt._scored(raw, len(rows))

    def scores(self, histories: Histories) -> Floats:
        """(n, F) about standard normal, and NaN where unknown."""
        return self._scored(dict(self._raw(histories)), len(histories))

    def lateness(self, landmark: Floats) -> Floats:
        """Each landmark's place between the first in training, 0, and the last, 1."""
        clock = next((each for each in self.features if each.sort == "landmark"), None)
        reading = landmark / (landmark + self.pace)
        return np.interp(reading, clock.knots, [0, 1]) if clock else np.zeros(len(landmark))

    def positions(self, *sorts: str) -> Ints:
        return np.flatnonzero([feature.sort in sorts for feature in self.features])

    def _scored(self, raw: dict[tuple[int, str, int], Floats], count: int) -> Floats:
        scores = np.empty((len(self.features), count))
        for row, each in zip(scores, self.features, strict=True):
            row[:] = np.interp(raw[each.predictor, each.sort, each.level], each.knots, each.scores)
        return scores.T

    def _raw(self, histories: Histories) -> Iterator[tuple[tuple[int, str, int], Floats]]:
        for predictor, sort, level, values in self._unrounded(histories):
            # Last-digit errors would part computed values that are tied.
            yield (predictor, sort, level), values if sort == "covariate" else values.round(8)

    def _unrounded(self, histories: Histories) -> Iterator[tuple[int, str, int, Floats]]:
        landmark, first = histories.landmark, len(self.levels)
        yield -1, "landmark", 0, landmark / (landmark + self.pace)
        if self.late_entry:
            followed = np.maximum(landmark - histories.entry, 0)
            yield -1, "followed", 0, followed / (followed + self.pace)
        for at, (values, levels) in enumerate(zip(histories.values.T, self.levels, strict=True)):
            yield at, "missing", 0, np.isnan(values) * 1.0
            if not levels:
                yield at, "covariate", 0, values
            for level in levels:
                yield at, "level", level, np.where(np.isnan(values), np.nan, values == level)
        for at, records in enumerate((*histories.markers, *histories.events)):
            if at < len(self.spacings):
                found = _of_marker(records, landmark, self.memories[at], self.spacings[at])
            else:
                found = _of_events(records, landmark, self.memories[at])
            for sort, values in found.items():
                if _CHOSEN_BY.get(sort, sort) in self.chosen:
                    yield first + at, sort, 0, values


_CHOSEN_BY = dict.fromkeys(HABITS, "testing") | {"ever": "count", "activity": "recency"}


def predictor_labels(design: Design) -> list[str]:
    """In the order that `Feature.predictor` counts in."""
    return [each.label for each in (*design.baseline, *design.markers)] + [
        each.label for each in design.events
    ]


def _with_rounded_ends(knots: Floats) -> Floats:
    """Outwards: the lowest and highest values are single patients', and a model may be shared."""
    if len(knots) < 4:
        return knots
    inner, step = knots[[1, -2]], (knots[-2] - knots[1]) / 8
    steps = np.maximum(np.ceil(np.abs(knots[[0, -1]] - inner) / step - 1e-6), 1)
    first, last = inner + steps * [-step, step]
    return np.concatenate([[first], knots[1:-1], [last]])


def _of_marker(
    records: Records, landmark: Floats, memory: float, spacing: float
) -> dict[str, Floats]:
    seen = records.counts > 0
    starts, counts, value = records.starts[seen], records.counts[seen], records.value
    last = starts + counts - 1

    def total(values: Floats) -> Floats:
        return np.add.reduceat(values, starts)

    # Ages count back from the last value, so the averages and the slope stand still between visits.
    age = (records.time - np.repeat(records.time[last], counts)) / memory
    weight = np.exp(age)
    sharp, weighted_age, mass = np.exp(RECENT * age), weight * age, total(weight)
    average, summed_age = total(weight * value) / mass, total(weighted_age)
    spread = total(weighted_age * age) - summed_age**2 / mass
    wait = landmark[seen] - records.time[last]
    known = {
        "value": value[last],
        "recent": total(sharp * value) / total(sharp),
        "average": average,
        # Shrunk, so that two visits close together cannot give a wild slope.
        "slope": (total(weighted_age * value) - summed_age * average) / (spread + 1 / 9),
        "lowest": np.minimum.reduceat(value, starts),
        "highest": np.maximum.reduceat(value, starts),
        "frequency": np.log1p(mass * np.exp(-wait / memory)),
        "staleness": np.log1p(wait / spacing),
    }
    found: dict[str, Floats] = {"unmeasured": 1.0 - seen}
    for sort, values in known.items():
        found[sort] = np.full(len(seen), 0.0 if sort == "frequency" else np.nan)
        found[sort][seen] = values
    return found


def _of_events(records: Records, landmark: Floats, memory: float) -> dict[str, Floats]:
    wait = landmark - records.last(records.time, np.nan)
    faded = records.total(np.exp((records.time - landmark[records.owner]) / memory))
    return {
        "ever": (records.counts > 0) * 1.0,
        "count": np.maximum(records.counts, 1.0),  # varies only if the type repeats
        "recency": np.log1p(RECENT * wait / memory),
        "activity": np.log1p(faded),
    }


def _memory(records: Records, sample: Sample) -> float:
    """A quarter of the time over which a patient's records mostly fall."""
    follow_up = sample.follow_up
    span = 0.0
    if len(records.time):
        since_entry = records.time - follow_up.entry[records.owner]
        levels = np.array([0.1, 0.9])
        early, late = weighted_quantile(since_entry, follow_up.weight[records.owner], levels)
        span = float(max(late, 0) - min(early, 0))
    return (span if span > 1e-9 else float(follow_up.duration.max())) / 4


def _spacing(records: Records, weights: Floats) -> float:
    same = np.diff(records.owner) == 0
    return _typical(np.diff(records.time)[same], weights[records.owner[1:][same]])


def _typical(lengths: Floats, weights: Floats) -> float:
    """The median of the lengths above zero; 0 if there are none."""
    some = lengths > 1e-9
    return float(weighted_quantile(lengths[some], weights[some], 0.5)) if some.any() else 0.0


def _common_levels(values: Floats, count: int, weights: Floats) -> tuple[int, ...]:
    if count <= 2:
        return (1,) * bool(count)
    known = ~np.isnan(values)
    sizes = np.bincount(values[known].astype(int), weights[known], count).round(9)
    return tuple(np.sort(np.argsort(-sizes, kind="stable")[:MOST_LEVELS]).tolist())
