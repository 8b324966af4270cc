"""Mastery in one classroom."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from benchmarks.mastery import WORLDS, simulate_class
from psycat import kt
from psycat.kt.cells import Cells
from psycat.kt.multilevel_fit import VALUE, Likelihood, distributions
from psycat.kt.multilevel_kernels import LEVELS

from .conftest import small_log, trained


@pytest.fixture(scope="module")
def small_class():
    return kt.read_log(Path(__file__).parent / "samples" / "small_class.csv")


def plain_loglik(likelihood, vector):
    """The likelihood by dense matrices, one student and cell at a time."""
    (ability, level, steps), _ = distributions(vector)
    apart = abs(np.subtract.outer(*[np.arange(len(LEVELS))] * 2))
    step = np.append(steps, 0)[np.minimum(apart, len(steps))]
    cells, joint = likelihood.cells, {}
    for cell, student in enumerate(cells.student):
        table = level
        for entry in range(*cells.starts[cell : cell + 2]):
            offset = vector[3] + vector[4] * np.log(1 + cells.tries[entry] / 4)
            offset += vector[likelihood.skills][cells.skill[cell]]
            offset += vector[likelihood.items][likelihood.item[entry]]
            p = expit((LEVELS + offset) * (2 * cells.correct[entry] - 1))
            table = (table * p ** likelihood.share[entry]) @ step
        joint[student] = joint.get(student, ability) * table.sum(axis=1)
    return sum(np.log(each.sum()) for each in joint.values())


def test_the_kernel_gives_the_plain_likelihood_and_its_gradient():
    model = trained("MultilevelKT")
    events = model._encode(small_log(n=3))[0]
    likelihood = model._likelihood(events, Cells(events))
    vector = model._table()[:, VALUE] + np.random.default_rng(0).normal(0, 0.3, likelihood.size)
    vector[2] = np.log(0.3)
    value, gradient = likelihood(vector)
    assert value == pytest.approx(plain_loglik(likelihood, vector), rel=1e-10)
    free = np.arange(len(vector)) != likelihood.items.start
    nudged = [plain_loglik(likelihood, vector + 1e-6 * e) for e in np.eye(len(vector))[free]]
    assert_allclose(gradient[free], (np.array(nudged) - value) / 1e-6, atol=1e-4)


def test_more_right_answers_give_more_mastery_in_a_small_class(small_class):
    table = kt.mastery_table(small_class).xs("sub", level="skill")
    assert table.loc["D", "mastery"] < 0.5 < table.loc["A", "mastery"]
    assert table.loc[["D", "A"], "n_right"].tolist() == [1, 4]


@pytest.mark.compiled
@pytest.mark.parametrize("seed", range(3))
def test_a_pupils_own_answers_count_against_the_pattern_of_the_class(seed):
    log, _ = simulate_class(25, np.random.default_rng(seed), timed=True)
    first = log["skill"] == 0
    log.loc[log["student"] == 0, "correct"] = 1 * ~first
    log.loc[log["student"] == 1, "correct"] = 1 * first
    mastery = kt.mastery_table(log)["mastery"]
    assert mastery[0, 0] < 0.4
    assert mastery[1, 0] > 0.6


@pytest.mark.compiled
def test_a_right_answer_never_lowers_mastery_when_the_class_is_fitted_again(small_class):
    before = kt.mastery_table(small_class)["mastery"]
    for row in small_class.query("correct == 0").itertuples():
        changed = small_class.assign(correct=small_class["correct"] | (small_class.index == row[0]))
        cell = row.student, row.skill
        assert kt.mastery_table(changed)["mastery"][cell] > before[cell]


@pytest.mark.compiled
@pytest.mark.parametrize("name", ["MultilevelKT", "BKT"])
def test_a_right_answer_lowers_no_skill_under_a_fitted_model(name):
    model, log = trained(name), kt.random_log(1, 60, n_skills=3, n_items=6, rng=3)
    log.loc[::5, "skill"] = "S1~~S3"
    wrong = log.index[log["correct"] == 0]
    twins = [log.assign(student=k, correct=log["correct"] | (log.index == k)) for k in wrong]
    after = kt.class_mastery(model, pd.concat(twins))["mastery"].to_numpy()
    assert (after >= kt.class_mastery(model, log)["mastery"].to_numpy() - 1e-12).all()


@pytest.mark.compiled
@pytest.mark.parametrize(
    ("world", "n", "ratio"),
    [
        ("general ability, timed", 10, 0.8),
        ("skill levels differ", 10, 1),
        ("levels and learning differ", 30, 1),
        ("0.15 or 0.85", 25, 1),
    ],
)
def test_mastery_beats_the_share_right_and_its_intervals_cover(world, n, ratio):
    rng = np.random.default_rng(0)
    classes = [simulate_class(n, rng, **WORLDS[world]) for _ in range(250 // n)]
    table = pd.concat([kt.mastery_table(log).assign(truth=truth) for log, truth in classes])
    errors = table.eval("mastery - truth"), table.eval("n_right / n_answered - truth")
    assert np.linalg.norm(errors[0]) < ratio * np.linalg.norm(errors[1])
    assert 0.84 < table.eval("lower <= truth <= upper").mean() < 0.97


@pytest.mark.compiled
def test_recent_answers_count_most():
    log = kt.random_log(10, 30, n_skills=2, n_items=2, rng=0)[["student", "skill", "correct"]]
    rising = pd.DataFrame({"student": 0, "skill": "S1", "correct": [0] * 10 + [1] * 10})
    falling = rising.assign(student=-1, correct=1 - rising["correct"])
    mastery = kt.mastery_table(pd.concat([log, rising, falling]))["mastery"]
    assert mastery[0, "S1"] > 0.65 > 0.4 > mastery[-1, "S1"]


@pytest.mark.compiled
def test_coin_flips_end_near_the_least_spreads_in_few_passes(monkeypatch):
    passes, smooth = [], Likelihood.smooth
    monkeypatch.setattr(Likelihood, "smooth", lambda *given: passes.append(1) or smooth(*given))
    rng = np.random.default_rng(0)
    log = pd.DataFrame(
        {"student": np.arange(20_000) // 20, "correct": rng.integers(2, size=20_000)}
    )
    model = kt.MultilevelKT().fit(log.assign(skill=rng.integers(900, size=5000).repeat(4)))
    assert (model.parameters[["gain", "ability_sd", "step_sd", "skill_sd"]].abs() < 0.2).all()
    assert len(passes) < 25


@pytest.mark.parametrize("name", ["MultilevelKT", "BKT"])
def test_the_order_and_the_names_of_students_and_skills_change_nothing(name):
    log = small_log()
    names = {"S1": "z", "S2": "y", "S3": "x", "S1~~S3": "z~~x"}
    other = log.assign(student=-log["student"], skill=log["skill"].map(names))
    other = other.sample(frac=1, random_state=0)
    first, second = (getattr(kt, name)().fit(each).predict(each) for each in (log, other))
    assert_allclose(first, second.sort_index(), atol=1e-6)


@pytest.mark.parametrize(
    "rows",
    [
        {"student": "a", "skill": "s", "correct": [1]},
        {"student": "a", "item": list("xyz"), "correct": 0},
        {"student": list("abab"), "skill": ["s", None, "t", "s"], "correct": [1, 1, None, 1]},
    ],
)
def test_the_smallest_logs_work(rows):
    table = kt.mastery_table(pd.DataFrame(rows))
    assert table.eval("0 < lower < mastery < upper < 1").all()
    assert ((table["mastery"] > 0.5) == (table["n_right"] > 0)).all()
    assert (table["upper"] - table["lower"] > 0.3).all()


def test_a_live_student_has_the_intervals_of_the_table(log):
    model = trained("MultilevelKT")
    expected = kt.mastery_table(log, model, level=0.8).loc[2, ["mastery", "lower", "upper"]]
    assert_allclose(model.start(log, 2).mastery_interval(0.8), expected)
    assert model.start().mastery_interval().empty
