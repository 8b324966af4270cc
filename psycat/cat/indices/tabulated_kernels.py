"""Selection indices for ability under any item model, read from its tabulated curves.

`theta` has one estimate an examinee, `first` says where each item's scores start among a curve's
columns, and `out` is tiles x items x width.
"""

import math

import numpy as np

from ..._compiled.jit import kernel
from ...scoring.curve_kernels import POINTS, Curve, locate, read


@kernel
def theta_kl(
    probability: Curve,
    log_probability: Curve,
    log_integral: Curve,
    first: np.ndarray,
    theta: np.ndarray,
    half_width: float,
    out: np.ndarray,
) -> None:
    """Fill `out` with the integral of kl(P(theta), P(x)) over ``theta +- half_width``.

    The three curves are each score's `probability`, its `log_probability`, and that one's integral
    over ability, `log_integral`.
    """
    weights, width, size = np.empty(POINTS), out.shape[2], first[-1]
    p, log_p, lower, upper = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for examinee in range(len(theta)):
        read(probability, theta[examinee], weights, p)
        read(log_probability, theta[examinee], weights, log_p)
        read(log_integral, theta[examinee] - half_width, weights, lower)
        read(log_integral, theta[examinee] + half_width, weights, upper)
        for item in range(out.shape[1]):
            total = 0.0
            for x in range(first[item], first[item + 1]):
                total += p[x] * (2 * half_width * log_p[x] - (upper[x] - lower[x]))
            out[examinee // width, item, examinee % width] = total


@kernel
def theta_gini(
    probability: Curve,
    log_probability: Curve,
    first: np.ndarray,
    theta: np.ndarray,
    half_width: float,
    n_nodes: int,
    answered: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the nodes' spacing times the expected drop in their Gini impurity.

    There are `n_nodes` over ``theta +- half_width``, with masses in proportion to the likelihood
    of the columns that were `answered` (examinees x steps).
    """
    weights, width, size = np.empty(POINTS), out.shape[2], first[-1]
    masses, p = np.empty(n_nodes), np.empty((n_nodes, size))
    means, spreads, gap = np.empty(size), np.empty(size), 2 * half_width / (n_nodes - 1)
    for examinee in range(len(theta)):
        top, total = -math.inf, 0.0
        for node in range(n_nodes):
            at = theta[examinee] - half_width + node * gap
            read(probability, at, weights, p[node])
            row, masses[node] = locate(log_probability, at, weights), 0.0
            for column in answered[examinee]:
                for k in range(POINTS):
                    masses[node] += weights[k] * log_probability.table[row + k, column]
            top = max(top, masses[node])
        for node in range(n_nodes):
            masses[node] = math.exp(masses[node] - top)
            total += masses[node]
        for x in range(size):
            means[x] = spreads[x] = 0.0
        for node in range(n_nodes):
            for x in range(size):
                means[x] += masses[node] / total * p[node, x]
        for node in range(n_nodes):
            for x in range(size):
                spreads[x] += (masses[node] / total * (p[node, x] - means[x])) ** 2
        for item in range(out.shape[1]):
            drop = 0.0
            for x in range(first[item], first[item + 1]):
                drop += spreads[x] / max(means[x], 1e-30)
            out[examinee // width, item, examinee % width] = gap * drop


@kernel
def read_own_item(curve: Curve, first: np.ndarray, cells: np.ndarray) -> None:
    """Replace the ability in each row (item, score) of `cells` by that item's `curve` there."""
    weights = np.empty(POINTS)
    for tile in range(len(cells)):
        for item in range(len(first) - 1):
            for x in range(first[item], first[item + 1]):
                for lane in range(cells.shape[2]):
                    row, total = locate(curve, cells[tile, x, lane], weights), 0.0
                    for k in range(POINTS):
                        total += weights[k] * curve.table[row + k, item]
                    cells[tile, x, lane] = total
