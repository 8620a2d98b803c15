"""The days that can be "today" for a patient, and what really became of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.cohort.clock import moment
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.overview import round_step
from dynpred_core.review.case import Case

ROUND_DAYS = 45  # at most, over the cohort's longest follow-up


def day_step(cohort: Cohort) -> float:
    """The gap between the round times that are offered."""
    return round_step(float(cohort.follow_up.duration.max()), ROUND_DAYS)


def review_days(case: Case, id: Any | None, also: Sequence[float] = ()) -> Floats:
    """Entry, each visit and event since, round times and `also`, while the patient is event-free.

    The exact end of follow-up is not among them, since it would hint at the outcome. A patient
    who was typed in (no `id`) is taken to be event-free for the cohort's longest follow-up.
    """
    cohort = case.cohort
    step = day_step(cohort)
    end = min(case.entry + cohort.follow_up.duration.max(), cohort.time.max())
    even = np.round(step * np.arange(case.entry // step, end // step + 1), 12)
    days = case.contacts
    for more in (np.unique(np.array(also, dtype=float)), even):
        days = np.union1d(days, more[~np.isclose(more[:, None], days, rtol=1e-9, atol=0).any(1)])
    days = days[days >= case.entry]
    if id is not None:
        imagined = np.setdiff1d(case.contacts, Case.of(cohort, id).contacts).max(initial=-1)
        rows = cohort.rows_of([id]).repeat(len(days))
        days = days[cohort.follow_up.take(rows).at_risk(days) | (days <= imagined)]
    return days


def real_outcome(cohort: Cohort, id: Any) -> tuple[float, str]:
    """When the patient's follow-up ended, and how."""
    row = cohort.rows_of([id])[0]
    time, status = float(cohort.time[row]), int(cohort.status[row])
    how = cohort.description.outcome(status) if status else "event-free at last contact,"
    return time, f"{how} at {moment(time, cohort)}"
