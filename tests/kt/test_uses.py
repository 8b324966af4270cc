"""Expectimax, the influence graph, and the figures."""

import copy
import io
import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from psycat import kt, plot

from .conftest import BASELINES, NAMES, small_log, small_model, trained


@pytest.fixture
def dkt():
    pytest.importorskip("torch")
    from .test_recurrences import randomised

    return randomised("DKT")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def after(model, steps):
    student = model.start()
    for skill, correct in steps:
        student.update(skill=skill, correct=correct)
    return student


def brute_force(model, steps, first, candidates, depth):
    p, total = after(model, steps).predict(skill=first), 0
    for correct, chance in ((0, 1 - p), (1, p)):
        then = [*steps, (first, correct)]
        if depth == 1:
            total += chance * after(model, then).mastery().mean()
        else:
            total += chance * max(
                brute_force(model, then, skill, candidates, depth - 1) for skill in candidates
            )
    return total


@pytest.mark.parametrize(
    ("depth", "candidates"), [(1, None), (2, None), (3, ["S3", "S1"]), (2, "S2")]
)
def test_expectimax_equals_brute_force(dkt, depth, candidates, monkeypatch):
    monkeypatch.setattr("psycat.kt.planning._BRANCHES", 13)
    steps = [("S1", 0), ("S2", 1)]
    history = pd.DataFrame(steps, columns=["skill", "correct"]).assign(student="a")
    values = dkt.recommend(history, depth=depth, candidates=candidates)
    assert values.is_monotonic_decreasing
    assert len(values) == (3 if candidates is None else np.size(candidates))
    assert_allclose(
        values, [brute_force(dkt, steps, s, values.index, depth) for s in values.index], atol=2e-6
    )
    assert_allclose(dkt.recommend(after(dkt, steps), depth=depth, candidates=candidates), values)


@pytest.mark.parametrize("name", [*NAMES, *BASELINES])
def test_every_model_recommends_as_brute_force_does(name):
    model = small_model(name).fit(small_log().drop(columns="time"))
    steps = [("S1", 0), ("S2", 1)]
    student = after(model, steps)
    before = student.mastery()
    for depth in (1, 2):
        values = model.recommend(student, depth=depth, candidates=["S3", "S1"])
        expected = [brute_force(model, steps, s, values.index, depth) for s in values.index]
        assert_allclose(values, expected, atol=2e-6)
    assert student.mastery().equals(before)


def test_a_timed_model_recommends_for_the_usual_pause(log):
    model = trained("LogisticKT")
    student, values = model.start(log, 1), model.recommend(log, 1)
    p, expected = student.predict(skill="S2"), 0
    for correct, chance in ((0, 1 - p), (1, p)):
        twin = copy.copy(student)
        twin.update(skill="S2", correct=correct, time=student._latest + model.vocabulary.pause)
        expected += chance * twin.mastery().mean()
    assert values["S2"] == pytest.approx(expected, abs=1e-6)
    assert len(model.recommend(student, by="item")) == 6
    with pytest.raises(ValueError, match="lower the depth"):
        model.recommend(student, depth=7)


def test_influence_follows_its_definition(dkt):
    influence = dkt.influence()
    y = pd.DataFrame({i: after(dkt, [(i, 1)]).mastery() for i in influence.index}).T
    assert_allclose(influence, y / y.sum(), atol=1e-6)


def test_pairs_are_added_only_where_the_order_is_fixed(dkt):
    fixed = pd.DataFrame({"student": np.repeat(range(4), 10), "item": list(range(10)) * 4})
    fixed["correct"] = np.random.default_rng(0).integers(2, size=40)
    model, plain = (small_model("DKT", pairs=pairs).fit(fixed) for pairs in (None, 0))
    assert model._windows(model._encode(fixed)[0], None).share == pytest.approx(1 - 2 * 9 / 100)
    assert model.history["train_loss"][1] > 1.2 * plain.history["train_loss"][1]
    assert dkt._windows(dkt._encode(small_log())[0], None).share == 0


