"""How users write each item's scores."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd

from .._util.checks import name_some, plain
from .._util.labels import label_key, locate
from .._util.types import Label
from .item_model import MAX_CATEGORIES

#: The labels of the scores 0, 1, ...: one list for all items, or a list for each of some.
Categories: TypeAlias = Sequence[Label] | Mapping[Any, Sequence[Label]] | pd.Series | None


class Coding(NamedTuple):
    """The answers that each item takes.

    Attributes
    ----------
    n_categories : numpy.ndarray
        The number of each item's scores.
    labels : mapping
        By position, for the items whose scores are not written 0, 1, ...: how they are, in order.
    ignored : numpy.ndarray or None
        Whether each item's answers, once checked, count as not given.
    """

    n_categories: np.ndarray
    labels: Mapping[int, tuple[Label, ...]] = {}
    ignored: np.ndarray | None = None

    @classmethod
    def up_to(cls, highest: int, n_items: int) -> Self:
        """Return the coding of items that are all scored from 0 to `highest`."""
        return cls(np.full(n_items, highest + 1))

    def categories(self, position: int) -> tuple[Label, ...]:
        """Return how each score of an item is written."""
        return self.labels.get(position) or tuple(range(self.n_categories[position]))

    def marks(self, position: int) -> tuple[Any, ...]:
        """Return what each score is worth: itself, unless it is written as marks rising from 0."""
        labels: tuple[Any, ...] = self.categories(position)
        numeric = not any(isinstance(label, str) for label in labels)
        as_written = numeric and labels[0] == 0 and list(labels) == sorted(labels)
        return labels if as_written else tuple(range(len(labels)))

    def score(self, position: int, answer: Any) -> int | None:
        """Return the score that `answer` stands for, or None if it is no answer to the item."""
        keys = list(map(category_key, self.categories(position)))
        return keys.index(key) if (key := category_key(answer)) in keys else None

    def describe(self, position: int) -> str:
        """Return what an item's answers must be, for a message."""
        if position in self.labels:
            return f"one of {name_some(self.labels[position], MAX_CATEGORIES)}"
        highest = self.n_categories[position] - 1
        return "0 (wrong) or 1 (right)" if highest == 1 else f"a score from 0 to {highest}"


def category_key(answer: Any) -> str:
    """Return the text by which an answer is matched: 1, 1.0, True and "1" are alike."""
    text = label_key(int(answer) if isinstance(answer, bool | np.bool_) else answer).strip()
    return text.removesuffix(".0").casefold()


def check_categories(categories: Categories, items: pd.Index) -> dict[int, tuple[Label, ...]]:
    """Return the labels of the scores of each item that `categories` names, by its position."""
    if categories is None:
        return {}
    if isinstance(categories, Mapping | pd.Series):
        given = dict(categories.items())
        positions = locate(given, items)
        if (positions < 0).any():
            unknown = [item for item, place in zip(given, positions, strict=True) if place < 0]
            raise ValueError(f"categories names the unknown item {name_some(unknown)}")
        return {int(p): _check_labels(given[i], i) for i, p in zip(given, positions, strict=True)}
    return dict.fromkeys(range(len(items)), _check_labels(categories, items[0]))


def _check_labels(labels: Any, item: Label) -> tuple[Label, ...]:
    checked = tuple(map(plain, labels)) if pd.api.types.is_list_like(labels) else ()
    storable = all(isinstance(label, str | int | float) and label == label for label in checked)
    distinct = len(set(map(category_key, checked))) == len(checked)
    if not (storable and distinct and 2 <= len(checked) <= MAX_CATEGORIES):
        raise ValueError(
            f"the categories of item {plain(item)!r} must be 2 to {MAX_CATEGORIES} different "
            f"numbers or texts, from the lowest score to the highest, not {labels!r}"
        )
    return checked
