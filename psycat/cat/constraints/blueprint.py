"""Constraints in terms of one bank's items."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._util.checks import check_choice, name_some, plain
from ..._util.labels import label_key
from ...models.bank import ItemBank
from ...models.contents import ON_TRIAL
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

    Only items in use count towards a quota. Shares are of `length`. A *lenient* blueprint serves a
    test that began before the bank changed, and passes over what the bank no longer has.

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
        target: Mapping[Any, Any] | None = None,
        length: int | None = None,
        lenient: bool = False,
    ) -> None:
        lows, highs, aims = (_by_column(bank, c, lenient) for c in (minimum, maximum, target or {}))
        families = [
            _quotas(bank, column, [b.get(column, {}) for b in (lows, highs, aims)], length, lenient)
            for column in lows | highs | aims
        ]
        self.lenient, self.in_use, self.n_in_use = lenient, bank.in_use, int(bank.in_use.sum())
        self.n_items = len(bank)
        self.quotas = [quota for family in families for quota in family]
        if len(self.quotas) > MAX_QUOTAS:
            raise ValueError(f"{len(self.quotas):,} quotas are past the limit of {MAX_QUOTAS:,}")
        sets = (items for entry in enemies for items in _enemy_sets(bank, entry, lenient))
        self.enemy_sets = [items for items in sets if len(items) > 1]
        self.incidence = self._tabulate([len(family) for family in families if family])

    def _tabulate(self, family_sizes: list[int]) -> Incidence:
        member = np.zeros((self.n_items, 1 + len(self.quotas)), np.int8)
        member[:, 0] = self.in_use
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

    @cached_property
    def enemy_matrix(self) -> Any:
        """Enemy sets x items, as a sparse matrix of zeros and ones."""
        from scipy import sparse

        starts = np.cumsum([0, *map(len, self.enemy_sets)])
        entries = np.ones(starts[-1]), np.concatenate([starts[:0], *self.enemy_sets]), starts
        return sparse.csr_array(entries, shape=(len(self.enemy_sets), self.n_items)).tocsc()

    @cached_property
    def with_enemy_sets(self) -> Any:
        """The whole bank, the quotas and then the enemy sets x items, as one sparse matrix."""
        from scipy import sparse

        quotas = sparse.csc_array(self.incidence.member.T.astype(float))
        return sparse.vstack([quotas, self.enemy_matrix], format="csc")

    @cached_property
    def kinds(self) -> np.ndarray:
        """A number for each item, shared by those that count towards the same quotas."""
        return np.unique(self.incidence.member, axis=0, return_inverse=True)[1]

    def enemies_of(self, item: int) -> np.ndarray:
        """Return the positions of an item's enemies."""
        starts = self.incidence.enemy_starts
        return self.incidence.enemies[starts[item] : starts[item + 1]]

    def enemy_words(self, item: int) -> np.ndarray:
        """Return an item's enemies as one of the kernels' sets."""
        return to_words(np.isin(np.arange(self.n_items), self.enemies_of(item)))


