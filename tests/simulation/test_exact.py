import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import psycat
from psycat.simulation import exact

from ..cat.twins import ability_items, mixed_bank, pattern_probabilities, polytomous_bank


def every_response(bank, p, **test):
    """Replay all response vectors; return the run, and each one's probability in each state."""
    y = np.array(list(itertools.product(*map(range, bank.n_categories))))
    return psycat.simulate(bank, responses=y, **test), p[np.arange(len(bank)), y].prod(axis=1)


@pytest.mark.parametrize("stop", [None, psycat.PosteriorThreshold(0.6)])
@pytest.mark.parametrize(
    "bank", [mixed_bank(n_items=8), polytomous_bank(n_items=6, levels={"A2": 3})]
)
def test_patterns_equal_brute_force(bank, stop):
    test = {"method": "gini", "length": 4, "stop": stop}
    run, chance = every_response(bank, pattern_probabilities(bank), **test)
    alpha, prior = np.array([list(map(int, p)) for p in bank.patterns]), bank.prior.to_numpy()
    hits = run["alpha"].values[:, None] == alpha
    given = (run["administered"].values[:, :, None] == np.arange(len(bank))).any(axis=1)
    by_pattern = (chance * hits.all(axis=2)).sum(axis=0)
    found = psycat.evaluate_exact(bank, **test)
    lengths, weights = given.sum(axis=1), chance @ prior
    assert_allclose(found["pmr"], by_pattern @ prior)
    assert_allclose(found["amr"], (chance * hits.mean(axis=2)).sum(axis=0) @ prior)
    assert_allclose(found["mean_length"], lengths @ weights)
    assert_allclose(found["sd_length"] ** 2, np.cov(lengths, aweights=weights, ddof=0), atol=1e-9)
    assert_allclose(found["overlap"], np.sum((weights @ given) ** 2) / (lengths @ weights))
    assert found["pruned"] == 0
    assert_allclose(psycat.evaluate_exact(bank, by="pattern", **test)["pmr"], by_pattern)
    assert_allclose(psycat.evaluate_exact(bank, by="item", **test)[bank.patterns], given.T @ chance)
    by_attribute = psycat.evaluate_exact(bank, by="attribute", **test)
    assert_allclose(by_attribute["amr"], np.einsum("ys,s,ysk->k", chance, prior, hits))


@pytest.mark.parametrize("estimator", ["eap", "ml"])
def test_abilities_equal_brute_force(estimator):
    bank, theta = ability_items([2, 3, 2, 4, 2, 2]), np.array([-1.0, 0.5])
    test = {"length": 4, "estimator": estimator, "stop": psycat.SPRT(0, 1, 0.2, 0.2)}
    run, chance = every_response(bank, bank.ability.probabilities(theta), **test)
    errors = run["theta"].values[:, None] - theta
    found = psycat.evaluate_exact(bank, theta=theta, by="ability", **test)
    assert_allclose(found["bias"], (chance * errors).sum(axis=0))
    assert_allclose(found["rmse"] ** 2, (chance * errors**2).sum(axis=0))
    covered = np.abs(errors) < 1.959964 * run["theta_se"].values[:, None]
    assert_allclose(found["coverage"], (chance * covered).sum(axis=0))
    assert_allclose(
        found["pcc"], (chance * (run["passed"].values[:, None] == (theta > 0))).sum(axis=0)
    )


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("bank", "test"),
    [
        (psycat.random_bank(4, 60, "dino", rng=0), {"method": "pwkl", "length": 7}),
        (
            psycat.random_bank(3, 40, rng=0),
            {"population": "uniform", "stop": psycat.PosteriorThreshold(0.8)},
        ),
        (psycat.random_bank(n_items=50, model="3pl", rng=0), {"length": 8}),
        (ability_items([3] * 20), {"length": 4, "population": stats.norm(0.5, 0.7)}),
    ],
)
def test_simulation_agrees_within_its_error(bank, test):
    found = psycat.evaluate_exact(bank, **test)
    simulated = psycat.evaluate(psycat.simulate(bank, 40_000, rng=0, **test), se=True)
    assert set(found.index) - {"pruned"} == {n for n in simulated.index if not n.endswith("_se")}
    for name in found.index:
        if f"{name}_se" in simulated:
            assert abs(found[name] - simulated[name]) <= 4 * simulated[f"{name}_se"] + 1e-4, name


def test_pruning_bounds_its_error(monkeypatch):
    bank = psycat.random_bank(3, 30, rng=0)
    whole = psycat.evaluate_exact(bank, length=9)
    monkeypatch.setattr(exact, "WHOLE_TREE", 1)
    monkeypatch.setattr(exact, "PRUNED_BELOW", 2e-4)
    pruned = psycat.evaluate_exact(bank, length=9, tolerance=0.1)
    assert 0 < abs(pruned["pmr"] - whole["pmr"]) <= pruned["pruned"] < 0.1
    with pytest.raises(ValueError, match="too many likely histories"):
        psycat.evaluate_exact(bank, length=9)


@pytest.mark.parametrize(
    "test",
    [
        {"random_start": 1},
        {"method": "random"},
        {"exposure": psycat.Randomesque()},
        {"method": lambda state: state.mean()},
    ],
)
def test_randomness_is_refused(test):
    with pytest.raises(ValueError, match="from the answers alone"):
        psycat.evaluate_exact(mixed_bank(), length=3, **test)
