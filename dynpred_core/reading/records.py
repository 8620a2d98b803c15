"""The covariates, visits and events in the tables. Their `id` is the patient's place for now."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, Ints
from dynpred_core.cohort.units import DAYS_IN, convert
from dynpred_core.errors import DataError
from dynpred_core.reading import words
from dynpred_core.reading.layout import RECURRENT, ROW_TIMES
from dynpred_core.reading.levels import level_key, levels_in
from dynpred_core.reading.outcomes import LIFETIME, by_patient, one_each, stated
from dynpred_core.reading.sizes import check_shape
from dynpred_core.reading.source import Reading, Source
from dynpred_core.reading.statuses import known_meaning, status_value
from dynpred_core.reading.values import Values, values_of

Measured = tuple[str, Ints, Floats, Floats]  # a marker's name; by row: patient, time and value


def covariates(reading: Reading) -> dict[str, Any]:
    found: dict[str, Floats] = {}
    for source in reading.sources:
        for part in _parts(source, "covariate"):
            values = _at_entry(source, part.heading, source.values(part))
            earlier = found.get(part.name, values)
            fault = f"has different values of '{part.heading}' in two tables"
            reading.refuse(np.abs(earlier - values) > 0, "two values", fault)
            found[part.name] = np.fmax(earlier, values)
    for source, heading in reading.columns("birth")[:1]:
        birth, unit = stated(reading, "birth", raw=True), source.own.columns[heading].unit
        if calendar := not source.dated(heading) and np.fmin.reduce(birth) > 1850:
            birth = (birth + 0.5 - 1970) * DAYS_IN["years"]  # in the middle of that year
        if "age" in map(words.key, found) or (
            reading.entry is None and (calendar or source.dated(heading))
        ):
            source.note(np.arange(1), heading, f"Births in {heading}", "not used")
            continue
        days = (
            reading.entry - birth
            if calendar or source.dated(heading)
            else np.abs(birth) * DAYS_IN[unit or reading.layout.time_unit]
        )
        found["age"] = age = days / DAYS_IN["years"]
        age[(age < 0) & (age > -0.5 * calendar)] = 0
        reading.refuse(
            (age < 0) | (age > LIFETIME),
            "an impossible age",
            "was born after entry, or a lifetime before it",
        )
    return {name: _as_column(each, reading.layout.levels.get(name)) for name, each in found.items()}


def _parts(source: Source, *roles: str) -> Iterator[Values]:
    parts = values_of(source.reading.layout, source.own, source.table)
    return (part for part in parts if part.column.role in roles)


def _as_column(values: Floats, levels: tuple[str, ...] | None) -> Any:
    """Numbers as they are, or positions as their levels."""
    codes: Any = np.nan_to_num(values, nan=-1).astype(int) if levels else None
    return pd.Categorical.from_codes(codes, pd.Index(levels)) if levels else values


def _at_entry(source: Source, heading: str, values: Floats) -> Floats:
    lowest, highest = by_patient(source, values)
    if not (timed := source.own.having("stop", "visit_time", "marker_time")):
        return one_each(source, heading, values)
    if not (lowest < highest).any():
        return lowest
    time = np.where(np.isnan(values), np.nan, np.nan_to_num(source.times(timed[0]), nan=np.inf))
    earliest = time == by_patient(source, time)[0][source.owner]
    first = by_patient(source, np.where(earliest, values, np.nan))[0]
    what = f"Values of {heading} that differ from the patient's first"
    source.note(np.abs(values - first[source.owner]) > 0, heading, what, "the first is used")
    return first


def visits(reading: Reading) -> pd.DataFrame | None:
    parts = [part for source in reading.sources for part in _visit_parts(source)]
    if not parts:
        return None
    check_shape(sum(map(len, parts)), len({name for part in parts for name in part}))
    table, levels = pd.concat(parts, ignore_index=True), reading.layout.levels
    return pd.DataFrame(
        {k: _as_column(each.to_numpy(), levels.get(str(k))) for k, each in table.items()}
    )


def _visit_parts(source: Source) -> Iterator[pd.DataFrame]:
    own, layout = source.own, source.reading.layout
    timed, by_row = own.having("visit_time", "start", "marker_time"), {}
    measured: list[Measured] = []
    for part in _parts(source, "marker", "test_value"):
        at, rows = part.column.at, part.rows
        if at is None and part.column.role == "marker":
            by_row[part.name] = source.values(part)
            continue
        if isinstance(at, str) and at not in own.columns:
            raise DataError(
                f"'{part.heading}' takes its time from '{at}', which is missing. Restore it."
            )
        if at is None or isinstance(at, str):
            time = _visit_times(source, at or timed[0], rows)
        else:
            time = source.in_cohort_unit(np.full(len(rows), at), part.column.unit)
        measured.append((part.name, source.owner[rows], time, source.values(part)))
    if by_row:
        time = _visit_times(source, timed[0], np.arange(len(source.table)))
        yield pd.DataFrame({"id": source.owner, "time": time} | by_row)
    for heading in own.having("test_name")[:1]:
        unnamed = np.ones(len(source.table), dtype=bool)
        for part in _parts(source, "test_value"):
            unnamed[part.rows] = False
        source.note(unnamed, heading, "Results with no test name", "set aside")
        # A known test that nobody has had this time is still a marker.
        columns = {each.name or k for _, k, each in layout.columns()}
        none = np.empty(0, dtype=int), np.empty(0), np.empty(0)
        measured += [(name, *none) for name in layout.levels if name not in columns]
    if measured:
        yield _pivoted(source, measured)


def _visit_times(source: Source, heading: str, rows: Ints) -> Floats:
    """Where entry has no time of day, the first result of that day is the one at entry."""
    time, entry, owner = source.times(heading)[rows], source.reading.entry, source.owner[rows]
    if entry is not None and source.dated(heading):
        day = convert(1.0, "days", source.reading.layout.time_unit)
        if (time[that_day := (entry[owner] % 1 == 0) & (time >= 0) & (time < day)] > 0).any():
            first = pd.Series(time).where(that_day).groupby(owner).transform("min").to_numpy()
            moved = (time == first) & (time > 0)
            source.note(
                rows[moved], heading, "First results on the day of entry", "placed at entry"
            )
            time[moved] = 0
    return time


def _pivoted(source: Source, measured: list[Measured]) -> pd.DataFrame:
    """A row for each patient and time. A second value at one time gets a row of its own."""
    names = {name: k for k, name in enumerate(dict.fromkeys(name for name, *_ in measured))}
    long = pd.concat(
        pd.DataFrame({"id": owner, "time": time, "marker": names[name], "value": value})
        for name, owner, time, value in measured
    ).dropna(subset="value")
    repeated = long.duplicated().to_numpy()
    shown = long[repeated].assign(
        id=lambda rows: source.reading.ids[rows["id"]],
        marker=lambda rows: np.take(list(names), rows["marker"]),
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
    """Beside other events, those with no type of their own take their table's name."""
    parts = [(source, part) for source in reading.sources for part in _event_parts(source)]
    if not parts:
        return None
    several = any("type" in part for _, part in parts) or len({each for each, _ in parts}) > 1
    named = [
        part.assign(type=source.table.instrument or source.table.name)
        if several and "type" not in part
        else part
        for source, part in parts
    ]
    table = pd.concat([part for part in named if len(part)] or named, ignore_index=True)
    return (
        table.assign(type=table["type"].replace(reading.layout.rename))
        if "type" in table
        else table
    )


