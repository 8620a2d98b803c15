"""The questions that a layout leaves open, each with its possible answers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core.cohort.units import DAYS_IN
from dynpred_core.cohort.wording import counted, listing, number, sentence
from dynpred_core.errors import DataError
from dynpred_core.reading import words
from dynpred_core.reading.draft import ENOUGH_PATIENTS, Draft
from dynpred_core.reading.guess_outcome import status_rank
from dynpred_core.reading.layout import (
    CENSORED,
    DATE,
    OPEN,
    RECURRENT,
    ROLES,
    ROW_TIMES,
    SETTINGS,
    TIMES,
    UNKNOWN,
    Layout,
    Option,
    Question,
    address,
)
from dynpred_core.reading.leaks import correlation
from dynpred_core.reading.settle import Tables, predictors_in
from dynpred_core.reading.statuses import MOST_VALUES, NO, cause_named_by, is_flag, status_values
from dynpred_core.reading.values import value_questions

MOST_OPTIONS = 8
_SPARE = ("covariate", "marker", "ignore", "event_time", "event_flag", "marker_time", OPEN)
_PAIRS = (("start", "stop"), ("test_name", "test_value"), ("test_value", "test_name"))
_SETTINGS = {
    "date_order": "Day and month could be swapped, as in 03/04/2021. Which comes first?",
    "decimal_mark": "Numbers such as 1.234 could have decimals or thousands. Which is the decimal mark?",
    "clock": "Many patients' first visits are long after time 0. From when was each observed?",
}
_LABELS = {
    ".": "A point (1.5)",
    ",": "A comma (1,5)",
    "time 0": "From time 0: whoever had the outcome before a visit is in the files too",
    "first visit": "From their first visit (late entry)",
    "age": "From their first visit, and the times are ages",
}


class Asker:
    """Questions come in rounds, as the later ones depend on the answers to the earlier."""

    def __init__(self, layout: Layout, tables: Tables) -> None:
        self.layout, self.tables = layout, tables
        self.drafts = [Draft(tables[k.name], k.columns) for k in layout.tables if k.name in tables]
        self.used = [each for each in self.drafts if each.layout().used]

    def questions(self) -> list[Question]:
        return (
            [*self._of_tables()]
            or [*self._of_missing_roles()]
            or [*self._of_open_roles()]
            or [
                *self._of_unused_tables(),
                *self._of_statuses(),
                *self._of_times(),
                *value_questions(self.layout, predictors_in(self.layout, self.tables)),
            ]
        )

    def _place(self, draft: Draft, heading: str) -> str:
        shared = sum(heading in table.columns for table in self.tables.values()) > 1
        return address(draft.table.name, heading) if shared else heading

    def _of_tables(self) -> Iterator[Question]:
        for draft in (
            each for each in self.used if not self.layout.settled(f"table {each.table.name}")
        ):
            table, doubt = draft.table, [f"table {draft.table.name}"]
            if table.headless:
                text = f"'{table.name}' has no header row. Add one, or say what its columns are."
                yield Question(text, (Option("Call them column A, B, …", "accept", doubt),))
            elif table.hidden:
                text = (
                    f"The sheet '{table.name}', of {counted(len(table), 'row')}, is hidden. Use it?"
                )
                options = (
                    Option("Leave it out", "set_aside", doubt),
                    Option("Use it", "accept", doubt),
                )
                yield Question(text, options)

    def _of_unused_tables(self) -> Iterator[Question]:
        for draft in self.drafts:
            table, roles = draft.table, {column.role for column in draft.columns.values()}
            unused = roles <= {"id", "ignore", "visit_time"} and table.instrument != ""
            holds_data = len(table) >= ENOUGH_PATIENTS and any(map(draft.measured, draft.cells))
            if unused and holds_data and not self.layout.settled(f"table {table.name}"):
                role = "event_time" if draft.having("id") else "id"
                uses = self._options(role, [draft], draft.having("visit_time"))[:3]
                leave = Option("Leave it out", "set_aside", [f"table {table.name}"])
                text = f"None of the {len(table):,} rows of '{table.name}' is used. What are they?"
                yield Question(text, (*uses, leave) if role != "id" else (leave, *uses))

    def _of_open_roles(self) -> Iterator[Question]:
        seen = set()
        for draft in self.drafts:
            for heading in (name for name in draft.having(OPEN) if name not in seen):
                seen.add(heading)
                column, place = draft.columns[heading], self._place(draft, heading)
                options = (
                    Option(ROLES[k], "roles", {place: k}) for k in column.choices or ["ignore"]
                )
                yield Question(f"'{heading}' {column.reason}. What is it?", tuple(options))

    def _of_missing_roles(self) -> Iterator[Question]:
        layout = self.layout
        for draft in self.used:
            if not draft.having("id") and (
                len(self.used) > 1 or draft.having("visit_time", "start")
            ):
                yield self._missing("id", f"the patient's id in '{draft.table.name}'", draft)
            untimed = [
                k for k in draft.having("marker", "test_value") if draft.columns[k].at is None
            ]
            if untimed and not draft.having("visit_time", "start", "marker_time", OPEN):
                yield self._missing("visit_time", f"the time of each '{untimed[0]}'", draft)
            for first, second in _PAIRS:
                if draft.having(first) and not draft.having(second):
                    what = f"the {ROLES[second].lower()}, beside '{draft.having(first)[0]}'"
                    yield self._missing(second, what, draft)
        if not (layout.has("status", "outcome_time") or (layout.all_event_free and self.used)):
            nobody = Option("Nobody has had an outcome yet", "all_event_free", True)
            yield self._missing(
                "status", "the outcome (the status at the end of follow-up)", None, nobody
            )
        if not (
            layout.has("follow_up", "stop") or layout.all_event_free or layout.settled("last row")
        ):
            yield from self._of_the_end()
        dated = {each.role for *_, each in layout.columns() if each.unit == DATE}
        starts = self._options("entry", self.used)
        if (
            dated & {*TIMES}
            and not dated & {"entry", "start"}
            and not layout.settled("first visit")
        ):
            first = [Option("The first visit", "accept", ["first visit"])] * ("visit_time" in dated)
            if starts or not first:
                yield self._missing(
                    "entry", "the date of entry, from which time is counted", None, *first
                )

    def _of_the_end(self) -> Iterator[Question]:
        """A status that changes on a patient's last row is dated by it. Nothing else is."""
        timed = [each for each in self.used if each.having("status") and each.having(*ROW_TIMES)]
        if any(each.variation(name) for each in timed for name in each.having("status")):
            return
        possible = timed or (self.layout.has("outcome_time") and self.layout.has("visit_time"))
        last = [Option("Each patient's last visit", "accept", ["last row"])] * bool(possible)
        yield self._missing("follow_up", "the follow-up time", None, *last)

    def _missing(self, role: str, what: str, draft: Draft | None, *others: Option) -> Question:
        options = self._options(role, [draft] if draft else self.used)[:MOST_OPTIONS]
        if role == "status":
            dates = self._options("outcome_time", self.used)[:2]
            options = [*options[:1], *dates, *options[1:]]
        listed = f" Choose from: {', '.join(each.label for each in options)}." * bool(options)
        text = f"No column was recognised as {what}. Add one, or say which it is.{listed}"
        return Question(text, (*options, *others))

    def _options(
        self, role: str, drafts: list[Draft], also: list[str] | None = None
    ) -> list[Option]:
        """The columns that could have a role, the likeliest first."""
        found = [
            (fit, -place, self._place(draft, heading))
            for draft in drafts
            for place, heading in enumerate([*(also or ()), *draft.having(*_SPARE)])
            if len(draft.table) and (fit := _fitness(draft, heading, role))
        ]
        prefix = f"{ROLES[role]}: " * (role in ("event_time", "outcome_time", "id"))
        return [Option(prefix + k, "roles", {k: role}) for *_, k in sorted(found, reverse=True)]

    def _of_statuses(self) -> Iterator[Question]:
        asked = set()
        for draft in self.used:
            for heading in draft.having("status"):
                if OPEN in draft.columns[heading].meanings.values() and heading not in asked:
                    asked.add(heading)
                    yield _status_question(draft, heading)

    def _of_times(self) -> Iterator[Question]:
        layout = self.layout
        if untimed := [name for _, name, each in layout.columns("marker") if each.at == OPEN]:
            text = f"When were {_quoted(untimed)} measured? Give each a time since entry."
            count = {name: int(words.tokens(name)[-1]) for name in untimed}
            stems = {each.name for *_, each in layout.columns("marker") if each.at == OPEN}
            group = [name for _, name, each in layout.columns("marker") if each.name in stems]
            yield Question(
                text,
                (
                    Option("At the times that number them", "times", count),
                    Option(
                        "At entry: they are different things",
                        "roles",
                        dict.fromkeys(group, "covariate"),
                    ),
                ),
            )
        times = [(draft, name) for draft in self.used for name in draft.having(*TIMES)]
        for draft, name in (each for each in times if each[0].columns[each[1]].unit == OPEN):
            text = f"'{name}' seems to be in another unit than the other times. What is its unit?"
            units = _likely_units(np.nanmax(draft.numbers(name)))
            place = self._place(draft, name)
            yield Question(text, tuple(Option(sentence(k), "units", {place: k}) for k in units))
        bare = [(draft, name) for draft, name in times if not draft.columns[name].unit]
        longest = np.fmax.reduce([np.fmax.reduce(d.numbers(k), initial=0) for d, k in bare] or [0])
        for draft, name in bare if layout.time_unit == OPEN else ():
            if (cells := draft.cells[name]).distinct and not cells.is_number.any():
                raise DataError(
                    f"'{name}' must hold a time, but has only words, such as '{cells.values[0]}'. Choose another column."
                )
        if layout.time_unit == OPEN:
            shown = _quoted([name for _, name in bare]) or "the times"
            text = f"Nothing states the time unit of {shown}, which reach {number(longest)}. What is it?"
            units = _likely_units(longest, aged=layout.clock in (OPEN, "age"))
            yield Question(text, tuple(Option(sentence(k), "time_unit", k) for k in units))
        for keyword, text in _SETTINGS.items():
            if getattr(layout, keyword) == OPEN:
                choices: Any = SETTINGS[keyword]
                if keyword == "clock":
                    choices = choices[::-1] if 40 < longest < 120 else choices[1::-1]
                options = (Option(_LABELS.get(k, sentence(k)), keyword, k) for k in choices)
                yield Question(text, tuple(options))


