import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import psycat
from psycat import ItemBank

from ..cat.twins import NormalOgive, Twin, ability_items, pattern_probabilities, polytomous_bank

SAMPLES = Path(__file__).parent / "samples"
THETA = np.array([-30, -1.5, 0.2, 2, 30])


class Binomial(psycat.ItemModel):
    """Two tries, each as a DINA item."""

    latent = "attributes"

    def start(self, n_categories, n_attributes):
        return {"low": 0.2, "high": 0.8}

    def probabilities(self, parameters, states):
        p = parameters[:, states.all(axis=1).astype(int)]
        return np.stack([(1 - p) ** 2, 2 * p * (1 - p), p**2], axis=1)


def everything():
    """Return a bank that uses every field of the file."""
    bank = polytomous_bank(n_items=5, levels={"A2": 3}, hierarchy=[("A1", "A2>=2")])
    own = ItemBank.from_parameters(
        Binomial(),
        {"low": 0.1, "high": 0.7},
        [[0, 2, 1]],
        n_categories=3,
        items=["own"],
        levels={"A2": 3},
    ).with_irt(ItemBank.gpcm(1.5, [[0.5, -0.5]]))
    bank = ItemBank.concat([bank, own]).with_standing("I1", "retired", "leaked")
    bank = bank.with_categories({"I0": [3, 2, 1], "own": ["no", "half", "yes"]})
    groups = {"north": {"theta_mean": 0.5}, 2: {"prior": bank.prior[::-1].to_numpy()}}
    return bank.with_groups(groups).with_metadata(area="sums")


def test_each_model_of_ability_follows_its_formula():
    a, b = 1.3, np.array([[-1], [0.2], [0.5]])
    above = np.vstack([np.ones(5), expit(a * (THETA - b)), np.zeros(5)])
    assert_allclose(ItemBank.grm(a, b.T).curves(THETA), -np.diff(above, axis=0), atol=1e-15)
    sums = np.vstack([np.zeros(5), (a * (THETA - b[::-1])).cumsum(axis=0)])
    assert_allclose(ItemBank.gpcm(a, b[::-1].T).curves(THETA), softmax(sums, axis=0))
    slopes, intercepts = np.array([[0.5], [-1], [2]]), np.array([[1], [0], [-2]])
    nominal = softmax(slopes * THETA + intercepts, axis=0)
    assert_allclose(ItemBank.nominal(slopes.T, intercepts.T).curves(THETA), nominal)
    right = 0.1 + 0.8 * expit(a * (THETA - 0.4))
    assert_allclose(ItemBank.irt(a, [0.4], 0.1, 0.9).curves(THETA), [1 - right, right])


def test_steps_and_labels_of_the_ordinal_constructors():
    b = pd.DataFrame([[0, np.nan], [-1, 1]], ["x", "y"])
    bank = ItemBank.grm({"y": 2.0, "x": 0.5}, b)
    assert bank.n_categories[[bank.position("x"), bank.position("y")]].tolist() == [2, 3]
    assert bank == ItemBank.grm(bank.a, bank.b)
    assert bank.subset(["x", "y"]) == ItemBank.grm([0.5, 2], [[0], [-1, 1]], items=["x", "y"])


@pytest.mark.parametrize("levels", [None, {"A1": 4}])
def test_sequential_scores_follow_their_steps(levels):
    bank = polytomous_bank(levels=levels)
    p = pattern_probabilities(bank)
    assert_allclose(bank.probabilities(), p[np.arange(4) < bank.n_categories[:, None]])
    assert_allclose(bank.guess, p[np.arange(len(bank)), bank.n_categories - 1, 0])
    assert_allclose(bank.table("I2").sum(), 1)
    assert bank.q.index.names == ["item", "step"]


