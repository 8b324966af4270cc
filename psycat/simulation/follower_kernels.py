"""Keeping track of which history each examinee follows, or of each history's probability."""

import numpy as np

from .._compiled.elementary import scramble, uniform
from .._compiled.jit import filler, kernel


@filler
def look_up_scores(
    answers: np.ndarray, rows: np.ndarray, history: np.ndarray, items: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with the score in each of the `rows` of `answers` on its history's item."""
    for examinee in range(len(rows)):
        out[examinee] = answers[rows[examinee], np.uint32(items[history[examinee]])]


@filler
def draw_below(
    keys: np.ndarray,
    rows: np.ndarray,
    history: np.ndarray,
    sizes: np.ndarray,
    stream: int,
    out: np.ndarray,
) -> None:
    """Fill `out` with a whole number below each history's size, drawn as in a plain block."""
    for examinee in range(len(rows)):
        chance = uniform(scramble(keys[rows[examinee]], stream), 0)
        out[examinee] = int(chance * sizes[history[examinee]])


@filler
def split(
    history: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    slots: np.ndarray,
    parents: np.ndarray,
    new_values: np.ndarray,
) -> int:
    """Renumber `history` by the distinct pairs of it and `values`; return their number.

    Each history has a run of `slots` from its entry in `starts`, one for each value and all -1.
    `parents` and `new_values` get the two halves of each pair.
    """
    n_found = 0
    for examinee in range(len(history)):
        slot = np.uint64(starts[history[examinee]] + values[examinee])
        if slots[slot] < 0:
            slots[slot] = n_found
            parents[n_found], new_values[n_found] = history[examinee], values[examinee]
            n_found += 1
        history[examinee] = slots[slot]
    return n_found


@filler
def regroup(
    rows: np.ndarray,
    history: np.ndarray,
    target: np.ndarray,
    new_rows: np.ndarray,
    new_history: np.ndarray,
) -> int:
    """Copy the examinees whose history has a `target`, with that one; return their number."""
    n_kept = 0
    for examinee in range(len(rows)):  # without a branch, which would be a coin toss
        new_rows[n_kept], new_history[n_kept] = rows[examinee], target[history[examinee]]
        n_kept += target[history[examinee]] >= 0
    return n_kept


@kernel
def split_masses(
    masses: np.ndarray,
    items: np.ndarray,
    probabilities: np.ndarray,
    weights: np.ndarray,
    least: float,
    out: np.ndarray,
    found: np.ndarray,
    pruned: np.ndarray,
) -> int:
    """Split each history by the score on its item, and return the number of new ones.

    `masses` and `out` are histories x true states, and `probabilities` items x scores x states.
    `found` gets the new histories' parents and scores. One that is impossible, or whose mass under
    the states' `weights` is below `least`, is left out and added to `pruned`.
    """
    n_found = 0
    for parent in range(len(masses)):
        for score in range(probabilities.shape[1]):
            p, total, unweighted = probabilities[items[parent], score], 0.0, 0.0
            for state in range(len(weights)):
                out[n_found, state] = mass = masses[parent, state] * p[state]
                total += mass * weights[state]
                unweighted += mass
            if unweighted > 0 and total >= least:
                found[0, n_found], found[1, n_found] = parent, score
                n_found += 1
            else:
                for state in range(len(weights)):
                    pruned[state] += out[n_found, state]
    return n_found


@kernel
def add_rows(values: np.ndarray, targets: np.ndarray, out: np.ndarray) -> None:
    """Add each row of `values` to the rows of `out` in its row of `targets`; -1 is none."""
    for row in range(len(values)):
        for target in targets[row]:
            if target >= 0:
                for column in range(values.shape[1]):
                    out[target, column] += values[row, column]
