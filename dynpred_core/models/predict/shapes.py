"""What any model has learnt: how risk varies with each predictor, and which ones move it most.

Both edit one predictor in real patients' records and ask the model again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats, Ints, just_after, weighted_quantile
from dynpred_core.cohort.causes import Cause
from dynpred_core.cohort.cohort import Cohort, as_numbers, as_times, levels_of
from dynpred_core.cohort.history import Records
from dynpred_core.cohort.units import duration
from dynpred_core.errors import DataError
from dynpred_core.models.predict.predictor import Predictor
from dynpred_core.models.predict.requests import ask, model_cause
from dynpred_core.models.predict.risks import band_around, incidence_in_chunks
from dynpred_core.parallel import run_tasks
from dynpred_core.progress import silent

SHAPE_PATIENTS, IMPORTANCE_PATIENTS = 60, 400
QUANTILES = np.array([0.01, 0.04, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.96, 0.99])
MOST_LEVELS = 20
MOST_REPLICATES = 100
SHAPE_COLUMNS = ["column", "label", "role", "value", "level", "risk"]


@dataclass(frozen=True)
class Input:
    """A covariate, a marker, or the events of one type ("events" if they have no types)."""

    column: str
    label: str
    role: Literal["covariate", "marker", "events"]


@dataclass(frozen=True, eq=False)
class Probe:
    """One question, for the patients who are at risk at its landmark."""

    model: Predictor
    cohort: Cohort  # those patients, with their records up to the landmark
    landmark: float
    window: float
    cause: int | None  # its place among the model's causes

    @classmethod
    def of(
        cls, model: Predictor, cohort: Cohort, landmark: float, window: float | None, cause: Cause
    ) -> Self:
        landmark = float(as_times(landmark, "The landmark")[0])
        if window is None:
            usual = model.design.window(None) * model.design.scale_of(cohort)
            window = float(np.fmin(usual, model.reach(cohort, np.array([landmark]))[0] - landmark))
        if not len(ask(model, cohort, landmark, None, window).rows):
            raise DataError(f"Nobody is at risk at {duration(landmark, cohort.time_unit)}.")
        known = cohort.where(cohort.follow_up.at_risk(landmark))
        visits, events = (
            table[table["time"] <= just_after(landmark)] for table in (known.visits, known.events)
        )
        known = replace(known, visits=visits, events=events)
        return cls(model, known, landmark, window, _place_of(cause, model, cohort))

    def inputs(self, columns: Sequence[str] | None = None) -> list[Input]:
        design, described = self.model.design, self.cohort.description
        found = [Input(each.name, each.label, "covariate") for each in design.covariates]
        found += [
            Input(each.name, each.label, "marker") for each in design.markers + design.varying
        ]
        found = [
            each for each in found if each.role != "marker" or each.column in self.cohort.markers
        ]
        chosen = [each.types for each in design.events]
        chosen += [each.event_types for each in design.facts if each.marker is None]
        for name in self.cohort.event_types:
            if any(types is None or name in types for types in chosen):
                found.append(Input(name, name, "events"))
        if chosen and not self.cohort.event_types:
            found.append(Input("events", described.recurrent_event, "events"))
        names = dict.fromkeys(each.column for each in found)
        if unknown := [name for name in columns or () if name not in names]:
            raise DataError(f"The model does not use '{unknown[0]}'. It uses: {', '.join(names)}.")
        return [each for each in dict.fromkeys(found) if columns is None or each.column in columns]

    def sample(self, count: int, among: Floats | float = 1.0) -> Ints:
        """Patients who, counted equally, stand for those at risk."""
        order = self.cohort.content_order
        weights = (self.cohort.follow_up.weight * among)[order]
        if np.count_nonzero(weights) <= count and len(np.unique(weights[weights > 0])) <= 1:
            return order[weights > 0]
        share = np.cumsum(weights) / weights.sum()
        return order[np.searchsorted(share, (np.arange(count) + 0.499) / count)]

    def risks(self, cohort: Cohort, parameters: Floats) -> Floats:
        """(R, n)"""
        request = ask(self.model, cohort, self.landmark, None, self.window)
        found = incidence_in_chunks(self.model, request.histories, request.model_times, parameters)
        return found[:, :, 0].sum(-1) if self.cause is None else found[:, :, 0, self.cause]

    def labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(landmark=self.landmark, window=self.window)


def usual_landmark(model: Predictor, cohort: Cohort, fixed: Floats, window: float | None) -> float:
    """When half of each sort of record is in, if most are still followed and it can predict."""
    design, follow_up = model.design, cohort.follow_up
    reads_visits = bool(design.markers) and not model.about.markers_at_entry
    times = [cohort.visits["time"].to_numpy()] * reads_visits
    if design.events:
        times += [cohort.event_records((name,)).time for name in cohort.event_types]
        times += [cohort.events["time"].to_numpy()]
    entered = float(np.median(follow_up.entry))
    wanted = max((float(np.median(each)) for each in times if len(each)), default=entered)
    wanted = max(min(wanted, float(np.quantile(follow_up.exit, 0.25))), entered)
    first = design.first_landmark * design.scale_of(cohort)
    tried = np.array([float(f"{wanted:.2g}"), *np.linspace(wanted, first, 5)])
    if len(fixed):
        tried = fixed[np.argsort(np.abs(fixed - wanted), kind="stable")]
    room = just_after(model.reach(cohort, tried)) - tried
    return float(tried[(room >= window if window else model.reach(cohort, tried) > tried).argmax()])


def shape_table(probe: Probe, columns: Sequence[str] | None, bands: bool) -> pd.DataFrame:
    """The mean risk if everyone had each value of a predictor, and all else stayed as it is."""
    replicates = probe.model.replicates if bands else None
    tasks = [partial(_shape, probe, each, replicates) for each in probe.inputs(columns)]
    parts = [table for table in run_tasks(tasks, silent, "") if table is not None]
    empty = pd.DataFrame(columns=SHAPE_COLUMNS + ["lower", "upper"] * (replicates is not None))
    return probe.labelled(pd.concat(parts, ignore_index=True) if parts else empty)


def _shape(probe: Probe, each: Input, replicates: Floats | None) -> pd.DataFrame | None:
    values, levels, eligible = _values_to_try(probe, each)
    if not len(values):
        return None
    parameters = probe.model.parameters[None]
    if replicates is not None:
        parameters = np.vstack([parameters, replicates[:MOST_REPLICATES]])
    rows = probe.sample(SHAPE_PATIENTS, eligible)
    copies = _copies(probe.cohort, np.tile(rows, len(values)))
    edited = _set(copies, each, values.repeat(len(rows)), probe)
    risks = probe.risks(edited, parameters).reshape(len(parameters), len(values), -1).mean(-1)
    table = pd.DataFrame(vars(each) | {"value": values, "level": levels, "risk": risks[0]})
    if replicates is None:
        return table
    lower, upper = band_around(risks[0], risks[1:])
    return table.assign(lower=lower, upper=upper)


def importance_table(probe: Probe) -> pd.DataFrame:
    """How far a patient's risk moves, on average, if one predictor is another patient's."""
    rows = np.resize(probe.sample(IMPORTANCE_PATIENTS), IMPORTANCE_PATIENTS)
    donors = np.random.default_rng(0).permutation(rows)
    own, given = _copies(probe.cohort, rows), _copies(probe.cohort, donors)
    parameters, inputs = probe.model.parameters[None], probe.inputs()
    usual = probe.risks(own, parameters)
    moves = [np.abs(probe.risks(_swap(own, given, x), parameters) - usual).mean() for x in inputs]
    table = pd.DataFrame(map(vars, inputs), columns=SHAPE_COLUMNS[:3]).assign(importance=moves)
    table = table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
    return probe.labelled(table)


def _place_of(cause: Cause, model: Predictor, cohort: Cohort) -> int | None:
    code = model_cause(model, cohort.description, cause)
    return list(model.causes).index(code) if code in model.causes else None


def _values_to_try(probe: Probe, each: Input) -> tuple[Floats, list[str], Floats | float]:
    """The values, their names if they are levels, and which patients can take them."""
    cohort = probe.cohort
    if each.role == "events":
        counts = np.bincount(cohort.event_owner[_of_type(cohort, each)], minlength=len(cohort))
        most = max(np.quantile(counts, 0.99, method="lower"), min(counts.max(), 1))
        tried = np.unique(np.linspace(0, most, 8).round()) if most else np.empty(0)
        return tried, [""] * len(tried), 1.0
    if each.role == "marker":
        column, records = cohort.visits[each.column], cohort.marker_records(each.column)
        values = records.last(records.value, np.nan)
    else:
        column = cohort.patients[each.column]
        values = as_numbers(column)
    known, levels = ~np.isnan(values), levels_of(column)
    if not known.any():
        return np.empty(0), [], 1.0
    tried, sizes = np.unique(values[known], return_counts=True)
    if levels:
        tried = np.sort(tried[np.argsort(-sizes, kind="stable")[:MOST_LEVELS]])
    elif len(tried) > len(QUANTILES):
        tried = np.unique(
            weighted_quantile(values[known], cohort.follow_up.weight[known], QUANTILES)
        )
    names = [levels[int(code)] if levels else "" for code in tried]
    if each.role == "covariate" and not known.all():
        return np.append(tried, np.nan), [*names, "missing"], 1.0
    return tried, names, known * 1.0


def _copies(cohort: Cohort, rows: Ints) -> Cohort:
    """A cohort of the patients at `rows`, who may repeat, with ids 0, 1, 2, …"""

    def records(table: pd.DataFrame, owner: Ints) -> pd.DataFrame:
        counts = np.bincount(owner, minlength=len(cohort))
        flat = Records(counts, np.zeros(len(owner)), np.arange(len(owner)) * 1.0).take(rows)
        return table.iloc[flat.value.astype(int)].assign(id=flat.owner).reset_index(drop=True)

    patients = cohort.patients.iloc[rows].assign(id=np.arange(len(rows))).reset_index(drop=True)
    visits = records(cohort.visits, cohort.visit_owner)
    events = records(cohort.events, cohort.event_owner)
    return replace(cohort, patients=patients, visits=visits, events=events)


def _set(cohort: Cohort, each: Input, values: Floats, probe: Probe) -> Cohort:
    """A marker is held at the value at every visit. Events are spread evenly since entry."""
    if each.role == "covariate":
        column = _like(cohort.patients[each.column], values)
        return replace(cohort, patients=cohort.patients.assign(**{each.column: column}))
    if each.role == "marker":
        old = cohort.visits[each.column]
        column = _like(old, np.where(old.isna(), np.nan, values[cohort.visit_owner]))
        return replace(cohort, visits=cohort.visits.assign(**{each.column: column}))
    counts = values.astype(int)
    owner = np.repeat(np.arange(len(cohort)), counts)
    rank = np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]
    followed = (probe.landmark - cohort.follow_up.entry)[owner]
    span = np.where(followed > 0, followed, probe.window)
    added = pd.DataFrame(
        {"id": owner, "time": probe.landmark - span * (rank + 0.5) / counts[owner]}
    )
    if cohort.event_types:
        added["type"] = pd.Series(each.column, added.index, cohort.events["type"].dtype)
    return replace(cohort, events=_merged(cohort.events[~_of_type(cohort, each)], added))


def _swap(cohort: Cohort, donors: Cohort, each: Input) -> Cohort:
    name = each.column
    if each.role == "covariate":
        return replace(cohort, patients=cohort.patients.assign(**{name: donors.patients[name]}))
    if each.role == "marker":
        blanked = cohort.visits.assign(**{name: cohort.visits[name].mask(cohort.visits["id"] >= 0)})
        given = donors.visits[["id", "time", name]].dropna()
        return replace(cohort, visits=_merged(blanked, given))
    kept = cohort.events[~_of_type(cohort, each)]
    return replace(cohort, events=_merged(kept, donors.events[_of_type(donors, each)]))


def _of_type(cohort: Cohort, each: Input) -> Bools:
    if not cohort.event_types:
        return np.ones(len(cohort.events), dtype=bool)
    return (cohort.events["type"] == each.column).to_numpy()


def _like(column: "pd.Series[Any]", values: Floats) -> Any:
    if not levels_of(column):
        return values
    codes: Any = np.nan_to_num(values, nan=-1).astype(int)
    return pd.Categorical.from_codes(codes, column.cat.categories, column.cat.ordered)


def _merged(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    second = second.reindex(columns=first.columns).astype(first.dtypes)
    joined = (
        pd.concat([first, second]) if len(first) and len(second) else max(first, second, key=len)
    )
    return joined.sort_values(["id", "time"], ignore_index=True)
