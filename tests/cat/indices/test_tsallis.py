import numpy as np
import pytest

import psycat
from psycat.cat.indices.implied_population import implied_population
from psycat.cat.indices.tsallis import TIE_BREAK, TOP_PATTERNS, scheduled_order

from . import twins

CHAIN = [("A1", "A2"), ("A2", "A3")]


def with_irt(bank):
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0.7, 1.5, len(bank)), rng.normal(0, 0.5, len(bank))
    return bank.with_irt(a, b, 0.05, theta_mean=0.2, theta_sd=1.1)


@pytest.fixture(params=[None, CHAIN], ids=["free", "chain"])
def bank(request):
    models = ["gdina", "dina", "dino"]
    return psycat.random_bank(4, 16, models, hierarchy=request.param, rng=1)


@pytest.fixture(params=[1, 3], ids=["narrow", "packed"])
def table(request, bank):
    return twins.random_answers(bank, request.param, 5, np.random.default_rng(2))


def values(bank, table, **options):
    return psycat.information(bank, table, "tsallis", **options).to_numpy()


@pytest.mark.parametrize("order", [0.2, 0.5, 1, 2.5])
def test_a_constant_order_is_the_expected_drop_in_entropy(bank, table, order):
    loss = twins.tsallis_entropy(order)
    wanted = [twins.expected_drop(bank, twins.posterior(bank, row), loss) for row in table]
    np.testing.assert_allclose(values(bank, table, order=order), wanted, atol=1e-11)


def test_order_two_is_gini(bank, table):
    gini = psycat.information(bank, table, "gini")
    np.testing.assert_allclose(values(bank, table, order=2), gini, atol=1e-13)


def test_the_order_rises_over_the_last_items(bank, table):
    assert [scheduled_order(t, 10) for t in range(2, 10)] == [0.5, 0.5, 0.6, 0.6, 0.6, 0.7, 1, 2.5]
    assert np.array_equal(values(bank, table, length=8), values(bank, table, order=0.7))
    assert np.array_equal(values(bank, table), values(bank, table, order=0.5))
    own = values(bank, table, length=10, order=lambda t, length: 0.25 + t / length)
    assert np.array_equal(own, values(bank, table, order=0.75))


def test_the_last_item_lowers_the_chance_of_error_most(bank, table):
    plain, wanted = values(bank, table, length=6, look_ahead=False), []
    assert np.array_equal(plain, values(bank, table, order=2.5))
    for row in table:
        mass = twins.posterior(bank, row)
        wanted.append(
            twins.expected_drop(bank, mass, twins.error_among_leaders(mass, TOP_PATTERNS))
        )
    assert np.max(wanted) > 0.01
    found = values(bank, table, length=6)
    np.testing.assert_allclose(found, wanted + TIE_BREAK * plain, atol=1e-11)


def test_the_look_ahead_with_fewer_patterns_than_it_follows():
    bank = psycat.ItemBank.dina([[1], [1]], guess=[0.3, 0.1], slip=[0.3, 0.1])
    np.testing.assert_allclose(values(bank, None, length=1), [0.2, 0.4], atol=TIE_BREAK)


def test_the_implied_population_is_the_least_squares_one(bank):
    bank = with_irt(bank)
    found = implied_population(bank)
    assert found.sum() == pytest.approx(1)
    np.testing.assert_allclose(found, twins.implied_population(bank), atol=2e-3)


@pytest.mark.parametrize("length", [None, 6])
def test_the_ability_term_acts_as_a_prior_for_choosing(bank, table, length):
    dual = with_irt(bank)
    for options, power in (({}, 0.5), ({"ability": 1}, 1), ({"ability": False}, 0)):
        tilted = bank.with_prior(implied_population(dual) ** power)
        found = values(dual, table, length=length, **options)
        np.testing.assert_allclose(found, values(tilted, table, length=length), atol=1e-10)


def test_a_banks_own_prior_switches_the_ability_term_off(bank, table):
    bank = bank.with_prior(np.arange(1, len(bank.patterns) + 1))
    assert np.array_equal(values(with_irt(bank), table), values(bank, table))


def test_the_ability_term_leaves_the_reported_posterior_alone(bank):
    run = psycat.simulate(with_irt(bank), 3, "tsallis", length=4, rng=0)
    for given, correct, found in zip(run.administered, run.correct, run.posterior, strict=True):
        row = np.full(len(bank), np.nan)
        row[given] = correct
        np.testing.assert_allclose(found, twins.posterior(bank, row), atol=1e-11)


def test_a_resumed_test_equals_the_simulated_one(bank):
    bank, method = with_irt(bank), psycat.rule("tsallis", ability=0.8)
    run = psycat.simulate(bank, 3, method, length=5, rng=0).isel(examinee=2)
    test = psycat.AdaptiveTest(bank, method, length=5)
    for item, correct in zip(bank.items[run.administered.values], run.correct.values, strict=True):
        test = psycat.AdaptiveTest.from_json(test.to_json(), bank)
        assert test.next_item() == item
        test.answer(item, correct)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": 0}, "order must be a number in"),
        ({"order": lambda t, length: -1}, "the order at step 0"),
        ({"look_ahead": "no"}, "True or False"),
        ({"ability": 2}, "ability must be a number in"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        psycat.select(psycat.random_bank(2, 4, rng=0), method="tsallis", **options)


@pytest.mark.compiled
def test_many_attributes():
    bank = with_irt(psycat.random_bank(14, 60, rng=0))
    row = twins.random_answers(bank, 1, 9, np.random.default_rng(0))
    mass = twins.posterior(bank, row[0]) * implied_population(bank) ** 0.5
    wanted = twins.expected_drop(bank, mass / mass.sum(), twins.tsallis_entropy(0.5))
    np.testing.assert_allclose(values(bank, row)[0], wanted, atol=1e-8)


@pytest.mark.compiled
def test_it_misclassifies_fewer_than_dual_gini():
    bank = psycat.random_bank(irt="2pl", rng=5)
    methods = ["dual_gini", "tsallis"]
    table = psycat.compare(bank, methods, 10_000, population="mv-0.5", length=20, rng=0)
    assert table.pmr_gain["tsallis"] > 3 * table.pmr_gain_se["tsallis"]
    assert table.rmse["tsallis"] < table.rmse["dual_gini"] + 0.01
