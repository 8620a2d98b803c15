"""A layout: what each column of a user's files means. It holds no patient rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Final, Literal, Self

import msgspec

from dynpred_core.errors import DataError

OPEN: Final = "?"  # stands wherever a question is still to be answered
DATE: Final = "date"  # the unit of a column of dates
EVERY_FAULT: Final = "every fault"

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
SETTINGS: Final = {
    "date_order": ("day first", "month first"),
    "decimal_mark": (".", ","),
    "clock": ("time 0", "first visit", "age"),
}

Unit = Literal["", "?", "date", "minutes", "hours", "days", "weeks", "months", "years"]
CodeMeaning = Literal["?", "missing", "real"]


@dataclass(frozen=True)
class Column:
    role: str
    name: str = ""  # in the cohort, if not the file's; or the cause or type of event that it dates
    unit: Unit = ""  # of its times; blank for the layout's own
    at: float | str | None = None  # a marker's or flag's time, or its column; a date's time of day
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
class Option:
    label: str
    keyword: str  # of `read_cohort`
    answer: Any
    effect: str = ""  # on the cohort: "71 deaths, longest follow-up 4 years"


@dataclass(frozen=True)
class Question:
    """Something that the files leave open, with its possible answers, the likeliest first."""

    text: str
    options: tuple[Option, ...]

    @property
    def keyword(self) -> str:
        return self.options[0].keyword if self.options else "roles"

    def __str__(self) -> str:
        return self.worded(lambda keyword, answer: f"{keyword}={answer!r}")

    def worded(self, write: Callable[[str, Any], str]) -> str:
        """With each answer as `write` spells it, and beneath it what it means."""
        lines = (
            ("\n  Or: " if place else " Answer like this: ")
            + f"{write(each.keyword, each.answer)}\n"
            f"    {'. '.join(filter(None, [each.label, each.effect]))}."
            for place, each in enumerate(self.options)
        )
        return self.text + "".join(lines)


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
        clocks = {(own.name, each.at): each.unit for own, _, each in layout.columns("marker")}

        old = ("last row", "first visit")  # version 1 took these without a question

        def migrated(own: TableLayout, heading: str, column: Column) -> Column:
            if (own.name, heading) in clocks:
                return Column("marker_time", unit=clocks[own.name, heading])
            late = column.role == "entry" and column.unit != DATE  # it could hold only zeros
            return replace(column, role="late_entry") if late else column

        return (
            layout
            if layout.version > 1
            else replace(layout.changed(migrated), accept=old, version=2)
        )

    def save(self, path: str | PathLike[str]) -> None:
        Path(path).write_text(self.to_json(), encoding="utf-8")


class OpenQuestions(DataError):
    """The files cannot be read until these are answered."""

    def __init__(self, questions: tuple[Question, ...]) -> None:
        super().__init__(questions)
        self.questions = questions

    def __str__(self) -> str:
        return "\n".join(map(str, self.questions))


def address(table: str, heading: str) -> str:
    """Names a column in an answer, where two tables have the same heading."""
    return f"{table}: {heading}"
