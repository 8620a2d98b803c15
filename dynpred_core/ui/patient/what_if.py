"""The what-if panel: visits, events and covariates can be changed, on a copy of the record."""

from collections.abc import Callable

import numpy as np
import streamlit as st

from dynpred_core.arrays import Floats
from dynpred_core.models.contract import AnyModel
from dynpred_core.review.case import Case, Value
from dynpred_core.review.changes import changes
from dynpred_core.review.days import day_step
from dynpred_core.review.headline import what_if_in_words
from dynpred_core.review.outlook import Outlook
from dynpred_core.review.wording import day_labels, event_name, moment
from dynpred_core.ui.patient.fields import columns_read, value_fields
from dynpred_core.ui.patient.state import Review
from dynpred_core.ui.widgets import card, errors_shown, escape, key


def what_if_panel(review: Review, model: AnyModel, today: float) -> None:
    covariates, markers = columns_read([model], review.case.cohort)
    forms: dict[str, Callable[[], None]] = {}
    if markers:
        forms["Visit"] = lambda: _visit_form(review, markers, today)
    if model.design.uses_events:
        forms["Event"] = lambda: _event_form(review, today)
    if covariates:
        forms["Baseline"] = lambda: _baseline_form(review, covariates, today)
    with card("what-if"), errors_shown():
        if not forms:
            st.caption("This model reads nothing of the record. Choose another to try a change.")
            return
        chosen = st.segmented_control(
            "What to change",
            list(forms),
            default=next(iter(forms)),
            required=True,
            key=key(f"change-{'-'.join(forms)}"),
            label_visibility="collapsed",
            width="stretch",
        )
        forms[str(chosen)]()


def what_if_banner(review: Review, edited: Outlook, recorded: Outlook) -> None:
    """What was changed and what came of it, for as long as the page shows an edited record."""
    with st.container(key="what-if-banner", horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            st.markdown(f"**{escape(what_if_in_words(edited, recorded))}**")
            listed = "; ".join(changes(review.recorded, review.case)) or "No change"
            st.caption(escape(f"{listed}. This is an association, not the effect of a treatment."))
        versions = review.versions
        st.button("Undo", icon=":material/undo:", on_click=review.revise, args=(versions[:-1],))
        st.button("Back to the record", on_click=review.revise, args=(versions[:1],))


def _visit_form(review: Review, markers: list[str], today: float) -> None:
    case, unit = review.case, review.case.cohort.time_unit
    labels = day_labels(case, tuple(case.visit_times), marked=False)
    times = {"A new visit": None} | {f"Visit at {name}": day for day, name in labels.items()}
    default = [*times.values()].index(today) if today in labels else 0
    group = f"visit-{review.token}-{today:g}"
    time = times[st.selectbox("Visit", [*times], default, key=group, label_visibility="collapsed")]
    group = f"{group}-{time}"
    then = case.keeping(case.visit_times == time, slice(None))
    with st.form(f"form-{group}", border=False):
        when = _time_field(unit, _free_day(case, case.visit_times, today) if time is None else time)
        with st.container(height=212 if len(markers) > 6 else "content", border=False):
            values = value_fields(case, markers, then.latest, group, 2)
        with st.container(horizontal=True):
            if st.form_submit_button("Apply", type="primary"):
                _apply(review, _with_visit(case, time, when, values), max(today, when))
            if time is not None and st.form_submit_button("Remove visit"):
                _apply(review, case.without_visit(time), today)


def _with_visit(case: Case, old: float | None, new: float, values: dict[str, Value]) -> Case:
    """A blank clears a value of the visit that was opened, and of no other."""
    if old is None:
        return case.with_visit(new, {k: value for k, value in values.items() if value is not None})
    return case.with_visit(old, values).with_visit_moved(old, new)


def _event_form(review: Review, today: float) -> None:
    case, cohort = review.case, review.case.cohort
    events = zip(case.event_times, case.event_types, strict=True)
    names = [
        f"{count}. {event_name(case, type)} at {moment(time, cohort.time_unit)}"
        for count, (time, type) in enumerate(events, 1)
    ]
    group = f"event-{review.token}"
    offered = [f"A new {cohort.description.recurrent_event}", *names]
    at = offered.index(st.selectbox("Event", offered, key=group, label_visibility="collapsed")) - 1
    others = case.keeping(slice(None), np.arange(len(names)) != at)
    with st.form(f"form-{group}-{at}-{today:g}", border=False):
        taken = np.append(0, case.event_times)
        start = case.event_times[at] if at >= 0 else _free_day(case, taken, today)
        when, type = _time_field(cohort.time_unit, start), None
        if cohort.event_types:
            own = max(int(case.event_types[at]), 0) if at >= 0 else 0
            type = st.selectbox("Type", cohort.event_types, own)
        with st.container(horizontal=True):
            if st.form_submit_button("Apply", type="primary"):
                _apply(review, others.with_event(when, type), max(today, when))
            if at >= 0 and st.form_submit_button("Remove event"):
                _apply(review, others, today)


def _baseline_form(review: Review, covariates: list[str], today: float) -> None:
    case, group = review.case, f"baseline-{review.token}"
    with st.form(f"form-{group}", border=False):
        with st.container(height=290 if len(covariates) > 8 else "content", border=False):
            values = value_fields(case, covariates, case.covariate, group, 2)
        if st.form_submit_button("Apply", type="primary"):
            _apply(review, case.with_covariates(values), today)


def _time_field(unit: str, time: float) -> float:
    label = f"At ({unit} since entry)"
    return float(st.number_input(label, min_value=0.0, value=float(time), step=1.0, format="%.6g"))


def _free_day(case: Case, taken: Floats, today: float) -> float:
    """Today, or if that is taken, the first round time after it that is not."""
    step, day = day_step(case.cohort), today
    while np.isclose(taken, day).any():
        day = round((np.floor(day / step + 1e-6) + 1) * step, 12)
    return day


def _apply(review: Review, edited: Case, today: float) -> None:
    if changes(review.case, edited):
        review.revise([*review.versions, edited])
        review.today, review.asked_days = today, (*review.asked_days, today)
        st.rerun()
