"""Every index and estimate, written slowly from its definition."""

import math
from functools import cached_property
from itertools import cycle

import numpy as np
import pandas as pd
from scipy.integrate import quad_vec
from scipy.special import log_expit, ndtr, rel_entr, softmax, xlogy

import psycat
from psycat.models.ability_models import ABILITY_MODELS

GRID = np.linspace(-14, 14, 14001)
DIAGNOSTIC = ["dina", "dino", "acdm", "llm", "rrum", "gdina"]


def mixed_bank(seed=0, n_attributes=3, n_items=12, hierarchy=None, c=0.0):
    """Return a small bank of every item model, with a prior and IRT parameters."""
    rng = np.random.default_rng(seed)
    bank = psycat.random_bank(n_attributes, n_items, DIAGNOSTIC, hierarchy=hierarchy, rng=rng)
    bank = bank.with_prior(rng.dirichlet(np.full(len(bank.patterns), 3)))
    return bank.with_irt(rng.uniform(0.4, 2.5, n_items), rng.normal(size=n_items), c)


class NormalOgive(psycat.ItemModel):
    def start(self, n_categories, n_attributes):
        return {"a": 1.0, "b": 0.0}

    def probabilities(self, parameters, states):
        a, b = parameters.T[:, :, None]
        return np.stack([ndtr(a * (b - states)), ndtr(a * (states - b))], axis=1)


def ability_items(n_categories, seed=0):
    """Return items of these sizes under every model of ability in turn."""
    rng, rows = np.random.default_rng(seed), []
    kinds = {True: cycle(["4pl", "2pl", NormalOgive(), "3pl", "rasch"])}
    kinds[False] = cycle(["grm", "gpcm", "nominal", "pcm"])
    for count in n_categories:
        model = next(kinds[count == 2])
        start = ABILITY_MODELS.get(model, model).start(count, 0)
        shift = rng.normal()
        row = {
            k: v + shift if k[0] == "b" else v * rng.uniform(0.7, 1.04) for k, v in start.items()
        }
        row |= {k: rng.normal() for k in start if k[0] == "c" and k != "c"}
        rows.append(
            row | {k: row[k] * rng.uniform(1, 2) for k in start if k[0] == "a"} | {"model": model}
        )
    table = pd.DataFrame(rows)
    return psycat.ItemBank.from_parameters(table["model"], table)


def polytomous_bank(seed=0, n_items=12, levels=None, hierarchy=None):
    """Return sequential items of two to four scores, with a prior and every model of ability."""
    rng = np.random.default_rng(seed)
    n_steps = np.resize([2, 1, 3, 1, 2], n_items)
    steps = psycat.random_bank(
        3, n_steps.sum(), DIAGNOSTIC, max_attributes=2, levels=levels, hierarchy=hierarchy, rng=rng
    )
    steps = steps.subset(rng.permutation(steps.items))
    rows = pd.MultiIndex.from_tuples(
        [(f"I{j}", x + 1) for j, n in enumerate(n_steps) for x in range(n)]
    )
    q, p, models = (part.set_axis(rows) for part in (steps.q, steps.probabilities(), steps.models))
    prior = rng.dirichlet(np.full(len(steps.patterns), 3))
    bank = psycat.ItemBank.from_steps(
        q, p, prior, models=models, levels=levels, hierarchy=hierarchy
    )
    return bank.with_irt(ability_items(bank.n_categories, seed))


def some_answers(bank, n, seed=0):
    rng = np.random.default_rng(seed)
    items = rng.choice(bank.items, n, replace=False).tolist()
    return {item: int(rng.integers(bank.n_categories[bank.position(item)])) for item in items}


def kl(p, q):
    """Return the divergence over the scores, which are the second axis."""
    return rel_entr(p, q).sum(axis=1)


