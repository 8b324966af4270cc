"""Constraints in terms of one bank's items."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._util.checks import check_choice, name_some, plain
from ..._util.labels import label_key
from ...models.bank import ItemBank
from .completion_kernels import Incidence

ATTRIBUTE = "attribute"
MAX_QUOTAS, MAX_ENEMY_PAIRS = 4096, 10_000_000


class Quota(NamedTuple):
    """The bounds on the items of one attribute or area; `high` is None without a maximum."""

    column: Any
    value: Any
    items: np.ndarray
    low: int
    high: int | None

    def __str__(self) -> str:
        return f"{self.column} {plain(self.value)!r}"


class Blueprint:
    """The quotas and enemy sets of :class:`psycat.Constraints`, by item position.

    Attributes
    ----------
    quotas : list of Quota
        Column by column; the minima in the order in which they were written.
    enemy_sets : list of numpy.ndarray
        Each has two items or more.
    incidence : Incidence
        The same for the kernels, with the whole bank before the quotas.
    """

    def __init__(
        self,
        bank: ItemBank,
        minimum: Mapping[Any, Any],
        maximum: Mapping[Any, Any],
        enemies: Sequence[Any] = (),
    ) -> None:
        lows, highs = _by_column(bank, minimum), _by_column(bank, maximum)
        families = [
            _quotas(bank, column, lows.get(column, {}), highs.get(column, {}))
            for column in lows | highs
        ]
        self.n_items = len(bank)
        self.quotas = [quota for family in families for quota in family]
        if len(self.quotas) > MAX_QUOTAS:
            raise ValueError(f"{len(self.quotas):,} quotas are past the limit of {MAX_QUOTAS:,}")
        sets = (items for entry in enemies for items in _enemy_sets(bank, entry))
        self.enemy_sets = [items for items in sets if len(items) > 1]
        self.incidence = self._tabulate([len(family) for family in families if family])
        self._caps_checked: set[tuple[float, int]] = set()

    def _tabulate(self, family_sizes: list[int]) -> Incidence:
        member = np.zeros((self.n_items, 1 + len(self.quotas)), np.int8)
        member[:, 0] = 1
        for place, quota in enumerate(self.quotas, 1):
            member[quota.items, place] = 1
        families, first = np.empty((len(family_sizes), 3), np.int64), 1
        for row, size in enumerate(family_sizes):
            families[row] = first, first + size, member[:, first : first + size].sum(axis=1).max()
            first += size

        n_pairs = sum(len(items) * (len(items) - 1) // 2 for items in self.enemy_sets)
        if n_pairs > MAX_ENEMY_PAIRS:
            raise ValueError(
                f"{n_pairs:,} pairs of enemies are past the limit of {MAX_ENEMY_PAIRS:,}: give "
                "very large sets as a metadata column with a maximum of 1"
            )
        pairs = [(items[:, None] * self.n_items + items).ravel() for items in self.enemy_sets]
        item, enemy = np.divmod(np.unique(np.concatenate([[0], *pairs])), self.n_items)
        starts = np.searchsorted(item[item != enemy], np.arange(self.n_items + 1))
        no_enemies = to_words(np.diff(starts) == 0)
        return Incidence(
            to_words(member.T), member, families, starts, enemy[item != enemy], no_enemies
        )

    @cached_property
    def by_item(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each item's run of quotas starts, the runs, and rows of (minimum, 1 / maximum)."""
        items, quotas = np.nonzero(self.incidence.member[:, 1:])
        bounds = [(q.low, 0 if q.high is None else 1 / max(q.high, 1)) for q in self.quotas]
        starts = np.searchsorted(items, np.arange(self.n_items + 1))
        return starts, quotas.copy(), np.array(bounds, float).reshape(-1, 2)

    def count(self, given: np.ndarray) -> np.ndarray:
        """Return examinees x quotas, from examinees x steps of positions padded with -1."""
        counts = np.zeros((len(given), len(self.quotas)), np.int64)
        for items in given.T:
            counts += self.incidence.member[items, 1:] * (items >= 0)[:, None]
        return counts

    def check_cap(self, rate: float, length: int) -> None:
        """Refuse an exposure cap under which the items cannot fill every test of `length`."""
        if (rate, length) in self._caps_checked:
            return
        for quota in self.quotas:
            inside, outside = len(quota.items), self.n_items - len(quota.items)
            rest = 0 if quota.high is None else length - quota.high
            for needed, supply, where in ((quota.low, inside, "of"), (rest, outside, "outside")):
                if rate * supply < needed * (1 - 1e-12):
                    raise ValueError(
                        f"max_rate={rate:g} cannot hold: every test takes at least {needed} of the "
                        f"{supply} items {where} {quota}, a rate of {needed / supply:.3g}"
                    )
        self._caps_checked.add((rate, length))


