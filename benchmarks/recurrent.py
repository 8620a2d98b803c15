"""JFM, JHCM and TVJHCM against frailtypack, the authors' sampler and the paper's own timing."""

from benchmarks.timing import against_limit, against_peer, cpu_seconds  # isort: skip

from functools import partial

import numpy as np
import pandas as pd

import dynpred_core as dp
from benchmarks.cohorts import registry
from tests import reference

WEIBULL = {"baseline": "weibull", "prior": False}  # as the peers fit it


def fit(kind: str, cohort: dp.Cohort, **options: object) -> pd.DataFrame:
    return dp.fit(kind, cohort, **options).summary()


def readmission_rows() -> None:
    cohort = reference.readmission()
    copies = [
        pd.concat(table.assign(id=table["id"] + 1000 * copy) for copy in range(10))
        for table in (cohort.patients, cohort.events)
    ]
    tenfold = dp.Cohort.from_tables(copies[0], events=copies[1], time_unit="days")
    for job, each, recorded in ("readmission", cohort, 1.2), ("ten times the cohort", tenfold, 9.6):
        work = partial(fit, "jfm", each, **WEIBULL)
        against_peer(f"JFM, {job}", work, "frailtypack", recorded, 20, repeats=5)
    banded = dp.fit("jfm", cohort, **WEIBULL).bootstrap(cohort, 500)
    work = partial(banded.predict, cohort, 500, window=[365, 730])
    against_peer("JFM, everyone's risk with bands from 500 draws", work, "frailtypack", 4.3, 20)


def copula_rows() -> None:
    design = dp.simulate_cohort("recurrent", 400, seed=11).cohort
    for kind, job, target in ("jhcm", "JHCM", 200), ("tvjhcm", "TVJHCM", 30):
        work = partial(fit, kind, design)
        against_peer(f"{job}, 400 patients of the paper's design", work, "BJHCM", 117, target, 2)
    cardio = dp.example("cardio")
    train, test = cardio.subset(cardio.ids[:600]), cardio.subset(cardio.ids[600:1000])

    def fit_and_score() -> object:
        risks = dp.fit("tvjhcm", train).predict(test, 3, window=3)
        scored = test.subset(risks["id"])
        return dp.score(scored.time, scored.status, risks["risk"], 6).auc

    against_peer("TVJHCM, fit 600 and score 400", fit_and_score, "the paper", 133, 60, 2)


def interactive_rows(kind: str) -> None:
    cohort = dp.example("hf-action")
    model = dp.fit(kind, cohort)
    name = model.about.short_title
    bootstrap = partial(model.bootstrap, cohort)
    against_limit(f"{name}, bands on HF-ACTION", cpu_seconds(bootstrap, 1), 10)
    banded, early = bootstrap(), cohort.events.query("time <= 1")["id"].value_counts()
    patient = cohort.subset(early.index[early == 3].intersection(cohort.ids[cohort.time > 1])[:1])
    times = np.linspace(1, 4, 40)
    curve = cpu_seconds(partial(banded.predict, patient, 1, times))
    against_limit(f"{name}, a curve with bands after three events", curve, 0.1)
    twins = cpu_seconds(partial(banded.simulate, patient, 1, times, 1000))
    against_limit(f"{name}, 1,000 twins of that patient", twins, 0.1)


def registry_row() -> None:
    patients, _, events = registry(100_000, seed=1, markers=1, visits=1)
    cohort = dp.Cohort.from_tables(patients, events=events)
    seconds = cpu_seconds(lambda: dp.fit("jfm", cohort).predict(cohort, 2, window=3), 1)
    against_limit("JFM, fit and score 100,000 patients with 30 covariates", seconds, 60)


def main() -> None:
    readmission_rows()
    copula_rows()
    for kind in ("jfm", "jhcm", "tvjhcm"):
        interactive_rows(kind)
    registry_row()


if __name__ == "__main__":
    main()
