import importlib
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import Future
from subprocess import PIPE

import numpy as np
import pytest
from scipy import stats

import psycat
from psycat.cli import main
from psycat.study import cells, store, workers

from ..simulation.own_models import Ogive
from .helpers import assert_same, tiny

DESIGN = """
n_attributes = 2
n_items = 9
n = 12
replications = 12
length = 3
[factors]
method = ["gini", "held"]
"""
# Once a few cells are stored it waits, so that the test can interrupt a study that is under way.
HELD = """
def held(state):
    import os, pathlib, time
    if folder := os.environ.get("HOLD_AFTER"):
        os.getppid = lambda parent=os.getppid(): parent  # as on Windows
        if len(list(pathlib.Path(folder).glob("cells/[!.]*"))) >= 2:
            pathlib.Path(folder, f"waiting-{os.getpid()}").touch()
            time.sleep(60)
    return state.mean()
"""


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def dying_once(marker):
    """Return an index that ends the first worker process to call it, if `marker` exists."""

    def index(state):
        try:
            os.remove(marker)
        except FileNotFoundError:
            return state.mean()
        os._exit(1)

    return index


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    # Even without a dashboard the scheduler serves its health pages, by default on port 8787.
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs=quiet, **options
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def processes(monkeypatch):
    monkeypatch.setattr(workers, "PROCESS_WORK", 0)


@pytest.fixture(scope="module")
def study():
    weight = 0.5
    methods = {"gini": "gini", "own": lambda state: state.mean() * weight + state.uniform}
    factors = {"method": methods, "exposure": [None, psycat.Randomesque(2)]}
    return tiny(factors, population="ho", parameters="estimated", n_calibration=30, replications=3)


@pytest.fixture(scope="module")
def expected(study):
    return study.run(n_jobs=1)


def test_two_processes_give_the_same_numbers(study, expected, processes, started):
    assert_same(study.run(n_jobs=2), expected)
    assert not started


def test_a_cluster_gives_the_same_numbers(study, expected, client, started, tmp_path):
    assert_same(study.run(tmp_path, client=client), expected)
    assert not started
    wait_until(lambda: not client.cluster.scheduler.tasks)


def test_a_cluster_runs_every_part_of_the_user_s(client):
    def capped(state, values, counts):
        return np.where(counts.rates < 0.6, values, -np.inf)

    study = psycat.Study(
        {"calibration": [None, lambda responses, bank, rng: bank.with_prior(theta_sd=2)]},
        bank=lambda rng: psycat.random_bank(n_items=9, model=Ogive(), rng=rng),
        population=stats.norm(1, 1),
        respond=lambda attempt: attempt.score * (attempt.uniform("slip", attempt.item) < 0.9),
        exposure=capped,
        metrics={"high": lambda run, bank: run["theta"] > 0},
        n=12,
        n_calibration=20,
        length=3,
        replications=2,
    )
    assert_same(study.run(client=client), study.run(n_jobs=1))


def test_workers_run_the_module_that_was_imported_here(client, tmp_path, monkeypatch):
    (tmp_path / "own_rules.py").write_text("SIGN = -1\ndef hard(state): return SIGN * state.mean()")
    monkeypatch.syspath_prepend(tmp_path)
    study = tiny({}, method=importlib.import_module("own_rules").hard)
    (tmp_path / "own_rules.py").unlink()
    assert_same(study.run(client=client), study.run(n_jobs=1))
    del sys.modules["own_rules"]


def test_the_command_takes_a_scheduler(client, tmp_path):
    (tmp_path / "design.toml").write_text(DESIGN)
    (tmp_path / "own.py").write_text(HELD)
    call = ["study", str(tmp_path / "design.toml"), "--functions", str(tmp_path / "own.py")]
    for name, where in (("a", ["--scheduler", client.scheduler.address]), ("b", ["--n-jobs", "1"])):
        assert main([*call, "--no-figures", "--quiet", "--out", str(tmp_path / name), *where]) == 0
    assert (tmp_path / "a/summary.csv").read_bytes() == (tmp_path / "b/summary.csv").read_bytes()


def test_a_cluster_that_loses_a_worker_gives_the_same_numbers(client, tmp_path):
    study = tiny({"method": ["gini", dying_once(str(tmp_path / "alive"))]}, replications=4)
    expected, before = study.run(n_jobs=1), set(client.nthreads())
    (tmp_path / "alive").touch()
    assert_same(study.run(client=client), expected)
    assert len(before - set(client.nthreads())) == 1


