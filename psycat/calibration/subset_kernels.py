"""The E-step of a diagnostic model by sums over subsets, with the examinees in the lanes.

An examinee's log-likelihood is a sum of *terms*: an effect of some subset of the attributes, which
counts if a *flag* is set, such as that an item was answered right. The cost is K 2^K plus the
number of terms, however many items there are to each pattern.
"""

import math

import numpy as np

from .._compiled.elementary import exp, log
from .._compiled.jit import kernel
from .._compiled.lanes import LANES, fma, lane_kernel, load, maximum, store, sum_of_lanes, where
from ..scoring.lattice import sum_subsets, sum_supersets
from .table_kernels import NEGLIGIBLE


@kernel
def pack_flags(answers: np.ndarray, partial: np.ndarray) -> np.ndarray:
    """Return packed flags: each item right, each `partial` item answered, and one always set."""
    n_rows, n_items = answers.shape
    flags = np.zeros(((n_rows - 1) // LANES + 1, n_items + len(partial) + 1, LANES), np.bool_)
    for row in range(n_rows):
        tile, lane = np.uint64(row // LANES), np.uint64(row % LANES)
        for item in range(n_items):
            flags[tile, item, lane] = answers[row, item] > 0
        for place in range(len(partial)):
            flags[tile, n_items + place, lane] = answers[row, partial[place]] >= 0
        flags[tile, n_items + len(partial), lane] = True
    return flags


@kernel
def to_terms(p: np.ndarray, cells: np.ndarray, edges: np.ndarray, n_terms: int) -> np.ndarray:
    """Return the value of each term, given the groups' probabilities.

    A row of `cells` holds a group, the term for a right answer, and the term for any answer.
    `edges` pairs the cells that are one attribute apart, attribute by attribute.
    """
    effects, values = np.empty((len(cells), 2)), np.zeros(n_terms)
    for cell in range(len(cells)):
        effects[cell, 1] = math.log(1 - p[cells[cell, 0]])
        effects[cell, 0] = math.log(p[cells[cell, 0]]) - effects[cell, 1]
    for kind in range(2):
        for edge in range(len(edges)):
            effects[edges[edge, 1], kind] -= effects[edges[edge, 0], kind]
        for cell in range(len(cells)):
            values[cells[cell, kind + 1]] += effects[cell, kind]
    return values


@kernel
def to_counts(
    moments: np.ndarray, cells: np.ndarray, edges: np.ndarray, n_groups: int, noise: float
) -> np.ndarray:
    """Return each group's wrong and right answers, from the mass behind each term.

    That mass is `moments`, and `cells` and `edges` are as in :func:`to_terms`. There are
    `n_groups` latent groups. Counts below `noise` are rounding errors of the differences.
    """
    sums, counts = np.empty((len(cells), 2)), np.zeros((n_groups, 2))
    for kind in range(2):
        for cell in range(len(cells)):
            sums[cell, kind] = moments[cells[cell, kind + 1]]
        for edge in range(len(edges)):
            sums[edges[edge, 0], kind] -= sums[edges[edge, 1], kind]
    for cell in range(len(cells)):
        if sums[cell, 1] > noise:
            counts[cells[cell, 0], 0] += max(sums[cell, 1] - sums[cell, 0], 0.0)
            counts[cells[cell, 0], 1] += max(sums[cell, 0], 0.0)
    return counts


@lane_kernel
def expect(
    flags: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    term_flags: np.ndarray,
    values: np.ndarray,
    log_prior: np.ndarray,
    no_edges: np.ndarray,
    work: np.ndarray,
    totals: np.ndarray,
) -> float:
    """Return the log-likelihood, and add to `totals` the mass of each term and then each pattern.

    The terms of subset ``s`` are those from ``starts[s]`` to ``starts[s + 1]``. Each adds its
    entry of `values` for the examinees who have its flag, ``term_flags[term]``, among the packed
    `flags`. Their `weights` are packed too. `log_prior` is minus infinity for a pattern that is
    left out. `no_edges` is empty, for the sums over all subsets, and `work` is room for those.
    """
    loglik, n_patterns = 0.0, len(log_prior)
    for tile in range(len(flags)):
        for subset in range(n_patterns):
            total = 0.0
            for term in range(starts[subset], starts[subset + 1]):
                total = where(load(flags, tile, term_flags[term]), total + values[term], total)
            store(work, 0, subset, total)
        sum_subsets(no_edges, work, 0)
        peak, total = -1e300, 0.0
        for pattern in range(n_patterns):
            peak = maximum(peak, load(work, 0, pattern) + log_prior[pattern])
        for pattern in range(n_patterns):
            value = 0.0
            if log_prior[pattern] > -math.inf:
                scale = load(work, 0, pattern) + log_prior[pattern] - peak
                value = exp(maximum(scale, NEGLIGIBLE))
            store(work, 0, pattern, value)
            total = total + value
        weight = load(weights, tile, 0)
        loglik = fma(weight, peak + log(total), loglik)
        share = weight / total
        for pattern in range(n_patterns):
            value, place = load(work, 0, pattern) * share, len(values) + pattern
            store(work, 0, pattern, value)
            store(totals, 0, place, load(totals, 0, place) + value)
        sum_supersets(no_edges, work, 0)
        for subset in range(n_patterns):
            moment = load(work, 0, subset)
            for term in range(starts[subset], starts[subset + 1]):
                old = load(totals, 0, term)
                store(
                    totals, 0, term, where(load(flags, tile, term_flags[term]), old + moment, old)
                )
    return sum_of_lanes(loglik)
