"""Every feature of every kind, with default options, as the cohort grows.

The cohorts have 30 covariates, five markers (one ordinal), about ten visits and three recurrent
events a patient, and two causes. Cells are CPU seconds on one thread.
Usage: python -m benchmarks.features [--sizes N ...] [--kinds KIND ...] [--through library command]
"""

from benchmarks.timing import cpu_seconds, row  # isort: skip

import argparse
import io
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import dynpred_core as dp
from benchmarks.cohorts import write_registry
from dynpred_core.models.kinds import KINDS
from dynpred_core.reports.validation import validation_report

LANDMARK, WINDOW = 2.0, 3.0
POSTERIOR_DRAWS = 400
LIBRARY = (
    "fit",
    "bootstrap",
    "posterior",
    "predict",
    "slider",
    "forecast",
    "twins",
    "explain",
    "worklist",
    "save",
    "validate",
    "report",
)
COMMAND = ("check", "fit", "predict", "simulate", "validate")


def library(kind: str, cohort: dp.Cohort, skipped: list[str]) -> Iterator[str]:
    """One cell for each of `LIBRARY`: everyone's risks and forecasts, and one patient's twins."""
    done: dict[str, Any] = {}
    spec = dp.Spec(kind).aimed_at((LANDMARK,), WINDOW, None)
    patient = cohort.subset(cohort.ids[cohort.time > LANDMARK + 1][:1])
    curve = np.linspace(0, WINDOW, 31)
    steps: dict[str, Callable[[], object]] = {
        "fit": lambda: spec.fit(cohort),
        "bootstrap": lambda: done["fit"].bootstrap(cohort),
        "posterior": lambda: done["fit"].posterior(cohort, POSTERIOR_DRAWS),
        "predict": lambda: done["fit"].predict(cohort, LANDMARK, window=WINDOW),
        "slider": lambda: done["bootstrap"].predict(patient, LANDMARK, window=curve),
        "forecast": lambda: done["fit"].forecast(cohort, LANDMARK, window=WINDOW),
        "twins": lambda: done["bootstrap"].simulate(patient, LANDMARK, None, 1000, window=curve),
        "explain": lambda: dp.explain(done["fit"], cohort, patient.ids[0], LANDMARK, WINDOW),
        "worklist": lambda: dp.worklist(done["bootstrap"], cohort, 1.0),
        "save": lambda: dp.save(done["bootstrap"], io.BytesIO()),
        "validate": lambda: dp.validate({kind: spec}, cohort, [LANDMARK], WINDOW),
        "report": lambda: validation_report(done["validate"], cohort, {kind: done["fit"]}),
    }
    for name in LIBRARY:
        about = done["fit"].about if done else None
        absent = about and {"posterior": not about.posterior, "forecast": not about.forecasts}.get(
            name
        )
        if absent or name in skipped:
            yield "" if absent else "not run"
            continue
        yield f"{cpu_seconds(lambda name=name: done.update({name: steps[name]()}), 1):.2g}"


def command(kind: str, files: list[str], folder: Path, skipped: list[str]) -> Iterator[str]:
    """One cell for each of `COMMAND`, start-up and reading included."""
    model, table, question = folder / "m.dynpred", folder / "out.csv", ["--window", WINDOW]
    lines = {
        "check": files,
        "fit": [*files, "-m", kind, "-o", model, *question],
        "predict": [model, *files, "-o", table, "--window", 1],
        "simulate": [model, *files, "-o", table, "--patient", 1, "--draws", 1000, *question],
        "validate": [*files, "-m", kind, "--landmark", LANDMARK, *question],
    }
    for name in COMMAND:
        yield "not run" if name in skipped else f"{command_seconds(name, *lines[name]):.2g}"


def command_seconds(*arguments: object) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    line = [sys.executable, "-m", "dynpred_core.cli", *map(str, arguments)]
    subprocess.run(line, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[300, 3_000, 30_000])
    parser.add_argument("--kinds", nargs="+", default=list(KINDS))
    parser.add_argument("--through", nargs="+", default=["library", "command"])
    parser.add_argument("--skip", nargs="+", default=[], help="features to leave out")
    parser.add_argument("--seed", type=int, default=int(time.time()), help="default: a fresh one")
    asked = parser.parse_args()
    print(f"Seed {asked.seed}. The command starts in {command_seconds('--help'):.2f} s.\n")
    for size in asked.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            files = write_registry(size, asked.seed, Path(scratch))
            cohort = dp.read_cohort(*files)
            print(f"{cohort}: read in {cpu_seconds(lambda: dp.read_cohort(*files), 1):.2g} s.\n")  # noqa: B023
            if "library" in asked.through:
                row("Library", *LIBRARY)
                for kind in asked.kinds:
                    row(f"`{kind}`", *library(kind, cohort, asked.skip))
            if "command" in asked.through:
                row("Command", *COMMAND)
                for kind in asked.kinds:
                    row(f"`{kind}`", *command(kind, files, Path(scratch), asked.skip))


if __name__ == "__main__":
    main()
