import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import psycat
from psycat import ItemBank
from psycat.scoring.quadrature import Quadrature

from ..cat.references import ecpe_bank, read
from ..cat.twins import Twin, mixed_bank, polytomous_bank, some_answers


@pytest.mark.parametrize("hierarchy", [None, [("A2", "A1"), ("A2", "A3")]])
@pytest.mark.parametrize("c", [0, 0.2])
def test_estimates_equal_their_definitions_whole_and_row_by_row(hierarchy, c):
    bank = mixed_bank(hierarchy=hierarchy, c=c)
    rows = [some_answers(bank, n, seed) for seed, n in enumerate([2, 1, 5, 9, 12])]
    whole = psycat.score(bank, pd.DataFrame(rows))
    for row, answers in enumerate(rows):
        twin, scores = Twin(bank, answers), whole.isel(examinee=[row])
        assert_allclose(scores["posterior"][0], twin.posterior, atol=1e-11)
        assert_allclose(scores["mastery"][0], twin.posterior @ bank.diagnosis.patterns.alpha)
        assert scores["map_pattern"].item() == bank.patterns[twin.mode]
        assert "".join(map(str, scores["alpha"].values[0])) == bank.patterns[twin.mode]
        assert scores["map_probability"].item() == pytest.approx(twin.posterior.max())
        assert_allclose([scores["theta"].item(), scores["theta_se"].item()], twin.eap(), atol=1e-5)
        assert scores["n_answered"].item() == len(answers)
        assert psycat.score(bank, pd.Series(answers, name=row, dtype=float)).identical(scores)


def test_ties_are_reported_and_go_to_the_first_pattern():
    scores = psycat.score(ItemBank.dina([[1, 1], [1, 0]], 0.1, 0.1), [[0, np.nan], [1, 1]])
    assert scores["n_modes"].values.tolist() == [3, 1]
    assert scores["map_pattern"].values.tolist() == ["00", "11"]


def test_one_examinee_keeps_the_shape_and_the_id():
    scores = psycat.score(mixed_bank(), pd.DataFrame({"I1": [1]}, ["007"]), posterior=False)
    assert scores["mastery"].dims == ("examinee", "attribute")
    assert scores["examinee"].values.tolist() == ["007"]
    assert "posterior" not in scores


def test_examinees_may_have_labels_of_several_levels():
    table = pd.DataFrame({"I1": [1, 0]}, pd.MultiIndex.from_tuples([("7b", 1), ("7b", 2)]))
    assert psycat.score(mixed_bank(), table)["examinee"].values.tolist() == table.index.tolist()


def test_an_empty_table_is_refused():
    with pytest.raises(ValueError, match="no rows"):
        psycat.score(mixed_bank(), pd.DataFrame(columns=["I1"]))


@pytest.mark.parametrize("pattern", ["right", "wrong", "sorted", "random"])
def test_two_thousand_answers_agree_with_a_dense_grid(pattern):
    rng = np.random.default_rng(0)
    bank = ItemBank.dina(np.tile(np.eye(2), (1000, 1)), 0.1, 0.2)
    bank = bank.with_irt(rng.uniform(0.5, 3, 2000), rng.normal(0, 2, 2000))
    y = {
        "right": np.ones(2000),
        "wrong": np.zeros(2000),
        "sorted": np.arange(2000) < 1000,
        "random": bank.b < 0.3 + rng.logistic(size=2000) / bank.a,
    }[pattern]
    scores, twin = psycat.score(bank, np.array(y)), Twin(bank, dict(enumerate(y)))
    expected = twin.eap(np.linspace(-12, 12, 2401))
    assert_allclose([scores["theta"].item(), scores["theta_se"].item()], expected, atol=1e-3)
    assert_allclose(scores["posterior"][0], twin.posterior, atol=1e-9)


@pytest.mark.parametrize("a", [8, 50, 1e4])
@pytest.mark.parametrize("sd", [0.3, 1, 2])
def test_one_steep_item_does_not_collapse_the_standard_error(a, sd):
    bank = ItemBank.irt(a=[a, 1], b=[0.13, 0], theta_mean=0.1, theta_sd=sd)
    scores = psycat.score(bank, {0: 1})
    expected = Twin(bank, {0: 1}).eap(np.linspace(-14, 14, 200_001))
    assert_allclose([scores["theta"].item(), scores["theta_se"].item()], expected, atol=0.004)


