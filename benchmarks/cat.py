"""Adaptive testing and scoring, beside the NumPy baseline and mirt from PyPI.

    python -m benchmarks.cat [PART ...]

With no part named, all run. Those that need an absent peer or data say so and are skipped.
"""

import subprocess
import sys
import time
from functools import partial
from statistics import geometric_mean

import numpy as np
import pandas as pd

import psycat

from .timing import SHARED, best_times, load_baseline, run_parts, show


def dual_bank(n_attributes, n_items):
    rng = np.random.default_rng(1)
    bank = psycat.random_bank(n_attributes, n_items, rng=rng)
    return bank, bank.with_irt(rng.uniform(0.6, 2, n_items), rng.normal(size=n_items))


def rules():
    """The baseline's ten rules, replaying the same answers; microseconds an examinee."""
    for size, n, length in (((5, 250), 10_000, 20), ((10, 1000), 256, 30)):
        _beside_baseline(size, n, length)


def large():
    """The same with 100,000 examinees."""
    _beside_baseline((5, 250), 100_000, 20, repeats=2)


def _beside_baseline(size, n, length, repeats=3):
    baseline, (plain, dual) = load_baseline("numpy_cdcat"), dual_bank(*size)
    y = psycat.generate_responses(plain, n, rng=2)[0].to_numpy()
    p, a, b = plain.probabilities().to_numpy(), dual.a.to_numpy(), dual.b.to_numpy()
    rows = []
    for rule in baseline.PROFILE_RULES + baseline.DUAL_RULES:
        bank = dual if rule in baseline.DUAL_RULES else plain
        # The baseline takes the first of tied modes.
        method = psycat.rule(rule, ties="first") if rule in ("pwkl", "asi", "dual_jsd") else rule
        ours = partial(psycat.simulate, bank, None, method, length=length, n_jobs=1, progress=False)
        theirs = partial(baseline.simulate, p, rule=rule, length=length, a=a, b=b)
        same = np.mean(ours(responses=y[:256])["administered"].values == theirs(y[:256])[0])
        jobs = [partial(theirs, y), partial(ours, responses=y)]
        if method is not rule:
            jobs.append(partial(psycat.simulate, bank, None, rule, responses=y, **ours.keywords))
        times = best_times(*jobs, repeats=repeats)
        peer, mine, drawn = times[0], times[1], times[-1]
        rows.append((rule, peer / n * 1e6, mine / n * 1e6, peer / mine, peer / drawn, same))
    first, default = (geometric_mean(row[column] for row in rows) for column in (3, 4))
    print(f"K={size[0]}, {size[1]} items, {n:,} tests of {length}: geometric mean {first:.1f}x")
    print(f"With drawn ties: {default:.1f}x")
    show(rows, "rule", "baseline", "psycat", "ratio", "with drawn ties", "same items")


def threads():
    """Wall time on one thread and on two."""
    rows = []
    for size, n, length in (((5, 250), 100_000, 20), ((10, 1000), 8000, 30)):
        for bank, rule in zip(dual_bank(*size), ("gini", "dual_gini"), strict=True):
            run = partial(psycat.simulate, bank, n, rule, length=length, rng=0, progress=False)
            jobs = partial(run, n_jobs=1), partial(run, n_jobs=2)
            same = jobs[0]().identical(jobs[1]())
            one, two = best_times(*jobs, repeats=15, clock=time.perf_counter)
            rows.append((size[0], rule, one, two, one / two, same))
    show(rows, "K", "rule", "one (s)", "two (s)", "speed-up", "identical")


def irt():
    """IRT-CAT (microseconds an examinee) and EAP scoring of 100,000 x 250 (ms), against mirt."""
    import mirt
    from mirt.cat import CATEngine

    bank = psycat.random_bank(n_items=250, model="2pl", rng=0)
    model = mirt.TwoParameterLogistic(250)
    model.set_parameters(discrimination=bank.a.to_numpy(), difficulty=bank.b.to_numpy())
    model._is_fitted = True
    y, theta = (part.to_numpy() for part in psycat.generate_responses(bank, 100_000, rng=1))
    engine = CATEngine(model, se_threshold=1e-9, max_items=20, min_items=20, seed=0)
    ours = partial(psycat.simulate, bank, theta=theta[:5000], length=20, rng=0, n_jobs=1)
    mine, peer = best_times(ours, partial(engine.run_batch_simulation, theta[:5000]))
    rows = [("IRT-CAT", peer * 200, mine * 200, peer / mine)]
    whole, frame = y.astype(np.int64), pd.DataFrame(y.astype(float), columns=bank.items)
    theirs = partial(mirt.fscores, model, whole, n_quadpts=121)
    for name, table in (("int8 array", y), ("int64 array", whole), ("float DataFrame", frame)):
        mine, peer = best_times(partial(psycat.score, bank, table, n_jobs=1), theirs, repeats=3)
        rows.append((f"EAP, {name}", peer * 1e3, mine * 1e3, peer / mine))
    show(rows, "job", "mirt", "psycat", "ratio")


