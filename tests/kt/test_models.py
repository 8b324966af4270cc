import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from psycat import kt
from psycat._learning.serial import one_thread
from psycat.kt.base import WITHOUT_TORCH
from psycat.kt.comparison import name_models

from .conftest import small_log, small_model, trained


def close(actual, expected):
    assert_allclose(actual, expected, atol=2e-6, rtol=0)


@pytest.mark.parametrize("row", [0, 4, 5])
def test_a_prediction_ignores_its_own_answer_and_later_ones(model, row):
    log = kt.random_log(1, 14, n_skills=3, n_items=6, rng=0)
    changed = log.assign(correct=log["correct"].where(log.index < row, 1 - log["correct"]))
    before, after = model.predict(log), model.predict(changed)
    close(after[: row + 1], before[: row + 1])
    assert abs(after[row + 1] - before[row + 1]) > 1e-6


def test_a_prediction_ignores_later_rows_and_other_students(model, log):
    rows = log[log["student"] == 2].iloc[:3]
    close(model.predict(rows), model.predict(log)[rows.index])


def test_rows_out_of_order_keep_their_index_and_their_predictions(model, log):
    shuffled = log.sample(frac=1, random_state=0)
    predicted = model.predict(shuffled)
    assert predicted.index.equals(shuffled.index)
    close(predicted.sort_index(), model.predict(log))


@pytest.mark.parametrize("timed", [True, False])
def test_a_problem_logged_for_each_skill_does_not_leak(name, timed):
    log = small_log()[["student", "item", "skill", "correct", "time"][: 4 + timed]]
    model = trained(name) if timed else small_model(name).fit(log)
    exploded = log.assign(skill=log["skill"].str.split("~~")).explode("skill")
    assert len(exploded) > len(log)
    close(model.predict(exploded), model.predict(log)[exploded.index])
    close(model.evaluate(exploded), model.evaluate(log))


def test_a_long_history_is_predicted_from_all_that_came_before(name, model, monkeypatch):
    log = kt.random_log(1, 30, n_skills=3, n_items=6, rng=0).assign(item="Q1", skill="S1")
    student = model.start()
    live = [student.update(row.item, row.correct, time=row.time) for row in log.itertuples()]
    if name not in WITHOUT_TORCH:
        monkeypatch.setattr("psycat.kt.deep._STEP_ROWS", 7)
    close(model.predict(log), live)
    assert abs(model.predict(log.iloc[1:]).iloc[7] - live[8]) > 1e-7  # the window is 5


def test_live_steps_and_mastery_agree_with_the_whole_log(model, log):
    rows = log[log["student"] == 2]
    mastery, predicted = model.mastery(log, "2"), model.predict(log)
    assert mastery.index.equals(rows.index)
    assert sorted(mastery.columns) == ["S1", "S2", "S3"]
    student = model.start(rows.iloc[:2])
    for row in rows.iloc[2:].itertuples():
        close(student.predict(row.item, time=row.time), predicted[row.Index])
        when = pd.Timestamp(row.time, unit="s")
        student.update(row.item, row.correct, skill=row.skill.split("~~"), time=when)
        close(student.mastery(), mastery.loc[row.Index])
    close(student.predict(skill="S2"), mastery["S2"].iloc[-1])


def test_a_row_without_an_answer_is_predicted_and_changes_nothing(model, log):
    asked = log.assign(correct=log["correct"].astype("Int64").mask(log.index == 2))
    predicted = model.predict(asked)
    close(predicted[2], model.predict(log)[2])
    close(predicted.drop(2), model.predict(log.drop(2)))
    close(model.evaluate(asked), model.evaluate(log.drop(2)))


