"""What can be said of censored follow-up with no model: observed risks and censoring weights.

`status` is 0 for censoring, else the cause. At a tied time, events come before censorings.
To start from a landmark, pass the patients event-free there, with times on their own clock.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, Ints, just_after


@dataclass(frozen=True, eq=False)
class LifeTable:
    """n patients, grouped by their D distinct ends of follow-up."""

    times: Floats  # (D,) rising
    position: Ints  # (n,) each patient's place in `times`
    status: Ints  # (n,)
    weights: Floats  # (n,)
    to_enter: Floats  # (D,) the weight of those who enter at each time or later

    @classmethod
    def of(
        cls, time: Floats, status: Ints, weights: Floats | None = None, entry: Floats | None = None
    ) -> Self:
        times, position = np.unique(time, return_inverse=True)
        weights = np.ones(len(time)) if weights is None else weights
        to_enter: Floats = np.zeros(len(times))
        if entry is not None and entry.any():
            weights = weights * ((entry == 0) | (time > just_after(entry)))
            missed = np.searchsorted(times, just_after(entry), side="right") * (entry > 0)
            to_enter = np.cumsum(np.bincount(missed, weights, len(times) + 1)[:0:-1], dtype=float)[
                ::-1
            ]
        return cls(times, position, status, weights, to_enter)

    def survival(self, times: Floats | float) -> Floats:
        """The Kaplan–Meier chance of no event of any cause by each time."""
        return np.asarray(self._event_free[self.passed(times)])

    def incidence(self, times: Floats | float, cause: int | None = None) -> Floats:
        """The Aalen–Johansen chance of one cause (None: any) by each time."""
        if cause is None:
            return 1 - self.survival(times)
        hazard = _share(self.total(self.weights * (self.status == cause)), self.at_risk)
        return np.asarray(
            np.append(0, np.cumsum(self._event_free[:-1] * hazard))[self.passed(times)]
        )

    def censoring_weights(self, horizon: float) -> Floats:
        """(n,) 1 / the chance of being followed for long enough to know the outcome at `horizon`.

        0 for those censored before it; whoever is event-free on the horizon itself is known. The
        patients' own weights are not multiplied in. Check that someone is followed that far: if
        not, only the events have weight.
        """
        before = self.before(horizon)
        known = (self.position >= before) | (self.status > 0)
        return _share(known * 1.0, self._followed[np.minimum(self.position, before)])

    def before(self, time: float) -> int:
        """How many of the distinct times are earlier than this one."""
        return int(np.searchsorted(just_after(self.times), time))

    def passed(self, times: Floats | float) -> Ints:
        """How many of the distinct times are at or before each time."""
        return np.asarray(np.searchsorted(self.times, just_after(times), side="right"))

    def total(self, values: Floats) -> Floats:
        """(D,) the sum of the patients' values (n,) at each distinct time."""
        return np.bincount(self.position, values, len(self.times)).astype(float, copy=False)

    @cached_property
    def at_risk(self) -> Floats:
        """(D,) the weight of those who entered before each time, and left then or later."""
        staying = np.cumsum(self.total(self.weights)[::-1])[::-1]
        return np.maximum(staying - self.to_enter, self.total(self.weights))

    @cached_property
    def censoring_hazard(self) -> Floats:
        """(D,) the share who are censored, of those left after each time's events."""
        censored = self.total(self.weights * (self.status == 0))
        return _share(censored, censored + self.at_risk - self.total(self.weights))

    @cached_property
    def _event_free(self) -> Floats:
        """(D + 1,) before each time, and after the last."""
        hazard = _share(self.total(self.weights * (self.status > 0)), self.at_risk)
        return np.append(1, np.cumprod(1 - hazard))

    @cached_property
    def _followed(self) -> Floats:
        """(D + 1,) the reverse Kaplan–Meier curve, before each time and after the last."""
        return np.append(1, np.cumprod(1 - self.censoring_hazard))


def _share(part: Floats, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.zeros(len(whole)), where=whole > 0)
