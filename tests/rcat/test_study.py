import numpy as np
import pandas as pd
import pytest

import psycat
from psycat import rcat

torch = pytest.importorskip("torch")

QUICK = {"max_iter": 1, "updates": 2, "batch_size": 4}
COLUMNS = ["weak_point_accuracy", "coupling", "difficulty_structure", "seconds", "abnormal_rate"]


def test_compare_gives_the_table_and_depends_on_rng_alone(data):
    before = torch.get_rng_state()
    table = rcat.compare(*data, rng=0, repeats=1, **QUICK)
    assert list(table.index) == ["real", "random", "maat", "rcat", "gini", "random_constrained"]
    assert list(table.columns) == COLUMNS
    assert np.isfinite(table).all(axis=None)
    for rng in (0, 1):
        again = rcat.compare(*data, methods="rcat", rng=rng, repeats=1, **QUICK)
        assert again.equals(table.loc[["rcat"]]) == (rng == 0)
    assert torch.equal(before, torch.get_rng_state())


def test_no_student_is_in_two_parts(study):
    parts = [set(episodes.answers.student) for episodes in study.episodes.values()]
    assert [len(part) for part in parts] == [58, 6, 16]
    assert len(set().union(*parts)) == 80
    assert "116 training, 12 validation, 32 test" in repr(study)


def test_held_out_answers_change_nothing_that_is_trained(data):
    log, items = data
    options = {"rng": 0, "min_discrimination": 0.2, **QUICK}
    first = rcat.Study(log, items, **options)
    held = log["student"].isin(first.episodes["test"].student)
    flipped = log.assign(correct=log["correct"] ^ held)
    assert rcat.train(flipped, items, **options).fingerprint == first.policy.fingerprint
    assert not first.course.offered.all()
    given = first.run().items
    assert first.course.offered[given[given >= 0]].all()


def test_both_models_beat_the_means():
    auc = rcat.Study(*rcat.random_course(300, rng=1), test_size=0.2, max_iter=8, rng=0).auc()
    assert (auc["model"] > auc["baseline"] + 0.03).all()


@pytest.mark.parametrize("method", ["random", "maat", "gini", "random_constrained", "rcat"])
def test_a_method_gives_distinct_items_of_the_chapter_within_the_lengths(study, method):
    run = study.run(method, repeats=2)
    for chapter, items in zip(run.chapter, run.items, strict=True):
        items = items[items >= 0]
        assert 4 <= len(set(items)) == len(items) <= 6
        assert (study.course.chapter[items] == chapter).all()
        if method != "random":
            assert len(items) == 4 or study.course.seconds[items].sum() <= 480


def test_random_lengths_are_even(study):
    lengths = (study.run("random", repeats=40).items >= 0).sum(axis=1)
    assert np.bincount(lengths)[4:] / len(lengths) == pytest.approx([1 / 3] * 3, abs=0.04)


def test_the_gini_baseline_is_psycats_own_selection(study):
    run = study.run("gini", repeats=1)
    for row in range(5):
        slots = np.searchsorted(study.course.chapter_items[run.chapter[row]], run.items[row, :4])
        answers = dict(zip(slots[:3], run.correct[row], strict=False))
        values = psycat.information(study._gini.banks[run.chapter[row]], answers, method="gini")
        assert values[slots[3]] == pytest.approx(values.drop(slots[:3]).max())


def test_policies_are_compared_under_labels(study, policy):
    other = study.train(coupling_weight=0, forecast=False, rng=1)
    table = study.compare({"ours": policy, "same": "RCAT", 0: other}, repeats=1)
    assert table.loc["ours"].equals(table.loc["same"].rename("ours"))
    assert list(study.compare(["real", other], repeats=1).index) == ["real", "policy 1"]


def test_awkward_courses_give_finite_figures(data):
    """All answers right, one difficulty, no history, and a chapter too small for a test."""
    log, items = data
    offered = (items["chapter"] > 1) | items["item"].isin(["Q1", "Q2"])
    items = items.assign(difficulty=1, offered=offered)
    study = rcat.Study(log.assign(correct=1), items, min_history=0, rng=0, **QUICK)
    table = study.compare(repeats=1)
    assert np.isfinite(table).all(axis=None)
    too_small = (study.episodes["test"].chapter == 0).mean()
    assert table.loc["rcat", "abnormal_rate"] == pytest.approx(too_small)
    assert too_small > 0


