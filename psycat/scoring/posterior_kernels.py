"""From answers to the posterior over patterns, and over a grid of abilities.

Answers come as examinees x columns codes, in which a negative code is no answer. `items` gives
each cell's item, in one row for each examinee or in a single row for all.
"""

import math
from typing import NamedTuple

import numpy as np

from .._compiled.elementary import exp
from .._compiled.jit import jit
from .._compiled.lanes import (
    fma,
    from_bits,
    inline,
    lane_kernel,
    load,
    max_of_lanes,
    maximum,
    store,
    sum_of_lanes,
    to_bits,
    where,
)
from .lattice import Effects, Lattice, sum_subsets

TIE = 1e-9  # values within this relative distance are equal
NEGLIGIBLE = -300.0  # a log-ratio below which mass is zero, so that squares are never subnormal


class Grid(NamedTuple):
    """The ability nodes, LANES to a row, and each item's log-likelihood on them.

    Any answer adds `lowest`, the log-likelihood of a score of 0. A higher score adds its row of
    `gains` too. Logistic items need those only for guessing: a right answer adds slope x node.
    """

    nodes: np.ndarray  # 1 x rows x LANES
    log_prior: np.ndarray  # 1 x rows x LANES
    all_lowest: np.ndarray  # 1 x rows x LANES: the sum of `lowest` over the bank
    slopes: np.ndarray
    lowest: np.ndarray  # items x rows x LANES
    gains: np.ndarray  # the same for each (item, score above 0), equally many for all items


@lane_kernel
def add_pattern_effects(
    effects: Effects, n_scores: int, items: np.ndarray, answers: np.ndarray, totals: np.ndarray
) -> None:
    """Add each answer's log-likelihood effects to `totals`, tiles x subsets x width.

    Entry ``n_scores * item + answer`` of `effects` belongs to that answer.
    """
    width = np.uint64(totals.shape[2])
    for examinee in range(len(answers)):
        tile, lane = np.uint64(examinee) // width, np.uint64(examinee) % width
        row = min(examinee, len(items) - 1)
        for column in range(answers.shape[1]):
            if answers[examinee, column] >= 0:
                entry = n_scores * items[row, column] + answers[examinee, column]
                for term in range(effects.start[entry], effects.start[entry + 1]):
                    totals[tile, effects.subset[term], lane] += effects.value[term]


@lane_kernel
def pattern_posterior(
    lattice: Lattice, log_prior: np.ndarray, totals: np.ndarray, out: np.ndarray, mode: np.ndarray
) -> None:
    """Fill `out` with the posterior, and `mode` with the code of its first largest pattern.

    `totals` has each subset's effect on the log-likelihood, in the order of `lattice.subsets`.
    `log_prior` is by pattern.
    """
    n_patterns = len(log_prior)
    for tile in range(len(out)):
        for pattern in range(n_patterns):
            store(out, tile, pattern, 0.0)
        for subset in range(len(lattice.subsets)):
            store(out, tile, lattice.subsets[subset], load(totals, tile, subset))
        sum_subsets(lattice.edges, out, tile)
        top = -math.inf
        for pattern in range(n_patterns):
            top = maximum(load(out, tile, pattern) + log_prior[pattern], top)
        for pattern in range(n_patterns):
            ratio = load(out, tile, pattern) + log_prior[pattern] - top
            store(out, tile, pattern, where(ratio < NEGLIGIBLE, 0.0, exp(ratio)))
        total, first = 0.0, 0.0
        for pattern in range(n_patterns - 1, -1, -1):
            mass = load(out, tile, pattern)
            total += mass
            first = where(mass >= 1 - TIE, from_bits(lattice.codes[pattern]), first)
        scale = 1.0 / total
        for pattern in range(n_patterns):
            store(out, tile, pattern, load(out, tile, pattern) * scale)
        store(mode, tile, 0, to_bits(first))


