"""Exposure control: ways to pick an item from the index's values other than taking the best.

I is the index less its minimum over the items left, t the number of answers, L the maximum length
and e an item's uses over the number of examinees.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from .._compiled.lanes import LANES
from .._util.alignment import numbers_by_item
from .._util.checks import check_count, check_number
from .._util.settings import Setting, function_name
from ..models.bank import ItemBank, check_parametric
from . import choice_kernels as choice
from .block import Block
from .rules import pack_values, state_of
from .state import State

# With batches of an 18th of the examinees, the skew is within 3% of that of a queue.
FEWEST_BATCHES, LARGEST_BATCH = 18, 512
_UNWATCHED = np.empty(0, np.int64)


class Counts(NamedTuple):
    """How often each item has been given so far.

    Attributes
    ----------
    uses : numpy.ndarray
        By item.
    n_examinees : int
        The number of examinees that the cap is for: all of a simulation, or those planned.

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

    lead: np.ndarray

    def expecting(self, size: int, usual: np.ndarray) -> Self:
        """Return `self` for a batch of `size`, given the `usual` uses an examinee by step."""
        so_far = usual.cumsum(axis=0)
        self.lead = (size - 1) / 2 * (so_far[-1] - 2 * so_far + usual)
        return self


NO_COUNTS = Counts(np.zeros(0, np.int64), 1)


