import os

import numpy as np
import pandas as pd
import pytest

import psycat
from psycat.cli import main
from psycat.io import read_table, score_table

Q = pd.DataFrame({"=add": [1, 1, 0, 0, 1, 1], "carry": [0, 0, 1, 1, 1, 0]}, index=list("UVWXYZ"))
BANK = psycat.ItemBank.dina(Q, guess=0.15, slip=0.15)
CALIBRATE = "calibrate y.csv --q q.csv --out new.json"


@pytest.fixture(autouse=True)
def answers(tmp_path, monkeypatch):
    """Work in a folder that holds y.csv, q.csv and bank.json."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    p = BANK.probabilities().to_numpy().T[rng.choice(4, 200, p=[0.35, 0.15, 0.15, 0.35])]
    ids = pd.Index([f"{i:03}" for i in range(200)], name="id")
    table = pd.DataFrame(rng.random(p.shape) < p, ids, Q.index, dtype=int)
    table.to_csv("y.csv")
    Q[::-1].to_csv("q.csv")
    BANK.with_irt(a=1.2, b=0).save("bank.json")
    return table


def run(command):
    return main(command.split())


def assert_same_bank(path, fit):
    bank = psycat.ItemBank.load(path)
    np.testing.assert_allclose(bank.probabilities(), fit.bank.probabilities(), atol=1e-9)
    assert bank.models.tolist() == fit.bank.models.tolist()


def test_calibrate_gives_the_bank_of_the_function(answers, capsys):
    assert run(f"{CALIBRATE} --model DINA --irt rasch --report fit.xlsx") == 0
    fit = psycat.calibrate(answers, Q, model="dina", irt="rasch")
    assert_same_bank("new.json", fit)
    assert f"{fit.loglik:.2f}" in capsys.readouterr().out
    sheets = pd.read_excel("fit.xlsx", sheet_name=None)
    assert list(sheets) == ["items", "parameters", "population", "model fit", "item fit"]
    expected = pd.concat([fit.standard_errors(), fit.irt.standard_errors()])
    np.testing.assert_allclose(sheets["parameters"]["se"], expected["se"])


def test_calibrate_with_weights_models_and_a_hierarchy(answers):
    weights = np.arange(200) % 3 + 1
    answers.assign(W2=weights).to_csv("y.csv", sep=";")
    models = pd.Series(["dina"] * 3 + ["dino"] * 3, Q.index.rename("item"), name="model")
    models.to_csv("models.csv")
    options = "--weights w2 --models models.csv --hierarchy =add carry --report fit.csv"
    assert run(f"{CALIBRATE} {options}") == 0
    hierarchy = [("=add", "carry")]
    fit = psycat.calibrate(answers, Q, model=models, weights=weights, hierarchy=hierarchy)
    assert_same_bank("new.json", fit)
    np.testing.assert_allclose(pd.read_csv("fit.csv")["se"], fit.standard_errors()["se"])


def test_calibrate_a_rating_scale_in_groups():
    truth = psycat.ItemBank.grm(1.5, pd.DataFrame([[-1, 0, 1]] * 4, list("abcd")))
    ratings = 1 + psycat.generate_responses(truth, 200, rng=0)[0].rename_axis("id")
    ratings["b"], ratings["c"] = 5 - ratings["b"], ratings["c"].replace(2, 3)
    ratings.to_csv("y.csv")
    persons = pd.DataFrame({"sex": ["m", "f"] * 100, "w": np.arange(200) % 3 + 1}, ratings.index)
    persons[::-1].to_csv("persons.csv")
    scale = "--min-score 1 --max-score 4 --reverse b"
    groups = "--persons persons.csv --groups sex --weights w --free d"
    assert run(f"calibrate y.csv --irt grm {scale} {groups} --out new.json") == 0
    bank = psycat.ItemBank.load("new.json")
    options = {"groups": persons["sex"], "weights": persons["w"], "free": ["d"], "reverse": ["b"]}
    assert bank == psycat.calibrate(ratings, irt="grm", categories=[1, 2, 3, 4], **options).bank
    assert bank.coding.categories(1) == (4, 3, 2, 1)


def test_calibrate_raw_choices_with_their_key():
    truth = psycat.ItemBank.gpcm(1.0, pd.DataFrame([[0.5, 1]] * 5, list("vwxyz")))
    scores = psycat.generate_responses(truth, 300, rng=0)[0]
    scores.map({0: "B", 1: "C", 2: "A"}.get).to_csv("y.csv")
    pd.Series("A", scores.columns, name="key").to_csv("key.csv")
    assert run("calibrate y.csv --irt nominal --choices A,B,C --key key.csv --out new.json") == 0
    theta = psycat.score(psycat.ItemBank.load("new.json"), [["A"] * 5, ["B"] * 5])["theta"].values
    assert theta[0] > 0 > theta[1]


def test_calibrate_steps_and_levels():
    bank = psycat.random_bank(2, 10, model="dina", n_categories=3, levels=3, rng=0)
    psycat.generate_responses(bank, 200, rng=0)[0].to_csv("y.csv")
    bank.q.to_csv("q.csv")
    bank.models.to_csv("models.csv")
    assert run(f"{CALIBRATE} --levels 3 --max-score 2 --sequential --models models.csv") == 0
    fitted = psycat.ItemBank.load("new.json")
    assert fitted.q.equals(bank.q)
    assert (fitted.models == "dina").all()


def test_calibrate_joins_items_to_a_bank():
    BANK.subset("UVWX").save("old.json")
    assert run(f"{CALIBRATE} --fixed old.json --model dina") == 0
    bank = psycat.ItemBank.load("new.json")
    assert bank.guess[:4].tolist() == [0.15] * 4
    assert len(bank) == 6


@pytest.mark.parametrize("name", ["scores.csv", "scores.xlsx"])
def test_score_writes_what_the_function_gives(answers, name):
    assert run(f"score bank.json y.csv --out {name}") == 0
    expected = psycat.score(psycat.ItemBank.load("bank.json"), answers)
    table = read_table(name)
    assert table.ids("examinee").tolist() == answers.index.tolist()
    assert table.ids("map_pattern").tolist() == expected["map_pattern"].values.tolist()
    np.testing.assert_allclose(table.numbers("mastery_=add"), expected["mastery"][:, 0])
    np.testing.assert_allclose(table.numbers("theta"), expected["theta"])
    assert score_table(expected.sel(examinee="007")).equals(score_table(expected).loc[["007"]])


def test_score_prints_raw_choices_scored_by_a_table_of_parameters(tmp_path, capsys):
    (tmp_path / "items.csv").write_text("item,g,s\n" + "".join(f"{i},.1,.1\n" for i in Q.index))
    (tmp_path / "key.csv").write_text("U,W\nA,B\n")
    (tmp_path / "raw.csv").write_text("id,U,W\n007,a,C\n008,-1,B\n")
    options = "--q q.csv --key key.csv --choices A,B,C --missing -1"
    assert run(f"score items.csv raw.csv {options}") == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert rows[1] == ["007", "2", "10", "0.81", "1", "1", "0", "1", "0", "0.9", "0.1"]
    assert rows[2][:2] == ["008", "1"]


def test_score_takes_a_bare_matrix_in_the_order_of_the_bank(answers, capsys):
    answers.to_csv("y.csv", index=False, header=False)
    assert run("score bank.json y.csv --header 0") == 0
    assert "200 examinees; --out writes them all" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("score bank.json y.csv --out ./y.csv", "is also an input"),
        ("score bank.json y.csv --out link.csv", "is also an input"),
        ("score bank.json y.csv --out nowhere/s.csv", "does not exist"),
        ("score bank.json y.csv --out .", "it is a folder"),
        ("score bank.json y.csv --out s.doc", "end its name in"),
        ("score bank.json absent.csv", "absent.csv"),
        ("score y.csv bank.json", "no item parameters"),
        ("score bank.json q.csv", "unknown item"),
        ("calibrate y.csv --out new.json", "give --q"),
        ("calibrate y.csv --q q.csv --out new.csv", "a .json file"),
        ("calibrate y.csv --fixed bank.json --out bank.json", "is also an input"),
        (f"{CALIBRATE} --report q.csv", "is also an input"),
        (f"{CALIBRATE} --report new.json", "is also another output"),
        (f"{CALIBRATE} --model dinna", "Did you mean 'dina'"),
        (f"{CALIBRATE} --weights w2", "no column 'w2'"),
    ],
)
def test_a_mistake_is_one_line_and_changes_no_file(tmp_path, capsys, command, message):
    os.link("y.csv", "link.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run(command) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("psycat: error: ")
    assert message in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_score_takes_the_answers_that_the_bank_has(tmp_path, capsys):
    bank = psycat.ItemBank.grm(1.5, [[-1, 1], [-1, 1]], items=["U", "W"])
    labelled = bank.with_categories({"U": [1, 2, 3], "W": [3, 2, 1]})
    labelled.save(tmp_path / "bank.json")
    psycat.write_table(bank.parameters().drop(columns="model"), tmp_path / "bank.csv")
    (tmp_path / "y.csv").write_text("id,U,W\nann,3,1\nabsent,,\n")
    theta = f"{psycat.score(bank, [[2, 2]])['theta'].item():.3f}"
    for options in ("bank.json", "bank.csv --model grm --min-score 1 --max-score 3 --reverse W"):
        name, *rest = options.split()
        assert run(f"score {name} y.csv {' '.join(rest)}") == 0
        rows = [line.split() for line in capsys.readouterr().out.splitlines()]
        assert (rows[1][:3], rows[2]) == (["ann", "2", theta], ["absent", "0"])
    assert run("score bank.json y.csv --estimator wle") == 0
    assert (
        f"{psycat.score(bank, [[2, 2]], estimator='wle')['theta'].item():.2f}"
        in capsys.readouterr().out
    )
    assert run("score bank.json y.csv --reverse U") == 1
    assert "already has the answers (1, 2, 3)" in capsys.readouterr().err
    (tmp_path / "y.csv").write_text("id,U,W\nann,3,9\n")
    assert run("score bank.json y.csv") == 1
    assert "line 2, column 'W': '9' is none of" in capsys.readouterr().err


def test_any_name_is_printed_where_the_output_is_a_code_page(tmp_path, monkeypatch):
    psycat.ItemBank.irt(b=[0.0], items=["U"]).save(tmp_path / "bank.json")
    (tmp_path / "y.csv").write_text("id,U\n张三,1\n", encoding="utf-8")
    with (tmp_path / "out.txt").open("w", encoding="cp1252") as out:
        monkeypatch.setattr("sys.stdout", out)
        assert run("score bank.json y.csv") == 0
    assert "张三" in (tmp_path / "out.txt").read_text("utf-8")


def test_sparse_answers_give_the_same_bank_and_scores(tmp_path, monkeypatch):
    answers = psycat.generate_responses(psycat.ItemBank.irt(b=np.linspace(-1, 1, 40)), 400, rng=0)[
        0
    ]
    long = answers.stack().rename("correct").sample(frac=0.09, random_state=0)
    psycat.write_table(long, tmp_path / "y.csv")
    found = []
    for most in (10**9, 0):
        monkeypatch.setattr("psycat.io.responses._DENSE_CELLS", most)
        assert psycat.read_responses(tmp_path / "y.csv").ndim == (2 if most else 1)
        assert run("calibrate y.csv --irt rasch --out bank.json") == 0
        assert run("score bank.json y.csv --out scores.csv") == 0
        found.append(pd.read_csv(tmp_path / "scores.csv"))
    pd.testing.assert_frame_equal(*found, atol=1e-4)
