"""The backward model against R's BJM (its own published figure), and the speed of twins."""

from benchmarks.timing import against_limit, against_peer, cpu_seconds, row  # isort: skip

from functools import partial

import numpy as np

import dynpred_core as dp
from benchmarks.cohorts import registry

TIMES = np.linspace(3, 8, 11)


def main() -> None:
    cohort = dp.example("pbc")
    patient = cohort.subset([2])
    numeric, ordinal = (
        dp.fit("backward", cohort, covariates=["age", "sex"], markers=["bili", "albumin", *more])
        for more in ((), ("edema",))
    )
    risks = partial(numeric.predict, cohort, 3, window=3)
    against_peer("Backward model, 245 patients' risks", risks, "BJM", 1.9, 40)
    seconds = cpu_seconds(partial(ordinal.predict, cohort, 3, window=3))
    against_limit("The same, with an ordinal marker", seconds, 2)
    fit = partial(dp.fit, "backward", cohort)
    row("Backward model, default fit on PBC", f"{cpu_seconds(fit):.3g} s", "", "", "", "")
    against_limit("Its 200 bootstrap refits", cpu_seconds(partial(fit().bootstrap, cohort), 1), 10)
    for job, model in (
        ("1,000 twins of one patient", numeric),
        ("The same, with an ordinal marker", ordinal),
        ("The same, over 200 replicates", ordinal.bootstrap(cohort)),
    ):
        against_limit(job, cpu_seconds(partial(model.simulate, patient, 3, TIMES, 1000, 1)), 0.1)
    for size in (1_000, 10_000):
        large = dp.Cohort.from_tables(*registry(size, seed=1))
        seconds = cpu_seconds(lambda c=large: dp.fit("backward", c).predict(c, 3, window=3), 1)
        job = f"Backward model, fit and score {size:,} patients with 30 covariates"
        row(job, f"{seconds:.3g} s", "", "", "", "")


if __name__ == "__main__":
    main()
