"""Tables read through their layout, with an account of every repair, fault and loss."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dynpred_core.arrays import Bools, Floats, Ints, Labels
from dynpred_core.cohort.tidy import Repair
from dynpred_core.cohort.units import DAYS_IN
from dynpred_core.errors import DataError
from dynpred_core.reading.cells import Cells, matches
from dynpred_core.reading.dates import time_of_day
from dynpred_core.reading.layout import (
    CENSORED,
    DATE,
    EVERY_FAULT,
    RECURRENT,
    Column,
    Layout,
    Option,
    Question,
    TableLayout,
)
from dynpred_core.reading.levels import level_key
from dynpred_core.reading.statuses import status_value, status_values
from dynpred_core.reading.tables import Table, sole
from dynpred_core.reading.values import LARGE_SHARE, Values


class Reading:
    """What the tables of one cohort share. Patients are numbered by their place in `ids`.

    Reading goes on past a fault, without its patient, so that all faults are found at once.
    """

    def __init__(self, layout: Layout, tables: dict[str, Table]) -> None:
        self.layout = layout
        self.entry: Floats | None = None  # in days since 1970
        self.faults: dict[str, list[str]] = {}  # that the user has yet to set aside, by kind
        self.doubts: list[Question] = []
        used = [(own, tables[own.name]) for own in layout.tables if own.used and own.name in tables]
        self.repairs = [each for _, table in used for each in table.repairs]
        used = [part for own, table in used for part in _by_endpoint(*self._identified(own, table))]
        used.sort(key=lambda pair: not pair[0].having("status", "follow_up"))
        self.ids, owners = _patients([_id_cells(*pair) for pair in used])
        self.faulty = np.zeros(len(self.ids), dtype=bool)
        self.listed_dead = self.faulty.copy()  # in a table of events
        self.ages_added = False  # the files count from entry, and the cohort from birth
        self.sources = [
            Source(self, *pair, owner) for pair, owner in zip(used, owners, strict=True)
        ]

    def columns(self, *roles: str) -> list[tuple["Source", str]]:
        return [(each, heading) for each in self.sources for heading in each.own.having(*roles)]

    def note(self, rows: pd.DataFrame, what: str, action: str) -> None:
        if len(rows):
            self.repairs.append(Repair(what, action, rows.reset_index(drop=True)))

    def note_patients(self, chosen: Bools, what: str, action: str) -> None:
        self.note(pd.DataFrame({"id": self.ids[chosen & ~self.faulty]}), what, action)

    def fault(self, rows: pd.DataFrame, kind: str, text: str, *ways: Option) -> None:
        """Rows that cannot be used. `ways` are answers other than to set them aside."""
        self.note(rows, f"Rows with {kind}", "set aside")
        if not {kind, EVERY_FAULT} & {*self.layout.set_aside}:
            if ways:
                self.doubts.append(
                    Question(
                        text,
                        tuple(
                            sorted(
                                (Option("Set aside", "set_aside", [kind]), *ways),
                                key=lambda each: each.keyword != "accept",
                            )
                        ),
                    )
                )
            else:
                self.faults.setdefault(kind, []).append(text)

    def refuse(
        self, faulty: Bools | Ints, kind: str, fault: str, keep: str = "", *ways: Option
    ) -> None:
        """Patients who cannot be used, unless the user accepts what `keep` offers."""
        chosen = np.zeros(len(self.ids), dtype=bool)
        chosen[faulty] = True
        if keep and kind in self.layout.accept:
            self.note_patients(chosen, f"Patients with {kind}", keep)
        elif len(ids := self.ids[chosen & ~self.faulty]):
            others = ", ".join(map(str, ids[1:5])) + f" and {len(ids) - 5:,} more" * (len(ids) > 5)
            text = f"Patient {ids[0]}{others and f' (like {others})'} {fault}."
            ways = (Option(keep.capitalize(), "accept", [kind]), *ways) if keep else ways
            self.fault(pd.DataFrame({"id": ids}), kind, text, *ways)
            self.faulty |= chosen

    def weigh(
        self, lost: int, total: int, kind: str, text: str, share: float = LARGE_SHARE
    ) -> None:
        """A loss that is large becomes a question."""
        if lost >= 5 * bool(share) and lost > share * total and not self.layout.settled(kind):
            text = f"{lost:,} of {total:,} {text}. Check the roles and units, or go on."
            self.doubts.append(Question(text, (Option("Go on like that", "accept", [kind]),)))

    @property
    def questions(self) -> list[Question]:
        text = " ".join(each for texts in self.faults.values() for each in texts)
        option = Option("Set them aside", "set_aside", list(self.faults))
        return [Question(f"{text} Correct the files, or set these aside.", (option,))] * bool(
            text
        ) + self.doubts

    def _identified(self, own: TableLayout, table: Table) -> tuple[TableLayout, Table]:
        own = replace(
            own, columns={k: each for k, each in own.columns.items() if k in table.columns}
        )
        for cells in (table.columns[name] for name in own.having("id")[:1]):
            if (blank := cells.blank[cells.codes]).any():
                more = f" (and {blank.sum() - 1:,} more)" * bool(blank.sum() > 1)
                text = f"Row {table.rows[blank][0]} of '{table.name}'{more} has no id."
                self.fault(table.shown(blank), "no id", text)
                table = table.take(~blank)
        return own, table


@dataclass(frozen=True, eq=False)
class Source:
    reading: Reading
    own: TableLayout
    table: Table
    owner: Ints
    _read: dict[str, Floats] = field(default_factory=dict)

    def note(self, rows: Bools | Ints, heading: str | None, what: str, action: str) -> None:
        if len(rows := np.flatnonzero(rows) if rows.dtype == bool else rows):
            headings = [*self.own.having("id"), heading] if heading else None
            self.reading.note(self.table.shown(rows, headings), what, action)

    @property
    def lists_events(self) -> bool:
        """Whether each row is an event, and not a patient with a column for each event."""
        times = self.own.having("event_time")
        return len(times) == 1 and not (
            self.own.columns[times[0]].name or self.own.having("follow_up")
        )

    def dated(self, heading: str) -> bool:
        return self.own.columns[heading].unit == DATE

    def raw(self, heading: str) -> Floats:
        """A column of times as it stands: numbers, or days since 1970."""
        if heading not in self._read:
            cells, layout = self.table.columns[heading], self.reading.layout
            if self.dated(heading):
                times = self._days(heading)
            else:
                times = cells.numbers(self.table.decimal_mark(cells) or layout.decimal_mark)
            self._check_read(heading, times)
            coded = np.isin(times, layout.coded(heading, "missing"))
            self.note(
                coded, heading, f"Codes for a missing value in {heading}", "treated as missing"
            )
            self._read[heading] = np.where(coded, np.nan, times)
        return self._read[heading]

    def times(self, heading: str) -> Floats:
        """A column as the time since time 0, in the cohort's unit."""
        if not self.dated(heading):
            return self.in_cohort_unit(self.raw(heading), self.own.columns[heading].unit)
        if self.reading.entry is None:
            raise DataError("Times are given as dates, but there is no date of entry. Choose one.")
        days = self.raw(heading) - self.reading.entry[self.owner]
        return self.in_cohort_unit(np.round(days * 86_400) / 86_400, "days")

    def in_cohort_unit(self, times: Floats, unit: str) -> Floats:
        target = self.reading.layout.time_unit
        return times if unit in ("", target) else times * DAYS_IN[unit] / DAYS_IN[target]

    def meanings(self, heading: str, numbers: dict[str, float]) -> Floats:
        """The number of each row's meaning; NaN for a blank."""
        cells, meanings = self.table.columns[heading], self.own.columns[heading].meanings
        found = [numbers.get(meanings.get(value, ""), np.nan) for value in status_values(cells)]
        return np.array(found, dtype=float)[cells.codes]

    def values(self, part: Values) -> Floats:
        """A covariate's or marker's numbers, or the positions of its levels."""
        layout, name, cells = self.reading.layout, part.name, part.cells

        def note(rows: Bools, what: str, action: str) -> None:
            self.note(part.rows[rows], part.heading, f"{what} in {name}", action)

        if cells.is_number.any() and cells.bracketed.sum() >= 3:
            raise DataError(
                f"'{name}' has numbers in brackets, which may be negative. Write them with a "
                "minus sign, or with no brackets."
            )
        if levels := layout.levels.get(name):
            place, texts = (
                {level_key(level): k for k, level in enumerate(levels)},
                cells.texts.to_pylist(),
            )
            places = np.array([place.get(level_key(text), np.nan) for text in texts], dtype=float)
            lost, respelt = (
                np.isnan(places) & ~cells.blank,
                ~np.isnan(places) & ~np.isin(texts, levels),
            )
            note(lost[cells.codes], "Words for a missing value", "treated as missing")
            note(respelt[cells.codes], "Other spellings of a level", "read as that level")
            return places[cells.codes]
        numbers, typed = part.numbers(layout), part.numbers(replace(layout, codes={}, convert={}))
        below = cells.undetected[cells.codes] & (name in layout.lowest)
        note(
            np.isnan(typed) & ~cells.blank[cells.codes] & ~below,
            "Text among the numbers",
            "treated as missing",
        )
        note(cells.at_limit[cells.codes], "Values beyond a limit", "the limit is used")
        note(below, "Results too low to measure", "the lowest value is used")
        note(
            np.isnan(numbers) & ~np.isnan(typed), "Codes for a missing value", "treated as missing"
        )
        note(np.abs(numbers - typed) > 0, "Values in another unit", "converted")
        return np.where(below, layout.lowest.get(name, np.nan), numbers)

    def _days(self, heading: str) -> Floats:
        if (dates := self.table.dates(heading)).half_swapped:
            raise DataError(
                f"In '{heading}', only days up to the 12th are stored as dates, and the rest as "
                "text: a spreadsheet has swapped their day and month. Use the original export."
            )
        order = sole(self.table.date_orders) or self.reading.layout.date_order
        days = dates.days(order)[self.table.columns[heading].codes]
        if clock := self.table.columns.get(self.table.clocks.get(heading, "")):
            return np.where(
                days % 1, days, days + np.nan_to_num(time_of_day(clock.texts))[clock.codes]
            )
        return days

    def _check_read(self, heading: str, values: Floats) -> None:
        """Where a blank means that nothing happened, an error or "unknown" is not a blank."""
        cells, role = self.table.columns[heading], self.own.columns[heading].role
        optional = role in ("outcome_time", "event_time")
        unread = np.isnan(values) & (~cells.missing | (cells.unread & optional))[cells.codes]
        if len(rows := np.flatnonzero(unread)):
            place = f"row {self.table.rows[rows[0]]} of '{self.table.name}'"
            fault = f"has '{cells.shown(rows[:1])[0][:60]}' in '{heading}' ({place}), which must hold a time"
            if role in (
                "visit_time",
                "marker_time",
                "event_time",
            ):  # the patient's other rows are fine
                more = f" So have {len(rows) - 1:,} more rows." * (len(rows) > 1)
                text = f"Patient {self.reading.ids[self.owner[rows[0]]]} {fault}.{more}"
                self.reading.fault(self.table.shown(rows), "an unreadable time", text)
            else:
                blank = Option(
                    "It means that there was none",
                    "recode",
                    {heading: dict.fromkeys(cells.shown(rows).tolist(), "missing")},
                )
                self.reading.refuse(
                    self.owner[rows], "an unreadable time", fault, "", *[blank] * optional
                )


