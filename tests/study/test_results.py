from functools import partial

import numpy as np
import pandas as pd
import pytest

import psycat
from psycat.study.samples import draw_sample
from psycat.study.settings import DEFAULTS

from .helpers import assert_same, numbers, tiny
from .paper import DESIGN, PMR_LIMITS, beside_kaplan, beside_paper

SMALL = DEFAULTS | {"n_attributes": 2, "n_items": 9, "n": 12, "n_calibration": 60}
EVERYONE = slice(0, 12)


@pytest.fixture(scope="module")
def result():
    return tiny(replications=3).run(n_jobs=1)


def test_means_errors_and_differences_follow_from_the_replications(result):
    each = result["by_replication"].sel(metric="chi2", length=3).to_pandas()
    gains = each.loc["gini"] - each.loc["random"]
    found = result.sel(length=3, rule="gini")
    expected = [each.loc["gini"].mean(), each.loc["gini"].sem(), gains.mean(), gains.sem()]
    assert [found[f"chi2{end}"] for end in ("", "_se", "_gain", "_gain_se")] == pytest.approx(
        expected
    )
    assert each.loc["gini"].nunique() == 3
    assert (result["replications"] == 3).all()
    assert (result["seconds"] >= 0).all()


def test_a_cell_is_the_simulation_of_its_sample():
    bank = psycat.random_bank(2, 9, rng=0)
    sample = draw_sample(DEFAULTS | {"bank": bank, "n": 12}, 0, 0).examinees
    answers = sample.answers(EVERYONE)
    alpha = sample.truth(EVERYONE, answers)["true_alpha"]
    run = psycat.simulate(bank, responses=answers, alpha=alpha, length=3)
    found = tiny({}, bank=bank, replications=1).run()
    for name, value in psycat.evaluate(run, se=True).items():
        assert found[name] == pytest.approx(value), name
    assert np.isnan(tiny(replications=1).run(n_jobs=1)["pmr_gain_se"]).all()


def test_rules_meet_the_same_examinees_and_answers():
    result = tiny({"method": ["mi", "she", "random"], "length": [2, 9]}).run(n_jobs=1)
    assert (result["chi2_gain"].sel(rule="she") == 0).all()
    assert (result[["amr_gain", "amr_gain_se"]].sel(length=9).to_dataarray() == 0).all()


def test_more_levels_replications_and_factors_leave_a_cell_as_it_was(result):
    factors = {
        "length": [4, 3, 2],
        "model": ["dina", "gdina"],
        "method": ["pwkl", "gini", "random"],
    }
    larger = numbers(tiny(factors, replications=4).run(n_jobs=1))["by_replication"]
    old = numbers(result)["by_replication"]
    assert larger.sel(model="gdina").reindex_like(old).transpose(*old.dims).equals(old)


def test_the_seed_matters_and_the_global_state_does_not(result):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    assert not numbers(tiny(replications=3, rng=1).run(n_jobs=1)).equals(numbers(result))
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


def test_threads_give_the_same_numbers(result):
    assert_same(tiny(replications=3).run(n_jobs=2), result)


def test_estimates_are_used_but_the_truth_answers():
    settings = SMALL | {
        "irt": "2pl",
        "true_theta": "calibrated",
        "population": psycat.HigherOrder(),
    }
    true, estimated = (
        draw_sample(settings | {"parameters": kind}, 0, 0) for kind in ("true", "estimated")
    )
    answers = true.examinees.answers(EVERYONE)
    assert (estimated.examinees.answers(EVERYONE) == answers).all()
    assert true.bank == true.examinees.bank
    assert not np.allclose(estimated.bank.guess, true.examinees.bank.guess)
    theta = psycat.score(estimated.bank, answers)["theta"]
    assert estimated.examinees.truth(EVERYONE, answers)["true_theta"] == pytest.approx(theta.values)


@pytest.mark.parametrize("parameters", ["true", "estimated"])
def test_the_prior_is_the_one_asked_for(parameters):
    prior = [0.7, 0.1, 0.1, 0.1]
    bank = psycat.random_bank(2, 9, rng=0).with_prior(prior).with_metadata(area="x")
    settings = DEFAULTS | {"bank": bank, "n": 2, "n_calibration": 80, "parameters": parameters}
    own, uniform, estimated = (
        draw_sample(settings | {"prior": kind}, 0, 0).bank
        for kind in ("bank", "uniform", "estimated")
    )
    assert own.prior.tolist() == pytest.approx(prior)
    assert uniform.prior.tolist() == [0.25] * 4
    assert 1e-6 < np.abs(estimated.prior - prior).max() < 0.25
    assert np.allclose(estimated.guess, bank.guess) == (parameters == "true")
    assert (estimated.metadata["area"] == "x").all()


def test_the_fitted_model_may_be_wrong():
    sample = draw_sample(SMALL | {"parameters": "estimated", "fitted_model": "dina"}, 0, 0)
    assert (set(sample.examinees.bank.models), set(sample.bank.models)) == ({"gdina"}, {"dina"})


