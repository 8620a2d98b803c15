"""How one covariate, marker or kind of event is turned into numbers, as learnt in training."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats, Ints, just_after, weighted_quantile
from dynpred_core.cohort.cohort import Cohort, as_numbers, levels_of
from dynpred_core.cohort.history import Records
from dynpred_core.cohort.overview import round_step
from dynpred_core.cohort.tidy import level_name
from dynpred_core.cohort.typical import FEWEST_VALUES
from dynpred_core.cohort.wording import exact, number
from dynpred_core.errors import DataError
from dynpred_core.numerics.splines import natural_splines

SKEW_TO_LOG = 0.75
# A value is an outlier if a gap this many times the spread of the rest parts it from them.
OUTLIER_GAP = 3.0
LEAST_PILE, PILE_SHARE = 5, 0.005  # of a marker's values at its extreme, to make that a bound
KNOT_LEVELS = np.array([0.05, 0.35, 0.65, 0.95])  # Harrell's, for four knots
RANGE_STEPS = 20

Since = Literal["ever", "time 0", "entry"]


@dataclass(frozen=True, kw_only=True)
class Column:
    name: str
    label: str  # for people, with the unit
    levels: tuple[str, ...] = ()  # empty for a number
    lowest: float = 0.0  # of the training values, rounded outwards
    highest: float = 0.0
    floor: float = -np.inf  # values are winsorised to these, where training had outliers
    ceiling: float = np.inf
    log_origin: float | None = None  # the model reads log(value - log_origin)
    knots: tuple[float, ...] = ()  # of a natural spline in the transformed value

    @property
    def logged(self) -> bool:
        return self.log_origin is not None

    @property
    def term(self) -> str:
        return f"log({self.name}{self._shift})" if self.logged else self.name

    @property
    def term_label(self) -> str:
        return f"log {self.logged_label}" if self.logged else self.label

    @property
    def logged_label(self) -> str:
        """Of what has its log taken."""
        return f"({self.label}{self._shift})" if self._shift else self.label

    # Learning, from the known values as `read` gives them

    def ranged(self, values: Floats, weights: Floats, winsorise: bool) -> Self:
        """One typing slip, or a code such as 999, would otherwise flatten a column's effect."""
        low, high = weighted_quantile(values, weights, np.array([0.05, 0.95]))
        floor, ceiling = -np.inf, np.inf
        if winsorise and not self.levels and low < high:
            floor, ceiling = -_last_inlier(-values, -high, -low), _last_inlier(values, low, high)
        lowest, highest = np.clip([values.min(), values.max()], floor, ceiling).tolist()
        return replace(self, floor=floor, ceiling=ceiling, lowest=lowest, highest=highest)

    def with_log(self) -> Self:
        if self.lowest <= 0 and not self.levels:
            raise DataError(
                f"'{self.name}' has values of zero or less, so it cannot be logged. "
                'Use transform="none" or "auto" for it.'
            )
        return self if self.levels else replace(self, log_origin=0.0)

    def unskewed(self, values: Floats, weights: Floats, from_zero: bool) -> Self:
        """On a log scale, if that makes a long right tail shorter.

        Unless the log is taken `from_zero`, its origin moves with the values: shifting or scaling
        them then changes nothing.
        """
        values = self.transformed(values)
        if self.levels or (skew := _skewness(values, weights)) <= SKEW_TO_LOG:
            return self
        origin = 0.0 if from_zero else _symmetric_origin(values, weights)
        helps = abs(_skewness(np.log(values - origin), weights)) < skew - 0.01
        return replace(self, log_origin=origin) if helps else self

    def with_spline(self, values: Floats, weights: Floats) -> Self:
        knots = np.unique(weighted_quantile(self.transformed(values), weights, KNOT_LEVELS))
        if self.levels or len(knots) < 3:
            raise DataError(
                f"'{self.name}' has too few different values for a spline. Take it out of `smooth`."
            )
        return replace(self, knots=tuple(knots.tolist()))

    def coarsened(self, values: Floats) -> Self:
        """An extreme that few patients share could point to one of them, so it is rounded."""
        if self.levels or len(np.unique(values)) <= 2:
            return self
        lowest, highest = self.lowest, self.highest
        step = round_step(highest - lowest, RANGE_STEPS)
        if (values >= highest).sum() < FEWEST_VALUES:
            highest = step * np.ceil(highest / step - 1e-9)
        if (values <= lowest).sum() < FEWEST_VALUES:
            # It stays above zero, and above the origin of a log, if it was.
            bound = max(self.log_origin or -np.inf, 0.0 if lowest > 0 else -np.inf)
            steps = step / 10.0 ** np.arange(16)
            rounded = steps * np.floor(lowest / steps + 1e-9)
            lowest = np.append(rounded[rounded > bound], lowest)[0]
        return replace(self, lowest=float(f"{lowest:.12g}"), highest=float(f"{highest:.12g}"))

    # Applying

    def lenient(self, column: "pd.Series[Any]") -> Floats:
        """`read`, with -1 for a level that training lacked, and NaN for text that is no number."""
        values, levels = as_numbers(column), levels_of(column)
        if not (self.levels or levels):
            return values
        read = np.where(np.isnan(values) | (not self.levels), np.nan, -1.0)
        for value in np.unique(values[~np.isnan(values)]):
            with suppress(DataError):
                read[values == value] = self.read(np.array([value]), levels)[0]
        return read

    def read(self, values: Floats, levels: tuple[str, ...]) -> Floats:
        """Another cohort's values (positions, if it has `levels`) in this column's terms."""
        if not (self.levels or levels):
            return values
        known = ~np.isnan(values)
        distinct, position = np.unique(values[known], return_inverse=True)
        names = [levels[int(value)] if levels else level_name(value) for value in distinct.tolist()]
        recoded = np.full(len(values), np.nan)
        recoded[known] = np.array([self._value_of(name) for name in names])[position]
        return recoded

    def transformed(self, values: Floats) -> Floats:
        """Winsorised, then logged. What has no log acts as half way to the lowest trained value."""
        values = np.clip(values, self.floor, self.ceiling)
        if self.log_origin is None:
            return values
        excess = values - self.log_origin
        return np.log(np.where(excess <= 0, (self.lowest - self.log_origin) / 2, excess))

    def spline(self, transformed: Floats) -> Floats:
        """(n, knots - 1) whose coefficients are the changes from the first knot to each other."""
        return natural_splines(transformed, np.array(self.knots))

    @property
    def spline_terms(self) -> list[tuple[str, str]]:
        """The name and label of each column of `spline`."""
        first, *others = map(number, self.untransformed(np.array(self.knots)))
        return [
            (f"{self.name} spline {j}", f"{self.label}: {knot} vs {first}")
            for j, knot in enumerate(others, start=1)
        ]

    def untransformed(self, values: Floats) -> Floats:
        return values if self.log_origin is None else np.exp(values) + self.log_origin

    def outside(self, values: Floats) -> Bools:
        """Which values, as `read` gives them, lie outside the training range."""
        margin = 1e-9 * (self.highest - self.lowest)
        return (values < self.lowest - margin) | (values > self.highest + margin)

    def range_in_words(self) -> str:
        return ", ".join(self.levels) or f"{exact(self.lowest)} to {exact(self.highest)}"

    @property
    def middle(self) -> float:
        """A typical training value."""
        return (self.lowest + self.highest) / 2

    @property
    def _shift(self) -> str:
        origin = self.log_origin
        return f" {'-' if origin > 0 else '+'} {number(abs(origin), 4)}" if origin else ""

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

    def _absent(self, role: str) -> DataError:
        return DataError(
            f"The model needs the {role} '{self.name}', which this cohort lacks. Read the files "
            "with read_cohort(..., model=model), or rename the column."
        )


