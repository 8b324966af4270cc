"""What response tables and Q-matrices share: labelled rows of scores, in wide or long form."""

import math
import re
import warnings
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._util.checks import name_some, plain
from . import names
from .cells import MISSING, TRUTH, is_number, name_key, value_key
from .table import Table

MAX_CELLS = 500_000_000
_BLOCK = 1 << 15  # rows whose cells stay in the processor's cache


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


def repeating_labels(table: Table, role: str, column: Any) -> Any:
    """Return the column for `role` in a long table, where `column` may just number the rows."""
    vague = set(map(name_key, (*names.ROW_ID, *names.ROW_NUMBER, "uuid")))
    if name_key(column) not in vague or len(table) < 3:
        return column
    for other in table.find_all(role):
        if len(table.distinct(other)[1]) < len(table):
            return other
    table.fail(
        f"the column {column!r} has another value in each row, so it could number the rows or be "
        f"the {role}: say which column is the {role}"
    )


def row_labels(table: Table, column: Hashable | None, name: str) -> pd.Index:
    """Return the labels in `column`; without one, a DataFrame's own index or 0, 1, 2, ..."""
    if column is not None:
        return table.codes(column, unique=True)[1].rename(name)
    return pd.RangeIndex(len(table), name=name) if table.from_file else table.lines.rename(name)


def full_names(table: Table, among: Sequence[Any]) -> tuple[list[Any], pd.Index | None]:
    """Return the columns of given and family names, and the whole names, if all those differ."""
    by_key = {name_key(column): column for column in among}
    parts = [
        next((by_key[key] for key in map(name_key, usual) if key in by_key), None)
        for usual in (names.GIVEN_NAME, names.FAMILY_NAME)
    ]
    if None in parts or not table.from_file:
        return [], None
    given, family = ([texts[code] for code in codes] for codes, texts in map(table.distinct, parts))
    whole = pd.Index([" ".join(pair).strip() for pair in zip(given, family, strict=True)])
    return (parts, whole.rename("examinee")) if whole.is_unique and all(whole) else ([], None)


def _ends(n_rows: int) -> np.ndarray:
    return np.unique(np.r_[: min(3, n_rows), max(n_rows - 3, 0) : n_rows])


def split_full_marks(table: Table, among: Sequence[Any]) -> tuple[Table, dict[Any, float]]:
    """Return a file's table without its row "Out of", and that row's number for each question.

    The row is at either end, and is named in one of the first three columns of `among` or the last.
    """
    ends, usual = _ends(len(table)), set(map(name_key, names.FULL_MARKS))
    edge = table.without(set(among[3:-1])).take(ends)
    for column in [*among[:3], *among[-1:]] if table.from_file and len(table) > 1 else ():
        codes, texts = edge.distinct(column)
        if rows := [
            i for i, code in zip(ends, codes, strict=True) if name_key(texts[code]) in usual
        ]:
            break
    else:
        return table, {}
    row, remarks = table.take(np.array(rows[:1])), set(map(name_key, names.REMARKS))
    marks = {
        own: row.numbers(own)[0].item()
        for own in among
        if is_number(row.distinct(own)[1][0])
        and name_key(own) not in remarks
        and not re.search("(?i)total|percent|%", str(own))
    }
    table = table.take(np.arange(len(table)) != rows[0])
    return table, marks | {own: int(mark) for own, mark in marks.items() if mark.is_integer()}


def check_subtotals(table: Table, marks: dict[Any, float]) -> None:
    """Refuse a column that adds up those before it, in the full marks and for every pupil."""

    def values(column: Any) -> np.ndarray:
        codes, texts = table.distinct(column)
        numbers = pd.to_numeric([text.replace(",", ".") for text in texts], errors="coerce")
        return np.nan_to_num(numbers)[codes]

    columns = list(marks)
    for place, column in enumerate(columns if len(table) >= 5 else ()):  # fewer agree by chance
        sums = np.cumsum([marks[own] for own in reversed(columns[:place])])
        for count in np.flatnonzero(sums[1:] == marks[column]) + 2:
            parts = columns[place - count : place]
            if np.ptp(values(column)) and np.allclose(values(column), sum(map(values, parts))):
                table.fail(f"the column {column!r} is the sum of {name_some(parts)}: ignore it")


