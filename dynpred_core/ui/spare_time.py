"""Work that a page may need next, done by one thread while no page is being drawn."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

_THREAD = ThreadPoolExecutor(1, "spare-time")
_queued: list[Future[object]] = []


def offer(tasks: Iterable[Callable[[], object]]) -> None:
    """Each task is short and fills a cache. A page that needs a failed one meets its error."""
    give_way()
    _queued.extend([_THREAD.submit(task) for task in tasks])


def give_way() -> None:
    """Drop whatever has not begun, whoever offered it."""
    tasks, _queued[:] = _queued[:], []
    for task in tasks:
        task.cancel()
