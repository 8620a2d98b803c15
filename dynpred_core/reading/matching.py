"""Fits new files to a saved layout, and to a model, although their names may have changed."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import permutations
from typing import Any, Protocol, Self

import numpy as np

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.wording import listing
from dynpred_core.errors import DataError
from dynpred_core.reading import words
from dynpred_core.reading.doubts import Option, Question
from dynpred_core.reading.layout import OPEN, TIMES, Column, Layout, TableLayout
from dynpred_core.reading.tables import Table, Tables
from dynpred_core.reading.values import predictors_in

NEW = Column("ignore", reason="it is not in the layout")
_OUTCOMES = ("status", "follow_up", "outcome_time", "late_entry")
_OPTIONAL = ("covariate", "marker", "ignore", "event_type", "test_unit", "birth", "sampling_weight")


class Trained(Protocol):
    """A fitted model."""

    @property
    def design(self) -> Any: ...
    @property
    def training(self) -> Any: ...


@dataclass(frozen=True)
class Needs:
    """What a model reads from the files that it is to score."""

    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of each predictor
    markers: tuple[str, ...] = ()
    time_unit: Any = OPEN

    @classmethod
    def of(cls, model: Trained | None) -> Self:
        if model is None:
            return cls()
        markers = [*model.design.markers, *model.design.varying]
        levels = {each.name: each.levels for each in (*model.design.covariates, *markers)}
        return cls(levels, tuple(each.name for each in markers), model.design.time_unit)

    def with_names(self, layout: Layout, tables: Tables) -> Layout:
        """`age` is the model's `Age`."""
        headings = {layout.rename.get(k, k) for table in tables.values() for k in table.columns}
        wanted = {_key(name): name for name in self.levels if name not in headings}
        alike = {k: wanted[_key(k)] for k in headings - {*self.levels} if _key(k) in wanted}
        return replace(layout, rename=alike | layout.rename)

    def at_entry(self, layout: Layout) -> Layout:
        """Files with no time at all hold patients at entry, as a one-row file does."""
        if self.time_unit == OPEN or layout.has(OPEN, *TIMES):
            return layout

        def timed(_: TableLayout, heading: str, column: Column) -> Column:
            measured = column.role == "covariate" and (column.name or heading) in self.markers
            return Column("marker", column.name or heading, at=0.0) if measured else column

        unit = self.time_unit if layout.time_unit == OPEN else layout.time_unit
        wide = any(each.at is not None for *_, each in layout.columns())
        return layout if wide else replace(layout.changed(timed), time_unit=unit)

    def with_blanks(self, cohort: Cohort) -> Cohort:
        """With a blank column for each that the files lack."""
        lacking = self.levels.keys() - {*cohort.covariates, *cohort.markers}
        patients = cohort.patients.assign(**dict.fromkeys(lacking - {*self.markers}, np.nan))
        visits = cohort.visits.assign(**dict.fromkeys(lacking & {*self.markers}, np.nan))
        return replace(cohort, patients=patients, visits=visits) if lacking else cohort

    def questions(self, cohort: Cohort, layout: Layout, tables: Tables) -> Iterator[Question]:
        has = {*cohort.covariates, *cohort.markers}
        parts = predictors_in(layout, tables) if self.levels else {}
        spare = [k for _, k, each in layout.columns() if each == NEW] + sorted(has - {*self.levels})
        for name, known in self.levels.items():
            unmeasured = name in self.markers and not (spare or len(cohort.visits))
            if name not in has and not (layout.settled(f"no {name}") or unmeasured):
                ranked = sorted(spare, key=lambda each: -_likeness_of(each, name))[:8]
                none = Option("None: it is unknown for everyone", "accept", [f"no {name}"])
                text = f"The model needs '{name}', which the files lack. Which column is it?"
                yield Question.of(text, "rename", {each: {each: name} for each in ranked}, none)
            elif known and name in parts and not layout.settled(f"levels of {name}"):
                column = (cohort.visits if name in cohort.markers else cohort.patients)[name]
                yield from _of_levels(name, parts[name][0].heading, column.dropna(), known)


