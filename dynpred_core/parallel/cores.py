"""Tasks shared between this process and helper processes on the other cores.

This process starts on the tasks at once, and a helper takes one only when it is ready, so short
work never waits for a process to start. Data reaches a helper through a pipe, never a file.
"""

import atexit
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from typing import Any, Generic, TypeVar

from dynpred_core.progress import Cancelled, Progress, silent

Result = TypeVar("Result")

HEAD_START = 0.2  # seconds; work that is over by then calls no helper
IDLE = 120  # seconds, after which a helper's process ends
GROWTH = 4  # a task may take this many times the memory that this process holds at its start
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")

# Helpers are executors of one process each, so that one can be killed alone. All calls share them.
_idle: list[Any] = []
_busy: set[Any] = set()
_lock = threading.Lock()


def core_count() -> int:
    from joblib import cpu_count

    return int(cpu_count())


def on_cores(
    jobs: int, tasks: Sequence[Callable[[Progress], Result]], progress: Progress
) -> Iterator[Result]:
    """The results in order, from at most `jobs` processes, of which this is one."""
    work = _Work(tasks, progress)
    lenders = [
        threading.Thread(target=work.lend, args=(jobs - 1,), daemon=True)
        for _ in range(min(jobs, len(tasks)) - 1)
    ]
    try:
        for lender in lenders:
            lender.start()
        for at in range(len(tasks)):
            yield work.result(at)
            work.report()
    finally:
        work.over.set_result(None)
        for lender in lenders:
            lender.join()


class _Work(Generic[Result]):
    def __init__(self, tasks: Sequence[Callable[[Progress], Result]], progress: Progress) -> None:
        self.tasks, self.progress = tasks, progress
        self.waiting = deque(range(len(tasks)))
        self.results: dict[int, Result] = {}
        self.finished: list[int] = []
        self.news = threading.Event()
        self.over: Future[None] = Future()

    def report(self, fraction: float = 0.0, message: str = "") -> None:
        self.progress((len(self.finished) + fraction) / len(self.tasks), message)

    def result(self, wanted: int) -> Result:
        """Work on the waiting tasks until this one has been done, here or by a helper."""
        while wanted not in self.results:
            if (at := self._claim()) is not None:
                self._finish(at, self.tasks[at](self.report))
            else:
                self.news.wait(0.1)
                self.news.clear()
            if wanted not in self.results:
                self.report()
        return self.results.pop(wanted)

    def lend(self, most_helpers: int) -> None:
        """Keep one helper at the waiting tasks. What it fails at is left to this process."""
        if wait([self.over], HEAD_START).done or not self.waiting:
            return
        if not (helper := _hire(most_helpers)):
            return
        at = None
        try:
            self._call(helper, _ready)
            while not self.over.done() and (at := self._claim()) is not None:
                self._finish(at, self._call(helper, self.tasks[at], silent))
        except Exception:
            if at is not None:
                self.waiting.appendleft(at)
            helper.shutdown(kill_workers=True)
        else:
            _idle.append(helper)
        finally:
            with _lock:
                _busy.discard(helper)

    def _claim(self) -> int | None:
        with suppress(IndexError):
            return self.waiting.popleft()
        return None

    def _finish(self, at: int, result: Result) -> None:
        self.finished.append(at)
        self.results[at] = result
        self.news.set()

    def _call(self, helper: Any, *call: Any) -> Any:
        future = helper.submit(*call)
        wait([future, self.over], return_when=FIRST_COMPLETED)
        if not future.done():
            raise Cancelled
        return future.result()


def _hire(most: int) -> Any:
    """A helper, or None if enough are at work or memory is short."""
    import psutil
    from joblib.externals.loky import ProcessPoolExecutor

    room = psutil.virtual_memory().available // (GROWTH * psutil.Process().memory_info().rss)
    with _lock:
        if len(_busy) >= min(most, room):
            return None
        helper = _idle.pop() if _idle else ProcessPoolExecutor(1, timeout=IDLE, env=ONE_THREAD)
        _busy.add(helper)
        return helper


@atexit.register
def _dismiss() -> None:
    """Left to the interpreter's teardown, a helper would print an error."""
    while _idle:
        _idle.pop().shutdown()


def _ready() -> None:
    """Unpickling this call imports the core. Ctrl+C then ends the helper without a traceback."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
