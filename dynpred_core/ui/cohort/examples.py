"""The example cards: one click opens a cohort, fits its models and shows a patient."""

import streamlit as st

from dynpred_core.assets import APP_FOLDER
from dynpred_core.examples import EXAMPLES, example
from dynpred_core.ui.fitting import start_fitting, suitable_specs
from dynpred_core.ui.widgets import card, escape, go_to
from dynpred_core.ui.workspace import Workspace


def example_cards(workspace: Workspace) -> None:
    for column, (name, each) in zip(st.columns(len(EXAMPLES)), EXAMPLES.items(), strict=True):
        with column, card(f"example-{name}", each.title, stretch=True):
            st.caption(escape(each.summary))
            st.space("stretch")
            if st.button("Open", key=f"open-{name}", type="primary", width="stretch"):
                open_example(workspace, name)
                go_to("patient" if (APP_FOLDER / "pages/patient.py").exists() else "models")


def open_example(workspace: Workspace, name: str) -> None:
    cohort = example(name)
    workspace.set_cohort(cohort, EXAMPLES[name].window)
    start_fitting(workspace, cohort, suitable_specs(cohort))
