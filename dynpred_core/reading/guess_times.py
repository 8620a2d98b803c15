"""Which columns hold the times: of each row, of entry, and of the end of follow-up."""

from itertools import permutations

import numpy as np

from dynpred_core.reading import words
from dynpred_core.reading.draft import Draft
from dynpred_core.reading.layout import ROW_TIMES, Role
from dynpred_core.reading.statuses import (
    GENERIC,
    cause_named_by,
    known_meaning,
    values_in,
)

MOST_CANDIDATES = 6
_ENDS = words.FOLLOW_UP | words.DEATH | words.STOP - {"to"}
_TIME_ZERO = words.vocabulary("index rand randomisation randomization randomised randomized")
_NOT_ENTRY = words.BIRTH | {"data"} | _ENDS - {"follow", "fu", "followup"}


def guess_row_times(draft: Draft, *, has_status: bool) -> None:
    """In a table with several rows a patient: the start and stop, or else the visit's time."""
    if draft.having(*ROW_TIMES):
        return
    if not draft.repeated:  # one visit each: only a known marker shows that a row is a visit
        times = list(filter(_names_a_row, draft.times()))
        if times and any(draft.columns[name].at is None for name in draft.having("marker")):
            total = {name: np.nansum(draft.table.rough_numbers(name)) for name in times}
            rank = {k: (not words.says(k, words.ENTRY), _visit_rank(k), -total[k]) for k in times}
            draft.give(max(times, key=rank.__getitem__), "visit_time")
        return
    varying = [name for name in draft.times() if draft.variation(name)][:MOST_CANDIDATES]
    # Beside a date, a `time` such as 08:30 is the hour of the day.
    varying = [k for k in varying if k in draft.table.dated or draft.cells[k].numeric] or varying
    if has_status and (interval := _interval(draft, varying)):
        draft.give(interval[0], "start")
        draft.give(interval[1], "stop")
        return
    varying = varying or [name for name in draft.possible_times() if _counts_up(draft, name)]
    if has_status:  # a follow-up time that differs for the odd patient is a fault, not a visit
        constants = [name for name in draft.possible_times() if not draft.variation(name)]
        varying = [name for name in varying if not words.says(name, words.FOLLOW_UP)] or [
            name for name in varying if draft.variation(name) > 0.5
        ]
        if len(varying) == 1 and not constants and draft.variation(varying[0]) <= 0.5:
            return
    if varying:
        best = max(varying, key=lambda name: (round(draft.variation(name), 1), _visit_rank(name)))
        draft.give(best, "visit_time")


def guess_lone_visit_time(draft: Draft, main: Draft) -> None:
    """In a table beside the patients', a time makes visits even if each patient has just one."""
    of_rows = bool(draft.table.instrument) or words.says(draft.table.name, words.RECURRENCE)
    times = [name for name in draft.times() if of_rows or _names_a_row(name)]
    of_patients = draft.having("birth") or any(words.says(k, words.FIXED) for k in draft.free)
    if main.having("entry") and len(draft.times()) == 1 < len(draft.free) and not of_patients:
        times = draft.times()  # `echo_date, lvef` may be from long after entry
    if times and not draft.having(*ROW_TIMES, "entry", "follow_up", "outcome_time", "status"):
        draft.give(max(times, key=_visit_rank), "visit_time")


def _names_a_row(heading: str) -> bool:
    """`date`, `visit_day` and `admission_date` do; `surgery_date` does not."""
    return words.subject(heading) <= words.VISIT | words.RECURRENCE | words.ENTRY


def _visit_rank(heading: str) -> tuple[bool, bool]:
    return _names_a_row(heading), words.says(heading, words.VISIT)


def _counts_up(draft: Draft, heading: str) -> bool:
    same = np.diff(draft.owner) == 0
    rises = np.diff(draft.table.rough_numbers(heading))[same] > 0
    return len(rises) > 0 and bool(rises.mean() > 0.9)


def _interval(draft: Draft, times: list[str]) -> tuple[str, str] | None:
    """Two columns named as a start and a stop, or where each row starts as the last one stops."""
    pairs = list(permutations(times, 2))
    for start, stop in pairs:
        if words.says(start, words.START - {"from"}) and words.says(stop, words.STOP - {"to"}):
            return start, stop
        if (words.key(start), words.key(stop)) == ("from", "to"):
            return start, stop
    numbers = {name: draft.table.rough_numbers(name) for name in times if pairs}
    for start, stop in pairs:
        order = np.lexsort((numbers[start], draft.owner))
        joined = numbers[start][order][1:] == numbers[stop][order][:-1]
        if joined[np.diff(draft.owner[order]) == 0].mean() > 0.7:
            return start, stop
    return None


