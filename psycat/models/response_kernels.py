"""Turning users' answers into compact codes."""

import numpy as np

from .._compiled.jit import kernel

MISSING = -1
INVALID = -2


@kernel
def encode_answers(values: np.ndarray, codes: np.ndarray) -> bool:
    """Fill `codes` with 0, 1, MISSING (for nan) or INVALID; return whether all are valid."""
    faults = 0
    for cell in range(len(values)):
        value = values[cell]
        invalid = (value != 0) & (value != 1) & (value == value)
        codes[cell] = (value == 1) + MISSING * (value != value) + INVALID * invalid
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
