"""Each kind with default options on the examples: what a user of the app waits for."""

from benchmarks.timing import cpu_seconds, row  # isort: skip

import sys
from functools import partial

import numpy as np

import dynpred_core as dp
from dynpred_core.examples import EXAMPLES
from dynpred_core.models.registry import model_classes

LANDMARK = 1.0


def main(names: tuple[str, ...] = ("pbc", "cardio")) -> None:
    row("Example", "Kind", "Fit", "200 replicates", "Curve with band", "1,000 twins")
    for name in names:
        cohort, window = dp.example(name), EXAMPLES[name].window
        patient = cohort.subset(cohort.ids[cohort.time > LANDMARK][:1])
        times = LANDMARK + np.linspace(0, window, 31)
        for kind in (each.about.kind for each in model_classes() if not each.unsuitable(cohort)):
            seconds = timings(dp.Spec(kind).aimed_at((), window, None), cohort, patient, times)
            row(f"`{name}`", f"`{kind}`", *(f"{each:.2g}" for each in seconds))


def timings(spec: dp.Spec, cohort: dp.Cohort, patient: dp.Cohort, times: np.ndarray) -> list[float]:
    models: list[dp.Model] = []
    return [
        cpu_seconds(lambda: models.append(spec.fit(cohort)), 1),
        cpu_seconds(lambda: models.append(models[0].bootstrap(cohort)), 1),
        cpu_seconds(partial(models[1].predict, patient, LANDMARK, times)),
        cpu_seconds(partial(models[1].simulate, patient, LANDMARK, times, 1000)),
    ]


if __name__ == "__main__":
    main(tuple(sys.argv[1:]) or ("pbc", "cardio"))
