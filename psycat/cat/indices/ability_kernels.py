"""Selection indices for ability under the 3PL, and the pieces of the dual-objective ones.

`items` are the bank's parameters, `theta` is each examinee's estimate, and `half_width` that of
the interval around it. `out` is tiles x items x width.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._compiled.elementary import entropy, exp, log, log1p_of_ratio, polynomial
from ..._compiled.jit import kernel
from ..._compiled.lanes import Value, fma, inline, lane_kernel, load, maximum, minimum, store, where
from ...scoring.lattice import Effects, mean
from ...scoring.posterior_kernels import NEGLIGIBLE, TIE

# B_2n / (2n + 1)!, from n = 5 down to 0: the dilogarithm's series in -log(1 - x).
_DILOGARITHM = np.array([1 / 526901760, -1 / 10886400, 1 / 211680, -1 / 3600, 1 / 36, 1])
_STEEPEST = 100.0  # the odds of steeper items would overflow across an index's interval


class Logistic(NamedTuple):
    """Each item's slope, difficulty and lower asymptote."""

    a: np.ndarray
    b: np.ndarray
    c: np.ndarray


@inline
def _probability(odds: Value, c: Value) -> Value:
    """Return P(right) from the `odds` against knowing the answer."""
    return fma(c, odds, 1.0) / (1.0 + odds)


