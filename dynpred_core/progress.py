"""Progress callbacks: `progress(fraction, message)`, which cancels by raising `Cancelled`."""

from collections.abc import Callable

Progress = Callable[[float, str], object]


class Cancelled(Exception):
    """Raised by a progress callback to stop the work.

    It is not a `DynPredError`, so code that carries on past a failed fit still stops.
    """


def silent(fraction: float, message: str) -> None:
    """The callback of a caller who is not watching."""


def between(progress: Progress, start: float, stop: float, title: str = "") -> Progress:
    """A callback for one stage, which fills `start` to `stop` of the bar, under its own `title`."""
    return lambda fraction, message: progress(start + fraction * (stop - start), title or message)
