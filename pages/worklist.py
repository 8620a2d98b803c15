"""Whom should we discuss first?"""

import streamlit as st

from dynpred_core.review.risks import Forecaster
from dynpred_core.ui.patient.pickers import model_picker, window_picker
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import download, header, need_models
from dynpred_core.ui.worklist.listing import (
    MOST_SHOWN,
    answer,
    filtered,
    show_scored,
    show_unscored,
)
from dynpred_core.ui.worklist.scoring import offer_the_rest, scores_for

cohort, workspace = need_models("Worklist"), current()
# Those whose competing event is censored in the fits are no longer event-free.
cohort = workspace.source or cohort
top = st.container()
with st.container(horizontal=True, vertical_alignment="bottom"):
    name, window = model_picker(), window_picker(cohort)
forecaster = Forecaster(workspace.models[name], window, workspace.cause)
scores = scores_for(forecaster, cohort)
table = scores.table
with top:
    words = (
        ("Scoring the patients…",) if table is None else answer(table, forecaster, cohort.time_unit)
    )
    header("Worklist", *words)
if table is not None and len(scored := table[table["risk"].notna()]):
    rows = filtered(scored)
    show_scored(rows, cohort)
    with st.container(horizontal=True, vertical_alignment="center"):
        shown = min(len(rows), MOST_SHOWN)
        st.caption(f"Showing {shown:,} of {len(scored):,}. Click a row to open that patient.")
        download(rows, "worklist filtered", "These rows (CSV)")
        download(table, "worklist", "Everyone (Excel)", excel=True)
offer_the_rest(scores)
if table is not None and len(unscored := table[table["risk"].isna()]):
    show_unscored(unscored, cohort)
