"""What every exposure method shares, the simplest of them, and the user's own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..._util.checks import check_count
from ..._util.settings import Setting, function_name
from ...models.bank import ItemBank
from .. import choice_kernels as choice
from ..block import Block
from ..rules import pack_values, state_of
from ..state import State


class Counts(NamedTuple):
    """How often each item has been given so far.

    Attributes
    ----------
    uses : numpy.ndarray
        By item.
    n_examinees : int
        The number of examinees that the cap is for: all of a simulation, or those planned.

    See Also
    --------
    State, ExposureRecord

    Examples
    --------
    >>> import numpy as np, psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=60, rng=0)
    >>> def capped(state, values, counts):
    ...     return np.where(counts.uses < 0.2 * counts.n_examinees, values, -np.inf)
    >>> run = psycat.simulate(bank, 50, length=5, exposure=capped, rng=0)
    >>> print(psycat.evaluate(run)["max_exposure"])
    0.2
    """

    uses: np.ndarray
    n_examinees: int

    @property
    def rates(self) -> np.ndarray:
        """Each item's uses over the number of examinees."""
        return self.uses / self.n_examinees


class BatchCounts(Counts):
    """The counts as seen by examinees who take each step together, but stand for a queue.

    In a queue, the average examinee would see all the items of half of the others. In a batch they
    see everybody's earlier steps and nobody's later ones, which doubles the skew of restrictive
    progressive exposure in a batch of 500. `lead`, steps x items, is the expected difference.
    """

    lead: np.ndarray | None = None

    @staticmethod
    def expected(size: int, usual: np.ndarray) -> np.ndarray:
        """Return the `lead` of a batch of `size`, given the `usual` uses an examinee by step."""
        so_far = usual.cumsum(axis=0)
        return np.asarray((size - 1) / 2 * (so_far[-1] - 2 * so_far + usual))


NO_COUNTS = Counts(np.zeros(0, np.int64), 1)


def pick_best(block: Block, values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Return each examinee's best item `among` some, as a float, or -1 where there is none."""
    picks = block.packing.buffer("picks", 1)
    choice.best(values, among, picks)
    return block.packing.flat(picks)


def pick_among_best(block: Block, values: np.ndarray, among: np.ndarray, n: int) -> np.ndarray:
    """Return one of each examinee's `n` best items `among` some, at random."""
    packing = block.packing
    short_list, picks = (
        packing.buffer("short list", block.n_items, bool),
        packing.buffer("picks", 1),
    )
    choice.keep_best(values, among, packing.spare_tile("tops", min(n, block.n_items)), short_list)
    choice.any_of(short_list, block.uniform("pick", 1), picks)
    return packing.flat(picks)


class Exposure(Setting):
    """The base of the exposure-control methods."""

    reads_counts: ClassVar[bool] = False  # if so, examinees depend on those before them
    anticipates: ClassVar[bool] = False  # whether it reads the `lead` of BatchCounts
    needs_length: ClassVar[bool] = False
    controls_random_start: ClassVar[bool] = True

    def check(self, bank: ItemBank, length: int | None) -> None:
        """Refuse a test that the method cannot serve."""
        if self.needs_length and length is None:
            raise ValueError(f"{self!r} needs the test's length: pass length=...")

    def batch_size(self, n_examinees: int) -> int:
        """Return how many may take their tests together, if the method reads the counts.

        :meta private:
        """
        return 1

    def n_independent(self, counts: Counts) -> int:
        """Return how many of the next examinees cannot change each other's items, if any."""
        return 0

    def pick(self, block: Block, values: np.ndarray, counts: Counts) -> np.ndarray:
        """Return each examinee's item, as a float, or -1 where there is none."""
        raise NotImplementedError


@dataclass(frozen=True)
class Randomesque(Exposure):
    """Give one of the `n` best items, at random.

    See Also
    --------
    Progressive, RestrictiveThreshold

    References
    ----------
    Kingsbury, G. G., and Zara, A. R. (1989). Procedures for selecting items for computerized
    adaptive tests. *Applied Measurement in Education*, 2, 359-375.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=60, rng=0)
    >>> control = psycat.Randomesque(10)
    >>> run = psycat.simulate(bank, 1000, length=5, exposure=control, rng=0)
    >>> print(psycat.evaluate(run)["max_exposure"] < 0.7)
    True
    """

    n: int = 5

    def __post_init__(self) -> None:
        self._set(n=check_count(self.n, "n"))

    def pick(self, block: Block, values: np.ndarray, counts: Counts) -> np.ndarray:
        """Return each examinee's item.

        :meta private:
        """
        return pick_among_best(block, values, block.available, self.n)


@dataclass(frozen=True)
class OwnExposure(Exposure):
    """A user's function of a :class:`psycat.State`, the index's values and the counts so far.

    It returns new values, examinees x items, and the best is given; minus infinity closes an item.
    Examinees come one after another, so that a cap which the function checks is never passed.
    """

    function: Callable[[State, np.ndarray, Counts], Any]

    reads_counts = True

    def pick(self, block: Block, values: np.ndarray, counts: Counts) -> np.ndarray:
        """Return the examinee's item, and count it."""
        shown = counts._replace(uses=counts.uses.copy())
        changed = np.asarray(self.function(state_of(block), block.packing.unpack(values), shown))
        packed = pack_values(block, changed, f"the exposure method {self!r}", "user exposure")
        kept = np.broadcast_to(changed != -np.inf, (block.n, block.n_items))
        picks = pick_best(block, packed, block.packing.pack("user open", kept) & block.available)
        np.add.at(counts.uses, picks[picks >= 0].astype(np.int64), 1)
        return picks

    def __repr__(self) -> str:
        return function_name(self.function)


def check_exposure(exposure: Any) -> Exposure:
    """Return one of the methods, or a user's function as one."""
    if isinstance(exposure, Exposure):
        return exposure
    if callable(exposure) and not isinstance(exposure, type):
        return OwnExposure(exposure)
    raise ValueError(
        "exposure must be one of psycat.Randomesque(), SympsonHetter(), Progressive(), "
        "RestrictiveProgressive(), RestrictiveThreshold() and Halving(), or your own function of "
        f"(state, values, counts), not {exposure!r}"
    )
