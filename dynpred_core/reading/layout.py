"""A layout: what each column of a user's files means. It holds no patient rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Final, Literal, Self

import msgspec

from dynpred_core.errors import DataError
from dynpred_core.reading.doubts import Question

OPEN: Final = "?"  # stands wherever a question is still to be answered
DATE: Final = "date"  # the unit of a column of dates

# A status value means one of these, or else names the cause that ended follow-up.
CENSORED: Final = "censored"
RECURRENT: Final = "recurrent event"
UNKNOWN: Final = "unknown"

ROLES: Final = {
    "id": "Patient id",
    "follow_up": "End of follow-up",
    "status": "Status",
    "outcome_time": "Time of the outcome, if any",
    "endpoint": "Which event the row is about",
    "entry": "Time 0",
    "late_entry": "Start of observation (late entry)",
    "birth": "Birth",
    "sampling_weight": "Sampling weight",
    "visit_time": "Time of the visit",
    "marker_time": "Time of one marker",
    "start": "Start of the interval",
    "stop": "End of the interval",
    "event_time": "Time of an event",
    "event_flag": "Whether that event happened",
    "event_type": "Type of event",
    "test_name": "Name of the test",
    "test_value": "Result of the test",
    "test_unit": "Unit of the test",
    "covariate": "Baseline covariate",
    "marker": "Repeated marker",
    "ignore": "Not used",
}
ROW_TIMES = ("stop", "visit_time", "event_time")
TIMES = ("follow_up", "outcome_time", "entry", "late_entry", "start", "marker_time", *ROW_TIMES)

Unit = Literal["", "?", "date", "minutes", "hours", "days", "weeks", "months", "years"]
CodeMeaning = Literal["?", "missing", "real"]


@dataclass(frozen=True)
class Column:
    role: str
    name: str = ""  # in the cohort, if not the file's; or the cause or type of event that it dates
    unit: Unit = ""  # of its times; blank for the layout's own
    at: float | str | None = None  # a marker's or flag's time, or its column
    meanings: dict[str, str] = field(default_factory=dict)  # of a status's or flag's values
    reason: str = ""  # why it is ignored, or why its role is open
    choices: tuple[str, ...] = ()  # for an open role, the likeliest first

    @property
    def only_recurrent(self) -> bool:
        """Whether this status marks recurrent events and says nothing of how follow-up ended."""
        return set(self.meanings.values()) - {CENSORED} == {RECURRENT}


@dataclass(frozen=True)
class TableLayout:
    name: str
    columns: dict[str, Column]
    instrument: str | None = None  # for a part of a REDCap export

    def having(self, *roles: str) -> list[str]:
        """The columns with these roles, in the order of the roles."""
        return [name for role in roles for name, each in self.columns.items() if each.role == role]

    @property
    def used(self) -> bool:
        return any(column.role not in ("id", "ignore") for column in self.columns.values())


@dataclass(frozen=True)
class Layout:
    """How to read a set of files. Get one from `guess_layout`, and keep it with `save`.

    `docs/input-files.md` explains the fields that share a name with a keyword.
    """

    tables: tuple[TableLayout, ...]
    time_unit: Literal["?", "minutes", "hours", "days", "weeks", "months", "years"] = OPEN
    date_order: Literal["", "?", "day first", "month first"] = ""
    decimal_mark: Literal["", "?", ".", ","] = ""
    clock: Literal["?", "time 0", "first visit", "age"] = "time 0"
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # empty for a number
    codes: dict[str, dict[float, CodeMeaning]] = field(default_factory=dict)  # such as 999, by name
    lowest: dict[str, float] = field(default_factory=dict)  # stands for "not detected", by name
    rename: dict[str, str] = field(default_factory=dict)
    recode: dict[str, dict[str, str]] = field(default_factory=dict)
    convert: dict[str, dict[str, float | None]] = field(default_factory=dict)
    set_aside: tuple[str, ...] = ()
    accept: tuple[str, ...] = ()
    ending_at: tuple[str, ...] = ()
    recurrent_event: str = "event"
    all_event_free: bool = False  # current patients: the files need no outcome
    unit_assumed: bool = False  # version 1 could take `time_unit` from the size of the times
    version: Literal[1, 2] = 2
    questions: tuple[Question, ...] = field(default=(), compare=False)  # never saved

    def columns(self, *roles: str) -> Iterator[tuple[TableLayout, str, Column]]:
        """Every column with one of these roles (default: all), with its table and heading."""
        for table in self.tables:
            for heading in table.having(*roles) if roles else table.columns:
                yield table, heading, table.columns[heading]

    def has(self, *roles: str) -> bool:
        return any(table.having(*roles) for table in self.tables)

    def changed(self, change: Callable[[TableLayout, str, Column], Column]) -> Self:
        """The layout with `change` applied to every column."""
        tables = (
            replace(table, columns={k: change(table, k, old) for k, old in table.columns.items()})
            for table in self.tables
        )
        return replace(self, tables=tuple(tables))

    @property
    def causes(self) -> tuple[str, ...]:
        """The names of status codes 1, 2, …"""
        names = [name for *_, each in self.columns("status") for name in each.meanings.values()]
        names = [name for name in names if name not in (CENSORED, RECURRENT, UNKNOWN, OPEN)]
        dated = [each.name or heading for _, heading, each in self.columns("outcome_time")]
        return tuple(dict.fromkeys(names or dated))

    @property
    def numeric(self) -> list[str]:
        """The covariates, markers and times that are numbers, and so may have `codes`."""
        times = [heading for _, heading, each in self.columns(*TIMES) if each.unit != DATE]
        return [name for name, levels in self.levels.items() if not levels] + times

    def coded(self, name: str, meaning: CodeMeaning) -> list[float]:
        """The codes of a column that have this meaning."""
        return [code for code, each in self.codes.get(name, {}).items() if each == meaning]

    def settled(self, doubt: str) -> bool:
        """Whether the user has answered the question of this name."""
        return doubt in self.accept or doubt in self.set_aside

    def to_json(self) -> str:
        saved = msgspec.to_builtins(replace(self, questions=()), str_keys=True)
        del saved["questions"]  # they may name patients
        return msgspec.json.format(msgspec.json.encode(saved)).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            layout = msgspec.json.decode(text, type=cls)
            if unknown := {each.role for *_, each in layout.columns()} - {*ROLES, OPEN}:
                raise msgspec.DecodeError(f"there is no role '{min(unknown)}'")
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise DataError(
                f"This is not a layout that DynPred can read: {error}. Correct it, or save the "
                "layout again."
            ) from None
        return layout._from_version_1() if layout.version == 1 else layout

    def _from_version_1(self) -> Self:
        """It ignored a wide marker's time column, and took first and last rows unasked."""
        clocks = {(own.name, each.at): each.unit for own, _, each in self.columns("marker")}

        def migrated(own: TableLayout, heading: str, column: Column) -> Column:
            if (own.name, heading) in clocks:
                return Column("marker_time", unit=clocks[own.name, heading])
            late = column.role == "entry" and column.unit != DATE  # it could hold only zeros
            return replace(column, role="late_entry") if late else column

        return replace(self.changed(migrated), accept=("first row", "last row"), version=2)

    def save(self, path: str | PathLike[str]) -> None:
        Path(path).write_text(self.to_json(), encoding="utf-8")
