"""What a cohort shows before any model is fitted, as tables."""

import numpy as np
import pandas as pd

from dynpred_core.arrays import Z95, Bools, Floats
from dynpred_core.cohort.cohort import Cohort, levels_of
from dynpred_core.cohort.summary import outcome_names
from dynpred_core.numerics.censoring import LifeTable

CURVE_POINTS = 400
PERIODS, LEAST_IN_PERIOD = 14, 5


def survival_table(cohort: Cohort, groups: dict[str, Bools]) -> pd.DataFrame:
    """Kaplan–Meier curves with log-log Greenwood intervals, and Aalen–Johansen risks by cause."""
    tables = []
    for name, chosen in groups.items():
        sets = LifeTable.of(cohort.time[chosen], cohort.status[chosen])
        time = _thinned(np.union1d(0, sets.times))
        survival, events = sets.survival(time), sets.total((sets.status > 0) * 1.0)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            greenwood = np.cumsum(events / (sets.at_risk * (sets.at_risk - events)))
            se = np.sqrt(np.append(0, greenwood)[sets.passed(time)]) / -np.log(survival)
            lower, upper = survival ** np.exp(np.array([[Z95], [-Z95]]) * np.nan_to_num(se))
        columns = {"group": name, "time": time, "at_risk": at_risk(sets.times[sets.position], time)}
        columns |= {"event_free": survival, "lower": lower, "upper": upper}
        columns |= {f"risk_{k}": sets.incidence(time, k) for k in cohort.description.causes}
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def at_risk(follow_up: Floats, times: Floats) -> Floats:
    """How many are followed until each time or later."""
    return np.asarray(len(follow_up) - np.searchsorted(np.sort(follow_up), times))


def mean_count_table(cohort: Cohort) -> pd.DataFrame:
    """Recurrent events a patient by each time, with none after the outcome (Ghosh and Lin)."""
    sets = LifeTable.of(cohort.time, cohort.status)
    each_event = np.append(1, sets.survival(sets.times))[:-1] / sets.at_risk
    choices: dict[str, tuple[str, ...] | None] = {"All events": None}
    if len(cohort.event_types) > 1:
        choices |= {name: (name,) for name in cohort.event_types}
    tables = []
    for name, types in choices.items():
        events = np.sort(cohort.event_records(types).time)
        place = np.searchsorted(sets.times, events).clip(max=len(sets.times) - 1)
        time = _thinned(np.union1d([0, sets.times[-1]], events))
        mean = np.append(0, np.cumsum(each_event[place]))[np.searchsorted(events, time, "right")]
        tables.append(pd.DataFrame({"type": name, "time": time, "mean_count": mean}))
    return pd.concat(tables, ignore_index=True)


def marker_values(cohort: Cohort, marker: str) -> pd.DataFrame:
    """Each measurement with its patient's position and final status."""
    records = cohort.marker_records(marker)
    columns = {"patient": records.owner, "status": cohort.status[records.owner]}
    return pd.DataFrame(columns | {"time": records.time, "value": records.value})


def marker_table(cohort: Cohort, marker: str) -> pd.DataFrame:
    """By outcome: a number's median in each period, or the share of each level of a category."""
    values = marker_values(cohort, marker)
    if levels := levels_of(cohort.visits[marker]):
        shares = values.groupby("status")["value"].value_counts(normalize=True)
        table = shares.sort_index().reset_index(name="share")
        table["value"] = np.array(levels)[table["value"].astype(int)]
    else:
        table = by_period(values, ["status"], ["value"], "median")
    return table.assign(outcome=table["status"].map(outcome_names(cohort)))


def by_period(table: pd.DataFrame, keys: list[str], columns: list[str], how: str) -> pd.DataFrame:
    """Averages of time and `columns` over equal periods, where enough values fall."""
    period = np.rint(table["time"] / round_step(table["time"].max(), PERIODS)).rename("period")
    groups = table.groupby([*keys, period])
    averages = groups[["time", *columns]].agg(how).assign(values=groups.size())
    return averages[averages["values"] >= LEAST_IN_PERIOD].reset_index().drop(columns="period")


def round_step(end: float, most: int) -> float:
    """The smallest of 1, 2, 5, 10, … that covers 0 to `end` in at most so many steps."""
    least = end / most if end > 0 else 1.0
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
    return float(steps[steps >= least][0])


def _thinned(times: Floats) -> Floats:
    """A long curve's values are exact at the times that are kept."""
    places = np.linspace(0, len(times) - 1, min(len(times), CURVE_POINTS))
    return np.asarray(times[np.rint(places).astype(int)])
