"""Numbers such as 999 and -9, which may be measurements or may stand for a missing value."""

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.reading import words
from dynpred_core.reading.layout import OPEN, CodeMeaning

_LONG = (-9, -99, -999, -9999, 999, 9999, 99999, 999999, 9999999)
_SHORT = (-1, 9, 88, 98, 99, 99.9, 888, 998, 999.9, 8888)  # too often real to doubt in a few rows
ENOUGH_VALUES = 10  # to show a column's range


def suspect_codes(name: str, numbers: Floats) -> dict[float, CodeMeaning]:
    """The codes that are out of place among a column's numbers. Most are left open."""
    coded = np.isin(numbers, _LONG + _SHORT)
    if not coded.any():
        return {}
    others = numbers[~coded & ~np.isnan(numbers)]
    enough = len(others) >= ENOUGH_VALUES
    codes, counts = np.unique(numbers[coded], return_counts=True)
    found: dict[float, CodeMeaning] = {}
    for code, count in zip(codes.tolist(), counts, strict=True):
        if code in _LONG and _apart(code, others, 2):
            recurs = count > 1 and enough and _apart(code, others, 5)
            no_age = words.says_only(name, words.vocabulary("age"), words.UNITS["years"])
            found[code] = "missing" if recurs or no_age else OPEN
        elif enough and _apart(code, others, 2) and _is_heap(code, count, others):
            found[code] = OPEN
    return found


def suspect_times(times: Floats) -> dict[float, CodeMeaning]:
    """Day -9 and month 99 are common, and one patient may well be followed for 999 days."""
    found = suspect_codes("", times) if (~np.isnan(times)).sum() > ENOUGH_VALUES else {}
    return {code: OPEN for code in found if code in _LONG and code != -9}


def _apart(code: float, others: Floats, times: float) -> bool:
    """Whether a code is the only negative value, or this many times the size of any other."""
    far = abs(code) > times * np.abs(others).max(initial=0)
    return bool(far or (code < 0 and (others >= 0).all()))


def _is_heap(code: float, count: int, others: Floats) -> bool:
    """A lone 9 may end a skewed count, and -1 may be a grade beside 0 or 1."""
    nearest = others[np.abs(others - code).argmin()]
    return bool(count > min(2, (others == nearest).sum()) and nearest - code not in (1, 2))
