"""Pooled estimation beside maximum likelihood: accuracy, honesty and speed from small samples.

Run ``python -m benchmarks.pooling``, followed by any of classroom, designs, real, abilities,
accuracy, intervals, term and speed.
The priors were chosen on seeds below 1,000; ``--seed`` is where the reported ones start.
"""

import argparse
import itertools
import warnings
from collections import defaultdict
from functools import partial

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import betaln, expit, logit, logsumexp

import psycat

from .calibration import read

calibrate = partial(psycat.calibrate, n_jobs=1, progress=False)
simulate = partial(psycat.simulate, n_jobs=1, progress=False)
POPULATION, NEW_EXAMINEES = "mv-0.5", 2000
MODELS = ("gdina", "dina", "dino", "acdm", "llm", "rrum")
CHAIN = [("A1", "A2"), ("A2", "A3"), ("A1", "A4")]
DESIGNS = {
    "usual": {},
    "uneven": {"guess": (0.02, 0.45), "slip": (0.02, 0.45)},
    "dina": {"model": "dina"},
    "rrum": {"model": "rrum"},
    "sequential": {"n_categories": 3},
    "K=8": {"n_attributes": 8},
    "hierarchy": {"hierarchy": CHAIN},
    "wrong Q": {},
    "25 items": {"n_items": 25},
}


def report(label, figures, digits=1):
    """Print each figure's mean over the replications, with its Monte Carlo error."""
    cells = (
        f"{name} {np.nanmean(values):.{digits}f} ({pd.Series(values).sem():.{digits}f})"
        for name, values in figures.items()
    )
    print(f"{label}: {'; '.join(cells)}", flush=True)


class World:
    """A true bank, the Q-matrix that its users believe, and new examinees with their answers."""

    def __init__(self, design, seed):
        self.rng = rng = np.random.default_rng([seed, list(DESIGNS).index(design)])
        settings = {"n_attributes": 5, "n_items": 100} | DESIGNS[design]
        self.bank = bank = psycat.random_bank(**settings, rng=rng)
        self.q = bank.q
        if design == "wrong Q":  # a row that would be left empty stays as it is
            wrong = self.q ^ (rng.random(self.q.shape) < 0.1)
            self.q = wrong.where(wrong.any(axis=1), self.q, axis=0).astype(int)
        self.options = {name: settings[name] for name in ("model", "hierarchy") if name in settings}
        if design == "sequential":
            self.options |= {"sequential": True, "categories": [0, 1, 2]}
        self.new, alpha = psycat.generate_responses(
            bank, NEW_EXAMINEES, population=POPULATION, rng=rng
        )
        self.alpha = alpha.to_numpy()

    def sample(self, n):
        return psycat.generate_responses(self.bank, n, population=POPULATION, rng=self.rng)[0]

    def right(self, result):
        return 100.0 * (result["alpha"].to_numpy() == self.alpha).all(axis=1)

    def after(self, bank, length=20):
        return self.right(simulate(bank, responses=self.new, method="gini", length=length)).mean()

    def when_sure(self, bank):
        run = simulate(
            bank, responses=self.new, method="gini", stop=psycat.PosteriorThreshold(0.95)
        )
        return self.right(run)[run["map_probability"] >= 0.95].mean()

    def by_gnps(self, answers):
        q, new = self.q, self.new
        if "sequential" in self.options:  # it knows only right and wrong: the full score or less
            q, answers, new = q.groupby(level=0, sort=False).max(), answers // 2, new // 2
        bank = psycat.nonparametric_bank(q, answers, hierarchy=self.options.get("hierarchy"))
        return self.right(simulate(bank, responses=new, method="gnps", length=20, rng=0)).mean()


def classroom(seed, n_banks=100):
    """The percent of patterns right after 20 items, and among those who stop at 0.95."""
    for design in ("usual", "uneven"):
        figures = defaultdict(lambda: defaultdict(list))
        for number in range(n_banks):
            world = World(design, seed + number)
            banks = {n: calibrate(world.sample(n), world.q).bank for n in (30, 100)}
            shares = psycat.MultivariateNormal(0.5).probabilities(world.bank)
            banks |= {"true": world.bank.with_prior(shares), "no pilot": psycat.prior_bank(world.q)}
            for name, bank in banks.items():
                figures[name]["after 20"].append(world.after(bank))
                figures[name]["when sure"].append(world.when_sure(bank))
        for name, own in figures.items():
            report(f"{design}, {name}", own)


