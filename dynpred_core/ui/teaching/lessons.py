"""One lesson: its sliders, its chart and its takeaway."""

from functools import partial

import streamlit as st

from dynpred_core.errors import DynPredError
from dynpred_core.teaching.lesson import Answer, Control, Lesson
from dynpred_core.ui.fitting import Request, start_fitting, suitable_specs
from dynpred_core.ui.saving import project_of, save_button
from dynpred_core.ui.teaching.state import choice
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import (
    card,
    chart,
    errors_shown,
    escape,
    go_to,
    header,
    key,
    show_problem,
)

SEND = "Open this cohort"


def show(lesson: Lesson) -> None:
    top = st.container(key="lesson-answer")
    side, picture = st.columns([1, 2.3], gap="medium")
    seed = current().lab.get("seed", 1)
    with side, card("controls"):
        st.caption(escape(lesson.idea))
        chosen = {each.name: _control(lesson, each) for each in lesson.controls}
        st.button(
            "Draw new patients",
            icon=":material/casino:",
            on_click=partial(current().lab.update, seed=seed + 1),
            help="The same settings, by another chance. See how much of the result is luck.",
            width="stretch",
        )
    try:
        answer = current().cached(
            (lesson.title, seed, *chosen.values()), partial(lesson.answer, seed, **chosen)
        )
    except DynPredError as error:
        with top:
            header(lesson.question, "A model could not be fitted to these patients.")
        with picture:
            show_problem(f"{error} Here, draw new patients or move a slider.")
        return
    with top:
        header(lesson.question, answer.takeaway, answer.detail)
    with picture:
        described = answer.cohort.description
        name = lesson.title + " (simulated)" * described.simulated
        chart(answer.figure, answer.numbers, name, answer.caption)
        origin = "All patients are simulated." if described.simulated else described.credit
        st.caption(escape(f"{answer.caption} {origin}"))
        with errors_shown():
            _offer_cohort(answer)


def _control(lesson: Lesson, control: Control) -> object:
    widget = choice(f"{lesson.title}-{control.name}", control.default)
    widget["help"] = control.help or None
    if isinstance(control.default, str):
        return st.radio(control.label, control.values, horizontal=True, **widget)
    return st.select_slider(control.label, control.values, **widget)


def _offer_cohort(answer: Answer) -> None:
    workspace, icon = current(), ":material/open_in_new:"
    if (present := workspace.cohort) is None:
        wanted = st.button(SEND, icon=icon, help="Explore these patients on the other pages.")
    else:
        with st.popover(SEND, icon=icon):
            title = present.description.title
            lost = f"It replaces “{title}”, with its models, results and typed-in patients."
            st.write(escape(lost))
            with st.container(horizontal=True):
                save_button(project_of(workspace, present), title, "Save that first")
                wanted = st.button("Replace it", key=key("replace"), type="primary")
    if wanted:
        workspace.set_cohort(answer.cohort, answer.window)
        start_fitting(workspace, Request(suitable_specs(answer.cohort)))
        go_to("patient")
