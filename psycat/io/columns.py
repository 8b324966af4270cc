"""The cells of a table as one array for each column, and their distinct values."""

import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._util.labels import label_key

#: Text, UTF-8 in a fixed number of bytes, or a DataFrame's values.
Column: TypeAlias = Any
_LISTS = {list, tuple, set, np.ndarray}


class Codebook(NamedTuple):
    """What a statistical program's file says of a column, by its name, beside the values.

    `labels` gives the label of each code that has one. `stored` gives all the file's rows of the
    column, with the codes that are declared missing.
    """

    labels: Callable[[Any], Mapping[Any, str] | None]
    stored: Callable[[Any], pd.Series]


class Cells(NamedTuple):
    """What a file holds. `names` is None if it has no header."""

    names: Sequence[Any] | None
    columns: list[Column]
    lines: pd.Index
    separator: str = ""
    unit: str = "line"
    codebook: Codebook | None = None


def from_rows(names: list[str] | None, rows: Sequence[Sequence[str]], first_line: int) -> Cells:
    """Return the cells of rows of one length."""
    columns = [np.array(column, dtype=object) for column in zip(*rows, strict=True)]
    return Cells(names, columns, pd.RangeIndex(first_line, first_line + len(rows)))


def as_text(value: Any) -> str:
    """Return a value as a file would show it; a number too large to be exact keeps its exponent."""
    if type(value) is str:
        return value
    limit = 2.0**24 if isinstance(value, np.float32) else 1e15
    if isinstance(value, float | np.floating) and abs(float(value)) >= limit:
        return f"{value:.16E}"
    return value.decode() if isinstance(value, bytes) else label_key(value)


def factorize(column: Column) -> tuple[np.ndarray, Any]:
    """Return each cell's code, -1 if missing, and the distinct values in order of appearance."""
    if column.dtype.kind == "S":
        return _factorize_bytes(np.asarray(column))
    if type(column) is pd.arrays.NumpyExtensionArray:  # which pandas 2 warns of here
        column = np.asarray(column)
    try:
        codes, values = pd.factorize(column)
        if column.dtype != object or tuple not in set(map(type, values)):
            return codes, values
    except TypeError:
        pass
    joined = ["~~".join(map(label_key, c)) if type(c) in _LISTS else c for c in column]
    return pd.factorize(np.array(joined, dtype=object))


def _factorize_bytes(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compare the bytes as whole numbers, which spares a Python string for each cell."""
    words = column.view(f"u{min(column.itemsize, 8)}").reshape(len(column), -1)
    if words.shape[1] == 1 and (highest := int(words.max())) < 128:
        # Cells of one sign, as answers are, can be translated without a hash table.
        signs = words.astype(np.uint8).tobytes()
        found = bytes(sorted((s for s in range(highest + 1) if s in signs), key=signs.find))
        codes = np.frombuffer(
            signs.translate(bytes.maketrans(found, bytes(range(len(found))))), "i1"
        )
        values = np.array(list(found), words.dtype)
    elif len(words) > 1000 and (words[1:1000] == words[:999]).all(axis=1).mean() > 0.8:
        # Sorted ids come in runs, and only the first cell of each need be looked up.
        changes = functools.reduce(np.logical_or, (word[1:] != word[:-1] for word in words.T))
        starts = np.append(0, np.flatnonzero(changes) + 1)
        codes, values = _factorize_words(words[starts])
        codes = codes.repeat(np.diff(starts, append=len(words)))
    else:
        codes, values = _factorize_words(words)
    return codes, values.view(column.dtype).ravel()


def _factorize_words(words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    codes, values = pd.factorize(words[:, 0], size_hint=1024)
    values = values[:, None]
    for word in words.T[1:]:
        more, own = pd.factorize(word, size_hint=1024)
        codes, pairs = pd.factorize(codes * len(own) + more, size_hint=1024)
        values = np.column_stack([values[pairs // len(own)], own[pairs % len(own)]])
    return codes, values


def with_labels(column: Column, labels: Mapping[Any, str]) -> pd.Categorical | None:
    """Return the `labels` of a column's codes, or None if none of those that occur has one."""
    cells = pd.Series(column)
    places, codes = pd.factorize(cells.mask(cells.eq("")), sort=True)  # blank text is missing
    if labels.keys().isdisjoint(codes):
        return None
    names = pd.Series([labels.get(code, "").strip() or as_text(code) for code in codes])
    apart = names + [f" ({as_text(code)})" for code in codes]
    return pd.Categorical.from_codes(places, names.mask(names.duplicated(keep=False), apart))


def iso_seconds(column: Column) -> np.ndarray | None:
    """Return the seconds since 1970 of bytes that are all like ``2024-01-31 14:05``, else None."""
    if column.dtype.kind != "S" or column.itemsize < 16:
        return None
    if (column.view(np.uint8).reshape(len(column), -1)[:, [4, 7]] != ord("-")).any():
        return None
    try:
        with warnings.catch_warnings(action="error"):  # about time zones
            return column.astype("datetime64[us]").view(np.int64) / 1e6
    except (ValueError, Warning):
        return None


def is_blank(column: Column) -> np.ndarray:
    """Tell for each cell whether it is empty."""
    if column.dtype.kind == "S":
        return np.asarray(column.view(np.uint8)[:: column.itemsize] == 0)
    if column.dtype != object:
        return np.asarray(pd.isna(column))
    return np.array([type(cell) is str and not cell.strip() for cell in column], dtype=bool)
