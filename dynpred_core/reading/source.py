"""Tables read through their layout, with an account of every repair, fault and loss."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dynpred_core.arrays import Bools, Floats, Ints, Labels
from dynpred_core.cohort.tidy import Repair
from dynpred_core.cohort.units import DAYS_IN
from dynpred_core.cohort.wording import listing
from dynpred_core.errors import DataError
from dynpred_core.reading.cells import Cells, matches
from dynpred_core.reading.dates import time_of_day
from dynpred_core.reading.doubts import EVERY_FAULT, LARGE_SHARE, Option, Question
from dynpred_core.reading.layout import CENSORED, DATE, RECURRENT, Column, Layout, TableLayout
from dynpred_core.reading.statuses import status_value, status_values
from dynpred_core.reading.tables import Table, Tables, sole


class Reading:
    """What the tables of one cohort share. Patients are numbered by their place in `ids`.

    Reading goes on past a fault, without its patient, so that all faults are found at once.
    A fault is named by what the patient has: "a negative follow-up time".
    """

    def __init__(self, layout: Layout, tables: Tables) -> None:
        self.layout = layout
        self.entry: Floats | None = None  # in days since 1970
        self._faults: dict[str, str] = {}  # that can only be mended or set aside, in words
        self._doubts: list[Question] = []
        used = [(own, tables[own.name]) for own in layout.tables if own.used and own.name in tables]
        self.repairs = [each for _, table in used for each in table.repairs]
        used = [part for own, table in used for part in _by_endpoint(*self._identified(own, table))]
        used.sort(key=lambda pair: not pair[0].having("status", "follow_up"))
        self.ids, owners = _patients([_id_cells(*pair) for pair in used])
        self.faulty, self.dead_by_events = np.zeros((2, len(self.ids)), dtype=bool)
        self.sources = [Source(self, *used[k], owner) for k, owner in enumerate(owners)]

    @property
    def questions(self) -> list[Question]:
        text = " ".join([*self._faults.values(), "Correct the files, or set these aside."])
        together = Question(text, (Option("Set them aside", "set_aside", list(self._faults)),))
        return [together, *self._doubts] if self._faults else self._doubts

    def columns(self, *roles: str) -> list[tuple["Source", str]]:
        return [(each, heading) for each in self.sources for heading in each.own.having(*roles)]

    def note(self, rows: pd.DataFrame, what: str, action: str) -> None:
        if len(rows):
            self.repairs.append(Repair(what, action, rows.reset_index(drop=True)))

    def note_patients(self, chosen: Bools, what: str, action: str, of: Bools | None = None) -> None:
        """With `of`, it is a loss among those patients."""
        self.note(pd.DataFrame({"id": self.ids[chosen & ~self.faulty]}), what, action)
        if of is not None:
            self.weigh(int((chosen & ~self.faulty).sum()), int(of.sum()), what, action)

    def weigh(self, lost: int, of: int, what: str, action: str, share: float = LARGE_SHARE) -> None:
        """A loss of over a share of the whole, and of more than a few, becomes a question."""
        if lost > share * of and (lost >= 5 or not share) and not self.layout.settled(what):
            text = f"{what} ({lost:,} of {of:,}): {action}. Check the roles and units, or go on."
            self._doubts.append(Question(text, (Option("Go on like that", "accept", [what]),)))

    def refuse(self, faulty: Bools | Ints, fault: str, *ways: Option, keep: str = "") -> None:
        """Patients who cannot be used, unless the user accepts what `keep` offers."""
        chosen = np.zeros(len(self.ids), dtype=bool)
        chosen[faulty] = True
        if keep and fault in self.layout.accept:
            self.note_patients(chosen, f"Patients with {fault}", keep)
        elif len(ids := self.ids[chosen & ~self.faulty]):
            others = [*map(str, ids[1:5]), *([f"{len(ids) - 5:,} more"] if len(ids) > 5 else [])]
            text = f"Patient {ids[0]} has {fault}"
            text += f", like {listing(others)}." if others else "."
            kept = [Option(keep.capitalize(), "accept", [fault])] if keep else []
            self.set_aside(pd.DataFrame({"id": ids}), "Patients", fault, text, *kept, *ways)
            self.faulty |= chosen

    def set_aside(self, rows: pd.DataFrame, who: str, fault: str, text: str, *ways: Option) -> None:
        """It is a question until the user agrees. `ways` are the other answers."""
        self.note(rows, f"{who} with {fault}", "set aside")
        if {fault, EVERY_FAULT} & {*self.layout.set_aside}:
            return
        if ways:
            options = Option("Set them aside", "set_aside", [fault]), *ways
            ordered = sorted(options, key=lambda option: option.keyword != "accept")
            self._doubts.append(Question(text, tuple(ordered)))
        else:
            self._faults.setdefault(fault, text)

    def _identified(self, own: TableLayout, table: Table) -> tuple[TableLayout, Table]:
        """The layout's columns that the table has, and the table's rows that have an id."""
        own = replace(own, columns={k: v for k, v in own.columns.items() if k in table.columns})
        for cells in (table.columns[name] for name in own.having("id")[:1]):
            if (blank := cells.blank[cells.codes]).any():
                text = f"Row {table.rows[blank][0]} of '{table.name}' has no id{_all(blank.sum())}."
                self.set_aside(table.shown(blank), "Rows", "no id", text)
                table = table.take(~blank)
        return own, table


@dataclass(frozen=True, eq=False)
class Source:
    reading: Reading
    own: TableLayout
    table: Table
    owner: Ints
    _read: dict[str, Floats] = field(default_factory=dict)

    @property
    def lists_events(self) -> bool:
        """Whether each row is an event, and not a patient with a column for each event."""
        names = [self.own.columns[heading].name for heading in self.own.having("event_time")]
        return names == [""] and not self.own.having("follow_up")

    def note(self, rows: Bools | Ints, heading: str | None, what: str, action: str) -> None:
        if len(rows := np.flatnonzero(rows) if rows.dtype == bool else rows):
            headings = [*self.own.having("id"), heading] if heading else None
            self.reading.note(self.table.shown(rows, headings), what, action)

    def dated(self, heading: str) -> bool:
        return self.own.columns[heading].unit == DATE

    def raw(self, heading: str) -> Floats:
        """A column of times as it stands: numbers, or days since 1970."""
        if heading not in self._read:
            cells, layout = self.table.columns[heading], self.reading.layout
            mark = self.table.decimal_mark(cells) or layout.decimal_mark
            times = self._days(heading) if self.dated(heading) else cells.numbers(mark)
            self._check_read(heading, times)
            coded = np.isin(times, layout.coded(heading, "missing"))
            self.note(coded, heading, f"Codes for a missing value in {heading}", "taken as blank")
            self._read[heading] = np.where(coded, np.nan, times)
        return self._read[heading]

    def times(self, heading: str) -> Floats:
        """A column as the time since time 0, in the cohort's unit."""
        if not self.dated(heading):
            return self.in_cohort_unit(self.raw(heading), self.own.columns[heading].unit)
        if self.reading.entry is None:
            raise DataError("Times are given as dates, but there is no date of entry. Choose one.")
        seconds = np.round(86_400 * (self.raw(heading) - self.reading.entry[self.owner]))
        return self.in_cohort_unit(seconds / 86_400, "days")

    def in_cohort_unit(self, times: Floats, unit: str) -> Floats:
        target = self.reading.layout.time_unit
        return times if unit in ("", target) else times * DAYS_IN[unit] / DAYS_IN[target]

    def meanings(self, heading: str, numbers: dict[str, float]) -> Floats:
        """The number of each row's meaning; NaN for a blank."""
        cells, meanings = self.table.columns[heading], self.own.columns[heading].meanings
        found = [numbers.get(meanings.get(value, ""), np.nan) for value in status_values(cells)]
        return np.array(found, dtype=float)[cells.codes]

    def _days(self, heading: str) -> Floats:
        if (dates := self.table.dates(heading)).half_swapped:
            raise DataError(
                f"In '{heading}', only days up to the 12th are stored as dates, and the rest as "
                "text: a spreadsheet has swapped their day and month. Use the original export."
            )
        order = sole(self.table.date_orders) or self.reading.layout.date_order
        days = dates.days(order)[self.table.columns[heading].codes]
        if clock := self.table.columns.get(self.table.clocks.get(heading, "")):
            days += np.nan_to_num(time_of_day(clock.texts))[clock.codes] * (days % 1 == 0)
        return days

    def _check_read(self, heading: str, values: Floats) -> None:
        """Where a blank means that nothing happened, an error or "unknown" is not a blank."""
        cells, role = self.table.columns[heading], self.own.columns[heading].role
        optional = role in ("outcome_time", "event_time")
        unread = np.isnan(values) & (~cells.missing | (cells.unread & optional))[cells.codes]
        if not len(rows := np.flatnonzero(unread)):
            return
        texts, patient = cells.shown(rows).tolist(), self.reading.ids[self.owner[rows[0]]]
        text = (
            f"'{heading}' must hold a time, but patient {patient} has '{texts[0][:60]}' in row "
            f"{self.table.rows[rows[0]]} of '{self.table.name}'{_all(len(rows))}."
        )
        none = Option("There was none", "recode", {heading: dict.fromkeys(texts, "missing")})
        fault, ways = f"an unreadable '{heading}'", [none] if optional else []
        if 2 * len(rows) > len(values) >= 20:
            ways.append(Option("Do not use this column", "roles", {heading: "ignore"}))
        self.reading.set_aside(self.table.shown(rows), "Rows", fault, text, *ways)
        if role not in ("visit_time", "marker_time", "event_time"):
            self.reading.faulty[self.owner[rows]] = True


def _all(count: int) -> str:
    return f" ({count:,} such rows in all)" if count > 1 else ""


def _by_endpoint(own: TableLayout, table: Table) -> list[tuple[TableLayout, Table]]:
    """With a row for each kind of event, one kind's rows end follow-up, and the rest are events."""
    if not own.having("endpoint"):
        return [(own, table)]
    kind = own.having("endpoint")[0]
    cells, name = table.columns[kind], own.columns[kind].name
    if not (ending := np.isin(status_values(cells), status_value(name))[cells.codes]).any():
        raise DataError(f"There is no endpoint '{name}'. Choose from: {', '.join(cells.values)}.")
    columns = {k: own.columns[k] for k in own.having("id")} | {kind: Column("event_type")}
    for time, flag in zip(own.having("follow_up"), own.having("status"), strict=False):
        happened = [k for k, each in own.columns[flag].meanings.items() if each != CENSORED]
        columns[time] = replace(own.columns[time], role="event_time")
        columns[flag] = Column("event_flag", at=time, meanings=dict.fromkeys(happened, RECURRENT))
    return [(own, table.take(ending)), (replace(own, columns=columns), table.take(~ending))]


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
