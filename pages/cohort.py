"""Is my data read correctly?"""

import streamlit as st

from dynpred_core.cohort.summary import outcome_sentence
from dynpred_core.ui.cohort.overview import overview
from dynpred_core.ui.cohort.sources import sources, welcome
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import header, key

workspace = current()
if workspace.source is None:
    welcome()
    sources(workspace)
else:
    cohort = workspace.as_read or workspace.source
    described = cohort.description
    origin = "These patients are simulated." if described.simulated else described.credit
    origin = origin or "Check these counts against your own before you go on."
    if len(cohort.events) and described.causes:
        origin += f" “Event-free” means without {described.outcome()}, even after repeat events."
    header("Cohort", outcome_sentence(cohort), f"{described.title}. {origin}")
    this, another = st.tabs(["This cohort", "Open another"], key=key("tabs"), on_change="rerun")
    if this.open:
        with this:
            overview(cohort)
    # Always drawn, so that files which are half-way through being read survive a look back.
    with another:
        st.caption(
            "Another cohort replaces this one, its models and any typed-in patients. "
            "Save them on the Models page."
        )
        sources(workspace)
