"""The parts of the ``tsallis`` rule: the drop in entropy, the look-ahead and the ability term."""

import numpy as np

from ..._compiled.elementary import exp, log
from ..._compiled.lanes import fma, lane_kernel, load, maximum, sqrt, store, sum_of_lanes
from ...scoring.lattice import Effects, mean, mean_pair


@lane_kernel
def tsallis(
    order: float,
    p: Effects,
    right_power: Effects,
    wrong_power: Effects,
    posterior: np.ndarray,
    powered: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the expected drop in the Tsallis entropy of this `order`, other than 1.

    `right_power` and `wrong_power` are the tables of p and of 1 - p to that power. `posterior` has
    the moments of the posterior, and `powered` those of its power.
    """
    for tile in range(len(out)):
        before, scale = load(powered, tile, 0), 1.0 / (order - 1.0)
        for item in range(out.shape[1]):  # two loops, so that the roots overlap
            store(out, tile, item, mean(p, item, posterior, tile))
        for item in range(out.shape[1]):
            m = load(out, tile, item)
            if order == 0.5:
                if_right, if_wrong = sqrt(m), sqrt(1.0 - m)
            else:
                if_right, if_wrong = exp((1.0 - order) * log(m)), exp((1.0 - order) * log(1.0 - m))
            right, wrong = mean_pair(right_power, wrong_power, item, powered, tile)
            store(out, tile, item, fma(wrong, if_wrong, fma(right, if_right, -before)) * scale)


@lane_kernel
def overtake(
    p: Effects,
    pattern: np.ndarray,
    mass: np.ndarray,
    mode_p: np.ndarray,
    mode_mass: np.ndarray,
    if_right: np.ndarray,
    if_wrong: np.ndarray,
) -> None:
    """Raise `if_right` and `if_wrong` to the joint probability by which a pattern would then lead.

    `pattern` holds the moments of that one pattern, and `mode_p` each item's p at the mode.
    """
    for tile in range(len(if_right)):
        own, top = load(mass, tile, 0), load(mode_mass, tile, 0)
        for item in range(if_right.shape[1]):
            lead = own * mean(p, item, pattern, tile) - top * load(mode_p, tile, item)
            store(if_right, tile, item, maximum(lead, load(if_right, tile, item)))
            store(if_wrong, tile, item, maximum(own - top - lead, load(if_wrong, tile, item)))


@lane_kernel
def reweigh(posterior: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the posterior times each pattern's weight, scaled to sum to one."""
    for tile in range(len(out)):
        total = 0.0
        for pattern in range(len(weights)):
            total = fma(load(posterior, tile, pattern), weights[pattern], total)
        scale = 1.0 / total
        for pattern in range(len(weights)):
            store(out, tile, pattern, load(posterior, tile, pattern) * weights[pattern] * scale)


@lane_kernel
def mix_patterns(
    codes: np.ndarray, needs: np.ndarray, rates: np.ndarray, shares: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with each pattern's share of a population that has one class in each lane.

    Row k of `rates` is P(mastery) of the attribute with bit k, given its prerequisites `needs[k]`.
    """
    for pattern in range(len(codes)):
        code, mass = codes[pattern], load(shares, 0, 0)
        for bit in range(len(needs)):
            if code >> bit & 1:
                mass = mass * load(rates, 0, bit)
            elif code & needs[bit] == needs[bit]:
                mass = mass * (1.0 - load(rates, 0, bit))
        out[pattern] = sum_of_lanes(mass)
