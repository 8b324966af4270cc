"""The stratified halving method."""

from dataclasses import dataclass

import numpy as np

from ..._util.checks import check_count
from ...models.bank import ItemBank, check_parametric
from .. import choice_kernels as choice
from ..block import Block
from .base import Counts, Exposure, pick_among_best


@dataclass(frozen=True)
class Halving(Exposure):
    """Prefer the items that split the posterior in half, within strata of rising discrimination.

    An item splits off the patterns that hold all its attributes. Items are dealt into strata by
    ``1 - slip - guess``, separately for each Q-matrix row, so that every stratum covers the
    attributes alike. The test moves through the strata in equal stages.

    The definition has not been checked against a publication.

    Parameters
    ----------
    n_strata : int
        The number of strata.
    n : int
        Among the items that split equally well, give one of the `n` best by the index, at random.

    See Also
    --------
    Randomesque, Progressive

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=60, rng=0)
    >>> control = psycat.Halving()
    >>> run = psycat.simulate(bank, 1000, length=5, exposure=control, rng=0)
    >>> print(psycat.evaluate(run)["max_exposure"] < 0.7)
    True
    """

    n_strata: int = 4
    n: int = 5

    needs_length = True
    controls_random_start = False  # those items would no longer be random

    def __post_init__(self) -> None:
        self._set(n_strata=check_count(self.n_strata, "n_strata"), n=check_count(self.n, "n"))

    def check(self, bank: ItemBank, length: int | None) -> None:
        """Refuse a test without a length or a diagnostic model.

        :meta private:
        """
        super().check(bank, length)
        if not bank.has_diagnosis:
            raise ValueError(f"{self!r} needs a bank with a diagnostic model")
        check_parametric(bank, "Halving")

    def pick(self, block: Block, values: np.ndarray, counts: Counts) -> np.ndarray:
        """Return each examinee's item.

        :meta private:
        """
        stage = block.step * self.n_strata // (block.length or 1)
        strata = np.floor(block.bank.derived(_discrimination_quantiles) * self.n_strata)
        tables, halves = block.patterns.tables, block.packing.buffer("halves", block.n_items, bool)
        whole_q = tables.subset_of_cell[tables.starts[tables.first[1:]] - 1]
        away = np.abs(strata - stage)
        choice.nearest_half(block.patterns.moments(), whole_q, away, block.available, halves)
        return pick_among_best(block, values, halves, self.n)


def _discrimination_quantiles(bank: ItemBank) -> np.ndarray:
    """Return each item's place in (0, 1) among the items with its Q-matrix row.

    Where a row has a single item, its place is among all such items.
    """
    _, rows, sizes = np.unique(
        bank.diagnosis.item_q, axis=0, return_inverse=True, return_counts=True
    )
    rows = np.where(sizes[rows] > 1, rows, -1)
    by_row = (1 - bank.slip - bank.guess).groupby([rows, bank.in_use])
    return np.asarray((by_row.rank(method="first") - 0.5) / by_row.transform("size"))