def designs(seed, n_banks=8):
    """The same two figures beside maximum likelihood and gnps, with paired differences."""
    for design in list(DESIGNS)[:-1]:
        worlds = [World(design, seed + number) for number in range(n_banks)]
        for n in (20, 30, 100, 1000, 10_000):
            figures = defaultdict(list)
            for world in worlds:
                answers = world.sample(n)
                for estimation in ("pooled", "ml"):
                    bank = calibrate(answers, world.q, estimation=estimation, **world.options).bank
                    figures[estimation].append(world.after(bank))
                    figures[f"{estimation} when sure"].append(world.when_sure(bank))
                figures["gnps"].append(world.by_gnps(answers))
            for other in ("ml", "gnps"):
                figures[f"over {other}"] = np.subtract(figures["pooled"], figures[other])
            report(f"{design}, {n}", figures)


def first_trial(answers, q):
    """Return G-DINA's probabilities and prior by a simpler pooling: a beta for each kind of cell.

    The kinds go by the share of the attributes that is held. The patterns have a Dirichlet
    prior around the distribution of their totals, and each examinee's own counts are left out.
    """
    alpha = np.array(list(itertools.product((0, 1), repeat=q.shape[1])))
    keys = np.arange(len(q))[:, None] * len(alpha) + (q << np.arange(q.shape[1])) @ alpha.T
    _, first, cell = np.unique(keys, return_index=True, return_inverse=True)
    cell, item = cell.reshape(keys.shape), first // len(alpha)
    held = (q @ alpha.T / q.sum(axis=1)[:, None]).ravel()[first]
    kind = np.select([held == 0, held == 1, held < 1 / 3, held < 2 / 3], [0, 1, 2, 3], 4)
    centres = np.column_stack([logit([0.2, 0.8, 0.35, 0.45, 0.55]), np.full(5, np.log(10))])
    member, totals, priors = np.zeros((len(item), len(alpha))), alpha.sum(axis=1), centres.copy()
    member[cell, np.arange(len(alpha))] = 1
    seen, right = ~np.isnan(answers)[:, item], (answers == 1)[:, item]
    p, size, masses = expit(centres[kind, 0]), np.full(len(item), 10.0), np.ones(len(alpha))
    own, posterior = 0.0, 0.0

    def cost(x, centre, r, n):
        a, b = np.exp(x[1]) * expit([x[0], -x[0]])
        return (betaln(a, b) - betaln(a + r, b + n - r)).sum() + ((x - centre) ** 2).sum() / 2

    for _ in range(40):
        logs = seen * np.log((np.where(right, p, 1 - p) * size - own) / (size - own))
        logs = logs @ member + np.log(masses - posterior)
        posterior = np.exp(logs - logsumexp(logs, axis=1, keepdims=True))
        own = seen * (posterior @ member.T)
        r, n, masses = (own * right).sum(axis=0), own.sum(axis=0), posterior.sum(axis=0)
        for k in np.unique(kind):
            given = centres[k], r[kind == k], n[kind == k]
            priors[k] = minimize(cost, priors[k], given, options={"maxiter": 2}).x
        size = np.exp(priors[kind, 1]) + n
        p = (expit(priors[kind, 0]) * (size - n) + r) / size
        by_total = np.bincount(totals, masses) + 1
        masses = masses + len(alpha) * (by_total / by_total.sum() / np.bincount(totals))[totals]
    return p[cell], masses / masses.sum()


def mean_loglik(answers, p, prior):
    logs = (answers == 1) @ np.log(p) + (answers == 0) @ np.log1p(-p) + np.log(np.asarray(prior))
    return logsumexp(logs, axis=1).mean()


