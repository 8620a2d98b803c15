"""What the rows of a table are: visits, intervals, tests, events, or endpoints."""

from itertools import permutations, product

import numpy as np
import pandas as pd

from dynpred_core.cohort.levels import natural_ranks
from dynpred_core.reading import words
from dynpred_core.reading.cells import matches
from dynpred_core.reading.draft import ENOUGH_PATIENTS, Draft
from dynpred_core.reading.guess_outcome import status_rank
from dynpred_core.reading.layout import ROW_TIMES, Column
from dynpred_core.reading.statuses import MOST_VALUES, is_flag
from dynpred_core.reading.timeline import Timeline

MOST_CANDIDATES = 8
_NAMING = words.TEST | words.vocabulary("lab name description label code observation measurement")
_BESIDES = _NAMING | words.vocabulary("id cd type numeric num number as ord order reference")
_UNIT = words.vocabulary("unit units uom")


def guess_rows(draft: Draft) -> None:
    """With several rows a patient: their endpoints, their start and stop, or the visit's time."""
    if draft.having(*ROW_TIMES) or (draft.repeated and draft.having("marker_time")):
        return
    if not draft.repeated:  # one visit each: only a known marker shows that a row is a visit
        times = list(filter(_names_a_row, draft.times()))
        if times and any(draft.columns[name].at is None for name in draft.having("marker")):
            total = {name: np.nansum(draft.numbers(name)) for name in times}
            rank = {k: (not words.says(k, words.ENTRY), _visit_rank(k), -total[k]) for k in times}
            draft.give(max(times, key=rank.__getitem__), "visit_time")
        return
    varying = [name for name in draft.times() if draft.variation(name)]
    varying = list(filter(draft.measured, varying)) or varying
    rising = [name for name in draft.free[:100] if draft.cells[name].numeric and draft.rises(name)]
    has_status = any(status_rank(draft, name) for name in draft.free) or bool(
        draft.having("status")
    )
    spans = [] if draft.having("endpoint") else [*varying, *rising]
    if _guess_interval(draft, spans, has_status) or _guess_endpoints(draft):
        return
    varying = varying or [name for name in draft.possible_times() if name in rising]
    if has_status:  # a follow-up time that differs for the odd patient is a fault, not a visit
        constants = [name for name in draft.possible_times() if not draft.variation(name)]
        unlike_ends = [name for name in varying if not words.says(name, words.FOLLOW_UP)]
        varying = unlike_ends or [name for name in varying if draft.variation(name) > 0.5]
        if len(varying) == 1 and not constants and draft.variation(varying[0]) <= 0.5:
            return
    if varying:
        best = max(varying, key=lambda name: (round(draft.variation(name), 1), _visit_rank(name)))
        draft.give(best, "visit_time")


def _guess_endpoints(draft: Draft) -> bool:
    """A row for each kind of event. One that did not happen has the time of the last kind."""
    size = int(np.median(draft.sizes)) if len(draft.sizes) >= ENOUGH_PATIENTS else 0
    kinds = [k for k in draft.free if draft.cells[k].distinct == size and not draft.shares_rows(k)]
    kinds = draft.having("endpoint") or kinds
    varying = [name for name in draft.free if name not in kinds and draft.variation(name)]
    flags = draft.having("status") or [name for name in varying if draft.cells[name].distinct == 2]
    times = draft.having("follow_up") or list(filter(draft.measured, varying))[:MOST_CANDIDATES]
    for flag, time in product(flags, times) if kinds else ():
        early, kind = draft.numbers(time) < draft.each(time)[draft.owner], draft.cells[kinds[0]]
        tied, by_kind = np.bincount(draft.owner, early) == 0, np.bincount(kind.codes, early)
        flagged = np.bincount(draft.cells[flag].codes, early).max() > 0.8 * early.sum()
        nested = flagged and tied.mean() > 0.05 and not by_kind.min() and time not in flags
        if draft.having("endpoint") or nested:
            draft.columns[kinds[0]] = Column("endpoint", kind.texts[by_kind.argmin()].as_py())
            draft.give(time, "follow_up")
            draft.give(flag, "status")
            return True
    return False


def _guess_interval(draft: Draft, times: list[str], has_status: bool) -> bool:
    """Two columns where each row starts as the last one stops, or else that are named so."""
    ranks = {}
    coded = has_status or any(draft.cells[name].distinct <= 3 for name in draft.free)
    for start, stop in permutations(
        list(dict.fromkeys(times))[:MOST_CANDIDATES] if coded else (), 2
    ):
        order = np.lexsort((draft.numbers(start), draft.owner))
        begins, ends = draft.numbers(start)[order], draft.numbers(stop)[order]
        meet = ((begins[1:] == ends[:-1]) & (begins < ends)[:-1])[np.diff(draft.owner[order]) == 0]
        named = words.says(start, words.START) and words.says(stop, words.STOP - {"to"})
        if meet.mean() > 0.7 or (named and has_status):
            ranks[start, stop] = meet.mean() > 0.7, named, draft.cells[start].distinct
    for heading, role in zip(
        max(ranks, key=ranks.__getitem__, default=()), ("start", "stop"), strict=False
    ):
        draft.give(heading, role)
    return bool(ranks)


def _names_a_row(heading: str) -> bool:
    """`date`, `visit_day` and `admission_date` do; `surgery_date` does not."""
    return words.subject(heading) <= words.VISIT | words.RECURRENCE | words.ENTRY


def _visit_rank(heading: str) -> tuple[bool, bool]:
    return _names_a_row(heading), words.says(heading, words.VISIT)


