"""What a kind of model says of itself, and the options that every kind takes."""

import math
from dataclasses import dataclass
from typing import Literal, Self

from dynpred_core.errors import DataError
from dynpred_core.settings import Settings, check_whole

Transform = Literal["auto", "none", "log"]
Use = Literal["ignored", "optional", "required"]

DEFAULT_WINDOW = 1 / 3  # of the longest time under observation


@dataclass(frozen=True, kw_only=True)
class About:
    """What a kind needs and what it can do. Shared code asks this, never the kind's name."""

    kind: str
    title: str  # plain words first: "Repeat events and death (JHCM)"
    short_title: str  # for legends: "JHCM"
    description: str
    markers: Use = "ignored"
    events: Use = "ignored"
    ordinal_markers: bool = True
    markers_at_entry: bool = False  # uses only the values known at entry
    default_markers: int = 30  # the most that are chosen when the user names none
    every_column: bool = False  # takes sparse, many-levelled and collinear columns, however many
    has_grid: bool = False  # predicts only from the landmarks that it was set up for
    mixes: bool = False  # is made of other kinds
    separates_causes: bool = False
    forecasts: bool = False  # has marker paths of its own: `forecast`, and markers in `simulate`
    future_events: bool = False  # has `expected_events`, and `simulate` counts them
    states: bool = False  # has `states`, and its twins have typed events
    needs_outcome: bool = True  # otherwise it also fits a cohort that has only repeat events
    future_covariates: bool = False  # its marker paths depend on covariates
    posterior: bool = False
    likelihood_of: str = ""  # kinds that share this, fitted to the same data, compare by AIC


@dataclass(frozen=True, kw_only=True)
class Options(Settings):
    """Times in options are in the training cohort's unit."""

    covariates: tuple[str, ...] | None = None
    markers: tuple[str, ...] | None = None
    transform: Transform | dict[str, Transform] = "auto"
    smooth: tuple[str, ...] = ()
    event_type: str | tuple[str, ...] | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_whole(self.seed, "The seed")

    def transform_of(self, name: str, is_marker: bool) -> Transform:
        """A covariate is logged on request only by name: most could not be."""
        if isinstance(self.transform, dict):
            return self.transform.get(name, "auto")
        return self.transform if is_marker or self.transform == "auto" else "none"

    def events_since(self) -> Literal["time 0", "entry"]:
        """From when a patient's events are all on record."""
        return "entry"

    def aimed_at(self, landmarks: tuple[float, ...], window: float, cause: int | None) -> Self:
        """These options, adjusted so that the model can answer this question."""
        return self

    def extra_covariates(self) -> tuple[str, ...]:
        """Baseline covariates that other options name, to be encoded beside `covariates`."""
        return ()

    def varying_columns(self) -> tuple[str, ...]:
        """Visit columns that serve as covariates, not as markers."""
        return ()


def check_question(window: float | None, landmarks: tuple[float, ...] | None) -> None:
    """For the kinds that are tuned to a window and to landmarks."""
    if window is not None and not 0 < window < math.inf:
        raise DataError("The window must be a number above zero.")
    if landmarks is not None and not (landmarks and all(0 <= s < math.inf for s in landmarks)):
        raise DataError("The landmarks must be one or more numbers, each zero or more.")
