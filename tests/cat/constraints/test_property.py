"""Random banks, rules, stopping rules, exposure methods and constraints, all together."""

import os

import numpy as np
import pytest

import psycat
from psycat.cat.engine import AT_CAP, MAXIMUM_LENGTH

from .cases import Meaning, random_bank, random_constraints

COMPILED = os.environ.get("NUMBA_DISABLE_JIT") != "1"
N_CASES = int(os.environ.get("PSYCAT_CASES", 150 if COMPILED else 8))
N_EXAMINEES = 37 if COMPILED else 3


def own_index(state):
    return state.mean() * (1 - state.mean()) + 0.01 * state.uniform


def own_stop(state):
    return state.correct.sum(axis=1) >= 3


def one_of(rng, *choices):
    return choices[rng.integers(len(choices))]


def random_exposure(rng, bank):
    return one_of(
        rng,
        None,
        None,
        psycat.Randomesque(int(rng.integers(1, 6))),
        psycat.SympsonHetter(1, dict(zip(bank.items, rng.random(len(bank)), strict=True))),
        psycat.Progressive(),
        psycat.RestrictiveProgressive(1),
        psycat.RestrictiveThreshold(1),
        psycat.Halving(int(rng.integers(1, 4)), 2),
    )


def random_test(seed):
    """Return a bank and the settings of a test on it that psycat accepts."""
    rng = np.random.default_rng(seed)
    bank = random_bank(rng, int(rng.integers(14, 150 if COMPILED else 20)), int(rng.integers(2, 6)))
    if rng.random() < 0.2:
        bank = bank.with_hierarchy([("A1", "A2")])
    rules = [*psycat.methods(), own_index, psycat.rule("shadow", first="pattern", size=3)]
    sure, precise = psycat.PosteriorThreshold(rng.uniform(0.4, 0.9)), psycat.StandardError(0.7)
    stops = [sure, precise, sure | precise, sure & psycat.Length(3), psycat.MasteryThreshold(0.7)]
    length = int(rng.integers(3, 13 if COMPILED else 6))
    settings = {
        "method": rules[seed % len(rules)] if COMPILED else one_of(rng, *rules),
        "length": length,
        "min_length": int(rng.integers(3)),
        "stop": one_of(rng, None, None, None, own_stop, *stops),
        "random_start": one_of(rng, 0, 0, 2),
        "exposure": random_exposure(rng, bank),
    }
    if settings["stop"] is None:
        settings["min_length"] = 1
    while True:
        settings["constraints"] = random_constraints(rng, bank, length)
        try:
            psycat.information(bank, length=length, constraints=settings["constraints"])
        except ValueError as error:
            if "cannot be met" not in str(error):
                raise
        else:
            return bank, settings


def items_of(run):
    return [row[row >= 0].tolist() for row in run["administered"].to_numpy()]


def check_rules_hold(bank, settings, run):
    meaning = Meaning(bank, settings["constraints"])
    for items, reason in zip(items_of(run), run["end_reason"].to_numpy(), strict=True):
        assert len(set(items)) == len(items)
        assert meaning.within_maxima(items)
        assert meaning.reaches_minima(items)
        assert settings["min_length"] <= len(items) <= settings["length"]
        assert settings["stop"] or reason == MAXIMUM_LENGTH
        assert not reason.startswith("no item")
        assert reason != AT_CAP


def sit_live(bank, settings, answers, seed, number):
    """Sit a test that is stored and resumed both before and after each item is chosen."""
    record = psycat.ExposureRecord(bank, planned=1)

    def resume(test):
        functions = [own_index, own_stop]
        return type(test).from_json(test.to_json(), bank, record=record, functions=functions)

    test = psycat.AdaptiveTest(bank, **settings, record=record, rng=seed, number=number)
    while (item := (test := resume(test)).next_item()) is not None:
        test = resume(test)
        test.answer(item, answers[item])
    return test


@pytest.mark.parametrize("seed", range(N_CASES))
def test_constraints_hold_and_a_resumed_live_test_equals_the_simulated_one(seed):
    bank, settings = random_test(seed)
    n = N_EXAMINEES
    run = psycat.simulate(bank, n, **settings, rng=seed)
    check_rules_hold(bank, settings, run)

    if settings["exposure"] and settings["exposure"].reads_counts:  # examinees affect each other
        n = 1
        run = psycat.simulate(bank, n, **settings, rng=seed)
    responses, _ = psycat.generate_responses(bank, n, rng=seed)
    for number in {0, seed % n, n - 1}:
        test = sit_live(bank, settings, responses.iloc[number], seed, number)
        assert test.answers.index.tolist() == bank.items[items_of(run)[number]].tolist()
        assert test.end_reason == run["end_reason"].to_numpy()[number]
        report = test.report().scores
        np.testing.assert_allclose(report["mastery"], run["mastery"][number], atol=1e-9)
        np.testing.assert_allclose(report["theta"], run["theta"][number], atol=1e-9)


@pytest.mark.parametrize("seed", range(N_CASES // 3))
def test_select_on_a_table_continues_each_simulated_test(seed):
    bank, settings = random_test(seed)
    if settings["exposure"] and settings["exposure"].reads_counts:
        settings["exposure"] = None
    run = psycat.simulate(bank, N_EXAMINEES, **settings, rng=seed)
    responses, _ = psycat.generate_responses(bank, N_EXAMINEES, rng=seed)
    rng, seen, expected = np.random.default_rng(seed), np.zeros(responses.shape, bool), []
    for row, items in enumerate(items_of(run)):
        step = rng.integers(len(items) + 1)
        seen[row, items[:step]] = True
        expected.append(bank.items[items[step]] if step < len(items) else None)
    assert psycat.select(bank, responses.where(seen), **settings, rng=seed).tolist() == expected


@pytest.mark.parametrize("seed", range(N_CASES // 3))
def test_maxima_and_enemies_hold_when_answers_are_missing(seed):
    bank, settings = random_test(seed)
    responses, _ = psycat.generate_responses(bank, N_EXAMINEES, rng=seed)
    rng = np.random.default_rng(seed)
    answered = rng.random(responses.shape) < rng.uniform(0.1, 1, (N_EXAMINEES, 1))
    run = psycat.simulate(bank, responses=responses.where(answered), **settings, rng=seed)
    meaning = Meaning(bank, settings["constraints"])
    for row, items in enumerate(items_of(run)):
        assert len(set(items)) == len(items)
        assert answered[row, items].all()
        assert meaning.within_maxima(items)
