"""The cohort as it was read: counts, repairs, curves and the baseline table."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np
import streamlit as st

from dynpred_core.arrays import Floats
from dynpred_core.charts import cohort as charts
from dynpred_core.charts.states import state_colours, transition_diagram
from dynpred_core.cohort import overview as tables
from dynpred_core.cohort import survival
from dynpred_core.cohort.clock import moment
from dynpred_core.cohort.cohort import Cohort, levels_of
from dynpred_core.cohort.states import event_names, transition_table
from dynpred_core.cohort.summary import baseline_table
from dynpred_core.cohort.units import rough_duration
from dynpred_core.cohort.wording import sentence
from dynpred_core.ui.tables import text_table
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import card, chart, download, escape, go_to, key, section

Result = TypeVar("Result")

MOST_GROUPS, MOST_MARKER_LEVELS, MOST_TYPES = 6, 30, 5


def overview(cohort: Cohort) -> None:
    _counts(cohort)
    _repairs(cohort)
    panels = [_survival] * bool(cohort.status.any() or cohort.events.empty)
    panels += [_markers] * bool(cohort.markers and len(cohort.visits))
    panels += [_events] * bool(event_names(cohort))
    for start in range(0, len(panels), 2):
        row = panels[start : start + 2]
        for column, panel in zip(st.columns(len(row), gap="large"), row, strict=True):
            with column:
                panel(cohort)
    if event_names(cohort):  # at half the width, its boxes would hide the counts
        _transitions(cohort)
    section(
        "Baseline table",
        "Median (quartiles) or count (share of those known), by how follow-up ended."
        + " It describes the patients in the files, without their weights."
        * survival.is_sampled(cohort.follow_up),
    )
    table = _kept("baseline table", lambda: baseline_table(cohort))
    with st.container(gap=None, horizontal_alignment="right"):
        text_table(table, "Baseline table")
        download(table, "baseline table", "Table")


def _kept(name: str, compute: Callable[[], Result]) -> Result:
    """These tables outlast the models, which come and go while the cohort stays."""
    kept = current().kept.setdefault("overview", {})
    if name not in kept:
        kept[name] = compute()
    result: Result = kept[name]
    return result


def _counts(cohort: Cohort) -> None:
    counts = {
        "Patients": f"{len(cohort):,}",
        "Median time observed": rough_duration(
            float(np.median(cohort.follow_up.duration)), cohort.time_unit
        ),
        "Covariates": f"{len(cohort.covariates):,}",
    }
    if cohort.markers:
        counts |= {"Markers": f"{len(cohort.markers):,}", "Visits": f"{len(cohort.visits):,}"}
    if len(cohort.events):
        counts["Events along the way"] = f"{len(cohort.events):,}"
    row = st.container(
        horizontal=True,
        horizontal_alignment="distribute",
        vertical_alignment="center",
        border=True,
        key="card-counts",
    )
    for label, count in counts.items():
        row.metric(label, count, width="content")
    fitted = bool(current().models)
    if row.button("See a patient" if fitted else "Choose models", type="primary"):
        go_to("patient" if fitted else "models")


def _repairs(cohort: Cohort) -> None:
    if not cohort.repairs:
        st.caption(":material/check_circle: Every row was used as it was given.")
        return
    with card("repairs", "What was set aside or changed"):
        for number, repair in enumerate(cohort.repairs, start=1):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                st.markdown(escape(repair), width="stretch")
                download(repair.rows, f"repair {number}", "Rows")


def _survival(cohort: Cohort) -> None:
    described = cohort.description
    section(f"Time to {described.outcome()}", "Kaplan–Meier curve with its 95% interval.")
    splits = _kept("splits", lambda: _splits(cohort))
    by = st.selectbox(
        "Split by",
        splits,
        None,
        described.label,
        key("split"),
        placeholder="All patients together",
        disabled=not splits,
    )
    groups = {"All": np.ones(len(cohort), dtype=bool)}
    if by is not None:
        column = cohort.patients[by]
        groups = {
            str(v): (column == v).to_numpy()
            for v in column.dropna().drop_duplicates().sort_values()
        }
    table = _kept(f"survival {by}", lambda: survival.survival_table(cohort, groups))
    chart(charts.survival_chart(cohort, groups, table), table, "survival", "The survival curve")
    notes = [_conditions(cohort, table.groupby("group")["time"].min().unique())]
    if by is not None:
        p = _kept(f"log-rank {by}", lambda: survival.log_rank(cohort, groups))
        if not np.isnan(p):
            verdict = "differ by more than chance" if p < 0.05 else "could differ so by chance"
            value = "< 0.001" if p < 0.001 else f"= {p:.2g}"
            notes.insert(0, f"The groups {verdict} (log-rank test, p {value}).")
    st.caption(escape(" ".join(notes)))


def _conditions(cohort: Cohort, starts: Floats) -> str:
    """How late entry and sampling weights bear on a curve that starts at one of these times."""
    notes = []
    if cohort.follow_up.enters_late:
        notes.append("Each patient counts from their own entry.")
    if len(starts) > 1:
        notes.append("The groups are followed at different times, so each curve has its own start.")
    elif starts[0] > 0:
        start = moment(starts[0], cohort)
        notes.append(f"Shares are of those event-free at {start}: too few had entered before.")
    if survival.is_sampled(cohort.follow_up):
        notes.append("Curves use the sampling weights; the numbers at risk are real patients.")
    return " ".join(notes)


def _splits(cohort: Cohort) -> list[str]:
    distinct = cohort.patients[list(cohort.covariates)].nunique()
    return list(distinct.index[distinct.between(2, MOST_GROUPS)])


def _markers(cohort: Cohort) -> None:
    heading = st.container()
    marker = st.selectbox("Marker", cohort.markers, 0, cohort.description.label, key("marker"))
    levels = levels_of(cohort.visits[marker])
    lines = f"Bold: the median. Thin: up to {charts.PATHS_AN_OUTCOME} patients of each outcome."
    with heading:
        section("Markers by outcome", "The share of visits at each level." if levels else lines)
    values = tables.marker_values(cohort, marker)
    if values.empty or len(levels) > MOST_MARKER_LEVELS:
        st.info("It has too many categories to draw." if len(values) else "It was never measured.")
        return
    table = _kept(f"marker {marker}", lambda: tables.marker_table(cohort, marker))
    figure = (
        charts.marker_shares_chart(cohort, marker, table)
        if levels
        else charts.marker_paths_chart(cohort, marker, values, table)
    )
    chart(figure, table, "marker", "The marker by outcome")


def _events(cohort: Cohort) -> None:
    described, types = cohort.description, event_names(cohort)
    section(
        sentence(types[0]) if len(types) == 1 else "Events along the way",
        "The mean number that a patient has had since entry. "
        + f"The count stops at {described.outcome()}." * bool(described.causes),
    )
    table = _kept("mean count", lambda: survival.mean_count_table(cohort))
    chart(charts.mean_count_chart(cohort, table), table, "mean event count", "The mean event count")


def _transitions(cohort: Cohort) -> None:
    types, caption = event_names(cohort), "The moves seen. A patient's state is their latest event."
    if len(types) > MOST_TYPES:
        commonest = cohort.events["type"].value_counts().index[:MOST_TYPES]
        types = tuple(name for name in types if name in commonest)
        caption += f" Only the {MOST_TYPES} commonest types count here."
    section("From state to state", caption)
    table = _kept("transitions", lambda: transition_table(cohort, types))
    if table.empty:
        st.info("Nobody changed state while under observation.")
        return
    colours = state_colours(cohort, types, list(cohort.description.causes.values()))
    chart(transition_diagram(table, colours), table, "transitions", "The moves between states")
