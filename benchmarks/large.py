"""Large cohorts, each job in a process of its own, so that its peak memory shows.

Usage: python -m benchmarks.large [PART ...], of: single, ensemble, command.
"""

from benchmarks.timing import against_limit, cpu_seconds, row  # isort: skip

import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import dynpred_core as dp
from benchmarks.cohorts import registry, write_registry
from benchmarks.features import run

MOST_SECONDS, MOST_GIGABYTES = 60, 4
SPECS = {"landmark": {}, "jfm": {}, "joint": {"markers": ["m0"]}}
# Patients, markers and event types, and the most seconds for the default ensemble.
ENSEMBLES = ((9_000, 7, 10, 25), (30_000, 5, 1, 40), (100_000, 5, 1, 90))


def apart(job: Callable[..., None], *arguments: object) -> None:
    process = multiprocessing.get_context("spawn").Process(target=job, args=arguments)
    process.start()
    process.join()


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts kilobytes


def read_fit_and_score(kind: str, files: list[str]) -> None:
    start = time.process_time()
    cohort = dp.read_cohort(*files)
    dp.fit(kind, cohort, **SPECS[kind]).predict(cohort, 0, window=3)
    seconds, peak = time.process_time() - start, peak_gigabytes()
    verdict = "met" if seconds <= MOST_SECONDS and peak <= MOST_GIGABYTES else "**missed**"
    job = f"`{kind}`: {len(cohort):,} patients, {len(cohort.visits):,} visits, 30 covariates"
    target = f"{MOST_SECONDS} s, {MOST_GIGABYTES} GB"
    row(job, f"{seconds:.0f} s, {peak:.1f} GB", "", "", target, verdict)


def fit_ensemble(size: int, markers: int, types: int, limit: float) -> None:
    patients, visits, events = registry(size, 2, markers=markers)
    if types > 1:
        events["type"] = np.random.default_rng(2).choice([*"abcdefghij"][:types], len(events))
    cohort = dp.Cohort.from_tables(patients, visits, events)
    seconds = cpu_seconds(lambda: dp.fit("ensemble", cohort), 1)
    job = f"Ensemble, {size:,} patients, {markers} markers, event types: {types}"
    against_limit(f"{job} ({peak_gigabytes():.1f} GB)", seconds, limit)


def single(folder: Path) -> None:
    files = write_registry(100_000, 1, folder, visits=17)
    for kind in SPECS:
        apart(read_fit_and_score, kind, files)


def ensemble(_: Path) -> None:
    for each in ENSEMBLES:
        apart(fit_ensemble, *each)


def command(folder: Path) -> None:
    """By the clock, on one core and on all, with the default model."""
    files, model = write_registry(30_000, 3, folder), folder / "model.dynpred"
    lines = {
        "fit": [*files, "--window", 3, "-o", model],
        "predict": [model, *files, "--window", 1, "-o", folder / "list.csv"],
        "validate": [*files, "--window", 3],
    }
    for name, line in lines.items():
        seconds = []
        for jobs in (["--jobs", 1], []):
            start = time.monotonic()
            run(name, *line, *jobs)
            seconds.append(time.monotonic() - start)
        one, every = seconds
        row(f"`dynpred {name}`, 30,000 patients", f"{one:.0f} s on one core, {every:.0f} s on all")


if __name__ == "__main__":
    parts = {each.__name__: each for each in (single, ensemble, command)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
