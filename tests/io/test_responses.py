import gzip

import numpy as np
import pandas as pd
import pytest

from psycat import read_examinees, read_q, read_responses
from psycat.io import matrix

CLEAN = "id,E1,E2,E3\n007,1,0,1\nZoë,0,,1\n张三,1,1,0\n"
EXPECTED = pd.DataFrame(
    [[1, 0, 1], [0, np.nan, 1], [1, 1, 0]],
    index=pd.Index(["007", "Zoë", "张三"], name="examinee"),
    columns=pd.Index(["E1", "E2", "E3"], name="item"),
    dtype=float,
)
LONG = "User ID,Item,Correct\n" + "".join(
    f"{who},{item},{value:g}\n" for (who, item), value in EXPECTED.stack().dropna().items()
)
RAW = "id,E1,E2,E3\n007,A,d,C\nZoë,B,,c\n张三,a,B,A\n"
KEY = {"E1": "A", "E2": "B", "E3": "C"}
SAVED_AS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(";1", ";1,0"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "bom": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Quiz 3, spring\n\n" + CLEAN,
    "wide title": "Quiz 3, spring, class 2, room 5\n\n" + CLEAN,
    "melted": LONG.replace("Item,Correct", "variable,value"),
    "padded title": "Quiz 3,,,\n,,,\n" + CLEAN,
    "details": "Name,Quiz 3\nVersion,1\nExported,2024-01-31\n\n" + CLEAN,
    "groups": ",Part A,,Part B\n" + CLEAN,
    "empty rows": CLEAN.replace("\nZ", "\n\n,,,\n  \nZ") + ",,,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing commas": "id,E1,E2,E3\n007,1,0,1,\nZoë,0,,1,\n张三,1,1,0,\n",
    "truth": CLEAN.replace(",1", ",TRUE").replace(",0", ",FALSE"),
    "write.csv": '"","E1","E2","E3"\n"007",1,0,1\n"Zoë",0,NA,1\n"张三",1,1,0\n',
    "write.table": '"E1" "E2" "E3"\n"007" 1 0 1\n"Zoë" 0 NA 1\n"张三" 1 1 0\n',
    "row numbers": '"","id","E1","E2","E3"\n"1","007",1,0,1\n"2","Zoë",0,NA,1\n"3","张三",1,1,0\n',
    "unusual name": CLEAN.replace("id", "wer"),
    "ids last": "E1,E2,E3,wer\n1,0,1,007\n0,,1,Zoë\n1,1,0,张三\n",
    "long": LONG,
    "long, repeated": LONG + "007,E1,1\n007,E2,\n",
}


