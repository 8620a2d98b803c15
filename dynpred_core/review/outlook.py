"""One patient's risk today, the curve ahead, and the risk as it stood on earlier days."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dynpred_core.arrays import just_after
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.numerics.censoring import LifeTable
from dynpred_core.review.case import Case
from dynpred_core.review.contacts import just_before
from dynpred_core.review.risks import Forecaster

POINTS_A_WINDOW = 24
WINDOWS_DRAWN = 1.25
EVEN_DAYS = 30  # in a line of risk over time, beside the patient's own
FEWEST_PEERS = 10  # the cohort's curve ends when fewer are still followed


@dataclass(frozen=True)
class Risk:
    estimate: float
    lower: float  # NaN until the model is bootstrapped
    upper: float


@dataclass(frozen=True, eq=False)
class Outlook:
    forecaster: Forecaster
    case: Case  # as it stood today
    today: float
    curve: pd.DataFrame  # time, risk, lower, upper; as far as the model reaches, perhaps nowhere
    risk: Risk | None  # None unless the model reaches the end of the whole window

    @property
    def horizon(self) -> float:
        return self.today + self.forecaster.window


def outlook(forecaster: Forecaster, case: Case, today: float, bands: bool = True) -> Outlook:
    case, start = case.until(today), np.array([today], dtype=float)
    room = forecaster.model.reach(case.cohort, start)[0] - today
    if not room > 0:
        nowhere = pd.DataFrame(columns=["time", "risk", "lower", "upper"], dtype=float)
        return Outlook(forecaster, case, today, nowhere, None)
    covered = forecaster.covers(case.cohort, start)[0]
    shares = np.arange(POINTS_A_WINDOW * WINDOWS_DRAWN + 1) / POINTS_A_WINDOW
    ahead = np.minimum(forecaster.window * shares, max(room, forecaster.window * covered))
    alone = case.alone()
    curve = forecaster.table(alone, alone.ids, start, bands=bands, ahead=ahead)
    curve = curve.drop(columns="flagged")
    risk = Risk(*curve.iloc[POINTS_A_WINDOW, 1:]) if covered else None
    return Outlook(forecaster, case, today, curve, risk)


def risk_over_time(forecaster: Forecaster, case: Case, days: Sequence[float]) -> pd.DataFrame:
    """The window's risk on these days and between them: time, risk (NaN out of reach).

    The moment before each visit and event is there too, so that a line steps at the news.
    """
    contacts = case.contacts[case.contacts <= just_after(max(days))]
    alone = case.alone()
    even = np.linspace(alone.follow_up.entry[0], max(days), EVEN_DAYS)
    time = np.unique(np.concatenate([days, contacts, just_before(contacts), even]))
    time = time[time >= even[0]]
    risk, covered = np.full(len(time), np.nan), forecaster.covers(case.cohort, time)
    if covered.any():
        ids = np.zeros(covered.sum(), dtype=int)
        risk[covered] = forecaster.table(alone, ids, time[covered], bands=False)["risk"]
    return pd.DataFrame({"time": time, "risk": risk})


def cohort_curve(cohort: Cohort, today: float, window: float, cause: int | None) -> pd.DataFrame:
    """The observed risk of those at risk today (Aalen–Johansen): time, risk.

    Empty if the cohort records no outcomes, as a list of current patients does not.
    """
    peers = cohort.follow_up.take(cohort.follow_up.at_risk(today))
    ends = np.sort(peers.exit)
    if len(ends) < FEWEST_PEERS or not cohort.status.any():
        return pd.DataFrame(columns=["time", "risk"], dtype=float)
    time = today + window * np.arange(2 * POINTS_A_WINDOW * WINDOWS_DRAWN + 1) / POINTS_A_WINDOW / 2
    time = time[time <= just_after(ends[-FEWEST_PEERS])]
    risk = LifeTable.of(peers.exit, peers.cause, peers.weight).incidence(time, cause)
    return pd.DataFrame({"time": time, "risk": risk})


def risk_at(curve: pd.DataFrame, time: float) -> float:
    """A table's risk at one of its times; NaN if it does not have that time."""
    found = curve["risk"].to_numpy()[np.isclose(curve["time"], time, rtol=1e-9, atol=0)]
    return float(found[-1]) if len(found) else np.nan
