"""A setting takes effect, or is refused."""

import numpy as np
import pytest

import psycat
from psycat.cat.engine import SETTINGS
from psycat.study.settings import TEST

from .helpers import tiny

BANK = psycat.random_bank(2, 9, rng=0)
DUAL, ABILITY = BANK.with_irt(b=0), psycat.ItemBank.irt(b=np.linspace(-1, 1, 9))
ESTIMATED = {"parameters": "estimated"}


def keep(responses, bank, rng):
    return bank


@pytest.mark.parametrize(
    ("factors", "settings", "message"),
    [
        ({"fitted_model": ["dina", "gdina"]}, {}, "fitted_model: .* parameters='estimated'"),
        ({"n_calibration": [50, 3000]}, {}, "n_calibration: .* parameters='estimated'"),
        ({}, {"n_calibration": 3000}, "n_calibration: "),
        ({}, {"estimation": "ml"}, "estimation: "),
        ({}, {"respond_calibration": keep}, "respond_calibration: "),
        ({"fitted_model": ["dina", "rrum"]}, {"irt": "2pl"}, "fitted_model: "),
        ({"irt": ["rasch", "2pl"]}, {"bank": DUAL}, "irt: the bank has IRT parameters"),
        ({}, {"fitted_model": "2pl", **ESTIMATED}, "fitted_model: .* is called irt"),
        ({}, {"bank": ABILITY, "fitted_model": "dina", **ESTIMATED}, "fitted_model: it concerns"),
        ({}, {"bank": ABILITY, "prior": "uniform"}, "prior: it concerns attributes"),
        ({}, {"calibration": keep, "parameters": "true"}, "calibration: parameters='true'"),
        ({}, {"calibration": keep, "fitted_model": "dina"}, "fitted_model: your own calibration"),
        ({}, {"true_theta": "calibrated"}, "true_theta: it applies"),
        ({}, {"alpha": "01", "population": "ho"}, "population: the true values are given"),
        ({}, {"alpha": ["01", "10"]}, "n: the true values of 2"),
        ({}, {"a": 2}, "a: the model gdina has no parameter"),
        ({"estimator": ["eap", "wle"]}, {}, "estimator: it estimates ability"),
        ({"start_theta": [0, 1]}, {"bank": ABILITY, "random_start": 1}, "start_theta: it is idle"),
        ({"final_estimator": [None, "eap"]}, {"bank": ABILITY}, "factors.final_estimator: the"),
        ({"levels": [None, 2]}, {}, "factors.levels: the levels"),
        ({"min_length": [1, 2]}, {}, "min_length: without a stopping rule"),
        ({"kind": {"a": {"n_calibration": 50}, "b": ESTIMATED}}, {}, "n_calibration: "),
        ({"prior": ["bank", "uniform"]}, {}, "factors.prior: the levels 'bank' and 'uniform'"),
        ({"max_attributes": [2, 3]}, {}, "factors.max_attributes: the levels 2 and 3"),
        ({"method": ["gini", "pwkl"]}, {"random_start": 3}, "factors.method: the levels"),
        ({"fitted_model": [None, "gdina"]}, ESTIMATED, "factors.fitted_model: the levels"),
    ],
)
def test_what_would_have_no_effect_is_refused(factors, settings, message):
    with pytest.raises(ValueError, match=f"^{message}.* would have no effect"):
        tiny(factors, **settings)


def test_a_setting_may_be_idle_in_some_conditions():
    factors = {"parameters": ["true", "estimated"], "fitted_model": ["dino", "gdina"]}
    chi2 = tiny(factors, n_calibration=60, n=100).run(n_jobs=1)["chi2"].values
    assert chi2[0, 0] == chi2[0, 1] != chi2[1, 0] != chi2[1, 1]
    mixed = tiny(
        {"model": ["dina", "2pl"], "stop": [None, psycat.Length(2)]}, min_length=2, slip=0.1
    )
    assert mixed.run(n_jobs=1)["mean_length"].values.tolist() == [[3, 2], [3, 2]]


def test_a_truth_that_would_move_with_the_calibration_is_refused():
    with pytest.raises(ValueError, match="the truth would move with n_calibration"):
        tiny({"n_calibration": [50, 100]}, irt="2pl", true_theta="calibrated")


def test_a_breakdown_must_apply_somewhere():
    with pytest.raises(ValueError, match="by_ability needs a bank with a model of ability"):
        tiny(metrics=["by_ability"])


def test_every_setting_of_a_test_is_a_study_s():
    assert tuple(TEST) == SETTINGS
    factors = {"method": ["fisher", "random"], "start_theta": [-3, 3], "estimator": ["EAP", "WLE"]}
    result = tiny(factors, bank=ABILITY, stop=psycat.SPRT(0), length=5).run(n_jobs=1)
    assert (result["bias"].diff("estimator") != 0).all()
    assert (result["bias"].diff("start_theta") != 0).values[:, 0, 0].tolist() == [True, False]
    assert psycat.paper_table(result, "pcc").caption.startswith("PCC by")
    with pytest.raises(ValueError, match=r"first_item: .* cap cannot hold"):
        tiny(first_item="I1", exposure=psycat.RestrictiveThreshold(0.9))
    with pytest.raises(ValueError, match="irt: 2pl is for right or wrong"):
        tiny(n_categories=3, irt="2pl")
