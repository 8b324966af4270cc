"""Error rates of the checks of groups and persons by simulation, and the speed of the DIF tests.

python -m benchmarks.fairness dif|persons|plausible|clusters [--replications N] [--seed S]
python -m benchmarks.fairness speed [--rscript PATH]
python -m benchmarks.fairness errors
"""

import argparse
import subprocess
import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import psycat

from .timing import SHARED

N, N_ITEMS, N_BIASED, SHIFT = 1000, 30, 9, 0.6
GROUPS = np.repeat(["reference", "target"], N)


def two_pl(rng):
    return psycat.ItemBank.irt(a=rng.uniform(0.7, 2, N_ITEMS), b=rng.normal(size=N_ITEMS))


def irt_groups(rng, harder):
    """Means half an SD apart; `harder` is added to the second group's difficulties."""
    bank, second = two_pl(rng), GROUPS[:, None] == "target"
    theta = rng.normal(-0.5 * second)
    logits = bank.a.to_numpy() * (theta - bank.b.to_numpy() - second * harder)
    return rng.logistic(logits) > 0, {"irt": "2pl"}


def diagnostic_groups(rng, harder, model):
    """Five attributes under a trait as above; `harder` is taken off every logit of success."""
    bank = psycat.random_bank(5, N_ITEMS, model, guess=(0.1, 0.3), slip=(0.1, 0.3), rng=rng)
    second = GROUPS[:, None] == "target"
    alpha = rng.logistic(1.5 * (rng.normal(-0.5 * second) - np.linspace(-1, 0.5, 5))) > 0
    p = bank.probabilities().to_numpy().T[alpha @ 2 ** np.arange(5)[::-1]]
    return rng.random(p.shape) < expit(logit(p) - second * harder), {"q": bank.q, "model": model}


DESIGNS = {
    "2pl": irt_groups,
    "dina": lambda rng, harder: diagnostic_groups(rng, harder, "dina"),
    "gdina": lambda rng, harder: diagnostic_groups(rng, harder, "gdina"),
}


def show(name, values):
    values = np.array(values, float)
    print(
        f"  {name:42} {values.mean():.3f} ± {values.std(ddof=1) / len(values) ** 0.5:.3f}",
        flush=True,
    )


def dif(arguments):
    for name in arguments.designs or DESIGNS:
        print(name)
        found = {}
        for replication in range(arguments.replications):
            rng = np.random.default_rng([arguments.seed, replication])
            answers, options = DESIGNS[name](rng, np.zeros(N_ITEMS))
            flags = psycat.calibrate(answers, groups=GROUPS, estimation="ml", **options).dif()[
                "flagged"
            ]
            found.setdefault("no DIF: data sets with a flag", []).append(flags.any())
            if replication % 4:
                continue
            biased = rng.permutation(N_ITEMS) < N_BIASED
            answers, options = DESIGNS[name](rng, SHIFT * biased)
            fit = psycat.calibrate(answers, groups=GROUPS, estimation="ml", **options)
            for anchors in ("auto", "others"):
                flags = fit.dif(anchors=anchors)["flagged"].to_numpy()
                found.setdefault(f"anchors={anchors}: biased items flagged", []).append(
                    flags[biased].mean()
                )
                found.setdefault(f"anchors={anchors}: fair items flagged", []).append(
                    flags[~biased].mean()
                )
        for figure, values in found.items():
            show(figure, values)


def persons(arguments):
    rng = np.random.default_rng(arguments.seed)
    for model, options in [
        *((model, {}) for model in ("2pl", "3pl", "grm", "dina", "gdina")),
        ("gdina", {"n_categories": 3}),
    ]:
        for n_items in (15, 30, 60):
            p = []
            for _ in range(10):
                bank = psycat.random_bank(n_items=n_items, model=model, rng=rng, **options)
                p.append(
                    psycat.person_fit(bank, psycat.generate_responses(bank, 5000, rng=rng)[0])["p"]
                )
            rates = ", ".join(
                f"{np.mean(np.array(p) < level):.4f} at {level}" for level in (0.05, 0.01)
            )
            print(f"{model} {options or ''} {n_items} items: {rates}", flush=True)


def plausible(arguments):
    found = {}
    for replication in range(arguments.replications):
        rng = np.random.default_rng([arguments.seed, replication])
        bank = two_pl(rng).subset(range(10))
        theta = np.append(rng.normal(0, 1, N), rng.normal(0.8, 1.5**0.5, N))
        answers, _ = psycat.generate_responses(bank, theta=theta, rng=rng)
        draws = psycat.plausible_values(bank, answers, groups=GROUPS, rng=rng)["theta"].to_numpy()[
            N:
        ]
        eap, means = psycat.score(bank, answers)["theta"].to_numpy()[N:], draws.mean(axis=0)
        se = np.sqrt(
            draws.var(axis=0, ddof=1).mean() / N + 1.2 * means.var(ddof=1)
        )  # Rubin's rules
        for figure, value in {
            "variance 1.5, by plausible values": draws.var(axis=0, ddof=1).mean(),
            "variance 1.5, by EAP": eap.var(ddof=1),
            "mean 0.8, by plausible values": means.mean(),
            "mean 0.8, by EAP": eap.mean(),
            "the mean's 95% interval covers": abs(means.mean() - 0.8) < 1.96 * se,
        }.items():
            found.setdefault(figure, []).append(value)
    for figure, values in found.items():
        show(figure, values)


