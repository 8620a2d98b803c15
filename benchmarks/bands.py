"""Do the 95% bands hold the truth, or for an approximate kind a very large cohort's fit?

Usage: python -m benchmarks.bands FOLDER [KIND ...]
Each kind's results are kept in FOLDER, so that a run can be stopped and taken up again.
"""

from benchmarks.timing import row  # isort: skip

import sys
from dataclasses import replace
from pathlib import Path

import dynpred_core as dp
from dynpred_core.studies import Study, preset, run_study
from dynpred_core.studies.trial import PATIENTS_WITH_BANDS

WEIBULL = {"baseline": "weibull"}
LARGE = {"large_cohort": 40_000}
# By kind: the preset whose design it meets, its options, and changes to the study.
CHECKS = {
    "jfm": ("dependence", {}, {"theta": 0, "data_sets": 100}),
    "jhcm": ("dependence", WEIBULL, {"theta": 1, "data_sets": 60}),
    "tvjhcm": ("recurrent", WEIBULL, {"rho": 0.5, "data_sets": 60}),
    "joint": ("marker", {"marker_covariates": ["x"]}, {"data_sets": 60}),
    "backward": ("backward", {}, {"data_sets": 60}),
    "cox": ("marker", {}, LARGE | {"data_sets": 200}),
    "landmark": ("marker", {}, LARGE | {"data_sets": 200}),
    "landmark_frailty": ("marker", {}, LARGE | {"data_sets": 100}),
    "copula": ("marker", {}, LARGE | {"data_sets": 60}),
}


def study_of(kind: str) -> Study:
    name, options, changes = CHECKS[kind]
    study = preset(name)
    landmarks = study.landmarks if len(study.landmarks) == 3 else (0, 2, 4)
    study = replace(study, models={kind: dp.Spec(kind, **options)}, landmarks=landmarks)
    return study.changed(n=400, test_size=3 * PATIENTS_WITH_BANDS, replicates=80, **changes)


def main(folder: str, *kinds: str) -> None:
    row("Kind", "Design", "Data sets (failed)", "True risk", "Large fit", "Parameters", "Width")
    for kind in kinds or CHECKS:
        result = run_study(study_of(kind), resume=Path(folder, f"bands-{kind}.jsonl"))
        found = result.overall.query("model == @kind").set_index("measure")
        shares = [
            "{:.1%} ± {:.1%}".format(*found.loc[name, ["estimate", "mc_se"]])
            if name in found.index
            else ""
            for name in ("band_coverage", "large_fit_coverage")
        ]
        terms = result.parameters.query("measure == 'coverage'")["estimate"]
        row(
            f"`{kind}`",
            f"`{result.study.design}`",
            "{fitted} ({failed})".format(**result.fits.iloc[0]),
            *shares,
            "" if result.study.sizes.large_cohort else f"{terms.mean():.1%}",
            f"{found.at['band_width', 'estimate']:.3f}",
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
