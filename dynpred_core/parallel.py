"""Independent tasks, so that one call runs serially, on joblib's processes or on Dask.

Seeds belong to tasks, never to workers: results do not depend on where the tasks run.
"""

import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from dynpred_core.errors import DataError
from dynpred_core.progress import Progress, between, silent

Result = TypeVar("Result")

PATIENCE = 10.0  # seconds, for a scheduler to answer and for a worker to come back
_dask_client: ContextVar[Any] = ContextVar("dask_client", default=None)


def run_tasks(
    tasks: Sequence[Callable[[], Result]], progress: Progress, message: str
) -> Iterator[Result]:
    """The tasks' results, in order, from whichever workers `workers` has set up."""
    from joblib import Parallel, delayed

    progress(0.0, message)
    # Cancelling drops the pending tasks on purpose.
    warnings.filterwarnings("ignore", ".*adjusting the input task iterator", UserWarning)
    results: Any
    if client := _dask_client.get():
        results = _on_dask(client, tasks)
    else:
        results = Parallel(return_as="generator")(delayed(_alone)(task) for task in tasks)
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
        here = effective_n_jobs(None) == 1 and not _dask_client.get()
        return (
            between(progress, at / len(tasks), (at + 1) / len(tasks), message) if here else silent
        )

    bound = [partial(task, callback(at)) for at, task in enumerate(tasks)]
    return run_tasks(bound, progress, message)


def _on_dask(client: Any, tasks: Sequence[Callable[[], Result]]) -> Iterator[Result]:
    """Only a few tasks are sent ahead of the workers, as each carries its data."""
    sent: deque[Any] = deque()
    try:
        ahead = 4 * max(sum(client.nthreads().values()), 1)
        for task in tasks:
            sent.append(client.submit(partial(_alone, task), pure=False))
            if len(sent) > ahead:
                yield _awaited(client, sent.popleft())
        while sent:
            yield _awaited(client, sent.popleft())
    except Exception:
        if client.status == "running":
            raise
        raise DataError(
            "The connection to the scheduler was lost. A study can resume from its file."
        ) from None


def _awaited(client: Any, future: Any) -> Any:
    deserted = False
    while True:
        try:
            return future.result(timeout=PATIENCE / 2)
        except TimeoutError:
            if future.done():
                raise
        was_deserted, deserted = deserted, not client.nthreads()
        if deserted and was_deserted:
            raise DataError("The scheduler has no workers. A study can resume from its file.")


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
        client = Client(scheduler, timeout=PATIENCE)
    except (OSError, ValueError):
        raise DataError(f"No Dask scheduler answers at {scheduler}. Check the address.") from None
    token = _dask_client.set(client)
    try:
        with client, _lost_workers(KilledWorker):
            yield
    finally:
        _dask_client.reset(token)


@contextmanager
def _lost_workers(sign: type[Exception]) -> Iterator[None]:
    try:
        yield
    except sign:
        raise DataError(
            "A worker was stopped, most likely for lack of memory. Use fewer workers on each "
            "machine. A study can resume from its file."
        ) from None
