"""Every feature of every kind, with default options, as the cohort grows.

The cohorts have 30 covariates, five markers (one ordinal), about ten visits and three recurrent
events a patient, and two causes. The library's and the command's cells are CPU seconds on one
thread; the browser's are by the clock.
"""

from benchmarks.timing import cpu_seconds, heading, row, significant  # isort: skip

import argparse
import io
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import dynpred_core as dp
from benchmarks.cohorts import write_registry
from benchmarks.pages import through_browser
from dynpred_core.models.registry import KINDS, model_class
from dynpred_core.reports.validation import validation_report

LANDMARK, WINDOW = 2.0, 3.0
POSTERIOR_DRAWS = 400
# Each feature of the library, and the one whose result it needs.
LIBRARY = {
    "fit": None,
    "bootstrap": "fit",
    "posterior": "fit",
    "predict": "fit",
    "slider": "bootstrap",
    "forecast": "fit",
    "twins": "bootstrap",
    "explain": "fit",
    "worklist": "bootstrap",
    "save": "bootstrap",
    "validate": None,
    "report": "validate",
}
COMMAND = {"fit": None, "predict": "fit", "simulate": "fit", "validate": None}
PATIENCE = "most seconds for a posterior, a validation, or everyone's intervals"
Steps = dict[str, Callable[[], object]]


class Patience:
    """A progress callback that cancels the work once its time is up."""

    def __init__(self, seconds: float) -> None:
        self.end = time.process_time() + seconds

    def __call__(self, fraction: float, message: str) -> None:
        if time.process_time() > self.end:
            raise dp.Cancelled(f" ({fraction:.0%})")


def library(kind: str, cohort: dp.Cohort, patience: float, done: dict[str, Any]) -> Steps:
    """Everyone's risks and forecasts; one patient's curve, twins and explanation."""
    spec, about = dp.Spec(kind).aimed_at((LANDMARK,), WINDOW, None), model_class(kind).about
    patient = cohort.subset(cohort.ids[cohort.time > LANDMARK + 1][:1])
    curve = np.linspace(0, WINDOW, 31)

    def long(work: Callable[..., object], *arguments: object) -> object:
        return work(*arguments, progress=Patience(patience))

    steps: Steps = {
        "fit": lambda: spec.fit(cohort),
        "bootstrap": lambda: done["fit"].bootstrap(cohort),
        "posterior": lambda: long(done["fit"].posterior, cohort, POSTERIOR_DRAWS),
        "predict": lambda: done["fit"].predict(cohort, LANDMARK, window=WINDOW),
        "slider": lambda: done["bootstrap"].predict(patient, LANDMARK, window=curve),
        "forecast": lambda: done["fit"].forecast(cohort, LANDMARK, window=WINDOW),
        "twins": lambda: done["bootstrap"].simulate(patient, LANDMARK, None, 1000, window=curve),
        "explain": lambda: dp.explain(done["fit"], cohort, patient.ids[0], LANDMARK, WINDOW),
        "worklist": lambda: dp.worklist(done["bootstrap"], cohort, 1.0),
        "save": lambda: dp.save(done["bootstrap"], io.BytesIO()),
        "validate": lambda: long(dp.validate, {kind: spec}, cohort, [LANDMARK], WINDOW),
        "report": lambda: validation_report(done["validate"], cohort, {kind: done["fit"]}),
    }
    offered = {"posterior": about.posterior, "forecast": about.forecasts}
    return {name: step for name, step in steps.items() if offered.get(name, True)}


def command(kind: str, files: list[str], patience: float) -> Steps:
    """`fit` bootstraps and saves, `predict` is the worklist, and `validate` writes the report."""
    model, table, report = (Path(files[0]).with_name(n) for n in ("m.dynpred", "t.csv", "r.html"))
    window = ["--window", WINDOW]
    lines = {
        "fit": [*files, "-m", kind, "-o", model, *window],
        "predict": [model, *files, "-o", table, "--window", 1],
        "simulate": [model, *files, "-o", table, "--patient", 1, "--draws", 1000, *window],
        "validate": [*files, "-m", kind, "--landmark", LANDMARK, *window, "--report", report],
    }
    limits = {"predict": patience, "validate": patience}
    return {name: partial(run, name, *at, patience=limits.get(name)) for name, at in lines.items()}


def run(*arguments: object, patience: float | None = None) -> None:
    line = [sys.executable, "-m", "dynpred_core.cli", *map(str, arguments)]
    subprocess.run(line, check=True, capture_output=True, timeout=patience)


def cells(
    steps: Steps, needs: dict[str, str | None], asked: argparse.Namespace, done: dict[str, Any]
) -> Iterator[str]:
    """Take the steps in turn, keeping their results in `done`."""
    for name, needed in needs.items():
        if name not in steps:
            yield ""
        elif name in asked.skip or (needed and needed not in done):
            yield "not run"
        else:
            start = spent()
            try:
                done[name] = steps[name]()
                yield significant(spent() - start)
            except dp.Cancelled as share_done:
                yield f">{asked.patience:g}{share_done}"
            except subprocess.TimeoutExpired:
                yield f">{asked.patience:g}"


def spent() -> float:
    """CPU seconds of this process and of the commands that it has run."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def command_seconds(*arguments: object) -> str:
    start = spent()
    run(*arguments)
    return significant(spent() - start)


def through_library(files: list[str], asked: argparse.Namespace) -> None:
    cohort = dp.read_cohort(*files)
    seconds = cpu_seconds(partial(dp.read_cohort, *files), 1)
    print(f"\nThe library reads {cohort} in {significant(seconds)} s.\n")
    heading("Kind", *LIBRARY)
    for kind in asked.kinds:
        done: dict[str, Any] = {}
        row(f"`{kind}`", *cells(library(kind, cohort, asked.patience, done), LIBRARY, asked, done))


def through_command(files: list[str], asked: argparse.Namespace) -> None:
    start, check = command_seconds("--help"), command_seconds("check", *files)
    print(f"\nThe command starts in {start} s, and `check` reads the files in {check} s.\n")
    heading("Kind", *COMMAND)
    for kind in asked.kinds:
        row(f"`{kind}`", *cells(command(kind, files, asked.patience), COMMAND, asked, {}))


ROUTES = {"library": through_library, "command": through_command, "browser": through_browser}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[300, 3_000, 30_000])
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--through", nargs="+", choices=ROUTES, default=list(ROUTES))
    parser.add_argument("--skip", nargs="+", default=[], help="features to leave out")
    parser.add_argument("--patience", type=float, default=1800, help=PATIENCE)
    parser.add_argument("--seed", type=int, default=int(time.time()), help="default: a fresh one")
    asked = parser.parse_args()
    for size in asked.sizes:
        print(f"\n{size:,} patients, seed {asked.seed}")
        with tempfile.TemporaryDirectory() as folder:
            files = write_registry(size, asked.seed, Path(folder))
            for route in asked.through:
                ROUTES[route](files, asked)


if __name__ == "__main__":
    main()
