import datetime
import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

from psycat.io import read_table

NAMES = {"student": ["user id", "id"], "score": ["grade"]}
NOON = datetime.datetime(2024, 1, 31, 12, tzinfo=datetime.UTC).timestamp()


@pytest.fixture
def column(saved):
    """Return a table whose column ``x`` holds the given texts, from line 2."""

    def make(*texts, sep=","):
        rows = [f'r{i}{sep}"{text}"\n' for i, text in enumerate(texts)]
        return read_table(saved(f"row{sep}x\n" + "".join(rows)))

    return make


def test_columns_are_found_whatever_their_spelling(saved):
    table = read_table(saved("ID, User_Id ,GRADE,Other\n1,a,2,3\n"), NAMES)
    assert table.find("student") == "User_Id"
    assert table.require("score") == "GRADE"
    assert table.find("score", "other") == "Other"
    assert table.find("time") is None
    with pytest.raises(ValueError, match="no time column among 'ID'"):
        table.require("time")
    with pytest.raises(ValueError, match="no column 'mark'"):
        table.find("score", "mark")


def test_columns_of_one_name_are_refused_only_when_used(saved):
    table = read_table(saved("id,grade,Grade,x,x\na,1,2,3,4\n"), NAMES)
    assert table.ids("id").tolist() == ["a"]
    with pytest.raises(ValueError, match="could each be the score"):
        table.find("score")
    with pytest.raises(ValueError, match="more than one column is named 'x'"):
        table.numbers("x")


def test_usual_names_find_the_header_under_details_of_the_same_shape(saved):
    table = read_table(saved("Course,Algebra\nTeacher,Li\nid,grade\na,7\n"), NAMES)
    assert table.columns == ["id", "grade"]
    assert table.lines.tolist() == [4]


def test_header_can_be_stated(saved):
    path = saved("Course,Algebra\nwho,mark\na,7\n")
    assert read_table(path, header=2).columns == ["who", "mark"]
    assert read_table(path, header=False).columns == [0, 1]
    with pytest.raises(ValueError, match="no header on line 9"):
        read_table(path, header=9)
    with pytest.raises(ValueError, match="header must be a whole number"):
        read_table(path, header=0)


@pytest.mark.parametrize(
    ("texts", "sep", "expected"),
    [
        (["1.5", "-2e1", "NA", ""], ",", [1.5, -20, np.nan, np.nan]),
        (["1,5", "1,234", "NA"], ",", [1.5, 1.234, np.nan]),
        (["1,234", "2"], ";", [1.234, 2]),
        (["1,234.5", "1,234"], ",", [1234.5, 1234]),
        (["1.234,5", "1\xa0234,5"], ";", [1234.5, 1234.5]),
        (["１２", "−3", "1 000"], ",", [12, -3, 1000]),
        (["0.1234567890123456789"], ",", [0.1234567890123456789]),
    ],
)
def test_numbers(column, texts, sep, expected):
    values = column(*texts, sep=sep).numbers("x", allow_missing=True)
    np.testing.assert_array_equal(values, expected)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["1", "1,234"], "could be 1234 or 1.234"),
        (["1.5", "2,5"], "another decimal sign than '1.5'"),
        (["1", "1_2"], "'1_2' is not a number"),
        (["1", "-"], "'-' is not a number"),
        (["1", "#DIV/0!"], "is not a number"),
        (["1", "inf"], "not a finite number"),
        (["1", ""], "the value is missing"),
    ],
)
def test_bad_numbers_are_placed(column, texts, message):
    with pytest.raises(ValueError, match=rf"table\.csv, line 3, column 'x': .*{message}"):
        column(*texts).numbers("x")


def test_booleans(column):
    table = column("TRUE", "false", "1.0", "1,0", "0", "Yes", "FALSCH", "NA", "9.0")
    values = table.booleans("x", allow_missing=True, missing=[9])
    np.testing.assert_array_equal(values, [1, 0, 1, 1, 0, 1, 0, np.nan, np.nan])
    assert column("Y", "N").booleans("x").tolist() == [1, 0]
    with pytest.raises(ValueError, match="'N' is not 0 or 1"):
        column("1", "0", "N").booleans("x")


