"""A layout: what each column of a user's files means. It holds no patient rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Final, Literal, Self

import msgspec

from dynpred_core.errors import DataError

OPEN: Final = "?"  # stands wherever a question is still to be answered
DATE: Final = "date"  # the unit of a column of dates

# A status value means one of these, or else names the cause that ended follow-up.
CENSORED: Final = "censored"
RECURRENT: Final = "recurrent event"
UNKNOWN: Final = "unknown"

Role = Literal[
    "id",
    "follow_up",
    "status",
    "outcome_time",
    "entry",
    "birth",
    "visit_time",
    "start",
    "stop",
    "event_time",
    "event_type",
    "test_name",
    "test_value",
    "test_unit",
    "covariate",
    "marker",
    "ignore",
]
Unit = Literal["", "?", "date", "hours", "days", "weeks", "months", "years"]
TimeUnit = Literal["?", "hours", "days", "weeks", "months", "years"]
DateOrder = Literal["", "?", "day first", "month first"]
DecimalMark = Literal["", "?", ".", ","]
CodeMeaning = Literal["?", "missing", "real"]

ROW_TIMES: tuple[Role, ...] = ("stop", "visit_time", "event_time")
TIMES: tuple[Role, ...] = ("follow_up", "outcome_time", "entry", "birth", "start", *ROW_TIMES)


@dataclass(frozen=True)
class Column:
    role: Role
    name: str = ""  # in the cohort, if not the file's; for an outcome time, the cause
    unit: Unit = ""  # of its times; blank for the layout's own
    at: float | str | None = None  # a wide marker's time, or the column that holds it
    meanings: dict[str, str] = field(default_factory=dict)  # of a status's values
    proposed: dict[str, str] = field(default_factory=dict)  # likely answers to open meanings
    reason: str = ""  # why it is ignored

    @property
    def only_recurrent(self) -> bool:
        """Whether this status marks recurrent events and says nothing of how follow-up ended."""
        return set(self.meanings.values()) - {CENSORED} == {RECURRENT}


@dataclass(frozen=True)
class TableLayout:
    name: str
    columns: dict[str, Column]
    instrument: str | None = None  # for a part of a REDCap export

    def having(self, *roles: Role) -> list[str]:
        """The columns with these roles, in the order of the roles."""
        return [name for role in roles for name, each in self.columns.items() if each.role == role]

    @property
    def used(self) -> bool:
        return any(column.role not in ("id", "ignore") for column in self.columns.values())


@dataclass(frozen=True)
class Question:
    """Something that the files leave open. `read_cohort` takes the answer as `keyword`."""

    keyword: str
    text: str
    choices: tuple[str, ...]
    example: str  # an answer, as Python
    role: str = ""  # the role that no column has, if that is the question
    table: str = ""  # the table that lacks it, if it is any one

    def __str__(self) -> str:
        choices = f" Choose from: {', '.join(self.choices)}." if self.choices else ""
        return f"{self.text}{choices} Answer like this: {self.keyword}={self.example}"


@dataclass(frozen=True)
class Layout:
    """How to read a set of files. Get one from `guess_layout`, and keep it with `save`."""

    tables: tuple[TableLayout, ...]
    time_unit: TimeUnit = OPEN
    date_order: DateOrder = ""
    decimal_mark: DecimalMark = ""
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # empty for a number
    recurrent_event: str = "event"
    all_event_free: bool = False  # current patients: the files need no outcome
    unit_assumed: bool = False  # nothing but the size of the times points to `time_unit`
    version: Literal[1] = 1
    codes: dict[str, dict[float, CodeMeaning]] = field(default_factory=dict)  # such as 999, by name

    def columns(self, *roles: Role) -> Iterator[tuple[TableLayout, str, Column]]:
        """Every column with one of these roles (default: all), with its table and heading."""
        for table in self.tables:
            for heading in table.having(*roles) if roles else table.columns:
                yield table, heading, table.columns[heading]

    def has(self, *roles: Role) -> bool:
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

    @property
    def questions(self) -> tuple[Question, ...]:
        """What must be answered before the files can be read."""
        from dynpred_core.reading.questions import open_questions

        return tuple(open_questions(self))

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self)).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            return msgspec.json.decode(text, type=cls)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise DataError(
                f"This is not a layout that DynPred can read: {error}. Correct it, or save the "
                "layout again."
            ) from None

    def save(self, path: str | PathLike[str]) -> None:
        Path(path).write_text(self.to_json(), encoding="utf-8")


def address(table: str, heading: str) -> str:
    """Names a column in an answer, where two tables have the same heading."""
    return f"{table}: {heading}"
