"""Finding the ability that maximises a likelihood, a posterior or Warm's weighted likelihood.

The objective is summed on nodes, as for the EAP. The best node is found by a scan, and the peak
beside it is that of the polynomial through the eight nearest.
"""

import math

import numpy as np

from .._compiled.jit import filler
from .._compiled.lanes import inline
from .posterior_kernels import Grid, add_examinee_curves

MARGIN = 8  # nodes at each end that only serve the polynomials
LEAST_INFORMATION = 1e-8  # below it, rounding hides the weight of Warm's estimator

_TO_POWERS = np.linalg.inv(np.vander(np.arange(-3.5, 4), increasing=True))
#: Weights of eight evenly spaced values for the integral between the middle two.
INTEGRAL = np.array([-191, 1879, -9531, 68323, 68323, -9531, 1879, -191]) / 120960


@inline
def _fit_polynomial(values: np.ndarray, first: int, out: np.ndarray) -> None:
    """Fill `out` with the coefficients through eight `values`, at -3.5, -2.5, ... 3.5."""
    for power in range(8):
        total = 0.0
        for k in range(8):
            total += _TO_POWERS[power, k] * values[first + k]
        out[power] = total


@inline
def _evaluate(coefficients: np.ndarray, x: float) -> tuple[float, float, float]:
    """Return the polynomial's value and its first two derivatives."""
    value = slope = curvature = 0.0
    for power in range(7, -1, -1):
        curvature = curvature * x + 2 * slope
        slope = slope * x + value
        value = value * x + coefficients[power]
    return value, slope, curvature


@filler  # most of its loops are short and scalar, and gain by unrolling
def maximise(
    likelihood: Grid,
    information: Grid,
    items: np.ndarray,
    information_items: np.ndarray,
    answers: np.ndarray,
    n_answers: np.ndarray,
    slope_sums: np.ndarray,
    whole_bank: bool,
    weighted: bool,
    nodes: np.ndarray,
    log_prior: np.ndarray,
    steps: np.ndarray,
    curves: np.ndarray,
    sums: np.ndarray,
    flat_curves: np.ndarray,
    flat_sums: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out`, 2 x examinees, with each peak's place among the nodes and its information.

    The place is infinite where the objective is greatest at an end.

    Parameters
    ----------
    likelihood, items, answers, n_answers, slope_sums, whole_bank
        As in :mod:`psycat.scoring.posterior_kernels`.
    information, information_items
        The same for each item's information I at all nodes, and then its J = sum of P' P'' / P.
    weighted
        Whether to add the integral of J / 2I, which is the logarithm of Warm's weight.
    nodes, log_prior, steps
        The abilities, what to add at each, and how fast they rise from one to the next.
    curves, sums, flat_curves, flat_sums, work
        Room for one examinee's sums of the two grids, flat views of those, and 16 numbers.
    """
    n = len(nodes)
    for examinee in range(len(answers)):
        for node in range(n):
            flat_curves[node] = flat_sums[node] = flat_sums[n + node] = 0.0
        count = n_answers[examinee]
        add_examinee_curves(likelihood, items, answers, examinee, count, whole_bank, curves, 0)
        add_examinee_curves(
            information, information_items, answers, examinee, count, whole_bank, sums, 0
        )
        for node in range(n):
            flat_curves[node] += slope_sums[examinee] * nodes[node] + log_prior[node]
        if weighted:
            for node in range(n):
                known = flat_sums[node] > LEAST_INFORMATION
                rate = steps[node] * flat_sums[n + node] / (2 * flat_sums[node])
                flat_sums[n + node] = rate if known else 0.0
                flat_curves[node] = flat_curves[node] if known else -math.inf

        best, top, weight = MARGIN, -math.inf, 0.0
        for node in range(MARGIN, n - MARGIN):
            if weighted:
                weight += (flat_sums[n + node - 1] + flat_sums[n + node]) / 2
            if flat_curves[node] + weight > top:
                best, top = node, flat_curves[node] + weight
        ends = flat_curves[MARGIN], flat_curves[n - MARGIN - 1]
        if not weighted and max(ends) >= top - 1e-9:
            out[0, examinee], out[1, examinee] = math.inf if ends[1] > ends[0] else -math.inf, 0.0
            continue

        first, weight = best - 3 - (flat_curves[best - 1] > flat_curves[best + 1]), 0.0
        for k in range(8):
            work[8 + k] = flat_curves[first + k] - flat_curves[best] + weight
            for j in range(8 if weighted else 0):
                weight += INTEGRAL[j] * flat_sums[n + first + k - 3 + j]
        _fit_polynomial(work, 8, work)
        start = x = best - first - 3.5
        for _ in range(5):
            _, slope, curvature = _evaluate(work, x)
            if curvature < 0:
                x = min(max(x - slope / curvature, start - 1), start + 1)
        _fit_polynomial(flat_sums, first, work)
        out[0, examinee], out[1, examinee] = first + 3.5 + x, _evaluate(work, x)[0]
