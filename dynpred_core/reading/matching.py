"""Fits new files to a saved layout, and to a model, although their names may have changed."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import permutations
from typing import Any, Protocol, Self

import numpy as np

from dynpred_core.cohort.cohort import Cohort, levels_of
from dynpred_core.cohort.wording import listing
from dynpred_core.errors import DataError
from dynpred_core.reading import words
from dynpred_core.reading.layout import OPEN, TIMES, Column, Layout, Option, Question, TableLayout
from dynpred_core.reading.settle import Tables, predictors_in, present
from dynpred_core.reading.tables import Table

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
    layout: str = ""
    longest: float = np.inf  # follow-up in training

    @classmethod
    def of(cls, model: Trained | None) -> Self:
        if model is None:
            return cls()
        markers = [*model.design.markers, *model.design.varying]
        levels = {each.name: each.levels for each in (*model.design.covariates, *markers)}
        names = tuple(each.name for each in markers)
        return cls(levels, names, model.training.layout, model.design.time_scale)

    def with_names(self, layout: Layout, tables: Tables) -> Layout:
        """`age` is the model's `Age`."""
        headings = {layout.rename.get(k, k) for table in tables.values() for k in table.columns}
        wanted = {_key(name): name for name in self.levels if name not in headings}
        alike = {k: wanted[_key(k)] for k in headings - {*self.levels} if _key(k) in wanted}
        return replace(layout, rename=alike | layout.rename)

    def with_unit_checked(self, layout: Layout, tables: Tables) -> Layout:
        """A unit that an old layout only assumed stands if the times are like those in training."""
        bare = (
            table.rough_numbers(k)
            for table, k, each in present(layout, tables, *TIMES)
            if not each.unit
        )
        if layout.unit_assumed and any((times > 1.5 * self.longest).any() for times in bare):
            return replace(layout, time_unit=OPEN, unit_assumed=False)
        return layout

    def met_by(
        self, cohort: Cohort, layout: Layout, tables: Tables
    ) -> tuple[Cohort, list[Question]]:
        """The cohort with a blank column for each that the user lacks, and what else is unmet."""
        has, questions = {*cohort.covariates, *cohort.markers}, []
        spare = [k for _, k, each in present(layout, tables) if each == NEW] + sorted(
            has - {*self.levels}
        )
        for name in (name for name in self.levels if name not in has):
            if layout.settled(doubt := f"no {name}") or (
                name in self.markers and not (spare or len(cohort.visits))
            ):
                table = "visits" if name in self.markers else "patients"
                cohort = replace(cohort, **{table: getattr(cohort, table).assign(**{name: np.nan})})
                continue
            ranked = sorted(spare, key=lambda k: -_likeness_of(k, name))
            options = [Option(each, "rename", {each: name}) for each in ranked[:8]]
            options.append(Option("None: it is unknown for everyone", "accept", [doubt]))
            text = f"The model needs '{name}', which the files lack. Which column is it?"
            questions.append(Question(text, tuple(options)))
        return cohort, [*questions, *self._of_levels(cohort, layout, tables)]

    def _of_levels(self, cohort: Cohort, layout: Layout, tables: Tables) -> Iterator[Question]:
        """Where most values are levels that the model never saw, they are probably other words."""
        for name, parts in predictors_in(layout, tables).items() if self.levels else ():
            known = self.levels.get(name)
            column = (cohort.visits if name in cohort.markers else cohort.patients)[name].dropna()
            if (
                known
                and (~column.isin(known)).mean() >= 0.25
                and not layout.settled(f"levels of {name}")
            ):
                new = [
                    each
                    for each in levels_of(column)
                    if each not in known and (column == each).any()
                ]
                unseen = [each for each in known if not (column == each).any()]
                ways = permutations(unseen, len(new)) if len(unseen) <= 6 else ()
                ranked = sorted(ways, key=lambda way: -sum(map(_likeness_of, new, way)))
                recodes = [dict(zip(new, way, strict=True)) for way in ranked[:4]]
                options = [
                    Option(
                        ", ".join(f"{a} = {b}" for a, b in each.items()),
                        "recode",
                        {parts[0].heading: each},
                    )
                    for each in recodes
                ]
                options.append(Option("They are new levels", "accept", [f"levels of {name}"]))
                text = f"'{name}' has {listing(new)}, where the model knows {listing(known)}. Which is which?"
                yield Question(text, tuple(options))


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
