"""A table whose columns are being given roles, and the facts that the guess rests on."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.reading import words
from dynpred_core.reading.layout import ROW_TIMES, TIMES, Column, Role, TableLayout
from dynpred_core.reading.tables import Table


def extremes(owner: Ints, values: Floats, count: int) -> tuple[Floats, Floats]:
    """Each owner's lowest and highest value; NaN if it has none."""
    lowest, highest = np.full((2, count), np.nan)
    np.fmin.at(lowest, owner, values)
    np.fmax.at(highest, owner, values)
    return lowest, highest


class Draft:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.cells = table.columns
        self.columns: dict[str, Column] = {}
        self._variation: dict[str, float] = {}

    def give(self, heading: str, role: Role) -> None:
        self.columns[heading] = Column(role)

    def ignore(self, heading: str, reason: str) -> None:
        self.columns[heading] = Column("ignore", reason=reason)

    def having(self, *roles: Role) -> list[str]:
        return TableLayout("", self.columns).having(*roles)

    def layout(self) -> TableLayout:
        columns = {heading: self.columns[heading] for heading in self.cells}
        return TableLayout(self.table.name, columns, self.table.instrument)

    def alike(self, other: "Draft") -> bool:
        """Whether two tables hold the same columns. A REDCap export's parts only seem to."""
        return (
            self.cells.keys() == other.cells.keys()
            and self.table.instrument == other.table.instrument
        )

    def continues(self, main: "Draft") -> bool:
        """Whether this holds more patients, from another site or year, with the same outcome."""
        if self.alike(main):
            return True
        own, needed = set(map(words.key, self.cells)), main.having("status", *TIMES)
        ids = [each.cells[name].texts for each in (self, main) for name in each.having("id")[:1]]
        if len(ids) < 2 or not needed or not own.issuperset(map(words.key, needed)):
            return False
        return not pc.any(pc.is_in(*ids)).as_py()

    def copy_roles(self, main: "Draft") -> None:
        theirs = {words.key(heading): heading for heading in main.columns}
        for heading in self.cells:
            if twin := heading if heading in main.columns else theirs.get(words.key(heading)):
                column = main.columns[twin]
                renamed = twin != heading and column.role in ("covariate", "marker")
                name = column.name or (twin if renamed else "")
                self.columns[heading] = replace(column, name=name)

    @property
    def free(self) -> list[str]:
        return [heading for heading in self.cells if heading not in self.columns]

    @cached_property
    def owner(self) -> Ints:
        """Each row's patient. The id must have its role before this is used."""
        ids = self.having("id")
        return self.cells[ids[0]].codes if ids else np.arange(len(self.table))

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.owner)

    @property
    def repeated(self) -> bool:
        return bool((self.sizes > 1).any())

    def extremes(self, values: Floats) -> tuple[Floats, Floats]:
        return extremes(self.owner, values, len(self.sizes))

    def variation(self, heading: str) -> float:
        """The share of patients with two different values. Blanks are no value."""
        if self.repeated and heading not in self._variation:
            cells = self.cells[heading]
            if cells.numeric:
                values = cells.numbers()
            else:
                values = np.where(cells.missing[cells.codes], np.nan, cells.codes)
            lowest, highest = self.extremes(values)
            self._variation[heading] = float((lowest < highest).mean())
        return self._variation.get(heading, 0.0)

    def everyone_has(self, heading: str) -> bool:
        cells = self.cells[heading]
        return bool(np.bincount(self.owner, ~cells.missing[cells.codes]).all())

    @cached_property
    def row_time(self) -> Floats:
        """What orders a patient's rows. The row's time must have its role before this is used."""
        timed = self.having(*ROW_TIMES)
        return self.table.rough_numbers(timed[0]) if timed else np.zeros(len(self.table))

    @cached_property
    def followed(self) -> Bools:
        """The rows that are not their patient's last."""
        return np.asarray(self.row_time < self.extremes(self.row_time)[1][self.owner])

    @cached_property
    def first(self) -> Bools:
        return np.asarray(self.row_time == self.extremes(self.row_time)[0][self.owner])

    def times(self) -> list[str]:
        """The free columns that plainly hold times or dates."""
        return [name for name in self.free if name in self.table.dated or self.is_time(name)]

    def possible_times(self) -> list[str]:
        """Also those such as `relapse_time`, which could as well be `prothrombin_time`."""
        vague = (k for k in self.free if words.says(k, words.TIME) and self.cells[k].numeric)
        vague = (k for k in vague if not (words.says(k, words.FIXED) or self._calendar_year(k)))
        return list(dict.fromkeys([*self.times(), *vague]))

    def is_time(self, heading: str) -> bool:
        """`survival` and `os` name a time or a status, as their values show."""
        cells = self.cells[heading]
        if not words.is_time(heading) or self._calendar_year(heading):
            return False
        status = words.says(heading, words.STATUS) or (
            words.is_status(heading) and cells.distinct <= 3
        )
        return words.says(heading, words.TIME) or (cells.numeric and not status)

    def _calendar_year(self, heading: str) -> bool:
        cells = self.cells[heading]
        if not cells.numeric or heading in self.table.dated:
            return False
        lowest, highest = np.nanmin(cells.numbers()), np.nanmax(cells.numbers())
        if unit := words.unit_in(heading):
            return unit == "years" and bool(lowest > 1900)
        return bool(1900 < lowest < highest < 2100 and len(self.table) >= 10)
