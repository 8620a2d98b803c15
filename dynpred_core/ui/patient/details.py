"""The tabs under the main chart. Only the open one is computed."""

from collections.abc import Mapping

import pandas as pd
import streamlit as st

from dynpred_core.charts.patient import markers_to_draw
from dynpred_core.charts.patient_history import marker_chart, risk_chart
from dynpred_core.charts.patient_reasons import waterfall
from dynpred_core.cohort.clock import moment
from dynpred_core.cohort.units import duration
from dynpred_core.review.case import Case
from dynpred_core.review.explanation import Breakdown, what_sets_apart
from dynpred_core.review.outlook import Outlook
from dynpred_core.review.paths import forecasts, marker_path
from dynpred_core.review.wording import name_of, record_table
from dynpred_core.ui.patient.state import memo
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import chart, errors_shown, escape, key, section

_TITLES = ("What changed", "What sets them apart", "Markers", "Record")


def details(
    case: Case, outlook: Outlook, moved: Breakdown | None, lines: Mapping[str, pd.DataFrame]
) -> None:
    """`lines` holds the risk over time by model, the chosen one first."""
    titles = [title for title in _TITLES if title != "Markers" or case.cohort.markers]
    tabs = st.tabs(titles, key=key("details"), on_change="rerun")
    title, tab = next(pair for pair in zip(titles, tabs, strict=True) if pair[1].open)
    with tab, errors_shown():
        if title == "What changed":
            _what_changed(case, outlook, moved, lines)
        elif title == "What sets them apart":
            _apart(case, outlook)
        elif title == "Markers":
            _markers(case, outlook)
        else:
            section("The record up to today")
            st.dataframe(record_table(outlook.case), hide_index=True, alt="Visits and events")


def _risk_title(outlook: Outlook) -> str:
    return f"Risk within {duration(outlook.forecaster.window, outlook.case.cohort.time_unit)}"


def _what_changed(
    case: Case, outlook: Outlook, moved: Breakdown | None, lines: Mapping[str, pd.DataFrame]
) -> None:
    left, right = st.columns(2, gap="medium")
    with left:
        section("Risk over time", "As it stood on each day, from what was known by then.")
        styled = {name: (current().models[name].about.kind, each) for name, each in lines.items()}
        chart(
            risk_chart(case, outlook.today, styled, _risk_title(outlook)),
            lambda: pd.concat(lines, names=["model"]).reset_index("model"),
            "risk-over-time",
            "The risk on each day up to today",
        )
    with right:
        if moved is None:
            section("Why it moved", "There is no earlier risk to compare today's with.")
            return
        section("Why it moved", "Percentage points. Before rounding, the parts add up exactly.")
        start = f"At {moment(moved.since or 0, outlook.case.cohort)}"
        made = waterfall(moved, start, "Today", _risk_title(outlook))
        chart(made, moved.parts, "why-it-moved", "The change in risk, split into its parts")


def _apart(case: Case, outlook: Outlook) -> None:
    section(
        "From a typical patient to this one",
        "The typical patient is event-free today too, with the cohort's median values. A marker's "
        "part covers its whole history. These are associations, not causes.",
    )
    if outlook.risk is None:
        st.caption("This needs a risk for today.")
        return
    apart = memo(what_sets_apart, outlook.forecaster, case, outlook.today)
    made = waterfall(apart, "Typical patient", "This patient", _risk_title(outlook))
    chart(made, apart.parts, "what-sets-apart", "The difference in risk, split into its parts")


def _markers(case: Case, outlook: Outlook) -> None:
    cohort, own, today = case.cohort, outlook.forecaster.model, outlook.today
    marker = st.selectbox(
        "Marker",
        cohort.markers,
        cohort.markers.index(markers_to_draw(outlook, case)[0]),
        format_func=lambda name: name_of(case, name),
        key=key("marker"),
        width=280,
    )
    able = (each for each in (own, *current().models.values()) if forecasts(each, case, marker))
    model = next(able, own)
    path = memo(marker_path, model, case, marker, today, outlook.forecaster.window)
    times, values = outlook.case.series(marker)
    measured = pd.DataFrame({"time": times, "measured": values})
    st.caption(
        escape(f"The path ahead if the patient stays event-free ({model.about.short_title}).")
        if len(path)
        else "No fitted model forecasts this marker from today. The joint and backward models "
        "forecast the numeric markers that they are given."
    )
    made = marker_chart(outlook.case, marker, today, path, model.about.kind)
    chart(made, lambda: measured.merge(path, how="outer"), "marker", "A marker over time")
