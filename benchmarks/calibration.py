"""Calibration: speed beside R and PyPI's mirt, large and awkward data, and interval coverage.

Run ``python -m benchmarks.calibration [reference] [real] [simulated] [large] [coverage]``.
The R packages GDINA and CDM are timed if ``Rscript`` is on the PATH and has them.
"""

import itertools
import json
import multiprocessing
import resource
import shutil
import subprocess
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

import psycat

from .timing import SHARED, best_times

DATA = SHARED / "data" / "diagnosis"
calibrate = partial(psycat.calibrate, estimation="ml", n_jobs=1, progress=False)

R_TIMING = """
arguments <- commandArgs(TRUE)
suppressMessages(library(arguments[2], character.only = TRUE))
y <- as.matrix(read.csv(file.path(arguments[1], "responses.csv")))
q <- as.matrix(read.csv(file.path(arguments[1], "q.csv"), row.names = 1))
model <- arguments[3]
run <- function() {
    if (arguments[2] == "GDINA") GDINA(y, q, model = model, verbose = 0)
    else if (model == "DINA") din(y, q, progress = FALSE)
    else gdina(y, q, rule = model, progress = FALSE, calc.se = FALSE)
}
seconds <- Inf
for (i in 1:3) seconds <- min(seconds, sum(system.time(fit <- run())[1:2]))
cat(seconds, as.numeric(logLik(fit)))
"""


def read(name, q="q.csv"):
    return pd.read_csv(DATA / name / "responses.csv"), pd.read_csv(DATA / name / q, index_col=0)


def time_in_r(name, package, model):
    """Return the least CPU time of three fits, and the log-likelihood; None without the package."""
    if not shutil.which("Rscript"):
        return None
    command = ["Rscript", "-e", R_TIMING, DATA / name, package, model.upper()]
    done = subprocess.run(command, capture_output=True, text=True)
    return None if done.returncode else tuple(map(float, done.stdout.split()[-2:]))


def make_bank(model, n_items, n_attributes, rng):
    if model in ("rasch", "2pl", "3pl"):
        a = 1.0 if model == "rasch" else rng.uniform(0.7, 2, n_items)
        c = rng.beta(5, 17, n_items) if model == "3pl" else 0.0
        return psycat.ItemBank.irt(a=a, b=rng.uniform(-2, 2, n_items), c=c)
    vectors = [v for v in itertools.product([0, 1], repeat=n_attributes) if 0 < sum(v) <= 3]
    q = np.resize(sorted(vectors, key=sum), (n_items, n_attributes))
    guess, slip = rng.uniform(0.05, 0.25, (2, n_items))
    return getattr(psycat.ItemBank, model)(q, guess=guess, slip=slip)


