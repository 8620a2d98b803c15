"""A first guess at the role of every column. The values decide, and headings break ties."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from dynpred_core.reading import words
from dynpred_core.reading.draft import ENOUGH_PATIENTS, Draft
from dynpred_core.reading.guess_outcome import NAMED, guess_outcome, status_rank
from dynpred_core.reading.guess_rows import (
    guess_endpoints,
    guess_events,
    guess_row_times,
    guess_tests,
)
from dynpred_core.reading.guess_wide import guess_wide_columns
from dynpred_core.reading.layout import Column, Layout
from dynpred_core.reading.leaks import in_step
from dynpred_core.reading.levels import MOST_LEVELS
from dynpred_core.reading.tables import UNNAMED, Table
from dynpred_core.reading.timeline import Timeline, guess_pairs

MOST_IDS = 8  # candidates in a table
_TICKS = words.vocabulary("y yes x true checked ✓ ✔ ja oui si sí")
_CONCEPTS = {
    "0": "",
    "8507": "male",
    "8532": "female",
    "8515": "Asian",
    "8516": "Black",
    "8527": "White",
}
_BOOKKEEPING = words.vocabulary("repeat instrument instance complete seq visit visitnum enum row")


def guess_roles(
    tables: list[Table], chosen: dict[str, dict[str, Column]], markers: Sequence[str]
) -> Layout:
    """`chosen` holds the roles that the user gave, by table. The rest fit around them."""
    everything = [Draft(table, chosen.get(table.name)) for table in tables]
    drafts = _with_patients(everything)
    for draft in drafts:
        draft.skip_rows_without_id()
        for heading in draft.free:
            if draft.table.instrument is not None and draft.cells[heading].blank.all():
                draft.ignore(heading, "")  # it belongs to another instrument
            elif heading in draft.table.clocks.values():
                draft.ignore(heading, "")  # it is read with its date
            elif reason := _clerical(draft, heading):
                draft.ignore(heading, reason)
        guess_wide_columns(draft)
        _give_known_markers(draft, markers)
        guess_endpoints(draft)
        guess_row_times(draft)
        guess_pairs(draft)
    main = guess_outcome(drafts)
    timeline = Timeline(main, drafts)
    for draft in sorted(drafts, key=lambda draft: (draft is not main, draft.repeated)):
        if draft is not main and draft.continues(main):
            draft.copy_roles(main)
            guess_tests(draft)
        else:
            if draft is not main:
                guess_events(draft, timeline)
            guess_tests(draft)
            timeline.place_columns(draft)
        _give_predictors(draft, drafts, draft is main)
    layout = Layout(tuple(draft.layout() for draft in everything), clock=timeline.clock())
    recode = {
        k: new for each in drafts for k in each.having("covariate") if (new := _spelt_out(each, k))
    }
    return replace(layout, recurrent_event=_event_noun(layout), recode=recode)


def _spelt_out(draft: Draft, heading: str) -> dict[str, str]:
    """The words for OMOP's concepts; or "no" for the blanks of a column that is only ever ticked."""
    cells = draft.cells[heading]
    if heading.lower().endswith("_concept_id"):
        return _CONCEPTS if _CONCEPTS.keys() & {*cells.values} else {}
    if cells.distinct == 1 and not draft.everyone_has(heading) and cells.blank.any():
        tick = words.key(cells.values[0])
        return (
            {"": "0"}
            if tick == "1"
            else {cells.values[0]: "yes", "": "no"}
            if tick in _TICKS
            else {}
        )
    return {}


def _with_patients(drafts: list[Draft]) -> list[Draft]:
    """Find each table's id. Those without one, such as a sheet of notes, are ignored."""
    possible = {draft: draft.having("id") or _possible_ids(draft) for draft in drafts}

    def links(first: Draft, name: str) -> dict[Draft, tuple[float, str]]:
        """Each other table's column that best shares these ids."""
        best = {
            other: max([(_link(first, name, other, k), k) for k in possible[other]] or [(0, "")])
            for other in drafts
            if other is not first
        }
        return {other: link for other, link in best.items() if link[0]}

    shared = [(each, name, links(each, name)) for each in drafts for name in possible[each]]
    if shared := [each for each in shared if each[2]]:
        first, name, found = max(shared, key=lambda each: sum(k for k, _ in each[2].values()))
        for draft, (_, heading) in (found | {first: (0, name)}).items():
            draft.give(heading, "id")
    largest = max(drafts, key=lambda draft: len(draft.table) * len(draft.cells))
    kept = [each for each in drafts if _has_outcome(each)] or [largest] * (not shared)
    for draft in (each for each in drafts if not each.having("id")):
        named = max(filter(words.id_rank, possible[draft]), key=words.id_rank, default=None)
        alike = any(draft.cells.keys() == each.cells.keys() for each in kept)
        if heading := named or (alike and _lone_id(draft, possible[draft])):
            draft.give(heading, "id")
    kept = [draft for draft in drafts if draft.having("id") or draft in kept]
    for draft in (each for each in drafts if each not in kept):
        for heading in draft.free:
            draft.ignore(heading, "its table has no patient id")
    return kept


