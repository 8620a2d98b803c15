"""Under the charts: questions, future covariates side by side, and a synthetic cohort."""

from functools import partial

import numpy as np
import streamlit as st

from dynpred_core.cohort.wording import number
from dynpred_core.export import excel_bytes
from dynpred_core.review.twin_cohort import (
    MOST_PATIENTS,
    synthetic_cohort,
    synthetic_entry,
    workbook,
)
from dynpred_core.review.twins import Change
from dynpred_core.review.wording import name_of
from dynpred_core.ui.twin.questions import ask_panel, choice, time_ahead
from dynpred_core.ui.twin.scene import Scene
from dynpred_core.ui.twin.view import marker_panel, show_panel
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import errors_shown, escape, file_button, key, remembered


def show_tools(scene: Scene) -> None:
    panels = {
        "Ask a question": ask_panel,
        "Future covariates": _future_covariates,
        "Synthetic cohort": _synthetic_cohort,
    }
    if current().is_calculator:  # there is no cohort to resemble
        del panels["Synthetic cohort"]
    tabs = st.tabs(list(panels), key=key("twin-tools"), on_change="rerun")
    for tab, panel in zip(tabs, panels.values(), strict=True):
        if tab.open:
            with tab, errors_shown():
                panel(scene)


def _future_covariates(scene: Scene) -> None:
    maker, case = scene.maker, scene.case
    if not (maker.settable and scene.markers):
        st.caption(
            "These twins have no marker path that depends on a covariate. The backward model's "
            "paths do, on a cohort with markers and covariates."
        )
        return
    markers, named = {each.name: each for each in scene.markers}, partial(name_of, case)
    with st.container(horizontal=True):
        column = choice("Set", maker.settable, format_func=named)
        value = _new_value(scene, column)
        wait = time_ahead(scene, "Starting in", 0.0, 0.0, scene.ahead)
        marker = markers[choice("Show", list(markers), format_func=named)]
    change = Change(column, value, scene.today + wait)
    drawn = [marker_panel(scene, marker, False, each) for each in (None, change)]
    low, high = np.array([made.layout.yaxis.range for made, _ in drawn]).T
    words = value if isinstance(value, str) else number(value)
    start = f"in {scene.span(wait)}" if wait else "today"
    titles = "As recorded", f"{named(column)} set to {words}, starting {start}"
    for place, (cell, title, each) in enumerate(zip(st.columns(2), titles, drawn, strict=True)):
        each[0].update_yaxes(range=[low.min(), high.max()])
        with cell:
            show_panel(f"twin-change-{place + 1}", title, named(marker.name), each)
    st.caption(
        "Both sides show the same twins. The change moves their markers only, not when their "
        "events fall. It is an association in this cohort, not the effect of a treatment."
    )


def _new_value(scene: Scene, name: str) -> float | str:
    """It starts away from the patient's own value, and stays within what the model has seen."""
    design, known = scene.maker.path_model.design, scene.case.until(scene.today)
    column = next(each for each in (*design.varying, *design.covariates) if each.name == name)
    recorded = known.latest(name) if name in known.cohort.markers else known.covariate(name)
    if column.levels:
        levels = known.levels(name)
        present = levels[int(recorded)] if levels and not np.isnan(recorded) else None
        return str(
            choice("To", sorted(column.levels, key=lambda each: each == present), f"to-{name}")
        )
    middle, quarter = (column.lowest + column.highest) / 2, (column.highest - column.lowest) / 4
    usual = float(
        np.clip(
            float(f"{middle + (-quarter if recorded > middle else quarter):.3g}"),
            column.lowest,
            column.highest,
        )
    )
    keep = remembered(f"twin-to-{name}-{column.lowest}-{column.highest}", usual)
    unit = known.cohort.description.units.get(name)
    label = escape(f"To ({unit})" if unit else "To")
    step = float(10 ** np.floor(np.log10(quarter)))
    ends = column.lowest, column.highest
    return float(st.number_input(label, *ends, step=step, format="%.6g", **keep))


def _synthetic_cohort(scene: Scene) -> None:
    st.caption(
        "New patients, with covariates drawn to resemble this cohort's and a whole course "
        "simulated from entry. No row is a real patient's, but that is no formal guarantee of "
        "privacy. For one synthetic patient of your own design, use New patient above."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        count = st.number_input(
            "Patients", 1, MOST_PATIENTS, step=100, width=180, **remembered("twin-patients", 500)
        )
        seed = st.number_input("Seed", 0, 10**6, width=180, **remembered("twin-seed", 1))
        maker, cohort = scene.maker, scene.case.cohort
        maker.reach(cohort, synthetic_entry(cohort))  # a download could not show a refusal
        file_button(
            "Download the synthetic cohort",
            lambda: excel_bytes(workbook(synthetic_cohort(maker, cohort, count, seed))),
            "synthetic-cohort.xlsx",
        )
