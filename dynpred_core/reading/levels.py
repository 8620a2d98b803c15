"""The levels of a category, and their order."""

import re
from collections.abc import Sequence

from dynpred_core.reading import words
from dynpred_core.reading.cells import Cells

MOST_LEVELS = 100
_SCALES = [
    text.split(", ")
    for text in (
        "none, absent, normal, trace, minimal, slight, mild, moderate, marked, severe, very severe",
        "none, very low, low, normal, medium, moderate, intermediate, high, very high",
        "very poor, poor, fair, moderate, good, very good, excellent",
        "never, former, ex, past, current",
        "never, rarely, sometimes, often, always",
        "small, medium, large",
        "-, ±, +/-, trace, +, ++, +++, ++++",
        "0, i, ii, iii, iv, v, vi",
        "a, b, c, d, e, f",
    )
]
_INITIALS = {"m": "male", "f": "female", "y": "yes", "n": "no"}
_LOWEST = words.vocabulary(
    "no n not non none false absent negative neg never normal without placebo control untreated "
    "usual standard unchecked"
)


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
    ranks = natural_ranks(new)
    return (*known, *sorted(new, key=lambda level: (ranks[level], words.key(level))))


def natural_ranks(levels: Sequence[str]) -> dict[str, tuple[float, float]]:
    """Ranks from a known scale, from the numbers in the labels, or from words such as "no"."""
    keys = {level: re.sub(r"^(stage|grade|class|nyha) ", "", words.key(level)) for level in levels}
    for scale in _SCALES:
        if set(keys.values()) <= set(scale):
            return {level: (scale.index(key), 0) for level, key in keys.items()}
    return {level: _rank(level) for level in levels}


def _rank(level: str) -> tuple[float, float]:
    if number := re.search(r"(^-)?\d+([.,]\d+)?", level):
        side = bool(re.match(r"[>≥]|over", level)) - bool(re.match(r"[<≤]|under", level))
        return float(number[0].replace(",", ".")), side
    if _LOWEST.intersection(words.tokens(level)[:1]):
        return -float("inf"), 0
    return -float("inf"), 1 if words.says(level, _LOWEST) else 2
