"""Do the recurrent-event models recover the truth, and which baseline predicts best?

Usage: python -m benchmarks.recurrent_study recovery [DATA_SETS [THETA [RHO]]]
       python -m benchmarks.recurrent_study baselines
"""

from benchmarks.timing import row  # isort: skip

import sys
from typing import get_args

import numpy as np
import pandas as pd

import dynpred_core as dp
from dynpred_core.numerics.baselines import BaselineForm
from tests import reference

PATIENTS, LANDMARKS, HORIZON = 400, (0.03, 0.06, 0.09), 0.1


def held_out(model: dp.Model | None, test) -> tuple[float, float]:
    """AUC and Brier score, averaged over the landmarks. No model means the true risks."""
    scores = []
    for landmark in LANDMARKS:
        if model is None:
            risk = test.true_risk(landmark, HORIZON - landmark)
        else:
            risk = model.predict(test.cohort, landmark, [HORIZON]).set_index("id")["risk"]
        at_risk = test.cohort.subset(risk.index)
        found = dp.score(at_risk.time, at_risk.status, risk, HORIZON)
        scores.append((found.auc, found.brier))
    return tuple(np.nanmean(scores, axis=0))


def recovery(data_sets: float = 40, theta: float = 1, rho: float | None = None) -> None:
    specs = {
        "JHCM": dp.Spec("jhcm"),
        "JHCM, wrong copula (Frank)": dp.Spec("jhcm", family="frank"),
        "JFM": dp.Spec("jfm"),
    }
    if rho is not None:
        specs = {"TVJHCM": dp.Spec("tvjhcm"), "JHCM": specs["JHCM"], "JFM": specs["JFM"]}
    fits, accuracy = [], []
    for number in range(int(data_sets)):
        train, test = (
            dp.simulate_cohort("recurrent", PATIENTS, seed, theta=theta, rho=rho)
            for seed in (1000 + number, 2000 + number)
        )
        best = held_out(None, test)
        accuracy.append(("True model", *best, 0, 0))
        for name, spec in specs.items():
            model = spec.fit(train.cohort)
            fits.append(model.summary().assign(model=name))
            found = held_out(model, test)
            accuracy.append((name, *found, *np.subtract(found, best)))
    print_estimates(pd.concat(fits), train.design.true_parameters(), list(specs))
    row("Model", "AUC", "Brier", "AUC gap (SE)", "Brier gap (SE)")
    for name, scores in pd.DataFrame(accuracy).set_index(0).groupby(0, sort=False):
        mean, se = scores.mean(), scores.sem()
        gaps = (f"{mean[column]:+.4f} ({se[column]:.4f})" for column in (3, 4))
        row(name, f"{mean[1]:.3f}", f"{mean[2]:.4f}", *gaps)


def print_estimates(fits: pd.DataFrame, truth: dict, names: list[str]) -> None:
    row("Parameter", "Truth", f"{names[0]}: mean (SE)", "95% coverage", *names[1:])
    for key, rows in fits.groupby(["part", "term"], sort=False):
        if key not in truth:
            continue
        own, means = rows[rows["model"] == names[0]], rows.groupby("model")["estimate"].mean()
        covered = ((own["lower"] <= truth[key]) & (truth[key] <= own["upper"])).mean()
        others = (f"{means[name]:.2f}" if name in means else "" for name in names[1:])
        estimate = f"{own['estimate'].mean():.3f} ({own['estimate'].sem():.3f})"
        row(": ".join(key), f"{truth[key]:.3g}", estimate, f"{covered:.0%}", *others)


def baselines() -> None:
    """Five-fold Brier scores of JFM, averaged over the landmarks."""
    forms = get_args(BaselineForm)
    specs = {form: dp.Spec("jfm", baseline=form) for form in forms}
    row("Cohort", *forms)
    for name, cohort, landmarks, window in (
        ("Readmission", reference.readmission(), [90, 183, 365, 730], 730),
        ("HF-ACTION", dp.example("hf-action"), [0.25, 0.5, 1, 1.5], 2),
        ("Colorectal", reference.colorectal(), [0.25, 0.5, 1, 1.5], 1),
        ("`cardio`", dp.example("cardio"), [1, 3, 5], 3),
    ):
        runs = [dp.validate(specs, cohort, landmarks, window, seed=seed) for seed in range(2)]
        briers = pd.concat(run.metrics for run in runs).query("metric == 'brier'")
        row(name, *(f"{mean:.4f}" for mean in briers.groupby("model")["estimate"].mean()[[*forms]]))


if __name__ == "__main__":
    {"recovery": recovery, "baselines": baselines}[sys.argv[1]](*map(float, sys.argv[2:]))
