"""The question that a validation asks, and its defaults."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from dynpred_core import limits
from dynpred_core.arrays import SAME_MOMENT, Bools, Floats, Ints, just_after
from dynpred_core.cohort.causes import Cause, cause_code, offered, same_cause
from dynpred_core.cohort.cohort import Cohort, as_times
from dynpred_core.cohort.follow_up import FollowUp
from dynpred_core.cohort.units import at_time, convert
from dynpred_core.errors import DataError
from dynpred_core.evaluation.outcomes import Outcomes
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.options import check_question
from dynpred_core.models.predict.requests import Times

LEAST_PATIENTS = 5  # with the outcome, and event-free at the horizon, for a cell to be scored
LANDMARKS = limits.Limit(50, "landmarks or horizons in one validation")
# Lengths of time that people use. Other units, and times beyond these, go by 1, 2, 3, 5, 10.
ROUND_TIMES = {
    "minutes": (1, 2, 5, 10, 15, 30, 60, 120, 240, 360, 720, 1440, 2880),
    "hours": (1, 2, 3, 6, 12, 24, 48, 72),
    "days": (1, 2, 3, 7, 14, 30, 60, 90, 180, 365, 730, 1095, 1825),
    "weeks": (1, 2, 4, 8, 12, 26, 52, 104),
    "months": (1, 2, 3, 6, 12, 24, 36, 60),
    "years": (0.25, 0.5, 1),
}


@dataclass(frozen=True)
class Plan:
    landmarks: tuple[float, ...]
    horizons: tuple[float, ...]  # counted from the landmark, rising; the last is the window
    cause: int | None
    cause_name: str
    time_unit: str
    age_clock: bool
    late_entry: bool

    @property
    def window(self) -> float:
        return self.horizons[-1]

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        scored: Cohort,
        fitted: Sequence[AnyModel],
        landmarks: Times,
        window: float | None,
        horizons: Times,
        cause: Cause,
    ) -> Self:
        """Times come, and stay, in the unit of `cohort`; `cause` becomes a code of `scored`."""
        time_unit, code = cohort.time_unit, _scored_cause(cause, cohort, scored)
        if window is None:
            window = default_window(scored, fitted, time_unit)
        window = _single(window)
        check_question(window, None)
        if landmarks is None:
            landmarks = default_landmarks(scored, window, code, fitted, time_unit)
        starts = _distinct(landmarks, "A landmark")
        check_question(window, starts)
        parts = 3 if window % 3 == 0 else 4
        lengths = window * np.arange(1, parts) / parts if horizons is None else horizons
        shorter = _distinct(lengths, "A horizon")
        if not all(0 < length <= just_after(window) for length in shorter):
            raise DataError("Horizons count from the landmark: each is above 0, up to the window.")
        shorter = tuple(length for length in shorter if just_after(length) < window)
        described, late = scored.description, scored.follow_up.enters_late
        outcome = described.outcome(code)
        return cls(starts, (*shorter, window), code, outcome, time_unit, described.age_clock, late)

    def on_clock(self, cohort: Cohort, time: float) -> float:
        return convert(time, self.time_unit, cohort.time_unit)

    def at_risk(self, cohort: Cohort, landmark: float) -> Bools:
        return cohort.follow_up.at_risk(self.on_clock(cohort, landmark))

    def shortfall(self, outcomes: Outcomes, landmark: float, horizon: float) -> str:
        """Why these outcomes are too few to score a model on; empty if they are enough."""
        start, end = (
            at_time(time, self.time_unit, self.age_clock) for time in (landmark, landmark + horizon)
        )
        other = "another" if self.late_entry else "an earlier"
        if self.late_entry and outcomes.patients < 2 * LEAST_PATIENTS:
            return (
                f"Too few patients had entered and were event-free at {start} "
                f"({outcomes.patients}; {2 * LEAST_PATIENTS} are needed). Choose another landmark."
            )
        if not len(outcomes.time):
            return f"Nobody is still followed at {start}. Choose an earlier landmark."
        if (followed := outcomes.count(outcomes.event_free)) < LEAST_PATIENTS:
            return (
                f"Too few patients are followed to {end} ({followed}; {LEAST_PATIENTS} are "
                f"needed). Choose {other} landmark or a shorter window."
            )
        if (events := outcomes.count(outcomes.case)) < LEAST_PATIENTS:
            return (
                f"Too few events between {start} and {end} ({events}; {LEAST_PATIENTS} are "
                f"needed). Choose {other} landmark or a longer window."
            )
        return ""


def default_window(
    cohort: Cohort, fitted: Sequence[AnyModel] = (), time_unit: str | None = None
) -> float:
    """A round time near a quarter of follow-up, or as far as the fitted models see, if less."""
    unit = time_unit or cohort.time_unit
    scale = convert(1, cohort.time_unit, unit)
    window = round_time((float(np.quantile(cohort.follow_up.duration, 0.9)) or 1) * scale / 4, unit)
    starts = np.append(np.linspace(0, cohort.time.max(), 21), _fixed_landmarks(cohort, fitted))
    ranges = [np.nan_to_num(model.reach(cohort, starts) - starts).max() for model in fitted]
    return float(min([window, *(length * scale for length in ranges if length > 0)]))


def default_landmarks(
    cohort: Cohort,
    window: float,
    cause: Cause = None,
    fitted: Sequence[AnyModel] = (),
    time_unit: str | None = None,
) -> tuple[float, ...]:
    """About four evenly spaced round times, over the span that events and follow-up support."""
    unit = time_unit or cohort.time_unit
    scale, follow_up = convert(1, cohort.time_unit, unit), cohort.follow_up
    code = cause_code(cause, cohort.description.causes)
    counts = partial(_events_and_event_free, follow_up, code, window / scale)
    grid = np.linspace(follow_up.entry.min(), follow_up.exit.max(), 201) * scale
    needed = np.array([len(follow_up.events(code)[0]) / 10, len(cohort) / 20])
    fallback, on_grid = 0.0, counts(grid / scale)
    if follow_up.enters_late:  # at no time is more than a part of the cohort at risk
        needed = np.minimum(needed, on_grid.max(axis=0) / 3)
        fallback = float(f"{grid[on_grid.min(axis=1).argmax()]:.2g}")

    def supported(starts: Floats) -> Floats:
        cases, others = (counts(starts / scale) >= np.maximum(needed, 2 * LEAST_PATIENTS)).T
        enough = others & (cases | bool(len(cohort.events) and not cohort.status.any()))
        for model in fitted:
            enough &= just_after(model.reach(cohort, starts / scale) * scale) >= starts + window
        return np.asarray(starts[enough])

    if len(fixed := supported(_fixed_landmarks(cohort, fitted) * scale)):
        return tuple(fixed[:: -(-len(fixed) // 5)].tolist())
    span = supported(grid)
    first, last = span.min(initial=np.inf) if follow_up.enters_late else 0.0, span.max(initial=0)
    if last <= first:
        return (fallback,)
    step = round_time((last - first) / 4, unit)
    # Where nothing is recorded after entry, the risk from entry is the one that users want.
    changing = first > 0 or (cohort.visits["time"] > 0).any() or (cohort.events["time"] > 0).any()
    times = (step * (first // step + np.arange(5) + changing)).round(12)
    return tuple(supported(times).tolist()) or (fallback,)


def _events_and_event_free(
    follow_up: FollowUp, cause: int | None, window: float, starts: Floats
) -> Ints:
    """(S, 2) of those at risk at each start: the events in its window, and the rest at its end."""

    def holding(first: Floats, last: Floats) -> Ints:
        """How many of the spans [first, last) hold each start."""
        ends = (np.sort(each[first < last]) for each in (first, last))
        opened, closed = (np.searchsorted(each, just_after(starts), "right") for each in ends)
        return np.asarray(opened - closed)

    entry, exit = follow_up.entry, follow_up.exit
    had = follow_up.had_event if cause is None else follow_up.cause == cause
    # Follow-up that closes on the horizon still counts there.
    known_until = exit * np.where(follow_up.had_event, 1, 1 + 100 * SAME_MOMENT)
    events = holding(np.maximum(entry, exit - window)[had], exit[had])
    return np.column_stack([events, holding(entry, known_until - window)])


def round_time(time: float, unit: str) -> float:
    """The nearest length of time that people would choose."""
    usual = np.array(ROUND_TIMES.get(unit, (1,)), dtype=float)
    if not usual[0] / 1.5 <= time <= usual[-1] * 1.5:
        usual = np.array([1, 2, 3, 5, 10]) * 10 ** np.floor(np.log10(time))
    return float(f"{usual[np.abs(np.log(usual / time)).argmin()]:.6g}")


def _scored_cause(cause: Cause, cohort: Cohort, scored: Cohort) -> int | None:
    causes = cohort.description.causes
    if (given := cause_code(cause, causes)) is None:
        return None
    if (code := same_cause(given, causes, scored.description.causes)) is None:
        raise DataError(
            f"Nobody in the test cohort had {causes[given]}. Its causes: "
            f"{offered(scored.description.causes)}. If one of those is meant, give it that name."
        )
    return code


def _fixed_landmarks(cohort: Cohort, fitted: Sequence[AnyModel]) -> Floats:
    return np.unique([time for model in fitted for time in model.fixed_landmarks(cohort)])


def _single(window: float) -> float:
    if np.ndim(window):
        raise DataError("Give one window. For shorter times within it, give `horizons`.")
    return float(as_times(window, "The window")[0])


def _distinct(given: Times, what: str) -> tuple[float, ...]:
    times = np.unique(as_times(given, what))
    LANDMARKS.check(len(times))
    return tuple(times.tolist())
