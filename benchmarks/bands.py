"""Do the 95% bands hold the truth, or for an approximate kind a very large cohort's fit?

Usage: python -m benchmarks.bands FOLDER [KIND ...]
Each study's results are kept in FOLDER, so that a run can be stopped and taken up again.
The ensemble's bands are checked in `benchmarks.traits`.
"""

from benchmarks.timing import heading, row  # isort: skip

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.linalg import expm

import dynpred_core as dp
from dynpred_core.studies import Study, preset, run_study
from dynpred_core.studies.trial import PATIENTS_WITH_BANDS
from tests.models.multistate import chains

PATIENTS, REPLICATES = 400, 80
WEIBULL = {"baseline": "weibull"}
LARGE = {"large_cohort": 40_000}
# By kind: the preset (or else design) that it meets, its options, and changes to the study.
CHECKS: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "additive": ("traits", {}, {"trait": "u_shape", "data_sets": 60}),
    "boosted": ("traits", {}, {"trait": "u_shape", "data_sets": 60}),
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
CHAINS = 60


def study_of(kind: str) -> Study:
    name, options, changes = CHECKS[kind]
    models = {kind: dp.Spec(kind, **options)}
    study = Study(name, models, (0, 2, 4), window=3) if name == "traits" else preset(name)
    landmarks = study.landmarks if len(study.landmarks) == 3 else (0, 2, 4)
    return replace(study, models=models, landmarks=landmarks).changed(
        n=PATIENTS, test_size=3 * PATIENTS_WITH_BANDS, replicates=REPLICATES, **changes
    )


def in_study(kind: str, folder: str) -> None:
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
        "" if result.study.sizes.large_cohort or terms.empty else f"{terms.mean():.1%}",
        f"{found.at['band_width', 'estimate']:.3f}",
    )


def chain_bands(seed: int) -> np.ndarray:
    """(2, 2) the share of the bands that hold the truth, and their width: risks, then states."""
    landmark, window = 1, 3
    cohort = chains.cohort_of(*chains.markov_tables(PATIENTS, seed=seed))
    model = dp.fit("multistate", cohort, window=window).bootstrap(cohort, REPLICATES, seed)
    in_each_state = chains.probes([], [(0.4, "fall")], [(0.2, "fall"), (0.8, "infection")])
    truth = expm(chains.generator(chains.RATES) * window)[:3]
    risks = model.predict(in_each_state, landmark, window=window)[["risk_lower", "risk_upper"]]
    states = model.states(in_each_state, landmark, window=window)[["lower", "upper"]]
    found = []
    for bands, true in ((risks, truth[:, 3:].sum(1)), (states, truth.ravel())):
        possible = true > 0  # nobody returns to "no event"
        (lower, upper), true = bands.to_numpy()[possible].T, true[possible]
        found.append([np.mean((lower <= true) & (true <= upper)), np.mean(upper - lower)])
    return np.array(found)


def in_chains() -> None:
    """No design of the studies has states, so the truth is a Markov chain's matrix exponential."""
    found = np.stack([chain_bands(seed) for seed in range(CHAINS)], axis=-1)
    for name, (held, width) in zip(("risks", "states"), found, strict=True):
        share = f"{held.mean():.1%} ± {held.std(ddof=1) / np.sqrt(CHAINS):.1%}"
        row(f"`multistate`, {name}", "Markov", f"{CHAINS}", share, "", "", f"{width.mean():.3f}")


def main(folder: str, *kinds: str) -> None:
    heading("Kind", "Design", "Data sets (failed)", "True risk", "Large fit", "Parameters", "Width")
    for kind in kinds or ("multistate", *CHECKS):
        if kind == "multistate":
            in_chains()
        else:
            in_study(kind, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
