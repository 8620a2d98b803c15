"""Timing against the peers' recorded runs. Import this before NumPy: it asks for one thread."""

import os
import time
from collections.abc import Callable
from functools import cache

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

YARDSTICK_FOR_PEERS = 1.07  # seconds, on the machine where the peers were recorded


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of a few runs, so that first-call imports are not counted."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


@cache
def slowdown() -> float:
    """How much slower this machine is than the peers'."""
    return cpu_seconds(lambda: sum(i * i for i in range(20_000_000)), 2) / YARDSTICK_FOR_PEERS


def against_peer(
    job: str,
    work: Callable[[], object],
    peer: str,
    recorded: float,
    target: float,
    repeats: int = 3,
) -> None:
    """Print a table row: our time, the peer's scaled to this machine, the ratio and its target."""
    ours, theirs = cpu_seconds(work, repeats), recorded * slowdown()
    ratio = theirs / ours
    verdict = "met" if ratio >= target else "**missed**"
    row(job, f"{ours:.3g} s", f"{peer}, {theirs:.3g} s", f"{ratio:.1f}×", f"{target:g}×", verdict)


def against_limit(job: str, seconds: float, limit: float) -> None:
    """Print a table row for a job whose target is a time."""
    row(
        job, f"{seconds:.3g} s", "", "", f"{limit:g} s", "met" if seconds <= limit else "**missed**"
    )


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: object) -> None:
    row(*cells)
    print("|" + "---|" * len(cells))


def significant(seconds: float) -> str:
    """Two digits, with no exponent."""
    return f"{float(f'{seconds:.2g}'):g}"
