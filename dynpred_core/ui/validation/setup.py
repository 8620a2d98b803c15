"""Choosing what to validate and how, and starting the work."""

from functools import partial
from typing import Any

import streamlit as st

from dynpred_core.cohort.cohort import Cohort, as_times
from dynpred_core.cohort.summary import outcome_sentence
from dynpred_core.cohort.units import duration
from dynpred_core.cohort.wording import listing
from dynpred_core.errors import DataError
from dynpred_core.evaluation import Validation, default_landmarks, validate, with_baseline
from dynpred_core.evaluation.members import Member, baseline_among, beside_training, held_out_form
from dynpred_core.evaluation.sites import offered_periods, offered_sites
from dynpred_core.evaluation.subgroups import default_subgroups, offered_subgroups
from dynpred_core.models.contract import Model
from dynpred_core.ui.batch import passes
from dynpred_core.ui.upload import upload_panel
from dynpred_core.ui.widgets import bound, errors_shown, escape, recall, remember, remembered
from dynpred_core.ui.workspace import Workspace

JOB, TEST_COHORT = "validate", "external cohort"
FOLDS, SPLITS, EXTERNAL = "Cross-validation", "Random splits", "External cohort"
SITES, PERIODS = "By site", "By period"
# In `kept`: the latest result with its test cohort. Among the choices: the models left out.
TESTED, NOT_VALIDATED = "tested", "not validated"
_SCHEMES = {
    FOLDS: "Each patient is scored once, by models that were refitted without them.",
    SPLITS: "The models are refitted many times, each time without a random share of patients.",
    SITES: "Each site is scored by models that were fitted to the others.",
    PERIODS: "Each period is scored by models that were fitted to earlier patients.",
    EXTERNAL: "The fitted models are scored on patients from elsewhere: the sternest test.",
}


def show(workspace: Workspace, cohort: Cohort) -> None:
    left, right = st.columns([2, 3], gap="large")
    with left:
        models = _models(workspace)
        landmarks, subgroups = _landmarks(workspace, cohort), _subgroups(workspace, cohort)
    with right:
        scheme = st.segmented_control(
            "Which patients are held out",
            list(_SCHEMES),
            required=True,
            wrap=True,
            **remembered("scheme", FOLDS),
        )
        st.caption(_SCHEMES[scheme])
        settings = (
            _by_column(scheme, workspace, cohort)
            if scheme in (SITES, PERIODS)
            else _settings(scheme)
        )
    if scheme == EXTERNAL:
        settings["test"] = test = _external_cohort(workspace, models)
        subgroups = [name for name in subgroups if test and name in offered_subgroups(test)]
    else:
        models = {name: held_out_form(model, cohort) for name, model in models.items()}
    test, waiting = settings.get("test"), None in settings.values()
    if not waiting:
        compared = workspace.cached(
            (beside_training, *models, test), lambda: beside_training(models, cohort, test)
        )
        settings["accept"] = passes(compared, "validation")
        waiting = not settings["accept"] or JOB in workspace.jobs.running()
    if st.button("Validate", type="primary", icon=":material/verified:", disabled=waiting):
        settings |= {"window": workspace.window, "cause": workspace.cause, "subgroups": subgroups}
        with errors_shown():
            times = as_times(landmarks, "Each time to predict at") if landmarks else None
            workspace.jobs.start(
                JOB,
                "Validating",
                lambda job: validate(models, cohort, times, **settings, progress=job.progress),
                partial(_keep, workspace, test),
            )
            st.rerun()


def _keep(workspace: Workspace, test: Cohort | None, result: Validation) -> None:
    workspace.validation, workspace.kept[TESTED] = result, (result, test)


def _models(workspace: Workspace) -> dict[str, Member]:
    baseline = baseline_among(workspace.models)
    names = [name for name in workspace.models if name != baseline]
    # It is the removed who are remembered, so that a model which finishes later is chosen.
    removed = recall(NOT_VALIDATED, frozenset())

    def choose(chosen: list[str]) -> None:
        remember(NOT_VALIDATED, removed.union(names).difference(chosen))

    chosen = st.multiselect(
        "Models to set beside the baseline Cox model",
        names,
        wrap=True,
        **bound("validated", [name for name in names if name not in removed], choose),
    )
    kept = [name for name in (baseline, *chosen) if name is not None]
    return with_baseline({name: workspace.models[name] for name in kept})