def test_a_local_process_that_dies_costs_only_the_cells_under_way(tmp_path, processes):
    study = tiny({}, method=dying_once(str(tmp_path / "alive")), replications=8)
    expected = study.run(n_jobs=1)
    (tmp_path / "alive").touch()
    with pytest.raises(psycat.StudyError, match="TerminatedWorkerError") as caught:
        study.run(tmp_path, n_jobs=2)
    assert caught.value.result["replications"] >= 3
    assert_same(study.run(tmp_path, n_jobs=1), expected)


def test_a_lost_connection_ends_the_run_and_keeps_the_stored_cells(client, tmp_path, monkeypatch):
    study, add = tiny({}, replications=6), store.Store.add
    monkeypatch.setattr(workers, "CLUSTER_BACKLOG", 0)
    monkeypatch.setattr(workers, "_CLUSTER_WORKERS", 1)
    with type(client)(client.scheduler.address, set_as_default=False) as other:
        monkeypatch.setattr(store.Store, "add", lambda *given: (add(*given), other.close()))
        with pytest.raises(ConnectionError, match="connection to the cluster was lost"):
            study.run(tmp_path, client=other)
    assert any((tmp_path / "cells").iterdir())
    assert_same(study.run(tmp_path, n_jobs=1), study.run(n_jobs=1))


def test_what_cannot_be_sent_runs_in_threads(client, processes, started):
    lock = threading.Lock()

    def locked(state):
        with lock:
            return state.mean()

    tiny({}, method=locked).run(n_jobs=2)
    assert len(started) == 2
    with pytest.raises(ValueError, match="cannot be sent to the workers"):
        tiny({}, method=locked).run(client=client)


def test_the_place_to_run_is_checked(client):
    with pytest.raises(ValueError, match="client must be a Dask client"):
        tiny().run(client=3)
    with pytest.raises(ValueError, match="cannot go with a cluster"):
        tiny().run(client=client, n_jobs=2)


def test_a_worker_with_another_version_refuses(study):
    task = next(study._plan().tasks(np.ones((4, 1), bool), 1))
    message = workers._packer(study._plan())(task)
    assert len(cells.run_sent_task(message, psycat.__version__)) == 4
    with pytest.raises(RuntimeError, match="the study needs 99"):
        cells.run_sent_task(message, "99")


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(("number", "status"), [(9, -9), (signal.SIGINT, 130)])
def test_a_stopped_command_goes_on_to_the_same_numbers(
    number, status, tmp_path, monkeypatch, started
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "design.toml").write_text(DESIGN)
    (tmp_path / "own.py").write_text(HELD)
    call = ["study", "design.toml", "--functions", "own.py", "--no-figures", "--quiet", "--out"]
    script = (
        "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"from psycat.cli import main; import {workers.__name__} as w\n"
        f"w.PROCESS_WORK = 0; sys.exit(main({[*call, 'stopped', '--n-jobs', '2']}))"
    )
    environment = os.environ | {"HOLD_AFTER": "stopped"}
    with subprocess.Popen(
        [sys.executable, "-c", script], env=environment, stdout=PIPE, stderr=PIPE
    ) as run:
        wait_until(lambda: run.poll() is not None or any(tmp_path.glob("stopped/waiting-*")))
        run.send_signal(number)
        printed = run.communicate(timeout=50)[
            1
        ]  # the pipes close only when the workers have gone too
    assert run.returncode == status
    assert b"Traceback" not in printed
    assert main([*call, "stopped", "--n-jobs", "1"]) == 0
    assert 0 < len(started) <= 22
    assert main([*call, "whole", "--n-jobs", "1"]) == 0
    first, second = (
        (tmp_path / name / "summary.csv").read_bytes() for name in ("stopped", "whole")
    )
    assert first == second


def test_ctrl_c_does_not_wait_for_the_cells_under_way():
    release, finished, first = threading.Event(), [], threading.Lock()

    def slow(state):
        if first.acquire(blocking=False):
            signal.raise_signal(signal.SIGINT)
        finished.append(release.wait(30))
        return state.mean()

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            tiny({}, method=slow).run(n_jobs=2)
        assert not finished
    finally:
        signal.signal(signal.SIGINT, before)
        release.set()


def test_tasks_are_made_only_as_they_are_needed():
    made = []

    def tasks():
        for replication in range(50):
            made.append(replication)
            yield cells.Task(0, replication, [0], [])

    def submit(task):
        future = Future()
        future.set_result([{}])
        return future

    ahead = [len(made) - done for done, _ in enumerate(workers._drain(submit, tasks(), 4))]
    assert (len(ahead), max(ahead)) == (50, 4)