def test_hard_items_move_the_estimate_the_right_way():
    bank = ItemBank.irt(a=2, b=np.linspace(6, 9, 30))
    assert psycat.score(bank, {0: 0})["theta"].item() < 1e-6
    everything = dict.fromkeys(range(30), 1)
    assert psycat.score(bank, everything)["theta"].item() == pytest.approx(
        Twin(bank, everything).theta, abs=1e-3
    )


def test_contradictory_answers_to_certain_items_give_a_posterior():
    scores = psycat.score(ItemBank.dina([[1], [1]], 0, 0), [1, 0])
    assert_allclose(scores["mastery"], 0.5, atol=1e-6)


@pytest.mark.compiled
@pytest.mark.parametrize("form", ["float", "bool", "Int8", "float32", "object", "mixed", "uint16"])
def test_large_tables_of_any_type_and_layout_agree(form):
    bank = mixed_bank()
    y, _ = psycat.generate_responses(bank, 9000, rng=0)
    table = y.astype({"I1": float, "I2": bool} if form == "mixed" else form)
    found = psycat.score(bank, table[table.columns[::-1]].copy(), n_jobs=2)
    assert found.identical(psycat.score(bank, y.to_numpy(), n_jobs=1))


def test_a_fault_deep_in_a_large_table_is_named():
    table = pd.DataFrame({"I1": np.zeros(1001), "I2": np.zeros(1001, int)})
    table.loc[1000, "I2"] = 256
    with pytest.raises(ValueError, match="examinee 1000 to item 'I2' is 256"):
        psycat.score(mixed_bank(), table)


def test_ecpe_person_estimates_agree_with_gdina_and_mirt(shared):
    bank, y = ecpe_bank(shared)
    persons = read(shared, "gdina/ecpe_GDINA.json")["persons"]
    mirt, scores = read(shared, "mirt/ecpe_2PL.json"), psycat.score(bank, y[:50])
    assert_array_equal(scores["map_pattern"], persons["map"])
    assert_allclose(scores["map_probability"], persons["map_posterior"], atol=1e-6)
    assert_allclose(scores["mastery"], persons["mastery_prob"], atol=1e-6)
    assert_allclose(scores["theta"], mirt["eap"], atol=1e-5)
    assert_allclose(scores["theta_se"], mirt["eap_se"], atol=1e-5)


@pytest.mark.compiled
def test_all_ecpe_examinees_are_replayed(shared):
    bank, y = ecpe_bank(shared)
    table = psycat.compare(
        bank, ["random", "gini", "pwkl", "dual_gini"], responses=y, length=14, rng=0
    )
    assert (table["pmr_gain"][1:] > 0.05).all()
    assert psycat.compare(bank, "gini", responses=y, length=28)["pmr"].item() == 1


@pytest.mark.parametrize("c", [0, 0.2])
def test_a_large_bank_gives_the_same_bits_whichever_items_came_first(monkeypatch, c):
    def scores(*tables):
        bank = mixed_bank(c=c)
        return [psycat.score(bank, table) for table in tables]

    few, most = ([some_answers(mixed_bank(), n, seed) for seed in range(3)] for n in (2, 11))
    every = some_answers(mixed_bank(), len(mixed_bank()), 0)
    tables = few[0], every, pd.DataFrame(few), pd.DataFrame(most), few[1]
    expected = scores(*tables)
    monkeypatch.setattr("psycat.scoring.ability_tables.MAX_FILLED_AT_ONCE", 0)
    for found, wanted in zip(scores(*tables), expected, strict=True):
        assert found.identical(wanted)


