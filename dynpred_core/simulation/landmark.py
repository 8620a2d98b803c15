"""Two covariates and a marker measured ten times, after the landmark frailty paper's design."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd

from dynpred_core.cohort.cohort import Cohort, Description
from dynpred_core.cohort.history import Records
from dynpred_core.errors import DataError
from dynpred_core.numerics.quadrature import normal_rule
from dynpred_core.simulation.linked_marker import LinkedMarker, LinkedMarkerDesign, attended

OUTCOME = "death"
YEARS = 10.0


@dataclass(frozen=True, kw_only=True)
class LandmarkDesign(LinkedMarkerDesign):
    """m(t) = 0.75t + b0 + b1·t, h(t) = λ·1.1·t^0.1·exp(0.5·x1 + 1.5·x2 + 0.4·m(t)).

    Everyone is followed for ten years, and λ gives the wanted share of events.
    """

    failure: float = field(
        default=0.5, metadata={"help": "The share of patients who have the event in ten years."}
    )
    missing: float = field(default=0.0, metadata={"help": "The share of later visits missed."})

    def __post_init__(self) -> None:
        if not 0.01 <= self.failure <= 0.99:
            raise DataError("The share of patients with the event must lie between 0.01 and 0.99.")
        if not 0 <= self.missing <= 1:
            raise DataError("The share of missed visits must lie between 0 and 1.")

    @property
    def process(self) -> LinkedMarker:
        return _process(_log_rate_for(self.failure))

    def draw(self, n: int, random: np.random.Generator) -> Cohort:
        baseline = pd.DataFrame({"x1": random.integers(0, 2, n), "x2": random.standard_normal(n)})
        schedule = attended(np.tile(np.arange(YEARS), (n, 1)), self.missing, random)
        tables = self.process.draw(baseline, np.full(n, YEARS), schedule, random)
        described = Description("Yearly marker (simulated)", {1: OUTCOME}, simulated=True)
        return Cohort.from_tables(*tables, description=described)

    def true_parameters(self) -> dict[tuple[str, str], float]:
        """The two covariate effects, whose recovery by landmark models the paper studies."""
        process = self.process
        names = [(OUTCOME, name) for name in process.covariates]
        return dict(zip(names, process.log_rate[1:], strict=True))


def _process(log_rate: float) -> LinkedMarker:
    return LinkedMarker(
        name="marker",
        covariates=("x1", "x2"),
        level=(0.0, 0.0, 0.0),
        rate=(0.75, 0.0, 0.0),
        log_rate=(log_rate, 0.5, 1.5),
        covariance=np.array([[2.0, 0.2], [0.2, 1.0]]),
        noise=1.0,
        shape=1.1,
        value_link=0.4,
    )


@cache
def _log_rate_for(failure: float) -> float:
    from scipy.optimize import brentq  # slow to import

    nodes, weights = normal_rule(12)
    people = pd.DataFrame({"x1": np.repeat([0, 1], len(nodes)), "x2": np.tile(nodes, 2)})
    unmeasured = Records(np.zeros(len(people), dtype=np.int64), np.empty(0), np.empty(0))

    def excess(log_rate: float) -> float:
        risk = _process(log_rate).risk(people, unmeasured, np.zeros(len(people)), YEARS)
        return float(np.tile(weights, 2) @ risk / 2 - failure)

    return float(brentq(excess, -20, 6, xtol=1e-4))