def pick_best(block: Block, values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Return each examinee's best item `among` some, as a float, or -1 where there is none."""
    picks = block.packing.buffer("picks", 1)
    choice.best(values, among, picks)
    return block.packing.flat(picks)


def _pick_among_best(block: Block, values: np.ndarray, among: np.ndarray, n: int) -> np.ndarray:
    packing = block.packing
    short_list, picks = (
        packing.buffer("short list", block.n_items, bool),
        packing.buffer("picks", 1),
    )
    choice.keep_best(values, among, packing.spare_tile("tops", min(n, block.n_items)), short_list)
    choice.any_of(short_list, block.uniform("pick", 1), picks)
    return packing.flat(picks)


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


class Exposure(Setting):
    """The base of the exposure-control methods."""

    reads_counts: ClassVar[bool] = False  # if so, examinees depend on those before them
    needs_length: ClassVar[bool] = False
    controls_random_start: ClassVar[bool] = True

    def check(self, bank: ItemBank, length: int | None) -> None:
        """Refuse a test that the method cannot serve."""
        if self.needs_length and length is None:
            raise ValueError(f"{self!r} needs the test's length: pass length=...")

    def batch_size(self, n_examinees: int) -> int:
        """Return how many may take their tests together, if the method reads the counts."""
        return 1

    def pick(self, block: Block, values: np.ndarray, counts: Counts) -> np.ndarray:
        """Return each examinee's item, as a float, or -1 where there is none."""
        raise NotImplementedError


@dataclass(frozen=True)
class Randomesque(Exposure):
    """Give one of the `n` best items, at random.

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
        """Return each examinee's item."""
        return _pick_among_best(block, values, block.available, self.n)


@dataclass(frozen=True)
class SympsonHetter(Exposure):
    """Give the best item that passes a lottery; one that fails is out for that examinee's test.

    If no item that is left passes, the best is given anyway.

    Parameters
    ----------
    max_rate : float
        The exposure rate to aim for. It holds on average, in the population tuned on.
    pass_rates : Series or mapping by item, optional
        Each item's chance to pass, from :func:`psycat.tune_sympson_hetter`. Without them
        :func:`psycat.simulate` tunes its own first; a live test needs them.

    See Also
    --------
    tune_sympson_hetter, ConditionalSympsonHetter

    References
    ----------
    Sympson, J. B., and Hetter, R. D. (1985). Controlling item-exposure rates in computerized
    adaptive testing. In *Proceedings of the 27th Annual Meeting of the Military Testing
    Association*, 973-977.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=60, rng=0)
    >>> control = psycat.SympsonHetter(0.3)
    >>> run = psycat.simulate(bank, 1000, length=5, exposure=control, rng=0)
    >>> print(psycat.evaluate(run)["max_exposure"] < 0.36)
    True
    """

    max_rate: float = 0.2
    pass_rates: Mapping[Any, Any] | None = field(default=None, repr=False, hash=False)

    def __post_init__(self) -> None:
        self._set(
            max_rate=check_number(self.max_rate, "max_rate", 0, 1, above=True), _lined_up=None
        )
        if self.pass_rates is not None:
            rates = pd.Series(self.pass_rates)  # whose to_dict is slow on text labels
            self._set(pass_rates=dict(zip(rates.index.tolist(), rates.tolist(), strict=True)))

    def check(self, bank: ItemBank, length: int | None) -> None:
        """Refuse pass rates that are missing, or are for other items."""
        if self.pass_rates is None:
            raise ValueError(
                "SympsonHetter needs each item's pass rate here: get them with "
                "psycat.tune_sympson_hetter(bank, max_rate, method=..., length=...)"
            )
        self._rates(bank)

    def _rates(self, bank: ItemBank) -> np.ndarray:
        known = self.__dict__["_lined_up"]
        if known is None or known[0] is not bank.items:
            self._set(_lined_up=(known := (bank.items, self._line_up(bank.items))))
        return np.asarray(known[1])

    def _line_up(self, items: pd.Index) -> np.ndarray:
        return numbers_by_item(self.pass_rates, items, "pass_rates", 0, 1)

    def _admitted(self, block: Block) -> np.ndarray:
        passed = block.packing.buffer("short list", block.n_items, bool)
        choice.admit(block.keys, 0, self._rates(block.bank), block.available, passed)
        return passed

    def pick(self, block: Block, values: np.ndarray, counts: Counts) -> np.ndarray:
        """Return each examinee's item."""
        picks = pick_best(block, values, self._admitted(block)).copy()
        if picks.min() < 0:
            picks = np.where(picks < 0, pick_best(block, values, block.available), picks)
        return picks


@dataclass(frozen=True)
class ConditionalSympsonHetter(SympsonHetter):
    """Sympson and Hetter's lottery with pass rates by ability (after Stocking and Lewis 1998).

    An overall cap of 0.2 still lets nearly all of the ablest examinees meet the same items. This
    method aims at `max_rate` among the examinees of each of some true abilities. During a test, the
    pass rates are those of the ability nearest to the estimate.

    Parameters
    ----------
    max_rate : float
        The exposure rate to aim for at each ability.
    pass_rates : mapping by item, optional
        Each item's chance to pass at each ability, from :func:`psycat.tune_sympson_hetter`.
    abilities : sequence of float
        The abilities, rising.

    References
    ----------
    Stocking, M. L., and Lewis, C. (1998). Controlling item exposure conditional on ability in
    computerized adaptive testing. *Journal of Educational and Behavioral Statistics*, 23, 57-75.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_items=60, model="2pl", rng=0)
    >>> control = psycat.tune_sympson_hetter(bank, 0.3, abilities=[-2, 0, 2], length=5, rng=0)
    >>> able = psycat.simulate(bank, 1000, theta=2, length=5, exposure=control, rng=1)
    >>> print(psycat.evaluate(able)["max_exposure"] < 0.4)
    True
    """

    abilities: Sequence[float] = (-3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        points = tuple(check_number(x, "an ability") for x in np.atleast_1d(self.abilities))
        if len(points) < 2 or min(np.diff(points)) <= 0:
            raise ValueError(f"abilities must be two or more rising numbers, not {points}")
        self._set(abilities=points)

    def check(self, bank: ItemBank, length: int | None) -> None:
        """Refuse a bank without IRT parameters, or without pass rates."""
        if not bank.has_irt:
            raise ValueError(f"{type(self).__name__} needs a bank with IRT parameters")
        super().check(bank, length)

    def strata(self, theta: np.ndarray) -> np.ndarray:
        """Return the position of the ability nearest to each of `theta`."""
        points = np.array(self.abilities)
        return np.asarray(np.searchsorted((points[1:] + points[:-1]) / 2, theta))

    def _line_up(self, items: pd.Index) -> np.ndarray:
        given, size = self.pass_rates or {}, len(self.abilities)
        if any(np.shape(rates) not in ((), (size,)) for rates in given.values()):
            raise ValueError(f"pass_rates must give each item {size} rates, one for each ability")
        table = pd.DataFrame([np.broadcast_to(v, size) for v in given.values()], list(given))
        return np.array([numbers_by_item(table[k], items, "pass_rates", 0, 1) for k in table])

    def _admitted(self, block: Block) -> np.ndarray:
        rates = self._rates(block.bank)[self.strata(block.packing.flat(block.theta()))]
        chance = block.packing.buffer("admission", block.n_items)
        choice.draw(block.keys, 0, chance)
        return np.asarray((chance < block.packing.pack("pass rates", rates)) & block.available)


@dataclass(frozen=True)
class Progressive(Exposure):
    """Pick by ``(1 - W) R + W I``, with R uniform on (0, max I) and W = t / (L - 1).

    After t of L items, I is the index less its minimum over the items left. So a test begins at
    random and ends with the best items.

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
        """Return each examinee's item."""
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
    """Pick by ``(1 - e / max_rate) ((1 - t / L) R + beta (t / L) I)``, R uniform on (0, max I).

    Parameters
    ----------
    max_rate : float
        The cap: an item whose exposure rate has reached it is not given.
    beta : float
        The weight of the index against chance.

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

    def pick(self, block: Block, values: np.ndarray, counts: Counts) -> np.ndarray:
        """Return each examinee's item, and count it."""
        done = block.step / (block.length or 1)
        lead = counts.lead[block.step] if isinstance(counts, BatchCounts) else None
        weights = 1 - done, self.beta * done
        return _pick_progressively(block, values, weights, self._quota(counts), lead)


class RestrictiveThreshold(_Restrictive):
    """Draw among the items within ``(max I - min I) (1 - t / L) ** beta`` of the best.

    Parameters
    ----------
    max_rate : float
        The cap: an item whose exposure rate has reached it is not given.
    beta : float
        How fast the choice narrows to the best item.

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

    def pick(self, block: Block, values: np.ndarray, counts: Counts) -> np.ndarray:
        """Return each examinee's item, and count it."""
        share = (1 - block.step / (block.length or 1)) ** self.beta
        chance, quota, arrays = block.uniform("pick", 1), self._quota(counts), _picks_in_turn(block)
        choice.threshold(values, block.available, chance, share, quota, _UNWATCHED, *arrays)
        return arrays[-1]


@dataclass(frozen=True)
class Halving(Exposure):
    """Prefer the items that split the posterior in half, within strata of rising discrimination.

    An item splits off the patterns that hold all its attributes. Items are dealt into strata by
    ``1 - slip - guess``, separately for each Q-matrix row, so that every stratum covers the
    attributes alike. The test moves through the strata in equal stages.

    Parameters
    ----------
    n_strata : int
        The number of strata.
    n : int
        Among the items that split equally well, give one of the `n` best by the index, at random.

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
        """Refuse a test without a length or a diagnostic model."""
        super().check(bank, length)
        if not bank.has_diagnosis:
            raise ValueError(f"{self!r} needs a bank with a diagnostic model")
        check_parametric(bank, "Halving")

    def pick(self, block: Block, values: np.ndarray, counts: Counts) -> np.ndarray:
        """Return each examinee's item."""
        stage = block.step * self.n_strata // (block.length or 1)
        strata = np.floor(block.bank.derived(_discrimination_quantiles) * self.n_strata)
        tables, halves = block.patterns.tables, block.packing.buffer("halves", block.n_items, bool)
        whole_q = tables.subset_of_cell[tables.starts[tables.first[1:]] - 1]
        away = np.abs(strata - stage)
        choice.nearest_half(block.patterns.moments(), whole_q, away, block.available, halves)
        return _pick_among_best(block, values, halves, self.n)


def _discrimination_quantiles(bank: ItemBank) -> np.ndarray:
    """Return each item's place in (0, 1) among the items with its Q-matrix row.

    Where a row has a single item, its place is among all such items.
    """
    _, rows, sizes = np.unique(
        bank.diagnosis.item_q, axis=0, return_inverse=True, return_counts=True
    )
    rows = np.where(sizes[rows.ravel()] > 1, rows.ravel(), -1)
    by_row = (1 - bank.slip - bank.guess).groupby([rows, bank.in_use])
    return np.asarray((by_row.rank(method="first") - 0.5) / by_row.transform("size"))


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
