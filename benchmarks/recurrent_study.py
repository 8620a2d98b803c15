"""Which baseline predicts best in the recurrent-event models?"""

from benchmarks.timing import row  # isort: skip

from typing import get_args

import pandas as pd

import dynpred_core as dp
from dynpred_core.numerics.baselines import BaselineForm
from tests import reference


def main() -> None:
    """Five-fold Brier scores of JFM, averaged over the landmarks."""
    forms = get_args(BaselineForm)
    specs = {form: dp.Spec("jfm", baseline=form) for form in forms}
    row("Cohort", *forms)
    for name, cohort, landmarks, window in (
        ("Readmission", reference.readmission(), [90, 183, 365, 730], 730),
        ("HF-ACTION", dp.example("hf-action"), [0.25, 0.5, 1, 1.5], 2),
        ("Colorectal", reference.colorectal(), [0.25, 0.5, 1, 1.5], 1),
        ("`cardio`", dp.example("cardio"), [1, 3, 5], 3),
    ):
        runs = [dp.validate(specs, cohort, landmarks, window, seed=seed) for seed in range(2)]
        briers = pd.concat(run.metrics for run in runs).query("metric == 'brier'")
        row(name, *(f"{mean:.4f}" for mean in briers.groupby("model")["estimate"].mean()[[*forms]]))


if __name__ == "__main__":
    main()
