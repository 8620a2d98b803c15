"""The backward model against R's BJM (its own published figure)."""

from benchmarks.timing import against_limit, against_peer, cpu_seconds  # isort: skip

from functools import partial

import dynpred_core as dp


def main() -> None:
    cohort = dp.example("pbc")
    numeric, ordinal = (
        dp.fit(
            "backward",
            cohort,
            covariates=["age", "sex"],
            markers=["bili", "albumin", *more],
            serial="off",
        )
        for more in ((), ("edema",))
    )
    risks = partial(numeric.predict, cohort, 3, window=3)
    against_peer("Backward model, 245 patients' risks", risks, "BJM", 1.9, 40)
    seconds = cpu_seconds(partial(ordinal.predict, cohort, 3, window=3))
    against_limit("The same, with an ordinal marker", seconds, 2)


if __name__ == "__main__":
    main()
