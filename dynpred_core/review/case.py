"""One patient's record, without their outcome. Every edit gives a new record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from dynpred_core import limits
from dynpred_core.arrays import Bools, Floats, Ints, just_after
from dynpred_core.cohort.cohort import Cohort, as_numbers, as_times, levels_of
from dynpred_core.cohort.tidy import level_name
from dynpred_core.errors import DataError

Value = float | str | None  # a number, a category's level, or unknown
_TAKEN = "There is a visit at that time already. Edit it, or give another time."


@dataclass(frozen=True, eq=False)
class Case:
    """A category is held as the position of its level, and an unknown value as NaN."""

    cohort: Cohort  # lends its columns, levels and units
    covariates: Floats  # (p,)
    visit_times: Floats  # (V,) sorted
    values: Floats  # (V, M)
    event_times: Floats  # (E,) sorted
    event_types: Ints  # (E,) positions in `cohort.event_types`; -1 if not given
    entry: float = 0.0  # when the patient came under observation; earlier records are history

    @classmethod
    def of(cls, cohort: Cohort, id: Any) -> Self:
        row = int(cohort.rows_of([id])[0])
        visits = cohort.visits.iloc[slice(*np.searchsorted(cohort.visit_owner, [row, row + 1]))]
        events = cohort.events.iloc[slice(*np.searchsorted(cohort.event_owner, [row, row + 1]))]
        return cls(
            cohort,
            _numbers(cohort.patients.iloc[row : row + 1], cohort.covariates)[0],
            visits["time"].to_numpy(),
            _numbers(visits, cohort.markers),
            events["time"].to_numpy(),
            events["type"].cat.codes.to_numpy() if "type" in events else np.full(len(events), -1),
            float(cohort.follow_up.entry[row]),
        )

    @classmethod
    def new(cls, cohort: Cohort, entry: float = 0.0) -> Self:
        """A patient with this cohort's columns, of whom nothing is known yet."""
        unknown, no_values = np.full(len(cohort.covariates), np.nan), np.empty(len(cohort.markers))
        blank = cls(
            cohort, unknown, np.empty(0), no_values[None][:0], np.empty(0), np.empty(0, int)
        )
        return blank.with_entry(entry)

    # Reading

    @property
    def contacts(self) -> Floats:
        """The times of entry, and of the visits and events since, in order."""
        times = np.union1d(self.visit_times, self.event_times)
        return np.append(self.entry, times[times > just_after(self.entry)])

    @property
    def start(self) -> float:
        """The time of the earliest record, or of entry."""
        return float(np.append(self.visit_times, self.event_times).min(initial=self.entry))

    def covariate(self, name: str) -> float:
        return float(self.covariates[_position(name, self.cohort.covariates, "covariate")])

    def series(self, marker: str) -> tuple[Floats, Floats]:
        """The times at which a marker was measured, and its values."""
        values = self.values[:, _position(marker, self.cohort.markers, "marker")]
        return self.visit_times[~np.isnan(values)], values[~np.isnan(values)]

    def latest(self, marker: str) -> float:
        return float(np.append(np.nan, self.series(marker)[1])[-1])

    def levels(self, column: str) -> tuple[str, ...]:
        cohort = self.cohort
        return levels_of((cohort.visits if column in cohort.markers else cohort.patients)[column])

    def until(self, today: float) -> Self:
        """The record as it stood on that day."""
        bound = just_after(today)
        return self.keeping(self.visit_times <= bound, self.event_times <= bound)

    def keeping(self, visits: Bools | Ints | slice, events: Bools | Ints | slice) -> Self:
        return replace(
            self,
            visit_times=self.visit_times[visits],
            values=self.values[visits],
            event_times=self.event_times[events],
            event_types=self.event_types[events],
        )

    def among(self, cohort: Cohort) -> Self:
        """The record in a cohort with the same columns, whose types of event may differ."""
        names = np.array([*self.cohort.event_types, self.cohort.description.recurrent_event])
        had = names[self.event_types]
        if ending := set(had) & set(cohort.description.ending_types):
            raise DataError(f"The record holds a {min(ending)}, which would end its follow-up.")
        types = pd.Index(cohort.event_types).get_indexer(pd.Index(had))
        return replace(self, cohort=cohort, event_types=np.where(self.event_types < 0, -1, types))

    def alone(self) -> Cohort:
        """A cohort of this one patient, whose id is 0, to hand to a model."""
        return as_cohort([self])

    # What if

    def with_entry(self, time: float) -> Self:
        return replace(self, entry=float(as_times(time, "The time of entry")[0]))

    def with_covariates(self, values: Mapping[str, Value]) -> Self:
        covariates = self._set(self.covariates, values, self.cohort.covariates, "covariate")
        return replace(self, covariates=covariates)

    def with_visit(self, time: float, values: Mapping[str, Value]) -> Self:
        """Add a visit, or change these values of the one at that time. None removes a value."""
        time = self._time(time)
        blank = np.full((1, len(self.cohort.markers)), np.nan)
        before = np.vstack([self.values[_at(self.visit_times, time)], blank])[0]
        row = self._set(before, values, self.cohort.markers, "marker")
        others = self.without_visit(time)
        if np.isnan(row).all():
            return others
        place = np.searchsorted(others.visit_times, time)
        return replace(
            self,
            visit_times=np.insert(others.visit_times, place, time),
            values=np.insert(others.values, place, row, axis=0),
        )

    def with_new_visit(self, time: float, values: Mapping[str, Value]) -> Self:
        """Unlike `with_visit`, this never changes a visit that is there."""
        if _at(self.visit_times, time).any():
            raise DataError(_TAKEN)
        return self.with_visit(time, values)

    def with_visit_moved(self, old: float, new: float) -> Self:
        moved, new = _at(self.visit_times, old), self._time(new)
        if (_at(self.visit_times, new) & ~moved).any():
            raise DataError(_TAKEN)
        times = np.where(moved, new, self.visit_times)
        return replace(self, visit_times=times).keeping(np.argsort(times), slice(None))

    def without_visit(self, time: float) -> Self:
        return self.keeping(~_at(self.visit_times, time), slice(None))

    def with_event(self, time: float, type: str | None = None) -> Self:
        """Where the cohort has several types of event, the type must be given."""
        time, types = self._time(time), self.cohort.event_types
        if type is None and len(types) > 1:
            raise DataError(f"Say which type of event it is: {', '.join(types[:20])}.")
        code = len(types) - 1 if type is None else _position(type, types, "event type")
        if (_at(self.event_times, time) & (self.event_types == code)).any():
            raise DataError("That event is already in the record. Give another time.")
        limits.EVENTS_A_PATIENT.check(len(self.event_times) + 1)
        place = np.searchsorted(self.event_times, time)
        return replace(
            self,
            event_times=np.insert(self.event_times, place, time),
            event_types=np.insert(self.event_types, place, code),
        )

    def without_event(self, time: float, type: str | None = None) -> Self:
        """Remove the event of this type (default: any) at that time."""
        removed = _at(self.event_times, time)
        if type is not None:
            removed &= self.event_types == _position(type, self.cohort.event_types, "event type")
        return self.keeping(slice(None), ~removed)

    def _time(self, time: float) -> float:
        """A record may come before time 0, but not before birth."""
        if self.cohort.description.age_clock:
            return float(as_times(time, "An age")[0])
        if not isinstance(time, Real) or not np.isfinite(time):
            raise DataError("The time of a visit or an event must be a number.")
        return float(time)

    def _set(
        self, row: Floats, values: Mapping[str, Value], names: tuple[str, ...], role: str
    ) -> Floats:
        changed = row.copy()
        for name, value in values.items():
            at = _position(name, names, role)
            changed[at] = self._number(name, value)
        return changed

    def _number(self, column: str, value: Value) -> float:
        if value is None or pd.isna(value):
            return np.nan
        if levels := self.levels(column):
            return _position(level_name(value), levels, f"'{column}' value")
        if isinstance(value, str) or np.isinf(value):
            raise DataError(f"'{column}' must be a number, or None if it is unknown.")
        return value


