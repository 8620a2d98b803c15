"""The table inside a grid: its header and rows, without titles, totals or empty lines."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from xlsxwriter.utility import xl_col_to_name

from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.cohort.sheets import LEVELS_HEADER
from dynpred_core.cohort.tidy import Repair
from dynpred_core.errors import DataError
from dynpred_core.reading import words
from dynpred_core.reading.cells import Cells, matches
from dynpred_core.reading.dates import CLOCK, Dates, written_as_dates
from dynpred_core.reading.files import TOO_WIDE, TOP_ROWS, File, Grid, read_grids

UNNAMED = "unnamed column"
_FOOTER = re.compile(r"(?i)((grand )?totals?|sum|mean|average|notes?|source)\b\D*$|n ?= ?\d|[*#`]")
_STATISTIC = re.compile(
    r"(?i)(median|sd|st\.? ?dev|min(imum)?|max(imum)?|count|summe|gesamt|mittelwert|moyenne)\W*$"
)
_UNIT = re.compile(r"(?i)[(\[].*[)\]]$|.*(\w\w/|/\w\w|g/l|%|yy)|(kg|cm|mmhg|units?|text|[$€£])$")


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    columns: dict[str, Cells]
    rows: Ints  # their numbers in the file
    separator: str = ""
    instrument: str | None = None
    repairs: tuple[Repair, ...] = ()
    hidden: bool = False  # a sheet that the workbook does not show
    headless: bool = False  # its headings are made up
    _dates: dict[str, Dates] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Bools) -> Self:
        columns = {heading: cells.take(chosen) for heading, cells in self.columns.items()}
        return replace(self, columns=columns, rows=self.rows[chosen])

    def corrected(self, rename: Mapping[str, str], recode: Mapping[str, Mapping[str, str]]) -> Self:
        """With the user's headings and values. Both are matched in any letter case."""
        names = {words.key(old): new for old, new in rename.items() if old not in self.columns}
        columns, repairs = dict[str, Cells](), list(self.repairs)
        for old, cells in self.columns.items():
            heading = rename.get(old) or names.get(words.key(old), old)
            if heading != old and heading in columns.keys() | self.columns.keys() - rename.keys():
                raise DataError(f"'{self.name}' has a column '{heading}' already. Rename it too.")
            given = recode.get(heading) or recode.get(old, {})
            if wanted := {words.key(text): new for text, new in given.items()}:
                texts = cells.texts.to_pylist()
                new = {text: wanted[words.key(text)] for text in texts if words.key(text) in wanted}
                if len(rows := self.shown(np.isin(texts, list(new))[cells.codes], [old])):
                    repairs.append(Repair(f"Values of {heading}", "recoded", rows))
                    cells = cells.recoded(new)
            columns[heading] = cells
        return (
            self if columns == self.columns else replace(self, columns=columns, repairs=(*repairs,))
        )

    def shown(self, chosen: Bools | Ints, headings: Sequence[str] | None = None) -> pd.DataFrame:
        """Rows as they were typed, with their place in the file."""
        cells = {name: self.columns[name].shown(chosen) for name in headings or self.columns}
        return pd.DataFrame({"in table": self.name, "in row": self.rows[chosen]} | cells)

    def dates(self, heading: str) -> Dates:
        if heading not in self._dates:
            self._dates[heading] = Dates.of(self.columns[heading])
        return self._dates[heading]

    @cached_property
    def dated(self) -> frozenset[str]:
        """The columns of dates. Plain numbers are dates only under a heading that suggests it."""
        return frozenset(name for name, cells in self.columns.items() if _holds_dates(name, cells))

    @cached_property
    def clocks(self) -> dict[str, str]:
        """For a column of dates, the column beside it that holds the time of day."""
        found: dict[str, str] = {}
        for pair in pairwise(self.columns):
            for date, clock in (pair, pair[::-1]):
                if date in self.dated and clock not in found.values():
                    texts = self.columns[clock].texts.filter(~self.columns[clock].missing)
                    if len(texts) and matches(texts, f"^{CLOCK}$").all():
                        found.setdefault(date, clock)
        return found

    @cached_property
    def time_subjects(self) -> set[frozenset[str]]:
        return {words.subject(name) for name in self.columns if words.says(name, words.TIME)}

    @cached_property
    def date_orders(self) -> frozenset[str]:
        return frozenset().union(*(self.dates(heading).orders for heading in self.dated))

    @cached_property
    def decimal_marks(self) -> frozenset[str]:
        """What the table's numbers show. Where commas part the cells, 1.234 shows a point."""
        columns = self.columns.values()
        marks = frozenset().union(*(cells.decimal_marks for cells in columns))
        doubtful = (t for cells in columns for t in cells.texts.filter(cells.doubtful).to_pylist())
        if not marks and self.separator == "," and any("." in text for text in doubtful):
            return frozenset(".")
        return marks

    def decimal_mark(self, cells: Cells) -> str:
        """The mark that a column, or else its table, shows beyond doubt; blank if none does."""
        return sole(cells.decimal_marks or self.decimal_marks)

    def rough_numbers(self, heading: str) -> Floats:
        """A column's numbers or days, before any doubt is settled: good enough for guessing."""
        cells = self.columns[heading]
        if heading in self.dated:
            return self.dates(heading).days(sole(self.date_orders))[cells.codes]
        return cells.numbers(self.decimal_mark(cells))


