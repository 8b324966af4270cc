import io

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import psycat
from psycat import peer
from psycat.cli import main

CLEAN = "grader,gradee,score\n007,bo,7.5\nbo,=1+1,9\n=1+1,007,6\n007,=1+1,8\nbo,007,4\n"
QUICK = ["--n-draws", "20", "--warmup", "10"]
pytestmark = pytest.mark.filterwarnings("ignore:the chains disagree")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "reviews.csv").write_text(CLEAN)
    (tmp_path / "mine.csv").write_text("Student,Mark\nbo,5\n007,\n")
    return tmp_path


def test_a_file_as_people_save_it(folder):
    rows = CLEAN.replace(",", " ; ").replace(".", ",").splitlines()[1:]
    text = "\r\n".join(["Essay one;;", "", "Reviewer;AUTHOR;Points", *rows, ";;"])
    (folder / "messy.csv").write_text(text, encoding="utf-8-sig")
    messy, clean = (peer.read_reviews(name).to_numpy() for name in ("messy.csv", "reviews.csv"))
    assert messy.tolist() == clean.tolist()
    assert clean[0].tolist() == ["007", "bo", 7.5]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("bo,007,5", "line 7 has 5, but bad.csv, line 6 has 4"),
        ("al,bo,good", "line 7, column 'score'"),
        ("al,bo,1e99", "too large"),
        (",bo,5", "line 7, column 'grader'"),
        ("al,,5", "line 7, column 'gradee'"),
    ],
)
def test_bad_rows_are_named(folder, row, message):
    (folder / "bad.csv").write_text(CLEAN + row)
    with pytest.raises(ValueError, match=message):
        peer.grade("bad.csv")


def test_reviews_without_any_grade():
    with pytest.raises(ValueError, match="no grade that one student gave"):
        peer.read_reviews(pd.DataFrame({"grader": [1], "gradee": [2], "score": [None]}))


def test_reading_twice_changes_nothing():
    frame = pd.DataFrame({"by": [1, None], "gradee": [2, 1], "score": [5, None], "week": [3, 3]})
    once = peer.read_reviews(frame, grader="by")
    assert once.columns.tolist() == ["grader", "gradee", "score", "assignment"]
    pd.testing.assert_frame_equal(peer.read_reviews(once), once)


def test_peer_grades_are_never_taken_for_the_teachers(folder):
    with pytest.raises(ValueError, match="no teacher column"):
        peer.read_teacher("reviews.csv")
    both = peer.read_reviews("reviews.csv").assign(teacher_score=[None, 3, 4, 3, 4])
    assert peer.read_teacher(both).to_dict() == {"=1+1": 3, "007": 4}
    assert peer.grade(both, model="mean")["teacher"].isnull().all()


@pytest.mark.parametrize("row", ["BO,x,5", "x,Bo,5"])
def test_a_name_spelled_in_two_ways_is_refused(folder, row):
    (folder / "typo.csv").write_text(f"{CLEAN}{row}\n")
    with pytest.raises(ValueError, match=r"line 7.*is nearly 'bo'"):
        peer.read_reviews("typo.csv")


def test_command_counts_the_rubber_stamps(folder, capsys):
    reviews = peer.simulate_class(12, 5, step=1, mean=4, spread=1, noise=0.5, rng=0)[0]
    reviews.loc[reviews["grader"] == 3, "score"] = 10
    reviews.to_csv("lazy.csv", index=False)
    assert main(["grade", "lazy.csv", "--graders", "by.csv", *QUICK[:2], "--warmup", "60"]) == 0
    assert "1 of 12 graders probably gave full marks" in capsys.readouterr().out
    assert pd.read_csv("by.csv", index_col="grader")["rubber_stamp"].idxmax() == 3


def test_command_writes_a_workbook(folder, capsys):
    assert main(["grade", "reviews.csv", "--teacher", "mine.csv", "--out", "g.xlsx", *QUICK]) == 0
    sheets = pd.read_excel("g.xlsx", sheet_name=None, dtype={"gradee": str})
    assert list(sheets) == ["grades", "graders", "to check"]
    expected = peer.grade("reviews.csv", "mine.csv", n_draws=20, warmup=10, rng=0)["score"]
    written = sheets["grades"].set_index("gradee")["score"].to_dict()
    assert written == pytest.approx(expected.to_series().to_dict(), abs=1e-4)
    assert set(sheets["to check"]["gradee"]) == {"007", "=1+1"}
    assert "Graded 3 submissions from 5 peer grades" in capsys.readouterr().out


@pytest.mark.parametrize("column", ["teacher", "my mark"])
def test_the_sheet_to_check_comes_back_filled_in(folder, column):
    assert main(["grade", "reviews.csv", "--out", "g.xlsx", "--suggest", "2", *QUICK]) == 0
    form = pd.read_excel("g.xlsx", "to check", dtype={"gradee": str})
    assert "score" not in form
    form.assign(**{column: [1, 2]}, note=["fine", ""]).to_csv("filled.csv", index=False)
    assert peer.read_teacher("filled.csv").to_dict() == dict(
        zip(form["gradee"], [1, 2], strict=True)
    )