def _by_endpoint(own: TableLayout, table: Table) -> list[tuple[TableLayout, Table]]:
    """With a row for each kind of event, one kind's rows end follow-up, and the rest are events."""
    for heading in own.having("endpoint")[:1]:
        cells, name = table.columns[heading], own.columns[heading].name
        ending = np.array([value == status_value(name) for value in status_values(cells)])[
            cells.codes
        ]
        if not ending.any():
            raise DataError(
                f"'{heading}' has no endpoint '{name}'. Choose from: {', '.join(cells.values)}."
            )
        columns = {k: own.columns[k] for k in own.having("id")} | {heading: Column("event_type")}
        for time, flag in zip(own.having("follow_up"), own.having("status"), strict=False):
            causes = {k: each for k, each in own.columns[flag].meanings.items() if each != CENSORED}
            columns[time] = replace(own.columns[time], role="event_time")
            columns[flag] = Column("event_flag", at=time, meanings=dict.fromkeys(causes, RECURRENT))
        return [(own, table.take(ending)), (replace(own, columns=columns), table.take(~ending))]
    return [(own, table)]


def _id_cells(own: TableLayout, table: Table) -> Cells:
    if not own.having("id"):
        return Cells(np.arange(len(table)), pa.array(np.arange(len(table)) + 1).cast(pa.string()))
    cells = table.columns[own.having("id")[0]]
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
