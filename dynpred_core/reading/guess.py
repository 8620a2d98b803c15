"""A first guess at the role of every column, from the headings and the values."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from dynpred_core.reading import words
from dynpred_core.reading.draft import Draft
from dynpred_core.reading.guess_status import NAMED, guess_status, status_rank
from dynpred_core.reading.guess_tests import guess_tests, guess_unit_columns
from dynpred_core.reading.guess_times import (
    guess_lone_visit_time,
    guess_patient_times,
    guess_row_times,
)
from dynpred_core.reading.guess_wide import guess_event_columns, guess_wide_markers
from dynpred_core.reading.layout import Column, Layout, Role
from dynpred_core.reading.leaks import in_step
from dynpred_core.reading.levels import MOST_LEVELS
from dynpred_core.reading.statuses import MOST_VALUES, is_flag
from dynpred_core.reading.tables import UNNAMED, Table

ENOUGH_PATIENTS = 10  # to believe that a column is constant by nature, not by chance
_OF_A_NAME = words.PERSON | words.vocabulary("first last full")
_BOOKKEEPING = words.vocabulary("repeat instrument instance complete seq visit visitnum enum row")


def guess_roles(
    tables: list[Table], chosen: dict[tuple[str, str], Role], markers: Sequence[str]
) -> Layout:
    """`chosen` holds the roles that the user gave. The rest fit around them."""
    everything = [Draft(table) for table in tables]
    for draft in everything:
        for heading, cells in draft.cells.items():
            if (draft.table.name, heading) in chosen:
                draft.give(heading, chosen[draft.table.name, heading])
            elif draft.table.instrument is not None and cells.blank.all():
                draft.ignore(heading, "")  # it belongs to another instrument
    drafts = _with_patients(everything)
    for draft in drafts:
        guess_event_columns(draft)
        if not draft.repeated:
            guess_wide_markers(draft)
        _give_known_markers(draft, markers)
        guess_row_times(draft, has_status=_may_hold_status(draft))
    main = guess_status(drafts) or _table_of_deaths(drafts)
    guess_patient_times(drafts, main)
    for draft in sorted(drafts, key=lambda draft: (draft is not main, draft.repeated)):
        if draft is not main and draft.continues(main):
            draft.copy_roles(main)
        elif draft is not main and len(drafts) > 1:
            guess_lone_visit_time(draft, main)
            _guess_events(draft)
        guess_tests(draft)
        guess_unit_columns(draft)
        for heading in draft.free:
            draft.columns[heading] = _predictor(draft, heading, drafts, draft is main)
    layout = Layout(tuple(draft.layout() for draft in everything))
    return replace(layout, recurrent_event=_event_noun(layout))


def _give_known_markers(draft: Draft, markers: Sequence[str]) -> None:
    """Only in a table with a time to spare: beside a status, one time is the follow-up."""
    names = {words.key(name): name for name in markers}
    spare = len(set(draft.times()) | set(draft.having("visit_time"))) > _has_outcome(draft)
    for heading in draft.free:
        if words.key(heading) in names and (spare or draft.repeated):
            draft.columns[heading] = Column("marker", names[words.key(heading)])


def _may_hold_status(draft: Draft) -> bool:
    intervals = any(words.says_only(name, words.START, words.TIME) for name in draft.cells)
    found = (status_rank(draft, k) or (intervals and is_flag(draft.cells[k])) for k in draft.free)
    return bool(draft.having("status")) or any(found)


def _with_patients(drafts: list[Draft]) -> list[Draft]:
    """Find each table's id. Those without one, such as a sheet of notes, are ignored."""
    shared = Counter(words.tokens(heading) for draft in drafts for heading in draft.cells)
    for draft in drafts:
        named = [name for name in draft.free if words.id_rank(name) and _could_be_id(draft, name)]
        if named and not draft.having("id"):
            best = max(named, key=lambda k: (words.id_rank(k), shared[words.tokens(k)]))
            draft.give(best, "id")
    for draft in sorted(drafts, key=lambda draft: not _has_outcome(draft)):
        if not draft.having("id") and (unnamed := _unnamed_id(draft, drafts)):
            draft.give(unnamed, "id")
    found = [draft for draft in drafts if draft.having("id") or _has_outcome(draft)] or drafts[:1]
    for draft in drafts:
        for heading in draft.free if draft not in found else ():
            draft.ignore(heading, "its table has no patient id")
    return found


def _has_outcome(draft: Draft) -> bool:
    return bool(draft.times()) and any(status_rank(draft, name) for name in draft.free)


def _could_be_id(draft: Draft, heading: str) -> bool:
    cells = draft.cells[heading]
    if words.id_rank(heading) in (2, 4):
        return True
    measured = cells.numeric and (cells.numbers() % 1 > 0).any()  # `pt` may be prothrombin time
    coded = cells.distinct <= 2 and len(draft.table) > 100  # `case` may be case or control
    return not (measured or coded or heading in draft.table.dated)


def _unnamed_id(draft: Draft, drafts: list[Draft]) -> str | None:
    """The column that holds another table's ids, or else a first column that could be an id."""
    times = draft.possible_times()
    possible = [k for k in draft.free if k not in times and not status_rank(draft, k)]
    possible = [k for k in possible if _could_be_id(draft, k) and not words.says(k, words.FIXED)]
    if known := [each.cells[name].texts for each in drafts for name in each.having("id")]:
        shares = {k: pc.mean(pc.is_in(draft.cells[k].texts, known[0])).as_py() for k in possible}
        return next((name for name, share in shares.items() if share and share > 0.5), None)
    first = next((name for name in draft.cells if not name.startswith(UNNAMED)), None)
    if not times or first not in possible:
        return None
    cells = draft.cells[first]
    runs = 1 + np.count_nonzero(np.diff(cells.codes))
    grouped = runs == len(cells.texts) and (
        runs == len(draft.table) or len(times) + len(drafts) > 2
    )
    return first if grouped or (cells.distinct > MOST_VALUES and not cells.numeric) else None


