"""Held-out marker forecasts against the last value, and risks, with and without serial paths.

Usage: python -m benchmarks.forecasts [STUDY ...] [--kinds KIND ...] [--serial auto off]

An error is the root mean square, on the scale that the model reads, over the last value's. Each
patient gives their first visit after each landmark, and their first in the distant span.
The studies are four cohorts of the league, which is not distributed, and `fluctuating` (simulated),
`hf-action` and `speed`.
"""

from benchmarks.timing import against_limit, cpu_seconds, heading, row  # isort: skip

import argparse
import json
import time
from functools import partial

import numpy as np
import pandas as pd

import dynpred_core as dp
from benchmarks.league import load
from tests.models.cohorts import fluctuating
from tests.reference import SHARED

DISTANT = {"pbc": (2, 3), "renal": (2, 3), "paquid": (3, 6), "icu": (0.75, 1.25)}


def forecast_errors(model, test: dp.Cohort, landmark: float, distant: tuple) -> pd.DataFrame:
    """A row a patient, marker and horizon: both squared errors, and whether the range held."""
    found, at_risk = [], test.ids[test.follow_up.at_risk(landmark)]
    for marker in model.design.markers:
        visits = test.visits[["id", "time", marker.name]].dropna()
        visits = visits[visits["id"].isin(at_risk)].rename(columns={marker.name: "value"})
        last = visits[visits["time"] <= landmark].groupby("id")["value"].last()
        later = visits[(visits["time"] > landmark) & visits["id"].isin(last.index)]
        later = later[later["time"] <= model.design.time_scale]
        far = later[(later["time"] - landmark).between(*distant)]
        for horizon, rows in (("next", later), ("distant", far)):
            first = rows.groupby("id").first()
            if first.empty:
                continue
            now = np.full(len(first), float(landmark))
            histories = model.design.histories(test, test.rows_of(first.index), now)
            when = first[["time"]].to_numpy() / model.design.time_scale
            quantiles = model.marker_quantiles(histories, when, np.array([0.025, 0.5, 0.975]))
            at = model.design.markers.index(marker)
            low, median, high = marker.encode(marker.expected(quantiles[:, 0, at].T))
            value, before = (
                marker.encode(v.to_numpy(float)) for v in (first["value"], last[first.index])
            )
            errors = {"model": (value - median) ** 2, "last": (value - before) ** 2}
            held = (low - 1e-9 <= value) & (value <= high + 1e-9)
            found.append(
                pd.DataFrame(errors).assign(marker=marker.name, horizon=horizon, held=held)
            )
    return pd.concat(found) if found else pd.DataFrame()


def league(name: str, spec: dp.Spec, label: str) -> list[float]:
    question = json.loads((SHARED / "league" / "scores.json").read_text())[name]
    cohort, folds = load(SHARED / "league" / name, question["time_unit"])
    landmarks, window = question["landmarks"], question["window"]
    errors, risks, seconds = [], {landmark: [] for landmark in landmarks}, []
    for fold in range(folds.max() + 1):
        start = time.process_time()
        model, test = spec.fit(cohort.where(folds != fold)), cohort.where(folds == fold)
        seconds.append(time.process_time() - start)
        for landmark in landmarks:
            errors.append(forecast_errors(model, test, landmark, DISTANT[name]))
            risks[landmark].append(model.predict(test, landmark, window=window))
    scores = []
    for landmark, found in risks.items():
        pooled = pd.concat(found)
        rows = cohort.rows_of(pooled["id"])
        outcomes = cohort.time[rows], cohort.status[rows]
        scores.append(dp.score(*outcomes, pooled["risk"], landmark + window))
    means = pd.concat(errors).groupby(["marker", "horizon"]).mean()
    means["ratio"] = np.sqrt(means["model"] / means["last"])
    cells = (
        ", ".join(f"{m} {r.ratio:.2f} ({r.held:.0%})" for m, r in means.xs(h, level=1).iterrows())
        for h in ("next", "distant")
    )
    ipa, ratio = np.mean([(each.ipa, each.oe_ratio) for each in scores], axis=0)
    row(f"`{name}`", label, *cells, f"{ipa:.3f}", f"{ratio:.2f}", f"{np.median(seconds):.1f} s")
    return means["ratio"].tolist()


