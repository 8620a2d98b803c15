"""A marker that drives a hazard: the generator and the true risk behind the marker designs.

    m(t) = level(x) + rate(x)·g(t) + b0 + b1·k(t),   b ~ N(0, covariance)
    y(t) = m(t) + noise
    h(t) = shape·t^(shape − 1)·exp(log_rate(x) + value_link·m(t) + slope_link·m′(t))

level, rate and log_rate are linear in (1, x); g and k are the mean's and the patient's own paths.
"""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, Ints, chunks
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.history import Records
from dynpred_core.numerics.quadrature import normal_rule, normalised, unit_rule
from dynpred_core.simulation.designs import SimulationDesign

TIME_NODES = 24
HALVINGS = 30
LEVEL_NODES = 15
# Survival is nearly a step in b1, which an even grid resolves and a Gaussian rule does not.
RATE_GRID = np.linspace(-7, 7, 141)


@dataclass(frozen=True)
class Path:
    """Starts at 0 with slope `pace`. It is straight, or levels off with time constant `settles`."""

    pace: float = 1.0
    settles: float | None = None

    def at(self, time: Floats) -> Floats:
        if self.settles is None:
            return self.pace * time
        return np.asarray(-self.pace * self.settles * np.expm1(-time / self.settles))

    def slope(self, time: Floats) -> Floats | float:
        return self.pace if self.settles is None else self.pace * np.exp(-time / self.settles)


