"""A cohort's observed curves and their comparison, with late entry and sampling weights.

lifelines takes a second to import, so that is done where it is used. It reads weights as repeated
rows, so for sampled patients the variances come from each patient's influence.
"""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from dynpred_core.arrays import Z95, Bools, Floats, Ints, just_after
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.follow_up import FollowUp

CURVE_POINTS = 400


def is_sampled(follow_up: FollowUp) -> bool:
    return bool((follow_up.weight != 1).any())


def survival_table(cohort: Cohort, groups: dict[str, Bools]) -> pd.DataFrame:
    """Kaplan–Meier curves with log-log intervals, and Aalen–Johansen risks by cause.

    With late entry a curve is of those event-free at its first time. The groups share that time
    if all of them are followed then.
    """
    followed = {name: cohort.follow_up.take(chosen) for name, chosen in groups.items()}
    starts = {name: _start(each) for name, each in followed.items()}
    latest = max(starts.values())
    if all(each.followed_past(latest).any() for each in followed.values()):
        starts = dict.fromkeys(starts, latest)
    tables = []
    for name, everyone in followed.items():
        spells = _unbroken(everyone, starts[name])
        time, table = _thinned(np.union1d(starts[name], spells.exit)), spells.life_table()
        columns = {"group": name, "time": time, "at_risk": at_risk(everyone, time)}
        columns |= zip(("event_free", "lower", "upper"), _kaplan_meier(spells, time), strict=True)
        columns |= {f"risk_{k}": table.incidence(time, k) for k in cohort.description.causes}
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def at_risk(follow_up: FollowUp, times: Floats) -> Floats:
    """How many have entered by each time and are followed until then or later, unweighted."""
    entered = np.searchsorted(np.sort(follow_up.entry), just_after(times), "right")
    return np.asarray(entered - np.searchsorted(np.sort(follow_up.exit), times))


def log_rank(cohort: Cohort, groups: dict[str, Bools]) -> float:
    """The p-value for equal hazards of the first event of any cause. NaN if nothing can tell."""
    member = np.column_stack(list(groups.values()))
    grouped = np.flatnonzero(member.any(1))
    spells, member = cohort.follow_up.take(grouped), member[grouped]
    if not spells.had_event.any():
        return np.nan
    if is_sampled(spells):
        return _robust_log_rank(spells, member)
    from lifelines.statistics import multivariate_logrank_test

    # It knows no late entry. A row of weight -1 keeps a patient out of the risk sets until then.
    late, group = spells.entry > 0, member.argmax(1)
    with np.errstate(invalid="ignore", divide="ignore"):
        test = multivariate_logrank_test(
            np.append(spells.exit, spells.entry[late]),
            np.append(group, group[late]),
            np.append(spells.had_event, np.zeros(late.sum())),
            weights=np.append(np.ones(len(spells)), -np.ones(late.sum())),
        )
    return float(test.p_value)


def mean_count_table(cohort: Cohort) -> pd.DataFrame:
    """Each type's events a patient by each time, with none after the outcome (Ghosh and Lin)."""
    everyone = cohort.follow_up
    spells = _unbroken(everyone, start := _start(everyone))
    table, end, tables = spells.life_table(), spells.exit.max(), []
    several = len(cohort.event_types) > 1
    for name in cohort.event_types if several else ["All events"]:
        events = cohort.event_records((name,) if several else None)
        since = np.maximum(everyone.entry[events.owner], start)  # earlier events are history
        counted = np.flatnonzero((events.time > just_after(since)) & (events.time <= end))
        counted = counted[np.argsort(events.time[counted])]
        when, weight = events.time[counted], everyone.weight[events.owner[counted]]
        alive = np.append(1, table.survival(table.times))[np.searchsorted(table.times, when)]
        total = np.append(0, np.cumsum(weight * alive / _risk_set(spells, when)))
        time = _thinned(np.union1d([start, end], when))
        mean = total[np.searchsorted(when, time, "right")]
        tables.append(pd.DataFrame({"type": name, "time": time, "mean_count": mean}))
    return pd.concat(tables, ignore_index=True)


def _start(follow_up: FollowUp) -> float:
    """When enough have entered: one event among the first few would sink a whole curve."""
    thin = follow_up.thin_stretches()
    return float(thin[0, 1]) if len(thin) and thin[0, 0] == 0 else 0.0


