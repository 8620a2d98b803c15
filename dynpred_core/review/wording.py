"""Values, risks and edits in words, for the page and the printed summary alike."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dynpred_core.cohort.clock import moment, time_axis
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


def day_labels(case: Case, days: Sequence[float], marked: bool = True) -> dict[float, str]:
    """A time that reads as no other's for each day, `marked` with what happened on it."""
    marks = dict.fromkeys(case.visit_times, "visit")
    for time, type in zip(case.event_times, case.event_types, strict=True):
        marks[time] = event_name(case, type).lower()
    marks |= {case.entry: "entry" * (case.entry > 0)}
    names = [moment(day, case.cohort) for day in days]
    for decimals in (2, 3, 6, 17):
        plain = pd.Index(names).str.replace(r"\.0+\b|(\.\d*?)0+\b|s\b", r"\1", regex=True)
        finer = [moment(day, case.cohort, decimals) for day in days]
        names = np.where(
            plain.duplicated(keep=False), finer, names
        ).tolist()  # "1 year", "1.0 years"
    endings = (f" · {marks[day]}" if marked and marks.get(day) else "" for day in days)
    return {day: name + end for day, name, end in zip(days, names, endings, strict=True)}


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
    shown = [
        at for at, each in enumerate(np.isnan(case.values.T)) if not (measured_only and each.all())
    ]
    markers = [cohort.markers[at] for at in shown]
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
        [number(float(time), 4), *cells] for time, cells in zip(times, visits + events, strict=True)
    ]
    columns = [time_axis(cohort), "Contact", *map(cohort.description.label, markers)]
    return pd.DataFrame([rows[at] for at in np.argsort(-times, kind="stable")], columns=columns)
