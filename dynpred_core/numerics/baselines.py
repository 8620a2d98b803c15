"""Baseline hazards: constant, Weibull, piecewise and spline.

A Weibull has H(t) = exp(a) t^exp(b). The other three are h(t) = Σ exp(θ_j) B_j(t) with B-splines
of degree 0 or 2, level past the last knot, so that H(t) is exact too. Parameters (..., P) and
times of any shape give values of shape (..., *times.shape).
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Literal, Self

import numpy as np

from dynpred_core.arrays import Floats, interpolate_rows, just_after, weighted_quantile
from dynpred_core.numerics.prior import Prior
from dynpred_core.numerics.splines import b_splines, quantile_knots

BaselineForm = Literal["weibull", "constant", "piecewise", "spline"]

EVENTS_A_PIECE = 15
MOST_PIECES = {"piecewise": 6, "spline": 4}
LONGEST_SPAN, MOST_CUTS = 2.0, 4  # of one piece of a spline, in log time
EARLY_SHARE, EARLY_EVENTS = 0.1, 5  # the least that can make a burst
LATE_SHARE, LATE_EVENTS = 0.03, 3  # and a tail


@dataclass(frozen=True, eq=False)
class Baseline:
    form: BaselineForm
    knots: Floats  # from the first entry to the end of follow-up

    @classmethod
    def for_events(
        cls,
        form: BaselineForm,
        times: Floats,
        weights: Floats,
        start: float = 0.0,
        end: float = 1.0,
    ) -> Self:
        """A baseline whose knots share out the observed event times."""
        pieces = min(MOST_PIECES.get(form, 1), max(int(weights.sum() // EVENTS_A_PIECE), 1))
        times = times - start
        knots = quantile_knots(times, weights, pieces, end - start)
        if form == "spline":
            knots = _with_tail(_with_burst(knots, times, weights), times, weights)
            knots = np.append(0, _bridged(knots[1:]))
        return cls(form, knots + start)

    @property
    def degree(self) -> int:
        return 2 if self.form == "spline" else 0

    @property
    def size(self) -> int:
        return 2 if self.form == "weibull" else len(self.knots) + self.degree - 1

    def level(self, rate: float) -> Floats:
        """The parameters of a constant hazard: where fits start."""
        if self.form == "weibull":
            return np.array([np.log(rate), 0.0])
        return np.full(self.size, np.log(rate))

    def prior(self) -> Prior:
        """Weak: log shape ~ N(0, 1), or steps between neighbouring log hazards ~ N(0, 1)."""
        if self.form == "weibull":
            return Prior.normal(2, sd=np.array([np.inf, 1.0]))
        steps = np.diff(np.eye(self.size), axis=0)
        return Prior(np.zeros(self.size), steps.T @ steps)

    def at(self, time: Floats) -> "WeibullAt | SplineAt":
        """The baseline at fixed times. Keep it between passes: it holds the bases."""
        return WeibullAt(time) if self.form == "weibull" else SplineAt(self, time)

    def time_of(self, parameters: Floats, cumulative: Floats) -> Floats:
        """The inverse of H: parameters (R, P) and values (R, ...) give times (R, ...)."""
        flat = cumulative.reshape(len(parameters), -1)
        if self.form == "weibull":
            time = (flat * np.exp(-parameters[:, :1])) ** np.exp(-parameters[:, 1:])
            return np.asarray(time.reshape(cumulative.shape))
        steps = 64 if self.degree else 1  # H is straight between knots at degree 0
        grid = np.append(
            np.linspace(self.knots[:-1], self.knots[1:], steps, False).T, self.knots[-1]
        )
        known = self.at(grid).cumulative(parameters)
        beyond = np.maximum(flat - known[:, -1:], 0) * np.exp(-parameters[:, -1:])
        time = interpolate_rows(np.minimum(flat, known[:, -1:]), known, grid) + beyond
        return np.asarray(time.reshape(cumulative.shape))


def _with_burst(knots: Floats, times: Floats, weights: Floats) -> Floats:
    """A burst of early events, as after surgery, must not spill over the quiet time after it."""
    share = EARLY_EVENTS / max(weights.sum(), EARLY_EVENTS)
    early = weighted_quantile(times, weights, max(EARLY_SHARE, share))
    is_burst = share < 1 and 0 < early * np.exp(LONGEST_SPAN) < knots[1]
    return np.insert(knots, 1, early) if is_burst else knots


def _with_tail(knots: Floats, times: Floats, weights: Floats) -> Floats:
    """Nor may the last piece carry its events on into a long quiet tail, as after a cure."""
    share = LATE_EVENTS / max(weights.sum(), LATE_EVENTS)
    late = weighted_quantile(times, weights, 1 - max(LATE_SHARE, share))
    is_tail = share < 1 and just_after(knots[-2]) < late < knots[-2:].mean()
    return np.insert(knots, -1, late) if is_tail else knots


def _bridged(knots: Floats) -> Floats:
    """Positive knots, with each piece that ends far later than it starts cut evenly in log time."""
    pieces = []
    for start, end in pairwise(knots):
        span = np.log(end / start)
        count = min(int(np.ceil(span)), MOST_CUTS) if span > LONGEST_SPAN else 1
        pieces.append(np.geomspace(start, end, count, endpoint=False))
    return np.concatenate([*pieces, knots[-1:]])


class WeibullAt:
    def __init__(self, time: Floats) -> None:
        self.started = time > 0
        self.log_time = np.log(np.where(self.started, time, 1.0))

    def log_hazard(self, parameters: Floats) -> Floats:
        """Meaningful at positive times only."""
        log_rate, log_shape = self._split(parameters)
        return np.asarray(log_rate + log_shape + np.expm1(log_shape) * self.log_time)

    def cumulative(self, parameters: Floats) -> Floats:
        log_rate, log_shape = self._split(parameters)
        return np.asarray(np.exp(log_rate + np.exp(log_shape) * self.log_time) * self.started)

    def log_hazard_gradient(self, parameters: Floats) -> Floats:
        """(*times.shape, P) for one parameter vector."""
        by_shape = 1 + np.exp(parameters[1]) * self.log_time
        return np.stack([np.ones_like(by_shape), by_shape], axis=-1)

    def cumulative_gradient(self, parameters: Floats) -> Floats:
        """(*times.shape, P) for one parameter vector."""
        cumulative = self.cumulative(parameters)
        return np.stack([cumulative, cumulative * np.exp(parameters[1]) * self.log_time], axis=-1)

    def _split(self, parameters: Floats) -> tuple[Floats, Floats]:
        shape = parameters.shape[:-1] + (1,) * self.log_time.ndim
        return parameters[..., 0].reshape(shape), parameters[..., 1].reshape(shape)


class SplineAt:
    def __init__(self, baseline: Baseline, time: Floats) -> None:
        self.baseline, self.time = baseline, time

    @cached_property
    def basis(self) -> Floats:
        # An event on a knot ends the piece before it, where its time at risk lies.
        knots = just_after(self.baseline.knots)
        return b_splines(self.time, knots, self.baseline.degree)

    @cached_property
    def integral(self) -> Floats:
        knots = self.baseline.knots
        integral = b_splines(self.time, knots, self.baseline.degree, derivative=-1)
        integral[..., -1] += np.maximum(self.time - knots[-1], 0)
        return integral

    def log_hazard(self, parameters: Floats) -> Floats:
        return np.asarray(np.log(_combined(self.basis, parameters)))

    def cumulative(self, parameters: Floats) -> Floats:
        return _combined(self.integral, parameters)

    def log_hazard_gradient(self, parameters: Floats) -> Floats:
        hazard = _combined(self.basis, parameters)
        return np.asarray(self.basis * np.exp(parameters) / hazard[..., None])

    def cumulative_gradient(self, parameters: Floats) -> Floats:
        return np.asarray(self.integral * np.exp(parameters))


def _combined(basis: Floats, parameters: Floats) -> Floats:
    """Σ exp(θ_j) basis_j, from (*times.shape, P) and (..., P)."""
    flat = np.exp(parameters) @ basis.reshape(-1, basis.shape[-1]).T
    return np.asarray(flat.reshape(parameters.shape[:-1] + basis.shape[:-1]))
