import csv
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from psycat import read_responses, write_table
from psycat.io import read_table, to_latex

SAMPLES = Path(__file__).parent / "samples"
LABELS = ["007", "34", "=1+1", "+a", "-b", "@c", "'007", "'t Hart", "1-2", "1.10", "1E5", "MAR1"]
LABELS += ["TRUE", "NA", "张三", "a;=b", 'a,"b"', "a\tb", "a\x01b", "_x0001_", "1" * 20, "#N/A"]
LABELS += ["a\ufffeb", "-1"]


@pytest.mark.parametrize("suffix", ["csv", "TSV", "csv.gz", "xlsx"])
def test_labels_come_back(tmp_path, suffix):
    answers = pd.DataFrame(np.eye(len(LABELS)), index=LABELS, columns=LABELS)
    write_table(answers, tmp_path / f"y.{suffix}")
    back = read_responses(tmp_path / f"y.{suffix}")
    assert back.index.tolist() == back.columns.tolist() == LABELS
    np.testing.assert_array_equal(back, answers)


def is_label(text):
    """Leave out what a reader takes for a number that a spreadsheet or pandas has rewritten."""
    return bool(text) and not re.fullmatch(r"-?\d+\.0|\dE\+\d\d", text)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.text("01.E+-='\" ,;\naé", min_size=1, max_size=5).map(str.strip).filter(is_label),
        min_size=1,
        max_size=4,
        unique=True,
    )
)
def test_any_labels_come_back(tmp_path_factory, suffix, labels):
    path = tmp_path_factory.getbasetemp() / f"labels.{suffix}"
    write_table(pd.DataFrame({"id": labels, "x": 0.1 + 0.2}), path)
    assert read_table(path, {"id": [], "x": []}).ids("id").tolist() == labels


def test_a_spreadsheet_finds_no_formula_and_keeps_patterns(tmp_path):
    table = pd.DataFrame(
        {"=name": ["=1+1", None], "pattern": ["00101", "10101"], "n": ["34", "35"], "x": [-1.0, 2]}
    )
    write_table(table, tmp_path / "t.csv")
    assert list(csv.reader((tmp_path / "t.csv").read_text().splitlines())) == [
        ["'=name", "pattern", "n", "x"],
        ["'=1+1", "00101", "34", "-1.0"],
        ["", "10101", "35", "2.0"],
    ]
    write_table(table, tmp_path / "t.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "t.xlsx").active[2]
    assert [(cell.value, cell.data_type) for cell in cells[:2]] == [("=1+1", "s"), ("00101", "s")]
    assert cells[3].value == -1


def test_other_scripts_are_marked_as_utf8_for_excel(tmp_path):
    write_table(pd.Series([1], index=["张"]), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text("utf-8") == "\ufeff,value\n张,1\n"


def test_sheets_and_unusual_cells(tmp_path):
    day = pd.Timestamp("2024-01-31")
    odd = pd.DataFrame({"a": [np.inf], "b": [10**17 + 1], "c": [day], "d": [("x", 1)], "e": [2]})
    nested = pd.DataFrame({("pmr", "mean"): [0.12345]}, pd.MultiIndex.from_tuples([("gini", 20)]))
    write_table({"odd": odd, "nested": nested}, tmp_path / "t.xlsx", digits=2)
    book = openpyxl.load_workbook(tmp_path / "t.xlsx")
    assert list(book["odd"].values)[1] == ("inf", str(10**17 + 1), day, "('x', 1)", 2)
    assert list(book["nested"].values) == [(None, None, "pmr mean"), ("gini", 20, 0.12)]


def test_latex_keeps_text_literal(tmp_path):
    table = pd.DataFrame({"a_b %": [-0.5, np.nan], "n": [1, 2]}, index=[r"\input{x}", "[1]"])
    write_table(table, tmp_path / "t.tex")
    assert (tmp_path / "t.tex").read_text() == to_latex(table)
    assert to_latex(table).splitlines()[:6] == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r" & a\_b \% & n \\",
        r"\midrule",
        r"\textbackslash{}input\{x\} & $-0.500$ & 1 \\",
        r"{[}1] &  & 2 \\",
    ]


ONE = pd.DataFrame({"x": [1]})


@pytest.mark.parametrize(
    ("table", "name", "message"),
    [
        (ONE, "t.doc", "end its name in"),
        ({"a": ONE, "b": ONE}, "t.csv", "only xlsx holds several"),
        ({"a/b": ONE}, "t.xlsx", "cannot name a sheet"),
        ({"a\x01": ONE}, "t.xlsx", "cannot name a sheet"),
        (pd.DataFrame({"x": ["a" * 40_000]}), "t.xlsx", "longer than the 32,767 characters"),
        ({"a": ONE, "A": ONE}, "t.xlsx", "cannot name a sheet"),
        (pd.DataFrame(np.zeros((1, 20_000))), "t.xlsx", "does not fit on a sheet"),
        ([1], "t.csv", "not a list"),
    ],
)
def test_a_failed_write_leaves_the_old_file(tmp_path, table, name, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=message):
        write_table(table, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_sheet_keeps_every_digit(tmp_path):
    numbers = np.random.default_rng(0).normal(size=200)
    write_table(pd.DataFrame({"x": numbers}), tmp_path / "t.xlsx")
    np.testing.assert_array_equal(read_table(tmp_path / "t.xlsx").numbers("x"), numbers)


def test_a_gzip_file_names_its_own_content(tmp_path):
    write_table(ONE, tmp_path / "t.csv.gz")
    assert (tmp_path / "t.csv.gz").read_bytes()[10:16] == b"t.csv\0"


def test_what_version_0_1_wrote_reads_the_same():
    table = read_table(SAMPLES / "written-1.csv")
    assert table.ids("examinee").tolist() == ["00001", "1-2", "=A1", "NA", "'007", "1.0", "-1"]
    assert table.ids("map_pattern").tolist() == ["001", "111"] * 3 + ["000"]
