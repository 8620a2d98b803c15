"""100,000 patients and a million visits: read the files, fit one kind, and score everyone."""

from benchmarks.timing import row  # isort: skip

import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import dynpred_core as dp
from benchmarks.cohorts import write_registry

MOST_SECONDS, MOST_GIGABYTES = 60, 4
SPECS = {"landmark": {}, "jfm": {}, "joint": {"markers": ["m0"]}}


def read_fit_and_score(kind: str, files: list[str]) -> None:
    start = time.process_time()
    cohort = dp.read_cohort(*files)
    dp.fit(kind, cohort, **SPECS[kind]).predict(cohort, 0, window=3)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts kilobytes
    verdict = "met" if seconds <= MOST_SECONDS and peak <= MOST_GIGABYTES else "**missed**"
    job = f"`{kind}`: {len(cohort):,} patients, {len(cohort.visits):,} visits, 30 covariates"
    target = f"{MOST_SECONDS} s, {MOST_GIGABYTES} GB"
    row(job, f"{seconds:.0f} s, {peak:.1f} GB", "", "", target, verdict)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = write_registry(100_000, 1, Path(folder), visits=17)
        for kind in SPECS:  # each in a process of its own, to see its peak memory
            process = multiprocessing.get_context("spawn").Process(
                target=read_fit_and_score, args=(kind, files)
            )
            process.start()
            process.join()


if __name__ == "__main__":
    main()
