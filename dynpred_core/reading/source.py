"""A table read through its layout: ids, times and values, with a record of every repair."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dynpred_core.arrays import Bools, Floats, Ints, Labels
from dynpred_core.cohort.tidy import Repair
from dynpred_core.cohort.units import DAYS_IN
from dynpred_core.errors import DataError
from dynpred_core.reading.cells import Cells, matches
from dynpred_core.reading.layout import DATE, Layout, Role, TableLayout
from dynpred_core.reading.levels import level_key, levels_in
from dynpred_core.reading.tables import Table, sole


@dataclass
class Reading:
    """What the tables of one cohort share. Patients are numbered by their place in `ids`."""

    layout: Layout
    ids: Labels
    sources: list["Source"] = field(default_factory=list)
    entry: Floats | None = None  # in days since 1970
    repairs: list[Repair] = field(default_factory=list)

    @classmethod
    def of(cls, layout: Layout, tables: dict[str, Table]) -> Self:
        used = [(own, tables[own.name]) for own in layout.tables if own.used and own.name in tables]
        used.sort(key=lambda pair: not pair[0].having("status", "follow_up"))
        ids, owners = _patients([_id_cells(*pair) for pair in used])
        reading = cls(layout, ids, repairs=[each for _, table in used for each in table.repairs])
        for (own, table), owner in zip(used, owners, strict=True):
            here = {
                heading: each for heading, each in own.columns.items() if heading in table.columns
            }
            reading.sources.append(Source(reading, table, replace(own, columns=here), owner))
        return reading

    def columns(self, *roles: Role) -> list[tuple["Source", str]]:
        return [(each, heading) for each in self.sources for heading in each.own.having(*roles)]

    def note(self, rows: pd.DataFrame, what: str, action: str) -> None:
        if len(rows):
            self.repairs.append(Repair(what, action, rows.reset_index(drop=True)))

    def note_patients(self, chosen: Bools, what: str, action: str) -> None:
        self.note(pd.DataFrame({"id": self.ids[chosen]}), what, action)

    def refuse(self, faulty: Bools | Ints, fault: str) -> None:
        """Raise an error that names the first of these patients, if there are any."""
        if len(ids := pd.unique(self.ids[faulty])):
            others = f" (and {len(ids) - 1:,} more)" if len(ids) > 1 else ""
            raise DataError(f"Patient {ids[0]}{others} {fault}.")


@dataclass(frozen=True, eq=False)
class Source:
    reading: Reading
    table: Table
    own: TableLayout
    owner: Ints
    _times: dict[str, Floats] = field(default_factory=dict)

    def note(self, rows: Bools | Ints, heading: str | None, what: str, action: str) -> None:
        if len(rows := np.flatnonzero(rows) if rows.dtype == bool else rows):
            headings = [*self.own.having("id"), heading] if heading else None
            self.reading.note(self.table.shown(rows, headings), what, action)

    def days(self, heading: str) -> Floats:
        """A column of dates, in days since 1970. The hour counts only in a study of hours."""
        layout, cells = self.reading.layout, self.table.columns[heading]
        if (dates := self.table.dates(heading)).half_swapped:
            raise DataError(
                f"In '{heading}', only days up to the 12th are stored as dates, and the rest as "
                "text: a spreadsheet has swapped their day and month. Use the original export."
            )
        days = dates.days(sole(self.table.date_orders) or layout.date_order)
        self._check_read(heading, days[cells.codes], "a date")
        return (days if layout.time_unit == "hours" else np.floor(days))[cells.codes]

    def times(self, heading: str, unit: str | None = None) -> Floats:
        """A column as the time since entry, in the cohort's unit."""
        unit = self.own.columns[heading].unit if unit is None else unit
        if heading not in self._times:
            times: Floats
            if unit == DATE and self.reading.entry is not None:
                times, unit = self.days(heading) - self.reading.entry[self.owner], "days"
            else:
                times = self._numbers(self.table.columns[heading])
                self._check_read(heading, times, "a time")
                times = self._without_codes(times, heading, heading, np.arange(len(times)))
            self._times[heading] = self.in_cohort_unit(times, unit)
        return self._times[heading]

    def in_cohort_unit(self, times: Floats, unit: str) -> Floats:
        if unit == DATE:
            raise DataError("Times are given as dates, but there is no date of entry. Choose one.")
        target = self.reading.layout.time_unit
        return times if unit in ("", target) else times * DAYS_IN[unit] / DAYS_IN[target]

    def values(self, heading: str, name: str, rows: Ints | None = None) -> Floats:
        """A covariate's or marker's numbers, or the positions of its levels."""
        cells = self.table.columns[heading]
        cells, rows = (
            (cells, np.arange(len(self.table))) if rows is None else (cells.take(rows), rows)
        )

        def note(texts: Bools, what: str, action: str) -> None:
            if texts.any():
                self.note(rows[texts[cells.codes]], heading, f"{what} in {name}", action)

        if cells.is_number.any() and cells.bracketed.sum() >= 3:
            raise DataError(
                f"'{name}' has numbers in brackets, which may be negative. Write them with a "
                "minus sign, or with no brackets."
            )
        if levels := self.reading.layout.levels.get(name):
            place = {level_key(level): k for k, level in enumerate(levels)}
            texts = cells.texts.to_pylist()
            places = np.array([place.get(level_key(text), np.nan) for text in texts], dtype=float)
            note(np.isnan(places) & ~cells.blank, "Words for a missing value", "treated as missing")
            respelt = ~np.isnan(places) & ~np.isin(texts, levels)
            note(respelt, "Other spellings of a level", "read as that level")
            return places[cells.codes]
        if _only_levels(cells):
            raise DataError(
                f"'{name}' should hold numbers, but has only words, such as '{cells.values[0]}'. "
                "Code it as it was when the layout was made."
            )
        note(~cells.is_number & ~cells.blank, "Text among the numbers", "treated as missing")
        note(cells.at_limit, "Values beyond a limit", "the limit is used")
        of_tests = self.own.columns[heading].role == "test_value"
        for unit in self.own.having("test_unit"):
            if of_tests or self.own.columns[unit].name == name:
                self._check_unit(unit, name, rows[cells.is_number[cells.codes]])
        return self._without_codes(self._numbers(cells), heading, name, rows)

    def _without_codes(self, numbers: Floats, heading: str, name: str, rows: Ints) -> Floats:
        coded = np.isin(numbers, self.reading.layout.coded(name, "missing"))
        what = f"Codes for a missing value in {name}"
        self.note(rows[coded], heading, what, "treated as missing")
        return np.where(coded, np.nan, numbers)

    def _check_unit(self, heading: str, name: str, rows: Ints) -> None:
        if len(units := levels_in(self.table.columns[heading].take(rows))) > 1:
            raise DataError(f"'{name}' comes in {' and '.join(units)}. Convert it to one unit.")

    def _numbers(self, cells: Cells) -> Floats:
        return cells.numbers(self.table.decimal_mark(cells) or self.reading.layout.decimal_mark)

    def _check_read(self, heading: str, values: Floats, wanted: str) -> None:
        cells = self.table.columns[heading]
        if len(unread := np.flatnonzero(np.isnan(values) & ~cells.missing[cells.codes])):
            patient = self.reading.ids[self.owner[unread[0]]]
            raise DataError(
                f"'{heading}' must hold {wanted}, but patient {patient} "
                f"has '{cells.shown(unread[:1])[0][:60]}' (row {self.table.rows[unread[0]]} of "
                f"'{self.table.name}'). Correct it, or choose another column."
            )


