"""A setting takes effect, or is refused."""

import numpy as np
import pytest

import psycat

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
