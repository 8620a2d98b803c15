"""The ensemble's held-out accuracy beside each single kind's, on cohorts outside the league.

Usage: python -m benchmarks.ensemble [COHORT ...]. The outside cohorts come from ../shared.
"""

from benchmarks.timing import row  # isort: skip

import sys

import pandas as pd

import dynpred_core as dp
from dynpred_core.models.registry import model_classes
from tests import reference

# By name: the cohort, its landmarks and its window.
QUESTIONS = {
    "heart.valve": (
        lambda: reference.heart_valve(["log.lvmi", "log.grad", "ef"]),
        [1.5, 2.5, 3.5],
        3,
    ),
    "prothro": (reference.prothro, [1, 2, 4], 3),
    "epileptic": (reference.epileptic, [180, 365, 730], 365),
    "wbc": (reference.wbc, [1, 2, 3], 3),
    "readmission": (reference.readmission, [180, 365, 730], 730),
    "colorectal": (reference.colorectal, [0.25, 0.5, 1], 1),
    "hf-action": (lambda: dp.example("hf-action"), [0.5, 1], 2),
    "cardio": (lambda: dp.example("cardio"), [1, 2, 4], 3),
}


def main(names: list[str]) -> None:
    row("Cohort", "Ensemble AUC", "Ensemble Brier", "Best single kind", "Its Brier", "Baseline Cox")
    for name in names:
        load, landmarks, window = QUESTIONS[name]
        cohort = load()
        kinds = [each.about.kind for each in model_classes() if not each.unsuitable(cohort)]
        result = dp.validate(
            {kind: dp.Spec(kind) for kind in kinds},
            cohort,
            landmarks,
            window,
            folds=pd.Series((cohort.ids - 1) % 5, cohort.ids),
            horizons=(),
            subgroups=(),
            forecasts=False,
        )
        means = result.overall.pivot(index="model", columns="metric", values="estimate")
        print(means[["auc", "brier", "oe_ratio"]].round(4), file=sys.stderr)
        auc, brier = means["auc"], means["brier"]
        best = brier.drop("ensemble").idxmin()
        scores = (f"{brier[kind]:.4f}" for kind in (best, "cox"))
        row(f"`{name}`", f"{auc['ensemble']:.3f}", f"{brier['ensemble']:.4f}", f"`{best}`", *scores)


if __name__ == "__main__":
    main(sys.argv[1:] or list(QUESTIONS))
