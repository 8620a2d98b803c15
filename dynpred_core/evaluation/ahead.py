"""Held-out accuracy of what happens next: the states at the window's end, and the events in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats, Ints, just_after
from dynpred_core.cohort.causes import same_cause
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.states import Spells
from dynpred_core.evaluation.estimates import Estimate
from dynpred_core.evaluation.outcomes import Outcomes
from dynpred_core.evaluation.plan import LEAST_PATIENTS, Plan
from dynpred_core.evaluation.scores import Cell, Score, columns_of
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.predict.requests import ask
from dynpred_core.models.predict.states import event_table

MEASURES = ("auc", "brier", "ipa", "oe_ratio")
COLUMNS = ["metric", "estimate", "lower", "upper", "se", "note"]
# Events are counted in parts of the window, so that one who is censored in it still tells of those.
PARTS = [f"count {number}" for number in range(12)]


@dataclass(frozen=True, eq=False)
class Ahead:
    """One fold's predictions from one landmark, beside what followed. A row is a patient."""

    states: pd.DataFrame  # id, state, probability, inside (at the horizon or the last contact)
    events: pd.DataFrame  # id, type, chance, expected, first (a time, or inf), the PARTS


@dataclass(frozen=True, eq=False)
class StateOutcomes(Outcomes):
    """The cases are those known to be in one state at the horizon."""

    inside: Bools | bool = False

    @cached_property
    def case(self) -> Bools:
        return self.inside & (self.weight > 0)


def predict_ahead(model: AnyModel, cohort: Cohort, rows: Ints, start: float, end: float) -> Ahead:
    design, starts = model.design, pd.Series(start, index=cohort.ids[rows])
    follow_up = cohort.follow_up.take(rows)
    streams = [stream.history(cohort, rows, follow_up.exit) for stream in design.events]
    spells = Spells.of(streams, follow_up)
    types = np.arange(1, len(streams) + 1)
    new = (spells.state[:, None] == types) & (spells.since > just_after(start))[:, None]
    first = np.full((len(rows), len(types)), np.inf)
    np.minimum.at(first, spells.owner, np.where(new, spells.since[:, None], np.inf))
    begun = (spells.since <= just_after(end)) | (spells.state == 0)
    part = np.searchsorted(just_after(np.linspace(start, end, len(PARTS) + 1)[1:]), spells.since)
    counts = np.zeros((len(PARTS), *first.shape))
    np.add.at(counts, (part[begun], spells.owner[begun]), new[begun])
    events = event_table(model, ask(model, cohort, starts, [end], None), rough=True)
    events[["first", *PARTS]] = np.column_stack([first.ravel(), *map(np.ravel, counts)])
    if not model.about.states:
        return Ahead(pd.DataFrame(columns=["id", "state", "probability", "inside"]), events)
    latest = spells.state[begun][np.cumsum(np.bincount(spells.owner[begun])) - 1]
    status = follow_up.cause * (follow_up.exit <= just_after(end))
    codes = [same_cause(code, design.causes, cohort.description.causes) for code in design.causes]
    living = (latest[:, None] == np.append(0, types)) & (status == 0)[:, None]
    inside = np.column_stack([living, *(status == code for code in codes)])
    return Ahead(
        model.states(cohort, starts, [end], bands=False).assign(inside=inside.ravel()), events
    )


