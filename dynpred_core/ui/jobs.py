"""Background work that outlives a script run, so that it survives refreshes and page switches.

A job's thread never touches Streamlit or the workspace. It hands changes to `deliver`, and the
next script run applies them, unless the job has been dropped in the meantime.
"""

import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from dynpred_core.errors import DataError
from dynpred_core.parallel import workers
from dynpred_core.progress import Cancelled
from dynpred_core.ui import capacity
from dynpred_core.ui.faults import LOG, in_words

_SLOTS = threading.Semaphore(capacity.RUNNING_JOBS)


class Job:
    def __init__(self, title: str) -> None:
        self.title = title
        self.fraction = 0.0
        self.message = "Starting"
        self.running = True  # until a script run has collected everything that it delivered
        self.cancelled = False
        self.result: Any = None
        self.error: str | None = None  # in words for the user
        self.ended = threading.Event()
        self._changes: deque[Callable[[], object]] = deque()

    def progress(self, fraction: float, message: str) -> None:
        """The callback to give the core's long calls."""
        if self.cancelled:
            raise Cancelled
        self.fraction, self.message = min(max(fraction, 0.0), 1.0), message

    def deliver(self, change: Callable[[], object]) -> None:
        """Have the next script run call `change`, which may alter the workspace."""
        if not self.cancelled:
            self._changes.append(change)

    def cancel(self) -> None:
        """Stop at the next progress report. What was delivered before stays."""
        self.cancelled = True

    @property
    def has_news(self) -> bool:
        return self.running and (bool(self._changes) or self.cancelled or self.ended.is_set())

    def collect(self) -> None:
        over = self.cancelled or self.ended.is_set()
        while self._changes:
            self._changes.popleft()()
        self.running = not over

    def run(self, work: Callable[["Job"], Any], done: Callable[[Any], object] | None) -> None:
        try:
            result = self._in_turn(work)
            self.deliver(partial(setattr, self, "result", result))
            if done:
                self.deliver(partial(done, result))
        except Cancelled:
            pass
        except Exception as error:
            LOG.exception("A job failed")
            self.error = in_words(error)
        finally:
            self.ended.set()

    def _in_turn(self, work: Callable[["Job"], Any]) -> Any:
        while not _SLOTS.acquire(timeout=0.2):
            self.progress(0.0, "Waiting for other work to finish")
        try:
            self.progress(0.0, "Starting")
            with workers(capacity.CORES):
                return work(self)
        finally:
            _SLOTS.release()


class Jobs:
    """One workspace's jobs by name. A finished job keeps its result or error until replaced."""

    def __init__(self, check_memory: Callable[[], None]) -> None:
        self._check_memory = check_memory
        self._jobs: dict[str, Job] = {}
        self._lock = threading.RLock()
        self.collected = 0  # how often a job's news has been applied

    def start(
        self,
        name: str,
        title: str,
        work: Callable[[Job], Any],
        done: Callable[[Any], object] | None = None,
    ) -> Job:
        """Run `work(job)` in place of any job of this name; then a script run calls `done`."""
        self.check_room(name)
        with self._lock:
            self.drop(name)
            job = self._jobs[name] = Job(title)
        threading.Thread(target=job.run, args=(work, done), daemon=True).start()
        return job

    def check_room(self, name: str) -> None:
        self._check_memory()
        if len(self.running().keys() - {name}) >= capacity.JOBS_A_WORKSPACE:
            raise DataError(
                f"{capacity.JOBS_A_WORKSPACE} tasks are running already. Wait for one to finish, "
                "or cancel one in the sidebar."
            )

    def get(self, name: str) -> Job | None:
        return self._jobs.get(name)

    def running(self) -> dict[str, Job]:
        with self._lock:
            return {name: job for name, job in self._jobs.items() if job.running}

    def collect(self) -> None:
        """Apply what the jobs have delivered."""
        with self._lock:
            for name, job in self.running().items():
                if self.get(name) is job and job.has_news:
                    job.collect()
                    self.collected += 1

    def drop(self, name: str) -> None:
        """Cancel a job, and forget it and whatever it has yet to hand over."""
        with self._lock:
            if job := self._jobs.pop(name, None):
                job.cancel()

    def drop_all(self, *sparing: str) -> None:
        with self._lock:
            for name in self._jobs.keys() - {*sparing}:
                self.drop(name)
