"""From a cohort and options to a training sample: choose the columns and learn their encoding."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core import limits
from dynpred_core.arrays import Floats
from dynpred_core.cohort.cohort import Cohort, as_numbers, levels_of
from dynpred_core.errors import DataError, FitError
from dynpred_core.models.design.columns import Column, Covariate, Marker
from dynpred_core.models.design.encoding import Design, Sample
from dynpred_core.models.design.selection import strongest
from dynpred_core.models.options import About, Options

MOST_DEFAULT_LEVELS = 12
LEAST_DEFAULT_SHARE = 0.5  # of patients with a value
EVENTS_A_DEFAULT_TERM = 5


def prepare(
    about: About, cohort: Cohort, weights: Floats, options: Options
) -> tuple[Sample, tuple[str, ...]]:
    """The encoded sample, and a note on each column that was left out or reordered."""
    notes: list[str] = []
    described = cohort.description
    uses_events = about.events != "ignored" and len(cohort.events) > 0
    event_types = _event_types(cohort, options) if uses_events else None
    design = Design(
        time_unit=cohort.time_unit,
        time_scale=float(cohort.time.max()),
        causes={code: name for code, name in described.causes.items() if code in cohort.status},
        covariates=_covariates(cohort, weights, options, notes),
        markers=_markers(about, cohort, weights, options, notes),
        varying=tuple(
            _learn_marker(name, cohort, weights, replace(options, transform="none"), notes)
            for name in _usable(options.varying_columns(), cohort, "marker", notes)
        ),
        uses_events=uses_events,
        event_types=event_types,
        recurrent_event=described.recurrent_event,
        most_events=int(cohort.event_records(event_types).counts.max()),
    )
    limits.TERMS.check(
        len(design.terms) * (options.covariates is not None)
        + len(design.markers) * (options.markers is not None)
    )
    sample = _trim_defaults(design.sample(cohort, weights), about, options, notes)
    sample = _without_collinear(sample, notes)
    return sample, tuple(notes)


def _covariates(
    cohort: Cohort, weights: Floats, options: Options, notes: list[str]
) -> tuple[Covariate, ...]:
    def drawback(name: str) -> str | None:
        values = as_numbers(cohort.patients[name])
        if weights[~np.isnan(values)].sum() < LEAST_DEFAULT_SHARE * weights.sum():
            return "it is missing for most patients"
        return _default_drawback(cohort, cohort.patients[name])

    names = options.covariates
    if names is None:
        names = _defaults(cohort, cohort.covariates, drawback, notes)
    return tuple(
        _learn_covariate(name, cohort, weights, options)
        for name in _usable((*names, *options.extra_covariates()), cohort, "covariate", notes)
    )


def _markers(
    about: About, cohort: Cohort, weights: Floats, options: Options, notes: list[str]
) -> tuple[Marker, ...]:
    if about.markers == "ignored":
        return ()

    def drawback(name: str) -> str | None:
        records = cohort.marker_records(name)
        if levels_of(cohort.visits[name]) and not about.ordinal_markers:
            return "it is a category, and this model takes only numeric markers"
        if about.markers_at_entry:
            if weights[records.first(records.time, 1) == 0].sum() < weights.sum() / 2:
                return "most patients have no value at time 0"
        elif weights[records.counts > 0].sum() < weights.sum() / 5:
            return "few patients have it"
        return _default_drawback(cohort, cohort.visits[name])

    names = options.markers
    if names is None:
        offered = [name for name in cohort.markers if name not in options.varying_columns()]
        names = _defaults(cohort, offered, drawback, notes)
    if isinstance(options.transform, dict):
        _usable(tuple(options.transform), cohort, "marker", [])
    names = _usable(names, cohort, "marker", notes)
    markers = tuple(_learn_marker(name, cohort, weights, options, notes) for name in names)
    if not about.ordinal_markers and (ordinal := [each.name for each in markers if each.levels]):
        raise DataError(
            f"'{ordinal[0]}' is a category, and this model takes only numeric markers. Leave it "
            "out, or use the landmark or backward model."
        )
    if about.markers == "required" and not markers:
        raise FitError(" ".join(["This model needs a repeated marker that it can use.", *notes]))
    return markers


def _named(cohort: Cohort, name: str) -> str:
    return cohort.description.label(name, unit=False)


def _default_drawback(cohort: Cohort, column: "pd.Series[Any]") -> str | None:
    if len(levels_of(column)) > MOST_DEFAULT_LEVELS:
        return f"it has more than {MOST_DEFAULT_LEVELS} categories"
    return cohort.description.avoid.get(str(column.name))


def _defaults(
    cohort: Cohort, offered: Sequence[str], drawback: Callable[[str], str | None], notes: list[str]
) -> tuple[str, ...]:
    drawbacks = {name: drawback(name) for name in offered}
    for reason in filter(None, dict.fromkeys(drawbacks.values())):
        names = [_named(cohort, name) for name in offered if drawbacks[name] == reason]
        notes.append(f"Left out {', '.join(names)}: {'for each, ' * (len(names) > 1)}{reason}.")
    return tuple(name for name, reason in drawbacks.items() if not reason)


def _usable(names: Sequence[str], cohort: Cohort, role: str, notes: list[str]) -> tuple[str, ...]:
    table, offered = (
        (cohort.visits, cohort.markers)
        if role == "marker"
        else (cohort.patients, cohort.covariates)
    )
    usable = []
    for name in dict.fromkeys(names):
        if name not in offered:
            raise DataError(
                f"The cohort has no {role} '{name}'. Its {role}s: {', '.join(offered) or 'none'}."
            )
        _check_not_mistyped(table[name])
        values = as_numbers(table[name])
        values = values[~np.isnan(values)]
        if len(values) and np.ptp(values) > 1e-12 * np.abs(values).max():
            usable.append(name)
        else:
            notes.append(f"Left out {_named(cohort, name)}: it does not vary.")
    return tuple(usable)


def _check_not_mistyped(column: "pd.Series[Any]") -> None:
    """One cell of text turns a measurement into a category with a level for each value."""
    levels = pd.Series(levels_of(column), dtype=object)
    text = levels[pd.to_numeric(levels, errors="coerce").isna()]
    if len(text) and len(levels) - len(text) > max(MOST_DEFAULT_LEVELS, len(text)):
        raise DataError(
            f"'{column.name}' holds numbers, but also text such as '{text.iloc[0]}'. Replace that "
            "text with a number or a blank."
        )


def _learn_covariate(name: str, cohort: Cohort, weights: Floats, options: Options) -> Covariate:
    values, levels = as_numbers(cohort.patients[name]), levels_of(cohort.patients[name])
    values, weights = values[~np.isnan(values)], weights[~np.isnan(values)]
    seen = tuple(levels[int(code)] for code in np.unique(values)) if levels else ()
    column = Column(name=name, label=cohort.description.label(name), levels=seen)
    if options.transform_of(name) == "auto":
        column = column.winsorised(values, weights)
    return Covariate.learn(column, column.read(values, levels), weights)


def _learn_marker(
    name: str, cohort: Cohort, weights: Floats, options: Options, notes: list[str]
) -> Marker:
    records, levels = cohort.marker_records(name), levels_of(cohort.visits[name])
    seen: tuple[str, ...] = ()
    if levels:
        codes, owner = records.value.astype(int), records.owner
        order = np.unique(codes)
        if len(order) > 2 and not cohort.visits[name].cat.ordered:
            # Alphabetical order would mean nothing; the event rate after each level does.
            events = np.bincount(codes, (weights * (cohort.status > 0))[owner])[order]
            time_left = np.bincount(codes, weights[owner] * (cohort.time[owner] - records.time))
            rates = events / (time_left[order] / cohort.time.max() + 1e-9)
            order = order[np.argsort(rates, kind="stable")]
            ranking = " < ".join(levels[code] for code in order)
            named = _named(cohort, name)
            notes.append(f"{named} has no stated order, so it was ordered by risk: {ranking}.")
        seen = tuple(levels[code] for code in order)
    column = Column(name=name, label=cohort.description.label(name), levels=seen)
    values, weights = column.read(records.value, levels), weights[records.owner]
    transform = options.transform_of(name)
    if transform == "auto":
        column = column.winsorised(values, weights)
    return Marker.learn(column, values, weights, transform)


def _event_types(cohort: Cohort, options: Options) -> tuple[str, ...] | None:
    chosen = (options.event_type,) if isinstance(options.event_type, str) else options.event_type
    if unknown := [name for name in chosen or () if name not in cohort.event_types]:
        offered = ", ".join(cohort.event_types) or "none"
        raise DataError(f"The cohort has no event type '{unknown[0]}'. Its types: {offered}.")
    return chosen


def _without_collinear(sample: Sample, notes: list[str]) -> Sample:
    x = sample.histories.covariates
    products = (x.T * sample.weights) @ x / sample.weights.sum()
    kept: list[Covariate] = []
    for covariate in sample.design.covariates:
        columns = sample.design.positions(each.name for each in (*kept, covariate))
        if np.linalg.eigvalsh(products[np.ix_(columns, columns)])[0] > 1e-9:
            kept.append(covariate)
        else:
            notes.append(f"Left out {covariate.label}: other covariates already determine it.")
    return sample.narrow(replace(sample.design, covariates=tuple(kept)))


def _trim_defaults(sample: Sample, about: About, options: Options, notes: list[str]) -> Sample:
    """Keep the default columns to what the events can support."""
    design = sample.design
    room = int(np.clip(sample.weights[sample.had_event].sum() // EVENTS_A_DEFAULT_TERM, 1, 60))
    most_terms = room if options.covariates is None else len(design.terms)
    choosing = options.markers is None and len(design.markers) > 1
    if len(design.terms) <= most_terms and not choosing:
        return sample
    most_markers = min(about.default_markers, room) if choosing else None
    kept = strongest(sample, most_terms, most_markers, options.extra_covariates())
    dropped = [
        _named(sample.cohort, each.name)
        for each in (*design.covariates, *design.markers)
        if each not in (*kept.covariates, *kept.markers)
    ]
    if dropped:
        notes.append(f"Left out as adding little beside the other columns: {', '.join(dropped)}.")
    return sample.narrow(kept)
