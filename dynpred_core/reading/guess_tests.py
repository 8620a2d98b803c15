"""One row a test: its name in one column and its result in another."""

import pandas as pd

from dynpred_core.reading import words
from dynpred_core.reading.draft import Draft
from dynpred_core.reading.layout import Column
from dynpred_core.reading.statuses import is_flag

_NAMING = words.TEST | words.vocabulary("name description label code observation measurement")
_BESIDES = _NAMING | words.vocabulary("id cd type numeric num number as ord order reference")
_UNIT = words.vocabulary("unit units uom")


def guess_tests(draft: Draft) -> None:
    if not draft.having("visit_time"):
        return
    tests = draft.having("test_name") or _named_tests(draft)
    results = draft.having("test_value") or _named_results(draft)
    if not (tests and results) and (apart := _tell_rows_apart(draft)):
        numbers = [k for k in draft.free if draft.cells[k].numeric and not _is_code(k)]
        tests, results = tests or apart, results or (numbers if len(numbers) == 1 else [])
    if tests and results:
        draft.give(tests[0], "test_name")
        draft.give(results[0], "test_value")
        for name in draft.free:
            if words.says_only(name, _UNIT, _BESIDES | words.VALUE):
                draft.give(name, "test_unit")


def guess_unit_columns(draft: Draft) -> None:
    """`creatinine_unit` beside `creatinine`. But `dialysis_unit` beside a 0/1 flag is a place."""
    measured = {words.tokens(k): k for k in draft.free if draft.cells[k].numeric}
    for heading in draft.free:
        stem = words.tokens(heading)[:-1]
        if stem and stem in measured and words.tokens(heading)[-1] in _UNIT:
            own, values = draft.cells[heading], draft.cells[measured[stem]]
            if not (own.numeric or is_flag(values)):
                draft.columns[heading] = Column("test_unit", measured[stem])


def _is_code(heading: str) -> bool:
    return words.says(heading, words.NUMBER)


def _named_tests(draft: Draft) -> list[str]:
    """Names before codes. Numbers name tests only as codes that recur, such as `itemid`."""

    def names_tests(heading: str) -> bool:
        cells = draft.cells[heading]
        if not cells.numeric:
            return words.says_only(heading, _NAMING, _BESIDES)
        recurs = _is_code(heading) and cells.counts.max() > 1
        return recurs and words.says_only(heading, words.TEST - {"lab"}, _BESIDES)

    return sorted(filter(names_tests, draft.free), key=_is_code)


def _named_results(draft: Draft) -> list[str]:
    results = [name for name in draft.free if words.says_only(name, words.VALUE, _BESIDES)]
    return sorted(results, key=lambda name: not draft.cells[name].numeric)


def _tell_rows_apart(draft: Draft) -> list[str]:
    """Where a patient often has several rows at one time, the columns of words that part them."""
    worded = [k for k in draft.free if not (draft.cells[k].numeric or k in draft.table.dated)]
    if not worded:
        return []
    time = draft.table.rough_numbers(draft.having("visit_time")[0])
    moments = pd.DataFrame({"patient": draft.owner, "time": time})
    shared = moments.duplicated().sum()
    if 4 * shared < len(moments):
        return []
    left = {k: moments.assign(word=draft.cells[k].codes).duplicated().sum() for k in worded}
    return sorted((name for name in worded if 5 * left[name] < shared), key=left.__getitem__)
