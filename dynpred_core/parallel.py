"""Independent tasks through joblib, so that one call runs serially, on processes or on Dask.

Seeds belong to tasks, never to workers: results do not depend on where the tasks run.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from dynpred_core.errors import DataError
from dynpred_core.progress import Progress

Result = TypeVar("Result")


def run_tasks(
    tasks: Sequence[Callable[[], Result]], progress: Progress, message: str
) -> Iterator[Result]:
    """The tasks' results, in order, from whichever workers `workers` has set up."""
    from joblib import Parallel, delayed

    progress(0.0, message)
    # Cancelling drops the pending tasks on purpose.
    warnings.filterwarnings("ignore", ".*adjusting the input task iterator", UserWarning)
    results: Any = Parallel(return_as="generator")(delayed(task)() for task in tasks)
    with closing(results):
        for done, result in enumerate(results, start=1):
            yield result
            progress(done / len(tasks), message)


@contextmanager
def workers(jobs: int = 1, scheduler: str | None = None) -> Iterator[None]:
    """Send bootstraps, validation and studies to `jobs` processes, or to a Dask scheduler."""
    from joblib import parallel_config

    if scheduler is None:
        with parallel_config(n_jobs=jobs):
            yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise DataError("A scheduler needs Dask. Install it with dynpred[cluster].") from None
    try:
        client = Client(scheduler, timeout=10)
    except (OSError, ValueError):
        raise DataError(f"No Dask scheduler answers at {scheduler}. Check the address.") from None
    with client, parallel_config(backend="dask", n_jobs=-1):
        yield
