"""Several groups, linked booklets, populations, and answers that are listed one by one."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import psycat
from psycat.calibration import CalibrationWarning, inputs

from .helpers import (
    SAMPLES,
    Q,
    ability_loglik,
    all_q_vectors,
    calibrate_ml,
    draw,
    loglik,
    make_bank,
)

LOGISTIC = psycat.ItemBank.irt(pd.Series([1, 1.5, 2] * 2, Q.index), np.linspace(-1, 1, 6))
GROUPS = np.repeat(["west", "east"], [700, 500])
both_ways = pytest.mark.parametrize("estimation", ["pooled", "ml"])


@pytest.fixture(scope="module")
def two():
    banks = LOGISTIC.with_prior(theta_mean=0.8, theta_sd=1.3), LOGISTIC
    return pd.concat([draw(banks[0], 700, 1), draw(banks[1], 500, 2)], ignore_index=True)


@pytest.mark.parametrize("irt", ["rasch", "2pl", "3pl"])
def test_the_likelihood_is_the_sum_over_groups_with_their_own_banks(two, irt):
    answers = two.assign(f=two["f"].where(GROUPS == "west"))  # one group never met it
    fit = calibrate_ml(answers, Q, irt=irt, groups=GROUPS, free=["b", "f"], n_starts=1)
    parts = [(answers[group == GROUPS], fit.bank_for(group), group) for group in ("east", "west")]
    assert fit.irt.loglik == pytest.approx(sum(ability_loglik(y, b) for y, b, _ in parts), abs=0.02)
    by_group = [
        loglik(y, b.probabilities(), fit.distribution(g).probabilities(b)) for y, b, g in parts
    ]
    assert fit.loglik == pytest.approx(sum(by_group))
    assert fit.n_parameters == 16 + 2 + 2 * 3
    assert fit.irt.n_parameters == {"rasch": 7 + 3, "2pl": 14 + 2, "3pl": 21 + 2}[irt]
    assert fit.bank.in_use.tolist() == [True, False, True, True, True, False]
    assert fit.bank_for("west").in_use.all()


@both_ways
def test_the_same_answers_get_the_same_score_unless_a_group_is_asked_for(two, estimation, tmp_path):
    psycat.calibrate(two, irt="2pl", groups=GROUPS, estimation=estimation).bank.save(
        tmp_path / "b.json"
    )
    bank = psycat.ItemBank.load(tmp_path / "b.json")
    east, west = bank.for_group("east"), bank.for_group("west")
    assert (east.theta_mean, east.theta_sd) == (0, 1)
    assert (west.theta_mean, west.theta_sd) == pytest.approx((0.8, 1.3), abs=0.2)
    assert bank.theta_mean == pytest.approx(7 / 12 * west.theta_mean)
    thetas = [psycat.score(each, two[:1])["theta"].item() for each in (east, bank, west)]
    assert thetas == sorted(set(thetas))


def test_the_choice_of_reference_only_moves_the_scale(two):
    first = calibrate_ml(two, irt="2pl", groups=GROUPS)
    second = calibrate_ml(two, irt="2pl", groups=pd.Categorical(GROUPS, ["west", "east"]))
    west = first.bank.for_group("west")
    assert second.loglik == pytest.approx(first.loglik, abs=1e-3)
    np.testing.assert_allclose(
        west.theta_mean + west.theta_sd * second.bank.b, first.bank.b, atol=2e-3
    )


@pytest.mark.parametrize("options", [{"q": Q, "model": "llm", "n_starts": 1}, {"irt": "2pl"}])
def test_a_refit_reaches_the_fit_from_scratch(two, options):
    shared, freed = (calibrate_ml(two, groups=GROUPS, free=free, **options) for free in ([], ["e"]))
    there = shared._view.refit(Q.index == "e")
    assert there.estimate.loglik == pytest.approx(freed.loglik, abs=2e-3)
    assert there.refit(np.zeros(6, bool)).estimate.loglik == pytest.approx(shared.loglik, abs=2e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": ["few"] * 9 + [*GROUPS[9:]]}, "group 'few' has fewer than 10 examinees"),
        ({"weights": GROUPS == "west"}, "group 'east' has fewer than 10"),
        ({"groups": [None, *GROUPS[1:]]}, "examinee 0 has no group"),
        ({"groups": GROUPS[1:]}, "each of the 1,200 examinees"),
        ({"free": True}, "nothing links group 'west' to group 'east'"),
        ({"free": ["z"]}, "free names the item 'z'"),
        ({"free": ["a"], "fixed": LOGISTIC.subset("ab")}, "free names the item 'a'"),
        ({"free": ["a"], "groups": None}, "free has no effect without groups"),
        ({"free": ["a"], "groups": np.ones(1200)}, "free has no effect"),
    ],
)
def test_bad_groups_are_named(two, options, message):
    with pytest.raises(ValueError, match=message):
        psycat.calibrate(two, **{"irt": "2pl", "groups": GROUPS} | options)


@both_ways
def test_linked_booklets_of_unequal_groups(estimation):
    answers = pd.read_csv(SAMPLES / "chain.csv.gz", index_col=0)
    anchors, truth = (
        psycat.read_bank(SAMPLES / f"chain_{name}.csv") for name in ("anchors", "truth")
    )
    booklets = answers.notna().to_numpy().argmax(axis=1)
    fit = psycat.calibrate(answers, fixed=anchors, groups=booklets, estimation=estimation)
    errors = fit.bank.b - truth.b
    assert errors.groupby(answers.notna().to_numpy().argmax(axis=0)).mean().abs().max() < 0.3
    assert (fit.bank.theta_mean, fit.bank.theta_sd) == (0, 1)
    with pytest.warns(CalibrationWarning, match="booklets given to unequal groups.*routed"):
        psycat.calibrate(answers, fixed=anchors, estimation=estimation)


def test_booklets_handed_out_at_random_raise_no_message():
    bank = psycat.ItemBank.irt(1.5, np.linspace(-2, 2, 12))
    for seed in range(10):
        answers, booklet = draw(bank, 300, seed), np.arange(300)[:, None] % 3
        assert not psycat.calibrate(answers.mask(np.arange(12) // 4 == booklet), irt="rasch").notes


def test_forms_with_nothing_in_common():
    answers = pd.read_csv(SAMPLES / "unlinked.csv.gz", index_col=0)
    with pytest.warns(CalibrationWarning, match="nothing links item 'B0'.* to item 'A0'"):
        psycat.calibrate(answers, irt="rasch")
    with pytest.raises(ValueError, match="nothing links group True to group False"):
        psycat.calibrate(answers, irt="rasch", groups=answers["A0"].isna())


@pytest.mark.parametrize(
    ("population", "count"),
    [
        (psycat.Saturated(), 7),
        (psycat.Independent(), 3),
        (psycat.HigherOrder(), 6),
        (psycat.HigherOrder(slopes=1.5), 3),
        (psycat.HigherOrder(1.5, [-0.5, 0, 0.5]), 0),
        (psycat.MultivariateNormal(0.4), 0),
    ],
)
def test_a_population_is_fitted_and_then_sampled(population, count):
    truth = make_bank("dina", all_q_vectors(3, 12))
    source = psycat.HigherOrder(1.5, [-0.5, 0, 0.5])
    answers = psycat.generate_responses(truth, 1000, population=source, rng=0)[0]
    fit = calibrate_ml(answers, truth.q, model="dina", distribution=population)
    assert fit.n_parameters == 24 + count
    assert fit.loglik == pytest.approx(loglik(answers, fit.bank.probabilities(), fit.prior))
    assert fit.population()["se"].max() < 1
    fitted = fit.distribution()
    np.testing.assert_allclose(fitted.probabilities(fit.bank), fit.prior, atol=1e-6)
    drawn = np.bincount(fitted.draw(fit.bank, 20_000, np.random.default_rng(0))) / 20_000
    np.testing.assert_allclose(drawn, fit.prior, atol=0.012)


@pytest.mark.parametrize("n_attributes", [4, 8])
def test_higher_order_em_is_quick_on_independent_attributes(n_attributes):
    bank = make_bank("dina", np.tile(np.eye(n_attributes, dtype=int), (4, 1)))
    answers = draw(bank, 2000)
    fit = calibrate_ml(answers, bank.q, model="dina", distribution="higher_order")
    assert fit.n_iter < 100
    assert fit.loglik == pytest.approx(loglik(answers, fit.bank.probabilities(), fit.prior))
    np.testing.assert_allclose(fit.distribution().probabilities(bank), fit.prior, atol=1e-3)


@pytest.mark.parametrize(
    "options", [{"irt": "gpcm"}, {"irt": "grm"}, {"q": Q, "sequential": True, "n_starts": 1}]
)
@both_ways
def test_listed_answers_give_the_fit_of_their_matrix(two, options, estimation, monkeypatch):
    rng = np.random.default_rng(0)
    scores = two.assign(a=two["a"] + two["b"] * rng.integers(2, size=1200)).mask(
        rng.random(two.shape) < 0.3
    )
    scores["c"] = np.nan
    options |= {"groups": pd.Series(GROUPS), "weights": pd.Series(rng.integers(3, size=1200))}
    listed = scores.melt(ignore_index=False).set_index("item", append=True)["value"]
    monkeypatch.setattr(inputs, "_SMALL_MATRIX", 0)
    monkeypatch.setattr(inputs, "_CELLS_AN_ANSWER", 0)
    with pytest.warns(CalibrationWarning, match="'c', which nobody answered"):
        dense, sparse = (
            psycat.calibrate(y, estimation=estimation, **options) for y in (scores, listed)
        )
    assert not isinstance(sparse._examinees.answers, np.ndarray)
    assert sparse.loglik == pytest.approx(dense.loglik, abs=1e-3)
    np.testing.assert_allclose(
        sparse.standard_errors()["estimate"], dense.standard_errors()["estimate"], atol=5e-3
    )


@pytest.mark.compiled
def test_listed_answers_never_become_a_matrix():
    rng, n, n_items = np.random.default_rng(0), 20_000, 5000
    items = (
        rng.integers(n_items, size=(n, 1)) + rng.integers(1, 900, (n, 5)).cumsum(axis=1)
    ) % n_items
    right = rng.logistic(size=items.shape) < 1.5 * rng.normal(size=(n, 1))
    index = pd.MultiIndex.from_arrays([np.arange(n).repeat(5), items.ravel()])
    tracemalloc.start()
    with pytest.warns(CalibrationWarning, match="cannot be estimated"):
        psycat.calibrate(pd.Series(1.0 * right.ravel(), index), irt="rasch", tol=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * n_items / 2


@pytest.mark.parametrize("estimation", ["pooled", "ml"])
def test_a_saved_bank_remembers_the_doubts_of_its_calibration(estimation, tmp_path):
    answers = pd.read_csv(SAMPLES / "unlinked.csv.gz", index_col=0)
    with pytest.warns(CalibrationWarning):
        fit = psycat.calibrate(answers, irt="rasch", estimation=estimation, max_iter=2)
    fit.bank.save(tmp_path / "bank.json")
    bank = psycat.ItemBank.load(tmp_path / "bank.json")
    unlinked, unfinished = bank.notes
    assert "nothing links item 'B0'" in unlinked
    assert "did not converge" in unfinished
    assert f"Note: {unfinished}" in repr(bank)
    assert unfinished in bank._repr_html_()
    cleared = bank.replace(notes=())
    assert cleared.fingerprint == bank.fingerprint
    assert "Note" not in repr(cleared)
    joined = psycat.ItemBank.concat([cleared.subset(["A0"]), bank.drop("A0")])
    assert joined.notes == cleared.with_irt(bank).notes == bank.notes
    later = psycat.calibrate(answers.filter(like="A").dropna(), fixed=bank.drop("A0"))
    assert later.bank.notes == bank.notes
