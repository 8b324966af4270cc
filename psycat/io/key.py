"""Scoring raw choices with an answer key."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._util.labels import label_key
from .cells import MISSING_LABELS, TRUTH, CellError, value_key
from .matrix import ITEM_NAMES, as_list
from .table import Source, read_table

KeySource: TypeAlias = Source | Mapping[Any, Any] | pd.Series
_NAMES = {
    "item": ITEM_NAMES,
    "key": ("answer key", "correct answer", "answer", "correct", "solution", "答案", "정답"),
}
_BLANK = MISSING_LABELS | {".", "n/a", "nan", "null"}
_LIST = re.compile(r"[^\W\d](?:(?:\s*[,;/|]\s*| or )[^\W\d])+")  # such as "a,c"
_USUAL_MISSING_CODES = (9, 99, 999, -1, -9, -99)


class Key:
    """The right choices of each item, by `label_key`, and the valid choices if they are known."""

    def __init__(
        self, source: KeySource, choices: Iterable[Any] | None, **layout: str | None
    ) -> None:
        self.right: dict[str, set[float | str]] = {}
        for item, right in _pairs(source, layout):
            for choice in as_list(right):
                if pd.isna(choice) or not str(choice).strip():
                    raise ValueError(f"the key has no right choice for the item {item!r}")
                self.right.setdefault(label_key(item), set()).add(_choice(choice))
        self._choices = None if choices is None else set(map(_choice, choices))
        every = set().union(*self.right.values())
        self._numbered = every <= set(range(9))
        for item, right in self.right.items():
            if self._choices is not None and not right <= self._choices:
                raise ValueError(f"the key of the item {item!r} is not one of the choices")

    def __contains__(self, item: object) -> bool:
        return label_key(item) in self.right

    def score(self, item: Any, texts: list[str]) -> np.ndarray:
        """Return 1 for each right choice in `texts`, 0 for a wrong one and NaN for none."""
        right = self.right[label_key(item)]
        scores = np.full(len(texts), np.nan)
        for position, text in enumerate(texts):
            choice = _choice(text)
            if any(_agree(choice, key) for key in right):
                scores[position] = 1
            elif text not in _BLANK:
                if self._is_foreign(choice, right):
                    problem = "is not a choice that fits the key: declare it missing, or list it"
                    raise CellError(position, f"{problem} among the choices")
                scores[position] = 0
        given = np.flatnonzero(~np.isnan(scores))
        listed = [key for key in right if _LIST.fullmatch(str(key))]
        if listed and len(given) and all(len(texts[position]) == 1 for position in given):
            problem = f"is one choice, and the key is {listed[0]!r}"
            raise CellError(given[0], f"{problem}: give each right choice a row of the key")
        return scores

    def _is_foreign(self, choice: float | str, right: set[float | str]) -> bool:
        """Tell a code for no answer, or a key in another notation, from a wrong choice."""
        if self._choices is not None:
            return choice not in self._choices
        if all(map(_is_letter, right)):
            return not str(choice)[0].isalpha()
        return self._numbered and (choice in _USUAL_MISSING_CODES or isinstance(choice, str))


def _pairs(source: KeySource, layout: Mapping[str, Any]) -> Iterable[tuple[Any, Any]]:
    if isinstance(source, Mapping | pd.Series):
        return source.items()
    try:
        table = read_table(source, _NAMES, what="the key", header=True, **layout)
    except ValueError as error:  # the file may be the responses' own
        raise ValueError(f"in reading the key, {error}") from None
    item, key = table.find("item"), table.find("key")
    if len(table) == 1 and key is None:
        return [(column, table.ids(column)[0]) for column in table.columns if column != item]
    if len(table.columns) == 2 and (item is not None or key is not None):
        item = item or next(column for column in table.columns if column != key)
        key = key or next(column for column in table.columns if column != item)
    else:
        item, key = table.require("item"), table.require("key")
    return zip(table.ids(item), table.ids(key), strict=True)


def _choice(value: Any) -> float | str:
    return value_key(str(value).strip())


def _is_letter(choice: float | str) -> bool:
    return isinstance(choice, str) and len(choice) == 1 and choice.isalpha()


def _agree(choice: Any, key: Any) -> bool:
    """Compare two choices; a spreadsheet writes TRUE where the key may have T or 1."""
    if "true" in (choice, key) or "false" in (choice, key):
        return bool(TRUTH.get(choice, choice) == TRUTH.get(key, key))
    return bool(choice == key)
