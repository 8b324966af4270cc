"""Content constraints: quotas, and items that exclude each other."""

from __future__ import annotations

import numbers
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..._util.checks import check_choice, check_count, check_number, name_some, plain
from ..._util.labels import check_unique
from ..._util.settings import Setting
from ..._util.types import Labels
from ...models.bank import ItemBank
from .blueprint import Blueprint
from .feasibility import FeasibilityCheck

if TYPE_CHECKING:
    import xarray as xr

CHECKS_KEPT = 8  # with each bank
_FIELDS = ("minimum", "maximum", "enemies", "target")


@dataclass(frozen=True, repr=False)
class Constraints(Setting):
    """What a test must hold: counts by attribute or content area, and no two enemy items.

    An item is offered only if the test can still be completed after it, so the constraints hold
    under every selection rule. Those that no test can meet are refused before one starts.

    Parameters
    ----------
    minimum, maximum : mapping, optional
        The fewest and the most items. A key is ``"attribute"`` or a column of the bank's
        metadata. Its value is one count for each attribute or area, or a mapping of some to
        their counts. An item in use counts towards every attribute that it requires. In a test of
        fixed length, a share such as ``"25%"`` may stand for a count.
    enemies : str or list, optional
        Sets of items of which a test holds at most one. Each entry is a list of labels, or a
        column of the metadata in which enemies share a value.
    target : mapping, optional
        Like `minimum`, for counts to be met exactly. A share that falls between two counts allows
        either.

    See Also
    --------
    read_blueprint : The same from a spreadsheet.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=40, rng=0)
    >>> bank = bank.with_metadata(area=["algebra", "geometry"] * 20)
    >>> constraints = psycat.Constraints(
    ...     minimum={"attribute": 3, "area": {"geometry": 4}},
    ...     maximum={"area": 5},
    ...     enemies=[["I1", "I8"]],
    ... )
    >>> run = psycat.simulate(bank, 100, length=8, constraints=constraints, rng=0)
    >>> int(constraints.counts(bank, run)["area", "geometry"].min())
    4
    """

    minimum: Mapping[Any, Any] = field(default_factory=dict, hash=False)
    maximum: Mapping[Any, Any] = field(default_factory=dict, hash=False)
    enemies: str | Iterable[str | Labels] = ()
    target: Mapping[Any, Any] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        self._set(
            minimum=_check_counts(self.minimum, "minimum"),
            maximum=_check_counts(self.maximum, "maximum"),
            enemies=_check_enemies(self.enemies),
            target=_check_counts(self.target, "target"),
            _lenient=False,
        )
        parts = (f"{name}={getattr(self, name)!r}" for name in _FIELDS if getattr(self, name))
        self._set(_text=f"Constraints({', '.join(parts)})")

    def counts(self, bank: ItemBank, run: xr.Dataset) -> pd.DataFrame:
        """Return how many items of each quota every test of a simulation held.

        Parameters
        ----------
        bank : ItemBank
            The items.
        run : xarray.Dataset
            The result of :func:`simulate`, with or without these constraints.

        Returns
        -------
        pandas.DataFrame
            Examinees x (``"attribute"`` or column, attribute or area).
        """
        given = run["administered"]
        blueprint = self.blueprint(bank, given.shape[1])
        positions = bank.locate(items := run.get_index("item"))
        if (positions < 0).any():
            raise ValueError(f"the bank lacks the run's items {name_some(items[positions < 0])}")
        counts = blueprint.count(np.append(positions, -1)[given.to_numpy()])
        names = [(quota.column, quota.value) for quota in blueprint.quotas]
        columns = pd.MultiIndex.from_tuples(names, names=["by", "quota"])
        return pd.DataFrame(counts, given.get_index("examinee"), columns)

    def blueprint(self, bank: ItemBank, length: int | None = None) -> Blueprint:
        """Return the constraints in terms of the items of `bank`, with shares of `length`.

        :meta private:
        """
        enemies, lenient = tuple(self.enemies), self.__dict__["_lenient"]
        return Blueprint(bank, self.minimum, self.maximum, enemies, self.target, length, lenient)

    def __repr__(self) -> str:
        return str(self.__dict__["_text"])


