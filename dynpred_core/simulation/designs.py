"""The table of simulation designs, and what each one gives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dynpred_core import limits
from dynpred_core.arrays import Floats, Ints
from dynpred_core.cohort.cohort import Cohort, as_times, landmark_rows
from dynpred_core.errors import DataError
from dynpred_core.settings import Settings

DESIGNS = {
    "recurrent": "recurrent:RecurrentDesign",
    "marker": "marker:MarkerDesign",
    "backward": "backward:BackwardDesign",
    "landmark": "landmark:LandmarkDesign",
    "traits": "traits:TraitsDesign",
}


@dataclass(frozen=True, kw_only=True)
class SimulationDesign(Settings, ABC):
    """A way to generate patients. Its fields are the settings of a scenario."""

    @abstractmethod
    def draw(self, n: int, random: np.random.Generator) -> Cohort:
        """A cohort whose description says that it is simulated."""

    @abstractmethod
    def true_risk(self, cohort: Cohort, rows: Ints, landmark: Floats, window: float) -> Floats:
        """The generating model's risk of any event, given each observed history alone."""

    def true_parameters(self) -> dict[tuple[str, str], float]:
        """By (part, term), as the summary of the matching kind names them."""
        return {}


@dataclass(frozen=True, eq=False)
class SimulatedCohort:
    cohort: Cohort
    design: SimulationDesign

    def true_risk(self, landmark: float, window: float) -> "pd.Series[float]":
        """By id, for everyone event-free at the landmark."""
        rows, landmarks = landmark_rows(self.cohort, landmark)
        length = float(as_times(window, "The window")[0])
        risk = self.design.true_risk(self.cohort, rows, landmarks, length)
        return pd.Series(risk, pd.Index(self.cohort.ids[rows], name="id"), name="risk")


def two_levels(chosen: ArrayLike, no: str, yes: str) -> pd.Categorical:
    return pd.Categorical(np.where(chosen, yes, no), [no, yes])


def design_class(name: str) -> type[SimulationDesign]:
    if name not in DESIGNS:
        raise DataError(f"There is no design '{name}'. Choose from: {', '.join(DESIGNS)}.")
    found: type[SimulationDesign] = resolve_name(f"dynpred_core.simulation.{DESIGNS[name]}")
    return found


def simulate_cohort(design: str, n: int = 400, seed: int = 0, **settings: Any) -> SimulatedCohort:
    """A simulated cohort, with the true risk of each of its patients."""
    if n < 1 or seed < 0:
        raise DataError("A simulated cohort needs at least 1 patient, and a seed of zero or more.")
    limits.PATIENTS.check(n)
    chosen = design_class(design).parse(settings)
    return SimulatedCohort(chosen.draw(n, np.random.default_rng(seed)), chosen)
