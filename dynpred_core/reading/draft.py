"""A table whose columns are being given roles, and the facts that the guess rests on."""

from dataclasses import replace
from functools import cache, cached_property

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.reading import words
from dynpred_core.reading.layout import OPEN, ROW_TIMES, TIMES, Column, TableLayout
from dynpred_core.reading.tables import Table

ENOUGH_PATIENTS = 10  # to believe that a pattern in the values is no accident
SAMPLE = 100_000  # rows that show a table's order


def extremes(owner: Ints, values: Floats, count: int) -> tuple[Floats, Floats]:
    """Each owner's lowest and highest value; NaN if it has none."""
    lowest, highest = np.full((2, count), np.nan)
    np.fmin.at(lowest, owner, values)
    np.fmax.at(highest, owner, values)
    return lowest, highest


def expected_past_end(time: Floats, end: Floats) -> float:
    """How many of these times would pass the end of follow-up, were they dealt out at random."""
    return float(np.searchsorted(np.sort(end), time).sum() / len(end))


def often_equal(time: Floats, end: Floats) -> bool:
    """Whether a time is the end of follow-up far more often than chance would have it."""
    ordered, equal = np.sort(end), (time == end).sum()
    by_chance = (np.searchsorted(ordered, time, "right") - np.searchsorted(ordered, time)).mean()
    return bool(equal >= max(ENOUGH_PATIENTS, len(end) / 5, 5 * by_chance))


def in_step(values: Floats, other: Floats | Ints) -> bool:
    """Whether one is the other in a different unit, give or take rounding."""
    return correlation(values, other) > 0.9999


def correlation(values: Floats, other: Floats | Ints | Bools) -> float:
    """0 unless most pairs are known."""
    known, other = ~np.isnan(values + other), other * 1.0
    if 2 * known.sum() <= len(values) or not (np.ptp(values[known]) and np.ptp(other[known])):
        return 0
    first, second = (each[known] / np.abs(each[known]).max() for each in (values, other))
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / np.sqrt((first @ first) * (second @ second)))