def test_unseen_and_missing_labels_work(model, log):
    strange = log.assign(
        item="new", skill=["x", None, "x~~y~~S1"] * (len(log) // 3) + ["x"] * (len(log) % 3)
    )
    with warnings.catch_warnings(action="ignore"):
        assert model.predict(strange).between(0.001, 0.999).all()
    close(model.predict(log.drop(columns="skill")), model.predict(log))
    assert model.predict(log.iloc[:0]).empty


def test_a_log_of_unknown_ids_gets_a_warning(model, log):
    renamed = log.assign(item="0" + log["item"], skill="topic " + log["skill"].str[:2])
    for unknown in (renamed, renamed.drop(columns="skill")):
        with pytest.warns(UserWarning, match=r"does not know the \w+ of 26 of 26 answers"):
            model.evaluate(unknown)
    with warnings.catch_warnings(action="error"):
        model.predict(pd.concat([log, renamed.assign(student=9)]))


def test_awkward_skill_names_work(name, tmp_path):
    names = {"S1": "Order (+,-)", "S2": "a|b [c*", "S3": "x^2, y^2"}
    log = small_log()
    log["skill"] = log["skill"].map(lambda s: "~~".join(names[part] for part in s.split("~~")))
    log.to_csv(tmp_path / "log.csv", index=False)
    model = small_model(name).fit(kt.read_log(tmp_path / "log.csv"))
    assert set(model.mastery(log, 1)) == set(names.values())
    close(model.predict(log), trained(name).predict(small_log()))


@pytest.mark.parametrize("absent", [["item"], ["skill", "time"]])
def test_item_skill_and_time_are_each_optional(name, absent):
    log = small_log(n=4).drop(columns=absent)
    model = small_model(name).fit(log)
    assert model.predict(log).between(0, 1).all()
    assert model.mastery(log, 1).shape[1] == (3 if "skill" in log else log["item"].nunique())


def test_without_skills_mastery_is_the_prediction_for_each_item():
    log = small_log().drop(columns=["skill", "time"])
    model = small_model("LogisticKT").fit(log)
    student, mastery = model.start(log, 1), model.mastery(log, 1)
    assert list(mastery) == [f"Q{k}" for k in range(1, 7)]
    close(mastery.iloc[-1], [student.predict(item) for item in mastery])


def test_numbers_match_the_same_ids_as_text():
    log = small_log().assign(item=lambda t: t["item"].str[1:].astype(float)).drop(columns="skill")
    model = small_model("LogisticKT").fit(log)
    close(model.predict(log.assign(item=log["item"].astype(int).astype(str))), model.predict(log))


def test_dates_and_milliseconds_are_the_same_times(log):
    model = trained("LogisticKT")
    dates = pd.to_datetime(log["time"], unit="s", utc=True)
    for time in (log["time"] * 1000, dates, dates.dt.tz_localize(None), dates - dates.min()):
        close(model.predict(log.assign(time=time)), model.predict(log))
    student = model.start()
    student.update("Q1", True, time=pd.Timedelta(days=1))
    close(student.predict("Q1", time=np.timedelta64(2, "D")), student.predict("Q1", time=172_800))


def test_a_seed_repeats_and_leaves_global_state_alone(name):
    torch = pytest.importorskip("torch")
    before = torch.get_rng_state(), torch.get_num_threads(), np.random.get_state()[1].copy()  # noqa: NPY002
    same, other = (small_model(name, rng=rng).fit(small_log()) for rng in (0, 1))
    assert same.predict(small_log()).equals(trained(name).predict(small_log()))
    draws = not isinstance(same, kt.BKT | kt.MultilevelKT)
    assert other.predict(small_log()).equals(same.predict(small_log())) != draws
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == torch.get_num_threads()
    assert (before[2] == np.random.get_state()[1]).all()  # noqa: NPY002


@pytest.fixture
def two_blas_threads():
    """As at the start of a process: the count is 2, and no living thread has set it."""
    with ThreadPoolExecutor(1) as pool:
        limit = pool.submit(threadpool_limits, 2, "blas").result()
    yield
    with limit:
        pass


def test_threads_give_the_same_fits_and_leave_global_state_alone(two_blas_threads):
    torch = pytest.importorskip("torch")
    names, log = ["DKT", "DKVMNF", "LogisticKT", "DKT"], small_log()
    expected = [trained(name).predict(log) for name in names]

    def work(name):
        return small_model(name).fit(log).predict(log)

    with ThreadPoolExecutor(4) as pool:
        state, counts = torch.get_rng_state(), threadpool_info()
        assert all(map(pd.Series.equals, pool.map(work, names), expected))
        assert torch.equal(state, torch.get_rng_state())
        assert counts == threadpool_info()


def test_blas_keeps_to_one_thread_until_the_last_block_ends(two_blas_threads):
    def counts():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    with ThreadPoolExecutor(1) as pool:
        before, first, second = counts(), one_thread(), one_thread()
        first.__enter__()
        pool.submit(second.__enter__).result()
        first.__exit__(None, None, None)
        assert counts() == {1}
        pool.submit(second.__exit__, None, None, None).result()
        assert counts() == before


def test_torchs_default_dtype_changes_nothing(name, log, tmp_path):
    torch = pytest.importorskip("torch")
    expected = trained(name).predict(log)
    torch.set_default_dtype(torch.float64)
    try:
        small_model(name).fit(small_log()).save(tmp_path / "model.npz")
        assert kt.load(tmp_path / "model.npz").predict(log).equals(expected)
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_a_failed_fit_leaves_the_model_as_it_was(log):
    model = small_model("LogisticKT").fit(small_log())
    before = model.predict(log)
    with pytest.raises(ValueError, match="at least 2 students"):
        model.fit(log[log["student"] == 1].assign(item="other"))
    assert model.predict(log).equals(before)


def test_validation_students_can_be_given_but_not_shared(capsys):
    train, validation = kt.split(small_log(), 0.3, rng=0)
    model = small_model("DKT").fit(train, validation, progress=True)
    close(model.history["loss"].min(), model.evaluate(validation)["log_loss"])
    assert "DKT" in capsys.readouterr().err
    with pytest.raises(ValueError, match="in both logs"):
        model.fit(small_log(), validation)


def test_a_blend_takes_validation_students_and_models_that_need_none():
    train, validation = kt.split(small_log(), 0.3, rng=0)
    blend = kt.Blend(models=[kt.BKT(), kt.LogisticKT(max_iter=5)]).fit(train, validation)
    close(blend.models[0].parameters, kt.BKT().fit(small_log()).parameters)


def test_common_items_get_vectors_of_their_own(monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr("psycat.kt.deep._COMMON", 3)
    for items in (False, True):
        student = small_model("DKT", items=items).fit(small_log()).start()
        assert (student.predict("Q1") != student.predict("Q4")) == items  # both are of S1


@pytest.mark.compiled
def test_default_models_learn_but_do_not_beat_the_truth(name):
    small_model(name)
    train, test = kt.split(kt.random_log(300, 40, rng=0), 0.3, rng=0)
    model = getattr(kt, name)(rng=0).fit(train)
    best = kt.auc(test["correct"], test["probability"])
    by_item = train.groupby("item")["correct"].mean()[test["item"]].to_numpy()
    assert kt.auc(test["correct"], by_item) + 0.03 < model.evaluate(test)["auc"] < best
    assert len(model.history) < model.max_iter


@pytest.mark.compiled
def test_nothing_is_learned_from_coin_flips(name):
    log = kt.random_log(200, 40, rng=0)
    log["correct"] = np.random.default_rng(0).integers(2, size=len(log))
    twice = pd.concat([log, log.assign(skill="extra")])
    train, test = kt.split(twice, 0.5, rng=0)
    predicted = small_model(name, max_iter=5).fit(train).predict(test)
    assert kt.auc(test["correct"], predicted) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: log.to_numpy(), "is a DataFrame"),
        (lambda log: log.drop(columns=["item", "skill"]), "no column 'item' or 'skill'"),
        (lambda log: log.assign(correct=2), "row 0 of the log has the answer 2"),
        (lambda log: log.assign(student=None), "row 0 of the log has no student"),
        (lambda log: log.assign(time=log["time"].mask(log.index == 4)), "row 4 .* no time"),
        (lambda log: log.assign(time="noon"), "numbers or dates, not 'noon'"),
        (lambda log: log.drop(columns="time"), "trained with times"),
        (lambda log: log.assign(correct=np.nan), "no answers"),
    ],
)
def test_bad_logs_are_explained(log, change, message):
    with pytest.raises(ValueError, match=message):
        trained("LogisticKT").evaluate(change(log))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, log: kt.LogisticKT().predict(log), "not been trained"),
        (lambda model, log: kt.LogisticKT().fit(log.assign(item=None, skill=None)), "no item"),
        (lambda model, log: model.mastery(log), "3 students: name one"),
        (lambda model, log: model.mastery(log, 9), "no student 9"),
        (lambda model, log: model.mastery("log.csv"), "no 'student' column"),
        (lambda model, log: model.start().update("Q1", 2, time=0), "0 or 1"),
        (lambda model, log: model.start().update("Q1", 1), "give the answer's time"),
        (lambda model, log: model.start().predict(), "item or its skill"),
        (lambda model, log: model.start().predict("Q1", time="soon"), "seconds or a date"),
        (lambda model, log: model.start(log, 1).predict("Q1", time=5), "before the student's"),
        (lambda model, log: kt.BKT(validation_size=0.3), "holds out no students"),
        (lambda model, log: kt.BKT(forgetting="no"), "True or False"),
        (lambda model, log: kt.Blend(models=["dkt"]), "a list such as"),
        (lambda model, log: small_model("DKT", device="nowhere"), "cannot be used here"),
        (lambda model, log: small_model("DKT", pairs=-1), "pairs must be"),
        (lambda model, log: small_model("DKVMN", n_slots=0), "n_slots must be"),
    ],
)
def test_bad_calls_are_explained(log, call, message):
    with pytest.raises(ValueError, match=message):
        call(trained("LogisticKT"), log)


