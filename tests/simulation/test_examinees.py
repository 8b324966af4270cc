import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import psycat
from psycat.simulation import examinees

from .own_models import Counting, Ogive

N = 20_000
DINA = psycat.random_bank(3, 14, "dina", rng=0)
RASCH = psycat.ItemBank.irt(b=np.zeros(4))


def assert_follows(answers, expected):
    """`expected` is the probability of each (item, score)."""
    found = [(answers[item] == score).mean() for item, score in expected.index]
    assert_allclose(found, expected, atol=2.2 / np.sqrt(N))
    assert np.abs(answers.corr().fillna(0) - np.eye(answers.shape[1])).max(axis=None) < 0.035


@pytest.mark.compiled
def test_scores_follow_every_model_of_ability():
    models = ["3pl", "4pl", "grm", "gpcm", "pcm", "nominal"]
    built_in = psycat.random_bank(n_items=30, model=models, n_categories=[2, 3, 6], rng=0)
    own = psycat.ItemBank.from_parameters(
        Ogive(), {"a": 1, "b": [0, 1], "floor": 0.1}, items=["x", "y"]
    )
    bank = psycat.ItemBank.concat([own, built_in])
    assert len(set(bank.models)) == 7
    assert_follows(psycat.generate_responses(bank, N, theta=0.4, rng=0)[0], bank.curves(0.4)[0.4])
    extremes = psycat.generate_responses(built_in, theta=[-1e4, 1e4], rng=0)[0]
    ordinal = ~built_in.models.isin(["3pl", "4pl"]).to_numpy()
    assert (extremes.to_numpy() == [[0], [1]] * (built_in.n_categories - 1))[:, ordinal].all()


@pytest.mark.compiled
@pytest.mark.parametrize(
    "options", [{"n_categories": [2, 3, 4]}, {"model": Counting(), "n_categories": 3}]
)
def test_scores_follow_sequential_levelled_and_own_items(options):
    bank = psycat.random_bank(3, 14, levels=3, rng=0, **options)
    answers, alpha = psycat.generate_responses(bank, N, alpha="120", rng=0)
    assert alpha.drop_duplicates().to_numpy().tolist() == [[1, 2, 0]]
    assert_follows(answers, bank.probabilities()["120"])


def test_answers_are_written_in_the_bank_s_categories():
    bank = psycat.ItemBank.grm(2.0, [[-1, 1]] * 3).with_categories({0: [3, 2, 1], 1: list("abc")})
    answers, _ = psycat.generate_responses(bank, theta=[-20, 20], rng=0)
    assert answers.to_numpy().tolist() == [[3, "a", 0], [1, "c", 2]]


@pytest.mark.parametrize("alpha", ["110", [1, 1, 0], {"A3": 0, "A1": 1, "A2": 1}])
def test_one_pattern_serves_everybody(alpha):
    run = psycat.simulate(DINA, 4, alpha=alpha, length=2, rng=0)
    assert run["true_alpha"].values.tolist() == [[1, 1, 0]] * 4
    assert psycat.simulate(DINA, alpha=alpha, length=2).sizes["examinee"] == 1


def test_a_population_may_be_a_distribution_or_a_function():
    _, theta = psycat.generate_responses(RASCH, 2000, population=stats.uniform(2, 1), rng=0)
    assert (theta.min(), theta.max()) == pytest.approx((2, 3), abs=0.01)

    def masters(bank, n, rng):
        return pd.DataFrame({"A3": 1, "A2": 0, "A1": rng.random(n) < 2}, range(5, 5 + n))

    def both(bank, n, rng):
        return {"alpha": ["011"] * n, "theta": rng.normal(9, 0.1, n)}

    _, alpha = psycat.generate_responses(DINA, 3, population=masters, rng=0)
    assert alpha.to_numpy().tolist() == [[1, 0, 1]] * 3
    run = psycat.simulate(DINA.with_irt(b=0), 3, population=both, length=1, rng=0)
    assert (run["true_theta"] > 8).all()
    with pytest.raises(ValueError, match="from the population <lambda>: theta must have 3"):
        psycat.generate_responses(RASCH, 3, population=lambda bank, n, rng: [0.0])
    with pytest.raises(ValueError, match="draws attribute patterns"):
        psycat.generate_responses(RASCH, 3, population="ho")


