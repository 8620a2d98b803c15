"""The question that a validation asks, and its defaults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dynpred_core import limits
from dynpred_core.arrays import Bools, Floats, just_after
from dynpred_core.cohort.cohort import Cohort, as_times
from dynpred_core.cohort.units import convert, duration
from dynpred_core.errors import DataError
from dynpred_core.evaluation.outcomes import Outcomes
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.options import check_question
from dynpred_core.models.predict.requests import Times

LEAST_PATIENTS = 5  # with the outcome, and event-free at the horizon, for a cell to be scored
LANDMARKS = limits.Limit(50, "landmarks or horizons in one validation")
# Lengths of time that people use. Other units, and times beyond these, go by 1, 2, 3, 5, 10.
ROUND_TIMES = {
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
        cause: int | None,
    ) -> Self:
        """Times come, and stay, in the unit of `cohort`; `cause` becomes a code of `scored`."""
        time_unit, cause = cohort.time_unit, _scored_cause(cause, cohort, scored)
        if window is None:
            window = default_window(scored, fitted, time_unit)
        window = _single(window)
        check_question(window, None)
        if landmarks is None:
            landmarks = default_landmarks(scored, window, cause, fitted, time_unit)
        starts = _distinct(landmarks, "A landmark")
        check_question(window, starts)
        parts = 3 if window % 3 == 0 else 4
        lengths = window * np.arange(1, parts) / parts if horizons is None else horizons
        shorter = _distinct(lengths, "A horizon")
        if not all(0 < length <= just_after(window) for length in shorter):
            raise DataError("Horizons count from the landmark: each is above 0, up to the window.")
        shorter = tuple(length for length in shorter if just_after(length) < window)
        return cls(starts, (*shorter, window), cause, scored.description.outcome(cause), time_unit)

    def on_clock(self, cohort: Cohort, time: float) -> float:
        return convert(time, self.time_unit, cohort.time_unit)

    def at_risk(self, cohort: Cohort, landmark: float) -> Bools:
        return cohort.follow_up.at_risk(self.on_clock(cohort, landmark))

    def shortfall(self, outcomes: Outcomes, landmark: float, horizon: float) -> str:
        """Why these outcomes are too few to score a model on; empty if they are enough."""
        start, end = (duration(time, self.time_unit) for time in (landmark, landmark + horizon))
        if not len(outcomes.time):
            return f"Nobody is still followed at {start}. Choose an earlier landmark."
        if (followed := outcomes.count(outcomes.event_free)) < LEAST_PATIENTS:
            return (
                f"Too few patients are followed to {end} ({followed}; {LEAST_PATIENTS} are "
                "needed). Choose an earlier landmark or a shorter window."
            )
        if (events := outcomes.count(outcomes.case)) < LEAST_PATIENTS:
            return (
                f"Too few events between {start} and {end} ({events}; {LEAST_PATIENTS} are "
                "needed). Choose an earlier landmark or a longer window."
            )
        return ""


def default_window(
    cohort: Cohort, fitted: Sequence[AnyModel] = (), time_unit: str | None = None
) -> float:
    """A round time near a quarter of follow-up, or as far as the fitted models see, if less."""
    unit = time_unit or cohort.time_unit
    scale = convert(1, cohort.time_unit, unit)
    window = round_time((float(np.quantile(cohort.time, 0.9)) or 1) * scale / 4, unit)
    starts = np.append(np.linspace(0, cohort.time.max(), 21), _fixed_landmarks(cohort, fitted))
    ranges = [np.nan_to_num(model.reach(cohort, starts) - starts).max() for model in fitted]
    return float(min([window, *(length * scale for length in ranges if length > 0)]))


def default_landmarks(
    cohort: Cohort,
    window: float,
    cause: int | None = None,
    fitted: Sequence[AnyModel] = (),
    time_unit: str | None = None,
) -> tuple[float, ...]:
    """About four evenly spaced round times, as late as events and follow-up support."""
    unit = time_unit or cohort.time_unit
    scale = convert(1, cohort.time_unit, unit)
    time = cohort.time * scale
    events = np.sort(time[cohort.status > 0 if cause is None else cohort.status == cause])

    def supported(starts: Floats) -> Floats:
        ends = just_after(starts + window)
        within = np.searchsorted(events, ends, "right") - np.searchsorted(events, starts, "right")
        followed = np.array(
            [cohort.follow_up.at_risk(end / scale).sum() for end in starts + window]
        )
        enough = (within >= max(2 * LEAST_PATIENTS, len(events) / 10)) & (
            followed >= max(2 * LEAST_PATIENTS, len(time) / 20)
        )
        for model in fitted:
            enough &= just_after(model.reach(cohort, starts / scale) * scale) >= starts + window
        return np.asarray(starts[enough])

    if len(fixed := supported(_fixed_landmarks(cohort, fitted) * scale)):
        return tuple(fixed[:: -(-len(fixed) // 5)].tolist())
    last = supported(np.linspace(0, time.max(), 201)).max(initial=0)
    if not last:
        return (0.0,)
    step = round_time(last / 4, unit)
    return tuple(supported((step * np.arange(1, 6)).round(12)).tolist()) or (0.0,)


def round_time(time: float, unit: str) -> float:
    """The nearest length of time that people would choose."""
    usual = np.array(ROUND_TIMES.get(unit, (1,)), dtype=float)
    if not usual[0] / 1.5 <= time <= usual[-1] * 1.5:
        usual = np.array([1, 2, 3, 5, 10]) * 10 ** np.floor(np.log10(time))
    return float(f"{usual[np.abs(np.log(usual / time)).argmin()]:.6g}")


def same_cause(code: int, source: Mapping[int, str], target: Mapping[int, str]) -> int | None:
    """The code that `target` gives a cause of `source`: two hospitals may number them apart."""
    by_name = {name: at for at, name in target.items()}
    if source[code] in by_name:
        return by_name[source[code]]
    return code if code in target and target[code] not in source.values() else None


def _scored_cause(cause: int | None, cohort: Cohort, scored: Cohort) -> int | None:
    if cause is None:
        return None
    causes = cohort.description.causes
    if cause not in causes:
        offered = ", ".join(f"{code} ({name})" for code, name in causes.items())
        raise DataError(f"The cohort has no cause {cause!r}. Its causes: {offered or 'none'}.")
    if (code := same_cause(cause, causes, scored.description.causes)) is None:
        raise DataError(f"Nobody in the test cohort had {causes[cause]}. Check its status values.")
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
