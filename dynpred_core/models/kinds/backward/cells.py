"""The cells into which the time after a landmark is cut. Each history has its own."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats

CROWDING = 1.5  # cells are narrowest near the landmark, where risks are read most closely


@dataclass(frozen=True, eq=False)
class Cells:
    """G cells for each of n histories. The last holds every time past the cap."""

    starts: Floats  # (n, G)
    cap: float

    @classmethod
    def after(cls, landmark: Floats, cap: float, count: int) -> Self:
        """`count` cells up to the end of follow-up, and as many again up to a cap beyond it."""
        steps, start = np.linspace(0, 1, count + 1), landmark[:, None]
        end = np.maximum(min(cap, 1.0), start)
        starts = start + (end - start) * steps**CROWDING
        if cap > 1:
            starts = np.hstack([starts, end * np.maximum(cap / end, 1) ** steps[1:]])
        return cls(starts, cap)

    @property
    def widths(self) -> Floats:
        """(n, G) with 0 for the last cell, whose events all count as falling at the cap."""
        return np.diff(self.starts, append=self.starts[:, -1:])

    @property
    def middles(self) -> Floats:
        """(n, G) the event times at which the marker and cause models are evaluated."""
        return np.minimum(self.starts + self.widths / 2, self.cap)

    def passed(self, times: Floats) -> Floats:
        """(..., n, T, G) the share of each cell that lies before each time (..., n, T)."""
        elapsed = times[..., None] - self.starts[:, None]
        shares = np.clip(elapsed / np.maximum(self.widths, 1e-200)[:, None], 0, 1)
        shares[..., -1] = 0
        return np.asarray(shares)
