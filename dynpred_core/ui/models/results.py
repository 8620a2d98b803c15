"""What one fitted model says."""

from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st

from dynpred_core.charts import models as charts
from dynpred_core.charts.theme import GREY, kind_colour
from dynpred_core.cohort.clock import time_axis
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.wording import exact
from dynpred_core.models import diagnostics
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.registry import model_classes
from dynpred_core.ui import fitting
from dynpred_core.ui.models import checks
from dynpred_core.ui.models.learnt import what_was_learnt
from dynpred_core.ui.models.options import family_badge, state
from dynpred_core.ui.models.tables import estimates
from dynpred_core.ui.tables import text_table
from dynpred_core.ui.widgets import bound, card, chart, escape, recall, remember, section
from dynpred_core.ui.workspace import FITTING, Workspace, by_standing

TRENDS_AT_FIRST = 2


def results(workspace: Workspace, cohort: Cohort) -> None:
    models = workspace.models
    name = _chosen_model(workspace)
    model = models[name]
    own = workspace.cached(("own", model), partial(model.training.is_of, cohort, model.design))
    _about(workspace, name, cohort, own)
    if model.about.mixes:
        _weights(model)
    if model.about.states:
        _transitions(model)
    if model.design.causes:
        what_was_learnt(workspace, model, cohort)
    if model.about.mixes or model.about.states:
        return
    _hazard_ratios(workspace, model)
    _trends(workspace, model, cohort)
    checks.marker_fit(workspace, model, cohort)
    section("For statisticians")
    with st.expander("Every estimate"):
        estimates(workspace.cached(("summary", model), partial(model.summary, True)), "estimates")
    if own:
        checks.on_request(workspace, name, cohort)


def _chosen_model(workspace: Workspace) -> str:
    """The user's choice stands while other models arrive; until there is one, the best so far."""
    names, chosen = by_standing(workspace.models), recall("model-in-view")
    name = chosen if chosen in names else names[0]
    choice = bound("model-in-view", name, partial(remember, "model-in-view"))
    st.pills(
        "Model", names, format_func=escape, required=True, label_visibility="collapsed", **choice
    )
    return str(name)


def _about(workspace: Workspace, name: str, cohort: Cohort, own: bool) -> None:
    model = workspace.models[name]
    about, trained = model.about, model.training
    with card("model", about.title, kind_colour(about.kind)):
        badges = [":green-badge[Recommended]"] * model.about.mixes
        badges += family_badge(model.options)
        badges += [
            ":gray-badge[:material/check: Converged]",
            f":gray-badge[{_bands(workspace, model)}]",
        ]
        events = f"{trained.events:,} events" + " of any cause" * (len(model.design.causes) > 1)
        badges.append(f":gray-badge[{trained.patients:,} patients, {events}]")
        st.markdown(" ".join(badges))
        lines = list(model.notes)
        if not own:
            lines.insert(0, f"Fitted to another cohort ({trained.title}). Validate it on this one.")
        if model.failed_replicates:
            lines.append(
                f"{model.failed_replicates:,} of {fitting.resamples(model):,} resamples could not "
                "be fitted and were left out, so the bands may be too narrow."
            )
        st.markdown("\n".join(f"- {escape(line)}" for line in lines))
        if name in fitting.from_files(workspace):
            remove = partial(workspace.drop_models, [name])
            st.button("Remove this model", icon=":material/close:", on_click=remove)


def _bands(workspace: Workspace, model: AnyModel) -> str:
    if model.replicates is None:
        return "No bands yet" if FITTING in workspace.jobs.running() else "No bands"
    return f"Bands from {len(model.replicates):,} resamples"


def _weights(model: AnyModel) -> None:
    section(
        "What goes into the mix",
        "Each weight was chosen on patients whom the member had not been fitted to. A weight of "
        "zero means that the others already cover what that model sees.",
    )
    table = model.summary()[["term", "estimate"]].set_axis(["model", "weight"], axis=1)
    table = table.sort_values("weight", ascending=False)
    by_title = {kind.about.short_title: kind_colour(kind.about.kind) for kind in model_classes()}
    colours = {name: by_title.get(name, GREY) for name in table["model"]}
    chart(charts.weights_chart(table, colours), table, "weights", "The weight of each member")


def _transitions(model: AnyModel) -> None:
    section("The moves that it learnt from")
    moves = model.summary()
    table = pd.DataFrame({"Move": moves["term"], "Times seen": moves["estimate"].map(exact)})
    text_table(table, "The moves between states")


def _hazard_ratios(workspace: Workspace, model: AnyModel) -> None:
    table = workspace.cached(("ratios", model), partial(diagnostics.hazard_ratios, model))
    if table.empty:
        return
    markers = [marker.label for marker in model.design.markers]
    absent = bool(markers) and not table["label"].str.startswith(tuple(markers)).any()
    section(
        "What goes with a higher risk",
        "Above 1, the event comes sooner, with the other terms held equal. These are "
        "associations, not effects of treatment."
        + " The markers count too, but this model gives them no hazard ratio."
        * absent,
    )
    parts = list(table["part"].unique())
    if len(parts) > 2:
        parts = [st.selectbox("Hazard of", parts, **state(f"part-{model.about.kind}"))]
    for place, part in enumerate(parts):
        rows = table[table["part"] == part]
        st.markdown(f"**Hazard of {escape(part)}**")
        figure = charts.forest(rows, kind_colour(model.about.kind))
        chart(figure, rows, f"hazard ratios {place + 1}", "Hazard ratios with their intervals")


def _trends(workspace: Workspace, model: AnyModel, cohort: Cohort) -> None:
    table: pd.DataFrame = workspace.cached(("trends", model), model.effects_over_time)
    titles = list(table["title"].unique())
    if not titles:
        return
    section("What changes with time", "Estimates with 95% intervals.")
    if len(titles) > TRENDS_AT_FIRST:
        first, name = titles[:TRENDS_AT_FIRST], f"trends-{hash(tuple(titles))}"
        titles = st.multiselect("Show", titles, first, label_visibility="collapsed", **state(name))
    colour = kind_colour(model.about.kind)
    clock = time_axis(replace(cohort, time_unit=model.design.time_unit))
    for start in range(0, len(titles), 2):
        pair = zip(
            st.columns(2, gap="large", vertical_alignment="bottom"), titles[start:], strict=False
        )
        for place, (column, title) in enumerate(pair, start=start + 1):
            rows = table[table["title"] == title]
            with column:
                st.markdown(f"**{escape(title)}**")
                chart(charts.trend_chart(rows, clock, colour), rows, f"trend {place}", title)
