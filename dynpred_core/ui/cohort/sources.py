"""Where a cohort comes from: an example, the user's files, or a saved project."""

import time

import streamlit as st

from dynpred_core.charts.cohort import sketch
from dynpred_core.examples import EXAMPLES, example
from dynpred_core.ui.fitting import Request, start_fitting, suitable_specs
from dynpred_core.ui.saving import opener
from dynpred_core.ui.upload import upload_panel
from dynpred_core.ui.widgets import card, errors_shown, escape, go_to, header, section
from dynpred_core.ui.workspace import Workspace

FIRST_MODEL_SECONDS, FIRST_CURVE_SECONDS = 1.5, 2.0
IN_A_ROW = 3


def welcome() -> None:
    words, picture = st.columns([3, 2], gap="large", vertical_alignment="center")
    with words:
        header(
            "Cohort",
            "See how a patient's outlook changes with every visit.",
            "DynPred learns from a cohort's test results and repeat events, then updates each "
            "patient's risk as their history grows. Start with an example or your own files.",
        )
    # Drawing it also loads Plotly while the user reads, so that the first real curve is quick.
    alt = "A sketch: as a test result rises from visit to visit, the outlook gets worse."
    picture.plotly_chart(sketch(), config={"staticPlot": True}, alt=alt)


def sources(workspace: Workspace) -> None:
    section("Try an example", "One click fits the models and opens a patient.")
    places = [column for _ in range(0, len(EXAMPLES), IN_A_ROW) for column in st.columns(IN_A_ROW)]
    for column, (name, each) in zip(places, EXAMPLES.items(), strict=False):
        with column, card(f"example-{name}", each.title, stretch=True), errors_shown():
            st.caption(escape(each.summary))
            st.space("stretch")
            if st.button("Open", key=f"open-{name}", type="primary", width="stretch"):
                _open_example(workspace, name)
    section(
        "Use your own cohort", "Your files stay in this server's memory, for this browser only."
    )
    with card("upload"), errors_shown():
        upload_panel()
    with st.expander("Open saved work", icon=":material/folder_open:"):
        opener(workspace)


def _open_example(workspace: Workspace, name: str) -> None:
    cohort = example(name)
    workspace.set_cohort(cohort, EXAMPLES[name].window)
    job = start_fitting(workspace, Request(suitable_specs(cohort)), FIRST_CURVE_SECONDS)
    # Arriving with a model is quicker than drawing an empty page first.
    deadline = time.monotonic() + FIRST_MODEL_SECONDS
    while not job.has_news and time.monotonic() < deadline:
        time.sleep(0.01)
    go_to("patient")
