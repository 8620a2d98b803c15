"""What any model has learnt: which predictors count, and how the risk varies with each."""

from functools import partial

import pandas as pd
import streamlit as st

from dynpred_core.charts import models as charts
from dynpred_core.charts.theme import kind_colour
from dynpred_core.cohort.clock import moment, time_axis
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.models.contract import AnyModel
from dynpred_core.review.risks import Forecaster
from dynpred_core.ui.widgets import chart, errors_shown, escape, key, remembered, section
from dynpred_core.ui.workspace import Workspace

MOST_RANKED, SHAPES_AT_FIRST = 15, 4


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
    with errors_shown():
        ranks = _ranks(workspace, model, cohort, landmark)
        if ranks.empty:
            return
        asked = Forecaster.of(model, cohort, workspace.window, workspace.cause)
        question, when = asked.question(cohort.time_unit), moment(ranks["landmark"][0], cohort)
        with heading:
            section(
                "Which predictors count",
                f"How far the risk of {question} moves, on average, when a patient at {when} is "
                "given another's value. Related predictors share the credit.",
            )
        colour = kind_colour(model.about.kind)
        drawn = charts.importance_chart(ranks.head(MOST_RANKED), colour)
        chart(drawn, ranks, "importance", "The predictors, from the one that counts most")
        section(
            "How the risk varies with each",
            f"The mean risk of {question} at {when}, if every patient had this value and all else "
            "stayed as it is. These are associations, not effects of treatment.",
        )
        _shapes(workspace, model, cohort, ranks, colour)


def _ranks(
    workspace: Workspace, model: AnyModel, cohort: Cohort, landmark: float | None
) -> pd.DataFrame:
    """The latest ranking outlasts the cache, which is emptied as each model or band arrives."""
    asked = model.about.kind, model.parameters.tobytes(), workspace.question, landmark
    if workspace.kept.get("ranks", [None])[0] != asked:
        rank = partial(model.importance, cohort, landmark, workspace.window, cause=workspace.cause)
        with st.spinner("Ranking the predictors…"):
            workspace.kept["ranks"] = asked, workspace.cached(("ranks", model, landmark), rank)
    ranks: pd.DataFrame = workspace.kept["ranks"][1]
    return ranks


def _shapes(
    workspace: Workspace, model: AnyModel, cohort: Cohort, ranks: pd.DataFrame, colour: str
) -> None:
    labels = dict(zip(ranks["column"], ranks["label"], strict=True))
    names = list(labels)
    if len(names) > SHAPES_AT_FIRST:
        names = st.multiselect(
            "Predictors to draw",
            names,
            names[:SHAPES_AT_FIRST],
            labels.__getitem__,
            key(f"shapes-{hash(tuple(names))}"),
            label_visibility="collapsed",
        )
    landmark = ranks["landmark"][0]
    find = partial(model.shapes, cohort, landmark, workspace.window, cause=workspace.cause)
    with st.spinner("Drawing the curves…"):
        shapes = [
            workspace.cached(("shape", model, landmark, name), partial(find, columns=[name]))
            for name in names
        ]
    shapes = [rows for rows in shapes if len(rows)]
    highest = max((rows.get("upper", rows["risk"]).max() for rows in shapes), default=0)
    for start in range(0, len(shapes), 2):
        pair = zip(st.columns(2, gap="large"), shapes[start:], strict=False)
        for place, (cell, rows) in enumerate(pair, start + 1):
            with cell:
                alt = f"The risk against {rows['label'].iloc[0]}"
                chart(charts.shape_chart(rows, highest, colour), rows, f"shape {place}", alt)
