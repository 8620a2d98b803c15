"""Which earlier day a risk is compared with."""

import numpy as np

from dynpred_core.arrays import SAME_MOMENT, Floats, Ints
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.history import Records


def just_before(time: Floats) -> Floats:
    """The last moment whose history leaves out what happened at `time`."""
    return time * (1 - 100 * SAME_MOMENT)


def latest_contact(cohort: Cohort, rows: Ints, today: Floats) -> Floats:
    """The time of the last visit or event up to today; entry, if there is none."""
    visit, event = _last_visit_and_event(cohort, rows, today)
    return np.asarray(np.fmax(np.fmax(visit, event), 0.0))


def previous_visit(cohort: Cohort, rows: Ints, today: Floats) -> Floats:
    """The visit before the latest contact, so that a comparison always holds the latest news.

    Without such a visit, the event before it stands in, and then entry. NaN when today is entry.
    """
    news = latest_contact(cohort, rows, today)
    visit, event = _last_visit_and_event(cohort, rows, just_before(news))
    previous = np.where(np.isnan(visit), np.nan_to_num(event), visit)
    return np.where(today > 0, previous, np.nan)


def _last_visit_and_event(cohort: Cohort, rows: Ints, today: Floats) -> tuple[Floats, Floats]:
    times = cohort.visits["time"].to_numpy()
    visits = Records(np.bincount(cohort.visit_owner, minlength=len(cohort)), times, times)
    visits, events = visits.until(rows, today), cohort.event_records().until(rows, today)
    return visits.last(visits.time, np.nan), events.last(events.time, np.nan)
