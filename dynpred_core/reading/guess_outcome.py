"""Which columns say when follow-up began, and when and how it ended."""

import re

import numpy as np

from dynpred_core.arrays import Bools
from dynpred_core.reading import words
from dynpred_core.reading.cells import Cells
from dynpred_core.reading.draft import Draft
from dynpred_core.reading.layout import CENSORED, OPEN, RECURRENT, ROW_TIMES, Column
from dynpred_core.reading.leaks import correlation
from dynpred_core.reading.statuses import (
    GENERIC,
    MOST_VALUES,
    NO,
    YES,
    cause_named_by,
    is_flag,
    known_meaning,
    meaning_of,
    status_values,
    values_in,
)

NAMED = 2  # the rank of a column that is named as a status
_TELLING = words.vocabulary("alive dead died death deceased expired censored")
_ENDS = words.FOLLOW_UP | words.DEATH | words.STOP - {"to"}
_TIME_ZERO = words.vocabulary("index rand randomisation randomization randomised randomized")
_OTHER_TIMES = words.ENTRY | words.VISIT | words.RECURRENCE
_NOT_ENTRY = words.BIRTH | {"data"} | _ENDS - {"follow", "fu", "followup"}


def guess_outcome(drafts: list[Draft]) -> Draft:
    """Give the status and the patients' times their roles, and return the outcome's table."""
    main = _guess_status(drafts) or _table_of_deaths(drafts)
    ordered = sorted(drafts, key=lambda draft: (draft is not main, draft.repeated))
    if not any(draft.having("outcome_time") for draft in drafts):
        _guess_outcome_times(ordered, main)
    for role, find in (("entry", _named_entry), ("birth", _birth), ("follow_up", _follow_up)):
        for draft in ordered:
            if not any(each.having(role) for each in drafts) and (found := find(draft, main)):
                draft.give(found, role)
    if not any(draft.having("entry", "start") for draft in drafts):
        _only_date_left(ordered, main)
    return main


def status_rank(draft: Draft, heading: str) -> float:
    """How surely a column is the status, by its values and heading; 0 for not at all."""
    cells, own = draft.cells[heading], words.subject(heading)
    if cells.distinct > MOST_VALUES or heading in draft.table.dated or draft.is_time(heading):
        return 0
    if words.says(heading, words.RELATIVES) or (cells.numeric and (cells.numbers() % 1 > 0).any()):
        return 0
    values = values_in(cells)
    coded = all(value.isdigit() and len(value) == 1 for value in values)
    worded = any(words.says(value, _TELLING) for value in values)
    times = draft.table.time_subjects
    paired = any(own & other for other in times) and not words.says(heading, words.TIME)
    if words.is_status(heading):
        evidence = (
            (3, worded),  # alive, dead
            (1.5, paired),  # os_status beside os_months
            (0.75, not own and frozenset() in times),  # status beside time
            (0.5, is_flag(cells) and words.says(heading, words.DEATH)),
            (0.25, coded),
        )
        return NAMED + sum(weight for weight, holds in evidence if holds)
    if worded and CENSORED in map(known_meaning, values):
        return NAMED + 0.5
    return float(paired and coded and (words.says(heading, words.OUTCOME) or own in times))


def _guess_status(drafts: list[Draft]) -> Draft | None:
    for draft in (each for each in drafts if each.having("stop")):
        _guess_recurrences(draft)

    def rank(draft: Draft, heading: str) -> tuple[float, bool, int]:
        cells, steady = draft.cells[heading], draft.variation(heading) < 0.25
        by_a_day = bool(re.search(r"\d\d", " ".join(words.tokens(heading))))  # death_30
        score = status_rank(draft, heading) + steady - by_a_day
        return score, not cells.missing.any(), cells.distinct

    chosen = [(each, k) for each in drafts for k in each.having("status")]
    chosen = [(each, name) for each, name in chosen if not each.columns[name].meanings]
    found = [(each, name) for each in drafts for name in each.free if status_rank(each, name)]
    if any(map(_dates_the_outcome, drafts)):  # then a row's status is that of a stay or a visit
        found = [(each, k) for each, k in found if not _lists_stays(each)]
    found = [(each, k) for each, k in found if not _lists_the_dead(each, drafts)]
    if not chosen and found:
        draft, best = max(found, key=lambda each: rank(*each))
        tied = [k for each, k in found if each is draft and rank(draft, k) == rank(draft, best)]
        if any(abs(correlation(draft.each(best), draft.each(k))) < 0.999 for k in tied[1:]):
            return draft  # which of them ends follow-up is a question
        chosen = [(draft, best)]
    for draft, heading in chosen:
        draft.columns[heading] = _status_column(draft, heading)
    for draft, heading in found:  # an `event` flag with a time, away from the outcome's table
        flag = is_flag(draft.cells[heading]) and words.says_only(heading, words.RECURRENCE)
        if flag and draft.having(*ROW_TIMES) and draft.cells.keys() != chosen[0][0].cells.keys():
            draft.columns.setdefault(heading, _recurrent(draft.cells[heading]))
    holders = [draft for draft, _ in chosen] + [each for each in drafts if each.having("status")]
    return next(iter(holders), None)


