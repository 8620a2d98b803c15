"""Simulated cohorts for the benchmarks. They follow none of the models exactly."""

from pathlib import Path

import numpy as np
import pandas as pd

import dynpred_core as dp

Tables = tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]


def registry(
    n: int, seed: int, covariates: int = 30, markers: int = 5, visits: int = 16, causes: int = 2
) -> Tables:
    """Many covariates, visits and events, competing causes, and a last marker that is ordinal."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, covariates))
    x[:, 1::3] = x[:, 1::3] > 0.4
    level, drift = random.normal(size=(2, n, markers))
    frailty = random.normal(0, 0.5, n)
    hazard = 0.6 * level[:, 0] + 0.5 * drift[:, 0] + 0.3 * level[:, -1] + frailty
    hazard += x @ (0.4 / (1 + np.arange(covariates)))
    event_time = 12 * random.weibull(1.3, n) * np.exp(-hazard / 1.3)
    time = np.minimum(event_time, random.uniform(3, 10, n))
    cause = 1 + (causes > 1) * (random.random(n) < 0.3)
    patients = pd.DataFrame(
        {"id": np.arange(1, n + 1), "time": time, "status": cause * (time == event_time)}
    )
    patients = patients.join(pd.DataFrame(x).add_prefix("x"))

    owner = np.repeat(np.arange(n), visits)
    when = (np.arange(visits) * 8 / visits * random.uniform(0.95, 1.05, (n, visits))).ravel()
    values = level[owner] + 0.15 * drift[owner] * when[:, None]
    values += random.normal(0, 0.5, values.shape)
    seen = pd.DataFrame(values).add_prefix("m").assign(m0=np.exp(values[:, 0] / 2))
    if markers > 1:
        grades = pd.cut(values[:, -1], [-np.inf, -0.5, 0.5, 1.5, np.inf], labels=[*"ABCD"])
        seen[f"m{markers - 1}"] = grades
        seen["m0"] = seen["m0"].mask(random.random(len(seen)) < 0.05)
    seen = pd.DataFrame({"id": owner + 1, "time": when}).join(seen)[when < time[owner]]

    counts = random.poisson(np.minimum(0.5 * time * np.exp(frailty + 0.3 * x[:, 0]), 300))
    owner = np.repeat(np.arange(n), counts)
    events = pd.DataFrame({"id": owner + 1, "time": time[owner] * random.random(len(owner))})
    return patients, seen, events


def write_registry(size: int, seed: int, folder: Path, visits: int = 16) -> list[str]:
    """The paths of a registry's CSV files, as a clinic might export them."""
    names = [str(folder / f"{name}.csv") for name in ("patients", "visits", "events")]
    patients, seen, events = registry(size, seed, visits=visits)
    patients["status"] = patients["status"].map({0: "alive", 1: "dead", 2: "transplanted"})
    times = ("followup_years", "visit_years", "admission_years")
    for table, heading, name in zip((patients, seen, events), times, names, strict=True):
        table.rename(columns={"time": heading}).to_csv(name, index=False, float_format="%.6g")
    return names


TRAITS = (
    "five events",
    "heavy ties",
    "one visit each",
    "extreme units",
    "outliers",
    "rare level",
    "busy patient",
    "gaps",
)


def awkward(seed: int) -> tuple[dp.Cohort, tuple[str, ...]]:
    """A small cohort with a few of the traits that break fits, and their names."""
    random = np.random.default_rng([seed, 1])
    n = int(random.choice([30, 30, 45, 80]))
    shape = random.integers([1, 1, 3, 1], [7, 4, 9, 3])
    patients, visits, events = registry(n, seed, *map(int, shape))
    traits = tuple(random.choice(TRAITS, random.integers(1, 5), replace=False).tolist())
    if "five events" in traits:
        patients.loc[patients.index[patients["status"] > 0][5:], "status"] = 0
    if "one visit each" in traits:
        visits = (
            visits.groupby("id").sample(1, random_state=seed)
            if seed % 2
            else visits.query("time == 0")
        )
    if "busy patient" in traits:
        many = pd.DataFrame({"id": 1, "time": patients["time"][0] * random.random(100)})
        events = pd.concat([events, many])
    if "heavy ties" in traits:
        patients, visits, events = (
            t.assign(time=np.ceil(t["time"])) for t in (patients, visits, events)
        )
    if "outliers" in traits:
        patients.loc[random.integers(n), "x0"] = 1e3
        visits = visits.assign(m0=visits["m0"] * np.where(np.arange(len(visits)) == 3, 1e3, 1))
    if "rare level" in traits:
        patients["site"] = ["rare", *random.choice(["north", "south"], n - 1)]
    if "gaps" in traits:
        patients["x0"] = patients["x0"].mask(random.random(n) < 0.3)
        visits = visits[visits["id"] % 3 > 0]
    if "extreme units" in traits:
        stretch = 10.0 ** random.choice([-5, 6])
        patients, visits, events = (
            t.assign(time=t["time"] * stretch) for t in (patients, visits, events)
        )
        patients["x0"] = patients["x0"] * 1e7 + 1e9
        visits = visits.assign(m0=visits["m0"] * 1e-9)
    return dp.Cohort.from_tables(patients, visits, events), traits
