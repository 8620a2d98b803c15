"""Which columns say when follow-up began, and when and how it ended."""

import re

import numpy as np

from dynpred_core.reading import statuses, words
from dynpred_core.reading.cells import Cells
from dynpred_core.reading.draft import ENOUGH_PATIENTS, Draft, correlation
from dynpred_core.reading.layout import CENSORED, OPEN, RECURRENT, ROW_TIMES, Column
from dynpred_core.reading.statuses import GENERIC, cause_named_by, is_flag, known_meaning, values_in

NAMED = 2  # the rank of a column that is named as a status
_TELLING = words.vocabulary("alive dead died death deceased expired censored")
_ENDS = words.FOLLOW_UP | words.DEATH | words.STOP - {"to"}
_TIME_ZERO = words.vocabulary("index rand randomisation randomization randomised randomized")
_NOT_ENTRY = words.BIRTH | {"data"} | _ENDS - {"follow", "fu", "followup"}


def guess_outcome(drafts: list[Draft]) -> Draft:
    """Give the status and the patients' times their roles, and return the outcome's table."""
    main = _guess_status(drafts) or max(drafts, key=_likeness_to_main)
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
    if cells.distinct > statuses.MOST_VALUES or heading in draft.table.dated:
        return 0
    if (
        words.says(heading, words.RELATIVES)
        or draft.is_time(heading)
        or np.any(cells.numbers() % 1 > 0)
    ):
        return 0
    values, times = values_in(cells), draft.table.time_subjects
    coded = all(value.isdigit() and len(value) == 1 for value in values)
    worded = any(words.says(value, _TELLING) for value in values)
    paired = any(own & other for other in times) and not words.says(heading, words.TIME)
    if words.is_status(heading):
        evidence = (
            (3, worded),  # alive, dead
            (1.5, paired),  # os_status beside os_months
            (0.75, not own and frozenset() in times),  # status beside time
            (0.5, is_flag(cells) and words.says(heading, words.DEATH)),
            (0.25, coded),
            (-0.25, words.tokens(heading) == ("state",)),  # often a place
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
        return (
            status_rank(draft, heading) + steady - by_a_day,
            not cells.missing.any(),
            cells.distinct,
        )

    chosen = [
        (k, name) for k in drafts for name in k.having("status") if not k.columns[name].meanings
    ]
    holders = [draft for draft in drafts if not _is_beside_the_outcome(draft, drafts)]
    found = [(each, name) for each in holders for name in each.free if status_rank(each, name)]
    found = [(each, name) for each, name in found if not each.counts_rows(name)]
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
    return chosen[0][0] if chosen else next((k for k in drafts if k.having("status")), None)


def _timing(draft: Draft, what: frozenset[str]) -> set[str]:
    return {name for name in draft.times() if words.says(name, what)}


def _is_beside_the_outcome(draft: Draft, drafts: list[Draft]) -> bool:
    """A list of the dead, or of stays, has no status for the patients of another table."""
    deaths = words.DEATH - {"os"}
    ending = [
        k for k in drafts if k is not draft and not k.repeated and _timing(k, words.FOLLOW_UP)
    ]
    the_dead = any(map(draft.everyone_has, _timing(draft, deaths) & draft.table.dated))
    stays = draft.repeated or _timing(draft, words.RECURRENCE - words.STATUS)
    return any(
        (the_dead and len(each.sizes) > len(draft.sizes))
        or (
            stays
            and _timing(each, deaths) - _timing(each, words.FOLLOW_UP)
            and not draft.having("stop")
        )
        for each in ending
    )


def _likeness_to_main(draft: Draft) -> tuple[int, ...]:
    """With no status anywhere, the outcome is where follow-up ends."""
    ends = draft.having("follow_up", "stop"), _timing(draft, words.FOLLOW_UP), _timing(draft, _ENDS)
    return *map(bool, ends), not draft.repeated, len(draft.sizes), len(draft.cells)


def _recurrent(cells: Cells) -> Column:
    meanings = {k: RECURRENT if k in statuses.YES else CENSORED for k in sorted(values_in(cells))}
    return Column("status", meanings=meanings)


def _guess_recurrences(draft: Draft) -> None:
    """An event ends an interval, so its flag is set before a patient's last row, seldom on it."""
    for heading in (k for k in draft.free if is_flag(draft.cells[k]) and draft.variation(k)):
        if words.says(heading, words.DEATH | words.REVERSED | words.EARLIER):
            continue
        if any(_spells_out(draft, name, heading) for name in draft.free):
            draft.ignore(heading, "it is a second status")
            continue
        yes = statuses.is_yes(draft.cells[heading])
        early, last = (
            yes[rows].sum() / max(rows.sum(), 1) for rows in (draft.followed, ~draft.followed)
        )
        named = words.says_only(
            heading, words.RECURRENCE | words.STATUS, words.vocabulary("new flag")
        )
        if early and (named or (early > 0.9 and last < 0.1)):
            draft.columns[heading] = _recurrent(draft.cells[heading])
        elif early > 3 * last or early == 1:
            draft.ask(heading, "may mark an event at the end of each interval", "status", "marker")
        elif not (early or status_rank(draft, heading)):
            roles, alone = ["status", "ignore", "marker"], (draft.sizes == 1)[draft.owner]
            begins_a_row = alone.sum() >= ENOUGH_PATIENTS and yes[alone].mean() < last / 5
            draft.ask(
                heading, "is set only on last rows", *(roles[::-1] if begins_a_row else roles)
            )


def _spells_out(draft: Draft, heading: str, flag: str) -> bool:
    """Whether a status says all that a flag does, and which kind of event it was too."""
    if draft.cells[heading].distinct <= 2 or status_rank(draft, heading) < NAMED:
        return False
    alone = draft.shares_rows(heading, by_patient=False)
    return alone == draft.shares_rows(heading, flag, by_patient=False)


def _status_column(draft: Draft, heading: str) -> Column:
    """A value that comes before a patient's last row cannot end follow-up."""
    cells, final = draft.cells[heading], words.says(heading, words.DEATH | words.REVERSED)
    own_time = any(not draft.variation(k) for k in draft.times() if k not in draft.table.dated)
    final = final or (own_time and not draft.having("stop")) or draft.variation(heading) <= 0.1
    if final or cells.distinct > statuses.MOST_VALUES or draft.having("endpoint"):
        return Column("status")
    early = sorted(values_in(cells.take(draft.followed)) - statuses.NO)
    early = [value for value in early if known_meaning(value) in (None, GENERIC)]
    meanings = {k: RECURRENT if words.says_only(k, words.RECURRENCE) else OPEN for k in early}
    return Column("status", meanings=meanings)


def _steady(draft: Draft, headings: list[str]) -> list[str]:
    """One value a patient. Where rows have no time of their own, every column should be so."""
    timed = [draft.variation(name) for name in draft.having("stop", "visit_time")]
    return [name for name in headings if not timed or draft.variation(name) <= timed[0] / 2]


def _birth(draft: Draft, main: Draft) -> str | None:
    """A date, a time before entry, or a calendar year."""
    named = [k for k in draft.free if words.says(k, words.BIRTH) and draft.cells[k].distinct]
    named = _steady(draft, list(filter(draft.measured, named)))
    found = [name for name in named if name in draft.table.dated]
    found += [k for k in named if words.unit_in(k) and np.nanmax(draft.numbers(k)) <= 0]
    found += filter(draft.calendar_year, named) if main.table.dated else ()
    for name in (k for k in named if found and k != found[0] and words.says(k, words.TIME)):
        draft.ignore(name, "another column gives the birth")
    return found[0] if found else None


def _named_entry(draft: Draft, main: Draft) -> str | None:
    dates = [k for k in _steady(draft, draft.times()) if k in draft.table.dated]
    starts = [k for k in dates if words.says_only(k, words.START, words.TIME | {"study", "cohort"})]
    named = [name for name in dates if words.says(name, words.ENTRY) or name in starts]
    named = [name for name in named if not words.says(name, _NOT_ENTRY)]
    return _agreed(draft, [name for name in named if words.says(name, _TIME_ZERO)] or named)


def _agreed(draft: Draft, rivals: list[str]) -> str | None:
    """Between columns that are named equally well, and differ, only the user can choose."""
    alike = [name for name in rivals if draft.unit(name) == draft.unit(rivals[0])]
    return rivals[0] if len({draft.each(name).tobytes() for name in alike}) == 1 else None


def _guess_outcome_times(drafts: list[Draft], main: Draft) -> None:
    """Columns filled in only for those who had the outcome: for each cause, the fullest."""
    status = main.having("status")
    causes: set[str | None] = {"death", "transplant"}
    if status:
        named = {known_meaning(value) for value in values_in(main.cells[status[0]])} & causes
        causes = named or {cause_named_by(status[0]).replace(GENERIC, "death")}
    # A "date of death" that everyone has may be the last contact, beside a flag that says which.
    flags = (is_flag(main.cells[name]) for name in main.free)
    rival = status or (len(main.sizes) >= ENOUGH_PATIENTS and any(flags))
    found: dict[str, tuple[Draft, str]] = {}
    columns = [(each, name) for each in drafts for name in _steady(each, each.times())]
    for draft, name in sorted(columns, key=lambda each: -np.isfinite(each[0].each(each[1])).sum()):
        full = rival and draft.everyone_has(name) and len(draft.sizes) >= len(main.sizes)
        telling = words.subject(name) or words.says(name, words.OUTCOME)
        cause, for_everyone = cause_named_by(name), words.says(name, words.FOLLOW_UP | {"status"})
        wanted = cause in causes or (cause == GENERIC and draft is main)
        if telling and wanted and not (full or for_everyone):
            found.setdefault(cause, (draft, name))
    for draft, name in [each for k, each in found.items() if k != GENERIC] or found.values():
        draft.give(name, "outcome_time")


def _follow_up(draft: Draft, main: Draft) -> str | None:
    status = "".join(main.having("status")[:1])
    about = words.subject(status) or frozenset({"event"}.intersection(words.tokens(status)))
    plain, others = _steady(draft, draft.times()), words.ENTRY | words.VISIT | words.RECURRENCE

    def evidence(name: str) -> tuple[bool, bool, bool]:
        """It is named like the status; like an end; or just as a time."""
        end = _ENDS if draft.everyone_has(name) else _ENDS - words.DEATH | words.FOLLOW_UP
        ends = words.says(name, end) and not words.says(name, words.OTHER_ENDS)
        return words.says(name, about), ends, not words.subject(name)

    found = [k for k in _steady(draft, draft.possible_times()) if k in plain or evidence(k)[0]]
    unnamed = [k for k in found if words.is_time(k) and not words.says(k, others | words.DEATH)]
    found = [name for name in found if any(evidence(name)) or name in unnamed]
    found = [name for name in found if not words.says(name, words.PLANNED | {"0", "start"})]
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
    return _agreed(draft, [name for name in found if rank[name] == max(rank.values())])


def _only_date_left(drafts: list[Draft], main: Draft) -> None:
    """Where follow-up is dated, a lone other date some years earlier is the entry."""
    ends = [(each, k) for each in drafts for k in each.having("follow_up", "outcome_time")]
    days = [each.each(k) for each, k in ends if k in each.table.dated and each.cells[k].distinct]
    left = [
        (draft, name)
        for draft in drafts
        for name in _steady(draft, draft.times())
        if name in draft.table.dated and draft.everyone_has(name)
        if draft is main or not (draft.repeated or words.says(name, words.VISIT | words.RECURRENCE))
    ]
    for draft, name in left if len(left) == 1 and days else ():
        if 0 < np.nanmedian(days[0]) - np.nanmedian(draft.each(name)) < 20 * 365:  # so no birth
            draft.give(name, "entry")
