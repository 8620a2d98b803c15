"""What the rows of a table are: visits, intervals, tests, events, or endpoints."""

from itertools import permutations, product

import numpy as np
import pandas as pd

from dynpred_core.cohort.levels import natural_ranks
from dynpred_core.reading import words
from dynpred_core.reading.cells import matches
from dynpred_core.reading.draft import ENOUGH_PATIENTS, Draft
from dynpred_core.reading.guess_outcome import status_rank
from dynpred_core.reading.layout import OPEN, ROW_TIMES, Column
from dynpred_core.reading.statuses import MOST_VALUES, is_flag
from dynpred_core.reading.timeline import Timeline

MOST_CANDIDATES = 8
_NAMING = words.TEST | words.vocabulary("lab name description label code observation measurement")
_BESIDES = _NAMING | words.vocabulary("id cd type numeric num number as ord order reference")
_UNIT = words.vocabulary("unit units uom")


def guess_endpoints(draft: Draft) -> None:
    """A row for each patient and kind of event, with its own time and flag.

    Where an earlier event did not happen, its row has the time of the last one.
    """
    size = int(np.median(draft.sizes)) if len(draft.sizes) >= ENOUGH_PATIENTS else 1
    kinds = draft.having("endpoint") or [
        name
        for name in draft.free
        if 1 < size == draft.cells[name].distinct and not draft.shares_rows(name)
    ]
    varying = [name for name in draft.free if name not in kinds and draft.variation(name)]
    flags = [name for name in varying if draft.cells[name].distinct == 2] if kinds else []
    times = draft.having("follow_up") or list(filter(draft.measured, varying))[:MOST_CANDIDATES]
    for flag, time in product(draft.having("status") or flags, times) if kinds else ():
        early, codes = draft.numbers(time) < draft.each(time)[draft.owner], draft.cells[flag].codes
        tied = (np.bincount(draft.owner, early) == 0).mean()
        flagged = early.any() and np.bincount(codes[early]).max() > 0.8 * early.sum()
        last = np.bincount(draft.cells[kinds[0]].codes, early)
        if draft.having("endpoint") or (
            flagged and tied > 0.05 and not last.min() and time != flag
        ):
            name = draft.cells[kinds[0]].texts[int(last.argmin())].as_py()
            draft.columns[kinds[0]] = Column("endpoint", name)
            draft.give(time, "follow_up")
            draft.give(flag, "status")
            return


def guess_row_times(draft: Draft) -> None:
    """In a table with several rows a patient: the start and stop, or else the visit's time."""
    if draft.having(*ROW_TIMES, "endpoint") or (draft.repeated and draft.having("marker_time")):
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
    rising = [k for k in draft.free[:100] if draft.cells[k].numeric and draft.rises(k)]
    has_status = draft.having("status") or any(status_rank(draft, name) for name in draft.free)
    if (has_status or any(draft.cells[name].distinct <= 3 for name in draft.free)) and (
        interval := _interval(draft, list(dict.fromkeys(varying + rising))[:MOST_CANDIDATES])
    ):
        draft.give(interval[0], "start")
        draft.give(interval[1], "stop")
        return
    varying = varying or [name for name in draft.possible_times() if name in rising]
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


def _names_a_row(heading: str) -> bool:
    """`date`, `visit_day` and `admission_date` do; `surgery_date` does not."""
    return words.subject(heading) <= words.VISIT | words.RECURRENCE | words.ENTRY


def _visit_rank(heading: str) -> tuple[bool, bool]:
    return _names_a_row(heading), words.says(heading, words.VISIT)


def _interval(draft: Draft, times: list[str]) -> tuple[str, str] | None:
    """Two columns where each row starts as the last one stops, or else that are named so."""
    pairs, joined = list(permutations(times, 2)), []
    for start, stop in pairs:
        order = np.lexsort((draft.numbers(start), draft.owner))
        begins, ends = draft.numbers(start)[order], draft.numbers(stop)[order]
        meet = (begins[1:] == ends[:-1]) & (begins < ends)[:-1]
        joined += [(start, stop)] * bool(meet[np.diff(draft.owner[order]) == 0].mean() > 0.7)
    named = [
        (start, stop)
        for start, stop in pairs
        if words.says(start, words.START) and words.says(stop, words.STOP - {"to"})
    ]
    named = named if any(status_rank(draft, name) for name in draft.free) or joined else []
    return next(iter([each for each in joined if each in named] + joined + named), None)


