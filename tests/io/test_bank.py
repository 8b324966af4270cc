import numpy as np
import pandas as pd
import pytest

from psycat import ItemBank, read_bank, write_table

Q = pd.DataFrame({"A": [1, 1, 0], "B": [0, 1, 1]}, index=["01", "02", "03"])
DINA = ItemBank.dina(Q, guess=[0.2, 0.1, 0.25], slip=[0.1, 0.125, 0.25])
GDINA = ItemBank.gdina(Q, [[0.2, 0.9], [0.1, 0.3, 0.6, 0.8], [0.25, 0.75]])
IRT = ItemBank.irt([2, 1, 0.5], [0.5, -1, 2], [0.2, 0, 0.1], items=Q.index)
ENDS = "item,guess,slip\n01,0.2,0.1\n02,0.1,0.125\n03,0.25,0.25\n"
WITH_Q = "item,A,B,guess,slip\n01,1,0,0.2,0.1\n02,1,1,0.1,0.125\n03,0,1,0.25,0.25\n"
TABLES = "01,.2,.2,.9,.9\n02,.1,.3,.6,.8\n03,.25,.75,.25,.75\n"
OWN = "01,0,.2\n01,1,.9\n02,0,.1\n02,1,.3\n02,10,.6\n02,11,.8\n03,0,.25\n03,1,.75\n"


@pytest.mark.parametrize(
    ("text", "q", "expected"),
    [
        (WITH_Q, None, DINA),
        (
            "Bank 7\n\n" + WITH_Q.replace(",", ";").replace(".", ",").replace(";0;", ";;"),
            None,
            DINA,
        ),
        (ENDS, Q[::-1], DINA),
        (WITH_Q, Q, DINA),
        ("g,s\n0.2,0.1\n0.1,0.125\n0.25,0.25\n", Q.set_axis(["x", "y", "z"]), None),
        ("item,00,01,10,11\n" + TABLES, Q, GDINA),
        ("item,0,1,10,11\n" + TABLES, Q, GDINA),
        (",P(00),P(01),P(10),P(11)\n" + TABLES, Q, GDINA),
        ("item,pattern,p\n" + OWN, Q, GDINA),
        ("item,a,b,c,d\n01,2,.5,.2,1\n02,1,-1,0,1\n03,.5,2,.1,1\n", None, IRT),
        ("item,a,b,g,d\n01,2,.5,.2,-1\n02,1,-1,0,1\n03,.5,2,.1,-1\n", None, IRT),
        ('"",a1,d,g,u\n01,2,-1,.2,1\n02,1,1,0,1\n03,.5,-1,.1,1\n', None, IRT),
        ("item,Difficulty\n01,1\n02,2\n03,3\n", None, ItemBank.irt(b=[1, 2, 3], items=Q.index)),
    ],
)
def test_forms_of_a_parameter_table(saved, text, q, expected):
    expected = expected or ItemBank.dina(q, [0.2, 0.1, 0.25], [0.1, 0.125, 0.25])
    assert read_bank(saved(text), q) == expected


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_what_psycat_writes_comes_back(tmp_path, suffix):
    path, q = tmp_path / f"bank.{suffix}", tmp_path / f"q.{suffix}"
    mixed = ItemBank.concat([DINA.subset(["01", "03"]), ItemBank.dino(Q[1:2], 0.25, 0.125)])
    bank = mixed.subset(Q.index).with_irt(IRT.a, IRT.b, IRT.c)
    bank = bank.with_metadata(area=["x", "007", None], seconds=[30, 45, 60], share=[0.5, 2, 3])
    write_table(bank.to_frame(), path)
    assert read_bank(path) == bank
    write_table(Q, q)
    long = GDINA.probabilities().stack().rename("probability")
    for table in (long, GDINA.to_frame().join(GDINA.probabilities())):
        write_table(table, path)
        assert read_bank(path, q) == GDINA


def test_json_and_dataframes(tmp_path):
    GDINA.save(tmp_path / "bank.json")
    assert read_bank(tmp_path / "bank.json") == GDINA
    assert read_bank(Q.join(GDINA.probabilities())) == GDINA
    with pytest.raises(ValueError, match="is a whole bank"):
        read_bank(tmp_path / "bank.json", Q)


def test_options():
    table = Q.assign(guess=0.1, slip=0.1, anchor=[1, 0, 0], difficulty=[1, 2, 3])
    bank = read_bank(table, attributes=["A", "B"], model="A-CDM")
    np.testing.assert_allclose(bank.table("02"), [0.1, 0.5, 0.5, 0.9])
    assert bank.metadata.columns.tolist() == ["anchor", "difficulty"]
    assert not bank.has_irt
    assert read_bank(IRT.to_frame(), slope_scale=1.702).a.tolist() == [3.404, 1.702, 0.851]


