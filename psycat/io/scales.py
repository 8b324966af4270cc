"""What each item's cells may hold: scores on a scale, raw choices, or choices to be keyed.

Nothing is inferred from the values, since only the user knows whether a 9 is a score.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._util.checks import check_count, name_some, plain
from .._util.labels import label_key, zeros_hint
from .cells import TRUTH, CellError, parse_booleans, parse_numbers
from .key import NO_CHOICE, Choice, Keyed, as_choice
from .matrix import as_list
from .table import Table

_HINT = (
    ". Declare it as a missing code, give a max_score if it is a score, give a key to score it, "
    "or ignore the column"
)


class Scale(NamedTuple):
    """An item whose cells are scores from `low` to `high`."""

    low: int = 0
    high: int = 1
    partial_credit: bool = False
    reverse: bool = False

    def parse(self, texts: list[str]) -> np.ndarray:
        """Return the scores in `texts`, NaN where there is none."""
        if self[:3] == (0, 1, False):
            try:
                scores = parse_booleans(texts, _HINT)
            except CellError as error:
                if not texts[error.position].startswith(("0.", "0,", ".")):
                    raise
                problem = "is not 0 or 1. Ask for partial_credit to keep such scores"
                raise CellError(error.position, problem) from None
        else:
            scores = self._parse_scores(texts)
        return self.low + self.high - scores if self.reverse else scores

    def _parse_scores(self, texts: list[str]) -> np.ndarray:
        words = [TRUTH.get(text.casefold()) if len(text) > 1 else None for text in texts]
        texts = [t if word is None else f"{word:g}" for t, word in zip(texts, words, strict=True)]
        kind = "score" if self.partial_credit else "whole score"
        problem = f"is not a {kind} from {self.low} to {self.high}. If it is a missing code, say so"
        try:
            scores = parse_numbers(texts, prefer_comma=True)
        except CellError as error:
            raise CellError(error.position, problem) from None
        bad = (scores < self.low) | (scores > self.high)
        if not self.partial_credit:
            bad |= scores % 1 > 0
        if bad.any():
            raise CellError(bad.argmax(), problem)
        return scores


class Nominal(NamedTuple):
    """An item whose cells are kept as they are, and must be among `labels`."""

    labels: tuple[Any, ...]
    values: tuple[float, ...]  # a label itself if all are numbers; else its place in `Scales.texts`

    def parse(self, texts: list[str]) -> np.ndarray:
        """Return the value of each choice in `texts`, NaN where there is none."""
        known = dict(zip(map(as_choice, self.labels), self.values, strict=True))
        values = np.array([known.get(as_choice(text), np.nan) for text in texts])
        for position in np.flatnonzero(np.isnan(values)):
            if texts[position] not in NO_CHOICE:
                problem = f"is none of {name_some(self.labels)}. If it is a missing code, say so"
                raise CellError(position, problem)
        return values

    @property
    def is_text(self) -> bool:
        """Whether the labels are other than numbers."""
        return any(isinstance(label, str) for label in self.labels)


class Rule(NamedTuple):
    """How one item's cells are read. Items with equal rules are read together."""

    kind: Scale | Nominal | Keyed
    missing: tuple[Any, ...]

    def read(self, table: Table, column: Hashable) -> np.ndarray:
        """Return the values of `column`."""
        return table.convert(column, self.kind.parse, self.missing)

    def admits(self, texts: Iterable[Any]) -> bool:
        """Tell whether all of `texts` could be answers to the item."""
        try:
            self.kind.parse(list(map(str, texts)))
        except CellError:
            return False
        return True


ByItem: TypeAlias = Mapping[Any, Any] | pd.Series


class _Option:
    """One value for all items, or a value for some of them."""

    def __init__(self, value: Any) -> None:
        by_item = isinstance(value, Mapping | pd.Series)
        self.named = {label_key(item): own for item, own in value.items()} if by_item else {}
        self.common: Any = None if by_item else value
        if pd.api.types.is_iterator(self.common):
            self.common = list(value)

    def get(self, item: str | None, default: Any = None) -> Any:
        value = self.named.get(item, self.common)  # type: ignore[arg-type]
        return default if value is None else value