def _possible_ids(draft: Draft) -> list[str]:
    def possible(heading: str) -> bool:
        cells = draft.cells[heading]
        if words.id_rank(heading) in (2, 4):
            return True
        if cells.distinct <= 2 and len(draft.table) > 100:  # `case` may be case or control
            return False
        other = heading in draft.table.dated or words.says(heading, words.TIME | words.FIXED)
        fractions = cells.numeric and (cells.numbers() % 1 > 0).any()  # `pt` may be a clotting time
        return not (other or fractions or words.is_status(heading) or heading.startswith(UNNAMED))

    ranked = sorted(draft.free, key=words.id_rank, reverse=True)
    return [name for name in ranked[: 4 * MOST_IDS] if possible(name)][:MOST_IDS]


def _link(first: Draft, name: str, second: Draft, other: str) -> float:
    """Grows with the values that two columns share, and with the hints in their headings."""
    own, theirs = first.cells[name].texts, second.cells[other].texts
    both = pc.sum(pc.is_in(own, theirs)).as_py() or 0
    ranks = words.id_rank(name), words.id_rank(other)
    if 2 * both <= min(len(own), len(theirs)) or (both < ENOUGH_PATIENTS / 2 and not any(ranks)):
        return 0
    hints = (1 + ranks[0]) * (1 + ranks[1]) * (1 + (words.key(name) == words.key(other)))
    return float(hints * both**2 / (len(own) + len(theirs) - both))


def _lone_id(draft: Draft, possible: list[str]) -> str | None:
    """The column within which others are constant, or else a first column that never repeats."""

    def constants(heading: str) -> int:
        trial = Draft(draft.table, {heading: Column("id")})
        if 5 * (trial.sizes > 1).sum() < len(trial.sizes) or len(trial.sizes) < 2:
            return 0
        others = (k for k in trial.free[: 4 * MOST_IDS] if draft.cells[k].distinct > 1)
        telling = (k for k in others if 2 * draft.cells[k].distinct > min(10, len(trial.sizes)))
        return sum(trial.variation(k) < 0.05 or trial.rises(k) for k in telling)

    counts = {name: constants(name) for name in possible}
    first = next((name for name in draft.cells if not name.startswith(UNNAMED)), "")
    unique = first in possible and draft.cells[first].distinct >= 0.95 * len(draft.table)
    best = max(counts, key=lambda k: (counts[k], k == first), default="")
    return best if counts.get(best, 0) > unique else first if unique else None


def _has_outcome(draft: Draft) -> bool:
    named = bool(draft.times()) and any(status_rank(draft, name) for name in draft.free)
    return named or bool(draft.having("status", "follow_up"))


def _clerical(draft: Draft, heading: str) -> str:
    """Why a column says nothing of the patient, if it does not."""
    cells, tokens = draft.cells[heading], words.tokens(heading)
    unique = cells.numeric and cells.distinct == len(draft.table) > 2 * ENOUGH_PATIENTS
    counts_up = unique and draft.repeated and (np.diff(np.sort(cells.numbers())) == 1).mean() > 0.9
    key = words.id_key(heading) and cells.distinct > max(20, len(draft.table) / 2)
    named = words.says_only(heading, words.PERSONAL, words.PERSON | {"first", "last", "full"})
    if words.id_rank(heading) in (2, 4) or heading.startswith(UNNAMED) or key or counts_up:
        return "it is an identifier"
    if named and not (draft.repeated and tokens == ("name",)):  # there it may name the tests
        return "it is a name or a note"
    of_redcap = "redcap" in tokens or tokens == ("event", "name")
    of_redcap |= tokens[-1:] == ("complete",) and (
        draft.table.instrument is not None or bool({"2", "Complete"} & set(cells.values[:3]))
    )
    if of_redcap or words.says_only(heading, _BOOKKEEPING, words.NUMBER):
        return "it is bookkeeping"
    return ""


