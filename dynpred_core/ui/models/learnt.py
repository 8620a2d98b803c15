"""What any model has learnt: which predictors count, and how the risk varies with each.

It takes thousands of predictions, so a job finds the ranking, then the curves, then their bands.
"""

from dataclasses import dataclass, field
from functools import partial

import pandas as pd
import streamlit as st

from dynpred_core.charts import models as charts
from dynpred_core.charts.theme import kind_colour
from dynpred_core.cohort.clock import moment, time_axis
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.models.contract import AnyModel
from dynpred_core.review.risks import Forecaster
from dynpred_core.ui.jobs import Job
from dynpred_core.ui.widgets import chart, errors_shown, escape, job_status, remembered, section
from dynpred_core.ui.workspace import Workspace

JOB = "learnt"
MOST_RANKED, SHAPES_AT_FIRST = 15, 4


@dataclass(eq=False)
class Learnt:
    ranks: pd.DataFrame | None = None
    shapes: dict[str, pd.DataFrame] = field(default_factory=dict)  # by column


def what_was_learnt(workspace: Workspace, model: AnyModel, cohort: Cohort) -> None:
    heading = st.container()
    landmark = st.number_input(
        escape(f"Predicting at ({time_axis(cohort).lower()})"),
        min_value=0.0,
        value=None,
        step=1.0,
        format="%g",
        placeholder="Automatic",
        width=240,
        **remembered("learnt-at", None),
    )
    # The latest is kept beside the cache, which is emptied as each model or band arrives.
    fit = hash((model.about.kind, model.parameters.tobytes(), workspace.question, landmark))
    learnt: Learnt = workspace.cached((JOB, fit), partial(_kept, workspace, fit))
    workspace.kept[JOB] = fit, learnt
    names = None
    if learnt.ranks is None or learnt.ranks.empty:
        with heading:
            section("Which predictors count", "" if learnt.ranks is None else "It reads none.")
    else:
        asked = Forecaster.of(model, cohort, workspace.window, workspace.cause)
        when = moment(learnt.ranks["landmark"][0], cohort)
        risk, colour = f"risk of {asked.question(cohort.time_unit)}", kind_colour(model.about.kind)
        with heading:
            section(
                "Which predictors count",
                f"How far the {risk} moves, on average, when a patient at {when} is given "
                "another's value. Related predictors share the credit, and one that is rare by "
                "then ranks low.",
            )
        drawn = charts.importance_chart(learnt.ranks.head(MOST_RANKED), colour)
        chart(drawn, learnt.ranks, "importance", "The predictors, from the one that counts most")
        section(
            "How the risk varies with each",
            f"The mean {risk} at {when}, if every patient had this value and all else stayed as "
            "it is. These are associations, not effects of treatment.",
        )
        names = _chosen(learnt.ranks)
        _draw([learnt.shapes[name] for name in names if len(learnt.shapes.get(name, ()))], colour)
    with errors_shown():
        _complete(workspace, learnt, model, cohort, landmark, names)


def _kept(workspace: Workspace, fit: int) -> Learnt:
    latest, learnt = workspace.kept.get(JOB, (None, None))
    return learnt if latest == fit else Learnt()


def _chosen(ranks: pd.DataFrame) -> list[str]:
    labels = dict(zip(ranks["column"], ranks["label"], strict=True))
    names: list[str] = list(labels)
    if len(names) <= SHAPES_AT_FIRST:
        return names
    keep = remembered(f"shapes-{hash(tuple(names))}", names[:SHAPES_AT_FIRST])
    return st.multiselect("Predictors to draw", names, format_func=labels.__getitem__, **keep)


def _draw(shapes: list[pd.DataFrame], colour: str) -> None:
    highest = max((rows.get("upper", rows["risk"]).max() for rows in shapes), default=0)
    for start in range(0, len(shapes), 2):
        pair = zip(st.columns(2, gap="large"), shapes[start:], strict=False)
        for place, (cell, rows) in enumerate(pair, start + 1):
            with cell:
                alt = f"The risk against {rows['label'].iloc[0]}"
                chart(charts.shape_chart(rows, highest, colour), rows, f"shape {place}", alt)


def _complete(
    workspace: Workspace,
    learnt: Learnt,
    model: AnyModel,
    cohort: Cohort,
    landmark: float | None,
    names: list[str] | None,
) -> None:
    """Start a job for whatever is lacking, once: it may fail, or be cancelled."""
    window, cause, banded = workspace.window, workspace.cause, model.replicates is not None

    def lacking(columns: list[str]) -> list[tuple[str, bool]]:
        drawn = learnt.shapes
        plain = [(name, False) for name in columns if name not in drawn]
        return plain + [(n, True) for n in columns if banded and "lower" not in drawn.get(n, ())]

    def work(job: Job) -> None:
        if (ranks := learnt.ranks) is None:
            job.progress(0, "Ranking the predictors")
            ranks = model.importance(cohort, landmark, window, cause=cause)
            job.deliver(partial(setattr, learnt, "ranks", ranks))
        steps = lacking([*ranks["column"][:SHAPES_AT_FIRST]] if names is None else names)
        for done, (name, bands) in enumerate(steps):
            job.progress(done / len(steps), "Finding bands" if bands else "Drawing the curves")
            found = model.shapes(cohort, landmark, window, cause=cause, columns=[name], bands=bands)
            job.deliver(partial(learnt.shapes.__setitem__, name, found))

    if learnt.ranks is not None and not lacking(names or []):
        return
    job, request = workspace.jobs.get(JOB), (learnt, banded)
    is_ours = workspace.kept.get("learning") == request
    if job is None or not (is_ours and (job.running or job.cancelled or job.error)):
        job = workspace.jobs.start(JOB, "Reading what the model has learnt", work)
        workspace.kept["learning"] = request
    if not job.running:
        job_status(JOB)
    elif learnt.ranks is None:
        st.info("Ranking the predictors…", icon="spinner")
    if job.cancelled:
        st.button("Go on", on_click=workspace.jobs.drop, args=(JOB,))
