"""Columns that a model should not pick by itself, above all those that give away the future."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.cohort.cohort import Cohort, as_numbers, levels_of
from dynpred_core.cohort.levels import natural_ranks
from dynpred_core.reading import words
from dynpred_core.reading.draft import correlation, expected_past_end, in_step
from dynpred_core.reading.guess_wide import MOST_VISITS, split_suffix
from dynpred_core.reading.layout import Layout

CHANCE = 1e-6  # a pattern less likely than this is no accident
ENOUGH_PATIENTS = 20  # to trust a correlation
SAMPLE = 1_000
_LEAVING = words.vocabulary("withdrew withdrawn withdrawal dropout")
_COURSE = words.vocabulary("progression progressed response responder") | _LEAVING
_COUNT = words.vocabulary("total number num no n count nr any")
_LATE = words.vocabulary("last final later subsequent followup follow fu")
_TELLING = words.DEATH - {"os", "tod"} | words.REVERSED
_TIME_TO = r"(?i)(time|days|months|years)[_. ]to[_. ]"
_NUMBERED = r"\w[^\W_][_. ]([2-9]|[1-9]\d)$"  # sbp_2, but not REDCap's checkbox illness___2
_LATER = "it may have been measured after entry"


def columns_to_avoid(cohort: Cohort, layout: Layout) -> dict[str, str]:
    during = cohort.events["time"].to_numpy() > cohort.follow_up.entry[cohort.event_owner]
    counts = np.bincount(cohort.event_owner[during], minlength=len(cohort))
    values = {name: as_numbers(cohort.patients[name]) for name in cohort.covariates}
    headings = [heading for _, heading, _ in layout.columns("status", "follow_up")]
    outcome = frozenset[str]().union(*map(words.subject, headings))
    reasons = {
        name: _by_values(own, cohort, counts) or _by_name(name, cohort.patients[name], outcome)
        for name, own in values.items()
    }
    for name, reason in _drawn_from_follow_up(cohort.where(np.arange(len(cohort)) < SAMPLE)):
        reasons[name] = reasons.get(name) or reason
    reasons |= dict.fromkeys(_of_a_series(reasons), _LATER)
    for name in cohort.markers:
        if not _ordered(levels_of(cohort.visits[name])):
            reasons[name] = "its levels have no known order"
    return {name: reason for name, reason in reasons.items() if reason}


def _of_a_series(reasons: dict[str, str]) -> Iterator[str]:
    """Of `sbp_1`, `sbp_2`, …, those that may be later visits. A long series is a panel of tests."""
    series = defaultdict(list)
    for name in reasons:
        series[name.rstrip("0123456789")].append(name)
    for names in series.values():
        telling = sum(bool(reasons[name]) for name in names) > max(2, len(names) / 2)
        for name in (name for name in names if not reasons[name]):
            numbered = re.search(_NUMBERED, name) and not words.says(name, words.EARLIER)
            if telling or (numbered and len(names) <= MOST_VISITS):
                yield name


def _drawn_from_follow_up(cohort: Cohort) -> Iterator[tuple[str, str]]:
    """Columns that were worked out from the follow-up time, or from all of a patient's visits."""
    if len(cohort) < ENOUGH_PATIENTS:
        return
    values = {name: as_numbers(cohort.patients[name]) for name in cohort.covariates}
    aged = [name for name in values if words.says(name, words.AGE)][:5]
    summaries = _summaries(cohort) if values and cohort.markers else np.empty((0, len(cohort)))
    table = np.reshape([*values.values()], (-1, len(cohort)))
    close = _standard_scores(table) @ _standard_scores(summaries).T > 0.5
    time = pd.Series(cohort.time).rank().to_numpy()
    for (name, own), similar in zip(values.items(), close, strict=True):
        if correlation(pd.Series(own).rank().to_numpy(), time) > 0.97:
            yield name, "it grows with the follow-up time"
        elif any(
            correlation(own - values[k], cohort.time) > 0.97
            for k in (values if name in aged else aged)
        ):
            yield name, "it is the age at the end of follow-up"
        elif any(in_step(own, k) for k in summaries[similar]):
            yield name, "it sums up later visits"
    left = cohort.time[cohort.visit_owner] - cohort.visits["time"].to_numpy()
    for name in cohort.markers:
        own = as_numbers(cohort.visits[name])
        if in_step(own, left):
            yield name, "it counts down to the end of follow-up"
        elif words.says(name, _TELLING) or words.says_only(name, _LEAVING, words.KIND):
            yield name, "it tells of the outcome"


