"""The answer on the Patient page: headline, main chart, cautions and the real outcome."""

import html
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dynpred_core.charts.patient import (
    AVERAGE,
    RECORDED,
    markers_to_draw,
    outlook_chart,
    outlook_numbers,
)
from dynpred_core.charts.patient_reasons import icon_array
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.wording import percent, sentence
from dynpred_core.errors import DynPredError
from dynpred_core.reports.patient import held_out_accuracy, patient_summary
from dynpred_core.review.cautions import cautions, usual_gaps
from dynpred_core.review.days import real_outcome
from dynpred_core.review.explanation import Breakdown, why_it_moved
from dynpred_core.review.headline import disagreement, headline, movement, what_if_in_words
from dynpred_core.review.outlook import Outlook, cohort_curve, outlook, risk_at, risk_over_time
from dynpred_core.review.stand_in import training_curve
from dynpred_core.review.wording import baseline_in_words
from dynpred_core.ui.patient.ahead import what_happens_next
from dynpred_core.ui.patient.details import details
from dynpred_core.ui.patient.pickers import days_of, forecasting_models
from dynpred_core.ui.patient.state import Review, memo
from dynpred_core.ui.patient.what_if import what_if_banner, what_if_panel
from dynpred_core.ui.tables import text_table
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import (
    bound,
    caution_list,
    chart,
    escape,
    file_button,
    header,
    remembered,
)

Result = TypeVar("Result")


def show_review(
    top: DeltaGenerator, cohort: Cohort, review: Review, name: str, found: Outlook
) -> None:
    """The answer of the model of this name: its headline in `top`, and the rest from here on.

    The risk and its curve are sent first, so that they never wait for the reasons.
    """
    forecaster, case, today = found.forecaster, review.case, found.today
    with top:
        reason_line = _headline(review, name, found)
    with (switches := st.container(horizontal=True, gap="medium", vertical_alignment="center")):
        editing = st.toggle("What if", **remembered("editing", False))
        several = len(forecasting_models()) > 1
        comparing = several and st.toggle("Compare models", **remembered("comparing", False))
        ending = _real_outcome(review)
    average = memo(cohort_curve, cohort, today, forecaster.window, current().cause)
    if current().is_calculator:
        average = training_curve(forecaster, cohort, today)
    references = {AVERAGE: average} | _as_recorded(review, found)
    others = _by_other_models(name, found, outlook, case, today, False) if comparing else {}
    curves = {name: found.curve} | references | {k: each.curve for k, each in others.items()}
    drawn, panel = st.columns([2, 1]) if editing else (st.container(), None)
    with drawn:
        markers = markers_to_draw(found, review.recorded)
        made = outlook_chart(found, markers, references, others, ending)
        chart(made, lambda: outlook_numbers(curves), "outlook", "The history, and the curve ahead")
        if others:
            _risk_table({name: found} | others)
    if panel:
        with panel:
            what_if_panel(review, forecaster.model, today)

    moved = memo(why_it_moved, forecaster, case, today) if found.risk else None
    days = tuple(days_of(review))
    own = {name: memo(risk_over_time, forecaster, case, days)}
    lines = own | _by_other_models(name, found, risk_over_time, case, days)
    notes = _cautions(cohort, found, lines, [name, *others])
    reason_line.html(_reason(found, moved, len(notes)))
    caution_list(notes)
    with switches:
        _summary_button(review, name, found, average, notes)
    what_happens_next(review, name, today, forecaster.window)
    details(case, found, moved, lines if comparing else own)


def _headline(review: Review, name: str, found: Outlook) -> DeltaGenerator:
    """Gives the empty line beneath it."""
    names = [review.subject(name, found.today), baseline_in_words(review.case, 3)]
    with st.container(horizontal=True, gap="medium", key="headline"):
        with st.container(gap=None):
            header(" · ".join(filter(None, names)), headline(found))
            beneath = st.empty()
        if found.risk:
            st.html(icon_array(found.risk.estimate, found.forecaster), width=267)
    return beneath


def _risk_table(outlooks: dict[str, Outlook]) -> None:
    """Highest first, with the models that give no risk for this window last."""
    first = next(iter(outlooks.values()))
    risks = {name: each.risk.estimate for name, each in outlooks.items() if each.risk}
    rows = [(name, percent(risks[name])) for name in sorted(risks, key=lambda name: -risks[name])]
    rows += [(name, "Cannot look this far ahead") for name in outlooks if name not in risks]
    heading = f"Risk of {first.forecaster.question(first.case.cohort.time_unit)}"
    text_table(pd.DataFrame(rows, columns=["Model", heading]), "Each model's risk")


def _reason(found: Outlook, moved: Breakdown | None, notes: int) -> str:
    """HTML for the line beneath the headline, which points to any cautions."""
    words = movement(moved, found.case) if moved else ""
    if found.risk is None:
        words = found.forecaster.why_not(found.case.cohort)
    badge = f' <span class="dp-badge">{notes} caution{"s" * (notes > 1)} below</span>'
    return f'<p class="dp-detail">{html.escape(words)}{badge if notes else ""}</p>'


def _as_recorded(review: Review, found: Outlook) -> dict[str, pd.DataFrame]:
    """For a what-if: its banner, and the curve to compare it with."""
    with st.container():  # there in either case, so that the chart below keeps its place
        if len(review.versions) == 1:
            return {}
        recorded = memo(outlook, found.forecaster, review.recorded, found.today, False)
        what_if_banner(review, what_if_in_words(found, recorded))
    return {RECORDED: recorded.curve}


def _real_outcome(review: Review) -> tuple[float, str] | None:
    """Hidden until it is asked for, and again for each patient."""
    reveal = bound("reveal", review.revealed, lambda on: setattr(review, "revealed", on))
    if review.id is None or not st.toggle("Reveal what happened", **reveal):
        return None
    ending = real_outcome(current().source or review.case.cohort, review.id)  # before censoring
    st.markdown(f"**{escape(sentence(ending[1]))}**", width="content")
    return ending


def _summary_button(
    review: Review, name: str, found: Outlook, average: pd.DataFrame, notes: list[str]
) -> None:
    title, recorded, validation = review.name, review.recorded, current().validation

    def summary() -> str:
        accuracy = held_out_accuracy(validation, name, found)
        return patient_summary(title, found, recorded, average, notes, accuracy)

    st.space("stretch")
    file_button(
        "Summary",
        summary,
        "patient-summary.html",
        mime="text/html",
        icon=":material/print:",
        type="tertiary",
        disabled=found.risk is None,
    )


def _by_other_models(
    name: str, found: Outlook, compute: Callable[..., Result], *arguments: Hashable
) -> dict[str, Result]:
    """A model that cannot read this record is left out here; choosing it shows the reason."""
    results = {}
    for other in (each for each in forecasting_models() if each != name):
        with suppress(DynPredError):
            forecaster = replace(found.forecaster, model=current().models[other])
            results[other] = memo(compute, forecaster, *arguments)
    return results


def _cautions(
    cohort: Cohort, found: Outlook, lines: dict[str, pd.DataFrame], drawn: list[str]
) -> list[str]:
    # A model that ignores the history is expected to differ, so it counts only when it is drawn.
    risks = {
        name: risk_at(table, found.today)
        for name, table in lines.items()
        if name in drawn or not current().models[name].about.markers_at_entry
    }
    gaps = memo(usual_gaps, cohort)
    notes = [disagreement(risks, found.risk)]
    notes += cautions(found.forecaster, found.case, found.today, gaps)
    return [note for note in notes if note]
