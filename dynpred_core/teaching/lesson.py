"""What a lesson is, and the pieces that lessons share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dynpred_core.charts.theme import kind_colour
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.wording import sentence
from dynpred_core.models.contract import AnyModel
from dynpred_core.simulation.designs import SimulationDesign
from dynpred_core.studies.trial import Exam


@dataclass(frozen=True)
class Control:
    """A slider over numbers, or a choice among words."""

    name: str
    label: str
    values: tuple[float, ...] | tuple[str, ...]
    default: float | str
    help: str = ""


@dataclass(frozen=True, eq=False)
class Answer:
    takeaway: str  # computed from the run, whichever way it came out
    detail: str
    numbers: pd.DataFrame  # what the chart draws
    figure: go.Figure
    caption: str
    cohort: Cohort  # the one that the models learnt from
    window: float


@dataclass(frozen=True)
class Lesson:
    title: str
    question: str
    idea: str  # how the run is set up, and what to try; it claims no result
    controls: tuple[Control, ...]
    run: Callable[..., Answer]  # takes a seed, then each control by name

    def answer(self, seed: int = 1, **chosen: Any) -> Answer:
        found = self.run(seed, **{each.name: each.default for each in self.controls} | chosen)
        if not found.cohort.description.simulated:
            return found
        described = replace(found.cohort.description, title=f"{self.title} (simulated)")
        return replace(found, cohort=replace(found.cohort, description=described))


def patients(values: tuple[int, ...], default: int) -> Control:
    return Control("n", "Patients to learn from", values, default)


def draw(design: SimulationDesign, n: int, seed: int, number: int = 0) -> Cohort:
    """Cohort 0 is for learning; the others hold new patients."""
    return design.draw(n, np.random.default_rng([seed, number]))


def colours(models: Mapping[str, AnyModel]) -> dict[str, str]:
    return {name: kind_colour(model.about.kind) for name, model in models.items()}


def risks_beside_truth(exam: Exam, models: Mapping[str, AnyModel]) -> pd.DataFrame:
    return pd.DataFrame({"True risk": exam.truth} | {n: exam.risks(m) for n, m in models.items()})


def misses(risks: pd.DataFrame) -> "pd.Series[float]":
    """Each model's mean distance from the true risk, in percentage points as they are shown."""
    return (100 * risks.iloc[:, 1:].sub(risks.iloc[:, 0], axis=0).abs().mean()).round(1)


def comparison(first: str, second: str, missed: "pd.Series[float]") -> str:
    """Which of two models came closer. `first` and `second` name them in the order of `missed`."""
    (near, closer), (far, further) = sorted(zip(missed, (first, second), strict=True))
    if far - near < max(0.5, near / 10):
        text = f"{first} and {second} do about as well: they miss the true risk by"
        text += " {:.1f} and {:.1f} points on average.".format(*missed)
    else:
        text = f"{closer} comes closer: it misses the true risk by {near:.1f} points on average, "
        text += f"against {far:.1f} for {further}."
    return sentence(text)
