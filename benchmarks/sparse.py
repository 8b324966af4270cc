"""From a long CSV file to a 2PL bank and scores, through the commands: CPU time and memory.

Each student answers 50 items, and each item gets 500 answers. It needs a Unix system.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import psycat

LENGTH = 50


def write_answers(path, n_students, n_items, rng):
    a, b = rng.lognormal(0, 0.3, n_items), rng.normal(size=n_items)
    theta = rng.normal(size=n_students)
    stratum = n_items // LENGTH  # one item from each, so that none comes twice
    for start in range(0, n_students, 20_000):
        student = np.arange(start, min(start + 20_000, n_students)).repeat(LENGTH)
        item = np.arange(len(student)) % LENGTH * stratum + rng.integers(0, stratum, len(student))
        p = 1 / (1 + np.exp(-a[item] * (theta[student] - b[item])))
        rows = {"student": student, "item": item, "correct": (rng.random(len(p)) < p).astype(int)}
        pd.DataFrame(rows).to_csv(path, index=False, header=start == 0, mode="a")
    return theta, b


def command(*words):
    """Return a command's CPU seconds and peak memory in GB."""
    line = [sys.executable, "-m", "psycat", *map(str, words), "--n-jobs", "1"]
    child = subprocess.Popen(line, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, words
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e6
    )


def measure(n_students):
    with tempfile.TemporaryDirectory() as folder:
        answers, bank, out = (Path(folder) / name for name in ("y.csv", "bank.json", "scores.csv"))
        theta, b = write_answers(answers, n_students, n_students // 10, np.random.default_rng(0))
        fit = command("calibrate", answers, "--irt", "2pl", "--out", bank)
        scoring = command("score", bank, answers, "--out", out)
        found = psycat.ItemBank.load(bank).b
        r_b = np.corrcoef(found, b[found.index.astype(int)])[0, 1]
        r_theta = np.corrcoef(pd.read_csv(out)["theta"], theta)[0, 1]
    print(
        f"{n_students * LENGTH:>11,} answers: calibrate {fit[0]:.1f} s, {fit[1]:.2f} GB; score "
        f"{scoring[0]:.1f} s, {scoring[1]:.2f} GB; r(b) {r_b:.3f}, r(theta) {r_theta:.3f}",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("students", nargs="*", type=int, default=[20_000, 20_000, 200_000])
    for n in parser.parse_args().students:  # the first run may have to compile
        measure(n)
