"""Stored students, and updated models."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from psycat import kt

from .conftest import BASELINES, NAMES, small_log, small_model, trained

LATER = 2e9


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
)
def test_a_copy_of_a_student_is_independent(model, log, clone):
    student = model.start(log, 1)
    before, text, twin = student.mastery(), student.to_json(), clone(student)
    assert twin.mastery().equals(before)
    p = twin.update("Q1", 1, time=LATER)
    assert (student.mastery().equals(before), student.to_json()) == (True, text)
    assert student.update("Q1", 1, time=LATER) == p
    assert student.mastery().equals(twin.mastery())


def test_a_stored_student_goes_on(model, log, tmp_path):
    student = model.start(log, 1)
    student.update("Q1", 1, time=LATER)
    student.update("Q1", 1, time=LATER)  # in a log this would be a repeated row
    student.update(np.int64(7), 0, skill=["S3", "S1"], time=pd.Timestamp(LATER + 60, unit="s"))
    student.save(tmp_path / "student.json")
    for twin in (
        kt.Student.load(tmp_path / "student.json", model),
        kt.Student.from_json(student.to_json(), model),
    ):
        assert_allclose(twin.mastery(), student.mastery(), atol=2e-6)
        assert twin.to_json() == student.to_json()
    new = model.start()
    assert kt.Student.from_json(new.to_json(), model).mastery().equals(new.mastery())


def test_a_stored_student_resumes_under_another_model(log):
    text, model = trained("BKT").start(log, 1).to_json(), trained("LogisticKT")
    assert_allclose(kt.Student.from_json(text, model).mastery(), model.start(log, 1).mastery())
    untimed = trained("BKT").start(log.drop(columns="time"), 1).to_json()
    with pytest.raises(ValueError, match="trained with times"):
        kt.Student.from_json(untimed, model)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"correct": [2]}, "damaged"), ({"item": []}, "damaged"), ({"version": 2}, "upgrade")],
)
def test_a_damaged_student_is_refused(log, change, message):
    model = trained("BKT")
    document = json.loads(model.start(log.iloc[:1]).to_json())
    with pytest.raises(ValueError, match=message):
        kt.Student.from_json(json.dumps(document | change), model)


@pytest.mark.parametrize("name", [*NAMES, *BASELINES])
def test_an_update_takes_new_students_items_and_skills(name, tmp_path):
    whole = small_log(n=12)
    late = (whole.groupby("student").cumcount() > 3) | (whole["student"] > 10)
    whole.loc[late & (whole["item"] == "Q1"), ["item", "skill", "correct"]] = "Q7", "S4~~S2", 1
    model = small_model(name).fit(whole[~late])
    student, before = model.start(), model.start().mastery()
    model.save(tmp_path / "old.npz")
    model.update(whole[late], whole[~late])
    assert (model.vocabulary.items[-1], model.vocabulary.skills[-1]) == ("Q7", "S4")
    assert model.start().predict("Q7") == model.start().predict("Q7", skill=["S2", "S4"])
    assert not np.allclose(model.start().mastery()[before.index], before)
    assert student.mastery().equals(before)

    loaded = kt.load(tmp_path / "old.npz")
    loaded.rng = 0
    loaded.update(whole[late], whole[~late]).save(tmp_path / "new.npz")
    assert_allclose(kt.load(tmp_path / "new.npz").predict(whole), model.predict(whole), atol=1e-4)


@pytest.mark.compiled
@pytest.mark.parametrize("name", ["ItemMean", "BKT", "MultilevelKT", "LogisticKT", "DKT"])
def test_updates_come_close_to_a_new_fit_and_keep_what_was_learned(name):
    small_model(name)
    train, test = kt.split(kt.random_log(260, 30, rng=0), 0.4, rng=0)
    part = np.select([train["skill"] == "S5", train["skill"] == "S4"], [2, 1], 0)
    train = train.assign(part=part).sort_values(["student", "part"]).drop(columns="time")
    settings = {"hidden_size": 16, "max_iter": 10} if name == "DKT" else {}
    model, fresh = (getattr(kt, name)(rng=0, **settings) for _ in range(2))
    first, later = train[train["part"] == 0], test.sort_values(["student", "skill"])
    later = later.drop(columns="time")
    stale = model.fit(first).evaluate(later)["log_loss"]
    for k in (1, 2):
        model.update(train[train["part"] == k], train[train["part"] < k])
    updated, best = (each.evaluate(later)["log_loss"] for each in (model, fresh.fit(train)))
    assert updated < stale
    assert updated < best + 0.01


def test_items_that_become_common_get_vectors_in_an_update(monkeypatch):
    model = small_model("DKT", items=True).fit(small_log())
    monkeypatch.setattr("psycat.kt.deep._COMMON", 3)
    student = model.update(small_log(rng=1), None).start()
    assert student.predict("Q1") != student.predict("Q4")


def test_items_go_on_standing_in_for_skills():
    log = small_log().drop(columns="skill")
    model = kt.BKT().fit(log).update(log.assign(item=log["item"].replace("Q1", "Q9")), None)
    assert model.vocabulary.items_are_skills
    with pytest.raises(ValueError, match="trained without skills"):
        model.update(small_log(), None)


def test_a_failed_update_leaves_the_model_as_it_was(log):
    model = small_model("LogisticKT").fit(small_log())
    before = model.predict(log)
    with pytest.raises(ValueError, match="begin before their history ends"):
        model.update(small_log().assign(item="new"), small_log())
    with pytest.raises(ValueError, match="no answers"):
        model.update(small_log().assign(correct=np.nan), None)
    assert model.predict(log).equals(before)
    with pytest.raises(ValueError, match="not been trained"):
        kt.BKT().update(log, None)