def guess_events(draft: Draft, timeline: Timeline) -> None:
    """Beside the patients' table, dated rows are visits or events, even at one row a patient."""
    of_rows = bool(draft.table.instrument) or words.says(draft.table.name, words.RECURRENCE)
    times = [name for name in draft.times() if of_rows or _names_a_row(name)]
    of_patients = draft.having("birth") or any(words.says(k, words.FIXED) for k in draft.free)
    if timeline.dated and len(draft.times()) == 1 and not of_patients:
        times = draft.times()  # `echo_date, lvef` may be from long after entry
    chosen = draft.having("event_time") or draft.chosen.intersection(draft.having("visit_time"))
    if times and not draft.having(*ROW_TIMES, "entry", "follow_up", "outcome_time", "status"):
        draft.give(max(times, key=_visit_rank), "visit_time")
    timed = draft.having("event_time", "visit_time")
    if not timed or draft.having("status", "marker", "test_name", "event_flag"):
        return
    rest = [k for k in draft.free if k not in draft.table.dated and draft.cells[k].distinct > 1]
    few = [k for k in rest if draft.cells[k].distinct <= MOST_VALUES and not draft.cells[k].numeric]
    kinds = [k for k in draft.free if words.says_only(k, words.KIND, words.RECURRENCE)]
    names = timed[0], draft.table.name
    named = any(words.says(name, words.RECURRENCE) for name in names)
    visits = any(words.says(name, words.VISIT | {"visits", "labs"}) for name in names)
    sporadic = timeline.sporadic(draft, timed[0])
    if not chosen:
        bare = set(draft.free) <= set(kinds)
        if (
            named
            or (bare and (sporadic or not visits))
            or (sporadic and not visits and rest == few)
        ):
            draft.columns[timed[0]] = Column("event_time")
        elif sporadic and not visits and all(draft.cells[k].distinct <= 10 for k in rest):
            reason = "dates rows that many patients lack, and hardly any has at entry"
            draft.columns[timed[0]] = Column(OPEN, "", reason=reason, choices=ROW_TIMES[:0:-1])
    if draft.having("event_time") and not draft.having("event_type"):
        graded = {k: len({*natural_ranks(draft.cells[k].values).values()}) for k in few}
        unordered = [name for name in few if graded[name] < draft.cells[name].distinct]
        if kinds:
            draft.give(kinds[0], "event_type")
        elif unordered and not words.is_status(unordered[0]):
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
    numbers = [name for name in free if name not in (*worded, *codes)]
    results = [k for k in numbers + worded if words.says_only(k, words.VALUE, _BESIDES)]
    results = draft.having("test_value") or results or numbers[: len(numbers) == 1]
    tests = [name for name in worded if words.says_only(name, _NAMING, _BESIDES)]
    tests += [name for name in codes if words.says_only(name, words.TEST, _BESIDES)]
    if not results or not (
        tests := draft.having("test_name")
        or sorted(tests, key=lambda name: (draft.cells[name].distinct < 2, name in codes))
        or [name for name in worded + codes if _names_tests(draft, name, results[0])]
    ):
        return
    if tests[0] in codes:  # a name that matches the codes one to one reads better
        count = draft.cells[tests[0]].distinct
        alike = (name for name in worded if draft.cells[name].distinct == count)
        pairs = {k: pd.Series(draft.cells[k].codes).groupby(draft.numbers(tests[0])) for k in alike}
        tests = [name for name, each in pairs.items() if each.nunique().max() == 1] or tests
    draft.give(tests[0], "test_name")
    draft.give(results[0], "test_value")
    for name in units[:1]:
        draft.give(name, "test_unit")


def _holds_units(draft: Draft, heading: str) -> bool:
    cells = draft.cells[heading]
    written = not cells.numeric and matches(cells.texts, r"^[\pL\d^*]*\pL?/\pL+\d?$|^%$").any()
    return bool(written) or words.says_only(heading, _UNIT, _BESIDES | words.VALUE)


def _names_tests(draft: Draft, heading: str, result: str) -> bool:
    """Whether a column parts the rows of one moment, or all but fixes the size of the result."""
    time = draft.having("visit_time")[0]
    shared = draft.shares_rows(time)
    if 4 * shared >= len(draft.table):
        return 5 * draft.shares_rows(time, heading) < shared
    ranks = pd.Series(draft.numbers(result)).rank()
    explained = ranks.groupby(draft.cells[heading].codes).transform("mean").var() / ranks.var()
    return bool(
        draft.variation(heading) > 0.5 and len(ranks) > 5 * ENOUGH_PATIENTS and explained > 0.6
    )


def _guess_unit_columns(draft: Draft) -> None:
    """`creatinine_unit` beside `creatinine`. But `dialysis_unit` beside a 0/1 flag is a place."""
    measured = {words.tokens(k): k for k in draft.free if draft.cells[k].numeric}
    for heading in draft.free:
        stem = words.tokens(heading)[:-1]
        if stem in measured and words.tokens(heading)[-1] in _UNIT and stem != ("value",):
            own, values = draft.cells[heading], draft.cells[measured[stem]]
            if not (own.numeric or is_flag(values)):
                draft.columns[heading] = Column("test_unit", measured[stem])