def assert_expected(answers, expected=EXPECTED):
    pd.testing.assert_frame_equal(
        answers, expected, check_index_type=False, check_column_type=False
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", SAVED_AS)
def test_every_form_reads_like_the_clean_file(saved, form):
    assert_expected(read_responses(saved(SAVED_AS[form])))


def test_workbook_and_dataframes(workbook):
    rows = [["Quiz"], [], ["id", "E1", "E2", "E3"], ["007", True, False, 1]]
    assert_expected(read_responses(workbook(A=[*rows, ["Zoë", 0, None, 1], ["张三", 1, 1, "0"]])))
    assert_expected(read_responses(EXPECTED))
    assert_expected(read_responses(EXPECTED.rename_axis(index=None).astype("Int8")))
    assert_expected(read_responses(EXPECTED.stack().rename("score").reset_index()))


def test_without_ids_or_header(saved):
    numbered = EXPECTED.reset_index(drop=True).rename_axis("examinee")
    assert_expected(read_responses(saved("E1,E2,E3\n1,0,1\n0,,1\n1,1,0\n")), numbered)
    bare = read_responses(saved(",,,1\n0,,,1\n1,,1,0\n"))
    np.testing.assert_array_equal(bare[3], [1, 1, 0])
    assert bare.shape == (3, 4)
    assert read_responses(saved("007,1,0\n008,0,0\n")).index.tolist() == ["007", "008"]
    assert read_responses(saved("1,2,3\n1,0,1\n")).columns.tolist() == ["1", "2", "3"]
    assert read_responses(saved("Item 1\n1\n0\n")).shape == (2, 1)


def test_an_item_nobody_answered_keeps_its_place_without_a_header(saved):
    assert read_responses(saved(",1,1\n,0,0\n")).to_dict()[1] == {0: 1, 1: 0}


def test_ids_are_told_from_items(saved):
    numbers = "nr,add\n" + "".join(f"{i},1\n" for i in range(1, 8))
    assert read_responses(saved(numbers)).index.tolist() == list("1234567")
    assert read_responses(saved("subject,verb\n1,0\n1,1\n")).shape == (2, 2)
    assert read_responses(saved("id,verb\n1,0\n")).index.tolist() == ["1"]
    assert read_responses(saved("id,verb\n1,0\n"), examinee=False).shape == (1, 2)
    assert read_responses(saved("nr,verb\n1,0\n"), examinee="NR").index.tolist() == ["1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("E1,E2\n1,1\n2,1\n", "line 3, column 'E1': '2' is not 0 or 1"),
        ("add,take\n1,1\n9,1\n0,0\n", "line 3, column 'add': '9' is not 0 or 1"),
        ("id,E1\na,-1\n", "'-1' is not 0 or 1. Declare it as a missing code"),
        ("1,0,1\n1,0,2\n", "line 2, column 3: '2'"),
        (RAW, "give a key"),
        ("id,E1,E2\na,1,cat\n", "'cat' is not 0 or 1"),
        ("id,capital\na,Paris\n", "'Paris' is not 0 or 1"),
        ("id,E1\na,1\na,0\n", "'a' appears more than once"),
        ("id,E1\na,1\n,0\n", "line 3, column 'id': the value is missing"),
        ("id,E1,E1\na,1,0\n", "more than one column is named 'E1'"),
        ("id,E1,,E3\na,1,0,1\n", "column 3 holds values but has no name"),
        ("id\nann\n", "no item column"),
        ("item,Ann,Bob\nE1,1,0\nE2,0,1\n", "a row for each examinee"),
        (LONG + "007,E1,0\n", "line 10: '007' and 'E1' have another value on line 2"),
        (LONG + "007,e1,0\n", "'e1' is nearly 'E1'"),
    ],
    ids=lambda value: value[:20],
)
def test_nothing_is_misread(saved, text, message):
    with pytest.raises(ValueError, match=message):
        read_responses(saved(text))


def test_declared_missing_codes(saved):
    assert_expected(read_responses(saved(CLEAN.replace(",,", ",9.0,")), missing=9))
    assert_expected(read_responses(saved(CLEAN.replace(",,", ",Omit,")), missing=[-1, "omit"]))


def test_columns_that_are_not_items(saved):
    path = saved(
        "name,id,E1,E2,E3,town,total\nA A,007,1,0,1,Ulm,2\nB B,Zoë,0,,1,Ulm,1\nC C,张三,1,1,0,,2\n"
    )
    with pytest.warns(UserWarning, match="left out 'name', 'town', 'total'"):
        assert_expected(read_responses(path))
    assert_expected(read_responses(path, ignore=["name", "Town", "total"]))
    assert_expected(read_responses(path, items=["E3", "E1"]), EXPECTED[["E3", "E1"]])
    assert read_examinees(path, "total")["total"].tolist() == [2, 1, 2]
    long = saved("id,item,resp,w\nb,E1,1,2\na,E1,0,3\nb,E2,1,2\n")
    assert read_examinees(long).to_dict() == {"w": {"b": 2, "a": 3}}
    with pytest.raises(ValueError, match="differs from an earlier row of that examinee"):
        read_examinees(saved(LONG), "Correct")


