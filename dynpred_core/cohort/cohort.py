"""A cohort: patients, their visits and their recurrent events."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats, Ints, Labels, just_after
from dynpred_core.cohort.causes import cause_code
from dynpred_core.cohort.follow_up import FollowUp
from dynpred_core.cohort.history import Records
from dynpred_core.cohort.tidy import FOLLOW_UP_COLUMNS, Repair, tidy_tables
from dynpred_core.cohort.units import known_unit
from dynpred_core.errors import DataError


@dataclass(frozen=True)
class Description:
    """What a cohort's numbers mean, for people and for the default choice of predictors."""

    title: str = "Your cohort"
    causes: dict[int, str] = field(default_factory=dict)  # nouns: {1: "death", 2: "transplant"}
    recurrent_event: str = "event"  # a noun: "hospital admission"
    labels: dict[str, str] = field(default_factory=dict)  # by column: {"bili": "Bilirubin"}
    units: dict[str, str] = field(default_factory=dict)  # by column: {"bili": "mg/dl"}
    avoid: dict[str, str] = field(default_factory=dict)  # never a default predictor, and why
    credit: str = ""
    simulated: bool = False
    layout: str = ""  # the JSON of the `Layout` that read the files
    age_clock: bool = False  # time is the patient's age
    censored_causes: tuple[str, ...] = ()  # those that `Cohort.censor` turned into censoring
    ending_types: tuple[str, ...] = ()  # the events that `Cohort.ending_at` turned into causes

    def label(self, column: str, *, unit: bool = True) -> str:
        name = self.labels.get(column, column)
        return f"{name} ({self.units[column]})" if unit and column in self.units else name

    def outcome(self, cause: int | None = None) -> str:
        """The name of one cause, or of the first event of any: "death or transplant"."""
        if cause is None:
            return " or ".join(self.causes.values()) or "the event"
        return self.causes.get(cause, f"cause {cause}")


