"""Whom should we discuss first?"""

import streamlit as st

from dynpred_core.models.batch import compare_batch
from dynpred_core.ui.batch import passes, show_shifts
from dynpred_core.ui.fitting import from_files
from dynpred_core.ui.patient.pickers import model_picker, window_picker
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import end_page, go_to, header, need_models
from dynpred_core.ui.worklist.listing import answer, show_scored, show_unscored
from dynpred_core.ui.worklist.new_file import list_token, patients_to_score, start_from_saved_model
from dynpred_core.ui.worklist.ranking import event_picker, ranking
from dynpred_core.ui.worklist.scoring import offer_the_rest, scoring_for

workspace = current()
if workspace.source is None:
    header("Worklist", "There is no cohort yet.", "Open an example or your own files to begin.")
    if st.button("Choose a cohort", type="primary"):
        go_to("cohort")
    start_from_saved_model()
    end_page()

cohort, top = need_models("Worklist"), st.container()
with st.container(horizontal=True, vertical_alignment="bottom"):
    name, window = model_picker(), window_picker(cohort)
    name, event = event_picker(name)
model = workspace.models[name]
# As it was read: someone whose competing event is censored in the fits is not event-free.
patients = patients_to_score(workspace.source, model)
if patients is not workspace.source or name in from_files(workspace):
    compared = workspace.cached(
        (compare_batch, model, patients),
        lambda: compare_batch(model, patients.where(patients.status == 0)),
    )
    if not passes(compared, f"worklist-{list_token()}"):
        with top:
            header(f"Worklist · {name}", "These files are not like the training data.")
        end_page()
    show_shifts(compared)
forecaster, listed = ranking(name, event, patients, window)
scoring = scoring_for(forecaster, listed)
with top:
    header(f"Worklist · {name}", *answer(scoring.table, forecaster, cohort.time_unit))
if scoring.table is not None:
    show_scored(scoring.table.assign(model=name), patients, scoring.has_trends)
offer_the_rest(scoring)
if scoring.table is not None:
    show_unscored(scoring.table, patients)
