"""The exports of platforms and scanners. All the samples are made up."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from psycat import kt, peer, rcat, read_q, read_responses

SAMPLES = Path(__file__).parent / "samples"
MOODLE, CANVAS, ZIPGRADE = (
    (SAMPLES / f"{name}.csv").read_text() for name in ("moodle", "canvas", "zipgrade")
)
nan = np.nan


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("text", "options", "ids", "expected"),
    [
        (MOODLE, {}, ["ann@example.org", "bo@example.org"], [[1, 0, 1], [0, nan, 1]]),
        (MOODLE.replace("bo@example.org", ""), {"ignore": "Q3"}, ["Ann Li", "Bo Khan"],
         [[1, 0], [0, nan]]),
        (MOODLE.replace("1 /1.00", "1 /4.00"), {"examinee": "Surname", "items": ["Q1"]},
         ["Li", "Khan"], [[0.25], [0]]),
        (CANVAS, {}, ["31", "32"], [[1, 0], [1, 1]]),
        (CANVAS.replace("?,1.0,502", "?,0.0,502"), {}, ["31", "32"], [[0], [1]]),
        (CANVAS.replace("1.0,", "2.0,"), {"max_score": 2}, ["31", "32"], [[2, 0], [2, 2]]),
        (CANVAS, {"key": {"Q501": 4, "Q502": 11}}, ["31", "32"], [[1, 1], [1, 0]]),
        (ZIPGRADE, {}, ["101", "102"], [[1, 1], [0, 1]]),
        (ZIPGRADE, {"choices": "ABCD"}, ["101", "102"], [["A", "C"], ["B", "C"]]),
        (ZIPGRADE.replace("50,1", "50,2"), {"where": {"Key Version": 2}}, ["102"], [[0, 1]]),
    ],
    ids=lambda value: str(value)[:12],
)  # fmt: skip
def test_quiz_exports(saved, text, options, ids, expected):
    answers = read_responses(saved(text), **options)
    assert answers.index.tolist() == ids
    np.testing.assert_equal(answers.to_numpy().tolist(), expected)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (ZIPGRADE.replace("50,1", "50,2"), {}, "answered different questions"),
        (CANVAS.replace("Khan,32", "Khan,31"), {}, "line 3.*appears more than once"),
        (MOODLE.replace(",-,", ",1.50,"), {}, "line 3, column 'Q2': '1.50' is not a mark from 0"),
        (CANVAS.replace("502: ", ""), {}, "column 12 does not fit"),
        (CANVAS.replace("?,1.0,502", "?,,502"), {}, "column 10 does not fit"),
        (MOODLE, {"choices": "AB"}, "export of Moodle has no choices"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_doubtful_exports(saved, text, options, message):
    with pytest.raises(ValueError, match=message):
        read_responses(saved(text), **options)


@pytest.mark.parametrize("text", [MOODLE, ZIPGRADE], ids=["moodle", "zipgrade"])
def test_the_order_and_case_of_an_export_s_columns_do_not_matter(saved, text):
    head, *rows = (line.split(",")[::-1] for line in text.splitlines())
    changed = "\n".join(map(",".join, [map(str.upper, head), *rows]))
    expected = read_responses(saved(text))
    pd.testing.assert_frame_equal(read_responses(saved(changed)).iloc[:, ::-1], expected)


def test_each_step_of_a_datashop_problem_is_an_interaction():
    log = kt.read_log(SAMPLES / "datashop_steps_merged.txt")
    assert log["correct"].tolist() == [1, 1, 1, 0, 1, 1]
    assert log["time"].diff()[1:].tolist() == [60] * 5
    assert log["item"][:2].tolist() == ["GARDEN1 / width", "GARDEN1 / height"]
    assert log["skill"].nunique() == 5


@pytest.mark.parametrize("name", ["datashop_first_attempt.txt", "datashop_hint.txt"])
def test_a_hint_is_no_right_first_attempt(name):
    assert kt.read_log(SAMPLES / name)["correct"].tolist() == [1, 0, 0]


def test_datashop_transactions(saved):
    path = saved(
        "Anon Student Id,Time,Level (Unit),Problem Name,Step Name,Attempt At Step,Outcome,"
        "KC (fine),KC (fine),KC (coarse),KC (Single-KC)\n"
        "s,2026-02-03 10:01,U1,P,a,1,HINT,add,carry,sums,Single-KC\n"
        "s,2026-02-03 10:02,U1,P,a,2,CORRECT,add,carry,sums,Single-KC\n"
        "s,2026-02-03 10:03,U2,P,a,1,CORRECT,add,,sums,Single-KC\n"
    )
    with pytest.raises(ValueError, match=r"skill models 'KC \(fine\)', 'KC \(coarse\)': name"):
        kt.read_log(path)
    with pytest.warns(UserWarning, match="1 dropped as a later attempt"):
        log = kt.read_log(path, {"skill": "KC (fine)"})
    rows = log[["item", "skill", "correct"]].to_numpy().tolist()
    assert rows == [["U1 / P / a", "add~~carry", 0], ["U2 / P / a", "add", 1]]


def test_pykt_sequences(saved):
    log = kt.read_log(SAMPLES / "pykt_sequences.csv")
    assert log["student"].tolist() == ["11"] * 3 + ["12"] * 2
    assert log["skill"].tolist() == list("33882")
    assert log["correct"].tolist() == [0, 1, 1, 1, 0]
    path = saved(
        "fold,uid,questions,concepts,responses,selectmasks,is_repeat\n"
        '0,7,"1,1,2","3,4,5_6","0,0,1","1,1,1","0,1,0"\n'
        '0,7,"2,9,-1","5_6,3,-1","1,1,-1","-1,1,-1","0,0,-1"\n'
    )
    with pytest.warns(UserWarning, match="1 merged"):
        rows = kt.read_log(path)[["item", "skill", "correct"]].to_numpy().tolist()
    assert rows == [["1", "3~~4", 0], ["2", "5~~6", 1], ["9", "3", 1]]
    with pytest.raises(ValueError, match=r"line 2, column 'concepts'.*another length"):
        kt.read_log(saved('uid,concepts,responses\n1,"3,4","0,1,1"\n'))


def test_lists_of_skills():
    skills = SAMPLES / "skill_lists.csv"
    assert read_q(skills).columns.tolist() == ["2", "5", "3", "7"]
    log = kt.read_log(SAMPLES / "skill_lists_log.csv", skills=skills)
    assert log["skill"].tolist() == ["2~~5", "2~~3", "3~~5~~7", "2~~5", "3~~5~~7"]
    items = rcat.read_items(pd.read_csv(skills).assign(chapter=1, difficulty=1))
    assert items["concept"].tolist() == list("2523357")


def test_skills_in_a_log(saved):
    path = saved("student,skill,correct\na,area,1\na,AREA,0\na,area,1\na,area|sums,1\n")
    with pytest.raises(ValueError, match=r"line 5.*could be one name, or list several"):
        kt.read_log(path)
    assert kt.read_log(path, skill_separator="|")["skill"].tolist() == ["area"] * 3 + ["area~~sums"]


@pytest.mark.parametrize("name", ["peer_row_id.csv", "peer_assessee.csv"])
def test_the_gradee_is_not_the_row_number(name):
    gradees = peer.read_reviews(SAMPLES / name)["gradee"]
    assert {gradee.split()[0] for gradee in gradees} == {"Ann", "Bo", "Cy"}


def test_a_column_that_may_number_the_reviews_must_be_named(saved):
    path = saved((SAMPLES / "peer_row_id.csv").read_text().replace("assessee", "wer"))
    with pytest.raises(ValueError, match="'id' has another value in each row"):
        peer.read_reviews(path)
    assert peer.read_reviews(path, gradee="id")["gradee"].nunique() == 6