@dataclass(frozen=True, eq=False, repr=False)
class Cohort:
    """Three tidy tables. Build one with `from_tables`, `read_cohort` or `example`.

    Visits and events are sorted by their patient's position in `patients`, then by time.
    """

    patients: pd.DataFrame
    visits: pd.DataFrame
    events: pd.DataFrame
    time_unit: str
    description: Description
    repairs: tuple[Repair, ...] = ()

    @classmethod
    def from_tables(
        cls,
        patients: pd.DataFrame,
        visits: pd.DataFrame | None = None,
        events: pd.DataFrame | None = None,
        time_unit: str = "years",
        description: Description | None = None,
    ) -> Self:
        """Check and tidy copies of the tables. Every change is listed in `repairs`."""
        patients, visits, events, repairs = tidy_tables(patients, visits, events)
        description = description or Description()
        codes = sorted({*np.unique(patients["status"]).tolist(), *description.causes} - {0})
        causes = {
            code: description.causes.get(code, f"cause {code}" if len(codes) > 1 else "the event")
            for code in codes
        }
        description = replace(description, causes=causes)
        return cls(patients, visits, events, known_unit(time_unit), description, repairs)

    def __len__(self) -> int:
        return len(self.patients)

    def __repr__(self) -> str:
        return (
            f"Cohort({len(self):,} patients, {len(self.visits):,} visits, "
            f"{len(self.events):,} recurrent events, in {self.time_unit})"
        )

    @property
    def ids(self) -> Labels:
        return self.patients["id"].to_numpy()

    @property
    def time(self) -> Floats:
        return self.patients["time"].to_numpy()

    @property
    def status(self) -> Ints:
        return self.patients["status"].to_numpy()

    @cached_property
    def covariates(self) -> tuple[str, ...]:
        return tuple(name for name in self.patients.columns[1:] if name not in FOLLOW_UP_COLUMNS)

    @cached_property
    def markers(self) -> tuple[str, ...]:
        return tuple(self.visits.columns[2:])

    @property
    def event_types(self) -> tuple[str, ...]:
        return tuple(self.events["type"].cat.categories) if "type" in self.events else ()

    def rows_of(self, ids: Iterable[Any]) -> Ints:
        """The positions of patients in `patients`."""
        wanted = pd.Index(ids if isinstance(ids, pd.Index | pd.Series | np.ndarray) else list(ids))
        rows = self._index.get_indexer(wanted)
        if (rows < 0).any():
            raise DataError(f"Patient {wanted[rows < 0].tolist()[0]!r} is not in the cohort.")
        return rows

    def subset(self, ids: Iterable[Any]) -> Self:
        """These patients alone, in the cohort's order."""
        chosen = np.zeros(len(self), dtype=bool)
        chosen[self.rows_of(ids)] = True
        return self.where(chosen)

    def where(self, chosen: Bools) -> Self:
        """The patients whose entry in `chosen` is true."""
        return replace(
            self,
            patients=self.patients[chosen].reset_index(drop=True),
            visits=self.visits[chosen[self.visit_owner]].reset_index(drop=True),
            events=self.events[chosen[self.event_owner]].reset_index(drop=True),
            repairs=(),
        )

    def censor(self, causes: Iterable[int | str]) -> Self:
        """The cohort with these causes treated as the end of follow-up, not as events."""
        named = self.description.causes
        censored = [cause_code(each, named) if isinstance(each, str) else each for each in causes]
        status = np.where(self.patients["status"].isin(censored), 0, self.status)
        kept = {k: name for k, name in named.items() if k not in censored}
        gone = (*self.description.censored_causes, *(named[k] for k in named if k not in kept))
        return replace(
            self,
            patients=self.patients.assign(status=status),
            description=replace(self.description, causes=kept, censored_causes=gone),
        )

    def ending_at(self, types: Iterable[str]) -> Self:
        """The cohort whose follow-up ends at the first event of these types, each a new cause.

        An event on the day of an old outcome comes first. Those who had one by entry are left out.
        """
        chosen = [types] if isinstance(types, str) else list(dict.fromkeys(types))
        offered = self.event_types or (self.description.recurrent_event,) * bool(len(self.events))
        if not chosen or not set(chosen) <= set(offered):
            raise DataError(f"Choose event types to end at from: {', '.join(offered) or 'none'}.")
        time, status, causes = self.time.copy(), self.status.copy(), dict(self.description.causes)
        for name in chosen:
            if name not in causes.values():
                causes[max(causes, default=0) + 1] = name
        codes = {name: code for code, name in causes.items()}
        for name in reversed(chosen):
            records = self.event_records((name,) if self.event_types else None)
            first = records.first(records.time, np.inf)
            status[first <= time], time = codes[name], np.minimum(time, first)
        ending = (*self.description.ending_types, *chosen)
        events = self.events.iloc[:0]
        if self.event_types:
            earlier = self.events["time"] <= time[self.event_owner]
            events = self.events[earlier & ~self.events["type"].isin(chosen)]
            events = events.assign(type=events["type"].cat.remove_categories(chosen))
        ended = replace(
            self,
            patients=self.patients.assign(time=time, status=status),
            visits=self.visits[self.visits["time"] <= time[self.visit_owner]],
            events=events,
            description=replace(self.description, causes=causes, ending_types=ending),
        )
        changed = (status != self.status) | (time < self.time)
        before = changed & (time <= just_after(self.follow_up.entry))
        gone = Repair("Patients with such an event by entry", "left out", self.patients[before])
        return replace(ended.where(~before), repairs=self.repairs + (gone,) * bool(before.any()))

    def unended(self, types: tuple[str, ...]) -> tuple[str, ...]:
        """This cohort's names for those of another's `ending_types` that are still events here."""
        if "type" in self.events:
            return tuple(name for name in types if name in self.event_types)
        return (self.description.recurrent_event,) * bool(types and len(self.events))

    def ending_like(self, types: tuple[str, ...]) -> Self:
        """The cohort ended as one with these `ending_types` was."""
        return self.ending_at(unended) if (unended := self.unended(types)) else self

    def marker_records(self, name: str) -> Records:
        """A marker's measured values; for a category, the positions of its levels."""
        if name not in self._marker_records:
            values = as_numbers(self.visits[name])
            measured = np.flatnonzero(~np.isnan(values))
            counts = np.bincount(self.visit_owner[measured], minlength=len(self))
            times = self.visits["time"].to_numpy()[measured]
            self._marker_records[name] = Records(counts, times, values[measured])
        return self._marker_records[name]

    def event_records(self, types: tuple[str, ...] | None = None) -> Records:
        """Recurrent events of the given types (default: all). Those at one moment count once."""
        owner, time = self.event_owner, self.events["time"].to_numpy()
        if types is not None and len(time):
            if not self.event_types:
                raise DataError("An event type was chosen, but the events have no 'type' column.")
            chosen = self.events["type"].isin(types).to_numpy()
            owner, time = owner[chosen], time[chosen]
        new = (np.diff(owner, prepend=-1) > 0) | (np.diff(time, prepend=-np.inf) > 0)
        return Records(np.bincount(owner[new], minlength=len(self)), time[new], np.ones(new.sum()))

    @cached_property
    def content_order(self) -> Ints:
        """Patients sorted by status, follow-up and then their data, never by id or row.

        Folds and resamples are dealt in this order, so that relabelling changes no result.
        """
        keys: list[Floats | Ints] = [self.status, self.time, self.follow_up.entry]
        keys += [as_numbers(self.patients[name]) for name in sorted(self.covariates)]
        for records in (self.event_records(), *map(self.marker_records, sorted(self.markers))):
            keys += [records.counts, records.last(records.time, 0), records.last(records.value, 0)]
        return np.lexsort([*keys, self.follow_up.weight][::-1])

    @cached_property
    def follow_up(self) -> FollowUp:
        """On the cohort's clock, with status codes as causes, and the sampling weights."""
        entry, weight = (
            self.patients[name].to_numpy() if name in self.patients else np.full(len(self), usual)
            for name, usual in (("entry", 0.0), ("sampling_weight", 1.0))
        )
        return FollowUp(entry, self.time, self.status, weight)

    @cached_property
    def visit_owner(self) -> Ints:
        """The position in `patients` of each visit's patient."""
        return self.rows_of(self.visits["id"])

    @cached_property
    def event_owner(self) -> Ints:
        """The position in `patients` of each event's patient."""
        return self.rows_of(self.events["id"])

    @cached_property
    def _marker_records(self) -> dict[str, Records]:
        return {}

    @cached_property
    def _index(self) -> "pd.Index[Any]":
        return pd.Index(self.ids)


