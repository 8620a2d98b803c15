"""A patient's outlook on each day of the slider, found before the slider gets there."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from dynpred_core.review.case import Case
from dynpred_core.review.outlook import Outlook, outlook
from dynpred_core.review.risks import Forecaster
from dynpred_core.ui import spare_time
from dynpred_core.ui.patient.pickers import days_of
from dynpred_core.ui.patient.state import Review, memo
from dynpred_core.ui.visitors import current

MOST_PREPARED = 60  # days


def outlook_on(forecaster: Forecaster, case: Case, today: float) -> Outlook:
    return memo(_by_day, forecaster, case)(today)


def prepare_other_days(forecaster: Forecaster, review: Review, today: float) -> None:
    """The nearest come first, and the later of two. A running job has the better claim."""
    if current().jobs.running():
        return
    days, on = days_of(review), memo(_by_day, forecaster, review.case)
    steps = np.abs(np.arange(len(days)) - np.searchsorted(days, today) - 0.25)
    spare_time.offer(partial(on, float(day)) for day in days[np.argsort(steps)[:MOST_PREPARED]])


def _by_day(forecaster: Forecaster, case: Case) -> Callable[[float], Outlook]:
    """The model, the question and the record cannot change, so no entry can go stale."""
    return cache(partial(outlook, forecaster, case))
