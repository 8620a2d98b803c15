"""Which markers the twins follow, and which model draws their paths."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import streamlit as st

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.evaluation.forecasts import best_forecaster
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.registry import Spec
from dynpred_core.progress import Progress
from dynpred_core.review.twins import TwinMaker, fit_lender, path_markers
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import bound, errors_shown, job_status, recall, remember

JOB = "paths"
MOST_MARKERS = 6
REPLICATES = 100


def marker_picker(model: AnyModel, cohort: Cohort) -> tuple[str, ...] | None:
    """None leaves the choice to a marker model that is still to be fitted."""
    if not cohort.markers or cohort.visits.empty:
        return path_markers(model)
    models = (model, *current().models.values(), *_lenders())
    usual = next(filter(None, map(path_markers, models)), ())
    chosen = tuple(recall("twin-markers", ()) or usual)
    offered = list(dict.fromkeys((*chosen, *cohort.markers)))
    st.multiselect(
        "Markers to follow",
        offered,
        format_func=cohort.description.label,
        max_selections=max(MOST_MARKERS, len(chosen)),
        placeholder="The strongest",
        **bound("twin-markers", list(chosen), partial(remember, "twin-markers")),
    )
    return chosen or None


def twin_maker(model: AnyModel, cohort: Cohort, markers: tuple[str, ...] | None) -> TwinMaker:
    """With the model's own paths if it has them all; else those that forecast them best.

    That takes a job. Until it ends, the twins make do with the models at hand.
    """

    def covers(each: AnyModel) -> bool:
        return set(markers or ()) <= set(path_markers(each)) and each.about.forecasts

    workspace = current()
    if markers == () or covers(model):
        return TwinMaker(model)
    able = {name: each for name, each in workspace.models.items() if covers(each)}
    if len(able) > 1:
        specs = {name: Spec(each.about.kind, **vars(each.options)) for name, each in able.items()}
        work = partial(best_forecaster, specs, cohort, workspace.window)
        name = _found(tuple(specs.items()), work)
        return TwinMaker(model, able.get(name) or next(iter(able.values())))
    if able:
        return TwinMaker(model, *able.values())
    fit = partial(fit_lender, cohort, markers, workspace.window)
    lender = next(filter(covers, _lenders()[::-1]), None) or _found(markers, fit)
    if lender and lender.replicates is None and model.replicates is not None:
        banded = partial(_with_bands, lender, cohort)
        lender = _found(("bands", path_markers(lender)), banded) or lender
    return TwinMaker(model, lender)


def _with_bands(lender: AnyModel, cohort: Cohort, progress: Progress) -> AnyModel:
    return lender.bootstrap(cohort, REPLICATES, progress=progress)


def _lenders() -> list[AnyModel]:
    """Those that were fitted here, oldest first."""
    return [each for each in _kept().values() if not isinstance(each, str)]


def _kept() -> dict[str, Any]:
    """The jobs' results by request. They are for one question, as the models are."""
    workspace = current()
    if workspace.kept.get(f"{JOB} question") != workspace.question:
        workspace.kept |= {JOB: {}, f"{JOB} question": workspace.question}
    return cast(dict[str, Any], workspace.kept[JOB])


def _found(request: Any, work: Callable[[Progress], Any]) -> Any:
    """The result of the work, or None while a job is still at it."""
    workspace, request = current(), repr(request)
    if request in _kept():
        return _kept()[request]
    job = workspace.jobs.get(JOB)
    if job is None or workspace.kept.get(f"{JOB} request") != request:
        done = partial(_kept().__setitem__, request)
        with errors_shown():  # with no room now, it starts when another job's end redraws the page
            workspace.jobs.start(JOB, "Finding marker paths", lambda j: work(j.progress), done)
            workspace.kept[f"{JOB} request"] = request
    if (job := job_status(JOB)) and job.cancelled:
        st.button("Go on", on_click=workspace.jobs.drop, args=(JOB,))
    return None
