"""A model's whole equation as tables and steps, from which a reader can recompute its risks."""

from collections.abc import Callable
from typing import Any

from dynpred_core.models.contract import AnyModel
from dynpred_core.reports.equations.additive import additive_equation
from dynpred_core.reports.equations.parts import Equation, Example
from dynpred_core.reports.equations.proportional import proportional_equation

WRITERS: dict[str, Callable[[Any, Example], Equation]] = {
    "cox": proportional_equation,
    "landmark": proportional_equation,
    "additive": additive_equation,
}


def equation_of(model: AnyModel, example: Example) -> Equation | None:
    writer = WRITERS.get(model.about.kind)
    return writer(model, example) if writer else None