def _only_levels(cells: Cells) -> bool:
    """Whether a column with no numbers holds a category, rather than a stray word or two."""
    if cells.is_number.any():
        return False
    varied = cells.distinct > 1 and cells.counts[~cells.missing].sum() >= 10
    return bool(varied or matches(cells.texts, r"(?i)^(y|yes|n|no|m|male|f|female)$").any())


def as_column(values: Floats, levels: tuple[str, ...] | None) -> Any:
    """Numbers as they are, or positions as their levels."""
    if not levels:
        return values
    codes: Any = np.nan_to_num(values, nan=-1).astype(int)
    return pd.Categorical.from_codes(codes, pd.Index(levels))


def _id_cells(own: TableLayout, table: Table) -> Cells:
    if not own.having("id"):
        return Cells(np.arange(len(table)), pa.array(np.arange(len(table)) + 1).cast(pa.string()))
    cells = table.columns[own.having("id")[0]]
    if cells.blank.any():
        row = table.rows[cells.blank[cells.codes]][0]
        raise DataError(f"Row {row} of '{table.name}' has no id. Fill it in or remove the row.")
    if (shortened := matches(cells.texts, r"^\d([.,]\d+)?E\+\d\d$")).any():
        raise DataError(
            f"A spreadsheet has shortened ids in '{table.name}', such as "
            f"{cells.texts.filter(shortened)[0]}, so patients may be mixed up. Export them as text."
        )
    return cells


def _patients(columns: list[Cells]) -> tuple[Labels, list[Ints]]:
    """Every id, and each table's rows as places among them. Ids such as 007 stay text."""
    texts = pa.concat_arrays([cells.texts for cells in columns])
    plain = bool(matches(texts, r"^(0|[1-9]\d{0,14})(\.0)?$").all())
    encoded = pc.dictionary_encode(texts.cast(pa.float64()).cast(pa.int64()) if plain else texts)
    ends = np.cumsum([len(cells.texts) for cells in columns])
    places = np.split(encoded.indices.to_numpy(), ends[:-1])
    owners = [place[cells.codes] for place, cells in zip(places, columns, strict=True)]
    return encoded.dictionary.to_numpy(zero_copy_only=False), owners