@lane_kernel
def fisher(items: Logistic, theta: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the item information at `theta`."""
    for tile in range(len(out)):
        at = load(theta, tile, 0)
        for item in range(out.shape[1]):
            a, c = items.a[item], items.c[item]
            odds = exp(a * (items.b[item] - at))
            scale = (1.0 + odds) * (1.0 + odds) * fma(c, odds, 1.0)
            store(out, tile, item, odds / scale * (a * a * (1.0 - c)))


@inline
def _softplus_integral(softplus: Value) -> Value:
    """Return the integral of log(1 + e^x) up to a z <= 0, -Li2(-e^z), from its value at z."""
    return softplus * fma(0.25, softplus, polynomial(softplus * softplus, _DILOGARITHM, 6))


@inline
def _softplus_excess(z: Value, reach: float, growth: float) -> Value:
    """Return the mean of log(1 + e^x) over ``z +- reach``, less its value at `z`.

    `growth` is e to the `reach`.
    """
    z = -abs(z)  # the excess is even, and this side has no large terms to cancel
    odds = exp(z)
    end, at_end = z + reach, odds * growth
    tail = _softplus_integral(log1p_of_ratio(minimum(at_end, 1.0), maximum(at_end, 1.0)))
    upper = where(end > 0.0, fma(0.5 * end, end, math.pi**2 / 6) - tail, tail)
    lower = _softplus_integral(log1p_of_ratio(odds, growth))
    return fma(upper - lower, 0.5 / reach, -log1p_of_ratio(odds, 1.0))


@lane_kernel
def theta_kl(
    items: Logistic, theta: np.ndarray, half_width: float, work: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with the integral of kl(P(theta), P(x)) around `theta`, in closed form.

    `work` is room for one number an item. Past _STEEPEST, the integral is taken as proportional
    to the slope.
    """
    for item in range(len(work)):
        work[item] = exp(max(min(abs(items.a[item]), _STEEPEST) * half_width, 1e-5))
    for tile in range(len(out)):
        at = load(theta, tile, 0)
        for item in range(out.shape[1]):
            a, c = max(min(items.a[item], _STEEPEST), -_STEEPEST), items.c[item]
            z, reach = a * (at - items.b[item]), max(abs(a) * half_width, 1e-5)
            excess = _softplus_excess(z, reach, work[item])
            if c > 0:
                guessing = _softplus_excess(z - math.log(c), reach, work[item])
                excess -= _probability(exp(-z), c) * guessing
            scale = 2 * half_width * max(abs(items.a[item]) * (1 / _STEEPEST), 1.0)
            store(out, tile, item, scale * excess)


@lane_kernel
def gather_answered(
    items: Logistic, given: np.ndarray, answers: np.ndarray, n_steps: int, out: np.ndarray
) -> None:
    """Store three rows an answer in `out`, so that its likelihood has the form of a right one.

    `given` and `answers` are examinees x steps, of which the first `n_steps` count. The rows are
    the slope, negated after a wrong answer, the difficulty, and the asymptote after a right one.
    """
    width = np.uint64(out.shape[2])
    for examinee in range(len(given)):
        tile, lane = np.uint64(examinee) // width, np.uint64(examinee) % width
        for step in range(n_steps):
            item, right = given[examinee, step], answers[examinee, step]
            out[tile, 3 * step, lane] = items.a[item] * (2 * right - 1)
            out[tile, 3 * step + 1, lane] = items.b[item]
            out[tile, 3 * step + 2, lane] = items.c[item] * right


@inline
def _node_masses(
    answered: np.ndarray, n_steps: int, tile: int, low: Value, gap: float, masses: np.ndarray
) -> None:
    top, total = -math.inf, 0.0
    for node in range(masses.shape[1]):
        at, log_likelihood = low + node * gap, 0.0
        for step in range(n_steps):
            z = load(answered, tile, 3 * step) * (load(answered, tile, 3 * step + 1) - at)
            log_likelihood += log(_probability(exp(z), load(answered, tile, 3 * step + 2)))
        store(masses, 0, node, log_likelihood)
        top = maximum(log_likelihood, top)
    for node in range(masses.shape[1]):
        mass = exp(maximum(load(masses, 0, node) - top, NEGLIGIBLE))
        store(masses, 0, node, mass)
        total += mass
    for node in range(masses.shape[1]):
        store(masses, 0, node, load(masses, 0, node) / total)


@lane_kernel
def theta_gini(
    items: Logistic,
    theta: np.ndarray,
    half_width: float,
    answered: np.ndarray,
    n_steps: int,
    masses: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the nodes' spacing times the expected drop in their Gini impurity.

    `answered` has `n_steps` answers from :func:`gather_answered`, and `masses` is a spare tile with
    a row for each node.
    """
    n_nodes = masses.shape[1]
    gap = 2 * half_width / (n_nodes - 1)
    for tile in range(len(out)):
        low = load(theta, tile, 0) - half_width
        _node_masses(answered, n_steps, tile, low, gap, masses)
        squares = 0.0
        for node in range(n_nodes):
            squares = fma(load(masses, 0, node), load(masses, 0, node), squares)
        for item in range(out.shape[1]):
            # Work with whichever answer is rarer at the middle node, lest 1 - m be rounded away.
            a = max(min(items.a[item], _STEEPEST), -_STEEPEST)
            flipped = a * (low + half_width - items.b[item]) > 0.0
            ratio = exp(-a * gap)
            growth = where(flipped, 1.0 / ratio, ratio)
            odds = exp(where(flipped, -a, a) * (items.b[item] - low))
            rare, by_squares, spread = 0.0, 0.0, 0.0
            for node in range(n_nodes):
                mass = load(masses, 0, node)
                joint = mass / (1.0 + odds)
                rare += joint
                by_squares = fma(mass, joint, by_squares)
                spread = fma(joint, joint, spread)
                odds *= growth
            spread = fma(rare, fma(rare, squares, -2.0 * by_squares), spread)
            c = items.c[item]
            known = where(flipped, 1.0 - rare, rare)
            unknown = where(flipped, rare, 1.0 - rare)
            variance = maximum(fma(1.0 - c, known, c) * unknown, 1e-300)
            store(out, tile, item, gap * (1.0 - c) * spread / variance)


@lane_kernel
def dual_jsd(
    p: Effects,
    h: Effects,
    mode: np.ndarray,
    items: Logistic,
    theta: np.ndarray,
    weight: float,
    out: np.ndarray,
) -> None:
    """Fill `out` with the weighted Jensen-Shannon divergence of the two models' predictions.

    `p` and `h` are the diagnostic tables of P(right) and of its entropy, which are read at the
    moments `mode`. They have the share `weight`, and the model of ability has the rest.
    """
    for tile in range(len(out)):
        at = load(theta, tile, 0)
        for item in range(out.shape[1]):
            odds = exp(items.a[item] * (items.b[item] - at))
            store(out, tile, item, _probability(odds, items.c[item]))
        for item in range(out.shape[1]):
            by_ability = load(out, tile, item)
            mixed = fma(weight, mean(p, item, mode, tile), (1.0 - weight) * by_ability)
            apart = fma(weight, mean(h, item, mode, tile), (1.0 - weight) * entropy(by_ability))
            store(out, tile, item, entropy(mixed) - apart)


@lane_kernel
def blend(weight: float, first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with ``weight * first + (1 - weight) * second``."""
    for tile in range(len(out)):
        for item in range(out.shape[1]):
            other = (1.0 - weight) * load(second, tile, item)
            store(out, tile, item, fma(weight, load(first, tile, item), other))


@lane_kernel
def standardise(values: np.ndarray, available: np.ndarray) -> None:
    """Give `values` mean 0 and variance 1 over the available items; equal values become 0."""
    for tile in range(len(values)):
        count, total, squares = 0.0, 0.0, 0.0
        for item in range(values.shape[1]):
            count += where(load(available, tile, item), 1.0, 0.0)
            total += where(load(available, tile, item), load(values, tile, item), 0.0)
        count = maximum(count, 1.0)
        centre = total / count
        for item in range(values.shape[1]):
            gap = where(load(available, tile, item), load(values, tile, item) - centre, 0.0)
            squares = fma(gap, gap, squares)
        varied = squares > count * (TIE * centre) * (TIE * centre)
        scale = where(varied, exp(-0.5 * log(squares / count)), 0.0)
        for item in range(values.shape[1]):
            store(values, tile, item, (load(values, tile, item) - centre) * scale)


@kernel
def tag_items(bits: np.ndarray, mask: int, out: np.ndarray) -> None:
    """Copy the `bits` of packed values into `out`, examinees x items, the item in the last few.

    A plain sort, which is several times as fast as an indirect one, then carries the items along.
    """
    width = np.uint64(bits.shape[2])
    for examinee in range(len(out)):
        tile, lane = np.uint64(examinee) // width, np.uint64(examinee) % width
        for item in range(out.shape[1]):
            out[examinee, item] = bits[tile, item, lane] & ~mask | item


@kernel
def rank(ordered: np.ndarray, mask: int, available: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with ranks among the available items, from sorted rows of :func:`tag_items`.

    Tied items share their mean rank.
    """
    n_items, width, tags = ordered.shape[1], np.uint64(out.shape[2]), ordered.view(np.uint64)
    for examinee in range(len(ordered)):
        tile, lane = np.uint64(examinee) // width, np.uint64(examinee) % width
        first, n_below, n_tied = 0, 0, 0
        for place in range(n_items):
            n_tied += int(available[tile, tags[examinee, place] & np.uint64(mask), lane])
            value = ordered[examinee, place]
            if (
                place + 1 == n_items
                or ordered[examinee, place + 1] - value > TIE * abs(value) + 1e-300
            ):
                for tied in range(first, place + 1):
                    out[tile, tags[examinee, tied] & np.uint64(mask), lane] = (
                        n_below + (n_tied + 1) / 2
                    )
                first, n_below, n_tied = place + 1, n_below + n_tied, 0
