"""Slow, obvious versions of the rules, on dense tables."""

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit


def random_answers(bank, n, count, rng):
    """Return examinees x items with `count` answers in each row, and NaN elsewhere."""
    table = np.full((n, len(bank)), np.nan)
    for row in table:
        row[rng.choice(len(bank), count, replace=False)] = rng.integers(2, size=count)
    return table


def posterior(bank, row):
    p, seen = bank.probabilities().to_numpy(), ~np.isnan(row)
    mass = bank.prior.to_numpy() * np.where(row[seen, None] == 1, p[seen], 1 - p[seen]).prod(axis=0)
    return mass / mass.sum()


def expected_drop(bank, mass, loss):
    """Return how far each item is expected to lower ``loss(posterior)``."""
    drops = []
    for p in bank.probabilities().to_numpy():
        joints = (mass * p, mass * (1 - p))
        drops.append(loss(mass) - sum(joint.sum() * loss(joint / joint.sum()) for joint in joints))
    return np.array(drops)


def tsallis_entropy(order):
    if order == 1:
        return lambda mass: -(mass @ np.log(mass))
    return lambda mass: (1 - (mass**order).sum()) / (order - 1)


def error_among_leaders(mass, n_leaders):
    leaders = np.argsort(-mass, kind="stable")[:n_leaders]
    return lambda after: 1 - after[leaders].max()


def implied_population(bank):
    alpha, p = bank.diagnosis.patterns.alpha, bank.probabilities().to_numpy()
    reachable = np.ones(alpha.shape, bool)
    for first, second in bank.diagnosis.patterns.pairs:
        reachable[:, second] &= alpha[:, first] == 1

    def shares(rates):
        return np.where(alpha == 1, rates, np.where(reachable, 1 - rates, 1)).prod(axis=1)

    a, b, c = bank.ability.a, bank.ability.b, bank.ability.c
    mean, sd, total = bank.theta_mean, bank.theta_sd, 0
    nodes, weights = np.polynomial.hermite_e.hermegauss(16)
    for theta, weight in zip(mean + sd * nodes, weights / weights.sum(), strict=True):
        wanted = c + (1 - c) * expit(a * (theta - b))
        fit = least_squares(
            lambda rates, wanted=wanted: p @ shares(rates) - wanted,
            np.full(alpha.shape[1], 0.5),
            bounds=(0.01, 0.99),
        )
        total = total + weight * shares(fit.x)
    return total


def ideal_responses(bank, model):
    """Return items x patterns under "dina", "dino" or "weighted"."""
    q = bank.q.to_numpy()
    held = q @ bank.diagnosis.patterns.alpha.T
    every, some = held == q.sum(axis=1, keepdims=True), held > 0
    weighted = np.where(every == some, every, bank.probabilities().to_numpy())
    return {"dina": every, "dino": some, "weighted": weighted}[model].astype(float)


def distances(ideal, row):
    return np.nansum((row[:, None] - ideal) ** 2, axis=0).round(10)


def separation(ideal, row):
    first, second = np.argsort(distances(ideal, row), kind="stable")[:2]
    return (ideal[:, first] - ideal[:, second]) ** 2


def weighted_ideal_responses(bank, table, model):
    ideal, alpha = ideal_responses(bank, model), bank.diagnosis.patterns.alpha
    mixed = ideal_responses(bank, "dina") != ideal_responses(bank, "dino")
    while True:
        found, before = alpha[[distances(ideal, row).argmin() for row in table]], ideal.copy()
        for item, pattern in np.argwhere(mixed):
            own = bank.diagnosis.q[item] == 1
            answers = table[(found[:, own] == alpha[pattern, own]).all(axis=1), item]
            if not np.isnan(answers).all():
                ideal[item, pattern] = np.nanmean(answers)
        if np.array_equal(ideal, before):
            return ideal
