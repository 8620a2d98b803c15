"""How one covariate or marker is turned into numbers, as learnt in training."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dynpred_core.arrays import Bools, Floats, weighted_quantile
from dynpred_core.cohort.tidy import level_name
from dynpred_core.errors import DataError
from dynpred_core.models.options import Transform

SKEW_TO_LOG = 0.75
# A value is wild if a gap this many times the spread of the rest parts it from them.
OUTLIER_GAP = 3.0


@dataclass(frozen=True, kw_only=True)
class Column:
    name: str
    label: str  # for people, with the unit
    levels: tuple[str, ...] = ()  # empty for a number
    lowest: float = 0.0  # of the training values
    highest: float = 0.0
    # Where training had wild values, anything beyond the rest acts as the last of the rest.
    floor: float = -np.inf
    ceiling: float = np.inf

    def winsorised(self, values: Floats, weights: Floats) -> Self:
        """One typing slip, or a code such as 999, would otherwise flatten a column's effect."""
        low, high = weighted_quantile(values, weights, np.array([0.05, 0.95]))
        if self.levels or low == high:
            return self
        floor, ceiling = -_last_inlier(-values, -high, -low), _last_inlier(values, low, high)
        return replace(self, floor=floor, ceiling=ceiling)

    def held(self, values: Floats) -> Floats:
        return np.clip(values, self.floor, self.ceiling)

    def read(self, values: Floats, levels: tuple[str, ...]) -> Floats:
        """Another cohort's values (positions, if it has `levels`) in this column's own terms."""
        if not (self.levels or levels):
            return values
        known = ~np.isnan(values)
        distinct, position = np.unique(values[known], return_inverse=True)
        names = [levels[int(value)] if levels else level_name(value) for value in distinct.tolist()]
        own = np.full(len(values), np.nan)
        own[known] = np.array([self._value_of(name) for name in names])[position]
        return own

    def outside(self, values: Floats) -> Bools:
        """Which values, as `read` gives them, lie outside the training range."""
        margin = 1e-9 * (self.highest - self.lowest)
        return (values < self.lowest - margin) | (values > self.highest + margin)

    def _value_of(self, name: str) -> float:
        if name in self.levels:
            return self.levels.index(name)
        if self.levels:
            raise DataError(
                f"'{self.name}' has the value '{name}', which the model never saw in training. "
                f"It knows: {', '.join(self.levels)}. Recode that value, or refit."
            )
        try:
            return float(name)
        except ValueError:
            raise DataError(f"'{self.name}' must be a number here, but has '{name}'.") from None


@dataclass(frozen=True, kw_only=True)
class Covariate(Column):
    """A number gives one term; a category gives one for each level after the first."""

    fill: float  # stands in for a missing value: the median, or the commonest level's position
    centres: tuple[float, ...]
    scale: float

    @classmethod
    def learn(cls, column: Column, values: Floats, weights: Floats) -> Self:
        """From the known values, as `column.read` gives them."""
        values = column.held(values)
        lowest, highest = float(values.min()), float(values.max())
        ranged = vars(replace(column, lowest=lowest, highest=highest))
        if column.levels:
            shares = np.bincount(values.astype(int), weights) / weights.sum()
            commonest = float(shares.round(12).argmax())
            return cls(**ranged, fill=commonest, centres=tuple(shares[1:].tolist()), scale=0.5)
        centre, spread = _moments(values, weights)
        # Two values are scaled as a category would be, however rare one of them is.
        binary = ((values == lowest) | (values == highest)).all()
        half = np.array([0.5, 0.5 + 2e-9])  # both middle values, where there are two
        return cls(
            **ranged,
            fill=float(weighted_quantile(values, weights, half).mean()),
            centres=(centre,),
            scale=(highest - lowest) / 2 if binary else spread,
        )

    @property
    def terms(self) -> tuple[str, ...]:
        return tuple(f"{self.name}={level}" for level in self.levels[1:]) or (self.name,)

    @property
    def term_labels(self) -> tuple[str, ...]:
        contrasts = (f"{self.label}: {level} vs {self.levels[0]}" for level in self.levels[1:])
        return tuple(contrasts) or (self.label,)

    def encode(self, values: Floats) -> Floats:
        """(n, terms) from values as `read` gives them."""
        filled = np.where(np.isnan(values), self.fill, self.held(values))[:, None]
        plain = filled == np.arange(1, len(self.levels)) if self.levels else filled
        return np.asarray((plain - np.array(self.centres)) / self.scale)


@dataclass(frozen=True, kw_only=True)
class Marker(Column):
    """A marker is standardised, after a log if it has one. A category is scored 0, 1, 2, …"""

    logged: bool = False
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def learn(cls, column: Column, values: Floats, weights: Floats, transform: Transform) -> Self:
        """From the measured values, as `column.read` gives them."""
        values = column.held(values)
        positive = not column.levels and bool(values.min() > 0)
        if transform == "log" and not positive and not column.levels:
            raise DataError(
                f"'{column.name}' has values of zero or less, so it cannot be logged. "
                'Use transform="none" or "auto" for it.'
            )
        logged = positive and (
            transform == "log" or (transform == "auto" and _log_helps(values, weights))
        )
        centre, scale = _moments(np.log(values) if logged else values, weights)
        ranged = replace(column, lowest=float(values.min()), highest=float(values.max()))
        return cls(**vars(ranged), logged=logged, centre=centre, scale=scale)

    @property
    def term(self) -> str:
        return f"log({self.name})" if self.logged else self.name

    @property
    def term_label(self) -> str:
        return f"log {self.label}" if self.logged else self.label

    def encode(self, values: Floats) -> Floats:
        values = self.held(values)
        if self.logged:  # zero has no log: it acts as half the lowest training value, flagged
            values = np.log(np.maximum(values, self.lowest / 2, where=values <= 0, out=values * 1))
        return (values - self.centre) / self.scale

    def decode(self, standardised: Floats) -> Floats:
        """Back to clinical units; for a category, to the position of its level."""
        values = standardised * self.scale + self.centre
        return np.exp(values) if self.logged else np.rint(values) if self.levels else values


def _last_inlier(values: Floats, low: float, high: float) -> float:
    """The value before the first wild gap above `high`; infinite if there is none."""
    tail = np.unique(values[values >= high])
    outlying = np.diff(tail) > OUTLIER_GAP * (tail[:-1] - low) * (1 + 1e-9)
    return float(tail[outlying.argmax()]) if outlying.any() else np.inf


def _moments(values: Floats, weights: Floats) -> tuple[float, float]:
    mean = float(weights @ values / weights.sum())
    return mean, float(np.sqrt(weights @ (values - mean) ** 2 / weights.sum()))


def _log_helps(values: Floats, weights: Floats) -> bool:
    def skew(scale: Floats) -> float:
        mean, spread = _moments(scale, weights)
        standard = (scale - mean) / spread
        return float(weights @ (standard * standard * standard) / weights.sum())

    plain = skew(values)
    return plain > SKEW_TO_LOG and abs(skew(np.log(values))) < plain - 0.01
