import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import psycat
from psycat import ItemBank
from psycat.cat.block import Draws
from psycat.cat.engine import Design

from .twins import mixed_bank

BANK = mixed_bank(n_items=21)
VALUES = np.random.default_rng(0).normal(size=(37, 21))


def fixed_values(state):
    return VALUES[: state.n]


def in_turn(exposure, step, length):
    """Return the picks of 37 examinees who answered the first items, one after another."""
    design = Design(BANK, fixed_values, length)
    given = np.tile(np.arange(step, dtype=np.int32), (37, 1))
    block = design.block(np.arange(37), given, np.ones(given.shape, np.int8), Draws(5))
    noise = block.packing.unpack(block.uniform("noise", 21))
    chance = block.packing.unpack(block.uniform("pick", 1))[:, 0]
    uses, picks, done = np.zeros(21), [], step / length
    cap = getattr(exposure, "max_rate", np.inf)
    for values, r, u in zip(VALUES, noise, chance, strict=True):
        left = np.flatnonzero((np.arange(21) >= step) & (uses / 37 < cap))
        index = values[left] - values[left].min()
        r = r[left] * index.max()
        if isinstance(exposure, psycat.Progressive):
            w = step / (length - 1)
            pick = left[np.argmax((1 - w) * r + w * index)]
        elif isinstance(exposure, psycat.RestrictiveProgressive):
            blend = (1 - done) * r + exposure.beta * done * index
            pick = left[np.argmax((1 - uses[left] / 37 / cap) * blend)]
        else:
            if isinstance(exposure, psycat.Randomesque):
                near = np.sort(left[np.argsort(-index)[: exposure.n]])
            else:
                near = left[index >= index.max() * (1 - (1 - done) ** exposure.beta)]
            pick = near[int(u * len(near))]
        uses[pick] += 1
        picks.append(pick)
    return BANK.items[picks].tolist()


@pytest.mark.parametrize("step", [0, 1])
@pytest.mark.parametrize(
    "exposure",
    [
        psycat.Randomesque(3),
        psycat.Progressive(),
        psycat.RestrictiveProgressive(0.1, beta=3),
        psycat.RestrictiveThreshold(0.1, beta=1.5),
    ],
)
def test_picks_equal_the_definition_applied_in_turn(exposure, step):
    table = pd.DataFrame(1, range(37), BANK.items[:step])
    found = psycat.select(BANK, table, fixed_values, length=2, exposure=exposure, rng=5)
    assert found.tolist() == in_turn(exposure, step, 2)


def test_randomesque_gives_one_of_the_two_best():
    best = set(psycat.information(BANK).nlargest(2).index)
    found = {psycat.select(BANK, exposure=psycat.Randomesque(2), rng=seed) for seed in range(20)}
    assert found == best


def test_randomesque_with_ties_and_few_items_left():
    bank = ItemBank.irt(a=[1, 1, 2, 1], b=0)
    run = psycat.simulate(bank, 40, length=4, exposure=psycat.Randomesque(2), rng=0)
    assert set(run["administered"].values[:, 0]) == {0, 2}
    assert (np.sort(run["administered"]) == np.arange(4)).all()


@pytest.mark.compiled
@pytest.mark.parametrize("method", ["gini", "dual_gini", "random"])
@pytest.mark.parametrize("kind", [psycat.RestrictiveProgressive, psycat.RestrictiveThreshold])
def test_the_cap_holds_over_8000_examinees(kind, method):
    bank = mixed_bank(n_attributes=5, n_items=120)
    settings = {"length": 20, "random_start": 2, "exposure": kind(max_rate=0.2), "rng": 0}
    run = psycat.simulate(bank, 8000, method, n_jobs=2, **settings)
    figures = psycat.evaluate(run)
    assert figures["max_exposure"] <= 0.2
    assert figures["mean_length"] == 20
    assert run.identical(psycat.simulate(bank, 8000, method, n_jobs=1, **settings))


def test_a_cap_that_cannot_hold_is_refused():
    with pytest.raises(ValueError, match=r"max_rate=0.1 cannot hold.*0.238"):
        psycat.simulate(BANK, 9, length=5, exposure=psycat.RestrictiveThreshold(0.1))
    with pytest.raises(ValueError, match="needs the test's length"):
        psycat.select(BANK, exposure=psycat.Progressive())
    with pytest.raises(ValueError, match=r"max_rate must be a number in \(0, 1\]"):
        psycat.RestrictiveProgressive(20)


@pytest.mark.parametrize("kind", [psycat.RestrictiveProgressive, psycat.RestrictiveThreshold])
def test_select_reads_a_record_and_leaves_it_as_it_was(kind):
    record = psycat.ExposureRecord(BANK, planned=2)
    for item in BANK.items[1:]:
        record.add(item)
    settings = {"length": 2, "exposure": kind(0.5), "record": record}
    assert psycat.select(BANK, **settings) == "I1"
    assert record.uses["I1"] == 0
    with pytest.raises(psycat.TestEnded, match="exposure cap"):
        psycat.select(BANK, {"I1": 1}, **settings)


