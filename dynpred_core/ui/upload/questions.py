"""What the files leave open, and the meanings and units that a user should check in any case."""

from functools import partial
from typing import Any

import streamlit as st

from dynpred_core.cohort.units import DAYS_IN
from dynpred_core.cohort.wording import exact
from dynpred_core.reading import Question
from dynpred_core.reading.layout import CENSORED, OPEN, RECURRENT, UNKNOWN
from dynpred_core.reading.statuses import GENERIC
from dynpred_core.reading.tables import address
from dynpred_core.ui.upload.state import Pending
from dynpred_core.ui.widgets import bound, escape

WIDTH = 200
_CLOCKS = {"time 0": "time 0", "first visit": "time 0, with late entry", "age": "birth (age)"}
_CODES = {"missing": "a missing value", "real": "a real value"}


def questions(pending: Pending) -> None:
    for number, (question, chosen) in enumerate(pending.questions):
        with st.container(border=True):
            _question(pending, question, chosen, number)


def _question(pending: Pending, question: Question, chosen: int | None, number: int) -> None:
    icon = ":orange[:material/help:]" if chosen is None else ":green[:material/check_circle:]"
    text = f"{icon} {escape(question.text)}"
    if not question.options:
        st.markdown(text)
        return
    st.radio(
        text,
        range(len(question.options)),
        None,
        lambda place: escape(question.options[place].label),
        captions=[escape(option.effect) for option in question.options],
        **bound(
            f"{pending.name}-question-{number}-{pending.revision}",
            chosen,
            partial(pending.choose, question),
        ),
    )


def meanings(pending: Pending) -> None:
    """Also what was read without a question, so that it can be corrected."""
    layout = pending.layout
    with st.container(horizontal=True):
        for table, heading, column in layout.columns("status"):
            place = address(table.name, heading)
            usual = [CENSORED, "death", GENERIC, *layout.causes, RECURRENT, UNKNOWN]
            for value, meaning in sorted(column.meanings.items()):
                _select(
                    pending,
                    f"{heading} = {value or '(blank)'}",
                    {each: "repeat event" if each == RECURRENT else each for each in usual},
                    meaning,
                    ("status", place, value),
                    placeholder="Choose, or type a name",
                    accept_new_options=True,
                )
        units = {unit: unit for unit in DAYS_IN}
        _select(pending, "Time unit", units, layout.time_unit, ("time_unit",))
        _select(pending, "Time counts from", _CLOCKS, layout.clock, ("clock",))
        for name, codes in layout.codes.items():
            for code, each in codes.items():
                _select(pending, f"{name} = {exact(code)}", _CODES, each, ("codes", name, code))
        for table, heading, column in layout.columns("marker"):
            place = address(table.name, heading)
            if column.at == OPEN or {place, heading} & {*pending.answers.get("times", ())}:
                _number(pending, f"Time of {heading}", column.at, ("times", place))
        for name, factors in layout.convert.items():
            for which, factor in list(factors.items())[not next(iter(factors)).startswith("<") :]:
                _number(pending, f"Factor for {name} {which}", factor, ("convert", name, which))


def _select(
    pending: Pending,
    label: str,
    choices: dict[str, str],
    value: str,
    answer: tuple[Any, ...],
    **style: Any,
) -> None:
    shown = None if value == OPEN else value
    st.selectbox(
        escape(label),
        choices,
        None,
        lambda each: choices.get(each, each),
        width=WIDTH,
        **style,
        **bound(f"{pending.name}-{answer}", shown, pending.adder(*answer)),
    )


def _number(pending: Pending, label: str, value: object, answer: tuple[Any, ...]) -> None:
    shown = value if isinstance(value, float) else None
    st.number_input(
        escape(label),
        value=None,
        format="%g",
        width=WIDTH,
        **bound(f"{pending.name}-{answer}", shown, pending.adder(*answer)),
    )
