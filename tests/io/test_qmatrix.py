import pandas as pd
import pytest

from psycat import read_q

Q = [[1, 0], [1, 1], [0, 1]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [
        "item,add,case\n01,1,0\n02,1,1\n03,0,1\n",
        "Q-matrix;;\n;add;case\n01;1;\n02;x;X\n03;;1\n",
        "add,case,Question\nTRUE,FALSE,01\nTRUE,TRUE,02\nFALSE,TRUE,03\n",
        "Aufgabe,add,case\n01,1,0\n02,1,1\n03,0,1\n",
        "item,skill\n01,add\n02,add\n02,case\n03,case\n",
        "item,attribute,value\n01,add,1\n01,case,0\n02,add,1\n02,case,1\n03,case,1\n",
    ],
)
def test_every_form_reads_alike(saved, text):
    q = read_q(saved(text))
    assert q.to_numpy().tolist() == Q
    assert q.index.tolist() == ["01", "02", "03"]
    assert q.columns.tolist() == ["add", "case"]


@pytest.mark.parametrize(
    "text", ["1,0\n1,1\n0,1\n", "X,skill\n1,0\n1,1\n0,1\n", "1 0\n1 1\n0 1 \n"]
)
def test_without_labels(saved, text):
    q = read_q(saved(text))
    assert q.to_numpy().tolist() == Q
    assert q.index.tolist() == [0, 1, 2]


def test_other_columns(saved):
    path = saved("nr,stem,add,points\n1,One and one,1,2\n2,Two less one,0,3\n")
    with pytest.warns(UserWarning, match="left out 'stem'"):
        assert read_q(path, item="nr", ignore="points").to_dict() == {"add": {"1": 1, "2": 0}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,add,take\nE1,1,0\nE2,,1\n", "line 3, column 'add': the value is missing"),
        ("item,add,take\nE1,1,NA\nE2,,1\n", "'NA' is missing"),
        ("item,add,take\nE1,1,2\n", "'2' is not 0 or 1"),
        ("item,add\nE1,1\nE1,0\n", "'E1' appears more than once"),
        ("item,concept,add\nE1,Sums,1\nE2,Other,0\n", "could be listed in 'concept'"),
        ("skill,E1,E2\nadd,1,0\ntake,0,1\n", "a row for each item"),
        ("item,skill\nE1,add\nE2,add;take\n", "could be one name, or list several"),
    ],
)
def test_nothing_is_misread(saved, text, message):
    with pytest.raises(ValueError, match=message):
        read_q(saved(text))


@pytest.mark.parametrize(
    "cells",
    [
        ['"[2, 5]"', '"[2, 3]"', "[3]"],
        ["\"['2', '5']\"", '"[""2"",""3""]"', "3"],
        ['"c(2L, 5L)"', '"c(2, 3)"', "3"],
        ["[2. 5.]", "[2. 3.]", "[3.]"],
        ['"{2,5}"', '"{2,3}"', "{3}"],
        ["2;5", "2;3", "3"],
        ["2~~5", "2~~3", "3"],
        ["2_5", "2_3", "3"],
        ["2 5", "2 3", "3"],
        ['"2, 5"', '"2,3"', "3"],
    ],
    ids=lambda cells: cells[0],
)
def test_a_list_of_skills_is_several_skills(saved, cells):
    q = read_q(saved("item_id,skill\n" + "".join(f"E{j},{c}\n" for j, c in enumerate(cells))))
    assert q.to_dict("list") == {"2": [1, 1, 0], "5": [1, 0, 0], "3": [0, 1, 1]}


def test_lists_of_words(saved):
    path = saved("item,skill\nE1,add;take\nE2,add;carry\n")
    with pytest.raises(ValueError, match=r"line 2.*give the separator, ';'"):
        read_q(path)
    assert read_q(path, separator=";").columns.tolist() == ["add", "take", "carry"]
    assert read_q(path, separator=False).columns.tolist() == ["add;take", "add;carry"]
    names = ["Mean, median", "Mean", "Area (square)", "1_2", "(1)", "(x,y)", "[Rule: a; {b, c}]"]
    path = saved("item,skill\n" + "".join(f'E{j},"{name}"\n' for j, name in enumerate(names)))
    assert read_q(path).columns.tolist() == names
    frame = pd.DataFrame({"item": ["E1", "E2"], "skills": [["add", "take"], ("add",)]})
    assert read_q(frame).to_dict("list") == {"add": [1, 1], "take": [1, 0]}


@pytest.mark.parametrize("rows", ["E1,AREA\nE2,area\nE3,area\n", "E2,area\nE1,AREA\nE3,Area\n"])
def test_a_skill_in_two_cases_is_one_skill(saved, rows):
    assert read_q(saved("item,skill\n" + rows)).to_dict("list") == {"area": [1, 1, 1]}


@pytest.mark.parametrize(
    "text",
    [
        "item,step,add,take\nE2,1,1,0\nE1,1,0,1\nE2,2,1,1\n",
        "Item,Cat,add,take\nE2,2,1,1\nE2,1,1,0\nE1,1,0,1\n",
        "item,step,skill\nE2,1,add\nE2,2,add~~take\nE1,1,take\n",
    ],
)
def test_a_row_for_each_step(saved, text):
    q = read_q(saved(text))
    assert q.index.tolist() == [("E2", 1), ("E2", 2), ("E1", 1)]
    assert q.index.names == ["item", "step"]
    assert q.to_dict("list") == {"add": [1, 1, 0], "take": [0, 1, 1]}


def test_an_attribute_may_be_called_step(saved):
    assert read_q(saved("item,step,cat\nE1,1,1\nE2,0,1\n")).shape == (2, 2)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("E1,1,1\nE1,3,1\n", "line 3, column 'step': '3' is out of sequence"),
        ("E1,0,1\nE1,1,1\n", "line 2, column 'step': '0' is out of sequence"),
        ("E1,1,1\nE1,1,1\n", "line 3.*on an earlier row"),
    ],
)
def test_faulty_steps(saved, rows, message):
    with pytest.raises(ValueError, match=message):
        read_q(saved("item,step,add\n" + rows))


@pytest.mark.parametrize(
    "text", ["item,add,take\nE1,2,0\nE2,1,1\n", "item,skill,level\nE1,add,2\nE2,add,1\nE2,take,1\n"]
)
def test_levels_must_be_declared(saved, text):
    for levels in (3, {"add": 3, "take": 2}):
        assert read_q(saved(text), levels=levels).to_numpy().tolist() == [[2, 0], [1, 1]]
    with pytest.raises(ValueError, match="levels"):
        read_q(saved(text))
    with pytest.raises(ValueError, match=r"line 2, column .*: '9' is not"):
        read_q(saved(text.replace(",2", ",9")), levels=3)
