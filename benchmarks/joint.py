"""The joint model against R's FastJM and JMbayes2 (recorded), and on a very large cohort."""

from benchmarks.timing import against_limit, against_peer, cpu_seconds, row  # isort: skip

import resource
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import dynpred_core as dp
from benchmarks.cohorts import registry

MARKERS = ("bili", "albumin", "prothrombin_time")
MOST_GIGABYTES = 4


def as_the_peers(markers: int) -> dp.Spec:
    """Straight paths and, as FastJM and JMbayes2 have, a flexible baseline."""
    return dp.Spec(
        "joint", covariates=["age", "sex"], markers=MARKERS[:markers], trajectory="linear"
    )


def tenfold(cohort: dp.Cohort) -> dp.Cohort:
    def copies(table: pd.DataFrame) -> pd.DataFrame:
        return pd.concat(table.assign(id=table["id"] + copy * 1000) for copy in range(10))

    return dp.Cohort.from_tables(copies(cohort.patients), copies(cohort.visits))


def beside_peers() -> None:
    cohort = dp.example("pbc").censor([2])
    large, one, two, three = tenfold(cohort), *map(as_the_peers, (1, 2, 3))
    fits = [
        ("Joint model, PBC, one marker", one, cohort, "FastJM", 2.5),
        ("The same, ten times the cohort", one, large, "FastJM", 24.5),
        ("Joint model, PBC, three markers", three, cohort, "JMbayes2", 29),
    ]
    for job, spec, data, peer, recorded in fits:
        against_peer(job, lambda s=spec, d=data: s.fit(d).summary(), peer, recorded, 20)

    banded = one.fit(cohort).bootstrap(cohort)
    job = "Joint model, 245 patients' risks with bands"
    against_peer(job, lambda: banded.predict(cohort, 3, [4, 5, 6]), "JMbayes2", 3.1, 10)

    def validate() -> object:
        folds = pd.Series((cohort.ids - 1) % 5, cohort.ids)
        return dp.validate({"joint": two}, cohort, [2, 4, 6], 3, folds)

    against_peer("5-fold validation, two-marker joint model", validate, "JMbayes2", 100, 40, 2)


def in_the_app() -> None:
    cohort = dp.example("pbc")
    model, patient, times = dp.fit("joint", cohort), cohort.subset([2]), np.linspace(3, 10, 40)
    banded = model.bootstrap(cohort)
    jobs = [
        ("Default joint model, PBC, bands", lambda: model.bootstrap(cohort), 10, 1),
        ("One patient's curve with bands", lambda: banded.predict(patient, 3, times), 0.1, 5),
        ("1,000 twins of one patient", lambda: banded.simulate(patient, 3, times, 1000), 0.1, 5),
    ]
    for job, work, limit, repeats in jobs:
        against_limit(job, cpu_seconds(work, repeats), limit)


def very_large() -> None:
    patients, visits, _ = registry(100_000, seed=1, covariates=5, markers=1, visits=17, causes=1)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("patients.csv", "visits.csv")]
        for table, file in zip((patients, visits), files, strict=True):
            table.to_csv(file, index=False)

        def read_fit_and_score() -> object:
            cohort = dp.read_cohort(*files)
            return dp.fit("joint", cohort).predict(cohort, 0, window=3)

        seconds = cpu_seconds(read_fit_and_score, repeats=1)
    job = f"Joint model, 100,000 patients and {len(visits):,} visits: read, fit and score"
    against_limit(job, seconds, 60)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts kilobytes
    verdict = "met" if peak <= MOST_GIGABYTES else "**missed**"
    row("Its peak memory", f"{peak:.2g} GB", "", "", f"{MOST_GIGABYTES} GB", verdict)


def main() -> None:
    beside_peers()
    in_the_app()
    very_large()


if __name__ == "__main__":
    main()
