import numpy as np
import pandas as pd
import pytest

from psycat import read_responses
from psycat.io import responses

nan = np.nan
SCORES = [["id", "E1", "E2", "E3"], ["a", 2, 0, 1], ["b", 1, "", 0], ["c", 0, 2, 1]]
RATINGS = [["id", "E1", "E2"], ["a", 1, 5], ["b", 4, 2]]
LETTERS = [["id", "E1", "E2"], ["a", "b", "A"], ["b", "C", ""]]


@pytest.fixture(params=["wide", "long", "sparse"])
def read(request, saved):
    """Read rows through each layout, and return the values of the matrix."""

    def run(rows, **options):
        (_, *items), *body = rows
        if request.param != "wide":
            cells = [[r[0], item, x] for r in body for item, x in zip(items, r[1:], strict=True)]
            rows = [["student", "item", "response"], *cells]
        path = saved("".join(",".join(map(str, row)) + "\n" for row in rows))
        answers = read_responses(path, sparse=request.param == "sparse", **options)
        return (answers.unstack() if answers.ndim == 1 else answers).to_numpy().tolist()

    return run


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        (SCORES, {"max_score": 2}, [[2, 0, 1], [1, nan, 0], [0, 2, 1]]),
        (SCORES, {"max_score": {"E1": 2, "E2": 2}}, [[2, 0, 1], [1, nan, 0], [0, 2, 1]]),
        (SCORES, {"max_score": 1, "missing": 2}, [[nan, 0, 1], [1, nan, 0], [0, nan, 1]]),
        (
            SCORES,
            {"max_score": {"E1": 2}, "missing": {"E2": 2}},
            [[2, 0, 1], [1, nan, 0], [0, nan, 1]],
        ),
        (RATINGS, {"min_score": 1, "max_score": 5}, [[1, 5], [4, 2]]),
        (RATINGS, {"min_score": 1, "max_score": 5, "reverse": "E2"}, [[1, 1], [4, 4]]),
        (RATINGS, {"choices": range(1, 6)}, [[1, 5], [4, 2]]),
        (RATINGS, {"key": {"E1": {4: 2, 1: 1}, "E2": 5}}, [[1, 1], [2, 0]]),
        (RATINGS, {"key": {"E1": 4}, "max_score": {"E2": 5}}, [[0, 5], [1, 2]]),
        (RATINGS, {"choices": range(1, 6), "items": ["E2"]}, [[5], [2]]),
        (LETTERS, {"choices": "ABC"}, [["B", "A"], ["C", nan]]),
        (
            [["id", "E1", "E2"], ["a", "agree", "TRUE"], ["b", "disagree", 0]],
            {"choices": {"E1": ["Disagree", "Agree"], "E2": (0, 1)}},
            [["Agree", 1], ["Disagree", 0]],
        ),
        ([["id", "E1"], ["a", 0.25], ["b", 1]], {"partial_credit": True}, [[0.25], [1]]),
    ],
)
def test_scales(read, rows, options, expected):
    np.testing.assert_equal(read(rows, **options), expected)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([*SCORES, ["d", 9, 0, 0]], {"max_score": 2}, r"line \d+, .*'9' is not a whole score from"),
        ([*SCORES, ["d", -1, 0, 0]], {"max_score": 2}, "'-1' is not a whole score"),
        ([*SCORES, ["d", 1.5, 0, 0]], {"max_score": 2}, "'1.5' is not a whole score"),
        ([*SCORES, ["d", "x", 0, 0]], {"max_score": 2}, "'x' is not a whole score"),
        (SCORES, {"max_score": {"E1": 2}}, "'2' is not 0 or 1"),
        (SCORES, {"min_score": 1, "max_score": 2}, "'0' is not a whole score from 1 to 2"),
        (SCORES, {"max_score": 9, "missing": 9}, "both a missing code and a valid answer"),
        (SCORES, {"max_score": 2, "reverse": "E9"}, "no item 'E9' to reverse"),
        (SCORES, {"max_score": 2.5}, "max_score, without an increment such as 0.5, must be a"),
        (SCORES, {"max_score": 2.25, "increment": 0.5}, "no multiple of the increment"),
        (SCORES, {"max_score": 2, "increment": 0.3}, "increment must divide 1"),
        (SCORES, {"max_score": 2, "increment": 0.5, "partial_credit": True}, "not both"),
        ([["id", "E1"], ["a", 0.25]], {"increment": 0.5}, "in increments of 0.5"),
        (SCORES, {"max_score": {"e9": 2}}, "max_score names 'e9', not 'E1'"),
        (SCORES, {"items": ["E3", "E3"]}, "appears more than once"),
        (LETTERS, {"choices": "ABC", "partial_credit": True}, "all items are choices"),
        (RATINGS, {"min_score": 1}, "max_score must be a whole number from 2"),
        (RATINGS, {"choices": range(1, 5)}, "'5' is none of"),
        (RATINGS, {"choices": range(1, 6), "max_score": 5}, "not both"),
        (LETTERS, {"choices": "AB"}, "'C' is none of 'A', 'B'"),
        (LETTERS, {"choices": "ABC", "reverse": "E1"}, "no order to reverse"),
        ([["id", "E1"], ["a", 0.25]], {}, "Ask for partial_credit"),
    ],
)
def test_a_stray_value_is_never_a_score(read, rows, options, message):
    with pytest.raises(ValueError, match=message):
        read(rows, **options)


