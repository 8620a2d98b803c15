"""The questions that a layout leaves open about tables, roles, statuses and times."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core.cohort.units import DAYS_IN
from dynpred_core.cohort.wording import counted, listing, number, sentence
from dynpred_core.errors import DataError
from dynpred_core.reading import words
from dynpred_core.reading.doubts import Option, Question
from dynpred_core.reading.draft import ENOUGH_PATIENTS, Draft, correlation
from dynpred_core.reading.guess_outcome import status_rank
from dynpred_core.reading.layout import (
    CENSORED,
    DATE,
    OPEN,
    RECURRENT,
    ROLES,
    TIMES,
    UNKNOWN,
    Layout,
)
from dynpred_core.reading.statuses import NO, cause_named_by, is_flag, status_values
from dynpred_core.reading.tables import Tables, address
from dynpred_core.reading.value_questions import value_questions

MOST_OPTIONS = 8
_SPARE = ("covariate", "marker", "ignore", "event_time", "event_flag", "marker_time", OPEN)
_PAIRS = (
    ("start", "stop"),
    ("test_name", "test_value"),
    ("test_value", "test_name"),
    ("event_flag", "event_time"),
)
_CLOCKS = {
    "From their first visit, and the times are ages": "age",
    "From their first visit (late entry)": "first visit",
    "From time 0: whoever had the outcome before any visit is in the files too": "time 0",
}


class Asker:
    """Questions come in rounds, as the later ones depend on the answers to the earlier."""

    def __init__(self, layout: Layout, tables: Tables) -> None:
        self.layout, self.tables = layout, tables
        self.drafts = [Draft(tables[k.name], k.columns) for k in layout.tables if k.name in tables]
        self.used = [draft for draft in self.drafts if draft.layout().used]

    def questions(self) -> list[Question]:
        for earlier in (self._of_tables, self._of_missing_roles, self._of_open_roles):
            if asked := list(earlier()):
                return asked
        meanings = [*self._of_unused_tables(), *self._of_statuses(), *self._of_times()]
        return [*meanings, *value_questions(self.layout, self.tables)]

    def _place(self, draft: Draft, heading: str) -> str:
        shared = sum(heading in table.columns for table in self.tables.values()) > 1
        return address(draft.table.name, heading) if shared else heading

    def _having(self, *roles: str) -> list[tuple[Draft, str]]:
        return [(draft, heading) for draft in self.used for heading in draft.having(*roles)]

    def _of_tables(self) -> Iterator[Question]:
        for table in (each.table for each in self.used if self._unsettled(each)):
            use = [f"table {table.name}"]
            if table.headless:
                text = f"'{table.name}' has no header row. Add one, or say what its columns are."
                yield Question.of(text, "accept", {"Call them column A, B, …": use})
            elif table.hidden:
                text = f"The sheet '{table.name}', of {counted(len(table), 'row')}, is hidden."
                kept = Option("Use it", "accept", use)
                yield Question.of(
                    f"{text} Should it be used?", "set_aside", {"Leave it out": use}, kept
                )

    def _unsettled(self, draft: Draft) -> bool:
        return not self.layout.settled(f"table {draft.table.name}")

    def _of_unused_tables(self) -> Iterator[Question]:
        for draft in filter(self._unsettled, self.drafts):
            table, idle = draft.table, len(draft.having("id", "ignore", "visit_time"))
            holds_data = len(table) >= ENOUGH_PATIENTS and any(map(draft.measured, draft.cells))
            if idle == len(draft.cells) and holds_data and table.instrument != "":
                role = "event_time" if draft.having("id") else "id"
                uses = self._options(role, [draft], draft.having("visit_time"))[:3]
                text = f"None of the {len(table):,} rows of '{table.name}' is used. What are they?"
                yield Question.of(
                    text, "set_aside", {"Leave them out": [f"table {table.name}"]}, *uses
                )

    def _of_open_roles(self) -> Iterator[Question]:
        for draft, heading in self._having(OPEN):
            column, place = draft.columns[heading], self._place(draft, heading)
            answers = {ROLES[role]: {place: role} for role in column.choices or ROLES}
            for name in draft.having("status") if "status" in column.choices else ():
                if not draft.columns[name].only_recurrent:  # it stays one beside the new one
                    answers[ROLES["status"]][self._place(draft, name)] = "status"
            yield Question.of(f"'{place}' {column.reason}. What is it?", "roles", answers)

    def _of_missing_roles(self) -> Iterator[Question]:
        layout = self.layout
        for draft in self.used:
            timed = draft.having("visit_time", "start", "marker_time")
            if not draft.having("id") and (len(self.used) > 1 or timed):
                yield self._missing("id", f"the patient's id in '{draft.table.name}'", [draft])
            untimed = [
                k for k in draft.having("marker", "test_value") if draft.columns[k].at is None
            ]
            if untimed and not (timed or draft.having(OPEN)):
                what = f"the time of each row of '{draft.table.name}'"
                yield self._missing("visit_time", what, [draft])
            for one, other in _PAIRS:
                if draft.having(one) and not draft.having(other):
                    what = f"the {ROLES[other].lower()}, beside '{draft.having(one)[0]}'"
                    yield self._missing(other, what, [draft])
        if not (layout.has("status", "outcome_time") or (layout.all_event_free and self.used)):
            nobody = Option("Nobody has had an outcome yet", "all_event_free", True)
            yield self._missing("status", "the outcome", self.used, nobody)
        # A status that changes on a patient's last row is dated by that row.
        timed_status = [(k, name) for k, name in self._having("status") if k.row_time.any()]
        ends = layout.has("follow_up", "stop") or any(k.variation(name) for k, name in timed_status)
        if not (ends or layout.all_event_free or layout.settled("last row")):
            possible = timed_status or (layout.has("outcome_time") and layout.has("visit_time"))
            last = [Option("Each patient's last visit", "accept", ["last row"])] if possible else []
            yield self._missing("follow_up", "the follow-up time", self.used, *last)
        dated = {column.role for *_, column in layout.columns(*TIMES) if column.unit == DATE}
        if dated and not (dated & {"entry", "start"} or layout.settled("first row")):
            visits = dated & {"visit_time", "marker_time"}
            first = (
                [Option("Each patient's first visit", "accept", ["first row"])] if visits else []
            )
            if self._options("entry", self.used) or not first:
                yield self._missing("entry", "the date of entry, or time 0", self.used, *first)

    def _missing(self, role: str, what: str, drafts: list[Draft], *others: Option) -> Question:
        options = self._options(role, drafts)[:MOST_OPTIONS]
        if role == "status":
            options[1:1] = self._options("outcome_time", drafts)[:2]
        text = f"No column was recognised as {what}. Add one, or say which it is."
        return Question(text, (*options, *others))

    def _options(self, role: str, drafts: list[Draft], also: Sequence[str] = ()) -> list[Option]:
        """The columns that could have a role, the likeliest first."""
        found = [
            (fit, -place, self._place(draft, heading))
            for draft in drafts
            for place, heading in enumerate([*also, *draft.having(*_SPARE)])
            if draft.cells[heading].distinct and (fit := _fitness(draft, heading, role))
        ]
        named = f" ({ROLES[role].lower()})" if role in ("event_time", "outcome_time", "id") else ""
        return [Option(k + named, "roles", {k: role}) for *_, k in sorted(found, reverse=True)]

    def _of_statuses(self) -> Iterator[Question]:
        columns = self._having("status", "event_flag")
        asked = {k: draft for draft, k in columns if OPEN in draft.columns[k].meanings.values()}
        return (_status_question(draft, k, len(self.used) == 1) for k, draft in asked.items())

    def _of_times(self) -> Iterator[Question]:
        layout, markers = self.layout, list(self.layout.columns("marker"))
        if untimed := {name: each.name for _, name, each in markers if each.at == OPEN}:
            text = f"When were {_quoted([*untimed])} measured? Give each a time since entry."
            apart = {name: "covariate" for _, name, k in markers if k.name in untimed.values()}
            at_entry = Option("At entry: they are different things", "roles", apart)
            times = {name: int(words.tokens(name)[-1]) for name in untimed}
            yield Question.of(text, "times", {"At the times that number them": times}, at_entry)
        bare, longest = list[str](), 0.0
        for draft, name in self._having(*TIMES):
            unit, cells = draft.columns[name].unit, draft.cells[name]
            largest = np.fmax.reduce(draft.numbers(name), initial=0)
            if (
                not unit
                and layout.time_unit == OPEN
                and cells.distinct
                and not cells.is_number.any()
            ):
                shown = f"only words, such as '{cells.values[0]}'"
                raise DataError(f"'{name}' must hold a time, but has {shown}. Choose another.")
            if unit == OPEN:
                text = f"'{name}' seems to be in another unit than the other times. What is it?"
                place = self._place(draft, name)
                yield Question.of(text, "units", {sentence(k): {place: k} for k in _units(largest)})
            elif not unit:
                bare, longest = [*bare, name], max(longest, largest)
        aged = layout.clock in (OPEN, "age") and 40 < longest < 120
        if layout.time_unit == OPEN:
            text = f"Nothing states the time unit of {_quoted(bare)}, up to {number(longest)}."
            units = {sentence(unit): unit for unit in _units(7 if aged else longest)}
            yield Question.of(f"{text} What is it?", "time_unit", units)
        if layout.clock == OPEN:
            text = "Many first visits are long after time 0. From when was each patient observed?"
            yield Question.of(text, "clock", dict(list(_CLOCKS.items())[0 if aged else 1 :]))
        if layout.date_order == OPEN:
            text = "Day and month could be swapped, as in 03/04/2021. Which comes first?"
            yield Question.of(text, "date_order", {"Day": "day first", "Month": "month first"})
        if layout.decimal_mark == OPEN:
            text = "In numbers such as 1.234, is the mark for decimals or for thousands?"
            marks = {"Decimals follow a point: 1.5": ".", "Decimals follow a comma: 1,5": ","}
            yield Question.of(text, "decimal_mark", marks)


def _units(longest: float) -> list[str]:
    """Only their order is a guess: most studies follow patients for some years."""
    off = {k: abs(np.log(max(longest, 1) * DAYS_IN[k] / 2500)) for k in ("years", "months", "days")}
    return [*sorted(off, key=off.__getitem__), "weeks", "hours", "minutes"]


def _fitness(draft: Draft, heading: str, role: str) -> tuple[Any, ...]:
    """How well a column's values suit a role; empty if they do not."""
    cells, dated, values = draft.cells[heading], heading in draft.table.dated, draft.each(heading)
    if role in ("id", "test_name", "test_value"):
        return (cells.distinct,)
    if role == "status":
        if dated or cells.distinct > 10 or (cells.numbers() % 1 > 0).any():
            return ()
        ends = [k for k in draft.beside(heading) if draft.columns[k].role in ("follow_up", "stop")]
        link = max((abs(correlation(values, draft.each(end))) for end in ends), default=0)
        spare = draft.columns[heading].role != "event_flag" and cells.distinct > 1
        return status_rank(draft, heading), spare, is_flag(cells), len(ends), link
    if not draft.measured(heading) or is_flag(cells) or words.is_key(heading):
        return ()
    timely = dated or any(word in heading.lower() for word in ("time", "day", "month"))
    if role in ("visit_time", "stop", "event_time"):
        return dated, draft.rises(heading), timely, draft.variation(heading)
    gappy = np.isnan(values).mean() > 0.15
    if not draft.steady(heading) or (role == "entry" and (gappy or not dated)):
        return ()
    if role == "outcome_time":
        return (dated,) if timely and (gappy or words.says(heading, words.DEATH)) else ()
    if role == "entry":  # births span more years than entries do
        return np.nanmedian(values) > np.nanmax(values) - 25 * 365, -np.nanmean(values)
    covers = draft.row_time.any() and np.mean(draft.row_time <= values[draft.owner]) > 0.95
    spread = np.nanmean(values) if dated else np.nanstd(values) / (abs(np.nanmean(values)) + 1e-9)
    ranks = pd.Series(values).rank().to_numpy()  # those with the outcome are followed for less long
    linked = any(abs(correlation(ranks, draft.each(k))) > 0.3 for k in draft.having("status"))
    return bool(covers), dated, timely + linked, np.nanmin(values) >= 0, not gappy, spread