@dataclass(frozen=True, kw_only=True)
class Covariate(Column):
    """Its terms: the value, a spline, or each level after the first; then any missing flag."""

    fill: float = 0.0  # stands in for a missing value: the median, or the commonest level
    flags_missing: bool = False
    open_ended: bool = False  # its levels are a sample, as of hospitals: a new one is just unknown
    centres: tuple[float, ...] = ()  # of the terms
    scales: tuple[float, ...] = ()

    def standardised(self, values: Floats, weights: Floats) -> Self:
        """With the fill, centres and scales of these values, which may be missing."""
        known = ~np.isnan(values)
        if self.levels:
            shares = np.bincount(values[known].astype(int), weights[known]) / weights.sum()
            fill = float(shares.round(12).argmax())
        else:  # between both middle values, where there are two
            fill = float(weighted_quantile(values[known], weights[known], _MIDDLE).mean())
        terms = replace(self, fill=fill)._unscaled(values)
        centres, spreads = _moments(terms, weights)
        low, high = terms.min(0), terms.max(0)
        # A term of two values is scaled by their gap, however rare one of them is.
        scales = np.where(((terms == low) | (terms == high)).all(0), (high - low) / 2, spreads)
        return replace(
            self, fill=fill, centres=tuple(centres.tolist()), scales=tuple(scales.tolist())
        )

    @property
    def terms(self) -> list[tuple[str, str]]:
        """The name and label of each term."""
        contrasts = [
            (f"{self.name}={level}", f"{self.label}: {level} vs {self.levels[0]}")
            for level in self.levels[1:]
        ]
        terms = self.spline_terms if self.knots else contrasts or [(self.term, self.term_label)]
        return terms + [(f"{self.name} missing", f"{self.label}: missing")] * self.flags_missing

    @property
    def middle(self) -> float:
        return self.fill

    @property
    def sds(self) -> Floats:
        """Of each term in training."""
        centres, scales = np.array(self.centres), np.array(self.scales)
        low, high = np.sort(self._unscaled(np.array([self.lowest, self.highest])), axis=0)
        if self.levels:
            low, high = 0 * low, 0 * high + 1
        elif self.flags_missing:
            high[-1] = 1
        two_valued = np.isclose(high - low, 2 * scales, atol=0)
        return np.where(two_valued, np.sqrt(np.abs((centres - low) * (high - centres))), scales)

    def values(self, cohort: Cohort, rows: Ints) -> Floats:
        if self.name not in cohort.patients:
            raise self._absent("baseline covariate")
        column = cohort.patients[self.name]
        return self.read(as_numbers(column)[rows], levels_of(column))

    def encode(self, values: Floats) -> Floats:
        """(n, terms) from values as `read` gives them."""
        return np.asarray((self._unscaled(values) - self.centres) / self.scales)

    def _value_of(self, name: str) -> float:
        return np.nan if self.open_ended and name not in self.levels else super()._value_of(name)

    def _unscaled(self, values: Floats) -> Floats:
        missing = np.isnan(values)
        terms = self.transformed(np.where(missing, self.fill, values))[:, None]
        if self.levels:
            terms = (terms == np.arange(1, len(self.levels))) * 1.0
        elif self.knots:
            terms = self.spline(terms[:, 0])
        return np.column_stack([terms, missing]) if self.flags_missing else terms


