"""Simulated cohorts with known truth: is every subgroup's risk right, and do the bands hold it?

Usage: python -m benchmarks.traits {subgroups,slope,bands} [--kind KIND] [--sets N] [DESIGN ...]
"""

from benchmarks.timing import heading, row  # isort: skip

import argparse
from collections.abc import Iterator
from typing import Any, get_args

import numpy as np
import pandas as pd

import dynpred_core as dp
from dynpred_core.cohort.cohort import as_numbers
from dynpred_core.simulation.traits import Trait

# By name: the design and its settings, the landmarks and the window.
DESIGNS: dict[str, tuple[dict[str, Any], tuple[float, ...], float]] = {
    "marker": ({"design": "marker"}, (0, 2, 4), 3),
    "backward": ({"design": "backward"}, (0, 2, 4), 3),
    "landmark": ({"design": "landmark"}, (0, 2, 4), 3),
    "recurrent": ({"design": "recurrent"}, (0.03, 0.06), 0.04),
} | {trait: ({"design": "traits", "trait": trait}, (0, 2), 3) for trait in get_args(Trait)}
TEST_SEED = 1000


def subgroups(cohort: dp.Cohort, rows: np.ndarray, landmark: float) -> Iterator[np.ndarray]:
    """Each level or fifth of each column, those who lack it, and each pair of two-valued ones."""
    columns = [as_numbers(cohort.patients[name])[rows] for name in cohort.covariates]
    for name in cohort.markers:
        known = cohort.marker_records(name).until(rows, np.full(len(rows), landmark))
        columns.append(known.last(known.value, np.nan))
    binary = [each for each in columns if len(np.unique(each)) == 2]
    columns += [2 * a + b for at, a in enumerate(binary) for b in binary[:at]]
    for values in columns:
        if len(np.unique(values)) > 4:
            values = pd.qcut(values, 5, labels=False, duplicates="drop")
        codes = pd.factorize(values)[0]
        yield from (codes == code for code in np.unique(codes))


def worst_subgroup(kind: str, name: str, seed: int) -> list[float]:
    """The largest error of a subgroup's mean risk, at windows of 1, 3 and 5."""
    settings, landmarks, _ = DESIGNS[name]
    model = dp.fit(kind, dp.simulate_cohort(n=3000, seed=seed, **settings).cohort)
    test, worst = dp.simulate_cohort(n=3000, seed=TEST_SEED, **settings), []
    for window in (1, 3, 5):
        gaps = []
        for landmark in landmarks:
            truth = test.true_risk(landmark, window)
            errors = model.predict(test.cohort, landmark, window=window)["risk"] - truth.to_numpy()
            groups = subgroups(test.cohort, test.cohort.rows_of(truth.index), landmark)
            gaps += [abs(errors[group].mean()) for group in groups]
        worst.append(max(gaps))
    return worst


def slope(kind: str, name: str, seed: int) -> list[float]:
    """The calibration slope in new patients, after a fit to 300."""
    settings, _, window = DESIGNS[name]
    model = dp.fit(kind, dp.simulate_cohort(n=300, seed=seed, **settings).cohort)
    test = dp.simulate_cohort(n=5000, seed=TEST_SEED, **settings).cohort
    risk = model.predict(test, 0, window=window)["risk"]
    return [dp.score(test.time, test.status, risk, window, None).calibration_slope]


def band(kind: str, name: str, seed: int, n: int = 400) -> list[float]:
    """The share of true risks inside the band, its width, and the root mean squared error."""
    settings, landmarks, window = DESIGNS[name]
    cohort = dp.simulate_cohort(n=n, seed=seed, **settings).cohort
    model = dp.Spec(kind).aimed_at(landmarks, window, None).fit(cohort).bootstrap(cohort, 100)
    test = dp.simulate_cohort(n=120, seed=TEST_SEED + seed, **settings)
    table = pd.concat(model.predict(test.cohort, each, window=window) for each in landmarks)
    truth = np.concatenate([test.true_risk(each, window) for each in landmarks])
    risk, lower, upper = table[["risk", "risk_lower", "risk_upper"]].to_numpy().T
    held = (lower <= truth) & (truth <= upper)
    return [held.mean(), (upper - lower).mean(), np.sqrt(np.mean((risk - truth) ** 2))]


CHECKS = {
    "subgroups": (worst_subgroup, get_args(Trait), ("Window 1", "Window 3", "Window 5")),
    "slope": (slope, ("many_covariates",), ("Calibration slope",)),
    "bands": (band, tuple(DESIGNS), ("Holds the true risk", "Width", "Error")),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=CHECKS)
    parser.add_argument("designs", nargs="*")
    parser.add_argument("--kind", default="ensemble")
    parser.add_argument("--sets", type=int, default=10)
    given = parser.parse_intermixed_args()
    measure, names, titles = CHECKS[given.check]
    heading("Design", *(f"{title}: mean (median; range)" for title in titles))
    for name in given.designs or names:
        found = np.array([measure(given.kind, name, seed) for seed in range(given.sets)])
        cells = (
            f"{each.mean():.3f} ({np.median(each):.3f}; {each.min():.3f} to {each.max():.3f})"
            for each in found.T
        )
        row(f"`{name}`", *cells)


if __name__ == "__main__":
    main()
