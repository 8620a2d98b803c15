"""The cohort from elsewhere that the models are tested on."""

from functools import partial

import streamlit as st

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.summary import outcome_sentence
from dynpred_core.errors import DataError
from dynpred_core.evaluation.plan import same_cause
from dynpred_core.ui.upload import upload_panel
from dynpred_core.ui.widgets import errors_shown, escape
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
    with errors_shown():
        return _censored_alike(test, workspace)
    return None


def _censored_alike(test: Cohort, workspace: Workspace) -> Cohort:
    """If the models take other causes as censoring, so must the test."""
    cause, _, censor_others = workspace.question
    if not censor_others or cause is None or workspace.source is None:
        return test
    ours, theirs = workspace.source.description.causes, test.description.causes
    if (code := same_cause(cause, ours, theirs)) is None:
        raise DataError(f"Nobody in these files had {ours[cause]}. Check their status values.")
    return test.censor(theirs.keys() - {code})