def guess_events(draft: Draft, timeline: Timeline) -> None:
    """Beside the patients' table, timed rows are visits or events, even at one row a patient."""
    of_rows = bool(draft.table.instrument) or words.says(draft.table.name, words.RECURRENCE)
    of_patients = draft.having("birth") or any(words.says(k, words.FIXED) for k in draft.free)
    lone = timeline.dated and len(draft.times()) == 1 and not of_patients  # `echo_date, lvef`
    times = [name for name in draft.times() if of_rows or lone or _names_a_row(name)]
    if times and not draft.having(*ROW_TIMES, "entry", "follow_up", "outcome_time", "status"):
        draft.give(max(times, key=_visit_rank), "visit_time")
    if draft.having("status", "marker", "test_name", "event_flag"):
        return
    rest = [k for k in draft.free if k not in draft.table.dated and draft.cells[k].distinct > 1]
    few = [k for k in rest if draft.cells[k].distinct <= MOST_VALUES and not draft.cells[k].numeric]
    kinds = [name for name in draft.free if words.says_only(name, words.KIND, words.RECURRENCE)]
    for time in (name for name in draft.having("visit_time") if name not in draft.chosen):
        names, absent = f"{time} {draft.table.name}", timeline.without_rows(draft, time)
        visits = words.says(names, words.VISIT | {"visits", "labs"})
        bare, sporadic = set(draft.free) <= set(kinds), absent > 0.05
        unmeasured = (bare and not visits) or (sporadic and (bare or (rest == few and not visits)))
        if words.says(names, words.RECURRENCE) or unmeasured:
            draft.columns[time] = Column("event_time")
        elif not visits and absent > 0.25:
            del draft.columns[time]
            draft.ask(time, "dates rows that many patients lack", "event_time", "visit_time")
    if draft.having("event_time") and not draft.having("event_type"):
        ranks = {k: natural_ranks(draft.cells[k].values) for k in few if not words.is_status(k)}
        unordered = [name for name, each in ranks.items() if len({*each.values()}) < len(each)]
        if kinds:
            draft.give(kinds[0], "event_type")
        elif unordered:
            draft.ask(unordered[0], "may tell kinds of event apart", "event_type", "ignore")


def guess_tests(draft: Draft) -> None:
    """One row a test: its name in one column and its result in another."""
    _guess_unit_columns(draft)
    if not draft.having("visit_time"):
        return
    units = [name for name in draft.free if _holds_units(draft, name)]
    free = [name for name in draft.free if name not in units and name not in draft.table.dated]
    codes = [name for name in free if words.says(name, words.NUMBER - {"num", "number"})]
    worded = [name for name in free if not draft.cells[name].numeric]
    numbers = [name for name in free if draft.cells[name].numeric and name not in codes]
    results = [name for name in numbers + worded if words.says_only(name, words.VALUE, _BESIDES)]
    results = draft.having("test_value") or results or (numbers if len(numbers) == 1 else [])
    named = [name for name in worded if words.says_only(name, _NAMING, _BESIDES)]
    named += [name for name in codes if words.says_only(name, words.TEST, _BESIDES)]
    named.sort(key=lambda name: (draft.cells[name].distinct < 2, name in codes))
    shown = (name for name in worded + codes if _names_tests(draft, name, results[0]))
    if results and (test := next(iter(draft.having("test_name") or named or shown), "")):
        rows = draft.shares_rows(test, by_patient=False)
        alike = (k for k in worded if draft.shares_rows(k, by_patient=False) == rows)
        words_for = (k for k in alike if draft.shares_rows(k, test, by_patient=False) == rows)
        draft.give(next(words_for, test) if test in codes else test, "test_name")
        draft.give(results[0], "test_value")
        for name in units[:1]:
            draft.give(name, "test_unit")


def _holds_units(draft: Draft, heading: str) -> bool:
    cells = draft.cells[heading]
    written = (
        not cells.numeric and matches(cells.texts, r"^[\pL\d^*]+/\pL+\d?$|^%$") & ~cells.missing
    )
    return bool(np.any(written)) or words.says_only(heading, _UNIT, _BESIDES | words.VALUE)


def _names_tests(draft: Draft, heading: str, result: str) -> bool:
    """Whether a column parts the rows of one moment, or all but fixes the size of the result."""
    time = draft.having("visit_time")[0]
    if 4 * (shared := draft.shares_rows(time)) >= len(draft.table):
        return 5 * draft.shares_rows(time, heading) < shared
    ranks = pd.Series(draft.numbers(result)).rank()
    explained = ranks.groupby(draft.cells[heading].codes).transform("mean").var()
    enough = draft.variation(heading) > 0.5 and len(ranks) > 5 * ENOUGH_PATIENTS
    return bool(enough and explained > 0.6 * ranks.var())


def _guess_unit_columns(draft: Draft) -> None:
    """`creatinine_unit` beside `creatinine`. But `dialysis_unit` beside a 0/1 flag is a place."""
    measured = {words.tokens(name): name for name in draft.free if draft.cells[name].numeric}
    for heading in draft.free:
        stem, cells = words.tokens(heading)[:-1], draft.cells[heading]
        of_tests = words.says_only(measured.get(stem, "value"), words.VALUE, _BESIDES)
        named = not (of_tests or cells.numeric) and words.tokens(heading)[-1] in _UNIT
        if named and not is_flag(draft.cells[measured[stem]]):
            draft.columns[heading] = Column("test_unit", measured[stem])