def test_estimates_of_ability_items_are_put_on_the_true_scale():
    bank = psycat.ItemBank.irt(a=0.1, b=np.linspace(40, 60, 6), theta_mean=50, theta_sd=10)
    settings = DEFAULTS | {"bank": bank, "n": 2, "n_calibration": 300, "parameters": "estimated"}
    used = draw_sample(settings, 0, 0).bank
    assert (used.theta_mean, used.theta_sd) == (50, 10)
    assert [used.a.mean(), used.b.mean()] == pytest.approx([0.1, 50], rel=0.25)


def test_metrics_that_a_condition_lacks_are_missing():
    kinds = {"diagnostic": {"n_attributes": 2}, "ability": {"model": "2pl"}}
    study = psycat.Study({"kind": kinds}, n_items=9, n=12, length=3, replications=2)
    table = psycat.summarize(study.run(n_jobs=1)).set_index("kind")
    assert table["method"].tolist() == ["gini", "fisher"]
    assert table[["pmr", "rmse"]].isna().to_numpy().tolist() == [[False, True], [True, False]]


def test_stopping_rules_and_constraints_are_factors():
    stops = {"never": None, "early": psycat.PosteriorThreshold(0.5)}
    enemies = {"enemies": [["I1", "I2", "I4", "I5", "I7", "I8"]]}
    result = tiny({"stop": stops, "constraints": {"free": None, "few": enemies}}).run(n_jobs=1)
    assert result["mean_length"].sel(stop="never", constraints="free") == 3
    assert result["mean_length"].sel(stop="early", constraints="free") < 3
    assert result["chi2_se"].isel(stop=0, constraints=0) != result["chi2_se"].isel(
        stop=0, constraints=1
    )


@pytest.mark.compiled
def test_exposure_control_is_a_factor():
    controls = [None, psycat.SympsonHetter(0.3), psycat.RestrictiveThreshold(0.3)]
    study = tiny({"exposure": controls}, n_items=30, n=400)
    free, tuned, capped = study.run(n_jobs=1)["max_exposure"]
    assert (free, capped <= 0.3, tuned < 0.4) == (1, True, True)


def test_a_calibration_that_does_not_converge_is_reported(monkeypatch):
    monkeypatch.setattr("psycat.calibration.calibrate", partial(psycat.calibrate, max_iter=2))
    with pytest.warns(UserWarning, match="some calibrations did not converge"):
        result = tiny({}, parameters="estimated", n_calibration=40).run(n_jobs=1)
    assert result["converged"] == 0


def test_any_level_of_any_factor_can_be_the_baseline(result):
    gaps = psycat.paired_differences(result, 3, "length")
    assert gaps["mean_length"].sel(rule="gini").values.tolist() == [-1, 0]
    assert psycat.summarize(gaps)["mean_length_se"].tolist() == [0] * 4
    with pytest.raises(ValueError, match="rule has no level 'pwkl', only 'random', 'gini'"):
        psycat.paired_differences(result, "pwkl")
    for function in (psycat.paired_differences, psycat.summarize):
        with pytest.raises(ValueError, match=r"must come from Study\.run"):
            function(pd.DataFrame())


def test_the_summary_has_a_row_for_each_condition(result):
    table = psycat.summarize(result)
    assert table.columns[:5].tolist() == ["method", "length", "model", "population", "pmr"]
    assert table["pmr"].tolist() == result["pmr"].values.ravel().tolist()
    assert psycat.summarize(result.sel(rule="gini", length=3))["mean_length"].tolist() == [3]


@pytest.mark.compiled
def test_the_paper_is_reproduced(shared):
    design = psycat.Study.load(DESIGN).to_dict()
    design["factors"]["length"] = [20]
    result = psycat.Study.from_dict(design).run(progress=False)
    table = beside_paper(psycat.summarize(result), shared)
    assert len(table) == 36
    limits = table.index.get_level_values("method").map(PMR_LIMITS)
    assert (100 * (table["pmr"] - table["paper_pmr"]).abs() <= limits).all()
    assert ((table["rmse"] - table["paper_rmse"]).abs() <= 0.1).all()
    assert ((table["chi2"] / table["paper_chi2"] - 1).abs() <= 0.25).all()


def test_differences_find_the_factor_that_varies():
    exposures = {"free": None, "spread": psycat.Randomesque(3)}
    result = tiny({"exposure": exposures}).run(n_jobs=1)
    gaps = psycat.paired_differences(result)["chi2"]
    assert gaps.values.tolist() == pytest.approx([0, result["chi2"].diff("exposure").item()])
    two = tiny({"exposure": exposures, "length": [2, 3]}).run(n_jobs=1)
    assert psycat.paired_differences(two, "spread").attrs["factor"] == "exposure"
    with pytest.raises(ValueError, match="name one of 'exposure', 'length' with factor="):
        psycat.paired_differences(two)


@pytest.mark.compiled
def test_kaplan_s_table_8_is_reproduced():
    table = beside_kaplan(n=100, replications=25)
    gaps = (table["share"] - table["paper"]).abs().groupby(table["method"]).max()
    assert table["paper"].count() == 20
    assert (gaps["pwkl"] <= 0.04, gaps["gdi"] <= 0.07) == (True, True)
