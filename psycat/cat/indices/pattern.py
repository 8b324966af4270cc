r"""Indices for the attribute pattern.

With posterior :math:`\pi`, mode :math:`\hat c`, :math:`p_{xc}` = P(score x | pattern c) and
:math:`m_x = \sum \pi_c p_{xc}`, each is a formula in a few posterior means.
"""

from typing import Any

import numpy as np

from ..._util.threads import check_interrupt
from ...models.bank import ItemBank
from ...models.reduced_patterns import groups, subset_sums
from ...scoring import lattice
from ...scoring.likelihood import NO_PATTERN
from ...scoring.pattern_tables import PatternTables, collect_effects
from ..block import Block
from ..rules import check_ties, index
from ..state import DRAWS, MODE, PATTERNS
from . import pattern_kernels as kernels
from . import polytomous_kernels as by_score

NEEDS = (PATTERNS,)


@index("random", needs=(DRAWS,))
def random(block: Block) -> np.ndarray:
    """Items drawn at random: the baseline of most comparisons."""
    return block.uniform("index", block.n_items)


@index("gini", needs=NEEDS)
def gini(block: Block) -> np.ndarray:
    r"""The Gini index (Luo, Wang, Cai and Tu 2020): the expected drop in the posterior's impurity.

    .. math:: \sum_x \sum_c (\pi_c p_{xc})^2 / m_x - \sum_c \pi_c^2

    References
    ----------
    Luo, F., Wang, X., Cai, Y., and Tu, D. (2020). A new dual-objective CD-CAT item selection method
    based on the Gini index. *Acta Psychologica Sinica*, 52, 1452-1465.
    """
    patterns, tables, out = block.patterns, block.patterns.tables, block.values("gini")
    others = patterns.moments(1, with_mode=False), patterns.moments(2, with_mode=False)
    arguments = tables.p, tables.p_squared, patterns.point_moments(patterns.mode()), *others, out
    if tables.by_score:
        by_score.gini(tables.first, *arguments)
    else:
        kernels.gini(*arguments)
    return out


@index("mi", "she", "jsd", needs=NEEDS)
def mutual_information(block: Block) -> np.ndarray:
    r"""Mutual information (Wang 2013) between the answer and the pattern.

    It ranks items as the Shannon entropy method does (SHE; Tatsuoka 2002), and equals the
    Jensen-Shannon divergence index (JSD; Minchen and de la Torre 2016). With H the entropy,

    .. math:: H(m) - \sum_c \pi_c H(p_c)

    References
    ----------
    Wang, C. (2013). Mutual information item selection method in cognitive diagnostic computerized
    adaptive testing with short test length. *Educational and Psychological Measurement*, 73,
    1017-1035.

    Tatsuoka, C. (2002). Data analytic methods for latent partially ordered classification models.
    *Journal of the Royal Statistical Society, Series C*, 51, 337-350.

    Minchen, N., and de la Torre, J. (2016). The continuous G-DINA model and the Jensen-Shannon
    divergence. Paper presented at the International Meeting of the Psychometric Society, Asheville.
    """
    return entropy_drop(block.patterns.tables, block.patterns.moments(), block.values("mi"))


