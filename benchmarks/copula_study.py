"""Held-out accuracy of the copula's options and of frailty variances, and the copula's coverage.

Usage: python -m benchmarks.copula_study options|variances|valve|coverage
The outside cohorts come from ../shared.
"""

from benchmarks.timing import row  # isort: skip

import sys
from typing import Any

import numpy as np
import pandas as pd

import dynpred_core as dp
from benchmarks.copula import papers_model
from tests import reference

# By name: the cohort, its landmarks and its window.
QUESTIONS = {
    "PBC": (reference.pbc2, [2, 4, 6], 3),
    "Valve": (reference.heart_valve, [0.5, 1.5, 2.5, 3.5], 3),
    "Cirrhosis": (reference.prothro, [0.5, 1, 2, 4], 3),
    "Epilepsy": (reference.epileptic, [180, 365, 730], 365),
    "Leukaemia": (reference.wbc, [1, 2, 3], 3),
    "`marker`": (lambda: dp.simulate_cohort("marker").cohort, [0, 1, 3, 5], 3),
    "`landmark`": (lambda: dp.simulate_cohort("landmark").cohort, [0, 2, 4], 3),
}
ALTERNATIVES: dict[str, list[Any]] = {
    "family": ["t", "clayton", "gumbel"],
    "baseline": ["weibull", "piecewise", "cox"],
    "mean": ["constant", "linear"],
    "spread": ["constant"],
    "association": ["constant", "spline"],
    "covariates_in": [("mean_trend",), ("mean", "association")],
    "since_visit": ["ignored"],
    "prior": [False],
}


def held_out(specs: dict[str, dp.Spec], name: str, seed: int = 0) -> pd.DataFrame:
    load, landmarks, window = QUESTIONS[name]
    quick: dict[str, Any] = {"horizons": (), "subgroups": (), "forecasts": False}
    return dp.validate(specs, load(), landmarks, window, seed=seed, **quick).metrics


def compare(specs: dict[str, dp.Spec]) -> None:
    """The mean IPA over the landmarks, in percent."""
    ipa = pd.DataFrame(
        {
            name: held_out(specs, name).query("metric == 'ipa'").groupby("model")["estimate"].mean()
            for name in QUESTIONS
        }
    )
    row("Option", *QUESTIONS, "Mean")
    for name in specs:
        row(name, *(f"{100 * value:.1f}" for value in (*ipa.loc[name], ipa.loc[name].mean())))


def options() -> None:
    changed = {
        f"`{name}={value!r}`".replace("'", '"'): dp.Spec("copula", **{name: value})
        for name, values in ALTERNATIVES.items()
        for value in values
    }
    compare({"Defaults": dp.Spec("copula")} | changed)


def variances() -> None:
    grid = ("auto", 0, 0.25, 1, 6.5)
    compare({str(each): dp.Spec("landmark_frailty", variance=each) for each in grid})


def valve() -> None:
    """As the paper's Table 2: 5-fold cross-validation, repeated."""
    specs = {"Defaults": dp.Spec("copula"), "The paper's model": papers_model("cox")}
    runs = pd.concat([held_out(specs, "Valve", seed) for seed in range(20)])
    table = runs.pivot_table("estimate", ["metric", "model"], "landmark").loc[["auc", "brier"]]
    row("Measure", "Model", *table.columns, "Mean")
    for names, values in table.iterrows():
        row(*np.ravel([names]), *(f"{value:.3f}" for value in (*values, values.mean())))


def coverage(runs: int = 200) -> None:
    """The terms' intervals, around what the same model finds in a far larger cohort."""
    spec = dp.Spec("copula", mean="linear")
    large = spec.fit(dp.simulate_cohort("marker", 50_000, seed=runs).cohort)
    terms = large.summary().set_index(["part", "term"])["estimate"]
    terms = terms[~terms.index.get_level_values("term").str.startswith("log rate")]  # knots vary
    hits = []
    for seed in range(runs):
        cohort = dp.simulate_cohort("marker", 400, seed=seed).cohort
        summary = spec.fit(cohort).summary().set_index(["part", "term"]).loc[terms.index]
        hits.append(terms.between(summary["lower"], summary["upper"]))
    for name, share in pd.concat(hits, axis=1).mean(axis=1).items():
        row(*np.ravel([name]), f"{share:.0%}")


if __name__ == "__main__":
    {each.__name__: each for each in (options, variances, valve, coverage)}[sys.argv[1]]()
