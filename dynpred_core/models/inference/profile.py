"""What the training records looked like, in rounded figures that rest on many patients."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, just_after
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.overview import round_step
from dynpred_core.cohort.typical import FEWEST_PEERS, FEWEST_VALUES, round_times
from dynpred_core.models.design.encoding import Design
from dynpred_core.models.predict.inputs import Input, inputs_of
from dynpred_core.numerics.censoring import LifeTable

LEVELS = (0.05, 0.25, 0.5, 0.75, 0.95)
DURATIONS = 20  # at most


@dataclass(frozen=True)
class InputProfile:
    known: tuple[float, ...]  # the share who had a record of it, by `Profile.durations`
    quantiles: tuple[float, ...]  # at `LEVELS`, of a number's latest values
    shares: dict[str, float]  # of a category's levels
    gap: float | None  # the median time between two measurements


@dataclass(frozen=True)
class Profile:
    """Times are in the training cohort's unit."""

    durations: tuple[float, ...]  # since entry
    inputs: dict[str, InputProfile]  # by `Input.key`
    late_entry: bool
    times: tuple[float, ...]
    risks: dict[int, tuple[float, ...]]  # the observed risk of each cause by those times

    @classmethod
    def of(cls, cohort: Cohort, weights: Floats, design: Design, at_entry: bool) -> Self:
        follow_up = cohort.follow_up
        longest = np.sort(follow_up.duration)[-min(FEWEST_PEERS, len(cohort))]
        step = round_step(longest, DURATIONS)
        durations = (step * np.arange(longest // step + 1)).round(12)
        followed = just_after(follow_up.duration) >= durations[:, None]

        def profile(each: Input) -> InputProfile:
            known = (followed & (each.known_from <= just_after(durations)[:, None])).sum(1)
            shares = tuple((known / followed.sum(1)).round(2).tolist())
            gap = _usual_gap(cohort, each.name) if each.role == "marker" else None
            return InputProfile(shares, quantiles_of(each), shares_of(each), gap)

        inputs = {k.key: profile(k) for k in inputs_of(design, cohort, cohort.time, at_entry)}
        times = round_times(cohort)
        table = LifeTable.of(follow_up.exit, follow_up.cause, weights, follow_up.entry)
        risks = {k: tuple(table.incidence(times, k).round(3).tolist()) for k in design.causes}
        late = follow_up.enters_late
        return cls(tuple(durations.tolist()), inputs, late, tuple(times.tolist()), risks)


def quantiles_of(each: Input) -> tuple[float, ...]:
    """To two figures, or more where that would hide the spread, as for a year or a pH."""
    values = each.values[~np.isnan(each.values)]
    if each.levels or len(values) < FEWEST_VALUES:
        return ()
    found = np.quantile(values, LEVELS)
    two_figures = 10 ** (np.floor(np.log10(np.maximum(np.abs(found), 1e-300))) - 1)
    steps = np.minimum(two_figures, round_step(float(np.ptp(found)), 50))
    return tuple(float(f"{value:.12g}") for value in np.sort(np.rint(found / steps) * steps))


def shares_of(each: Input) -> dict[str, float]:
    if not (each.levels and (each.values >= 0).any()):
        return {}
    codes = each.values[each.values >= 0].astype(int)
    shares = np.bincount(codes, minlength=len(each.levels)) / len(codes)
    return dict(zip(each.levels, shares.round(2).tolist(), strict=True))


def _usual_gap(cohort: Cohort, marker: str) -> float | None:
    records = cohort.marker_records(marker)
    between = np.diff(records.time)[np.diff(records.owner) == 0]
    return float(f"{np.median(between):.2g}") if len(between) >= FEWEST_VALUES else None