def entropy_drop(tables: PatternTables, moments: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Fill and return `out` with the mutual information under a posterior with these `moments`."""
    if tables.by_score:
        by_score.mutual_information(tables.p_and_entropy, moments, out)
    else:
        kernels.mutual_information(tables.p, tables.entropy, moments, out)
    return out


@index("gdi", needs=NEEDS)
def gdi(block: Block) -> np.ndarray:
    r"""The G-DINA model discrimination index (GDI; Kaplan, de la Torre and Barrada 2015).

    It is the posterior variance of the probability of a right answer or, in general,

    .. math:: \tfrac12 \sum_x \sum_c \pi_c (p_{xc} - m_x)^2

    References
    ----------
    Kaplan, M., de la Torre, J., and Barrada, J. R. (2015). New item selection methods for cognitive
    diagnosis computerized adaptive testing. *Applied Psychological Measurement*, 39, 167-188.
    """
    tables, moments, out = block.patterns.tables, block.patterns.moments(), block.values("gdi")
    if tables.by_score:
        by_score.variance(tables.p_and_squares, moments, out)
    else:
        kernels.variance(tables.p, tables.p_squared, moments, out)
    return out


@index("mpwkl", needs=NEEDS)
def mpwkl(block: Block) -> np.ndarray:
    r"""The modified posterior-weighted Kullback-Leibler index (Kaplan et al. 2015).

    .. math:: \sum_u \sum_v \pi_u \pi_v KL(p_u \| p_v)

    References
    ----------
    Kaplan, M., de la Torre, J., and Barrada, J. R. (2015). New item selection methods for cognitive
    diagnosis computerized adaptive testing. *Applied Psychological Measurement*, 39, 167-188.
    """
    tables, moments, out = block.patterns.tables, block.patterns.moments(), block.values("mpwkl")
    if tables.by_score:
        return _divergence(tables, moments, moments, out)
    kernels.covariance(tables.p, tables.log_odds, tables.p_log_odds, moments, out)
    return out


def _divergence(
    tables: PatternTables, source: np.ndarray, target: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """Fill and return `out` with the divergences summed under the moments of two weights."""
    if tables.by_score:
        by_score.divergence(tables.p_and_entropy, tables.log_p, source, target, out)
    else:
        arguments = tables.p, tables.entropy, tables.log_odds, tables.log_base
        kernels.divergence(*arguments, source, target, out)
    return out


@index("pwkl", needs=(*NEEDS, MODE), ties=check_ties)
def pwkl(block: Block, ties: str = "random") -> np.ndarray:
    r"""The posterior-weighted Kullback-Leibler index (PWKL; Cheng 2009).

    .. math:: \sum_c \pi_c KL(p_{\hat c} \| p_c)

    Where patterns tie for the mode, it is drawn among them; ``ties="first"`` takes the first.

    References
    ----------
    Cheng, Y. (2009). When cognitive diagnosis meets computerized adaptive testing: CD-CAT.
    *Psychometrika*, 74, 619-632.
    """
    patterns, mode = block.patterns, block.mode(ties)
    others = patterns.moments_of("pwkl moments", patterns.posterior(), skipped=mode)
    return _divergence(patterns.tables, patterns.point_moments(mode), others, block.values("pwkl"))


@index("kl", needs=(*NEEDS, MODE), ties=check_ties)
def kl(block: Block, ties: str = "random") -> np.ndarray:
    r"""The Kullback-Leibler index (KL; Xu, Chang and Douglas 2003); ``ties`` as in ``pwkl``.

    .. math:: \sum_c KL(p_{\hat c} \| p_c)

    References
    ----------
    Xu, X., Chang, H.-H., and Douglas, J. (2003). Computerized adaptive testing strategies for
    cognitive diagnosis. Paper presented at the meeting of the National Council on Measurement in
    Education.
    """
    patterns, counts = block.patterns, block.packing.buffer("kl moments", block.patterns.n_subsets)
    block.packing.cells(counts)[:] = block.bank.derived(_superset_counts)[:, None]
    source = patterns.point_moments(block.mode(ties))
    return _divergence(patterns.tables, source, counts, block.values("kl"))


def _superset_counts(bank: ItemBank) -> np.ndarray:
    structure = bank.derived(PatternTables).lattice
    ones, counts = np.ones((1, len(structure.codes))), np.empty((1, len(structure.subsets)))
    lattice.moments(structure, ones, 1.0, np.full((1, 1), NO_PATTERN, np.uint64), ones, counts)
    return counts[0]


@index("hkl", needs=(*NEEDS, MODE), ties=check_ties)
def hkl(block: Block, ties: str = "random") -> np.ndarray:
    r"""The hybrid Kullback-Leibler index (HKL; Cheng 2009); ``ties`` as in ``pwkl``.

    With d the number of attributes in which two patterns differ,

    .. math:: \sum_{c \ne \hat c} \pi_c KL(p_{\hat c} \| p_c) / \sqrt{d(\hat c, c)}

    This definition has not been checked against the publication.

    References
    ----------
    Cheng, Y. (2009). When cognitive diagnosis meets computerized adaptive testing: CD-CAT.
    *Psychometrika*, 74, 619-632.
    """
    patterns, mode, cells = block.patterns, block.mode(ties), block.packing.cells
    distance = np.bitwise_count(cells(mode) ^ patterns.tables.lattice.codes[:, None])
    nearness = np.append(0, np.arange(1, patterns.tables.patterns.n_attributes + 1) ** -0.5)
    weights = block.packing.buffer("hkl weights", patterns.n_patterns)
    np.multiply(cells(patterns.posterior()), nearness.take(distance), out=cells(weights))
    target = patterns.moments_of("hkl moments", weights)
    return _divergence(patterns.tables, patterns.point_moments(mode), target, block.values("hkl"))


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
        for rows_of_q, attributes, cells, alpha in groups(q):
            items, p = tables.item_of_table[rows_of_q], tables.cells[cells]
            for own, held in enumerate(alpha.T == 1):
                low, high = p[:, ~held], p[:, held]
                rise = tables.to_log_odds(high) - tables.to_log_odds(low)
                both_ways = (high - low) * rise / len(tables.patterns)
                others = np.ones((len(items), alpha.shape[1] - 1), np.int8)
                rows = attributes[:, [own]] * n_subsets + tables.subset_of_cell[cells[:, ~held]]
                effects = subset_sums(others, both_ways.ravel(), -1)
                terms.append((np.repeat(items, low.shape[1]), rows.ravel(), effects))
        owners, subsets, values = map(np.concatenate, zip(*terms, strict=True))
        self.table = collect_effects(owners, subsets, values, len(bank))


@index("pwacdi", needs=NEEDS)
def pwacdi(block: Block) -> np.ndarray:
    r"""The posterior-weighted attribute-level discrimination index (Zheng and Chang 2016).

    It is :math:`\sum \pi_u \pi_v KL(p_u \| p_v)` over the ordered pairs of patterns that differ in
    one attribute, divided by the number of patterns.

    References
    ----------
    Zheng, C., and Chang, H.-H. (2016). High-efficiency response distribution-based item selection
    algorithms for short-length cognitive diagnostic computerized adaptive testing. *Applied
    Psychological Measurement*, 40, 608-624.
    """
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
        self.log_odds = self._by_subset(tables, tables.log_odds)
        self.log_base = self._by_subset(tables, tables.log_base)
        self.needed = list(tables.lattice.codes[tables.lattice.subsets, None])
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
    r"""The posterior-weighted cognitive diagnostic discrimination index (Zheng and Chang 2016).

    With d the number of attributes in which two patterns differ,

    .. math:: \sum_{u \ne v} \pi_u \pi_v KL(p_u \| p_v) / d(u, v) \Big/ \sum_{u \ne v} 1 / d(u, v)

    References
    ----------
    Zheng, C., and Chang, H.-H. (2016). High-efficiency response distribution-based item selection
    algorithms for short-length cognitive diagnostic computerized adaptive testing. *Applied
    Psychological Measurement*, 40, 608-624.
    """
    # The divergence is a sum over the subsets that v holds, and each costs one convolution.
    patterns, distances = block.patterns, block.bank.derived(_Distances)
    tables, packing = patterns.tables, block.packing
    masses = packing.buffer("pwcdi moments", patterns.n_subsets)
    out = packing.buffer("pwcdi", len(tables.q))
    cube = packing.spare_tile("cube", len(distances.spectrum))
    arrays = patterns.posterior(), cube, patterns.work(), masses
    for subset, needed in enumerate(distances.needed):
        check_interrupt()
        kernels.distance_moments(tables.lattice, distances.spectrum, needed, *arrays)
        if subset == 0:
            lattice.means(tables.entropy, masses, out)
            np.negative(out, out=out)
        kernels.add_means(tables.p, *distances.log_odds[subset], masses, out)
        kernels.add_means(distances.one, *distances.log_base[subset], masses, out)
    if not tables.by_score:
        return out
    totals = block.values("pwcdi totals")
    totals.fill(0)
    by_score.add_scores(tables.first, out, totals)
    return totals
