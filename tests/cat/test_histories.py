"""Sharing histories changes no result by a bit."""

import numpy as np
import pytest

import psycat
from psycat.cat import engine
from psycat.scoring import packing
from psycat.simulation import running

from .twins import mixed_bank, polytomous_bank

FLAT = mixed_bank(n_attributes=4, n_items=20).with_prior(None)
BANKS = {"tied": FLAT.with_standing("I3", "retired"), "polytomous": polytomous_bank(n_items=14)}
SURE = psycat.PosteriorThreshold(0.6) | psycat.StandardError(0.5)


def both_ways(monkeypatch, bank, **test):
    """Return a run with sharing, in blocks so small that the tree is cut often, and one without."""
    monkeypatch.setattr(packing, "BLOCK_NUMBERS", 1)
    monkeypatch.setattr(running, "sharing_pays", lambda design, n: True)
    shared = psycat.simulate(bank, 150, rng=0, **test)
    monkeypatch.undo()
    monkeypatch.setattr(running, "sharing_pays", lambda design, n: False)
    return shared, psycat.simulate(bank, 150, rng=0, **test)


@pytest.mark.parametrize("kind", BANKS)
@pytest.mark.parametrize("method", sorted(set(psycat.methods()) - {"random", "whole_test"}))
def test_every_rule(monkeypatch, kind, method):
    bank = BANKS[kind]
    if method in ("nearest_b", "a_stratified"):
        bank = psycat.random_bank(n_items=20, model="grm" if kind == "polytomous" else "2pl", rng=0)
    shared, plain = both_ways(monkeypatch, bank, method=method, length=6, n_jobs=1)
    assert shared.identical(plain)


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize(
    "test",
    [
        {"stop": SURE, "steps": True},
        {"stop": SURE, "length": 7, "estimator": "wle", "min_length": 2},
        {"length": 6, "constraints": psycat.Constraints({"attribute": 2}, enemies=[["I1", "I2"]])},
        {"length": 5, "stop": psycat.answers_only(lambda state: state.mode == 15)},
    ],
)
def test_every_kind_of_test(monkeypatch, test, n_jobs):
    shared, plain = both_ways(monkeypatch, FLAT, method="pwkl", n_jobs=n_jobs, **test)
    assert shared.identical(plain)


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("size", [1, 3, 16])
def test_answers_stay_in_place_where_a_row_is_no_whole_number_of_bytes(monkeypatch, size, n_jobs):
    bank = psycat.random_bank(n_attributes=3, n_items=13, rng=0)
    answers = np.asfortranarray(psycat.generate_responses(bank, 301, rng=1)[0])
    monkeypatch.setattr(engine, "block_size", lambda bank: size)
    monkeypatch.setattr(running, "sharing_pays", lambda design, n: True)
    run = psycat.simulate(bank, responses=answers, length=4, n_jobs=n_jobs)
    expected = np.take_along_axis(answers, run["administered"].values, axis=1)
    np.testing.assert_array_equal(run["correct"], expected)


def test_a_function_shares_only_if_declared():
    rows = []

    def variance(state):
        rows.append(state.n)
        return state.mean(np.square) - state.mean() ** 2

    bank = mixed_bank()
    plain = psycat.simulate(bank, 500, variance, length=3, rng=0)
    shared = psycat.simulate(bank, 500, psycat.answers_only(variance), length=3, rng=0)
    assert rows == [500, 500, 500, 1, 2, 4]
    assert shared.identical(plain)
    with pytest.raises(ValueError, match="cannot use random numbers"):
        psycat.simulate(FLAT, 500, psycat.answers_only(lambda state: state.uniform), length=3)