def _summaries(cohort: Cohort) -> Floats:
    """(statistics, patients) those of each marker that its first value does not give."""
    visits = pd.DataFrame({name: as_numbers(cohort.visits[name]) for name in cohort.markers})
    groups, everyone = visits.groupby(cohort.visit_owner), range(len(cohort))
    first, *rest = (
        groups.agg(statistic).reindex(everyone).to_numpy(dtype=float).T
        for statistic in ("first", "last", "mean", "median", "min", "max", "count")
    )
    later = [
        own
        for each in rest
        for own, start in zip(each, first, strict=True)
        if not in_step(own, start)
    ]
    return np.reshape(later, (-1, len(cohort)))


def _standard_scores(values: Floats) -> Floats:
    """Of length 1, with 0 for a gap, so that their products screen for correlations."""
    known = np.ma.masked_invalid(values)
    centred = known - known.mean(-1, keepdims=True)
    return np.asarray((centred / np.sqrt((centred**2).sum(-1, keepdims=True))).filled(0))


def _ordered(levels: tuple[str, ...]) -> bool:
    """A marker's levels are scored 0, 1, 2, …, for which the alphabet is no ground."""
    ranks = natural_ranks(levels)
    alphabetical = list(levels) == sorted(levels, key=lambda each: (ranks[each], words.key(each)))
    return len(levels) < 3 or len(set(ranks.values())) == len(levels) or not alphabetical


def _by_name(name: str, column: "pd.Series[Any]", outcome: frozenset[str]) -> str:
    """`outcome` holds the words that the status and follow-up columns are named with."""
    name = re.sub(r"^(time|status)_baseline$", r"\1", name)
    years = words.says_only(name, words.UNITS["years"], words.ENTRY)
    calendar = years and column.dropna().astype(str).str.match(r"\D*(19|20)\d\d\b").all()
    if words.says(name, words.EARLIER) or calendar:
        return ""
    related = words.says(name, outcome) and words.says(name, words.STATUS | words.TIME)
    related = related and not words.says(name, words.AGE)
    if related or words.is_status(name) or words.says(name, _TELLING):
        return "it tells of the outcome"
    besides = _COUNT | words.STATUS | words.vocabulary("best overall disease reason")
    if words.says_only(name, words.RECURRENCE | words.OTHER_ENDS | _COURSE, besides):
        return "it tells of events during follow-up"
    if words.says(name, _LATE) or words.is_time(name) or re.search(_TIME_TO, name):
        return "it is a time, or is known only after entry"
    if split_suffix(name)[1].keys() & {"unit", "visit"}:
        return _LATER
    return ""


def _by_values(values: Floats, cohort: Cohort, counts: Ints) -> str:
    known, ended = ~np.isnan(values), cohort.status > 0
    if (counts > 0).sum() >= 3 and np.ptp(counts) > 1 and in_step(values, counts):
        return "it counts the events of the whole follow-up"
    if len(cohort) >= 10 and in_step(values, cohort.time):
        return "it repeats the follow-up time"
    two_valued = np.fmin.reduce(values), np.fmax.reduce(values)
    groups = [known, ~known, values > two_valued[0], values < two_valued[1]]
    if any(_only_among(group, ended) for group in groups):
        return "it tells who had the outcome"
    if any(_only_among(group, counts > 0) for group in groups):
        return "it tells who had repeat events"
    time, end = values[known & (cohort.time > 0)], cohort.time[known & (cohort.time > 0)]
    if (scale := np.max(time / end, initial=0)) and expected_past_end(time / scale, end) > 15:
        return "it is bounded by the follow-up time"  # in whatever unit
    return ""


def _only_among(group: Bools, chosen: Bools) -> bool:
    """Whether a group lies wholly among the chosen, and is too large for that to be chance."""
    if not group.any() or (group & ~chosen).any():
        return False
    drawn = np.arange(group.sum())
    return bool(np.log((chosen.sum() - drawn) / (len(chosen) - drawn)).sum() < np.log(CHANCE))
