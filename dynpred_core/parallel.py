"""Independent tasks through joblib, so that one call runs serially, on processes or on Dask.

Seeds belong to tasks, never to workers: results do not depend on where the tasks run.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, TypeVar

from dynpred_core.errors import DataError
from dynpred_core.progress import Progress, between, silent

Result = TypeVar("Result")


def run_tasks(
    tasks: Sequence[Callable[[], Result]], progress: Progress, message: str
) -> Iterator[Result]:
    """The tasks' results, in order, from whichever workers `workers` has set up."""
    from joblib import Parallel, delayed

    progress(0.0, message)
    # Cancelling drops the pending tasks on purpose.
    warnings.filterwarnings("ignore", ".*adjusting the input task iterator", UserWarning)
    # Dask would scatter a task's arguments, and lose them for good with their worker: hence none.
    results: Any = Parallel(return_as="generator")(delayed(partial(_alone, t))() for t in tasks)
    with closing(results):
        for done, result in enumerate(results, start=1):
            yield result
            progress(done / len(tasks), message)


def run_long_tasks(
    tasks: Sequence[Callable[[Progress], Result]], progress: Progress, message: str
) -> Iterator[Result]:
    """As `run_tasks`, but each task takes a callback, so that it can be followed and cancelled.

    Tasks in other processes cannot call back, and report only as they end.
    """
    from joblib import effective_n_jobs

    def callback(at: int) -> Progress:
        here = effective_n_jobs(None) == 1
        return (
            between(progress, at / len(tasks), (at + 1) / len(tasks), message) if here else silent
        )

    bound = [partial(task, callback(at)) for at, task in enumerate(tasks)]
    return run_tasks(bound, progress, message)


def _alone(task: Callable[[], Result]) -> Result:
    """A task's own tasks stay with it: the workers are busy with its siblings already."""
    from joblib import parallel_config

    with parallel_config(backend="sequential", n_jobs=1):
        return task()


@contextmanager
def workers(jobs: int = 1, scheduler: str | None = None) -> Iterator[None]:
    """Send bootstraps, validation and studies to `jobs` processes, or to a Dask scheduler."""
    from joblib import parallel_config

    if scheduler is None:
        if jobs < 1:
            raise DataError("The number of jobs must be 1 or more.")
        with parallel_config(n_jobs=jobs), _lost_workers(BrokenExecutor):
            yield
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise DataError("A scheduler needs Dask. Install it with dynpred[cluster].") from None
    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError):
        raise DataError(f"No Dask scheduler answers at {scheduler}. Check the address.") from None
    with client, parallel_config(backend="dask", n_jobs=-1), _lost_workers(KilledWorker):
        try:
            yield
        except TimeoutError:
            raise DataError(f"The scheduler at {scheduler} has no workers. Start some.") from None


@contextmanager
def _lost_workers(sign: type[Exception]) -> Iterator[None]:
    try:
        yield
    except sign:
        raise DataError(
            "A worker was stopped, most likely for lack of memory. Use fewer workers on each "
            "machine. A study can resume from its file."
        ) from None
