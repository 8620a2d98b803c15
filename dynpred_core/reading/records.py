"""The covariates, visits and events in the tables. Their `id` is the patient's place for now."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, Ints
from dynpred_core.cohort.units import DAYS_IN
from dynpred_core.errors import DataError
from dynpred_core.reading import words
from dynpred_core.reading.layout import RECURRENT, ROW_TIMES
from dynpred_core.reading.levels import level_key, levels_in
from dynpred_core.reading.outcomes import by_patient, meanings_by_row, one_each
from dynpred_core.reading.settle import marker_name, tests_in
from dynpred_core.reading.sizes import check_shape
from dynpred_core.reading.source import Reading, Source, as_column
from dynpred_core.reading.statuses import known_meaning, status_value

Measured = tuple[str, Ints, Floats, Floats]  # a marker's name; by row: patient, time and value


def covariates(reading: Reading) -> dict[str, Any]:
    found: dict[str, Floats] = {}
    for source, heading in reading.columns("covariate"):
        name = source.own.columns[heading].name or heading
        values = _at_entry(source, heading, source.values(heading, name))
        earlier = found.get(name, values)
        fault = (
            f"has different values of '{heading}' in two tables. Correct one, or ignore one column"
        )
        reading.refuse(np.abs(earlier - values) > 0, fault)
        found[name] = np.fmax(earlier, values)
    columns = reading.columns("birth")
    if columns and reading.entry is not None and "age" not in map(words.key, found):
        births = [one_each(each, heading, each.days(heading)) for each, heading in columns]
        found["age"] = (reading.entry - np.fmin.reduce(births)) / DAYS_IN["years"]
        reading.refuse(found["age"] < 0, "was born after entry. Write years with four digits")
    return {name: as_column(each, reading.layout.levels.get(name)) for name, each in found.items()}


def _at_entry(source: Source, heading: str, values: Floats) -> Floats:
    timed = source.own.having("stop", "visit_time")
    if not timed:
        return one_each(source, heading, values)
    lowest, highest = by_patient(source, values)
    if not (changes := lowest < highest).any():
        return lowest
    what = f"Patients whose {heading} changes"
    source.reading.note_patients(changes, what, "the earliest value is used")
    time = np.where(np.isnan(values), np.nan, np.nan_to_num(source.times(timed[0]), nan=np.inf))
    earliest = time == by_patient(source, time)[0][source.owner]
    return by_patient(source, np.where(earliest, values, np.nan))[0]


def visits(reading: Reading) -> pd.DataFrame | None:
    parts = [part for source in reading.sources for part in _visit_parts(source)]
    if not parts:
        return None
    check_shape(sum(map(len, parts)), len({name for part in parts for name in part}))
    table = pd.concat(parts, ignore_index=True)
    for name in table.columns[2:]:
        table[name] = as_column(table[name].to_numpy(), reading.layout.levels.get(name))
    return table


def _visit_parts(source: Source) -> Iterator[pd.DataFrame]:
    own, timed = source.own, source.own.having("visit_time", "start")
    by_row = {
        own.columns[k].name or k: k for k in own.having("marker") if own.columns[k].at is None
    }
    if by_row:
        values = {name: source.values(heading, name) for name, heading in by_row.items()}
        yield pd.DataFrame({"id": source.owner, "time": source.times(timed[0])} | values)
    if measured := [*_wide(source), *_tests(source)]:
        yield _pivoted(source, measured)


def _wide(source: Source) -> Iterator[Measured]:
    for heading in source.own.having("marker"):
        column = source.own.columns[heading]
        if column.at is None:
            continue
        if not isinstance(column.at, str):
            time = source.in_cohort_unit(np.full(len(source.table), column.at), column.unit)
        elif column.at in source.table.columns:
            time = source.times(column.at, column.unit)
        else:
            raise DataError(
                f"'{heading}' takes its time from '{column.at}', which is missing. Restore it."
            )
        name = column.name or heading
        yield name, source.owner, time, source.values(heading, name)


def _tests(source: Source) -> Iterator[Measured]:
    own, layout = source.own, source.reading.layout
    names, unnamed = set(), np.ones(len(source.table), dtype=bool)
    for test, rows in tests_in(source.table, own):
        unnamed[rows] = False
        names.add(name := marker_name(test, layout))
        time = source.times(own.having("visit_time", "start")[0])[rows]
        yield name, source.owner[rows], time, source.values(own.having("test_value")[0], name, rows)
    if own.having("test_name"):
        source.note(unnamed, None, "Results with no test name", "set aside")
        # A known test that nobody has had this time is still a marker.
        columns = {each.name or heading for _, heading, each in layout.columns()}
        for name in (name for name in layout.levels if name not in names | columns):
            yield name, np.empty(0, dtype=int), np.empty(0), np.empty(0)


def _pivoted(source: Source, measured: list[Measured]) -> pd.DataFrame:
    """A row for each patient and time. A second value at one time gets a row of its own."""
    names = list(dict.fromkeys(name for name, *_ in measured))
    long = pd.concat(
        pd.DataFrame({"id": owner, "time": time, "marker": names.index(name), "value": value})
        for name, owner, time, value in measured
    ).dropna(subset="value")
    repeated = long.duplicated().to_numpy()
    shown = long[repeated].assign(
        id=lambda rows: source.reading.ids[rows["id"]],
        marker=lambda rows: np.take(names, rows["marker"]),
    )
    source.reading.note(shown, "Repeated results", "dropped")
    long = long[~repeated]
    turn = long.groupby(["id", "time", "marker"], dropna=False, sort=False).cumcount().to_numpy()
    row = long.assign(turn=turn).groupby(["id", "time", "turn"], dropna=False, sort=False).ngroup()
    first = long[~row.duplicated().to_numpy()]
    check_shape(len(first), len(names))
    values = np.full((len(first), len(names)), np.nan)
    values[pd.factorize(row)[0], long["marker"]] = long["value"]
    keys = {"id": first["id"].to_numpy(), "time": first["time"].to_numpy()}
    return pd.DataFrame(keys | dict(zip(names, values.T, strict=True)))


def events(reading: Reading) -> pd.DataFrame | None:
    """With several tables of events and no types, each table's name is its events' type."""
    parts = [(source, part) for source in reading.sources for part in _event_parts(source)]
    if not parts:
        return None
    several = len({source for source, _ in parts}) > 1
    named = [
        part.assign(type=source.table.instrument or source.table.name)
        if several and "type" not in part
        else part
        for source, part in parts
    ]
    return pd.concat([part for part in named if len(part)] or named, ignore_index=True)


def _event_parts(source: Source) -> Iterator[pd.DataFrame]:
    own = source.own
    flags = [k for k in own.having("status") if RECURRENT in own.columns[k].meanings.values()]
    if flags and not own.having(*ROW_TIMES):
        raise DataError(
            f"'{flags[0]}' marks recurrent events, but its rows have no time. Choose a stop time."
        )
    for heading in flags:
        rows = np.flatnonzero(meanings_by_row(source, heading, {RECURRENT: 1}) == 1)
        part = _events_at(source, own.having(*ROW_TIMES)[0], rows)
        if list(own.columns[heading].meanings.values()).count(RECURRENT) > 1:
            part["type"] = list(map(status_value, source.table.columns[heading].shown(rows)))
        yield part.assign(type=heading) if len(flags) > 1 and "type" not in part else part
    for heading in () if flags else own.having("event_time"):
        listed = len(own.having("event_time")) == 1 and not own.having("status", "follow_up")
        rows = np.flatnonzero(listed | ~np.isnan(source.times(heading)))
        yield _typed_events(source, _events_at(source, heading, rows), rows)


def _events_at(source: Source, heading: str, rows: Ints) -> pd.DataFrame:
    return pd.DataFrame({"id": source.owner[rows], "time": source.times(heading)[rows]})


def _typed_events(source: Source, part: pd.DataFrame, rows: Ints) -> pd.DataFrame:
    for heading in source.own.having("event_type")[:1]:
        cells = source.table.columns[heading].take(rows)
        spelling = {level_key(level): level for level in levels_in(cells)}
        texts = cells.texts.to_pylist()
        types = np.array([spelling.get(level_key(text)) for text in texts], dtype=object)
        ends = [known_meaning(status_value(text)) in ("death", "censored") for text in texts]
        final = np.array(ends, dtype=bool)[cells.codes]
        source.note(rows[final], None, "Ends of follow-up among the recurrent events", "set aside")
        part = part.assign(type=types[cells.codes])[~final]
    return part
