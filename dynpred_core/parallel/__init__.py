"""Independent tasks, so that one call runs on one core, on several or on a Dask cluster.

Seeds belong to tasks, never to workers: results do not depend on where the tasks run.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from dynpred_core.errors import DataError
from dynpred_core.parallel.cluster import connected, on_cluster
from dynpred_core.parallel.cores import core_count, on_cores
from dynpred_core.progress import Progress, between

Result = TypeVar("Result")

_runner: ContextVar[Callable[..., Iterator[Any]] | None] = ContextVar("runner", default=None)


@contextmanager
def workers(jobs: int | None = 1, scheduler: str | None = None) -> Iterator[None]:
    """Share long work among `jobs` processes (None: one a core), or send it to a Dask scheduler."""
    if jobs is not None and jobs < 1:
        raise DataError("The number of jobs must be 1 or more.")
    with ExitStack() as stack:
        if scheduler is not None:
            runner = partial(on_cluster, stack.enter_context(connected(scheduler)))
        else:
            runner = partial(on_cores, jobs := jobs or core_count())
            if jobs > 1:  # BLAS's own threads would compete for the same cores
                stack.enter_context(threadpool_limits(1, "blas"))
        stack.callback(_runner.reset, _runner.set(runner))
        yield


def run_tasks(
    tasks: Sequence[Callable[[], Result]], progress: Progress, message: str
) -> Iterator[Result]:
    """The tasks' results, in order, from whichever workers `workers` has set up."""
    return run_long_tasks([partial(_unwatched, task) for task in tasks], progress, message)


def run_long_tasks(
    tasks: Sequence[Callable[[Progress], Result]], progress: Progress, message: str
) -> Iterator[Result]:
    """As `run_tasks`, but each task takes a callback, so that it can be followed and cancelled.

    Tasks in other processes cannot call back, and report only as they end.
    """
    progress(0.0, message)
    runner = _runner.get() or partial(on_cores, 1)
    return runner(tasks, between(progress, 0, 1, message))


def _unwatched(task: Callable[[], Result], _: Progress) -> Result:
    return task()
