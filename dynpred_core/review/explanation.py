"""Why a risk moved since the previous visit, and what sets a patient apart from a typical one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats, just_after
from dynpred_core.cohort.causes import Cause
from dynpred_core.cohort.clock import moment
from dynpred_core.cohort.cohort import Cohort, landmark_rows
from dynpred_core.cohort.units import rough_duration
from dynpred_core.errors import DataError
from dynpred_core.models.contract import AnyModel
from dynpred_core.review.case import Case
from dynpred_core.review.contacts import previous_visit
from dynpred_core.review.risks import Forecaster
from dynpred_core.review.shapley import shares
from dynpred_core.review.typical import as_in_training, typical_case
from dynpred_core.review.wording import change_in_words, event_name, name_of, value_in_words

MOST_EVENT_PARTS = 8  # of more new events, the earliest make one part for each type

Part = tuple[str, str, str]  # factor, label, detail


@dataclass(frozen=True, eq=False)
class Breakdown:
    """The way from one risk to another: `start + parts["change"].sum()` is `end`."""

    start: float
    end: float
    parts: pd.DataFrame  # factor ("time", "event", "events" or a column), label, detail, change
    since: float | None = None  # the time of `start`, where that is an earlier day


@dataclass(frozen=True, eq=False)
class Explanation:
    risk: float
    moved: Breakdown | None  # None at entry, or if the model cannot predict from the earlier day
    apart: Breakdown
    question: str  # what the risk is of: "death within 3 years"


def explain(
    model: AnyModel,
    cohort: Cohort,
    id: Any,
    landmark: float,
    window: float,
    cause: Cause = None,
) -> Explanation:
    """One patient's risk within the window, split by what moved it and by what sets it apart."""
    rows, landmarks = landmark_rows(cohort, {id: landmark})
    if not len(rows):
        raise DataError(
            f"Patient {id} is not known to be event-free at {landmark} {cohort.time_unit}. "
            "Choose an earlier landmark."
        )
    forecaster, today = Forecaster.of(model, cohort, window, cause), landmarks[0]
    case = Case.of(as_in_training(model, cohort), id)
    apart, moved = what_sets_apart(forecaster, case, today), why_it_moved(forecaster, case, today)
    return Explanation(apart.end, moved, apart, forecaster.question(cohort.time_unit))


def why_it_moved(forecaster: Forecaster, case: Case, today: float) -> Breakdown | None:
    """Time passes first, since nothing new can be known before it has; the news shares the rest."""
    case, cohort, model = case.until(today), case.cohort, forecaster.model
    since = float(previous_visit(case.alone(), np.zeros(1, int), np.array([today]))[0])
    if np.isnan(since) or not forecaster.covers(cohort, np.array([since]))[0]:
        return None
    before, new_visits = case.until(since), case.visit_times > just_after(since)
    markers = [
        name
        for name in forecaster.markers(cohort)
        if (case.series(name)[0] > just_after(since)).any() and not model.about.markers_at_entry
    ]
    columns = np.array([cohort.markers.index(name) for name in markers], dtype=int)
    read = forecaster.reads_events(cohort, case.event_types) & (not model.about.markers_at_entry)
    new = np.flatnonzero(read & (case.event_times > just_after(since)))
    earlier, latest = new[: 1 - MOST_EVENT_PARTS], new[1 - MOST_EVENT_PARTS :]
    types = case.event_types[earlier]
    event_groups = [*(earlier[types == type] for type in np.unique(types)), *latest[:, None]]

    def version(known: Bools) -> Case:
        values, events = case.values.copy(), np.ones(len(case.event_times), dtype=bool)
        values[np.ix_(new_visits, columns[~known[: len(markers)]])] = np.nan
        for group, happened in zip(event_groups, known[len(markers) :], strict=True):
            events[group] = happened
        return replace(case, values=values).keeping(slice(None), events)

    start = np.nan

    def game(sets: Bools) -> Floats:
        """The earlier risk rides along, since a call to a model costs more than its rows do."""
        nonlocal start
        risks = forecaster.risks([before, *map(version, sets)], np.r_[since, [today] * len(sets)])
        start = float(risks[0])
        return risks[1:]

    parts = [_new_value(before, case, name) for name in markers]
    parts += [_new_events(case.keeping(slice(0), group)) for group in event_groups]
    waited, end, changes = shares(game, len(parts))
    # As the reason for a rise, "survived" would read as a paradox.
    label = "Time passed" if waited > start else "Time survived"
    time = ("time", label, rough_duration(today - since, cohort.time_unit))
    return Breakdown(start, end, _table([time, *parts], np.append(waited - start, changes)), since)