def _select_job(bank, method="gini"):
    answers = dict(zip(bank.items[3::23][:10], [1, 0, 1, 1, 0, 1, 0, 0, 1, 1], strict=True))
    psycat.select(bank, answers, method, length=20)
    return answers, lambda: psycat.select(bank, answers, method, length=20)


def select():
    """One select call at K=5 with ten answers, in microseconds."""
    rows = []
    for method in ("gini", "gdi", "pwkl", "mi", "fisher", "dual_gini"):
        _, job = _select_job(dual_bank(5, 250)[1], method)
        rows.append((method, best_times(lambda job=job: [job() for _ in range(1000)])[0] * 1e3))
    show(rows, "method", "time")


def many_attributes():
    """One select call at K=14 against Gini by dense products, and at K=20; milliseconds."""
    bank = psycat.random_bank(14, 1000, rng=0)
    answers, job = _select_job(bank)
    p = bank.probabilities().to_numpy()
    squares, given = p * p, bank.items.get_indexer(list(answers))
    right = np.array(list(answers.values()))[:, None] == 1

    def dense():
        post = np.where(right, p[given], 1 - p[given]).prod(axis=0)
        post /= post.sum()
        m, s = p @ post, post * post
        gain = squares @ s
        index = gain / m + (s.sum() - 2 * (p @ s) + gain) / (1 - m)
        index[given] = -np.inf
        return bank.items[index.argmax()]

    assert dense() == job()
    mine, peer = best_times(job, dense, repeats=20, clock=time.perf_counter)
    show([(peer * 1e3, mine * 1e3, peer / mine)], "dense", "psycat", "ratio")
    for method in ("gini", "pwkl", "tsallis", "pwacdi"):
        call = f"psycat.select(bank, dict.fromkeys(bank.items[::200], 1), {method!r}, length=40)"
        _measure(f"K=20, 2,000 items, {method}", "bank = psycat.random_bank(20, 2000, rng=0)", call)


def _measure(name, setup, call):
    """Print the time of a first and a second `call` in a new process, and its peak memory."""
    script = f"""if True:
        import time, psycat
        {setup}
        times = []
        for _ in range(2):
            start = time.process_time()
            {call}
            times.append(time.process_time() - start)
        with open("/proc/self/status") as status:  # unlike ru_maxrss, not inherited
            peak = next(int(line.split()[1]) for line in status if "VmHWM" in line) / 1024
        print(f"first call {{times[0]:.3f}} s, then {{times[1]:.3f}} s, peak {{peak:.0f}} MB")
    """
    print(f"{name}: ", end="", flush=True)
    subprocess.run([sys.executable, "-c", script], check=True)


def million():
    """A million examinees at K=5."""
    call = "psycat.evaluate(psycat.simulate(bank, 1_000_000, length=20, rng=0, progress=False))"
    _measure("A million examinees", "bank = psycat.random_bank(rng=0)", call)


def controls():
    """Nanoseconds an item given under each control, and the largest exposure; 8,000 examinees."""
    bank = psycat.random_bank(rng=0)
    run = partial(psycat.simulate, bank, 8000, length=20, rng=0, n_jobs=1, progress=False)
    exposures = [
        psycat.Randomesque(5),
        psycat.tune_sympson_hetter(bank, 0.2, length=20, rng=1),
        psycat.Progressive(),
        psycat.RestrictiveProgressive(0.2),
        psycat.RestrictiveThreshold(0.2),
        psycat.Halving(),
    ]
    stops = [psycat.PosteriorThreshold(0.8), psycat.MasteryThreshold(0.95)]
    rows = []
    for name, value in [*(("exposure", x) for x in exposures), *(("stop", x) for x in stops)]:
        figures = psycat.evaluate(run(**{name: value}))
        plain, controlled = best_times(run, partial(run, **{name: value}))
        cost = controlled / 8000 / figures["mean_length"] * 1e9
        ratio = cost / (plain / 8000 / 20 * 1e9)
        rows.append((type(value).__name__, cost, ratio, f"{figures['max_exposure']:.4f}"))
    show(rows, "control", "time", "over plain", "max exposure")


