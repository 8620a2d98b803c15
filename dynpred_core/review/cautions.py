"""Reasons to read one patient's risk with care."""

from collections.abc import Iterator

import numpy as np

from dynpred_core.cohort.clock import moment
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.units import convert, rough_duration
from dynpred_core.cohort.wording import listing, number
from dynpred_core.models.contract import AnyModel
from dynpred_core.review.case import Case
from dynpred_core.review.risks import Forecaster
from dynpred_core.review.wording import name_of

STALE_GAPS = 2.0  # a value is stale after this many of the cohort's median gaps between values
ZERO_RISK = (
    "A risk of exactly zero means that no training patient had the event in that very window. "
    "It is not a sign of safety: look further ahead, or use another model."
)


def usual_gaps(cohort: Cohort) -> dict[str, float]:
    """The median time between two measurements, for the markers that are measured repeatedly."""
    gaps = {}
    for name in cohort.markers:
        records = cohort.marker_records(name)
        between = np.diff(records.time)[np.diff(records.owner) == 0]
        if len(between):
            gaps[name] = float(np.median(between))
    return gaps


def cautions(forecaster: Forecaster, case: Case, today: float, gaps: dict[str, float]) -> list[str]:
    """One sentence for each flag. `gaps` are the cohort's `usual_gaps`."""
    gaps = _training_gaps(forecaster.model, case.cohort) | gaps
    case = case.until(case.entry if forecaster.model.about.markers_at_entry else today)
    return [
        *forecaster.model.training.notes,
        *_outside_range(forecaster, case, today),
        *_filled_in(forecaster, case),
        *_old_or_absent(forecaster, case, today, gaps),
        *_thin_follow_up(forecaster, case.cohort, today),
        *_empty_window(forecaster, case, today),
    ]


def _training_gaps(model: AnyModel, cohort: Cohort) -> dict[str, float]:
    inputs = model.training.profile.inputs if model.training.profile else {}
    return {
        key.removeprefix("marker "): convert(each.gap, model.design.time_unit, cohort.time_unit)
        for key, each in inputs.items()
        if each.gap
    }


def _outside_range(forecaster: Forecaster, case: Case, today: float) -> Iterator[str]:
    flags = forecaster.model.flags(case.alone(), today).drop_duplicates("label", keep="last")
    for flag in flags.to_dict("records"):
        value, lowest, highest = (number(flag[key]) for key in ("value", "lowest", "highest"))
        yield (
            f"{flag['label']} of {value} is outside the range that the model learnt from "
            f"({lowest} to {highest}), so this risk is an extrapolation."
        )


def _filled_in(forecaster: Forecaster, case: Case) -> Iterator[str]:
    unknown = [c for c in forecaster.model.design.covariates if np.isnan(case.covariate(c.name))]
    learnt = {each.name: name_of(case, each.name) for each in unknown if each.flags_missing}
    filled = {
        each.name: f"{name_of(case, each.name)} as "
        + (each.levels[int(each.fill)] if each.levels else number(each.fill))
        for each in unknown
        if each.name not in learnt
    }
    if filled:
        yield f"Unknown, and taken as typical: {listing([*filled.values()])}."
    if learnt:
        yield (
            f"Unknown: {listing([*learnt.values()])}. The risk follows the training patients who "
            "lacked it too, and may mislead if it is missing here for another reason."
        )


def _old_or_absent(
    forecaster: Forecaster, case: Case, today: float, gaps: dict[str, float]
) -> Iterator[str]:
    absent, stale = [], dict[str, list[str]]()
    at_entry = forecaster.model.about.markers_at_entry
    for name in forecaster.markers(case.cohort):
        times = case.series(name)[0]
        if not len(times):
            absent.append(name_of(case, name))
        elif today - times[-1] > STALE_GAPS * gaps.get(name, np.inf) and not at_entry:
            age = rough_duration(today - times[-1], case.cohort.time_unit)
            stale.setdefault(age, []).append(name_of(case, name))
    for age, names in stale.items():
        yield f"Last measured {age} ago, over twice the usual gap: {listing(names)}."
    if absent:
        yield f"Not measured {'at entry' if at_entry else 'so far'}: {listing(absent)}."


def _thin_follow_up(forecaster: Forecaster, cohort: Cohort, today: float) -> Iterator[str]:
    model, unit = forecaster.model, cohort.time_unit
    thin_from = convert(model.training.thin_from, model.design.time_unit, unit)
    if today + forecaster.window > thin_from:
        yield (
            f"Few training patients were followed past {moment(thin_from, cohort)}, so the "
            "end of this window rests on thin evidence."
        )


def _empty_window(forecaster: Forecaster, case: Case, today: float) -> Iterator[str]:
    """A Cox-type baseline rises only at training events, so between two it is flat for everyone."""
    covered = forecaster.covers(case.cohort, np.array([today]))[0]
    if covered and forecaster.model.design.causes and forecaster.risks([case], today)[0] == 0:
        yield ZERO_RISK
