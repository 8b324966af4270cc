"""Indices that need no item parameters: they separate the two patterns nearest to the answers."""

import numpy as np

from ...models.bank import ItemBank
from ...models.patterns import to_codes
from ...scoring import nearest_kernels as kernels
from ...scoring.nearest import Distances, Ideals, disjunctive, gate_ideals, weighted_ideals
from ..block import Block
from ..rules import index
from ..state import Q_MATRIX, WEIGHTS


def _separation(block: Block, ideals: Ideals, out: np.ndarray) -> np.ndarray:
    """Fill `out` with how far each item sets the two nearest patterns apart; return the nearest."""
    distances = Distances(ideals, block.packing).add(*block.columns(0))
    others, packing = distances.closeness(), block.packing
    _, first = distances.take_nearest(others, "first")
    runners_up = packing.buffer("near runners_up", len(distances.lattice.subsets))
    kernels.runner_up_moments(
        distances.lattice, others, packing.spare_tile("work", others.shape[1]), runners_up
    )
    _, second = distances.take_nearest(others, "second")
    points = distances.point(first, "first"), distances.point(second, "second")
    kernels.separation(ideals.response, ideals.squared, *points, runners_up, out)
    return first


class _Opening:
    """The items' attributes as bits, and the order in which a test first meets the attributes."""

    def __init__(self, bank: ItemBank) -> None:
        q, patterns = bank.diagnosis.item_q, bank.diagnosis.patterns
        any_one = bank.derived(disjunctive)[bank.diagnosis.first_step[:-1]]
        self.items = (to_codes(q).astype(np.uint64), q.sum(axis=1), any_one)
        bits = [patterns.bit(k) for k in patterns.order if q[bank.in_use, k].any()]
        self.bits, self.all_bits = np.array(bits, np.uint64), sum(bits)


@index("nps", needs=(Q_MATRIX,))
def nps(block: Block) -> np.ndarray:
    """Nonparametric selection (NPS; Chang, Chiu and Tsai 2019), which needs only a Q-matrix.

    It first gives an item for each attribute, and then one on which the two patterns nearest to the
    answers differ in their ideal response.

    References
    ----------
    Chang, Y.-P., Chiu, C.-Y., and Tsai, R.-C. (2019). Nonparametric CAT for CD in educational
    settings with small samples. *Applied Psychological Measurement*, 43, 543-561.
    """
    out, opening = block.values("nps"), block.bank.derived(_Opening)
    nearest = _separation(block, block.bank.derived(gate_ideals), out)
    if (n_scores := block.bank.derived(gate_ideals).tables.n_scores) > 2:
        out /= (n_scores - 1) ** 2  # so that it stays below the values of the opening items
    met = np.bitwise_or.reduce(opening.items[0].take(block.given[:, : block.step].T), axis=0)
    if met.min() < opening.all_bits:
        unmet = opening.bits & ~met[:, None]
        target = np.take_along_axis(unmet, (unmet > 0).argmax(axis=1)[:, None], axis=1)
        packed = block.packing.pack("target", target), block.packing.pack("met", met[:, None])
        kernels.prefer_openers(*opening.items, *packed, nearest, out)
    return out


@index("gnps", needs=(Q_MATRIX, WEIGHTS))
def gnps(block: Block) -> np.ndarray:
    """General nonparametric selection (GNPS; Chiu and Chang 2021).

    It is the squared difference of the two nearest patterns' weighted ideal responses. The weights
    have not been checked against the publication.

    References
    ----------
    Chiu, C.-Y., and Chang, Y.-P. (2021). Advances in CD-CAT: The general nonparametric item
    selection method. *Psychometrika*, 86, 1039-1057.
    """
    out = block.values("gnps")
    _separation(block, block.bank.derived(weighted_ideals), out)
    return out
