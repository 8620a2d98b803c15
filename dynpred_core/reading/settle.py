"""Fills in what a layout leaves to the values: meanings, levels, units and ways of writing.

What the layout already says stays. What the values cannot settle is marked as open.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.cohort.tidy import RESERVED_MARKER_NAMES
from dynpred_core.cohort.units import DAYS_IN
from dynpred_core.errors import DataError
from dynpred_core.reading import words
from dynpred_core.reading.cells import Cells
from dynpred_core.reading.codes import suspect_codes, suspect_times
from dynpred_core.reading.layout import (
    DATE,
    OPEN,
    TIMES,
    CodeMeaning,
    Column,
    Layout,
    TableLayout,
    TimeUnit,
)
from dynpred_core.reading.levels import MOST_LEVELS, levels_in
from dynpred_core.reading.statuses import cause_named_by, with_meanings
from dynpred_core.reading.tables import Table, sole

Tables = dict[str, Table]
Span = tuple[str, float]  # a time unit, and the longest follow-up in it
KEYS = ("id", "time", "status")
LONGEST_YEARS = 50
ENDS_IN_HOURS = (672, 720, 1440, 2160)  # 28, 30, 60 and 90 days
_DAYS_IN_USE: dict[TimeUnit, tuple[float, ...]] = {
    "years": (365.25, 365, 365.24, 365.2425, 366),
    "months": (DAYS_IN["months"], 30.44, 30.42, 30.4),
}


def settle(layout: Layout, tables: Tables) -> Layout:
    layout = layout.changed(partial(_settled, tables, not layout.all_event_free))
    layout = _with_units(_with_names(layout), tables)
    predictors = _predictors(layout, tables)
    layout = replace(
        layout,
        levels=_levels(layout, predictors),
        date_order=_date_order(layout, tables),
        decimal_mark=_decimal_mark(layout, tables),
    )
    return replace(layout, codes=_codes(layout, tables, predictors))


def present(layout: Layout, tables: Tables, *roles: Any) -> Iterator[tuple[Table, str, Column]]:
    """The layout's columns that these files have."""
    for own, heading, column in layout.columns(*roles):
        if own.name in tables and heading in tables[own.name].columns:
            yield tables[own.name], heading, column


def tests_in(table: Table, own: TableLayout) -> Iterator[tuple[str, np.ndarray]]:
    """Each test's name and rows, in a table with one row a test."""
    for heading in own.having("test_name")[:1] if own.having("test_value") else ():
        cells = table.columns[heading]
        if cells.distinct > 10 * MOST_LEVELS:
            raise DataError(
                f"'{heading}' names over {10 * MOST_LEVELS:,} tests. Keep those you need."
            )
        keys = np.array([words.key(text) for text in cells.texts.to_pylist()], dtype=object)
        results = table.columns[own.having("test_value")[0]]
        measured = cells.take(results.is_number[results.codes]).texts.to_pylist()
        sodium = [text for text in measured if words.key(text) == "na"]  # not "not available"
        for name in {words.key(name): name for name in (*levels_in(cells), *sodium)}.values():
            yield name, np.flatnonzero((keys == words.key(name))[cells.codes])


def marker_name(test: str, layout: Layout) -> str:
    """A test's name as the layout spells it, apart from any covariate's."""
    taken = {each.name or heading for _, heading, each in layout.columns("covariate")}
    name = f"{test}_visit" if test in (*KEYS, *RESERVED_MARKER_NAMES, *taken) else test
    return next(
        (
            known
            for known in layout.levels
            if known not in taken and words.key(known) == words.key(name)
        ),
        name,
    )


