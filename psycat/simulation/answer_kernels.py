"""Generating the answers of simulated examinees."""

import numpy as np

from .._compiled.elementary import exp, uniform
from .._compiled.jit import kernel


@kernel
def answer_by_pattern(
    keys: np.ndarray,
    codes: np.ndarray,
    q_codes: np.ndarray,
    q_of_item: np.ndarray,
    starts: np.ndarray,
    tables: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out`, examinees x items, with answers; `q_codes` are the distinct Q-matrix rows."""
    places = np.empty(len(q_codes), np.uint64)
    p = np.empty(out.shape[1])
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
            out[examinee, item] = uniform(key, item) < p[item]


@kernel
def answer_by_ability(
    keys: np.ndarray,
    theta: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    c: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out`, examinees x items, with answers under the 3PL."""
    for examinee in range(len(out)):
        key, at = keys[examinee], theta[examinee]
        for item in range(len(a)):
            against = exp(a[item] * (b[item] - at))
            out[examinee, item] = uniform(key, item) * (1 + against) < 1 + c[item] * against
