import gzip
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from psycat import kt, write_table

pytestmark = pytest.mark.filterwarnings("ignore:.* rows, ")


@pytest.fixture
def read(tmp_path):
    def read(text, *columns, **options):
        path = tmp_path / "log.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.replace("|", "\n").encode())
        return kt.read_log(path, *columns, **options)

    return read


def rows(log, *columns):
    return ["/".join(map(str, row)) for row in log[list(columns)].itertuples(index=False)]


def test_usual_names_dates_and_order(read):
    with warnings.catch_warnings(action="error"):
        log = read(
            "User ID;Problem_ID;KC;Is Correct;Timestamp|007;b;x;TRUE;2024-01-02 10:00|"
            "7;a;y;FALSE;2024-01-01 09:00|007;a;y;FALSE;2024-01-01 10:00"
        )
    assert list(log) == ["student", "item", "skill", "correct", "time"]
    assert rows(log, "student", "item", "skill", "correct") == ["007/a/y/0", "007/b/x/1", "7/a/y/0"]
    assert log["time"].tolist() == [1704103200, 1704189600, 1704099600]


def test_a_mapping_names_columns_or_leaves_them_out(read):
    text = "who,item,skill,ok,date|a,1,x,1,soon"
    log = read(text, {"student": "who", "correct": "ok", "time": None, "skill": "item"})
    assert rows(log, "student", "item", "skill", "time") == ["a/nan/1/nan"]
    with pytest.raises(ValueError, match="Did you mean 'student'"):
        read(text, {"studnet": "who"})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        # With times; then an exact repeat, and a second attempt at the same moment.
        ("item,skill,correct,time|p,B,1,5|q,A,0,5|p,A,1,5|q,A,1,9", ["A~~B/1", "A/0", "A/1"]),
        ("item,skill,correct,time|p,A,0,5|p,A,0,5|p,A,1,5|q,A,1,9", ["A/0", "A/1", "A/1"]),
        ("item,skill,correct,time|p,A,1,5|p,B,0,5|q,,1,9|q,A,1,9", ["A~~B/0", "A/1"]),
        # Without times, or with bare dates, equal rows are new attempts.
        ("item,skill,correct|p,A,0|p,B,0|p,A,1|p,B,1|q,A,1|q,A,1",
         ["A~~B/0", "A~~B/1"] + ["A/1"] * 2),
        ("item,skill,correct,time|p,A,1,0|p,A,1,0|q,A,1,0|p,B,1,0", ["A/1"] * 3 + ["B/1"]),
        ("item,skill,correct,date|p,A,1,2024-01-02|p,A,1,2024-01-02|p,A,0,2024-01-01",
         ["A/0"] + ["A/1"] * 2),
        # Without items, simultaneous rows are one problem, unless they are a quiz.
        ("skill,correct,time|A,1,5|B,1,5|A,0,9", ["A~~B/1", "A/0"]),
        ("skill,correct,time|A,1,5|B,1,5|A,0,9|B,1,9", ["A/1", "B/1", "A/0", "B/1"]),
        ("item,skill,correct,order_id|p,A,1,8|q,A,0,3|p,B,1,8|p,B,1,8", ["A/0", "A~~B/1"]),
        ("item,skill,correct,log_id|p,A,1,1|p,B,1,2", ["A~~B/1"]),
    ],
)  # fmt: skip
def test_which_rows_are_one_interaction(read, text, expected):
    log = read("user," + text.replace("|", "|s,"))
    assert rows(log, "skill", "correct") == expected


def test_dropped_rows_are_counted_and_reported(read):
    text = "user,item,skill,correct,time|s,p,A,,1|s,,,1,2|s,p,A,1,|s,q,,1,4|s,p,A,1,5|s,p,A,1,5"
    with pytest.warns(UserWarning, match="of 6 rows, 1 dropped for lack of an answer.*1 kept"):
        log = read(text)
    assert rows(log, "item") == ["q", "p"]
    assert list(log.attrs["counts"].values()) == [6, 1, 1, 1, 0, 1, 0, 1]


def test_partial_credit_needs_a_pass_mark(read):
    text = "user,item,score|s,p,0.5|s,q,1|s,r,"
    with pytest.raises(ValueError, match=r"line 2, column 'score'.*pass_mark"):
        read(text)
    assert read(text, pass_mark=1)["correct"].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("text", "unit", "gap"),
    [
        ("timestamp|1700000000000|1700000060000", None, 60),
        ("timestamp|1|1.5", "days", 43_200),
        ("date,time|2024-01-01,23:59:00|2024-01-02,00:01:00", None, 120),
        ("time,timestamp|31,1700000000|4,1700000050", None, 50),  # "time" is the time taken
    ],
)
def test_times_become_seconds(read, text, unit, gap):
    log = read("user,item,correct," + text.replace("|", "|s,p,1,"), time_unit=unit)
    assert log["time"].diff()[1] == gap


