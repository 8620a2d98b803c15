"""Scoring a file of current patients, with the models that are open or with a saved one."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import streamlit as st

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.units import convert
from dynpred_core.errors import DataError
from dynpred_core.models.contract import AnyModel
from dynpred_core.review.stand_in import usual_window
from dynpred_core.review.typical import as_in_training
from dynpred_core.storage import Project, load
from dynpred_core.ui.saving import add_model
from dynpred_core.ui.upload import upload_panel
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import errors_shown, escape, key, section

NEW_FILE, TOKEN = "worklist-file", "worklist-token"
_NEEDS = (
    "The files need the columns that the model reads, with the same meaning and units. They need "
    "no outcome."
)


def patients_to_score(cohort: Cohort, model: AnyModel) -> Cohort:
    """The new file if there is one, or else the cohort; with the means to change that."""
    kept = current().kept
    if (scoring := kept.get(NEW_FILE)) is None:
        box = st.expander("Score a new file", key=key("new-file"), on_change="rerun")
        if box.open:
            with box:
                st.caption(f"{_NEEDS} The cohort and its models stay as they are.")
                _upload(model, partial(_keep, cohort.time_unit))
        return cohort
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(f"This list is from your new file of {len(scoring):,} patients.")
        st.button("Back to the cohort", on_click=kept.pop, args=(NEW_FILE, None))
    return cast(Cohort, scoring)


def list_token() -> str:
    """It differs for each new file, and is empty for the cohort's own list."""
    kept = current().kept
    return str(kept[TOKEN]) if NEW_FILE in kept else ""


def start_from_saved_model() -> None:
    """For an empty workspace: a saved model, then the files, which become its cohort."""
    section("Or score a file with a saved model", _NEEDS)
    for model in current().models.values():  # the calculator's
        _upload(model, partial(_open_with, model))
        return
    file = st.file_uploader("A saved model", "dynpred", key=key("scoring-model"))
    if file is None:
        return
    with errors_shown():
        model = current().cached(file.file_id, partial(load, file))
        if isinstance(model, Project):
            raise DataError("This file holds a whole project. Open it on the Cohort page.")
        st.caption(escape(f"{model.about.title}, fitted to {model.training.title}."))
        _upload(model, partial(_open_with, model))


def _upload(model: AnyModel, accept: Callable[[Cohort], None]) -> None:
    def use(cohort: Cohort) -> None:
        # With no rows, this refuses a missing column; an odd value costs only its own patient.
        model.design.histories(cohort, np.empty(0, dtype=int), np.empty(0))
        accept(cohort)

    upload_panel("scoring", use, "Score these patients", model)


def _keep(unit: str, cohort: Cohort) -> None:
    """On the cohort's clock, in which the pages' windows and days are given."""
    for model in current().models.values():
        cohort = as_in_training(model, cohort).ending_like(model.design.ending_types)
    scale = convert(1.0, cohort.time_unit, unit)
    patients, visits, events = (
        table.assign(time=table["time"] * scale)
        for table in (cohort.patients, cohort.visits, cohort.events)
    )
    if "entry" in patients:
        patients["entry"] *= scale
    current().kept[TOKEN] = secrets.token_hex(4)
    current().keep_cohort(NEW_FILE, Cohort(patients, visits, events, unit, cohort.description))


def _open_with(model: AnyModel, cohort: Cohort) -> None:
    cohort = as_in_training(model, cohort)
    if not cohort.status.any():  # the file names no outcome, so the model's stands
        described = replace(cohort.description, causes=model.design.causes)
        cohort = replace(cohort, description=described)
    cohort = cohort.ending_like(model.design.ending_types)
    workspace = current()
    # The file's own follow-up may be short, so the first window comes from the model's.
    workspace.set_cohort(cohort, usual_window(model, cohort.time_unit))
    add_model(workspace, cohort, model)
