"""Times on a cohort's clock, in words. The clock may be age, and may start before entry."""

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.units import rough_duration


def origin(cohort: Cohort) -> str:
    if cohort.description.age_clock:
        return "birth"
    return "time 0" if cohort.follow_up.enters_late else "entry"


def time_axis(cohort: Cohort) -> str:
    if cohort.description.age_clock:
        return f"Age ({cohort.time_unit})"
    return f"{cohort.time_unit.capitalize()} since {origin(cohort)}"


def moment(time: float, cohort: Cohort, decimals: int | None = None) -> str:
    """To follow "at": "entry", "2.5 years", "age 72.4", "30 minutes before entry"."""
    unit, is_age = cohort.time_unit, cohort.description.age_clock
    if time == 0:
        return origin(cohort)
    if decimals is None and is_age and unit == "years" and time >= 20 and time % 1:
        decimals = 1  # nobody is 73 at 72.6
    span = f"{abs(time):,.{decimals}f} {unit}" if decimals else rough_duration(abs(time), unit)
    if time < 0:
        return f"{span} before {origin(cohort)}"
    return f"age {span.removesuffix(' years')}" if is_age else span
