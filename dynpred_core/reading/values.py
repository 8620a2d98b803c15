"""The values of covariates and markers: their levels, codes for a missing value, and units."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.cohort.levels import natural_order
from dynpred_core.cohort.tidy import RESERVED_MARKER_NAMES
from dynpred_core.errors import DataError
from dynpred_core.reading import words
from dynpred_core.reading.cells import Cells
from dynpred_core.reading.layout import OPEN, CodeMeaning, Column, Layout, TableLayout
from dynpred_core.reading.tables import Table, Tables

MOST_LEVELS, MOST_TESTS = 100, 1_000
ENOUGH_VALUES = 10  # to show a column's range
_INITIALS = {"m": "male", "f": "female", "y": "yes", "n": "no"}
_LONG = (-9, -99, -999, -9999, 999, 9999, 99999, 999999, 9999999)
# These are too often real to doubt in a few rows.
_SHORT = (-88, -77, -8, -7, -1, 7, 8, 9, 66, 77, 88, 97, 98, 99, 99.9, 777, 888, 998, 999.9, 8888)

Levels = Mapping[str, tuple[str, ...]]  # by predictor; empty for a number


@dataclass(frozen=True, eq=False)
class Values:
    """Some of a predictor's values: a column, or one test's rows of a column of results."""

    name: str
    heading: str
    column: Column
    table: Table
    rows: Ints
    cells: Cells
    units: Cells | None

    def numbers(self, layout: Layout) -> Floats:
        """Without codes for a missing value, and on one scale."""
        numbers = self.cells.numbers(self.table.decimal_mark(self.cells) or layout.decimal_mark)
        numbers[np.isin(numbers, layout.coded(self.name, "missing"))] = np.nan
        for which, factor in layout.convert.get(self.name, {}).items():
            numbers[self.among(which, numbers)] *= np.nan if factor is None else factor
        return numbers

    def among(self, which: str, numbers: Floats) -> Bools:
        """The rows in a unit, or below a bound such as "<2"."""
        if bound := re.fullmatch(r"<(\d+\.?\d*(e[+-]\d+)?)", which):
            return numbers < float(bound[1])
        if self.units is None:
            return np.zeros(len(numbers), dtype=bool)
        named = [words.key(text) == words.key(which) for text in self.units.texts.to_pylist()]
        return np.array(named, dtype=bool)[self.units.codes]


def values_of(layout: Layout, own: TableLayout, table: Table) -> Iterator[Values]:
    units = {own.columns[name].name: table.columns.get(name) for name in own.having("test_unit")}
    everyone = np.arange(len(table))
    for heading in (name for name in own.having("covariate", "marker") if name in table.columns):
        column, name = own.columns[heading], own.columns[heading].name or heading
        yield Values(
            name, heading, column, table, everyone, table.columns[heading], units.get(name)
        )
    for tests, heading in zip(own.having("test_name")[:1], own.having("test_value"), strict=False):
        names, results, unit = table.columns[tests], table.columns[heading], units.get("")
        if names.distinct > MOST_TESTS:
            raise DataError(f"'{tests}' names over {MOST_TESTS:,} tests. Keep those you need.")
        keys = np.array([words.key(text) for text in names.texts.to_pylist()], dtype=object)
        measured = names.take(results.is_number[results.codes]).texts.to_pylist()
        sodium = [text for text in measured if words.key(text) == "na"]  # not "not available"
        taken = {each.name or name for _, name, each in layout.columns("covariate")}
        known = {words.key(name): name for name in layout.levels if name not in taken}
        for key, test in {words.key(each): each for each in (*levels_in(names), *sodium)}.items():
            name, rows = layout.rename.get(test, test), np.flatnonzero((keys == key)[names.codes])
            name = (
                f"{name}_visit" if name in {"id", "time", *RESERVED_MARKER_NAMES} | taken else name
            )
            own_rows = rows, results.take(rows), unit and unit.take(rows)
            name = known.get(words.key(name), name)
            yield Values(name, heading, own.columns[heading], table, *own_rows)


def predictors_in(layout: Layout, tables: Tables) -> dict[str, list[Values]]:
    found: dict[str, list[Values]] = {}
    for own in (own for own in layout.tables if own.name in tables):
        for part in values_of(layout, own, tables[own.name]):
            found.setdefault(part.name, []).append(part)
    return found


def with_values(layout: Layout, tables: Tables, known: Levels) -> Layout:
    """With each predictor's levels, or its codes, unit and lowest value. `known` are a model's."""
    levels, codes = dict(layout.levels), dict(layout.codes)
    lowest, convert = dict(layout.lowest), dict(layout.convert)
    for name, parts in predictors_in(layout, tables).items():
        filled = [part.cells for part in parts if part.cells.distinct]
        if name not in levels and (filled or name in known):
            levels[name] = known[name] if name in known else _first_levels(name, parts)
        if levels.get(name):
            codes.pop(name, None)
            for cells in filled if levels[name] != (OPEN,) else ():
                levels[name] = levels_in(cells, levels[name])
            continue
        numbers = np.concatenate([part.numbers(layout) for part in parts])
        answered = {code: each for code, each in codes.get(name, {}).items() if each != OPEN}
        codes[name] = suspect_codes(name, numbers) | answered
        real = numbers[~np.isnan(numbers) & ~np.isin(numbers, list(codes[name]))]
        if len(real) and any(cells.undetected.any() for cells in filled):
            lowest.setdefault(name, float(real.min()))
        if (units := units_in(parts)) and 1 not in convert.get(name, {}).values():
            convert[name] = {units[0]: 1.0} | convert.get(name, {})
        elif units and units[0] not in convert[name] and convert[name].keys() <= {*units}:
            convert[name] = {units[0]: 1.0} | convert[name]
    codes = {name: each for name, each in codes.items() if each}
    return replace(layout, levels=levels, codes=codes, lowest=lowest, convert=convert)


def level_key(text: str) -> str:
    """Spellings with one key are one level. Two letters keep their case: Aa is not AA."""
    key = re.sub(r"^(-?\d+)[.,]0+$", r"\1", words.key(text))
    key = _INITIALS.get(key, key)
    return text if len(text) == 2 and text.isalpha() and key not in ("no", "ii", "iv") else key


def levels_in(cells: Cells, known: Sequence[str] = ()) -> tuple[str, ...]:
    """The known levels, then any others in their natural order and commonest spelling."""
    counted = zip(cells.counts[~cells.missing].tolist(), cells.values, strict=True)
    spelling = {level_key(text): text for _, text in sorted(counted)}
    new = {spelling[key] for key in spelling.keys() - map(level_key, known)}
    return *known, *(
        sorted(new, key=cells.order.index) if new <= {*cells.order} else natural_order(new)
    )


def _first_levels(name: str, parts: list[Values]) -> tuple[str, ...]:
    """Words are levels. So are numbers that name things, and evenly used codes 1, 2, … may be."""
    cells = max((part.cells for part in parts), key=lambda cells: cells.distinct)
    if cells.distinct > MOST_LEVELS or cells.undetected[~cells.missing].all():
        return ()
    if not cells.numeric or {*cells.values} <= {*cells.order}:
        return levels_in(cells)
    numbers, counts = np.unique(cells.numbers()[cells.filled], return_counts=True)
    if parts[0].column.role != "covariate" or (numbers % 1).any() or counts.mean() < 4:
        return ()
    nominal = words.says_only(name, words.NOMINAL, words.vocabulary("code study group type"))
    if len(numbers) > 2 and (nominal or words.is_key(parts[0].heading)):
        return levels_in(cells)
    even = counts.max() < 4 * counts.min()
    return (OPEN,) if numbers[0] == 1 and 5 <= numbers[-1] == len(numbers) <= 30 and even else ()


def units_in(parts: list[Values]) -> list[str]:
    """Those of the numbers, the commonest first."""
    found: list[tuple[int, str]] = []
    for part in parts:
        if units := part.units and part.units.take(part.cells.is_number[part.cells.codes]):
            found += zip((-units.counts[~units.missing]).tolist(), units.values, strict=True)
    return list({words.key(unit): unit for _, unit in sorted(found)}.values())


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
        elif enough and _apart(code, others, 2) and _is_heap(code, count, others):
            found[float(code)] = OPEN
    zeros = 200 * (others == 0).sum() > len(others)
    if zeros and len(rest := np.unique(numbers[abs(numbers) > 0])) > ENOUGH_VALUES:
        least, lower, upper = np.quantile(rest, [0, 0.25, 0.75])
        found |= {0.0: OPEN} if least > upper - lower else {}  # as in a body mass index of 0
    return found


def suspect_times(times: Floats, *, optional: bool) -> dict[float, CodeMeaning]:
    """Day -9 and month 99 are common. Where an event is `optional`, 0 may stand for none."""
    found = suspect_codes("", times) if (~np.isnan(times)).sum() > ENOUGH_VALUES else {}
    zero = [0.0] if optional and (times == 0).sum() > max(5, len(times) / 10) else []
    return dict.fromkeys([code for code in found if code in _LONG[1:]] + zero, OPEN)


def _apart(code: float, others: Floats, times: float) -> bool:
    """Whether a code is the only negative value, or this many times the size of any other."""
    far = abs(code) > times * np.abs(others).max(initial=0)
    return bool(far or (code < 0 and (others >= 0).all()))


def _is_heap(code: float, count: int, others: Floats) -> bool:
    """A lone 9 may end a skewed count, and -1 may be a grade beside 0 or 1."""
    nearest = others[np.abs(others - code).argmin()]
    return bool(count > min(2, (others == nearest).sum()) and nearest - code not in (1, 2))