def clusters(arguments):
    """Forty schools of 25 pupils; a quarter of the variance of ability lies between schools."""
    schools, found = np.arange(N) // 25, {}
    for replication in range(arguments.replications):
        rng = np.random.default_rng([arguments.seed, replication])
        bank = psycat.ItemBank.irt(a=rng.uniform(0.7, 2, 15), b=rng.normal(size=15))
        theta = rng.normal(rng.normal(0, 0.5, 40)[schools], 0.75**0.5)
        shares = rng.beta(3, 3, (40, 1))[schools]
        dina = psycat.random_bank(3, 15, "dina", guess=0.2, slip=0.15, rng=rng)
        cases = {
            "2pl": (bank, {"theta": theta}, {"irt": "2pl"}),
            "dina": (
                dina,
                {"alpha": 1 * (rng.random((N, 3)) < shares)},
                {"q": dina.q, "model": "dina"},
            ),
        }
        for name, (truth, latent, options) in cases.items():
            answers, _ = psycat.generate_responses(truth, rng=rng, **latent)
            fit = psycat.calibrate(answers, estimation="ml", **options)
            for label, design in (("clustered", schools), ("simple", None)):
                table = fit.standard_errors(clusters=design)
                wanted = truth.parameters().drop(columns="model").stack().to_numpy()
                covered = (table["lower"] < wanted) & (wanted < table["upper"])
                for parameter, share in covered.groupby("parameter").mean().items():
                    found.setdefault(f"{name} {parameter}, {label}", []).append(share)
                if name == "dina":
                    masters = fit.population(clusters=design)[:3]
                    covered = (masters["lower"] < 0.5) & (masters["upper"] > 0.5)
                    found.setdefault(f"dina masters, {label}", []).append(covered.mean())
    for figure, values in sorted(found.items()):
        show(figure, values)


MIRT = """
suppressMessages(library(mirt))
folder <- commandArgs(TRUE)[1]
y <- read.csv(file.path(folder, "responses.csv"))[-1]
group <- read.csv(file.path(folder, "persons.csv"))$country
shared <- c("free_means", "free_var", names(y))
fit <- multipleGroup(y, 1, group, invariance = shared, verbose = FALSE)
cat(system.time(DIF(fit, c("a1", "d"), scheme = "drop", verbose = FALSE))[1])
"""


def best_time(call, times=5):
    spent = []
    for _ in range(times):
        prepared = call()
        start = time.process_time()
        prepared()
        spent.append(time.process_time() - start)
    return min(spent)


def speed(arguments):
    """The times include the maximum-likelihood fit only where they say so."""
    fims, survey = (SHARED / "data" / "scores" / name for name in ("fims", "survey_groups"))
    answers = pd.read_csv(fims / "responses.csv", index_col=0)
    groups = pd.read_csv(fims / "persons.csv", index_col=0)["country"]
    peer = np.nan
    if arguments.rscript:
        command = [arguments.rscript, "-", str(fims)]
        peer = float(
            subprocess.run(command, input=MIRT, capture_output=True, text=True, check=True).stdout
        )
        print(f"fims, mirt's DIF: {peer:.2f} s")
    for options in ({"anchors": "others"}, {}, {"test": "wald"}):

        def prepare(options=options):
            fit = psycat.calibrate(answers, irt="2pl", groups=groups, estimation="ml", n_jobs=1)
            return lambda: fit.dif(**options)

        seconds = best_time(prepare)
        print(f"fims, dif({options}): {1000 * seconds:.0f} ms, {peer / seconds:.0f}x")

    answers = pd.read_csv(survey / "responses.csv.gz", index_col=0)
    people = pd.read_csv(survey / "persons.csv.gz", index_col=0)
    for step in (8, 4, 2, 1):

        def whole(rows=slice(None, None, step)):
            given = {
                "groups": people["group"][rows],
                "weights": people["weight"][rows],
                "n_jobs": 1,
            }
            psycat.calibrate(answers[rows], irt="gpcm", **given).dif()

        seconds = best_time(lambda whole=whole: whole, 2)
        print(
            f"survey_groups, {len(answers[::step]):,} examinees, fit and DIF: {seconds:.2f} s",
            flush=True,
        )


def errors(arguments):
    """Standard errors of about 5,000 parameters; each examinee answers `length` items."""
    rng = np.random.default_rng(arguments.seed)
    for model, n_items, n, length in [
        ("gdina", 1000, 5000, 1000),
        ("gdina", 1000, 20_000, 40),
        ("2pl", 2500, 20_000, 50),
    ]:
        bank = psycat.random_bank(n_items=n_items, model=model, rng=rng)
        answers = psycat.generate_responses(bank, n, rng=rng)[0].to_numpy(np.float32, copy=True)
        answers[rng.random(answers.shape, np.float32) > length / n_items] = np.nan
        options = {"irt": model} if model == "2pl" else {"q": bank.q, "n_starts": 1}
        for estimation in ("ml", "pooled"):
            fit = psycat.calibrate(answers, estimation=estimation, n_jobs=1, **options)
            tracemalloc.start()
            start = time.process_time()
            fit.standard_errors()
            seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(
                f"{model}, {length} of {n_items} items, {estimation}: "
                f"{seconds:.1f} s, {peak >> 20} MB",
                flush=True,
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (dif, persons, plausible, clusters, speed, errors)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--replications", type=int, default=400)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--designs", nargs="*", choices=DESIGNS)
    parser.add_argument("--rscript", help="Rscript, with mirt installed")
    warnings.simplefilter("ignore", psycat.calibration.CalibrationWarning)
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
