"""The calculator: one saved model, no cohort, and patients who are typed in."""

from functools import partial
from typing import NoReturn

import streamlit as st

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.wording import counted
from dynpred_core.models.contract import AnyModel
from dynpred_core.review.stand_in import stand_in, usual_window
from dynpred_core.ui.model_card import card_buttons
from dynpred_core.ui.patient.typed import patient_form
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import bound, card, end_page, header, need_models
from dynpred_core.ui.workspace import Workspace


def open_calculator(workspace: Workspace, model: AnyModel) -> None:
    cohort = stand_in(model)
    workspace.set_stand_in(cohort, usual_window(model, cohort.time_unit), model)
    workspace.put_model(model.about.short_title, model)


def need_patient(page: str) -> Cohort:
    """The cohort or the calculator's stand-in, once there is someone to show."""
    workspace = current()
    if (cohort := workspace.cohort) is None or not workspace.is_calculator:
        return need_models(page)
    if not workspace.typed:
        _ask_for_patient(workspace, cohort)
    return cohort


def _ask_for_patient(workspace: Workspace, cohort: Cohort) -> NoReturn:
    (model,) = workspace.models.values()
    outcome = cohort.description.outcome(workspace.cause) + workspace.proviso
    header(
        "Calculator", f"Type one patient's values to see their risk of {outcome}.", origin(model)
    )
    with card("first-patient"):
        patient_form(cohort)
    end_page()


def origin(model: AnyModel) -> str:
    trained = model.training
    patients = counted(trained.patients, f"{'simulated ' * trained.simulated}patient")
    checked = "This file records no validation."
    if trained.validations:
        checked = f"By {trained.validations[-1].scheme}: {trained.validations[-1].headline}"
    return f"{model.about.title}, fitted to {trained.title}: {patients}. {checked}"


def sidebar(workspace: Workspace) -> None:
    """In place of the Models page, which needs a cohort."""
    for model in workspace.models.values():
        if model.causes:
            names = {model.design.outcome: None} | {name: k for k, name in model.causes.items()}
            shown = next(name for name, code in names.items() if code == workspace.cause)
            store = partial(_choose_outcome, names)
            st.selectbox("Outcome", list(names), **bound("calculator-outcome", shown, store))
        card_buttons(model, model.about.short_title)


def _choose_outcome(codes: dict[str, int | None], name: str) -> None:
    current().set_cause(codes[name])
