"""Forms that change a record's visits, events and covariates: as a what-if, or for real."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import streamlit as st

from dynpred_core.arrays import Floats
from dynpred_core.cohort.clock import moment, time_axis
from dynpred_core.errors import DataError
from dynpred_core.models.contract import AnyModel
from dynpred_core.review.case import Case, Value
from dynpred_core.review.changes import changes, check_signs
from dynpred_core.review.days import day_step
from dynpred_core.review.wording import day_labels, event_name
from dynpred_core.ui.patient.fields import columns_read, entry_field, value_fields
from dynpred_core.ui.widgets import errors_shown, key


@dataclass(frozen=True)
class Editor:
    name: str  # makes the widgets' keys
    case: Case
    token: str  # new with each edit, so that no entry outlives its record
    models: Sequence[AnyModel]  # what none of them reads is not offered
    today: float
    button: str
    store: Callable[[Case, float], None]  # is given the edited record, and the day to show
    real: bool = False  # a record that is being typed starts at a new visit, and its entry can move

    def show(self) -> None:
        covariates, markers = columns_read(self.models, self.case.cohort)
        forms: dict[str, Callable[[], None]] = {}
        if markers:
            forms["Visit"] = lambda: self._visit_form(markers)
        if any(model.design.uses_events for model in self.models):
            forms["Event"] = self._event_form
        if covariates or (self.real and self.case.cohort.follow_up.enters_late):
            forms["Baseline"] = lambda: self._baseline_form(covariates)
        if not forms:
            st.caption("This model reads nothing of the record. Choose another to try a change.")
            return
        chosen = st.segmented_control(
            "What to change",
            list(forms),
            default=next(iter(forms)),
            required=True,
            key=key(f"{self.name}-{'-'.join(forms)}"),
            label_visibility="collapsed",
            width="stretch",
        )
        with errors_shown():
            forms[str(chosen)]()

    def _visit_form(self, markers: list[str]) -> None:
        case, today = self.case, self.today
        labels = day_labels(case, tuple(case.visit_times), marked=False)
        times = {"A new visit": None} | {f"Visit at {name}": day for day, name in labels.items()}
        first = [*times.values()].index(today) if today in labels and not self.real else 0
        group = f"{self.name}-visit-{self.token}-{today:g}"
        chosen = st.selectbox("Visit", [*times], first, key=group, label_visibility="collapsed")
        time = times[chosen]
        group, then = f"{group}-{time}", case.keeping(case.visit_times == time, slice(None))
        with st.form(f"form-{group}", border=False):
            when = self._time_field(self._free_day(case.visit_times) if time is None else time)
            with st.container(height=250 if len(markers) > 6 else "content", border=False):
                values = value_fields(case, markers, then.latest, group, 2)
            applied, removed = self._buttons("visit", time is not None)
        if applied:
            self._apply(_with_visit(case, time, when, values), when)
        if removed and time is not None:
            self._apply(case.without_visit(time))

    def _event_form(self) -> None:
        case, cohort = self.case, self.case.cohort
        events = zip(case.event_times, case.event_types, strict=True)
        names = [
            f"{count}. {event_name(case, type)} at {moment(time, cohort)}"
            for count, (time, type) in enumerate(events, 1)
        ]
        group = f"{self.name}-event-{self.token}"
        offered = [f"A new {cohort.description.recurrent_event}", *names]
        chosen = st.selectbox("Event", offered, key=group, label_visibility="collapsed")
        at = offered.index(chosen) - 1
        others = case.keeping(slice(None), np.arange(len(names)) != at)
        with st.form(f"form-{group}-{at}-{self.today:g}", border=False):
            taken = np.append(case.entry, case.event_times)
            when = self._time_field(case.event_times[at] if at >= 0 else self._free_day(taken))
            type = None
            if cohort.event_types:
                own = int(case.event_types[at]) if at >= 0 else -1
                first = own if own >= 0 else 0 if len(cohort.event_types) == 1 else None
                type = st.selectbox("Type", cohort.event_types, first, placeholder="Choose")
            applied, removed = self._buttons("event", at >= 0)
        if applied:
            self._apply(others.with_event(when, type), when)
        if removed:
            self._apply(others)

    def _baseline_form(self, covariates: list[str]) -> None:
        case, group = self.case, f"{self.name}-baseline-{self.token}"
        with st.form(f"form-{group}", border=False):
            entry = entry_field(case.cohort, case.entry) if self.real else case.entry
            with st.container(height=290 if len(covariates) > 8 else "content", border=False):
                values = value_fields(case, covariates, case.covariate, group, 2)
            applied, _ = self._buttons("", False)
        if applied:
            self._apply(case.with_covariates(values).with_entry(entry or 0))

    def _buttons(self, what: str, removable: bool) -> tuple[bool, bool]:
        with st.container(horizontal=True):
            applied = st.form_submit_button(self.button, type="primary")
            return applied, removable and st.form_submit_button(f"Remove {what}")

    def _time_field(self, time: float) -> float:
        cohort = self.case.cohort
        clock, is_age = time_axis(cohort).lower(), cohort.description.age_clock
        label = f"At {clock}" if is_age else f"At ({clock})"
        return st.number_input(label, value=float(time), step=1.0, format="%.6g")

    def _free_day(self, taken: Floats) -> float:
        """Today, or if that is taken, the first round time after it that is not."""
        step, day = day_step(self.case.cohort), self.today
        while np.isclose(taken, day).any():
            day = round((np.floor(day / step + 1e-6) + 1) * step, 12)
        return day

    def _apply(self, edited: Case, when: float = -np.inf) -> None:
        if not changes(self.case, edited):
            raise DataError("That changes nothing. Type a value first.")
        check_signs(self.case, edited, self.models)
        self.store(edited, max(self.today, when))
        st.rerun()


def _with_visit(case: Case, old: float | None, new: float, values: dict[str, Value]) -> Case:
    if old is None:
        return case.with_new_visit(new, values)
    return case.with_visit(old, values).with_visit_moved(old, new)