def _landmarks(workspace: Workspace, cohort: Cohort) -> list[str]:
    usual = workspace.cached(
        "usual landmarks", lambda: default_landmarks(cohort, workspace.window, workspace.cause)
    )
    offered, name = [f"{time:g}" for time in usual], f"landmarks-{workspace.question}"
    late, unit = cohort.follow_up.enters_late, cohort.time_unit
    clock = "ages" if cohort.description.age_clock else "times"
    return st.multiselect(
        f"Predict at these {clock} ({unit}{' after entry' * (not late)})",
        list(dict.fromkeys([*["0"] * (not late), *offered, *recall(name, ())])),
        accept_new_options=True,
        placeholder="Type a time",
        wrap=True,
        help=f"At each time, those under follow-up and event-free get a risk for the next "
        f"{duration(workspace.window, unit)}. Type to add a time. The window and the "
        "outcome are set on the Models page.",
        **remembered(name, offered),
    )


def _subgroups(workspace: Workspace, cohort: Cohort) -> list[str]:
    offered, usual = workspace.cached(
        "subgroups", lambda: (offered_subgroups(cohort), default_subgroups(cohort))
    )
    return st.multiselect(
        "Also score subgroups by",
        offered,
        format_func=partial(cohort.description.label, unit=False),
        help="A number is split at its median.",
        wrap=True,
        **remembered("subgroups", list(usual)),
    )


def _settings(scheme: str) -> dict[str, Any]:
    if scheme == EXTERNAL:
        return {}

    def whole(label: str, least: int, most: int, usual: int, step: int = 1) -> Any:
        return st.number_input(label, least, most, step=step, **remembered(label, usual))

    with st.container(horizontal=True):
        settings = (
            {"folds": whole("Folds", 2, 20, 5)}
            if scheme == FOLDS
            else {
                "splits": whole("Splits", 1, 200, 40),
                "test_share": whole("Held out (%)", 10, 50, 30, step=5) / 100,
            }
        )
        return settings | {"seed": whole("Seed", 0, 10**9, 0)}


def _by_column(scheme: str, workspace: Workspace, cohort: Cohort) -> dict[str, Any]:
    offer = offered_sites if scheme == SITES else offered_periods
    with st.container(horizontal=True):
        column = st.selectbox(
            "Column",
            workspace.cached(offer, partial(offer, cohort)),
            format_func=partial(cohort.description.label, unit=False),
            **remembered(f"column {scheme}", None),
        )
        if scheme == SITES:
            return {"sites": column}
        count = st.number_input("Periods", 2, 20, **remembered("Periods", 4))
    return {"periods": column, "folds": count}


def _external_cohort(workspace: Workspace, models: dict[str, Member]) -> Cohort | None:
    """The confirmed cohort; until there is one, the panel that reads it."""
    test: Cohort | None = workspace.kept.get(TEST_COHORT)
    if test is None:
        # No model is passed on: the files need their own outcome, in their own codes.
        upload_panel("external", partial(_keep_test, workspace, models), "Test on this cohort")
        return None
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**{escape(test.description.title)}**: {escape(outcome_sentence(test))}")
        if st.button("Use other files", type="tertiary", icon=":material/close:"):
            del workspace.kept[TEST_COHORT]
            st.rerun()
    return test


def _keep_test(workspace: Workspace, models: dict[str, Member], test: Cohort) -> None:
    for name, design in ((k, each.design) for k, each in models.items() if isinstance(each, Model)):
        lacking = [k.name for k in design.covariates if k.name not in test.covariates]
        markers = (*design.markers, *design.varying)
        if lacking := lacking + [k.name for k in markers if k.name not in test.markers]:
            raise DataError(
                f"{name} needs {listing([f'“{k}”' for k in lacking])}, which these files lack. "
                "Check the columns' names and roles, or leave that model out."
            )
    workspace.keep_cohort(TEST_COHORT, test)
