"""A cohort's markers before any model is fitted, as tables."""

import numpy as np
import pandas as pd

from dynpred_core.cohort.cohort import Cohort, levels_of
from dynpred_core.cohort.summary import outcome_names

PERIODS, LEAST_IN_PERIOD = 14, 5


def marker_values(cohort: Cohort, marker: str) -> pd.DataFrame:
    """Each measurement with its patient's position, final status and sampling weight."""
    records = cohort.marker_records(marker)
    columns = {"patient": records.owner, "status": cohort.status[records.owner]}
    weight = cohort.follow_up.weight[records.owner]
    return pd.DataFrame(columns | {"time": records.time, "value": records.value, "weight": weight})


def marker_table(cohort: Cohort, marker: str) -> pd.DataFrame:
    """By outcome: a number's median in each period, or the share of each level of a category."""
    values = marker_values(cohort, marker)
    if levels := levels_of(cohort.visits[marker]):
        totals = values.groupby(["status", "value"])["weight"].sum()
        table = (totals / totals.groupby("status").transform("sum")).reset_index(name="share")
        table["value"] = np.array(levels)[table["value"].astype(int)]
    else:
        table = by_period(values, ["status"], ["value"])
    return table.assign(outcome=table["status"].map(outcome_names(cohort)))


def by_period(table: pd.DataFrame, keys: list[str], columns: list[str]) -> pd.DataFrame:
    """Medians of time and `columns` over equal periods, where enough values fall.

    They are weighted if the table has a column `weight`.
    """
    step = round_step(table["time"].max() - table["time"].min(), PERIODS)
    groups = table.groupby([*keys, np.rint(table["time"] / step).rename("period")])

    def weighted(values: "pd.Series[float]") -> float:
        weights = table["weight"][values.index]
        return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))

    uneven = "weight" in table and table["weight"].nunique() > 1
    averages = groups[["time", *columns]].agg(weighted if uneven else "median")
    averages = averages.assign(values=groups.size())
    return averages[averages["values"] >= LEAST_IN_PERIOD].reset_index().drop(columns="period")


def round_step(end: float, most: int) -> float:
    """The smallest of 1, 2, 5, 10, … that covers 0 to `end` in at most so many steps."""
    least = end / most if end > 0 else 1.0
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
    return float(steps[steps >= least][0])