def test_an_examinee_without_answers_has_no_estimate():
    bank = mixed_bank()
    y = pd.DataFrame({"I1": [np.nan, 1]})
    for result in (psycat.score(bank, y), psycat.simulate(bank, responses=y, length=2, steps=True)):
        absent, present = (result.isel(examinee=row) for row in range(2))
        assert (absent["alpha"] == -1).all()
        assert (absent["map_pattern"], absent["n_modes"], absent["n_answered"]) == ("", 0, 0)
        for name in ("mastery", "posterior", "map_probability", "theta", "theta_se"):
            assert absent[name].isnull().all()
            assert present[name].notnull().all()
    assert psycat.score(psycat.nonparametric_bank(bank.q), y)["map_pattern"][0] == ""
    assert psycat.select(bank, y)[0] == psycat.select(bank)


@pytest.mark.parametrize("sd", [0.01, 1, 30, 1000])
@pytest.mark.parametrize("model", ["2pl", "grm"])
def test_the_eap_is_right_under_any_prior(model, sd):
    b = np.random.default_rng(0).normal(size=(50, 1))
    bank = ItemBank.irt(2, b[:, 0]) if model == "2pl" else ItemBank.grm(2, b + np.array([0, 1]))
    bank = bank.with_prior(theta_sd=sd)
    answers = dict(enumerate((b[:, 0] < 0.1).astype(int)))
    found = psycat.score(bank, answers)
    wanted = Twin(bank, answers).eap(min(sd, 1) * np.linspace(-8, 8, 4001))
    assert_allclose(
        [found["theta"].item(), found["theta_se"].item()], wanted, atol=1e-4 * min(sd, 1)
    )
    if sd == 1000:  # with no upper limit, half of the prior is left
        top = psycat.score(bank, dict(enumerate(bank.n_categories - 1)))
        assert top["theta"].item() == pytest.approx(1000 * np.sqrt(2 / np.pi), rel=0.01)


@pytest.mark.parametrize("at_once", [True, False])
def test_polytomous_estimates_equal_their_definitions_from_any_table(monkeypatch, at_once):
    monkeypatch.setattr("psycat.scoring.ability_tables.MAX_FILLED_AT_ONCE", at_once << 20)
    bank = polytomous_bank()
    rows = [some_answers(bank, n, seed) for seed, n in enumerate([2, 1, 5, 9, 12])]
    first = psycat.score(bank, rows[0])
    table = pd.DataFrame(rows)
    whole = psycat.score(bank, table)
    assert first.identical(whole.isel(examinee=[0]))
    for row, answers in enumerate(rows):
        assert_allclose(whole["posterior"][row], Twin(bank, answers).posterior, atol=1e-11)
        assert_allclose(
            [whole["theta"][row], whole["theta_se"][row]], Twin(bank, answers).eap(), atol=1e-4
        )
    long = table.stack().dropna()
    assert psycat.score(bank, long).identical(whole)
    with pytest.raises(ValueError, match="examinee 0 has more than one answer"):
        psycat.score(bank, pd.concat([long, long.iloc[:1]]))


def test_the_nearest_ideal_score_of_sequential_items():
    q = pd.DataFrame([[1, 0], [0, 1], [0, 1]], pd.MultiIndex.from_tuples([(0, 1), (0, 2), (1, 1)]))
    found = psycat.score(psycat.nonparametric_bank(q), [[2, 1], [1, 0], [0, 1], [2, 0]])
    assert found["map_pattern"].values.tolist() == ["11", "10", "01", "10"]
    assert found["distance"].values.tolist() == [0, 0, 0, 1]


@pytest.mark.compiled
@pytest.mark.parametrize("model", ["2pl", "3pl", "gpcm"])
def test_a_large_bank_needs_no_more_nodes_and_is_as_right(model):
    bank = psycat.random_bank(n_items=3000, model=model, rng=0)
    assert bank.derived(Quadrature).is_coarse
    y, _ = psycat.generate_responses(bank, theta=[-2.5, 0.1, 1, 3], rng=0)
    for n_answers in (20, 150, 400, 3000):
        found = psycat.score(bank, y.iloc[:, :n_answers])
        part = bank.subset(bank.items[:n_answers])
        for row, (theta, se) in enumerate(
            zip(found["theta"].values, found["theta_se"].values, strict=True)
        ):
            wanted = Twin(part, y.iloc[row, :n_answers].to_dict()).eap(
                theta + se * np.linspace(-12, 12, 61)
            )
            assert_allclose([theta, se], wanted, atol=1e-3 * se)
