"""What response tables and Q-matrices share: labelled rows of 0 and 1, in wide or long form."""

import re
import warnings
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._util.checks import name_some, plain
from .cells import MISSING, TRUTH, is_number, name_key, value_key
from .table import Table

ITEM_NAMES = (
    *("item id", "item name", "item code", "item no", "item number", "items", "question"),
    *("question id", "problem", "problem id", "题目", "题号", "试题", "项目", "문항", "문항번호"),
)
# What pandas and R call a column of row names that they wrote without a name and read again.
ROW_NAMES = ("Unnamed: 0", "row names", "index", "X")
MAX_CELLS = 500_000_000


def as_list(values: Any) -> list[Any]:
    """Return one value, or several, as a list."""
    return list(values) if pd.api.types.is_list_like(values) else [values]


def find_named(table: Table, role: str, among: Sequence[Any]) -> Any:
    """Return the column of labels, of those in `among`, that has a usual name of `role`."""
    named = (column for column in table.find_all(role) if column in among)
    return next((column for column in named if not _repeats_answers(table, column)), None)


def find_labels(table: Table, role: str, among: Sequence[Any], remarks: Collection[str]) -> Any:
    """Return the column in `among` that labels the rows, or None; `remarks` name others."""
    if (column := find_named(table, role, among)) is not None:
        return column
    if table.from_file and table.has_header and isinstance(table.columns[0], int):
        return table.columns[0] if table.columns[0] in among else None
    for column in [*among[:1], *among[-1:]]:
        _, texts = table.distinct(column)
        if name_key(column) in map(name_key, remarks) or (
            column != among[0] and all(map(is_number, texts))
        ):
            continue
        if len(texts) == len(table) and not _in_series(column, table.columns):
            # A few short numbers are more likely to be miscoded answers.
            others = [text for text in texts if not is_answer(text)]
            if len(others) >= 5 or (len(others) == len(texts) and _has_long(others)):
                return column
    return None


def row_labels(table: Table, column: Hashable | None, name: str) -> pd.Index:
    """Return the labels in `column`; without one, a DataFrame's own index or 0, 1, 2, ..."""
    if column is not None:
        return table.codes(column, unique=True)[1].rename(name)
    return pd.RangeIndex(len(table), name=name) if table.from_file else table.lines.rename(name)


def column_labels(table: Table, columns: Sequence[Any], name: str) -> pd.Index:
    """Return the names of `columns`, or 0, 1, 2, ... for a file without a header."""
    if not columns:
        table.fail(f"there is no {name} column, only {name_some(table.columns)}")
    if not table.has_header:
        return pd.RangeIndex(len(columns), name=name)
    for column in columns:
        if table.from_file and isinstance(column, int):
            table.fail(f"column {column + 1} holds values but has no name")
    return pd.Index(columns, name=name)


def drop_remarks(
    table: Table, columns: Sequence[Any], among: Sequence[Any], usual: Collection[str]
) -> list[Any]:
    """Return `columns` without those that describe a row: free text, or one of the `usual` names.

    Only those in `among` can go, and not if they hold just 0 and 1 or are one of a series.
    """
    keys = set(map(name_key, usual))

    def is_remark(column: Any) -> bool:
        texts = [text for text in table.distinct(column)[1] if text not in MISSING]
        if name_key(column) in keys:
            return not all(map(is_answer, texts))
        return _has_long(texts) and not any(is_answer(t) or is_number(t) for t in texts)

    if (
        table.from_file
        and table.has_header
        and table.columns[0] in columns[:1]
        and _numbers_rows(table)
    ):
        columns = columns[1:]
    suspects = filter(is_remark, among if table.has_header else ())
    dropped = {column for column in suspects if not _in_series(column, columns)}
    kept = [column for column in columns if column not in dropped]
    if not kept:
        return list(columns)  # reading them gives the better message
    if remarks := [column for column in columns if column in dropped]:
        message = f"{table.source}: left out {name_some(remarks)}, as not being columns of 0 and 1"
        warnings.warn(message, stacklevel=4)
    return kept


def stack(table: Table, columns: Sequence[Any], read: Callable[[Any], np.ndarray]) -> np.ndarray:
    """Return the rows x columns array of what `read` makes of each column."""
    values = np.empty((len(columns), len(table)))
    for position, column in enumerate(columns):
        values[position] = read(column)
    return values.T


def spread(table: Table, rows: Any, columns: Any, values: np.ndarray) -> pd.DataFrame:
    """Turn a long table into a wide one, with labels in the order in which they first appear."""
    table.check_spelling(rows)
    table.check_spelling(columns)
    (row, index), (column, names) = table.codes(rows), table.codes(columns)
    if len(index) * len(names) > MAX_CELLS:
        table.fail(
            f"{len(index):,} values of {rows!r} by {len(names):,} of {columns!r} make more than "
            f"{MAX_CELLS:,} cells"
        )
    given = np.flatnonzero(~np.isnan(values))
    wide = np.full((len(index), len(names)), np.nan)
    wide[row[given], column[given]] = values[given]
    clashes = given[wide[row[given], column[given]] != values[given]]
    if len(clashes):
        at = clashes[0]
        same_cell = (row == row[at]) & (column == column[at])
        other = given[(same_cell & (values != values[at]))[given]][0]
        first, second = sorted((at, other))
        raise ValueError(
            f"{table.where(second)}: {plain(index[row[at]])!r} and {plain(names[column[at]])!r} "
            f"have another value on {table.place(first)}; keep one of the two"
        )
    return pd.DataFrame(wide, index=index, columns=names, copy=False)


def is_answer(text: str) -> bool:
    """Tell whether `text` is 0, 1, a word for one of them, or missing; ``01`` is a label."""
    key = value_key(text)
    return text in MISSING or key in TRUTH or (key in (0, 1) and not re.match(r"0\d", text))


def _repeats_answers(table: Table, column: Any) -> bool:
    """Tell an item or attribute that happens to be called ``X`` or ``subject`` from labels."""
    texts = table.distinct(column)[1]
    repeats = len(texts) < len(table) or name_key(column) == "x"
    given = [text for text in texts if text not in MISSING]
    return repeats and bool(given) and all(map(is_answer, given))


def _numbers_rows(table: Table) -> bool:
    """Tell whether the first column is the unnamed one in which R and pandas number the rows."""
    first = table.columns[0]
    return isinstance(first, int) and len(table.distinct(first)[1]) == len(table)


def _has_long(texts: Iterable[str]) -> bool:
    """Tell whether some text is more than an option's letter or a code such as 9 or -99."""
    return any(len(text) > 1 and not re.fullmatch(r"-?[1-9]\d?|999", text) for text in texts)


def _in_series(column: Any, columns: Sequence[Any]) -> bool:
    """Tell whether `column` is one of a numbered series, such as E1, E2, E3."""
    if not isinstance(column, str) or not re.search(r"\d", column):
        return False
    series = re.compile(r"\d+".join(map(re.escape, re.split(r"\d+", column))))
    return any(other != column and series.fullmatch(str(other)) for other in columns)