def test_empty_rows_that_may_be_examinees_are_reported(saved):
    with pytest.warns(UserWarning, match=r"empty rows \(1\) were left out"):
        assert len(read_responses(saved("E1,E2\n1,\n,\n0,1\n"))) == 2


def test_options_of_a_long_table(saved, monkeypatch):
    path = saved(LONG.replace("User ID,Item,Correct", "wer,was,gut"))
    names = {"examinee": "wer", "item": "was", "response": "gut"}
    assert_expected(read_responses(path, **names, items=["E3", "E1"]), EXPECTED[["E3", "E1"]])
    with pytest.raises(ValueError, match="no item 'E9'"):
        read_responses(path, **names, items=["E9"])
    monkeypatch.setattr(matrix, "MAX_CELLS", 8)
    with pytest.raises(ValueError, match="more than 8 cells"):
        read_responses(path, **names)


@pytest.mark.parametrize(
    "key",
    [
        KEY,
        pd.Series(KEY | {"E9": "A"}),
        "Item,Points,Answer\nE1,1,A\nE2,1,B\nE3,1,C\n",
        "Frage,key\nE1,A\nE2,B\nE3,C\n",
        "item,Lösung\nE1,A\nE2,B\nE3,C\n",
        "E1,E2,E3\nA,B,C\n",
    ],
)
def test_raw_choices_are_scored(saved, key):
    key = saved(key, "key.csv") if isinstance(key, str) else key
    assert_expected(read_responses(saved(RAW), key=key))


def test_keys_of_other_kinds(saved):
    path = saved("id,E1,E2,E3,E4\na,2.0,TRUE,None,A\nb,3,FALSE,All,B\nc,9,,NA,C\n")
    key = {"E1": 2, "E2": "T", "E3": "none", "E4": ["A", "B"]}
    expected = [[1, 1, 1, 1], [0, 0, 0, 1], [np.nan, np.nan, np.nan, 0]]
    np.testing.assert_array_equal(read_responses(path, key=key, missing=9), expected)
    long = saved("id,item,correct,choice\na,E1,0,A\na,E2,1,A\nb,E1,1,C\n")
    np.testing.assert_array_equal(read_responses(long, key=KEY), [[1, 0], [0, np.nan]])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (RAW, {"key": {"E1": "A", "E2": "B"}}, "the key lacks 'E3'"),
        (RAW, {"key": KEY | {"E1": None}}, "no right choice for the item 'E1'"),
        (RAW, {"key": {"E1": 1, "E2": 2, "E3": 3}}, "'A' is not a choice that fits the key"),
        (RAW, {"key": KEY, "choices": "ABC"}, "line 2, column 'E2': 'd' is not a choice"),
        (RAW, {"key": KEY, "choices": "AB"}, "key of the item 'E3' is not one of the choices"),
        (RAW + "KEY,A,B,C\n", {"key": KEY}, "'KEY' is the key, not an examinee"),
        (RAW.replace(",,", ",9,"), {"key": KEY}, "'9' is not a choice"),
        ("id,E1\na,9\n", {"key": {"E1": 2}}, "'9' is not a choice"),
    ],
)
def test_doubtful_scoring_is_refused(saved, text, options, message):
    with pytest.raises(ValueError, match=message):
        read_responses(saved(text), **options)


@pytest.mark.parametrize("name", ["ecpe", "fraction", "timss07_lee", "timss11_aut"])
def test_real_data(shared, name):
    folder = shared / "data" / "diagnosis" / name
    answers, q = read_responses(folder / "responses.csv"), read_q(folder / "q.csv")
    np.testing.assert_array_equal(answers, pd.read_csv(folder / "responses.csv"))
    np.testing.assert_array_equal(q, pd.read_csv(folder / "q.csv", index_col=0))
    assert q.index.tolist() == answers.columns.tolist()