def what_sets_apart(forecaster: Forecaster, case: Case, today: float) -> Breakdown:
    """From a typical training patient who was event-free today to this one, column by column."""
    model, cohort = forecaster.model, as_in_training(forecaster.model, case.cohort)
    known_until = case.entry if model.about.markers_at_entry else today
    case = replace(case, cohort=cohort).until(known_until)
    typical = typical_case(model, case, today).until(known_until)
    covariates = [
        name
        for name in dict.fromkeys(each.name for each in model.design.covariates)
        if abs(case.covariate(name) - typical.covariate(name)) > 0
    ]
    markers = [
        name
        for name in forecaster.markers(cohort)
        if not np.array_equal(case.series(name)[1], typical.series(name)[1])
    ]
    factors = [*covariates, *markers]
    is_covariate = np.equal.outer(np.array(cohort.covariates, object), factors)
    is_marker = np.equal.outer(np.array(cohort.markers, object), factors)
    # Both patients' events, of which each version keeps one patient's for each type.
    times = np.append(case.event_times, typical.event_times)
    order = np.argsort(times, kind="stable")
    both = replace(
        case,
        event_times=times[order],
        event_types=np.append(case.event_types, typical.event_types)[order],
    )
    types = np.unique(both.event_types)
    differs = [not np.array_equal(_times_of(case, t), _times_of(typical, t)) for t in types]
    types = types[np.array(differs, dtype=bool) & forecaster.reads_events(cohort, types)]

    def version(actual: Bools) -> Case:
        columns, typical_types = actual[: len(factors)], types[~actual[len(factors) :]]
        kept = np.isin(both.event_types, typical_types) == (order >= len(case.event_times))
        return replace(
            both.keeping(slice(None), kept),
            covariates=np.where(is_covariate @ columns, case.covariates, typical.covariates),
            values=np.where(is_marker @ columns, case.values, typical.values),
        )

    parts = [_contrast(case, n, case.covariate(n), typical.covariate(n)) for n in covariates]
    parts += [_contrast(case, name, case.latest(name), typical.latest(name)) for name in markers]
    parts += [_event_contrast(case, typical, type) for type in types]
    start, end, changes = shares(
        lambda sets: forecaster.risks([*map(version, sets)], today), len(parts)
    )
    return Breakdown(start, end, _table(parts, changes))


def _table(parts: list[Part], changes: Floats) -> pd.DataFrame:
    table = pd.DataFrame(parts, columns=["factor", "label", "detail"]).assign(change=changes)
    return table.sort_values("change", key=lambda change: -change.abs(), ignore_index=True)


def _new_value(before: Case, case: Case, marker: str) -> Part:
    change = change_in_words(case, marker, before.latest(marker), case.latest(marker))
    return marker, name_of(case, marker), change


def _new_events(group: Case) -> Part:
    count, last = len(group.event_times), moment(group.event_times[-1], group.cohort)
    detail = f"at {last}" if count == 1 else f"{count} times up to {last}"
    return "event", event_name(group, group.event_types[0]), detail


def _contrast(case: Case, column: str, actual: float, typical: float) -> Part:
    if actual == typical and column in case.cohort.markers:  # its part is that of earlier values
        return column, name_of(case, column), "earlier values"
    value = value_in_words(case, column, actual)
    usual = value_in_words(case, column, typical, unit=False)
    return column, name_of(case, column), f"{value} (typical {usual})"


def _event_contrast(case: Case, typical: Case, type: int) -> Part:
    times, usual = _times_of(case, type), len(_times_of(typical, type))
    earlier = np.sum(times <= just_after(case.entry))
    when = "before entry" if 0 < earlier == len(times) else "so far"
    if 0 < earlier < len(times):
        when += f", {earlier} before entry"
    return "events", event_name(case, type), f"{len(times)} {when} (typical {usual})"


def _times_of(case: Case, type: int) -> Floats:
    return np.asarray(case.event_times[case.event_types == type])
