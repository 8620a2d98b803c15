"""The joint model against R's FastJM and JMbayes2 (recorded)."""

from benchmarks.timing import against_peer  # isort: skip


import pandas as pd

import dynpred_core as dp

MARKERS = ("bili", "albumin", "prothrombin_time")


def as_the_peers(markers: int) -> dp.Spec:
    """Straight paths and, as FastJM and JMbayes2 have, a flexible baseline."""
    return dp.Spec(
        "joint", covariates=["age", "sex"], markers=MARKERS[:markers], trajectory="linear"
    )


def tenfold(cohort: dp.Cohort) -> dp.Cohort:
    def copies(table: pd.DataFrame) -> pd.DataFrame:
        return pd.concat(table.assign(id=table["id"] + copy * 1000) for copy in range(10))

    return dp.Cohort.from_tables(copies(cohort.patients), copies(cohort.visits))


def main() -> None:
    cohort = dp.example("pbc").censor([2])
    large, one, three = tenfold(cohort), as_the_peers(1), as_the_peers(3)
    fits = [
        ("Joint model, PBC, one marker", one, cohort, "FastJM", 2.5),
        ("The same, ten times the cohort", one, large, "FastJM", 24.5),
        ("Joint model, PBC, three markers", three, cohort, "JMbayes2", 29),
    ]
    for job, spec, data, peer, recorded in fits:
        against_peer(job, lambda s=spec, d=data: s.fit(d).summary(), peer, recorded, 30)

    banded = one.fit(cohort).bootstrap(cohort)
    job = "Joint model, 245 patients' risks with bands"
    against_peer(job, lambda: banded.predict(cohort, 3, [4, 5, 6]), "JMbayes2", 3.1, 10)


if __name__ == "__main__":
    main()
