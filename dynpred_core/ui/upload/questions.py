"""What the files leave open, and the meanings and units that a user should check in any case."""

from functools import partial
from typing import get_args

import streamlit as st

from dynpred_core.cohort.units import DAYS_IN
from dynpred_core.reading import Question
from dynpred_core.reading.layout import (
    CENSORED,
    OPEN,
    RECURRENT,
    UNKNOWN,
    CodeMeaning,
    DateOrder,
    DecimalMark,
    address,
)
from dynpred_core.reading.statuses import GENERIC
from dynpred_core.ui.upload.state import Pending
from dynpred_core.ui.widgets import bound, escape, show_problem

WIDTH = 200
_SETTINGS = {
    "time_unit": ("Time unit", tuple(DAYS_IN)),
    "date_order": ("Order of dates", get_args(DateOrder)[2:]),
    "decimal_mark": ("Decimal mark", get_args(DecimalMark)[2:]),
}
_MARKS = {".": "point (1.5)", ",": "comma (1,5)"}
_CODES = {"missing": "a missing value", "real": "a real value"}


def questions(pending: Pending) -> None:
    asked = pending.asked.questions
    for number, question in enumerate(asked):
        if question.role:
            _missing_role(pending, question, number)
        else:
            st.info(escape(f"{question.text} Check or choose below."), icon=":material/help:")
    if not any(question.role for question in asked):
        with st.container(horizontal=True):
            for table, heading, _ in pending.layout.columns("status"):
                _status_values(pending, table.name, heading)
            _settings(pending)
            _visit_times(pending)
            _codes(pending)


def _missing_role(pending: Pending, question: Question, number: int) -> None:
    show_problem(question.text)
    places = {
        address(table.name, heading): heading
        for table, heading, _ in pending.layout.columns()
        if question.table in ("", table.name)
    }
    several = len(pending.layout.tables) > 1
    st.selectbox(
        f"Column for the {question.role.replace('_', ' ')}",
        places,
        None,
        lambda place: place if several else places[place],
        width=2 * WIDTH,
        **bound(
            f"{pending.name}-role-{number}",
            None,
            lambda place: pending.add("roles", {place: question.role}),
        ),
    )


def _status_values(pending: Pending, table: str, heading: str) -> None:
    place = address(table, heading)
    own = next(each for each in pending.layout.tables if each.name == table)
    meanings = own.columns[heading].meanings
    usual = [CENSORED, "death", GENERIC, *pending.layout.causes, RECURRENT, UNKNOWN]

    def store(value: str, meaning: str | None) -> None:
        pending.add("status", {place: meanings | {value: meaning or OPEN}})

    for value, meaning in sorted(meanings.items()):
        st.selectbox(
            escape(f"{heading} = {value or '(blank)'}"),
            dict.fromkeys(usual),
            None,
            lambda each: "repeat event" if each == RECURRENT else each,
            placeholder="Choose, or type a name",
            accept_new_options=True,
            width=WIDTH,
            **bound(
                f"{pending.name}-status-{place}-{value}",
                None if meaning == OPEN else meaning,
                partial(store, value),
            ),
        )


def _settings(pending: Pending) -> None:
    """The order of dates and the decimal mark appear only if the files could not show them."""
    for keyword, (label, choices) in _SETTINGS.items():
        value = getattr(pending.layout, keyword)
        if keyword == "time_unit" or value == OPEN or keyword in pending.answers:
            st.selectbox(
                label,
                choices,
                None,
                lambda choice: _MARKS.get(choice, choice),
                width=WIDTH,
                **bound(
                    f"{pending.name}-{keyword}",
                    None if value == OPEN else value,
                    partial(pending.answer, keyword),
                ),
            )


def _visit_times(pending: Pending) -> None:
    for table, heading, column in pending.layout.columns("marker"):
        place = address(table.name, heading)
        if column.at == OPEN or place in pending.answers.get("times", {}):
            st.number_input(
                escape(f"Time of {heading}"),
                value=None,
                width=WIDTH,
                **bound(
                    f"{pending.name}-time-{place}",
                    None if column.at == OPEN else column.at,
                    pending.adder("times", place),
                ),
            )


def _codes(pending: Pending) -> None:
    """Also those that were taken as missing without a question, so that they can be kept."""

    def store(name: str, code: float, meaning: CodeMeaning | None) -> None:
        given = pending.answers.get("codes", {}).get(name, {}) | {code: meaning}
        pending.add("codes", {name: {each: given[each] for each in given if given[each]}})

    for name, meanings in pending.layout.codes.items():
        for code, meaning in meanings.items():
            st.selectbox(
                escape(f"{name} = {code:g}"),
                _CODES,
                None,
                _CODES.__getitem__,
                width=WIDTH,
                **bound(
                    f"{pending.name}-code-{name}-{code}",
                    None if meaning == OPEN else meaning,
                    partial(store, name, code),
                ),
            )
