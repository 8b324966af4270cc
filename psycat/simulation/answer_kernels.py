"""Generating the answers of simulated examinees.

Each kernel fills `out`, examinees x items. `keys` has each examinee's key and `offsets` each
item's, from :func:`to_offsets`; the two alone decide the uniform number behind an answer.
"""

import numpy as np

from .._compiled.elementary import _GOLDEN, exp, uniform
from .._compiled.jit import filler, kernel


def to_offsets(counters: np.ndarray) -> np.ndarray:
    """Return what makes ``uniform(key + offset, 0)`` equal ``uniform(key, counter)``.

    That saves the kernels a 64-bit product for each answer, which is 8% of their time.
    """
    return np.atleast_1d(counters).astype(np.uint64) * _GOLDEN


@filler
def answer_by_pattern(
    keys: np.ndarray,
    offsets: np.ndarray,
    codes: np.ndarray,
    q_codes: np.ndarray,
    q_of_item: np.ndarray,
    starts: np.ndarray,
    tables: np.ndarray,
    places: np.ndarray,
    p: np.ndarray,
    out: np.ndarray,
) -> None:
    """Answer right-or-wrong items, or steps, from each examinee's pattern in `codes`.

    `q_codes` are the distinct q-vectors, and `q_of_item` says which each item has. Its
    probabilities by reduced pattern begin at ``tables[starts[item]]``. `places` and `p` are room
    for a number a q-vector and an item.
    """
    for examinee in range(len(out)):
        for row in range(len(q_codes)):
            needed, place, digit = q_codes[row], 0, 1
            while needed:
                place += digit * (codes[examinee] & needed & -needed != 0)
                needed, digit = needed & (needed - 1), 2 * digit
            places[row] = place
        for item in range(len(p)):
            p[item] = tables[starts[item] + places[q_of_item[item]]]
        key = keys[examinee]
        for item in range(len(p)):
            out[examinee, item] = uniform(key + offsets[item], 0) < p[item]


@kernel
def answer_cumulative(
    keys: np.ndarray, offsets: np.ndarray, theta: np.ndarray, curves: np.ndarray, out: np.ndarray
) -> None:
    """Add to `out` scores with ``P(score >= x) = c + (d - c) logistic(a (theta - b))``.

    `curves` is steps x (a, b, c, d) x items, with zeros where an item lacks the step.
    """
    for step in range(len(curves)):
        a, b, c, d = curves[step, 0], curves[step, 1], curves[step, 2], curves[step, 3]
        for examinee in range(len(out)):
            key, at, scores = keys[examinee], theta[examinee], out[examinee]
            for item in range(len(a)):
                odds = exp(a[item] * (b[item] - at))
                scores[item] += (
                    uniform(key + offsets[item], 0) * (1 + odds) < d[item] + c[item] * odds
                )


@kernel
def answer_divide_by_total(
    keys: np.ndarray, offsets: np.ndarray, theta: np.ndarray, lines: np.ndarray, out: np.ndarray
) -> None:
    """Add to `out` the scores of items with P(x) in proportion to ``exp(a_x theta + c_x)``.

    `lines` is scores above 0 x (a, c, whether the item has that score) x items.
    """
    n_items = out.shape[1]
    top, total, reached = np.empty(n_items), np.empty(n_items), np.empty((len(lines), n_items))
    for examinee in range(len(out)):
        key, at, scores = keys[examinee], theta[examinee], out[examinee]
        top[:], total[:] = 0, 0
        for x in range(len(lines)):
            for item in range(n_items):
                top[item] = max(top[item], lines[x, 0, item] * at + lines[x, 1, item])
        for x in range(len(lines) - 1, -1, -1):
            for item in range(n_items):
                logit = lines[x, 0, item] * at + lines[x, 1, item]
                total[item] += lines[x, 2, item] * exp(logit - top[item])
                reached[x, item] = total[item]
        for item in range(n_items):
            total[item] = (total[item] + exp(-top[item])) * uniform(key + offsets[item], 0)
        for x in range(len(lines)):
            for item in range(n_items):
                scores[item] += total[item] < reached[x, item]


@filler
def uniforms(keys: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the uniform number of each pair of a key and an offset."""
    for pair in range(len(out)):
        out[pair] = uniform(keys[pair] + offsets[pair], 0)