class Draft:
    def __init__(self, table: Table, columns: dict[str, Column] | None = None) -> None:
        self.table, self.cells = table, table.columns
        self.columns = {k: each for k, each in (columns or {}).items() if k in self.cells}
        self.chosen = frozenset(self.columns)  # by the user
        self.range = cache(self._range)
        self.skip_rows_without_id()

    def skip_rows_without_id(self) -> None:
        """They are a fault, and would look like one erratic patient."""
        for cells in (self.cells[k] for k in self.having("id") if self.cells[k].blank.any()):
            self.table = self.table.take(~cells.blank[cells.codes])
            self.cells = self.table.columns

    def give(self, heading: str, role: str) -> None:
        self.columns.setdefault(heading, Column(role))

    def ignore(self, heading: str, reason: str) -> None:
        self.columns.setdefault(heading, Column("ignore", reason=reason))

    def ask(self, heading: str, reason: str, *choices: str) -> None:
        self.columns.setdefault(heading, Column(OPEN, reason=reason, choices=choices))

    def having(self, *roles: str) -> list[str]:
        return TableLayout("", self.columns).having(*roles)

    def layout(self) -> TableLayout:
        columns = {heading: self.columns[heading] for heading in self.cells}
        return TableLayout(self.table.name, columns, self.table.instrument)

    def continues(self, main: "Draft") -> bool:
        """Whether this holds more patients, from another site or year, with the same outcome."""
        if self.table.instrument != main.table.instrument:
            return False
        own, needed = set(map(words.key, self.cells)), main.having("status", *TIMES)
        apart = bool(needed) and (self.places_of(main) < 0).all()
        same = self.cells.keys() == main.cells.keys()
        return same or bool(apart and own >= {*map(words.key, needed)})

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

    def beside(self, heading: str) -> list[str]:
        """The columns next to this one, the right-hand one first."""
        order = ["", *self.cells, ""]
        return [name for step in (1, -1) if (name := order[order.index(heading) + step])]

    @cached_property
    def owner(self) -> Ints:
        """Each row's patient. The id must have its role before this is used."""
        ids = self.having("id")
        return self.cells[ids[0]].codes if ids else np.arange(len(self.table))

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.owner)

    @cached_property
    def repeated(self) -> bool:
        return bool((self.sizes > 1).any())

    def places_of(self, other: "Draft") -> Ints:
        """Where another table's patients are among this one's; -1 if they are not."""
        ids = [each.cells[name].texts for each in (other, self) for name in each.having("id")[:1]]
        if other is self or len(ids) < 2:
            return np.arange(len(other.sizes)) if other is self else np.full(len(other.sizes), -1)
        return np.asarray(pc.index_in(*ids).fill_null(-1))

    def measured(self, heading: str) -> bool:
        return heading in self.table.dated or self.cells[heading].numeric

    def numbers(self, heading: str) -> Floats:
        """By row: numbers, days, or else a number for each word."""
        cells = self.cells[heading]
        if self.measured(heading):
            return self.table.rough_numbers(heading)
        return np.where(cells.filled, cells.codes, np.nan)

    def _range(self, heading: str) -> tuple[Floats, Floats]:
        return extremes(self.owner, self.numbers(heading), len(self.sizes))

    def each(self, heading: str) -> Floats:
        """By patient: the highest value."""
        return self.range(heading)[1]

    def variation(self, heading: str) -> float:
        """The share of patients with two different values. Blanks are no value."""
        return float(np.less(*self.range(heading)).mean()) if self.repeated else 0.0

    def steady(self, heading: str) -> bool:
        """Whether there is one value a patient, but for the odd slip."""
        count = int((self.sizes > 1).sum()) if self.variation(heading) else 0
        slips = max(1, count // 50) if count >= 2 * ENOUGH_PATIENTS else 0
        return round(self.variation(heading) * len(self.sizes)) <= slips

    def everyone_has(self, heading: str) -> bool:
        return bool(np.bincount(self.owner, self.cells[heading].filled).all())

    def rises(self, heading: str) -> bool:
        """Whether a column hardly ever falls from one of a patient's rows to the next."""
        order = np.argsort(self.owner[:SAMPLE], kind="stable")
        steps = np.diff(self.numbers(heading)[order])[np.diff(self.owner[order]) == 0]
        return bool((steps > 0).sum() > 20 * (steps < 0).sum())

    def counts_rows(self, heading: str) -> bool:
        if not self.cells[heading].numeric or (self.sizes > 2).sum() < ENOUGH_PATIENTS:
            return False
        lowest, highest = self.range(heading)
        return bool((highest - lowest == self.sizes - 1).mean() > 0.9 and np.ptp(lowest) == 0)

    @cached_property
    def row_time(self) -> Floats:
        """What orders a patient's rows. The row's time must have its role before this is used."""
        timed = self.having(*ROW_TIMES)
        return self.numbers(timed[0]) if timed else np.zeros(len(self.table))

    @cached_property
    def followed(self) -> Bools:
        """The rows that are not their patient's last."""
        last = extremes(self.owner, self.row_time, len(self.sizes))[1]
        return np.asarray(self.row_time < last[self.owner])

    @cached_property
    def first(self) -> Bools:
        first = extremes(self.owner, self.row_time, len(self.sizes))[0]
        return np.asarray(self.row_time == first[self.owner])

    def shares_rows(self, *headings: str, by_patient: bool = True) -> int:
        """How many rows repeat an earlier row's patient and values in these columns."""
        keys = [self.owner * by_patient, *(self.cells[heading].codes for heading in headings)]
        return int(pd.DataFrame(dict(enumerate(keys))).duplicated().sum())

    def unit(self, heading: str) -> str:
        return "days" if heading in self.table.dated else words.unit_in(heading)

    def times(self) -> list[str]:
        """The free columns that plainly hold times or dates."""
        return [name for name in self.free if name in self.table.dated or self.is_time(name)]

    def possible_times(self) -> list[str]:
        """Also those such as `relapse_time`, which could as well be `prothrombin_time`."""
        vague = (k for k in self.free if words.says(k, words.TIME) and self.cells[k].numeric)
        vague = (k for k in vague if not (words.says(k, words.FIXED) or self.calendar_year(k)))
        return list(dict.fromkeys([*self.times(), *vague]))

    def is_time(self, heading: str) -> bool:
        """`survival` and `os` name a time or a status, as their values show."""
        cells = self.cells[heading]
        if not words.is_time(heading) or self.calendar_year(heading):
            return False
        few = words.is_status(heading) and cells.distinct <= 3
        status = few or words.says(heading, words.STATUS)
        return words.says(heading, words.TIME) or (cells.numeric and not status)

    def calendar_year(self, heading: str) -> bool:
        if not self.cells[heading].numeric or heading in self.table.dated:
            return False
        lowest, highest = np.nanmin(self.numbers(heading)), np.nanmax(self.numbers(heading))
        if unit := words.unit_in(heading):
            return unit == "years" and bool(lowest > 1850)
        return bool(1900 < lowest < highest < 2100 and len(self.table) >= ENOUGH_PATIENTS)
