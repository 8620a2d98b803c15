"""The covariates, visits and events in the tables. Their `id` is the patient's place for now."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.cohort.units import DAYS_IN, convert
from dynpred_core.errors import DataError
from dynpred_core.reading import words
from dynpred_core.reading.layout import RECURRENT, ROW_TIMES
from dynpred_core.reading.outcomes import LIFETIME, by_patient, one_each, stated
from dynpred_core.reading.sizes import check_shape
from dynpred_core.reading.source import Reading, Source
from dynpred_core.reading.statuses import known_meaning, status_value, status_values
from dynpred_core.reading.values import Values, level_key, levels_in, values_of

Measured = tuple[str, Ints, Floats, Floats]  # a marker's name; by row: patient, time and value


def covariates(reading: Reading) -> dict[str, Any]:
    found: dict[str, Floats] = {}
    for source in reading.sources:
        for part in _parts(source, "covariate"):
            values = _at_entry(source, part.heading, _read(source, part))
            earlier = found.setdefault(part.name, values)
            reading.refuse(abs(earlier - values) > 0, f"two different values of '{part.heading}'")
            found[part.name] = np.fmax(earlier, values)
    for source, heading in reading.columns("birth")[:1]:
        if "age" in map(words.key, found) or (age := _age(source, heading)) is None:
            reading.note(pd.DataFrame({"column": [heading]}), "Columns of births", "not needed")
        else:
            reading.refuse((age < 0) | (age > LIFETIME), "a birth after entry, or ages before it")
            found["age"] = age
    return {name: _as_column(each, reading.layout.levels.get(name)) for name, each in found.items()}


def _age(source: Source, heading: str) -> Floats | None:
    """From a date of birth, the middle of a year of birth, or the time from birth."""
    reading, unit = source.reading, source.own.columns[heading].unit
    birth, year = stated(reading, "birth", raw=True), DAYS_IN["years"]
    if not (source.dated(heading) or (unit in ("", "years") and np.fmin.reduce(birth) > 1850)):
        return np.abs(birth) * convert(1.0, unit or reading.layout.time_unit, "years")
    if reading.entry is None:
        return None
    born = birth if source.dated(heading) else (birth + 0.5 - 1970) * year
    age: Floats = (reading.entry - born) / year
    return age if source.dated(heading) else np.where(age > -0.5, np.fmax(age, 0), age)


def _parts(source: Source, *roles: str) -> list[Values]:
    parts = values_of(source.reading.layout, source.own, source.table)
    return [part for part in parts if part.column.role in roles]


def _read(source: Source, part: Values) -> Floats:
    """A predictor's numbers, or the positions of its levels."""
    layout, name, cells = source.reading.layout, part.name, part.cells
    written, missing = ~cells.blank[cells.codes], "treated as missing"

    def note(rows: Bools, what: str, action: str) -> None:
        source.note(part.rows[rows], part.heading, f"{what} in {name}", action)

    if cells.is_number.any() and cells.bracketed.sum() >= 3:
        raise DataError(
            f"'{name}' has numbers in brackets, which may be negative. Write them with a "
            "minus sign, or with no brackets."
        )
    if levels := layout.levels.get(name):
        place, texts = {level_key(k): at for at, k in enumerate(levels)}, cells.texts.to_pylist()
        places = np.array([place.get(level_key(k), np.nan) for k in texts], float)[cells.codes]
        respelt = ~np.isnan(places) & ~np.isin(texts, levels)[cells.codes]
        note(np.isnan(places) & written, "Words for a missing value", missing)
        note(respelt, "Other spellings of a level", "read as that level")
        return places
    numbers, typed = part.numbers(layout), part.numbers(replace(layout, codes={}, convert={}))
    below = cells.undetected[cells.codes] & (name in layout.lowest)
    note(np.isnan(typed) & written & ~below, "Text among the numbers", missing)
    note(cells.at_limit[cells.codes], "Values beyond a limit", "the limit is used")
    note(below, "Results too low to measure", "the lowest value is used")
    note(np.isnan(numbers) & ~np.isnan(typed), "Codes for a missing value", missing)
    note(np.abs(numbers - typed) > 0, "Values in another unit", "converted")
    return np.where(below, layout.lowest.get(name, np.nan), numbers)


def _as_column(values: Any, levels: tuple[str, ...] | None) -> Any:
    """Numbers as they are, or positions as their levels."""
    if not levels:
        return values
    return pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(int), pd.Index(levels))


def _at_entry(source: Source, heading: str, values: Floats) -> Floats:
    timed = source.own.having("stop", "visit_time", "marker_time")
    if not (timed and np.less(*by_patient(source, values)).any()):
        return one_each(source, heading, values)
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
    return pd.DataFrame({k: _as_column(each, levels.get(str(k))) for k, each in table.items()})