def _unbroken(follow_up: FollowUp, start: float) -> FollowUp:
    """The spells from `start` until nobody is followed. Nothing can be said across such a gap."""
    if not follow_up.enters_late:
        return follow_up
    spells = replace(follow_up, entry=np.maximum(follow_up.entry, start))
    spells = spells.take((spells.exit > just_after(spells.entry)) | (spells.entry == 0))
    spells = spells.take(np.argsort(spells.entry, kind="stable"))
    gap = spells.entry[1:] > np.maximum.accumulate(spells.exit)[:-1]
    return spells.take(slice(np.append(gap, True).argmax() + 1)) if len(spells) else follow_up


def _kaplan_meier(spells: FollowUp, time: Floats) -> tuple[Floats, Floats, Floats]:
    from lifelines import KaplanMeierFitter
    from lifelines.exceptions import StatisticalWarning

    entry = spells.entry if spells.enters_late else None
    weights = spells.weight
    if is_sampled(spells):  # unless their sums are exact, lifelines misses a curve's fall to zero
        weights = np.round(weights / weights.mean() * 2**30) / 2**30
    with warnings.catch_warnings(action="ignore", category=StatisticalWarning):  # of the variance
        fit = KaplanMeierFitter().fit(spells.exit, spells.had_event, time, entry, weights=weights)
    survival = fit.survival_function_.to_numpy()[:, 0]
    lower, upper = fit.confidence_interval_.to_numpy().T
    if is_sampled(spells):
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            se = np.nan_to_num(np.sqrt(_robust_variance(spells, time)) / -np.log(survival))
            lower, upper = survival ** np.exp(np.array([[Z95], [-Z95]]) * se)
    return survival, lower, upper


def _robust_variance(spells: FollowUp, time: Floats) -> Floats:
    """Of the log of the curve: the sum of each patient's squared influence on it."""
    times, ended, followed = _event_times(spells)
    each = np.divide(1, followed - ended, np.zeros(len(times)), where=~np.isclose(followed, ended))
    expected = np.append(0, np.cumsum(each * ended / followed))
    first, last = _places(spells, times)
    own = spells.had_event * np.append(0, each)[last]

    def variance(place: int) -> float:
        exposed = expected[np.minimum(last, place)] - expected[np.minimum(first, place)]
        return float(np.sum((spells.weight * (own * (last <= place) - exposed)) ** 2))

    return np.array([variance(place) for place in np.searchsorted(times, time, "right")])


def _robust_log_rank(spells: FollowUp, member: Bools) -> float:
    """The weighted score test, with the variance of the patients' score residuals."""
    times, ended, followed = _event_times(spells)
    shares = np.column_stack([_risk_set(spells.take(own), times) for own in member.T])
    shares = np.vstack([np.zeros(member.shape[1]), shares / followed[:, None]])  # (1 + T, G)
    hazard, (first, last) = np.append(0, ended / followed)[:, None], _places(spells, times)
    total, by_share = np.cumsum(hazard, axis=0), np.cumsum(hazard * shares, axis=0)
    expected = member * (total[last] - total[first]) - (by_share[last] - by_share[first])
    observed = spells.had_event[:, None] * (member - shares[last])
    residuals = (spells.weight[:, None] * (observed - expected))[:, 1:]
    score, variance = residuals.sum(0), residuals.T @ residuals
    return float(chdtrc(len(score), score @ np.linalg.pinv(variance) @ score))


def _event_times(spells: FollowUp) -> tuple[Floats, Floats, Floats]:
    """The distinct times of events, with the weights of the events and of the risk set at each."""
    when, weight = spells.events()
    times, place = np.unique(when, return_inverse=True)
    return times, np.bincount(place, weight, len(times)).astype(float), _risk_set(spells, times)


def _places(spells: FollowUp, times: Floats) -> tuple[Ints, Ints]:
    """Each patient is at risk at `times[first:last]`. Entry at 0 comes before an event at 0."""
    first = np.searchsorted(times, spells.entry, "right") * (spells.entry > 0)
    return first, np.searchsorted(times, spells.exit, "right")


def _risk_set(spells: FollowUp, times: Floats) -> Floats:
    """The weight of those at risk at each of these rising times."""
    joined, left = (np.bincount(at, spells.weight, len(times) + 1) for at in _places(spells, times))
    return np.cumsum(joined - left, dtype=float)[:-1]


def _thinned(times: Floats) -> Floats:
    """A long curve's values are exact at the times that are kept."""
    places = np.linspace(0, len(times) - 1, min(len(times), CURVE_POINTS))
    return np.asarray(times[np.rint(places).astype(int)])