class AheadTables:
    """`states` and `next_events` of a `Validation`, a landmark at a time."""

    def __init__(self, cohort: Cohort, plan: Plan) -> None:
        self.cohort, self.plan = cohort, plan
        self.rows: dict[str, list[dict[str, Any]]] = {"state": [], "type": []}

    def add(self, model: str, landmark: float, folds: Sequence[Ahead | None]) -> None:
        """From every fold that has patients. Scoring only those that worked would flatter."""
        found = [fold for fold in folds if fold]
        if not found or len(found) < len(folds):
            return
        keys, start = (
            {"model": model, "landmark": landmark},
            self.plan.on_clock(self.cohort, landmark),
        )
        ends = (
            start
            + np.linspace(0, self.plan.on_clock(self.cohort, self.plan.window), len(PARTS) + 1)[1:]
        )
        for column, tables, cells in (
            ("state", [fold.states for fold in found], self._state_cells),
            ("type", [fold.events for fold in found], self._event_cells),
        ):
            for name, table in pd.concat(tables).groupby(column, sort=False):
                lacking = sum(name not in each[column].unique() for each in tables)
                note = f"Leaves out {lacking} of {len(tables)} folds, whose models lacked it."
                self.rows[column] += [
                    {**keys, column: name, "metric": metric}
                    | columns_of(cell, note * bool(lacking))
                    for metric, cell in cells(table, ends)
                ]

    def finish(self) -> dict[str, pd.DataFrame]:
        return {
            name: pd.DataFrame(self.rows[column], columns=["model", "landmark", column, *COLUMNS])
            for name, column in (("states", "state"), ("next_events", "type"))
        }

    def _outcomes(self, table: pd.DataFrame, horizon: float) -> Outcomes:
        rows = self.cohort.rows_of(table["id"])
        ends = self.cohort.follow_up.take(rows)
        return Outcomes(ends.exit, ends.cause, horizon, None, rows, len(self.cohort), ends.weight)

    def _state_cells(self, table: pd.DataFrame, ends: Floats) -> Iterator[tuple[str, Cell]]:
        inside = table["inside"].to_numpy(dtype=bool)
        outcomes = StateOutcomes(**vars(self._outcomes(table, ends[-1])), inside=inside)
        return _chance_cells(outcomes, table["probability"].to_numpy(dtype=float))

    def _event_cells(self, table: pd.DataFrame, ends: Floats) -> Iterator[tuple[str, Cell]]:
        """The outcome competes with the first event, and ends the count."""
        whole, first = self._outcomes(table, ends[-1]), table["first"].to_numpy()
        status = np.where(np.isfinite(first), 1, 2 * (whole.status > 0))
        to_first = replace(whole, time=np.minimum(first, whole.time), status=status, cause=1)
        yield from _chance_cells(to_first, table["chance"].to_numpy())
        expected = whole.plain_mean(table["expected"].to_numpy(), "positive")
        observed = Estimate.mean(
            [
                replace(whole, horizon=end).mean(len(PARTS) * table[part].to_numpy(), "positive")
                for part, end in zip(PARTS, ends, strict=True)
            ]
        )
        reason = _shortfall(whole) or _shortfall(to_first, to_first.case)
        yield "expected_count", expected
        yield "observed_count", reason or observed
        yield "count_ratio", reason or _ratio(observed, expected)


def _chance_cells(outcomes: Outcomes, chance: Floats) -> Iterator[tuple[str, Cell]]:
    reason = _shortfall(outcomes, outcomes.control, outcomes.case)
    yield "predicted", outcomes.plain_mean(chance, "share")
    yield "observed", _shortfall(outcomes) or outcomes.observed
    for name in MEASURES:
        yield name, reason or Score(outcomes, chance).cell(name)


def _shortfall(outcomes: Outcomes, *groups: Bools) -> str:
    if not outcomes.reach_horizon:
        return "Nobody is followed to the end of the window."
    if any(outcomes.count(group & (outcomes.weight > 0)) < LEAST_PATIENTS for group in groups):
        return f"Fewer than {LEAST_PATIENTS} patients are known to have it, or to be without it."
    return ""


def _ratio(observed: Estimate, expected: Estimate) -> Cell:
    if expected.value <= 0:
        return "The model expects none."
    ratio = observed.value / expected.value
    influence = (observed.influence - ratio * expected.influence) / expected.value
    return Estimate(ratio, influence, expected.count, "positive")
