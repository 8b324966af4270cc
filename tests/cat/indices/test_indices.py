from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import psycat
from psycat import ItemBank

from ..references import cdcatr_bank, read
from ..twins import (
    PATTERN_RULES,
    RULES,
    Twin,
    ability_items,
    mixed_bank,
    polytomous_bank,
    some_answers,
)

BANKS = {
    "2pl": mixed_bank(0),
    "3pl": mixed_bank(1, n_attributes=4, n_items=16, c=0.2),
    "hierarchy": mixed_bank(2, 4, 16, [("A3", "A1"), ("A1", "A2"), ("A3", "A4")]),
    "one attribute": mixed_bank(3, n_attributes=1, n_items=8),
    "4pl and own": mixed_bank(4).with_irt(ability_items([2] * 12)),
    "polytomous": polytomous_bank(5),
    "levels": polytomous_bank(6, levels={"A1": 3, "A3": 4}, hierarchy=[("A2", "A1>=2")]),
}


@pytest.mark.parametrize("method", RULES)
@pytest.mark.parametrize("kind", BANKS)
def test_index_equals_its_definition(kind, method):
    bank = BANKS[kind]
    for n_answers in (0, 5):
        answers = some_answers(bank, n_answers)
        expected = getattr(Twin(bank, answers, length=8), method)()
        found = psycat.information(bank, answers, method, length=8)
        defined = ~np.isnan(expected)  # ranks are of the items left
        tolerance = 1e-9 if method in PATTERN_RULES else 2e-5
        assert found.index.equals(bank.items)
        assert_allclose(found[defined], expected[defined], rtol=tolerance, atol=tolerance / 10)


@pytest.mark.parametrize("method", RULES)
@pytest.mark.parametrize("kind", ["3pl", "polytomous"])
def test_a_table_gives_the_same_values_as_its_rows(kind, method):
    bank = BANKS[kind]
    rows = [some_answers(bank, n, seed) for seed, n in enumerate([3, 3, 0, 3, 3, 6])]
    table = psycat.information(bank, pd.DataFrame(rows), method, length=8)
    for row, answers in zip(table.to_numpy(), rows, strict=True):
        assert_allclose(row, psycat.information(bank, answers, method, length=8), 1e-11, 1e-13)


@pytest.mark.parametrize("size", ["k3", "k5"])
def test_values_agree_with_cdcatr(shared, size):
    bank, _ = cdcatr_bank(shared, size)
    reference = read(shared, f"cdcatR/{size}/indices.json")
    for case in reference["cases"]:
        prior = dict(zip(reference["classes"], case["prior"], strict=True))
        items = bank.items[np.array(case["items"], int, ndmin=1) - 1]
        answers = dict(zip(items, np.atleast_1d(case["responses"]), strict=True))
        rules = {name: name for name in ("gdi", "jsd", "mpwkl")}
        rules["pwkl"] = psycat.rule("pwkl", ties="first")
        found = psycat.information(bank.with_prior(prior), answers, rules)
        assert_allclose(found["gdi"], case["GDI"], atol=1e-10)
        assert_allclose(found["jsd"] / np.log(2), case["JSD"], atol=1e-10)
        assert_allclose(found["mpwkl"], case["MPWKL"], atol=1e-10)
        if case["pwkl_point_estimate"] == min(np.atleast_1d(case["map_modes"])):
            assert_allclose(found["pwkl"], case["PWKL"], atol=1e-10)


@pytest.mark.parametrize("size", ["k3", "k5"])
@pytest.mark.parametrize("name", ["GDI", "JSD", "MPWKL"])
@pytest.mark.parametrize("kind", ["length", "precision"])
def test_whole_tests_agree_with_cdcatr(shared, size, name, kind):
    bank, y = cdcatr_bank(shared, size)
    reference = read(shared, f"cdcatR/{size}/sequences.json")["runs"][f"{name}_fixed_{kind}"]
    stop = psycat.PosteriorThreshold(0.8) if kind == "precision" else None
    length = reference["options"]["MAXJ"]
    run = psycat.simulate(bank, responses=y, method=name, length=length, stop=stop)
    for given, examinee in zip(run["administered"].values, reference["examinees"], strict=True):
        assert (given[given >= 0] + 1).tolist() == examinee["items"]


