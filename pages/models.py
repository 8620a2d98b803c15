"""Which models, and what do they say?"""

import streamlit as st

from dynpred_core.ui.fitting import start_fitting, suitable_specs
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import header, need_cohort

cohort, workspace = need_cohort("Models"), current()
header("Models", f"{len(workspace.models)} models are fitted.")
if st.button("Fit models", type="primary"):
    start_fitting(workspace, cohort, suitable_specs(cohort))
