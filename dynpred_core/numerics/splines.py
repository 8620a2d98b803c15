"""B-spline and natural-spline bases."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from dynpred_core.arrays import Floats, weighted_quantile

Basis = Callable[..., Any]


def quantile_knots(values: Floats, weights: Floats, pieces: int, end: float) -> Floats:
    """0, `end`, and between them knots that share the values out evenly. Ties merge pieces."""
    inner = weighted_quantile(values, weights, np.arange(1, pieces) / pieces)
    knots = np.concatenate([[0.0], inner[inner < end * 0.999]])
    return np.append(knots[np.diff(knots, prepend=-np.inf) > end * 1e-6], end)


def b_splines(time: Floats, knots: Floats, degree: int, derivative: int = 0) -> Floats:
    """(*time.shape, len(knots) + degree - 1) B-splines, which sum to 1.

    Times outside the knots are moved to the nearer end. `derivative=-1` integrates from the
    first knot.
    """
    inside = np.clip(time, knots[0], knots[-1])
    return np.asarray(_b_splines(tuple(knots), degree, derivative < 0)(inside, max(derivative, 0)))


def natural_splines(time: Floats, knots: Floats, derivative: int = 0) -> Floats:
    """(*time.shape, len(knots) - 1) natural cubic splines, or their slopes.

    Column j is 1 at knot j + 1 and 0 at the others, so all are 0 at the first knot. They run
    straight past the ends. Two knots give a straight line.
    """
    splines = _natural_splines(tuple(knots))
    inside = np.clip(time, knots[0], knots[-1])
    slope = splines(inside, 1)
    return np.asarray(slope if derivative else splines(inside) + slope * (time - inside)[..., None])


# Building a basis costs more than evaluating it for one patient, so the latest are kept.
# scipy.interpolate is slow to import, and many fits need no spline.


@lru_cache
def _b_splines(knots: tuple[float, ...], degree: int, integrated: bool) -> Basis:
    from scipy.interpolate import BSpline

    splines = BSpline(np.pad(knots, degree, mode="edge"), np.eye(len(knots) + degree - 1), degree)
    return splines.antiderivative() if integrated else splines


@lru_cache
def _natural_splines(knots: tuple[float, ...]) -> Basis:
    from scipy.interpolate import CubicSpline

    return CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural")
