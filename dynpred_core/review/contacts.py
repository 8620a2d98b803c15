"""Which earlier day a risk is compared with."""

import numpy as np

from dynpred_core.arrays import SAME_MOMENT, Floats, Ints, just_after
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.history import Records


def just_before(time: Floats) -> Floats:
    """The last moment whose history leaves out what happened at `time`."""
    return time - 100 * SAME_MOMENT * np.abs(time)


def latest_contact(cohort: Cohort, rows: Ints, today: Floats) -> Floats:
    """The time of the last visit or event up to today; entry, if there is none since."""
    visit, event = _last_visit_and_event(cohort, rows, today)
    latest = np.fmax(visit, event)
    return np.where(np.isnan(latest), cohort.follow_up.entry[rows], latest)


def previous_visit(cohort: Cohort, rows: Ints, today: Floats) -> Floats:
    """The visit before the latest contact, so that a comparison always holds the latest news.

    Without such a visit, the event before it stands in, and then entry. No risk is known
    before entry, so an earlier visit counts as entry too. NaN when today is entry.
    """
    news = latest_contact(cohort, rows, today)
    visit, event = _last_visit_and_event(cohort, rows, just_before(news))
    entry = cohort.follow_up.entry[rows]
    previous = np.fmax(np.where(np.isnan(visit), event, visit), entry)
    return np.where(today > just_after(entry), previous, np.nan)


def _last_visit_and_event(cohort: Cohort, rows: Ints, today: Floats) -> tuple[Floats, Floats]:
    times = cohort.visits["time"].to_numpy()
    visits = Records(np.bincount(cohort.visit_owner, minlength=len(cohort)), times, times)
    visits, events = visits.until(rows, today), cohort.event_records().until(rows, today)
    return visits.last(visits.time, np.nan), events.last(events.time, np.nan)
