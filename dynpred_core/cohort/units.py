"""Units of time."""

from dynpred_core.cohort.wording import number
from dynpred_core.errors import DataError

DAYS_IN = {
    "minutes": 1 / 1440,
    "hours": 1 / 24,
    "days": 1.0,
    "weeks": 7.0,
    "months": 365.25 / 12,
    "years": 365.25,
}


def known_unit(unit: str) -> str:
    """The standard spelling of a unit: "Day" is "days"."""
    plural = unit.strip().lower().removesuffix("s") + "s"
    if plural not in DAYS_IN:
        raise DataError(f"The time unit '{unit}' is not known. Choose from: {', '.join(DAYS_IN)}.")
    return plural


def convert(time: float, source: str, target: str) -> float:
    return time if source == target else time * DAYS_IN[source] / DAYS_IN[target]


def duration(time: float, unit: str) -> str:
    """A time in words: "1 year", "2.5 years", "1,460 days"."""
    length = number(time)
    return f"{length} {unit.removesuffix('s') if length == '1' else unit}"


def at_time(time: float, unit: str, age_clock: bool = False) -> str:
    """A time on a cohort's clock, to follow "at" or "from": "2.5 years", "age 72"."""
    words = duration(time, unit)
    return f"age {words.removesuffix(' years')}" if age_clock else words


def rough_duration(time: float, unit: str) -> str:
    """An observed time as one would say it: "0.9 years", "5.0 years", "46 days".

    Whole numbers and quarters are kept. Windows and limits always take `duration`.
    """
    if time < 0.095:
        return duration(float(f"{time:.1g}"), unit)
    if time >= 20:
        return duration(round(time), unit)
    return duration(time, unit) if round(4 * time, 9) % 1 == 0 else f"{time:.1f} {unit}"
