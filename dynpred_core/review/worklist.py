"""Everyone who is still event-free, each at their own last contact, highest risk first.

It is built in three stages, so that a page can show each as it ends: risks, trends, intervals.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats, Ints, Labels, chunks, just_after
from dynpred_core.cohort.causes import Cause
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import FitError
from dynpred_core.models.batch import Accepted, check_batch
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.predict.inputs import inputs_of, names_by_row
from dynpred_core.parallel import run_tasks
from dynpred_core.progress import Progress, between, silent
from dynpred_core.review.ahead import by_next_event
from dynpred_core.review.contacts import latest_contact, previous_visit
from dynpred_core.review.risks import Forecaster

# An interval costs as much as 200 risks, so by default only the head of the list gets one.
DEFAULT_INTERVALS = 100
STEADY = 0.03  # news that moves the risk by less is no trend
RISKS_A_STEP, INTERVALS_A_STEP = 2_000, 100  # in one task
UNRELIABLE = "The risk could not be computed reliably. Check the record for extreme values."


def worklist(
    model: AnyModel,
    cohort: Cohort,
    window: float,
    cause: Cause = None,
    *,
    event: str | None = None,
    intervals: int | None = DEFAULT_INTERVALS,
    accept: Accepted = False,
    progress: Progress = silent,
) -> pd.DataFrame:
    """One row a patient; those who cannot be scored come last, with the reason.

    The `intervals` highest risks (None: all) get an interval, if the model is bootstrapped. A
    predictor that is absent for nearly everyone, or on another scale, is an error unless accepted.
    Given a type of `event`, the risk is the chance of at least one of those.
    """
    forecaster = Forecaster.of(model, cohort, window, cause)
    cohort = cohort.ending_like(model.design.ending_types)
    check_batch(model, cohort.where(cohort.status == 0), accept)
    if event is not None:
        forecaster, cohort = by_next_event(model, cohort, window, event)
    table = ranked(forecaster, cohort, between(progress, 0, 0.2))
    table = with_trends(forecaster, cohort, table, between(progress, 0.2, 0.6))
    return with_intervals(forecaster, cohort, table, intervals, between(progress, 0.6, 1))


def ranked(forecaster: Forecaster, cohort: Cohort, progress: Progress = silent) -> pd.DataFrame:
    """The worklist with today's risks alone."""
    cohort = cohort.where(cohort.status == 0)
    everyone, today = np.arange(len(cohort)), cohort.time
    reason = forecaster.unreadable(cohort)
    reason[~forecaster.covers(cohort, today)] = forecaster.why_not(cohort)
    asked = np.where(reason == "", today, np.nan)
    risk, flagged = _risks(forecaster, cohort, everyone, asked, progress)
    table = pd.DataFrame({"id": cohort.patients["id"], "landmark": today, "risk": risk}).assign(
        risk_lower=np.nan,
        risk_upper=np.nan,
        trend="",
        news=np.nan,
        change=np.nan,
        previous_visit=previous_visit(cohort, everyone, today),
        previous_risk=np.nan,
        earlier_risk=np.nan,
        since_last_visit=today - latest_contact(cohort, everyone, today),
        outside_range=flagged > 0,
        unknown=_unknown(forecaster.model, cohort),
        reason=np.where((reason == "") & np.isnan(risk), UNRELIABLE, reason),
        # The table is printed and sent on, so it says what its risks are.
        model=forecaster.model.about.short_title,
        outcome=forecaster.outcome + forecaster.model.training.proviso,
        window=forecaster.window,
        time_unit=cohort.time_unit,
    )
    return table.sort_values("risk", ascending=False, kind="stable", ignore_index=True)