def draw(bank, n, rng, missing=0.0):
    """Return float32 answers, NaN where missing; attributes have a latent correlation of 0.5."""
    answers = np.empty((n, len(bank)), np.float32)
    for block in np.array_split(answers, -(-n // 5000)):
        theta = rng.normal(size=(len(block), 1))
        if bank.has_irt:
            a, b, c = bank.ability.a, bank.ability.b, bank.ability.c
            p = c + (1 - c) * expit(a * (theta - b))
        else:
            alpha = rng.random((len(block), len(bank.attributes))) < ndtr(theta)
            p = bank.probabilities().to_numpy().T[alpha @ 2 ** np.arange(alpha.shape[1])[::-1]]
        block[:] = np.where(rng.random(p.shape) < missing, np.nan, rng.random(p.shape) < p)
    return answers


def options(bank, model):
    return {"irt": model} if bank.has_irt else {"q": bank.diagnosis.q, "model": model}


def both_estimations(*arguments, **named):
    return [partial(calibrate, *arguments, **named, estimation=each) for each in ("ml", "pooled")]


def show_both(seconds):
    return f"ml {seconds[0] * 1e3:.1f} ms, pooled {seconds[1] * 1e3:.1f} ms"


def show_peer(peer, ours):
    return f"{peer:.3f} s, {peer / ours[0]:.1f}x and {peer / ours[1]:.1f}x"


def reference():
    for path in sorted((SHARED / "reference").glob("[gm]*/*.json")):
        theirs = json.loads(path.read_text())
        if "npar" not in theirs:
            continue
        answers, q = read(theirs["data"])
        if "itemtype" in theirs:
            fit = calibrate(answers, irt=theirs["itemtype"])
            gaps = np.subtract([fit.bank.a, fit.bank.b], [theirs["a"], theirs["b"]])
        else:
            model, distribution, monotone, *_ = theirs["options"].values()
            distribution = distribution.replace(".", "_")
            fit = calibrate(answers, q, model=model, distribution=distribution, monotone=monotone)
            gaps = np.concatenate(
                [fit.bank.table(it["item"])[it["groups"]] - it["prob"] for it in theirs["items"]]
            )
        print(
            f"{path.stem}: {fit.loglik:.3f} against {theirs['loglik']:.3f}; "
            f"largest gap in a parameter {np.abs(gaps).max():.4f}"
        )


def real():
    jobs = [("ecpe", model) for model in ("gdina", "acdm", "llm", "rrum")] + [("fraction", "dina")]
    for name, model in jobs:
        both = both_estimations(*read(name), model=model)
        loglik, ours = both[0]().loglik, best_times(*both, repeats=20)
        packages = ["GDINA", "CDM"] if model in ("gdina", "dina") else ["GDINA"]
        peers = {package: time_in_r(name, package, model) for package in packages}
        ours = np.minimum(ours, best_times(*both, repeats=20))
        print(f"{name} {model} ({loglik:.2f}): {show_both(ours)}", end="")
        for package, peer in peers.items():
            ratio = peer and f"({peer[1]:.2f}) {show_peer(peer[0], ours)}"
            print(f"; {package} {ratio or 'not run'}", end="")
        print(flush=True)


def simulated():
    import mirt
    from mirt.models.cdm_advanced import fit_gdina

    two = {"accelerate": "squarem", "n_quadpts": 121, "compute_standard_errors": False}
    peers = {"dina": mirt.fit_cdm, "gdina": fit_gdina, "2pl": lambda y, _: mirt.fit_mirt(y, **two)}
    for missing, model in itertools.product((0, 0.9), [*peers, "acdm", "llm", "rrum", "3pl"]):
        rng = np.random.default_rng(0)
        bank = make_bank(model, 250, 5, rng)
        answers = draw(bank, 3000, rng, missing)
        jobs = both_estimations(answers, **options(bank, model))
        if model in peers:
            q = None if bank.has_irt else bank.diagnosis.q.astype(int)
            jobs.append(partial(peers[model], np.nan_to_num(answers, nan=-1).astype(int), q))
        times = best_times(*jobs, repeats=5)
        beside = "".join(f"; mirt {show_peer(peer, times)}" for peer in times[2:])
        print(f"3,000 x 250 {model}, {missing:.0%} missing: {show_both(times)}{beside}", flush=True)


def one_large(source, model, estimation):
    warnings.simplefilter("ignore")
    if isinstance(source[0], str):
        answers, q = read(*source)
        arguments = {"irt": model} if model.endswith("pl") else {"q": q, "model": model}
    else:
        rng = np.random.default_rng(0)
        bank = make_bank(model, *source[1:], rng)
        answers, arguments = draw(bank, source[0], rng), options(bank, model)
    arguments["estimation"] = estimation
    calibrate(np.asarray(answers)[:400], **arguments, max_iter=2)  # loads the compiled code
    start = time.process_time()
    calibrate(answers, **arguments)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{source} {model}, {estimation}: {seconds:.2f} s, peak {peak >> 10} MB", flush=True)


def large():
    jobs = [(("timss07_lee",), model) for model in ("dina", "gdina", "acdm")]
    jobs += [(("timss11_aut",), model) for model in ("gdina", "2pl")]
    jobs += [(("timss11_aut", "q_content_x_cognitive_k9.csv"), "gdina"), (("fraction",), "gdina")]
    jobs += [((100_000, 250, 5), model) for model in ("dina", "gdina", "rrum", "2pl", "3pl")]
    jobs += [((10_000, 1000, 10), "gdina")]
    context = multiprocessing.get_context("spawn")  # a fresh process each, for its peak memory
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for job, estimation in itertools.product(jobs, ("ml", "pooled")):
            pool.submit(one_large, *job, estimation).result()


def true_values(bank, index):
    def value(item, name):
        if name.startswith("P("):
            return bank.table(item)[name[2:-1]]
        return getattr(bank, name)[item] if hasattr(bank, name) else np.nan

    return np.array([value(item, name) for item, name in index])


def coverage():
    models = ("dina", "dino", "gdina", "acdm", "llm", "rrum", "rasch", "2pl", "3pl")
    for model, missing in [(model, 0) for model in models] + [("gdina", 0.5), ("2pl", 0.5)]:
        rng = np.random.default_rng(0)
        bank, tables = make_bank(model, 30, 4, rng), []
        for _ in range(100):
            fit = calibrate(draw(bank, 3000, rng, missing), **options(bank, model))
            tables.append(fit.standard_errors())
        truth = true_values(bank, tables[0].index)
        known = ~np.isnan(truth)  # an additive model is judged by its probabilities
        estimate, _, lower, upper = np.array(tables)[:, known].transpose(2, 0, 1)
        errors, covered = estimate - truth[known], (lower <= truth[known]) & (truth[known] <= upper)
        print(
            f"{model}, {missing:.0%} missing: coverage {covered.mean():.1%}, "
            f"bias {errors.mean():+.4f}, RMSE {np.sqrt(np.mean(errors**2)):.3f}",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (reference, real, simulated, large, coverage)}
    for name in sys.argv[1:] or parts:
        parts[name]()
