"""Numbers such as 999 and -9, which may be measurements or may stand for a missing value."""

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.cohort.reading import words
from dynpred_core.cohort.reading.layout import OPEN, CodeMeaning

_LONG = (-9, -99, -999, -9999, 999, 9999, 99999)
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
        elif enough and _apart(code, others, 2) and _unlike_a_value(code, others):
            found[code] = OPEN
    return found


def _apart(code: float, others: Floats, times: float) -> bool:
    """Whether a code is the only negative value, or this many times the size of any other."""
    far = abs(code) > times * np.abs(others).max(initial=0)
    return bool(far or (code < 0 and (others >= 0).all()))


def _unlike_a_value(code: float, others: Floats) -> bool:
    """-1 may be a grade beside 0 or 1, and 9 a high result among fractions."""
    if code == -1:
        return bool(others.min() > 1)
    return code != 9 or not (others % 1).any()
