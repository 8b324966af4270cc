import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import psycat
from psycat import rcat

pytest.importorskip("torch")

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture
def history(data):
    return data[0].query("student == 1")[:18]


def finish(test, answer=lambda step: step % 2):
    while (item := test.next_item()) is not None:
        test.answer(item, answer(len(test.answers)))
    return test


def test_a_live_test_repeats_the_simulated_one(data, study, policy):
    run = study.run(policy, repeats=1)
    for row in range(8):
        history = data[0][data[0]["student"] == run.student[row]][: 18 * run.chapter[row]]
        test = finish(policy.start(run.chapter[row] + 1, history), run.correct[row].item)
        pd.testing.assert_frame_equal(test.path(), run.path(row))
        assert test.report().mastery.to_numpy() == pytest.approx(run.mastery[row], abs=1e-5)


def test_turns_are_kept(policy, history):
    test = rcat.PolicyTest(policy, "2", history)
    first = test.next_item()
    assert test.next_item() == first
    with pytest.raises(ValueError, match="out of turn"):
        test.answer("Q1", 1)
    test.answer(first, 1)
    with pytest.raises(ValueError, match="already answered"):
        test.answer(first, 0)
    second = test.next_item()
    assert test.undo() == first
    test.answer(first, True)
    assert test.next_item() == second
    test.skip(second)
    assert repr(test) == "PolicyTest(chapter 2, 1 answers, running)"
    assert finish(test).finished
    assert second not in test.answers
    assert test.end_reason in repr(test)


def test_every_way_to_end_has_its_reason(data, history):
    def start(**columns):
        items = data[1].assign(**columns)
        return rcat.train(data[0], items, max_iter=1, updates=0, rng=0).start(2, history)

    assert finish(start(difficulty=1, seconds=50)).end_reason == "maximum length reached"
    assert "time limit" in finish(start(difficulty=1, seconds=120)).end_reason
    test = finish(start(concept="one", difficulty=1))
    assert (test.end_reason, len(test.answers)) == ("the rules allow no item", 4)
    assert "so a concept could be asked again" in str(test.explain())
    test = start()
    while not test.finished:
        test.skip(test.next_item())
    assert (test.end_reason, len(test.skipped)) == ("the chapter has no item left", 20)
    assert test.report().mastery.between(0, 1).all()
    assert test.path().empty


def test_explain_and_report(policy, history):
    test = policy.start(2, history)
    first = test.explain()
    assert (first.item, first.step, first.rank) == (test.next_item(), 1, 1)
    assert "ranks 1 by Q-value" in str(first)
    assert finish(test).explain(first.item).candidates.equals(first.candidates)
    with pytest.raises(ValueError, match="'Q1' was not shown"):
        test.explain("Q1")
    report = test.report()
    assert sorted(report.to_frame().index) == ["C5", "C6", "C7", "C8"]
    assert report.pattern == "".join("01"[p >= 0.5] for p in report.mastery)
    assert report["seconds"] == test.path()["seconds"].sum()
    assert test.end_reason in str(report)
    assert "Extrapolated" not in report._repr_html_()
    # No episode is of the first chapter, since nobody has a history before it.
    assert "Extrapolated, for lack of labels" in str(policy.start(1, history).report())


def test_a_history_may_come_in_any_form(policy, history, tmp_path):
    history.to_csv(tmp_path / "history.csv", index=False)
    answers = history.set_index("item")["correct"]
    forms = [history[::-1], history[["item", "correct"]], answers, answers.to_dict()]
    texts = {policy.start(2, form).to_json() for form in [*forms, tmp_path / "history.csv"]}
    assert len(texts) == 1


def test_a_bad_start_is_refused(data, policy, history):
    for chapter, earlier, message in [
        (2, None, "has 0 earlier answers.*at least 10"),
        (2, history[:0], "has 0 earlier answers"),
        (9, history, "no item in chapter 9"),
        (2, data[0], "one student's"),
        (2, {"Q99": 1}, "the history has the item 'Q99'"),
        (2, {"Q1": 2}, "'correct'"),
    ]:
        with pytest.raises(ValueError, match=message):
            policy.start(chapter, earlier)


def test_a_newcomer_is_tested_by_a_policy_trained_for_that(data):
    policy = rcat.train(*data, min_history=0, max_iter=1, updates=0, rng=0)
    test = rcat.PolicyTest.from_json(policy.start(1).to_json(), policy)
    assert finish(test).report().mastery.between(0, 1).all()