def levels_of(column: "pd.Series[Any]") -> tuple[str, ...]:
    """A category's levels in order; empty for a numeric column."""
    dtype = column.dtype
    return tuple(dtype.categories) if isinstance(dtype, pd.CategoricalDtype) else ()


def as_numbers(column: "pd.Series[Any]") -> Floats:
    """A column's values, or the positions of its levels; NaN where missing."""
    if isinstance(column.array, pd.Categorical):
        return np.where(column.array.codes < 0, np.nan, column.array.codes.astype(float))
    return column.to_numpy(dtype=float)


Landmarks = float | Mapping[Any, float] | pd.Series | pd.DataFrame


def check_cohort(given: object) -> None:
    if not isinstance(given, Cohort):
        raise DataError("This needs a Cohort: build one with read_cohort or Cohort.from_tables.")


def landmark_rows(cohort: Cohort, landmark: Landmarks) -> tuple[Ints, Floats]:
    """The patients who have entered and are event-free at their landmarks, and those landmarks."""
    check_cohort(cohort)
    rows: Ints
    if isinstance(landmark, pd.DataFrame):
        if not {"id", "landmark"} <= set(landmark.columns):
            raise DataError("A table of landmarks needs the columns 'id' and 'landmark'.")
        rows, given = cohort.rows_of(landmark["id"]), landmark["landmark"].to_numpy()
    elif isinstance(landmark, pd.Series | Mapping):
        by_id = pd.Series(landmark)
        rows, given = cohort.rows_of(by_id.index), by_id.to_numpy()
    elif np.ndim(landmark) == 0:
        rows, given = np.arange(len(cohort)), np.full(len(cohort), landmark)
    else:
        raise DataError("Give one landmark, a Series by id, or a table of id and landmark.")
    times = as_times(given, "The landmark")
    at_risk = cohort.follow_up.take(rows).at_risk(times)
    return rows[at_risk], times[at_risk]


def as_times(given: Any, what: str) -> Floats:
    """One or more times from a caller, as a flat array."""
    flat = np.ravel(given)
    times = np.asarray(pd.to_numeric(flat, errors="coerce"), dtype=float)
    # A date or a duration would turn into nanoseconds.
    if flat.dtype.kind in "mM" or not (np.isfinite(times) & (times >= 0)).all():
        raise DataError(f"{what} must be a number, zero or more.")
    return times
