"""Entry fields for a patient's values. Blank means unknown."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
import streamlit as st

from dynpred_core.cohort.clock import time_axis
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.models.contract import AnyModel
from dynpred_core.review.case import Case, Value
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import escape


def columns_read(models: Iterable[AnyModel], cohort: Cohort) -> tuple[list[str], list[str]]:
    """The cohort's covariates and markers that any of these models reads."""
    read = {
        column.name
        for each in (model.design for model in models)
        for column in (*each.covariates, *each.markers, *each.varying)
    }
    return [n for n in cohort.covariates if n in read], [n for n in cohort.markers if n in read]


def value_fields(
    case: Case, names: Sequence[str], value_of: Callable[[str], float], group: str, across: int
) -> dict[str, Value]:
    """A grid of fields. `group` makes their keys. Two across leave no room for ranges."""
    values: dict[str, Value] = {}
    for start in range(0, len(names), across):
        cells = st.columns(across, gap="xsmall", vertical_alignment="bottom")
        for cell, name in zip(cells, names[start : start + across], strict=False):
            with cell:
                values[name] = _field(
                    case, name, value_of(name), f"{group}-{len(values)}", across > 2
                )
    return values


def entry_field(cohort: Cohort, entry: float | None) -> float | None:
    """Only where patients enter late is there anything to ask."""
    if not cohort.follow_up.enters_late:
        return entry or 0.0
    label = escape(f"{time_axis(cohort)}, at entry")
    return st.number_input(label, min_value=0.0, value=entry, step=1.0, format="%.6g")


def _field(case: Case, name: str, value: float, widget_key: str, wide: bool) -> Value:
    label, known = escape(case.cohort.description.label(name)), not np.isnan(value)
    levels = case.levels(name)
    # A widget can be cleared only if its default is blank, so the value goes in through its state.
    if known and widget_key not in st.session_state:
        st.session_state[widget_key] = levels[int(value)] if levels else float(value)
    if levels:
        return st.selectbox(label, levels, index=None, key=widget_key, placeholder="unknown")
    step = 10.0 ** np.floor(np.log10(abs(value)) - 1) if known and value else 1.0
    blank = f"unknown{_training_range(name) * wide}"
    return st.number_input(
        label, value=None, step=float(step), format="%.6g", key=widget_key, placeholder=blank
    )


def _training_range(name: str) -> str:
    designs = (model.design for model in current().models.values())
    columns = (each for k in designs for each in (*k.covariates, *k.markers, *k.varying))
    return next((f" ({each.range_in_words()})" for each in columns if each.name == name), "")
