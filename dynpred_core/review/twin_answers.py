"""Plain questions about a patient's futures. Each answer has its bootstrap interval."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats
from dynpred_core.errors import DataError
from dynpred_core.models.contract import AnyModel
from dynpred_core.review.case import Case
from dynpred_core.review.risks import Forecaster
from dynpred_core.review.twins import FEWEST_TWINS, STEPS, TwinMaker, Twins, simulate_twins

PATH_DRAWS, PATH_STEPS = 15_000, 24
VISIT_DRAWS = 30_000
COUNT_DRAWS = 100_000  # counts scatter widely, and need no times between
MEDIAN_STEPS = 100
COUNTS = ("None", "1", "2", "3 or more")


@dataclass(frozen=True)
class Answer:
    estimate: float
    lower: float = np.nan  # NaN until the model is bootstrapped
    upper: float = np.nan


def chance_of_event(
    model: AnyModel, case: Case, today: float, by: float, cause: int | None = None
) -> Answer:
    """From the curve that the twins are drawn from, so it has no simulation error."""
    return Answer(*_curve(model, case, today, np.array([by - today]), cause)[0, 1:])


def median_event_free(model: AnyModel, case: Case, today: float) -> Answer:
    """The time from today by which half the futures have an event; ∞ past the model's reach."""
    room = TwinMaker(model).reach(case.cohort, today) - today
    ahead = room * np.linspace(0, 1, MEDIAN_STEPS + 1) ** 2
    _, risk, lower, upper = _curve(model, case, today, ahead, None).T

    def halfway(curve: Floats) -> float:
        if np.isnan(curve[0]):
            return np.nan
        return float(np.interp(0.5, curve, ahead, right=np.inf))

    return Answer(halfway(risk), halfway(upper), halfway(lower))


def chance_of_passing(
    maker: TwinMaker, case: Case, today: float, by: float, marker: str, level: float, above: bool
) -> Answer:
    """That the underlying path is at or past a level at some time before the event and `by`.

    Measurement noise is left out: with it, the chance would grow with every extra visit.
    """
    _check_path(maker, marker)
    values = _question_twins(maker, case, today, by, PATH_DRAWS, PATH_STEPS).paths(marker)[1]
    passed = values.max(1) >= level if above else values.min(1) <= level
    return _mean_of(passed * 1.0, maker.replicates)


def chance_measured(
    maker: TwinMaker, case: Case, today: float, when: float, marker: str, level: float, above: bool
) -> Answer:
    """That a measurement at one visit is at or past a level, if there is no event before it."""
    _check_path(maker, marker)
    twins = _question_twins(maker, case, today, when, VISIT_DRAWS, 1, noise=True)
    values, seen = twins.markers[marker][:, -1], twins.event_free[:, -1]
    if seen.sum() < FEWEST_TWINS:
        raise DataError("Too few futures are event-free by then. Ask about an earlier time.")
    passed = values >= level if above else values <= level
    share = passed[seen].mean()
    found = _mean_of(share + (passed - share) * seen / seen.mean(), maker.replicates)
    return Answer(*np.clip([found.estimate, found.lower, found.upper], 0, 1))


def _check_path(maker: TwinMaker, marker: str) -> None:
    if marker not in [each.name for each in maker.markers]:
        raise DataError(f"These twins have no path for '{marker}'. Fit a backward model with it.")


def expected_events(model: AnyModel, case: Case, today: float, by: float) -> Answer:
    """The mean number of recurrent events until `by`, or until the outcome if that comes first."""
    maker = TwinMaker(model)
    events = _question_twins(maker, case, today, by, COUNT_DRAWS, 1).events
    if events is None:
        raise DataError(f"{model.about.title} does not simulate repeat events.")
    return _mean_of(events[:, -1] * 1.0, maker.replicates)


def outcome_shares(model: AnyModel, case: Case, today: float, until: float) -> pd.DataFrame:
    """By time, the chance of being event-free (column 0) and of each status code so far."""
    times = np.linspace(today, until, 2 * STEPS + 1)
    found = model.predict(case.alone(), today, times, bands=False).set_index("time")
    pooled = dict.fromkeys(TwinMaker(model).outcomes, "risk")
    columns = {0: "survival"} | ({code: f"risk_{code}" for code in model.causes} or pooled)
    return pd.DataFrame({code: found[name] for code, name in columns.items()})


def count_shares(twins: Twins) -> pd.DataFrame:
    """By time, the share of all the twins with each count of recurrent events since today."""
    counts = np.minimum(0 if twins.events is None else twins.events, len(COUNTS) - 1)
    shares = {name: (counts == at).mean(0) for at, name in enumerate(COUNTS)}
    return pd.DataFrame(shares, index=pd.Index(twins.times, name="time"))


def _curve(model: AnyModel, case: Case, today: float, ahead: Floats, cause: int | None) -> Floats:
    """Rows of time, risk, lower and upper."""
    alone, forecaster = case.alone(), Forecaster(model, float(ahead[-1]), cause)
    table = forecaster.table(alone, alone.ids, np.array([today]), bands=True, ahead=ahead)
    return table.drop(columns="flagged").to_numpy(dtype=float)


def _question_twins(
    maker: TwinMaker,
    case: Case,
    today: float,
    by: float,
    draws: int,
    steps: int,
    noise: bool = False,
) -> Twins:
    """As many draws from each replicate."""
    if not by > today:
        raise DataError("Ask about a time after today.")
    groups = max(maker.replicates, 1)
    return simulate_twins(maker, case, today, by, noise, None, draws // groups * groups, steps)


def _mean_of(values: Floats, replicates: int) -> Answer:
    """The mean over the draws, and the percentile interval of the replicates' own means.

    Those means also scatter by chance, which is no uncertainty of the fit. So they are drawn in
    until that variance is gone, less its standard error: the interval errs on the wide side.
    """
    estimate = float(values.mean())
    if replicates < 2:
        return Answer(estimate)
    groups = values.reshape(-1, replicates)
    means, by_chance = groups.mean(0), groups.var(0, ddof=1).mean() / len(groups)
    left = max(means.var(ddof=1) - by_chance, 0) + by_chance * np.sqrt(2 / (replicates - 1))
    kept = min(np.sqrt(left / means.var(ddof=1)), 1) if np.ptp(means) else 0.0
    lower, upper = estimate + kept * (np.quantile(means, [0.025, 0.975]) - estimate)
    return Answer(estimate, min(lower, estimate), max(upper, estimate))
