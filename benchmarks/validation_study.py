"""Whether the intervals of a validation, and the forecast bands, cover what they claim to."""

from benchmarks.timing import row  # isort: skip

import sys
from functools import partial

import numpy as np
import pandas as pd

import dynpred_core as dp
from benchmarks.validation import exponential_patients
from tests import reference

PATIENTS = 300
MEASURES = ["auc", "concordance", "brier", "ipa", "oe_ratio", "calibration_slope", "ici"]
QUICK = {"horizons": (), "subgroups": ()}


def cohort_of(n, seed):
    time, status, x, _ = exponential_patients(n, seed)
    return dp.Cohort.from_tables(
        pd.DataFrame({"id": range(n), "time": time, "status": status, "x": x})
    )


def covers(table, truth):
    cells = table.set_index("metric").loc[MEASURES]
    return (cells["lower"] <= truth) & (truth <= cells["upper"])


def scored(time, status, risk):
    return dp.score(time, status, risk, 3).table().set_index("metric").loc[MEASURES, "estimate"]


def fixed_risks(repeats):
    """As on an external cohort: the truth is the score of the same rule on a million patients."""
    for name, power in (("True risks", 1), ("Doubled hazards", 2)):
        time, status, _, risk = exponential_patients(1_000_000, seed=0)
        truth, hits = scored(time, status, 1 - (1 - risk) ** power), []
        for seed in range(1, repeats + 1):
            time, status, _, risk = exponential_patients(PATIENTS, seed)
            hits.append(covers(dp.score(time, status, 1 - (1 - risk) ** power, 3).table(), truth))
        row(name, *(f"{share:.0%}" for share in np.mean(hits, axis=0)))


def refitted_models(repeats):
    """The truth is what the model fitted to the whole cohort scores on 30,000 new patients."""
    new, schemes = cohort_of(30_000, seed=0), {"5 folds": {}, "10 random splits": {"splits": 10}}
    hits = {name: [] for name in schemes}
    for seed in range(1, repeats + 1):
        cohort = cohort_of(PATIENTS, seed)
        risk = dp.fit("cox", cohort).predict(new, 0, window=3)["risk"]
        truth = scored(new.time, new.status, risk)
        for name, scheme in schemes.items():
            result = dp.validate(
                {"Cox": dp.Spec("cox")}, cohort, [0], 3, seed=seed, **scheme, **QUICK
            )
            hits[name].append(covers(result.metrics, truth))
    for name, found in hits.items():
        row(f"Cox model, {name}", *(f"{share:.0%}" for share in np.mean(found, axis=0)))


def intervals():
    row("Risks", *MEASURES)
    fixed_risks(1000)
    refitted_models(200)


def forecasts():
    row("Cohort", "Model", "Marker", "Values", "50%", "80%", "95%")
    models = {kind: dp.Spec(kind) for kind in ("joint", "backward")}
    for name in ("pbc2", "prothro"):
        result = dp.validate(models, getattr(reference, name)(), [2, 4, 6], 3, **QUICK)
        for keys, bands in result.coverage.groupby(["model", "marker", "values"], sort=False):
            row(name, *keys, *(f"{share:.1%}" for share in bands["estimate"]))


def _flagged(result):
    """Whether any group is marked wrong, and whether the verdict's headline names one."""
    return result.by_predictor["wrong"].any(), " where " in dp.verdict(result).headline


def _cox_cohort(n, seed, sampled=False, informative=False):
    """A Cox model is right here. Ten more covariates are noise."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, 11))
    death = random.exponential(1 / ((0.01 if sampled else 0.1) * np.exp(0.7 * x[:, 0])))
    end = random.uniform(1, 12, n) * np.exp(0.4 * x[:, 1] * informative)
    patients = pd.DataFrame(x).add_prefix("x")
    patients = patients.assign(id=range(n), time=np.minimum(death, end), status=(death <= end) * 1)
    if sampled:
        weighted = patients.assign(sampling_weight=np.where(death <= end, 1.0, 20.0))
        patients = weighted[random.random(n) * weighted["sampling_weight"] < 1]
    return dp.Cohort.from_tables(patients)


def predictors(repeats=200):
    """False alarms and power of the check along each predictor, by cross-validation."""
    row("Cohort", "Patients", "A group is marked", "The headline names one")
    cox, linear = {"Cox": dp.Spec("cox", covariates=["x0"])}, {"Landmark": dp.Spec("landmark")}

    def trait(name):
        return lambda n, seed: dp.simulate_cohort("traits", n, seed=seed, trait=name).cohort

    studies = [
        ("Correct model", _cox_cohort, cox, (300, 3000), repeats),
        ("Censoring follows x1", partial(_cox_cohort, informative=True), cox, (3000,), repeats),
        ("Case-cohort sample", partial(_cox_cohort, sampled=True), cox, (10_000,), repeats),
        ("U-shaped marker", trait("u_shape"), linear, (300, 1000), repeats // 4),
        ("Crossing effect", trait("crossing"), linear, (1000,), repeats // 4),
    ]
    for name, draw, models, sizes, count in studies:
        for n in sizes:
            found = [
                _flagged(dp.validate(models, draw(n, seed), [0, 1, 2, 4], 3, folds=3, **QUICK))
                for seed in range(count)
            ]
            row(name, n, *(f"{share:.1%}" for share in np.mean(found, axis=0)))


if __name__ == "__main__":
    studies = {"intervals": intervals, "forecasts": forecasts, "predictors": predictors}
    for study in sys.argv[1:] or studies:
        studies[study]()