def guess_patient_times(drafts: list[Draft], main: Draft) -> None:
    """Entry, birth, dates of outcomes and the end of follow-up. `main` holds the outcome."""
    ordered = sorted(drafts, key=lambda draft: (draft is not main, draft.repeated))
    for draft in ordered:
        for name in _steady(draft, draft.times()):
            if words.says(name, words.BIRTH) and not _given(drafts, "birth"):
                draft.give(name, "birth")
        if not _given(drafts, "outcome_time"):
            for name in _outcome_times(draft, main):
                draft.give(name, "outcome_time")
        if not _given(drafts, "entry") and (entry := _named_entry(draft, draft is main)):
            draft.give(entry, "entry")
    for draft in ordered:
        if not _given(drafts, "follow_up") and (end := _follow_up(draft, main)):
            draft.give(end, "follow_up")
    if not _given(drafts, "entry") and not main.having("start"):
        _only_date_left(ordered, main)


def _given(drafts: list[Draft], role: Role) -> bool:
    return any(draft.having(role) for draft in drafts)


def _steady(draft: Draft, headings: list[str]) -> list[str]:
    """One value a patient. Where rows have no time of their own, every column should be so."""
    timed = [draft.variation(name) for name in draft.having(*ROW_TIMES)]
    return [name for name in headings if not timed or draft.variation(name) <= timed[0] / 2]


def _named_entry(draft: Draft, main: bool) -> str | None:
    def names_entry(name: str) -> bool:
        if words.says(name, _NOT_ENTRY):
            return False
        if name in draft.table.dated:
            return words.says(name, words.ENTRY) or words.says_only(
                name, words.START, words.TIME | {"study"}
            )
        return main and words.says_only(name, words.START - {"from"}, words.TIME)

    zero = [k for k in draft.free if main and words.tokens(k) in (("time", "0"), ("t", "0"))]
    named = [name for name in _steady(draft, draft.times()) if names_entry(name)] + zero
    named = [name for name in named if words.says(name, _TIME_ZERO)] or named
    agreed = len({draft.table.rough_numbers(name).tobytes() for name in named}) == 1
    return named[0] if agreed and not draft.having("start") else None


def _outcome_times(draft: Draft, main: Draft) -> list[str]:
    """Columns filled in only for those who had the outcome, such as a date of death."""
    status = main.having("status")
    causes: set[str | None] = {"death", "transplant"}
    if status:
        named = {known_meaning(value) for value in values_in(main.cells[status[0]])} & causes
        cause = cause_named_by(status[0])
        causes = named or {"death" if cause == GENERIC else cause}
    found: dict[str, str] = {}
    for name in _steady(draft, draft.times()):
        for_everyone = words.says(name, words.FOLLOW_UP | {"status"}) or (
            status and draft.everyone_has(name)
        )
        if not for_everyone and (words.subject(name) or words.says(name, words.STATUS)):
            found.setdefault(cause_named_by(name), name)
    generic = [found[GENERIC]] if GENERIC in found and draft is main else []
    return [name for cause, name in found.items() if cause in causes] or generic


def _follow_up(draft: Draft, main: Draft) -> str | None:
    status = "".join(main.having("status")[:1])
    about = frozenset(words.subject(status) or {"event"}.intersection(words.tokens(status)))
    plain, possible = _steady(draft, draft.times()), _steady(draft, draft.possible_times())

    def evidence(name: str) -> tuple[bool, bool, bool]:
        """It is named like the status; like an end; or just as a time."""
        ends = words.says(name, _ENDS) and not words.says(name, words.OTHER_ENDS)
        return words.says(name, about), ends, not words.subject(name)

    found = [k for k in possible if k in plain or words.says(k, about)]
    found = [k for k in found if words.is_time(k) or any(evidence(k))]
    found = [name for name in found if not words.says(name, words.PLANNED)]
    if draft is not main:
        found = [name for name in found if words.says(name, words.FOLLOW_UP)]
    elif draft.having("stop"):
        found = [name for name in found if _is_last_stop(draft, name)]
    elif draft.having("outcome_time"):
        found = [name for name in found if any(evidence(name)[1:])]
    elif not found and len(possible) == 1 and words.says(possible[0], words.vocabulary("to until")):
        found = possible  # days_to_relapse
    elif not found and main.having("status"):  # as lifelines and CDISC name it
        found = [name for name in draft.free if words.key(name) in ("duration", "aval")]
    varies = {name: draft.cells[name].distinct > 1 for name in found}  # unlike the study's own end
    longest = {name: np.nansum(draft.table.rough_numbers(name)) for name in found}
    return max(found, key=lambda k: (evidence(k), varies[k], longest[k]), default=None)


def _is_last_stop(draft: Draft, heading: str) -> bool:
    same = np.isclose(draft.table.rough_numbers(heading), draft.row_time)
    return bool(same[~draft.followed].mean() > 0.5)


def _only_date_left(drafts: list[Draft], main: Draft) -> None:
    """Where follow-up is dated, a lone other date (of surgery, say) is the entry."""
    timed = ("follow_up", "outcome_time", *ROW_TIMES)
    left = [
        (draft, name)
        for draft in drafts
        for name in _steady(draft, draft.times())
        if name in draft.table.dated and draft.everyone_has(name)
        if draft is main or not (draft.repeated or _names_a_row(name))
    ]
    if len(left) == 1 and any(
        each.table.dated.intersection(each.having(*timed)) for each in drafts
    ):
        left[0][0].give(left[0][1], "entry")
