import zlib

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import psycat

from .own_models import Ogive


@pytest.mark.parametrize("model", ["dina", "dino", "acdm", "llm", "rrum", "gdina"])
def test_the_default_bank_is_balanced_and_monotone(model):
    bank = psycat.random_bank(model=model, rng=0)
    assert bank.q.value_counts().tolist() == [10] * 25
    assert bank.guess.between(0.05, 0.25).all()
    assert bank.slip.between(0.05, 0.25).all()
    p = bank.probabilities().to_numpy().reshape(250, *[2] * 5)
    assert all((np.diff(p, axis=axis) >= -1e-12).all() for axis in range(1, 6))
    assert bank == psycat.random_bank(model=model, rng=0) != psycat.random_bank(model=model, rng=1)


def test_a_small_bank_measures_each_attribute_alone():
    q = psycat.random_bank(6, 9, guess=0.1, slip=0.2, rng=0).q.to_numpy()
    assert (q[:6] == np.eye(6)).all()
    assert len(np.unique(q, axis=0)) == 9


def test_banks_for_ability_only():
    rasch, three = (psycat.random_bank(n_items=9, model=m, rng=0) for m in ("Rasch", "3PL"))
    assert not rasch.has_diagnosis
    assert (rasch.a == 1).all()
    assert three.c.between(0.05, 0.25).all()


@pytest.mark.compiled
def test_fitted_irt_parameters_follow_the_diagnostic_items():
    bank = psycat.random_bank(3, 28, "dina", irt="2pl", rng=0)
    assert np.corrcoef(bank.b, bank.q.sum(axis=1))[0, 1] > 0.5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_attributes": 40}, "K=40"),
        ({"model": "gdima"}, "Did you mean 'gdina'"),
        ({"guess": (0.1, 0.2, 0.3)}, "guess must be"),
        ({"guess": 0.6, "slip": 0.6}, "exceed 1"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        psycat.random_bank(**arguments)


def test_banks_and_answers_are_those_of_the_first_version():
    def total(model):
        bank = psycat.random_bank(n_items=30, model=model, rng=1)
        answers, _ = psycat.generate_responses(bank, 50, rng=2)
        return zlib.crc32(answers.to_numpy().tobytes())

    models = ["gdina", ["dina", "rrum"], "rasch", "2pl", "3pl"]
    assert list(map(total, models)) == [1349559565, 2151673426, 4082250091, 2729033249, 689654773]


def test_distributions_of_irt_parameters():
    bank = psycat.random_bank(
        n_items=2000,
        model="4pl",
        a=stats.lognorm(0.1, scale=2),
        b=lambda n, rng: rng.normal(1, 0.5, n),
        guess=0.3,
        slip=(0, 0.1),
        rng=0,
    )
    found = [bank.a.median(), bank.b.mean(), bank.b.std(), bank.c.mean(), bank.d.mean()]
    assert found == pytest.approx([2, 1, 0.5, 0.3, 0.95], abs=0.03)
    normal = psycat.random_bank(n_items=500, model="grm", b=stats.Normal(mu=3, sigma=0.1), rng=0)
    assert normal.b.mean(axis=1).between(2.5, 3.5).all()


def test_models_and_categories_are_dealt():
    models = ["2pl", "grm", "gpcm", "pcm", "nominal", Ogive()]
    bank = psycat.random_bank(n_items=60, model=models[:5], n_categories=[3, 5], rng=0)
    sizes = pd.Series(bank.n_categories).groupby(bank.models.to_numpy()).agg(set)
    assert sizes.to_dict() == {"2pl": {2}} | {name: {3, 5} for name in models[1:5]}
    own = psycat.random_bank(n_items=9, model=Ogive(), item_parameters={"floor": (0.2, 0.3)}, rng=0)
    assert own.parameters()["floor"].between(0.2, 0.3).all()
    assert own.parameters()["b"].nunique() == 9


def test_a_q_matrix_is_given_or_drawn():
    q = pd.DataFrame([[1, 0], [1, 1]], ["x", "y"], ["add", "carry"])
    assert psycat.random_bank(q=q, rng=0).q.to_dict() == q.to_dict()
    made = psycat.random_bank(3, 6, q=lambda k, n, rng: np.ones((n, k)), rng=0)
    assert made.q.to_numpy().tolist() == [[1] * 3] * 6
    even, binomial = (psycat.random_bank(4, 4000, q=q, rng=0).q for q in ("random", 0.25))
    assert (even[:4] == np.eye(4)).all(axis=None)
    for q, weights in ((even, np.ones(3)), (binomial, stats.binom(4, 0.25).pmf([1, 2, 3]))):
        shares = q.sum(axis=1).value_counts(normalize=True).sort_index()
        assert shares.tolist() == pytest.approx(weights / weights.sum(), abs=0.025)
        assert np.ptp(q.mean()) < 0.04


def test_steps_share_an_item_s_attributes_and_every_level_is_measured():
    bank = psycat.random_bank(3, 28, "dina", n_categories=3, levels=3, rng=0)
    assert set(bank.n_categories) == {3}
    required = bank.q.groupby("item").max()
    assert (required > 0).value_counts().tolist() == [4] * 7
    alone = required[(required > 0).sum(axis=1) == 1]
    assert all(set(column) == {0, 1, 2} for _, column in alone.items())
    again = psycat.random_bank(q=bank.q, levels=3, rng=1)
    assert again.q.equals(bank.q)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "2pl", "guess": 0.1}, "guess has no effect: the model 2pl"),
        ({"model": "3pl", "slip": 0.1}, "slip has no effect"),
        ({"model": "pcm", "a": 2}, "a has no effect"),
        ({"model": "dina", "b": 2}, "b has no effect"),
        ({"model": "2pl", "n_categories": 3}, "n_categories has no effect"),
        ({"model": "2pl", "irt": "2pl"}, "irt has no effect"),
        ({"model": "grm", "hierarchy": [("A1", "A2")]}, "hierarchy has no effect"),
        ({"model": "2pl", "n_attributes": 3}, "n_attributes has no effect"),
        ({"model": "2pl", "item_parameters": {"a": 1}}, "item_parameters has no effect"),
        ({"model": Ogive(), "item_parameters": {"flor": 0.1}}, "Did you mean 'floor'"),
        ({"q": np.eye(3), "n_items": 9}, "n_items has no effect: q has 3"),
        ({"q": np.eye(3), "max_attributes": 2}, "max_attributes has no effect"),
        ({"model": ["dina", "2pl"]}, "not both"),
        ({"guess": stats.norm(0, 1)}, r"guess gave .* outside \[0, 1\]"),
        ({"model": "2pl", "b": lambda n, rng: 0}, "gave shape"),
    ],
)
def test_an_option_without_effect_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        psycat.random_bank(**arguments)
