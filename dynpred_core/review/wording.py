"""Values, risks and edits in words, for the page and the printed summary alike."""

import numpy as np

from dynpred_core.cohort.units import duration
from dynpred_core.review.case import Case


def number(value: float) -> str:
    """Four significant figures at most, and never an exponent for a clinical value."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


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
    return duration(time, unit) if time > 0 else "entry"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def listing(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
