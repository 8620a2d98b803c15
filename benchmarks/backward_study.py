"""The accuracy of the backward model's options on real cohorts.

Usage: python -m benchmarks.backward_study [late | baselines]
"""

from benchmarks.timing import row  # isort: skip

import sys

import numpy as np

import dynpred_core as dp
from dynpred_core.numerics.censoring import LifeTable
from tests import reference

QUICK = {"horizons": (), "subgroups": (), "forecasts": False}
AS_BJM = {"time_effect": "linear", "patients": "events", "max_event_time": np.inf}


def late() -> None:
    """The held-out mean 3-year risk on PBC, and its Brier score."""
    cohort, landmarks = dp.example("pbc"), [1, 3, 5, 8]
    markers = ["bili", "albumin", "prothrombin_time"]
    models = {
        "Default": dp.Spec("backward"),
        "Default, three numeric markers": dp.Spec("backward", markers=markers),
        "BJM's settings, the same markers": dp.Spec("backward", markers=markers, **AS_BJM),
    }
    result = dp.validate(models, cohort, landmarks, 3, **QUICK)
    risk = result.predictions.groupby(["model", "landmark"])["risk"].mean()
    brier = result.metrics.query("metric == 'brier'").set_index(["model", "landmark"])["estimate"]
    row("From year", *landmarks)
    free = [cohort.where(cohort.follow_up.at_risk(start)) for start in landmarks]
    seen = [
        LifeTable.of(c.time, c.status).incidence(s + 3)
        for c, s in zip(free, landmarks, strict=True)
    ]
    row("Observed", *(f"{each:.2f}" for each in seen))
    for name in models:
        row(name, *(f"{risk[name, s]:.2f} ({brier[name, s]:.3f})" for s in landmarks))


def baselines() -> None:
    """The held-out Brier score, averaged over the landmarks."""
    forms = ["cox", "weibull", "piecewise", "spline"]
    row("Cohort", *forms)
    for name, cohort, landmarks, window in (
        ("PBC", dp.example("pbc"), [1, 3, 5, 8], 3),
        ("Prothrombin", reference.prothro(), [1, 2, 4, 6], 2),
        ("Heart valve", reference.heart_valve(), [1, 2, 3], 3),
        ("Epilepsy", reference.epileptic(), [180, 365, 730], 365),
        ("Leukaemia", reference.wbc(), [1, 2, 3], 2),
    ):
        models = {form: dp.Spec("backward", baseline=form) for form in forms}
        metrics = dp.validate(models, cohort, landmarks, window, **QUICK).metrics
        brier = metrics.query("metric == 'brier'").groupby("model")["estimate"].mean()
        row(name, *(f"{brier[form]:.4f}" for form in forms))


if __name__ == "__main__":
    studies = {study.__name__: study for study in (late, baselines)}
    for study in sys.argv[1:2] or studies:
        studies[study]()
