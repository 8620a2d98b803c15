"""Each thing that a model reads from a record, and from when each patient has it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from dynpred_core.arrays import Bools, Floats, Labels, just_after
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.history import Histories
from dynpred_core.models.design.encoding import Design

Role = Literal["covariate", "marker", "events"]


@dataclass(frozen=True, eq=False)
class Input:
    name: str
    label: str
    role: Role
    levels: tuple[str, ...]
    known_from: Floats  # (n,) the time of the first record since entry: 0 by then, inf if none
    values: Floats  # (n,) the latest, or its level's position; NaN if none

    @property
    def key(self) -> str:
        """A type of event may share its name with a column."""
        return f"{self.role} {self.name}"


def inputs_of(design: Design, cohort: Cohort, today: Floats, at_entry: bool) -> Iterator[Input]:
    """As they stood `today` (n,), or at entry for a model that reads no further.

    A column that the cohort lacks is unknown for everyone. A level that is new is at -1.
    """
    rows, entry = np.arange(len(cohort)), cohort.follow_up.entry
    today = entry if at_entry else today
    for each in design.covariates:
        values = np.full(len(cohort), np.nan)
        if each.name in cohort.covariates:
            values = each.lenient(cohort.patients[each.name])
        known_from = np.where(np.isnan(values), np.inf, 0)
        yield Input(each.name, each.label, "covariate", each.levels, known_from, values)
    for marker in {each.name: each for each in (*design.markers, *design.varying)}.values():
        first, values = np.full(len(cohort), np.inf), np.full(len(cohort), np.nan)
        if marker.name in cohort.markers:
            read = marker.lenient(cohort.visits[marker.name].dropna())
            records = cohort.marker_records(marker.name)
            records = replace(records, value=read).until(rows, today)
            first, values = records.first(records.time, np.inf), records.last(records.value, np.nan)
        yield Input(
            marker.name, marker.label, "marker", marker.levels, _since(first, entry), values
        )
    streams = {stream.label: (stream.types, today) for stream in design.events}
    for fact in (fact for fact in design.facts if fact.marker is None):
        label = " or ".join(fact.event_types or [design.recurrent_event])
        streams.setdefault(label, (fact.event_types, entry))
    for label, (types, until) in streams.items():
        events = cohort.event_records(types).until(rows, until)
        known_from = _since(events.first(events.time, np.inf), entry)
        yield Input(label, label, "events", (), known_from, np.full(len(cohort), np.nan))


def unknown_predictors(design: Design, histories: Histories, at_entry: bool) -> Labels:
    """(n,) the covariates and markers that each history has no value for, as "age, bili"."""
    columns = zip(design.covariates, histories.values.T, strict=False)
    lacking = {each.name: np.isnan(values) for each, values in columns}
    until = just_after(histories.entry if at_entry else histories.landmark)
    for marker, records in zip(
        (*design.markers, *design.varying), (*histories.markers, *histories.varying), strict=True
    ):
        lacking[marker.name] = records.first(records.time, np.inf) > until
    return names_by_row(lacking, len(histories))


def names_by_row(marked: dict[str, Bools], count: int) -> Labels:
    names = np.full(count, "", dtype=object)
    for name, rows in marked.items():
        names[rows] += np.where(names[rows] == "", name, f", {name}").astype(object)
    return names


def _since(first: Floats, entry: Floats) -> Floats:
    return np.where(first <= just_after(entry), 0, first - entry)
