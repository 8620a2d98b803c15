"""The copula and landmark frailty models against their peers' recorded runs, and at scale.

The heart-valve cohort comes from ../shared.
"""

from benchmarks.timing import against_limit, against_peer, cpu_seconds  # isort: skip

from functools import partial

import numpy as np

import dynpred_core as dp
from benchmarks.cohorts import registry
from tests import reference


def papers_model(baseline: str) -> dp.Spec:
    """The copula model of the authors' heart-valve script."""
    forms = {"mean": "cubic", "spread": "constant", "covariates_in": ["mean", "association"]}
    return dp.Spec("copula", baseline=baseline, since_visit="ignored", prior=False, **forms)


def against_peers() -> None:
    valve = reference.heart_valve()
    copula = papers_model("weibull")
    job, peer = "Copula, heart valve, one margin", "the paper's script"
    against_peer(job, lambda: copula.fit(valve).summary(), peer, 1.75, 25, repeats=10)

    pbc = dp.example("pbc").censor([2])
    frailty = dp.Spec(
        "landmark_frailty",
        covariates=["age", "sex"],
        markers=["bili", "albumin"],
        variant="stratified",
        landmarks=np.arange(0, 6.1, 0.5),
        window=3,
        ridge=0,
        variance=0.25,
    )
    job, peer = "Landmark frailty at one variance, PBC", "coxme (with its variance search)"
    against_peer(job, lambda: frailty.fit(pbc).summary(), peer, 0.6, 5, repeats=10)


def in_the_app(title: str, spec: dp.Spec) -> None:
    cohort = dp.example("cardio")
    model = spec.fit(cohort)
    against_limit(f"{title}, bands on cardio", cpu_seconds(partial(model.bootstrap, cohort), 1), 10)
    banded, patient = model.bootstrap(cohort), cohort.subset([cohort.ids[cohort.time.argmax()]])
    curve = partial(banded.predict, patient, 2, np.linspace(2, 4, 40))
    against_limit(f"{title}, one patient's curve with bands", cpu_seconds(curve), 0.1)


def at_scale(title: str, spec: dp.Spec) -> None:
    cohort = dp.Cohort.from_tables(*registry(100_000, 0, covariates=8, markers=3, causes=1))
    seconds = cpu_seconds(lambda: spec.fit(cohort).predict(cohort, 2, window=2), 1)
    against_limit(f"{title}, fit and score 100,000 patients", seconds, 60)


def main() -> None:
    against_peers()
    in_the_app("Copula", dp.Spec("copula"))
    in_the_app("Landmark frailty", dp.Spec("landmark_frailty", variance=0.5))
    at_scale("Copula", dp.Spec("copula"))
    at_scale("Landmark frailty", dp.Spec("landmark_frailty"))


if __name__ == "__main__":
    main()
