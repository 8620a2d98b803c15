"""The simulation design of the recurrent-events paper: gaps and death joined by a copula."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dynpred_core import limits
from dynpred_core.arrays import Floats, Ints, chunks
from dynpred_core.cohort.cohort import Cohort, Description
from dynpred_core.cohort.history import Histories
from dynpred_core.errors import DataError
from dynpred_core.models.kinds.recurrent.prediction import death_risk
from dynpred_core.models.kinds.recurrent.process import (
    FAMILIES,
    Exposure,
    FamilyName,
    Lives,
    Process,
)
from dynpred_core.numerics.baselines import Baseline
from dynpred_core.numerics.copulas.frank import THETA_A_UNIT
from dynpred_core.simulation.designs import SimulationDesign

COVARIATES = ("x1", "x2")
DEATH_LOG_RATE, DEATH_EFFECTS = 0.5, np.array([1.0, 1.0])
EVENT_LOG_RATE, EVENT_EFFECTS = 1.0, np.array([2.0, 2.0])
DEFAULT_THETA = {"clayton": 1.0, "frank": 3.3, "gaussian": 0.5}  # Kendall's τ is 1/3 in each
# The true risk is integrated more finely than a fit's.
TRUE_FINENESS, TRUE_STATES = 1.5, 11
HISTORIES_A_CALL = 20_000


@dataclass(frozen=True, kw_only=True)
class RecurrentDesign(SimulationDesign):
    family: FamilyName = field(default="clayton", metadata={"help": "The true copula."})
    theta: float | None = field(
        default=None,
        metadata={"help": "The copula's θ; 0 gives frailty alone. Empty gives Kendall's τ = 1/3."},
    )
    rho: float | None = field(
        default=None,
        metadata={"help": "How θ's changes persist from gap to gap. Empty keeps θ constant."},
    )
    innovation_variance: float = field(
        default=0.1, metadata={"help": "How much θ changes at each gap, if ρ is given."}
    )
    frailty_variance: float = field(
        default=0.5, metadata={"help": "How much patients with the same covariates differ."}
    )
    psi: float = field(default=1.0, metadata={"help": "How strongly the frailty acts on death."})
    censoring: float = field(
        default=1.0, metadata={"help": "Follow-up ends at a uniform time between 0 and this."}
    )

    def __post_init__(self) -> None:
        least, most = {"clayton": (0, 8), "frank": (-18, 18), "gaussian": (-0.95, 0.95)}[
            self.family
        ]
        for name, value, low, high in (
            ("theta", self._theta, least, most),
            ("rho", self.rho or 0, -0.999, 0.999),
            ("innovation_variance", self.innovation_variance, 1e-6, 1),
            ("frailty_variance", self.frailty_variance, 1e-6, 4),
            ("psi", self.psi, -4, 4),
            ("censoring", self.censoring, 1e-3, 1e3),
        ):
            if not low <= value <= high:
                raise DataError(f"{name} must lie between {low:g} and {high:g} in this design.")

    def draw(self, n: int, random: np.random.Generator) -> Cohort:
        x = np.column_stack([random.normal(size=n), random.integers(0, 2, n)])
        frailty = random.normal(0, np.sqrt(self.frailty_variance), n)
        a = random.exponential(size=n)
        death = a / np.exp(DEATH_LOG_RATE + x @ DEATH_EFFECTS + self.psi * frailty)
        end = np.minimum(death, random.uniform(0, self.censoring, n))
        rate = np.exp(EVENT_LOG_RATE + x @ EVENT_EFFECTS + frailty)
        family, rho = FAMILIES[self.family], self.rho or 0.0
        gamma = random.normal(0, self._gamma_sd, n)

        def next_gap(rows: Ints, start: Floats) -> Floats:
            b: Floats = random.exponential(size=len(rows))
            if self._theta:
                theta = family.shifted(self._free[0], gamma[rows])[0]
                b = family.inverse_conditional(a[rows], b, theta)
            innovation = random.normal(0, self._gamma_sd * np.sqrt(1 - rho**2), len(rows))
            gamma[rows] = rho * gamma[rows] + innovation
            return np.asarray(b / rate[rows])

        events, end = recurrent_events(end, next_gap)
        patients = pd.DataFrame(
            {"id": np.arange(1, n + 1), "time": end, "status": 1 * (end == death)}
        )
        description = Description(
            title="Recurrent events (simulated)", causes={1: "death"}, simulated=True
        )
        patients[list(COVARIATES)] = x
        return Cohort.from_tables(patients, None, events, "years", description)

    def true_risk(self, cohort: Cohort, rows: Ints, landmark: Floats, window: float) -> Floats:
        constant, columns = Baseline("constant", np.array([0.0, 1.0])), np.arange(len(COVARIATES))
        process = Process(
            death_baseline=constant,
            gap_baseline=constant,
            death_columns=columns,
            gap_columns=columns,
            psi=self.psi,
            family=self.family if self._theta else None,
            states=1 if self.rho is None else TRUE_STATES,
            fineness=TRUE_FINENESS,
        )
        truth: dict[str, Floats | float] = {
            "death_baseline": DEATH_LOG_RATE,
            "death_effects": DEATH_EFFECTS,
            "gap_baseline": EVENT_LOG_RATE,
            "gap_effects": EVENT_EFFECTS,
            "log_variance": np.log(self.frailty_variance),
        }
        parameters = process.blocks.join(truth | ({"copula": self._free} if self._theta else {}))
        x, events = cohort.patients[list(COVARIATES)].to_numpy(), cohort.event_records()
        histories = Histories(
            landmark, 0 * landmark, x[rows], x[rows], (), (events.until(rows, landmark),)
        )
        risk = np.empty(len(rows))
        for part in chunks(len(rows), HISTORIES_A_CALL):
            lives = Lives(Exposure(process, histories.take(part)), parameters[None])
            risk[part] = death_risk(lives, landmark[part, None] + window).ravel()
        return np.minimum(risk, 1)  # weights sum to 1 only to the last digit

    def true_parameters(self) -> dict[tuple[str, str], float]:
        truth = {("frailty", "variance"): self.frailty_variance, ("frailty", "psi"): self.psi}
        for part, log_rate, effects in (
            ("death", DEATH_LOG_RATE, DEATH_EFFECTS),
            ("recurrent event", EVENT_LOG_RATE, EVENT_EFFECTS),
        ):
            truth |= {(part, name): float(x) for name, x in zip(COVARIATES, effects, strict=True)}
            # A constant hazard, as the constant and the Weibull baselines each describe it.
            truth |= {
                (part, "log rate"): log_rate,
                (part, "log scale"): -log_rate,
                (part, "shape"): 1,
            }
        if self._theta:
            tau = float(FAMILIES[self.family].kendall_tau(np.array(self._theta)))
            truth |= {("dependence", "theta"): self._theta, ("dependence", "tau"): tau}
        if self._theta and self.rho is not None:
            truth["dependence", "rho"] = self.rho
            truth["dependence", "innovation variance"] = self.innovation_variance
        return truth

    @property
    def _theta(self) -> float:
        return DEFAULT_THETA[self.family] if self.theta is None else self.theta

    @property
    def _gamma_sd(self) -> float:
        return 0.0 if self.rho is None else (self.innovation_variance / (1 - self.rho**2)) ** 0.5

    @property
    def _free(self) -> Floats:
        """The copula's working parameters."""
        inverse: dict[str, Callable[[float], float]] = {
            "clayton": np.log,
            "frank": lambda theta: theta / THETA_A_UNIT,
            "gaussian": np.arctanh,
        }
        varying = [] if self.rho is None else [np.log(self._gamma_sd), np.arctanh(self.rho)]
        return np.array([inverse[self.family](self._theta), *varying])


def recurrent_events(
    end: Floats, next_gap: Callable[[Ints, Floats], Floats]
) -> tuple[pd.DataFrame, Floats]:
    """The events of patients 1, 2, … up to their `end`, and the ends of their follow-up.

    `next_gap(rows, start)` draws the gaps that begin at `start`. Follow-up stops at the last
    event that a cohort can hold, which biases nothing: it depends only on what was seen.
    """
    rows: Ints = np.arange(len(end))
    ids: list[Ints] = []
    time, times = np.zeros(len(end)), []
    while len(rows) and len(ids) < limits.EVENTS_A_PATIENT.most:
        time = time + next_gap(rows, time)
        seen = time < end[rows]
        rows, time = rows[seen], time[seen]
        ids.append(rows + 1)
        times.append(time)
    followed = end.copy()
    followed[rows] = time
    return pd.DataFrame({"id": np.concatenate(ids), "time": np.concatenate(times)}), followed
