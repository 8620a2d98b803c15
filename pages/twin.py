"""What might happen next?"""

import streamlit as st

from dynpred_core.assets import ASSETS
from dynpred_core.errors import DataError, DynPredError
from dynpred_core.review.risks import Forecaster
from dynpred_core.ui.calculator import need_patient
from dynpred_core.ui.patient.pickers import (
    model_picker,
    patient_picker,
    today_picker,
    window_picker,
)
from dynpred_core.ui.patient.typed import new_patient_button, record_editor
from dynpred_core.ui.patient.what_if import what_if_banner
from dynpred_core.ui.twin.markers import marker_picker, twin_maker
from dynpred_core.ui.twin.scene import Scene
from dynpred_core.ui.twin.tools import show_tools
from dynpred_core.ui.twin.view import offer_events, show_cautions, show_charts, show_headline
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import header, remembered

cohort, workspace = need_patient("Digital twin"), current()
st.html(ASSETS / "patient.css")
st.html(ASSETS / "twin.css")
top = st.container(key="headline")
with st.container(horizontal=True, vertical_alignment="bottom"):
    review, name, window = patient_picker(cohort), model_picker(), window_picker(cohort)
    new_patient_button(cohort)
with st.container():
    record_editor(review)
    if review.moves:
        what_if_banner(review)
model = workspace.models[name]
try:
    today = today_picker(review, Forecaster.of(model, cohort, window, workspace.cause))
    if not model.design.causes:
        raise DataError("This model has no outcome. The Patient page has the events to expect.")
    markers = marker_picker(model, cohort)
    maker = twin_maker(model, cohort, markers)
    scene = Scene(maker, review.case, review.recorded, today, window, markers)
    scene.twins()
except DynPredError as error:
    with top:
        header(f"Digital twin · {review.name}", "No futures can be simulated here.", str(error))
else:
    with top:
        show_headline(review, name, scene)
    offer_events(scene)
    real = bool(scene.markers) and any(review.recorded.visit_times > today)
    show_charts(scene, real and st.toggle("Show later real visits", **remembered("later", True)))
    show_cautions(scene)
    show_tools(scene)