def pattern_probabilities(bank):
    """Return items x scores x patterns, one step after another."""
    diagnosis = bank.diagnosis
    p = np.zeros((len(bank), bank.n_categories.max(), len(bank.patterns)))
    for item, count in enumerate(bank.n_categories):
        p[item, 0] = 1
        for score, step in enumerate(diagnosis.first_step[item] + np.arange(count - 1)):
            own = diagnosis.patterns.alpha[:, diagnosis.q[step] == 1]
            passed = diagnosis.tables[
                diagnosis.starts[step] + own @ 2 ** np.arange(own.shape[1])[::-1]
            ]
            p[item, score + 1], p[item, score] = (
                p[item, score] * passed,
                p[item, score] * (1 - passed),
            )
    return p


def shannon(mass):
    return -xlogy(mass, mass).sum(axis=-1)


def impurity(mass):
    return 1 - (mass**2).sum(axis=-1)


def expected_after(measure, mass, p):
    """Return each item's expected `measure` of the posterior after its answer."""
    joint = mass * p
    chance = joint.sum(axis=2)
    return (chance * measure(joint / np.maximum(chance, 1e-300)[:, :, None])).sum(axis=1)


class Twin:
    def __init__(self, bank, answers, length=None):
        self.bank, self.length, self.t = bank, length, max(len(answers), 1)
        self.given = bank.items.get_indexer(list(answers))
        self.scores = np.array(list(answers.values()), int)
        self.left = ~np.isin(np.arange(len(bank)), self.given)
        self.delta = 3 / math.sqrt(self.t)

    @cached_property
    def p(self):
        return pattern_probabilities(self.bank)

    @cached_property
    def posterior(self):
        likelihood = np.log(self.p[self.given, self.scores]).sum(axis=0)
        return softmax(np.log(self.bank.prior.values) + likelihood)

    @cached_property
    def mode(self):
        return np.argmax(self.posterior >= self.posterior.max() * (1 - 1e-9))

    @cached_property
    def hamming(self):
        alpha = np.array([list(map(int, pattern)) for pattern in self.bank.patterns])
        return np.abs(alpha[:, None] - alpha).sum(axis=2)

    def curve(self, theta):
        return self.bank.ability.probabilities(np.atleast_1d(theta))

    def log_likelihood(self, theta):
        ability = self.bank.ability
        if not ability.is_logistic:
            return np.log(self.curve(theta)[self.given, self.scores] + 1e-300).sum(axis=0)
        a, b, c = (values[self.given, None] for values in (ability.a, ability.b, ability.c))
        z = a * (theta - b)
        with np.errstate(divide="ignore"):
            right = np.logaddexp(np.log(c), np.log1p(-c) + log_expit(z))
        return np.where(self.scores[:, None], right, np.log1p(-c) + log_expit(-z)).sum(axis=0)

    def eap(self, grid=GRID):
        prior = -0.5 * ((grid - self.bank.theta_mean) / self.bank.theta_sd) ** 2
        mass = softmax(self.log_likelihood(grid) + prior)
        return mass @ grid, math.sqrt(mass @ (grid - mass @ grid) ** 2)

    @cached_property
    def theta(self):
        return self.eap()[0]

    @property
    def w(self):
        return 1 - self.t / self.length

    def pairs(self, weights):
        both = weights * np.outer(self.posterior, self.posterior)
        return (both * kl(self.p[..., None], self.p[..., None, :])).sum(axis=(1, 2))

    def from_mode(self, weights):
        return kl(self.p[..., [self.mode]], self.p) @ weights

    def gini(self):
        return impurity(self.posterior) - expected_after(impurity, self.posterior, self.p)

    def mi(self):
        return shannon(self.posterior) - expected_after(shannon, self.posterior, self.p)

    she = jsd = mi

    def gdi(self):
        return ((self.p - (self.p @ self.posterior)[..., None]) ** 2 @ self.posterior).sum(1) / 2

    def kl(self):
        return self.from_mode(np.ones_like(self.posterior))

    def pwkl(self):
        return self.from_mode(self.posterior)

    def hkl(self):
        return self.from_mode(self.posterior / np.sqrt(np.maximum(self.hamming[self.mode], 1)))

    def mpwkl(self):
        return self.pairs(1)

    def pwcdi(self):
        nearness = (self.hamming > 0) / np.maximum(self.hamming, 1)
        return self.pairs(nearness) / nearness.sum()

    def pwacdi(self):
        return self.pairs(self.hamming == 1) / len(self.posterior)

    def fisher(self):
        return self.information(np.array([self.theta]))[:, 0]

    def theta_kl(self):
        ends = self.theta - self.delta, self.theta + self.delta
        return quad_vec(lambda x: kl(self.curve(self.theta), self.curve(x))[:, 0], *ends)[0]

    def theta_gini(self):
        nodes = self.theta + np.linspace(-1, 1, math.ceil(2 * math.sqrt(self.t)) + 1) * self.delta
        mass = softmax(self.log_likelihood(nodes))
        drop = impurity(mass) - expected_after(impurity, mass, self.curve(nodes))
        return (nodes[1] - nodes[0]) * drop

    def nodes(self):
        """Return a grid, with the posterior and the curves on it."""
        grid = GRID[::20]
        prior = -0.5 * ((grid - self.bank.theta_mean) / self.bank.theta_sd) ** 2
        return grid, softmax(self.log_likelihood(grid) + prior), self.curve(grid)

    def information(self, theta):
        below, p, above = (self.curve(theta + shift) for shift in (-1e-5, 0, 1e-5))
        return (((above - below) / 2e-5) ** 2 / np.maximum(p, 1e-300)).sum(axis=1)

    def expected(self, by_score):
        return (self.curve(self.theta)[..., 0] * by_score).sum(axis=1)

    def after_answer(self, power):
        grid, mass, p = self.nodes()
        return (p * mass) @ grid**power / np.maximum(p @ mass, 1e-300)

    def mpwi(self):
        grid, mass, _ = self.nodes()
        return self.information(grid) @ mass

    def mei(self):
        following = self.after_answer(1)
        return self.expected([self.information(row)[j] for j, row in enumerate(following)])

    def mepv(self):
        return -self.expected(self.after_answer(2) - self.after_answer(1) ** 2)

    def klp(self):
        _, mass, p = self.nodes()
        return kl(self.curve(self.theta), np.maximum(p, 1e-12)) @ mass  # a user's model's floor

    def standard(self, values):
        return (values - values[self.left].mean()) / values[self.left].std()

    def ranks(self, values):
        left = pd.Series(values).where(self.left)
        return left.rank().to_numpy()

    def blend(self, first, second, scale=np.asarray):
        return self.w * scale(first) + (1 - self.w) * scale(second)

    def dual_gini(self):
        return self.blend(self.gini(), self.theta_gini())

    def dim(self):
        return self.blend(self.kl(), self.theta_kl())

    def asi(self):
        return self.blend(self.pwkl(), self.theta_kl(), self.standard)

    def masi(self):
        return self.blend(self.mpwkl(), self.theta_kl(), self.standard)

    def ari(self):
        return self.blend(self.pwkl(), self.theta_kl(), self.ranks)

    def mari(self):
        return self.blend(self.mpwkl(), self.theta_kl(), self.ranks)

    def ipa(self):
        return self.pwacdi() * self.theta_kl()

    def dwi(self):
        return self.fisher() / expected_after(shannon, self.posterior, self.p)

    def dual_jsd(self):
        f, g = self.p[..., self.mode], self.curve(self.theta)[..., 0]
        x = self.w * f + (1 - self.w) * g
        return self.blend(kl(f, x), kl(g, x))


PATTERN_RULES = ["gini", "mi", "she", "jsd", "gdi", "kl", "pwkl", "hkl", "mpwkl", "pwcdi", "pwacdi"]
ABILITY_RULES = ["fisher", "theta_kl", "theta_gini", "mpwi", "mei", "mepv", "klp"]
DUAL_RULES = ["dual_gini", "dim", "asi", "ari", "masi", "mari", "ipa", "dwi", "dual_jsd"]
RULES = PATTERN_RULES + ABILITY_RULES + DUAL_RULES