@dataclass(frozen=True, eq=False, kw_only=True)
class LinkedMarker:
    name: str
    covariates: tuple[str, ...]
    level: tuple[float, ...]  # these three: an intercept, then one effect for each covariate
    rate: tuple[float, ...]
    log_rate: tuple[float, ...]
    covariance: Floats  # (2, 2)
    noise: float
    shape: float
    value_link: float
    slope_link: float = 0.0
    mean_path: Path = Path()
    own_path: Path = Path()

    def draw(
        self, baseline: pd.DataFrame, end: Floats, schedule: Records, random: np.random.Generator
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Tables of patients, followed until `end` (n,), and of the visits that they lived to."""
        x, count = self._design(baseline), len(baseline)
        own = random.standard_normal((count, 2)) @ np.linalg.cholesky(self.covariance).T
        exponential_draw, time = random.exponential(size=count), np.empty(count)
        for rows in chunks(count, 2000):
            time[rows] = self._event_time(x[rows], own[rows], exponential_draw[rows], end[rows])
        ids, kept = np.arange(1, count + 1), schedule.time < time[schedule.owner]
        owner, visit = schedule.owner[kept], schedule.time[kept]
        values = self._mean(x[owner], visit) + (own[owner] * self._loadings(visit)).sum(1)
        values += random.normal(0, self.noise, len(visit))
        outcome = pd.DataFrame({"id": ids, "time": time, "status": (time < end) * 1})
        visits = pd.DataFrame({"id": ids[owner], "time": visit, self.name: values})
        return outcome.join(baseline), visits

    def risk(
        self, baseline: pd.DataFrame, known: Records, landmark: Floats, window: float
    ) -> Floats:
        """1 − E[S(landmark + window | b)] / E[S(landmark | b)] over b given the known values."""
        x, loadings = self._design(baseline), self._loadings(known.time) / self.noise
        residuals = (known.value - self._mean(x[known.owner], known.time)) / self.noise
        evidence = known.total(loadings[:, :, None] * loadings[:, None])
        spread = np.linalg.inv(np.linalg.inv(self.covariance) + evidence)
        centre = (spread @ known.total(loadings * residuals[:, None])[..., None])[..., 0]
        risk = np.empty(len(x))
        for rows in chunks(len(x), 25):
            risk[rows] = self._averaged(x[rows], centre[rows], spread[rows], landmark[rows], window)
        return risk

    def _averaged(
        self, x: Floats, centre: Floats, spread: Floats, landmark: Floats, window: float
    ) -> Floats:
        """Axes: patients, nodes for b1, nodes for b0 given b1."""
        nodes, weights = normal_rule(LEVEL_NODES)
        rate_sd = np.sqrt(spread[:, 1, 1:])
        tilt = spread[:, 0, 1:] / rate_sd
        rates = centre[:, 1:] + rate_sd * RATE_GRID
        scatter = np.sqrt(spread[:, 0, :1] - tilt**2) * nodes
        levels = (centre[:, :1] + tilt * RATE_GRID)[..., None] + scatter[:, None]
        frailty = np.exp(self.value_link * levels)
        before = frailty * self._hazard(x, rates, 0 * landmark, landmark)[..., None]
        during = frailty * self._hazard(x, rates, landmark, landmark + window)[..., None]
        log_weights = np.log(weights) - RATE_GRID[:, None] ** 2 / 2 - before
        posterior, _ = normalised(log_weights.reshape(len(x), -1))
        risk = -(posterior * np.expm1(-during).reshape(len(x), -1)).sum(1)
        return np.asarray(np.minimum(risk, 1.0))  # the weights may sum to a last digit over 1

    def _event_time(self, x: Floats, own: Floats, exponential_draw: Floats, end: Floats) -> Floats:
        """Where the cumulative hazard reaches the draw, by bisection; `end` if it never does."""
        needed, time = exponential_draw * np.exp(-self.value_link * own[:, 0]), end.copy()
        falls = self._hazard(x, own[:, 1:], 0 * end, end)[:, 0] > needed
        x, rates, needed, step = x[falls], own[falls, 1:], needed[falls], end[falls] / 2
        guess = step
        for _ in range(HALVINGS):
            step = step / 2
            guess = guess + step * np.sign(needed - self._hazard(x, rates, 0 * step, guess)[:, 0])
        time[falls] = guess
        return time

    def _hazard(self, x: Floats, rates: Floats, start: Floats, stop: Floats) -> Floats:
        """(n, B) the cumulative hazard from `start` to `stop`, at b0 = 0 and b1 = `rates`."""
        nodes, weights = unit_rule(TIME_NODES)
        length = (stop - start)[:, None]
        time = start[:, None] + length * nodes**2  # squared nodes smooth the Weibull's cusp at 0
        weights = 2 * length * nodes * weights * self.shape * time ** (self.shape - 1)
        fixed = x @ self.log_rate + self.value_link * (x @ self.level)
        mean = fixed[:, None] + (x @ self.rate)[:, None] * self._linked(self.mean_path, time)
        log_risk = mean[:, None] + rates[..., None] * self._linked(self.own_path, time)[:, None]
        return np.asarray((np.exp(np.minimum(log_risk, 300)) @ weights[..., None])[..., 0])

    def _linked(self, path: Path, time: Floats) -> Floats:
        return self.value_link * path.at(time) + self.slope_link * path.slope(time)

    def _mean(self, x: Floats, time: Floats) -> Floats:
        return np.asarray(x @ self.level + (x @ self.rate) * self.mean_path.at(time))

    def _loadings(self, time: Floats) -> Floats:
        return np.column_stack([np.ones_like(time), self.own_path.at(time)])

    def _design(self, baseline: pd.DataFrame) -> Floats:
        return np.column_stack([np.ones(len(baseline)), baseline[list(self.covariates)]])


@dataclass(frozen=True, kw_only=True)
class LinkedMarkerDesign(SimulationDesign):
    @property
    @abstractmethod
    def process(self) -> LinkedMarker: ...

    def true_risk(self, cohort: Cohort, rows: Ints, landmark: Floats, window: float) -> Floats:
        known = cohort.marker_records(self.process.name).until(rows, landmark)
        return self.process.risk(cohort.patients.iloc[rows], known, landmark, window)


def attended(planned: Floats, missing: Floats | float, random: np.random.Generator) -> Records:
    """The visits kept of those planned (n, V). Each but the first is missed by chance `missing`."""
    kept = random.random(planned.shape) >= np.reshape(missing, (-1, 1))
    kept[:, 0] = True
    return Records(kept.sum(1), planned[kept], np.zeros(kept.sum()))
