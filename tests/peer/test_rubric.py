import numpy as np
import pandas as pd
import pytest
import xarray as xr

import psycat
from psycat import peer
from psycat.cli import main

CRITERIA = ["style", "logic"]
SCALE = {"style": (0, 10), "logic": (0, 5)}
MARKS = pd.DataFrame({"gradee": [1, 4], "style": [6, 7], "logic": [2, np.nan]})


@pytest.fixture
def wide(reviews):
    return reviews.rename(columns={"score": "style"}).assign(logic=np.arange(30) % 6)


def as_long(table):
    ids = [name for name in table if name not in CRITERIA]
    return table.melt(ids, var_name="criterion", value_name="score")


def test_each_criterion_is_graded_by_itself(grade, wide, reviews):
    result = grade(wide, MARKS, criteria=CRITERIA, scale=SCALE)
    alone = grade(reviews, {1: 6, 4: 7}, scale=(0, 10))
    xr.testing.assert_equal(result.sel(criterion="style", drop=True).drop_vars("total"), alone)
    assert result["high"].values.tolist() == [10, 5]
    assert result["total"].sel(gradee=1) == 8
    tables = peer.tables(result)
    assert list(tables["totals"]) == [*CRITERIA, "total"]
    np.testing.assert_allclose(tables["totals"]["total"], result["total"])
    assert len(tables["grades"]) == len(tables["graders"]) == 20
    assert sorted(peer.suggest(result, 99).index) == [0, *range(2, 10)]
    assert peer.evaluate(result, result["score"] + 1)[["rmse", "n"]].tolist() == pytest.approx(
        [1, 17]
    )


def test_every_form_of_a_rubric_gives_one_result(grade, wide):
    expected = grade(wide, MARKS, criteria=CRITERIA)
    mapping = {(1, "style"): 6, (4, "style"): 7, (1, "logic"): 2}
    read = peer.read_reviews(wide, criteria=CRITERIA)
    for table, marks in [(as_long(wide), as_long(MARKS)), (read, MARKS), (read, mapping)]:
        xr.testing.assert_identical(grade(table, marks), expected)


def test_a_rubric_in_several_assignments(grade, wide):
    both = pd.concat([wide.assign(task="a"), wide.assign(task="b").query("gradee > 0")])
    options = {"criteria": CRITERIA, "model": "pg1", "keep_draws": True}
    result = grade(both, {(1, "a", "logic"): 2}, **options)
    assert result["score"].dims == ("gradee", "assignment", "criterion")
    assert result["lower"].count(["gradee", "assignment"]).values.tolist() == [0, 19]
    assert len(result.attrs["beta0"]) == 2
    assert len(peer.tables(result)["totals"]) == len(peer.suggest(result, 99)) == 19
    assert peer.posterior(result).sizes["submission"] == 19
    with pytest.raises(ValueError, match="criterion must be one of 'style', 'logic'"):
        psycat.plot.peer_scores(result, assignment="a")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criteria": ["style", "depth"]}, "no column 'depth'"),
        ({"criteria": ["style", "style"]}, "among the criteria"),
        ({"scale": {"style": (0, 10)}}, "no entry for the criterion 'logic'"),
        ({"scale": (0, 5)}, "column 'style'"),
        ({"teacher": {1: 5}}, "needs a gradee and one of the criteria"),
        ({"teacher": {(1, "depth"): 5}}, "not 'depth'"),
        ({"teacher": MARKS.assign(grader=2)}, "no grader column"),
    ],
)
def test_refusals(grade, wide, options, message):
    with pytest.raises(ValueError, match=message):
        grade(wide, **{"criteria": CRITERIA} | options)


def test_criteria_of_the_teacher_alone_are_refused(grade, reviews):
    with pytest.raises(ValueError, match="name criteria, but the reviews do not"):
        grade(reviews, as_long(MARKS))


def test_command_grades_a_rubric_in_two_steps(wide, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    wide.to_csv("reviews.csv", index=False)
    command = ["grade", "reviews.csv", "--criterion", "style", "--criterion", "logic"]
    assert main([*command, "--out", "first.xlsx", "--suggest", "2"]) == 0
    form = pd.read_excel("first.xlsx", "to check").assign(teacher=[7, 3, 6, 1])
    form.to_csv("mine.csv", index=False)
    assert main([*command, "--teacher", "mine.csv", "--out", "grades.csv"]) == 0
    totals = pd.read_csv("grades.csv", index_col="gradee")["total"]
    assert totals[form["gradee"].unique()].tolist() == [10, 7]
    assert "logic: The class grades" in capsys.readouterr().out
