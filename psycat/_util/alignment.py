"""Lining up users' item parameters with the items."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .checks import plain
from .labels import align, label_keys, locate


def by_item(values: Any, items: pd.Index, name: str) -> np.ndarray:
    """Return one value for each item, from one for all, a sequence, or a Series or mapping."""
    if isinstance(values, Mapping):
        values = pd.Series(values)
    if isinstance(values, pd.Series):
        return np.asarray(values.to_numpy()[item_order(values.index, items, name)])
    if np.shape(values) not in ((), (len(items),)):
        raise ValueError(
            f"{name} must be one value or one for each of the {len(items)} items, but has shape "
            f"{np.shape(values)}"
        )
    return np.broadcast_to(values, len(items))


def item_order(labels: pd.Index, items: pd.Index, name: str) -> np.ndarray:
    """Return the positions that put `labels` in the order of `items`.

    Labels are matched by name when both sides have them; pandas' default 0, 1, 2, ... is no label.
    """
    if labels.equals(items) or (len(labels) == len(items) and unlabelled(labels, items)):
        return np.arange(len(items))
    return align(labels, items, "item", name)


def item_rows(table: pd.DataFrame, items: pd.Index, name: str) -> pd.DataFrame:
    """Return the rows of `items`, in their order, from a table that may hold others.

    The labels are its index or, failing that, a column that lists the items.
    """
    if table.index.name is None and not table.index.equals(items):
        # pandas reads 007 as 7: such a column is found too, so that the mismatch is reported.
        wanted = label_keys(items).str.lstrip("0")
        for place, (column, values) in enumerate(table.items()):
            plausible = place == 0 or "item" in str(column).lower()
            if plausible and wanted.isin(label_keys(values).str.lstrip("0")).mean() > 0.5:
                table = table.set_index(column)
                break
    known = locate(table.index, items) >= 0
    if known.any() and not isinstance(table.index, pd.RangeIndex):
        table = table[known]
    return table.iloc[item_order(table.index, items, name)].set_axis(items)


def unlabelled(first: pd.Index, second: pd.Index) -> bool:
    """Return whether one side has default labels and none of the other's matches them."""
    return any(
        one.equals(pd.RangeIndex(len(one))) and (locate(other, one) < 0).all()
        for one, other in ((first, second), (second, first))
    )


def numbers_by_item(
    values: Any, items: pd.Index, name: str, low: float = -np.inf, high: float = np.inf
) -> np.ndarray:
    """Return one finite number from `low` to `high` for each item."""
    if values is None:
        raise ValueError(f"{name} is needed")
    given = by_item(values, items, name)
    numbers = np.array(pd.to_numeric(given, errors="coerce"), float)
    bad = ~(np.isfinite(numbers) & (numbers >= low) & (numbers <= high))
    if bad.any():
        span = f"a number in [{low:g}, {high:g}]" if np.isfinite(low) else "a finite number"
        raise ValueError(
            f"{name} of item {plain(items[bad.argmax()])!r} is {plain(given[bad.argmax()])!r}; "
            f"it must be {span}"
        )
    return numbers


def numbers_by_attribute(values: Any, q: pd.DataFrame, name: str) -> np.ndarray:
    """Return items x attributes numbers, finite wherever `q` requires the attribute."""
    if isinstance(values, pd.DataFrame):
        values = values.iloc[item_order(values.index, q.index, name)]
        if not unlabelled(values.columns, q.columns):
            values = values.iloc[:, align(values.columns, q.columns, "attribute", name)]
    if np.shape(values) not in ((), q.shape):
        raise ValueError(
            f"{name} must be one number or items x attributes {q.shape}, not {np.shape(values)}"
        )
    given = np.broadcast_to(values, q.shape)
    numbers = np.array(pd.to_numeric(given.ravel(), errors="coerce"), float).reshape(q.shape)
    bad = ~np.isfinite(numbers) & (q.to_numpy() == 1)
    if bad.any():
        row, column = np.argwhere(bad)[0]
        raise ValueError(
            f"{name} of item {plain(q.index[row])!r} for attribute {plain(q.columns[column])!r} "
            f"is {plain(given[row, column])!r}; it must be a finite number"
        )
    return numbers
