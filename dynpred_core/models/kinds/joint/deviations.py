"""How the markers' deviations from their trends enter the hazard.

The hazard at t reads a deviation as the visits before t tell it, given the trend. What they leave
unknown is normal, and is averaged out of the hazard. Past a landmark that part grows large and
lasts, so a prediction takes its means over A windows out of it, as further axes of z.
Axes: S markers that wander, and the c columns of their design.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, Ints
from dynpred_core.numerics.mixed import inverse_root
from dynpred_core.numerics.serial import MOMENT, Filter, State

WINDOWS = np.array([0, 0.1, 0.3, 0.7])  # their edges, in the model's time after the landmark
POINTS = 4  # stand for each window


@dataclass(frozen=True, eq=False)
class Deviations:
    filters: tuple[Filter, ...]
    rows: Ints  # (n,) the patients, as the filters number them
    landmark: Floats | None  # (n,); None in a fit, which has no windows

    def take(self, rows: Ints | slice) -> Self:
        landmark = None if self.landmark is None else self.landmark[rows]
        return replace(self, rows=self.rows[rows], landmark=landmark)

    @property
    def windows(self) -> int:
        return 0 if self.landmark is None else len(WINDOWS) - 1

    def features(self, time: Floats, measured: bool = False) -> list[Floats]:
        """For each marker (n, G, c + 1 + A + 1), at times (n, G): the filtered design and value,
        the loadings on the windows' axes, and the variance that is left.

        A visit at the very time counts only for what is `measured`. A hazard must not read it:
        a test on the day of death would seem to foretell it.
        """
        found = []
        for s, filtered in enumerate(self.filters):
            state = filtered.state(self.rows[:, None], time + (MOMENT if measured else -MOMENT))
            loadings = self._loadings(s, time)
            left = np.maximum(state.variance - np.vecdot(loadings, loadings), 0)
            found.append(np.concatenate([state.mean, loadings, left[..., None]], axis=-1))
        return found

    def draw_rest(
        self, time: Floats, shape: tuple[int, ...], random: np.random.Generator
    ) -> list[Floats]:
        """For each marker (*shape, n, T): what the windows leave, as a path less its regression."""
        found = []
        for s, (state, to_axes) in enumerate(self._ahead):
            drawn = state.draw(np.hstack([time, self._points]), shape, random)
            path, points = np.split(drawn, [time.shape[1]], axis=-1)
            axes = np.einsum("...np,npa->...na", points, to_axes)
            found.append(path - np.einsum("nta,...na->...nt", self._loadings(s, time), axes))
        return found

    def _loadings(self, s: int, time: Floats) -> Floats:
        if self.landmark is None or not (later := time > self.landmark[:, None] + MOMENT).any():
            return np.zeros((*time.shape, self.windows))
        state, to_axes = self._ahead[s]
        return np.asarray(state.covariance(time, self._points) @ to_axes * later[..., None])

    @cached_property
    def _points(self) -> Floats:
        """(n, A · POINTS)"""
        assert self.landmark is not None
        within = np.diff(WINDOWS)[:, None] * (np.arange(POINTS) + 0.5) / POINTS
        return np.asarray(np.add.outer(self.landmark, (WINDOWS[:-1, None] + within).ravel()))

    @cached_property
    def _ahead(self) -> list[tuple[State, Floats]]:
        """Each state at the landmark, and what turns its points into standard normal axes."""
        assert self.landmark is not None
        means = np.eye(self.windows).repeat(POINTS, axis=0)
        found: list[tuple[State, Floats]] = []
        for filtered in self.filters:
            state = filtered.state(self.rows[:, None], self.landmark[:, None] + MOMENT)
            covariance = means.T @ state.covariance(self._points, self._points) @ means
            found.append((state, means @ inverse_root(covariance)))
        return found
