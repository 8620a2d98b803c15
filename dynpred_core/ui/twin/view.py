"""The headline and the charts of the Digital twin page."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from dynpred_core.charts import twin as charts
from dynpred_core.charts.theme import BLUE
from dynpred_core.cohort.wording import sentence
from dynpred_core.models.design.columns import Marker
from dynpred_core.review.cautions import cautions, usual_gaps
from dynpred_core.review.risks import Forecaster
from dynpred_core.review.twin_answers import COUNTS, chance_of_event, count_shares, outcome_shares
from dynpred_core.review.twin_wording import futures_headline, provenance
from dynpred_core.review.twins import Change
from dynpred_core.review.wording import name_of, value_in_words
from dynpred_core.ui.patient.pickers import forecasting_models
from dynpred_core.ui.patient.state import Review, memo
from dynpred_core.ui.twin.scene import Scene
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import card, caution_list, chart, escape, go_to, header, remember
from dynpred_core.ui.workspace import FITTING

FAN_CAPTION = "50, 80 and 95% of measurements, and some single futures."
Drawn = tuple[go.Figure, pd.DataFrame]


def show_headline(review: Review, name: str, scene: Scene) -> None:
    model, asked = scene.maker.model, scene.forecaster
    chance = memo(chance_of_event, model, scene.case, scene.today, scene.until, asked.cause)
    detail = provenance(scene.maker)
    if scene.ahead < scene.window * (1 - 1e-9):
        detail = f"This model looks no further ahead from this day. {detail}"
    answer = futures_headline(
        chance, asked.outcome, scene.span(scene.ahead) + model.training.proviso
    )
    header(f"Digital twin · {review.subject(name, scene.today)}", answer, detail)


def show_charts(scene: Scene, later: bool) -> None:
    """Two to a row. `later` adds the real visits that came after today."""
    maker, case = scene.maker, scene.case
    panels: list[tuple[str, str, Callable[[], Drawn]]] = [
        (name_of(case, each.name), _caption(scene, each), partial(marker_panel, scene, each, later))
        for each in scene.markers
    ]
    panels.append(("How the futures end", "By each time, and why.", partial(_outcomes, scene)))
    if maker.model.about.future_events:
        title = f"{sentence(maker.counted.label)}: how many from today"
        panels.append((title, "Counted until the future ends.", partial(_counts, scene)))
    if maker.model.about.future_events or not maker.markers:
        caption = "Chosen evenly from the worst future to the best."
        panels.append(
            (f"{charts.SINGLE_FUTURES} of the futures", caption, partial(_singles, scene))
        )
    for start in range(0, len(panels), 2):
        row = panels[start : start + 2]
        for place, (cell, (title, caption, draw)) in enumerate(
            zip(st.columns(len(row)), row, strict=True), start + 1
        ):
            with cell:
                show_panel(f"twin-{place}", title, caption, draw())


def show_panel(name: str, title: str, caption: str, drawn: Drawn) -> None:
    with card(name, title, stretch=True):
        st.caption(escape(caption))
        chart(*drawn, name, f"{title}. {caption}")


def marker_panel(scene: Scene, marker: Marker, later: bool, change: Change | None = None) -> Drawn:
    measured = scene.twins(change=change)
    real = scene.recorded if later else scene.recorded.until(scene.today)
    if marker.levels:
        shares = measured.shares(marker.name, marker.levels)
        return charts.category_chart(real, marker, shares, scene.colour), shares
    underlying = scene.twins(False, change)
    fan = measured.fan(marker.name)
    style = scene.maker.outcomes, scene.colour, real
    return charts.fan_chart(scene.case, marker.name, fan, underlying, *style), fan


def show_cautions(scene: Scene) -> None:
    gaps, notes = memo(usual_gaps, scene.case.cohort), []
    for model in (scene.maker.model, scene.maker.path_model):
        notes += cautions(Forecaster(model, scene.ahead), scene.case, scene.today, gaps)
    caution_list(notes)


def offer_events(scene: Scene) -> None:
    """Offer a model that simulates the cohort's repeat events, if this one does not.

    The model is never changed unasked, since the risk changes with it.
    """
    if not len(scene.case.cohort.events) or scene.maker.model.about.future_events:
        return
    workspace, lack = current(), "This model does not simulate repeat events."
    able = [name for name in forecasting_models() if workspace.models[name].about.future_events]
    with st.container(horizontal=True, vertical_alignment="center"):
        if able:
            st.caption(escape(f"{lack} {able[0]} does, with a risk of its own."), width="content")
            st.button("Show repeat events", on_click=partial(remember, "model", able[0]))
            return
        to_fit = "a repeat-events model"
        st.caption(f"{lack} They come from {to_fit}, which is not fitted yet.", width="content")
        if FITTING not in workspace.jobs.running() and st.button(f"Fit {to_fit}"):
            go_to("models")


def _caption(scene: Scene, marker: Marker) -> str:
    if not marker.levels:
        return FAN_CAPTION
    latest = scene.case.until(scene.today).latest(marker.name)
    seen = f" Last recorded: {value_in_words(scene.case, marker.name, latest)}."
    return "What a visit would record." + ("" if np.isnan(latest) else seen)


def _outcomes(scene: Scene) -> Drawn:
    shares = memo(outcome_shares, scene.maker.model, scene.case, scene.today, scene.until)
    outcomes = scene.maker.outcomes
    numbers = shares.rename(columns={0: "event-free", **outcomes}).reset_index()
    return charts.outcome_chart(scene.case, shares, outcomes), numbers


def _counts(scene: Scene) -> Drawn:
    shares, fills = count_shares(scene.twins()), charts.tints(BLUE, len(COUNTS))
    cells = shares.index.to_numpy(), shares.to_numpy()[:, ::-1]
    made = charts.share_chart(scene.case, *cells, COUNTS[::-1], fills[::-1], "Share of futures")
    return made, shares.reset_index()


def _singles(scene: Scene) -> Drawn:
    futures = charts.single_futures(scene.twins(), scene.maker.outcomes)
    repeat = scene.maker.counted.label if scene.maker.model.about.future_events else ""
    made = charts.futures_chart(scene.case, scene.today, futures, scene.maker.outcomes, repeat)
    return made, futures.drop(columns="status")
