"""What is this person's outlook now, and what changed?"""

import streamlit as st

from dynpred_core.assets import ASSETS
from dynpred_core.errors import DynPredError
from dynpred_core.review.risks import Forecaster
from dynpred_core.ui.calculator import need_patient
from dynpred_core.ui.patient.ahead import show_events_alone
from dynpred_core.ui.patient.outlooks import outlook_on, prepare_other_days
from dynpred_core.ui.patient.pickers import (
    model_picker,
    patient_picker,
    today_picker,
    window_picker,
)
from dynpred_core.ui.patient.typed import new_patient_button, record_editor
from dynpred_core.ui.patient.view import show_review
from dynpred_core.ui.patient.what_if import what_if_banner
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import end_page, header

cohort, workspace = need_patient("Patient"), current()
st.html(ASSETS / "patient.css")
top = st.container()
with st.container(horizontal=True, vertical_alignment="bottom"):
    review, name, window = patient_picker(cohort), model_picker(), window_picker(cohort)
    new_patient_button(cohort)
with st.container():
    record_editor(review)
forecaster = Forecaster.of(workspace.models[name], cohort, window, workspace.cause)
try:
    today = today_picker(review, forecaster)
    if not forecaster.model.design.causes:
        show_events_alone(top, review, name, forecaster, today)
        end_page()
    found = outlook_on(forecaster, review.case, today)
except DynPredError as error:
    with top:
        header(review.name, "This model cannot give a risk for this record.", str(error))
    if review.moves:
        what_if_banner(review)
else:
    show_review(top, cohort, review, name, found)
    prepare_other_days(forecaster, review, found.today)
