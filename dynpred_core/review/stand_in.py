"""A model on its own: a cohort with its columns and nobody real, and what training showed."""

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, just_after
from dynpred_core.cohort.cohort import Cohort, Description
from dynpred_core.cohort.units import convert
from dynpred_core.evaluation.plan import round_time
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.design.columns import Column
from dynpred_core.review.risks import Forecaster
from dynpred_core.review.typical import as_in_training

POINTS_A_WINDOW, WINDOWS = 48, 1.25


def stand_in(model: AnyModel) -> Cohort:
    """For `Case.new`. Its two blank rows span the training follow-up, and are never shown."""
    design, training = model.design, model.training
    late = training.profile.late_entry if training.profile else False
    entry = np.array([design.start, max(1 - design.longest, 0.5 * late)]) * design.time_scale
    time = np.array([min(design.start + design.longest, 1), 1]) * design.time_scale

    def blank(columns: tuple[Column, ...], rows: int) -> dict[str, "pd.Series[float]"]:
        return {
            each.name: pd.Series(np.full(rows, np.nan)).astype(
                pd.CategoricalDtype(list(each.levels)) if each.levels else float
            )
            for each in columns
        }

    patients = pd.DataFrame({"id": [0, 1], "time": time, "status": 0})
    patients = patients.assign(**{"entry": entry} if entry.any() else {})
    patients = patients.assign(**blank(design.covariates, 2))
    events = patients[["id", "time"]].iloc[:0]
    visits = events.assign(**blank((*design.markers, *design.varying), 0))
    if types := design.event_types or _types_in_training(model):
        events = events.assign(type=pd.Categorical([], list(dict.fromkeys(types))))
    description = Description(
        title=training.title,
        causes=design.causes,
        recurrent_event=design.recurrent_event,
        simulated=training.simulated,
        age_clock=design.age_clock,
        censored_causes=training.censored_causes,
        ending_types=design.ending_types,
    )
    return as_in_training(model, Cohort(patients, visits, events, design.time_unit, description))


def usual_window(model: AnyModel, unit: str) -> float:
    """The one that the model was set up for, or else a round time that it reaches."""
    design = model.design
    if window := getattr(model.options, "window", None):
        return convert(window, design.time_unit, unit)
    usual = convert(design.window(None) * design.time_scale, design.time_unit, unit)
    rounded = round_time(usual, unit)
    return (
        rounded if rounded <= usual or not model.about.has_grid else round_time(usual / 1.5, unit)
    )


def training_curve(forecaster: Forecaster, cohort: Cohort, today: float) -> pd.DataFrame:
    """As `cohort_curve`, for the training patients. Empty where the model does not record it."""
    model, nothing = forecaster.model, pd.DataFrame(columns=["time", "risk"], dtype=float)
    if (profile := model.training.profile) is None:
        return nothing
    known = np.array(profile.times) * convert(1.0, model.design.time_unit, cohort.time_unit)
    time = today + forecaster.window * np.arange(POINTS_A_WINDOW * WINDOWS + 1) / POINTS_A_WINDOW
    time = time[time <= just_after(known[-1])]
    if today < known[0] or not len(time):
        return nothing

    def risk(cause: int | None) -> Floats:
        risks = [each for code, each in profile.risks.items() if cause in (None, code)]
        return np.asarray(np.interp(time, known, np.sum(risks, axis=0)))

    event_free, since = 1 - risk(None)[0], risk(forecaster.cause) - risk(forecaster.cause)[0]
    return (
        pd.DataFrame({"time": time, "risk": since / event_free}) if event_free > 0.05 else nothing
    )


def _types_in_training(model: AnyModel) -> tuple[str, ...]:
    typical = model.training.typical
    return tuple(filter(None, typical.events)) if typical and model.design.uses_events else ()
