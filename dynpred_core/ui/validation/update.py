"""Updating a model to the site that it was just tested on."""

from dataclasses import dataclass
from functools import partial

import streamlit as st

from dynpred_core.cohort.causes import same_cause
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.units import convert
from dynpred_core.errors import DataError
from dynpred_core.evaluation import Validation, score_update, with_validation, wording
from dynpred_core.evaluation.members import censored_alike
from dynpred_core.evaluation.splits import EXTERNAL
from dynpred_core.evaluation.transport import AFTER
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.kinds.updated import Updated
from dynpred_core.models.updating import outcome_doubt, update
from dynpred_core.progress import between
from dynpred_core.ui import capacity
from dynpred_core.ui.jobs import Job
from dynpred_core.ui.saving import save_button
from dynpred_core.ui.validation.setup import NOT_VALIDATED, TESTED
from dynpred_core.ui.validation.summary import measures
from dynpred_core.ui.widgets import card, errors_shown, escape, job_status, key, recall, remember
from dynpred_core.ui.workspace import Workspace

JOB, DONE = "update", "update done"


@dataclass(frozen=True, eq=False)
class _Done:
    after: Validation  # the result that it followed
    name: str
    model: Updated
    scores: Validation


def show(workspace: Workspace, cohort: Cohort, result: Validation, name: str | None) -> None:
    """Nothing, unless this model was scored as it stands on patients who are still at hand."""
    tested, site = workspace.kept.get(TESTED, (None, None))
    site = (site if tested is result else None) if result.external else cohort
    if name not in workspace.models or site is None or result.schemes[name] != EXTERNAL:
        return
    model, (new, done) = workspace.models[name], workspace.kept.get(DONE, ("", None))
    with card("update", f"Update {name} to this site"), errors_shown():
        if done and done.after is result and done.name == name:
            _show_done(new, done)
            return
        st.caption(
            "Recalibrates its risks to these patients' outcomes, by the least change that they "
            "support. The original stays as it is."
        )
        site = censored_alike({name: model}, cohort, site)
        agreed = True
        if doubt := outcome_doubt(model, site):
            st.warning(escape(doubt), icon=":material/warning:")
            agreed = st.checkbox("They are the same outcome", key=key(f"same-{hash(doubt):x}"))
        job = job_status(JOB)
        waiting = not agreed or bool(job and job.running)
        if st.button("Update the model", icon=":material/tune:", disabled=waiting):
            if len(workspace.models) >= capacity.MODELS_A_WORKSPACE:
                raise DataError("There is no room for another model. Remove one first.")
            marks = ("updated", *(f"updated {n}" for n in range(2, 2 + len(workspace.models))))
            new = next(k for mark in marks if (k := f"{name} ({mark})") not in workspace.models)
            work = partial(_update, name, model, cohort, site, result)
            workspace.jobs.start(JOB, "Updating", work, partial(_keep, workspace, new))
            remember(NOT_VALIDATED, recall(NOT_VALIDATED, frozenset()) | {new})
            st.rerun()


def _update(
    name: str, model: AnyModel, cohort: Cohort, site: Cohort, result: Validation, job: Job
) -> _Done:
    """Whatever would stop it was accepted for the validation."""
    scale = convert(1.0, result.time_unit, site.time_unit)
    causes, window = (cohort.description.causes, site.description.causes), result.window * scale
    cause = result.cause and same_cause(result.cause, *causes)
    updated = update(
        model, site, window=window, accept=True, progress=between(job.progress, 0, 0.4)
    )
    scores = score_update(
        model,
        site,
        landmarks=[landmark * scale for landmark in result.landmarks],
        window=window,
        cause=cause,
        accept=True,
        progress=between(job.progress, 0.4, 1),
    )
    return _Done(result, name, with_validation(updated, scores, AFTER), scores)


def _keep(workspace: Workspace, new: str, done: _Done) -> None:
    workspace.kept[DONE] = new, done
    if done.model.change != "none":
        workspace.put_model(new, done.model)


def _show_done(new: str, done: _Done) -> None:
    st.markdown(f"**{escape(done.model.notes[0])}**")
    if done.model.change == "none":
        st.caption(
            "An update weighs the risks from entry onwards, and the verdict only those from its "
            "own times. A miss at some times may be offset at others: see Calibration."
        )
        return
    measures(done.scores.overall, {"model": "Before and after"}, wording.HEADLINE, "update")
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(
            escape(
                "Each patient was scored by an update that did not see them. The other pages now "
                f"offer “{new}”."
            )
        )
        save_button(done.model, f"{new} model", "Save the updated model")