@pytest.mark.parametrize(
    "texts",
    [
        ["2024-01-31 12:00", "2024-02-01T13:00:00+01:00"],
        ["31/01/2024 12:00", "01/02/2024 12:00"],
        ["1/31/24 12:00 PM", "2/1/24 12:00 PM"],
        ["31.01.24 12:00", "1.2.24 12:00:00"],
        ["2024/1/31 12:00", "2024年2月1日 12:00"],
        ["31 Jan 2024 12:00", "February 1, 2024 12:00"],
        [NOON, NOON + 86400],
    ],
)
def test_times(column, texts):
    values = column(*texts, "NA").times("x", allow_missing=True)
    np.testing.assert_array_equal(values, [NOON, NOON + 86400, np.nan])


def test_times_of_day(column):
    assert column("9:00:00", "10:00:01.5").times("x").tolist() == [32400, 36001.5]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["01/01/2024", "01/02/2024"], "the day or the month first"),
        (["13/01/2024", "01/13/2024"], "has the month first, unlike '13/01/2024'"),
        (["13/01/2024", "24/01/31"], "the day or the year first"),
        (["2024-01-31", "March 3"], "not a date"),
        (["2024-01-31", "2024-02-31"], "not a date"),
        (["2024-01-31", "2024-31-01"], "not a date"),
        (["2024-01-31", "now"], "not a date"),
    ],
)
def test_doubtful_dates_are_refused(column, texts, message):
    with pytest.raises(ValueError, match=f"line 3, column 'x': .*{message}"):
        column(*texts).times("x")


def test_ids(column):
    ids = column("007", "7", " 007 ", "NA", "'t Hart", "'007").ids("x", allow_missing=True)
    assert ids.tolist() == ["007", "7", "007", None, "'t Hart", "007"]
    assert column("34.0", "35.0").ids("x").tolist() == ["34", "35"]
    assert column("1.0", "1.1", "1.10").ids("x").tolist() == ["1.0", "1.1", "1.10"]
    assert column("NA", "JB").ids("x", unique=True).tolist() == ["NA", "JB"]
    assert column("Zoe\u0308", "A\xa0B").ids("x").tolist() == ["Zoë", "A B"]
    with pytest.raises(ValueError, match=r"line 4.*more than once, first on line 2"):
        column("a", "b", "a ").ids("x", unique=True)
    with pytest.raises(ValueError, match="was rounded"):
        column("1.23457E+17").ids("x")


@pytest.mark.parametrize("other", ["ANN", "Ann.", "Ａｎｎ"])
def test_one_label_in_two_spellings(column, other):
    with pytest.raises(ValueError, match=r"line 4.*is nearly 'Ann'"):
        column("Ann", "aNn", other).check_spelling("x")


def test_a_dataframe_gets_the_same_checks():
    frame = pd.DataFrame(
        {
            "mixed": [34, "34", None],
            "grade": pd.array([1, None, 3], dtype="Int64"),
            "right": [True, False, None],
            "when": pd.to_datetime(["2024-01-31 13:00+01:00"] * 3),
            "took": pd.to_timedelta([1, 2, 3], unit="m"),
            "wild": [0, np.inf, np.inf],
        },
        index=pd.Index([5, 6, 7], name="User ID"),
    )
    before = frame.copy()
    table = read_table(frame, NAMES, what="the log")
    assert table.ids(table.require("student")).tolist() == [5, 6, 7]
    assert table.ids("mixed", allow_missing=True).tolist() == [34, 34, None]
    np.testing.assert_array_equal(table.booleans("right", allow_missing=True), [1, 0, np.nan])
    np.testing.assert_array_equal(table.times("grade", allow_missing=True), [1, np.nan, 3])
    assert table.times("when").tolist() == [NOON] * 3
    assert table.take([2]).times("took").tolist() == [180]
    with pytest.raises(ValueError, match=r"the log, row 6, column 'grade': .* is missing"):
        table.numbers("grade")
    with pytest.raises(ValueError, match=r"inf is not a finite number \(2 such rows\)"):
        table.numbers("wild")
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("before", [0, 10_100])
def test_lines_are_counted_past_titles_gaps_and_breaks_in_cells(saved, before):
    text = "Title\n\nid,grade\n" + "a,1\n" * before + '"two\nlines, here",1\n\n,\nb,oops\n'
    with pytest.raises(ValueError, match=f"line {before + 8}, column 'grade'"):
        read_table(saved(text)).numbers("grade")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("a,b\n", "no rows of data"),
        ("a,b\n\n \n", "no rows of data"),
        ("a,b\n,\n", "no rows of data"),
        ("a,b,c\nx,1,0\ny,1\n", "line 3 has too few cells, 2 for 3 columns"),
        ("a,b,c\nx,1,0\ny,1,0,1\n", "line 3 has too many cells"),
        ("a,b,c\n" + "x,1,0\n" * 300 + "y,1\nz,1,0,1\n", "line 302 has too few cells"),
        ('a,b\nx,1\ny,"1\n', "quotation mark is not closed"),
        ('a,b\n"x,1\ny,1\n"z,1\n', "quotation mark is not closed"),
        ("a,b\nx,1\nTotal,1\n", "line 3 is a row of totals"),
        ("a,b\nx,1\n,\nSource: us,\n", "line 4, 'Source: us', looks like a footnote"),
        ("0,1\n1,1\n", "could be names or data"),
        ("a,b\né,1\n".encode("cp1252"), "line 2 is not UTF-8 text"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0)[:-9], "is damaged"),
        (b"PK\x03\x04broken", "not a workbook"),
        (b"\xd0\xcf\x11\xe0", "not a workbook"),
    ],
    ids=lambda value: repr(value[:25]),
)
def test_broken_files_are_refused(saved, content, message):
    with pytest.raises(ValueError, match=rf"table\.csv.*{message}"):
        read_table(saved(content))