def ecpe():
    """Replayed ECPE answers: agreement with the whole test's classification, in percent."""
    from tests.cat.references import ecpe_bank

    bank, y = ecpe_bank(SHARED)
    methods = ["gini", "pwkl", "dual_gini", "random"]
    tables = {n: psycat.compare(bank, methods, responses=y, length=n, rng=0) for n in (8, 14, 20)}
    print(pd.DataFrame({n: 100 * table["pmr"] for n, table in tables.items()}).round(1), end="\n\n")


def stopping():
    """The share classified rightly among those who reach a threshold; 50,000 examinees a row."""
    rows = []
    for model in ("gdina", "dina", "rrum"):
        for threshold in (0.8, 0.95):
            bank, stop = (
                psycat.random_bank(model=model, rng=0),
                psycat.PosteriorThreshold(threshold),
            )
            run = psycat.simulate(bank, 50_000, length=40, stop=stop, rng=1, progress=False)
            reached = run.isel(examinee=run["map_probability"].values >= threshold)
            figures = psycat.evaluate(reached)
            rows.append((model, threshold, 100 * figures["pmr"], figures["mean_length"]))
    show(rows, "model", "threshold", "right (%)", "mean length")


def exact():
    """evaluate_exact beside a simulation, for gini at K=5 with 20 of 250 items."""
    call = "figures = psycat.evaluate_exact(bank, length=20)"
    _measure("Exact evaluation", "bank = psycat.random_bank(rng=0)", call)
    bank = psycat.random_bank(rng=0)
    run = psycat.simulate(bank, 200_000, length=20, rng=0, progress=False)
    both = {
        "exact": psycat.evaluate_exact(bank, length=20),
        "simulated": psycat.evaluate(run, se=True),
    }
    print(pd.DataFrame(both).loc[["pmr", "pmr_se", "chi2", "chi2_se"]], end="\n\n")


def own_index():
    """A user's GDI over the built-in one, as a ratio of times; K=5, 20 of 250 items."""

    def variance(state):
        return state.mean(np.square) - state.mean() ** 2

    bank, rows = psycat.random_bank(rng=0), []
    run = partial(psycat.simulate, bank, 10_000, length=20, rng=0, n_jobs=1, progress=False)
    declared = psycat.answers_only(partial(variance))
    for name, own, start in (
        ("answers_only", declared, 0),
        ("plain", variance, 0),
        ("3 random", variance, 3),
    ):
        times = best_times(*(partial(run, m, random_start=start) for m in (own, "gdi")))
        rows.append((name, times[0] * 100, times[1] * 100, times[0] / times[1]))
    show(rows, "function", "own", "built in", "ratio")


def in_turn():
    """Restrictive control: simulate beside live tests given in turn; 20 of 300 DINA items."""
    bank, rows = psycat.random_bank(5, 300, "dina", rng=0), []
    for exposure in psycat.RestrictiveProgressive(0.2), psycat.RestrictiveThreshold(0.2):
        for n, n_runs in ((300, 30), (1000, 12), (3000, 6)):
            test = {"method": "pwkl", "length": 20, "exposure": exposure}
            run = partial(psycat.simulate, bank, n, n_jobs=1, progress=False)
            simulated = [
                psycat.evaluate(run(rng=seed, **test))[["chi2", "pmr"]] for seed in range(24)
            ]
            live = [_live_tests(bank, n, seed, test) for seed in range(n_runs)]
            seconds = best_times(partial(run, rng=0, **test))[0]
            means = np.mean(simulated, axis=0), np.mean(live, axis=0)
            figures = np.transpose(means) * [[1], [100]]
            error = np.hypot(*(np.std(x, 0, ddof=1)[0] / len(x) ** 0.5 for x in (simulated, live)))
            rows.append((type(exposure).__name__, n, *figures.ravel(), error, seconds * 1e3))
    show(rows, "method", "n", "chi2", "live chi2", "pmr", "live pmr", "se of the gap in chi2", "ms")


def _live_tests(bank, n, seed, test):
    y, alpha = (part.to_numpy() for part in psycat.generate_responses(bank, n, rng=seed))
    record, given = psycat.ExposureRecord(bank, planned=n), np.full(y.shape, np.nan)
    for number in range(n):
        live = psycat.AdaptiveTest(bank, record=record, rng=seed, **test)
        while (item := live.next_item()) is not None:
            position = bank.position(item)
            given[number, position] = y[number, position]
            live.answer(item, y[number, position])
    rates, even = np.isfinite(given).mean(axis=0), test["length"] / len(bank)
    hits = (psycat.score(bank, given)["alpha"].values == alpha).all(axis=1)
    return ((rates - even) ** 2).sum() / even, hits.mean()


if __name__ == "__main__":
    run_parts(
        rules, large, threads, irt, select, many_attributes, million, controls, exact,
        own_index, in_turn, ecpe, stopping,
    )  # fmt: skip
