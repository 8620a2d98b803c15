"""Cohorts that each have one trait of real records which a straight line misses."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, Ints
from dynpred_core.cohort.cohort import Cohort, Description
from dynpred_core.simulation.designs import SimulationDesign, two_levels

Trait = Literal["u_shape", "crossing", "skewed", "untested", "interaction", "many_covariates"]

TITLES: dict[Trait, str] = {
    "u_shape": "Low and high potassium both harm",
    "crossing": "Surgery harms early and helps later",
    "skewed": "A skewed test with zeros",
    "untested": "Too ill for the walk test",
    "interaction": "A drug that helps only some",
    "many_covariates": "Thirty covariates, few of which matter",
}
YEARS = 8
EARLY = 1.0  # the years in which surgery harms
RATE = 0.06
POTASSIUM, POTASSIUM_SD, NOISE = 4.3, 0.5, 0.4  # the noise is in sds of the true level
TESTS = tuple(f"test_{number:02}" for number in range(1, 29))
TEST_EFFECTS = (0.4, -0.3, 0.2)


@dataclass(frozen=True, kw_only=True)
class TraitsDesign(SimulationDesign):
    """h(t) = 0.06·exp(0.03·(age − 65) + 0.2·male + 0.3·m + the trait's term).

    m is a standard normal level of potassium, measured with noise about once a year.
    """

    trait: Trait = field(default="u_shape", metadata={"help": "What a straight line would miss."})

    def draw(self, n: int, random: np.random.Generator) -> Cohort:
        patients = pd.DataFrame(
            {
                "id": np.arange(1, n + 1),
                "age": random.normal(65, 10, n).round(),
                "sex": two_levels(random.random(n) < 0.5, "female", "male"),
                **self._trait_columns(n, random),
            }
        )
        level = random.standard_normal((n, 1))
        early, late = (each[:, 0] for each in self._hazards(patients, level))
        exposure = random.exponential(size=n)
        death = np.minimum(exposure / early, EARLY) + np.maximum(exposure - early * EARLY, 0) / late
        end = np.minimum(random.uniform(2, 1.5 * YEARS, n), YEARS)
        patients = patients.assign(time=np.minimum(death, end), status=(death <= end) * 1)
        times = np.arange(YEARS) + random.uniform(-0.3, 0.3, (n, YEARS)) * (np.arange(YEARS) > 0)
        values = POTASSIUM + POTASSIUM_SD * (level + NOISE * random.standard_normal((n, YEARS)))
        who, visit = np.nonzero(times < patients[["time"]].to_numpy())
        visits = {"id": who + 1, "time": times[who, visit], "potassium": values[who, visit]}
        described = Description(f"{TITLES[self.trait]} (simulated)", {1: "death"}, simulated=True)
        return Cohort.from_tables(patients, pd.DataFrame(visits), description=described)

    def true_risk(self, cohort: Cohort, rows: Ints, landmark: Floats, window: float) -> Floats:
        known = cohort.marker_records("potassium").until(rows, landmark)
        precision = 1 + known.counts / NOISE**2
        mean = known.total((known.value - POTASSIUM) / POTASSIUM_SD) / NOISE**2 / precision
        nodes = np.linspace(-6, 6, 49)
        levels = mean[:, None] + nodes / np.sqrt(precision)[:, None]
        early, late = self._hazards(cohort.patients.iloc[rows], levels)

        def survival(time: Floats) -> Floats:
            spent = np.minimum(time, EARLY)[:, None]
            return np.asarray(
                np.exp(-early * spent - late * (time[:, None] - spent) - nodes**2 / 2)
            )

        return np.asarray(1 - survival(landmark + window).sum(1) / survival(landmark).sum(1))

    def _trait_columns(self, n: int, random: np.random.Generator) -> dict[str, object]:
        def chance(share: float) -> pd.Categorical:
            return two_levels(random.random(n) < share, "no", "yes")

        match self.trait:
            case "crossing":
                return {"surgery": chance(0.5)}
            case "skewed":
                return {"crp": random.lognormal(1.5, 1.5, n).round(1) * (random.random(n) > 0.1)}
            case "untested":
                metres = random.normal(400, 80, n).round()
                return {"walk": np.where(random.random(n) < 0.2, np.nan, metres)}
            case "interaction":
                return {"drug": chance(0.5), "diabetes": chance(0.4)}
            case "many_covariates":
                return dict(zip(TESTS, random.standard_normal((len(TESTS), n)), strict=True))
        return {}

    def _hazards(self, patients: pd.DataFrame, levels: Floats) -> tuple[Floats, Floats]:
        """In the first year and after it, at each of the patients' levels (n, G)."""

        def number(name: str) -> Floats:
            return patients[[name]].to_numpy(float)

        def has(name: str, level: str = "yes") -> Floats:
            return (patients[[name]] == level).to_numpy(float)

        log_ratio = 0.03 * (number("age") - 65) + 0.2 * has("sex", "male") + 0.3 * levels
        match self.trait:
            case "crossing":
                hazard = RATE * np.exp(log_ratio)
                return hazard * 4 ** has("surgery"), hazard * 2 * 0.25 ** has("surgery")
            case "u_shape":
                log_ratio += 1.6 * np.sqrt(1 + levels**2) - 2.2 - 0.3 * levels
            case "skewed":
                log_ratio += 0.5 * np.log1p(number("crp")) - 0.9
            case "untested":
                log_ratio += np.nan_to_num((400 - number("walk")) / 300, nan=1.1)
            case "interaction":
                log_ratio += has("drug") * (1.6 * has("diabetes") - 0.8)
            case "many_covariates":
                log_ratio += sum(b * number(x) for x, b in zip(TESTS, TEST_EFFECTS, strict=False))
        hazard = RATE * np.exp(log_ratio)
        return hazard, hazard
