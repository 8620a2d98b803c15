"""Simulated futures as arrays: what a kind is asked for, and what it gives back."""

from dataclasses import dataclass

import numpy as np

from dynpred_core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class FutureRequest:
    """On the model's own scales. Axes: R parameter vectors, n histories, D draws, T times."""

    times: Floats  # (n, T) sorted, none before the landmark
    draws: int  # D, for each parameter vector and history
    random: np.random.Generator
    noise: bool  # whether markers carry measurement error
    covariates: Floats  # (n, T, p) as they will stand at each time
    varying: Floats  # (n, T, V) likewise


@dataclass(frozen=True, eq=False)
class Futures:
    """The contract caps the event times and blanks the markers that follow them."""

    event_time: Floats  # (R, n, D); any time past the model's reach, or inf, means event-free
    cause: Ints  # (R, n, D) 1 + the position in `design.causes`; 1 if causes are not separated
    markers: Floats | None = None  # (R, n, D, T, M) standardised
    events: Ints | None = None  # (R, n, D, T) recurrent events since the landmark