def real(seed, n_samples=8):
    """The mean log-likelihood of the examinees who were left out of a sample."""
    for name in ("ecpe", "fraction", "timss11_aut"):
        answers, q = (table.to_numpy() for table in read(name))
        answers = answers.astype(float)
        for n in (50, 100, 300):
            figures = defaultdict(list)
            for number in range(n_samples):
                order = np.random.default_rng([seed + number, n]).permutation(len(answers))
                inside, outside = answers[order[:n]], answers[order[n:]]
                figures["trial"].append(mean_loglik(outside, *first_trial(inside, q)))
                for model, estimation in itertools.product(MODELS, ("pooled", "ml")):
                    try:
                        bank = calibrate(inside, q, model=model, estimation=estimation).bank
                    except ValueError:  # for maximum likelihood, no item has answers enough
                        figures[f"{model} {estimation}"].append(np.nan)
                        continue
                    p = bank.probabilities().to_numpy()
                    figures[f"{model} {estimation}"].append(mean_loglik(outside, p, bank.prior))
            figures["over the trial"] = np.subtract(figures["gdina pooled"], figures["trial"])
            for model in MODELS:
                gains = np.subtract(figures[f"{model} pooled"], figures[f"{model} ml"])
                figures[f"{model} gain"] = gains
            report(f"{name}, {n}", figures, 2)


def covered(table, truth):
    return 100 * np.mean((table["lower"] <= truth) & (truth <= table["upper"]))


def abilities(seed, n_banks=48):
    """How often the 95% intervals of ability cover after an adaptive test."""
    cases = [("2pl", n, 15) for n in (30, 50, 200)] + [("2pl", 50, 60)]
    for model, n, length in cases + [(model, 50, 15) for model in ("rasch", "3pl", "grm", "gpcm")]:
        figures, steps = defaultdict(list), model in ("grm", "gpcm")
        for number in range(n_banks):
            rng = np.random.default_rng([seed + number, n])
            bank = psycat.random_bank(
                n_items=100, model=model, rng=rng, **{"n_categories": 4} if steps else {}
            )
            answers, _ = psycat.generate_responses(bank, n, rng=rng)
            new, theta = psycat.generate_responses(bank, 1000, rng=rng)
            for estimation in ("pooled", "ml"):
                categories = [0, 1, 2, 3] if steps else None
                fit = calibrate(answers, irt=model, estimation=estimation, categories=categories)
                run = simulate(fit.bank, responses=new, method="fisher", length=length)
                errors = run["theta"].to_numpy() - theta.to_numpy()
                figures[estimation].append(
                    100 * np.mean(abs(errors) <= 1.96 * run["theta_se"].data)
                )
                figures[f"{estimation} RMSE x 100"].append(100 * np.sqrt(np.mean(errors**2)))
        report(f"{model} from {n}, {length} items, percent covered", figures)


def accuracy(seed, n_banks=16):
    """Whether accuracy() and the items' intervals come true, and the bank is monotone."""
    for design, n in itertools.product(("usual", "uneven", "dina", "25 items"), (30, 100, 1000)):
        figures = defaultdict(list)
        for number in range(n_banks):
            world = World(design, seed + number)
            answers = world.sample(n)
            for estimation in ("ml", "pooled"):
                fit = calibrate(answers, world.q, estimation=estimation, **world.options)
                truth = world.right(psycat.score(fit.bank, world.new)).mean()
                figures[f"{estimation} truth"].append(truth)
                figures[f"{estimation} claim less truth"].append(
                    100 * fit.accuracy().pattern - truth
                )
            figures["pooled gap"].append(abs(figures["pooled claim less truth"][-1]))
            figures["masters"].append(covered(fit.population().iloc[:5], 0.5))
            table, bank = fit.standard_errors(), world.bank
            ends = np.column_stack([bank.guess, bank.slip]).ravel()
            if fit.bank.in_use.all():
                truth = ends if design == "dina" else bank.diagnosis.tables
                figures["item intervals"].append(covered(table, truth))
        report(f"accuracy, {design}, {n}", figures)

    answers, q = read("fraction")
    for estimation in ("pooled", "ml"):
        bank, losers = calibrate(answers, q, estimation=estimation).bank, False
        before = psycat.score(bank, answers)["alpha"].to_numpy()
        for item in answers:
            change = psycat.score(bank, answers.assign(**{item: 1}))["alpha"].to_numpy() - before
            losers |= (change.min(axis=1) < 0) & (change.max(axis=1) <= 0)
        print(f"fraction, {estimation}: {losers.sum()} would only lose by one more right answer")