class Scales:
    """The options of `read_responses` that say what the cells mean."""

    def __init__(
        self,
        *,
        key: dict[str, dict[Choice, int]] | None,
        choices: Any,
        min_score: Any,
        max_score: Any,
        reverse: Any,
        partial_credit: bool,
        missing: Any,
        also_missing: tuple[str, ...] = (),
    ) -> None:
        self.key, self._partial_credit, self._also_missing = key, partial_credit, also_missing
        self._choices, self._missing = _Option(choices), _Option(missing)
        self._low, self._high = _Option(min_score), _Option(max_score)
        self._reverse = set(map(label_key, as_list(reverse)))
        self._numbered = all(c in range(9) for right in (key or {}).values() for c in right)
        self.has_maximum = max_score is not None
        self.is_raw = key is not None or choices is not None
        self.texts: dict[Any, int] = {}
        self.named = {*(key or ()), *self._choices.named, *self._high.named, *self._reverse}
        self._own = {*self.named, *self._low.named, *self._missing.named}
        if key is None and self._choices.common is not None and self._high.common is not None:
            raise ValueError("give choices or max_score for all the items, not both")
        self.common = self._rule(None)

    def rules(self, table: Table, items: Collection[Any]) -> list[Rule]:
        """Return the rule of each of `items`, which are all that will be read."""
        keys = list(map(label_key, items))
        if unknown := self._reverse.difference(keys):
            table.fail(f"there is no item {name_some(sorted(unknown))} to reverse")
        if self.key is not None and self._high.common is None:
            declared = {*self.key, *self._high.named}
            if lacking := [item for item in keys if item not in declared]:
                hint = zeros_hint(lacking, self.key) or ". Ignore a column that is not an item"
                table.fail(f"the key lacks {name_some(lacking)}{hint}")
        for name, option in (("max_score", self._high), ("choices", self._choices)):
            if option.named and option.named.keys().isdisjoint(keys):
                table.fail(f"{name} names {name_some(option.named)}, not {name_some(items)}")
        rules = [self._rule(key) if key in self._own else self.common for key in keys]
        scaled = self._partial_credit or self._low.common or self._low.named
        if scaled and not any(isinstance(rule.kind, Scale) for rule in rules):
            table.fail("min_score and partial_credit are for scores, and all items are choices")
        return rules

    def labelled(self, values: np.ndarray) -> np.ndarray:
        """Return the choices for which `values` stand, of items whose `Nominal.is_text`."""
        labels = np.array([*self.texts, np.nan], dtype=object)
        return labels[np.nan_to_num(values, nan=-1).astype(np.intp)]

    def _rule(self, item: str | None) -> Rule:
        of = "" if item is None else f" of the item {item!r}"
        kind = self._kind(item, of)
        missing = tuple(as_list(self._missing.get(item, ())))
        if item in self._reverse and not isinstance(kind, Scale):
            raise ValueError(f"the choices{of} have no order to reverse: give it a max_score")
        if not isinstance(kind, Keyed) and kind[:2] != (0, 1):
            numbers = [code for code in missing if str(code).strip() not in NO_CHOICE]
            if both := [code for code in numbers if Rule(kind, ()).admits([code])]:
                raise ValueError(
                    f"{plain(both[0])!r} is both a missing code and a valid answer{of}: give the "
                    "missing codes by item, or narrow the scale"
                )
        return Rule(kind, missing + self._also_missing)

    def _kind(self, item: str | None, of: str) -> Scale | Nominal | Keyed:
        choices = self._choices.get(item)
        if self.key is not None and item in self.key:
            valid = None if choices is None else frozenset(map(as_choice, choices))
            if valid is not None and not valid.issuperset(self.key[item]):
                raise ValueError(f"the key{of} is not one of the choices")
            return Keyed(tuple(self.key[item].items()), valid, self._numbered)
        if choices is not None and self.key is None and item not in self._high.named:
            labels = list(map(plain, choices))
            return Scale() if labels == [0, 1] else self._nominal(labels, of)
        low = check_count(self._low.get(item, 0), f"the min_score{of}", -100, 100)
        high = self._high.get(item)
        if high is None and self.has_maximum and item not in self._low.named:
            low = 0  # an item that the mapping leaves out is right or wrong
        high = check_count(1 if high is None else high, f"the max_score{of}", low + 1, low + 100)
        return Scale(low, high, self._partial_credit, item in self._reverse)

    def _nominal(self, labels: list[Any], of: str) -> Nominal:
        keys = list(map(as_choice, labels))
        if len(labels) < 2 or len(set(keys)) < len(keys):
            raise ValueError(f"the choices{of} must be two or more that differ, not {labels}")
        if any(isinstance(key, str) for key in keys):
            places = [self.texts.setdefault(label, len(self.texts)) for label in labels]
            return Nominal(tuple(labels), tuple(places))
        return Nominal(tuple(keys), tuple(keys))  # type: ignore[arg-type]
