"""The levels of a category, however they are spelt."""

import re
from collections.abc import Sequence

from dynpred_core.cohort.levels import natural_order
from dynpred_core.reading import words
from dynpred_core.reading.cells import Cells

MOST_LEVELS = 100
_INITIALS = {"m": "male", "f": "female", "y": "yes", "n": "no"}


def level_key(text: str) -> str:
    """Spellings with one key are one level. Two letters keep their case: Aa is not AA."""
    key = re.sub(r"^(-?\d+)[.,]0+$", r"\1", words.key(text))
    key = _INITIALS.get(key, key)
    return text if len(text) == 2 and text.isalpha() and key not in ("no", "ii", "iv") else key


def levels_in(cells: Cells, known: Sequence[str] = ()) -> tuple[str, ...]:
    """The known levels, then any others in their natural order and commonest spelling."""
    counted = zip(cells.counts[~cells.missing].tolist(), cells.values, strict=True)
    spelling = {level_key(text): text for _, text in sorted(counted)}
    for level in known:
        spelling.pop(level_key(level), None)
    new = list(spelling.values())
    if set(new) <= set(cells.order):
        return (*known, *sorted(new, key=cells.order.index))
    return (*known, *natural_order(new))