def _settled(
    tables: Tables, ask_of_blanks: bool, own: TableLayout, heading: str, column: Column
) -> Column:
    table = tables.get(own.name)
    if table is None or heading not in table.columns:
        return column
    cells = table.columns[heading]
    if column.role == "status":
        ids = [table.columns[name].codes for name in own.having("id")] or [np.arange(len(table))]
        filled = np.bincount(ids[0], ~cells.missing[cells.codes])
        return with_meanings(
            heading, column, cells, blanks=ask_of_blanks and bool((filled == 0).any())
        )
    if column.role == "outcome_time" and not column.name:
        column = replace(column, name=cause_named_by(heading))
    if column.role in (*TIMES, "ignore") and heading in table.dated:
        return replace(column, unit=column.unit or DATE)
    if column.role in TIMES:
        return replace(column, unit=column.unit or words.unit_in(f"{heading} {cells.label}"))
    return column


def _with_names(layout: Layout) -> Layout:
    """Names that are distinct in the cohort, where one heading means two things."""
    markers = {each.name or heading for _, heading, each in layout.columns("marker")}
    several = sum(bool(table.having("marker")) for table in layout.tables) > 1

    def named(table: TableLayout, heading: str, column: Column) -> Column:
        name = column.name or heading
        if column.role == "covariate" and name in (*KEYS, *markers):
            return replace(column, name=f"{name}_baseline")
        if column.role == "marker" and name in (*KEYS, *RESERVED_MARKER_NAMES):
            return replace(column, name=f"{name}_visit")
        if (
            column.role == "marker"
            and several
            and not column.name
            and words.says_only(name, words.VALUE)
        ):
            return replace(column, name=table.name)
        return column

    return layout.changed(named)


def _with_units(layout: Layout, tables: Tables) -> Layout:
    """A heading's unit stands for all times of its size. Without any, their values may show it."""
    columns = list(present(layout, tables, *TIMES))
    if named := [each for each in columns if each[2].unit not in ("", OPEN, DATE)]:
        table, heading, column = named[0]
        unit: Any = column.unit

        def lend(own: TableLayout, name: str, other: Column) -> Column:
            if other.unit or other.role not in TIMES:
                return other
            events = own.having("event_time")
            if name in events and len(events) > 1:  # event1 is early by nature
                return replace(other, unit=unit)
            here = tables.get(own.name)
            apart = (
                here
                and name in here.columns
                and _far_apart(here.rough_numbers(name), table.rough_numbers(heading))
            )
            return replace(other, unit=OPEN if apart else unit)

        time_unit = unit if layout.time_unit == OPEN else layout.time_unit
        return replace(layout.changed(lend), time_unit=time_unit, unit_assumed=False)
    if layout.time_unit != OPEN or not columns:
        return layout
    if not (numbered := _bare_times(layout, tables)):
        return replace(layout, time_unit="years")
    times = np.concatenate(numbered)
    if shown := _unit_shown(times[times > 0]):
        return replace(layout, time_unit=shown)
    likely = _likely_unit(np.fmax.reduce(times, initial=0), layout)
    return replace(layout, time_unit=likely, unit_assumed=likely != OPEN)


def checked_against(layout: Layout, tables: Tables, training: Span) -> Layout:
    """A model would convert an assumed unit, or trust it, so it stands only if the times fit."""
    if not layout.unit_assumed:
        return layout
    unit, longest = training
    times = np.concatenate([np.zeros(1), *_bare_times(layout, tables)])
    fits = layout.time_unit == unit and np.nanmax(times) < 1.5 * longest
    return layout if fits else replace(layout, time_unit=OPEN, unit_assumed=False)


def _bare_times(layout: Layout, tables: Tables) -> list[Floats]:
    columns = present(layout, tables, *TIMES)
    return [table.rough_numbers(heading) for table, heading, each in columns if not each.unit]


def _far_apart(first: Floats, second: Floats) -> bool:
    """Whether two columns of times, both long enough to judge, seem to be in different units."""
    first, second = first[first > 0], second[second > 0]
    if min(len(first), len(second)) < 3:
        return False
    return bool(max(first.max() / second.max(), second.max() / first.max()) > 6)


