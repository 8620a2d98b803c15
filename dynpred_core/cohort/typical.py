"""A cohort's typical patient at each of some round times: medians, never one patient's values."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, Ints, just_after
from dynpred_core.cohort.cohort import Cohort, as_numbers, levels_of
from dynpred_core.cohort.history import Records
from dynpred_core.cohort.overview import round_step

MOST_TIMES, MOST_PEERS = 40, 1_000
FEWEST_PEERS = 20  # at a time, for it to be summarised
FEWEST_VALUES = 5  # behind a median

Course = tuple[float | str, ...]  # by time: a number, a category's level, or NaN


@dataclass(frozen=True)
class TypicalEvents:
    count: tuple[float, ...]  # so far
    first: tuple[float, ...]  # when, among those who had any
    latest: tuple[float, ...]


@dataclass(frozen=True)
class Typical:
    """Of those who had entered and were event-free at each time."""

    times: tuple[float, ...]  # on the cohort's clock
    first: dict[str, Course]  # by marker
    latest: dict[str, Course]  # by covariate and marker
    events: dict[str, TypicalEvents]  # by type, or under "" if they have none

    @classmethod
    def of(cls, cohort: Cohort, weights: Floats, columns: Iterable[str], events: bool) -> Self:
        times = round_times(cohort)
        rows = np.argsort(cohort.time, kind="stable")[:: -(-len(cohort) // MOST_PEERS)]
        peers = weights[rows] * cohort.follow_up.take(rows).at_risk(times[:, None])
        first, latest = {}, {}
        for name in columns:
            if name in cohort.covariates:
                column = cohort.patients[name]
                latest[name] = _course(as_numbers(column)[rows], peers, column)
            elif name in cohort.markers:
                records, column = cohort.marker_records(name).take(rows), cohort.visits[name]
                counts = _counts(records, times)
                ends, measured = _ends(records, records.value, counts), peers * (counts > 0)
                first[name], latest[name] = (_course(each, measured, column) for each in ends)
        by_type = {}
        for type in (cohort.event_types or ("",)) if events else ():
            records = cohort.event_records((type,) if type else None).take(rows)
            counts = _counts(records, times)
            ends, had_any = _ends(records, records.time, counts), peers * (counts > 0)
            medians = (_medians(counts * 1.0, peers), *(_medians(each, had_any) for each in ends))
            by_type[type] = TypicalEvents(*(tuple(lower.tolist()) for lower, _ in medians))
        return cls(tuple(times.tolist()), first, latest, by_type)


def round_times(cohort: Cohort) -> Floats:
    """Those at which enough patients were at risk to be summarised."""
    follow_up = cohort.follow_up
    start, end = follow_up.entry.min(), follow_up.exit.max()
    step = round_step(end - start, MOST_TIMES)
    times: Floats = (step * np.arange(start // step, end // step + 1)).round(12)
    peers = follow_up.at_risk(times[:, None]).sum(axis=1)
    return np.asarray(times[peers >= min(FEWEST_PEERS, peers.max())])


def _counts(records: Records, times: Floats) -> Ints:
    """(T, n) each patient's records up to each time."""
    shape = len(times) + 1, len(records.counts)
    cell = np.searchsorted(just_after(times), records.time) * shape[1] + records.owner
    return np.bincount(cell, minlength=shape[0] * shape[1]).reshape(shape).cumsum(axis=0)[:-1]


def _ends(records: Records, values: Floats, counts: Ints) -> tuple[Floats, Floats]:
    """Each patient's first value (n,), and the latest so far (T, n) where `counts` has any."""
    return records.first(values, np.nan), np.append(values, np.nan)[records.starts + counts - 1]


def _course(values: Floats, weights: Floats, column: "pd.Series[Any]") -> Course:
    """The median at each time; the commonest level, if the levels have no order."""
    lower, upper = _medians(values, weights)
    if not (levels := levels_of(column)):
        return tuple(((lower + upper) / 2).tolist())
    if not column.cat.ordered:
        codes = np.broadcast_to(np.nan_to_num(values, nan=len(levels)).astype(int), weights.shape)
        totals = [np.bincount(*row, len(levels) + 1) for row in zip(codes, weights, strict=True)]
        lower = np.where(np.isnan(lower), np.nan, np.array(totals)[:, :-1].argmax(axis=1))
    return tuple(np.nan if np.isnan(code) else levels[int(code)] for code in lower)


def _medians(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """(T,) the lower and upper middle of the known values (T, n) or (n,)."""
    rows = np.arange(len(weights))[:, None]
    order = np.argsort(values, axis=-1)
    ordered = np.broadcast_to(np.take_along_axis(values, order, -1), weights.shape)
    weights = weights[rows, order] * ~np.isnan(ordered)
    reached, enough = weights.cumsum(axis=1), np.count_nonzero(weights, axis=1) >= FEWEST_VALUES
    lower, upper = (
        ordered[rows[:, 0], (reached > half * reached[:, -1:]).argmax(axis=1)]
        for half in (0.5 - 1e-9, 0.5 + 1e-9)
    )
    return np.where(enough, lower, np.nan), np.where(enough, upper, np.nan)
