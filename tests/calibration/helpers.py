"""Simulated answers, and slow, obvious twins of the estimators."""

import functools
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp

import psycat

calibrate_ml = functools.partial(psycat.calibrate, estimation="ml")
SAMPLES = Path(__file__).parent / "samples"

Q = pd.DataFrame([[1, 0], [0, 1], [1, 0], [0, 1], [1, 1], [1, 1]], list("abcdef"), ["add", "carry"])


def all_q_vectors(n_attributes, n_items, most=3):
    vectors = [v for v in itertools.product([0, 1], repeat=n_attributes) if 0 < sum(v) <= most]
    vectors.sort(key=sum)
    return np.array([vectors[item % len(vectors)] for item in range(n_items)])


def make_bank(model="gdina", q=Q, **options):
    return getattr(psycat.ItemBank, model)(q, guess=0.15, slip=0.1, **options)


def draw(bank, n, seed=0, missing=0.0):
    """Return answers under the bank's diagnostic model, or else its logistic one."""
    rng = np.random.default_rng(seed)
    if bank.has_diagnosis:
        p = bank.probabilities().to_numpy().T[rng.choice(len(bank.prior), n, p=bank.prior)]
    else:
        p = curves(bank, rng.normal(bank.theta_mean, bank.theta_sd, n)).T
    answers = pd.DataFrame(1.0 * (rng.random(p.shape) < p), columns=bank.items)
    return answers.mask(rng.random(p.shape) < missing)


def curves(bank, theta):
    a, b, c = (values[:, None] for values in (bank.ability.a, bank.ability.b, bank.ability.c))
    return c + (1 - c) * expit(a * (theta - b))


def joint(answers, p, prior):
    """Return the log probability of each row and class."""
    answers = np.asarray(answers, float)
    with np.errstate(divide="ignore"):
        return (answers == 1) @ np.log(p) + (answers == 0) @ np.log1p(-p) + np.log(prior)


def loglik(answers, p, prior):
    return logsumexp(joint(answers, np.asarray(p), np.asarray(prior)), axis=1).sum()


def ability_loglik(answers, bank):
    """Integrate on a grid far finer and wider than any that is needed."""
    z = np.linspace(-8, 8, 1601)
    p = np.clip(curves(bank, bank.theta_mean + bank.theta_sd * z), 1e-15, 1 - 1e-15)
    return loglik(answers, p, np.exp(-(z**2) / 2) / np.exp(-(z**2) / 2).sum())


def hessian(function, point, step=1e-4):
    steps = step * np.eye(len(point))
    result = np.empty((len(point), len(point)))
    for i, j in itertools.combinations_with_replacement(range(len(point)), 2):
        corners = itertools.product([1, -1], repeat=2)
        total = sum(s * t * function(point + s * steps[i] + t * steps[j]) for s, t in corners)
        result[i, j] = result[j, i] = total / (4 * step**2)
    return result


def read(shared, name, q="q.csv"):
    folder = shared / "data" / "diagnosis" / name
    return pd.read_csv(folder / "responses.csv"), pd.read_csv(folder / q, index_col=0)
