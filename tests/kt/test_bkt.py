import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks.bkt import loglik
from psycat import kt
from psycat.kt.bkt import _STARTS, _Sequences

TRUTH = np.array([0.3, 0.2, 0.05, 0.2, 0.1])


def simulate(n, length, parameters, seed=0):
    prior, learn, forget, guess, slip = parameters
    rng = np.random.default_rng(seed)
    known, answers = rng.random(n) < prior, []
    for _ in range(length):
        answers.append(rng.random(n) < np.where(known, 1 - slip, guess))
        known = rng.random(n) < np.where(known, 1 - forget, learn)
    students = np.repeat(range(n), length)
    return pd.DataFrame({"student": students, "skill": "s", "correct": 1 * np.ravel(answers, "F")})


def counted(log):
    events = kt.BKT(max_iter=1).fit(log)._encode(log)[0]
    counts, values = _Sequences(events).count(np.array([1]), _STARTS[None].copy())
    return counts[0, ..., 5], values[0, 5]


def test_the_counts_are_sums_over_all_paths():
    log, p = simulate(12, 3, TRUTH), _STARTS[:, 5]
    expected, total = np.zeros((5, 2)), 0
    for answers in log["correct"].to_numpy().reshape(12, 3):
        events = np.zeros((8, 5, 2))
        for counts, path in zip(events, itertools.product((0, 1), repeat=3), strict=True):
            counts[0, 1 - path[0]] += 1
            for state, following in itertools.pairwise(path):
                counts[1 + state, int(state == following)] += 1
            for state, answer in zip(path, answers, strict=True):
                counts[3 + state, int(state == answer)] += 1
        weights = (np.c_[p, 1 - p] ** events).prod(axis=(1, 2))
        expected += np.tensordot(weights, events, 1) / weights.sum()
        total += np.log(weights.sum())
    counts, value = counted(log)
    assert_allclose(counts, expected)
    assert value == pytest.approx(total)


def test_long_histories_do_not_underflow_and_are_not_merged():
    log = simulate(3, 1200, TRUTH)
    log.loc[log.index % 1200 < 60, "correct"] = 1
    counts, value = counted(log)
    start = pd.DataFrame([_STARTS[:, 5]], ["s"], ["prior", "learn", "forget", "guess", "slip"])
    assert value == pytest.approx(loglik(log, start)["s"])
    assert counts[3:].sum() == pytest.approx(len(log))


@pytest.mark.compiled
@pytest.mark.parametrize("forgetting", [True, False])
def test_the_parameters_are_recovered_at_the_maximum(forgetting):
    truth = TRUTH * [1, 1, forgetting, 1, 1]
    log = simulate(3000, 12, truth)
    model = kt.BKT(forgetting=forgetting, smoothing=0).fit(log)
    found = model.parameters
    assert_allclose(found.loc["s"], truth, atol=0.03)
    best = loglik(log, found)["s"]
    assert best == pytest.approx(-len(log) * model.evaluate(log)["log_loss"])
    for name, step in itertools.product(["prior", "learn", "guess", "slip"], (-0.01, 0.01)):
        assert loglik(log, found.assign(**{name: found[name] + step}))["s"] < best


@pytest.mark.compiled
def test_the_known_state_is_the_better_one_and_alternation_is_not_learned():
    logs = [simulate(6, 6, TRUTH, seed).assign(skill=seed) for seed in range(60)]
    logs.append(logs[0].assign(skill=-1, correct=[0, 1] * 18))
    log = pd.concat(logs, ignore_index=True)
    for smoothing in (0, 1):
        found = kt.BKT(smoothing=smoothing).fit(log).parameters
        assert (found["guess"] + found["slip"] <= 1 + 1e-9).all()
        assert (found["learn"] + found["forget"] <= 1 + 1e-9).all()
