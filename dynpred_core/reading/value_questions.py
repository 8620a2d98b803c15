"""The questions about predictors' values: codes, categories, words among numbers, and scales."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.cohort.tidy import level_name
from dynpred_core.cohort.wording import exact, listing
from dynpred_core.reading import words
from dynpred_core.reading.cells import MOST_GRADES, matches
from dynpred_core.reading.doubts import LARGE_SHARE, Option, Question
from dynpred_core.reading.layout import OPEN, Layout
from dynpred_core.reading.tables import Tables
from dynpred_core.reading.values import Values, level_key, levels_in, predictors_in, units_in

_FACTORS = {None: "Leave them out", 1.0: "They are on the same scale"}


def value_questions(layout: Layout, tables: Tables) -> Iterator[Question]:
    if doubts := {name: codes for name in layout.codes if (codes := layout.coded(name, OPEN))}:
        listed = [f"{level_name(code)} in '{name}'" for name in doubts for code in doubts[name]]
        text = f"A number may be real, or a code for a missing value: {listing(listed[:30])}."
        plain = {k: [int(code) if code % 1 == 0 else code for code in doubts[k]] for k in doubts}
        answers = {
            f"A {meaning} value": {name: dict.fromkeys(plain[name], meaning) for name in doubts}
            for meaning in ("missing", "real")
        }
        yield Question.of(f"{text} Which is it?", "codes", answers)
    for name, parts in predictors_in(layout, tables).items():
        if layout.levels.get(name) == (OPEN,):
            levels = list(levels_in(parts[0].cells))
            text = f"'{name}' holds the numbers 1 to {len(levels)}. Are they codes of categories?"
            yield Question.of(text, "levels", {"Yes": {name: levels}, "No, amounts": {name: []}})
        elif not layout.levels.get(name):
            yield from filter(None, (_of_words(part, name in layout.lowest) for part in parts))
            yield from _of_scales(layout, name, parts) if name not in doubts else ()


def _of_words(part: Values, has_lowest: bool) -> Question | None:
    cells = part.cells
    if cells.is_number.all():
        return None
    absent = cells.missing & ~matches(cells.texts, r"(?i)^(#|n\W?d)")  # ND may be "not detected"
    lost = ~cells.is_number & ~absent & ~(cells.undetected & has_lowest)
    count, total = cells.counts[lost].sum(), cells.counts[~cells.blank].sum()
    texts = cells.texts.filter(lost).to_pylist()
    flags = count == total and {*map(level_key, texts)} & {"yes", "no", "male", "female"}
    if count <= LARGE_SHARE * total or not (count >= 3 or flags):
        return None
    meanings = {"No value": "missing", "Too low to measure": "lowest", "Zero": "0"}
    if re.search(r"(?i)neg|d[eé]tect|nachweis|trace|<", texts[0]):
        meanings = {"Too low to measure": "lowest"} | meanings
    recodes = {label: dict.fromkeys(texts, meaning) for label, meaning in meanings.items()}
    for codes in ("10", "01") if count == total and len(texts) <= 2 else ():
        coded = dict(zip(texts, codes, strict=False))
        recodes = {listing([f"{k} is {code}" for k, code in coded.items()]): coded} | recodes
    few = cells.distinct <= MOST_GRADES and count < total
    graded = (
        [Option("Levels of a category", "levels", {part.name: [*levels_in(cells)]})] if few else []
    )
    options = [Option(k, "recode", {part.heading: each}) for k, each in recodes.items()]
    shown = listing([f"'{text}'" for text in texts[:5]])
    text = f"'{part.name}' should hold numbers, but {count:,} of {total:,} values are like {shown}."
    return Question(f"{text} What do they mean?", (*graded, *options))


def _of_scales(layout: Layout, name: str, parts: list[Values]) -> Iterator[Question]:
    """Two units, stated or shown by a gap in the values."""
    known, each = layout.convert.get(name, {}), [part.numbers(layout) for part in parts]
    numbers = np.concatenate(each)
    doubts = {
        unit: f"'{name}' comes in {next(iter(known))} and in {unit}. To convert {unit}"
        for unit in units_in(parts)
        if words.key(unit) not in map(words.key, known)
    }
    settled = doubts or any(which.startswith("<") for which in known)
    if not settled and (gap := _gap(numbers, parts)):
        shown = f"'{name}' has {exact(gap[0])} beside {exact(gap[1])}, and nothing between."
        doubts[f"<{float(f'{np.sqrt(gap[0] * gap[1]):.1g}'):g}"] = f"{shown} To convert the small"
    for which, text in doubts.items():
        rows = np.concatenate([part.among(which, each[k]) for k, part in enumerate(parts)])
        sizes = [np.log10(numbers[side & (numbers > 0)]) for side in (~rows, rows)]
        power = np.median(sizes[0]) - np.median(sizes[1]) if all(map(len, sizes)) else 0
        likely = [10.0 ** round(power)] if abs(power - round(power)) < 0.2 else []
        factors: list[Any] = [*likely, None, 1.0]
        answers = {_FACTORS.get(k, f"Multiply by {k}"): {name: {which: k}} for k in factors}
        yield Question.of(
            f"{text} values ({rows.sum():,}), what is the factor?", "convert", answers
        )


def _gap(numbers: Floats, parts: list[Values]) -> tuple[float, float] | None:
    """Between two heaps of values, as from 0.64 to 20, if it is wider than either heap."""
    if len(sizes := np.unique(numbers[numbers > 0])) < 3 or (numbers < 0).any():
        return None
    low, high = np.split(sizes, [int(np.argmax(sizes[1:] / sizes[:-1])) + 1])
    if high[0] < 4 * low[-1]:
        return None
    percent = low[-1] <= 1 and any(matches(part.cells.texts, "%$").any() for part in parts)
    spread = max(np.divide(*np.quantile(heap, [0.9, 0.1])) for heap in (low, high))
    fewer = min((numbers < high[0]).sum(), (numbers > low[-1]).sum())  # else they are outliers
    heaps = min(len(low), len(high)) >= 3 and len(sizes) > 10 and 50 * fewer > (numbers > 0).sum()
    heaps = heaps and high[0] > 1.5 * spread * low[-1]
    return (low[-1], high[0]) if percent or heaps else None
