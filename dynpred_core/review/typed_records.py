"""Visits and events as people type or paste them, with times or with dates."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from dynpred_core.arrays import just_after
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.units import convert
from dynpred_core.cohort.wording import counted
from dynpred_core.errors import DataError
from dynpred_core.review.case import Case, Value

HEADINGS = ("when", "time", "date")
DATE_FORMATS = {"2024-03-31": "%Y-%m-%d", "31/03/2024": "%d-%m-%Y", "03/31/2024": "%m-%d-%Y"}


@dataclass(frozen=True)
class Clock:
    """Reads times on a cohort's clock: numbers, or dates that are written like `style`."""

    cohort: Cohort
    entry: float
    style: str | None = None  # a key of `DATE_FORMATS`
    entry_date: str = ""

    def time(self, text: str, what: str) -> float:
        if self.style is None:
            return _number(text, f"{what} needs a time in {self.cohort.time_unit}")
        since = self._date(text, what) - self._date(self.entry_date, "Entry")
        return self.entry + convert(since.total_seconds() / 86_400, "days", self.cohort.time_unit)

    def _date(self, text: str, what: str) -> datetime:
        day, _, hour = text.strip().partition(" ")
        pattern = DATE_FORMATS[self.style or ""] + " %H:%M" * bool(hour)
        try:
            return datetime.strptime(
                f"{day.replace('/', '-').replace('.', '-')} {hour}".strip(), pattern
            )
        except ValueError:
            given = f", not '{text}'" * bool(text.strip())
            raise DataError(f"{what} needs a date like {self.style}{given}.") from None


def with_visits(case: Case, text: str, clock: Clock) -> Case:
    """Lines of a time and values, under a line of headings. Two may share a day, but no value."""
    markers: list[str] | None = None
    for line, (when, *cells) in _lines(text):
        what = f"Line {line} of the visits"
        if _is_heading(when):
            markers = [_marker(case.cohort, heading) for heading in cells]
            if len(set(markers)) < len(markers):
                raise DataError(f"{what} names a marker twice.")
            continue
        if markers is None:
            raise DataError("Start the visits with a line of headings: when, then the markers.")
        if len(cells) != len(markers):
            raise DataError(
                f"{what} has {counted(len(cells), 'value')} after the time, for "
                f"{counted(len(markers), 'marker')}. Leave an unknown value blank between its "
                "commas, and write decimals with a point."
            )
        time = clock.time(when, what)
        values = {
            k: _value(case, k, cell, what) for k, cell in zip(markers, cells, strict=True) if cell
        }
        for name in values:
            if np.isclose(case.series(name)[0], time, rtol=1e-9).any():
                raise DataError(f"{what} gives '{name}' a second value at the same time.")
        case = case.with_visit(time, values)
    return case


def with_events(case: Case, text: str, clock: Clock) -> Case:
    """Lines of a time, and a type if there are several."""
    types = case.cohort.event_types
    for line, (when, *named) in _lines(text):
        what = f"Line {line} of the events"
        if line == 1 and when.casefold() in HEADINGS:
            continue
        if len(named := [cell for cell in named if cell]) > bool(types):
            raise DataError(f"{what} has too much. Give one a line, with a point for decimals.")
        type = _matching(named[0], types) if named else None
        case = case.with_event(clock.time(when, what), type)
    return case


def today_of(case: Case, text: str, clock: Clock) -> float:
    """By default the day of the latest visit or event."""
    latest = float(case.contacts[-1])
    today = clock.time(text, "Today") if text.strip() else latest
    if just_after(today) < latest:
        raise DataError("Today is before entry, or before the latest visit or event. Check both.")
    return today


def _lines(text: str) -> Iterator[tuple[int, list[str]]]:
    """The filled ones, by number. A spreadsheet pastes tabs, and people type commas."""
    for number, line in enumerate(text.splitlines(), start=1):
        reader = csv.reader([line], delimiter="\t" if "\t" in line else ",", skipinitialspace=True)
        if any(cells := [cell.strip() for cell in next(reader)]):
            yield number, cells


def _is_heading(when: str) -> bool:
    return bool(when) and not any(map(str.isdigit, when))


def _marker(cohort: Cohort, heading: str) -> str:
    label = cohort.description.label
    names = {text: k for k in cohort.markers for text in (label(k), label(k, unit=False))}
    names |= {name: name for name in cohort.markers}
    if (found := _matching(heading, tuple(names))) not in names:
        raise DataError(f"No marker is called '{heading}'. Use: {', '.join(cohort.markers)}.")
    return names[found]


def _value(case: Case, marker: str, text: str, what: str) -> Value:
    if levels := case.levels(marker):
        return _matching(text, levels)
    return _number(text, f"{what} needs a number such as 1.5 for '{marker}'")


def _matching(text: str, offered: tuple[str, ...]) -> str:
    """Whatever its letter case; the text itself, for the record to refuse, if none matches."""
    alike = [each for each in offered if each.casefold() == text.casefold()]
    return alike[0] if alike and text not in offered else text


def _number(text: str, need: str) -> float:
    value = pd.to_numeric(text, errors="coerce")
    if not np.isfinite(value):
        raise DataError(f"{need}{f', not {text!r}' * bool(text)}.")
    return float(value)
