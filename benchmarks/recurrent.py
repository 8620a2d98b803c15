"""JFM, JHCM and TVJHCM against frailtypack, the authors' sampler and the paper's own timing."""

from benchmarks.timing import against_limit, against_peer, cpu_seconds  # isort: skip

from functools import partial

import pandas as pd

import dynpred_core as dp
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
        against_peer(f"JFM, {job}", work, "frailtypack", recorded, 30, repeats=5)
    banded = dp.fit("jfm", cohort, **WEIBULL).bootstrap(cohort, 500)
    work = partial(banded.predict, cohort, 500, window=[365, 730])
    against_peer("JFM, everyone's risk with bands from 500 draws", work, "frailtypack", 4.3, 20)


def copula_rows() -> None:
    design = dp.simulate_cohort("recurrent", 400, seed=11).cohort
    for kind, job, target in ("jhcm", "JHCM", 200), ("tvjhcm", "TVJHCM", 30):
        work = partial(fit, kind, design, baseline="weibull")
        against_peer(f"{job}, 400 patients of the paper's design", work, "BJHCM", 117, target, 2)
    cardio = dp.example("cardio")
    train, test = cardio.subset(cardio.ids[:600]), cardio.subset(cardio.ids[600:1000])

    def fit_and_score() -> object:
        risks = dp.fit("tvjhcm", train, baseline="weibull").predict(test, 3, window=3)
        scored = test.subset(risks["id"])
        return dp.score(scored.time, scored.status, risks["risk"], 6).auc

    against_peer("TVJHCM, fit 600 and score 400", fit_and_score, "the paper", 133, 60, 2)


def family_rows() -> None:
    cohort = dp.example("hf-action")
    for family in "clayton", "frank", "gaussian":
        seconds = cpu_seconds(partial(fit, "tvjhcm", cohort, family=family), 2)
        against_limit(f"TVJHCM, HF-ACTION, {family.title()} copula", seconds, 3)


def main() -> None:
    readmission_rows()
    copula_rows()
    family_rows()


if __name__ == "__main__":
    main()
