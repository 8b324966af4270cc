r"""Indices for the attribute pattern.

With posterior :math:`\pi`, mode :math:`\hat c`, :math:`p_c` = P(right | pattern c) and
:math:`m = \sum \pi_c p_c`, each is a formula in a few posterior means.
"""

from typing import Any

import numpy as np

from ...models.bank import ItemBank
from ...models.item_models import groups, logit, subset_sums
from ...scoring import lattice
from ...scoring.pattern_tables import PatternTables, collect_effects
from ..block import Block
from ..rules import PATTERNS, index
from . import pattern_kernels as kernels

NEEDS = (PATTERNS,)


@index("random")
def random(block: Block) -> np.ndarray:
    """Return uniform numbers."""
    return block.uniform("index", block.n_items)


@index("gini", needs=NEEDS)
def gini(block: Block) -> np.ndarray:
    """Return the expected drop in the posterior's Gini impurity."""
    patterns, out = block.patterns, block.values("gini")
    rivals, squared = patterns.moments(1, with_mode=False), patterns.moments(2, with_mode=False)
    tables = patterns.tables
    kernels.gini(tables.p, tables.p_squared, patterns.mode_moments(), rivals, squared, out)
    return out


@index("mi", "she", "jsd", needs=NEEDS)
def mutual_information(block: Block) -> np.ndarray:
    """Return the expected drop in the posterior's Shannon entropy."""
    patterns, out = block.patterns, block.values("mi")
    kernels.mutual_information(patterns.tables.p, patterns.tables.entropy, patterns.moments(), out)
    return out


@index("gdi", needs=NEEDS)
def gdi(block: Block) -> np.ndarray:
    """Return the posterior variance of p."""
    patterns, out = block.patterns, block.values("gdi")
    kernels.variance(patterns.tables.p, patterns.tables.p_squared, patterns.moments(), out)
    return out


@index("mpwkl", needs=NEEDS)
def mpwkl(block: Block) -> np.ndarray:
    """Return the mean divergence between two draws from the posterior."""
    tables, out = block.patterns.tables, block.values("mpwkl")
    kernels.covariance(tables.p, tables.logit, tables.p_logit, block.patterns.moments(), out)
    return out


def _divergence_from_mode(block: Block, name: str, target: np.ndarray) -> np.ndarray:
    tables, out = block.patterns.tables, block.values(name)
    source = block.patterns.mode_moments()
    kernels.divergence(
        tables.p, tables.entropy, tables.logit, tables.log_wrong, source, target, out
    )
    return out


@index("pwkl", needs=NEEDS)
def pwkl(block: Block) -> np.ndarray:
    """Return the posterior mean divergence from the mode."""
    return _divergence_from_mode(block, "pwkl", block.patterns.moments(1, with_mode=False))


@index("kl", needs=NEEDS)
def kl(block: Block) -> np.ndarray:
    """Return the summed divergence from the mode to every pattern."""
    counts = block.packing.buffer("kl moments", block.patterns.n_subsets)
    block.packing.cells(counts)[:] = block.bank.derived(_superset_counts)[:, None]
    return _divergence_from_mode(block, "kl", counts)


def _superset_counts(bank: ItemBank) -> np.ndarray:
    structure = bank.derived(PatternTables).lattice
    counts = np.ones((1, len(structure.codes)))
    lattice.sum_supersets(structure.edges, counts, 0)
    return counts[0, structure.subsets]


@index("hkl", needs=NEEDS)
def hkl(block: Block) -> np.ndarray:
    """Return pwkl with each pattern weighted also by its nearness to the mode."""
    patterns, cells = block.patterns, block.packing.cells
    distance = np.bitwise_count(cells(patterns.mode()) ^ patterns.tables.lattice.codes[:, None])
    nearness = np.append(0, np.arange(1, patterns.tables.patterns.n_attributes + 1) ** -0.5)
    weights = block.packing.buffer("hkl weights", patterns.n_patterns)
    np.multiply(cells(patterns.posterior()), nearness.take(distance), out=cells(weights))
    return _divergence_from_mode(block, "hkl", patterns.moments_of("hkl moments", weights))


