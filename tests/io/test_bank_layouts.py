"""Polytomous banks as tables: psycat's own, and other programs'.

The mirt samples are ``coef(simplify=TRUE)``, the same with ``IRTpars=TRUE``, and ``probtrace`` at
-1 and 0.5, of one model that mirt fitted to generated answers.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from psycat import ItemBank, read_bank, write_bank, write_table

SAMPLES = Path(__file__).parent / "samples"
THETA = [-1.0, 0.5]
STEPS = [[-1.0, 0.5], [0.25, np.nan]]
LOGISTIC = ItemBank.irt([1.5, 1, 0.8], [0.5, -1, 0], [0, 0.2, 0.1], [1, 1, 0.9], items=[*"xyz"])
GRM = ItemBank.grm([2.0, 0.5], STEPS, items=["g1", "g2"])
GPCM = ItemBank.gpcm([2.0, 0.5], STEPS, items=["p1", "p2"])
PCM = ItemBank.gpcm(b=STEPS, items=["r1", "r2"])
NOMINAL = ItemBank.nominal([[0, -1, 2.5]], [[0, 0.5, 1]], items=["n1"])
MIXED = ItemBank.concat([GRM, LOGISTIC, GPCM, NOMINAL, PCM])
ROWS = pd.MultiIndex.from_tuples([("b", 1), ("b", 2), ("a", 1)], names=["item", "step"])
Q = pd.DataFrame([[1, 0], [1, 1], [0, 1]], ROWS, ["add", "take"])
P = pd.DataFrame(
    [[0.2, 0.2, 0.9, 0.9], [0.1, 0.3, 0.4, 0.8], [0.1, 0.7, 0.1, 0.7]],
    ROWS,
    ["00", "01", "10", "11"],
)
SEQUENTIAL = ItemBank.from_steps(Q, P)
LEVELS = ItemBank.dina(pd.DataFrame({"add": [1, 2], "take": [0, 1]}, [*"ab"]), 0.2, 0.25, levels=3)


def assert_same_curves(bank, expected):
    pd.testing.assert_frame_equal(
        bank.curves(THETA), expected.curves(THETA), check_index_type=False
    )


@pytest.mark.parametrize("bank", [LOGISTIC, GRM, GPCM, PCM, NOMINAL, MIXED])
def test_own_tables_come_back(tmp_path, bank):
    for table in (bank.to_frame(), bank.parameters()):
        write_table(table, tmp_path / "bank.csv")
        assert read_bank(tmp_path / "bank.csv") == bank


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_table_keeps_standing_and_categories(tmp_path, suffix):
    bank = MIXED.with_categories({"g1": [3, 2, 1], "n1": ["A", "b, c", "D"], "p1": [0, 0.5, 1]})
    bank = bank.with_standing("x", "retired", "leaked").with_standing("p2", "on trial")
    write_table(bank.to_frame(), tmp_path / f"bank.{suffix}")
    assert read_bank(tmp_path / f"bank.{suffix}") == bank


def test_the_model_may_be_an_argument():
    table = GPCM.parameters().drop(columns="model")
    assert read_bank(table, model="GPCM") == GPCM
    assert read_bank(table, model="grm").parameters()["model"].tolist() == ["grm"] * 2
    with pytest.raises(ValueError, match="under the model 'rasch', a is 1"):
        read_bank(LOGISTIC.subset("x").to_frame(), model="rasch")
    scaled = read_bank(PCM.parameters(), slope_scale=1.702)
    assert_same_curves(scaled, ItemBank.gpcm(1.702, STEPS, items=PCM.items))


@pytest.mark.parametrize("name", ["mirt_coef.csv", "mirt_irtpars.csv"])
def test_tables_of_mirt(name):
    expected = pd.read_csv(SAMPLES / "mirt_probabilities.csv", index_col=0)
    np.testing.assert_allclose(read_bank(SAMPLES / name).curves(THETA), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("item,a,b,c,d\nx,1.5,.5,0,1\ny,1,-1,.2,1\nz,.8,0,.1,.9\n", LOGISTIC),
        (",alphaj,betaj1,betaj2\ng1,2,-1,.5\ng2,.5,.25,NA\n", GRM),
        (",alphaj,bj,c1,c2\ng1,2,0,1,-.5\ng2,.5,1,.75,NA\n", GRM),
        (",alphaj,deltaj1,deltaj2\np1,2,-1,.5\np2,.5,.25,NA\n", GPCM),
        ("item,model,a,cb1,cb2\ng1,GR,2,-1,.5\ng2,GR,.5,.25,NA\n", GRM),
        (",deltaj1,deltaj2\nr1,-1,.5\nr2,.25,NA\n", PCM),
        (",lambdaj,delta1,delta2\nr1,1,-2,-.5\nr2,0,.25,NA\n", PCM),
        (",alpha1,c1,alpha2,c2\nn1,-1,.5,2.5,1\n", NOMINAL),
        (
            "ID,MODEL,PAR1,PAR2,PAR3\ng1,GR,2,-1,.5\ny,3PL,1,-1,.2\nx,2PL,1.5,.5,\n"
            "p1,GPC,2,-1,.5\nr1,PC,-1,.5,\nr2,1PL,.25,,\n",
            MIXED.subset(["g1", "y", "x", "p1", "r1", "r2"]),
        ),
    ],
    ids=lambda value: str(value)[:22],
)
def test_tables_of_catr_and_testdesign(saved, text, expected):
    assert_same_curves(read_bank(saved(text)), expected)


def test_testdesign_and_flexmirt_samples():
    pool = ItemBank.irt([1.1, 0.8], [-0.4, 0.9], [0.2, 0.15], items=["T1", "T2"])
    assert read_bank(SAMPLES / "testdesign_pool.csv") == pool
    a, intercepts = np.array([1.1, 1.5, 0.75]), np.array([0.4, -0.9, 0.15])
    expected = ItemBank.irt(a, -intercepts / a, items=["q1", "q2", "q3"])
    assert read_bank(SAMPLES / "flexmirt_prm.txt") == expected


def test_each_model_of_flexmirt(saved):
    lines = [
        f"1 y 1 1 1 2 {np.log(0.25)} 1 1",
        "1 g1 1 1 2 3 2 -1 2",
        "1 p1 1 1 3 3 0 1 0 2 0 0.5 1.5",
        "1 n1 1 1 3 3 0 1.25 -2.25 1 0 0.5 0",
        "0 Old 1 1 0 0.0 1.0",
        "1 g1 2 1 2 3 2 -1 2",
        "0 New 2 1 0 0.5 4.0",
    ]
    text = "\r\n".join(lines).replace(" ", "\t")
    bank = read_bank(saved(text, "x-prm.txt"))
    assert_same_curves(bank, MIXED.subset(["y", "g1", "p1", "n1"]))
    assert (bank.theta_sd, bank.for_group("New").theta_sd) == (1, 2)
    for old, new, message in [("g1\t2\t1\t2\t3\t2", "g1\t2\t1\t2\t3\t3", "line 6.*other"),
                              ("y\t1\t1", "y\t1\t2", "line 1.*2 abilities"),
                              ("3\t3\t0\t1\t0", "3\t3\t1\t1\t0", "line 3.*trend")]:  # fmt: skip
        with pytest.raises(ValueError, match=message):
            read_bank(saved(text.replace(old, new), "x-prm.txt"))


@pytest.mark.parametrize(
    ("bank", "layout"),
    [
        (MIXED, "mirt"),
        (LOGISTIC, "mirt"),
        (LOGISTIC, "catR"),
        (ItemBank.concat([GRM, LOGISTIC.subset("x")]), "catr"),
        (ItemBank.concat([GPCM, PCM]), "catR"),
        (ItemBank.concat([GPCM, NOMINAL, LOGISTIC.subset("x")]), "catR"),
    ],
)
def test_what_is_written_for_r_has_the_same_curves(tmp_path, bank, layout):
    write_bank(bank, tmp_path / "bank.csv", layout)
    assert_same_curves(read_bank(tmp_path / "bank.csv"), bank)


def test_what_another_program_cannot_hold(tmp_path):
    with pytest.raises(ValueError, match="a bank in catR has one model"):
        write_bank(MIXED, tmp_path / "bank.csv", "catR")
    with pytest.warns(UserWarning, match="'y': not in use"):
        write_bank(LOGISTIC.with_standing("y", "retired"), tmp_path / "bank.csv", "catR")
    assert read_bank(tmp_path / "bank.csv").items.tolist() == ["x", "z"]


def test_gdina_has_its_own_order_of_patterns(tmp_path):
    path = tmp_path / "bank.csv"
    write_bank(ItemBank.gdina([[1, 1, 1]], [np.arange(1, 9) / 10]), path, "GDINA")
    assert path.read_text().split() == [
        "Item,A1,A2,A3,P(000),P(100),P(010),P(001),P(110),P(101),P(011),P(111)",
        "0,1,1,1,0.1,0.5,0.3,0.2,0.7,0.6,0.4,0.8",
    ]
    write_bank(SEQUENTIAL, path, "GDINA")
    assert read_bank(path) == SEQUENTIAL
    write_bank(LEVELS, path, "GDINA")
    assert read_bank(path, levels=3, model="dina") == LEVELS


def test_the_models_own_parameters_come_back():
    q = pd.DataFrame([[0, 1, 1], [1, 0, 1]], columns=["add", "take", "carry"])
    parts = [getattr(ItemBank, name)(q, guess=0.2, slip=0.1) for name in ("dina", "gdina", "llm")]
    bank = ItemBank.concat([*parts, ItemBank.rrum(q, 0.9, [[0.2, 0.3, 0.4], [0.5, 0.6, 0.7]])])
    back = read_bank(bank.parameters(), bank.q)
    np.testing.assert_allclose(back.probabilities(), bank.probabilities())
    assert back.models.tolist() == bank.models.tolist()


def test_steps_and_levels():
    long = P.rename_axis(columns="pattern").stack().rename("probability").reset_index()
    assert read_bank(Q.join(P)) == read_bank(long, Q) == SEQUENTIAL
    assert read_bank(P.iloc[[1, 2, 0]], Q[::-1].sort_index()) == SEQUENTIAL
    ends = Q.assign(
        guess=0.25, slip=0.125, model=["dina", "dino", "dina"], area=["sums", "sums", "words"]
    )
    bank = read_bank(ends)
    assert (bank.models.tolist(), bank.metadata["area"].tolist()) == (
        ends["model"].tolist(),
        ["sums", "words"],
    )
    assert bank.table("b").loc[2, "10"] == pytest.approx(0.875**2)
    assert read_bank(LEVELS.to_frame(), levels=3) == LEVELS
    assert read_bank(LEVELS.probabilities(), LEVELS.q, levels=3, model="dina") == LEVELS
    for table in (LEVELS.to_frame(), SEQUENTIAL.to_frame().assign(model="dina")):
        with pytest.raises(ValueError, match=r"levels|not the highest score"):
            read_bank(table)
