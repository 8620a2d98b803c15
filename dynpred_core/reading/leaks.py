"""Columns that a model should not pick by itself, above all those that give away the future."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.cohort.cohort import Cohort, as_numbers, levels_of
from dynpred_core.cohort.levels import natural_ranks
from dynpred_core.reading import words
from dynpred_core.reading.guess_wide import split_suffix
from dynpred_core.reading.layout import Layout

CHANCE = 1e-6  # a pattern less likely than this is no accident
ENOUGH_PATIENTS = 20  # to trust a correlation
SAMPLE, MOST_SUMMED = 1_000, 30
_LEAVING = words.vocabulary("withdrew withdrawn withdrawal dropout")
_COURSE = words.vocabulary("progression progressed response responder") | _LEAVING
_COUNT = words.vocabulary("total number num no n count nr any")
_LATE = words.vocabulary("last final later subsequent followup follow fu")
_TELLING = words.DEATH - {"os", "tod"} | words.REVERSED
_TIME_TO = r"(?i)(time|days|months|years)[_. ]to[_. ]"
_NUMBERED = r"\w[^\W_][_. ]([2-9]|[1-9]\d)$"  # sbp_2, but not REDCap's checkbox illness___2


def columns_to_avoid(cohort: Cohort, layout: Layout) -> dict[str, str]:
    during = cohort.events["time"].to_numpy() > cohort.follow_up.entry[cohort.event_owner]
    counts = np.bincount(cohort.event_owner[during], minlength=len(cohort))
    values = {name: as_numbers(cohort.patients[name]) for name in cohort.covariates}
    headings = [heading for _, heading, _ in layout.columns("status", "follow_up")]
    outcome = frozenset[str]().union(*map(words.subject, headings))
    reasons = {
        name: _by_values(own, cohort, counts) or _by_name(name, own, outcome)
        for name, own in values.items()
    }
    for name, reason in _drawn_from_follow_up(cohort.where(np.arange(len(cohort)) < SAMPLE)):
        reasons[name] = reasons.get(name) or reason
    for name in cohort.markers:
        if not _ordered(levels_of(cohort.visits[name])):
            reasons[name] = "its levels have no known order"
    return {name: reason for name, reason in reasons.items() if reason}


def _drawn_from_follow_up(cohort: Cohort) -> Iterator[tuple[str, str]]:
    """Columns that were worked out from the follow-up time, or from all of a patient's visits."""
    if len(cohort) < ENOUGH_PATIENTS:
        return
    values = {name: as_numbers(cohort.patients[name]) for name in cohort.covariates}
    ages = [values[name] for name in values if words.says(name, words.AGE)][:5]
    markers = cohort.markers[:MOST_SUMMED] if values else ()
    summaries = pd.DataFrame([each for name in markers for each in _summaries(cohort, name)]).T
    time = pd.Series(cohort.time).rank().to_numpy()
    for name, own in values.items():
        if correlation(pd.Series(own).rank().to_numpy(), time) > 0.97:
            yield name, "it grows with the follow-up time"
        elif any(correlation(own - age, cohort.time) > 0.97 for age in ages):
            yield name, "it is the age at the end of follow-up"
        elif any(in_step(own, summary) for summary in summaries.to_numpy().T):
            yield name, "it sums up later visits"
    left = cohort.time[cohort.visit_owner] - cohort.visits["time"].to_numpy()
    for name in cohort.markers:
        own = as_numbers(cohort.visits[name])
        if in_step(own, left):
            yield name, "it counts down to the end of follow-up"
        elif words.says(name, _TELLING) or words.says_only(name, _LEAVING, words.KIND):
            yield name, "it tells of the outcome"


def _summaries(cohort: Cohort, marker: str) -> list[Floats]:
    """By patient, those statistics of a marker that its first value does not give."""
    by_patient = pd.Series(as_numbers(cohort.visits[marker])).groupby(cohort.visit_owner)
    table = by_patient.agg(["first", "last", "mean", "median", "min", "max", "size"])
    first, *rest = table.reindex(range(len(cohort))).to_numpy(dtype=float).T
    return [each for each in rest if not in_step(each, first)]


def _ordered(levels: tuple[str, ...]) -> bool:
    """A marker's levels are scored 0, 1, 2, …, for which the alphabet is no ground."""
    ranks = natural_ranks(levels)
    alphabetical = list(levels) == sorted(levels, key=lambda each: (ranks[each], words.key(each)))
    return len(levels) < 3 or len(set(ranks.values())) == len(levels) or not alphabetical


def _by_name(name: str, values: Floats, outcome: frozenset[str]) -> str:
    """`outcome` holds the words that the status and follow-up columns are named with."""
    name = re.sub(r"^(time|status)_baseline$", r"\1", name)
    calendar = words.unit_in(name) == "years" and np.fmin.reduce(values) > 1850
    if words.says(name, words.EARLIER) or (
        calendar and words.says_only(name, words.TIME | words.ENTRY)
    ):
        return ""
    if (
        (
            words.says(name, outcome)
            and not words.says(name, words.AGE)
            and words.says(name, words.STATUS | words.TIME)
        )
        or words.is_status(name)
        or words.says(name, _TELLING)
    ):
        return "it tells of the outcome"
    besides = _COUNT | words.STATUS | words.vocabulary("best overall disease reason")
    if words.says_only(name, words.RECURRENCE | words.OTHER_ENDS | _COURSE, besides):
        return "it tells of events during follow-up"
    if words.says(name, _LATE) or words.is_time(name) or re.search(_TIME_TO, name):
        return "it is a time, or is known only after entry"
    if split_suffix(name)[1].keys() & {"unit", "visit"} or re.search(_NUMBERED, name):
        return "it may have been measured after entry"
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


def expected_past_end(time: Floats, end: Floats) -> float:
    """How many of these times would pass the end of follow-up, were they dealt out at random."""
    return float(np.searchsorted(np.sort(end), time).sum() / len(end))


def in_step(values: Floats, other: Floats | Ints) -> bool:
    """Whether one is the other in a different unit, give or take rounding."""
    return correlation(values, other) > 0.9999


def correlation(values: Floats, other: Floats | Ints | Bools) -> float:
    """0 unless most pairs are known."""
    known, other = ~np.isnan(values + other), other * 1.0
    if 2 * known.sum() <= len(values) or not (np.ptp(values[known]) and np.ptp(other[known])):
        return 0
    first, second = (each[known] / np.abs(each[known]).max() for each in (values, other))
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / np.sqrt((first @ first) * (second @ second)))


def _only_among(group: Bools, chosen: Bools) -> bool:
    """Whether a group lies wholly among the chosen, and is too large for that to be chance."""
    if not group.any() or (group & ~chosen).any():
        return False
    drawn = np.arange(group.sum())
    return bool(np.log((chosen.sum() - drawn) / (len(chosen) - drawn)).sum() < np.log(CHANCE))
