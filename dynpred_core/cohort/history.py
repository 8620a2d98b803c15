"""What is known about patients at a landmark, as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, Ints, just_after


@dataclass(frozen=True, eq=False)
class Records:
    """Timed values of many patients, laid out flat and sorted by patient, then time."""

    counts: Ints  # (n,) records of each patient
    time: Floats  # (m,)
    value: Floats  # (m,)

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
    """Baseline covariates, and the visits and events up to a landmark, on a model's own scales.

    It has no outcome field and holds no later record, so no model can see the future.
    """

    landmark: Floats  # (n,)
    covariates: Floats  # (n, p)
    markers: tuple[Records, ...]
    events: Records
    varying: tuple[Records, ...] = ()  # visit columns that serve as covariates

    def __len__(self) -> int:
        return len(self.landmark)

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(
            self.landmark[rows],
            self.covariates[rows],
            tuple(marker.take(rows) for marker in self.markers),
            self.events.take(rows),
            tuple(column.take(rows) for column in self.varying),
        )

    def until(self, rows: Ints, landmark: Floats) -> Self:
        """The histories of `rows` as they stood at earlier landmarks."""
        return type(self)(
            landmark,
            self.covariates[rows],
            tuple(marker.until(rows, landmark) for marker in self.markers),
            self.events.until(rows, landmark),
            tuple(column.until(rows, landmark) for column in self.varying),
        )