@pytest.mark.compiled
def test_the_papers_preset_is_the_paper(data, tmp_path):
    log, items = data
    study = rcat.Study(log[log["student"] < 6], items, settings="paper", rng=0, **QUICK)
    policy, simulator = study.policy, study._students.simulator
    assert simulator.vectors.item.weight.shape == (60, 768)
    assert policy._network.hidden.weight.shape == policy._network.item_row.weight.shape[1:] * 2
    assert policy._network.chapter is policy._network.progress is None
    assert np.isfinite(policy.history).all(axis=None)

    # One weight vector on the state, the item and its concepts.
    item, state = torch.tensor([7]), torch.ones(200)
    vector, terms = simulator.vectors(item)[0], simulator.item_terms(item)[0]
    printed = simulator.readout(torch.cat([state, vector[:768], vector[968:1168]]))
    torch.testing.assert_close(state @ terms[:-3] + terms[-3], printed[0])

    # Each method has a portrait of its own, which its policy keeps.
    assert policy._students.simulator is simulator
    assert policy._students.portrait is not study._students.portrait
    policy.save(tmp_path / "paper.npz")
    loaded = rcat.Policy.load(tmp_path / "paper.npz")
    assert np.array_equal(study.run(loaded, repeats=1).mastery, study.run(repeats=1).mastery)
    assert np.isfinite(study.compare("random", repeats=1)).all(axis=None)


def test_a_simulator_of_histories_sees_no_later_answer(data):
    log, items = data
    options = {"simulator_answers": "history", "max_iter": 1, "rng": 0}
    items = items.assign(concept_difficulty=1)
    last = log["time"] >= 60 * 36
    first, second = (
        rcat.Study(each, items, **options)._students.simulator.readout.weight
        for each in (log, log.assign(correct=log["correct"] ^ last))
    )
    assert torch.equal(first, second)


def test_the_default_dtype_of_torch_changes_nothing(data):
    def table():
        options = {"methods": ["maat", "rcat"], "repeats": 1, "rng": 0, **QUICK}
        return pd.concat(rcat.compare(*data, portrait=p, **options) for p in ("logistic", "lstm"))

    expected = table()
    torch.set_default_dtype(torch.float64)
    try:
        pd.testing.assert_frame_equal(table(), expected)
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"update": 5}, "Did you mean 'updates'"),
        ({"settings": "papr"}, "Did you mean 'paper'"),
        ({"settings": rcat.Settings(), "hidden_size": 10**6}, "hidden_size must be"),
        ({"attention": "no"}, "True or False"),
        ({"portrait_size": 8}, "no effect without portrait='lstm'"),
        ({"portrait_refit": True}, "needs forecast=False"),
        ({"portrait": "lstn"}, "Did you mean 'lstm'"),
        ({"discount": 2}, "discount must be"),
        ({"methods": ["mat"]}, "Did you mean 'maat'"),
        ({"device": "abacus"}, "device 'abacus'"),
    ],
)
def test_bad_options_are_refused_before_training(data, options, message):
    with pytest.raises(ValueError, match=message):
        rcat.compare(*data, **options)


def test_misuse_of_a_study_is_refused(data, study):
    log, items = data
    with pytest.raises(ValueError, match="at least 3 students"):
        rcat.Study(log[log["student"] < 3], items)
    with pytest.raises(ValueError, match="give 'portrait_history' to Study"):
        study.train(portrait_history=8)
    with pytest.raises(ValueError, match="another study"):
        study.run(rcat.train(log, items, rng=1, **QUICK))


def test_the_course_of_dbe_kt22(shared):
    folder = shared / "data" / "tracing" / "dbe_kt22"
    items = pd.read_csv(folder / "items.csv.gz").merge(pd.read_csv(folder / "item_kc.csv.gz"))
    with pytest.warns(UserWarning, match="exact repeat"):
        episodes = rcat.make_episodes(folder / "log.csv.gz", items)
    assert repr(episodes.course) == "<Course: 212 items, 93 concepts, 10 chapters>"
    assert set(episodes.course.seconds) == {40, 90, 120}
    assert len(episodes) == 5586
