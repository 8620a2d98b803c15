"""Values, risks and edits in words, for the page and the printed summary alike."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dynpred_core.cohort.units import rough_duration
from dynpred_core.cohort.wording import number, sentence
from dynpred_core.review.case import Case


def value_in_words(case: Case, column: str, value: float, *, unit: bool = True) -> str:
    if np.isnan(value):
        return "unknown"
    if levels := case.levels(column):
        return levels[int(value)]
    suffix = case.cohort.description.units.get(column, "") if unit else ""
    return f"{number(value)} {suffix}".strip()


def change_in_words(case: Case, column: str, old: float, new: float) -> str:
    after = value_in_words(case, column, new)
    if old == new:
        return f"still {after}"
    return f"{value_in_words(case, column, old, unit=False)} → {after}"


def name_of(case: Case, column: str) -> str:
    return case.cohort.description.label(column, unit=False)


def event_name(case: Case, type: int = -1) -> str:
    """The name of one type of recurrent event, or of any, to start a line."""
    cohort = case.cohort
    return sentence(cohort.event_types[type] if type >= 0 else cohort.description.recurrent_event)


def moment(time: float, unit: str) -> str:
    """A time on the cohort's clock: "entry", "2.5 years"."""
    return rough_duration(time, unit) if time > 0 else "entry"


def day_labels(case: Case, days: Sequence[float], marked: bool = True) -> dict[float, str]:
    """A name of its own for each day, `marked` with what happened on it."""
    unit = case.cohort.time_unit
    marks = dict.fromkeys(case.visit_times, "visit")
    for time, type in zip(case.event_times, case.event_types, strict=True):
        marks[time] = event_name(case, type).lower()
    endings = [f" · {marks[day]}" if marked and day and day in marks else "" for day in days]
    names = [moment(day, unit) + end for day, end in zip(days, endings, strict=True)]
    for places in (2, 3, 6, 17):
        finer = [f"{day:.{places}f} {unit}{end}" for day, end in zip(days, endings, strict=True)]
        names = np.where(pd.Index(names).duplicated(keep=False), finer, names).tolist()
    return dict(zip(days, names, strict=True))


def baseline_in_words(case: Case, most: int) -> str:
    """The first few covariates that are known."""
    known = zip(case.cohort.covariates, case.covariates, strict=True)
    words = [
        f"{name_of(case, name)}: {value_in_words(case, name, value)}"
        for name, value in known
        if not np.isnan(value)
    ]
    return " · ".join(words[:most])


def record_table(case: Case, measured_only: bool = False) -> pd.DataFrame:
    """The visits and events as text, latest first."""
    cohort = case.cohort
    shown = ~np.isnan(case.values).all(axis=0) | (not measured_only)
    markers = [name for name, kept in zip(cohort.markers, shown, strict=True) if kept]
    visits = [
        ["Visit"]
        + [
            "" if np.isnan(value) else value_in_words(case, name, value, unit=False)
            for name, value in zip(markers, row, strict=True)
        ]
        for row in case.values[:, shown]
    ]
    events = [[event_name(case, type)] + [""] * len(markers) for type in case.event_types]
    times = np.append(case.visit_times, case.event_times)
    rows = [
        [number(float(time)), *cells] for time, cells in zip(times, visits + events, strict=True)
    ]
    columns = [f"Time ({cohort.time_unit})", "Contact", *map(cohort.description.label, markers)]
    return pd.DataFrame([rows[at] for at in np.argsort(-times, kind="stable")], columns=columns)