class _Neighbours:
    """The pairs of patterns one attribute apart, and each item's divergence across them.

    The table has one block of subsets for each attribute.
    """

    def __init__(self, bank: ItemBank) -> None:
        tables = bank.derived(PatternTables)
        q, n_subsets = tables.q, len(tables.lattice.subsets)
        pairs = map(tables.patterns.neighbours, range(q.shape[1]))
        self.pairs = [(low.astype(np.uint32), high.astype(np.uint32)) for low, high in pairs]
        terms = []
        for items, attributes, cells, alpha in groups(q):
            p = tables.cells[cells]
            for own, held in enumerate(alpha.T == 1):
                low, high = p[:, ~held], p[:, held]
                both_ways = (high - low) * (logit(high) - logit(low)) / len(tables.patterns)
                others = np.ones((len(items), alpha.shape[1] - 1), np.int8)
                rows = attributes[:, [own]] * n_subsets + tables.subset_of_cell[cells[:, ~held]]
                effects = subset_sums(others, both_ways.ravel(), -1)
                terms.append((np.repeat(items, low.shape[1]), rows.ravel(), effects))
        owners, subsets, values = map(np.concatenate, zip(*terms, strict=True))
        self.table = collect_effects(owners, subsets, values, len(q))


@index("pwacdi", needs=NEEDS)
def pwacdi(block: Block) -> np.ndarray:
    """Return the posterior-weighted divergence between patterns one attribute apart."""
    patterns, neighbours = block.patterns, block.bank.derived(_Neighbours)
    masses = block.packing.buffer("pwacdi moments", len(neighbours.pairs) * patterns.n_subsets)
    structure, posterior, work = patterns.tables.lattice, patterns.posterior(), patterns.work()
    for attribute, (lower, upper) in enumerate(neighbours.pairs):
        row = attribute * patterns.n_subsets
        kernels.neighbour_moments(structure, lower, upper, posterior, work, masses, row)
    out = block.values("pwacdi")
    lattice.means(neighbours.table, masses, out)
    return out


class _Distances:
    """The spectrum of 1 / Hamming distance, and the items' terms by the subset that they hold."""

    def __init__(self, bank: ItemBank) -> None:
        tables = bank.derived(PatternTables)
        size = 1 << tables.q.shape[1]
        distance = np.bitwise_count(np.arange(size))
        spectrum = _walsh(np.where(distance > 0, 1 / np.maximum(distance, 1), 0))
        permitted = _walsh(np.isin(np.arange(size), tables.patterns.codes).astype(float))
        self.spectrum = spectrum / (spectrum @ permitted**2)  # scaled by the sum over all pairs
        self.logit = self._by_subset(tables, tables.logit)
        self.log_wrong = self._by_subset(tables, tables.log_wrong)
        self.one = tables.effects(np.ones_like)

    @staticmethod
    def _by_subset(tables: PatternTables, table: lattice.Effects) -> list[tuple[Any, Any]]:
        items = np.repeat(np.arange(len(tables.q)), np.diff(table.start))
        holds = (table.subset == subset for subset in range(len(tables.lattice.subsets)))
        return [(items[terms], -table.value[terms]) for terms in holds]


def _walsh(values: np.ndarray) -> np.ndarray:
    kernels.hadamard(values[None])
    return values


@index("pwcdi", needs=NEEDS)
def pwcdi(block: Block) -> np.ndarray:
    """Return the posterior-weighted divergence between all patterns, the near ones weighing more.

    kl(u, v) = -h(p_u) - p_u logit(p_v) - log(1 - p_v) is a sum over the subsets that v holds, and
    each subset costs one convolution.
    """
    patterns, distances = block.patterns, block.bank.derived(_Distances)
    tables, packing = patterns.tables, block.packing
    masses, out = packing.buffer("pwcdi moments", patterns.n_subsets), block.values("pwcdi")
    cube, needed = packing.spare_tile("cube", len(distances.spectrum)), tables.lattice.codes
    for subset, position in enumerate(tables.lattice.subsets):
        kernels.distance_moments(
            tables.lattice,
            distances.spectrum,
            needed[position:],
            patterns.posterior(),
            cube,
            patterns.work(),
            masses,
        )
        if subset == 0:
            lattice.means(tables.entropy, masses, out)
            np.negative(out, out=out)
        kernels.add_means(tables.p, *distances.logit[subset], masses, out)
        kernels.add_means(distances.one, *distances.log_wrong[subset], masses, out)
    return out
