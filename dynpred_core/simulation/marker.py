"""One noisy marker that drives the hazard, after the Gaussian copula paper's scenarios."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats
from dynpred_core.cohort.cohort import Cohort, Description
from dynpred_core.errors import DataError
from dynpred_core.simulation.linked_marker import LinkedMarker, LinkedMarkerDesign, Path, attended

OUTCOME = "death"
CURVED = Path(pace=2.0, settles=3.0)


@dataclass(frozen=True, kw_only=True)
class MarkerDesign(LinkedMarkerDesign):
    """m(t) = −3 + t − 0.8x + 0.5xt + b0 + b1·t, h(t) = 1.4·t^0.4·exp(γ0 + 0.5x + α·m(t))."""

    association: float = field(
        default=1.5, metadata={"help": "Log hazard ratio for one unit of the true marker."}
    )
    noise: float = field(default=0.6, metadata={"help": "The sd of the measurement error."})
    visit_rate: Literal["yearly"] | float = field(
        default=0.5, metadata={"help": 'Visits a year at random times, or "yearly" on the day.'}
    )
    missing: float = field(
        default=0.0,
        metadata={"help": "The share of later visits missed when x is 1; half that when x is 0."},
    )
    curved: bool = field(
        default=False, metadata={"help": "Paths move fast and then level off, not in a line."}
    )
    slope_link: float = field(
        default=0.0, metadata={"help": "Log hazard ratio for one unit a year of the true slope."}
    )
    censoring: float = field(
        default=15.0, metadata={"help": "Follow-up ends uniformly between 0 and this many years."}
    )

    def __post_init__(self) -> None:
        if not (abs(self.association) <= 3 and abs(self.slope_link) <= 3):
            raise DataError("The association and the slope link must lie between -3 and 3.")
        if not 0.01 <= self.noise <= 100:
            raise DataError("The noise must lie between 0.01 and 100.")
        if self.visit_rate != "yearly" and not 0 < self.visit_rate <= 12:
            raise DataError('The visit rate must be "yearly", or above 0 and at most 12 a year.')
        if not 0 <= self.missing <= 1:
            raise DataError("The share of missed visits must lie between 0 and 1.")
        if not 0 < self.censoring <= 30:
            raise DataError("The censoring limit must be above 0 and at most 30 years.")

    @property
    def process(self) -> LinkedMarker:
        path = CURVED if self.curved else Path()
        return LinkedMarker(
            name="marker",
            covariates=("x",),
            level=(-3.0, -0.8),
            rate=(1.0, 0.5),
            # The line through the paper's two pairs (α, γ0): (1.5, −6) and (0.5, −4).
            log_rate=(-3 - 2 * self.association, 0.5),
            covariance=np.array([[1.0, 0.5], [0.5, 1.0]]),
            noise=self.noise,
            shape=1.4,
            value_link=self.association,
            slope_link=self.slope_link,
            mean_path=path,
            own_path=path,
        )

    def draw(self, n: int, random: np.random.Generator) -> Cohort:
        x, end = random.integers(0, 2, n), self.censoring * (1 - random.random(n))
        schedule = attended(self._planned(n, random), self.missing * (1 + x) / 2, random)
        tables = self.process.draw(pd.DataFrame({"x": x}), end, schedule, random)
        described = Description("One marker (simulated)", {1: OUTCOME}, simulated=True)
        return Cohort.from_tables(*tables, description=described)

    def true_parameters(self) -> dict[tuple[str, str], float]:
        """As the joint model names them. It recovers them with `marker_covariates=["x"]`."""
        process = self.process
        truth = {
            (OUTCOME, "x"): process.log_rate[1],
            (OUTCOME, "marker"): self.association,
            (OUTCOME, "shape"): process.shape,
            ("marker", "intercept"): process.level[0],
            ("marker", "x"): process.level[1],
            ("marker", "residual sd"): self.noise,
        }
        if not self.curved:
            truth |= {("marker", "time"): process.rate[0], ("marker", "time × x"): process.rate[1]}
        return truth | ({(OUTCOME, "marker slope"): self.slope_link} if self.slope_link else {})

    def _planned(self, n: int, random: np.random.Generator) -> Floats:
        """(n, V) a visit at 0, and enough after it to outlast any follow-up."""
        if self.visit_rate == "yearly":
            return np.tile(np.arange(self.censoring), (n, 1))
        expected = self.visit_rate * self.censoring
        gaps = random.exponential(1 / self.visit_rate, (n, int(expected + 6 * expected**0.5) + 4))
        return np.pad(np.cumsum(gaps, axis=1), ((0, 0), (1, 0)))
