"""Matching the labels of items, examinees and attributes.

An id read from a file matches the same id given as a number: 34, 34.0 and "34" are one label,
and "007" is another than 7.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from .checks import name_some


def label_key(label: Any) -> str:
    """Return the text by which `label` is matched."""
    if type(label) is str:
        return label
    if isinstance(label, float | np.floating) and float(label).is_integer():
        return str(int(label))
    return str(label)


def label_keys(labels: Iterable[Any]) -> pd.Index:
    """Return the key of each label."""
    if isinstance(labels, pd.Index) and labels.dtype in (np.int64, np.int32):
        return pd.Index(list(map(str, labels.tolist())), dtype=object)
    values = labels.tolist() if isinstance(labels, pd.Index | pd.Series | np.ndarray) else labels
    return pd.Index([label_key(label) for label in values], dtype=object)


def check_unique(labels: pd.Index, what: str) -> None:
    """Refuse labels that match each other."""
    as_they_are = labels.dtype.kind in "iu" or labels.inferred_type == "string"
    keys = labels if as_they_are else label_keys(labels)  # an Index remembers that it is unique
    if keys.has_duplicates:
        repeated = labels[keys.duplicated()].unique()
        raise ValueError(f"{what} appears more than once: {name_some(repeated)}")


def locate(labels: Iterable[Any], among: Iterable[Any]) -> np.ndarray:
    """Return the position of each label in `among` (whose labels are unique), or -1."""
    return np.asarray(label_keys(among).get_indexer(label_keys(labels)))


def align(labels: pd.Index, target: pd.Index, what: str, where: str) -> np.ndarray:
    """Return the positions in `labels` that put them in the order of `target`.

    Both must hold the same labels: those found on one side only are named in the error, in
    which `what` is the kind of label and `where` is the source of `labels`.
    """
    check_unique(labels, f"in {where}, this {what}")
    positions = locate(target, labels)
    faults = []
    if (positions < 0).any():
        faults.append(f"lacks the {what} {name_some(target[positions < 0])}")
    if len(labels) > (positions >= 0).sum():
        faults.append(f"has the unknown {what} {name_some(labels[locate(labels, target) < 0])}")
    if faults:
        raise ValueError(f"{where} {' and '.join(faults)}{zeros_hint(labels, target)}")
    return positions


def zeros_hint(first: Iterable[Any], second: Iterable[Any]) -> str:
    """Return the end of a message about labels that differ by their leading zeros, if any do."""
    one, other = set(label_keys(first)), set(label_keys(second))
    if {key.lstrip("0") for key in one - other}.isdisjoint(key.lstrip("0") for key in other - one):
        return ""
    return ". One side has lost its leading zeros: keep the ids as text"
