"""What happens next: the states ahead of one patient, and the events to expect."""

import html
from collections.abc import Callable

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dynpred_core.charts.states import state_colours, states_chart
from dynpred_core.review.ahead import (
    Prospects,
    ahead_in_words,
    event_cells,
    prospects,
    state_cells,
    state_labels,
)
from dynpred_core.review.cautions import cautions, usual_gaps
from dynpred_core.review.risks import Forecaster
from dynpred_core.review.wording import record_table
from dynpred_core.ui.patient.state import Review, memo
from dynpred_core.ui.patient.what_if import what_if_banner, what_if_panel
from dynpred_core.ui.tables import text_table
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import caution_list, chart, errors_shown, header, remembered, section


def what_happens_next(review: Review, chosen: str, today: float, window: float) -> None:
    """By the chosen model if it can say; or else by another, if any can."""
    models = current().models
    able = [name for name in models if models[name].about.future_events]
    if not able:
        return
    name = chosen if chosen in able else max(able, key=lambda name: models[name].about.states)
    with errors_shown():
        if found := memo(prospects, models[name], review.case, today, window):
            other = f"From the {name} model, whose risk can differ from the one above ({chosen})."
            latest = "Each patient counts under their latest event. " * (len(found.events) > 1)
            section("What happens next", latest + other * (name != chosen))
            st.html(f'<p class="dp-lead">{html.escape(ahead_in_words(found))}</p>')
            _show(review, found, today, window)


def show_events_alone(
    top: DeltaGenerator, review: Review, name: str, forecaster: Forecaster, today: float
) -> None:
    """The whole review, for a model of repeat events that has no outcome."""
    model, case, subject = forecaster.model, review.case, review.subject(name, today)
    found = memo(prospects, model, case, today, forecaster.window)
    with top:
        header(subject, ahead_in_words(found) if found else forecaster.why_not(case.cohort))
    if len(review.versions) > 1:
        what_if_banner(review)
    if found:
        _show(review, found, today, forecaster.window)
    caution_list(cautions(forecaster, case, today, memo(usual_gaps, case.cohort)))
    if st.toggle("What if", **remembered("editing", False)):
        what_if_panel(review, model, today)
    section("The record up to today")
    st.dataframe(record_table(case.until(today)), hide_index=True, alt="Visits and events")


def _show(review: Review, found: Prospects, today: float, window: float) -> None:
    versions = {"Chance": found}
    if len(review.versions) > 1:
        recorded = memo(prospects, found.model, review.recorded, today, window)
        versions = {"What if": found, "As recorded": recorded or found}

    def table(heading: str, cells: Callable[[Prospects], dict[str, str]]) -> None:
        columns = pd.DataFrame({title: cells(each) for title, each in versions.items()})
        if len(columns):
            text_table(columns.fillna("–").reset_index(names=heading), heading)

    side = st.container()
    if len(found.states):
        cohort, design = review.case.cohort, found.model.design
        types, causes = [each.label for each in design.events], list(design.causes.values())
        drawn, side = st.columns([3, 2], gap="medium")
        with drawn:
            colours, labels = state_colours(cohort, types, causes), state_labels(found.model)
            made = states_chart(cohort, found.states, colours, labels)
            chart(made, found.states, "states", "The chance of each state, stacked, over time")
        with side:
            table(f"In {found.span}", state_cells)
    with side:
        table(f"At least once in the next {found.span.removeprefix('1 ')}", event_cells)
