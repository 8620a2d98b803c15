"""Everyone who is still event-free, each at their own last contact, highest risk first."""

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, Ints, Labels, chunks
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import FitError
from dynpred_core.models.contract import AnyModel
from dynpred_core.progress import Progress, silent
from dynpred_core.review.contacts import latest_contact, previous_visit
from dynpred_core.review.risks import Forecaster

# An interval costs as much as 200 risks, so by default only the head of the list gets one.
DEFAULT_INTERVALS = 100
STEADY = 0.03  # a smaller change of risk is no trend
RISKS_A_STEP, INTERVALS_A_STEP = 5_000, 100  # between two reports of progress


def worklist(
    model: AnyModel,
    cohort: Cohort,
    window: float,
    cause: int | None = None,
    *,
    intervals: int | None = DEFAULT_INTERVALS,
    progress: Progress = silent,
) -> pd.DataFrame:
    """One row a patient; those who cannot be scored come last, with the reason.

    The `intervals` highest risks (None: all) get an interval, if the model is bootstrapped.
    """
    forecaster = Forecaster(model, window, cause)
    listed = cohort.where(cohort.status == 0)
    steps = chunks(len(listed), RISKS_A_STEP) if len(listed) else [slice(0, 0)]
    tables = []
    for step in steps:
        progress(step.start / max(len(listed), 1), "Scoring patients")
        tables.append(_scored(forecaster, listed.subset(listed.ids[step])))
    table = pd.concat(tables).sort_values("risk", ascending=False, kind="stable", ignore_index=True)
    return with_intervals(forecaster, listed, table, intervals, progress)


def with_intervals(
    forecaster: Forecaster,
    cohort: Cohort,
    table: pd.DataFrame,
    count: int | None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """A worklist whose first `count` risks (None: all) have intervals, if the model gives any."""
    table, head = table.copy(), table[table["risk"].notna()].iloc[:count]
    lacking = head[head["risk_lower"].isna() & (forecaster.model.replicates is not None)]
    for step in chunks(len(lacking), INTERVALS_A_STEP):
        progress(step.start / len(lacking), "Adding intervals")
        ids, today = (lacking[name].to_numpy()[step] for name in ("id", "landmark"))
        found = forecaster.table(cohort.subset(ids), ids, today, bands=True)
        rows = lacking.index[step]
        table.loc[rows, ["risk_lower", "risk_upper"]] = found[["lower", "upper"]].to_numpy()
    progress(1.0, "Scored")
    return table


def _scored(forecaster: Forecaster, cohort: Cohort) -> pd.DataFrame:
    everyone, today = np.arange(len(cohort)), cohort.time
    previous = previous_visit(cohort, everyone, today)
    earlier = previous_visit(cohort, everyone, np.nan_to_num(previous))
    days = np.stack([today, previous, earlier])
    reason = forecaster.unreadable(cohort)
    in_reach = forecaster.covers(cohort, np.nan_to_num(days).ravel()).reshape(days.shape)
    reason[~in_reach[0]] = forecaster.why_not(cohort)
    asked = in_reach & ~np.isnan(days) & (reason == "")
    risks, flagged = np.full(days.shape, np.nan), np.zeros(days.shape, dtype=bool)
    if asked.any():
        risks[asked], flagged[asked] = _risks(forecaster, cohort, asked.nonzero()[1], days[asked])
    reason[asked[0] & np.isnan(risks[0])] = (
        "The risk could not be computed reliably. Check the record for extreme values."
    )
    return pd.DataFrame(
        {
            "id": cohort.patients["id"],
            "landmark": today,
            "risk": risks[0],
            "risk_lower": np.nan,
            "risk_upper": np.nan,
            "trend": _trend(risks[0] - risks[1:]),
            "change": risks[0] - risks[1],
            "previous_visit": previous,
            "previous_risk": risks[1],
            "earlier_risk": risks[2],
            "since_last_visit": today - latest_contact(cohort, everyone, today),
            "outside_range": flagged[0],
            "reason": reason,
        }
    )


def _trend(moves: Floats) -> Labels:
    """From the moves (2, n) since the previous visit and since the one before it."""
    up, down = (moves >= STEADY).any(axis=0), (moves <= -STEADY).any(axis=0)
    trends = {"mixed": up & down, "rising": up, "falling": down, "steady": ~np.isnan(moves[0])}
    return np.select(list(trends.values()), list(trends), "")


def _risks(forecaster: Forecaster, cohort: Cohort, rows: Ints, landmarks: Floats) -> Floats:
    """(2, n) risks and range flags. A history that the model fails on is NaN; the rest stand."""
    try:
        found = forecaster.table(cohort, cohort.ids[rows], landmarks, bands=False)
    except FitError:
        if len(rows) == 1:
            return np.array([[np.nan], [1.0]])
        halves = zip(np.array_split(rows, 2), np.array_split(landmarks, 2), strict=True)
        return np.hstack([_risks(forecaster, cohort, *half) for half in halves])
    return found[["risk", "flagged"]].to_numpy(dtype=float).T
