"""Late entry, sampling weights and event types, against known truth.

python -m benchmarks.whole_record [data sets]
"""

import sys
from dataclasses import replace
from functools import cache

from benchmarks.timing import heading, row  # isort: skip

import numpy as np
import pandas as pd

import dynpred_core as dp

PACE = {"marker": 2.0, "recurrent": 0.3}  # each design's landmark, and its window
AGE = 55.0  # at time 0, where age is the clock
KINDS = {
    "marker": ("cox", "landmark", "landmark_frailty", "copula", "joint", "backward"),
    "recurrent": ("landmark", "jfm", "jhcm"),
}


def entering_late(cohort: dp.Cohort, seed: int, latest: float, past: bool = False) -> dp.Cohort:
    """Most are due to enter by `latest`, and are never seen if they do not last."""
    random = np.random.default_rng([seed, 1])
    entry = pd.Series(random.uniform(0, latest, len(cohort)) * (random.random(len(cohort)) < 0.85))
    entry.index, seen = cohort.ids, entry.to_numpy() < cohort.time
    visits, events = (
        table[
            table["id"].isin(cohort.ids[seen]) & (past | (table["time"] >= table["id"].map(entry)))
        ]
        for table in (cohort.visits, cohort.events)
    )
    patients = cohort.patients.assign(entry=entry.to_numpy())[seen]
    return dp.Cohort.from_tables(patients, visits, events, description=cohort.description)


def on_age(cohort: dp.Cohort) -> dp.Cohort:
    patients = cohort.patients.assign(time=cohort.time + AGE, entry=cohort.follow_up.entry + AGE)
    later = (table.assign(time=table["time"] + AGE) for table in (cohort.visits, cohort.events))
    description = replace(cohort.description, age_clock=True)
    return dp.Cohort.from_tables(patients, *later, description=description)


def case_cohort(cohort: dp.Cohort, seed: int) -> dp.Cohort:
    """Everyone with an event, and a quarter of the rest."""
    drawn = np.random.default_rng([seed, 2]).random(len(cohort)) < 0.25
    weighted = cohort.patients.assign(sampling_weight=np.where(cohort.status > 0, 1.0, 4.0))
    whole = dp.Cohort.from_tables(
        weighted, cohort.visits, cohort.events, description=cohort.description
    )
    return whole.where(drawn | (cohort.status > 0))


@cache
def new_patients(design: str) -> tuple[dp.Cohort, "pd.Series[float]"]:
    """So many that their mean risk is the population's, also to a model that cannot see markers."""
    fresh = dp.simulate_cohort(design, 20_000, seed=999)
    return fresh.cohort, fresh.true_risk(PACE[design], PACE[design])


def study(design: str, kind: str, scheme: str, sets: int) -> None:
    """The mean risk of new patients who were seen the same way, and its bootstrap interval."""
    complete, pace = kind == "jhcm", PACE[design]
    options = {"earlier_events": "complete"} if complete else {}
    shift = AGE * (scheme == "age")

    def seen(cohort: dp.Cohort, seed: int) -> dp.Cohort:
        late = cohort if scheme == "sampled" else entering_late(cohort, seed, 1.5 * pace, complete)
        return on_age(late) if shift else late

    fresh, true_risk = new_patients(design)
    new = seen(fresh, 999)
    new = new.where(new.follow_up.at_risk(pace + shift))
    truth, few = true_risk[new.ids].mean(), new.subset(new.ids[:300])
    errors, covered = [], []
    for seed in range(sets):
        cohort = seen(dp.simulate_cohort(design, 1000, seed).cohort, seed)
        cohort = case_cohort(cohort, seed) if scheme == "sampled" else cohort
        spec = dp.Spec(kind, **options).aimed_at((pace + shift,), pace, None)
        model = spec.fit(cohort).bootstrap(cohort, 20, seed)
        mean, *resampled = (
            replace(model, parameters=each)
            .predict(few if at else new, pace + shift, window=pace, bands=False)["risk"]
            .mean()
            for at, each in enumerate((model.parameters, *model.replicates))
        )
        errors.append(mean - truth)
        covered.append(abs(errors[-1]) < 2.09 * np.std(resampled, ddof=1))  # t, for 20 replicates
    spread = np.std(errors) / np.sqrt(sets)
    row(
        design,
        kind,
        scheme,
        f"{truth:.3f}",
        f"{np.mean(errors):+.3f} ± {spread:.3f}",
        f"{sum(covered)} of {sets}",
    )


if __name__ == "__main__":
    heading("Design", "Kind", "Cohort", "True mean risk", "Error", "Intervals that cover")
    for scheme in ("late", "age", "sampled"):
        for design, kinds in KINDS.items():
            for kind in kinds:
                if not (kind == "jhcm" and scheme == "age"):
                    study(design, kind, scheme, int(sys.argv[1]) if sys.argv[1:] else 20)
