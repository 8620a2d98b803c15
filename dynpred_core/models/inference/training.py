"""What a model remembers of its training cohort (totals, never rows), and a check on its fit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dynpred_core.arrays import Floats, weighted_quantile
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import FitError
from dynpred_core.models.design.encoding import Design, Sample

if TYPE_CHECKING:
    from dynpred_core.models.contract import Model

THIN_FOLLOW_UP = 20  # patients
# A log hazard ratio per standard deviation that is this large, and uncertain, has run away.
RUNAWAY = 7.0


@dataclass(frozen=True, kw_only=True)
class Training:
    title: str = ""
    simulated: bool = False
    layout: str = ""  # the JSON of the `Layout` that read the training files
    patients: int = 0
    events: int = 0
    weight: float = 0.0
    exposure: float = 0.0  # weighted follow-up, in the model's time
    thin_from: float = 0.0  # past this time, in the model's unit, few patients were still followed

    @classmethod
    def of(cls, sample: Sample) -> Self:
        described, weight = sample.cohort.description, float(sample.weights.sum())
        most = max(1 - THIN_FOLLOW_UP / len(sample), 0.5)
        return cls(
            title=described.title,
            simulated=described.simulated,
            layout=described.layout,
            patients=len(sample),
            events=int(sample.had_event.sum()),
            weight=weight,
            exposure=float(sample.weights @ sample.time),
            thin_from=float(weighted_quantile(sample.cohort.time, sample.weights, most)),
        )

    def is_of(self, cohort: Cohort, design: Design, weights: Floats | float = 1.0) -> bool:
        """Whether these are the very data of the fit, as work that refits needs."""
        time, events, weights = _followed(cohort, design, weights)
        given = (len(time), events, float(weights.sum()), float(weights @ time))
        return np.allclose(given, (self.patients, self.events, self.weight, self.exposure))

    def saw(self, cohort: Cohort, design: Design) -> bool:
        """Whether these are the training patients, even under other weights or outcomes."""
        time, events, _ = _followed(cohort, design, 1.0)
        if len(time) != self.patients:
            return False
        if self.weight == self.patients:
            return bool(np.isclose(time.sum(), self.exposure, 1e-9))
        # Weights change the exposure, but not the events or the longest follow-up.
        return bool(events == self.events and np.isclose(time.max(), 1))


def _followed(
    cohort: Cohort, design: Design, weights: Floats | float
) -> tuple[Floats, int, Floats]:
    """Times, count of events and weights of the patients whom a fit would count."""
    counted = cohort.time > 0
    time = cohort.time[counted] / design.scale_of(cohort)
    events = int((cohort.status[counted] > 0).sum())
    return time, events, np.broadcast_to(weights, len(cohort))[counted]


def check_estimates(model: "Model[Any]") -> None:
    """Refuse a fit in which a column separates those with the event from the rest."""
    terms = model.terms(model.parameters[None, : len(model.covariance)])
    for row, term in enumerate(terms):
        size = abs(term.value[0])
        vast = term.scale == "hazard" and not size * term.spread < RUNAWAY
        # Only a full likelihood's error can vouch for it: under separation a sandwich collapses.
        if vast and not (model.about.posterior and model.summary()["se"][row] < size / 2):
            raise no_finite_effect(term.term)


def no_finite_effect(term: str) -> FitError:
    return FitError(
        f"The effect of '{term}' has no finite estimate: it separates the patients with an event "
        "from the rest. Leave it out, merge its rare levels, or keep the default shrinkage."
    )