def to_words(flags: np.ndarray) -> np.ndarray:
    """Return rows of flags by item as the kernels' sets."""
    packed = np.zeros((*flags.shape[:-1], 8 * -(-flags.shape[-1] // 64)), np.uint8)
    packed[..., : -(-flags.shape[-1] // 8)] = np.packbits(flags, axis=-1, bitorder="little")
    return packed.view("<u8").astype(np.uint64, copy=False)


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


def _by_column(bank: ItemBank, counts: Mapping[Any, Any], lenient: bool) -> dict[Any, Any]:
    found = {}
    for name, count in counts.items():
        try:
            found[_find_column(bank, name, bank.has_diagnosis)] = count
        except ValueError:
            if not lenient:
                raise
    if len(found) < len(counts) and not lenient:
        raise ValueError(f"the constraints name one column twice, among {name_some(counts)}")
    return found


def _areas(bank: ItemBank, column: Any, lenient: bool) -> dict[str, tuple[Any, np.ndarray]]:
    """Return the label and items of each value of `column`. A cell may be a list, or empty."""
    cells = bank.metadata[column].reset_index(drop=True).astype(object).explode().dropna()
    found: dict[str, tuple[Any, list[int]]] = {}
    for position, value in zip(cells.index.tolist(), cells.tolist(), strict=True):
        if key := label_key(value).strip():
            found.setdefault(key, (plain(value), []))[1].append(position)
    spellings: dict[str, str] = {}
    for key in found:
        if (other := spellings.setdefault(key.casefold(), key)) != key and not lenient:
            raise ValueError(
                f"the column {column!r} has both {other!r} and {key!r}: spell them alike, or more "
                "differently"
            )
    return {key: (value, np.array(sorted(set(items)))) for key, (value, items) in found.items()}


def _attributes(bank: ItemBank, with_levels: bool) -> dict[str, tuple[Any, np.ndarray]]:
    """Return the label and items of each attribute; `with_levels`, also of "A1>=2" and the like."""
    diagnosis, patterns = bank.diagnosis, bank.diagnosis.patterns
    needs = list(zip(bank.attributes, diagnosis.required.T, strict=True))
    if with_levels and patterns.has_levels:
        reached = diagnosis.required[:, patterns.owner] >= patterns.level
        needs += zip(patterns.attributes, reached.T, strict=True)
    return {label_key(name).strip(): (name, np.flatnonzero(q)) for name, q in needs}


def _to_counts(bound: int | str, length: int | None) -> tuple[int, int]:
    """Return the whole numbers below and above a count, or a share such as "25%" of `length`."""
    if not isinstance(bound, str):
        return bound, bound
    if length is None:
        raise ValueError(
            f"the share {bound} needs a test of fixed length: pass length=... without stop, or "
            "give the quota as a count"
        )
    exact = float(bound[:-1]) * length / 100
    if abs(exact - round(exact)) <= 5e-4 * length:  # 33.3% is a third
        exact = round(exact)
    return math.floor(exact), math.ceil(exact)


def _quotas(
    bank: ItemBank, column: Any, bounds: list[Any], length: int | None, lenient: bool
) -> list[Quota]:
    """Return one column's quotas from its `bounds`: the minima, the maxima and the targets."""
    if column == ATTRIBUTE and bank.has_diagnosis:
        groups, every = _attributes(bank, True), list(_attributes(bank, False))
    else:  # an area of new items joins the others once one of them is in use
        groups = _areas(bank, column, lenient)
        new = (bank.standing["standing"] == ON_TRIAL).to_numpy()
        every = [key for key, (_, items) in groups.items() if not new[items].all()]
    if not groups and not lenient:
        raise ValueError(f"the constraints count by {column!r}, but that column is empty")

    def by_key(counts: Any) -> dict[str, tuple[int, int]]:
        if not isinstance(counts, Mapping):
            return dict.fromkeys(every, _to_counts(counts, length))
        keyed = {label_key(value).strip(): count for value, count in counts.items()}
        unknown = [value for value in counts if label_key(value).strip() not in groups]
        if unknown and not lenient:
            known = name_some(label for label, _ in groups.values())
            raise ValueError(f"no item has the {column} {name_some(unknown)}; the bank has {known}")
        return {key: _to_counts(count, length) for key, count in keyed.items() if key in groups}

    lows, highs, aims = map(by_key, bounds)
    quotas = []
    for key in lows | highs | aims:
        value, items = groups[key]
        low = max(lows.get(key, (0, 0))[1], aims.get(key, (0, 0))[0])
        tops = [found[key][side] for found, side in ((highs, 0), (aims, 1)) if key in found]
        quota = Quota(column, value, items[bank.in_use[items]], low, min(tops, default=None))
        if quota.high is not None and low > quota.high:
            raise ValueError(f"the minimum for {quota}, {low}, is above its maximum, {quota.high}")
        if low > len(quota.items) and not lenient:
            which = "" if len(quota.items) == len(items) else " in use"
            raise ValueError(
                f"the minimum for {quota} is {low}, but the bank has only {len(quota.items)} such "
                f"items{which}"
            )
        quotas.append(quota)
    return quotas


def _enemy_sets(bank: ItemBank, entry: Any, lenient: bool) -> list[np.ndarray]:
    if not isinstance(entry, str):
        if (unknown := [item for item in entry if item not in bank]) and not lenient:
            raise ValueError(
                f"the enemies name items that are not in the bank: {name_some(unknown)}"
            )
        return [np.unique([bank.position(item) for item in entry if item in bank])]
    if entry in bank and entry not in bank.metadata.columns:
        raise ValueError(
            f"enemies takes a list for each set of items, as in [[{entry!r}, ...]]; a bare name is "
            "a metadata column"
        )
    try:
        column = _find_column(bank, entry, False)
    except ValueError:
        if lenient:
            return []
        raise
    return [items for _, items in _areas(bank, column, lenient).values()]
