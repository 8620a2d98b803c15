"""What is known about patients at a landmark, as arrays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dynpred_core.arrays import Bools, Floats, Ints, just_after


@dataclass(frozen=True, eq=False)
class Records:
    """Timed values of many patients, laid out flat and sorted by patient, then time."""

    counts: Ints  # (n,) records of each patient
    time: Floats  # (m,)
    value: Floats  # (m,)

    @classmethod
    def none(cls, patients: int) -> Self:
        return cls(np.zeros(patients, dtype=np.int64), np.empty(0), np.empty(0))

    @cached_property
    def owner(self) -> Ints:
        """(m,) the patient of each record."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @cached_property
    def starts(self) -> Ints:
        """(n,) the position of each patient's first record."""
        return np.asarray(np.cumsum(self.counts) - self.counts)

    def take(self, rows: Ints | slice) -> Self:
        return self._leading(self.starts[rows], self.counts[rows])

    def where(self, kept: Bools) -> Self:
        counts = np.bincount(self.owner[kept], minlength=len(self.counts))
        return type(self)(counts, self.time[kept], self.value[kept])

    def carried_to(self, time: float) -> Self:
        """Of each patient's records up to `time`, only the last, and as if it were taken then."""
        if not (self.time < time).any():
            return self
        superseded = np.append((self.time[1:] <= time) & (np.diff(self.owner) == 0), False)
        return replace(self, time=np.maximum(self.time, time)).where(~superseded)

    def until(self, rows: Ints, landmark: Floats) -> Self:
        """Each row's records at or before its landmark. A patient may fill several rows."""
        starts, counts, bound = self.starts[rows], self.counts[rows], just_after(landmark)
        seen = np.zeros(len(starts), dtype=np.int64)
        for power in reversed(range(int(counts.max(initial=0)).bit_length())):  # a binary search
            tried = np.minimum(seen + 2**power, counts)
            seen = np.where(self.time[starts + tried - 1] <= bound, tried, seen)
        known = self._leading(starts, seen)
        return replace(known, time=np.minimum(known.time, np.repeat(landmark, known.counts)))

    def total(self, values: Floats) -> Floats:
        """Sums by patient: (m, ...) to (n, ...), with 0 for a patient who has no records."""
        sums = np.zeros((len(self.counts), *values.shape[1:]))
        present = self.counts > 0
        sums[present] = np.add.reduceat(values, self.starts[present], axis=0)
        return sums

    def first(self, values: Floats, default: float) -> Floats:
        """(n,) each patient's first entry of `values` (m,)."""
        return np.append(values, default)[np.where(self.counts > 0, self.starts, -1)]

    def last(self, values: Floats, default: float) -> Floats:
        """(n,) each patient's last entry of `values` (m,)."""
        positions = self.starts + self.counts - 1
        return np.append(values, default)[np.where(self.counts > 0, positions, -1)]

    def _leading(self, starts: Ints, counts: Ints) -> Self:
        shift = np.repeat(starts - (np.cumsum(counts) - counts), counts)
        kept = np.arange(len(shift)) + shift
        return type(self)(counts, self.time[kept], self.value[kept])


@dataclass(frozen=True, eq=False)
class Histories:
    """Baseline covariates, and the visits and events up to a landmark, on a model's scales.

    It has no outcome field and holds no later record, so no model can see the future.
    """

    landmark: Floats  # (n,)
    entry: Floats  # (n,)
    covariates: Floats  # (n, p) standardised terms
    values: Floats  # (n, c) each covariate as given, or its level's position; NaN if missing
    markers: tuple[Records, ...] = ()
    events: tuple[Records, ...] = ()  # one for each stream of events
    varying: tuple[Records, ...] = ()  # visit columns that serve as covariates

    def __len__(self) -> int:
        return len(self.landmark)

    def take(self, rows: Ints | slice) -> Self:
        return self._of(rows, self.landmark[rows], lambda records: records.take(rows))

    def until(self, rows: Ints, landmark: Floats) -> Self:
        """The histories of `rows` as they stood at earlier landmarks."""
        return self._of(rows, landmark, lambda records: records.until(rows, landmark))

    def _of(self, rows: Ints | slice, landmark: Floats, cut: Callable[[Records], Records]) -> Self:
        records = (tuple(map(cut, each)) for each in (self.markers, self.events, self.varying))
        return type(self)(
            landmark, self.entry[rows], self.covariates[rows], self.values[rows], *records
        )
