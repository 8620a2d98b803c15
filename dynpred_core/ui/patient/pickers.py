"""The pickers for a patient, a model, a window and a day."""

from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from dynpred_core.arrays import Floats, just_after
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError
from dynpred_core.review.days import review_days
from dynpred_core.review.risks import Forecaster, predicts
from dynpred_core.review.wording import day_labels
from dynpred_core.ui.internals import polling
from dynpred_core.ui.patient.state import (
    Review,
    current_review,
    memo,
    open_patient,
    open_typed,
    patient_names,
)
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import bound, escape, key, recall, remember, remembered
from dynpred_core.ui.workspace import by_standing

MOST_LISTED = 1_000  # patients in the list; any other is reached by typing the id
PLAY_SECONDS = 1.1


def patient_picker(cohort: Cohort) -> Review:
    """Those who were typed in, then ids alone in the cohort's order, which tells no outcome."""
    review, names = current_review(cohort), patient_names(cohort)

    def choose(name: str | None) -> None:
        row = names.get_indexer_for(pd.Index([name, (name or "").strip()])).max()
        if name in current().typed:
            open_typed(name)
        elif row >= 0:
            open_patient(cohort, cohort.ids[row])
        elif name:
            st.toast(escape(f"There is no patient {name} in this cohort."))

    shown = review.name if review.typed else None if review.id is None else str(review.id)
    listed = dict.fromkeys(filter(None, [*current().typed, *names[:MOST_LISTED], shown]))
    long = len(names) > MOST_LISTED
    st.selectbox(
        "Patient",
        list(listed),
        placeholder=review.name,
        accept_new_options=long,
        help=f"The first {MOST_LISTED:,} are listed. Type any other id and press Enter."
        if long
        else None,
        **bound("patient", shown, choose),
    )
    return review


def model_picker() -> str:
    """One of the models that predict the outcome; at first, the best. Pages share the choice."""
    workspace, offered = current(), forecasting_models()
    chosen = recall("model")
    chosen = chosen if chosen in offered else offered[0]
    st.selectbox(
        "Model",
        offered,
        help=escape(workspace.models[chosen].about.description),
        **bound("model", chosen, partial(remember, "model")),
    )
    return str(chosen)


def forecasting_models() -> list[str]:
    models, cohort, cause = current().models, current().cohort, current().cause
    names = [n for n in by_standing(models) if cohort and predicts(models[n], cohort, cause)]
    if not names:
        raise DataError("No model here predicts the chosen outcome. Fit one on the Models page.")
    return names


def window_picker(cohort: Cohort) -> float:
    """It starts at the window that the models were fitted for."""
    usual = float(current().window)
    window = st.number_input(
        f"Within ({cohort.time_unit})",
        min_value=usual / 1000,
        step=float(10 ** np.floor(np.log10(usual / 2))),
        format="%g",
        **remembered(f"window-{usual:g}", usual),
    )
    return float(window)


def days_of(review: Review) -> Floats:
    """The days that the slider offers."""
    cohort = review.case.cohort
    fixed = [day for model in current().models.values() for day in model.fixed_landmarks(cohort)]
    asked = (*review.asked_days, *(today for _, today in review.moves))
    return memo(review_days, review.case, review.id, (*fixed, *asked))


def today_picker(review: Review, forecaster: Forecaster) -> float:
    """A slider with Play. It starts at the last visit or event that the model can answer from."""
    case, days = review.case, days_of(review)
    if not len(days):
        raise DataError(f"{review.name} had the outcome at entry. Choose another patient.")
    covered, contact = forecaster.covers(case.cohort, days), np.isin(days, case.contacts)
    if review.today is None:
        news, within = days[covered & contact & (days > case.entry)], days[covered]
        today = news[-1] if len(news) else within[len(within) // 2] if len(within) else days[0]
    else:
        today = days[days <= just_after(max(review.today, days[0]))][-1]
    stops = days[covered & contact] if (covered & contact).sum() > 2 else days[covered]
    labels = memo(day_labels, case, tuple(days))

    def move(day: float) -> None:
        review.today, review.playing = day, False

    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        _play_button(review, stops, today)
        if len(days) == 1:
            st.caption("Today is the day of entry: the record goes no further.")
        else:
            st.select_slider(
                "Today",
                list(labels),
                format_func=lambda day: escape(labels[day]),
                label_visibility="collapsed",
                **bound(f"today-{hash((*labels.items(),)):x}", today, move),
            )
    if review.playing:
        with st.container(key="player"):
            _player(review, stops[stops > today])
    return float(today)


def _play_button(review: Review, stops: Floats, today: float) -> None:
    review.playing &= bool((stops > today).any())

    def toggle() -> None:
        review.playing = not review.playing
        if review.playing and today >= stops[-1]:
            review.today = stops[0]

    label, icon = ("Pause", "pause") if review.playing else ("Play", "play_arrow")
    st.button(
        label,
        key=key("play"),
        icon=f":material/{icon}:",
        on_click=toggle,
        disabled=len(stops) < 2,
        width=96,
    )


@st.fragment(run_every=PLAY_SECONDS)
def _player(review: Review, later: Floats) -> None:
    if polling():
        if review.playing:
            review.today = later[0]
        st.rerun()
