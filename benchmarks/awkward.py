"""Fit every kind, with default options, to small and awkward cohorts.

Each fit must give lawful, believable risks or a `FitError`. Anything else is a fault.
Usage: python -m benchmarks.awkward [COHORTS [KIND ...]]
"""

from benchmarks.timing import heading, row  # isort: skip

import sys
import time
import warnings
from collections import Counter

import numpy as np

import dynpred_core as dp
from benchmarks.cohorts import awkward
from dynpred_core.arrays import just_after
from dynpred_core.models.registry import KINDS
from dynpred_core.numerics.censoring import LifeTable

# The mean risk may stand this far from the Kaplan-Meier risk of the same few patients.
BELIEVABLE = 0.25
# No patient's own outcome may have been given a smaller chance than this.
LEAST_CHANCE = 1e-3


def outcome(kind: str, cohort: dp.Cohort) -> str:
    """ "fitted", "refused", or the fault."""
    try:
        model = dp.fit(kind, cohort)
    except dp.FitError:
        return "refused"
    model.summary()
    for landmark in (0.0, float(np.quantile(cohort.time, 0.2))):
        horizon = min(model.reach(cohort, np.array([landmark]))[0], np.quantile(cohort.time, 0.7))
        if not horizon > landmark:
            continue
        risk = model.predict(cohort, landmark, [horizon])["risk"]
        followed = cohort.follow_up.at_risk(landmark)
        observed = LifeTable.of(cohort.time[followed], cohort.status[followed]).incidence(horizon)
        if not abs(risk.mean() - observed) < BELIEVABLE:
            return f"mean risk {risk.mean():.2f} where {observed:.2f} is observed"
        time, ended = cohort.time[followed], cohort.status[followed] > 0
        chance = np.where(time > just_after(horizon), 1 - risk, np.where(ended, risk, 1))
        if chance.min() < LEAST_CHANCE:
            return f"a patient's outcome had a chance of {chance.min():.1g}"
    model.simulate(cohort, 0, window=0, draws=3, seed=0)
    return "fitted"


def main(count: int, kinds: list[str]) -> None:
    warnings.simplefilter("error", RuntimeWarning)
    cohorts = [awkward(seed) for seed in range(count)]
    heading("Kind", "Fitted", "FitError", "Faults", "Slowest")
    for kind in kinds:
        tally: Counter[str] = Counter()
        slowest = 0.0
        for seed, (cohort, traits) in enumerate(cohorts):
            start = time.process_time()
            try:
                found = outcome(kind, cohort)
            except Exception as error:
                found = repr(error)
            slowest = max(slowest, time.process_time() - start)
            tally[found] += 1
            if found != "fitted":
                print(f"{kind}, seed {seed}, {traits}: {found}", file=sys.stderr)
        faults = count - tally["fitted"] - tally["refused"]
        row(f"`{kind}`", tally["fitted"], tally["refused"], faults, f"{slowest:.1f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200, sys.argv[2:] or list(KINDS))
