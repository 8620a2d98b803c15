"""The landmarks that a model learns from, and the times that it can therefore speak for."""

from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np

from dynpred_core.arrays import Floats, Ints, just_after, weighted_quantile
from dynpred_core.cohort.follow_up import FollowUp
from dynpred_core.cohort.units import duration
from dynpred_core.errors import DataError, FitError
from dynpred_core.models.design.encoding import Design, Sample

Variant = Literal["smooth", "stratified", "separate", "visits"]

EVENTS_AFTER_LAST = 10
USUAL_LANDMARKS = 24
MOST_LANDMARKS = 200
CROWDED, SHARE_A_STEP = 1 / 5, 1 / 8  # of the events: a step that holds more is cut into these


@dataclass(frozen=True, eq=False)
class Grid:
    """In the model's time."""

    variant: Variant
    window: float
    landmarks: Floats  # (L,) sorted; for `visits`, only the first and last matter
    last_visit: float = 0.0  # for `visits`: the latest one that serves as a landmark
    steps: Floats = field(default_factory=lambda: np.empty(0))  # if any, `u` rises evenly over them

    @classmethod
    def learn(
        cls,
        sample: Sample,
        variant: Variant,
        window: float,
        given: Floats | None,
        cover: Floats,
    ) -> Self:
        """On the `given` landmarks, or else on a grid that follows the events."""
        first = sample.design.first_landmark
        steps: Floats = np.empty(0)
        cover = cover[just_after(cover) >= first]
        if given is None:
            last = max(last_supported(sample), cover[cover < 1].max(initial=first))
            even = first + _evenly(last - first, window)
            landmarks = even if variant == "visits" else _following_events(even, sample)
            if first or len(landmarks) > len(even):
                steps = landmarks
        else:
            landmarks = given
        if variant in ("smooth", "visits"):
            served = cls(variant, window, np.unique(landmarks)).last_time(cover)
            cover = cover[~(just_after(served) >= np.minimum(cover + window, 1))]
        landmarks = np.unique(np.append(landmarks, cover))
        landmarks = landmarks[np.append(True, landmarks[1:] > just_after(landmarks[:-1]))]
        if len(landmarks) > MOST_LANDMARKS:
            raise DataError(f"The limit is {MOST_LANDMARKS} landmarks; this has {len(landmarks)}.")
        # Without a later event, a landmark could only ever give a risk of zero.
        reach = window if variant in ("stratified", "separate") else np.inf
        events = np.sort(sample.follow_up.events()[0])
        start, stop = np.searchsorted(
            events, just_after(landmarks + np.array([[0], [reach]])), "right"
        )
        if not (stop > start).any():
            raise FitError(
                "No event falls in the window after any landmark. Use earlier landmarks or a "
                "longer window."
            )
        last_visit = 1.0 if given is None else float(landmarks[-1])
        return cls(variant, window, landmarks[stop > start], last_visit, steps)

    @property
    def pointwise(self) -> bool:
        """Whether each landmark has a baseline of its own, and so no other time has one."""
        return self.variant in ("stratified", "separate")

    def u(self, landmark: Floats) -> Floats:
        """The scale on which effects change: from 0 at the start to 1 at the last landmark."""
        if len(self.steps):
            return np.asarray(np.interp(landmark, self.steps, np.linspace(0, 1, len(self.steps))))
        return landmark / (self.landmarks[-1] or 1.0)

    def rows(self, sample: Sample) -> tuple[Ints, FollowUp]:
        """Each stacked row's patient, and its spell from a landmark to the window's end."""
        patient, landmark = self._starts(sample)
        whole, end = sample.follow_up.take(patient), just_after(landmark + self.window)
        cause = whole.cause * (whole.exit <= end)
        return patient, FollowUp(landmark, np.minimum(whole.exit, end), cause, whole.weight)

    def _starts(self, sample: Sample) -> tuple[Ints, Floats]:
        follow_up, entry = sample.follow_up, sample.follow_up.entry
        if self.variant != "visits":
            point, patient = np.nonzero(follow_up.followed_past(self.landmarks[:, None]))
            # Those who enter between two landmarks start a row there, or early rows would be few.
            before = self.landmarks[self._point_before(entry)]
            late = (
                (entry > just_after(before)) & (entry < self.landmarks[-1]) & (not self.pointwise)
            )
            return np.append(patient, np.flatnonzero(late)), np.append(
                self.landmarks[point], entry[late]
            )
        visits = [each.owner + 1j * each.time for each in sample.histories.markers]
        if not visits:
            raise DataError('The variant "visits" needs a marker. Use "smooth" for this cohort.')
        moments = np.unique(np.concatenate([np.arange(len(sample)) + 1j * entry, *visits]))
        patient, time = moments.real.astype(int), moments.imag
        kept = follow_up.take(patient).followed_past(time) & (time <= just_after(self.last_visit))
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
        scale, unit = design.time_scale, design.time_unit
        starts = f"{design.moment(self.landmarks[0])} to {design.moment(self.landmarks[-1])}"
        if self.pointwise:
            starts = f"{', '.join(f'{time * scale:.6g}' for time in self.landmarks)} {unit}"
        ahead = duration(self.window * scale, unit)
        return f"It predicts from {starts}, at most {ahead} ahead and not past {design.moment(1.0)}"

    def _point_before(self, landmark: Floats) -> Ints:
        return np.maximum(np.searchsorted(self.landmarks, just_after(landmark), "right") - 1, 0)


def last_supported(sample: Sample) -> float:
    """The time that still has ten events after it, or a third of them if that is fewer."""
    time, weights = sample.follow_up.events()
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


def _following_events(landmarks: Floats, sample: Sample) -> Floats:
    """With more landmarks wherever many outcomes, or many of the other events, fall in one step."""
    kinds = [sample.follow_up.events()]
    for events in sample.histories.events:
        seen = events.where(events.time > sample.follow_up.entry[events.owner])
        kinds.append((seen.time, sample.weights[seen.owner]))
    for same in (kinds[:1], kinds[1:]):
        time, weights = np.hstack([np.empty((2, 0)), *map(np.array, same)])
        step = np.searchsorted(just_after(landmarks), time)
        shares = np.bincount(step, weights, len(landmarks) + 1)[:-1] / max(weights.sum(), 1e-9)
        cuts = []
        for at in np.flatnonzero(shares[1:] > CROWDED * (1 + 1e-9)) + 1:
            parts = int(np.ceil(shares[at] / SHARE_A_STEP - 1e-9))
            cuts.append(
                weighted_quantile(
                    time[step == at], weights[step == at], np.arange(1, parts) / parts
                )
            )
        landmarks = np.unique(np.concatenate([landmarks, *cuts]))
    return landmarks
