"""Saved models, and the command."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from psycat import kt
from psycat._learning.storage import load_arrays, save_arrays
from psycat.cli import main

from .conftest import small_log, trained

SAMPLES = Path(__file__).parent / "samples"


def test_a_saved_model_predicts_the_same(model, log, tmp_path):
    model.save(tmp_path / "model.npz")
    loaded = type(model).load(tmp_path / "model.npz", device="cpu")
    assert loaded._describe() == model._describe()
    assert loaded.predict(log).equals(model.predict(log))
    assert loaded.mastery(log, 1).equals(model.mastery(log, 1))
    pd.testing.assert_frame_equal(loaded.history, model.history, check_index_type=False)


def test_the_sample_of_version_1_still_predicts_the_same():
    pytest.importorskip("torch")
    expected = pd.read_csv(SAMPLES / "tracer_v1.csv")
    predicted = kt.load(SAMPLES / "tracer_v1.npz").predict(expected)
    assert_allclose(predicted, expected["predicted"], atol=1e-5)


def test_the_samples_of_version_2_still_predict_the_same():
    expected, model = pd.read_csv(SAMPLES / "tracer_v2.csv"), kt.load(SAMPLES / "tracer_v2.npz")
    assert_allclose(model.predict(expected), expected["predicted"], atol=1e-5)
    student = kt.Student.load(SAMPLES / "student_v1.json", model)
    assert_allclose(student.mastery(), model.start(expected, 1).mastery(), atol=1e-6)
    assert "new" in model.update(expected.assign(item="new"), None).vocabulary.items


def test_a_logistic_model_of_version_1_is_saved_again_but_not_updated(tmp_path):
    pytest.importorskip("torch")
    log = pd.read_csv(SAMPLES / "tracer_v1.csv")
    kt.load(SAMPLES / "tracer_v1.npz").save(tmp_path / "again.npz")
    model = kt.load(tmp_path / "again.npz")
    assert_allclose(model.predict(log), log["predicted"], atol=1e-5)
    with pytest.raises(ValueError, match="fit it once more"):
        model.update(log, None)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("LogisticKT", lambda header, _: header.update(version=3), "upgrade psycat"),
        ("LogisticKT", lambda header, _: header["model"].update(name="load"), "not a knowledge"),
        ("LogisticKT", lambda header, _: header["items"].pop(), "do not agree"),
        ("LogisticKT", lambda _, arrays: arrays.pop("shared"), "no field 'shared'"),
        ("LogisticKT", lambda _, arrays: arrays["own"].fill(np.nan), "'own' has a value that is"),
        ("DKT", lambda _, arrays: arrays["network.bias.shared"].fill(np.inf), "NaN or infinite"),
        ("LogisticKT", lambda header, _: header.update(pause=-1), "the pause must be"),
        ("BKT", lambda _, arrays: arrays["parameters"].fill(2), "not probabilities"),
        ("DKT", lambda header, _: header["model"]["settings"].update(hidden_size=5), "mismatch"),
    ],
)
def test_damaged_files_are_explained(name, change, message, tmp_path):
    path = tmp_path / "model.npz"
    trained(name).save(path)
    header, arrays = load_arrays(path, "tracer", 2)
    change(header, arrays)
    save_arrays(path, "tracer", 2, header, arrays)
    with pytest.raises(ValueError, match=message):
        kt.load(path)


def test_other_files_are_refused(tmp_path, monkeypatch):
    path = tmp_path / "model.npz"
    trained("LogisticKT").save(path)
    whole = path.read_bytes()
    with pytest.raises(ValueError, match="holds a LogisticKT"):
        kt.Blend.load(path)
    with pytest.raises(ValueError, match="Object arrays"):
        save_arrays(path, "tracer", 1, {}, {"code": np.array([print])})
    assert path.read_bytes() == whole
    monkeypatch.setattr("psycat._learning.storage.MAX_BYTES", 10)
    with pytest.raises(ValueError, match="unpacks to more"):
        kt.load(path)
    path.write_bytes(whole[:-30])
    with pytest.raises(ValueError, match="damaged"):
        kt.load(path)


@pytest.fixture
def trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_log().rename(columns={"student": "kid"}).to_csv("log.csv", index=False)
    return lambda options: main(["trace", "log.csv", "--column", "student=kid", *options.split()])


def test_the_command_trains_evaluates_and_writes(trace, capsys):
    assert trace("--out figures.csv --predictions rows.csv --save model.npz") == 0
    assert "of 2 students" in capsys.readouterr().out
    rows, figures = pd.read_csv("rows.csv"), pd.read_csv("figures.csv", index_col="model")
    assert_allclose(figures.loc["LogisticKT"], kt.evaluate(rows["correct"], rows["LogisticKT"]))
    assert_allclose(kt.load("model.npz").predict(rows), rows["LogisticKT"], atol=1e-6)
    assert trace("--load model.npz") == 0
    assert "of 10 students" in capsys.readouterr().out


def test_the_command_updates_a_model(trace):
    log = small_log().rename(columns={"student": "kid"})
    late = log.groupby("kid").cumcount() > 3
    log[~late].to_csv("old.csv", index=False)
    log[late].to_csv("log.csv", index=False)
    model = kt.BKT().fit(small_log()[~late])
    model.save("old.npz")
    assert trace("--load old.npz --update --history old.csv --save new.npz") == 0
    model.update(small_log()[late], small_log()[~late])
    assert_allclose(kt.load("new.npz").parameters, model.parameters)


@pytest.mark.parametrize(
    "options",
    ["--device cpu", "--load m.npz --max-iter 3", "--load m.npz --rng 1", "--load m.npz --update"],
)
def test_the_command_refuses_options_without_effect(trace, options, capsys):
    assert trace(options) == 1
    assert options.split(" --")[-1].split()[0] in capsys.readouterr().err


def test_the_command_compares_models(trace, capsys):
    assert trace("--model logistic --model Logistic-KT --folds 2 --max-iter 3") == 0
    assert "LogisticKT (2)" in capsys.readouterr().out


def test_the_command_takes_a_test_log_of_other_students(trace, capsys):
    other = small_log(rng=1, n=3).rename(columns={"student": "kid"})
    other.assign(kid=other["kid"] + 100).to_csv("test.csv", index=False)
    assert trace("--test test.csv") == 0
    assert "of 3 students" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out log.csv", "would be overwritten"),
        ("--test log.csv", "students are in both logs"),
        ("--out figures.doc", "end its name"),
        ("--save nowhere/model.npz", "does not exist"),
        ("--load model.npz --model dkt", "its own model"),
        ("--folds 2 --save model.npz", "many models"),
        ("--model dkt --model dkvmn --save model.npz", "only one"),
        ("--model logistik", "unknown model"),
        ("--column pupil", "ROLE=NAME"),
    ],
)
def test_the_command_refuses_before_training(trace, capsys, options, message):
    assert trace(options) == 1
    assert message in capsys.readouterr().err
