"""Can I trust it?"""

import streamlit as st

from dynpred_core.ui.batch import show_shifts
from dynpred_core.ui.validation import details, setup, summary, update
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import card, header, job_status, need_models

cohort, workspace = need_models("Validation"), current()

if (result := workspace.validation) is None:
    header(
        "Validation",
        "These models have not yet been tested on patients they have not seen.",
        "A model always looks better on the patients it learnt from. Here each one is scored on "
        "others, beside a Cox model that knows only what was known at entry.",
    )
    job_status(setup.JOB)
    with card("setup"):
        setup.show(workspace, cohort)
else:
    featured = summary.show(result, workspace, cohort)
    show_shifts(result.shifts)
    update.show(workspace, cohort, result, featured)
    job_status(setup.JOB)
    with st.expander("Validate again, in another way", icon=":material/tune:"):
        setup.show(workspace, cohort)
    details.show(result, featured)