def to_words(flags: np.ndarray) -> np.ndarray:
    """Return rows of flags by item as the kernels' sets."""
    padding = [(0, 0)] * (flags.ndim - 1) + [(0, -flags.shape[-1] % 64)]
    packed = np.packbits(np.pad(flags, padding), axis=-1, bitorder="little")
    return np.ascontiguousarray(packed).view("<u8").astype(np.uint64)


def to_positions(words: np.ndarray) -> np.ndarray:
    """Return the positions of the items in one of the kernels' sets."""
    return np.flatnonzero(np.unpackbits(words.astype("<u8").view(np.uint8), bitorder="little"))


def _find_column(bank: ItemBank, name: Any, with_attributes: bool) -> Any:
    columns = {label_key(column): column for column in bank.metadata.columns}
    if label_key(name) in columns and not (with_attributes and name == ATTRIBUTE):
        return columns[label_key(name)]
    if with_attributes and label_key(name).lower() in (ATTRIBUTE, f"{ATTRIBUTE}s"):
        return ATTRIBUTE
    if with_attributes and label_key(name) in map(label_key, bank.attributes):
        raise ValueError(f"{name!r} is one attribute: write {{'attribute': {{{name!r}: ...}}}}")
    if not columns:
        lacks = "metadata" if bank.has_diagnosis else "metadata and no attributes"
        raise ValueError(
            f"the constraints name the column {name!r}, but this bank has no {lacks}: add it with "
            "bank.with_metadata(...)"
        )
    choices = {ATTRIBUTE: ATTRIBUTE} | columns if with_attributes else columns
    return choices[check_choice(name, choices, "metadata column")]


def _by_column(bank: ItemBank, counts: Mapping[Any, Any]) -> dict[Any, Any]:
    found = {_find_column(bank, name, bank.has_diagnosis): count for name, count in counts.items()}
    if len(found) < len(counts):
        raise ValueError(f"the constraints name one column twice, among {name_some(counts)}")
    return found


def _areas(bank: ItemBank, column: Any) -> dict[str, tuple[Any, np.ndarray]]:
    """Return the label and items of each value of `column`. A cell may be a list, or empty."""
    cells = bank.metadata[column].reset_index(drop=True).astype(object).explode().dropna()
    found: dict[str, tuple[Any, list[int]]] = {}
    for position, value in cells.items():
        if key := label_key(value).strip():
            found.setdefault(key, (plain(value), []))[1].append(position)
    spellings: dict[str, str] = {}
    for key in found:
        if (other := spellings.setdefault(key.casefold(), key)) != key:
            raise ValueError(
                f"the column {column!r} has both {other!r} and {key!r}: spell them alike, or more "
                "differently"
            )
    return {key: (value, np.unique(items)) for key, (value, items) in found.items()}


def _quotas(bank: ItemBank, column: Any, lows: Any, highs: Any) -> list[Quota]:
    if column == ATTRIBUTE and bank.has_diagnosis:
        needs = zip(bank.attributes, bank.diagnosis.q.T, strict=True)
        groups = {label_key(name).strip(): (name, np.flatnonzero(q)) for name, q in needs}
    else:
        groups = _areas(bank, column)
    if not groups:
        raise ValueError(f"the constraints count by {column!r}, but that column is empty")

    def by_key(counts: Any) -> dict[str, int]:
        if not isinstance(counts, Mapping):
            return dict.fromkeys(groups, counts)
        keyed = {label_key(value).strip(): count for value, count in counts.items()}
        if unknown := [value for value in counts if label_key(value).strip() not in groups]:
            known = name_some(label for label, _ in groups.values())
            raise ValueError(f"no item has the {column} {name_some(unknown)}; the bank has {known}")
        return keyed

    lows, highs = by_key(lows), by_key(highs)
    quotas = [Quota(column, *groups[key], lows.get(key, 0), highs.get(key)) for key in lows | highs]
    for quota in quotas:
        if quota.high is not None and quota.low > quota.high:
            raise ValueError(
                f"the minimum for {quota}, {quota.low}, is above its maximum, {quota.high}"
            )
        if quota.low > len(quota.items):
            raise ValueError(
                f"the minimum for {quota} is {quota.low}, but the bank has only "
                f"{len(quota.items)} such items"
            )
    return quotas


def _enemy_sets(bank: ItemBank, entry: Any) -> list[np.ndarray]:
    if not isinstance(entry, str):
        if unknown := [item for item in entry if item not in bank]:
            raise ValueError(
                f"the enemies name items that are not in the bank: {name_some(unknown)}"
            )
        return [np.unique([bank.position(item) for item in entry])]
    if entry in bank and entry not in bank.metadata.columns:
        raise ValueError(
            f"enemies takes a list for each set of items, as in [[{entry!r}, ...]]; a bare name is "
            "a metadata column"
        )
    return [items for _, items in _areas(bank, _find_column(bank, entry, False)).values()]