def _likely_unit(longest: float, layout: Layout) -> TimeUnit:
    """Long times are days. Tables like a cohort's own are in years, as in `Cohort.from_tables`."""
    if longest > 12 * LONGEST_YEARS:
        return OPEN if longest in ENDS_IN_HOURS or longest > 120 * 365 else "days"
    headings = {words.key(heading) for _, heading, _ in layout.columns("id", "follow_up", "status")}
    return "years" if headings == set(KEYS) and longest <= LONGEST_YEARS else OPEN


def _unit_shown(times: Floats) -> TimeUnit | None:
    """Fractions that are whole days show years or months."""
    fractions = np.unique(times[(times * 100) % 1 > 1e-6][:5000])
    for unit, lengths in _DAYS_IN_USE.items():
        days = np.multiply.outer(fractions, lengths)
        whole = (np.abs(days - days.round()) < 0.005).any(axis=1)
        if len(fractions) >= 5 and whole.mean() > 0.5:
            return unit
    return None


def _predictors(layout: Layout, tables: Tables) -> dict[str, list[Cells]]:
    """The cells of each covariate and marker, which may lie in several columns."""
    found: dict[str, list[Cells]] = {}
    for table, heading, column in present(layout, tables, "covariate", "marker"):
        found.setdefault(column.name or heading, []).append(table.columns[heading])
    for own in layout.tables:
        for test, rows in tests_in(tables[own.name], own) if own.name in tables else ():
            results = tables[own.name].columns[own.having("test_value")[0]]
            found.setdefault(marker_name(test, layout), []).append(results.take(rows))
    return found


def _codes(
    layout: Layout, tables: Tables, predictors: dict[str, list[Cells]]
) -> dict[str, dict[float, CodeMeaning]]:
    found = {
        name: suspect_codes(name, np.concatenate([k.numbers(layout.decimal_mark) for k in parts]))
        for name, parts in predictors.items()
        if not layout.levels.get(name)
    }
    for table, heading, column in present(layout, tables, *TIMES):
        if column.unit != DATE:
            found[heading] = found.get(heading, {}) | suspect_times(table.rough_numbers(heading))
    for name, known in layout.codes.items():
        found[name] = found.get(name, {}) | {k: each for k, each in known.items() if each != OPEN}
    return {name: codes for name, codes in found.items() if codes and not layout.levels.get(name)}


def _levels(layout: Layout, predictors: dict[str, list[Cells]]) -> dict[str, tuple[str, ...]]:
    levels = dict(layout.levels)
    for name, parts in predictors.items():
        parts = [cells for cells in parts if cells.distinct]
        if parts and name not in levels and max(parts, key=lambda cells: cells.distinct).numeric:
            levels[name] = ()
        for cells in parts if levels.get(name) != () else ():
            levels[name] = (
                levels_in(cells, levels.get(name, ())) if cells.distinct <= MOST_LEVELS else ()
            )
    return levels


def _date_order(layout: Layout, tables: Tables) -> Any:
    dated = [
        (table, column.at if column.role == "marker" else heading)
        for table, heading, column in present(layout, tables, *TIMES, "marker")
        if column.unit == DATE
    ]
    shown = sole(frozenset().union(*(table.date_orders for table, _ in dated)))
    if chosen := layout.date_order.strip(OPEN) or shown:
        return chosen
    doubtful = (
        table.dates(str(name)).doubtful and not sole(table.date_orders)
        for table, name in dated
        if name in table.columns
    )
    return OPEN if any(doubtful) else ""


def _decimal_mark(layout: Layout, tables: Tables) -> Any:
    used = list(present(layout, tables, *TIMES, "covariate", "marker", "test_value"))
    shown = sole(frozenset().union(*(table.decimal_marks for table, *_ in used)))
    if chosen := layout.decimal_mark.strip(OPEN) or shown:
        return chosen
    columns = ((table, table.columns[heading]) for table, heading, _ in used)
    doubtful = (cells.doubtful.any() and not table.decimal_mark(cells) for table, cells in columns)
    return OPEN if any(doubtful) else ""
