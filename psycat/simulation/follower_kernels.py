"""Keeping track of which history each examinee follows, or of each history's probability."""

import numpy as np

from .._compiled.elementary import scramble, uniform
from .._compiled.jit import filler, kernel
from .._compiled.lanes import inline


@inline
def _split(history: np.ndarray, values: np.ndarray, starts: np.ndarray, found: np.ndarray) -> int:
    """Renumber `history` by the distinct pairs of it and `values`; return their number.

    Each history has a run of slots from its entry in `starts`, one for each value. `found` has
    three rows as long as all the slots: the first two get the halves of each pair.
    """
    n_found = 0
    for slot in range(found.shape[1]):
        found[2, slot] = -1
    for examinee in range(len(history)):
        own = np.uint64(starts[history[examinee]] + values[examinee])
        if found[2, own] < 0:
            found[0, n_found], found[1, n_found] = history[examinee], values[examinee]
            found[2, own] = n_found
            n_found += 1
        history[examinee] = found[2, own]
    return n_found


@filler
def split_by_score(
    answers: np.ndarray,
    n_items: int,
    as_bits: bool,
    items: np.ndarray,
    rows: np.ndarray,
    history: np.ndarray,
    scores: np.ndarray,
    starts: np.ndarray,
    found: np.ndarray,
) -> int:
    """Do :func:`_split` by the score in each of the `rows` of `answers` on its history's item.

    `answers` has one row after another, each of `n_items` bytes or, `as_bits`, bits. `scores` is
    room for one an examinee.
    """
    shift, low, mask = (3, 7, 1) if as_bits else (0, 0, 255)
    for examinee in range(len(rows)):
        place = rows[examinee] * n_items + items[history[examinee]]
        scores[examinee] = answers[np.uint64(place >> shift)] >> (place & low) & mask
    return _split(history, scores, starts, found)


@filler
def split_by_draw(
    keys: np.ndarray,
    stream: int,
    rows: np.ndarray,
    history: np.ndarray,
    draws: np.ndarray,
    starts: np.ndarray,
    found: np.ndarray,
) -> int:
    """Do :func:`_split` by a draw among each history's slots, made as in a plain block.

    `draws` is room for one an examinee.
    """
    for examinee in range(len(rows)):
        own, chance = history[examinee], uniform(scramble(keys[rows[examinee]], stream), 0)
        draws[examinee] = int(chance * (starts[own + 1] - starts[own]))
    return _split(history, draws, starts, found)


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
