"""The cohort from elsewhere that the models are tested on."""

from functools import partial

import streamlit as st

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.summary import outcome_sentence
from dynpred_core.ui.upload import upload_panel
from dynpred_core.ui.widgets import escape
from dynpred_core.ui.workspace import Workspace

KEPT = "external cohort"


def external_cohort(workspace: Workspace) -> Cohort | None:
    """The confirmed cohort; until there is one, the panel that reads it."""
    test: Cohort | None = workspace.kept.get(KEPT)
    if test is None:
        # No layout is passed on: another hospital may use other units and status codes.
        ours, keep = workspace.source, partial(workspace.keep_cohort, KEPT)
        span = (ours.time_unit, ours.time.max()) if ours else None
        upload_panel("external", keep, "Test on this cohort", training=span)
        return None
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{escape(test.description.title)}**: {escape(outcome_sentence(test))}")
        if st.button("Use other files", type="tertiary", icon=":material/close:"):
            del workspace.kept[KEPT]
            st.rerun()
    return test
