"""Which column says how follow-up ended, and which mark recurrent events."""

import re
from dataclasses import replace

import numpy as np

from dynpred_core.arrays import Bools
from dynpred_core.reading import words
from dynpred_core.reading.cells import Cells
from dynpred_core.reading.draft import Draft
from dynpred_core.reading.layout import CENSORED, OPEN, RECURRENT, ROW_TIMES, Column
from dynpred_core.reading.statuses import (
    GENERIC,
    MOST_VALUES,
    NO,
    YES,
    is_flag,
    known_meaning,
    meaning_of,
    status_values,
    values_in,
)

NAMED = 2  # the rank of a column that is named as a status
_TELLING = words.vocabulary("alive dead died death deceased censored")


def status_rank(draft: Draft, heading: str) -> float:
    """How surely a column is the status, by its heading and values; 0 for not at all."""
    cells = draft.cells[heading]
    if cells.distinct > MOST_VALUES or heading in draft.table.dated or draft.is_time(heading):
        return 0
    if words.says(heading, words.RELATIVES) or (cells.numeric and (cells.numbers() % 1 > 0).any()):
        return 0
    values, flag, own = values_in(cells), is_flag(cells), words.subject(heading)
    coded = all(value.isdigit() and len(value) == 1 for value in values)
    worded = any(words.says(value, _TELLING) for value in values)
    times = [words.subject(k) for k in draft.cells if words.says(k, words.TIME)]
    paired = any(own & other for other in times) and not words.says(heading, words.TIME)
    if words.is_status(heading):
        evidence = (
            (3, worded),  # alive, dead
            (1.5, paired),  # os_status beside os_months
            (0.75, not own and set() in times),  # status beside time
            (0.5, flag and words.says(heading, words.DEATH)),
            (0.25, coded),
        )
        return NAMED + sum(weight for weight, holds in evidence if holds)
    if worded and CENSORED in map(known_meaning, values):
        return NAMED + 0.5
    return float(paired and coded and (words.says(heading, words.OUTCOME) or own in times))


def guess_status(drafts: list[Draft]) -> Draft | None:
    """Give the status its role, and return its table."""
    for draft in drafts:
        if draft.having("stop"):
            for heading in draft.free:
                if _marks_recurrences(draft, heading):
                    _give_recurrent(draft, heading)

    def rank(found: tuple[Draft, str]) -> tuple[float, bool, int]:
        draft, heading = found
        cells, steady = draft.cells[heading], draft.variation(heading) < 0.25
        by_a_day = bool(re.search(r"\d\d", " ".join(words.tokens(heading))))  # death_30
        return (
            status_rank(draft, heading) + steady - by_a_day,
            not cells.missing.any(),
            cells.distinct,
        )

    chosen = [
        (each, k) for each in drafts for k in each.having("status") if not each.columns[k].meanings
    ]
    found = [(each, name) for each in drafts for name in each.free if status_rank(each, name)]
    if any(map(_dates_the_outcome, drafts)):  # then a row's status is that of a stay or a visit
        found = [(each, k) for each, k in found if not _lists_stays(each)]
    found = [(each, k) for each, k in found if not _lists_the_dead(each, drafts)]
    if not chosen and found:
        chosen = [max(found, key=rank)]
    for draft, heading in chosen:
        draft.columns[heading] = _status_column(draft, heading)
    for draft, heading in found:
        if heading in draft.free and _lists_events(draft, heading, chosen[0][0]):
            _give_recurrent(draft, heading)
    if not chosen:
        _ask_of_a_final_flag(drafts)
    holders = [draft for draft, _ in chosen] + [each for each in drafts if each.having("status")]
    return next(iter(holders), None)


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


def _ask_of_a_final_flag(drafts: list[Draft]) -> None:
    """In start/stop rows, a flag that is only ever set on a last row is probably the outcome."""
    for draft in (each for each in drafts if each.having("stop")):
        for heading in (name for name in draft.free if is_flag(draft.cells[name])):
            if draft.variation(heading) and not _is_one(draft.cells[heading])[draft.followed].any():
                values = sorted(values_in(draft.cells[heading]))
                proposed = {value: GENERIC if value in YES else CENSORED for value in values}
                asked = dict.fromkeys(values, OPEN)
                draft.columns[heading] = Column("status", meanings=asked, proposed=proposed)
                return


def _is_one(cells: Cells) -> Bools:
    return np.isin(status_values(cells), list(YES))[cells.codes]


def _marks_recurrences(draft: Draft, heading: str) -> bool:
    """A flag that is set before a patient's last row, and is named or placed like an event."""
    cells = draft.cells[heading]
    if not is_flag(cells) or words.says(heading, words.DEATH | words.REVERSED | words.EARLIER):
        return False
    set_early = _is_one(cells)[draft.followed]
    if not (set_early.any() and draft.variation(heading)):
        return False
    named = words.says_only(
        heading, words.RECURRENCE | words.STATUS, words.vocabulary("new ind flag")
    )
    return named or bool(set_early.mean() > 0.9 and _is_one(cells)[~draft.followed].mean() < 0.5)


def _lists_events(draft: Draft, heading: str, main: Draft) -> bool:
    """An `event` flag with a time, in a table unlike the one that holds the outcome."""
    flag = is_flag(draft.cells[heading]) and words.says_only(heading, words.RECURRENCE)
    return flag and bool(draft.having(*ROW_TIMES)) and not draft.alike(main)


def _give_recurrent(draft: Draft, heading: str) -> None:
    values = sorted(values_in(draft.cells[heading]))
    meanings = {value: RECURRENT if value in YES else CENSORED for value in values}
    draft.columns[heading] = Column("status", meanings=meanings)


def _status_column(draft: Draft, heading: str) -> Column:
    """With whatever the other columns, or the place of each value, reveal about its meanings."""
    cells = draft.cells[heading]
    values = values_in(cells)
    if cells.distinct > MOST_VALUES:
        return Column("status")
    if len(values - {"0"}) > 1 and _agrees_with_a_flag(draft, heading):
        return Column("status", meanings={value: meaning_of(value) for value in sorted(values)})
    early = values_in(cells.take(draft.followed)) - NO if draft.variation(heading) > 0.1 else set()
    early = {value for value in early if known_meaning(value) in (None, GENERIC)}
    if (
        not early
        or words.says(heading, words.DEATH | words.REVERSED)
        or _mostly_steady(draft, heading)
    ):
        return Column("status")
    named = {value: RECURRENT for value in early if words.says_only(value, words.RECURRENCE)}
    column = Column("status", meanings=dict.fromkeys(sorted(early), OPEN) | named)
    ends = values - early - NO
    proposed = dict.fromkeys(early, RECURRENT) | dict.fromkeys(
        ends if len(ends) == 1 else (), GENERIC
    )
    return replace(column, proposed=proposed) if "0" in values else column


def _mostly_steady(draft: Draft, heading: str) -> bool:
    """A status beside its own follow-up time is the patient's, however it varies."""
    return not draft.having("stop") and any(
        not draft.variation(name) for name in draft.times() if name not in draft.table.dated
    )


def _agrees_with_a_flag(draft: Draft, heading: str) -> bool:
    """Codes 0, 1, 2 are settled by a 0/1 status that is set exactly where they are not 0."""
    cells = draft.cells[heading]
    if not all(map(str.isdigit, values_in(cells))) or draft.variation(heading):
        return False
    flags = (name for name in draft.free if is_flag(draft.cells[name]) and status_rank(draft, name))
    return any(
        np.array_equal(_is_one(draft.cells[name]), cells.numbers() > 0)
        for name in flags
        if not words.says(name, words.REVERSED)
    )