def _of_levels(name: str, heading: str, column: Any, known: tuple[str, ...]) -> Iterator[Question]:
    """Where many values are levels that the model never saw, they are probably other words."""
    new, unseen = (
        sorted({*column} - {*known}),
        [each for each in known if not (column == each).any()],
    )
    if new and column.isin(new).mean() >= 0.25:
        ways = permutations(unseen, len(new)) if len(unseen) <= 6 else ()
        ranked = sorted(ways, key=lambda way: -sum(map(_likeness_of, new, way)))[:4]
        recodes = (dict(zip(new, way, strict=True)) for way in ranked)
        answers = {", ".join(map(" = ".join, each.items())): {heading: each} for each in recodes}
        other = Option("They are new levels", "accept", [f"levels of {name}"])
        text = f"'{name}' has {listing(new)}, where the model knows {listing(known)}."
        yield Question.of(f"{text} Which is which?", "recode", answers, other)


def _likeness_of(first: str, second: str) -> float:
    return SequenceMatcher(None, first.casefold(), second.casefold()).ratio()


def fit_layout(layout: Layout, tables: list[Table], chosen: dict[str, dict[str, Column]]) -> Layout:
    """The layout under the new tables' names and headings, with any newly chosen roles."""
    wanted = [
        own for own in layout.tables if own.used and f"table {own.name}" not in layout.set_aside
    ]
    scores = {(k, table): _likeness(own, table) for k, own in enumerate(wanted) for table in tables}
    matched: dict[int, Table] = {}
    for k, table in sorted(scores, key=scores.__getitem__, reverse=True):
        if scores[k, table][0] and k not in matched and table not in matched.values():
            matched[k] = table
    spare, fitted = [each for each in tables if each not in matched.values()], []
    for k, own in enumerate(wanted):
        if k in matched:
            fitted.append(_renamed(own, matched[k]))
        elif own.instrument and any(table.instrument is not None for table in tables):
            fitted.append(own)  # nobody has filled in this instrument yet
        else:
            raise DataError(_unmatched(own, spare))
    known = [f"table {own.name}" for own in (*layout.tables, *fitted)]  # so none is asked about
    fitted += [TableLayout(k.name, dict.fromkeys(k.columns, NEW), k.instrument) for k in spare]

    def change(own: TableLayout, heading: str, column: Column) -> Column:
        new = chosen.get(own.name, {}).get(heading, column)
        return column if new.role == column.role else new

    accept = tuple(dict.fromkeys([*layout.accept, *known]))
    return replace(layout, tables=tuple(fitted), accept=accept).changed(change)


def _headings(own: TableLayout, table: Table) -> dict[str, str]:
    """The table's heading for each of the layout's that it has. `time` and `Time` stay apart."""
    spare = {_key(name): name for name in table.columns if name not in own.columns}
    found = {k: k if k in table.columns else spare.pop(_key(k), None) for k in own.columns}
    return {old: new for old, new in found.items() if new}


def _key(heading: str) -> str:
    return "".join(words.tokens(heading)) or heading


def _lacking(own: TableLayout, table: Table) -> list[str]:
    """Outcome columns may be left out for new patients, unless they seem to have been renamed."""
    found = _headings(own, table)
    optional = _OPTIONAL + (_OUTCOMES if len(found) == len(table.columns) else ())
    return [
        k for k, column in own.columns.items() if k not in found and column.role not in optional
    ]


def _likeness(own: TableLayout, table: Table) -> tuple[float, int]:
    if own.instrument != table.instrument or _lacking(own, table):
        return 0, 0
    shared = len(_headings(own, table))
    in_name = len(set(words.tokens(own.name)) & set(words.tokens(table.name)))
    return shared / (len(own.columns) + len(table.columns) - shared), in_name


def _renamed(own: TableLayout, table: Table) -> TableLayout:
    found, columns = _headings(own, table), {}
    for old, column in own.columns.items():
        if found.get(old, old) != old and column.role in ("covariate", "marker"):
            column = replace(column, name=column.name or old)
        if isinstance(column.at, str):
            column = replace(column, at=found.get(column.at, column.at))
        columns[found.get(old, old)] = column
    new = {heading: NEW for heading in table.columns if heading not in columns}
    return TableLayout(table.name, columns | new, table.instrument)


def _unmatched(own: TableLayout, spare: list[Table]) -> str:
    start = f"The layout needs a table like '{own.name}'"
    if not spare:
        return (
            f"{start}. Add that file, even if it has only its header, or read without the layout."
        )
    nearest = max(spare, key=lambda table: len(_headings(own, table)))
    lacking = ", ".join(f"'{name}'" for name in _lacking(own, nearest) or own.having("id"))
    return (
        f"{start}, but '{nearest.name}' lacks {lacking}. Restore that, or read without the layout."
    )
