import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import psycat
from psycat import ItemBank

from .twins import RULES, Twin, mixed_bank, some_answers

BANK = mixed_bank()


def variance(state):
    p = state.probabilities
    return state.posterior @ (p**2).T - (state.posterior @ p.T) ** 2


@pytest.mark.parametrize("method", [*RULES, "random", variance])
def test_select_and_simulate_choose_the_same_items(method):
    settings = {"method": method, "length": 5, "random_start": 1, "rng": 4}
    run = psycat.simulate(BANK, 18, **settings)
    given, correct = run["administered"].values, run["correct"].values
    table = np.full((18, len(BANK)), np.nan)
    for step in range(5):
        expected = BANK.items[given[:, step]].tolist()
        assert psycat.select(BANK, table, **settings).tolist() == expected
        answers = dict(zip(BANK.items[given[0, :step]], correct[0, :step], strict=True))
        assert psycat.select(BANK, answers, **settings) == expected[0]
        table[np.arange(18), given[:, step]] = correct[:, step]


@pytest.mark.parametrize("model", ["dina", "dino", "acdm", "llm", "rrum", "gdina"])
def test_every_index_starts_a_test_under_every_model(model):
    bank = getattr(ItemBank, model)([[1, 0], [0, 1], [1, 1]], guess=0.2, slip=0.1).with_irt(1, 0)
    assert all(psycat.select(bank, {}, method, length=3) in bank for method in RULES)


@pytest.mark.parametrize("method", RULES)
@pytest.mark.parametrize("error", [0, 0.5])
def test_tied_items_come_in_bank_order_and_never_twice(method, error):
    bank = ItemBank.dina([[1, 1]] * 5, guess=error, slip=error).with_irt(1, 0)
    run = psycat.simulate(bank, 3, method, length=9, rng=0)
    assert run["administered"].values.tolist() == [[0, 1, 2, 3, 4]] * 3
    assert set(run["end_reason"].values) == {"no items left"}


def test_the_default_method_follows_the_bank():
    assert psycat.information(BANK).name == "gini"
    assert psycat.information(ItemBank.irt(b=[0, 1])).name == "fisher"


def test_the_end_of_a_test_has_a_reason():
    with pytest.raises(psycat.TestEnded, match="ended: no items left") as caught:
        psycat.select(BANK, dict.fromkeys(BANK.items, 1))
    assert pickle.loads(pickle.dumps(caught.value)).reason == "no items left"
    table = pd.DataFrame([some_answers(BANK, 3), some_answers(BANK, 1)], ["007", "8"])
    chosen = psycat.select(BANK, table, length=3)
    assert chosen["007"] is None
    assert chosen["8"] in BANK
    assert chosen.attrs["end_reason"] == {"007": "maximum length"}


def test_one_examinee_in_a_table_keeps_the_shape_and_the_id():
    chosen = psycat.select(BANK, pd.DataFrame({"I1": [1]}, ["007"]))
    assert chosen.index.tolist() == ["007"]
    assert chosen.iloc[0] == psycat.select(BANK, {"I1": 1})


def test_answers_come_in_any_form():
    row = np.full(len(BANK), np.nan)
    row[[0, 4]] = 1, 0
    forms = [
        {"I5": False, "I1": True},
        {"I1": 1.0, "I5": "0", "I2": None, "I3": pd.NA},
        pd.Series({"I1": 1, "I5": 0, "I7": None}, dtype="Int8"),
        row,
        row.tolist(),
        np.ma.masked_invalid(row),
        pd.Series(row, BANK.items).to_xarray(),
    ]
    for form in forms:
        assert psycat.information(BANK, form).equals(psycat.information(BANK, {"I1": 1, "I5": 0}))


