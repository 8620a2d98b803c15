"""A first guess at the role of every column. The values decide, and headings break ties."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from dynpred_core.errors import DataError
from dynpred_core.reading import words
from dynpred_core.reading.draft import ENOUGH_PATIENTS, Draft, in_step
from dynpred_core.reading.guess_outcome import NAMED, guess_outcome, status_rank
from dynpred_core.reading.guess_rows import guess_events, guess_rows, guess_tests
from dynpred_core.reading.guess_wide import guess_wide_columns
from dynpred_core.reading.layout import Column, Layout
from dynpred_core.reading.tables import UNNAMED, Table
from dynpred_core.reading.timeline import Timeline, guess_pairs
from dynpred_core.reading.values import MOST_LEVELS

MOST_IDS = 8  # candidates in a table
_BOOKKEEPING = words.vocabulary("repeat instrument instance complete seq visit visitnum enum row")
_TICKS = words.vocabulary("y yes x true checked ✓ ✔")
_CONCEPTS = {"8507": "male", "8532": "female", "8515": "Asian", "8516": "Black", "8527": "White"}


def guess_roles(
    tables: list[Table], chosen: dict[str, dict[str, Column]], markers: Sequence[str]
) -> Layout:
    """`chosen` holds the roles that the user gave, by table. The rest fit around them."""
    everything = [Draft(table, chosen.get(table.name)) for table in tables]
    drafts = _with_patients(everything)
    for draft in drafts:
        draft.skip_rows_without_id()
        for heading in draft.free:
            if (reason := _clerical(draft, heading)) is not None:
                draft.ignore(heading, reason)
        guess_wide_columns(draft)
        _give_known_markers(draft, markers)
        guess_rows(draft)
        guess_pairs(draft)
    if not len((main := guess_outcome(drafts)).table):
        raise DataError(f"'{main.table.name}' has no rows with a patient id. Export it again.")
    timeline = Timeline(main, drafts)
    for draft in sorted(drafts, key=lambda draft: (draft is not main, draft.repeated)):
        if draft is not main and draft.continues(main):
            draft.copy_roles(main)
        elif draft is not main:
            guess_events(draft, timeline)
        guess_tests(draft)
        timeline.place_columns(draft)
        _give_predictors(draft, drafts, draft is main)
    spelt = {k: _spelt_out(each, k) for each in drafts for k in each.having("covariate")}
    return Layout(
        tuple(draft.layout() for draft in everything),
        clock=timeline.clock(),
        recode={heading: recode for heading, recode in spelt.items() if recode},
        recurrent_event=_event_noun(drafts),
    )


def _with_patients(drafts: list[Draft]) -> list[Draft]:
    """Find each table's id. Those without one, such as a sheet of notes, are ignored."""
    possible = {draft: draft.having("id") or _possible_ids(draft) for draft in drafts}

    def links(first: Draft, name: str) -> dict[Draft, tuple[float, str]]:
        """Each other table's column that best shares these ids."""
        others = (each for each in drafts if each is not first and possible[each])
        best = {k: max((_link(first, name, k, own), own) for own in possible[k]) for k in others}
        return {first: (0, name)} | {other: link for other, link in best.items() if link[0]}

    tried = (links(draft, name) for draft in drafts for name in possible[draft])
    shared = max(tried, key=lambda found: sum(link for link, _ in found.values()), default={})
    for draft, (_, heading) in shared.items() if len(shared) > 1 else ():
        draft.give(heading, "id")
    largest = max(drafts, key=lambda draft: len(draft.table) * len(draft.cells))
    kept = list(filter(_has_outcome, drafts)) or ([] if len(shared) > 1 else [largest])
    for draft in (each for each in drafts if not each.having("id")):
        named = max(filter(words.id_rank, possible[draft]), key=words.id_rank, default="")
        alike = any(draft.cells.keys() == each.cells.keys() for each in kept)
        if heading := named or (_lone_id(draft, possible[draft]) if alike else ""):
            draft.give(heading, "id")
        for name in () if heading or draft in kept else draft.free:
            draft.ignore(name, "its table has no patient id")
    return [draft for draft in drafts if draft.having("id") or draft in kept]


def _possible_ids(draft: Draft) -> list[str]:
    def possible(heading: str) -> bool:
        cells = draft.cells[heading]
        coded = cells.distinct <= 2 and len(draft.table) > 100  # `case` may be case or control
        fractions = cells.numeric and (cells.numbers() % 1 > 0).any()  # `pt` may be a clotting time
        other = words.says(heading, words.TIME | words.FIXED) or words.is_status(heading)
        other = other or heading in draft.table.dated or heading.startswith(UNNAMED)
        return words.id_rank(heading) in (2, 4) or not (coded or fractions or other)

    ranked = sorted(draft.free, key=words.id_rank, reverse=True)[: 4 * MOST_IDS]
    return list(filter(possible, ranked))[:MOST_IDS]