def test_attributes_may_be_named_like_parameters():
    q = pd.DataFrame({"A1": [1, 1, 0], "A2": [0, 1, 1], "S": [1, 0, 0]}, index=Q.index)
    bank = read_bank(q.assign(guess=0.1, slip=0.2, a=1.5, b=0.5))
    assert bank == ItemBank.dina(q, 0.1, 0.2).with_irt(1.5, 0.5)
    q = pd.DataFrame({"X1": [1, 1, 0], "X10": [0, 1, 1]}, index=Q.index)
    assert read_bank(q.assign(guess=0.1, slip=0.2)) == ItemBank.dina(q, 0.1, 0.2)


@pytest.mark.parametrize(
    ("text", "q", "message"),
    [
        ("item,x,y\nE1,.5,.5\n", None, "no item parameters"),
        (ENDS, None, "needs a Q-matrix"),
        (ENDS, Q[:2], "Q-matrix lacks the item '03'"),
        (ENDS.replace("slip", "slop"), Q, "no slip column"),
        (WITH_Q.replace("slip", "slop"), None, "column 'A': '0' is no slope"),
        (WITH_Q, Q.assign(A=1), "line 4, column 'A': '0' differs from the Q-matrix"),
        (ENDS.replace("0.125", "12.5"), Q, "line 3, column 'slip': '12.5' is not a probability"),
        (ENDS.replace("0.125", ""), Q, "line 3, column 'slip': the value is missing"),
        (WITH_Q.replace("02,1,1", "02,1,l"), None, "line 3, column 'B': 'l' is not 0 or 1"),
        (WITH_Q.replace("02,1,1", "02,1,2"), None, "line 3, column 'B': '2' is not 0 or 1"),
        ("item,model,skills,g,s\nE1,GDINA,x;y,.1,.1\n", None, "needs more than guess and slip"),
        ("item,model,skills,g,s\nE1,NIDA,x;y,.1,.1\n", None, "not one of the item models"),
        ("item,b,SE,alpha\nE1,0,.1,1.5\n", None, "'alpha' could hold slopes"),
        ("item,a\nE1,1.5\n", None, "no b column"),
        ("item,a1,a2,d\nE1,1.5,.5,.1\n", None, "second ability"),
        ("item,a,d\nE1,0,.1\n", None, "is no slope"),
        ("item,a,b,d\nE1,1.5,.5,1.9\n", None, "neither -a b nor"),
        ("item,a,b,d\nE1,1,-.9,.9\n", None, "could be -a b or the upper asymptote"),
        ("item,a,b\nE1,1,0\nE2,,1\n", None, "line 3, column 'a': the value is missing"),
        ("item,a,b\nE1,1,0\nE2,1,\n", None, "line 3, column 'b': the value is missing"),
        ("item,a,b,c\nE1,1,0,20\n", None, "line 2, column 'c': '20' is not a probability"),
        ("item,a,b1,b2\nE1,1,0,1\n", None, "line 2, column 'b2': .* give the model"),
        ("item,model,a,b1,b2\nE1,grm,1,1,0\n", None, "E1"),
        ("item,model,a,b1,b2,b3\nE1,gpcm,1,1,,2\n", None, "E1"),
        ("item,model,a,b,b1,b2\nE1,gpcm,1,.3,-1,1\n", None, "stands beside b1"),
        ("item,model,a1,d1,d2\nE1,gpcm,1,1,-1\n", None, "not those of 'gpcm' items"),
        ("item,model,a,b1,b3\nE1,grm,1,0,1\n", None, "the column b2 is missing"),
        ("item,a1,ak0,ak1,ak2,d0,d1\nE1,1,0,1,2,0,1\n", None, "more or fewer weights"),
        ("item,b,area\nE1,0,sums\nE2,0,Sums\n", None, "'Sums' is nearly 'sums'"),
        ("item,model,a,b,c\nE1,3PL,1,0,\n", None, "3PL item 'E1' has no c"),
        ("item,b,standing\nE1,0,gone\n", None, "'gone' is none of 'in use'"),
        ("item,skills,g,s,max_score\nE1,x,.1,.1,2\n", None, "not the highest score"),
        ("ID,PAR1,PAR2\nE1,1,0\n", None, "need a column MODEL"),
        ("item,pattern,p\n" + OWN, None, "needs a Q-matrix"),
        ("item,pattern,p\n01,2,.5\n", Q, "not a pattern"),
    ],
)
def test_nothing_is_misread(saved, text, q, message):
    with pytest.raises(ValueError, match=message):
        read_bank(saved(text), q)