def _status_question(draft: Draft, heading: str, alone: bool) -> Question:
    """The event-free are likeliest to be 0 or "no", and to be followed for longest."""
    cells, meanings = draft.cells[heading], draft.columns[heading].meanings
    values = np.array(status_values(cells), dtype=object)[cells.codes]
    asked = sorted(value for value, meaning in meanings.items() if meaning == OPEN)
    end = pd.Series(
        next(map(draft.numbers, draft.having("follow_up", "stop")), np.ones(len(values)))
    )
    length = end.rank().where(~draft.followed).groupby(values).mean().fillna(0)
    usual = not words.says(heading, words.REVERSED | {"survival", "vital"})
    length[length.index.isin(NO) & usual] *= 10 if len(asked) > 2 else 1.3
    order = sorted(filter(None, asked), key=lambda value: -length.get(value, 0))
    early = set(values[draft.followed]) if draft.variation(heading) > 0.1 else set()
    early = set(values) if draft.columns[heading].role == "event_flag" else early
    known, answers = set(meanings.values()) - {OPEN, RECURRENT}, {}
    for free in [""] * (CENSORED in known or "" in asked) + order[:3]:
        ending = [value for value in order if value != free and value not in early]
        names = {value: f"cause {value}" if value.isdigit() else value for value in ending}
        if len(ending) == 1 and known <= {CENSORED} and len(ending[0]) < 6:
            names[ending[0]] = cause_named_by(heading)
        answer = {k: CENSORED if k == free else names.get(k, RECURRENT) for k in sorted(order)}
        blanks = [UNKNOWN, CENSORED] if free or CENSORED in known else [CENSORED]
        for whole in [answer | {"": blank} for blank in blanks] if "" in asked else [answer]:
            label = ", ".join(f"{value or '(blank)'} = {each}" for value, each in whole.items())
            answers[label] = {heading: whole}
    counts = {
        value: counted(len(np.unique(draft.owner[values == value])), "patient") for value in asked
    }
    shown = listing([f"'{value or '(blank)'}' ({count})" for value, count in counts.items()])
    text = f"What is the meaning of {shown} in the status column '{heading}'?"
    ids = draft.having("id") if alone and early and not draft.having("stop") else []
    apart = (Option("Each row is another patient", "roles", {name: "ignore"}) for name in ids)
    return Question.of(text, "status", answers, *apart)


def _quoted(names: list[str]) -> str:
    return listing([f"'{name}'" for name in list(dict.fromkeys(names))[:MOST_OPTIONS]])
