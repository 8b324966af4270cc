r"""Selection indices for the pattern on items with several scores: sums over the scores.

The arguments are those of :mod:`psycat.cat.indices.pattern_kernels`, but `p` and `log_p` have a
table for each (item, score), and `first` says where each item's start. What is linear in the
posterior is summed over the scores beforehand, as one table an item.
"""

import numpy as np

from ..._compiled.elementary import exp, log, maximum
from ..._compiled.lanes import fma, lane_kernel, load, sqrt, store
from ...scoring.lattice import Effects, mean
from .pattern_kernels import gini_terms


@lane_kernel
def gini(
    first: np.ndarray,
    p: Effects,
    p_squared: Effects,
    mode: np.ndarray,
    others: np.ndarray,
    others_squared: np.ndarray,
    out: np.ndarray,
) -> None:
    r"""Fill `out` with :math:`\sum_x \sum \pi^2 (p_x - m_x)^2 / m_x`."""
    for tile in range(len(out)):
        for item in range(out.shape[1]):
            total = 0.0
            for score in range(first[item], first[item + 1]):
                spread, m = gini_terms(p, p_squared, score, mode, others, others_squared, tile)
                total += spread / m
            store(out, tile, item, total)


@lane_kernel
def mutual_information(
    first: np.ndarray, p: Effects, entropy: Effects, posterior: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with the entropy of the mean less the mean of each item's `entropy`."""
    for tile in range(len(out)):
        for item in range(out.shape[1]):
            total = mean(entropy, item, posterior, tile)
            for score in range(first[item], first[item + 1]):
                m = mean(p, score, posterior, tile)
                total = fma(m, log(m), total)
            store(out, tile, item, -total)


@lane_kernel
def variance(
    first: np.ndarray, p: Effects, squares: Effects, posterior: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with half the summed variances of p, given each item's sum of `squares`."""
    for tile in range(len(out)):
        for item in range(out.shape[1]):
            total = mean(squares, item, posterior, tile)
            for score in range(first[item], first[item + 1]):
                m = mean(p, score, posterior, tile)
                total = fma(-m, m, total)
            store(out, tile, item, 0.5 * total)


@lane_kernel
def divergence(
    first: np.ndarray,
    p: Effects,
    log_p: Effects,
    entropy: Effects,
    source: np.ndarray,
    target: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the sum of kl(p_u, p_v), weighted by `source` at u and `target` at v."""
    for tile in range(len(out)):
        target_mass = load(target, tile, 0)
        for item in range(out.shape[1]):
            total = target_mass * mean(entropy, item, source, tile)
            for score in range(first[item], first[item + 1]):
                at_u, at_v = 0.0, 0.0
                for term in range(p.start[score], p.start[score + 1]):
                    at_u = fma(p.value[term], load(source, tile, p.subset[term]), at_u)
                    at_v = fma(log_p.value[term], load(target, tile, p.subset[term]), at_v)
                total = fma(at_u, at_v, total)
            store(out, tile, item, -total)


@lane_kernel
def tsallis(
    first: np.ndarray,
    order: float,
    p: Effects,
    p_powered: Effects,
    posterior: np.ndarray,
    powered: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the expected drop in the Tsallis entropy of this `order`, other than 1."""
    for tile in range(len(out)):
        for item in range(out.shape[1]):
            total = -load(powered, tile, 0)
            for score in range(first[item], first[item + 1]):
                m = mean(p, score, posterior, tile)
                weight = sqrt(m) if order == 0.5 else exp((1.0 - order) * log(m))
                total = fma(mean(p_powered, score, powered, tile), weight, total)
            store(out, tile, item, total * (1.0 / (order - 1.0)))


@lane_kernel
def dual_jsd(
    first: np.ndarray,
    p: Effects,
    entropy: Effects,
    mode: np.ndarray,
    by_ability: np.ndarray,
    weight: float,
    out: np.ndarray,
) -> None:
    """Fill `out` with the weighted Jensen-Shannon divergence of the two models' predictions."""
    for tile in range(len(out)):
        for item in range(out.shape[1]):
            total = weight * mean(entropy, item, mode, tile)
            for score in range(first[item], first[item + 1]):
                g = maximum(load(by_ability, tile, score), 1e-300)
                mixed = fma(weight, mean(p, score, mode, tile), (1.0 - weight) * g)
                total = fma(mixed, log(mixed), fma((weight - 1.0) * g, log(g), total))
            store(out, tile, item, -total)


@lane_kernel
def add_scores(first: np.ndarray, by_score: np.ndarray, out: np.ndarray) -> None:
    """Add to each item's row of `out` its rows of `by_score`."""
    for tile in range(len(out)):
        for item in range(out.shape[1]):
            total = load(out, tile, item)
            for score in range(first[item], first[item + 1]):
                total += load(by_score, tile, score)
            store(out, tile, item, total)