def test_respond_can_leave_the_answers_as_they_are():
    plain, _ = psycat.generate_responses(DINA, 30, rng=0)
    for respond in (
        lambda attempt: attempt.score,
        lambda attempt: attempt.score_at(alpha=attempt.alpha),
    ):
        assert psycat.generate_responses(DINA, 30, respond=respond, rng=0)[0].equals(plain)


def test_a_testlet_makes_its_items_depend_on_each_other(monkeypatch):
    def testlets(attempt):
        return attempt.score_at(
            theta=attempt.theta + 2 * attempt.normal("testlet", attempt.item // 2)
        )

    answers, _ = psycat.generate_responses(RASCH, 2000, theta=0, respond=testlets, rng=0)
    assert_allclose(answers.corr()[0], [1, 0.39, 0, 0], atol=0.06)
    monkeypatch.setattr(examinees, "_ANSWERS_AT_ONCE", 3000)
    assert psycat.generate_responses(RASCH, 2000, theta=0, respond=testlets, rng=0)[0].equals(
        answers
    )


@pytest.mark.parametrize(
    ("respond", "message"),
    [
        (lambda attempt: 1, "a score for each of the 3"),
        (lambda attempt: attempt.score + 2, "for item 0, whose scores are 0 to 1"),
        (lambda attempt: attempt.score * np.nan, "returned nan"),
        (lambda attempt: attempt.alpha, "no patterns"),
        ("fast", "respond must be a function"),
    ],
)
def test_a_faulty_respond_is_named(respond, message):
    with pytest.raises(ValueError, match=message):
        psycat.generate_responses(RASCH, 3, respond=respond)


def test_too_many_answers_are_refused():
    with pytest.raises(ValueError, match="past the limit"):
        psycat.generate_responses(psycat.ItemBank.irt(b=np.zeros(50_000)), 100_000, theta=0)


def test_respond_sees_each_test_as_it_goes_whatever_the_blocks(monkeypatch):
    def tiring(attempt):
        assert (attempt.given.shape, attempt.length) == ((len(attempt.item), attempt.step), 6)
        assert (attempt.alpha == alpha[attempt.examinee]).all()
        gave_up = (attempt.answers == 0).any(axis=1) & (attempt.uniform("frail") < 0.9)
        return np.where(gave_up, 0, attempt.score)

    def run(**options):
        stop = psycat.PosteriorThreshold(0.8)
        return psycat.simulate(DINA, 70, length=6, stop=stop, rng=0, **options)

    alpha = run()["true_alpha"].values
    whole = run(respond=tiring, n_jobs=1)
    scores = whole["correct"].values
    assert ((scores[:, :-1] == 0) & (scores[:, 1:] == 1)).any(axis=1).mean() < 0.15
    assert whole["n_answered"].to_series().nunique() > 1
    monkeypatch.setattr("psycat.scoring.packing.BLOCK_NUMBERS", 1)
    assert run(respond=tiring, n_jobs=2).identical(whole)
    same = run(respond=lambda attempt: attempt.score)
    assert same.identical(run().drop_vars("chosen_probability"))


def test_a_true_bank_answers_and_the_other_tests():
    hopeful = psycat.ItemBank.dina(DINA.q, guess=0.01, slip=0.3)
    answers, alpha = psycat.generate_responses(DINA, 20, rng=0)
    reordered = DINA.subset(DINA.items[::-1])
    for bank in (hopeful, psycat.nonparametric_bank(DINA.q), psycat.ItemBank.irt(b=DINA.guess)):
        run = psycat.simulate(bank, 20, true_bank=reordered, length=5, rng=0)
        replay = psycat.simulate(bank, responses=answers, length=5, rng=0)
        assert all(run[name].equals(replay[name]) for name in replay)
        assert (run["true_alpha"] == alpha.to_numpy()).all()
        assert ("expected_pmr" in psycat.evaluate(run)) == bank.has_diagnosis


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"true_bank": DINA.drop("I3")}, "unknown item 'I3'"),
        (
            {"true_bank": psycat.random_bank(3, 14, n_categories=3)},
            r"scores \(0, 1, 2\) in the true",
        ),
        ({"true_bank": DINA.with_categories([1, 0])}, r"scores \(1, 0\)"),
        ({"true_bank": psycat.random_bank(2, 14)}, "the test's attributes"),
        ({"true_bank": DINA.drop([]), "responses": np.ones((2, 14))}, "cannot go with responses"),
        ({"respond": len, "responses": np.ones((2, 14))}, "cannot go with responses"),
    ],
)
def test_a_truth_that_does_not_fit_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        psycat.simulate(DINA, 2, length=2, **options)