def test_compare_uses_the_same_folds_and_leaves_the_models_alone():
    model = small_model("LogisticKT", rng=None)
    table = kt.compare(small_log(), [model, model], folds=2, rng=0)
    assert list(table.index) == ["LogisticKT", "LogisticKT (2)"]
    close(table.iloc[0].drop("seconds"), table.iloc[1].drop("seconds"))
    assert model.history.empty
    named = kt.compare(small_log(), {"mine": kt.LogisticKT}, folds=2, rng=0)
    assert named.loc["mine", "auc"] == pytest.approx(table["auc"].iloc[0], abs=0.02)
    with pytest.raises(ValueError, match="Did you mean 'DKVMN'"):
        kt.compare(small_log(), "dkvnm")
    with pytest.raises(ValueError, match="no model"):
        kt.compare(small_log(), [])


def test_compare_has_the_baselines_by_default(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    assert list(name_models(None)) == [
        "ItemMean",
        "ShareRight",
        "BKT",
        "MultilevelKT",
        "LogisticKT",
    ]


def test_the_baselines_are_the_shares_that_they_name():
    rows = {"student": [1, 1, 1, 2, 2, 2], "item": list("abcabc"), "correct": [1, 1, 0, 1, 0, 1]}
    log = pd.DataFrame(rows).assign(skill="s")
    mean = (4 + 2 * 5 / 8) / 8
    close(kt.ItemMean().fit(log).predict(log)[:3], (np.array([2, 1, 1]) + 2 * mean) / 4)
    close(kt.ShareRight().fit(log).predict(log)[3:], (np.array([0, 1, 1]) + 2 * mean) / [2, 3, 4])


def test_the_logistic_model_needs_no_torch(tmp_path):
    script = """
import sys
class NoTorch:
    def find_spec(self, name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, NoTorch())
from psycat import kt
log = kt.read_log(kt.random_log(5, 5, rng=0))
kt.LogisticKT(rng=0).fit(log).save("model.npz")
print(len(kt.load("model.npz").predict(log)) == len(log))
kt.DKT
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.stdout.strip() == b"True"
    assert b"pip install" in done.stderr
