"""A patient of any cohort, seen beside the model's training patients."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats
from dynpred_core.cohort.cohort import Cohort, Description, levels_of
from dynpred_core.cohort.tidy import level_name
from dynpred_core.cohort.typical import Typical, TypicalEvents
from dynpred_core.cohort.units import convert
from dynpred_core.models.contract import AnyModel
from dynpred_core.review.case import Case


def as_in_training(model: AnyModel, cohort: Cohort) -> Cohort:
    """The cohort with the labels, units and levels that the model knows, where it lacks its own."""
    design, training, described = model.design, model.training, cohort.description
    columns = (*design.covariates, *design.markers, *design.varying)
    # A model from before labels were kept has each column's label, with the unit in it.
    labels = training.labels or {c.name: c.label for c in columns if c.name not in described.units}
    unnamed = described.recurrent_event == Description.recurrent_event
    description = replace(
        described,
        labels=labels | described.labels,
        units=training.units | described.units,
        causes=described.causes or design.causes,
        recurrent_event=design.recurrent_event if unnamed else described.recurrent_event,
    )
    levels = {column.name: column.levels for column in columns}
    types = {"type": tuple(filter(None, training.typical.events if training.typical else ()))}
    return replace(
        cohort,
        patients=_with_levels(cohort.patients, levels),
        visits=_with_levels(cohort.visits, levels),
        events=_with_levels(cohort.events, types),
        description=description,
    )


def typical_case(model: AnyModel, case: Case, today: float) -> Case:
    """The typical training patient who was event-free today, measured on this one's days.

    Each marker runs straight from its typical first value to its typical latest one. What is
    unknown of this patient stays unknown. The case's cohort must be `as_in_training`.
    """
    typical, scale = _typical(model, case.cohort)
    at = int(np.abs(np.array(typical.times) * scale - today).argmin())

    def usual(name: str, course: Any, own: float) -> float:
        """Where training says nothing, the patient's own value, which then has no part."""
        value, levels = course[name][at] if name in course else np.nan, case.levels(name)
        if pd.isna(value) or np.isnan(own) or (levels and level_name(value) not in levels):
            return own
        return levels.index(level_name(value)) if levels else float(pd.to_numeric(value, "coerce"))

    covariates = [usual(n, typical.latest, case.covariate(n)) for n in case.cohort.covariates]
    values, start = case.values.copy(), case.visit_times.min(initial=today)
    elapsed = (case.visit_times - start) / (today - start) if today > start else 1.0
    for column, name in enumerate(case.cohort.markers):
        if name in typical.latest and not pd.isna(typical.latest[name][at]):
            first, latest = (
                usual(name, course, case.latest(name)) for course in (typical.first, typical.latest)
            )
            path = first + (latest - first) * (np.round(elapsed) if case.levels(name) else elapsed)
            values[:, column] = np.where(np.isnan(values[:, column]), np.nan, path)
    usual_case = replace(case, covariates=np.array(covariates), values=values)
    return _with_events(usual_case, typical, at, scale, today) if typical.events else usual_case


def _typical(model: AnyModel, cohort: Cohort) -> tuple[Typical, float]:
    """The summary, and one unit of its time on this cohort's clock."""
    design, training = model.design, model.training
    if training.typical:
        return training.typical, convert(1.0, design.time_unit, cohort.time_unit)
    # An older model kept no summary. Away from its own cohort, its centres stand in.
    markers = (*design.markers, *design.varying)
    if training.is_of(cohort, design):
        names = [column.name for column in (*design.covariates, *markers)]
        return Typical.of(cohort, cohort.follow_up.weight, names, design.uses_events), 1.0
    values: dict[str, Any] = {
        each.name: (each.levels[int(each.middle)] if each.levels else each.middle,)
        for each in (*design.covariates, *markers)
    }
    return Typical((0.0,), values, values, {}), 1.0


def _with_events(case: Case, typical: Typical, at: int, scale: float, today: float) -> Case:
    """The typical number of each type, spread from the typical first to the typical latest."""
    stretch = today / typical.times[at] if typical.times[at] else 0.0

    def times_of(events: TypicalEvents) -> Floats:
        count = int(np.nan_to_num(events.count[at]))
        times = np.linspace(events.latest[at], events.first[at], count)
        return times * np.where(times > 0, stretch, scale)

    known = pd.Index(case.cohort.event_types)
    by_type = [times_of(events) for events in typical.events.values()]
    times = np.concatenate(by_type)
    types = known.get_indexer_for(pd.Index(typical.events)).repeat([len(t) for t in by_type])
    if "" in typical.events and len(case.event_types):  # the model takes every type alike
        types[:] = case.event_types[0]
    order = np.argsort(times, kind="stable")
    return replace(case, event_times=times[order], event_types=types[order])


def _with_levels(table: pd.DataFrame, levels: dict[str, tuple[str, ...]]) -> pd.DataFrame:
    """New levels come last, so that every position keeps its meaning."""
    widened = {
        name: table[name].cat.add_categories(lacking)
        for name, known in levels.items()
        if name in table and (present := levels_of(table[name]))
        if (lacking := [level for level in known if level not in present])
    }
    return table.assign(**widened) if widened else table
