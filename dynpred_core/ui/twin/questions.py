"""Ask the twins a question."""

import html
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import streamlit as st

from dynpred_core.cohort.wording import number
from dynpred_core.models.design.columns import Marker
from dynpred_core.review import twin_answers as answers
from dynpred_core.review import twin_wording as wording
from dynpred_core.review.wording import name_of
from dynpred_core.ui.patient.state import memo
from dynpred_core.ui.twin.scene import Scene
from dynpred_core.ui.widgets import bound, escape, recall, remember, remembered

Reply = tuple[str, str, str]  # the figure, its interval, and what it is the figure of


def ask_panel(scene: Scene) -> None:
    questions: dict[str, Callable[[Scene], Reply]] = {"Chance of the outcome": _event}
    if scene.markers:
        questions["Chance of a marker being measured past a value"] = partial(_threshold, True)
        questions["Chance of an underlying level passing a value"] = partial(_threshold, False)
    questions["Median event-free time"] = _median
    if scene.maker.model.about.future_events:
        questions["Expected number of repeat events"] = _count
    asking, answering = st.columns([3, 2], gap="large", vertical_alignment="center")
    with asking:
        asked = choice("Question", list(questions), widget=st.radio, label_visibility="collapsed")
        figure, interval, meaning = questions[asked](scene)
    answering.html(
        f'<div class="dp-reply" role="status"><p class="dp-figure">{html.escape(figure)}</p>'
        f'<p>{html.escape(meaning)}</p><p class="dp-interval">{html.escape(interval)}</p></div>'
    )


def choice(
    label: str, options: list[Any], name: str = "", widget: Any = st.selectbox, **settings: Any
) -> Any:
    """A choice that is kept while it stays on offer."""
    name = f"twin-{name or label}"
    chosen = recall(name, options[0])
    keep = bound(name, chosen if chosen in options else options[0], partial(remember, name))
    return widget(label, options, **settings, **keep)


def time_ahead(scene: Scene, label: str, usual: float, least: float, most: float) -> float:
    """A time from today, held within the range that can be answered."""
    name = f"twin-{label}"
    value = float(np.clip(recall(name, usual), least, most))
    keep = bound(name, value, partial(remember, name))
    step = float(10 ** np.floor(np.log10(scene.ahead / 2)))
    st.number_input(f"{label} ({scene.unit})", step=step, format="%.4g", **keep)
    return value


def _ahead(scene: Scene) -> float:
    return time_ahead(scene, "From today", scene.ahead, scene.room / 1000, scene.room)


def _event(scene: Scene) -> Reply:
    model = scene.maker.model
    outcomes: dict[int | None, str] = {None: " or ".join(model.design.causes.values())}
    outcomes.update(model.causes.items())
    with st.container(horizontal=True):
        offered = sorted(outcomes, key=lambda code: code != scene.forecaster.cause)
        name = choice("Outcome", [outcomes[code] for code in offered])
        cause, ahead = next(code for code in offered if outcomes[code] == name), _ahead(scene)
    found = memo(
        answers.chance_of_event, model, scene.case, scene.today, scene.today + ahead, cause
    )
    meaning = f"chance of {name} within {scene.span(ahead)}{model.training.proviso}"
    return *wording.chance_in_words(found), meaning


def _threshold(measured: bool, scene: Scene) -> Reply:
    markers = {each.name: each for each in scene.markers}
    with st.container(horizontal=True):
        name = choice("Marker", list(markers), format_func=lambda each: name_of(scene.case, each))
        side = choice("Side", ["at or above", "at or below"])
        above = side == "at or above"
        (level, words), ahead = _level(scene, markers[name], above), _ahead(scene)
    question = scene.case, scene.today, scene.today + ahead, name, level, above
    answer = answers.chance_measured if measured else answers.chance_of_passing
    found = memo(answer, scene.maker, *question)
    label, span = name_of(scene.case, name), scene.span(ahead)
    if measured:
        st.caption("This is one measurement, with its noise, at one visit.")
        meaning = f"{label} is measured {side} {words} at a visit in {span}, if still event-free"
    else:
        st.caption("This is the level beneath the noise of measurement, at any time until then.")
        meaning = (
            f"the underlying level of {label} is {side} {words} at some time within {span}, "
            "while still event-free"
        )
    meaning = f"chance that {meaning}"
    return *wording.chance_in_words(found), meaning


def _level(scene: Scene, marker: Marker, above: bool) -> tuple[float, str]:
    """The level and its name. It starts where the answer is in doubt."""
    name = f"level-{marker.name}-{above}"
    if marker.levels:
        offered = list(marker.levels[1:] if above else marker.levels[-2::-1])
        chosen = choice("Level", offered, name)
        return marker.levels.index(chosen), f"“{chosen}”"
    edge = scene.twins().fan(marker.name)["upper_50" if above else "lower_50"].iloc[-1]
    unit = scene.case.cohort.description.units.get(marker.name, "")
    usual = recall(f"twin-{name}", float(f"{edge:.2g}"))
    remember(f"twin-{name}", usual)
    step = float(10 ** np.floor(np.log10(abs(usual) or 1) - 1))
    label = escape(f"Level ({unit})" if unit else "Level")
    level = st.number_input(label, step=step, format="%.6g", **remembered(f"twin-{name}", usual))
    return level, f"{number(level)} {unit}".strip()


def _median(scene: Scene) -> Reply:
    model = scene.maker.model
    found = memo(answers.median_event_free, model, scene.case, scene.today)
    room = float(model.reach(scene.case.cohort, np.array([scene.today]))[0]) - scene.today
    outcome = " or ".join(model.design.causes.values()) + model.training.proviso
    meaning = f"from today until half of the futures have ended in {outcome}"
    return *wording.time_in_words(found, room, scene.unit), meaning


def _count(scene: Scene) -> Reply:
    ahead, model = _ahead(scene), scene.maker.model
    found = memo(answers.expected_events, model, scene.case, scene.today, scene.today + ahead)
    meaning = (
        f"repeat events on average within {scene.span(ahead)}, counting each "
        f"{model.design.events[0].label}"
    )
    return *wording.count_of_events_in_words(found), meaning
