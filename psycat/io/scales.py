"""What each item's cells may hold: scores on a scale, raw choices, or choices to be keyed.

Nothing is inferred from the values, since only the user knows whether a 9 is a score.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._util.checks import check_count, check_number, name_some, plain
from .._util.labels import label_key, zeros_hint
from .cells import TRUTH, CellError, parse_booleans, parse_numbers
from .key import NO_CHOICE, Choice, Keyed, as_choice
from .matrix import as_list
from .table import Table

_HINT = (
    ". Declare it as a missing code, give a max_score if it is a score, give a key to score it, "
    "or ignore the column"
)
_CODE_HINT = ". If it is a missing code, say so"
_FRACTION_HINT = ". Ask for partial_credit to keep any score, or for half marks an increment of 0.5"


def _is_between(scores: Any, increment: float) -> Any:
    return np.abs(scores / increment - np.round(scores / increment)) > 1e-9


def check_increment(increment: float | None) -> float:
    """Return what scores go up in, which must divide a whole mark."""
    checked = 1 if increment is None else check_number(increment, "increment", 0.1, 1)
    if _is_between(1, checked):
        raise ValueError(f"increment must divide 1, as 0.5 and 0.25 do, and {checked:g} does not")
    return checked


def scores_between(low: int, high: float, increment: float) -> list[float]:
    """Return every score of a scale, as a file writes it."""
    scores = np.linspace(low, high, round((high - low) / increment) + 1).round(9).tolist()
    return [int(score) if score.is_integer() else score for score in scores]


class Scale(NamedTuple):
    """An item whose cells are scores from `low` to `high`, by `increment`; 0 admits any."""

    low: int = 0
    high: float = 1
    increment: float = 1
    reverse: bool = False

    def parse(self, texts: list[str]) -> np.ndarray:
        """Return the scores in `texts`, NaN where there is none."""
        if self[:3] == (0, 1, 1):
            try:
                scores = parse_booleans(texts, _HINT)
            except CellError as error:
                if not texts[error.position].startswith(("0.", "0,", ".")):
                    raise
                problem = f"is not 0 or 1{_FRACTION_HINT}"
                raise CellError(error.position, problem) from None
        else:
            scores = self._parse_scores(texts)
        return self.low + self.high - scores if self.reverse else scores

    def _parse_scores(self, texts: list[str]) -> np.ndarray:
        words = [TRUTH.get(text.casefold()) if len(text) > 1 else None for text in texts]
        texts = [t if word is None else f"{word:g}" for t, word in zip(texts, words, strict=True)]
        kind = "whole score" if self.increment == 1 else "score"
        by = f" in increments of {self.increment:g}" * (self.increment not in (0, 1))
        problem = f"is not a {kind} from {self.low} to {self.high:g}{by}"
        try:
            scores = parse_numbers(texts, prefer_comma=True)
        except CellError as error:
            raise CellError(error.position, problem + _CODE_HINT) from None
        if (outside := (scores < self.low) | (scores > self.high)).any():
            raise CellError(outside.argmax(), problem + (_HINT if self.high == 1 else _CODE_HINT))
        if self.increment and (between := _is_between(scores, self.increment)).any():
            raise CellError(between.argmax(), problem + _FRACTION_HINT * (self.increment == 1))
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
                problem = f"is none of {name_some(self.labels)}{_CODE_HINT}"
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
    omitted: tuple[Any, ...] = ()

    def read(self, table: Table, column: Hashable) -> np.ndarray:
        """Return the values of `column`."""
        options = self._options_by_code(table, column)
        values = table.convert(
            column,
            lambda texts: self.kind.parse([options.get(t, t) for t in texts]),
            self.missing + self.omitted,
        )
        if not self.omitted:
            return values
        return np.where(table.holds(column, self.omitted, stored=True), self._lowest(), values)

    def _lowest(self) -> float:
        """Return the lowest score. Raw choices have none, and an omission stays missing."""
        if isinstance(self.kind, Nominal):
            return np.nan if self.kind.is_text else self.kind.values[0]
        return self.kind.low if isinstance(self.kind, Scale) else 0

    def _options_by_code(self, table: Table, column: Hashable) -> dict[str, str]:
        """Return the value labels that are options, if the options are declared as text.

        A code with another label, such as "Omitted", stays a number, and so must be declared.
        """
        kind = self.kind
        if isinstance(kind, Scale):
            return {}
        given = kind.labels if isinstance(kind, Nominal) else kind.choices or dict(kind.points)
        options = set(map(as_choice, given))
        if not all(isinstance(option, str) for option in options):
            return {}
        return {
            label_key(code): label
            for code, label in table.value_labels(column).items()
            if as_choice(label) in options or (len(label) == 1 and label.isalpha())
        }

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
        increment: float | None,
        partial_credit: bool,
        missing: Any,
        omitted: Any,
        also_missing: tuple[str, ...] = (),
    ) -> None:
        self.key, self._also_missing = key, also_missing
        self._increment = 0 if partial_credit else check_increment(increment)
        self._choices, self._missing = _Option(choices), _Option(missing)
        self._omitted = tuple(as_list(omitted))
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
        scaled = self._increment != 1 or self._low.common or self._low.named
        if scaled and not any(isinstance(rule.kind, Scale) for rule in rules):
            options = "increment, min_score and partial_credit"
            table.fail(f"{options} are for scores, and all items are choices")
        return rules

    def labelled(self, values: np.ndarray) -> np.ndarray:
        """Return the choices for which `values` stand, of items whose `Nominal.is_text`."""
        labels = np.array([*self.texts, np.nan], dtype=object)
        return labels[np.nan_to_num(values, nan=-1).astype(np.intp)]

    def _rule(self, item: str | None) -> Rule:
        of = "" if item is None else f" of the item {item!r}"
        kind = self._kind(item, of)
        missing = tuple(as_list(self._missing.get(item, ())))
        if both := [code for code in self._omitted if label_key(code) in map(label_key, missing)]:
            raise ValueError(f"{plain(both[0])!r} is listed both as missing and as omitted{of}")
        if item in self._reverse and not isinstance(kind, Scale):
            raise ValueError(f"the choices{of} have no order to reverse: give it a max_score")
        if not isinstance(kind, Keyed) and kind[:2] != (0, 1):
            numbers = [
                code for code in missing + self._omitted if str(code).strip() not in NO_CHOICE
            ]
            if both := [code for code in numbers if Rule(kind, ()).admits([code])]:
                raise ValueError(
                    f"{plain(both[0])!r} is both a missing code and a valid answer{of}: give the "
                    "missing codes by item, or narrow the scale"
                )
        return Rule(kind, missing + self._also_missing, self._omitted)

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
        high = 1 if high is None else high
        if self._increment == 1:
            if isinstance(high, float) and high % 1:
                of += ", without an increment such as 0.5,"
            high = check_count(high, f"the max_score{of}", low + 1, low + 100)
        else:
            high = check_number(high, f"the max_score{of}", low, low + 100, above=True)
            if self._increment and _is_between(high, self._increment):
                raise ValueError(f"the max_score{of}, {high:g}, is no multiple of the increment")
        return Scale(low, high, self._increment, item in self._reverse)

    def _nominal(self, labels: list[Any], of: str) -> Nominal:
        keys = list(map(as_choice, labels))
        if len(labels) < 2 or len(set(keys)) < len(keys):
            raise ValueError(f"the choices{of} must be two or more that differ, not {labels}")
        if any(isinstance(key, str) for key in keys):
            places = [self.texts.setdefault(label, len(self.texts)) for label in labels]
            return Nominal(tuple(labels), tuple(places))
        return Nominal(tuple(keys), tuple(keys))  # type: ignore[arg-type]
