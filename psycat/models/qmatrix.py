"""The Q-matrix: which attributes each item requires."""

import os

import numpy as np
import pandas as pd

from .._util.checks import name_some, plain
from .._util.labels import check_unique, label_keys
from .._util.types import Matrix
from .item_model import MAX_CATEGORIES
from .patterns import Levels, check_attribute_count, check_levels


def attribute_names(n_attributes: int) -> pd.Index:
    """Return the names that unnamed attributes get."""
    return pd.Index([f"A{k + 1}" for k in range(n_attributes)], name="attribute")


def by_step(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return a table by (item, step), as index or as columns, with each item's steps in order."""
    columns = {str(column).strip().lower(): column for column in table.columns}
    if "step" in columns and table.index.nlevels == 1:
        table = table.set_index([columns.get("item", table.index), columns["step"]])
    if table.index.nlevels != 2:
        raise ValueError(f"{name} must have a row for each (item, step), with steps from 1")
    items, steps = (table.index.get_level_values(level) for level in range(2))
    numbers = pd.to_numeric(steps, errors="coerce").to_numpy(float)
    order = np.lexsort([numbers, label_keys(items).factorize()[0]])
    table = table.iloc[order]
    firsts = step_starts(table.index, name)[1]
    numbers = np.arange(len(table)) - np.repeat(firsts[:-1], np.diff(firsts)) + 1
    return table.set_axis(
        pd.MultiIndex.from_arrays([items[order], numbers], names=["item", "step"])
    )


def step_starts(labels: pd.Index, name: str = "the Q-matrix") -> tuple[pd.Index, np.ndarray]:
    """Return the items of rows labelled by item or (item, step), and where their rows start."""
    if labels.nlevels == 1:
        return labels, np.arange(len(labels) + 1)
    items, steps = labels.get_level_values(0), labels.get_level_values(-1)
    keys = label_keys(items)
    firsts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]]))
    wanted = np.arange(len(labels)) - np.repeat(firsts[:-1], np.diff(firsts)) + 1
    faulty = (pd.to_numeric(steps, errors="coerce") != wanted) | (wanted >= MAX_CATEGORIES)
    faulty[firsts[:-1]] |= keys[firsts[:-1]].duplicated()
    if faulty.any():
        item = items[faulty.argmax()]
        raise ValueError(
            f"{name} gives item {plain(item)!r} the steps {name_some(steps[items == item])}; they "
            f"must be 1, 2, 3, ... in adjacent rows, and at most {MAX_CATEGORIES - 1}"
        )
    return items[firsts[:-1]].rename("item"), firsts


def check_q(q: Matrix, *, levels: Levels = None, may_be_wide: bool = False) -> pd.DataFrame:
    """Return `q` as a labelled table of levels, in which every row needs an attribute.

    Parameters
    ----------
    q : DataFrame or array_like
        Items x attributes, or with an index of (item, step). In an array, items are labelled
        0, 1, ... and attributes A1, A2, ...
    levels : int or one for each attribute, optional
        The number of levels, 0 included. By default there are two.
    may_be_wide : bool
        Accept many more attributes than items, which usually means a transposed table.

    Returns
    -------
    pandas.DataFrame
        An ``int8`` copy.
    """
    if isinstance(q, str | os.PathLike):
        raise ValueError(f"the Q-matrix must be a table: read the file with read_q({str(q)!r})")
    if np.ndim(q) != 2 or 0 in np.shape(q):
        raise ValueError(f"the Q-matrix must be items x attributes, but has shape {np.shape(q)}")
    n_items, n_attributes = np.shape(q)
    check_attribute_count(n_attributes)
    if not isinstance(q, pd.DataFrame):
        q = pd.DataFrame(np.asarray(q), columns=attribute_names(n_attributes))
    check_unique(q.index, "in the Q-matrix, this item")
    check_unique(q.columns, "in the Q-matrix, this attribute")

    step_starts(q.index)

    n_levels, values = check_levels(levels, q.columns), np.full(q.shape, -1, np.int8)
    given = q.to_numpy()
    for level in range(n_levels.max()):
        equal = given == level if given.dtype.kind in "biuf" else q.isin([level]).to_numpy(bool)
        values[equal & (level < n_levels)] = level
    ones = values > 0
    if values.min() < 0:
        row, column = np.argwhere(values < 0)[0]
        value = plain(q.iat[row, column])
        valid = "0 and 1" if n_levels[column] == 2 else f"0 to {n_levels[column] - 1}"
        hint = ". For attributes with more levels, pass levels=..." * (value in range(2, 10))
        raise ValueError(
            f"the Q-matrix has {value!r} for item {plain(q.index[row])!r} and "
            f"attribute {plain(q.columns[column])!r}; it may hold only {valid}{hint}"
        )
    if not ones.any(axis=1).all():
        raise ValueError(
            f"the Q-matrix row of item {name_some(q.index[~ones.any(axis=1)])} is all zero: "
            "every item must require an attribute"
        )
    if not may_be_wide and n_attributes > max(10, 2 * n_items) and ones.any(axis=0).all():
        raise ValueError(
            f"the Q-matrix has K={n_attributes} attributes for only {n_items} items, and above 10 "
            "the limit is two an item. It has one row an item: is it transposed?"
        )
    rows = q.index.set_names(["item", "step"][: q.index.nlevels])
    return pd.DataFrame(values, rows, q.columns.rename("attribute"))
