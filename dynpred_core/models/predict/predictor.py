"""What the tables of risks, forecasts and twins need of a model.

Its methods work on the model's scales (see `design.design`), with axes R for parameter vectors,
n for histories, T for times and K for causes.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from dynpred_core.arrays import Bools, Floats, Ints, just_after
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.history import Histories
from dynpred_core.cohort.wording import listing
from dynpred_core.models.design.encoding import Design
from dynpred_core.models.options import About


@dataclass(frozen=True, eq=False)
class FutureRequest:
    """Axes: n histories, T times."""

    times: Floats  # (n, T) sorted, none before the landmark
    draws: int  # D, for each parameter vector and history
    random: np.random.Generator
    noise: bool  # whether markers carry measurement error
    covariates: Floats  # (n, T, p) as they will stand at each time
    varying: Floats  # (n, T, V) likewise


@dataclass(frozen=True, eq=False)
class Futures:
    """The table of twins caps the event times, and blanks the markers that follow them."""

    event_time: Floats  # (R, n, D); any time past the model's reach, or inf, means event-free
    cause: Ints  # (R, n, D) 1 + the position in `design.causes`; 1 if causes are not separated
    markers: Floats | None = None  # (R, n, D, T, M) standardised
    events: Ints | None = None  # (R, n, D, T) recurrent events since the landmark
    events_by_type: Ints | None = None  # (R, n, D, T, E) likewise
    state: Ints | None = None  # (R, n, D, T) positions in `design.states`


@dataclass(frozen=True, eq=False)
class Endings:
    """What another model drew of each twin's event."""

    until: Floats  # (R, n, D) the time of the event, or how long the twin is known to be free of it
    ended: Bools  # (R, n, D)
    causes: Floats  # (R, n, D, K) 1 for each cause that it may have


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Predictor(ABC):
    about: ClassVar[About]

    design: Design = field(metadata={"key": "encoding"})
    parameters: Floats  # (P,) everything that a bootstrap replicate changes
    replicates: Floats | None = None  # (R, P)
    failed_replicates: int = 0
    notes: tuple[str, ...] = ()  # what was chosen for the user, and what the fit found, in words

    @property
    def causes(self) -> dict[int, str]:
        """The causes that have a risk of their own; empty if there is one, or they are pooled."""
        causes = self.design.causes
        return causes if self.about.separates_causes and len(causes) > 1 else {}

    def reach(self, cohort: Cohort, landmarks: Floats) -> Floats:
        """The last time that can be predicted from each landmark; NaN where none can."""
        scale = self.design.scale_of(cohort)
        landmark = landmarks / scale
        last = self.last_time(landmark)
        for start, end in self.design.thin:
            before = np.where(just_after(landmark) < start, np.minimum(last, start), np.nan)
            last = np.where(just_after(landmark) >= end, last, before)
        return last * scale

    def limits_in_words(self) -> str:
        """Why `reach` ends where it does."""
        moment = self.design.moment
        thin = [
            f"from {moment(start)} to {moment(end)}" if start else f"before {moment(end)}"
            for start, end in self.design.thin
        ]
        few = f" Too few training patients were under observation {listing(thin)}."
        return self.range_in_words() + few * bool(thin)

    @abstractmethod
    def incidence(self, histories: Histories, times: Floats, parameters: Floats) -> Floats:
        """(R, n, T, K) the chance of each cause by sorted times (n, T), given each history.

        K is 1 unless the model separates causes. The chance is exactly 0 at the landmark.
        """

    @abstractmethod
    def futures(self, histories: Histories, parameters: Floats, request: FutureRequest) -> Futures:
        """Draws from the same posterior that `incidence` integrates."""

    def last_time(self, landmark: Floats) -> Floats:
        """How far the kind itself can predict from each landmark, in the model's time."""
        return np.where(landmark <= just_after(1.0), 1.0, np.nan)

    def range_in_words(self) -> str:
        end = self.design.moment(1.0)
        return f"Its training follow-up ends at {end}, and the window must end by then."

    def occupancy(self, histories: Histories, times: Floats, parameters: Floats) -> Floats:
        """(R, n, T, states) the chance of being in each of `design.states`."""
        raise NotImplementedError("Only the kinds with `about.states` are asked this.")

    @abstractmethod
    def next_events(self, histories: Histories, times: Floats, rough: bool) -> Floats:
        """(2, n, T, E) for each stream, the chance of an event by each time, and the mean count.

        `rough` lets a kind that must simulate use few draws.
        """

    def marker_quantiles(self, histories: Histories, times: Floats, levels: Floats) -> Floats:
        """(n, T, M, levels) of a measurement at each time, given no event by then."""
        raise NotImplementedError("Only the kinds with `about.forecasts` are asked this.")

    def markers_given(
        self, histories: Histories, parameters: Floats, request: FutureRequest, endings: Endings
    ) -> Floats:
        """(R, n, D, T, M) marker paths of twins whose events are given."""
        raise NotImplementedError("Only the kinds with `about.forecasts` are asked this.")

    def marker_fit(self, histories: Histories) -> dict[int, tuple[Floats, Floats, Floats]]:
        """By marker position, for each record: mean path, patient's path, standardised residual."""
        return {}
