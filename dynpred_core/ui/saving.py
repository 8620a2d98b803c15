"""Saving and opening models and projects. A file that cannot be used changes nothing."""

import io
import itertools
import secrets
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import streamlit as st

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.summary import outcome_sentence
from dynpred_core.cohort.units import convert
from dynpred_core.errors import DataError
from dynpred_core.models.batch import compare_batch
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.outcome import check_outcome
from dynpred_core.models.registry import Spec
from dynpred_core.storage import Project, load, save
from dynpred_core.ui import capacity
from dynpred_core.ui.batch import passes, show_shifts
from dynpred_core.ui.calculator import open_calculator
from dynpred_core.ui.fitting import Request, remember, resamples
from dynpred_core.ui.widgets import errors_shown, escape, file_button, file_name, go_to, key
from dynpred_core.ui.workspace import Workspace, endings_added

_OFFERED: dict[str, Project | AnyModel] = {}  # by ticket, until one browser has claimed it


def offer(path: Path) -> str:
    """A ticket that opens this project or model in the first browser to show it."""
    ticket = secrets.token_urlsafe(24)
    _OFFERED[ticket] = load(path)
    return ticket


def open_offered(workspace: Workspace) -> bool:
    if (ticket := st.query_params.get("open")) is None:
        return False
    del st.query_params["open"]
    if isinstance(work := _OFFERED.pop(ticket, None), Project):
        open_project(workspace, work)
    elif work:
        open_calculator(workspace, work)
    elif workspace.cohort is None:
        st.toast("That link has been used. Open the file under “Open saved work”.")
    return work is not None


def project_of(workspace: Workspace, cohort: Cohort) -> Project:
    source = None if workspace.as_read is cohort else workspace.as_read
    return Project(
        cohort,
        workspace.models,
        workspace.validation,
        workspace.cause,
        workspace.window,
        source,
        workspace.typed,
    )


def open_project(workspace: Workspace, project: Project) -> None:
    as_read = project.source or project.cohort
    workspace.set_cohort(as_read, project.window, beside=project)
    workspace.end_at(endings_added(as_read, project.cohort))
    censored = project.cohort.description.censored_causes != as_read.description.censored_causes
    cause = next(iter(project.cohort.description.causes)) if censored else project.cause
    workspace.set_question(cause, workspace.window, censored)
    for name, model in project.models.items():
        workspace.put_model(name, model)
    workspace.validation = project.validation
    source = workspace.source or as_read
    workspace.set_typed(
        {name: replace(case, cohort=source) for name, case in project.typed.items()}
    )
    if own := [m for name, m in project.models.items() if name == m.about.short_title]:
        specs = [Spec(model.about.kind, **vars(model.options)) for model in own]
        remember(workspace, Request(specs, max(map(resamples, own))))


def check_model(model: AnyModel, cohort: Cohort, cause: int | None) -> str | None:
    """Raise if the model cannot serve this cohort. Return a doubt that only the user can settle."""
    model.design.histories(cohort, np.arange(len(cohort)), cohort.time)
    return check_outcome(model, cohort.description, cause)


def add_model(workspace: Workspace, cohort: Cohort, model: AnyModel) -> None:
    if len(workspace.models) + len(workspace.aside) >= capacity.MODELS_A_WORKSPACE:
        raise DataError(
            f"The limit is {capacity.MODELS_A_WORKSPACE} models at once. Remove one first."
        )
    marks = itertools.chain(["saved"], (f"saved {number}" for number in itertools.count(2)))
    names = (f"{model.about.short_title} ({mark})" for mark in marks)
    name = next(name for name in names if name not in workspace.models | workspace.aside)
    workspace.check_room(model)
    if not model.training.censored_causes:  # an older file does not say, but the question does
        censored_causes = cohort.description.censored_causes
        model = replace(model, training=replace(model.training, censored_causes=censored_causes))
    window = getattr(model.options, "window", None)
    if window and not workspace.models and not workspace.jobs.running():
        cause, _, censored = workspace.question
        own = convert(window, model.design.time_unit, cohort.time_unit)
        workspace.set_question(cause, own, censored)
    workspace.put_model(name, model)


def save_button(work: AnyModel | Project, name: str, label: str, *, primary: bool = False) -> None:
    file_button(
        label,
        partial(_contents, work),
        file_name(name, "dynpred"),
        key=f"save-{'project' if isinstance(work, Project) else 'model'}",
        type="primary" if primary else "secondary",
        icon=":material/save:",
    )


def _contents(work: AnyModel | Project) -> bytes:
    file = io.BytesIO()
    save(work, file)
    return file.getvalue()


def opener(workspace: Workspace) -> None:
    """Shows what a saved file holds, and opens it on request."""
    name = key(f"saved-{st.session_state.get('files opened', 0)}")
    file = st.file_uploader("A saved project or model", "dynpred", key=name)
    if file is None:
        return
    with errors_shown():
        work = workspace.cached(file.file_id, partial(load, file))
        if (_offer_project if isinstance(work, Project) else _offer_model)(workspace, work):
            st.session_state["files opened"] = st.session_state.get("files opened", 0) + 1
            if workspace.is_calculator:
                go_to("patient")
            st.rerun()


def _offer_project(workspace: Workspace, project: Project) -> bool:
    cohort, models = project.cohort, ", ".join(project.models) or "none"
    st.write(escape(f"{cohort.description.title}. {outcome_sentence(cohort)} Models: {models}."))
    if workspace.cohort is not None:
        st.caption("It replaces the cohort, models and typed-in patients that are open now.")
    if clicked := st.button("Open this project", type="primary"):
        open_project(workspace, project)
    return clicked


def _offer_model(workspace: Workspace, model: AnyModel) -> bool:
    trained = model.training
    st.write(
        escape(
            f"{model.about.title}, fitted to {trained.title}: {trained.patients:,} "
            f"{'simulated ' * trained.simulated}patients with {trained.events:,} events."
        )
    )
    if (cohort := workspace.cohort) is None or workspace.is_calculator:
        replaces = " It replaces the open model and its typed-in patients." * bool(workspace.models)
        st.caption(f"To validate it, open a cohort first, and then the model.{replaces}")
        if clicked := st.button("Use it as a calculator", type="primary"):
            open_calculator(workspace, model)
        return clicked
    agreed = True
    if doubt := check_model(model, cohort, workspace.cause):
        st.warning(escape(doubt), icon=":material/warning:")
        agreed = st.checkbox("They are the same outcome", key=f"same-outcome-{id(model)}")
    compared = workspace.cached((compare_batch, model), partial(compare_batch, model, cohort))
    agreed &= passes(compared, "opened")
    show_shifts(compared)
    st.caption("Its columns must have the same meaning and units here as where it was fitted.")
    if clicked := st.button("Use this model", type="primary", disabled=not agreed):
        add_model(workspace, cohort, model)
    return clicked