def _likely_units(longest: float, *, aged: bool = False) -> list[str]:
    """Only their order is a guess: most studies follow patients for some years."""
    usual = sorted(
        ("years", "months", "days"), key=lambda k: abs(np.log(max(longest, 1) * DAYS_IN[k] / 2500))
    )
    return list(
        dict.fromkeys(["years"] * bool(aged and longest < 120) + [*usual, *reversed(DAYS_IN)])
    )


def _fitness(draft: Draft, heading: str, role: str) -> tuple[float, ...]:
    """How well a column's values suit a role; empty if they do not."""
    cells, dated = draft.cells[heading], heading in draft.table.dated
    if role == "status":
        if dated or not 0 < cells.distinct <= MOST_VALUES / 2 or (cells.numbers() % 1 > 0).any():
            return ()
        ends = [name for name in draft.beside(heading) if draft.columns[name].role in TIMES]
        link = max([abs(correlation(draft.each(heading), draft.each(k))) for k in ends] or [0])
        return status_rank(draft, heading), cells.distinct > 1, len(ends), is_flag(cells), link
    if role in ("id", "test_name", "test_value"):
        return (cells.distinct,)
    if not (draft.measured(heading) and cells.distinct) or is_flag(cells) or words.id_key(heading):
        return ()
    values, timely = (
        draft.each(heading),
        any(word in heading.lower() for word in ("time", "day", "month")),
    )
    if role in ("visit_time", "stop", "event_time"):
        return dated, draft.repeated and draft.rises(heading), timely, draft.variation(heading)
    if not draft.steady(heading):
        return ()
    if role == "outcome_time":
        return (dated, timely) if np.isnan(values).mean() > 0.1 and (dated or timely) else ()
    if role == "entry":
        plausible = np.nanmedian(values) > np.nanmax(values) - 25 * 365  # births span more
        return (plausible, -np.nanmean(values)) if dated and np.isnan(values).mean() < 0.2 else ()
    covers = draft.having(*ROW_TIMES) and np.nanmean(draft.row_time <= values[draft.owner]) > 0.95
    spread = np.nanmean(values) if dated else np.nanstd(values) / max(abs(np.nanmean(values)), 1e-9)
    return (
        bool(covers),
        dated,
        dated or timely,
        np.nanmin(values) >= 0,
        np.isnan(values).mean() < 0.2,
        spread,
    )


