"""Choosing the next exercises by expectimax.

A student's knowledge is the mean predicted probability over all exercises. With ``V_0`` that mean,
``Q_d(s, i) = p V_{d-1}(s + right) + (1 - p) V_{d-1}(s + wrong)``, where ``p`` is the predicted
chance that exercise ``i`` is answered rightly in state ``s``, and ``V_d(s) = max_i Q_d(s, i)``.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit

from .._util.checks import check_count
from .events import Events, State

MAX_LEAVES = 20_000_000
MAX_REPLAYS = 100_000  # leaves, where each is a call of the model
MAX_PREDICTIONS = 100_000_000
_BRANCHES = 4096  # states in a batch


def expectimax(
    states: Any,
    depth: int,
    candidates: np.ndarray,
    predict: Callable[[Any], np.ndarray],
    branch: Callable[[Any], Any],
) -> np.ndarray:
    """Return ``Q_depth`` for each of a batch of states and each candidate.

    `predict` gives (state, exercise) probabilities, of which `candidates` are columns. `branch`
    gives the states that follow, ordered by state, then wrong before right, then by candidate.
    """
    _check_size(depth, len(candidates), MAX_LEAVES)
    size = max(_BRANCHES // (2 * len(candidates)), 1)
    values = []
    for start in range(0, len(states), size):
        batch = states[start : start + size]
        after = branch(batch)
        if depth == 1:
            parts = range(0, len(after), _BRANCHES)
            later = np.concatenate([predict(after[k : k + _BRANCHES]).mean(axis=1) for k in parts])
        else:
            later = expectimax(after, depth - 1, candidates, predict, branch).max(axis=1)
        wrong, right = later.reshape(len(batch), 2, -1).transpose(1, 0, 2)
        p = predict(batch)[:, candidates].astype(float)
        values.append(p * right + (1 - p) * wrong)
    return np.concatenate(values)


def search_by_replay(
    logits: Callable[[Events, State], np.ndarray],
    state: State,
    questions: Events,
    candidates: np.ndarray,
    depth: int,
) -> np.ndarray:
    """Return ``Q_depth`` of one student's `state` under any model, whose predictions are `logits`.

    A node of the search is the path that leads to it, which is played on a copy of the state.
    """
    _check_size(depth, len(candidates), min(MAX_REPLAYS, MAX_PREDICTIONS // len(questions)))
    everything = np.arange(len(questions))

    def predict_after(path: list[tuple[int, int]]) -> np.ndarray:
        asked, answers = np.array(path, np.intp).reshape(-1, 2).T
        rows = np.append(asked, everything)
        events = questions.take(rows, np.array([0, len(rows)]))
        events.correct[: len(path)] = answers
        return expit(logits(events, copy.deepcopy(state))[len(path) :])

    def branch(paths: list[Any]) -> list[Any]:
        return [[*path, (k, right)] for path in paths for right in (0, 1) for k in candidates]

    def predict(paths: list[Any]) -> np.ndarray:
        return np.array([predict_after(path) for path in paths], float)

    return expectimax([[]], depth, candidates, predict, branch)[0]


def _check_size(depth: int, n_candidates: int, limit: int) -> None:
    leaves = (2 * n_candidates) ** check_count(depth, "depth", high=25)
    if leaves > limit:
        raise ValueError(
            f"a search of depth {depth} over {n_candidates:,} exercises has {leaves:.2g} leaves, "
            f"and the limit for this model is {limit:,}: lower the depth, or name fewer candidates"
        )