Tables = dict[str, Table]  # by name


def address(table: str, heading: str) -> str:
    """Names a column in an answer, where two tables have the same heading."""
    return f"{table}: {heading}"


def sole(choices: frozenset[str]) -> str:
    return next(iter(choices)) if len(choices) == 1 else ""


def read_tables(files: Sequence[File]) -> list[Table]:
    """Every table in the files, under distinct names."""
    found = (part for grid in read_grids(files) for part in _instruments(_table(grid)))
    tables = [table for table in found if table.columns]
    if not any(len(table.columns) > 1 for table in tables):
        raise DataError(
            "No table was found. Give a file with a header row and a column each for "
            "the patient's id, the follow-up time and the status."
        )
    for listed in [table for table in tables if tuple(table.columns) == LEVELS_HEADER]:
        tables.remove(listed)
        for name, levels in listed.shown(np.arange(len(listed))).groupby(LEVELS_HEADER[0]):
            for columns in (each.columns for each in tables if name in each.columns):
                columns[str(name)] = replace(
                    columns[str(name)], order=tuple(levels[LEVELS_HEADER[1]])
                )
    names = _distinct([table.name for table in tables])
    return [replace(table, name=name) for table, name in zip(tables, names, strict=True)]


def _table(grid: Grid) -> Table:
    place, headings, units = _header(grid)
    first = place + 1 + any(units)
    if headless := grid.headings is None and _is_data(headings, grid, first):
        first = place
        headings = [
            f"column {xl_col_to_name(k)}" if text else "" for k, text in enumerate(headings)
        ]
    rows = np.arange(first, len(grid.columns[0]) if grid.columns else 0) + 1
    widths = np.full(len(rows) + first + 1, len(headings)) if grid.widths is None else grid.widths
    columns: dict[str, Cells] = {}
    for k, heading in enumerate(_distinct(headings)):
        cells = Cells.of(grid.columns[k][first:], typed=grid.headings is not None)
        if heading.startswith(UNNAMED) and cells.blank.all():
            continue
        if k >= widths[place]:
            row = rows[~cells.blank[cells.codes]][0]
            raise DataError(f"'{grid.name}' cannot be read. {TOO_WIDE.format(row)}")
        label = (
            f"{heading} ({units[k].strip('()[]')})" if units[k] else grid.labels.get(heading, "")
        )
        order = grid.orders.get(heading, ())
        columns[heading] = replace(cells, label=label, order=order, day_zero=grid.day_zero)
    named = max((k + 1 for k, heading in enumerate(headings) if heading), default=0)
    above = pd.DataFrame([column[: max(place, 0)].to_pylist() for column in grid.columns]).T
    above = above[(above != "").any(axis=1)].rename(columns=xl_col_to_name).reset_index(drop=True)
    repairs = (Repair(f"Rows above the header of {grid.name}", "set aside", above),)[: len(above)]
    table = Table(grid.name, columns, rows, grid.separator, None, repairs, grid.hidden, headless)
    return _without_clutter(table, widths[rows - 1] < named)


def _is_data(headings: list[str], grid: Grid, first: int) -> bool:
    """Whether most headings are numbers or dates, or recur in their own column."""
    own = Cells.of(pa.chunked_array([headings], pa.string()))
    like_values = (own.is_number | matches(own.texts, r"^\d+\W\w+\W\d"))[own.codes]
    below = (column[first:][:TOP_ROWS].to_pylist() for column in grid.columns)
    recurs = np.array([rest.count(k) > 2 for k, rest in zip(headings, below, strict=True)], bool)
    return bool(2 * ((like_values | recurs) & own.filled).sum() > own.filled.sum())


def _header(grid: Grid) -> tuple[int, list[str], list[str]]:
    """The header's row (-1 if it is apart from the rows), its headings and any units beneath."""
    no_units = [""] * len(grid.columns)
    if grid.headings is not None or not grid.columns:
        return -1, grid.headings or [], no_units
    tops = (Cells.of(column[:TOP_ROWS]) for column in grid.columns)
    top = np.column_stack([each.shown(np.arange(len(each.codes))) for each in tops]).tolist()
    place = max(range(len(top)), key=lambda k: (_likeness_to_header(top[k]), top[k][0][:1] != "#"))
    below = top[place + 1] if place + 1 < len(top) else no_units
    units = {cell for cell in below if _UNIT.match(cell) or words.key(cell) in words.UNIT_WORDS}
    has_data = any(re.match(r"[<>+-]?\d|\w*\d\w*$", cell) for cell in set(below) - units)
    return place, top[place], below if units and not has_data else no_units


