r"""Selection indices for the attribute pattern, each a formula in a few means.

Arguments of type ``Effects`` are tables of p, the probability of a right answer, or of a function
of it. Arrays are moments (see :mod:`psycat.scoring.lattice`) of the posterior, of `others` (the
posterior less its mode) or of the `mode` alone. Treating the mode apart keeps an index exact when
the posterior is all but settled: Gini's gain is then the *square* of the others' mass.
"""

import numpy as np

from ..._compiled.elementary import entropy, log
from ..._compiled.lanes import Value, fma, inline, lane_kernel, load, store
from ...scoring.lattice import Effects, Lattice, mean, mean_pair, take_moments


@inline
def gini_terms(
    p: Effects,
    p_squared: Effects,
    table: int,
    mode: np.ndarray,
    others: np.ndarray,
    others_squared: np.ndarray,
    tile: int,
) -> tuple[Value, Value]:
    r"""Return :math:`\sum \pi^2 (p - m)^2` of one table, and its mean m."""
    rest, squares = load(others, tile, 0), load(others_squared, tile, 0)
    at_mode, by_others, by_squares, spread = 0.0, 0.0, 0.0, 0.0
    for term in range(p.start[table], p.start[table + 1]):  # four means in one pass
        effect, subset = p.value[term], p.subset[term]
        at_mode = fma(effect, load(mode, tile, subset), at_mode)
        by_others = fma(effect, load(others, tile, subset), by_others)
        squared = load(others_squared, tile, subset)
        by_squares = fma(effect, squared, by_squares)
        spread = fma(p_squared.value[term], squared, spread)
    gap = fma(rest, at_mode, -by_others)
    m, lead = at_mode - gap, gap * (1.0 - rest)
    return fma(lead, lead, fma(m, fma(m, squares, -2.0 * by_squares), spread)), m


@lane_kernel
def gini(
    p: Effects,
    p_squared: Effects,
    mode: np.ndarray,
    others: np.ndarray,
    others_squared: np.ndarray,
    out: np.ndarray,
) -> None:
    r"""Fill `out` with :math:`\sum \pi^2 (p - m)^2 / (m (1 - m))`."""
    for tile in range(len(out)):
        for item in range(out.shape[1]):
            spread, m = gini_terms(p, p_squared, item, mode, others, others_squared, tile)
            store(out, tile, item, spread / (m * (1.0 - m)))


@lane_kernel
def mutual_information(p: Effects, h: Effects, posterior: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the entropy of the mean less the mean of the entropy, `h`."""
    for tile in range(len(out)):
        for item in range(out.shape[1]):
            m, within = mean_pair(p, h, item, posterior, tile)
            store(out, tile, item, entropy(m) - within)


@lane_kernel
def shannon_entropy(posterior: np.ndarray, out: np.ndarray) -> None:
    """Fill the one row of `out` with the entropy of the posterior itself."""
    for tile in range(len(out)):
        total = 0.0
        for pattern in range(posterior.shape[1]):
            mass = load(posterior, tile, pattern)
            total = fma(mass, log(mass), total)
        store(out, tile, 0, -total)


@lane_kernel
def covariance(
    first: Effects, second: Effects, product: Effects, posterior: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with the covariance of the tables `first` and `second`, given their `product`."""
    for tile in range(len(out)):
        for item in range(out.shape[1]):
            one, other = mean_pair(first, second, item, posterior, tile)
            store(out, tile, item, fma(-one, other, mean(product, item, posterior, tile)))


@lane_kernel
def variance(p: Effects, p_squared: Effects, posterior: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the variance of p."""
    for tile in range(len(out)):
        for item in range(out.shape[1]):
            m, square = mean_pair(p, p_squared, item, posterior, tile)
            store(out, tile, item, fma(-m, m, square))


@lane_kernel
def divergence(
    p: Effects,
    h: Effects,
    logit: Effects,
    log_wrong: Effects,
    source: np.ndarray,
    target: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the sum of kl(p_u, p_v), weighted by `source` at u and `target` at v.

    `h`, `logit` and `log_wrong` are the tables of p's entropy, of its logit and of ln(1 - p).
    """
    for tile in range(len(out)):
        source_mass, target_mass = load(source, tile, 0), load(target, tile, 0)
        for item in range(out.shape[1]):
            right, spread, odds, wrong = 0.0, 0.0, 0.0, 0.0
            for term in range(p.start[item], p.start[item + 1]):  # four means in one pass
                at_u, at_v = load(source, tile, p.subset[term]), load(target, tile, p.subset[term])
                right, spread = fma(p.value[term], at_u, right), fma(h.value[term], at_u, spread)
                odds = fma(logit.value[term], at_v, odds)
                wrong = fma(log_wrong.value[term], at_v, wrong)
            total = fma(target_mass, spread, right * odds)
            store(out, tile, item, -fma(source_mass, wrong, total))


@lane_kernel
def neighbour_moments(
    lattice: Lattice,
    lower: np.ndarray,
    upper: np.ndarray,
    posterior: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
    row: int,
) -> None:
    """Store, from `row` on, the moments of the products of the masses at `lower` and `upper`."""
    for tile in range(len(out)):
        for pattern in range(work.shape[1]):
            store(work, 0, pattern, 0.0)
        for pair in range(len(lower)):
            product = load(posterior, tile, lower[pair]) * load(posterior, tile, upper[pair])
            store(work, 0, lower[pair], product)
        take_moments(lattice, work, out, tile, row)


@lane_kernel
def hadamard(work: np.ndarray) -> None:
    """Replace one tile, with a row for each corner of the cube, by its Walsh-Hadamard transform."""
    stride = 1
    while stride < work.shape[1]:
        for start in range(0, work.shape[1], 2 * stride):
            for row in range(start, start + stride):
                low, high = load(work, 0, row), load(work, 0, row + stride)
                store(work, 0, row, low + high)
                store(work, 0, row + stride, low - high)
        stride *= 2


@lane_kernel
def distance_moments(
    lattice: Lattice,
    spectrum: np.ndarray,
    needed: np.ndarray,
    posterior: np.ndarray,
    cube: np.ndarray,
    work: np.ndarray,
    out: np.ndarray,
) -> None:
    r"""Store the moments over u of :math:`\pi_u \sum_v \pi_v / H(u, v)`, for v holding `needed[0]`.

    The inner sum is a convolution on the cube, whose Walsh-Hadamard `spectrum` is given.
    """
    for tile in range(len(out)):
        for code in range(cube.shape[1]):
            store(cube, 0, code, 0.0)
        for pattern in range(len(lattice.codes)):
            if lattice.codes[pattern] & needed[0] == needed[0]:
                store(cube, 0, lattice.codes[pattern], load(posterior, tile, pattern))
        hadamard(cube)
        for code in range(cube.shape[1]):
            store(cube, 0, code, load(cube, 0, code) * spectrum[code])
        hadamard(cube)
        for pattern in range(len(lattice.codes)):
            near = load(cube, 0, lattice.codes[pattern])
            store(work, 0, pattern, near * load(posterior, tile, pattern))
        take_moments(lattice, work, out, tile, 0)


@lane_kernel
def add_means(
    table: Effects, items: np.ndarray, factors: np.ndarray, masses: np.ndarray, out: np.ndarray
) -> None:
    """Add to `out`, for each of `items`, its `factors` times its `table`'s mean under `masses`."""
    for tile in range(len(out)):
        for entry in range(len(items)):
            item = items[entry]
            total = fma(factors[entry], mean(table, item, masses, tile), load(out, tile, item))
            store(out, tile, item, total)
