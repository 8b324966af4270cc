import numpy as np
import pytest
from numpy.testing import assert_array_equal

import psycat

from .twins import Twin, ability_items

BANK = psycat.random_bank(n_items=120, model="2pl", rng=0)


def test_sprt_keeps_its_error_rates():
    stop, method = psycat.SPRT(0.5, 0.4, alpha=0.1, beta=0.05), psycat.rule("fisher", at=0.5)
    for theta, wrong, most in ((0.1, 1, 0.1), (0.9, 0, 0.05)):
        run = psycat.simulate(BANK, 4000, method, theta=theta, stop=stop, rng=0)
        assert most / 3 < (run["passed"] == wrong).mean() < most * 1.1
        assert psycat.evaluate(run)["pcc"] == (run["passed"] != wrong).mean()


def test_sprt_follows_the_likelihood_ratio():
    bank = ability_items([2, 3, 4, 5] * 3)
    run = psycat.simulate(bank, 30, length=8, stop=psycat.SPRT(0.2, 0.6), rng=0)
    for given, scores, passed, reason in zip(
        *(run[name].values for name in ("administered", "correct", "passed", "end_reason")),
        strict=True,
    ):
        answers = list(zip(given[given >= 0], scores, strict=False))
        ends = np.array([-0.4, 0.8])
        ratios = [
            np.diff(Twin(bank, dict(answers[:n])).log_likelihood(ends))[0]
            for n in range(1, len(answers) + 1)
        ]
        decisive = np.abs(ratios) >= np.log(19)
        assert not decisive[:-1].any()
        assert decisive[-1] == (reason != "maximum length")
        assert passed == (ratios[-1] > 0)


def test_an_interval_ends_the_test_once_it_is_clear_of_the_cut():
    test = {"length": 15, "stop": psycat.ConfidenceInterval(0.3, 0.9), "estimator": "wle"}
    run = psycat.simulate(BANK, 200, rng=0, **test)
    clear = abs(run["theta"] - 0.3) > 1.6448536 * run["theta_se"]
    assert_array_equal(clear, run["end_reason"] != "maximum length")
    assert_array_equal(run["passed"], run["theta"] >= 0.3)
    live = psycat.AdaptiveTest(BANK, **test)
    while (item := live.next_item()) is not None:
        live.answer(item, 1)
        live = psycat.AdaptiveTest.from_json(live.to_json(), BANK)
    assert "at or above the cut score" in repr(live.report())


def test_one_cut_score_only():
    with pytest.raises(ValueError, match="one cut score"):
        psycat.select(BANK, stop=psycat.SPRT(0) | psycat.ConfidenceInterval(1))


def test_a_stratification_moves_through_rising_slopes():
    run = psycat.simulate(BANK, 20, "a_stratified", length=12, n_strata=3, steps=True, rng=0)
    strata, given = (BANK.a.rank().to_numpy() - 1) // 40, run["administered"].values
    assert (strata[given] == np.repeat([0, 1, 2], 4)).all()
    gaps = np.abs(BANK.b.to_numpy() - run["step_theta"].values[:, [3]]) + 99 * (strata != 1)
    assert_array_equal(given[:, 4], gaps.argmin(axis=1))
    assert psycat.select(BANK, method="nearest_b", start_theta=1) == (BANK.b - 1).abs().idxmin()


@pytest.mark.compiled
def test_conditional_control_holds_at_every_ability():
    abilities = [-2, -1, 0, 1, 2]
    overall = psycat.tune_sympson_hetter(BANK, 0.25, length=8, n=600, rng=0)
    conditional = psycat.tune_sympson_hetter(
        BANK, 0.25, abilities=abilities, length=8, n=600, rng=0
    )

    def highest(exposure, theta):
        run = psycat.simulate(BANK, 3000, theta=theta, length=8, exposure=exposure, rng=1)
        return psycat.evaluate(run)["max_exposure"]

    assert highest(overall, 2) > 0.5
    assert max(highest(conditional, theta) for theta in abilities) < 0.3
    live = psycat.AdaptiveTest(BANK, length=8, exposure=conditional)
    assert psycat.AdaptiveTest.from_json(live.to_json(), BANK).next_item() == live.next_item()
