"""The landmark models against R's survival and coxme (recorded) and lifelines (run here)."""

from benchmarks.timing import against_peer, cpu_seconds, row  # isort: skip

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter

import dynpred_core as dp

# The question of the peers' recorded runs.
PEERS_MODEL = {
    "covariates": ["age", "sex"],
    "markers": ["bili", "albumin"],
    "variant": "stratified",
    "landmarks": np.arange(0, 6.1, 0.5),
    "window": 3,
    "ridge": 0,
}


def main() -> None:
    cohort, spec = dp.example("pbc").censor([2]), dp.Spec("landmark", **PEERS_MODEL)

    def fit() -> object:
        return spec.fit(cohort).summary()

    model = spec.fit(cohort)
    against_peer("Landmark supermodel, PBC, stack and fit", fit, "survival", 0.05, 3, repeats=20)
    against_peer("Its 200 bootstrap refits", lambda: model.bootstrap(cohort), "survival", 4.4, 10)

    rows = model.stacking.rows(model.training_sample(cohort))[0]
    stacked = pd.DataFrame(rows.x).add_prefix("x")
    stacked = stacked.assign(time=rows.spells.exit, event=rows.spells.cause, landmark=rows.stratum)
    theirs = cpu_seconds(lambda: CoxPHFitter().fit(stacked, "time", "event", strata=["landmark"]))
    ours = cpu_seconds(fit, 20)
    peer = f"lifelines (this run; rows ready, no robust errors), {theirs:.3g} s"
    row("The same fit", f"{ours:.3g} s", peer, f"{theirs / ours:.1f}×", "", "")

    frailty = dp.Spec("landmark_frailty", variance=0.25, **PEERS_MODEL)
    job, peer = "Landmark frailty at one variance, PBC", "coxme (with its variance search)"
    against_peer(job, lambda: frailty.fit(cohort).summary(), peer, 0.6, 5, repeats=10)


if __name__ == "__main__":
    main()
