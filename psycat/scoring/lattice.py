"""Sums over the subsets and supersets of every pattern, and the means that they give.

An item's table f(pattern) is a sum of effects over subsets S of its few attributes. So its
posterior mean is the sum of effect(S) M(S), where the *moment* M(S) is the mass of the patterns
that hold all of S. One superset sum gives every moment in K 2^(K-1) additions. The other way
round, one subset sum turns the summed effects of the answers into a log-likelihood.
"""

from typing import NamedTuple

import numpy as np

from .._compiled.elementary import exp, log
from .._compiled.lanes import Value, fma, inline, lane_kernel, load, store, where


class Lattice(NamedTuple):
    """The permitted patterns, and the subsets of attributes on which some item depends."""

    codes: np.ndarray  # of each pattern, as uint64
    subsets: np.ndarray  # positions among the patterns; the first is the empty set
    edges: np.ndarray  # (without, with) pairs of positions, dependents first; none for a full cube


class Effects(NamedTuple):
    """One table for each item, as its effects: those of item j are ``start[j]:start[j + 1]``."""

    start: np.ndarray  # unsigned, like `subset`, which spares the check for a negative index
    subset: np.ndarray
    value: np.ndarray


class Bundles(NamedTuple):
    """Each item's tables four at a time, with the sum of some function of them as a fifth.

    The bundles of item j are ``first[j]:first[j + 1]``. The rest is as in Effects, with five
    columns of values.
    """

    first: np.ndarray
    start: np.ndarray
    subset: np.ndarray
    value: np.ndarray


@inline
def _add_row(values: np.ndarray, tile: int, target: int, source: int) -> None:
    store(values, tile, target, load(values, tile, target) + load(values, tile, source))


@inline
def _sum_over_cube(values: np.ndarray, tile: int, downwards: bool) -> None:
    size, stride = values.shape[1], 1
    while 4 * stride <= size:  # two attributes a pass, which halves the memory traffic
        first, step = (3 * stride, -stride) if downwards else (0, stride)
        for start in range(first, size, 4 * stride):
            for row in range(start, start + stride):
                corner = load(values, tile, row)
                side = load(values, tile, row + step) + corner
                other = load(values, tile, row + 2 * step)
                far = load(values, tile, row + 3 * step)
                store(values, tile, row + step, side)
                store(values, tile, row + 2 * step, other + corner)
                store(values, tile, row + 3 * step, far + other + side)
        stride *= 4
    if stride < size:
        target, source = (0, stride) if downwards else (stride, 0)
        for row in range(stride):
            _add_row(values, tile, target + row, source + row)


@inline
def sum_supersets(edges: np.ndarray, values: np.ndarray, tile: int) -> None:
    """Replace each pattern's value by the sum over the patterns that contain it."""
    if len(edges) == 0:
        _sum_over_cube(values, tile, True)
    for edge in range(len(edges)):
        _add_row(values, tile, edges[edge, 0], edges[edge, 1])


@inline
def sum_subsets(edges: np.ndarray, values: np.ndarray, tile: int) -> None:
    """Replace each pattern's value by the sum over the patterns that it contains."""
    if len(edges) == 0:
        _sum_over_cube(values, tile, False)
    for edge in range(len(edges) - 1, -1, -1):
        _add_row(values, tile, edges[edge, 1], edges[edge, 0])


@inline
def take_moments(lattice: Lattice, work: np.ndarray, out: np.ndarray, tile: int, row: int) -> None:
    """Store the moments of the weights in `work`, a spare tile, from `row` of `out` on."""
    sum_supersets(lattice.edges, work, 0)
    for subset in range(len(lattice.subsets)):
        store(out, tile, row + subset, load(work, 0, lattice.subsets[subset]))


@lane_kernel
def moments(
    lattice: Lattice,
    weights: np.ndarray,
    power: float,
    without: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the moments of ``weights ** power``, less the pattern coded `without`."""
    for tile in range(len(out)):
        skipped = load(without, tile, 0)
        for pattern in range(weights.shape[1]):
            weight = where(skipped == lattice.codes[pattern], 0.0, load(weights, tile, pattern))
            store(work, 0, pattern, weight * weight if power == 2 else weight)
        if power != 1 and power != 2:
            for pattern in range(weights.shape[1]):
                store(work, 0, pattern, exp(power * log(load(work, 0, pattern))))
        take_moments(lattice, work, out, tile, 0)


@lane_kernel
def point_moments(lattice: Lattice, codes: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the moments of all mass on one pattern: means under them are its values."""
    for tile in range(len(out)):
        code = load(codes, tile, 0)
        for subset in range(len(lattice.subsets)):
            needed = lattice.codes[lattice.subsets[subset]]
            store(out, tile, subset, where((code & needed) == needed, 1.0, 0.0))


@inline
def mean(table: Effects, item: int, masses: np.ndarray, tile: int) -> Value:
    """Return the weighted sum of an item's table, from the weights' moments."""
    total = 0.0
    for term in range(table.start[item], table.start[item + 1]):
        total = fma(table.value[term], load(masses, tile, table.subset[term]), total)
    return total


@inline
def mean_pair(
    first: Effects, second: Effects, item: int, masses: np.ndarray, tile: int
) -> tuple[Value, Value]:
    """Return :func:`mean` of two tables that have the same terms, in one pass."""
    one, other = 0.0, 0.0
    for term in range(first.start[item], first.start[item + 1]):
        mass = load(masses, tile, first.subset[term])
        one, other = fma(first.value[term], mass, one), fma(second.value[term], mass, other)
    return one, other


@inline
def bundle_means(
    tables: Bundles, bundle: int, masses: np.ndarray, tile: int
) -> tuple[Value, Value, Value, Value, Value]:
    """Return :func:`mean` of a bundle's five tables, reading each moment once."""
    a, b, c, d, e = 0.0, 0.0, 0.0, 0.0, 0.0
    for term in range(tables.start[bundle], tables.start[bundle + 1]):
        mass, effects = load(masses, tile, tables.subset[term]), tables.value
        a, b = fma(effects[term, 0], mass, a), fma(effects[term, 1], mass, b)
        c, d = fma(effects[term, 2], mass, c), fma(effects[term, 3], mass, d)
        e = fma(effects[term, 4], mass, e)
    return a, b, c, d, e


@lane_kernel
def means(table: Effects, masses: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with :func:`mean` of every item."""
    for tile in range(len(out)):
        for item in range(out.shape[1]):
            store(out, tile, item, mean(table, item, masses, tile))


@lane_kernel
def means_by_row(table: Effects, masses: np.ndarray, out: np.ndarray) -> None:
    """Do as :func:`means` into `out` of items x tiles, which to NumPy is items x examinees."""
    for first in range(
        0, out.shape[1], 8
    ):  # a few tiles at a time, whose moments stay in the cache
        for item in range(len(out)):
            for tile in range(first, min(first + 8, out.shape[1])):
                store(out, item, tile, mean(table, item, masses, tile))