@dataclass(frozen=True, kw_only=True)
class EntryFact(Covariate):
    """A covariate that the records give: whether a marker was unmeasured, or earlier events."""

    marker: str | None = None
    event_types: tuple[str, ...] | None = None
    until: Since = "entry"

    def values(self, cohort: Cohort, rows: Ints) -> Floats:
        until = cohort.follow_up.entry[rows] * (self.until == "entry")
        if self.marker is None:
            counts = cohort.event_records(self.event_types).until(rows, until).counts
            return np.asarray(np.log1p(counts))
        if self.marker not in cohort.markers:
            return np.ones(len(rows))
        return np.asarray(cohort.marker_records(self.marker).until(rows, until).counts == 0, float)


@dataclass(frozen=True, kw_only=True)
class Marker(Column):
    """A marker is standardised, after a log if it has one. A category is scored 0, 1, 2, …"""

    centre: float = 0.0
    scale: float = 1.0
    # In the model's time. Of the values from before it, the last stands as if taken then: a path
    # that reached back without limit would be ruled by its oldest point.
    earliest: float = -1.0
    possible: tuple[float, float] = (-np.inf, np.inf)  # no forecast or twin lies outside these

    def bounded(self, values: Floats, weights: Floats) -> Self:
        """At an end where many values pile up, as a score's do; else at 0, if none is below it."""
        crowd = max(LEAST_PILE, PILE_SHARE * weights.sum())
        low, high = (
            end if weights[values == end].sum() >= crowd else open_end
            for end, open_end in ((values.min(), -np.inf), (values.max(), np.inf))
        )
        if values.min() >= 0 and np.isinf(low) and self.log_origin != 0:
            low = values.min() / 2
        return replace(self, possible=(float(low), float(high)))

    def standardised(self, values: Floats, weights: Floats) -> Self:
        centre, scale = _moments(self.transformed(values), weights)
        return replace(self, centre=float(centre), scale=float(scale))

    @property
    def middle(self) -> float:
        return float(self.decode(np.zeros(1))[0])

    def history(self, cohort: Cohort, rows: Ints, landmark: Floats) -> Records:
        """Its values up to the landmarks, in clinical units and on the cohort's clock."""
        if self.name in cohort.markers:
            known = cohort.marker_records(self.name).until(rows, landmark)
            return replace(known, value=self.read(known.value, levels_of(cohort.visits[self.name])))
        # A column that is absent from real visits is likelier misnamed than never measured.
        if len(cohort.visits) or self.name in cohort.covariates:
            raise self._absent("marker")
        return Records.none(len(rows))

    def encode(self, values: Floats) -> Floats:
        return (self.transformed(values) - self.centre) / self.scale

    def decode(self, standardised: Floats) -> Floats:
        """Back to clinical units; for a category, to the position of its level."""
        values = self.untransformed(standardised * self.scale + self.centre)
        return np.rint(values) if self.levels else values

    def expected(self, standardised: Floats) -> Floats:
        """A model's values, decoded and held within what the marker can be."""
        return np.clip(self.decode(standardised), *self.possible)


