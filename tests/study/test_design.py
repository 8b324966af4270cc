import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import psycat

from .helpers import assert_same, tiny

SAMPLES = Path(__file__).parent / "samples"


def variance(state):
    return state.mean(np.square) - state.mean() ** 2


def sure(state):
    return state.posterior.max(axis=1) > 0.9


@pytest.mark.parametrize(
    ("factors", "settings", "message"),
    [
        ({}, {"lenght": 3}, "unknown key 'lenght'. Did you mean 'length'"),
        ({}, {"seed": 3}, "the seed is called rng"),
        ({}, {"Replications": 3}, "write this key once, as replications"),
        ({}, {"replications": 0}, "replications must be a whole number"),
        ({}, {"replications": 10**9}, "replications: .* past the limit"),
        ({}, {"rng": -1}, "rng must be a whole number"),
        ({}, {"n": 0}, "^n must be"),
        ({}, {"length": None}, "length: a test needs an end"),
        ({}, {"length": [2, 3]}, "^length takes one .* list its levels in factors"),
        ({}, {"model": ["dina", "gdina"]}, "^model takes one .* list its levels in factors"),
        ({}, {"model": "dina+2pl"}, "model must name .* not both"),
        ({}, {"guess": [0.1, 0.2, 0.3]}, r"^guess must .*\[low, high\]"),
        ({}, {"guess": 0.7, "slip": 0.6}, r"guess \+ slip"),
        ({}, {"hierarchy": ["A1", "A2"]}, "^hierarchy must be pairs"),
        ({}, {"hierarchy": [["A1", "A7"]]}, "hierarchy.*A7"),
        ({}, {"n_items": 1, "length": 1}, "n_items: .* for each attribute"),
        ({}, {"random_start": 4}, "random_start: 4 is more than"),
        ({}, {"min_length": 4, "stop": psycat.Length(3)}, "^min_length must"),
        ({}, {"parameters": "fitted"}, "parameters: unknown parameters"),
        ({}, {"stop": psycat.StandardError()}, "stop: .* IRT parameters"),
        ({}, {"stop": {"largest": 0.9}}, "stop: the table needs a type"),
        ({}, {"stop": {"type": "function"}}, "stop: it lacks the key 'name'"),
        ({}, {"stop": {"type": "Randomesque"}}, "^stop must be a rule"),
        ({}, {"method": {"weight": 0.5}}, "method: the table needs a method"),
        ({}, {"exposure": {"type": "Randomesque", "m": 3}}, "exposure: unknown option .* 'm'"),
        ({}, {"exposure": psycat.RestrictiveThreshold(0.1)}, "exposure: max_rate=0.1 cannot hold"),
        ({}, {"constraints": psycat.Constraints(minimum={"attribute": 9})}, "constraints: "),
        ({}, {"population": psycat.HigherOrder(slopes=[1, 1, 1])}, "population: slopes must"),
        ({}, {"model": "2pl"}, "n_attributes: the model 2pl has no attributes"),
        ({}, {"model": "2pl", "n_attributes": 5, "population": "ho"}, "population: it concerns"),
        ({}, {"bank": "absent.json"}, "bank: .*absent.json"),
        ({}, {"bank": {"q": "q.csv"}}, "bank: .* a table with a path"),
        ({}, {"bank": 3}, "^bank must be an ItemBank"),
        (
            {},
            {"bank": psycat.random_bank(2, 9, rng=0), "slip": 0.1},
            "slip: .* cannot go with bank",
        ),
        ({"metod": ["gini"]}, {}, "factors.metod: unknown key 'metod'. Did you mean 'method'"),
        ({"method": ["gini", "ginni"]}, {}, "factors.method: unknown method 'ginni'"),
        (
            {"method": ["gini", "asi"]},
            {},
            r"^method 'asi' needs IRT .*\(in the condition method=asi\)",
        ),
        ({"method": []}, {}, "factors.method: .* at least one level"),
        ({"method": {"gini", "pwkl"}}, {}, "factors.method: list the levels in order"),
        ({"method": ["gini", "GINI"]}, {}, "two levels are called 'gini'"),
        ({"method": {"a": "gini", "b": "gini"}}, {}, "method=a and method=b are the same"),
        ({"length": [3, 2.5]}, {}, "factors.length: .* whole number"),
        ({"length": [3, 10]}, {}, "length: 10 is more than the bank's 9 items"),
        ({"length": [2]}, {"length": 3}, "factors.length: .* also set for the whole study"),
        ({"rng": [1, 2]}, {}, r"factors.rng: .* above \[factors\]"),
        ({"slip": [0.1], "kind": {"a": {"slip": 0.2}}}, {}, "also set by the factor slip"),
        ({"kind": {"a": {"slop": 0.2}}}, {}, "factors.kind: unknown key 'slop'"),
        ({"a/b": {"a": {"slip": 0.2}}}, {}, "a factor's name takes"),
        ({"pmr": {"a": {"slip": 0.2}}}, {}, "'pmr' is a name in the result"),
        ({"n": range(1, 400), "length": range(1, 400)}, {}, "conditions are past the limit"),
    ],
)
def test_a_mistake_is_refused_with_its_key(factors, settings, message):
    with pytest.raises(ValueError, match=message):
        tiny(factors, **settings)


def test_sympson_hetter_needs_no_pass_rates():
    assert tiny(exposure=psycat.SympsonHetter(0.5)).to_dict()["exposure"]["pass_rates"] is None