def test_from_steps_takes_rows_in_any_order_and_a_q_vector_an_item():
    p = pd.DataFrame({"item": ["a", "b", "a"], "step": [2, 1, 1], "0": [0.1, 0.3, 0.2], "1": 0.9})
    bank = ItemBank.from_steps(pd.DataFrame({"A": 1}, ["b", "a"]), p)
    assert_allclose(bank.table("a")["0"], [0.8, 0.18, 0.02])
    with pytest.raises(ValueError, match=r"item 'a' the steps 1, 3"):
        ItemBank.from_steps(pd.DataFrame({"A": 1}, ["b", "a"]), p.assign(step=[3, 1, 1]))


def test_an_item_needs_each_attribute_at_its_level_or_above():
    bank = ItemBank.dina([[1, 0], [2, 0], [2, 1]], 0.1, 0.2, levels=[3, 2])
    assert bank.patterns.tolist() == ["00", "01", "10", "11", "20", "21"]
    assert_array_equal(
        bank.probabilities() > 0.5, [[0, 0, 1, 1, 1, 1], [0, 0, 0, 0, 1, 1], [0, 0, 0, 0, 0, 1]]
    )
    scores = psycat.score(bank, [[1, 0, 0]]).isel(examinee=0)
    by_level = Twin(bank, {0: 1, 1: 0, 2: 0}).posterior.reshape(3, 2)
    assert scores["alpha"].values.tolist() == [1, 0]
    assert_allclose(scores["level_probability"], [by_level.sum(1), [*by_level.sum(0), 0]])
    assert_allclose(scores["mastery"], [by_level[2].sum(), by_level[:, 1].sum()])


@pytest.mark.parametrize("model", ["dina", "dino", "acdm", "llm", "rrum", "gdina"])
@pytest.mark.parametrize("hierarchy", [None, [("A1", "A2")]])
def test_a_bank_gives_its_models_own_parameters_back(model, hierarchy):
    q = [[1, 1, 1], [1, 1, 1]]
    start = psycat.models.diagnostic_models.MODELS[model].start(2, 3)
    given = {name: [value, 0.9 * value] for name, value in start.items()}
    bank = ItemBank.from_parameters(model, given, q, hierarchy=hierarchy)
    found = bank.parameters().drop(columns="model").to_numpy()
    known = ~np.isnan(found)
    assert known.all() or (hierarchy and model == "gdina")
    assert_allclose(found[known], pd.DataFrame(given).to_numpy()[known], atol=1e-9)


