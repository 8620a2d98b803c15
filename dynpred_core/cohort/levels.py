"""The natural order of a category's levels."""

import re
from collections.abc import Iterable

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
_NUMERALS = ("I", "II", "III", "IV")
_LOWEST = re.compile(
    r"(?i)(?<![^\W_])(no[nt]?|n|none|false|absent|neg(ative)?|never|normal|without|placebo|control"
    r"|untreated|usual|standard|unchecked)(?![^\W_])"
)


def natural_order(levels: Iterable[str]) -> tuple[str, ...]:
    ranks = natural_ranks(levels)
    return tuple(sorted(ranks, key=lambda level: (ranks[level], level.casefold(), level)))


def natural_ranks(levels: Iterable[str]) -> dict[str, tuple[float, float]]:
    """Ranks from a known scale, from the numbers in the labels, or from words such as "no"."""
    keys = {level: re.sub(r"^(stage|grade|class|nyha) +", "", level.casefold()) for level in levels}
    for scale in _SCALES:
        if set(keys.values()) <= set(scale):
            return {level: (scale.index(key), 0) for level, key in keys.items()}
    return {level: _rank(level) for level in keys}


def _rank(level: str) -> tuple[float, float]:
    if (numeral := re.sub(r"(?i)^stage +|[a-c]$", "", level).upper()) in _NUMERALS:
        return _NUMERALS.index(numeral) + 1, 0
    if number := re.search(r"(^-)?\d+([.,]\d+)?", level):
        side = bool(re.match(r"[>≥]|over", level)) - bool(re.match(r"[<≤]|under", level))
        return float(number[0].replace(",", ".")), side
    lowest = _LOWEST.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", level))  # also NonTreated
    return -float("inf"), 2 if lowest is None else lowest.start() > 0
