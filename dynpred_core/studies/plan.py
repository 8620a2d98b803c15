"""What a study asks: a design, the scenarios to cross, the models and the landmarks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np

from dynpred_core import limits
from dynpred_core.errors import DataError
from dynpred_core.models.options import check_question
from dynpred_core.models.registry import Spec, model_class
from dynpred_core.settings import Settings
from dynpred_core.simulation.designs import SimulationDesign, design_class

TRUE_MODEL = "True model"
TRIALS = limits.Limit(100_000, "data sets in one study, over all its scenarios")
GRID = limits.Limit(200, "landmarks in a grid")


@dataclass(frozen=True, kw_only=True)
class Training(Settings):
    """The settings that every design has."""

    n: int = 400  # patients to train on
    grid: int | None = None  # how many landmarks the models that have a grid learn from

    def __post_init__(self) -> None:
        if self.n < 1 or (self.grid is not None and self.grid < 2):
            raise DataError("A scenario needs at least 1 patient, and a grid at least 2 landmarks.")
        limits.PATIENTS.check(self.n)
        GRID.check(self.grid or 0)


@dataclass(frozen=True)
class Scenario:
    label: str
    design: SimulationDesign
    training: Training


@dataclass(frozen=True, kw_only=True)
class Sizes(Settings):
    data_sets: int = 100  # for each scenario
    test_size: int = 400
    replicates: int = 0  # of each fit's bootstrap; 0 leaves the bands out
    large_cohort: int = 0  # patients in one further fit, which the bands are also held against
    seed: int = 0

    def __post_init__(self) -> None:
        if self.data_sets < 2 or self.test_size < 1 or min(self.large_cohort, self.seed) < 0:
            raise DataError("A study needs 2 data sets, 1 test patient and no negative number.")
        if self.replicates < 2 and (self.replicates or self.large_cohort):
            raise DataError("Bands, and a large cohort to hold them against, need 2 replicates.")
        limits.PATIENTS.check(max(self.test_size, self.large_cohort))
        limits.REPLICATES.check(self.replicates)


@dataclass(frozen=True)
class Study:
    """A setting with a list of values gives one scenario for each; several lists are crossed."""

    design: str
    models: Mapping[str, Spec]
    landmarks: tuple[float, ...]
    window: float | None = None
    horizon: float | None = None  # one end for every landmark, in place of `window`
    settings: Mapping[str, Any] = field(default_factory=dict)
    sizes: Sizes = field(default_factory=Sizes)

    def __post_init__(self) -> None:
        if (self.window is None) == (self.horizon is None):
            raise DataError("A study needs either a window or a horizon.")
        check_question(self.window, tuple(self.landmarks))
        if not min(self.windows.values()) > 0:
            raise DataError("The horizon must come after every landmark.")
        specs = self.models.values()
        if not specs or TRUE_MODEL in self.models or not all(isinstance(s, Spec) for s in specs):
            raise DataError(f"Give the models as Specs by name, none called '{TRUE_MODEL}'.")
        TRIALS.check(self.sizes.data_sets * len(self.scenarios))

    def changed(self, /, **changes: Any) -> Self:
        """This study with other sizes or settings: `changed(data_sets=20, n=[100, 400])`."""
        sizes = {name: changes.pop(name) for name in vars(self.sizes) if name in changes}
        return replace(
            self, sizes=Sizes.parse(vars(self.sizes) | sizes), settings={**self.settings, **changes}
        )

    @property
    def windows(self) -> dict[float, float]:
        """By landmark."""
        return {float(s): self.window or (self.horizon or 0) - s for s in self.landmarks}

    @cached_property
    def scenarios(self) -> list[Scenario]:
        design, common = design_class(self.design), vars(Training())
        known = [*common, *(each.name for each in fields(design))]
        if unknown := [name for name in self.settings if name not in known]:
            offered = ", ".join([*known, *vars(self.sizes)])
            raise DataError(f"This study has no setting '{unknown[0]}'. Choose from: {offered}.")
        values = {name: _values(name, given) for name, given in self.settings.items()}
        TRIALS.check(int(np.prod([len(each) for each in values.values()], dtype=float)))
        named = [name for name in values if len(values[name]) > 1] or list(values)
        scenarios = {}
        for combination in product(*values.values()):
            chosen = dict(zip(values, combination, strict=True))
            label = ", ".join(f"{name}={chosen[name]}" for name in named) or "defaults"
            training = Training.parse({name: chosen.pop(name) for name in common if name in chosen})
            scenarios[label] = Scenario(label, design.parse(chosen), training)
        return list(scenarios.values())

    def specs(self, scenario: Scenario) -> dict[str, Spec]:
        """The models, each with the window and the grid that it needs."""
        landmarks, window = tuple(self.windows), max(self.windows.values())
        specs = dict(self.models)
        if count := scenario.training.grid:
            grid = {"landmarks": np.linspace(0, max(landmarks), count)}
            specs |= {
                name: Spec(spec.kind, **vars(spec.options) | grid)
                for name, spec in specs.items()
                if model_class(spec.kind).about.has_grid
            }
        return {name: spec.aimed_at(landmarks, window, None) for name, spec in specs.items()}


def _values(name: str, given: Any) -> list[Any]:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values:
        raise DataError(f"The setting '{name}' needs at least one value.")
    return values
