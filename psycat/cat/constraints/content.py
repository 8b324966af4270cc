"""Content constraints: quotas, and items that exclude each other."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ..._util.checks import check_choice, check_count, plain
from ..._util.labels import check_unique
from ..._util.settings import Setting
from ...models.bank import ItemBank
from .blueprint import Blueprint
from .feasibility import FeasibilityCheck

CHECKS_KEPT = 8  # with each bank
_FIELDS = ("minimum", "maximum", "enemies")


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
        their counts. An item counts towards every attribute that it requires.
    enemies : str or list, optional
        Sets of items of which a test holds at most one. Each entry is a list of labels, or a
        column of the metadata in which enemies share a value.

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
    enemies: Any = ()

    def __post_init__(self) -> None:
        self._set(
            minimum=_check_counts(self.minimum, "minimum"),
            maximum=_check_counts(self.maximum, "maximum"),
            enemies=_check_enemies(self.enemies),
        )
        parts = (f"{name}={getattr(self, name)!r}" for name in _FIELDS if getattr(self, name))
        self._set(_text=f"Constraints({', '.join(parts)})")

    def counts(self, bank: ItemBank, run: Any) -> pd.DataFrame:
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
        blueprint, given = self.blueprint(bank), run["administered"]
        names = [(quota.column, quota.value) for quota in blueprint.quotas]
        columns = pd.MultiIndex.from_tuples(names, names=["by", "quota"])
        return pd.DataFrame(blueprint.count(given.to_numpy()), given.get_index("examinee"), columns)

    def blueprint(self, bank: ItemBank) -> Blueprint:
        """Return the constraints in terms of the items of `bank`."""
        return Blueprint(bank, self.minimum, self.maximum, self.enemies)

    def __repr__(self) -> str:
        return str(self.__dict__["_text"])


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
                plain(value): check_count(count, f"{where} {plain(value)!r}", 0)
                for value, count in by_value.items()
            }
        else:
            checked[plain(column)] = check_count(by_value, where, 0)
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
    most = min(length or len(bank), len(bank))
    fewest = most if length else min_length
    checks, key = bank.derived(_no_checks), (repr(constraints), fewest, most)
    check = checks.get(key)
    if check is None:
        check = FeasibilityCheck(constraints.blueprint(bank), fewest, most)
        for old in list(checks)[: 1 - CHECKS_KEPT]:
            checks.pop(old, None)
        checks[key] = check
    if rate := getattr(exposure, "max_rate", None):
        check.blueprint.check_cap(rate, min_length if stop else fewest)
    return check


def _no_checks(bank: ItemBank) -> dict[Any, FeasibilityCheck]:
    return {}
