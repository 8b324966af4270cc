"""The study of Luo et al. (2020): its agreement with the paper, its speed and its memory.

python -m benchmarks.study [agreement] [kaplan] [variance] [speed] [memory]
"""

import os
import runpy
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import psycat
from tests.study.paper import DESIGN, PMR_LIMITS, beside_kaplan, beside_paper

from .timing import SHARED, best_times


def command(*arguments, design=DESIGN):
    """Run the command; return its summary, wall time, CPU time and peak memory in MB."""
    with tempfile.TemporaryDirectory() as folder:
        call = [sys.executable, "-m", "psycat", "study", design, "--out", folder, "--quiet"]
        start = time.perf_counter()
        _, status, used = os.wait4(subprocess.Popen([*call, *arguments]).pid, 0)
        wall = time.perf_counter() - start
        assert status == 0
        summary = pd.read_csv(Path(folder) / "summary.csv")
    return summary, wall, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def agreement():
    table = beside_paper(command("--no-figures")[0], SHARED)
    for (model, population, method), row in table.iterrows():
        print(
            f"{model:<5} {population:<10} {method:<9} {100 * row.paper_pmr:5.1f} "
            f"{100 * row.pmr:5.1f} {100 * row.pmr_se:4.1f} {row.paper_bias:z5.2f} {row.bias:z5.2f} "
            f"{row.paper_rmse:5.2f} {row.rmse:5.2f} {row.paper_chi2:5.0f} {row.chi2:5.0f} "
            f"{row.paper_overlap:5.2f} {row.overlap:5.2f}"
        )
    gaps = pd.DataFrame(
        {
            "pmr": 100 * (table.pmr - table.paper_pmr),
            "rmse": table.rmse - table.paper_rmse,
            "chi2": table.chi2 / table.paper_chi2 - 1,
        }
    )
    print("Mean gaps:", gaps.groupby("method").mean().round(3), sep="\n")
    print("Largest gaps:", gaps.abs().groupby("method").max().round(3), sep="\n")
    close = gaps.pmr.abs() <= gaps.index.get_level_values("method").map(PMR_LIMITS)
    print(f"{(close & (gaps.rmse.abs() <= 0.1) & (gaps.chi2.abs() <= 0.25)).sum()} of 36 agree")


def kaplan():
    table = beside_kaplan(n=300, replications=150, rng=1)
    print(table[["model", "method", "n_required", "paper", "share", "share_se"]].round(3))
    print("Largest gaps:", (table.share - table.paper).abs().groupby(table.method).max().round(3))


def variance():
    bank, rng = psycat.random_bank(rng=0), np.random.default_rng(0)
    for population in ("prior", "mv-0.5", lambda bank, n, rng: rng.random((n, 5)) < 0.7):
        run = partial(psycat.simulate, bank, 500, length=15, population=population, rng=rng)
        table = pd.DataFrame([psycat.evaluate(run(n_jobs=1), se=True) for _ in range(400)])
        plain, expected = table["pmr"], table["expected_pmr"]
        print(
            f"pmr {plain.mean():.4f}, expected_pmr {expected.mean():.4f}, with "
            f"{expected.var() / plain.var():.2f} of the variance; its standard error is "
            f"{table['expected_pmr_se'].mean() / expected.std():.2f} of its spread"
        )


def peers(study):
    """Return the CPU time of one replication's 2PLs and CDMs with mirt, and its NumPy tests."""
    import mirt
    from mirt.models.cdm_advanced import fit_gdina

    numpy_tests = runpy.run_path(str(SHARED / "baseline" / "numpy_cdcat.py"))["simulate"]
    two = {"accelerate": "squarem", "n_quadpts": 121, "compute_standard_errors": False}
    total, levels = np.zeros(3), study.factors
    for seed, (model, population) in enumerate(
        (model, population) for model in levels["model"] for population in levels["population"]
    ):
        bank = psycat.random_bank(model=model, rng=seed)
        y = psycat.generate_responses(bank, 4000, population=population, rng=seed)[0].to_numpy()
        fitted = psycat.calibrate(y[:3000], irt="2pl", n_jobs=1).bank.ability
        a, b = fitted.a, fitted.b
        p, q = bank.probabilities().to_numpy(), bank.q.to_numpy(int)

        sample = y[:3000].astype(int)
        ability = partial(mirt.fit_mirt, sample, **two)
        # G-DINA stands in for R-RUM.
        diagnosis = partial(mirt.fit_cdm if model == "dina" else fit_gdina, sample, q)

        def tests(y=y[3000:], p=p, a=a, b=b):
            for method in levels["method"]:
                for length in levels["length"]:
                    numpy_tests(p, y, method, length, a, b)

        total += best_times(ability, diagnosis, tests, repeats=1)
    return total


def speed():
    study = psycat.Study.load(DESIGN)
    command("--replications", "1", "--no-figures")  # compiles
    times = peers(study) * study.replications
    print("mirt's 2PL {:.0f} s, its CDMs {:.0f} s, the NumPy tests {:.0f} s".format(*times))
    for arguments in (["--n-jobs", "1", "--no-figures"], []):
        _, wall, cpu, _ = command(*arguments)
        print(
            f"psycat {' '.join(arguments) or 'by default'}: {cpu:.1f} s of CPU "
            f"({times.sum() / cpu:.1f}x), {wall:.1f} s on the clock "
            f"({times.sum() / wall:.1f}x)",
            flush=True,
        )


def memory():
    with tempfile.TemporaryDirectory() as folder:
        design = Path(folder) / "design.toml"
        design.write_text('length = 10\nirt = "2pl"\n[factors]\nmethod = ["gini", "pwkl"]\n')
        for replications in (10, 100, 1000):
            options = ["--replications", str(replications), "--n-jobs", "1", "--no-figures"]
            _, _, cpu, peak = command(*options, design=design)
            print(f"{replications:,} replications: {peak:.0f} MB, {cpu:.1f} s", flush=True)


if __name__ == "__main__":
    # Memory comes first: a child's peak starts from this process's size, which the peers raise.
    for part in (memory, agreement, kaplan, variance, speed):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
