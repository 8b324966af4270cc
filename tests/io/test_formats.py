"""The same two examinees, as each program saves them. All the samples are made up."""

import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from psycat import read_examinees, read_q, read_responses
from psycat.io import read_table

SAMPLES = Path(__file__).parent / "samples"
FRAME = pd.DataFrame({"id": ["007", "008"], "E1": [1, np.nan], "E2": [0.0, 1.0]})
ROWS = [["id", "E1", "E2"], ["007", 1, 0], ["008", None, 1]]


def assert_answers(path, **options):
    answers = read_responses(path, **options)
    assert (answers.index.tolist(), answers.columns.tolist()) == (["007", "008"], ["E1", "E2"])
    np.testing.assert_array_equal(answers, [[1, 0], [np.nan, 1]])


def rewritten(path, change):
    target = path.with_name("new.xlsx")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)))
    return target


@pytest.mark.parametrize("name", ["answers.xls", "answers.ods", "answers.rds"])
def test_saved_elsewhere(name):
    assert_answers(SAMPLES / name)


def test_spss_declares_its_missing_values(tmp_path):
    import pyreadstat

    labels = {"E1": {0: "wrong", 1: "full credit", 9: "omitted"}}
    path = tmp_path / "y.SAV"
    pyreadstat.write_sav(
        FRAME.fillna(9), path, missing_ranges={"E1": [9]}, variable_value_labels=labels
    )
    assert_answers(path)
    pyreadstat.write_sav(FRAME.fillna(9), path)
    with pytest.raises(ValueError, match=r"y\.SAV, row 2, column 'E1': '9' is not 0 or 1"):
        read_responses(path)


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_codes_that_share_a_label_stay_apart(tmp_path, suffix):
    import pyreadstat

    table = pd.DataFrame({"id": [*"abcd"], "school": [7, 3, 5, None], "age": [9.5, 9, 10, 9]})
    labels = {"school": {3: "Park", 5: "Hill", 7: "Park"}, "age": {99: "Omitted"}}
    path = tmp_path / f"p.{suffix}"
    getattr(pyreadstat, f"write_{suffix}")(table, path, variable_value_labels=labels)
    persons = read_examinees(path)
    assert persons["school"].cat.categories.tolist() == ["Park (3)", "Hill", "Park (7)"]
    assert persons["school"].cat.codes.to_dict() == {"a": 2, "b": 0, "c": 1, "d": -1}
    assert persons["age"].tolist() == [9.5, 9, 10, 9]


def test_stata_sas_and_parquet(tmp_path):
    import pyreadstat

    pyreadstat.write_dta(FRAME.fillna({"E1": 9}).astype({"E1": object}).replace({9: "a"}),
                         tmp_path / "y.dta", missing_user_values={"E1": ["a"]})  # fmt: skip
    pyreadstat.write_xport(FRAME, tmp_path / "y.xpt")
    FRAME.set_index("id").to_parquet(tmp_path / "y.parquet")
    for suffix in ("dta", "xpt", "parquet"):
        assert_answers(tmp_path / f"y.{suffix}")
    stored = pd.read_stata(SAMPLES / "responses.dta")
    np.testing.assert_array_equal(read_responses(SAMPLES / "responses.dta"), stored.iloc[:, -2:])


def test_the_objects_in_a_file_of_r():
    path = SAMPLES / "pilot.RData"
    assert_answers(path, sheet="pilot$dat")
    assert read_q(path, sheet="Q").to_dict() == {
        "add": {"E1": 1, "E2": 1},
        "take": {"E1": 0, "E2": 1},
    }
    assert read_q(path, sheet="bare").to_dict("list") == {0: [1, 1], 1: [0, 1]}
    with pytest.raises(ValueError, match=r"'pilot\$dat', 'pilot\$Q', 'pilot\$bare': name the"):
        read_responses(path)


def test_strict_open_xml(workbook):
    def strict(xml):
        return re.sub(
            rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006",
            rb"purl.oclc.org/ooxml/\1",
            xml,
        )

    assert_answers(rewritten(workbook(A=ROWS), strict))


def test_formulas_stored_as_zero_are_not_wrong_answers(workbook):
    def stored(xml):
        return re.sub(rb"<v ?/>|<v></v>", b"<v>0</v>", xml)

    path = workbook(A=[ROWS[0], ["007", 1, "=1-1"], ROWS[2]])
    with pytest.raises(ValueError, match="cell C2 has no stored result"):
        read_responses(rewritten(path, stored))
    assert_answers(rewritten(path, lambda xml: stored(xml).replace(b'fullCalcOnLoad="1"', b"")))


def test_long_ids_that_were_rounded_are_refused(workbook, saved, tmp_path):
    ids = [110101200803075123 + n for n in range(3)]
    frame = pd.DataFrame({"student": ids, "item": ["a", "b", "c"], "correct": 1})
    frame.astype({"student": float}).to_stata(tmp_path / "y.dta", write_index=False)
    text = frame.to_csv(index=False)
    for source in (
        workbook(A=[list(frame), *frame.to_numpy().tolist()]),
        saved(re.sub(r"\d{18}", "1.10101200803075e+17", text), "r.csv"),
        saved(re.sub(r"\d{18}", "110101200803075000", text).replace("75000,b", "76000,b")),
        tmp_path / "y.dta",
        frame.astype({"student": float}),
    ):
        with pytest.raises(ValueError, match=r"column 'student': .* an id that was rounded"):
            read_responses(source)
    assert read_responses(saved(text)).index.tolist() == list(map(str, ids))
    assert read_table(saved("id,x\n99999,1\n1e+05,1\n")).ids("id").tolist() == ["99999", "100000"]


@pytest.mark.parametrize("suffix", ["sav", "dta", "sas7bdat", "RData", "parquet"])
def test_a_damaged_file_is_named(saved, suffix):
    with pytest.raises(ValueError, match=rf"y\.{suffix}: it is not a \.{suffix} file"):
        read_table(saved("id,E1\na,1\n", f"y.{suffix}"))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(ModuleNotFoundError, match=r"\[formats\]"):
        read_table(SAMPLES / "answers.rds")


@pytest.mark.parametrize("last", ["abcdefgh", "é" * 30, '"a,b"', '"a\nb"', "x" * 100])
@pytest.mark.parametrize("gap", ["", "\n"])
def test_cells_far_below_the_sample_are_whole(saved, last, gap):
    rows = "".join(f"{i % 9},1\n" for i in range(300))
    table = read_table(saved(f"who,x\n{rows}{gap}{last},0\n"))
    assert table.ids("who")[-2:].tolist() == ["2", last.strip('"')]
    assert table.lines[-1] == 302 + len(gap)