def _table_of_deaths(drafts: list[Draft]) -> Draft:
    """With no status anywhere, a date of death may tell the outcome."""
    for draft in drafts:
        if draft.having("outcome_time", "follow_up", "stop"):
            return draft
    for telling in (words.DEATH, words.FOLLOW_UP):
        for draft in drafts:
            if any(words.says(name, telling) for name in draft.times()):
                return draft
    return min(drafts, key=lambda draft: draft.repeated)


def _guess_events(draft: Draft) -> None:
    """A timed table lists events if it measures nothing, or if its name or its time's says so."""
    timed = draft.having("visit_time")
    if not timed or draft.having("status", "marker", "test_name"):
        return
    rest = [name for name in draft.free if not _unusable(draft, name)]
    kinds = [k for k in rest if words.says_only(k, words.KIND, words.RECURRENCE)]
    named = any(words.says(name, words.RECURRENCE) for name in (timed[0], draft.table.name))
    visits = any(
        words.says(name, words.VISIT | {"visits", "labs"}) for name in (timed[0], draft.table.name)
    )
    if named or not (visits or set(rest) - set(kinds)):
        draft.give(timed[0], "event_time")
        if kinds and not draft.having("event_type"):
            draft.give(kinds[0], "event_type")


def _predictor(draft: Draft, heading: str, drafts: list[Draft], main: bool) -> Column:
    """A column that is constant within patients is a covariate; one that varies is a marker."""
    if reason := _unusable(draft, heading):
        return Column("ignore", reason=reason)
    if not draft.having("stop", "visit_time"):
        if draft.having("event_time") and not main:
            return Column("ignore", reason="it describes the events")
        varies = draft.variation(heading) * len(draft.sizes) > 1.5  # in one patient, it is a fault
        return Column("marker" if varies else "covariate")
    fixed = words.says_only(heading, words.FIXED, words.UNIT_WORDS)
    if fixed or (not draft.variation(heading) and _known_at_first_row(draft, heading)):
        others = (k for each in drafts if each is not draft for k in each.having("covariate"))
        enough = (draft.sizes > 1).sum() >= ENOUGH_PATIENTS
        if words.key(heading) in map(words.key, others):
            if fixed or enough or not draft.cells[heading].numeric:
                return Column("ignore", reason="another table has it")
        elif fixed or main or enough:
            return Column("covariate")
    if status_rank(draft, heading) >= NAMED:
        return Column("ignore", reason="it is a second status")
    if _is_interval_length(draft, heading):
        return Column("ignore", reason="it gives away when the interval ends")
    if _counts_rows(draft, heading):
        return Column("ignore", reason="it numbers the rows")
    if draft.having("test_name"):
        return Column("ignore", reason="it describes the tests")
    return Column("marker")


def _unusable(draft: Draft, heading: str) -> str:
    """Why a column cannot be a predictor, if it cannot."""
    cells = draft.cells[heading]
    if heading in draft.table.dated or (heading in draft.times() and draft.variation(heading)):
        return "it is another time or date"
    identifies = words.id_rank(heading) in (2, 4) or words.tokens(heading)[-1:] == ("id",)
    if (
        identifies
        or heading.startswith(UNNAMED)
        or words.says_only(heading, words.PERSONAL, _OF_A_NAME)
    ):
        return "it is an identifier or a note"
    of_redcap = words.says(heading, words.vocabulary("redcap")) or (
        draft.table.instrument is not None
        and ("complete" in words.tokens(heading) or words.key(heading) == "event name")
    )
    of_redcap |= heading.endswith("_complete") and bool({"2", "Complete"} & set(cells.values[:3]))
    if of_redcap or words.says_only(heading, _BOOKKEEPING, words.NUMBER):
        return "it is bookkeeping"
    filled = cells.counts[~cells.missing].sum()
    if not cells.numeric and cells.distinct > min(MOST_LEVELS, max(20, filled / 2)):
        return "it is free text"
    return ""


def _known_at_first_row(draft: Draft, heading: str) -> bool:
    """A value that was measured once, but later on, is not known at entry."""
    cells = draft.cells[heading]
    filled = ~cells.missing[cells.codes]
    return len(np.unique(draft.owner[filled & draft.first])) >= 0.9 * len(
        np.unique(draft.owner[filled])
    )


def _is_interval_length(draft: Draft, heading: str) -> bool:
    if not (draft.having("start") and draft.having("stop") and draft.cells[heading].numeric):
        return False
    start, stop, own = map(
        draft.table.rough_numbers, (draft.having("start")[0], draft.having("stop")[0], heading)
    )
    return any(in_step(own, other) for other in (stop - start, stop))


def _counts_rows(draft: Draft, heading: str) -> bool:
    cells = draft.cells[heading]
    if not cells.numeric or (draft.sizes > 2).sum() < ENOUGH_PATIENTS:
        return False
    lowest, highest = draft.extremes(cells.numbers())
    return bool((highest - lowest == draft.sizes - 1).all() and np.ptp(lowest) == 0)


def _event_noun(layout: Layout) -> str:
    """What a recurrent event is called: "readmission", from a heading or a table's name."""
    names = [
        k
        for table, heading, _ in layout.columns("status", "event_time")
        for k in (heading, table.name)
    ]
    nouns = (word for name in names for word in words.tokens(name) if word in words.RECURRENCE)
    nouns = (noun.removesuffix("s") for noun in nouns if len(noun) > 6)
    return next((noun for noun in nouns if noun not in ("recurrent", "admitted")), "event")
