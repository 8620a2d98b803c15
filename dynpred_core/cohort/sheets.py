"""A cohort as the sheets of a workbook that reads back as that cohort."""

import pandas as pd

from dynpred_core.cohort.cohort import Cohort, levels_of

LEVELS_HEADER = ("column", "levels in order")


def as_sheets(cohort: Cohort) -> dict[str, pd.DataFrame]:
    """Headings state the unit, and one more sheet lists each category's levels."""
    time = f"time ({cohort.time_unit})"
    end = f"age at exit ({cohort.time_unit})" if cohort.description.age_clock else time
    columns = (each for table in (cohort.patients, cohort.visits) for each in table.items())
    levels = [(name, level) for name, column in columns for level in levels_of(column)]
    return {
        "patients": cohort.patients.rename(columns={"time": end}),
        "visits": cohort.visits.rename(columns={"time": time}),
        "events": cohort.events.rename(columns={"time": time}),
        "levels": pd.DataFrame(levels, columns=list(LEVELS_HEADER)),
    }
