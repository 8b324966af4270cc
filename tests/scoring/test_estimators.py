import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import cumulative_trapezoid

import psycat
from psycat import ItemBank

from ..cat.twins import Twin, ability_items, some_answers

REFERENCE = Path(__file__).parent / "reference"
MIXED = ability_items([2, 3, 2, 5, 2, 4, 2, 3, 2, 6]).with_prior(theta_mean=0.3, theta_sd=1.4)
BANKS = {"mixed": MIXED, "3pl": psycat.random_bank(n_items=10, model="3pl", rng=0)}


def catr_cases(model):
    """Yield the bank, each case of catR's output, and the answers so far."""
    reference = json.loads((REFERENCE / f"{model}.json").read_text())
    table = pd.DataFrame(reference["bank"]).astype(float)
    if model == "4pl":
        bank = ItemBank.irt(**table)
    else:
        bank = getattr(ItemBank, model)(table.iloc[:, 0], table.iloc[:, 1:])
    for case in reference["cases"]:
        yield bank, case, dict(zip(np.array(case["items"]) - 1, case["scores"], strict=True))


def twin_estimate(bank, answers, estimator):
    twin, grid = Twin(bank, answers), np.linspace(-9, 9, 9001)
    objective, information = twin.log_likelihood(grid), twin.information(grid)[twin.given].sum(0)
    precision = bank.theta_sd**-2 * (estimator == "map")
    objective -= precision * (grid - bank.theta_mean) ** 2 / 2
    if estimator == "wle":
        p = twin.curve(grid)[twin.given]
        first = np.gradient(p, grid, axis=2)
        skew = (first * np.gradient(first, grid, axis=2) / np.maximum(p, 1e-300)).sum(axis=(0, 1))
        objective += cumulative_trapezoid(skew / (2 * information), grid, initial=0)
    best = objective.argmax()
    if best in (0, len(grid) - 1):
        return np.sign(grid[best]) * np.inf, np.inf
    low, top, high = objective[best - 1 : best + 2]
    theta = grid[best] + (grid[1] - grid[0]) * (low - high) / (2 * (low - 2 * top + high))
    return theta, (np.interp(theta, grid, information) + precision) ** -0.5


@pytest.mark.parametrize("estimator", ["map", "ml", "wle"])
@pytest.mark.parametrize("kind", BANKS)
def test_modal_estimates_equal_their_definitions(kind, estimator):
    bank = BANKS[kind]
    rows = [some_answers(bank, n, seed) for seed, n in enumerate([3, 4, 5, 8, 10, 10])]
    found = psycat.score(bank, pd.DataFrame(rows), estimator=estimator)
    wanted = np.array([twin_estimate(bank, answers, estimator) for answers in rows])
    assert_allclose(np.c_[found["theta"], found["theta_se"]], wanted, rtol=1e-4, atol=5e-5)


@pytest.mark.parametrize("model", ["grm", "gpcm", "4pl"])
def test_estimates_and_indices_agree_with_catr(model):
    for bank, case, answers in catr_cases(model):
        for name, wanted in case["estimates"].items():
            found = psycat.score(bank, answers, estimator=name)
            if abs(wanted["theta"]) == 6:  # where catR stops
                assert found["theta"].item() * np.sign(wanted["theta"]) > 6
            else:
                assert_allclose(
                    [found["theta"].item(), found["theta_se"].item()],
                    list(wanted.values()),
                    atol=3e-4,
                )
        values = psycat.information(bank, answers, list(case["indices"]))
        for name, wanted in case["indices"].items():
            found, wanted = (
                values[name].to_numpy()[np.array(case["items_left"]) - 1],
                np.array(wanted),
            )
            if name in ("mlwi", "mpwi", "klp"):  # which catR does not normalise
                found *= wanted.sum() / found.sum()
            # Without a maximum, the likelihood's integral depends on where it is cut off.
            loose = name == "mlwi" and (
                model == "4pl" or abs(case["estimates"]["ml"]["theta"]) == 6
            )
            assert_allclose(
                -found if name == "mepv" else found, wanted, 0.02 if loose else 1e-3, 2e-8
            )


