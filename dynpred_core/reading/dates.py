"""Dates as people write them, and as spreadsheets number them, in days since 1970."""

from dataclasses import dataclass
from datetime import date
from typing import Self

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from dynpred_core.arrays import Floats
from dynpred_core.reading.cells import Cells, Texts, matches

_CLOCK = (
    r"(?:[ T:,]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::[\d.]+)? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|[+-][\d:]+)?)?$"
)
_YEAR = r"(?P<year>\d{4}|\d\d)"
_EITHER_ORDER = rf"(?P<day>\d\d?)[-/.] ?(?P<month>\d\d?)[-/.] ?{_YEAR}"
_FORMS = (
    r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)[.日]?",
    r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
    rf"(?P<day>\d\d?)(?:st|nd|rd|th)?[-/. ]*(?P<month>[a-z]{{3}})[a-z]*[-/., ]*{_YEAR}",
    rf"(?P<month>[a-z]{{3}})[a-z]*[-/. ]*(?P<day>\d\d?)(?:st|nd|rd|th)?[-/, ]+{_YEAR}",
    _EITHER_ORDER,
)
_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTHS = {name: number for number, name in enumerate(_NAMES, start=1)}
_SERIAL_OF_1970 = 25_569
SERIALS = (1_000, 80_000)  # 1902 to 2119
SAMPLE = 200


@dataclass(frozen=True, eq=False)
class Dates:
    """A column's texts read both ways; NaN where a reading is impossible."""

    day_first: Floats
    month_first: Floats

    @classmethod
    def of(cls, cells: Cells) -> Self:
        day_first, month_first = _written(cells.texts)
        serial = np.full(len(cells.texts), np.nan)
        serial[cells.codes] = cells.numbers()
        numbered = (serial >= SERIALS[0]) & (serial <= SERIALS[1])
        day_first[numbered] = month_first[numbered] = serial[numbered] - _SERIAL_OF_1970
        day_first[cells.missing] = month_first[cells.missing] = np.nan  # such as 1900-01-01
        return cls(day_first, month_first)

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
    sample_of_words = sample.filter(~matches(sample, r"^[\d.]{0,7}$|^\d{8}$"))
    if not len(sample_of_words):
        return False
    return bool(2 * (~np.isnan(_written(sample_of_words)).all(axis=0)).sum() >= len(sample))


def _written(texts: Texts) -> Floats:
    days = np.full((2, len(texts)), np.nan)
    for form in _FORMS:
        pattern = f"(?i)^{form}{_CLOCK}"
        if (rows := matches(texts, pattern)).any():  # far quicker than extracting
            parts = pc.extract_regex(texts.filter(rows), pattern)
            year, month, day = (_number(parts.field(name)) for name in ("year", "month", "day"))
            days[:, rows] = _days(year, month, day)
            if form == _EITHER_ORDER:
                days[1, rows] = _days(year, day, month)
            days[:, rows] += _time_of_day(parts)
    return days


def _number(texts: Texts) -> Floats:
    """Digits, or the name of a month; otherwise 0."""
    encoded = pc.dictionary_encode(texts)
    distinct = map(str.lower, encoded.dictionary.to_pylist())
    numbers = [int(text) if text.isdigit() else _MONTHS.get(text, 0) for text in distinct]
    return np.asarray(np.take(numbers, encoded.indices.to_numpy()), dtype=float)


def _days(year: Floats, month: Floats, day: Floats) -> Floats:
    century = np.select([year >= 100, year + 2000 <= date.today().year + 1], [0, 2000], 1900)
    months = (12 * (year + century - 1970) + month - 1).astype(np.int64)
    first, after = (
        (months + k).astype("datetime64[M]").astype("datetime64[D]").astype(float) for k in (0, 1)
    )
    real = (month >= 1) & (month <= 12) & (day >= 1) & (first + day <= after)
    return np.where(real & (np.abs(year + century - 2000) <= 250), first + day - 1, np.nan)


def _time_of_day(parts: Texts) -> Floats:
    hour, half = _number(parts.field("hour")), parts.field("half")
    hour = np.where(matches(half, "."), hour % 12 + 12 * matches(half, "[pP]"), hour)
    return np.asarray((hour + _number(parts.field("minute")) / 60) / 24)
