r"""Selection indices for the pattern on items with several scores: sums over the scores.

The arguments are those of :mod:`psycat.cat.indices.pattern_kernels`, but `p` and `log_p` have a
table for each (item, score), and `first` says where each item's start. An item's tables have
nearly the same terms, so most kernels take them four at a time, as a ``Bundles``.
"""

import numpy as np

from ..._compiled.elementary import exp, log
from ..._compiled.lanes import fma, lane_kernel, load, maximum, sqrt, store
from ...scoring.lattice import Bundles, Effects, bundle_means, mean, mean_pair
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
    r"""Fill `out` with :math:`\sum_x \sum \pi^2 (p_x - m_x)^2 / m_x`.

    `others_squared` has the moments of the squared masses of `others`.
    """
    for tile in range(len(out)):
        for item in range(out.shape[1]):
            total = 0.0
            for score in range(first[item], first[item + 1]):
                spread, m = gini_terms(p, p_squared, score, mode, others, others_squared, tile)
                total += spread / m
            store(out, tile, item, total)


@lane_kernel
def mutual_information(p: Bundles, posterior: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the entropy of the mean less the mean of the entropy, `p`'s fifth table."""
    for tile in range(len(out)):
        for item in range(out.shape[1]):
            total = 0.0
            for bundle in range(p.first[item], p.first[item + 1]):
                a, b, c, d, entropy = bundle_means(p, bundle, posterior, tile)
                total += fma(a, log(a), fma(b, log(b), fma(c, log(c), fma(d, log(d), entropy))))
            store(out, tile, item, -total)


@lane_kernel
def variance(p: Bundles, posterior: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with half the summed variances of `p`, whose fifth table is the sum of squares."""
    for tile in range(len(out)):
        for item in range(out.shape[1]):
            total = 0.0
            for bundle in range(p.first[item], p.first[item + 1]):
                a, b, c, d, squares = bundle_means(p, bundle, posterior, tile)
                total += squares - fma(a, a, fma(b, b, fma(c, c, d * d)))
            store(out, tile, item, 0.5 * total)


@lane_kernel
def divergence(
    p: Bundles, log_p: Bundles, source: np.ndarray, target: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with the sum of kl(p_u, p_v), weighted by `source` at u and `target` at v.

    The fifth table of `p` is the entropy.
    """
    for tile in range(len(out)):
        target_mass = load(target, tile, 0)
        for item in range(out.shape[1]):
            total = 0.0
            for bundle in range(p.first[item], p.first[item + 1]):
                a, b, c, d, entropy = bundle_means(p, bundle, source, tile)
                log_a, log_b, log_c, log_d, _ = bundle_means(log_p, bundle, target, tile)
                total += fma(
                    a, log_a, fma(b, log_b, fma(c, log_c, fma(d, log_d, target_mass * entropy)))
                )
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
    """Fill `out` with the expected drop in the Tsallis entropy of this `order`, other than 1.

    `p_powered` is p to that power, and `powered` has the moments of the posterior's power.
    """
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
    """Fill `out` with the weighted Jensen-Shannon divergence of the two models' predictions.

    `entropy` is the table of -p ln p. `by_ability` has each score's probability at the estimate of
    ability, and the diagnostic model has the share `weight`.
    """
    for tile in range(len(out)):
        for item in range(out.shape[1]):
            total = 0.0
            for score in range(first[item], first[item + 1]):
                g = maximum(load(by_ability, tile, score), 1e-300)
                f, own_entropy = mean_pair(p, entropy, score, mode, tile)
                mixed, total = fma(weight, f, (1.0 - weight) * g), fma(weight, own_entropy, total)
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