def _event_parts(source: Source) -> Iterator[pd.DataFrame]:
    own = source.own
    flags = [k for k in own.having("status") if RECURRENT in own.columns[k].meanings.values()]
    if flags and not own.having(*ROW_TIMES):
        raise DataError(
            f"'{flags[0]}' marks recurrent events, but its rows have no time. Choose a stop time."
        )
    for heading in flags:
        rows = np.flatnonzero(source.meanings(heading, {RECURRENT: 1}) == 1)
        part = _events_at(source, own.having(*ROW_TIMES)[0], rows)
        if list(own.columns[heading].meanings.values()).count(RECURRENT) > 1:
            part["type"] = list(map(status_value, source.table.columns[heading].shown(rows)))
        yield part.assign(type=heading) if len(flags) > 1 and "type" not in part else part
    flagged = {own.columns[name].at: name for name in own.having("event_flag")}
    for heading in () if flags and source.lists_events else own.having("event_time"):
        happened = ~np.isnan(source.times(heading)) | source.lists_events
        if heading in flagged:
            happened = source.meanings(flagged[heading], {RECURRENT: 1}) == 1
        rows = np.flatnonzero(happened)
        part, name = _events_at(source, heading, rows), own.columns[heading].name
        yield (
            part.assign(type=name).drop_duplicates() if name else _typed_events(source, part, rows)
        )


def _events_at(source: Source, heading: str, rows: Ints) -> pd.DataFrame:
    return pd.DataFrame({"id": source.owner[rows], "time": source.times(heading)[rows]})


def _typed_events(source: Source, part: pd.DataFrame, rows: Ints) -> pd.DataFrame:
    for heading in source.own.having("event_type")[:1]:
        cells = source.table.columns[heading].take(rows)
        spelling = {level_key(level): level for level in levels_in(cells)}
        texts = cells.texts.to_pylist()
        types = np.array([spelling.get(level_key(text)) for text in texts], dtype=object)
        ends = np.array([known_meaning(status_value(text)) for text in texts], dtype=object)[
            cells.codes
        ]
        final = (ends == "death") | (ends == "censored")
        source.note(rows[final], None, "Ends of follow-up among the recurrent events", "set aside")
        source.reading.listed_dead[source.owner[rows[ends == "death"]]] = True
        part = part.assign(type=types[cells.codes])[~final]
    return part
