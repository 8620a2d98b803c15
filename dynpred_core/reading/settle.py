"""Fills in what a layout leaves to the values: meanings, units and ways of writing.

What the layout already says stays. What the values cannot settle is marked as open.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.cohort.tidy import FOLLOW_UP_COLUMNS, RESERVED_MARKER_NAMES
from dynpred_core.reading import words
from dynpred_core.reading.draft import Draft
from dynpred_core.reading.layout import DATE, OPEN, TIMES, Column, Layout, TableLayout
from dynpred_core.reading.statuses import cause_named_by, status_values, values_in, with_meanings
from dynpred_core.reading.tables import Table, Tables, sole
from dynpred_core.reading.values import Levels, suspect_times, with_values


def settle(layout: Layout, tables: Tables, known: Levels) -> Layout:
    """`known` holds the levels of a model's predictors."""

    def settled(own: TableLayout, heading: str, column: Column) -> Column:
        table = tables.get(own.name)
        if table is None or heading not in table.columns:
            return column
        return _settled(table, own, heading, column, not layout.all_event_free)

    layout = _with_units(_with_names(layout.changed(settled)), tables)
    codes, flagged = dict(layout.codes), {each.at for *_, each in layout.columns("event_flag")}
    for table, heading, column in present(layout, tables, *TIMES):
        if column.unit != DATE:
            optional = column.role == "event_time" and bool(column.name) and heading not in flagged
            doubts = suspect_times(table.rough_numbers(heading), optional=optional)
            codes[heading] = doubts | codes.get(heading, {})
    order, mark = _date_order(layout, tables), _decimal_mark(layout, tables)
    layout = replace(layout, codes=codes, date_order=order, decimal_mark=mark)
    return with_values(layout, tables, known)


def present(layout: Layout, tables: Tables, *roles: str) -> Iterator[tuple[Table, str, Column]]:
    """The layout's columns that these files have."""
    for own, heading, column in layout.columns(*roles):
        if own.name in tables and heading in tables[own.name].columns:
            yield tables[own.name], heading, column


def _settled(table: Table, own: TableLayout, heading: str, column: Column, blanks: bool) -> Column:
    cells = table.columns[heading]
    if column.role == "status":
        draft = Draft(table, own.columns)
        blanks &= not draft.everyone_has(heading) if len(table) else False
        return with_meanings(heading, column, cells, _lasting(draft, heading), blanks)
    if column.role == "event_flag":
        order = list(own.columns)
        near = sorted(
            own.having("event_time"), key=lambda k: abs(order.index(k) - order.index(heading))
        )
        meanings = dict.fromkeys(sorted(values_in(cells)), OPEN) | column.meanings
        return replace(column, at=column.at or next(iter(near), None), meanings=meanings)
    if column.role == "outcome_time" and not column.name:
        column = replace(column, name=cause_named_by(heading))
    if column.role in (*TIMES, "birth", "ignore") and heading in table.dated:
        return replace(column, unit=column.unit or DATE)
    if column.role in (*TIMES, "birth"):
        beside = (table.columns.get(f"{heading}{end}") for end in ("U", "_unit"))  # CDISC's AVALU
        stated = [each.values[0] for each in beside if each and each.distinct == 1]
        aged = ["years"] if words.says(heading, words.AGE) else []
        unit = words.unit_in(" ".join([*aged, heading, cells.label, *stated]))
        return replace(column, unit=column.unit or unit)
    return column


def _lasting(draft: Draft, heading: str) -> str:
    """The status of all who reach the study's last day, if they are too many for chance."""
    for end in draft.having("follow_up", "stop")[:1] if len(draft.table) else ():
        times, cells = draft.numbers(end), draft.cells[heading]
        last = times == np.fmax.reduce(times)
        if len(codes := np.unique(cells.codes[last])) == 1 and not last.all():
            share = (cells.codes[times == draft.each(end)[draft.owner]] == codes[0]).mean()
            if share ** len(np.unique(draft.owner[last])) < 1e-3:
                return status_values(cells)[int(codes[0])]
    return ""


def _with_names(layout: Layout) -> Layout:
    """Names that are distinct in the cohort, where one heading means two things."""
    markers = {each.name or heading for _, heading, each in layout.columns("marker")}
    several = sum(bool(table.having("marker")) for table in layout.tables) > 1

    def named(table: TableLayout, heading: str, column: Column) -> Column:
        name = column.name or heading
        if column.role == "covariate" and (name in markers or name in ("id", "time", "status")):
            return replace(column, name=f"{name}_baseline")
        if column.role == "covariate" and name in FOLLOW_UP_COLUMNS:
            return replace(column, name=f"{name} (covariate)")
        if column.role == "covariate" and name.lower().endswith("_concept_id"):
            return replace(column, name=name[: -len("_concept_id")])
        if column.role == "marker" and name in ("id", "time", *RESERVED_MARKER_NAMES):
            return replace(column, name=f"{name}_visit")
        vague = several and not column.name and words.says_only(name, words.VALUE)
        return replace(column, name=table.name) if column.role == "marker" and vague else column

    return layout.changed(named)


def _with_units(layout: Layout, tables: Tables) -> Layout:
    """A heading's unit stands for all times of its size. Dates alone are counted in years."""
    columns = list(present(layout, tables, *TIMES))
    if not (named := [each for each in columns if each[2].unit not in ("", OPEN, DATE)]):
        dated = layout.time_unit == OPEN and all(each.unit for *_, each in columns)
        return replace(layout, time_unit="years") if dated and columns else layout
    table, heading, column = named[0]
    unit: Any = column.unit

    def lend(own: TableLayout, name: str, other: Column) -> Column:
        if other.unit or other.role not in TIMES:
            return other
        here = tables.get(own.name)
        early = here is table and other.role in ("event_time", "late_entry")  # by nature
        apart = here and name in here.columns and not early
        apart = (
            apart and here and _far_apart(here.rough_numbers(name), table.rough_numbers(heading))
        )
        return replace(other, unit=OPEN if apart else unit)

    time_unit = unit if layout.time_unit == OPEN else layout.time_unit
    return replace(layout.changed(lend), time_unit=time_unit, unit_assumed=False)


def _far_apart(first: Floats, second: Floats) -> bool:
    """Whether two columns of times, both long enough to judge, seem to be in different units."""
    first, second = first[first > 0], second[second > 0]
    if min(len(first), len(second)) < 3:
        return False
    return bool(max(first.max() / second.max(), second.max() / first.max()) > 6)


def _date_order(layout: Layout, tables: Tables) -> Any:
    dated = [each for each in present(layout, tables, *TIMES, "birth") if each[2].unit == DATE]
    shown = sole(frozenset().union(*(table.date_orders for table, *_ in dated)))
    doubtful = (
        table.dates(name).doubtful and not sole(table.date_orders) for table, name, _ in dated
    )
    return layout.date_order.strip(OPEN) or shown or OPEN * any(doubtful)


def _decimal_mark(layout: Layout, tables: Tables) -> Any:
    used = list(
        present(layout, tables, *TIMES, "covariate", "marker", "test_value", "sampling_weight")
    )
    shown = sole(frozenset().union(*(table.decimal_marks for table, *_ in used)))
    columns = ((table, table.columns[heading]) for table, heading, _ in used)
    doubtful = (cells.doubtful.any() and not table.decimal_mark(cells) for table, cells in columns)
    return layout.decimal_mark.strip(OPEN) or shown or OPEN * any(doubtful)
