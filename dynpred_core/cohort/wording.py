"""Numbers and lists in English, for every layer's messages, pages and reports."""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def listing(items: Sequence[str], joint: str = "and") -> str:
    """As in "a, b and c"."""
    return f" {joint} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(count: int, noun: str) -> str:
    """As in "1 patient", "1,204 patients"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def number(value: float, figures: int = 3) -> str:
    """To so many significant figures, or one more if that is all of it, as with a pH of 7.355.

    The whole part is never rounded, and no value that a record could hold has an exponent.
    """
    if value and not 1e-9 <= abs(value) < 1e12:
        return f"{value:.{figures}g}"
    if abs(value) >= 10**figures:
        return f"{value:,.0f}"
    longer = float(f"{value:.{figures + 1}g}")
    shown = longer if abs(longer - value) <= 1e-6 * abs(value) else float(f"{value:.{figures}g}")
    return f"{Decimal(repr(shown)).normalize():z,f}"


def exact(value: float) -> str:
    """A limit, a code or a typed value, which rounding could make look like its neighbour."""
    return number(value, 6)


def in_hundred(risk: float) -> int:
    return int(np.floor(100 * risk + 0.5))


def percent(risk: float) -> str:
    """A risk in whole percents, which never claim that something is impossible or certain."""
    return {0: "under 1%", 100: "over 99%"}.get(in_hundred(risk), f"{in_hundred(risk)}%")


def points(change: float) -> str:
    """A change of risk in percentage points, with its sign."""
    size = f"{100 * abs(change):.{1 if abs(change) < 0.0995 else 0}f}"
    return "0.0" if size == "0.0" else f"{'+' if change > 0 else '−'}{size}"
