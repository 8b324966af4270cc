"""Methods that move from chance to the best item, with or without a cap.

I is the index less its minimum over the items left, t the number of answers, L the maximum length
and e an item's uses over the number of examinees.
"""

import math
from dataclasses import dataclass

import numpy as np

from ..._compiled.lanes import LANES
from ..._util.checks import check_number
from .. import choice_kernels as choice
from ..block import Block
from .base import BatchCounts, Counts, Exposure

# With batches of an 18th of the examinees, the skew is within 3% of that of a queue.
FEWEST_BATCHES, LARGEST_BATCH = 18, 512
_UNWATCHED = np.empty(0, np.int64)


def _picks_in_turn(block: Block) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the last three arguments of the kernels that count each pick as it is made."""
    trial = block.packing.spare_tile("trial", 1)
    return trial, trial.ravel(), np.empty(block.n)


def _pick_progressively(
    block: Block,
    values: np.ndarray,
    weights: tuple[float, float],
    quota: choice.Quota,
    lead: np.ndarray | None = None,
) -> np.ndarray:
    seen = _UNWATCHED if quota.limit == math.inf else np.empty_like(quota.uses)
    work, arrays = block.packing.spare_tile("blend", block.n_items), _picks_in_turn(block)
    stream, lead = block.stream("noise"), np.zeros(block.n_items) if lead is None else lead
    choice.progressive(
        values, block.available, block.keys, stream, *weights, quota, lead, seen, work, *arrays
    )
    return arrays[-1]


@dataclass(frozen=True)
class Progressive(Exposure):
    """Pick by ``(1 - W) R + W I``, with R uniform on (0, max I) and W = t / (L - 1).

    After t of L items, I is the index less its minimum over the items left. So a test begins at
    random and ends with the best items.

    See Also
    --------
    RestrictiveProgressive, Randomesque

    References
    ----------
    Revuelta, J., and Ponsoda, V. (1998). A comparison of item exposure control methods in
    computerized adaptive testing. *Journal of Educational Measurement*, 35, 311-327.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=60, rng=0)
    >>> control = psycat.Progressive()
    >>> run = psycat.simulate(bank, 1000, length=5, exposure=control, rng=0)
    >>> print(psycat.exposure_rates(run).min() > 0)
    True
    """

    needs_length = True

    def pick(self, block: Block, values: np.ndarray, counts: Counts) -> np.ndarray:
        """Return each examinee's item.

        :meta private:
        """
        weight = block.step / max((block.length or 0) - 1, 1)
        unlimited = choice.Quota(np.zeros(block.n_items, np.int64), math.inf)
        return _pick_progressively(block, values, (1 - weight, weight), unlimited)


@dataclass(frozen=True)
class _Restrictive(Exposure):
    max_rate: float = 0.2
    beta: float = 2.0

    reads_counts = True
    needs_length = True

    def __post_init__(self) -> None:
        self._set(
            max_rate=check_number(self.max_rate, "max_rate", 0, 1, above=True),
            beta=check_number(self.beta, "beta", 0, above=True),
        )

    def batch_size(self, n_examinees: int) -> int:
        size = min(max(n_examinees // FEWEST_BATCHES, 1), LARGEST_BATCH)
        return size - size % LANES if size > LANES else size

    def _quota(self, counts: Counts) -> choice.Quota:
        return choice.Quota(counts.uses, self.max_rate * counts.n_examinees * (1 - 1e-12))


class RestrictiveProgressive(_Restrictive):
    r"""Move from chance to the best item, and favour little-used items, under a hard cap r.

    The item given is that with the largest

    .. math:: (1 - e / r) \left((1 - t / L) R + \beta (t / L) I\right),

    where t of L items are answered, I is the index less its minimum over the items left, R is
    uniform on (0, max I), and e is the item's uses over the number of examinees planned or begun.
    The definition has not been checked against the publication.

    Parameters
    ----------
    max_rate : float
        The cap: an item whose exposure rate has reached it is not given.
    beta : float
        The weight of the index against chance.

    See Also
    --------
    RestrictiveThreshold, Progressive, ExposureRecord

    References
    ----------
    Wang, C., Chang, H.-H., and Huebner, A. (2011). Restrictive stochastic item selection methods in
    cognitive diagnostic computerized adaptive testing. *Journal of Educational Measurement*, 48,
    255-273.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=60, rng=0)
    >>> control = psycat.RestrictiveProgressive(0.2)
    >>> run = psycat.simulate(bank, 1000, length=5, exposure=control, rng=0)
    >>> print(psycat.evaluate(run)["max_exposure"] <= 0.2)
    True
    """

    anticipates = True

    def pick(self, block: Block, values: np.ndarray, counts: Counts) -> np.ndarray:
        """Return each examinee's item, and count it.

        :meta private:
        """
        done = block.step / (block.length or 1)
        leads = counts.lead if isinstance(counts, BatchCounts) else None
        lead = None if leads is None else leads[block.step]
        weights = 1 - done, self.beta * done
        return _pick_progressively(block, values, weights, self._quota(counts), lead)


class RestrictiveThreshold(_Restrictive):
    r"""Draw among the items that are near the best, under a hard cap on exposure.

    An item is near if its index is below the best by at most

    .. math:: (\max I - \min I) (1 - t / L)^\beta ,

    where t of L items are answered, and I is the index. The definition has not been checked against
    the publication.

    Parameters
    ----------
    max_rate : float
        The cap: an item whose exposure rate has reached it is not given.
    beta : float
        How fast the choice narrows to the best item.

    See Also
    --------
    RestrictiveProgressive, Randomesque, ExposureRecord

    References
    ----------
    Wang, C., Chang, H.-H., and Huebner, A. (2011). Restrictive stochastic item selection methods in
    cognitive diagnostic computerized adaptive testing. *Journal of Educational Measurement*, 48,
    255-273.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=60, rng=0)
    >>> control = psycat.RestrictiveThreshold(0.2)
    >>> run = psycat.simulate(bank, 1000, length=5, exposure=control, rng=0)
    >>> print(psycat.evaluate(run)["max_exposure"] <= 0.2)
    True
    """

    def n_independent(self, counts: Counts) -> int:
        """Return how many can come before any finds an item at the cap, its only use of counts.

        :meta private:
        """
        return max(math.ceil(self._quota(counts).limit - counts.uses.max()), 0)

    def pick(self, block: Block, values: np.ndarray, counts: Counts) -> np.ndarray:
        """Return each examinee's item, and count it.

        :meta private:
        """
        share = (1 - block.step / (block.length or 1)) ** self.beta
        chance, quota, arrays = block.uniform("pick", 1), self._quota(counts), _picks_in_turn(block)
        choice.threshold(values, block.available, chance, share, quota, _UNWATCHED, *arrays)
        return arrays[-1]