@dataclass(frozen=True, kw_only=True)
class EventStream:
    """The events that a model counts together."""

    label: str  # a noun: "relapse"
    types: tuple[str, ...] | None  # None: all
    since: Since
    most: int  # of one training patient

    def history(self, cohort: Cohort, rows: Ints, landmark: Floats) -> Records:
        known = cohort.event_records(self.types).until(rows, landmark)
        if self.since == "ever":
            return known
        start = cohort.follow_up.entry[rows] * (self.since == "entry")
        return known.where(known.time > just_after(start)[known.owner])


_MIDDLE = np.array([0.5, 0.5 + 2e-9])


def _last_inlier(values: Floats, low: float, high: float) -> float:
    """The value before the first wide gap above `high`; infinite if there is none."""
    tail = np.unique(values[values >= high])
    outlying = np.diff(tail) > OUTLIER_GAP * (tail[:-1] - low) * (1 + 1e-9)
    return float(tail[outlying.argmax()]) if outlying.any() else np.inf


def _moments(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    mean = weights @ values / weights.sum()
    return mean, np.sqrt(weights @ (values - mean) ** 2 / weights.sum())


def _skewness(values: Floats, weights: Floats) -> float:
    mean, spread = _moments(values, weights)
    standard = (values - mean) / spread
    return float(weights @ (standard * standard * standard) / weights.sum())


def _symmetric_origin(values: Floats, weights: Floats) -> float:
    """The c at which log(value - c) has no skew, unless that would maroon the lowest value.

    Many values may sit there, as zeros do in a count. The more there are, the further off c stays.
    """
    excess = values - values.min()
    above = excess > 0
    crowd = weights[~above].sum() / weights.sum()
    nearest = float(weighted_quantile(excess[above], weights[above], crowd / 2))
    low, high = np.log([nearest, 10 * excess.max()])
    for _ in range(14):
        middle = (low + high) / 2
        skew = _skewness(np.log(excess + np.exp(middle)), weights)
        low, high = (low, middle) if skew > 0 else (middle, high)
    return float(values.min() - np.exp(low))
