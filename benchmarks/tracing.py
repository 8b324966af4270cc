"""Speed of knowledge tracing on ASSISTments 2009: an epoch against pyKT's, and the other calls.

pyKT is timed if it is installed; ``pip install --no-deps pykt-toolkit`` is enough. Both sides
train whole epochs on the same rows, with Adam, batches of 64 windows of 200, and layers of 200.
"""

import argparse
import importlib.util
import multiprocessing
import resource
import runpy
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from psycat import kt
from psycat._learning.training import padded_rows

from .timing import best_times
from .tracing_data import train_and_test

SIZE, SLOTS, BATCH, WINDOW = 200, 50, 64, 200
SAME_SIZE = {
    "DKT": {"hidden_size": SIZE, "dropout": 0.1},
    "DKVMN": {"n_slots": SLOTS, "key_size": SIZE, "value_size": SIZE, "n_jobs": 1},
}


def psycat_epoch(name, log, settings):
    """Return the least time of three epochs, each with its validation on two more students."""
    check = log[log["student"].isin(log["student"].unique()[:2])]
    model = getattr(kt, name)(**settings, max_iter=3, rng=0)
    model.fit(log, check.assign(student=check["student"] + "'"), progress=False)
    return model.history["seconds"].min()


def pykt_epoch(name, log):
    """Return the time of an epoch as pyKT runs it: shuffled windows, padded to full length."""
    folder = Path(importlib.util.find_spec("pykt").submodule_search_locations[0])
    # The package's own import needs many libraries that these two models do not.
    network = runpy.run_path(str(folder / "models" / f"{name.lower()}.py"))[name]
    skill, skills = pd.factorize(log["skill"])
    model = network(len(skills), SIZE) if name == "DKT" else network(len(skills), SIZE, SLOTS)
    firsts = np.flatnonzero(log.groupby("student").cumcount() % WINDOW == 0)
    rows, real = padded_rows(firsts, np.diff(firsts, append=len(log)))
    q, r, real = map(torch.tensor, (skill[rows], log["correct"].to_numpy()[rows], real))
    optimizer = torch.optim.Adam(model.parameters())
    start = time.process_time()
    for batch in torch.randperm(len(q)).split(BATCH):
        if name == "DKT":
            asked = torch.nn.functional.one_hot(q[batch, 1:], len(skills))
            y = (model(q[batch, :-1], r[batch, :-1]) * asked).sum(-1)
        else:
            y = model(q[batch], r[batch])[:, 1:]
        mask = real[batch, 1:]
        loss = torch.nn.functional.binary_cross_entropy(
            y[mask].double(), r[batch, 1:][mask].double()
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return time.process_time() - start


def peak_megabytes():
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage also counts the parent
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def one_side(side, name):
    log = train_and_test("assist2009_collapsed")[0]
    if side == "pyKT":
        return pykt_epoch(name, log), peak_megabytes()
    settings = SAME_SIZE[name] | {"batch_size": BATCH, "window": WINDOW}
    return psycat_epoch(name, log, settings), peak_megabytes()


def epochs():
    sides = ["psycat", "pyKT"] if importlib.util.find_spec("pykt") else ["psycat"]
    for name in SAME_SIZE:
        times = []
        for side in sides:  # each in a new process, for its peak memory
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds, megabytes = pool.submit(one_side, side, name).result()
            times.append(seconds)
            print(f"{name:6}{side:7}{seconds:7.2f} s an epoch{megabytes:7.0f} MB", flush=True)
        if len(times) == 2:
            print(f"{name:6}ratio  {times[1] / times[0]:7.1f}")


def calls():
    train, test = train_and_test("assist2009_collapsed")
    history = test[test["student"] == test["student"].value_counts().index[0]]
    item = history["item"].iloc[0]
    print(f"\n{len(test):,} rows; one history of {len(history)}; default sizes; milliseconds")
    table = {}
    for name in ("BKT", "MultilevelKT", "LogisticKT", "DKT", "DKVMN", "DKVMNF"):
        model = getattr(kt, name)(rng=0, max_iter=2, **{"n_jobs": 1} if "VMN" in name else {}).fit(
            train, progress=False
        )
        student = model.start(history)
        jobs = {
            "predict": lambda model=model: model.predict(test),
            "mastery": lambda model=model: model.mastery(history),
            "update": lambda student=student: [student.update(item, 1) for _ in range(100)],
        }
        stored = student.to_json()
        jobs["resume"] = lambda model=model, stored=stored: kt.Student.from_json(stored, model)
        jobs["recommend"] = lambda model=model, student=student: model.recommend(student)
        if name == "DKT":
            jobs["influence"] = model.influence
        table[name] = pd.Series(best_times(*jobs.values(), repeats=3), jobs) * 1000
        table[name]["update"] /= 100
    print(pd.DataFrame(table).round(3).to_string(na_rep=""))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["epochs", "calls"])
    only = parser.parse_args().only
    for part in (epochs, calls):
        if only in (None, part.__name__):
            part()