def calibration(spec: dp.Spec, label: str) -> None:
    """Means over four pairs of hourly cohorts, two days ahead."""
    for follows in ("level", "mean"):
        scores = []
        for seed in range(4):
            model = spec.fit(fluctuating(1500, seed, follows))
            test = fluctuating(4000, 100 + seed, follows)
            for landmark in (12, 24, 48):
                found = model.predict(test, landmark, window=48)
                rows = test.rows_of(found["id"])
                score = dp.score(test.time[rows], test.status[rows], found["risk"], landmark + 48)
                scores.append((score.oe_ratio, score.calibration_slope, score.ipa))
        means = np.reshape(scores, (4, 3, 3)).mean(0)
        row(follows, label, *("{:.2f}, {:.2f}, {:.3f}".format(*each) for each in means))


def admissions() -> None:
    """HF-ACTION, a year ahead, in five folds. The count is of admissions within two years."""
    cohort, landmarks = dp.example("hf-action"), [0.5, 1, 1.5, 2]
    specs = {
        f"`{kind}`, run_up {choice}": dp.Spec(kind, run_up=choice)
        for kind in ("jfm", "jhcm")
        for choice in ("auto", "off")
    }
    found = dp.validate(specs, cohort, landmarks, 1, 5, horizons=(), subgroups=()).metrics
    means = found.groupby(["model", "metric"])["estimate"].mean()
    heading("Model", "Calibration slope", "O/E", "IPA", "Simulated admissions a patient")
    for name, spec in specs.items():
        count = spec.fit(cohort).simulate(cohort, 0, [2], draws=50, seed=1)["events"].mean()
        cells = (f"{means[name, each]:.3f}" for each in ("calibration_slope", "oe_ratio", "ipa"))
        row(name, *cells, f"{count:.2f}")
    times = cohort.events["time"][cohort.events["time"] <= 2].to_numpy()
    followed = (cohort.time >= times[:, None]).sum(1)
    alive = cohort.follow_up.life_table().survival(times)
    row("Observed", "", "", "", f"{(alive / followed).sum():.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cohorts", nargs="*", default=[*DISTANT, "fluctuating", "hf-action", "speed"]
    )
    parser.add_argument("--kinds", nargs="+", default=["joint", "backward"])
    parser.add_argument("--serial", nargs="+", default=["auto", "off"])
    asked = parser.parse_args()
    specs = {
        f"`{kind}`" + ", not serial" * (serial == "off"): dp.Spec(kind, serial=serial)
        for kind in asked.kinds
        for serial in asked.serial
    }
    if names := [name for name in asked.cohorts if name in DISTANT]:
        heading("Cohort", "Model", "Next visit (in range)", "Distant", "IPA", "O/E", "Fit")
        for label, spec in specs.items():
            ratios = []
            for name in names:
                try:
                    ratios += league(name, spec, label)
                except dp.FitError:
                    row(f"`{name}`", label, "did not converge", *[""] * 4)
            row(
                "All",
                label,
                f"mean {np.mean(ratios):.2f}",
                f"worst {np.max(ratios, initial=0):.2f}",
                *[""] * 3,
            )
    if "fluctuating" in asked.cohorts:
        heading("Hazard follows", "Model", *(f"O/E, slope, IPA at {s} hours" for s in (12, 24, 48)))
        for label, spec in specs.items():
            calibration(spec, label)
    if "hf-action" in asked.cohorts:
        admissions()
    if "speed" in asked.cohorts:
        cohort = dp.example("pbc")
        for label, spec in specs.items():
            model, times = spec.fit(cohort), np.linspace(3, 8, 21)
            twins = partial(model.simulate, cohort.subset([2]), 3, times, draws=1000, seed=1)
            against_limit(f"1,000 twins, {label}", cpu_seconds(twins), 0.1)


if __name__ == "__main__":
    main()