def test_gini_stays_exact_when_the_pattern_is_all_but_known():
    bank = ItemBank.dina([[1, 0], [0, 1]] * 9 + [[1, 1]], guess=0.125, slip=0.125)
    p = bank.probabilities().map(Fraction).to_numpy()
    mass = np.prod(p[:18], axis=0)
    mass /= mass.sum()
    m = mass @ p[18]
    exact = (mass**2 @ (p[18] - m) ** 2) / (m * (1 - m))
    assert exact < 1e-13
    found = psycat.information(bank, dict.fromkeys(range(18), 1))[18]
    assert found == pytest.approx(float(exact), rel=1e-9, abs=0)


@pytest.mark.parametrize("method", [*RULES, "random"])
def test_certain_items_and_contradictions_give_finite_values(method):
    bank = ItemBank.dina([[1, 0], [1, 0], [0, 1], [1, 1], [1, 0]], guess=0, slip=0)
    bank = bank.with_irt(a=[1, 500, 0, -1, 1e-8], b=[0, 0.2, 0, 1, 40])
    for answers in ({}, {0: 1, 1: 0}, {0: 1, 2: 1}):
        assert np.isfinite(psycat.information(bank, answers, method, length=5)).all()
        assert psycat.select(bank, answers, method, length=5) not in answers


def test_fisher_weighs_slope_against_distance():
    assert psycat.select(ItemBank.irt(a=[2, 0.5], b=[0.3, 0])) == 0
    assert psycat.select(ItemBank.irt(a=[0.5, 2], b=[0, 0.3])) == 1


def test_the_weight_may_be_a_constant_or_a_schedule():
    bank = BANKS["2pl"]
    answers = some_answers(bank, 4)
    parts = psycat.information(bank, answers, ["gini", "theta_gini"])
    expected = 0.3 * parts["gini"] + 0.7 * parts["theta_gini"]
    assert_allclose(psycat.information(bank, answers, "dual_gini", weight=0.3), expected)
    rule = psycat.rule("dual_gini", weight=lambda t, length: 0.75 * t / length)
    assert_allclose(psycat.information(bank, answers, rule, length=10), expected)
    with pytest.raises(ValueError, match="weight at step 4"):
        psycat.select(bank, answers, "asi", length=9, weight=lambda t, length: 2)


def test_ipa_takes_any_pattern_index():
    bank = BANKS["2pl"]
    parts = psycat.information(bank, None, {"product": psycat.rule("ipa", pattern="mi"), 1: "mi"})
    assert_allclose(parts["product"], parts[1] * psycat.information(bank, None, "theta_kl"))


def test_tied_items_share_a_rank_and_equal_values_standardise_to_zero():
    bank = ItemBank.dina([[1]] * 4, guess=[0.1, 0.2, 0.1, 0.3], slip=0.1).with_irt(1, 0)
    assert psycat.information(bank, None, "ari", weight=1).tolist() == [3.5, 2, 3.5, 1]
    assert psycat.information(bank, None, "asi", weight=0).tolist() == [0] * 4


def test_several_methods_on_a_table():
    bank = BANKS["2pl"]
    table = pd.DataFrame([some_answers(bank, 2, seed) for seed in range(3)], ["x", "y", "z"])
    found = psycat.information(bank, table, ["gini", "gdi", "gini"])
    assert found.columns.tolist() == ["gini", "gdi", "gini (2)"]
    assert_allclose(found.loc["y", "gdi"], psycat.information(bank, table.loc["y"], "gdi"))
    with pytest.raises(ValueError, match="empty"):
        psycat.information(bank, table, [])


@pytest.mark.compiled
def test_many_attributes_agree_with_dense_products():
    bank = psycat.random_bank(14, 60, rng=0).with_prior(np.random.default_rng(0).random(1 << 14))
    answers = some_answers(bank, 25)
    twin = Twin(bank, answers)
    for method in ("gini", "pwkl", "gdi"):
        assert_allclose(psycat.information(bank, answers, method), getattr(twin, method)(), 1e-8)
