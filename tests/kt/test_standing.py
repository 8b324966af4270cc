import tracemalloc

import numpy as np
import pandas as pd
import pytest

from psycat import kt
from psycat.cli import main


@pytest.fixture(scope="module")
def practice():
    log = kt.random_log(8, rng=0).groupby("student").head(12).astype({"student": str})
    log.loc[log.index[::7], "skill"] = "S1~~S2"
    return log[(log["student"] != log["student"].iloc[0]) | (log["skill"] != "S3")]


@pytest.mark.parametrize("name", ["LogisticKT", "MultilevelKT", "BKT", "DKVMNF"])
def test_each_student_has_the_end_of_their_own_trace(practice, name):
    if name == "DKVMNF":
        pytest.importorskip("torch")
    model = getattr(kt, name)(rng=0, max_iter=2).fit(practice)
    log = practice.sort_values("time", kind="stable")
    result = kt.class_mastery(model, log)
    assert result["n_answered"].sel(student=practice["student"].iloc[0], skill="S3") == 0
    for student, rows in log.groupby("student"):
        own = result.sel(student=student).to_pandas()
        answers = rows.assign(skill=rows["skill"].str.split("~~")).explode("skill")
        counts = answers.groupby("skill")["correct"].agg(["size", "sum"]).reindex(own.index)
        np.testing.assert_array_equal(own[["n_answered", "n_right"]], counts.fillna(0))
        last = model.mastery(log, student).iloc[-1].where(counts["size"] > 0)
        np.testing.assert_allclose(own["mastery"], last, atol=1e-5)


def test_the_command_prints_or_writes_the_class(practice, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"student": "Student Name", "skill": "Standard", "correct": "Correct (Y/N)"}
    practice.rename(columns=names).to_csv("log.csv", index=False)
    assert main(["mastery", "log.csv", "--out", "class.xlsx"]) == 0
    sheets = pd.read_excel("class.xlsx", sheet_name=None, index_col=0)
    log = kt.read_log("log.csv")
    expected = kt.class_mastery(log)
    for name in ("mastery", "lower", "upper"):
        np.testing.assert_allclose(sheets[name], expected[name].round(2))
    np.testing.assert_array_equal(sheets["right"], expected["n_right"])
    assert main(["mastery", "log.csv", "--long", "--level", "0.5", "--out", "long.csv"]) == 0
    narrow = kt.mastery_table(log, level=0.5)
    np.testing.assert_allclose(pd.read_csv("long.csv", index_col=[0, 1]), narrow.round(2))
    assert main(["mastery", "log.csv", "--level", "0.5", "--out", "wide.csv"]) == 1
    assert main(["mastery", "log.csv", "--level", "0.5"]) == 0
    assert "{:.2f} ({:.2f}-{:.2f})".format(*narrow.iloc[0]) in capsys.readouterr().out
    kt.BKT().fit(log).save("bkt.npz")
    assert main(["mastery", "log.csv", "--load", "bkt.npz"]) == 0
    assert "BKT, which gives no intervals" in capsys.readouterr().out
    assert main(["mastery", "log.csv", "--column", "skill="]) == 0
    assert "each item stands for one" in capsys.readouterr().out


def test_a_name_typed_in_two_ways_is_refused(tmp_path):
    (tmp_path / "log.csv").write_text("student,skill,correct\nAnn Li,area,1\nann li,area,0\n")
    with pytest.raises(ValueError, match=r"line 3.*is nearly"):
        kt.read_log(tmp_path / "log.csv")


def test_ticks_and_crosses_are_answers(tmp_path):
    (tmp_path / "log.csv").write_text("pupil,skill,correct\nAnn,a,✓\nAnn,b,✗\n", encoding="utf-8")
    assert kt.read_log(tmp_path / "log.csv")["correct"].tolist() == [1, 0]


@pytest.mark.compiled
def test_a_wide_log_is_served_long_and_refused_wide():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"student": np.arange(40_000) // 2, "skill": np.arange(40_000) % 18_000})
    log["correct"] = rng.integers(2, size=len(log))
    with pytest.raises(ValueError, match=r"20,000 students by 18,000 skills.*mastery_table"):
        kt.class_mastery(log)
    model = kt.MultilevelKT(max_iter=1).fit(log)
    tracemalloc.start()
    try:
        assert len(kt.mastery_table(log, model)) == 40_000
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_skills_that_the_model_lacks_are_named(practice):
    model = kt.MultilevelKT().fit(practice[practice["skill"] != "S4"])
    with pytest.warns(UserWarning, match="left out: 'S4'"):
        assert "S4" not in kt.class_mastery(model, practice)["skill"]


def test_bad_calls_for_mastery_are_explained(practice):
    bkt = kt.BKT(max_iter=1).fit(practice)
    for call, message in [
        (lambda: kt.mastery_table(practice, level=90), "level must be"),
        (lambda: kt.mastery_table(practice, bkt, level=0.8), "BKT gives no intervals"),
        (lambda: kt.mastery_table(bkt, practice), "must be a trained Tracer"),
        (lambda: kt.class_mastery(practice, bkt), "the model comes first"),
        (lambda: bkt.start().mastery_interval(), "BKT gives no intervals"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_mastery_is_asked_after_the_usual_pause(practice):
    log = practice.assign(time=3600.0 * practice.groupby("student").cumcount() + 1)
    model, student = kt.LogisticKT(rng=0, max_iter=5).fit(log), log["student"].iloc[-1]
    live, last = model.start(log, student), log["time"].iloc[-1]
    mastery = model.mastery(log, student).iloc[-1]
    np.testing.assert_allclose(mastery, live.mastery(time=last + 3600), atol=1e-6)
    assert not np.allclose(mastery, live.mastery(time=last), atol=1e-4)
