import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from psycat import peer


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(2, 30), st.data(), st.booleans())
def test_reviews_are_balanced(n, data, by_skill):
    k = data.draw(st.integers(1, n - 1))
    students = [f"s{i}" for i in range(n)]
    mastery = pd.Series(np.arange(n) % 4, students) if by_skill else None
    plan = peer.assign_reviews(students, k, mastery=mastery, rng=n)
    assert not plan.duplicated().any()
    assert (plan["grader"] != plan["gradee"]).all()
    for role in plan:
        assert plan[role].value_counts().to_dict() == dict.fromkeys(students, k)


def test_no_two_students_grade_each_other():
    for seed in range(20):
        pairs = set(peer.assign_reviews(7, 3, rng=seed).itertuples(index=False, name=None))
        assert not any((b, a) in pairs for a, b in pairs)


def test_each_submission_gets_a_grader_from_each_band():
    plan = peer.assign_reviews(30, 3, mastery=pd.Series(np.arange(30)), rng=0)
    assert ((plan["grader"] // 10).groupby(plan["gradee"]).nunique() == 3).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: peer.assign_reviews(3, 3), "from 1 to 2"),
        (lambda: peer.assign_reviews(["a"]), "at least 2"),
        (lambda: peer.assign_reviews([7, "7", 8], 1), "more than once"),
        (lambda: peer.assign_reviews(["a", None], 1), "has no id"),
        (lambda: peer.assign_reviews(3, 1, mastery={0: 1, 1: 0}), "no mastery for 2"),
        (lambda: peer.simulate_class(10**9), "n must be"),
        (lambda: peer.simulate_class(4, mastery=[0, 1]), "4 values"),
        (lambda: peer.suggest(pd.DataFrame()), "that psycat.peer.grade returns"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_simulated_grades_follow_the_truth():
    options = {"scale": (-99, 99), "mean": 0, "spread": 2, "bias": 1, "noise": 1}
    reviews, truth = peer.simulate_class(3000, shift=3, mastery_ratio=4, rng=0, **options)
    of, by = reviews["gradee"], reviews["grader"]
    error = reviews["score"] - truth["score"].values[of] - truth["bias"].values[by] - 3
    standard = error * np.sqrt(truth["reliability"].values[by])
    assert (standard.mean(), standard.std()) == pytest.approx((0, 1), abs=0.03)
    slope = np.polyfit(truth["mastery"], np.log(truth["reliability"]), 1)[0]
    assert slope == pytest.approx(np.log(16), abs=0.1)
    assert set(peer.simulate_class(step=2.5, rng=0)[0]["score"]) <= {0, 2.5, 5, 7.5, 10}


def test_evaluate_leaves_out_what_the_model_was_told():
    reviews = pd.DataFrame({"grader": 9, "gradee": [1, 2, 3], "score": [4, 6, 8], "task": "x"})
    result = peer.grade(reviews, {1: 5}, model="mean", scale=(4, 9))
    expected = {"rmse": 5**0.5, "max_error": 3, "mean_error": 1, "coverage": np.nan, "n": 2}
    assert peer.evaluate(result, {1: 5, "2": 3, 3: 9}).to_dict() == pytest.approx(
        expected, nan_ok=True
    )
    teacher = {(2, "x"): 3, (3, "x"): 9, (3, "y"): 0}
    assert peer.evaluate(result, teacher).to_dict() == pytest.approx(expected, nan_ok=True)
    with pytest.raises(ValueError, match="nothing to compare"):
        peer.evaluate(result, {1: 5})
    with pytest.raises(ValueError, match="name assignments"):
        peer.evaluate(result.drop_vars("assignment"), teacher)


def test_every_submission_has_the_same_chance_of_a_check():
    reviews = peer.simulate_class(12, 4, step=1, rng=0)[0]
    reviews = reviews.drop(reviews.index[reviews["gradee"] == 3][1:])
    result, rng = peer.grade(reviews, {0: 5}, model="mean"), np.random.default_rng(0)
    assert sorted(peer.suggest(result, 99).index) == list(range(1, 12))
    samples = np.array([peer.suggest(result, 3, rng=rng).index for _ in range(150)])
    assert stats.chisquare(np.bincount(samples.ravel())[1:]).pvalue > 0.01
    scores = np.sort(result["score"].values[samples], axis=1)
    ordered = np.sort(result["score"].values[1:])
    assert (scores[:, 0] <= ordered[3]).all()
    assert (scores[:, 2] >= ordered[7]).all()
    assert peer.suggest(result, rng=1).equals(peer.suggest(result, rng=1))


def test_checks_go_first_to_the_assignments_that_lack_them():
    reviews = peer.simulate_class(10, n_assignments=3, rng=0)[0]
    result = peer.grade(reviews, {(g, 1): 5 for g in range(3)}, model="mean")
    counts = peer.suggest(result, 9, rng=0).index.get_level_values("assignment").value_counts()
    assert counts.to_dict() == {0: 4, 1: 1, 2: 4}