def test_scores_are_not_taken_for_names_or_ids(saved):
    bare = saved("0,2,1\n1,0,0\n")
    with pytest.raises(ValueError, match="could be names or data"):
        read_responses(bare, max_score=2)
    assert read_responses(bare, max_score=2, header=False).shape == (2, 3)
    essays = saved("essay,sums\n" + "".join(f"{x},1\n" for x in range(3, 9)))
    with pytest.raises(ValueError, match="'essay' could hold ids or answers"):
        read_responses(essays, max_score=10)
    assert read_responses(essays, max_score={"essay": 10}).shape == (6, 2)


def test_partial_credit_without_a_header(saved):
    path = saved("1\t0\t1\t0.5\n0\t1\t1\t1\n1\t1\t0\t0.25\n0\t0\t0\t0\n")
    assert read_responses(path, partial_credit=True)[3].tolist() == [0.5, 1, 0.25, 0]


def test_a_fact_about_examinees_is_no_item(saved):
    path = saved("id,female,cov_urban,time,E1\na,1,0,1,1\nb,0,1,1,0\n")
    with pytest.warns(UserWarning, match="left out 'female', 'cov_urban'"):
        assert read_responses(path).columns.tolist() == ["time", "E1"]
    assert read_responses(path, items=["female"]).shape == (2, 1)


def test_a_row_number_is_not_taken_for_an_examinee(saved):
    text = "id,item,resp,{}\n1,E1,1,Ann\n2,E2,0,Ann\n3,E1,0,Bo\n"
    assert read_responses(saved(text.format("name"))).index.tolist() == ["Ann", "Bo"]
    with pytest.raises(ValueError, match="'id' has another value in each row"):
        read_responses(saved(text.format("wer")))


def test_one_wave_of_a_warehouse_table(saved):
    path = saved("id,item,resp,wave,cov_age\n1,a,0,1,9\n1,b,2,1,9\n1,a,1,2,10\n2,a,1,1,8\n")
    with pytest.raises(ValueError, match="line 4: '1' and 'a' have another value on line 2"):
        read_responses(path, max_score=2)
    first = read_responses(path, max_score=2, where={"wave": 1})
    np.testing.assert_array_equal(first, [[0, 2], [1, nan]])
    with pytest.raises(ValueError, match="no row has 3 in 'wave'"):
        read_responses(path, where={"wave": 3})


def test_a_filter_keeps_the_ids(saved):
    path = saved("id,form,E1\na,1,1\nb,2,0\n")
    assert read_responses(path, where={"id": "b", "form": 2}).to_dict() == {"E1": {"b": 0}}


def test_a_large_and_empty_table_stays_long(saved, monkeypatch):
    rows = [f"s{i},E{i},{i % 2}\n" for i in range(12)]
    path = saved("student,item,correct\n" + "".join(rows) + "s1,E1,\ns1,E1,1\nabsent,E1,\n")
    wide = read_responses(path)
    monkeypatch.setattr(responses, "_DENSE_CELLS", 100)
    long = read_responses(path)
    assert (long.index.names, len(long)) == (["examinee", "item"], 13)
    pd.testing.assert_frame_equal(long.unstack().reindex_like(wide), wide)
    again = read_responses(wide, sparse=True)
    assert again.dropna().to_dict() == long.dropna().to_dict()
    assert again.index[-1][0] == "absent"
    pd.testing.assert_frame_equal(read_responses(path, sparse=False), wide)
    with pytest.raises(ValueError, match="line 14: 's1' and 'E1' have another value on line 3"):
        read_responses(saved("student,item,correct\n" + "".join(rows) + "s1,E1,0\n"), sparse=True)


@pytest.mark.parametrize(("keep", "expected"), [("first", [[0], [1]]), ("last", [[1], [0]])])
def test_one_of_several_attempts(read, keep, expected):
    rows = [["id", "E1"], ["a", 0], ["a", 1], ["b", 1], ["b", 0]]
    assert read(rows, keep=keep) == expected
    with pytest.raises(ValueError, match="keep the first or the last"):
        read(rows)


def test_an_attempt_without_an_answer_does_not_count(saved):
    path = saved("user,item,correct\na,E1,\na,E1,1\na,E1,0\na,E1,\n")
    assert [read_responses(path, keep=keep).iat[0, 0] for keep in ("first", "last")] == [1, 0]


def test_real_scores_and_choices(shared):
    folder = shared / "data" / "scores"
    path = folder / "timss11_aus_twn" / "responses.csv"
    np.testing.assert_array_equal(read_responses(path, max_score=2), pd.read_csv(path, index_col=0))
    path = folder / "sat12" / "choices.csv"
    expected = pd.read_csv(path, index_col=0).replace(8, nan)
    np.testing.assert_array_equal(read_responses(path, choices=range(1, 6), missing=8), expected)
    with pytest.raises(ValueError, match="'8' is none of"):
        read_responses(path, choices=range(1, 6))