def test_ids_match_whether_text_or_numbers():
    bank = ItemBank.irt(b=[0, 1, 2], items=["34", "007", "7"])
    assert psycat.select(bank, {34: 1, 7.0: 0}) == "007"
    with pytest.raises(ValueError, match="more than once"):
        psycat.select(bank, {34: 1, "34": 0})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "ginni"}, "Did you mean 'gini'.*pwkl"),
        ({"lenght": 5}, "Did you mean 'length'"),
        ({"method": "asi", "length": 5, "wieght": 1}, "Did you mean 'weight'"),
        ({"method": "asi", "weight": 2}, r"weight must be a number in \[0, 1\]"),
        ({"method": "dual_gini"}, "needs the test's length.*constant weight"),
        ({"responses": {"I99": 1}}, "unknown item 'I99'"),
        ({"responses": pd.DataFrame({"I99": [1]})}, "unknown item 'I99'"),
        ({"responses": {"I1": 2}}, "item 'I1' is 2"),
        ({"responses": {"I1": -1}}, "item 'I1' is -1"),
        ({"responses": {"I1": "yes"}}, "item 'I1' is 'yes'"),
        ({"responses": pd.DataFrame({"I2": [1, 0.5]}, ["a", "b"])}, "'b' to item 'I2' is 0.5"),
        ({"responses": [1, 0]}, "2 unlabelled columns for 12 items"),
        ({"responses": "answers.csv"}, "read_responses"),
        ({"length": 0}, "length must be a whole number"),
        ({"length": 2.5}, "length must be a whole number"),
        ({"length": 4, "min_length": 5}, "min_length"),
        ({"stop": 0.8}, "PosteriorThreshold"),
        ({"exposure": "randomesque"}, "Randomesque"),
        ({"record": {}}, "ExposureRecord"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        psycat.select(BANK, **arguments)


def test_a_rule_names_the_model_that_the_bank_lacks():
    with pytest.raises(ValueError, match="'dual_gini' needs IRT parameters"):
        psycat.select(psycat.random_bank(2, 4, rng=0), method="dual_gini", length=3)
    with pytest.raises(ValueError, match="'gini' needs a diagnostic model"):
        psycat.select(ItemBank.irt(b=[0, 1]), method="gini")
    with pytest.raises(ValueError, match="must be an ItemBank"):
        psycat.select("bank.json")
    with pytest.raises(ValueError, match="no options"):
        psycat.rule("gini", weight=1)


def test_own_index_equals_the_built_in_one():
    def by_means(state, power):
        return state.mean(lambda p: p**power, weights=state.posterior) - state.mean() ** 2

    expected = psycat.simulate(BANK, 20, "gdi", length=5, rng=0)["administered"]
    for method in (variance, psycat.rule(by_means, power=2), lambda state: state.index("gdi")):
        assert_array_equal(
            psycat.simulate(BANK, 20, method, length=5, rng=0).administered, expected
        )


def test_the_state_holds_what_it_says():
    answers = some_answers(BANK, 3)
    twin, scores = Twin(BANK, answers), psycat.score(BANK, answers)

    def inspect(state):
        assert (state.n, state.step, state.length, state.bank) == (1, 3, 7, BANK)
        assert state.administered.tolist() == [twin.given.tolist()]
        assert state.correct.tolist() == [list(answers.values())]
        assert_array_equal(state.available[0], twin.left)
        assert_allclose(state.mastery, state.posterior @ state.patterns)
        assert_allclose([state.theta, state.theta_se], [scores.theta, scores.theta_se])
        assert state.mode.tolist() == [twin.mode]
        assert_array_equal([state.a, state.b, state.c], [BANK.a, BANK.b, BANK.c])
        assert_array_equal(state.q, BANK.q)
        assert_array_equal(state.uniform, state.index("random"))
        with pytest.raises(ValueError, match="read-only"):
            state.probabilities[0] = 0
        return -state.b

    assert psycat.select(BANK, answers, inspect, length=7) == BANK.b[twin.left].idxmin()


def test_own_index_may_be_infinite_but_not_nan_or_misshapen():
    def values(*head):
        return lambda state: np.append(head, np.full(len(BANK) - len(head), -np.inf))

    assert psycat.select(BANK, {"I1": 1}, values(np.nan)) == "I2"
    assert psycat.select(BANK, {}, values(3, np.inf)) == "I2"
    with pytest.raises(ValueError, match="NaN for item 'I2' of examinee 'ann'"):
        psycat.select(BANK, pd.DataFrame({"I1": [1]}, ["ann"]), values(0, np.nan))
    with pytest.raises(ValueError, match=r"examinees x items, \(1, 12\)"):
        psycat.select(BANK, {}, lambda state: state.posterior)


@pytest.mark.parametrize("dtype", [float, object, "Int64", "boolean", "category", str])
def test_a_series_of_answers_is_taken_as_a_dict_is(dtype):
    bank = psycat.random_bank(3, 12, rng=0)
    answers = pd.Series({"I7": 1, "I2": 0, "I5": 1}).astype(dtype)
    expected = psycat.information(bank, {"I7": 1, "I2": 0, "I5": 1})
    for given in (answers, answers.reindex(bank.items)):
        assert psycat.information(bank, given).equals(expected)


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        (pd.Series([1, 0], ["I1", "I1"]), "appears more than once"),
        (pd.Series([1, np.nan], ["I1", "X"]), "unknown item 'X'"),
        (pd.Series([1, 2], ["I1", "I2"]), "to item 'I2' is 2"),
        (pd.Series([None, [1]], ["I1", "I2"]), r"to item 'I2' is \[1\]"),
    ],
)
def test_a_fault_in_a_series_of_answers_is_named(answers, message):
    with pytest.raises(ValueError, match=message):
        psycat.select(psycat.random_bank(3, 12, rng=0), answers)


def test_a_mean_follows_a_function_that_changes_from_step_to_step():
    def index(state):
        powers = state.mean(lambda p: p ** (1 + state.step % 2))
        expected = state.posterior @ state.probabilities.T ** (1 + state.step % 2)
        np.testing.assert_allclose(powers, expected)
        return powers

    run = psycat.simulate(psycat.random_bank(3, 12, rng=0), 2, index, length=4, rng=0)
    assert run["n_answered"].values.tolist() == [4, 4]


def test_a_design_that_is_kept_serves_only_the_same_settings():
    bank, stop = psycat.random_bank(3, 30, rng=0), psycat.Length(2)
    answers = {"I1": 1, "I2": 0}
    for _ in range(2):
        assert psycat.select(bank, answers, length=3) == psycat.select(bank, answers)
        assert psycat.select(bank, answers, length=3, stop=stop, min_length=3) in bank
        with pytest.raises(psycat.TestEnded):
            psycat.select(bank, answers, length=3, stop=stop, min_length=2)
        with pytest.raises(ValueError, match="length must be a whole number"):
            psycat.select(bank, answers, length=3.0)
    for length in range(3, 30):  # more than are kept
        with pytest.raises(psycat.TestEnded):
            psycat.select(bank, dict.fromkeys(bank.items[:length], 1), stop=psycat.Length(length))
        assert psycat.select(bank, answers, stop=psycat.Length(length)) in bank
