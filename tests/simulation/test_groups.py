import numpy as np
import pytest
from scipy import stats

import psycat
from psycat import Groups
from psycat.cli import main

BANK = psycat.random_bank(n_items=40, model="2pl", rng=0)
GROUPS = Groups({"strong": stats.norm(1, 0.5), "weak": stats.norm(-1, 2)}, {"weak": 1, "strong": 3})
DESIGN = """
n_attributes = 2
n_items = 12
n = 200
length = 4
replications = 2
metrics = ["by_group"]
parameters = "estimated"
n_calibration = 200
[population]
type = "Groups"
populations = { a = "ho", b = { type = "MultivariateNormal", correlation = 0.2 } }
shares = { a = 0.7, b = 0.3 }
[factors]
method = ["gini", "random"]
"""


def test_each_group_has_its_share_and_its_population():
    run = psycat.simulate(BANK, 8000, length=5, population=GROUPS, rng=0)
    theta = run["true_theta"].to_series().groupby(run["group"].values)
    assert theta.size().to_dict() == {"strong": 6000, "weak": 2000}
    assert theta.mean().tolist() == pytest.approx([1, -1], abs=0.1)
    assert theta.std().tolist() == pytest.approx([0.5, 2], abs=0.1)
    assert (run["group"].values.reshape(-1, 4) == "weak").sum(axis=1).tolist() == [1] * 2000
    assert run["group"].values.tolist() == GROUPS.labels(8000).tolist()
    assert psycat.generate_responses(BANK, 8000, population=GROUPS, rng=0)[1].tolist() == (
        run["true_theta"].values.tolist()
    )
    table, weak = psycat.evaluate(run, by="group"), run.isel(examinee=run["group"] == "weak")
    assert table.at["weak", "rmse"] == pytest.approx(psycat.evaluate(weak)["rmse"])


def test_an_item_can_favour_a_group():
    def barred(attempt):
        return np.where((attempt.group == "weak") & (attempt.item == 0), 0, attempt.score)

    plain, _ = psycat.generate_responses(BANK, 400, population=GROUPS, rng=0)
    answers, _ = psycat.generate_responses(BANK, 400, population=GROUPS, respond=barred, rng=0)
    plain.loc[GROUPS.labels(400) == "weak", "I1"] = 0
    assert answers.equals(plain)
    with pytest.raises(ValueError, match="have no groups"):
        psycat.generate_responses(BANK, 4, respond=barred)


def test_groups_with_one_random_population_are_alike():
    bank = psycat.random_bank(4, 20, rng=0)
    groups = Groups({"a": "ho", "b": "ho"})
    alpha = psycat.generate_responses(bank, 20_000, population=groups, rng=1)[1]
    assert (
        alpha.groupby(groups.labels(20_000), observed=True).mean().diff().abs().max().max() < 0.03
    )


def test_a_study_calibrates_with_its_groups():
    seen = []

    def own(responses, bank, rng, groups):
        seen.append(psycat.calibrate(responses, irt="2pl", groups=groups))
        return seen[-1]

    settings = {"bank": BANK, "population": GROUPS, "length": 10, "metrics": "by_group"}
    settings |= {"parameters": "estimated", "n_calibration": 800, "replications": 1}
    result = psycat.Study({"calibration": [None, own]}, **settings).run(n_jobs=1, progress=False)
    assert seen[0].groups["n"].to_dict() == {"strong": 600, "weak": 200}
    built_in, mine = result["rmse_by_group"].values
    assert built_in == pytest.approx(mine, abs=1e-3)
    assert result["bias_by_group"].sel(group="weak").min() > 0.1


def test_a_design_file_has_groups(tmp_path):
    (tmp_path / "design.toml").write_text(DESIGN)
    command = ["study", str(tmp_path / "design.toml"), "--out", str(tmp_path / "out"), "--quiet"]
    assert main([*command, "--n-jobs", "1"]) == 0
    result = psycat.Study.load(tmp_path / "design.toml").run(tmp_path / "out", progress=False)
    assert result["share_by_group"].sel(rule="gini").values.tolist() == [0.7, 0.3]
    assert "Group" in str(psycat.paper_table(result, "pmr", columns="group"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Groups({"a": "prior"}), "two or more"),
        (lambda: Groups({1: "prior", 2: "prior"}), "must be text"),
        (lambda: Groups({"a": "prior", "b": GROUPS}), "cannot have groups"),
        (lambda: Groups({"a": "prior", "b": "prior"}, {"a": 1}), "a number for each"),
        (lambda: Groups({"a": "prior", "b": "prior"}, {"a": 1, "b": 0}), "the share of 'b'"),
        (lambda: psycat.evaluate(psycat.simulate(BANK, 2, length=1), by="group"), "Groups"),
        (lambda: psycat.Study({}, bank=BANK, length=1, metrics="by_group"), "Groups"),
        (
            lambda: psycat.generate_responses(
                psycat.random_bank(2, 6, rng=0).with_irt(b=0),
                4,
                population=Groups({"a": "uniform", "b": stats.norm()}),
            ),
            "all draw patterns, or all abilities",
        ),
    ],
)
def test_mistakes_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