def _visit_parts(source: Source) -> Iterator[pd.DataFrame]:
    own, layout = source.own, source.reading.layout
    timed, by_row = own.having("visit_time", "start", "marker_time"), {}
    unnamed = np.full(len(source.table), bool(own.having("test_name")))
    measured: list[Measured] = []
    for part in _parts(source, "marker", "test_value"):
        at, rows = part.column.at, part.rows
        if at is None and part.column.role == "marker":
            by_row[part.name] = _read(source, part)
            continue
        if at is None or isinstance(at, str):
            time = _visit_times(source, at or timed[0], rows)
        else:
            time = source.in_cohort_unit(np.full(len(rows), at), part.column.unit)
        unnamed[rows] = False
        measured.append((part.name, source.owner[rows], time, _read(source, part)))
    if by_row:
        time = _visit_times(source, timed[0], np.arange(len(source.table)))
        yield pd.DataFrame({"id": source.owner, "time": time} | by_row)
    source.note(unnamed, None, "Results with no test name", "set aside")
    if own.having("test_name"):  # a known test that nobody has had this time is still a marker
        columns = {each.name or heading for _, heading, each in layout.columns()}
        none = np.empty(0, dtype=int), np.empty(0), np.empty(0)
        measured += [(name, *none) for name in layout.levels if name not in columns]
    if measured:
        yield _pivoted(source, measured)


def _visit_times(source: Source, heading: str, rows: Ints) -> Floats:
    """Where entry has no time of day, the first result of that day is the one at entry."""
    time, entry, owner = source.times(heading)[rows], source.reading.entry, source.owner[rows]
    if entry is not None and source.dated(heading):
        day = convert(1.0, "days", source.reading.layout.time_unit)
        that_day = pd.Series(time).where((entry[owner] % 1 == 0) & (time >= 0) & (time < day))
        moved = (time == that_day.groupby(owner).transform("min").to_numpy()) & (time > 0)
        source.note(rows[moved], heading, "First results on the day of entry", "placed at entry")
        time[moved] = 0
    return time


def _pivoted(source: Source, measured: list[Measured]) -> pd.DataFrame:
    """A row for each patient and time. A second value at one time gets a row of its own."""
    names = pd.Index(dict.fromkeys(name for name, *_ in measured))
    long = pd.concat(
        pd.DataFrame({"id": owner, "time": time, "marker": names.get_loc(name), "value": value})
        for name, owner, time, value in measured
    ).dropna(subset="value")
    again, long = long[repeated := long.duplicated().to_numpy()], long[~repeated]
    shown = again.assign(
        id=source.reading.ids[again["id"]], marker=names[again["marker"].to_numpy()]
    )
    source.reading.note(shown, "Repeated results", "dropped")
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
    parts = [(each.table, part) for each in reading.sources for part in _event_parts(each)]
    if any("type" in part for _, part in parts) or len({table for table, _ in parts}) > 1:
        for table, part in parts:
            types = part.get("type", pd.Series(table.instrument or table.name, part.index))
            part["type"] = types.replace(reading.layout.rename)
    filled = [part for _, part in parts if len(part)] or [part for _, part in parts]
    return pd.concat(filled, ignore_index=True) if parts else None


def _event_parts(source: Source) -> Iterator[pd.DataFrame]:
    own, columns = source.own, source.own.columns
    flags = [name for name in own.having("status") if RECURRENT in columns[name].meanings.values()]
    if flags and not own.having(*ROW_TIMES):
        raise DataError(
            f"'{flags[0]}' marks events, but its rows have no time. Choose a stop time."
        )
    for heading in flags:
        rows = source.meanings(heading, {RECURRENT: 1}) == 1
        part = _events_at(source, own.having(*ROW_TIMES)[0], rows)
        if list(columns[heading].meanings.values()).count(RECURRENT) > 1:
            part["type"] = list(map(status_value, source.table.columns[heading].shown(rows)))
        yield part.assign(type=heading) if len(flags) > 1 and "type" not in part else part
    flagged = {columns[name].at: name for name in own.having("event_flag")}
    for heading in () if flags and source.lists_events else own.having("event_time"):
        rows = ~np.isnan(source.times(heading)) | source.lists_events
        if heading in flagged:
            rows = source.meanings(flagged[heading], {RECURRENT: 1}) == 1
        part, name = _events_at(source, heading, rows), columns[heading].name
        yield part.assign(type=name).drop_duplicates() if name else _typed(source, part, rows)


def _events_at(source: Source, heading: str, rows: Bools) -> pd.DataFrame:
    return pd.DataFrame({"id": source.owner[rows], "time": source.times(heading)[rows]})


def _typed(source: Source, part: pd.DataFrame, rows: Bools) -> pd.DataFrame:
    for cells in (source.table.columns[name] for name in source.own.having("event_type")[:1]):
        spelling = {level_key(level): level for level in levels_in(cells)}
        types = np.array([spelling.get(level_key(k)) for k in cells.texts.to_pylist()], object)
        ends = np.array(list(map(known_meaning, status_values(cells))), object)[cells.codes]
        final = rows & ((ends == "death") | (ends == "censored"))
        source.note(final, None, "Ends of follow-up among the recurrent events", "set aside")
        source.reading.dead_by_events[source.owner[final & (ends == "death")]] = True
        part = part.assign(type=types[cells.codes[rows]])[~final[rows]].copy()
    return part
