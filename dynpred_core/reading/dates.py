"""Dates as people write them, and as programs number them, in days since 1970."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from dynpred_core.arrays import Floats
from dynpred_core.reading.cells import Cells, Texts, matches

CLOCK = r"\d\d?:\d\d(:[\d.]+)? ?([aApP][mM])?"
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M%p", "%I:%M:%S%p")
_DAYS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y")
_ORDERS = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")
_AS_THREE_WORDS = (
    (r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3"),
    (r"(\d)(st|nd|rd|th)\b", r"\1"),
    (r"([a-z]{3})[a-z]*", r" \1 "),
    (r"[^0-9a-z]+", " "),
)
SERIALS = (1_000, 80_000)
SAMPLE = 200


@dataclass(frozen=True, eq=False)
class Dates:
    """A column's texts read both ways; NaN where a reading is impossible."""

    day_first: Floats
    month_first: Floats

    @classmethod
    def of(cls, cells: Cells) -> Self:
        days = _written(cells.texts)
        serial = cells.readings[0]
        numbered = (serial >= SERIALS[0]) & (serial <= SERIALS[1])
        days[:, numbered] = serial[numbered] + cells.day_zero
        days[:, cells.missing] = np.nan  # such as 1900-01-01
        return cls(*days)

    @property
    def orders(self) -> frozenset[str]:
        """The orders that some date here shows beyond doubt."""
        day, month = ~np.isnan(self.day_first), ~np.isnan(self.month_first)
        shown = {"day first": day & ~month, "month first": month & ~day}
        return frozenset(order for order, where in shown.items() if where.any())

    @property
    def doubtful(self) -> bool:
        return bool((np.abs(self.day_first - self.month_first) > 0).any())

    @property
    def half_swapped(self) -> bool:
        """A spreadsheet of the other order stores 03/04 as a wrong date, and 13/04 as text."""
        stored = self.day_first[self.day_first == self.month_first]
        as_text = np.isnan(self.day_first) != np.isnan(self.month_first)
        days = pd.to_datetime(stored, unit="D")
        swappable = (days.day != days.month).sum() >= 3 and (days.day <= 12).all()
        return bool(swappable and as_text.sum() >= 3 and not self.doubtful)

    def days(self, order: str) -> Floats:
        return self.month_first if order == "month first" else self.day_first


def written_as_dates(cells: Cells) -> bool:
    sample = cells.texts.filter(~cells.missing)[:SAMPLE]
    possible = sample.filter(matches(sample, r"\d\D+\d") & ~matches(sample, r"^\d+[.,]\d+$"))
    if 2 * len(possible) < len(sample):
        return False
    return bool(2 * (~np.isnan(_written(possible)).all(axis=0)).sum() >= len(sample))


def time_of_day(texts: Texts) -> Floats:
    """As a fraction of a day."""
    return _parsed(pc.replace_substring(texts, " ", ""), _CLOCKS) % 1


def _written(texts: Texts) -> Floats:
    """(2, texts) with the day first, and with the month first."""
    iso = matches(texts, r"^\d{4}-\d\d-\d\d($|[ T]\d\d:[\d:.Z+-]*$)")
    days = np.tile(_parsed(pc.if_else(iso, texts, ""), ("ISO8601",)), (2, 1))
    if not iso.all():
        pattern = rf"^(?P<day>.*?)(?:[ t:,]+(?P<clock>{CLOCK.replace('(', '(?:')}).*)?$"
        parts = pc.extract_regex(pc.utf8_lower(texts.filter(~iso)), f"(?s){pattern}")
        day, clock = parts.field("day"), np.nan_to_num(time_of_day(parts.field("clock")))
        for old, new in _AS_THREE_WORDS:
            day = pc.replace_substring_regex(day, old, new)
        day = pc.utf8_trim_whitespace(day)
        days[:, ~iso] = [_parsed(day, (*order, *_DAYS)) + clock for order in _ORDERS]
    return days


def _parsed(texts: Texts, formats: tuple[str, ...]) -> Floats:
    """By the first format that fits. A two-digit year is no later than next year."""
    places, distinct = pd.factorize(texts.to_pandas())
    days = np.full(len(distinct), np.nan)
    for form in formats:
        unread = np.isnan(days)
        read = pd.to_datetime(distinct[unread], format=form, errors="coerce", utc=True)
        if "%y" in form:
            ahead = read.year > pd.Timestamp.now().year + 1
            read = read.where(~ahead, read - pd.DateOffset(years=100))
        days[unread] = np.where(read.isna(), np.nan, read.as_unit("s").asi8 / 86_400)
    return np.asarray(days[places])