def test_other_sources_and_encodings(saved):
    path = saved("学号,x\n张三,1\n".encode("gb18030"))
    assert read_table(path, encoding="gb18030").ids("学号").tolist() == ["张三"]
    with pytest.raises(ValueError, match="unknown encoding"):
        read_table(path, encoding="chinese-ish")
    with pytest.raises(ValueError, match="a path or a DataFrame, not a list"):
        read_table([1])


ROWS = [["id", "grade"], ["a", 1.5], ["b", 2]]


def test_the_sheet_is_chosen_only_when_it_is_clear(workbook):
    path = workbook(Notes=[["Read me"]], Other=[["x", "y"], [3, 4]], Marks=ROWS)
    assert read_table(path, NAMES).numbers("grade").tolist() == [1.5, 2]
    assert read_table(path, sheet="other").columns == ["x", "y"]
    with pytest.raises(ValueError, match="sheets 'Other', 'Marks': name the sheet"):
        read_table(path)
    with pytest.raises(ValueError, match="no sheet 'Q'"):
        read_table(path, sheet="Q")


def test_cells_of_a_workbook(workbook):
    def pad(book):
        book["Marks"]["B4"].number_format = "000"

    rows = [["Title"], [], [None, "id", "when", "x"]]
    rows += [[None, 7, datetime.datetime(2024, 1, 31, 12), 1], [None, 8.0, None, "#DIV/0!"]]
    table = read_table(workbook(pad, Marks=rows))
    assert table.ids("id").tolist() == ["007", "8"]
    assert table.times("when", allow_missing=True)[0] == NOON
    with pytest.raises(ValueError, match="line 5, column 'x': '#DIV/0!'"):
        table.numbers("x")


def test_far_cells_of_a_sheet(workbook):
    def format_far(book):
        book["Marks"]["XFD9000"].number_format = "0.0"

    def fill_far(book):
        book["Marks"]["XFD9000"] = "stray"

    assert len(read_table(workbook(format_far, Marks=ROWS))) == 2
    with pytest.raises(ValueError, match="9,000 rows and 16,384 columns, past the limit"):
        read_table(workbook(fill_far, Marks=ROWS))


def test_a_formula_gives_its_stored_result_or_is_refused(workbook, tmp_path):
    path = workbook(Marks=[*ROWS, ["c", "=B2+B3"]])
    with pytest.raises(ValueError, match="cell B4 has no stored result"):
        read_table(path)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "new.xlsx", "w") as new:
        for name in old.namelist():
            content = old.read(name).replace(b"<v></v>", b"<v />").replace(b"<v/>", b"<v />")
            new.writestr(name, content.replace(b"<v />", b"<v>3.5</v>"))
    assert read_table(tmp_path / "new.xlsx").numbers("grade").tolist() == [1.5, 2, 3.5]