def leniently(constraints: Constraints) -> Constraints:
    """Return `constraints` as far as a changed bank allows, for a test that is under way."""
    copy = replace(constraints)
    copy._set(_lenient=True, _text=f"{constraints!r}, as far as they can be met")
    return copy


def _check_bound(bound: Any, what: str) -> int | str:
    """Return a count, or a share as text such as "25%"."""
    if isinstance(bound, str) and (share := re.fullmatch(r"\s*(\d*\.?\d+)\s*%\s*", bound)):
        return f"{check_number(float(share[1]), f'{what}, in percent,', 0, 100):.12g}%"
    if isinstance(bound, numbers.Real) and not isinstance(bound, numbers.Integral):
        if 0 < float(bound) < 1:
            share_text = f"{100 * float(bound):.12g}%"
            raise ValueError(f"{what} must be a whole number, or a share written as {share_text!r}")
        bound = int(float(bound)) if float(bound).is_integer() else bound
    return check_count(bound, what, 0)


def _check_counts(counts: Any, what: str) -> dict[Any, Any]:
    if counts is None:
        return {}
    if not isinstance(counts, Mapping):
        raise ValueError(
            f"{what} must say what is counted, as in {{'attribute': 3}} or "
            f"{{'area': {{'algebra': 4}}}}, not {counts!r}"
        )
    checked: dict[Any, Any] = {}
    for column, by_value in counts.items():
        where = f"the {what} for {plain(column)}"
        if isinstance(by_value, Mapping | pd.Series):
            check_unique(pd.Index(list(by_value.keys()), dtype=object), f"in {where}, this name")
            checked[plain(column)] = {
                plain(value): _check_bound(count, f"{where} {plain(value)!r}")
                for value, count in by_value.items()
                if pd.isna(count) is not True  # a spreadsheet's empty cell
            }
        else:
            checked[plain(column)] = _check_bound(by_value, where)
    return checked


def _check_enemies(enemies: Any) -> tuple[Any, ...]:
    def is_list(value: Any) -> bool:
        return isinstance(value, Iterable) and not isinstance(value, str | Mapping | pd.DataFrame)

    def check_entry(entry: Any) -> Any:
        if isinstance(entry, str):
            return str(entry)
        if not is_list(entry):
            raise ValueError(
                "enemies must be lists of items, as in [['I1', 'I2'], ['I3', 'I4']], or the name "
                f"of a metadata column, not {enemies!r}"
            )
        labels = [plain(label) for label in entry]
        return tuple(sorted(labels, key=str) if isinstance(entry, set | frozenset) else labels)

    if enemies is None:
        return ()
    if not is_list(enemies):
        return (check_entry(enemies if isinstance(enemies, str) else None),)
    return tuple(map(check_entry, enemies))


def as_constraints(constraints: Any) -> Constraints:
    """Return `constraints`, which may be a table of their arguments as TOML gives it."""
    if isinstance(constraints, Mapping):
        what = "option of Constraints"
        return Constraints(**{check_choice(k, _FIELDS, what): v for k, v in constraints.items()})
    if not isinstance(constraints, Constraints):
        raise ValueError(f"constraints must be psycat.Constraints(...), not {constraints!r}")
    return constraints


def feasibility_check(
    bank: ItemBank,
    constraints: Constraints,
    length: int | None,
    min_length: int,
    stop: object,
    exposure: object,
) -> FeasibilityCheck:
    """Return what enforces `constraints` in such a test, refusing those that no test can meet."""
    n_items = bank.derived(_count_in_use)
    most = min(length or n_items, n_items)
    fewest = most if length else min_length
    rate, fixed = getattr(exposure, "max_rate", None), None if stop else length
    counted = bool(rate and getattr(exposure, "reads_counts", False))
    arguments = fewest, most, min_length if stop else fewest, rate, counted
    checks, key = bank.derived(_no_checks), (repr(constraints), fixed, *arguments)
    check = checks.get(key)
    if check is None:
        check = FeasibilityCheck(constraints.blueprint(bank, fixed), *arguments)
        for old in list(checks)[: 1 - CHECKS_KEPT]:
            checks.pop(old, None)
        checks[key] = check
    return check


def _count_in_use(bank: ItemBank) -> int:
    return int(bank.in_use.sum())


def _no_checks(bank: ItemBank) -> dict[Any, FeasibilityCheck]:
    return {}