def _give_known_markers(draft: Draft, markers: Sequence[str]) -> None:
    """Only in a table with a time to spare: beside a status, one time is the follow-up."""
    names = {words.key(name): name for name in markers}
    if names and (
        draft.repeated or len(draft.times() + draft.having("visit_time")) > _has_outcome(draft)
    ):
        for heading in (name for name in draft.free if words.key(name) in names):
            draft.columns[heading] = Column("marker", names[words.key(heading)])


def _give_predictors(draft: Draft, drafts: list[Draft], main: bool) -> None:
    """A column that is constant within patients is a covariate; one that varies is a marker."""
    others = {
        words.key(k) for each in drafts if each is not draft for k in each.having("covariate")
    }
    times, timed = (
        set(draft.times()),
        draft.having("stop", "visit_time", *["marker_time"] * draft.repeated),
    )
    enough = (draft.sizes > 1).sum() >= ENOUGH_PATIENTS
    described = (
        "the tests" * bool(draft.having("test_name"))
        or "the events" * bool(draft.having("event_time") and not (main or timed))
        or "the deaths"
        * any(map(draft.everyone_has, draft.having("outcome_time")))
        * (len(drafts) > 1 and not draft.having("status", "entry", "follow_up"))
    )
    of_patients = bool(draft.having("event_flag", "covariate")) or draft.table.instrument == ""
    interval = [draft.numbers(name) for name in draft.having("start", "stop")]
    for heading in draft.free:
        cells, steady = draft.cells[heading], draft.steady(heading)
        fixed = words.says_only(heading, words.FIXED, words.UNIT_WORDS)
        constant = fixed or (steady and _known_at_first_row(draft, heading))
        if heading in draft.table.dated or (heading in times and not steady):
            draft.ignore(heading, "it is another time or date")
        elif not cells.numeric and cells.distinct > min(
            MOST_LEVELS, max(20, cells.filled.sum() / 2)
        ):
            draft.ignore(heading, "it is free text")
        elif words.tokens(heading)[-1:] == ("id",) and not 1 < cells.distinct <= MOST_LEVELS:
            draft.ignore(heading, "it is an identifier")
        elif described and not (fixed or (constant and (main or of_patients))):
            draft.ignore(heading, f"it describes {described}")
        elif not timed:  # in one patient, a second value is a fault
            varies = not steady and draft.variation(heading) * len(draft.sizes) > 1.5
            draft.give(heading, "marker" if varies else "covariate")
        elif constant and words.key(heading) in others and (fixed or enough or not cells.numeric):
            draft.ignore(heading, "another table has it")
        elif constant and words.key(heading) not in others and (fixed or main or enough):
            draft.give(heading, "covariate")
        elif status_rank(draft, heading) >= NAMED:
            draft.ignore(heading, "it is a second status")
        elif len(interval) == 2 and any(
            in_step(draft.numbers(heading), each)
            for each in (interval[1] - interval[0], interval[1])
        ):
            draft.ignore(heading, "it gives away when the interval ends")
        elif _counts_rows(draft, heading):
            draft.ignore(heading, "it numbers the rows")
        elif in_step(draft.numbers(heading), draft.row_time) and enough:
            draft.ignore(heading, "it is another time or date")
        else:
            draft.give(heading, "marker")


def _known_at_first_row(draft: Draft, heading: str) -> bool:
    """A value that was measured once, but later on, is not known at entry."""
    filled = draft.cells[heading].filled
    at_first, ever = (np.bincount(draft.owner, rows) > 0 for rows in (filled & draft.first, filled))
    return bool(at_first.sum() >= 0.9 * ever.sum())


def _counts_rows(draft: Draft, heading: str) -> bool:
    if not draft.cells[heading].numeric or (draft.sizes > 2).sum() < ENOUGH_PATIENTS:
        return False
    lowest, highest = draft.range(heading)
    return bool((highest - lowest == draft.sizes - 1).mean() > 0.9 and np.ptp(lowest) == 0)


def _event_noun(layout: Layout) -> str:
    """What a recurrent event is called: "readmission", from a heading or a table's name."""
    columns = layout.columns("status", "event_time")
    names = [k for table, heading, _ in columns for k in (heading, table.name)]
    nouns = (word for name in names for word in words.tokens(name) if word in words.RECURRENCE)
    nouns = (noun.removesuffix("s") for noun in nouns if len(noun) > 6)
    if len({each.name for *_, each in layout.columns("event_time")}) > 1:
        return "event"
    return next((noun for noun in nouns if noun not in ("recurrent", "admitted")), "event")
