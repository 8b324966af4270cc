from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import psycat

from . import twins

CHAIN = [("A1", "A2"), ("A2", "A3")]
TRUE = psycat.random_bank(4, 18, rng=3)
Q = TRUE.q
SMALL = psycat.nonparametric_bank([[1, 0], [0, 1], [1, 1], [1, 0]])
SAMPLE = Path(__file__).parent / "samples" / "nonparametric_bank.json"


@pytest.fixture(scope="module")
def earlier():
    table = psycat.generate_responses(TRUE, 24, rng=0)[0].astype(float)
    return table.mask(np.random.default_rng(0).random(table.shape) < 0.1)


@pytest.fixture(params=[None, CHAIN], ids=["free", "chain"])
def hierarchy(request):
    return request.param


@pytest.fixture(params=["dina", "dino", "weighted"])
def case(request, hierarchy, earlier):
    if request.param == "weighted":
        bank = psycat.nonparametric_bank(Q, earlier, hierarchy=hierarchy)
    else:
        bank = psycat.nonparametric_bank(Q, model=request.param, hierarchy=hierarchy)
    return bank, twins.ideal_responses(bank, request.param)


@pytest.mark.parametrize("n", [1, 9])
def test_the_classification_is_the_nearest_pattern(case, n):
    (bank, ideal), alpha = case, case[0].diagnosis.patterns.alpha
    table = twins.random_answers(bank, n, 5, np.random.default_rng(n))
    scores = psycat.score(bank, table)
    assert not {"mastery", "map_probability", "posterior"} & set(scores)
    for number, row in enumerate(table):
        found, distance = scores.isel(examinee=number), twins.distances(ideal, row)
        tied = alpha[distance == distance.min()]
        assert found.map_pattern == bank.patterns[distance.argmin()]
        assert found.alpha.values.tolist() == tied[0].tolist()
        assert found.undecided.values.tolist() == (np.ptp(tied, axis=0) > 0).tolist()
        assert found.n_modes == len(tied)
        first, second = np.sort(distance)[:2]
        np.testing.assert_allclose(
            [found.distance, found.margin], [first, second - first], atol=1e-9
        )


@pytest.mark.parametrize("n", [1, 9])
def test_the_index_separates_the_two_nearest_patterns(case, n):
    bank, ideal = case
    table = twins.random_answers(bank, n, 11, np.random.default_rng(n))
    wanted = [twins.separation(ideal, row) for row in table]
    np.testing.assert_allclose(psycat.information(bank, table), wanted, atol=1e-9)


@pytest.mark.parametrize("model", ["dina", "dino"])
def test_where_no_item_separates_them_the_next_rival_counts(model, hierarchy):
    bank = psycat.nonparametric_bank(Q, model=model, hierarchy=hierarchy)
    ideal, fell_back = twins.ideal_responses(bank, model), 0
    table = twins.random_answers(bank, 30, 15, np.random.default_rng(0))
    for row, item in zip(table, psycat.select(bank, table), strict=True):
        distance = twins.distances(ideal, row)
        differs = ideal != ideal[:, [distance.argmin()]]
        reach = np.where(differs, distance, np.inf).min(axis=1)
        assert reach[bank.position(item)] == reach[np.isnan(row)].min()
        fell_back += not twins.separation(ideal, row)[np.isnan(row)].any()
    assert fell_back > 3


@pytest.mark.parametrize("model", ["dina", "dino"])
def test_nps_opens_with_one_item_for_each_attribute(model):
    widest_first = Q.iloc[np.argsort(-Q.sum(axis=1).to_numpy(), kind="stable")]
    bank = psycat.nonparametric_bank(widest_first, model=model)
    answers, alpha = psycat.generate_responses(getattr(psycat.ItemBank, model)(Q, 0, 0), 20, rng=0)
    run = psycat.simulate(bank, responses=answers, alpha=alpha, length=4)
    assert psycat.evaluate(run)["pmr"] == 1
    assert (run.n_modes == 1).all()
    rows = bank.q.to_numpy()[run.administered]
    assert (rows[:, range(4), range(4)] == 1).all()
    assert not np.triu(rows, 1).any()
    assert np.tril(rows, -1).any()


def test_the_opening_copes_with_a_q_matrix_without_single_items():
    bank = psycat.nonparametric_bank([[1, 1, 1], [0, 1, 1], [1, 1, 0]])
    assert psycat.select(bank) == 2
    assert psycat.select(bank, {2: 0}) == 1


def test_the_opening_takes_prerequisites_first():
    bank = psycat.nonparametric_bank([[1, 0], [0, 1]], hierarchy=[("A2", "A1")])
    assert psycat.select(bank) == 1


@pytest.mark.parametrize("model", ["dina", "dino"])
def test_the_weights_are_the_groups_mean_answers(model, hierarchy, earlier):
    bank = psycat.nonparametric_bank(Q, earlier.iloc[:, ::-1], model=model, hierarchy=hierarchy)
    wanted = twins.weighted_ideal_responses(bank, earlier.to_numpy(), model)
    assert ((wanted > 0) & (wanted < 1)).any()
    np.testing.assert_allclose(bank.probabilities(), wanted)


