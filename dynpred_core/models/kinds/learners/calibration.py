"""The last step of a learner: a correction that is fitted to patients whom it had not seen.

Predictors seldom multiply without limit, so the highest hazards need bending down; and all that a
history says fades with the time since the landmark. Fitted along with hundreds of coefficients,
either would follow their noise.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.models.kinds.learners.frame import Frame
from dynpred_core.numerics.poisson import Counts, GroupPrior, PieceTerms, fit_poisson

BENDS = (0.0, 1.5)  # the log hazard ratios about which the slope may change
WAVES = (("lag", 1), ("lag", 2), ("landmark", 1))
LEVEL_SD, BEND_SD, FADING_SD = 0.5, 0.1, 0.1


@dataclass(frozen=True, eq=False)
class Calibration:
    """η + a + b·η + Σ c_k √(1 + (η − bend_k)²) + Σ wave_m (d_m + e_m η)"""

    coefficients: Floats  # a, b, the c_k, then each d_m, e_m

    @classmethod
    def fit(cls, held_out: Floats, waves: Floats, counts: Counts, slope_sd: float) -> Self:
        """From log ratios (C,), waves (M, C) and counts (C,), all of the same pieces of rows."""
        x = np.column_stack([np.ones(len(held_out)), held_out, *_bends(held_out)])
        sd = [LEVEL_SD, slope_sd, *[BEND_SD] * len(BENDS), *[FADING_SD] * (2 * len(WAVES))]
        offset = Counts(counts.events[:, None], counts.fitted(held_out)[:, None])
        terms = PieceTerms(x, np.arange(2), waves[..., None])
        return cls(fit_poisson(terms, offset, GroupPrior.fixed(np.array(sd))).coefficients)

    @staticmethod
    def waves(frame: Frame, landmark: Floats) -> Floats:
        """(M, n, J)"""
        positions = frame.positions(landmark)
        return np.array([np.cos(np.pi * k * positions[time]) / k for time, k in WAVES])

    def of(self, log_ratio: Floats, waves: Floats) -> Floats:
        """(R, n, J) corrected."""
        (level, slope), bends, timed = np.split(self.coefficients, [2, 2 + len(BENDS)])
        shift, gain = np.tensordot(timed.reshape(-1, 2).T, waves, 1)
        bent = np.tensordot(bends, _bends(log_ratio), 1)
        return np.asarray(level + shift + np.maximum(1 + slope + gain, 0) * log_ratio + bent)


def _bends(log_ratio: Floats) -> Floats:
    """Each is 0 and flat at no effect."""
    return np.array(
        [
            np.hypot(1, log_ratio - at) + (at * log_ratio - 1 - at**2) / np.hypot(1, at)
            for at in BENDS
        ]
    )
