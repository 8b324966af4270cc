"""Running tasks in this thread, on local cores or on a Dask cluster.

``joblib.Parallel`` ends a whole run when one worker dies. Here that costs the cells under way.
"""

import contextlib
import itertools
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent import futures
from typing import Any

from .. import __version__
from .._util.checks import require
from .._util.threads import abandon_on, count_workers
from .cells import Failure, Outcome, Task, run_sent_task, run_task
from .fingerprint import own_modules
from .plan import SECOND, Plan

# Threads start at once but share the interpreter's lock; from this much work each, processes win.
PROCESS_WORK = 5 * SECOND
# A cluster may still be growing, and one that adapts grows by its backlog.
CLUSTER_BACKLOG = 512
_CLUSTER_WORKERS = 8

Submit = Callable[[Task], futures.Future[list[Outcome]]]
Finished = Generator[tuple[Task, list[Outcome]], None, None]


def run_tasks(plan: Plan, waiting: Any, n_jobs: int | None, client: Any) -> Finished:
    """Yield each task for the `waiting` cells, with its outcomes, as it finishes."""
    from threadpoolctl import threadpool_limits

    if not waiting.any():
        return
    if client is not None:
        with _connected(client) as connected:
            workers = max(sum(connected.nthreads().values()), _CLUSTER_WORKERS)
            with _cluster(connected, _packer(plan)) as submit:
                backlog = max(CLUSTER_BACKLOG, 2 * workers)
                yield from _drain(submit, plan.tasks(waiting, workers), backlog)
        return
    workers = min(count_workers(n_jobs), int(waiting.sum()))
    tasks = plan.tasks(waiting, workers)
    with threadpool_limits(1):
        if workers == 1:
            yield from ((task, run_task(task)) for task in tasks)
            return
        pool, backlog = _threads(), workers
        if plan.work(waiting) > PROCESS_WORK * workers:
            with contextlib.suppress(ValueError):  # what cannot be sent can still run in threads
                pool, backlog = _processes(workers, _packer(plan)), 2 * workers
        with pool as submit:
            yield from _drain(submit, tasks, backlog)


def _drain(submit: Submit, tasks: Iterator[Task], backlog: int) -> Finished:
    """Keep `backlog` tasks under way, so that memory does not grow with their number."""
    running: dict[futures.Future[list[Outcome]], Task] = {}
    while True:
        running |= {submit(task): task for task in itertools.islice(tasks, backlog - len(running))}
        if not running:
            return
        # On Windows, Ctrl-C does not end a wait without a time limit.
        for future in futures.wait(running, 0.5, futures.FIRST_COMPLETED).done:
            task = running.pop(future)
            try:
                outcomes = future.result()
            except Exception as error:  # the worker died, or could not read the task
                outcomes = [Failure.of(error)] * len(task.positions)
            yield task, outcomes


def _packer(plan: Plan) -> Callable[[Any], bytes]:
    """Return what turns a task into a message, with the user's own code in it.

    A worker may lack the user's modules, or hold older ones than the study's digests stand for.
    """
    import cloudpickle

    values = list({id(v): v for settings in plan.settings for v in settings.values()}.values())
    modules = own_modules(values)

    def pack(task: Any) -> bytes:
        registered = cloudpickle.list_registry_pickle_by_value()
        added = [module for module in modules if module.__name__ not in registered]
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        try:
            return bytes(cloudpickle.dumps(task))
        except Exception as error:
            raise ValueError(f"your own function cannot be sent to the workers: {error}") from None
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)

    pack(values)
    return pack


@contextlib.contextmanager
def _threads() -> Iterator[Submit]:
    """Give each task a thread that Ctrl-C need not wait for, as it must for an executor's."""
    stopped = threading.Event()

    def work(task: Task, future: futures.Future[list[Outcome]]) -> None:
        abandon_on(stopped)
        try:
            future.set_result(run_task(task))
        except BaseException as error:
            future.set_exception(error)

    def submit(task: Task) -> futures.Future[list[Outcome]]:
        future: futures.Future[list[Outcome]] = futures.Future()
        threading.Thread(target=work, args=(task, future), daemon=True).start()
        return future

    try:
        yield submit
    finally:
        stopped.set()


@contextlib.contextmanager
def _processes(workers: int, pack: Callable[[Task], bytes]) -> Iterator[Submit]:
    from joblib.externals import loky  # unlike multiprocessing, it does not run __main__ again

    def start() -> Any:
        serial = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
        return loky.ProcessPoolExecutor(
            workers, initializer=_follow_parent, initargs=(lifeline,), env=serial
        )

    def submit(task: Task) -> Any:
        try:
            return pools[-1].submit(run_sent_task, pack(task), __version__)
        except futures.BrokenExecutor:  # one death ends a pool, but must not end the study
            pools[-1] = start()
            return submit(task)

    lifeline, held = multiprocessing.Pipe(duplex=False)
    with lifeline, held:
        pools = [start()]
        try:
            yield submit
        finally:
            pools[-1].shutdown(kill_workers=True)


def _follow_parent(lifeline: Any) -> None:  # pragma: no cover (runs in the workers)
    """Leave Ctrl-C to the parent process, and end when it is killed.

    Only the parent holds the other end of the pipe `lifeline`, which every system closes with the
    process. The parent's id would not tell: on Windows it stays the same.
    """
    from tqdm import tqdm

    def watch() -> None:
        with contextlib.suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a stopped worker would leak
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _connected(client: Any) -> contextlib.AbstractContextManager[Any]:
    distributed = require("distributed", "dask")
    if isinstance(client, distributed.Client):
        return contextlib.nullcontext(client)
    if not isinstance(client, str):
        raise ValueError(f"client must be a Dask client or a scheduler's address, not {client!r}")
    return distributed.Client(client, set_as_default=False)  # type: ignore[no-any-return]


@contextlib.contextmanager
def _cluster(client: Any, pack: Callable[[Task], bytes]) -> Iterator[Submit]:
    executor = client.get_executor(pure=False)
    try:
        yield lambda task: executor.submit(run_sent_task, pack(task), __version__)
    finally:
        if client.status != "running":
            raise ConnectionError("the connection to the cluster was lost; stored cells are kept")
        executor.shutdown(wait=False)  # cancels what is left