def test_an_unlabelled_q_matrix_takes_the_answers_labels(earlier):
    assert psycat.nonparametric_bank(Q.to_numpy(), earlier) == psycat.nonparametric_bank(Q, earlier)


@pytest.mark.parametrize(
    ("model", "method", "ideal"),
    [("gdina", "nps", "dina"), ("dino", "nps", "dino"), ("gdina", "gnps", "weighted")],
)
def test_on_a_parametric_bank_they_only_choose_the_items(model, method, ideal):
    bank = psycat.random_bank(4, 18, model, rng=3)
    table = twins.random_answers(bank, 3, 11, np.random.default_rng(0))
    wanted = [twins.separation(twins.ideal_responses(bank, ideal), row) for row in table]
    np.testing.assert_allclose(psycat.information(bank, table, method), wanted, atol=1e-9)
    run = psycat.simulate(bank, 3, method, length=5, rng=0)
    assert "mastery" in run
    assert "distance" not in run


def test_a_resumed_test_equals_the_simulated_one(case, tmp_path):
    bank, answers = case[0], psycat.generate_responses(TRUE, 5, rng=1)[0]
    design = {"length": 9, "stop": psycat.DistanceMargin(1), "min_length": 3, "rng": 0}
    run = psycat.simulate(bank, responses=answers, steps=True, **design)
    assert ((run.margin > 1 - 1e-9) | (run.n_answered == 9)).all()
    bank.save(tmp_path / "bank.json")
    loaded = psycat.ItemBank.load(tmp_path / "bank.json")
    for number, row in answers.iterrows():
        test, one = psycat.AdaptiveTest(bank, **design), run.isel(examinee=number)
        while (item := test.next_item()) is not None:
            test.answer(item, row[item])
            test = psycat.AdaptiveTest.from_json(test.to_json(), loaded)
        assert test.answers.index.equals(bank.items[one.administered.values[: int(one.n_answered)]])
        assert (test.report().pattern, test.end_reason) == (one.map_pattern, one.end_reason)


def test_the_report_gives_distances_and_ties():
    test = psycat.AdaptiveTest(SMALL)
    test.answer(test.next_item(), 1)
    report = test.report()
    assert report.mastery is None
    assert "Pattern 10, distance 0, tied with 1 more." in repr(report)
    assert report.to_frame().to_numpy().tolist() == [[True, False], [False, True]]
    test.answer(test.next_item(), 1)
    assert "Pattern 11, distance 0, ahead by 1." in test.report()._repr_html_()


def test_compare_judges_by_the_whole_test(earlier):
    bank = psycat.nonparametric_bank(Q, earlier)
    table = psycat.compare(bank, ["random", "nps", "gnps"], responses=earlier[:4], length=18, rng=0)
    assert table["pmr"].tolist() == [1, 1, 1]


def test_the_stored_sample_still_loads():
    bank = psycat.ItemBank.load(SAMPLE)
    assert bank.is_nonparametric
    assert bank.subset(["both"]).is_nonparametric
    assert bank.table("both").tolist() == [0, 0, 0.5, 1]
    assert "guess" not in repr(bank)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: psycat.select(SMALL, method="gini"), "'gini' needs item parameters"),
        (lambda: psycat.select(SMALL, method=lambda state: state.posterior), "item parameters"),
        (lambda: psycat.AdaptiveTest(SMALL, stop=psycat.PosteriorThreshold()), "item parameters"),
        (lambda: psycat.AdaptiveTest(SMALL, length=2, exposure=psycat.Halving()), "item param"),
        (lambda: psycat.simulate(SMALL, 5, length=2), "generating answers needs"),
        (lambda: psycat.calibrate([[1, 0, 1, 1]], SMALL.q, fixed=SMALL), "item parameters"),
        (lambda: psycat.AdaptiveTest(SMALL, "gnps"), "needs some earlier answers"),
        (lambda: psycat.AdaptiveTest(TRUE, stop=psycat.DistanceMargin()), "nonparametric_bank"),
        (lambda: psycat.select(psycat.ItemBank.irt(b=[0, 1]), method="nps"), "diagnostic model"),
        (lambda: psycat.select(Q, method="nps"), "nonparametric_bank"),
        (lambda: psycat.nonparametric_bank(Q, model="rrum"), "unknown model"),
        (lambda: psycat.nonparametric_bank(Q, pd.DataFrame({"I1": [np.nan]})), "no answer"),
        (lambda: psycat.nonparametric_bank(Q, pd.DataFrame({"I99": [1]})), "unknown item"),
    ],
)
def test_what_needs_probabilities_or_other_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.compiled
def test_many_attributes():
    bank = psycat.nonparametric_bank(psycat.random_bank(14, 60, rng=0).q)
    table = twins.random_answers(bank, 3, 50, np.random.default_rng(0))
    wanted = [twins.separation(twins.ideal_responses(bank, "dina"), row) for row in table]
    np.testing.assert_allclose(psycat.information(bank, table), wanted, atol=1e-9)
