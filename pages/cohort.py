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
    check = f"Read from “{described.title}”. Check these counts against your own before you go on."
    origin = f"{described.title}. {origin}" if origin else check
    if len(cohort.events) and described.causes:
        origin += f" “Event-free” means without {described.outcome()}, even after other events."
    header("Cohort", outcome_sentence(cohort), origin)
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
