"""The item bank."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from .._util.alignment import by_item, item_order, item_rows
from .._util.labels import check_unique, label_key
from .._util.storage import FilePath, read_json, write_json
from . import bank_display, bank_file, item_models
from .constructors import Constructors
from .parts import Ability, Diagnosis, check_ability, check_diagnosis
from .patterns import Hierarchy, to_strings
from .responses import unknown_items

Derived = TypeVar("Derived")


class ItemBank(Constructors):
    """Calibrated items, under a diagnostic model, a logistic (IRT) model or both.

    A bank is immutable: the ``with_`` methods return a new one. Make one with :meth:`dina`,
    :meth:`dino`, :meth:`acdm`, :meth:`llm`, :meth:`rrum`, :meth:`gdina`,
    :meth:`from_probabilities` or :meth:`irt`, and mix models with :meth:`concat`.

    An item parameter is one value for all items, a sequence in the items' order, or a Series or
    mapping by item label.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1, 0], [1, 1]], guess=0.2, slip=0.1)
    >>> bank.probabilities().loc[1].tolist()
    [0.2, 0.2, 0.2, 0.9]
    """

    def __init__(
        self,
        items: pd.Index,
        diagnosis: Diagnosis | None = None,
        ability: Ability | None = None,
        metadata: pd.DataFrame | None = None,
    ) -> None:
        self._items = items.rename("item")
        self._diagnosis = diagnosis
        self._ability = ability
        self._metadata = metadata
        self._derived: dict[Hashable, Any] = {}
        for field in (*(diagnosis or ()), *(ability or ())):
            if isinstance(field, np.ndarray):
                field.flags.writeable = False

    @classmethod
    def concat(cls, banks: Iterable[ItemBank]) -> ItemBank:
        """Join banks on the same attributes, whatever their item models.

        Items keep their labels, unless all banks have the default 0, 1, 2, ... The priors and
        the hierarchy are those of the first bank.
        """
        banks = list(banks)
        if len({(bank.has_diagnosis, bank.has_irt) for bank in banks}) != 1:
            raise ValueError("concat needs banks that hold the same kinds: diagnostic, IRT or both")
        first = banks[0]
        items = first.items.append([bank.items for bank in banks[1:]])
        if all(bank.items.equals(pd.RangeIndex(len(bank))) for bank in banks):
            items = pd.RangeIndex(len(items))
        check_unique(items, "in the joined banks, this item")
        diagnosis = ability = None
        if first.has_diagnosis:
            if not all(bank.attributes.equals(first.attributes) for bank in banks):
                raise ValueError("concat needs banks with the same attributes, in the same order")
            columns = zip(*(bank.diagnosis[:3] for bank in banks), strict=True)
            diagnosis = Diagnosis._make([*map(np.concatenate, columns), *first.diagnosis[3:]])
        if first.has_irt:
            columns = zip(*(bank.ability[:3] for bank in banks), strict=True)
            ability = Ability._make([*map(np.concatenate, columns), *first.ability[3:]])
        metadata = pd.concat([bank.metadata for bank in banks]).set_axis(items.rename("item"))
        return cls(items, diagnosis, ability, metadata)

    def subset(self, items: Iterable[Any]) -> ItemBank:
        """Return the bank of these items, in this order."""
        rows = np.array([self.position(item) for item in items], np.int64)
        if not len(rows):
            raise ValueError("a bank needs at least one item")
        check_unique(self.items[rows], "in the subset, this item")
        diagnosis, ability = self._diagnosis, self._ability
        if diagnosis:
            starts = item_models.table_starts(diagnosis.q[rows])
            shifts = np.repeat(self._starts[rows] - starts[:-1], np.diff(starts))
            diagnosis = diagnosis._replace(
                q=diagnosis.q[rows],
                tables=diagnosis.tables[np.arange(starts[-1]) + shifts],
                models=diagnosis.models[rows],
            )
        if ability:
            ability = ability._replace(a=ability.a[rows], b=ability.b[rows], c=ability.c[rows])
        return ItemBank(self.items[rows], diagnosis, ability, self.metadata.iloc[rows])

    def drop(self, items: Any) -> ItemBank:
        """Return the bank without this item, or these."""
        labels = items if pd.api.types.is_list_like(items) else [items]
        return self.subset(self.items.delete([self.position(item) for item in labels]))

    def with_irt(
        self,
        a: Any = 1.0,
        b: Any = None,
        c: Any = 0.0,
        *,
        theta_mean: float = 0.0,
        theta_sd: float = 1.0,
    ) -> ItemBank:
        """Return the bank with a logistic model on the same items; arguments as in :meth:`irt`."""
        ability = check_ability(self.items, a, b, c, theta_mean, theta_sd)
        return ItemBank(self.items, self._diagnosis, ability, self._metadata)

    def with_prior(self, prior: Any) -> ItemBank:
        """Return the bank with another prior over patterns; None is uniform."""
        diagnosis = self.diagnosis._replace(prior=self.diagnosis.patterns.check_prior(prior))
        return ItemBank(self.items, diagnosis, self._ability, self._metadata)

    def with_hierarchy(self, hierarchy: Hierarchy) -> ItemBank:
        """Return the bank under these (prerequisite, dependent) pairs of attributes.

        The prior is scaled to the patterns that remain.
        """
        old = self.diagnosis
        prior = None if old.prior is None else self.prior
        diagnosis = check_diagnosis(self.q, old.tables, old.models, prior, hierarchy)
        return ItemBank(self.items, diagnosis, self._ability, self._metadata)

    def with_metadata(self, metadata: Any = None, **columns: Any) -> ItemBank:
        """Return the bank with more facts about its items, such as a content area or the text.

        Parameters
        ----------
        metadata : DataFrame or mapping, optional
            One row an item, as from :func:`read_items`; rows of other items are passed over. Or
            a value for each item by column name.
        **columns
            More columns. One that exists is replaced.
        """
        table = self.metadata
        if isinstance(metadata, pd.DataFrame):
            metadata = item_rows(metadata, self.items, "the metadata")
        elif not isinstance(metadata, Mapping | None):
            raise ValueError(
                f"metadata must be a DataFrame or a mapping, not a {type(metadata).__name__}: "
                "read a file with psycat.read_items"
            )
        given = {} if metadata is None else dict(metadata.items())
        for name, values in (given | columns).items():
            if isinstance(values, Mapping):
                values = pd.Series(values)
            if isinstance(values, pd.Series):  # by_item would lose categories and time zones
                order = item_order(values.index, self.items, f"the metadata {name!r}")
                table[name] = values.array[order].copy()
            else:
                table[name] = by_item(values, self.items, f"the metadata {name!r}").tolist()
        return ItemBank(self.items, self._diagnosis, self._ability, table)

    @property
    def items(self) -> pd.Index:
        """The items' labels."""
        return self._items

    @property
    def has_diagnosis(self) -> bool:
        """Whether the bank holds a diagnostic model."""
        return self._diagnosis is not None

    @cached_property
    def is_nonparametric(self) -> bool:
        """Whether items have ideal responses in place of probabilities."""
        ideal = {item_models.IDEAL, item_models.WEIGHTED_IDEAL}
        return self._diagnosis is not None and not ideal.isdisjoint(self._diagnosis.models)

    @property
    def has_irt(self) -> bool:
        """Whether the bank holds IRT parameters."""
        return self._ability is not None

    @property
    def diagnosis(self) -> Diagnosis:
        """The diagnostic model as read-only arrays."""
        if self._diagnosis is None:
            raise ValueError("this bank has IRT parameters only, and no diagnostic model")
        return self._diagnosis

    @property
    def ability(self) -> Ability:
        """The logistic model as read-only arrays."""
        if self._ability is None:
            raise ValueError("this bank has no IRT parameters: add them with bank.with_irt(a, b)")
        return self._ability

    @property
    def attributes(self) -> pd.Index:
        """The attributes' names."""
        return self.diagnosis.patterns.attributes

    @property
    def patterns(self) -> pd.Index:
        """The patterns that the hierarchy permits, as strings, in binary order."""
        return self.diagnosis.patterns.labels

    @property
    def hierarchy(self) -> tuple[tuple[Any, ...], ...]:
        """The (prerequisite, dependent) pairs of attributes."""
        return self.diagnosis.patterns.hierarchy

    @property
    def q(self) -> pd.DataFrame:
        """The Q-matrix, items x attributes."""
        return pd.DataFrame(self.diagnosis.q, self.items, self.attributes, copy=True)

    @property
    def models(self) -> pd.Series:
        """The name of each item's diagnostic model."""
        return self._series(self.diagnosis.models, "model")

    @property
    def prior(self) -> pd.Series:
        """The prior probability of each pattern."""
        prior = 1 / len(self.patterns) if self.diagnosis.prior is None else self.diagnosis.prior
        return pd.Series(prior, self.patterns, name="prior", copy=True)

    @property
    def guess(self) -> pd.Series:
        """Each item's probability of a right answer with none of its attributes."""
        return self._series(self.diagnosis.tables[self._starts[:-1]], "guess")

    @property
    def slip(self) -> pd.Series:
        """Each item's probability of a wrong answer with all of its attributes."""
        return self._series(1 - self.diagnosis.tables[self._starts[1:] - 1], "slip")

    @property
    def a(self) -> pd.Series:
        """Each item's slope."""
        return self._series(self.ability.a, "a")

    @property
    def b(self) -> pd.Series:
        """Each item's difficulty."""
        return self._series(self.ability.b, "b")

    @property
    def c(self) -> pd.Series:
        """Each item's lower asymptote."""
        return self._series(self.ability.c, "c")

    @property
    def theta_mean(self) -> float:
        """The mean of the ability's normal prior."""
        return self.ability.mean

    @property
    def theta_sd(self) -> float:
        """The standard deviation of the ability's normal prior."""
        return self.ability.sd

    @property
    def metadata(self) -> pd.DataFrame:
        """A copy of the facts stored with :meth:`with_metadata`, one row an item."""
        return pd.DataFrame(index=self.items) if self._metadata is None else self._metadata.copy()

    def probabilities(self) -> pd.DataFrame:
        """Return the probability of a right answer, items x patterns."""
        q, tables, _, patterns, _ = self.diagnosis
        if len(self) * len(patterns) > 1 << 28:
            raise ValueError(
                f"{len(self):,} items x {len(patterns):,} patterns is past the limit of "
                f"{1 << 28:,} numbers: use bank.table(item) or bank.subset(items)"
            )
        dense = item_models.expand(q, tables, patterns.codes)
        return pd.DataFrame(dense, self.items, self.patterns, copy=False)

    def table(self, item: Any) -> pd.Series:
        """Return one item's probabilities, by pattern of its own attributes."""
        row = self.position(item)
        start, end = self._starts[row : row + 2]
        own = self.attributes[self.diagnosis.q[row] == 1]
        labels = pd.Index(
            to_strings(np.arange(end - start), len(own)), name=", ".join(map(str, own))
        )
        return pd.Series(self.diagnosis.tables[start:end], labels, name=self.items[row], copy=True)

    def to_frame(self) -> pd.DataFrame:
        """Return one row an item: its model, attributes, main parameters and metadata."""
        return bank_display.overview(self)

    def position(self, item: Any) -> int:
        """Return an item's position in :attr:`items`."""
        found = self._positions.get(label_key(item))
        if found is None:
            raise unknown_items([item], self.items)
        return found

    def locate(self, items: pd.Index) -> np.ndarray:
        """Return each item's position in :attr:`items`, or -1 if the bank lacks it."""
        if len(items) == len(self) and items.equals(self._items):
            return np.arange(len(items))
        keys = map(label_key, items.tolist())
        return np.array([self._positions.get(key, -1) for key in keys], np.int64)

    def derived(self, build: Callable[[ItemBank], Derived]) -> Derived:
        """Return ``build(self)``, computed once: for tables that depend on the bank alone."""
        if build not in self._derived:
            self._derived[build] = build(self)
        return self._derived[build]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that the bank's file would hold."""
        content = bank_file.to_document(self)
        del content["version"]  # stored tests must still know their bank after a format change
        text = json.dumps(content, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def save(self, path: FilePath) -> None:
        """Write the bank to a JSON file, atomically and without loss."""
        write_json(path, bank_file.to_document(self))

    @classmethod
    def load(cls, path: FilePath) -> ItemBank:
        """Read a bank that :meth:`save` wrote."""
        return cls(*bank_file.from_document(read_json(path), path))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {label_key(item): row for row, item in enumerate(self.items.tolist())}

    @cached_property
    def _starts(self) -> np.ndarray:
        return item_models.table_starts(self.diagnosis.q)

    def _series(self, values: np.ndarray, name: str) -> pd.Series:
        return pd.Series(values, self.items, name=name, copy=True)

    def __len__(self) -> int:
        return len(self._items)

    def __contains__(self, item: Any) -> bool:
        return label_key(item) in self._positions

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ItemBank) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __reduce__(self) -> tuple[Any, ...]:
        # Workers of a cluster rebuild the derived tables.
        return ItemBank, (self._items, self._diagnosis, self._ability, self._metadata)

    def __repr__(self) -> str:
        return bank_display.as_text(self)

    def _repr_html_(self) -> str:
        return bank_display.as_html(self)


def check_bank(bank: Any) -> ItemBank:
    """Return `bank` if it is one."""
    if not isinstance(bank, ItemBank):
        hint = "pass its .bank" if hasattr(bank, "bank") else "make one or use ItemBank.load(path)"
        if isinstance(bank, pd.DataFrame):
            hint += "; with only a Q-matrix, use psycat.nonparametric_bank(q)"
        raise ValueError(f"bank must be an ItemBank, not a {type(bank).__name__}: {hint}")
    return bank


def check_parametric(bank: ItemBank, what: str) -> None:
    """Refuse a nonparametric bank for `what`, which needs probabilities."""
    if bank.is_nonparametric:
        raise ValueError(
            f"{what} needs item parameters, and a nonparametric bank has none. It goes with the "
            "methods 'nps' and 'gnps', stop=DistanceMargin(...), and responses=... to replay"
        )