def _table_of_deaths(drafts: list[Draft]) -> Draft:
    """With no status anywhere, a date of death may tell the outcome."""

    def rank(draft: Draft) -> tuple[bool, ...]:
        named = (
            any(words.says(k, each) for k in draft.times()) for each in (words.FOLLOW_UP, _ENDS)
        )
        return bool(draft.having("follow_up", "stop")), *named, not draft.repeated

    return max(drafts, key=lambda draft: (rank(draft), len(draft.sizes), len(draft.cells)))


def _dates_the_outcome(draft: Draft) -> bool:
    """Whether a table of patients has a time of death and another of last contact."""
    deaths = {name for name in draft.times() if words.says(name, words.DEATH - {"os"})}
    contacts = {name for name in draft.times() if words.says(name, words.FOLLOW_UP)}
    return bool(deaths - contacts and contacts) and not draft.repeated


def _lists_the_dead(draft: Draft, drafts: list[Draft]) -> bool:
    """Everyone here has a date of death, and a table of more patients has their last contacts."""
    deaths = (name for name in draft.table.dated if words.says(name, words.DEATH - {"os"}))
    larger = (each for each in drafts if len(each.sizes) > len(draft.sizes))
    contacts = (words.says(name, words.FOLLOW_UP) for each in larger for name in each.times())
    return any(map(draft.everyone_has, deaths)) and any(contacts)


def _lists_stays(draft: Draft) -> bool:
    stays = any(words.says(name, words.RECURRENCE - words.STATUS) for name in draft.times())
    return (draft.repeated or stays) and not (draft.having("stop") or _dates_the_outcome(draft))


def _is_one(cells: Cells) -> Bools:
    return np.isin(status_values(cells), list(YES))[cells.codes]


def _recurrent(cells: Cells) -> Column:
    meanings = {
        value: RECURRENT if value in YES else CENSORED for value in sorted(values_in(cells))
    }
    return Column("status", meanings=meanings)


def _guess_recurrences(draft: Draft) -> None:
    """An event ends an interval, so its flag is set before a patient's last row, and seldom on it."""
    for heading in (name for name in draft.free if is_flag(draft.cells[name])):
        one = _is_one(draft.cells[heading])
        early, last = one[draft.followed], one[~draft.followed]
        other = words.says(heading, words.DEATH | words.REVERSED | words.EARLIER)
        if other or not draft.variation(heading):
            continue
        if not early.any():
            if not status_rank(draft, heading):
                draft.ask(heading, "is set only on last rows", "status", "ignore", "marker")
            continue
        named = words.says_only(
            heading, words.RECURRENCE | words.STATUS, frozenset({"new", "flag"})
        )
        if named or (early.mean() > 0.9 and last.mean() < 0.1):
            draft.columns[heading] = _recurrent(draft.cells[heading])
        elif early.mean() > 3 * last.mean() or early.all():
            draft.ask(heading, "may mark an event at the end of each interval", "status", "marker")


def _status_column(draft: Draft, heading: str) -> Column:
    """With whatever the other columns, or the place of each value, reveal about its meanings."""
    cells = draft.cells[heading]
    values = values_in(cells)
    if cells.distinct > MOST_VALUES or draft.having("endpoint"):
        return Column("status")
    flags = (k for k in draft.free if is_flag(draft.cells[k]) and status_rank(draft, k))
    if (
        len(values - {"0"}) > 1
        and all(map(str.isdigit, values))
        and any(  # codes 0, 1, 2 are settled by a 0/1 status that is set where they are not 0
            np.array_equal(_is_one(draft.cells[name]), cells.numbers() > 0)
            for name in flags
            if not (words.says(name, words.REVERSED) or draft.variation(heading))
        )
    ):
        return Column("status", meanings={value: meaning_of(value) for value in sorted(values)})
    early = values_in(cells.take(draft.followed)) - NO if draft.variation(heading) > 0.1 else set()
    early = {value for value in early if known_meaning(value) in (None, GENERIC)}
    own_time = any(not draft.variation(k) for k in draft.times() if k not in draft.table.dated)
    if words.says(heading, words.DEATH | words.REVERSED) or (own_time and not draft.having("stop")):
        return Column("status")
    named = {value: RECURRENT for value in early if words.says_only(value, words.RECURRENCE)}
    return Column("status", meanings=dict.fromkeys(sorted(early), OPEN) | named)


def _steady(draft: Draft, headings: list[str]) -> list[str]:
    """One value a patient. Where rows have no time of their own, every column should be so."""
    timed = [draft.variation(name) for name in draft.having("stop", "visit_time")]
    return [name for name in headings if not timed or draft.variation(name) <= timed[0] / 2]


def _birth(draft: Draft, main: Draft) -> str | None:
    """A date, a calendar year, or a time before entry."""
    named = [k for k in draft.free if words.says(k, words.BIRTH) and draft.cells[k].distinct]
    named = _steady(draft, list(filter(draft.measured, named)))
    offsets = [k for k in named if words.unit_in(k) and np.nanmax(draft.numbers(k)) <= 0]
    dates = [name for name in named if name in draft.table.dated]
    years = list(filter(draft.calendar_year, named)) if main.table.dated else []
    if found := next(iter(dates + offsets + years), None):
        for name in (k for k in named if k != found and words.says(k, words.TIME)):
            draft.ignore(name, "another column gives the birth")
    return found