def test_a_saved_policy_resumes_a_saved_test(study, policy, history, tmp_path):
    test = policy.start(3, history)
    test.answer(test.next_item(), 0)
    test.skip(test.next_item())
    policy.save(tmp_path / "policy.npz")
    test.save(tmp_path / "test.json")
    loaded = rcat.Policy.load(tmp_path / "policy.npz")
    pd.testing.assert_frame_equal(loaded.history, policy.history)
    assert repr(loaded) == "<Policy for <Course: 60 items, 12 concepts, 3 chapters>>"
    resumed = rcat.PolicyTest.load(tmp_path / "test.json", loaded)
    assert finish(resumed).to_json() == finish(test).to_json()
    assert np.array_equal(study.run(loaded, repeats=1).items, study.run(repeats=1).items)
    with pytest.raises(ValueError, match="different policy"):
        rcat.PolicyTest.from_json(test.to_json(), study.train(updates=0))
    with pytest.raises(ValueError, match="not a psycat rcat_policy"):
        rcat.Policy.load(tmp_path / "test.json")


@pytest.mark.parametrize(
    "damage",
    [
        {"chapter": 7},
        {"history": [[0, 2]]},
        {"turns": [[0, 1]]},
        {"pending": 0},
        {"turns": [[20 + n, 1] for n in range(7)]},
    ],
)
def test_a_damaged_test_is_refused(policy, history, damage):
    document = json.loads(policy.start(2, history).to_json()) | damage
    with pytest.raises(ValueError, match="damaged"):
        rcat.PolicyTest.from_json(json.dumps(document), policy)


def test_the_sample_files_still_load():
    policy = rcat.Policy.load(SAMPLES / "policy_v1.npz")
    test = rcat.PolicyTest.load(SAMPLES / "test_v1.json", policy)
    assert test.answers.to_dict() == {"Q18": 1, "Q14": 0}
    assert test.report().mastery.tolist() == pytest.approx([0.4224, 0.4223], abs=1e-3)
    assert "hardly depends on the test's answers" in str(finish(test).report())


def test_a_version_1_policy_saved_again_still_resumes_its_tests(tmp_path):
    rcat.Policy.load(SAMPLES / "policy_v1.npz").save(tmp_path / "again.npz")
    again = rcat.Policy.load(tmp_path / "again.npz")
    assert rcat.PolicyTest.load(SAMPLES / "test_v1.json", again).policy.settings.portrait == "lstm"


def test_the_version_2_sample_loads():
    policy = rcat.Policy.load(SAMPLES / "policy_v2.npz")
    test = policy.start(2, {f"Q{n}": n % 2 for n in range(1, 11)})
    assert finish(test).report().mastery.tolist() == pytest.approx([0.0967, 0.1644], abs=1e-3)


@pytest.mark.parametrize("n", [4, 40])
def test_the_portrait_follows_the_test_in_a_small_course(data, history, n):
    log, items = data
    policy = rcat.train(log[log["student"] <= n], items, max_iter=1, updates=0, rng=0)
    wrong, right = (finish(policy.start(2, history), lambda _, a=a: a).report() for a in (0, 1))
    assert (right.mastery - wrong.mastery).min() > 0.15
    assert "hardly" not in str(wrong)


def test_a_right_answer_for_a_wrong_one_lowers_no_concept(study):
    rng = np.random.default_rng(0)
    tokens, chapter = rng.integers(120, size=(200, 30)), rng.integers(3, size=200)
    better = tokens | (np.arange(30) == rng.integers(30, size=(200, 1)))
    low, high = (study._students.mastery(*np.hsplit(t, [24]), chapter) for t in (tokens, better))
    assert (high >= low - 1e-6).all()
    assert (high > low).mean() > 0.4


def test_the_plot_shows_each_answer_and_keeps_labels_as_text(policy, history):
    path = finish(policy.start(2, history)).path()
    path.loc[1, "item"] = r"$\bad{$ and long"
    ax = psycat.plot.rcat_path(path)
    ax.figure.canvas.draw()
    line, right, wrong = ax.lines
    assert line.get_ydata().tolist() == path["difficulty"].tolist()
    assert right.get_xdata().tolist() == path.index[1::2].tolist()
    assert wrong.get_xdata().tolist() == path.index[::2].tolist()
    assert psycat.plot.rcat_path(path[:0], ax=ax) is ax
    plt.close(ax.figure)
    with pytest.raises(ValueError, match="no column 'concepts'"):
        psycat.plot.rcat_path(path.drop(columns="concepts"))
