"""The E-step of a latent class model, on a table with a row for each shared sum.

Here the lanes run across the classes: a table is vectors x nodes x LANES. It holds logarithms, or,
where no row's likelihood can underflow, the probabilities themselves, whose "sums" are products.
The kernels that look up each row's terms are fillers, whose loops are unrolled, so that more reads
from memory are under way at once.
"""

import math

import numpy as np

from .._compiled.elementary import exp, log
from .._compiled.jit import filler, kernel
from .._compiled.lanes import (
    LANES,
    fma,
    inline,
    lane_kernel,
    load,
    max_of_lanes,
    maximum,
    store,
    sum_of_lanes,
)

# Posteriors are held above this on the log scale: subnormal numbers are slow.
NEGLIGIBLE = -200.0
LEAST_PRIOR = 1e-40
# So many terms of each row at a time, so that their part of a large table stays in the cache.
_STRIP = np.uint64(16)


@kernel
def spread(
    groups: np.ndarray, p: np.ndarray, prior: np.ndarray, logs: bool, table: np.ndarray
) -> None:
    """Fill the leaves of `table`, given each class's latent `groups`: classes x items.

    `p` is each latent group's chance of a right answer, and `prior` each class's probability. With
    `logs`, the table gets their logarithms.
    """
    n_classes, n_items = groups.shape
    wrong, right = np.empty(len(p)), np.empty(len(p))
    for group in range(len(p)):
        wrong[group] = math.log(1 - p[group]) if logs else 1 - p[group]
        right[group] = math.log(p[group]) if logs else p[group]
    for c in range(n_classes):
        v, lane = np.uint64(c // LANES), np.uint64(c % LANES)
        for item in range(n_items):
            table[v, 2 * item + 1, lane] = wrong[groups[c, item]]
            table[v, 2 * item + 2, lane] = right[groups[c, item]]
        mass = prior[c] + LEAST_PRIOR
        table[v, 2 * n_items + 1, lane] = math.log(mass) if logs else mass


@kernel
def collect(groups: np.ndarray, table: np.ndarray, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's wrong and right answers, and each class's mass, from the counts."""
    n_classes, n_items = groups.shape
    counts, mass = np.zeros((n_groups, 2)), np.empty(n_classes)
    for c in range(n_classes):
        v, lane = np.uint64(c // LANES), np.uint64(c % LANES)
        for item in range(n_items):
            counts[groups[c, item], 0] += table[v, 2 * item + 1, lane]
            counts[groups[c, item], 1] += table[v, 2 * item + 2, lane]
        mass[c] = table[v, 2 * n_items + 1, lane]
    return counts, mass


@lane_kernel
def add_up(pairs: np.ndarray, logs: bool, table: np.ndarray) -> None:
    """Fill the inner nodes, which end the table, from the leaves."""
    first = table.shape[1] - len(pairs)
    for v in range(len(table)):
        for node in range(len(pairs)):
            left, right = load(table, v, pairs[node, 0]), load(table, v, pairs[node, 1])
            store(table, v, first + node, left + right if logs else left * right)


@lane_kernel
def hand_down(pairs: np.ndarray, counts: np.ndarray) -> None:
    """Add the counts of the inner nodes to their parts, down to the leaves."""
    first = counts.shape[1] - len(pairs)
    for v in range(len(counts)):
        for node in range(len(pairs) - 1, -1, -1):
            own, left, right = load(counts, v, first + node), pairs[node, 0], pairs[node, 1]
            store(counts, v, left, load(counts, v, left) + own)
            store(counts, v, right, load(counts, v, right) + own)


@filler
def expect(
    begin: int,
    end: int,
    starts: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    slopes: np.ndarray,
    out: np.ndarray,
    table: np.ndarray,
    logs: bool,
    floor: float,
    nodes: np.ndarray,
    work: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add the weighted posterior of each row, from `begin` to `end`, to its terms' `counts`.

    Row ``i`` is the sum of ``terms[starts[i]:starts[i + 1]]``, plus ``slopes[i] * nodes`` if there
    are slopes. ``out[:, i]`` gets its likelihood, as a factor and the logarithm of another; its
    weight over the first; and its weighted posterior mean of `nodes`. Rows go as many at a time
    as `work` holds, so that one vector of the table stays in the cache. A vector of a posterior
    that is all below `floor`, as a share of its peak, is not counted.
    """
    n_vectors, sloped, one = len(table), len(slopes) > 0, np.uint64(1)
    for first in range(begin, end, len(work)):
        size = min(len(work), end - first)
        for v in range(n_vectors):
            for slot in range(size):
                row = np.uint64(first + slot)
                total = load(table, v, terms[starts[row]])
                if logs:
                    for term in range(starts[row] + one, starts[row + one]):
                        total += load(table, v, terms[term])
                    if sloped:
                        total = fma(slopes[row], load(nodes, 0, v), total)
                else:
                    for term in range(starts[row] + one, starts[row + one]):
                        total *= load(table, v, terms[term])
                store(work, slot, v, total)
        for slot in range(size):
            row, total, moment, peak = np.uint64(first + slot), 0.0, 0.0, 0.0
            if logs:
                peaks = load(work, slot, 0)
                for v in range(1, n_vectors):
                    peaks = maximum(peaks, load(work, slot, v))
                peak = max_of_lanes(peaks)
            for v in range(n_vectors):
                value = load(work, slot, v)
                if logs:
                    value = exp(maximum(value - peak, NEGLIGIBLE))
                    store(work, slot, v, value)
                    if sloped:
                        moment = fma(value, load(nodes, 0, v), moment)
                total = total + value
            out[0, row], out[1, row] = sum_of_lanes(total), peak
            out[2, row] = weights[row] / out[0, row]
            if sloped:
                out[3, row] = sum_of_lanes(moment) * out[2, row]
        for v in range(n_vectors):
            for slot in range(size):
                row = np.uint64(first + slot)
                if floor and max_of_lanes(load(work, slot, v)) < floor:
                    continue
                value = load(work, slot, v) * out[2, row]
                for term in range(starts[row], starts[row + one]):
                    store(counts, v, terms[term], load(counts, v, terms[term]) + value)


@inline
def _most_terms(starts: np.ndarray) -> np.uint64:
    most = np.uint64(0)
    for row in range(len(starts) - 1):
        most = max(most, starts[row + 1] - starts[row])
    return most


@filler
def gather(starts: np.ndarray, terms: np.ndarray, table: np.ndarray, sums: np.ndarray) -> None:
    """Write to ``sums[i]``, vectors x LANES, the sum of ``terms[starts[i]:starts[i + 1]]``."""
    for v in range(len(table)):
        for skipped in range(np.uint64(0), _most_terms(starts), _STRIP):
            for row in range(len(sums)):
                first, total = starts[row] + skipped, load(sums, row, v) if skipped else 0.0
                for term in range(first, min(first + _STRIP, starts[row + 1])):
                    total += load(table, v, terms[term])
                store(sums, row, v, total)


@filler
def scatter(starts: np.ndarray, terms: np.ndarray, values: np.ndarray, counts: np.ndarray) -> None:
    """Add ``values[i]`` to the `counts` of each term of row ``i``: :func:`gather` reversed."""
    for v in range(len(counts)):
        for skipped in range(np.uint64(0), _most_terms(starts), _STRIP):
            for row in range(len(values)):
                first, value = starts[row] + skipped, load(values, row, v)
                for term in range(first, min(first + _STRIP, starts[row + 1])):
                    store(counts, v, terms[term], load(counts, v, terms[term]) + value)


@lane_kernel
def total_loglik(weights: np.ndarray, out: np.ndarray) -> float:
    """Return the weighted sum of the log-likelihoods that :func:`expect` left; both are packed."""
    total = 0.0
    for v in range(weights.shape[1]):
        total = fma(load(weights, 0, v), log(load(out, 0, v)) + load(out, 1, v), total)
    return sum_of_lanes(total)
