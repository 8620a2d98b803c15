"""What every equation has: how a record becomes numbers, and a made-up patient to work through."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from dynpred_core.cohort.history import Histories
from dynpred_core.cohort.overview import round_step
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.design.columns import Column
from dynpred_core.models.design.encoding import Design
from dynpred_core.review.case import Case, Value
from dynpred_core.review.stand_in import stand_in, usual_window

INPUT_STEPS = (
    "Use only the records up to the time of the prediction, s. Events of one input at one moment "
    "count once; count only those after the moment in “since” (Inputs), and of the types that "
    "Levels lists, if any. Of a marker's values up to the time “earliest” (Constants), keep the "
    "last, as if taken then.",
    "A category's value is its position (Levels). To transform a value, clip it to its floor and "
    "ceiling (Inputs; blank is none). Then, if it has a log origin, take log(value − origin), or "
    "the log of “no log” where that difference is not above 0.",
)


@dataclass(frozen=True, eq=False)
class Equation:
    steps: tuple[str, ...]
    tables: dict[str, pd.DataFrame]
    worked: dict[str, pd.DataFrame]  # the example's intermediate figures
    printed: dict[str, pd.DataFrame] = field(default_factory=dict)  # shorter forms, for the page


@dataclass(frozen=True, eq=False)
class Example:
    """A patient who is made of training quartiles, at round times in the model's unit."""

    case: Case
    today: float
    window: float

    @classmethod
    def of(cls, model: AnyModel) -> Self | None:
        """None if the model reaches from no round time."""
        design, cohort = model.design, stand_in(model)
        window = usual_window(model, design.time_unit)
        step = round_step(design.time_scale, 40)
        days = model.fixed_landmarks(cohort)
        days = days if len(days) else (step * np.arange(41)).round(12)
        reach = model.reach(cohort, days) - days
        window = window if (reach >= window).any() else step
        if not len(days := days[reach >= window * (1 - 1e-9)]):
            return None
        today, case = float(days[len(days) // 4]), Case.new(cohort, float(days[0]))
        case = case.with_covariates({k.name: _usual(model, k, 3) for k in design.covariates})
        for time, quartile in ((case.entry, 2), (today, 3)):
            case = case.with_visit(
                time, {k.name: _usual(model, k, quartile) for k in design.markers}
            )
        if design.events and today > case.entry:
            type = (design.events[0].types or cohort.event_types or (None,))[0]
            case = case.with_event((case.entry + today) / 2, type)
        return cls(case, today, window)

    def histories(self, design: Design) -> Histories:
        return design.histories(self.case.alone(), np.zeros(1, int), np.array([self.today]))

    def record(self) -> pd.DataFrame:
        case, cohort = self.case, self.case.cohort

        def shown(name: str, value: float) -> Value:
            return case.levels(name)[int(value)] if case.levels(name) else value

        rows: list[tuple[str, float | None, Value]] = [("(entry)", case.entry, None)]
        rows += [(k, None, shown(k, case.covariate(k))) for k in cohort.covariates]
        rows += [
            (name, time, shown(name, value))
            for name in cohort.markers
            for time, value in zip(*case.series(name), strict=True)
        ]
        types = (*cohort.event_types, cohort.description.recurrent_event)
        rows += [
            (types[k], t, None) for t, k in zip(case.event_times, case.event_types, strict=True)
        ]
        return pd.DataFrame(rows, columns=["input", "time", "value"])


def input_tables(design: Design) -> dict[str, pd.DataFrame]:
    def transform(each: Column) -> dict[str, float | None]:
        floor, ceiling = (end if np.isfinite(end) else None for end in (each.floor, each.ceiling))
        no_log = None if each.log_origin is None else (each.lowest - each.log_origin) / 2
        return {"floor": floor, "ceiling": ceiling, "log origin": each.log_origin, "no log": no_log}

    rows: list[dict[str, object]] = []
    rows += [
        {"input": k.name, "role": "covariate", "fill": k.fill} | transform(k)
        for k in design.covariates
    ]
    rows += [
        {"input": k.name, "role": "marker", "mean": k.centre, "sd": k.scale} | transform(k)
        for k in design.markers
    ]
    rows += [{"input": k.label, "role": "events", "since": k.since} for k in design.events]
    rows += [{"input": k.name, "role": "earlier events", "until": k.until} for k in design.facts]
    columns = (*design.covariates, *design.markers)
    levels = [(k.name, level, at) for k in columns for at, level in enumerate(k.levels)]
    types = [(k.label, k.types) for k in design.events]
    types += [(k.name, k.event_types) for k in design.facts]
    listed = [(name, type, None) for name, its in types for type in its or ()]
    headings = ["input", "role", "fill", "floor", "ceiling", "log origin", "no log", "mean", "sd"]
    return {
        "Inputs": pd.DataFrame(rows, columns=[*headings, "since", "until"]),
        "Levels": pd.DataFrame([*levels, *listed], columns=["input", "level", "position"]),
    }


def constants(design: Design, **values: float) -> pd.DataFrame:
    earliest = min((each.earliest for each in design.markers), default=-1) * design.time_scale
    return pd.DataFrame((values | {"earliest": earliest}).items(), columns=["constant", "value"])


def _usual(model: AnyModel, column: Column, quartile: int) -> Value:
    """`quartile` is a place in `profile.LEVELS`."""
    if column.levels:
        return column.levels[min(quartile - 2, len(column.levels) - 1)]
    inputs = model.training.profile.inputs if model.training.profile else {}
    found = inputs.get(f"covariate {column.name}") or inputs.get(f"marker {column.name}")
    return found.quantiles[quartile] if found and found.quantiles else float(f"{column.middle:.2g}")
