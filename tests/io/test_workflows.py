"""One workbook in, and results out, as a testing programme and a researcher need them."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import psycat
from psycat.cli import main
from psycat.io import read_table, score_table, to_latex

ITEMS = ["001", "002", "003", "004"]
BANK = psycat.ItemBank.dina(pd.DataFrame({"add": 1}, ITEMS), guess=0.2, slip=0.1)


@pytest.fixture
def pilot(workbook):
    right = psycat.generate_responses(BANK, 60, rng=0)[0].to_numpy()
    choices = np.where(right, list("ABCD"), "E").tolist()
    facts = [["004", "d", 2], ["003", "c", 1], ["002", "b", None], ["001", "007", 1]]
    return workbook(
        Answers=[["id", *ITEMS], *([f"s{i}", *row] for i, row in enumerate(choices))],
        Key=[["Item", "Key"], *zip(ITEMS, "ABCD", strict=True)],
        Q=[["Item", "add"], *([item, "x"] for item in ITEMS)],
        Items=[["Bank of 2027"], [], ["Item ID", "Text", "Grade"], *facts],
    )


def test_the_key_may_be_a_sheet(pilot):
    expected = psycat.generate_responses(BANK, 60, rng=0)[0]
    for key in (None, pilot):
        found = psycat.read_responses(pilot, sheet="Answers", key=key, key_sheet="Key")
        np.testing.assert_array_equal(found, expected)


def test_items_keep_their_ids_and_text(pilot):
    items = psycat.read_items(pilot, sheet="Items")
    assert items.index.tolist() == ITEMS[::-1]
    assert items["Text"].tolist() == ["d", "c", "b", "007"]
    np.testing.assert_array_equal(items["Grade"], [2, 1, np.nan, 1])


def test_one_workbook_gives_a_bank_with_its_facts(pilot, tmp_path):
    sheets = "--sheet Answers --key-sheet Key --q-sheet Q --items-sheet Items"
    assert main(["calibrate", str(pilot), *sheets.split(), "--out", f"{tmp_path}/b.json"]) == 0
    bank = psycat.ItemBank.load(tmp_path / "b.json")
    assert bank.metadata["Text"].tolist() == ["007", "b", "c", "d"]
    assert bank.attributes.tolist() == ["add"]


def test_a_required_column_may_carry_a_remark(saved):
    names = {"score": ["mark"]}
    assert read_table(saved("id,Mark (of 20)\na,3\n"), names).require("score") == "Mark (of 20)"
    assert read_table(saved("Mark /20,score\n3,4\n"), names).require("score") == "score"
    with pytest.raises(ValueError, match="could each be the score"):
        read_table(saved("Mark (style),Mark (content)\n3,4\n"), names).require("score")


def test_live_tests_make_one_table():
    done, running = (psycat.AdaptiveTest(BANK, length=2) for _ in range(2))
    while (item := done.next_item()) is not None:
        done.answer(item, 1)
    running.skip(running.next_item())
    table = score_table({"007": done, "012": running.report()})
    assert table.index.tolist() == ["007", "012"]
    assert table[["n_right", "n_skipped"]].to_numpy().tolist() == [[2, 0], [0, 1]]
    assert table["end_reason"].tolist() == [done.end_reason, ""]
    assert table["mastery_add"].tolist() == pytest.approx(
        [done.report().mastery["add"], float("nan")], nan_ok=True
    )
    with pytest.raises(ValueError, match="live tests by id"):
        score_table([done])


def test_results_are_written_as_they_come(tmp_path):
    scores = psycat.score(BANK, [[1, 1, 0, 1]])
    psycat.write_table(scores, tmp_path / "direct.csv")
    psycat.write_table(score_table(scores), tmp_path / "table.csv")
    assert (tmp_path / "direct.csv").read_text() == (tmp_path / "table.csv").read_text()
    assert "0 & 4" in to_latex(scores["n_answered"])
    with pytest.raises(ValueError, match="summarize"):
        psycat.write_table(xr.Dataset({"pmr": ("rule", [0.5])}), tmp_path / "t.csv")
    with pytest.raises(ValueError, match="table comes first"):
        psycat.write_table("t.csv", scores)
    with pytest.raises(ValueError, match="to_frame"):
        psycat.write_table(BANK, tmp_path / "t.csv")


def test_a_variable_keeps_the_order_of_its_levels():
    levels = {"model": ["llm", "dina"], "length": [8, 4], "rule": ["mine", "gini"]}
    lines = to_latex(xr.DataArray(np.arange(8).reshape(2, 2, 2), levels)).splitlines()
    assert lines[2] == r"model & length & mine & gini \\"
    assert lines[4:6] == [r"llm & 8 & 0 & 1 \\", r"llm & 4 & 2 & 3 \\"]
    grouped = xr.DataArray(np.arange(8).reshape(2, 2, 2), levels).stack(across=["model", "length"])
    assert to_latex(grouped).splitlines()[6] == r"mine & 0 & 2 & 4 & 6 \\"


def test_latex_groups_columns_under_their_headings():
    columns = pd.MultiIndex.from_product([["low", "R&D"], [4, 8]])
    table = pd.DataFrame([[1, 2, 3, 4]], pd.Index(["gini"], name="method"), columns)
    assert to_latex(table).splitlines()[2:5] == [
        r" & \multicolumn{2}{c}{low} & \multicolumn{2}{c}{R\&D} \\",
        r"\cmidrule(lr){2-3}\cmidrule(lr){4-5}",
        r"method & 4 & 8 & 4 & 8 \\",
    ]


def test_facts_go_to_their_own_items():
    facts = pd.DataFrame({"Text": list("dcba"), "Item ID": ITEMS[::-1]})
    assert BANK.with_metadata(facts).metadata.to_dict("list") == {"Text": list("abcd")}
    smaller = BANK.drop("002").with_metadata(psycat.read_items(facts))
    assert smaller.metadata["Text"].to_dict() == {"001": "a", "003": "c", "004": "d"}
    assert BANK.with_metadata(facts[["Text"]]).metadata["Text"].tolist() == list("dcba")
    with pytest.raises(ValueError, match="lacks the item '001'"):
        BANK.with_metadata(facts.astype({"Item ID": int}))
    with pytest.raises(ValueError, match="lacks the item '004'"):
        BANK.with_metadata(facts[1:])
    with pytest.raises(ValueError, match="read_items"):
        BANK.with_metadata("items.xlsx")


@pytest.mark.parametrize("key", ["A or C", "A, C", "a/c"])
def test_a_key_of_two_choices_does_not_mark_everyone_wrong(saved, key):
    with pytest.raises(ValueError, match="give each right choice a row"):
        psycat.read_responses(saved("id,E1\nx,A\ny,C\n"), key={"E1": key})
    several = psycat.read_responses(saved(f'id,E1\nx,A\ny,"{key}"\n'), key={"E1": key})
    assert several["E1"].tolist() == [0, 1]


def test_mistakes_with_files_name_their_cause(pilot):
    with pytest.raises(ValueError, match=r"reading the key.*no sheet"):
        psycat.read_responses(pilot, sheet="Answers", key_sheet="Keys")
    with pytest.raises(ValueError, match="leading zeros"):
        BANK.with_irt(b=dict.fromkeys(range(1, 5), 0))
    with pytest.raises(ValueError, match="leading zeros"):
        psycat.read_responses(pilot, sheet="Answers", key=dict(enumerate("ABCD", 1)))
    with pytest.raises(ValueError, match="read_q"):
        psycat.calibrate([[1, 0]], pilot)


def test_scores_join_the_roster_and_leave_the_absent_empty(tmp_path):
    ids = ["00001", "00002", "1-2"]
    answers = pd.DataFrame([[1, 1, 0, 1], [np.nan] * 4, [0, 0, 0, 0]], ids, ITEMS)
    psycat.write_table(psycat.score(BANK.with_irt(b=0), answers), tmp_path / "scores.csv")
    written = pd.read_csv(tmp_path / "scores.csv", dtype=str, index_col=0)
    assert written.index.tolist() == ids
    assert written.loc["00001", ["map_pattern", "alpha_add", "mastered_add"]].tolist() == ["1"] * 3
    assert written.loc["00002"].dropna().to_dict() == {"n_answered": "0"}


def test_mastered_agrees_with_its_probability():
    prior = {"00": 0.3, "01": 0.3, "10": 0.05, "11": 0.35}
    bank = psycat.ItemBank.dina([[1, 0], [0, 1]], 0.49, 0.49, prior=prior)
    row = score_table(psycat.score(bank, [[1, 1]])).iloc[0]
    assert (row["map_pattern"], row["alpha_A1"], row["mastered_A1"]) == ("11", 1, 0)
    assert row["mastery_A1"] < 0.5 < row["mastery_A2"]
    assert row["mastered_A2"] == 1


def test_each_level_has_its_probability():
    bank = psycat.ItemBank.dina([[1, 0], [2, 1]], 0.2, 0.1, levels={"A1": 3})
    levels = score_table(psycat.score(bank, [[1, 0]])).filter(like="probability_A").iloc[0]
    assert levels.index.str[12:].tolist() == ["A1=0", "A1=1", "A1=2", "A2=0", "A2=1"]
    assert levels.sum() == pytest.approx(2)
