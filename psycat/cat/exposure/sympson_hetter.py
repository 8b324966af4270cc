"""Sympson and Hetter's lottery, overall and by ability."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..._util.alignment import numbers_by_item
from ..._util.checks import check_number
from ...models.bank import ItemBank
from .. import choice_kernels as choice
from ..block import Block
from .base import Counts, Exposure, pick_best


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
        """Refuse pass rates that are missing, or are for other items.

        :meta private:
        """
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
        """Return each examinee's item.

        :meta private:
        """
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

    See Also
    --------
    SympsonHetter, tune_sympson_hetter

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
        """Refuse a bank without IRT parameters, or without pass rates.

        :meta private:
        """
        if not bank.has_irt:
            raise ValueError(f"{type(self).__name__} needs a bank with IRT parameters")
        super().check(bank, length)

    def strata(self, theta: np.ndarray) -> np.ndarray:
        """Return the position of the ability nearest to each of `theta`.

        :meta private:
        """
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