def with_trends(
    forecaster: Forecaster, cohort: Cohort, table: pd.DataFrame, progress: Progress = silent
) -> pd.DataFrame:
    """A worklist with the risks at the two visits before, and what the latest news did."""
    rows, risk = cohort.rows_of(table["id"]), table["risk"].to_numpy()
    previous = np.where(np.isnan(risk), np.nan, table["previous_visit"])
    days = np.append(previous, previous_visit(cohort, rows, np.nan_to_num(previous)))
    days[~forecaster.covers(cohort, np.nan_to_num(days))] = np.nan
    before = _risks(forecaster, cohort, np.tile(rows, 2), days, between(progress, 0, 0.7))
    before = before[0].reshape(2, len(rows))
    uninformed, has_news = _without_news(forecaster, cohort, rows, previous)
    today = np.where(has_news, table["landmark"], np.nan)
    news = risk - _risks(forecaster, uninformed, rows, today, between(progress, 0.7, 1))[0]
    trends = {"rising": news >= STEADY, "falling": news <= -STEADY, "steady": ~np.isnan(news)}
    return table.assign(
        trend=np.select(list(trends.values()), list(trends), ""),
        news=news,
        change=risk - before[0],
        previous_risk=before[0],
        earlier_risk=before[1],
    )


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
    steps = [lacking.iloc[step] for step in chunks(len(lacking), INTERVALS_A_STEP)]
    tasks = [partial(_intervals, forecaster, cohort.subset(each["id"]), each) for each in steps]
    found = np.vstack([np.empty((0, 2)), *run_tasks(tasks, progress, "Adding intervals")])
    table.loc[lacking.index, ["risk_lower", "risk_upper"]] = found
    progress(1.0, "Scored")
    return table


def _intervals(forecaster: Forecaster, cohort: Cohort, rows: pd.DataFrame) -> Floats:
    ids, today = rows["id"].to_numpy(), rows["landmark"].to_numpy()
    return forecaster.table(cohort, ids, today, bands=True)[["lower", "upper"]].to_numpy()


def _unknown(model: AnyModel, cohort: Cohort) -> Labels:
    """As `predict` gives it, also for those who cannot be scored."""
    inputs = inputs_of(model.design, cohort, cohort.time, model.about.markers_at_entry)
    lacking = {each.name: np.isnan(each.values) for each in inputs if each.role != "events"}
    return names_by_row(lacking, len(cohort))


def _without_news(
    forecaster: Forecaster, cohort: Cohort, rows: Ints, since: Floats
) -> tuple[Cohort, Bools]:
    """The cohort less what each row recorded after `since`, and whether the model reads any."""
    model, bound = forecaster.model, np.full(len(cohort), np.nan)
    bound[rows] = just_after(since)
    new_visits = cohort.visits["time"].to_numpy() > bound[cohort.visit_owner]
    new_events = cohort.events["time"].to_numpy() > bound[cohort.event_owner]
    measured = cohort.visits[forecaster.markers(cohort)].notna().to_numpy(dtype=bool).any(axis=1)
    types = cohort.events["type"].cat.codes if cohort.event_types else [-1] * len(cohort.events)
    informed = np.append(
        cohort.visit_owner[new_visits & measured],
        cohort.event_owner[new_events & forecaster.reads_events(cohort, np.array(types, int))],
    )
    earlier = replace(cohort, visits=cohort.visits[~new_visits], events=cohort.events[~new_events])
    return earlier, np.isin(rows, informed) & (not model.about.markers_at_entry)


def _risks(
    forecaster: Forecaster, cohort: Cohort, rows: Ints, days: Floats, progress: Progress
) -> Floats:
    """(2, n) risks and range flags; NaN where the day is."""
    found, asked = np.full((2, len(rows)), np.nan), np.flatnonzero(~np.isnan(days))
    tasks = []
    for step in chunks(len(asked), RISKS_A_STEP):
        ids = cohort.ids[rows[asked[step]]]
        tasks.append(partial(_each, forecaster, cohort.subset(ids), ids, days[asked[step]]))
    found[:, asked] = np.hstack([np.empty((2, 0)), *run_tasks(tasks, progress, "Computing risks")])
    return found


def _each(forecaster: Forecaster, cohort: Cohort, ids: Labels, days: Floats) -> Floats:
    """A history that the model fails on is found by halving, and the rest stand."""
    try:
        found = forecaster.table(cohort, ids, days, bands=False)
    except FitError:
        if len(ids) == 1:
            return np.full((2, 1), np.nan)
        halves = zip(np.array_split(ids, 2), np.array_split(days, 2), strict=True)
        return np.hstack([_each(forecaster, cohort, *half) for half in halves])
    return found[["risk", "flagged"]].to_numpy(dtype=float).T