def _likeness_to_header(row: list[str]) -> int:
    named = {cell for cell in row if re.match(r"\W*[^\W\d]", cell)}
    familiar = (
        words.id_rank(cell) > 1 or words.is_time(cell) for cell in named if not cell[-1].isdigit()
    )
    return len(named) + 2 * any(familiar)


def _distinct(names: list[str]) -> list[str]:
    found: dict[str, None] = {}
    for name in names:
        unique = name = " ".join(name.split()) or UNNAMED
        copy = 1
        while unique in found:
            copy += 1
            unique = f"{name} ({copy})"
        found[unique] = None
    return list(found)


def _without_clutter(table: Table, short: Bools) -> Table:
    filled = np.zeros(len(table), dtype=np.int16)
    repeats_header, says_nothing = np.ones((2, len(table)), dtype=bool)
    for heading, cells in table.columns.items():
        filled += ~cells.blank[cells.codes]
        says_nothing &= cells.missing[cells.codes]
        repeats_header &= cells.codes == cells.texts.index(heading).as_py()
    notes = repeats_header | (says_nothing & (filled > 0)) | _footer(table, filled)
    kept = (filled > 0) & ~notes

    repairs = tuple(
        Repair(what, action, table.shown(rows))
        for rows, what, action in (
            (notes, "Totals, notes and repeated headers", "set aside"),
            (
                short & kept,
                "Rows with fewer cells than the header",
                "the last cells are taken as blank",
            ),
        )
        if rows.any()
    )
    return replace(table if kept.all() else table.take(kept), repairs=table.repairs + repairs)


def _footer(table: Table, filled: Ints) -> Bools:
    footer = np.zeros(len(table), dtype=bool)
    numbered = any(matches(each.texts[:1], r"\d").any() for each in [*table.columns.values()][:1])
    for row in np.flatnonzero(filled)[::-1][:TOP_ROWS]:
        texts = (cells.texts[cells.codes[row]].as_py() for cells in table.columns.values())
        first = next(filter(None, texts))
        sentence = filled[row] == 1 and len(first.split()) > 2
        statistic = numbered and _STATISTIC.match(first)  # under names, Max is a patient
        if not (
            sentence or statistic or (_FOOTER.match(first) and not re.fullmatch(r"#\w+", first))
        ):
            break
        footer[row] = True
    return footer


def _instruments(table: Table) -> Iterator[Table]:
    """A REDCap export holds a table for each repeating instrument, and one for the rest."""
    named = {words.tokens(name)[-2:]: name for name in table.columns}
    if ("repeat", "instrument") not in named:
        yield table
        return
    cells = table.columns[named["repeat", "instrument"]]
    if ("event", "name") in named:
        table = _dated_by_event(table, cells, table.columns[named["event", "name"]])
    for code, instrument in enumerate(cells.texts.to_pylist()):
        yield replace(
            table.take(cells.codes == code),
            name=instrument or table.name,
            instrument="_".join(words.tokens(instrument)),
            repairs=() if code else table.repairs,
        )


def _dated_by_event(table: Table, instrument: Cells, event: Cells) -> Table:
    """An instrument with no time of its own takes that of its record's plain row for the event."""
    timed = {k: each for k, each in table.columns.items() if k in table.dated or words.is_time(k)}
    plain = instrument.blank[instrument.codes]
    if not (timed and plain.any()):
        return table
    heading = max(timed, key=lambda name: (timed[name].filled & plain).sum())
    any_time = np.any([cells.filled for cells in timed.values()], axis=0)
    undated = (np.bincount(instrument.codes, any_time) == 0)[instrument.codes]
    cells, record = timed[heading], next(iter(table.columns.values()))
    stated = pd.Series(cells.codes).where(plain & cells.filled)
    lent = stated.groupby([record.codes, event.codes]).transform("first").to_numpy()
    codes = np.where(undated & ~np.isnan(lent), lent, cells.codes).astype(np.int32)
    return replace(table, columns=table.columns | {heading: replace(cells, codes=codes)})


def _holds_dates(heading: str, cells: Cells) -> bool:
    if not cells.numeric:
        return written_as_dates(cells) if cells.distinct else words.says(heading, words.DATES)
    named = words.says(heading, words.DATES | words.BIRTH)
    moment = words.is_time(heading) or words.says_only(
        heading, words.ENTRY | words.DEATH | words.RECURRENCE
    )
    if not (named or moment) or words.unit_in(heading):
        return False
    numbers = cells.numbers()
    lowest, highest = np.nanmin(numbers), np.nanmax(numbers)
    serials = lowest >= (2_200 if named else 10_000) and highest <= 60_000
    return bool(serials or (lowest >= 19_000_101 and highest <= 20_991_231))
