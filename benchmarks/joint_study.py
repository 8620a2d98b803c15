"""The joint model's held-out accuracy under each form, and the coverage of its bands."""

from benchmarks.timing import row  # isort: skip

import sys

import numpy as np
import pandas as pd

import dynpred_core as dp
from tests import reference

QUICK = {"horizons": (), "subgroups": ()}
FORMS = {
    "default": {},
    "weibull": {"baseline": "weibull"},
    "linear": {"trajectory": "linear"},
    "spline": {"trajectory": "spline"},
}


def held_out():
    """Mean Brier scores over three landmarks, and the default's 95% forecast bands."""
    studies = [
        ("PBC", reference.pbc2(["serBilir", "albumin"]), [2, 4, 6], 3),
        ("Prothrombin", reference.prothro(), [1, 2, 4], 2),
        ("Heart valve", reference.heart_valve(), [1, 2, 3], 3),
        ("Epilepsy", reference.epileptic(), [180, 365, 730], 365),
        ("Leukaemia", reference.wbc(), [1, 2, 3], 2),
    ]
    models = {name: dp.Spec("joint", **options) for name, options in FORMS.items()}
    row("Cohort", *FORMS, "Values in the band")
    for name, cohort, landmarks, window in studies:
        folds = pd.Series(np.arange(len(cohort)) % 5, cohort.ids)
        result = dp.validate(models, cohort, landmarks, window, folds, **QUICK)
        brier = result.overall.query("metric == 'brier'").set_index("model")["estimate"]
        inside = result.coverage.query("band == 0.95 and model == 'default'")["estimate"]
        row(
            name, *(f"{brier[form]:.4f}" for form in FORMS), ", ".join(map("{:.1%}".format, inside))
        )


def band_coverage(cohorts):
    """How often the 95% bands of a correct model hold the true risks of new patients."""
    test = dp.simulate_cohort("marker", n=20, seed=0, association=0.5)
    truth, covered = test.true_risk(2, 3), []
    for seed in range(1, cohorts + 1):
        cohort = dp.simulate_cohort("marker", n=300, seed=seed, association=0.5).cohort
        model = dp.fit("joint", cohort, marker_covariates=["x"], baseline="weibull")
        bands = model.bootstrap(cohort, seed=seed).predict(test.cohort, 2, window=3).set_index("id")
        covered.append(truth.between(bands["risk_lower"], bands["risk_upper"]).mean())
    error = np.std(covered) / np.sqrt(cohorts)
    row(f"Risk bands, {cohorts} cohorts of 300", f"{np.mean(covered):.1%} (se {error:.1%})")


if __name__ == "__main__":
    held_out()
    band_coverage(int(sys.argv[1]) if len(sys.argv) > 1 else 30)