def test_factors_must_be_named():
    with pytest.raises(ValueError, match="factors must give the levels"):
        psycat.Study(["gini"])


def test_levels_are_labelled():
    study = tiny(
        {
            "model": ["G-DINA", "dina+rrum"],
            "guess": [0.1, (0.1, 0.2)],
            "population": ["HO", psycat.HigherOrder([1, 2])],
            "method": [variance, psycat.rule("dual_gini", weight=0.5)],
            "exposure": [None, psycat.Randomesque(2)],
            "length": np.array([2, 3]),
            "n": 5,
        },
        irt="2pl",
    )
    assert study.factors == {
        "model": ["gdina", "dina+rrum"],
        "guess": ["0.1", "0.1 to 0.2"],
        "population": ["ho", "HigherOrder(slopes=[1, 2])"],
        "method": ["variance", "dual_gini(weight=0.5)"],
        "exposure": ["none", "Randomesque(n=2)"],
        "length": [2, 3],
        "n": [5],
    }
    assert repr(study).startswith("Study of 128 cells: 2 replications, rng=0\n  model: 'gdina'")


@pytest.fixture(scope="module")
def from_file():
    return psycat.Study.load(SAMPLES / "design.toml", [variance, sure]).run(n_jobs=1)


def test_a_file_and_python_describe_the_same_study(from_file):
    factors = {
        "quality": {"high": {"guess": 0.1, "slip": 0.1}, "low": {"slip": (0.2, 0.3)}},
        "method": {"own": variance, "order": psycat.rule("ipa", pattern="gini")},
        "exposure": [None, psycat.Randomesque(2)],
    }
    population = psycat.MultivariateNormal(0.3)
    settings = {"irt": "rasch", "n_calibration": 40, "stop": sure, "population": population}
    assert_same(tiny(factors, rng=7, guess=0.2, **settings).run(n_jobs=1), from_file)


def test_a_result_holds_what_is_needed_to_run_it_again(from_file):
    assert (from_file.attrs["seed"], from_file.attrs["psycat"]) == ("7", psycat.__version__)
    again = psycat.Study.from_dict(json.loads(from_file.attrs["design"]), [variance, sure])
    assert_same(again.run(n_jobs=1), from_file)


@pytest.mark.parametrize("name", ["os.getcwd", "tests.study.test_design:variance", "variance"])
def test_a_file_reaches_only_the_functions_passed(name):
    for method in (name, {"type": "function", "name": name}):
        with pytest.raises(ValueError, match=r"method: .*functions="):
            psycat.Study.from_dict({"method": method, "length": 3})


def test_a_function_cannot_pass_for_a_built_in_rule():
    with pytest.raises(ValueError, match="both a built-in rule and your own"):
        psycat.Study.from_dict({"method": "gini", "length": 3}, {"gini": variance})


def test_a_file_from_windows_is_read_and_a_broken_one_is_named(tmp_path):
    path = tmp_path / "design.toml"
    path.write_bytes(b'\xef\xbb\xbfLength = 3\r\nexposure = "progressive"\r\nn-items = 20\r\n')
    assert psycat.Study.load(path, replications=3).to_dict() == {
        "replications": 3,
        "rng": 0,
        "length": 3,
        "exposure": {"type": "Progressive"},
        "n_items": 20,
        "factors": {},
    }
    path.write_text("length = 3\nmethod = gini\n")
    with pytest.raises(ValueError, match=r"design.toml: .*line 2"):
        psycat.Study.load(path)


def test_banks_are_read_from_beside_the_design(tmp_path):
    bank = psycat.random_bank(2, 9, rng=0)
    bank.save(tmp_path / "real.json")
    (tmp_path / "items.csv").write_text("item,guess,slip\na,.1,.1\nb,.2,.1\nc,.1,.3\n")
    (tmp_path / "q.csv").write_text("item,add,carry\na,1,0\nb,0,1\nc,1,1\n")
    (tmp_path / "design.toml").write_text(
        'n = 12\nlength = 3\nreplications = 2\nfactors.bank = ["real.json", '
        '{path = "items.csv", q = "q.csv"}]'
    )
    study = psycat.Study.load(tmp_path / "design.toml")
    result = study.run(n_jobs=1)
    assert result["model"].to_series().to_dict() == {"real": "gdina", "items": "dina"}
    assert result["chi2"].sel(bank="items") == 0
    assert_same(result.sel(bank="real").drop_vars("bank"), tiny({}, bank=bank).run(n_jobs=1))
    assert tiny({}, bank=bank).to_dict()["bank"] == {"fingerprint": bank.fingerprint}

    psycat.random_bank(2, 9, rng=1).save(tmp_path / "real.json")
    with pytest.raises(ValueError, match="is not the bank that the design was made with"):
        psycat.Study.from_dict(study.to_dict(), folder=tmp_path)


def test_a_drawn_seed_is_recorded():
    first, second = (tiny(rng=np.random.default_rng(5)) for _ in range(2))
    assert first.seed == second.seed == first.to_dict()["rng"] != tiny(rng=None).seed


def test_a_table_of_correlations_is_a_setting():
    matrix = pd.DataFrame([[1, 0.3], [0.3, 1]], ["A1", "A2"], ["A1", "A2"])
    design = tiny(population=psycat.MultivariateNormal(matrix)).to_dict()
    assert design["population"]["correlation"] == [[1, 0.3], [0.3, 1]]
