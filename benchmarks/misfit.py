"""Are the default models still calibrated when the data break their assumptions?

Each shape changes one thing in a simulated cohort. Every kind is fitted to 2,000 patients and
scored on 10,000 others. A cell gives the mean IPA, and the worst observed over expected risk.
Usage: python -m benchmarks.misfit [--shapes SHAPE ...] [--kinds KIND ...]
"""

from benchmarks.timing import heading, row  # isort: skip

import argparse

import numpy as np
import pandas as pd

import dynpred_core as dp

LANDMARKS, WINDOW = (0, 1, 3), 2
STEP = 0.02  # years
GRID = np.arange(0, 10, STEP)
KINDS = ("cox", "landmark", "copula", "joint", "backward", "jfm", "jhcm", "ensemble")
SHAPES = (
    "plain",
    "early deaths",
    "late deaths",
    "cure",
    "sudden decline",
    "early treatment",
    "the sick visit more",
    "visits stop",
    "a test on the last day",
    "heavy tails",
    "detection limit",
    "clustered events",
    "times in quarters",
)
BASELINES = {
    "early deaths": 0.04 + 1.5 * np.exp(-12 * GRID),
    "late deaths": 0.01 + 0.003 * GRID**2,
    "cure": 0.25 * np.exp(-GRID / 1.5),
}


def cohort_of(shape: str, n: int, seed: int) -> dp.Cohort:
    random = np.random.default_rng(seed)
    age, level, drift, frailty = random.normal(size=(4, n, 1))
    path = level + 0.25 * drift * GRID
    if shape == "sudden decline":
        path = 0.7 * level + 0.9 * np.maximum(GRID - random.exponential(8, (n, 1)), 0)
    if shape == "early treatment":
        path = path + 1.5 * np.exp(-3 * GRID)
    hazard = BASELINES.get(shape, 0.05) * np.exp(0.8 * path + 0.3 * age + 0.6 * frailty)
    steps = (np.cumsum(hazard * STEP, 1) < random.exponential(size=(n, 1))).sum(1)
    death = (steps + random.random(n)) * STEP
    time = np.minimum(death, random.uniform(3, 9.9, n))
    followed, sickness = time[:, None] > GRID, np.clip(path, -3, 3)

    def occurring(rate: np.ndarray | float) -> np.ndarray:
        return followed & (random.random(path.shape) < rate * STEP)

    seen = occurring(1.5 * np.exp(0.6 * sickness * (shape == "the sick visit more"))) | (GRID == 0)
    last_visit = 1.5 if shape == "visits stop" else np.inf
    owner, at = np.nonzero(seen & (last_visit > GRID))
    when = GRID[at]
    if shape == "a test on the last day":
        died = np.flatnonzero(time == death)
        owner, at, when = np.r_[owner, died], np.r_[at, steps[died]], np.r_[when, time[died]]
    error = random.standard_t(3 if shape == "heavy tails" else 1000, len(owner))
    value = np.maximum(path[owner, at] + 0.4 * error, 0 if shape == "detection limit" else -np.inf)
    visits = pd.DataFrame({"id": owner, "time": when, "marker": value})

    owner, at = np.nonzero(occurring(0.4 * np.exp(0.6 * frailty + 0.3 * sickness)))
    events = pd.DataFrame({"id": owner, "time": GRID[at] + STEP * random.random(len(at))})
    if shape == "clustered events":
        again = events.sample(frac=0.4, random_state=seed)
        events = pd.concat(
            [events, again.assign(time=again["time"] + 0.1 * random.random(len(again)))]
        )
    events = events[events["time"] < time[events["id"]]]

    status, years = 1 * (time == death), 60 + 10 * age[:, 0]
    patients = pd.DataFrame({"id": range(n), "time": time, "status": status, "age": years})
    tables = (patients, visits, events)
    if shape == "times in quarters":
        return dp.Cohort.from_tables(*(t.assign(time=np.ceil(4 * t["time"]) / 4) for t in tables))
    return dp.Cohort.from_tables(*tables)


def cell(metrics: pd.DataFrame) -> str:
    ipa, ratios = (metrics["estimate"][metrics["metric"] == name] for name in ("ipa", "oe_ratio"))
    if ratios.isna().any():
        return "failed"
    return f"{100 * ipa.mean():.1f}, {ratios[np.log(ratios).abs().idxmax()]:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--kinds", nargs="+", default=KINDS)
    asked = parser.parse_args()
    specs = {kind: dp.Spec(kind) for kind in asked.kinds}
    heading("Shape", *(f"`{kind}`" for kind in specs))
    for shape in asked.shapes:
        training, test = cohort_of(shape, 2_000, 1), cohort_of(shape, 10_000, 2)
        quick = {"horizons": (), "subgroups": (), "forecasts": False}
        found = dp.validate(specs, training, LANDMARKS, WINDOW, test=test, **quick).metrics
        row(shape.capitalize(), *(cell(found[found["model"] == kind]) for kind in specs))


if __name__ == "__main__":
    main()
