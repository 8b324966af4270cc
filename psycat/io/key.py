"""Reading an answer key, and scoring raw choices with it."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._util.checks import check_count
from .._util.labels import label_key
from . import names
from .cells import MISSING_LABELS, TRUTH, CellError, value_key
from .matrix import as_list
from .table import Source, read_table

KeySource: TypeAlias = Source | Mapping[Any, Any] | pd.Series
Choice: TypeAlias = float | str
NO_CHOICE = MISSING_LABELS | {".", "n/a", "nan", "null"}  # "None" may be an option
_NAMES = {
    "item": names.ITEM,
    "key": ("answer key", "correct answer", "answer", "correct", "solution", "答案", "정답"),
}
_LIST = re.compile(r"[^\W\d](?:(?:\s*[,;/|]\s*| or )[^\W\d])+")  # such as "a,c"
_USUAL_MISSING_CODES = (9, 99, 999, -1, -9, -99)


class Keyed(NamedTuple):
    """An item whose choices are scored by a key."""

    points: tuple[tuple[Choice, int], ...]
    choices: frozenset[Choice] | None  # every valid one, if they are known
    numbered: bool  # whether all the test's options are small numbers

    def parse(self, texts: list[str]) -> np.ndarray:
        """Return the points of each choice in `texts`: 0 for a wrong one, and NaN for none."""
        scores = np.full(len(texts), np.nan)
        for position, text in enumerate(texts):
            choice = as_choice(text)
            if earned := [points for key, points in self.points if _agree(choice, key)]:
                scores[position] = earned[0]
            elif text not in NO_CHOICE:
                if self._is_foreign(choice):
                    problem = "is not a choice that fits the key: declare it missing, or list it"
                    raise CellError(position, f"{problem} among the choices")
                scores[position] = 0
        given = np.flatnonzero(~np.isnan(scores))
        listed = [key for key, _ in self.points if _LIST.fullmatch(str(key))]
        if listed and len(given) and all(len(texts[position]) == 1 for position in given):
            problem = f"is one choice, and the key is {listed[0]!r}"
            raise CellError(given[0], f"{problem}: give each right choice a row of the key")
        return scores

    def _is_foreign(self, choice: Choice) -> bool:
        """Tell a code for no answer, or a key in another notation, from a wrong choice."""
        if self.choices is not None:
            return choice not in self.choices
        if all(_is_letter(key) for key, _ in self.points):
            return not str(choice)[0].isalpha()
        if self.numbered and isinstance(choice, str):
            return True
        coded = self.numbered or any(points != 1 for _, points in self.points)
        return coded and choice in _USUAL_MISSING_CODES


def read_key(source: KeySource, **layout: str | None) -> dict[str, dict[Choice, int]]:
    """Return the points that each right choice earns, by the `label_key` of its item."""
    key: dict[str, dict[Choice, int]] = {}
    for item, right in _pairs(source, layout):
        earned = right if isinstance(right, Mapping) else dict.fromkeys(as_list(right), 1)
        for choice, points in earned.items():
            if pd.isna(choice) or not str(choice).strip():
                raise ValueError(f"the key has no right choice for the item {item!r}")
            points = check_count(points, f"the points for {choice!r} in the item {item!r}", 0)
            key.setdefault(label_key(item), {})[as_choice(choice)] = points
    return key


def as_choice(value: object) -> Choice:
    """Return what a choice is compared by."""
    return value_key(str(value).strip())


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
    pairs = zip(table.ids(item), table.ids(key, allow_missing=True), strict=True)
    return [pair for pair in pairs if pair[1] is not None]  # a table of all items lists open ones


def _is_letter(choice: Choice) -> bool:
    return isinstance(choice, str) and len(choice) == 1 and choice.isalpha()


def _agree(choice: Any, key: Any) -> bool:
    """Compare two choices; a spreadsheet writes TRUE where the key may have T or 1."""
    if "true" in (choice, key) or "false" in (choice, key):
        return bool(TRUTH.get(choice, choice) == TRUTH.get(key, key))
    return bool(choice == key)
