"""Ranking patterns, and the nonparametric indices, which follow from the nearest ones.

*Closeness* is minus the squared distance from the answers to a pattern's ideal responses.
"""

import math

import numpy as np

from .._compiled.elementary import exp
from .._compiled.lanes import fma, from_bits, lane_kernel, load, maximum, store, to_bits, where
from .lattice import Effects, Lattice, mean, sum_subsets, take_moments
from .posterior_kernels import TIE

# One more mismatch outweighs a thousand patterns.
STEEPNESS = 7.0
# Too small to show beside a real separation, so it orders only the items that have none.
FALLBACK = 1e-12


@lane_kernel
def take_largest(codes: np.ndarray, values: np.ndarray, top: np.ndarray, code: np.ndarray) -> None:
    """Store the first largest of `values` in `top` and its pattern in `code`; leave -inf there."""
    for tile in range(len(values)):
        largest, first = -math.inf, 0.0
        for pattern in range(len(codes)):
            largest = maximum(load(values, tile, pattern), largest)
        bar = largest - TIE * abs(largest)
        for pattern in range(len(codes)):
            value = load(values, tile, pattern)
            found = value >= bar
            first = where(found, from_bits(codes[pattern]), first)
            store(values, tile, pattern, where(found, -math.inf, value))
            bar = where(found, math.inf, bar)
        store(top, tile, 0, largest)
        store(code, tile, 0, to_bits(first))


@lane_kernel
def closeness(lattice: Lattice, totals: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with each pattern's closeness, from the summed effects of the answers."""
    for tile in range(len(out)):
        for pattern in range(out.shape[1]):
            store(out, tile, pattern, 0.0)
        for subset in range(len(lattice.subsets)):
            store(out, tile, lattice.subsets[subset], load(totals, tile, subset))
        sum_subsets(lattice.edges, out, tile)


@lane_kernel
def ties(
    codes: np.ndarray,
    others: np.ndarray,
    top: np.ndarray,
    nearest: np.ndarray,
    count: np.ndarray,
    differing: np.ndarray,
) -> None:
    """Count the patterns tied with the `nearest`, and mark the bits in which any differs.

    `others` has the closeness of the other patterns, whose bits are `codes`, and `top` that of the
    nearest. The results go to `count` and `differing`.
    """
    for tile in range(len(others)):
        bar, code = load(top, tile, 0) * (1 + TIE), load(nearest, tile, 0)
        n_tied, bits = 1.0, code ^ code
        for pattern in range(len(codes)):
            tied = load(others, tile, pattern) >= bar
            n_tied += where(tied, 1.0, 0.0)
            bits = bits | to_bits(where(tied, from_bits(code ^ codes[pattern]), 0.0))
        store(count, tile, 0, n_tied)
        store(differing, tile, 0, bits)


@lane_kernel
def runner_up_moments(
    lattice: Lattice, others: np.ndarray, work: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with the moments of weights that fall steeply from the closest of `others` on."""
    for tile in range(len(out)):
        second = -math.inf
        for pattern in range(others.shape[1]):
            second = maximum(load(others, tile, pattern), second)
        for pattern in range(others.shape[1]):
            gap = load(others, tile, pattern) - second
            store(work, 0, pattern, where(gap < -10.0, 0.0, exp(STEEPNESS * gap)))
        take_moments(lattice, work, out, tile, 0)


@lane_kernel
def separation(
    ideal: Effects,
    squared: Effects,
    first: np.ndarray,
    second: np.ndarray,
    runners_up: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the squared difference of the ideal responses of `first` and `second`.

    FALLBACK times the mean of the same over all `runners_up` is added. All three are moments.
    """
    for tile in range(len(out)):
        mass = load(runners_up, tile, 0)
        scale = FALLBACK / mass
        for item in range(out.shape[1]):
            own, other, by_others = 0.0, 0.0, 0.0
            for term in range(ideal.start[item], ideal.start[item + 1]):
                effect, subset = ideal.value[np.uint64(term)], ideal.subset[np.uint64(term)]
                own = fma(effect, load(first, tile, subset), own)
                other = fma(effect, load(second, tile, subset), other)
                by_others = fma(effect, load(runners_up, tile, subset), by_others)
            spread = fma(
                own, fma(own, mass, -2.0 * by_others), mean(squared, item, runners_up, tile)
            )
            store(out, tile, item, fma(own - other, own - other, maximum(spread, 0.0) * scale))


@lane_kernel
def prefer_openers(
    q_codes: np.ndarray,
    sizes: np.ndarray,
    disjunctive: np.ndarray,
    target: np.ndarray,
    covered: np.ndarray,
    nearest: np.ndarray,
    out: np.ndarray,
) -> None:
    """Put first the items that require the `target` attribute, where there is one.

    An item gets 2 if the `covered` attributes leave its answer to the target alone, and else
    1 + 1 / its number of attributes.

    By item, `q_codes` has the bits of its attributes, `sizes` their number and `disjunctive`
    whether one is enough. `nearest` has the bits of each examinee's nearest pattern.
    """
    for tile in range(len(out)):
        bit, known = load(target, tile, 0), load(covered, tile, 0)
        held = known & load(nearest, tile, 0)
        for item in range(out.shape[1]):
            needed, harmless = q_codes[item], held ^ known if disjunctive[item] else held
            alone = ((harmless | bit) & needed) == needed
            value = where(alone, 2.0, 1.0 + 1.0 / sizes[item])
            store(
                out, tile, item, where((bit & needed) == np.uint64(0), load(out, tile, item), value)
            )
