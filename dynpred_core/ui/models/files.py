"""The buttons that save and open work."""

import streamlit as st

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.evaluation.transport import as_validated
from dynpred_core.ui.model_card import card_buttons
from dynpred_core.ui.saving import opener, project_of, save_button
from dynpred_core.ui.widgets import card, remembered
from dynpred_core.ui.workspace import FITTING, Workspace, by_standing


def save_and_open(workspace: Workspace, cohort: Cohort) -> None:
    if FITTING in workspace.jobs.running():
        st.info("Fitting is still under way. A file saved now holds only what has finished.")
    left, right = st.columns(2)
    with left, card("save-project", "Save the project", stretch=True):
        st.badge("Holds patient data", icon=":material/lock:", color="orange")
        st.caption(
            "The cohort, every model, typed-in patients and the validation results, to carry on "
            "another day. The file is not encrypted: keep it as you keep the cohort's own files."
        )
        st.space("stretch")
        name = f"{cohort.description.title} project with patient data"
        save_button(project_of(workspace, cohort), name, "Save project", primary=True)
    with right, card("save-model", "Save one model", stretch=True):
        st.badge("No patient rows", icon=":material/share:", color="green")
        st.caption(
            "To use as a calculator, or validate elsewhere. It holds estimates, bands, rounded "
            "summaries, its validation results and, for some models, the times of events."
        )
        st.space("stretch")
        models = workspace.models
        coarsen = st.checkbox(
            "Round the times of events",
            help="For a Cox-type baseline. Risks between round times stay the same; others can "
            "move a little.",
            **remembered("coarsen", False),
        )
        with st.container(horizontal=True, vertical_alignment="bottom"):
            if chosen := st.selectbox("Model to save", by_standing(models), disabled=not models):
                model = workspace.cached(
                    (as_validated, chosen, workspace.validation),
                    lambda: as_validated(models[chosen], workspace.validation, chosen),
                )
                model = model.coarsened() if coarsen else model
                save_button(model, f"{chosen} model", "Save model")
        if chosen:
            with st.container(horizontal=True):
                card_buttons(model, chosen)
    with card("open", "Open saved work"):
        opener(workspace)