@pytest.mark.compiled
def test_sympson_hetter_holds_its_rate_on_new_examinees():
    bank = psycat.random_bank(4, 100, rng=0)
    tuned = psycat.tune_sympson_hetter(bank, 0.25, "pwkl", length=10, rng=1)
    for exposure in (tuned, psycat.SympsonHetter(0.25)):
        run = psycat.simulate(bank, 8000, "pwkl", length=10, exposure=exposure, rng=2)
        assert 0.24 < psycat.evaluate(run)["max_exposure"] < 0.28


def test_sympson_hetter_tunes_on_few_examinees_too():
    tuned = psycat.tune_sympson_hetter(BANK, 0.5, n=32, length=2, max_iter=1, rng=0)
    assert tuned.pass_rates[psycat.select(BANK)] == 0.5
    assert max(tuned.pass_rates.values()) == 1


def test_sympson_hetter_passes_over_items_but_never_starves():
    bank = ItemBank.irt(a=[3, 2, 1], b=0)
    exposure = psycat.SympsonHetter(1, {0: 0, 1: 1, 2: 0})
    run = psycat.simulate(bank, 3, length=3, exposure=exposure, rng=0)
    assert (run["administered"][:, 0] == 1).all()
    assert (run["n_answered"] == 3).all()
    with pytest.raises(ValueError, match="tune_sympson_hetter"):
        psycat.select(bank, exposure=psycat.SympsonHetter())


def test_halving_splits_the_posterior_within_rising_strata():
    q = [[1, 0], [1, 0], [0, 1], [0, 1], [1, 1], [1, 1]]
    bank = ItemBank.dina(q, guess=[0.1, 0.3, 0.3, 0.1, 0.2, 0.1], slip=0.1)
    settings = {"length": 2, "exposure": psycat.Halving(n_strata=2, n=1)}
    assert psycat.select(bank, {}, **settings) == 1
    assert psycat.select(bank, {1: 0}, **settings) == 3
    run = psycat.simulate(bank, 20, length=6, exposure=psycat.Halving(), random_start=1, rng=0)
    assert_array_equal(np.sort(run["administered"]), np.tile(np.arange(6), (20, 1)))
    with pytest.raises(ValueError, match="diagnostic model"):
        psycat.select(ItemBank.irt(b=[0, 1]), **settings)


def capped(state, values, counts):
    return np.where(counts.rates < 0.3, values, -np.inf)


def test_an_own_method_sees_the_counts_in_every_interface():
    y, _ = psycat.generate_responses(BANK, 40, rng=0)
    run = psycat.simulate(BANK, responses=y, length=4, exposure=capped)
    assert psycat.exposure_rates(run).max() == 0.3
    record = psycat.ExposureRecord(BANK, planned=40)
    for (_, answers), given in zip(y.iterrows(), run["administered"].values, strict=True):
        test = psycat.AdaptiveTest(BANK, length=4, exposure=capped, record=record)
        for item in BANK.items[given]:
            assert test.next_item() == item
            test.answer(item, answers[item])
    assert psycat.select(BANK, y * np.nan, exposure=capped).value_counts().max() == 12
    with pytest.raises(ValueError, match="needs the items' uses"):
        psycat.select(BANK, exposure=capped)
    with pytest.raises(ValueError, match="the exposure method <lambda> must return examinees x"):
        psycat.simulate(BANK, 2, length=2, exposure=lambda state, values, counts: [1, 2])


@pytest.mark.compiled
@pytest.mark.parametrize("method", [psycat.RestrictiveProgressive, psycat.RestrictiveThreshold])
def test_a_simulation_agrees_with_examinees_in_turn(monkeypatch, method):
    bank = psycat.random_bank(5, 300, "dina", rng=0)

    def skew(seeds):
        test = {"length": 20, "exposure": method(0.2)}
        runs = (psycat.simulate(bank, 300, "pwkl", rng=seed, **test) for seed in seeds)
        return np.mean([psycat.evaluate(run)["chi2"] for run in runs])

    together = skew(range(8))
    monkeypatch.setattr(method, "batch_size", lambda self, n: 1)
    assert together == pytest.approx(skew(range(4)), rel=0.05)


@pytest.mark.parametrize(("n", "rate"), [(7, 0.9), (30, 0.3), (35, 0.5), (80, 0.35)])
def test_those_who_cannot_meet_the_cap_get_the_same_tests_together(monkeypatch, n, rate):
    test = {"length": 5, "exposure": psycat.RestrictiveThreshold(rate, beta=6), "rng": n}
    together = psycat.simulate(BANK, n, **test)
    monkeypatch.setattr(psycat.RestrictiveThreshold, "n_independent", lambda self, counts: 0)
    assert together.identical(psycat.simulate(BANK, n, **test))
    assert psycat.exposure_rates(together).max() >= rate - 1e-9
