"""Reading tabulated curves between their rows, by Lagrange interpolation."""

import math
from typing import NamedTuple

import numpy as np

from .._compiled.jit import kernel

POINTS = 8
_SCALES = np.array([1 / math.prod(k - j for j in range(POINTS) if j != k) for k in range(POINTS)])


class Curve(NamedTuple):
    """A function of ability in each column; row ``i`` is at ``low + i * spacing``."""

    low: float
    spacing: float
    table: np.ndarray


@kernel
def locate(curve: Curve, theta: float, weights: np.ndarray) -> int:
    """Fill the POINTS `weights` of the rows around `theta`, and return the first of those rows.

    Beyond the table, where no curve changes, its last value holds.
    """
    place = min(max((theta - curve.low) / curve.spacing, 3.0), len(curve.table) - 5.0)
    first = int(place) - 3
    below = above = 1.0
    for k in range(POINTS):
        weights[k] = below * _SCALES[k]
        below *= place - first - k
    for k in range(POINTS - 1, -1, -1):
        weights[k] *= above
        above *= place - first - k
    return first


@kernel
def read(curve: Curve, theta: float, weights: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with every column's value at `theta`; `weights` is room for POINTS numbers."""
    row, table = np.uint64(locate(curve, theta, weights)), curve.table
    w0, w1, w2, w3 = weights[0], weights[1], weights[2], weights[3]
    w4, w5, w6, w7 = weights[4], weights[5], weights[6], weights[7]
    r = table[row:]
    for j in range(len(out)):
        near = w0 * r[0, j] + w1 * r[1, j] + w2 * r[2, j] + w3 * r[3, j]
        out[j] = near + w4 * r[4, j] + w5 * r[5, j] + w6 * r[6, j] + w7 * r[7, j]


@kernel
def read_packed(curve: Curve, theta: np.ndarray, out: np.ndarray) -> None:
    """Fill `out`, tiles x columns x width, with the values at each examinee's `theta`."""
    weights, values, width = np.empty(POINTS), np.empty(out.shape[1]), out.shape[2]
    for examinee in range(len(theta)):
        read(curve, theta[examinee], weights, values)
        tile, lane = np.uint64(examinee // width), np.uint64(examinee % width)
        for column in range(len(values)):
            out[tile, column, lane] = values[column]
