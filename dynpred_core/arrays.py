"""Array types, and the few array idioms that every layer uses."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Labels = NDArray[Any]

Z95 = 1.959963984540054  # standard errors on each side of a 95% interval

# Times this close, relatively, are the same moment. Without it, a change of time unit could
# round a visit at exactly the landmark into the future.
SAME_MOMENT = 1e-10


def just_after(time: Floats | float) -> Floats:
    """The bound for "at or before `time`"."""
    return np.asarray(np.multiply(time, 1 + np.copysign(SAME_MOMENT, time)))


def chunks(count: int, size: int) -> Iterator[slice]:
    """Slices that cover `count` items, `size` (at least one) at a time."""
    size = max(size, 1)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def weighted_quantile(values: Floats, weights: Floats, levels: Floats | float) -> Floats:
    """The lowest values whose share of the weight reaches each level: weight 2 acts as a repeat."""
    order = np.argsort(values)
    share = np.cumsum(weights[order]) / weights.sum()
    return np.asarray(values[order[np.searchsorted(share, np.asarray(levels) - 1e-9)]])


def interpolate_rows(x: Floats, known_x: Floats, known_y: Floats) -> Floats:
    """Linear interpolation along the last axis, held level past either end.

    `known_x` (..., G) never falls, `known_y` broadcasts to it, and `x` is (..., D).
    """
    size = known_x.shape[-1]
    row = np.arange(known_x.size // size).reshape(*known_x.shape[:-1], 1)
    # NumPy orders complex numbers by real part, then imaginary: one search serves all rows.
    found = np.searchsorted((row + 1j * known_x).ravel(), row + 1j * x) - row * size
    right = np.clip(found, 1, size - 1)
    known_y = np.broadcast_to(known_y, known_x.shape)
    x0, x1 = (np.take_along_axis(known_x, index, -1) for index in (right - 1, right))
    y0, y1 = (np.take_along_axis(known_y, index, -1) for index in (right - 1, right))
    share = np.divide(x - x0, x1 - x0, out=(x > x1).astype(float), where=x1 > x0)
    return np.asarray(y0 + np.clip(share, 0, 1) * (y1 - y0))