def check_examinees(table: Table, column: Hashable, labels: pd.Index) -> None:
    """Refuse a row of maxima or of counts, at either end of the examinees."""
    ends, usual = _ends(len(labels)), names.NO_EXAMINEE
    is_person = np.ones(len(labels), bool)
    is_person[ends] = [name_key(label) not in map(name_key, usual) for label in labels[ends]]
    table.check(is_person, column, "is not an examinee: delete this row")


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
    table: Table,
    columns: Sequence[Any],
    among: Sequence[Any],
    usual: Collection[str],
    always: Collection[str] = (),
) -> list[Any]:
    """Return `columns` without those that describe a row: free text, or one of the `usual` names.

    Only those in `among` can go, and not one of a series. One that holds just 0 and 1 stays, unless
    its name is in `always` or marks a covariate as the Item Response Warehouse does.
    """
    keys, facts = set(map(name_key, usual)), set(map(name_key, always))

    def is_remark(column: Any) -> bool:
        if name_key(column) in facts or (facts and str(column).startswith("cov_")):
            return True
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
        message = f"{table.source}: left out {name_some(remarks)}, as describing the rows"
        warnings.warn(message, stacklevel=4)
    return kept


def stack(table: Table, columns: Sequence[Any], read: Callable[[Any], np.ndarray]) -> np.ndarray:
    """Return the rows x columns array of what `read` makes of each column."""
    values = np.empty((len(columns), len(table)))
    for position, column in enumerate(columns):
        values[position] = read(column)
    return values.T


def pairs(table: Table, rows: Any, columns: Any) -> pd.MultiIndex:
    """Return the two labels of each row of a long table, in the order of their first appearance."""
    table.check_spelling(rows)
    table.check_spelling(columns)
    codes, levels = zip(table.codes(rows), table.codes(columns), strict=True)
    return pd.MultiIndex(levels, codes, verify_integrity=False)


def distinct_pairs(table: Table, index: pd.MultiIndex, values: np.ndarray) -> np.ndarray | None:
    """Return a row for each pair in `index`, or None if none repeats. Two values are refused."""
    ordered = _cells(index)
    ordered.sort()
    if (ordered[1:] != ordered[:-1]).all():
        return None
    order = np.lexsort([np.isnan(values), _cells(index)])
    is_first = np.append(True, ordered[1:] != ordered[:-1])
    first = order[is_first][np.cumsum(is_first) - 1]
    clashes = np.flatnonzero((values[order] != values[first]) & ~np.isnan(values[order]))
    if len(clashes):
        at = clashes[order[clashes].argmin()]
        one, other = (plain(label) for label in index[order[at]])
        raise ValueError(
            f"{table.where(order[at])}: {one!r} and {other!r} have another value on "
            f"{table.place(first[at])}; keep the first or the last"
        )
    return np.sort(order[is_first])


def one_of_each_pair(index: pd.MultiIndex, values: np.ndarray, keep: str) -> np.ndarray:
    """Return the first or the last row of each pair in `index`: one with a value, if any has."""
    rows = np.arange(len(values))[:: 1 if keep == "first" else -1]
    rows = rows[np.argsort(np.isnan(values[rows]), kind="stable")]
    return np.sort(rows[~pd.Index(_cells(index)[rows]).duplicated()])


def spread(table: Table, index: pd.MultiIndex, values: np.ndarray) -> pd.DataFrame:
    """Turn the `values` of a long table into a wide one."""
    rows, columns = index.levels
    if len(rows) * len(columns) > MAX_CELLS:
        table.fail(
            f"{len(rows):,} rows of {len(columns):,} columns would make more than {MAX_CELLS:,} "
            "cells"
        )
    wide, repeats = np.full(index.levshape, np.nan), False
    flat = wide.ravel()
    for start in range(0, len(values), _BLOCK):
        part = slice(start, start + _BLOCK)
        cell = _cells(index, part)
        repeats |= not np.isnan(flat[cell]).all()
        flat[cell] = values[part]
        repeats |= flat[cell].tobytes() != values[part].tobytes()
    if repeats:
        kept = distinct_pairs(table, index, values)
        flat[_cells(index)[kept]] = values[kept]
    return pd.DataFrame(wide, index=rows, columns=columns, copy=False)


def _cells(index: pd.MultiIndex, rows: slice = slice(None)) -> np.ndarray:
    """Return each pair's position in the wide table."""
    dtype = np.int32 if math.prod(index.levshape) < 2**31 else np.int64
    cell = np.multiply(index.codes[0][rows], index.levshape[1], dtype=dtype)
    cell += index.codes[1][rows]
    return cell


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
