"""Calibration of polytomous items and groups beside the peers, its growth, and its flags.

Run ``python -m benchmarks.scores [polytomous] [groups] [growth] [sparse] [flags]``. R's mirt and
GDINA are timed if ``Rscript`` is on the PATH and has them.
"""

import resource
import shutil
import subprocess
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import psycat

from .timing import SHARED, best_times

SAMPLES = Path(__file__).parents[1] / "tests" / "calibration" / "samples"
SCORES = SHARED / "data" / "scores"
calibrate = partial(psycat.calibrate, n_jobs=1, progress=False)

R_FIMS = """
y <- read.csv("responses.csv")[-1]; g <- read.csv("persons.csv")$country
run <- function() mirt::multipleGroup(y, 1, g, invariance = c(names(y), "free_means", "free_var"),
                                      verbose = FALSE)
"""
R_STEPS = """
y <- read.csv("responses.csv.gz"); q <- read.csv("q.csv"); q$item <- match(q$item, names(y))
run <- function() GDINA::GDINA(y, q, sequential = TRUE, verbose = 0)
"""


def time_in_r(script, folder):
    """Return the least CPU time of three calls of the script's ``run``; None without R."""
    if not shutil.which("Rscript"):
        return None
    script += "cat(min(replicate(3, sum(system.time(run())[1:2]))))"
    done = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True, cwd=folder)
    return None if done.returncode else float(done.stdout.split()[-1])


def report(name, job, peer=None, repeats=7):
    """Print the times of `job` under maximum likelihood and by default, beside the peer's."""
    times = best_times(partial(job, estimation="ml"), job, repeats=repeats)
    line = f"{name}: ml {times[0] * 1e3:.1f} ms, default {times[1] * 1e3:.1f} ms"
    ratios = peer and f"; peer {peer:.2f} s, {peer / times[0]:.0f}x and {peer / times[1]:.0f}x"
    print(line + (ratios or ""), flush=True)


def generate(model, n_items, n, **options):
    bank = psycat.random_bank(n_items=n_items, model=model, rng=0, **options)
    return psycat.generate_responses(bank, n, rng=1)[0]


def read_scores(name):
    files = (next((SCORES / name).glob(f"{kind}.*")) for kind in ("responses", "persons"))
    return (pd.read_csv(file, index_col="id") for file in files)


def polytomous():
    import mirt

    settings = {"accelerate": "squarem", "n_quadpts": 61, "compute_standard_errors": False}
    for model in ("grm", "gpcm"):
        answers = generate(model, 100, 3000, n_categories=5)
        theirs = partial(mirt.fit_mirt, answers.to_numpy(int), model.upper(), **settings)
        (peer,) = best_times(theirs, repeats=2)
        report(f"{model}, 3,000 x 100 x 5", partial(calibrate, answers, irt=model), peer)
    for name, options in {"sequential": {"sequential": True}, "levels": {"levels": 3}}.items():
        answers = pd.read_csv(SAMPLES / name / "responses.csv.gz")
        q = pd.read_csv(SAMPLES / name / "q.csv", index_col=0)
        peer = time_in_r(R_STEPS, SAMPLES / name) if name == "sequential" else None
        report(f"G-DINA, {name}", partial(calibrate, answers, q, **options), peer, 30)


def groups():
    answers, persons = read_scores("fims")
    job = partial(calibrate, answers, irt="2pl", groups=persons["country"])
    report("fims, two groups", job, time_in_r(R_FIMS, SCORES / "fims"), 20)
    answers, persons = read_scores("survey_groups")
    for every in (10, 1):
        given = {"groups": persons["group"][::every], "weights": persons["weight"][::every]}
        job = partial(calibrate, answers[::every], irt="gpcm", **given)
        report(f"survey, eleven groups, {len(answers[::every]):,} examinees", job, repeats=3)


def growth():
    for n_items in (250, 2500):
        job = partial(calibrate, generate("3pl", n_items, 3000), irt="3pl")
        report(f"3PL, 3,000 x {n_items:,}", job, repeats=3)


def sparse():
    """Fit 50 answers from each student to 20,000 items."""
    rng = np.random.default_rng(0)
    for n, n_items in ((200, 100), (20_000, 20_000), (200_000, 20_000)):  # the first loads the code
        gaps = rng.integers(1, n_items // 50 + 1, (n, 50)).cumsum(axis=1)
        items = (rng.integers(n_items, size=(n, 1)) + gaps) % n_items
        a, b = rng.uniform(0.7, 2, n_items), rng.normal(size=n_items)
        right = rng.logistic(size=items.shape) < a[items] * (rng.normal(size=(n, 1)) - b[items])
        levels, codes = [range(n), range(n_items)], [np.arange(n).repeat(50), items.ravel()]
        answers = pd.Series(1.0 * right.ravel(), pd.MultiIndex(levels, codes))
        start = time.process_time()
        bank = calibrate(answers, irt="2pl").bank
        seconds, peak = time.process_time() - start, resource.getrusage(0).ru_maxrss >> 10
        error = np.median(np.abs(bank.b.sort_index() - b))
        print(
            f"{n:,} x {n_items:,}: {seconds:.1f} s, peak {peak} MB, median error in b {error:.3f}"
        )


def flags(n_samples=100):
    """Count the items retired as miskeyed, among 19 sound ones and one that is reversed."""
    for model, n in [(model, n) for model in ("gdina", "2pl") for n in (30, 100, 300)]:
        retired = []
        for seed in range(n_samples):
            size = {"n_attributes": 3} if model == "gdina" else {}
            bank = psycat.random_bank(n_items=20, model=model, rng=seed, **size)
            answers = psycat.generate_responses(bank, n, rng=seed + n)[0]
            answers.iloc[:, 0] = 1 - answers.iloc[:, 0]
            fit = calibrate(answers, **{"q": bank.q} if size else {"irt": model})
            retired.append(fit.bank.standing["standing"] == "retired")
        shares = np.mean(retired, axis=0)
        print(f"{model}, {n}: reversed {shares[0]:.0%}, sound {shares[1:].mean():.2%}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (polytomous, groups, growth, sparse, flags)}
    for name in sys.argv[1:] or parts:
        parts[name]()