@lane_kernel
def two_largest(posterior: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the largest mass, the second largest, and the number tied for largest."""
    for tile in range(len(out)):
        first, second, n_tied = 0.0, 0.0, 0.0
        for pattern in range(posterior.shape[1]):
            mass = load(posterior, tile, pattern)
            second = maximum(where(mass > first, first, mass), second)
            first = maximum(mass, first)
        for pattern in range(posterior.shape[1]):
            n_tied += where(load(posterior, tile, pattern) >= first * (1 - TIE), 1.0, 0.0)
        store(out, tile, 0, first)
        store(out, tile, 1, second)
        store(out, tile, 2, n_tied)


@lane_kernel
def draw_mode(
    codes: np.ndarray, posterior: np.ndarray, top: np.ndarray, chance: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with the code of one of the patterns tied for largest, by the uniform `chance`.

    `top` is from :func:`two_largest`.
    """
    for tile in range(len(out)):
        bar, ahead = load(top, tile, 0) * (1 - TIE), load(top, tile, 2) * load(chance, tile, 0)
        mode = 0.0
        for pattern in range(len(codes)):
            tied = load(posterior, tile, pattern) >= bar
            mode = where(tied & (ahead >= 0.0), from_bits(codes[pattern]), mode)
            ahead -= where(tied, 1.0, 0.0)
        store(out, tile, 0, to_bits(mode))


@lane_kernel
def gather(source: np.ndarray, examinees: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the rows of some `examinees`, the last repeated; tiles x rows x width."""
    width = np.uint64(out.shape[2])
    for place in range(len(out) * out.shape[2]):
        examinee = np.uint64(examinees[min(place, len(examinees) - 1)])
        tile, lane = examinee // width, examinee % width
        new_tile, new_lane = np.uint64(place) // width, np.uint64(place) % width
        for row in range(out.shape[1]):
            out[new_tile, row, new_lane] = source[tile, row, lane]


@inline
def _add_curve(table: np.ndarray, item: int, sign: float, curves: np.ndarray, owner: int) -> None:
    for row in range(curves.shape[1]):
        store(curves, owner, row, fma(sign, load(table, item, row), load(curves, owner, row)))


@jit(_nrt=False)  # free to reorder its sums
def add_slopes(slopes: np.ndarray, answers: np.ndarray, sums: np.ndarray, n: np.ndarray) -> None:
    """Add the `slopes` (laid out like `items`) of right answers to `sums`; count answers in `n`."""
    for examinee in range(len(answers)):
        row, total, count = min(examinee, len(slopes) - 1), 0.0, 0
        for column in range(answers.shape[1]):
            total += slopes[row, column] * (answers[examinee, column] == 1)
            count += answers[examinee, column] >= 0
        sums[examinee] += total
        n[examinee] = count


@inline
def add_examinee_curves(
    grid: Grid,
    items: np.ndarray,
    answers: np.ndarray,
    examinee: int,
    n_answers: int,
    whole_bank: bool,
    curves: np.ndarray,
    owner: int,
) -> None:
    """Add the curve of each of one examinee's answers to ``curves[owner]``.

    If the columns are the `whole_bank`, work from the answers or the omissions, whichever are
    fewer.
    """
    n_columns, n_gains = answers.shape[1], len(grid.gains) // len(grid.lowest)
    row, by_omission = min(examinee, len(items) - 1), whole_bank and 2 * n_answers > n_columns
    if by_omission:
        _add_curve(grid.all_lowest, 0, 1.0, curves, owner)
    if not by_omission or n_answers < n_columns:
        sign = -1.0 if by_omission else 1.0
        for column in range(n_columns):
            if (answers[examinee, column] < 0) == by_omission:
                _add_curve(grid.lowest, items[row, column], sign, curves, owner)
    first = second = third = -1  # the gains are added four at a time, which spares the stores
    for column in range(n_columns if n_gains else 0):
        if answers[examinee, column] > 0:
            gain = n_gains * items[row, column] + answers[examinee, column] - 1
            if third < 0:
                first, second, third = gain, first, second
                continue
            for part in range(curves.shape[1]):
                pair = load(grid.gains, first, part) + load(grid.gains, second, part)
                other = load(grid.gains, third, part) + load(grid.gains, gain, part)
                store(curves, owner, part, load(curves, owner, part) + (pair + other))
            first = second = third = -1
    while first >= 0:
        _add_curve(grid.gains, first, 1.0, curves, owner)
        first, second, third = second, third, -1


@lane_kernel
def add_ability_curves(
    grid: Grid,
    items: np.ndarray,
    answers: np.ndarray,
    n_answers: np.ndarray,
    whole_bank: bool,
    curves: np.ndarray,
) -> None:
    """Do :func:`add_examinee_curves` for every examinee, each with their own row of `curves`."""
    for row in range(len(answers)):
        add_examinee_curves(grid, items, answers, row, n_answers[row], whole_bank, curves, row)


@lane_kernel
def ability_estimates(
    grid: Grid, slope_sums: np.ndarray, curves: np.ndarray, theta: np.ndarray, se: np.ndarray
) -> None:
    """Fill `theta` and `se` with each examinee's posterior mean and standard deviation."""
    for examinee in range(len(curves)):
        slope, tops = slope_sums[examinee], -math.inf
        for row in range(curves.shape[1]):
            curve = load(curves, examinee, row) + load(grid.log_prior, 0, row)
            tops = maximum(fma(slope, load(grid.nodes, 0, row), curve), tops)
        top = max_of_lanes(tops)
        total, first, second = 0.0, 0.0, 0.0
        for row in range(curves.shape[1]):
            node = load(grid.nodes, 0, row)
            curve = load(curves, examinee, row) + load(grid.log_prior, 0, row)
            mass = exp(maximum(fma(slope, node, curve) - top, NEGLIGIBLE))
            total += mass
            first = fma(mass, node, first)
            second = fma(mass * node, node, second)
        scale = 1.0 / sum_of_lanes(total)
        mean = sum_of_lanes(first) * scale
        theta[examinee] = mean
        se[examinee] = math.sqrt(max(sum_of_lanes(second) * scale - mean * mean, 0.0))
