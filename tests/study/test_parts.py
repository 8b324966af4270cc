"""Every part of a study may be the user's own."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import psycat
from psycat.study.calibrating import rescaled
from psycat.study.samples import draw_sample

from ..simulation.own_models import Counting, Ogive
from .helpers import assert_same, tiny


def sample_of(study, position=0):
    return draw_sample(study._plan().settings[position], 0, 0)


def own_bank(rng, slip=0.1):
    return psycat.ItemBank.dina(np.tile(np.eye(2), (4, 1)), rng.uniform(0.1, 0.3, 8), slip)


def masters(bank, n, rng):
    return rng.random((n, len(bank.attributes))) < 0.9


def careless(attempt, share=0.5):
    return np.where(attempt.uniform("careless", attempt.item) < share, 0, attempt.score)


def wrong_q(responses, bank, rng):
    return psycat.calibrate(
        responses, bank.q.iloc[:, ::-1].set_axis(bank.attributes, axis=1), rng=rng
    )


def sure(run, bank):
    return run["map_probability"] > 0.8


def first_item(run, bank):
    return {"first_guess": bank.guess.iloc[0], "rate": psycat.exposure_rates(run)}


OWN = [own_bank, masters, careless, wrong_q, sure, first_item]


@pytest.fixture(scope="module")
def own_study():
    return psycat.Study(
        {"calibration": [None, wrong_q], "respond": [None, partial(careless, share=0.6)]},
        bank=partial(own_bank, slip=0.05),
        population=masters,
        respond_calibration=partial(careless, share=0.01),
        metrics=["by_attribute", "by_test_length", sure, first_item],
        n=40,
        n_calibration=60,
        length=4,
        replications=2,
    )


def test_own_parts_take_effect_resume_and_come_back_from_the_design(own_study, tmp_path, started):
    result = own_study.run(tmp_path, n_jobs=1)
    assert (result["amr"].diff("respond")[0] < 0) & (result["amr"].diff("calibration")[0, 0] < 0)
    assert own_study.factors["respond"] == ["none", "careless(share=0.6)"]
    assert result["by_replication"].sel(metric="first_guess")[0, 0].to_series().nunique() == 2
    assert (result["rate_by_item"].sum("item") - 4).pipe(abs).max() < 1e-9
    assert result["converged"].isnull().values.tolist() == [[True] * 2, [False] * 2]
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "result.nc"), result)
    assert (
        pd.read_csv(tmp_path / "summary_by_attribute.csv")["attribute"].tolist() == ["A1", "A2"] * 4
    )
    started.clear()
    again = psycat.Study.from_dict(json.loads(result.attrs["design"]), OWN)
    assert_same(again.run(tmp_path, n_jobs=1), result)
    assert not started


def test_own_parts_are_named_in_a_file(tmp_path):
    (tmp_path / "q.csv").write_text("item,add,carry\na,1,0\nb,0,1\nc,1,1\n")
    (tmp_path / "design.toml").write_text(
        'q = "q.csv"\nslip = {distribution = "beta", a = 2, b = 30}\npopulation = "masters"\n'
        'metrics = ["by_attribute", "sure"]\nlength = 2\nn = 20\nreplications = 2\n'
    )
    q = pd.DataFrame([[1, 0], [0, 1], [1, 1]], list("abc"), ["add", "carry"], dtype=np.int8)
    parts = {
        "slip": stats.beta(a=2, b=30),
        "population": masters,
        "metrics": ["by_attribute", sure],
    }
    study = psycat.Study(q=q, length=2, n=20, replications=2, **parts)
    result = study.run(n_jobs=1)
    assert_same(psycat.Study.load(tmp_path / "design.toml", OWN).run(n_jobs=1), result)
    assert_same(psycat.Study.from_dict(study.to_dict(), OWN).run(n_jobs=1), result)
    with pytest.raises(ValueError, match="both a built-in population and your own"):
        psycat.Study.from_dict({"population": "uniform", "length": 2}, {"uniform": masters})
    with pytest.raises(ValueError, match="has no distribution 'ttest_ind'"):
        psycat.Study.from_dict({"slip": {"distribution": "ttest_ind"}, "length": 2})


def test_a_distribution_resumes_whatever_was_drawn_since(tmp_path, started):
    def study():
        shapes = {"population": stats.norm(1, 2), "b": stats.Normal(mu=0, sigma=2)}
        return psycat.Study(model="2pl", n_items=9, n=12, length=2, replications=2, **shapes)

    study().run(tmp_path, n_jobs=1)
    started.clear()
    stats.norm.rvs()
    study().run(tmp_path, n_jobs=1)
    assert not started


def test_true_values_are_given_or_are_a_factor():
    bank = psycat.ItemBank.irt(b=np.linspace(-1, 1, 9))
    bias = tiny({"theta": [-3, 3]}, bank=bank).run(n_jobs=1)["bias"]
    assert bias[0] > 1 > -1 > bias[1]
    grid = tiny({}, bank=bank, theta=np.repeat([-3, 0.3], 6), metrics="by_ability").run(n_jobs=1)
    assert grid["share_by_ability"].to_series().to_dict() == {-3: 0.5, 0.3: 0.5}
    result = tiny({"alpha": ["01", "11"]}, metrics="by_pattern").run(n_jobs=1)
    assert result["share_by_pattern"].values.tolist() == [[1, 0], [0, 1]]


def test_breakdowns_are_summarised_compared_and_tabulated():
    result = tiny(metrics=["by_attribute"]).run(n_jobs=1)
    assert result["amr_by_attribute"].mean("attribute").values == pytest.approx(
        result["amr"].values
    )
    table = psycat.summarize(result, by="attribute")
    assert (len(table), table.columns[2], "pmr" in table) == (8, "attribute", False)
    gaps = psycat.paired_differences(result)["amr_by_attribute"].mean("attribute")
    assert gaps.values == pytest.approx(result["amr_gain"].values)
    assert psycat.paper_table(result, "amr", columns="attribute").columns == [("A1",), ("A2",)]
    with pytest.raises(ValueError, match=r"run it with metrics=\['by_pattern'\]"):
        psycat.summarize(tiny().run(n_jobs=1), by="pattern")


def test_a_metric_cannot_take_a_factor_s_name():
    with pytest.raises(ValueError, match="'sure' is a name in the result"):
        tiny({"sure": {"a": {"slip": 0.1}}}, metrics=[sure])
    with pytest.raises(psycat.StudyError, match="'length' names both"):
        tiny(metrics={"own": lambda run, bank: {"length": 1}}).run(n_jobs=1)


@pytest.mark.compiled
@pytest.mark.parametrize("true", [{"irt": "2pl"}, {"parameters": "estimated"}])
def test_the_true_ability_does_not_move_with_the_calibration(true):
    bank = psycat.random_bank(3, 20, rng=0)
    if "irt" not in true:  # on a scale of its own, to which the estimates must be linked
        fitted = psycat.random_bank(3, 20, irt="2pl", rng=0)
        bank = fitted.replace(ability=rescaled(fitted.ability, 1.5, 0.7))
    study = tiny(
        {"n_calibration": [50, 3000]}, bank=bank, length=20, n=200, estimation="ml", **true
    )
    small, large = (sample_of(study, position).examinees.theta for position in (0, 1))
    assert (small == large).all()
    few, many = study.run(n_jobs=1)["rmse"].values
    assert few > 2 * many > 0.01


@pytest.mark.compiled
def test_estimates_are_linked_to_a_population_that_is_not_the_prior():
    bank = psycat.ItemBank.irt(a=1.5, b=np.linspace(-1, 3, 12))
    study = tiny({}, bank=bank, population=stats.norm(1, 0.8), parameters="estimated")
    used = sample_of(study).bank
    assert [used.a.mean(), used.b.mean(), used.theta_mean] == pytest.approx([1.5, 1, 0], abs=0.1)


@pytest.mark.parametrize("scale", [2.0, -0.5])
def test_any_item_keeps_its_curves_on_another_scale(scale):
    models = ["rasch", "3pl", "4pl", "grm", "pcm", "gpcm", "nominal", Ogive()]
    part, theta = psycat.random_bank(n_items=40, model=models, rng=0).ability, np.linspace(-2, 2, 5)
    moved = rescaled(part, scale, 0.3).probabilities(scale * theta + 0.3)
    assert moved == pytest.approx(part.probabilities(theta))


@pytest.mark.compiled
@pytest.mark.parametrize(
    "bank",
    [
        {"model": "grm+2pl"},
        {"model": "pcm"},
        {"model": "gpcm", "fitted_model": "grm"},
        {"model": "nominal"},
        {"model": "4pl"},
        {"model": Ogive(), "item_parameters": {"floor": 0.05}},
        {"n_attributes": 2, "model": "dina", "n_categories": [2, 3], "irt": "gpcm"},
        {"n_attributes": 2, "model": "dina", "levels": 3},
        {"n_attributes": 2, "model": Counting(), "n_categories": 3},
    ],
    ids=lambda bank: "-".join(map(str, bank.values())),
)
def test_every_item_model_is_calibrated_and_given(bank):
    size = {"n_items": 12, "length": 6, "n": 400, "n_calibration": 600, "replications": 1}
    result = psycat.Study({"parameters": ["true", "estimated"]}, **bank, **size).run(n_jobs=1)
    true, estimated = result["pmr" if "n_attributes" in bank else "rmse"].values
    assert estimated != true or result["chi2"].diff("parameters") != 0
    assert estimated == pytest.approx(true, abs=0.06)