@pytest.mark.parametrize("model", ["graded", "gpcm"])
def test_scores_agree_with_mirt(shared, model):
    reference = json.loads((shared / f"reference/mirt/timss11_aus_twn_{model}.json").read_text())
    table = pd.DataFrame(reference["items"]).set_index("_row").astype(float)
    make = ItemBank.grm if model == "graded" else ItemBank.gpcm
    bank = make(table["a"], table[["b1", "b2"]])
    y = pd.read_csv(shared / "data/scores/timss11_aus_twn/responses.csv")[bank.items][:40]
    for name, wanted in reference["first_40_theta_and_se"].items():
        found, wanted = psycat.score(bank, y, estimator=name), np.array(wanted, float)
        gaps = np.abs(found["theta"].to_numpy() - wanted[:, 0])
        assert np.sum(gaps > 1e-3) <= (3 if name in ("ML", "WLE") else 0)  # where mirt failed
        if name == "EAP":  # for the others mirt takes the curvature, and catR the information
            assert_allclose(found["theta_se"][gaps < 1e-3], wanted[gaps < 1e-3, 1], atol=1e-3)


def test_ml_is_infinite_in_a_score_and_finite_in_a_test():
    bank, y = ItemBank.irt(b=[-1, 0, 1]), [[1, 1, 1], [0, 0, 0], [1, 0, 1], [np.nan] * 3]
    ml, wle = (psycat.score(bank, y, estimator=name)["theta"].values for name in ("ml", "wle"))
    assert_array_equal(ml[[0, 1, 3]], [np.inf, -np.inf, np.nan])
    run = psycat.simulate(bank, responses=y, length=3, estimator="ml")
    assert_allclose(run["theta"], [wle[0], wle[1], ml[2], np.nan])


@pytest.mark.parametrize("n", [3, 80])
def test_a_test_uses_one_estimator_on_its_way_and_another_at_its_end(n):
    test = {"length": 4, "estimator": "map", "final_estimator": "wle"}
    y, _ = psycat.generate_responses(MIXED, n, rng=0)
    run = psycat.simulate(MIXED, responses=y, steps=True, **test).isel(examinee=2)
    live = psycat.AdaptiveTest(MIXED, **test)
    for item, theta in zip(run["administered"].values, run["step_theta"].values, strict=True):
        assert live.next_item() == item
        live.answer(item, y.loc[2, item])
        live = psycat.AdaptiveTest.from_json(live.to_json(), MIXED)
        assert theta == psycat.score(MIXED, live.answers, estimator="map")["theta"].item()
        wanted = Twin(MIXED, {}).information(np.array([theta]))[:, 0]
        assert_allclose(
            psycat.information(MIXED, live.answers, estimator="map"), wanted, 1e-5, 1e-8
        )
    final = psycat.score(MIXED, live.answers, estimator="wle")["theta"].item()
    assert run["theta"].item() == live.report().theta == final


def test_the_start_of_a_test():
    bank = ItemBank.irt(b=[-2, 0, 2, 1])
    assert [psycat.select(bank, start_theta=theta) for theta in (-3, 0, 3)] == [0, 1, 2]
    assert psycat.select(bank, {1: 1}, start_theta=-3) == psycat.select(bank, {1: 1})
    for n in (1, 100):
        given = psycat.simulate(bank, n, length=2, first_item=0, rng=0)["administered"].values
        assert (given[:, 0] == 0).all()
        assert (given[:, 1] != 0).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"start_theta": 1, "random_start": 1}, "start_theta has no effect"),
        ({"start_theta": 1, "method": "random"}, "start_theta has no effect"),
        ({"first_item": "x"}, "unknown item 'x'"),
        ({"first_item": 0, "exposure": psycat.RestrictiveThreshold(0.9)}, "cap cannot hold"),
        ({"estimator": "mle"}, "Did you mean"),
        ({"estimator": lambda posteriors: [0.0]}, "returned theta of shape"),
        ({"min_length": 2}, "there is none"),
        ({"random_start": 4}, "but length is 3"),
        ({"method": "nearest_b"}, "item 2 does not have|needs the parameters"),
    ],
)
def test_faulty_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        psycat.simulate(MIXED, 5, length=3, **settings)


def test_own_estimators_of_ability_and_of_the_pattern():
    def mean(posteriors):
        return posteriors.theta_posterior @ posteriors.theta_nodes, np.full(posteriors.n, 0.5)

    own, usual = (psycat.simulate(MIXED, 70, length=5, estimator=e, rng=0) for e in (mean, "eap"))
    assert own["administered"].equals(usual["administered"])
    assert_allclose(own["theta"], usual["theta"], atol=1e-12)
    assert (own["theta_se"] == 0.5).all()

    bank = psycat.random_bank(3, 12, rng=0)
    y, _ = psycat.generate_responses(bank, 200, rng=0)
    found = psycat.score(bank, y.iloc[:, 3:7], estimator=lambda p: {"alpha": p.mastery > 0.5})
    assert_array_equal(found["alpha"], found["mastery"] > 0.5)
    assert_allclose(found["map_probability"], found["posterior"].sel(pattern=found["map_pattern"]))
