"""Choosing the next exercises by expectimax.

A student's knowledge is the mean predicted probability over all exercises. With ``V_0`` that mean,
``Q_d(s, i) = p V_{d-1}(s + right) + (1 - p) V_{d-1}(s + wrong)``, where ``p`` is the predicted
chance that exercise ``i`` is answered rightly in state ``s``, and ``V_d(s) = max_i Q_d(s, i)``.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._util.checks import check_count

MAX_LEAVES = 20_000_000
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
    check_count(depth, "depth", high=25)
    if (2 * len(candidates)) ** depth > MAX_LEAVES:
        raise ValueError(
            f"a search of depth {depth} over {len(candidates):,} exercises has "
            f"{(2 * len(candidates)) ** depth:.2g} leaves, and the limit is {MAX_LEAVES:,}: "
            "lower the depth, or name fewer candidates"
        )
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