def test_lists_of_skills_in_a_dataframe():
    table = pd.DataFrame({"student": [1, 1, 2, 2], "skill": [None, ["b", "a"], ("a",), []]})
    table = table.assign(item=range(4), correct=[0, 1, 0, 1])
    assert rows(kt.read_log(table), "skill") == ["nan", "a~~b", "a", "nan"]
    assert kt.LogisticKT(rng=0).fit(table).vocabulary.skills == ["a", "b"]


def test_skills_from_a_table(read):
    skills = pd.DataFrame({"item_id": [1, 1, 2, 4], "kc_id": ["b", "a", "a", None]})
    log = read("user,item,correct|s,1,1|s,2,0|s,3,0", skills=skills)
    assert rows(log, "skill") == ["a~~b", "a", "nan"]
    with pytest.raises(ValueError, match="none of the log's items"):
        read("user,item,correct|s,9,1", skills=skills)


@pytest.mark.parametrize(
    "text",
    [
        "2|5,5|1,1|1|07|0",
        '"2.0"|"5.0","5"|1.0,1.0|1|"07"|0',
        "\ufeff2,,\r\n5, 5,\r\n1,1,\r\n\r\n1,,\r\n07,,\r\n0,,\r\n",
        gzip.compress(b"2\n5\t5\n1\t1\n1\n07\n0\n", mtime=0),
        "2\n5;5\n1;1\n1\n07\n0".encode("utf-16"),
    ],
)
def test_three_lines(read, text):
    assert rows(read(text), "student", "item", "skill", "correct") == ["0/5/5/1"] * 2 + [
        "1/07/07/0"
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2|5,5|1,1|3|1,2|0,0", "line 5: there are 2 values, and the student should have 3"),
        ("2|5,5|1,1|1|7", "line 4: a student takes three lines"),
        ("2|5,5|1,2", "line 3: the answer '2'"),
        (b"123\xff\n", "line 1 is not UTF-8"),
        ("user,item,correct,time|s,p,1,46095.375|s,q,1,46096", "spreadsheet's dates"),
        ("user,correct|s,1", "no item and no skill column"),
        ("item,correct|p,1", "no student column"),
        ("user,item,correct|s,p,1|,p,1", "line 3, column 'user'"),
        ("user,item,correct|s,p,", "no row is left"),
    ],
)
def test_bad_files_are_explained(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_title_that_is_a_number_is_not_three_lines(read):
    assert len(read("2024|user,item,correct|1,1,1|1,2,0")) == 2


def test_the_assistments_download_is_latin_1(read):
    text = (
        b"order_id,assignment_id,user_id,problem_id,original,correct,skill_id,answer_text\n"
        b"2,9,1,11,0,1,,\xd7\n1,9,1,10,1,0,4,a\n1,9,1,10,1,0,5,a\n"
    )
    assert rows(read(text), "item", "skill") == ["10/4~~5", "11/nan"]
    assert rows(read(text, scaffolding=False), "item") == ["10"]


def test_the_real_assistments_download(shared):
    path = shared / "data/tracing/assist2009_raw_sample/skill_builder_sample.csv.gz"
    raw = pd.read_csv(path).sort_values("order_id").drop_duplicates("order_id")
    log = kt.read_log(path)
    for student, own in raw.groupby("user_id"):
        found = log[log["student"] == str(student)]
        assert rows(found, "item", "correct") == rows(own, "problem_id", "correct")


def test_a_written_log_reads_back(tmp_path):
    log = kt.read_log(kt.random_log(3, 5, rng=0).astype({"student": str}))
    for name in ("log.csv", "log.xlsx"):
        write_table(log, tmp_path / name)
        pd.testing.assert_frame_equal(kt.read_log(tmp_path / name), log)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.integers(0, 2)] * 3, st.integers(1, 4)), min_size=1, max_size=20))
def test_each_student_item_and_moment_is_one_row_with_all_its_skills(records):
    table = pd.DataFrame([*records, (9, 9, 9, 9)], columns=["student", "item", "skill", "time"])
    log = kt.read_log(table.assign(correct=table["time"] % 2))
    keys = ["student", "time", "item"]
    expected = table.groupby(keys)["skill"].agg(lambda s: "~~".join(map(str, np.unique(s))))
    assert log.set_index(keys)["skill"].astype(str).sort_index().tolist() == expected.tolist()
    assert (log.groupby("student")["time"].diff().dropna() >= 0).all()
    pd.testing.assert_frame_equal(kt.read_log(log), log, check_dtype=False)
