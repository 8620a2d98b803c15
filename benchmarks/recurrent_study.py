"""Which baseline predicts best in the recurrent-event models?

Usage: python -m benchmarks.recurrent_study [KIND [TRAINING SETS]]
"""

from benchmarks.timing import row  # isort: skip

import sys
from collections.abc import Callable
from itertools import product
from typing import get_args

import numpy as np
import pandas as pd

import dynpred_core as dp
from dynpred_core.arrays import Floats
from dynpred_core.numerics.baselines import BaselineForm
from dynpred_core.numerics.copulas.clayton import Clayton

FORMS = get_args(BaselineForm)
YEARS = np.append(0, np.geomspace(1e-5, 1e3, 2000))
Cumulative = Callable[[Floats], Floats]
# The cumulative hazards of death and of a gap.
SHAPES: dict[str, tuple[Cumulative, Cumulative]] = {
    "Both constant": (lambda t: 0.1 * t, lambda t: 0.5 * t),
    "Both Weibull": (lambda t: 0.04 * t**1.6, lambda t: 0.6 * t**0.7),
    "Early deaths": (lambda t: 0.05 * t - 0.25 * np.expm1(-20 * t), lambda t: 0.5 * t),
    "Early and late deaths": (lambda t: 0.01 * t**2.2 - 0.2 * np.expm1(-8 * t), lambda t: 0.5 * t),
    "Cure": (lambda t: 0.002 * t - 0.5 * np.expm1(-t), lambda t: 0.5 * t),
    "Quick readmissions": (lambda t: 0.1 * t, lambda t: 0.3 * t - 0.3 * np.expm1(-15 * t)),
}


def shaped(shape: str, n: int, seed: int, theta: float = 0.3) -> dp.Cohort:
    """A simulated cohort with a shared frailty, and a Clayton copula between gaps and death."""
    random, (of_death, of_gap) = np.random.default_rng(seed), SHAPES[shape]
    x, frailty, a = random.normal(size=n), random.normal(0, 0.6, n), random.exponential(size=n)
    death = np.interp(a * np.exp(-0.5 * x - frailty), of_death(YEARS), YEARS)
    time = np.minimum(death, random.uniform(4, 8, n))
    b = Clayton().inverse_conditional(a, random.exponential(size=(60, n)), np.array(theta))
    ends = np.interp(b * np.exp(-0.3 * x - frailty), of_gap(YEARS), YEARS).cumsum(0)
    patients = pd.DataFrame({"id": range(n), "time": time, "status": 1 * (time == death), "x": x})
    events = pd.DataFrame({"id": np.nonzero(ends < time)[1], "time": ends[ends < time]})
    return dp.Cohort.from_tables(patients, events=events)


def simulated_rows(kind: str, sets: int) -> None:
    """Brier scores, and observed over expected deaths, in 2,000 new patients."""
    for size, shape in product((40, 400), SHAPES):
        test, found = shaped(shape, 2000, seed=1000), np.empty((len(FORMS), sets, 3, 2))
        for form, seed in product(range(len(FORMS)), range(sets)):
            model = dp.fit(kind, shaped(shape, size, seed), baseline=FORMS[form])
            for at, landmark in enumerate((0.25, 1, 2)):  # nobody is censored by year 4
                risk = model.predict(test, landmark, window=2)["risk"].to_numpy()
                died = test.time[test.follow_up.at_risk(landmark)] < landmark + 2
                found[form, seed, at] = np.mean((died - risk) ** 2), died.mean() / risk.mean()
        cells = zip(found[..., 0].mean((1, 2)), np.median(found[..., 1], (1, 2)), strict=True)
        row(shape, size, *(f"{brier:.4f} ({ratio:.2f})" for brier, ratio in cells))


def cross_validated_rows(kind: str) -> None:
    """Five-fold Brier scores."""
    from tests import reference  # which only these rows need

    specs = {form: dp.Spec(kind, baseline=form) for form in FORMS}
    for name, cohort, landmarks, window in (
        ("Readmission", reference.readmission(), [90, 183, 365, 730], 730),
        ("HF-ACTION", dp.example("hf-action"), [0.25, 0.5, 1, 1.5], 2),
        ("Colorectal", reference.colorectal(), [0.25, 0.5, 1, 1.5], 1),
        ("`cardio`", dp.example("cardio"), [1, 3, 5], 3),
    ):
        metrics = dp.validate(specs, cohort, landmarks, window, seed=0).metrics
        briers = metrics.query("metric == 'brier'").groupby("model")["estimate"].mean()
        row(name, len(cohort), *(f"{briers[form]:.4f}" for form in FORMS))


def main(kind: str = "jfm", sets: str = "10") -> None:
    row("Cohort", "Patients", *FORMS)
    simulated_rows(kind, int(sets))
    cross_validated_rows(kind)


if __name__ == "__main__":
    main(*sys.argv[1:])