def as_cohort(cases: Sequence[Case]) -> Cohort:
    """Versions of a record as patients 0, 1, 2, …, who are event-free at any time from entry."""
    like, ids = cases[0].cohort, np.arange(len(cases))

    def joined(field: str) -> Any:
        return np.concatenate([getattr(case, field) for case in cases])

    def keys(field: str) -> dict[str, Any]:
        counts = [len(getattr(case, field)) for case in cases]
        return {"id": ids.repeat(counts), "time": joined(field)}

    covariates = np.stack([case.covariates for case in cases])
    patients = {"id": ids, "time": np.inf, "status": 0}
    if any(entries := [case.entry for case in cases]):
        patients["entry"] = entries
    patients |= _columns(covariates, like.covariates, like.patients)
    visits = keys("visit_times") | _columns(joined("values"), like.markers, like.visits)
    events = keys("event_times")
    if "type" in like.events:
        events |= _columns(joined("event_types")[:, None], ("type",), like.events)
    tables = (pd.DataFrame(columns) for columns in (patients, visits, events))
    return Cohort(next(tables), next(tables), next(tables), like.time_unit, like.description)


def _numbers(table: pd.DataFrame, names: tuple[str, ...]) -> Floats:
    columns = [as_numbers(table[name]) for name in names]
    return np.reshape(columns, (len(names), len(table))).T


def _columns(numbers: Floats, names: tuple[str, ...], like: pd.DataFrame) -> dict[str, Any]:
    """The inverse of `_numbers`."""
    columns: dict[str, Any] = {}
    for name, values in zip(names, numbers.T, strict=True):
        columns[name] = values
        if isinstance(dtype := like[name].dtype, pd.CategoricalDtype):
            codes: Any = np.where(np.isnan(values), -1, values).astype(int)
            columns[name] = pd.Categorical.from_codes(codes, dtype=dtype)
    return columns


def _at(times: Floats, time: float) -> Bools:
    return (times <= just_after(time)) & (time <= just_after(times))


def _position(name: str, offered: tuple[str, ...], role: str) -> int:
    if name not in offered:
        choices = ", ".join(offered[:20]) or "none"
        raise DataError(f"The cohort has no {role} '{name}'. It has: {choices}.")
    return offered.index(name)
