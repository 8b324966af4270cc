"""Turning users' answers into compact codes."""

import numpy as np

from .._compiled.jit import filler, kernel

MISSING = -1
INVALID = -2


def encode_answers(values: np.ndarray, highest: int, codes: np.ndarray) -> bool:
    """Fill `codes` with scores up to `highest`, MISSING (for nan) or INVALID.

    Returns whether all are valid.
    """
    if values.dtype == np.int8 and values.view(np.uint8).max(initial=0) <= highest:
        codes[:] = values  # as simulated answers are, which thus wait for no compiler
        return True
    return _encode(values, highest, codes)


@filler
def _encode(values: np.ndarray, highest: int, codes: np.ndarray) -> bool:
    faults = 0
    if highest == 1:  # comparisons alone are several times as fast as conversions
        for cell in range(len(values)):
            value = values[cell]
            invalid = (value != 0) & (value != 1) & (value == value)
            codes[cell] = (value == 1) + MISSING * (value != value) + INVALID * invalid
            faults |= invalid
        return not faults
    for cell in range(len(values)):
        value = values[cell]
        score = np.int8(value if (value >= 0) & (value <= highest) else 0)
        invalid = (score != value) & (value == value)
        codes[cell] = INVALID if invalid else score + MISSING * (value != value)
        faults |= invalid
    return not faults


@kernel
def transpose(source: np.ndarray, target: np.ndarray) -> None:
    """Copy the transpose of `source` into `target`, in strips that stay in the cache."""
    for first in range(0, source.shape[1], 64):
        last = min(first + 64, source.shape[1])
        for row in range(source.shape[0]):
            for column in range(np.uint64(first), np.uint64(last)):
                target[column, row] = source[row, column]
