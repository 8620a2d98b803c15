"""The multi-state model: held-out accuracy on real cohorts, and its speed.

Usage: python -m benchmarks.states

`ebmt` and the folds are not distributed with DynPred; see `benchmarks.league`.
"""

from benchmarks.timing import cpu_seconds, heading, row  # isort: skip

import json
from functools import partial

import numpy as np

import dynpred_core as dp
from benchmarks.league import held_out, load
from dynpred_core.evaluation.ahead_wording import ahead_tables
from dynpred_core.evaluation.outcomes import Outcomes
from tests.reference import SHARED

PEER = "illness-death Cox (survival)"
FIT_SECONDS, STATES_SECONDS = 3, 0.15


def accuracy() -> dict[str, dp.Cohort]:
    questions, cohorts = json.loads((SHARED / "league" / "scores.json").read_text()), {}
    heading("Cohort", "Held-out IPA for death", "Illness-death Cox model in R")
    for name in ("ebmt", "rotterdam"):
        question = questions[name]
        cohorts[name], folds = load(SHARED / "league" / name, question["time_unit"])
        spec = dp.Spec("multistate").aimed_at(
            tuple(question["landmarks"]), question["window"], None
        )
        ipa = held_out(spec, cohorts[name], folds, question)[0]
        row(f"`{name}`", f"{ipa:.3f}", f"{question['scores'][PEER]['ipa']:.3f}")
    return cohorts


def admissions(cohort: dp.Cohort) -> None:
    """Held out: in all, and by thirds of the expected number."""
    models = {kind: dp.Spec(kind) for kind in ("multistate", "jfm")}
    *_, (title, table, _) = ahead_tables(dp.validate(models, cohort, [0, 1, 2], 1))
    print(f"\n{title}, on `hf-action`\n")
    heading(*table.columns)
    for cells in table.to_numpy():
        row(*cells)
    print()
    heading("`multistate`, from year 1 to 2", "Expected", "Observed")
    folds, expected = np.arange(len(cohort)) % 5, np.full(len(cohort), np.nan)
    for fold in range(5):
        model = dp.fit("multistate", cohort.where(folds != fold))
        found = model.expected_events(cohort.where(folds == fold), 1, [2])
        expected[cohort.rows_of(found["id"])] = found["expected"]
    events = cohort.event_records()
    counts = events.total(((events.time > 1) & (events.time <= 2)) * 1.0)
    ranked = np.argsort(expected)[: np.isfinite(expected).sum()]
    for name, rows in zip(("Lowest", "Middle", "Highest"), np.array_split(ranked, 3), strict=True):
        known = Outcomes(cohort.time[rows], cohort.status[rows], 2, None, rows, len(cohort))
        seen = known.mean(counts[rows], "positive")
        observed = "{:.2f} ({:.2f} to {:.2f})".format(seen.value, *seen.interval)
        row(f"{name} third", f"{expected[rows].mean():.2f}", observed)


def speed(cohorts: dict[str, dp.Cohort]) -> None:
    print()
    heading(
        "Cohort",
        f"Fit (target {FIT_SECONDS} s)",
        f"One patient's states with bands, to the end of follow-up (target {STATES_SECONDS} s)",
    )
    for name, cohort in cohorts.items():
        fit = partial(dp.fit, "multistate", cohort)
        model, patient = fit().bootstrap(cohort), cohort.subset(cohort.ids[:1])
        states = partial(model.states, patient, 0, np.linspace(0, cohort.time.max(), 50))
        row(f"`{name}`", f"{cpu_seconds(fit):.2f} s", f"{cpu_seconds(states):.3f} s")


def main() -> None:
    cohorts = accuracy() | {"hf-action": dp.example("hf-action")}
    admissions(cohorts["hf-action"])
    speed(cohorts)


if __name__ == "__main__":
    main()