def _link(first: Draft, name: str, second: Draft, other: str) -> float:
    """Grows with the values that two columns share, and with the hints in their headings."""
    own, theirs = first.cells[name].texts, second.cells[other].texts
    both, ranks = (
        pc.sum(pc.is_in(own, theirs)).as_py() or 0,
        list(map(words.id_rank, (name, other))),
    )
    if 2 * both <= min(len(own), len(theirs)) or (both < ENOUGH_PATIENTS / 2 and not any(ranks)):
        return 0
    hints = (1 + ranks[0]) * (1 + ranks[1]) * (1 + (words.key(name) == words.key(other)))
    return float(hints * both**2 / (len(own) + len(theirs) - both))


def _lone_id(draft: Draft, possible: list[str]) -> str:
    """The column within which others stay or rise, or else a first column that never repeats.

    A file that is sorted by stage or centre, and then by time, rises within those groups too.
    """

    def evidence(heading: str) -> tuple[int, bool]:
        """How many columns stay or rise, and whether that is more than sorting would give."""
        trial = Draft(draft.table, {heading: Column("id")})
        count, least = len(trial.sizes), min(ENOUGH_PATIENTS, len(trial.sizes)) / 2
        few = count < ENOUGH_PATIENTS and trial.sizes.mean() > 2 * count
        if few or not 5 * (trial.sizes > 1).sum() >= count > 1:
            return 0, False
        others = [k for k in trial.free[: 4 * MOST_IDS] if draft.cells[k].distinct > max(least, 1)]
        steady = [name for name in others if trial.variation(name) < 0.05]
        rising = [name for name in others if trial.rises(name)]
        from_zero = any((trial.range(name)[0] == 0).mean() > 0.5 for name in rising)
        rising = [k for k in rising if from_zero or (np.diff(draft.numbers(k)) < 0).any()]
        return len({*steady, *rising}), bool(steady) or from_zero or count < ENOUGH_PATIENTS

    if any(words.id_rank(name) for name in draft.chosen):  # the user has said that it is no id
        return ""
    first = next((name for name in draft.cells if not name.startswith(UNNAMED)), "")
    unique = first in possible and draft.cells[first].distinct >= 0.95 * len(draft.table)
    found = ((*evidence(name), name == first, name) for name in possible)
    count, sure, _, best = max(found, default=(0, False, False, ""))
    if count > unique and not sure:
        roles = ("id", "covariate") if best == first else ("covariate", "id")
        draft.ask(best, "may tell which rows are one patient's", *roles)
    return best if count > unique and sure else first if unique else ""


def _has_outcome(draft: Draft) -> bool:
    named = bool(draft.times()) and any(status_rank(draft, name) for name in draft.free)
    return named or bool(draft.having("status", "follow_up"))


def _clerical(draft: Draft, heading: str) -> str | None:
    """Why a column says nothing of the patient, if it does not; blank if it is read elsewhere."""
    cells, tokens, rows = draft.cells[heading], words.tokens(heading), len(draft.table)
    of_redcap = draft.table.instrument is not None
    if (of_redcap and cells.blank.all()) or heading in draft.table.clocks.values():
        return ""
    serial = draft.repeated and cells.numeric and cells.distinct == rows > 2 * ENOUGH_PATIENTS
    serial = serial and (np.diff(np.sort(cells.numbers())) == 1).mean() > 0.9
    key = words.is_key(heading) and cells.distinct > min(MOST_LEVELS, max(20, rows / 2))
    if words.id_rank(heading) in (2, 4) or heading.startswith(UNNAMED) or serial or key:
        return "it is an identifier"
    personal = words.says_only(heading, words.PERSONAL, words.PERSON | {"first", "last", "full"})
    if personal and not (draft.repeated and tokens == ("name",)):  # there it may name the tests
        return "it is a name or a note"
    form = tokens[-1:] == ("complete",) and (of_redcap or {"2", "Complete"} & {*cells.values[:3]})
    listed = words.says_only(heading, _BOOKKEEPING, words.NUMBER) or tokens == ("event", "name")
    return "it is bookkeeping" if form or listed or "redcap" in tokens else None


def _give_known_markers(draft: Draft, markers: Sequence[str]) -> None:
    """Only in a table with a time to spare: beside a status, one time is the follow-up."""
    names, times = {words.key(k): k for k in markers}, draft.times() + draft.having("visit_time")
    if names and (draft.repeated or len(times) > _has_outcome(draft)):
        for heading in (name for name in draft.free if words.key(name) in names):
            draft.columns[heading] = Column("marker", names[words.key(heading)])