def test_items_can_be_the_exercises(monkeypatch):
    model = small_model("DKT", items=True).fit(small_log())
    assert sorted(model.recommend(depth=1).index) == [f"Q{k}" for k in range(1, 7)]
    assert model.influence(by="skill").shape == (3, 3)
    monkeypatch.setattr("psycat.kt.dkt.MAX_EXERCISES", 5)
    with pytest.raises(ValueError, match="6 items, and the limit"):
        model.influence()


def test_bad_searches_are_refused(dkt):
    for options, message in [
        ({"depth": 0}, "depth must be"),
        ({"depth": 12}, "lower the depth"),
        ({"candidates": ["S9"]}, "known skills, not 'S9'"),
        ({"candidates": []}, "an empty list"),
        ({"by": "item"}, r"DKT\(items=True\)"),
        ({"log": trained("LogisticKT").start()}, "another model"),
    ]:
        with pytest.raises(ValueError, match=message):
            dkt.recommend(**options)


def planted(sizes, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(range(len(sizes)), sizes))
    n = len(truth)
    y = 2 + rng.random((n, 1)) + rng.random(n) + 0.3 * (truth[:, None] == truth)
    y += rng.normal(0, 0.03, (n, n))
    labels = [f"${k}^" for k in range(n)]
    return pd.DataFrame(y / y.sum(0), labels, labels), pd.factorize(truth)[0]


@pytest.mark.parametrize("sizes", [(5, 5), (4, 9, 6), (3, 4, 5, 6, 7, 8)])
def test_clusters_find_planted_groups_and_their_number(sizes):
    influence, truth = planted(sizes)
    assert (kt.clusters(influence.iloc[:, ::-1]) == truth).all()
    assert kt.clusters(influence, 2).nunique() == 2


def test_odd_influences():
    assert kt.clusters(pd.DataFrame(np.ones((4, 4)))).tolist() == [0] * 4
    for values, message in [(np.ones((1, 1)), "at least two"), (np.eye(2) * np.nan, "missing")]:
        with pytest.raises(ValueError, match=message):
            kt.clusters(pd.DataFrame(values))


@pytest.mark.compiled
def test_the_concepts_of_synthetic5_are_recovered(shared):
    pytest.importorskip("torch")
    from benchmarks.tracing_accuracy import adjusted_rand

    folder = shared / "data" / "tracing" / "synthetic5"
    groups = kt.clusters(kt.DKT(rng=0).fit(kt.read_log(folder / "train.csv.gz")).influence())
    assert adjusted_rand(groups, np.loadtxt(folder / "items.txt.gz")[:, 2]) >= 0.9


def test_the_heat_map_shows_the_mastery_and_marks_the_answers(log):
    mastery = trained("LogisticKT").mastery(log, 1)
    assert_allclose(plot.mastery_heatmap(mastery).images[0].get_array(), mastery.T)
    ax = plot.mastery_heatmap(mastery, log)
    rows = log.loc[mastery.index]
    marks = rows["skill"].str.count("~~").add(1).groupby(rows["correct"]).sum()
    assert [len(line.get_xdata()) for line in ax.lines] == marks[::-1].tolist()
    assert plot.mastery_heatmap(mastery[:1], log).images[0].get_array().shape[0] < 3
    with pytest.raises(ValueError, match="the one that the mastery came from"):
        plot.mastery_heatmap(mastery, log.iloc[2:])


def test_the_graph_draws_arrows_within_clusters_and_labels_as_text():
    influence, _ = planted((4, 5))
    ax = plot.influence_graph(influence, n=1)
    ax.figure.savefig(io.BytesIO())
    rings = [{tuple(place) for place in line.get_xydata()} for line in ax.lines]
    assert sorted(map(len, rings)) == [4, 5]
    arrows = [set(arrow._posA_posB) for arrow in itertools.chain(ax.artists, ax.patches)]
    assert len(arrows) == 9
    assert all(any(ends <= ring for ring in rings) for ends in arrows)


def test_the_reliability_diagram_shows_the_table():
    table = kt.calibration([0, 1, 1, 1], [0.1, 0.1, 0.9, 1.0])
    assert_allclose(plot.reliability_diagram(table).lines[1].get_xydata(), [[0.1, 0.5], [0.95, 1]])
