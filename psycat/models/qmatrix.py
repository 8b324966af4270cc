"""The Q-matrix: which attributes each item requires."""

import functools
import os

import numpy as np
import pandas as pd

from .._util.checks import name_some, plain
from .._util.labels import check_unique, label_key
from .._util.types import Matrix
from .item_model import MAX_CATEGORIES
from .patterns import Levels, check_attribute_count, check_levels


def attribute_names(n_attributes: int) -> pd.Index:
    """Return the names that unnamed attributes get."""
    return _attribute_names(n_attributes).view()  # a view, since its name can be changed


@functools.cache
def _attribute_names(n_attributes: int) -> pd.Index:
    return pd.Index([f"A{k + 1}" for k in range(n_attributes)], name="attribute")


def by_step(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Return a table by (item, step), as index or as columns, with each item's steps in order."""
    columns = {str(column).strip().lower(): column for column in table.columns}
    if "step" in columns and table.index.nlevels == 1:
        labels = [columns[key] for key in ("item", "step") if key in columns]
        items = pd.Index(table[labels[0]]) if "item" in columns else table.index
        steps = table[labels[-1]].to_numpy()
        table = table.take([k for k, own in enumerate(table.columns) if own not in labels], axis=1)
    elif table.index.nlevels == 2:
        items, steps = table.index.get_level_values(0), table.index.get_level_values(1).to_numpy()
    else:
        raise ValueError(f"{name} must have a row for each (item, step), with steps from 1")
    codes = _number_items(items)
    order = np.lexsort([_as_numbers(steps), codes])
    if (np.diff(order) < 0).any():
        table, items, codes, steps = table.take(order), items[order], codes[order], steps[order]
    starts, places = _check_steps(items, codes, steps, name)
    levels = [items[starts[:-1]], np.arange(places.max(initial=0) + 1) + 1]
    index = pd.MultiIndex(levels, [codes, places], names=["item", "step"], verify_integrity=False)
    return table.set_axis(index)


def step_starts(labels: pd.Index, name: str = "the Q-matrix") -> tuple[pd.Index, np.ndarray]:
    """Return the items of rows labelled by item or (item, step), and where their rows start."""
    if labels.nlevels == 1:
        return labels, np.arange(len(labels) + 1)
    items, steps = labels.get_level_values(0), labels.get_level_values(-1).to_numpy()
    starts = _check_steps(items, _number_items(items), steps, name)[0]
    return items[starts[:-1]].rename("item"), starts


def _number_items(items: pd.Index) -> np.ndarray:
    """Return for each row the number of its item, counted in the order of their first rows."""
    return pd.factorize(np.array([label_key(item) for item in items.tolist()], object))[0]


def _as_numbers(steps: np.ndarray) -> np.ndarray:
    return np.asarray(pd.to_numeric(steps, errors="coerce"), float)


def _check_steps(
    items: pd.Index, codes: np.ndarray, steps: np.ndarray, name: str
) -> tuple[np.ndarray, np.ndarray]:
    """Return where each item's rows start, and each row's place among them, from 0."""
    starts = np.flatnonzero(np.concatenate([[True], codes[1:] != codes[:-1], [True]]))
    runs = np.arange(len(starts) - 1).repeat(np.diff(starts))[: len(codes)]
    places = np.arange(len(codes)) - starts[runs]
    faulty = (_as_numbers(steps) != places + 1) | (places + 1 >= MAX_CATEGORIES) | (codes != runs)
    if faulty.any():
        row = faulty.argmax()
        raise ValueError(
            f"{name} gives item {plain(items[row])!r} the steps "
            f"{name_some(steps[codes == codes[row]])}; they must be 1, 2, 3, ... in adjacent rows, "
            f"and at most {MAX_CATEGORIES - 1}"
        )
    return starts, places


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
    if q.index.nlevels == 1:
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
    return pd.DataFrame(values, rows, q.columns.rename("attribute"), copy=False)