def _give_predictors(draft: Draft, drafts: list[Draft], main: bool) -> None:
    """A column that is constant within patients is a covariate; one that varies is a marker."""
    others = {
        words.key(k) for each in drafts if each is not draft for k in each.having("covariate")
    }
    timed = draft.having("stop", "visit_time") or (draft.repeated and draft.having("marker_time"))
    times, described = set(draft.times()), _rows_are(draft, main or len(drafts) == 1)
    enough = (draft.sizes > 1).sum() >= ENOUGH_PATIENTS
    spans = [draft.numbers(name) for name in draft.having("stop", "start", "visit_time")]
    spans += [spans[0] - spans[1]] if draft.having("start") and draft.having("stop") else []
    of_patients = main or bool(draft.having("event_flag")) or draft.table.instrument == ""
    for heading in draft.free:
        cells, steady = draft.cells[heading], draft.steady(heading)
        fixed = words.says_only(heading, words.FIXED, words.UNIT_WORDS)
        constant = fixed or (steady and _known_at_first_row(draft, heading))
        elsewhere, most = words.key(heading) in others, max(20, cells.filled.sum() / 2)
        if heading in draft.table.dated or (heading in times and not steady):
            draft.ignore(heading, "it is another time or date")
        elif not cells.numeric and cells.distinct > min(MOST_LEVELS, most):
            draft.ignore(heading, "it is free text")
        elif words.is_key(heading) and cells.distinct < 2:
            draft.ignore(heading, "it is an identifier")
        elif described and not (fixed or (constant and of_patients)):
            draft.ignore(heading, f"it describes the {described}")
        elif not timed:  # in one patient, a second value is a fault
            varies = not steady and draft.variation(heading) * len(draft.sizes) > 1.5
            draft.give(heading, "marker" if varies else "covariate")
        elif constant and elsewhere and (fixed or enough or not cells.numeric):
            draft.ignore(heading, "another table has it")
        elif constant and not elsewhere and (fixed or main or enough):
            draft.give(heading, "covariate")
        elif status_rank(draft, heading) >= NAMED:
            draft.ignore(heading, "it is a second status")
        elif (enough or len(spans) > 2) and any(in_step(draft.numbers(heading), k) for k in spans):
            draft.ignore(heading, "it is another time, or gives away when the interval ends")
        elif _tells_ending(draft, heading):
            draft.ignore(heading, "it is known only once the interval has ended")
        elif draft.counts_rows(heading):
            draft.ignore(heading, "it numbers the rows")
        else:
            draft.give(heading, "marker")


def _rows_are(draft: Draft, main: bool) -> str:
    """What a table's other columns describe, if it is not the patient."""
    if draft.having("test_name", "endpoint"):
        return "tests" if draft.having("test_name") else "endpoints"
    if draft.having("event_time") and not (main or draft.having("stop", "visit_time")):
        return "events"
    dead = any(map(draft.everyone_has, draft.having("outcome_time")))
    return "deaths" if dead and not draft.having("status", "entry", "follow_up") else ""


def _known_at_first_row(draft: Draft, heading: str) -> bool:
    """A value that was measured once, but later on, is not known at entry."""
    filled = draft.cells[heading].filled
    at_first, ever = (np.bincount(draft.owner, rows) > 0 for rows in (filled & draft.first, filled))
    return bool(at_first.sum() >= 0.9 * ever.sum())


def _tells_ending(draft: Draft, heading: str) -> bool:
    """Whether a value is mostly known for intervals that end in one way, and never in another."""
    for name in draft.having("status") if draft.having("stop") else ():
        codes = draft.cells[name].codes
        rows, known = np.bincount(codes), np.bincount(codes, draft.cells[heading].filled)
        shares = (known / np.maximum(rows, 1))[rows >= ENOUGH_PATIENTS]
        if (shares > 0.5).any() and (shares < 0.02).any():
            return True
    return False


def _spelt_out(draft: Draft, heading: str) -> dict[str, str]:
    """The words for OMOP's concepts; or "no" for the blanks of a column that is only ticked."""
    cells = draft.cells[heading]
    if heading.lower().endswith("_concept_id") and _CONCEPTS.keys() & {*cells.values}:
        return _CONCEPTS | {"0": ""}
    if cells.distinct != 1 or draft.everyone_has(heading) or not cells.blank.any():
        return {}
    tick = cells.values[0]
    return (
        {"": "0"} if tick == "1" else {tick: "yes", "": "no"} if words.key(tick) in _TICKS else {}
    )


def _event_noun(drafts: list[Draft]) -> str:
    """What a recurrent event is called: "readmission", from a heading or a table's name."""
    columns = [(each, k) for each in drafts for k in each.having("status", "event_time")]
    tokens = (word for each, k in columns for word in words.tokens(f"{k} {each.table.name}"))
    nouns = {word.removesuffix("s") for word in tokens if word in words.RECURRENCE and word[6:]}
    types = {each.columns[k].name for each, k in columns if each.columns[k].name}
    nouns -= {"recurrent", "admitted"}
    return max(sorted(nouns), key=len) if nouns and len(types) < 2 else "event"