def test_parameters_of_ability_make_the_same_bank_again():
    bank = ability_items([2, 3, 2, 4, 5, 3])
    table = bank.parameters()
    assert ItemBank.from_parameters(table["model"], table) == bank


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ItemBank.grm(1, {"x": [0, 1], "y": [1, 0]}), "'y' has thresholds out of order"),
        (lambda: ItemBank.gpcm(1, [[0, np.nan, 1]]), "item 0 has a value for 'b3'"),
        (lambda: ItemBank.gpcm(1, [[0], [np.nan]]), "item 1 lacks 'b1'"),
        (lambda: ItemBank.grm(1, [0, 1]), "a row for each item"),
        (lambda: ItemBank.irt(1, [0, 1e18]), r"item 1 has .*b=1e\+18"),
        (lambda: ItemBank.irt(1, [0], 0.5, 0.4), "must be below 0.4"),
        (lambda: ItemBank.dina([[2]], 0.1, 0.1), "pass levels="),
        (lambda: ItemBank.dina([[3]], 0.1, 0.1, levels=3), "only 0 to 2"),
        (lambda: ItemBank.gdina([[1, 1]], [[0.1, 0.4, 0.5, 0.9]], models="dina"), "do not follow"),
        (
            lambda: ItemBank.dina([[1]], 0.1, 0.1).with_irt(ItemBank.grm(1, [[0, 1]])),
            "has 2 scores",
        ),
        (lambda: ItemBank.irt(b=[0]).with_categories([1, 2, 3]), "3 categories are named"),
        (lambda: ItemBank.irt(b=[0]).with_categories(["a", "A"]), "different"),
        (lambda: ItemBank.from_parameters(NormalOgive, {"a": 1, "b": 0}), "pass an instance"),
        (lambda: ItemBank.from_parameters(Binomial(), {"low": 0, "high": 1}), "of attributes"),
        (
            lambda: ItemBank.from_parameters(Binomial(), {"low": 0, "high": 1}, [[1]]),
            "returned shape",
        ),
        (
            lambda: ItemBank.from_parameters(
                Binomial(), {"low": 0, "high": 2}, [[1]], n_categories=3
            ),
            "negative",
        ),
        (lambda: everything().for_group("south"), "the groups are 'north', 2"),
        (lambda: psycat.score(everything(), {"I2": 4}), "'I2' is 4; .* a score from 0 to 3"),
        (lambda: psycat.score(everything(), {"I3": 2}), "'I3' is 2; .* 0 .wrong. or 1"),
        (lambda: psycat.select(everything(), {"I0": 0}), "'I0' is 0; .* one of 3, 2, 1"),
        (lambda: psycat.score(ItemBank.grm(1, [[0, 1]]), [[1.5]]), "is 1.5"),
    ],
)
def test_faults_name_their_item(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_categories_stand_for_scores_in_every_form_of_answers():
    bank = everything()
    plain, written = {"I0": 0, "I2": 3, "own": 1}, {"I0": 3, "I2": 3.0, "own": " Half"}
    wanted = psycat.score(bank.with_categories(None), plain)
    long = pd.Series(written.values(), pd.MultiIndex.from_product([[0], written]))
    for answers in (written, pd.Series(written), pd.DataFrame([written]), long):
        assert psycat.score(bank, answers).identical(wanted)
        assert psycat.information(bank, answers).to_numpy().ravel() == pytest.approx(
            psycat.information(bank.with_categories(None), plain).to_numpy()
        )


def test_a_group_has_its_own_priors_only_on_request():
    bank = everything()
    assert bank.for_group("north").theta_mean == 0.5
    assert bank.for_group("north").prior.equals(bank.prior)
    assert_allclose(bank.for_group("2").prior, bank.prior[::-1])
    assert bank.with_hierarchy([("A1", "A2>=1")]).for_group(2).prior.sum() == pytest.approx(1)


def test_version_2_holds_everything(tmp_path):
    bank, models = everything(), [NormalOgive(), Binomial()]
    bank.save(tmp_path / "bank.json")
    assert ItemBank.load(tmp_path / "bank.json", models=models) == bank
    assert pickle.loads(pickle.dumps(bank)) == bank
    assert ItemBank.concat([bank.subset(bank.items[:2]), bank.drop(bank.items[:2])]) == bank
    stored = ItemBank.load(SAMPLES / "bank-2.json", models=models)
    assert stored.standing.loc["I1"].tolist() == ["retired", "leaked"]
    assert stored.categories.equals(bank.categories)
    assert stored.groups.equals(bank.groups)
    pd.testing.assert_frame_equal(stored.parameters(), bank.parameters())
    pd.testing.assert_frame_equal(stored.parameters("ability"), bank.parameters("ability"))
    assert "1 not in use" in repr(stored)
    with pytest.raises(ValueError, match="your own item model 'Binomial'"):
        ItemBank.load(SAMPLES / "bank-2.json")


def test_version_1_opens_with_its_placeholders_on_trial_and_its_labels_as_they_were(tmp_path):
    bank = ItemBank.gdina([[1, 1]] * 2, [[0.1, 0.4, 0.5, 0.9], [0.8] * 4])
    bank.with_irt([1, 0.001], [0, -1386]).save(tmp_path / "bank.json")
    document = json.loads((tmp_path / "bank.json").read_text()) | {"version": 1}
    document["diagnosis"]["models"] = ["dina", "dina"]
    (tmp_path / "bank.json").write_text(json.dumps(document))
    old = ItemBank.load(tmp_path / "bank.json")
    assert old.standing["standing"].tolist() == ["in use", "on trial"]
    assert old.models.tolist() == ["dina", "dina"]
    assert old.parameters()["model"].tolist() == ["gdina", "dina"]
