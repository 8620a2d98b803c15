"""Held-out accuracy on real cohorts, beside the recorded scores of the best peer on each.

Usage: python -m benchmarks.league [--kinds KIND ...] [--unaimed] [--folder FOLDER] [COHORT ...]

Each model has its default options, and is told the landmarks and window that it will be scored
at, as `dp.validate` tells it and as the peers were told. `--unaimed` tells it nothing. The cohorts
are not distributed with DynPred: FOLDER (default: ../shared/league) holds them and `scores.json`.
"""

from benchmarks.timing import heading, row, slowdown  # isort: skip

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import dynpred_core as dp
from tests.reference import SHARED


def load(folder: Path, time_unit: str) -> tuple[dp.Cohort, np.ndarray]:
    """The cohort and each patient's fold; -1 always trains."""
    tables = {path.stem: pd.read_parquet(path) for path in folder.glob("*.parquet")}
    cohort = dp.Cohort.from_tables(**tables, time_unit=time_unit)
    return cohort, pd.read_csv(folder / "folds.csv", index_col="id")["fold"][cohort.ids].to_numpy()


def held_out(
    spec: dp.Spec, cohort: dp.Cohort, folds: np.ndarray, question: dict[str, Any]
) -> tuple[float, float, float]:
    """The mean IPA and AUC over the landmarks, and the CPU seconds of one fit."""
    landmarks, window = question["landmarks"], question["window"]
    risks, seconds = {landmark: [] for landmark in landmarks}, []
    for fold in range(folds.max() + 1):
        training, test = cohort.where(folds != fold), cohort.where(folds == fold)
        start = time.process_time()
        model = spec.fit(training)
        seconds.append(time.process_time() - start)
        for landmark, found in risks.items():
            found.append(model.predict(test, landmark, window=window))
    scores = []
    for landmark, found in risks.items():
        pooled = pd.concat(found)
        rows = cohort.rows_of(pooled["id"])
        outcomes = cohort.time[rows], cohort.status[rows]
        scores.append(dp.score(*outcomes, pooled["risk"], landmark + window, None))
    ipa, auc = np.mean([(score.ipa, score.auc) for score in scores], axis=0)
    return ipa, auc, float(np.median(seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohorts", nargs="*")
    parser.add_argument("--kinds", nargs="+", default=["ensemble", "additive", "boosted"])
    parser.add_argument("--unaimed", action="store_true")
    parser.add_argument("--folder", type=Path, default=SHARED / "league")
    given = parser.parse_args()
    questions = json.loads((given.folder / "scores.json").read_text())
    dp.fit("ensemble", dp.simulate_cohort("marker", 100).cohort)  # imports are not timed
    kinds = [f"`{kind}`: IPA (AUC, seconds)" for kind in given.kinds]
    heading("Cohort", "Patients", "Best peer", "Its IPA", *kinds)
    table = []
    for name in given.cohorts or questions:
        question = questions[name]
        cohort, folds = load(given.folder / name, question["time_unit"])
        specs = [dp.Spec(kind) for kind in given.kinds]
        if not given.unaimed:
            aim = tuple(question["landmarks"]), question["window"], None
            specs = [spec.aimed_at(*aim) for spec in specs]
        found = [held_out(spec, cohort, folds, question) for spec in specs]
        peer = question["best_peer"]
        table.append([question["scores"][peer]["ipa"], *(each[0] for each in found)])
        cells = ("{:.3f} ({:.3f}, {:.1f})".format(*each) for each in found)
        row(f"`{name}`", f"{len(cohort):,}", peer, f"{table[-1][0]:.3f}", *cells)
    row("Mean", "", "", *(f"{mean:.3f}" for mean in np.mean(table, axis=0)))
    print(f"\nThis machine is {slowdown():.2f} times as slow as the one that timed the peers.")


if __name__ == "__main__":
    main()
