"""What the list is ranked by: the outcome, or the next event of one type."""

import streamlit as st

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError
from dynpred_core.review.ahead import by_next_event
from dynpred_core.review.risks import Forecaster
from dynpred_core.ui.patient.state import memo
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import remembered

OUTCOME = "The outcome"


def event_picker(chosen: str) -> tuple[str, str | None]:
    """The model that ranks, and the event if one was picked. Events need a model with states."""
    models = current().models
    name = next((each for each in (chosen, *models) if models[each].about.states), None)
    offered: dict[str, tuple[str, str | None]] = {}
    if models[chosen].design.causes:
        offered[OUTCOME] = chosen, None
    if name:
        offered |= {f"Next {each.label}": (name, each.label) for each in models[name].design.events}
    if not offered:
        raise DataError("To rank by the next event, fit the multi-state model on the Models page.")
    first = next(iter(offered))
    if len(offered) == 1:
        return offered[first]
    return offered[st.selectbox("Rank by", offered, **remembered(f"rank-by-{[*offered]}", first))]


def ranking(
    name: str, event: str | None, patients: Cohort, window: float
) -> tuple[Forecaster, Cohort]:
    """What scores the patients, and those whom it is for."""
    workspace, model = current(), current().models[name]
    if event is None:
        assert workspace.cohort is not None
        return Forecaster.of(model, workspace.cohort, window, workspace.cause), patients
    forecaster, able = memo(by_next_event, model, patients, window, event)
    if gone := (patients.status == 0).sum() - (able.status == 0).sum():
        st.caption(f"Those who have already had it ({gone:,}) are not listed.")
    return forecaster, able
