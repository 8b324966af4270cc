"""Results that must not depend on labels, order, or which answer is called right."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import psycat
from psycat import ItemBank

from .twins import RULES, Twin, mixed_bank, polytomous_bank, some_answers

METHODS = [*RULES, "mlwi", "tsallis", "shadow"]


def values(bank, answers):
    return psycat.information(bank, answers, METHODS, length=9)


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_items_and_of_answers(seed):
    bank = polytomous_bank(seed)
    answers, order = (
        some_answers(bank, 5, seed),
        np.random.default_rng(seed).permutation(bank.items),
    )
    shuffled = values(bank.subset(order), dict(reversed(answers.items())))
    assert_allclose(shuffled.loc[bank.items], values(bank, answers), rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_attributes(seed):
    bank = mixed_bank(seed)
    answers, moved = some_answers(bank, 5, seed), lambda label: label[1:] + label[0]
    p, prior = bank.probabilities().rename(columns=moved), bank.prior.rename(moved)
    other = ItemBank.from_probabilities(bank.q.iloc[:, [1, 2, 0]], p, prior).with_irt(bank)
    assert_allclose(values(other, answers), values(bank, answers), rtol=1e-7, atol=1e-10)
    mastery = (
        psycat.score(each, answers)["mastery"].sel(attribute=bank.attributes)
        for each in (bank, other)
    )
    assert_allclose(*mastery)


@pytest.mark.parametrize("seed", range(3))
def test_mirrored_answers_and_mastery(seed):
    bank = mixed_bank(seed)
    answers = some_answers(bank, 5, seed)
    p, prior = 1 - bank.probabilities().to_numpy()[:, ::-1], bank.prior.to_numpy()[::-1]
    mirror = ItemBank.from_probabilities(bank.q, p, prior).with_irt(bank.a, -bank.b)
    mirrored = {item: 1 - score for item, score in answers.items()}
    assert_allclose(values(mirror, mirrored), values(bank, answers), rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("estimator", ["eap", "map", "ml", "wle"])
@pytest.mark.parametrize("model", ["grm", "gpcm"])
def test_the_scale_of_ability(model, estimator):
    bank = psycat.random_bank(n_items=12, model=model, n_categories=4, rng=0)
    scaled = getattr(ItemBank, model)(
        bank.a / 100, 500 + 100 * bank.b, theta_mean=500, theta_sd=100
    )
    y, _ = psycat.generate_responses(bank, 20, rng=0)
    usual, other = (psycat.score(each, y, estimator=estimator) for each in (bank, scaled))
    assert_allclose(other["theta"], 500 + 100 * usual["theta"], atol=0.01)
    assert_allclose(other["theta_se"], 100 * usual["theta_se"], rtol=1e-3)
    for method in ("fisher", "mpwi", "mepv"):
        runs = (
            psycat.simulate(each, None, method, responses=y, length=5) for each in (bank, scaled)
        )
        assert_array_equal(*(run["administered"] for run in runs))


@pytest.mark.compiled
@pytest.mark.parametrize("method", ["kl", "pwkl", "hkl"])
def test_dina_and_dino_are_mirror_images(method):
    def accuracy(model, **options):
        span = (0.05, 0.15)
        bank = psycat.random_bank(5, 310, model, max_attributes=5, guess=span, slip=span, rng=0)
        run = psycat.simulate(bank, 5000, method, length=10, random_start=1, rng=0, **options)
        return psycat.evaluate(run)["expected_pmr"]

    assert accuracy("dina") == pytest.approx(accuracy("dino"), abs=0.025)
    if method == "pwkl":
        assert accuracy("dina") == pytest.approx(0.79, abs=0.025)
        assert accuracy("dina", ties="first") - accuracy("dino", ties="first") > 0.3


def test_a_tied_mode_is_drawn_evenly_and_repeats_without_a_seed():
    bank, modes = ItemBank.dina([[1, 0], [1, 1], [0, 1]], 0.1, [0.1, 0.2, 0.3]), []

    def note(state):
        modes.append(state.mode)
        return state.mean()

    answered = pd.DataFrame({1: np.zeros(3000)})
    for rng in (0, None, None):
        psycat.select(bank, answered, note, rng=rng)
    assert_allclose(np.bincount(modes[0], minlength=4) / 3000, [1 / 3, 1 / 3, 1 / 3, 0], atol=0.03)
    assert_array_equal(modes[1], modes[2])
    found = psycat.information(bank, answered[:40], "pwkl", rng=0).to_numpy()
    for row, mode in zip(found, modes[0], strict=False):
        twin = Twin(bank, {1: 0})
        twin.mode = mode
        assert_allclose(row, twin.pwkl())


@pytest.mark.parametrize("method", [*METHODS, "random", "nps"])
def test_items_not_in_use_change_nothing(method):
    bank = polytomous_bank()
    idle = bank.with_standing(["I0", "I5"], "retired").with_standing("I7", "on_trial")
    fewer, (y, _) = bank.drop(["I0", "I5", "I7"]), psycat.generate_responses(bank, 70, rng=0)
    run = psycat.simulate(idle, None, method, responses=y, length=12, rng=0)
    assert (run["n_answered"] == 9).all()
    assert idle.in_use[run["administered"]].all()
    if method != "random":
        wanted = psycat.simulate(fewer, None, method, responses=y[fewer.items], length=12, rng=0)
        assert_array_equal(
            bank.items[run["administered"].values.ravel()],
            fewer.items[wanted["administered"].values.ravel()],
        )
        assert_allclose(psycat.score(idle, y)["theta"], wanted["theta"], atol=1e-9)
        assert psycat.select(idle, {"I0": 1, "I1": 0}) == psycat.select(fewer, {"I1": 0})