def test_psycats_own_scores_are_never_taken_for_the_teachers(folder):
    table = peer.suggest(peer.grade("reviews.csv", model="mean"))
    assert peer.read_teacher(table.assign(**{"my mark": [1, 2, 3]})).tolist() == [1, 2, 3]
    for added, message in [({}, "are none"), ({"a": 1, "b": 2}, "are 'a', 'b'")]:
        with pytest.raises(ValueError, match=message):
            peer.read_teacher(table.assign(**added))


def test_command_draws_the_figures(folder, capsys):
    assert main(["grade", "reviews.csv", "--figures", "plots", *QUICK]) == 0
    assert sorted(p.name for p in (folder / "plots").iterdir()) == ["graders.png", "scores.png"]
    assert "lower" not in capsys.readouterr().out.splitlines()[0]


def test_command_prints_or_writes_text(folder, capsys):
    (folder / "odd.csv").write_text(CLEAN.replace("gradee", "pupil"))
    command = ["grade", "odd.csv", "--column", "gradee=pupil", "--model", "mean", "--suggest", "0"]
    assert main(command) == 0
    assert " 8.50 " in capsys.readouterr().out
    assert main([*command, "--out", "g.csv", "--graders", "by.csv"]) == 0
    assert "'=1+1,8.5," in (folder / "g.csv").read_text()
    assert pd.read_csv("by.csv").columns.tolist() == ["grader", "bias", "n_given"]


def test_command_with_mastery_or_earlier_answers(folder):
    (folder / "m.csv").write_text("student,mastery\n007,0.25\nbo,1\n=1+1,0\n")
    (folder / "q.csv").write_text("item,keys\ni1,1\ni2,1\ni3,1\n")
    rows = "007,1,1,1\nbo,0,0,0\n=1+1,1,1,0\nal,0,1,0\ncy,1,0,1\ndi,0,0,1\n"
    (folder / "y.csv").write_text("student,i1,i2,i3\n" + rows)
    command = ["grade", "reviews.csv", "--model", "pg8", "--graders", "by.xlsx", *QUICK]
    assert main([*command, "--mastery", "m.csv"]) == 0
    assert pd.read_excel("by.xlsx")["mastery"].tolist() == [0.25, 0, 1]
    assert main([*command, "--responses", "y.csv", "--q", "q.csv", "--task", "keys"]) == 0
    mastery = peer.task_mastery("y.csv", "q.csv", "keys")[["007", "=1+1", "bo"]]
    assert pd.read_excel("by.xlsx")["mastery"].tolist() == pytest.approx(mastery.tolist(), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "reviews.csv"], "overwritten"),
        (["--out", "./sub/../reviews.csv"], "overwritten"),
        (["--out", "soft.csv"], "overwritten"),
        (["--graders", "hard.csv"], "overwritten"),
        (["--teacher", "mine.csv", "--out", "mine.csv"], "overwritten"),
        (["--out", "a.csv", "--graders", "a.csv"], "overwritten"),
        (["--out", "nowhere/a.csv"], "does not exist"),
        (["--out", "a.pdf"], "end its name"),
        (["--figures", "mine.csv"], "needs a folder"),
        (["--column", "pupil"], "ROLE=NAME"),
        (["--column", "teacher=mine"], "--teacher"),
        (["--scale", "0", "5"], "outside the scale"),
    ],
)
def test_command_refuses_and_changes_no_file(folder, capsys, options, message):
    (folder / "sub").mkdir()
    (folder / "soft.csv").symlink_to("reviews.csv")
    (folder / "hard.csv").hardlink_to("reviews.csv")
    before = {path: path.read_bytes() for path in folder.glob("*.*")}
    assert main(["grade", "reviews.csv", *options]) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.glob("*.*")} == before


def test_figures_show_the_result_and_keep_names_as_text(grade, reviews):
    named = reviews.assign(
        **{role: r"$\oops" + reviews[role].astype(str) + "$" for role in ("grader", "gradee")}
    )
    result = grade(named, {r"$\oops1$": 7})
    _, (left, middle, right) = plt.subplots(1, 3)
    assert psycat.plot.peer_scores(result, ax=left) is left
    assert left.lines[1].get_ydata().tolist() == sorted(result["score"].values)
    assert len(psycat.plot.peer_graders(result, n=2, ax=middle).texts) == 2
    assert middle.lines[1].get_xdata().tolist() == result["bias"].values.tolist()
    assert (
        psycat.plot.peer_agreement(result, result["score"] + 1, ax=right)
        .get_title()
        .startswith("RMSE 1.00")
    )
    left.figure.savefig(io.BytesIO())
    plt.close("all")


def test_figures_of_several_assignments():
    result = peer.grade(peer.simulate_class(50, n_assignments=2, rng=0)[0], model="mean")
    ax = psycat.plot.peer_scores(result, assignment="1")
    assert ax.lines[1].get_ydata().tolist() == sorted(result["score"].sel(assignment=1).values)
    plt.close("all")
    with pytest.raises(ValueError, match="one of 0, 1"):
        psycat.plot.peer_scores(result)
    with pytest.raises(ValueError, match="no reliabilities"):
        psycat.plot.peer_graders(result)


def test_a_rubric_is_read_by_its_total(tmp_path):
    (tmp_path / "rubric.csv").write_text("Reviewer,Author,Style,Total\nal,bo,2,7\nbo,al,3,9\n")
    assert peer.read_reviews(tmp_path / "rubric.csv")["score"].tolist() == [7, 9]
