"""The papers' studies, at a chosen size, as a background job."""

from functools import partial

import streamlit as st

from dynpred_core.charts.teaching import study_chart
from dynpred_core.charts.theme import GREY, kind_colour
from dynpred_core.export import excel_bytes
from dynpred_core.studies import PRESETS, Journal, Study, StudyResult, preset, run_study, wording
from dynpred_core.studies.plan import TRUE_MODEL, Training
from dynpred_core.ui.fitting import REPLICATES
from dynpred_core.ui.teaching.state import choice
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import (
    card,
    chart,
    errors_shown,
    escape,
    file_button,
    header,
    job_status,
)
from dynpred_core.ui.workspace import STUDY

DATA_SETS = (2, 5, 10, 20, 50, 100, 200, 500)
PATIENTS = (100, 200, 400, 500, 1000, 2000)


def show() -> None:
    top = st.container(key="lesson-answer")
    side, main = st.columns([1, 2.3], gap="medium")
    with side, card("controls"), errors_shown():
        _form()
    name, result = current().lab.get("result", (None, None))
    with top:
        if result is None:
            header(
                "The papers' studies",
                "Repeat a published comparison on fresh simulated cohorts.",
                "One cohort can mislead. A study fits each model to many, and scores it on new "
                "patients beside the true model.",
            )
        else:
            header(PRESETS[name].title, wording.conclusion(result), _in_words(result.study))
    with main:
        if job_status(STUDY) is None and result is None:
            with st.container(border=True, key="empty-study"):
                st.markdown(
                    "Choose a study and run it. Its results appear here.", text_alignment="center"
                )
        if result is not None:
            _chart(result)
    if result is not None:
        _tables(name, result)


def _form() -> None:
    name = st.selectbox(
        "Study", PRESETS, format_func=lambda key: PRESETS[key].title, **choice("study", "marker")
    )
    st.caption(escape(PRESETS[name].description))
    study = preset(name)
    usual = study.settings.get("n", Training().n)
    count = st.select_slider("Data sets for each scenario", DATA_SETS, **choice("data sets", 10))
    n = st.select_slider("Patients to learn from", PATIENTS, **choice(f"{name}-n", usual))
    bands = st.toggle(
        "Check the bands too",
        help="Bootstraps every fit, which takes several times as long.",
        **choice("bands", False),
    )
    study = study.changed(data_sets=count, n=n, replicates=REPLICATES * bands)
    journal = current().lab.get("journal")
    if journal is None or journal.differences(study):
        journal = Journal(study)
    workspace = current()
    running, total = STUDY in workspace.jobs.running(), count * len(study.scenarios)
    if st.button("Run the study", type="primary", width="stretch", disabled=running):
        kept = current().lab
        workspace.jobs.start(
            STUDY,
            "Running the study",
            lambda job: run_study(study, resume=journal, progress=job.progress),
            lambda result: kept.update(result=(name, result)),
        )
        kept["journal"] = journal
        st.rerun()
    if not running and 0 < len(journal.trials) < total:
        st.caption(f"{len(journal.trials)} of {total} data sets are done, and will be kept.")


def _in_words(study: Study) -> str:
    sizes, scenarios = study.sizes, study.scenarios
    each = f" in each of {len(scenarios)} scenarios" if len(scenarios) > 1 else ""
    return (
        f"{sizes.data_sets} data sets{each}, with {scenarios[0].training.n:,} simulated patients "
        f"to learn from and {sizes.test_size:,} to test on. Scores are means over "
        f"{len(study.landmarks)} landmarks."
    )


def _chart(result: StudyResult) -> None:
    for line in wording.failures(result):
        st.warning(escape(line), icon=":material/warning:")
    present = set(result.overall["measure"])
    headings = {heading: key for key, (heading, _) in wording.MEASURES.items() if key in present}
    heading = st.pills(
        "Measure", headings, default="RMSPE", required=True, label_visibility="collapsed"
    )
    rows = result.overall[result.overall["measure"] == headings[heading]]
    colours = {name: kind_colour(spec.kind) for name, spec in result.study.models.items()}
    drawn = study_chart(
        wording.readable(rows), {TRUE_MODEL: GREY} | colours, f"{heading}, ± 2 Monte Carlo errors"
    )
    chart(drawn, rows, "simulation study", f"{heading} of each model")


def _tables(name: str, result: StudyResult) -> None:
    tables = {
        "Predictions": result.overall,
        "By landmark": result.by_landmark,
        "Parameters": result.parameters,
    }
    for tab, rows in zip(st.tabs(list(tables)), tables.values(), strict=True):
        tab.dataframe(wording.wide_table(rows), hide_index=True)
    st.caption(wording.LEGEND)
    file_button(
        "Every table",
        partial(excel_bytes, result.tables()),
        f"study-{name}.xlsx",
    )
