"""The landmarks that a model learns from, and the times that it can therefore speak for."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, Ints, just_after, weighted_quantile
from dynpred_core.cohort.units import duration
from dynpred_core.errors import DataError, FitError
from dynpred_core.models.design.encoding import Design, Sample
from dynpred_core.models.kinds.landmark.options import LandmarkOptions, Variant
from dynpred_core.models.options import DEFAULT_WINDOW

EVENTS_AFTER_LAST = 10
USUAL_LANDMARKS = 24
MOST_LANDMARKS = 200


@dataclass(frozen=True, eq=False)
class Grid:
    """In the model's time."""

    variant: Variant
    window: float
    landmarks: Floats  # (L,) sorted; for `visits`, only the first and last matter
    last_visit: float = 0.0  # for `visits`: the latest one that serves as a landmark

    @classmethod
    def learn(cls, sample: Sample, options: LandmarkOptions) -> Self:
        scale = sample.design.time_scale
        window = DEFAULT_WINDOW if options.window is None else options.window / scale
        cover = np.array(options.cover) / scale
        if options.landmarks is None:
            last = max(last_supported(sample), cover[cover < 1].max(initial=0))
            landmarks = _evenly(last, window)
        else:
            landmarks = np.array(options.landmarks) / scale
        if options.variant in ("smooth", "visits"):
            served = cls(options.variant, window, np.unique(landmarks)).last_time(cover)
            cover = cover[~(just_after(served) >= np.minimum(cover + window, 1))]
        landmarks = np.unique(np.append(landmarks, cover))
        landmarks = landmarks[np.append(True, landmarks[1:] > just_after(landmarks[:-1]))]
        if len(landmarks) > MOST_LANDMARKS:
            raise DataError(f"The limit is {MOST_LANDMARKS} landmarks; this has {len(landmarks)}.")
        # Without a later event, a landmark could only ever give a risk of zero.
        reach = window if options.variant in ("stratified", "separate") else np.inf
        events = np.sort(sample.time[sample.had_event])
        first, stop = np.searchsorted(
            events, just_after(landmarks + np.array([[0], [reach]])), "right"
        )
        if not (stop > first).any():
            raise FitError(
                "No event falls in the window after any landmark. Use earlier landmarks or a "
                "longer window."
            )
        last_visit = 1.0 if options.landmarks is None else float(landmarks[-1])
        return cls(options.variant, window, landmarks[stop > first], last_visit)

    @property
    def pointwise(self) -> bool:
        """Whether each landmark has a baseline of its own, and so no other time has one."""
        return self.variant in ("stratified", "separate")

    def starts(self, sample: Sample) -> tuple[Ints, Floats]:
        """The patient and the landmark of each stacked row."""
        if self.variant != "visits":
            point, patient = np.nonzero(sample.time > just_after(self.landmarks)[:, None])
            return patient, self.landmarks[point]
        visits = [each.owner + 1j * each.time for each in sample.histories.markers]
        if not visits:
            raise DataError('The variant "visits" needs a marker. Use "smooth" for this cohort.')
        moments = np.unique(np.concatenate([np.arange(len(sample)) + 0j, *visits]))
        patient, time = moments.real.astype(int), moments.imag
        kept = (sample.time[patient] > just_after(time)) & (time <= just_after(self.last_visit))
        return patient[kept], time[kept]

    def stratum(self, landmark: Floats) -> Ints:
        return self._point_before(landmark) * self.pointwise

    def last_time(self, landmark: Floats) -> Floats:
        """The end of each landmark's window, or of the stretch that training windows cover."""
        point = self._point_before(landmark)
        latest = self.landmarks[point] if self.pointwise else self.landmarks[-1]
        served = (just_after(landmark) >= self.landmarks[0]) & (landmark <= just_after(latest))
        ends = np.minimum(self.landmarks + self.window, 1.0)
        joined = np.append(self.landmarks[1:] <= just_after(ends[:-1]), False)
        covered = np.minimum.accumulate(np.where(joined, np.inf, ends)[::-1])[::-1]
        end = np.minimum(
            landmark + self.window, 1.0 if self.variant == "visits" else covered[point]
        )
        return np.where(served & (just_after(end) >= landmark), end, np.nan)

    def in_words(self, design: Design) -> str:
        times, unit = self.landmarks * design.time_scale, design.time_unit
        span = f"{duration(times[0], unit).split()[0]} to {duration(times[-1], unit)}"
        points = ", ".join(f"{time:.6g}" for time in times)
        starts = f"{points} {unit}" if self.pointwise else span
        return (
            f"It predicts from {starts}, at most "
            f"{duration(self.window * design.time_scale, unit)} ahead and not past "
            f"{duration(design.time_scale, unit)}"
        )

    def _point_before(self, landmark: Floats) -> Ints:
        return np.maximum(np.searchsorted(self.landmarks, just_after(landmark), "right") - 1, 0)


def last_supported(sample: Sample) -> float:
    """The time that still has ten events after it, or a third of them if that is fewer."""
    time, weights = sample.time[sample.had_event], sample.weights[sample.had_event]
    level = 1 - min(EVENTS_AFTER_LAST / weights.sum(), 1 / 3)
    last = float(weighted_quantile(time, weights, level))
    # Where the last events are tied, stop just short of them.
    return last if last < time.max() else last * 0.99


def _evenly(last: float, window: float) -> Floats:
    """Steps of a third of the window, or as near to it as keeps the grid small."""
    # Round times give exact ratios, which a change of unit must not tip over a bound.
    windows = last / window * (1 - 1e-9)
    parts = next((parts for parts in (3, 2) if windows * parts <= USUAL_LANDMARKS), 1)
    count = min(max(int(np.ceil(windows * parts - 0.25)), 1), MOST_LANDMARKS // 2)
    step = window / parts
    end = last if windows * parts <= count + 0.25 else count * step
    return np.append(np.arange(count) * step, end)