def _named_entry(draft: Draft, main: Draft) -> str | None:
    named = [
        name
        for name in _steady(draft, draft.times())
        if name in draft.table.dated and not words.says(name, _NOT_ENTRY)
        if words.says(name, words.ENTRY)
        or words.says_only(name, words.START, words.TIME | {"study", "cohort"})
    ]
    named = [name for name in named if words.says(name, _TIME_ZERO)] or named
    agreed = len({draft.numbers(name).tobytes() for name in named}) == 1
    return named[0] if agreed else None


def _guess_outcome_times(drafts: list[Draft], main: Draft) -> None:
    """Columns filled in only for those who had the outcome: for each cause, the fullest."""
    status = main.having("status")
    causes: set[str | None] = {"death", "transplant"}
    if status:
        named = {known_meaning(value) for value in values_in(main.cells[status[0]])} & causes
        cause = cause_named_by(status[0])
        causes = named or {"death" if cause == GENERIC else cause}
    found: dict[str, tuple[Draft, str]] = {}
    columns = [(each, name) for each in drafts for name in _steady(each, each.times())]
    for draft, name in sorted(columns, key=lambda each: -np.isfinite(each[0].each(each[1])).sum()):
        for_everyone = words.says(name, words.FOLLOW_UP | {"status"}) or (
            status and draft.everyone_has(name) and len(draft.sizes) >= len(main.sizes)
        )
        cause = cause_named_by(name)
        if not for_everyone and (words.subject(name) or words.says(name, words.OUTCOME)):
            if cause in causes or (cause == GENERIC and draft is main):
                found.setdefault(cause, (draft, name))
    for draft, name in [each for k, each in found.items() if k != GENERIC] or found.values():
        draft.give(name, "outcome_time")


def _follow_up(draft: Draft, main: Draft) -> str | None:
    """None if nothing is named as the end, or if two different columns are named equally well."""
    status = "".join(main.having("status")[:1])
    about = words.subject(status) or frozenset({"event"}.intersection(words.tokens(status)))
    plain, possible = _steady(draft, draft.times()), _steady(draft, draft.possible_times())

    def evidence(name: str) -> tuple[bool, bool, bool]:
        """It is named like the status; like an end; or just as a time."""
        ends = words.says(name, _ENDS) and not words.says(name, words.OTHER_ENDS)
        return words.says(name, about), ends, not words.subject(name)

    found = [k for k in possible if k in plain or words.says(k, about)]
    found = [
        k
        for k in found
        if any(evidence(k)) or (words.is_time(k) and not words.says(k, _OTHER_TIMES))
    ]
    found = [k for k in found if not words.says(k, words.PLANNED | {"0", "start", "begin"})]
    found = [
        k
        for k in found
        if words.says(k, words.FOLLOW_UP) or draft.everyone_has(k) or not words.says(k, words.DEATH)
    ]
    if draft is not main:
        found = [name for name in found if words.says(name, words.FOLLOW_UP)]
    elif draft.having("stop"):
        last = draft.each(draft.having("stop")[0])
        found = [name for name in found if np.isclose(draft.each(name), last).mean() > 0.5]
    elif draft.having("outcome_time"):
        found = [name for name in found if any(evidence(name)[1:])]
    elif not found and status:  # as lifelines and CDISC name it, or on the clock of age
        ages = [k for k in draft.free if words.says(k, words.AGE) and words.says(k, _ENDS | about)]
        found = [name for name in draft.free if words.key(name) in ("duration", "aval")] or ages
    rank = {k: (evidence(k), draft.cells[k].distinct > 1, k in draft.table.dated) for k in found}
    tied = [name for name in found if rank[name] == max(rank.values())]
    rivals = [name for name in tied if words.unit_in(name) == words.unit_in(tied[0])]
    agreed = len({draft.each(name).tobytes() for name in rivals}) == 1
    return tied[0] if tied and agreed else None


def _only_date_left(drafts: list[Draft], main: Draft) -> None:
    """Where follow-up is dated, a lone other date some years earlier is the entry."""
    ends = [(each, k) for each in drafts for k in each.having("follow_up", "outcome_time")]
    ends = [(each, name) for each, name in ends if name in each.table.dated]
    left = [
        (draft, name)
        for draft in drafts
        for name in _steady(draft, draft.times())
        if name in draft.table.dated and draft.everyone_has(name)
        if draft is main or not (draft.repeated or words.says(name, words.VISIT | words.RECURRENCE))
    ]
    if len(left) == 1 and ends and ends[0][0].cells[ends[0][1]].distinct:
        begin, end = (np.nanmedian(draft.each(name)) for draft, name in (left[0], ends[0]))
        if 0 < end - begin < 20 * 365:  # and so is no date of birth
            left[0][0].give(left[0][1], "entry")