def intervals(seed, n_banks=40):
    """How often the 95% intervals of IRT items' parameters cover."""
    for model, n in itertools.product(("2pl", "3pl", "grm"), (50, 500)):
        figures = defaultdict(list)
        for number in range(n_banks):
            rng, steps = np.random.default_rng([seed + number, n]), model == "grm"
            bank = psycat.random_bank(n_items=30, model=model, n_categories=2 + 2 * steps, rng=rng)
            answers, _ = psycat.generate_responses(bank, n, rng=rng)
            fit = calibrate(answers, irt=model, categories=[0, 1, 2, 3] if steps else None)
            for name, table in fit.standard_errors().groupby("parameter"):
                figures[name].append(covered(table, bank.parameters()[name].to_numpy()))
        report(f"{model} from {n}", figures)


def term(seed, n_banks=20):
    """Classes of 30 take 20 items each, from a bank that starts with a Q-matrix alone."""
    for design in ("usual", "uneven"):
        figures = defaultdict(lambda: defaultdict(list))
        for number in range(n_banks):
            world = World(design, seed + number)
            bank, so_far = psycat.prior_bank(world.q), []
            for n_classes in range(21):
                if n_classes in (0, 1, 3, 10, 20):
                    own = figures[n_classes]
                    own["after 20"].append(world.after(bank))
                    own["when sure"].append(world.when_sure(bank))
                    if n_classes:
                        anew = psycat.update_bank(psycat.prior_bank(world.q), np.vstack(so_far))
                        own["all answers at once"].append(world.after(anew))
                answers = world.sample(30)
                run = simulate(bank, responses=answers, method="gini", length=20, rng=world.rng)
                given = np.zeros(answers.shape, bool)
                np.put_along_axis(given, run["administered"].to_numpy(), True, axis=1)
                so_far.append(answers.where(given))
                bank = psycat.update_bank(bank, so_far[-1])
        for n_classes, own in figures.items():
            report(f"{design}, after {n_classes} classes", own)


def ability_term(seed, n_banks=12):
    """After a pilot of 100, ten classes of 100, half a deviation abler, take 20 items each."""
    for model in ("rasch", "2pl", "3pl", "grm"):
        figures = defaultdict(lambda: defaultdict(list))
        options = {"irt": model, "categories": [0, 1, 2, 3] if model == "grm" else None}
        for number in range(n_banks):
            rng = np.random.default_rng([seed, number])
            true = psycat.random_bank(n_items=60, model=model, rng=rng)
            so_far = [psycat.generate_responses(true, 100, rng=rng)[0]]
            bank = pilot = calibrate(so_far[0], **options).bank
            for _ in range(10):
                answers = psycat.generate_responses(true.with_prior(theta_mean=0.5), 100, rng=rng)[
                    0
                ]
                design = {"length": 20, "exposure": psycat.Randomesque(5), "rng": rng}
                run, given = simulate(bank, responses=answers, **design), np.zeros((100, 60), bool)
                np.put_along_axis(given, run["administered"].to_numpy(), True, axis=1)
                so_far.append(answers.where(given))
                bank = psycat.update_bank(bank, so_far[-1])
            everyone, later = pd.concat(so_far, ignore_index=True), np.arange(1100) >= 100
            at_once = calibrate(everyone, groups=later, **options).bank_for(False)
            new, theta = psycat.generate_responses(true, 2000, rng=rng)
            nodes = np.quantile(theta, np.linspace(0.01, 0.99, 50))
            for name, own in {"pilot": pilot, "updated": bank, "at once": at_once}.items():
                gaps = own.ability.probabilities(nodes) - true.ability.probabilities(nodes)
                run = simulate(own, responses=new, length=20)
                errors = run["theta"].to_numpy() - theta.to_numpy()
                figures[name]["curves' RMSE x 100"].append(100 * np.sqrt(np.mean(gaps**2)))
                figures[name]["bias x 100"].append(100 * errors.mean())
                figures[name]["covered"].append(
                    100 * np.mean(abs(errors) <= 1.96 * run["theta_se"].data)
                )
        for name, own in figures.items():
            report(f"{model}, {name}", own)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    every = classroom, designs, real, abilities, accuracy, intervals, term, ability_term
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=5000)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.seed)
