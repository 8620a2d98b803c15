"""Patients who are typed in. Each one's record stays with the project until it is deleted."""

import itertools
from functools import partial

import streamlit as st

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError
from dynpred_core.review.case import Case
from dynpred_core.review.changes import check_signs
from dynpred_core.review.wording import record_table
from dynpred_core.ui.patient.fields import columns_read, entry_field, value_fields
from dynpred_core.ui.patient.forms import Editor
from dynpred_core.ui.patient.later_records import LaterRecords
from dynpred_core.ui.patient.state import Review, open_typed, patient_names
from dynpred_core.ui.tables import text_table
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import card, escape, key, remember, remembered, show_problem

MOST_LETTERS = 60  # in a name


def new_patient_button(cohort: Cohort) -> None:
    # While the form is open this holds its problem, if any: a job's news may redraw the page.
    state = key("typing-patient")
    if st.button("New patient", icon=":material/person_add:"):
        st.session_state[state] = ""
    if state in st.session_state:
        close = partial(st.session_state.pop, state, None)
        st.dialog("New patient", width="medium", on_dismiss=close)(patient_form)(cohort, state)


def record_editor(review: Review) -> None:
    """Nothing, unless the patient was typed in."""
    if not review.typed or not st.toggle("Edit the record", **remembered("recording", False)):
        return
    case, workspace = review.recorded, current()
    with card("record"):
        table, forms = st.columns([3, 2], gap="medium")
        with table:
            text_table(record_table(case, measured_only=True), "Visits and events")
            saved = ", and saved with the project" * (not workspace.is_calculator)
            st.caption(f"This record is kept in the patient list{saved}.")
            with st.popover("Delete this patient", icon=":material/delete:", type="tertiary"):
                st.button(escape(f"Delete {review.name}"), on_click=_delete, args=(review.name,))
        with forms:
            if review.moves:
                st.info("A what-if is on screen. Press “Back to the record” to edit the record.")
                return
            models, store = [*workspace.models.values()], partial(_store, review.name)
            latest = float(case.contacts[-1])
            Editor("record", case, review.token, models, latest, "Save", store, real=True).show()


def patient_form(cohort: Cohort, state: str = "") -> None:
    """`state` is the key under which the session holds the form's problem."""
    blank, workspace, state = Case.new(cohort), current(), state or key("first-patient")
    models = [*workspace.models.values()]
    covariates, markers = columns_read(models, cohort)
    st.caption(
        "Type what was known at entry, and leave the rest unknown. Brackets give the range that "
        "the model learnt from."
    )
    with st.form(key("new-patient"), border=False):
        names = (f"New patient {number}" for number in itertools.count(1))
        usual = next(name for name in names if name not in workspace.typed)
        name = st.text_input("Name", max_chars=MOST_LETTERS, placeholder=usual).strip() or usual
        entry = entry_field(cohort, None)
        baseline = value_fields(blank, covariates, blank.covariate, key("new-covariate"), 3)
        values = value_fields(blank, markers, blank.latest, key("new-marker"), 3)
        since = LaterRecords.show(cohort, markers, any(each.design.uses_events for each in models))
        if st.session_state.get(state):
            show_problem(st.session_state[state])
        if not st.form_submit_button("Show this patient", type="primary"):
            return
    try:
        if name in workspace.typed or name in patient_names(cohort):
            raise DataError(f"There is a patient called {name} already. Give another name.")
        if entry is None:
            raise DataError("Give the time at entry: the risk depends on it.")
        at_entry = blank.with_entry(entry).with_covariates(baseline).with_visit(entry, values)
        case, today = since.added_to(at_entry)
        check_signs(blank, case, models)
    except DataError as error:
        st.session_state[state] = str(error)
    else:
        _store(name, case, today)
        remember("recording", not workspace.is_calculator)
        st.session_state.pop(state, None)
    st.rerun()


def _store(name: str, case: Case, today: float) -> None:
    workspace = current()
    workspace.set_typed(workspace.typed | {name: case})
    open_typed(name, today)


def _delete(name: str) -> None:
    workspace = current()
    workspace.set_typed({each: case for each, case in workspace.typed.items() if each != name})
