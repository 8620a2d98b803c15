"""The values of covariates and markers: their levels, codes and scales, and the doubts in them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.cohort.tidy import RESERVED_MARKER_NAMES, level_name
from dynpred_core.cohort.wording import exact, listing
from dynpred_core.errors import DataError
from dynpred_core.reading import words
from dynpred_core.reading.cells import Cells, matches
from dynpred_core.reading.layout import (
    OPEN,
    CodeMeaning,
    Column,
    Layout,
    Option,
    Question,
    TableLayout,
)
from dynpred_core.reading.levels import MOST_LEVELS, level_key, levels_in
from dynpred_core.reading.tables import Table

ENOUGH_VALUES = 10  # to show a column's range
LARGE_SHARE = 0.1  # of a column, a table or the patients: to lose more is a question
_LONG = (-9, -99, -999, -9999, 999, 9999, 99999, 999999, 9999999)
# Too often real to doubt in a few rows.
_SHORT = (
    -88,
    -77,
    -8,
    -7,
    -2,
    -1,
    7,
    8,
    9,
    66,
    77,
    88,
    97,
    98,
    99,
    99.9,
    777,
    888,
    998,
    999.9,
    7777,
    8888,
)


@dataclass(frozen=True, eq=False)
class Values:
    """Some of a predictor's values: a column, or one test's rows of a column of results."""

    name: str
    heading: str
    column: Column
    rows: Ints
    cells: Cells
    units: Cells | None
    decimal_mark: str

    def numbers(self, layout: Layout) -> Floats:
        """Without codes for a missing value, and on one scale."""
        numbers = self.cells.numbers(self.decimal_mark or layout.decimal_mark)
        numbers[np.isin(numbers, layout.coded(self.name, "missing"))] = np.nan
        for which, factor in layout.convert.get(self.name, {}).items():
            numbers[self.among(which, numbers)] *= np.nan if factor is None else factor
        return numbers

    def among(self, which: str, numbers: Floats) -> Bools:
        """The rows in a unit, or below a bound such as "<2"."""
        if which.startswith("<"):
            return numbers < float(which[1:])
        if self.units is None:
            return np.zeros(len(numbers), dtype=bool)
        named = [words.key(text) == words.key(which) for text in self.units.texts.to_pylist()]
        return np.array(named, dtype=bool)[self.units.codes]


Predictors = dict[str, list[Values]]


def values_of(layout: Layout, own: TableLayout, table: Table) -> Iterator[Values]:
    units = {own.columns[k].name: table.columns.get(k) for k in own.having("test_unit")}
    everyone = np.arange(len(table))
    for heading in (k for k in own.having("covariate", "marker") if k in table.columns):
        column, cells = own.columns[heading], table.columns[heading]
        name, mark = column.name or heading, table.decimal_mark(cells)
        yield Values(name, heading, column, everyone, cells, units.get(name), mark)
    for tests, heading in zip(own.having("test_name")[:1], own.having("test_value"), strict=False):
        names, results, unit = table.columns[tests], table.columns[heading], units.get("")
        if names.distinct > 10 * MOST_LEVELS:
            raise DataError(
                f"'{tests}' names over {10 * MOST_LEVELS:,} tests. Keep those you need."
            )
        keys = np.array([words.key(text) for text in names.texts.to_pylist()], dtype=object)
        measured = names.take(results.is_number[results.codes]).texts.to_pylist()
        sodium = [text for text in measured if words.key(text) == "na"]  # not "not available"
        taken = {each.name or k for _, k, each in layout.columns("covariate")}
        known = {words.key(name): name for name in layout.levels if name not in taken}
        for key, test in {words.key(each): each for each in (*levels_in(names), *sodium)}.items():
            name = layout.rename.get(test, test)
            name += "_visit" * (name in ("id", "time", *RESERVED_MARKER_NAMES, *taken))
            rows = np.flatnonzero((keys == key)[names.codes])
            cells, name = results.take(rows), known.get(words.key(name), name)
            mark = table.decimal_mark(cells)
            yield Values(
                name, heading, own.columns[heading], rows, cells, unit and unit.take(rows), mark
            )


def with_values(
    layout: Layout, predictors: Predictors, known: Mapping[str, tuple[str, ...]]
) -> Layout:
    """With each predictor's levels, or its codes, unit and lowest value. `known` are a model's."""
    levels, codes = dict(layout.levels), dict(layout.codes)
    lowest, convert = dict(layout.lowest), dict(layout.convert)
    for name, parts in predictors.items():
        filled = [part.cells for part in parts if part.cells.distinct]
        if name not in levels and (filled or name in known):
            levels[name] = known[name] if name in known else _first_levels(name, parts)
        if levels.get(name):
            codes.pop(name, None)
            for cells in filled if levels[name] != (OPEN,) else ():
                levels[name] = (
                    levels_in(cells, levels[name]) if cells.distinct <= MOST_LEVELS else ()
                )
            continue
        numbers = np.concatenate([part.numbers(layout) for part in parts])
        answered = {code: each for code, each in codes.get(name, {}).items() if each != OPEN}
        codes[name] = suspect_codes(name, numbers) | answered
        if any(cells.undetected.any() for cells in filled) and not np.isnan(numbers).all():
            real = numbers[
                ~np.isin(numbers, [k for k, each in codes[name].items() if each != "real"])
            ]
            lowest.setdefault(name, float(np.fmin.reduce(real, initial=np.nanmax(numbers))))
        if units := _units(parts):
            convert[name] = convert.get(name, {})
            if all(which.startswith("<") for which in convert[name]) or convert[name].keys() < {
                *units[1:],
                "",
            }:
                convert[name] = {units[0]: 1.0} | convert[name]
    codes = {name: each for name, each in codes.items() if each}
    return replace(layout, levels=levels, codes=codes, lowest=lowest, convert=convert)


def _first_levels(name: str, parts: list[Values]) -> tuple[str, ...]:
    """Words are levels. So are numbers that name things, and evenly used codes 1, 2, … may be."""
    cells = max((part.cells for part in parts), key=lambda cells: cells.distinct)
    if cells.order and {*cells.values} <= {*cells.order}:
        return levels_in(cells)
    if not (cells.numeric or cells.undetected[~cells.missing].all()):
        return levels_in(cells) if cells.distinct <= MOST_LEVELS else ()
    if parts[0].column.role != "covariate" or not 2 < cells.distinct <= len(cells.codes) / 4:
        return ()
    numbers, counts = np.unique(cells.numbers()[cells.filled], return_counts=True)
    besides = words.NUMBER - {"no", "nr", "num", "number"} | {"study", "group", "type"}
    if (numbers % 1).any() or len(numbers) > MOST_LEVELS:
        return ()
    if words.says_only(name, words.NOMINAL, besides) or words.tokens(parts[0].heading)[-1:] == (
        "id",
    ):
        return levels_in(cells)
    even = counts.max() < 4 * counts.min() and counts.min() >= 3
    return (OPEN,) if numbers[0] == 1 and 5 <= numbers[-1] == len(numbers) <= 30 and even else ()


def _units(parts: list[Values]) -> list[str]:
    """Those of the numbers, the commonest first."""
    found: list[tuple[int, str]] = []
    for part in parts:
        if units := part.units and part.units.take(part.cells.is_number[part.cells.codes]):
            found += zip(units.counts[~units.missing].tolist(), units.values, strict=True)
    return list({words.key(unit): unit for _, unit in sorted(found, reverse=True)}.values())


def suspect_codes(name: str, numbers: Floats) -> dict[float, CodeMeaning]:
    """The numbers that are out of place, and may stand for a missing value. Most are left open."""
    coded = np.isin(numbers, _LONG + _SHORT)
    others = numbers[~coded & ~np.isnan(numbers)]
    enough = len(others) >= ENOUGH_VALUES
    found: dict[float, CodeMeaning] = {}
    for code, count in zip(*np.unique(numbers[coded], return_counts=True), strict=True):
        if code in _LONG and _apart(code, others, 2):
            recurs = count > 1 and enough and _apart(code, others, 5)
            no_age = words.says_only(name, words.AGE, words.UNITS["years"])
            found[float(code)] = "missing" if recurs or no_age else OPEN
        elif enough and _apart(code, others, 2) and _is_heap(code, count, numbers, others):
            found[float(code)] = OPEN
    if (others == 0).any() and len(
        np.unique(rest := numbers[numbers.astype(bool) & ~np.isnan(numbers)])
    ) > ENOUGH_VALUES:
        least, lower, upper = np.quantile(rest, [0, 0.25, 0.75])
        found |= {0.0: OPEN} if least > upper - lower > 0 else {}
    return found


def suspect_times(times: Floats) -> dict[float, CodeMeaning]:
    """Day -9 and month 99 are common, and one patient may well be followed for 999 days."""
    found = suspect_codes("", times) if (~np.isnan(times)).sum() > ENOUGH_VALUES else {}
    return {code: OPEN for code in found if code in _LONG and code != -9}


def _apart(code: float, others: Floats, times: float) -> bool:
    """Whether a code is the only negative value, or this many times the size of any other."""
    far = abs(code) > times * np.abs(others).max(initial=0)
    return bool(far or (code < 0 and (others >= 0).all()))


def _is_heap(code: float, count: int, numbers: Floats, others: Floats) -> bool:
    """A lone 9 may end a skewed count, and -1 may be a grade beside 0 or 1."""
    nearest = others[np.abs(others - code).argmin()]
    graded = nearest - code in (1, 2) or (code < 0 and (numbers == -1).any() and nearest < 2)
    return bool(count > min(2, (others == nearest).sum()) and not graded)


def value_questions(layout: Layout, predictors: Predictors) -> Iterator[Question]:
    if doubts := [(name, code) for name in layout.codes for code in layout.coded(name, OPEN)]:
        listed = listing([f"{level_name(code)} in '{name}'" for name, code in doubts[:30]])
        answers: dict[str, dict[str, Any]] = {"missing": {}, "real": {}}
        for meaning, answer in answers.items():
            for name, code in doubts:
                answer.setdefault(name, {})[int(code) if code.is_integer() else code] = meaning
        options = (Option(f"A {meaning} value", "codes", each) for meaning, each in answers.items())
        text = f"A number may be real, or a code for a missing value: {listed}. Which is it?"
        yield Question(text, tuple(options))
    for name, parts in predictors.items():
        if layout.levels.get(name) == (OPEN,):
            codes = list(levels_in(parts[0].cells))
            choices = ("Categories", codes), ("An amount or a grade", [])
            text = f"'{name}' holds the numbers 1 to {len(codes)}. Are they codes of categories?"
            yield Question(text, tuple(Option(k, "levels", {name: each}) for k, each in choices))
        elif not layout.levels.get(name):
            yield from _word_question(layout, name, parts)
            yield from _scale_questions(layout, name, parts)


def _word_question(layout: Layout, name: str, parts: list[Values]) -> Iterator[Question]:
    for part in parts:
        cells = part.cells
        unread = ~cells.is_number & (
            ~cells.missing | (cells.unread & ~matches(cells.texts, "(?i)k|\\?$"))
        )
        lost = unread & ~(cells.undetected & (name in layout.lowest))
        count, total = cells.counts[lost].sum(), cells.counts[~cells.blank].sum()
        texts = cells.texts.filter(lost).to_pylist()
        flags = {*map(level_key, texts)} & {"yes", "no", "male", "female"} and count == total
        if count > LARGE_SHARE * total and (count >= 3 or flags):
            meanings = {
                "Missing": ["missing"],
                "Below what can be measured": ["lowest"],
                "0": ["0"],
            }
            if count == total and len(texts) <= 2:
                meanings = {
                    f"{listing(texts)}: {a}, {b}": [a, b] for a, b in ("01", "10")
                } | meanings
            options = (
                Option(
                    label,
                    "recode",
                    {part.heading: dict(zip(texts, each * len(texts), strict=False))},
                )
                for label, each in meanings.items()
            )
            shown = listing([f"'{text}'" for text in texts[:5]])
            text = (
                f"'{name}' should hold numbers, but {count:,} of {total:,} values are like {shown}."
            )
            yield Question(f"{text} What do they mean?", tuple(options))


def _scale_questions(layout: Layout, name: str, parts: list[Values]) -> Iterator[Question]:
    """Two units, stated or shown by a gap in the values: 0.43 beside 64."""
    numbers = np.concatenate([part.numbers(layout) for part in parts])
    known = layout.convert.get(name, {})
    doubts = {
        unit: f"'{name}' comes in {next(iter(known))} and in {unit}"
        for unit in _units(parts)
        if words.key(unit) not in map(words.key, known)
    }
    sizes = np.unique(numbers[numbers > 0])
    if not (doubts or layout.coded(name, OPEN)) and len(sizes) > 2 and np.fmin.reduce(numbers) >= 0:
        gap = int(np.argmax(sizes[1:] / sizes[:-1]))
        low, high = sizes[: gap + 1], sizes[gap + 1 :]
        percent = any(matches(part.cells.texts, "%$").any() for part in parts) and low[-1] <= 1
        spread = max(np.quantile(each, 0.9) / np.quantile(each, 0.1) for each in (low, high))
        apart = (
            min(len(low), len(high)) >= 3
            and len(sizes) > ENOUGH_VALUES
            and high[0] > 1.5 * spread * low[-1]
        )
        if high[0] > 4 * low[-1] and (percent or apart) and not any(k[0] == "<" for k in known):
            bound = f"<{np.sqrt(low[-1] * high[0]):.1g}"
            doubts[f"<{float(bound[1:]):g}"] = (
                f"'{name}' has {exact(low[-1])} beside {exact(high[0])}, and nothing between"
            )
    for which, text in doubts.items():
        rows = np.concatenate([part.among(which, part.numbers(layout)) for part in parts])
        sides = [np.abs(each[~np.isnan(each)]) for each in (numbers[~rows], numbers[rows])]
        ratio = (
            np.median(sides[0]) / np.median(sides[1])
            if all(each.any() and np.median(each) for each in sides)
            else 1
        )
        power = 10.0 ** round(np.log10(ratio))
        factors = [power] * bool(abs(np.log(ratio / power)) < 0.5) + [None, 1.0]
        labels = {None: "Leave them out", 1.0: "The same scale"}
        options = (
            Option(labels.get(each, f"Multiply by {each}"), "convert", {name: {which: each}})
            for each in dict.fromkeys(factors)
        )
        ask = f"By what factor should the {rows.sum():,} values {'in ' * (which[0] != '<')}{which} be multiplied?"
        yield Question(f"{text}. {ask}", tuple(options))
