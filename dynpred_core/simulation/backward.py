"""The backward joint model run forwards: two causes, one numeric and one ordinal marker."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, softmax

from dynpred_core.arrays import Floats, Ints
from dynpred_core.cohort.cohort import Cohort, Description
from dynpred_core.errors import DataError
from dynpred_core.numerics.quadrature import unit_rule
from dynpred_core.simulation.designs import SimulationDesign

END = 10.0  # of follow-up, in years; later events act on the markers as if they fell here
SHAPE, SCALE = 1.3, 9.0
LOG_RATIOS = np.array([0.5, -0.4])
LOGIT = np.array([-0.5, -0.1, 0.5, 0.0])  # of transplant rather than death, on (1, T, x1, x2)
DECAY = 4.0
# Rows: the marker's intercept and slope, then those of the grade's latent score.
LINES = np.array([0.0, 0.05, -1.0, 0.05])
BY_NEARNESS = np.array([2.0, 0.6, 2.5, 0.5])
BY_COVARIATES = np.array([[0.3, -0.2], [0, 0], [0.2, 0.0], [0, 0]])
SDS = np.array([0.7, 0.12, 1.0, 0.15])
CORRELATIONS = np.array(
    [[1, 0.2, 0.4, 0.1], [0.2, 1, 0.1, 0.4], [0.4, 0.1, 1, 0.0], [0.1, 0.4, 0.0, 1]]
)
COVARIANCE = CORRELATIONS * np.outer(SDS, SDS)
GRADES = ("mild", "moderate", "severe")
CUTS = np.array([-np.inf, 0.0, 1.5, np.inf])


@dataclass(frozen=True, kw_only=True)
class BackwardDesign(SimulationDesign):
    noise: float = 0.4  # the sd of the numeric marker about its line
    visit_gap: float = 1.0  # the mean years between visits
    censoring: float = 25.0  # drop-out is uniform from 0 to this many years

    def __post_init__(self) -> None:
        if not all(0.05 <= each <= 1000 for each in (self.noise, self.visit_gap, self.censoring)):
            raise DataError("noise, visit_gap and censoring must each lie between 0.05 and 1000.")

    def draw(self, n: int, random: np.random.Generator) -> Cohort:
        x = np.column_stack([random.standard_normal(n), random.random(n) < 0.5])
        event_time = SCALE * (random.exponential(size=n) / np.exp(x @ LOG_RATIOS)) ** (1 / SHAPE)
        design = np.column_stack([np.ones(n), event_time, x])
        cause = 1 + (random.random(n) < expit(design @ LOGIT))
        time = np.minimum(event_time, np.minimum(self.censoring * (1 - random.random(n)), END))
        lines = LINES + x @ BY_COVARIATES.T + np.outer(_nearness(event_time), BY_NEARNESS)
        lines += random.multivariate_normal(np.zeros(4), COVARIANCE, n, method="cholesky")
        planned = np.arange(0, END / self.visit_gap)
        schedule = (planned + random.uniform(-0.3, 0.3, (n, len(planned))) * (planned > 0)) * (
            self.visit_gap
        )
        owner, visit = np.nonzero(schedule < time[:, None])
        when = schedule[owner, visit]
        marker, score = (lines[owner, ::2] + lines[owner, 1::2] * when[:, None]).T
        grade = np.searchsorted(CUTS, score + random.standard_normal(len(when))) - 1
        patients = {"id": np.arange(1, n + 1), "time": time, "status": cause * (time == event_time)}
        visits = {
            "id": owner + 1,
            "time": when,
            "marker": marker + self.noise * random.standard_normal(len(when)),
            "grade": pd.Categorical(np.array(GRADES)[grade], GRADES, ordered=True),
        }
        description = Description(
            title="Backward design (simulated)",
            causes={1: "death", 2: "transplant"},
            simulated=True,
        )
        table = pd.DataFrame(patients | {"x1": x[:, 0], "x2": x[:, 1]})
        return Cohort.from_tables(table, pd.DataFrame(visits), description=description)

    def true_risk(self, cohort: Cohort, rows: Ints, landmark: Floats, window: float) -> Floats:
        """By direct integration over the event time and a dense grid of the grade's line."""
        x = cohort.patients[["x1", "x2"]].to_numpy(dtype=float)[rows]
        marker, grade = (
            cohort.marker_records(name).until(rows, landmark) for name in cohort.markers
        )
        risks = np.empty(len(rows))
        for i, start in enumerate(landmark):
            times, log_prior, within = _event_nodes(start, start + window, x[i])
            means = LINES + BY_COVARIATES @ x[i] + np.outer(_nearness(times), BY_NEARNESS)
            seen, graded = marker.take(slice(i, i + 1)), grade.take(slice(i, i + 1))
            log_density, means, covariance = self._given_marker(means, seen.time, seen.value)
            chance = _grade_chance(means, covariance, graded.time, graded.value.astype(int))
            risks[i] = softmax(log_prior + log_density + np.log(chance)) @ within
        return risks

    def true_parameters(self) -> dict[tuple[str, str], float]:
        event, cause = "death or transplant", "transplant rather than death"
        rows = {
            event: {"x1": LOG_RATIOS[0], "x2": LOG_RATIOS[1]},
            cause: dict(zip(("intercept", "T", "x1", "x2"), LOGIT, strict=True)),
            "event time": {"kappa": DECAY},
            "random effects": {},
        }
        for k, name in ((0, "marker"), (2, "grade")):
            rows[name] = dict(zip(("intercept", "time"), LINES[k:], strict=False))
            rows[name] |= zip(("g(T)", "time × g(T)"), BY_NEARNESS[k:], strict=False)
            rows[name] |= zip(("x1", "x2"), BY_COVARIATES[k], strict=True)
            rows["random effects"] |= {f"sd({name} intercept)": SDS[k]}
            rows["random effects"] |= {f"sd({name} time)": SDS[k + 1]}
        rows["marker"]["residual sd"], rows["grade"]["cut below severe"] = self.noise, CUTS[2]
        return {(part, term): float(v) for part, row in rows.items() for term, v in row.items()}

    def _given_marker(
        self, means: Floats, time: Floats, values: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """For each row of `means`: log p(marker) plus a constant, and the grade line's normal."""
        design = np.column_stack([np.ones(len(time)), time])
        inverse = np.linalg.inv(
            design @ COVARIANCE[:2, :2] @ design.T + self.noise**2 * np.eye(len(time))
        )
        residuals, cross = values - means[:, :2] @ design.T, design @ COVARIANCE[:2, 2:]
        return (
            -np.vecdot(residuals @ inverse, residuals) / 2,
            means[:, 2:] + residuals @ inverse @ cross,
            COVARIANCE[2:, 2:] - cross.T @ inverse @ cross,
        )


def _nearness(event_time: Floats) -> Floats:
    return np.exp(-np.minimum(event_time, END) / DECAY)


def _event_nodes(start: float, stop: float, x: Floats) -> tuple[Floats, Floats, Floats]:
    """Event times past `start`, their log chances, and 1 for those that fall by `stop`.

    The nodes are Gauss-Legendre in the survival probability, on panels cut at `stop` and the end.
    """
    relative, (nodes, weights) = np.exp(x @ LOG_RATIOS), unit_rule(10)
    edges = np.sort([start, stop, max(END, start), np.inf])
    survival = np.exp(-relative * ((edges / SCALE) ** SHAPE - (start / SCALE) ** SHAPE))
    drops = np.maximum(-np.diff(survival), 1e-300)[:, None]
    spent = -np.log(survival[1:, None] + drops * nodes).ravel() / relative
    times = SCALE * (spent + (start / SCALE) ** SHAPE) ** (1 / SHAPE)
    return times, np.log(drops * weights).ravel(), (edges[1:] <= stop).repeat(len(nodes)) * 1.0


def _grade_chance(means: Floats, covariance: Floats, time: Floats, grades: Ints) -> Floats:
    """P(grades), up to a factor, under a normal line with each row of `means`."""
    root = np.linalg.cholesky(covariance)
    centres = np.linalg.solve(root, means.T)
    axes = [np.arange(each.min() - 6, each.max() + 6, 0.25) for each in centres]
    lines = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1) @ root.T
    scores = lines[..., :1] + lines[..., 1:] * time
    chance = (ndtr(CUTS[grades + 1] - scores) - ndtr(CUTS[grades] - scores)).prod(-1)
    first, second = (
        np.exp(-((axis - centre[:, None]) ** 2) / 2)
        for axis, centre in zip(axes, centres, strict=True)
    )
    return np.asarray(np.vecdot(first @ chance, second))
