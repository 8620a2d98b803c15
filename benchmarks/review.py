"""Case review: a slider move, a what-if, an explanation and a worklist, for some kinds.

python -m benchmarks.review [KIND ...]
"""

from benchmarks.timing import against_limit, cpu_seconds  # isort: skip

import sys
from dataclasses import replace
from functools import partial

import numpy as np

import dynpred_core as dp
from benchmarks.cohorts import registry
from dynpred_core.models.contract import AnyModel
from dynpred_core.review.case import Case
from dynpred_core.review.explanation import why_it_moved
from dynpred_core.review.outlook import outlook, risk_over_time
from dynpred_core.review.risks import Forecaster
from dynpred_core.review.worklist import ranked

KINDS = ("landmark", "joint", "jhcm", "ensemble")
TODAY, WINDOW = 3.0, 2.0


def main(kinds: tuple[str, ...] = KINDS) -> None:
    cohort = dp.Cohort.from_tables(*registry(400, seed=11, covariates=6))
    patients, visits, events = registry(32_000, seed=12, covariates=6)
    current = dp.Cohort.from_tables(patients, visits, events)
    current = current.subset(current.ids[(current.status == 0) & (current.time < 7.5)][:10_000])
    for kind in kinds:
        model = dp.Spec(kind).aimed_at((), WINDOW, None).fit(cohort)
        # Ten refits, repeated, cost as much to predict from as 200 do.
        few = model.bootstrap(cohort, 10)
        model = replace(few, replicates=np.resize(few.replicates, (200, len(few.parameters))))
        time_reviews(kind, model, cohort, current)


def time_reviews(kind: str, model: AnyModel, cohort: dp.Cohort, current: dp.Cohort) -> None:
    id = cohort.ids[cohort.time > 6][0]
    forecaster, case = Forecaster(model, WINDOW), Case.of(cohort, id)

    def move(case: Case) -> None:
        outlook(forecaster, case, TODAY)
        why_it_moved(forecaster, case, TODAY)

    def what_if() -> None:
        edited = case.with_visit(TODAY, {"m0": 4.0}).with_event(TODAY)
        move(edited)
        outlook(forecaster, case, TODAY, bands=False)
        risk_over_time(forecaster, edited, [6.0])

    for job, work, limit in (
        ("Slider move: curve and band", partial(outlook, forecaster, case, TODAY), 0.1),
        ("Slider move: with the reasons, which follow", partial(move, case), 0.4),
        ("What-if: both curves, reasons and risk over time", what_if, 0.4),
        ("`explain`", partial(dp.explain, model, cohort, id, TODAY, WINDOW), 0.4),
    ):
        against_limit(f"{job} (`{kind}`)", cpu_seconds(work), limit)
    for stage, scoring in (
        ("ranked risks, as the page first shows them", partial(ranked, forecaster, current)),
        ("with trends and 100 intervals", partial(dp.worklist, model, current, WINDOW)),
    ):
        job = f"Worklist of {len(current):,}: {stage} (`{kind}`)"
        against_limit(job, cpu_seconds(scoring, 1), 5)


if __name__ == "__main__":
    main(tuple(sys.argv[1:]) or KINDS)
