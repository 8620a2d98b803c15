"""An estimate with each patient's influence on it, from which every interval follows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from dynpred_core.arrays import Z95, Floats
from dynpred_core.errors import DataError

# How an interval stays within the values that a measure can take.
Bounds = Literal["none", "share", "positive", "below one", "distance"]


class NotEstimable(DataError):
    """The data cannot give a measure. The message says why, and marks its cell."""


@dataclass(frozen=True, eq=False)
class Estimate:
    value: float
    influence: Floats  # by patient: the slope of `value` in the log of the patient's weight
    count: int  # the patients behind it
    bounds: Bounds = "none"
    critical_value: float = Z95  # the half-width of the interval, in standard errors

    @property
    def se(self) -> float:
        return float(np.sqrt(self.influence @ self.influence * self.count / max(self.count - 1, 1)))

    @property
    def interval(self) -> tuple[float, float]:
        value, margin = self.value, self.critical_value * self.se
        match self.bounds:
            case "share":
                lower, upper = wilson(np.array(value), self._as_binomial())
                return float(lower), float(upper)
            case "positive":
                return _on_log_scale(value, margin)
            case "below one":
                least, most = _on_log_scale(1 - value, margin)
                return 1 - most, 1 - least
            case "distance":
                return max(value - margin, 0.0), value + margin
        return value - margin, value + margin

    def cells(self) -> dict[str, float]:
        """The columns that a table gives an estimate."""
        lower, upper = self.interval
        return {"estimate": self.value, "lower": lower, "upper": upper, "se": self.se}

    def minus(self, other: Self) -> "Estimate":
        """A paired difference: both estimates are on the same patients."""
        return Estimate(self.value - other.value, self.influence - other.influence, self.count)

    @classmethod
    def mean(cls, parts: Sequence[Self], weights: Floats | None = None) -> Self:
        """The mean of estimates that may share patients, such as one from each landmark."""
        mean = replace(
            max(parts, key=lambda part: part.count),
            value=float(np.average([part.value for part in parts], weights=weights)),
            influence=np.average([part.influence for part in parts], 0, weights),
        )
        if mean.bounds != "distance" or not mean.se:
            return mean
        # Noise only ever adds to a distance, so it does not average out.
        return replace(
            mean,
            critical_value=float(np.mean([part.critical_value * part.se for part in parts]))
            / mean.se,
        )

    def _as_binomial(self) -> float:
        """The number of trials that would give a share this standard error."""
        spread = self.value * (1 - self.value)
        # At 0 or 1 the standard error is zero, though the share is far from certain.
        return spread / max(self.se**2, 1e-300) if spread > 1e-12 else self.count


def wilson(share: Floats, trials: Floats | float) -> tuple[Floats, Floats]:
    """Wilson's 95% interval."""
    share, shrinkage = np.clip(share, 0, 1), Z95**2 / trials
    centre, margin = (
        share + shrinkage / 2,
        np.sqrt(shrinkage * share * (1 - share) + shrinkage**2 / 4),
    )
    lower, upper = (centre - margin) / (1 + shrinkage), (centre + margin) / (1 + shrinkage)
    return np.clip(lower, 0, share), np.clip(upper, share, 1)


def _on_log_scale(value: float, margin: float) -> tuple[float, float]:
    factor = float(np.exp(min(margin / value, 50))) if value > 0 else 1.0
    return value / factor, value * factor
