"""Tasks on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from dynpred_core.errors import DataError
from dynpred_core.progress import Progress, silent

Result = TypeVar("Result")

PATIENCE = 10.0  # seconds, for a scheduler to answer and for a worker to come back
RESUME = "A study can resume from its file."


@contextmanager
def connected(scheduler: str) -> Iterator[Any]:
    """A client of the scheduler at this address."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise DataError("A scheduler needs Dask. Install it with dynpred[cluster].") from None
    try:
        client = Client(scheduler, timeout=PATIENCE)
    except (OSError, ValueError):
        raise DataError(f"No Dask scheduler answers at {scheduler}. Check the address.") from None
    try:
        with client:
            yield client
    except KilledWorker:
        raise DataError(
            "A worker was stopped, most likely for lack of memory. Use fewer workers on each "
            f"machine. {RESUME}"
        ) from None


def on_cluster(
    client: Any, tasks: Sequence[Callable[[Progress], Result]], progress: Progress
) -> Iterator[Result]:
    """Only a few tasks are sent ahead of the workers, as each carries its data."""
    unsent = (client.submit(partial(task, silent), pure=False) for task in tasks)
    try:
        sent = deque(islice(unsent, 4 * max(sum(client.nthreads().values()), 1)))
        for done in range(1, len(tasks) + 1):
            sent.extend(islice(unsent, 1))
            yield _awaited(client, sent.popleft())
            progress(done / len(tasks), "")
    except Exception:
        if client.status == "running":
            raise
        raise DataError(f"The connection to the scheduler was lost. {RESUME}") from None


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
            raise DataError(f"The scheduler has no workers. {RESUME}")
