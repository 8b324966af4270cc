"""Running serial kernels on several cores."""

import numbers
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Generic, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


class _Worker(threading.local):
    abandoned: threading.Event | None = None


_worker = _Worker()


def abandon_on(event: threading.Event) -> None:
    """Make :func:`check_interrupt` end this thread's work once `event` is set."""
    _worker.abandoned = event


def check_interrupt() -> None:
    """End a long task of :func:`thread_map` whose caller has gone, as after Ctrl-C."""
    if _worker.abandoned and _worker.abandoned.is_set():
        raise CancelledError


def count_workers(n_jobs: int | None) -> int:
    """Return the number of workers that `n_jobs` asks for; None and -1 mean every usable core."""
    if n_jobs is None or n_jobs == -1:
        from joblib import cpu_count  # knows about affinity masks and container quotas

        return int(cpu_count())
    if not isinstance(n_jobs, numbers.Integral) or n_jobs < 1:
        raise ValueError(f"n_jobs must be a positive whole number, -1 or None, not {n_jobs!r}")
    return int(n_jobs)


def thread_map(
    function: Callable[[Task], Result], tasks: Sequence[Task], n_jobs: int | None
) -> Iterator[Result]:
    """Yield ``function(task)`` for each task, in order, computed on up to `n_jobs` threads."""
    workers = 1 if n_jobs is None and len(tasks) < 2 else min(count_workers(n_jobs), len(tasks))
    if workers <= 1:
        yield from map(function, tasks)
        return
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(workers, initializer=abandon_on, initargs=(abandoned,))
    try:
        yield from pool.map(function, tasks)
    finally:  # so that Ctrl-C and errors wait neither for the queue nor for a long task
        abandoned.set()
        pool.shutdown(cancel_futures=True)


class Pile(Generic[Task]):
    """Tasks that may give rise to others. Each of `n_threads` iterates over it, newest first."""

    def __init__(self, tasks: Iterable[Task], n_threads: int = 1) -> None:
        self._tasks, self._n_busy, self._changed = list(tasks), 0, threading.Condition()
        self._n_threads = n_threads

    @property
    def n_idle(self) -> int:
        """The number of threads for which there is no task."""
        return max(self._n_threads - self._n_busy - len(self._tasks), 0)

    def extend(self, tasks: Iterable[Task]) -> None:
        """Add `tasks`, before going on to the next."""
        tasks = list(tasks)
        with self._changed:
            self._tasks += tasks
            self._changed.notify_all()

    def __iter__(self) -> Iterator[Task]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._tasks or not self._n_busy)
                if not self._tasks:
                    return
                task = self._tasks.pop()
                self._n_busy += 1
            try:
                yield task
            finally:
                with self._changed:
                    self._n_busy -= 1
                    self._changed.notify_all()