def _status_question(draft: Draft, heading: str) -> Question:
    """Those who are followed for longest are likeliest to be the event-free."""
    cells, meanings = draft.cells[heading], draft.columns[heading].meanings
    values = np.array(status_values(cells), dtype=object)[cells.codes]
    asked = sorted(value for value, meaning in meanings.items() if meaning == OPEN)
    ends = [draft.numbers(name) for name in draft.having("follow_up", "stop")] or [
        np.ones(len(values))
    ]
    length = (
        pd.Series(ends[0] - np.nanmin(ends[0]) + 1e-9)[~draft.followed]
        .groupby(values[~draft.followed])
        .mean()
    )
    usual = not words.says(heading, words.REVERSED | {"survival", "vital"})
    bonus = (10 if len(asked) > 2 else 1.3) if usual else 1
    order = sorted(filter(None, asked), key=lambda k: -length.get(k, 0) * (bonus if k in NO else 1))
    early = set(values[draft.followed]) if draft.variation(heading) > 0.1 else set()
    settled = CENSORED in meanings.values()
    options = {}
    for free in [*[None] * (settled or "" in asked), *order[:3]]:
        ending = [value for value in order if value != free and value not in early]
        alone = len(ending) == 1 and not set(meanings.values()) - {OPEN, CENSORED, RECURRENT}
        named = {
            k: cause_named_by(heading)
            if alone and len(k) < 6
            else f"cause {k}"
            if k.isdigit()
            else k
            for k in ending
        }
        answer = {k: CENSORED if k == free else named.get(k, RECURRENT) for k in order}
        for blank in [UNKNOWN, CENSORED][:: 1 if settled or free else -1] if "" in asked else [""]:
            whole = dict(sorted(answer.items())) | ({"": blank} if blank else {})
            label = ", ".join(f"{value or '(blank)'} = {each}" for value, each in whole.items())
            options[label] = Option(label, "status", {heading: whole})
    counts = {k: len(np.unique(draft.owner[values == k])) for k in asked}
    shown = listing([f"'{k or '(blank)'}' ({counted(counts[k], 'patient')})" for k in asked])
    text = f"What is the meaning of {shown} in the status column '{heading}'?"
    return Question(text, tuple(options.values()))


def _quoted(names: list[str]) -> str:
    return listing([f"'{name}'" for name in list(dict.fromkeys(names))[:MOST_OPTIONS]])
