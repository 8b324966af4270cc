"""The Q-matrix: which attributes each item requires."""

import os
from typing import Any

import numpy as np
import pandas as pd

from .._util.checks import name_some, plain
from .._util.labels import check_unique
from .patterns import check_attribute_count


def attribute_names(n_attributes: int) -> pd.Index:
    """Return the names that unnamed attributes get."""
    return pd.Index([f"A{k + 1}" for k in range(n_attributes)], name="attribute")


def check_q(q: Any, *, may_be_wide: bool = False) -> pd.DataFrame:
    """Return `q` as a labelled table of zeros and ones, in which every item needs an attribute.

    Parameters
    ----------
    q : DataFrame or array_like
        Items x attributes. In an array, items are labelled 0, 1, ... and attributes A1, A2, ...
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

    ones = q.isin([1]).to_numpy(bool)
    bad = ~(ones | q.isin([0]).to_numpy(bool))
    if bad.any():
        row, column = np.argwhere(bad)[0]
        raise ValueError(
            f"the Q-matrix has {plain(q.iat[row, column])!r} for item {plain(q.index[row])!r} and "
            f"attribute {plain(q.columns[column])!r}; it may hold only 0 and 1"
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
    return pd.DataFrame(ones.astype(np.int8), q.index.rename("item"), q.columns.rename("attribute"))
