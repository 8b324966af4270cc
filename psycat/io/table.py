"""The one reader of users' tables, on which the readers of responses, logs and grades build.

`read_table` finds the cells and leaves them as text. The methods of `Table` then turn a column
into what it should hold, and report a bad cell by its file, line and column.
"""

import functools
import os
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
import pandas as pd

from .._util.checks import check_count, name_some, plain
from .._util.labels import label_key
from .._util.storage import FilePath
from . import cells
from .cells import CellError, name_key
from .columns import Cells, Column, as_text, factorize, iso_seconds, with_labels
from .files import read_cells
from .layout import SAMPLE_ROWS

Source: TypeAlias = FilePath | pd.DataFrame
UsualNames = Mapping[str, Sequence[str]]


class Table:
    """The cells of a file or DataFrame, with checked conversions; made by `read_table`.

    Conversions return NumPy arrays with one value a row. They refuse an empty cell, or one such
    as ``NA``, unless `allow_missing` is true. Their `missing` lists further codes for no value.

    Attributes
    ----------
    source : str
        What messages call the table.
    columns : list
        The names as written. An unnamed column has its position, from 0, for a name.
    lines : pandas.Index
        Each row's line in the file, or its label in the DataFrame.
    from_file, has_header : bool
        Whether the cells came from a file, and whether their columns had names.

    See Also
    --------
    read_table

    Examples
    --------
    >>> import pandas as pd, psycat
    >>> table = psycat.io.read_table(pd.DataFrame({"minutes": ["1.5", "2"]}))
    >>> table.numbers("minutes").tolist()
    [1.5, 2.0]

    Find columns by their usual names, and convert them:

    >>> log = pd.DataFrame({"User ID": ["007", "012"], "OK": ["yes", "no"], "time": ["90", "-5"]})
    >>> table = psycat.io.read_table(log, {"student": ["user id"], "correct": ["ok"]}, what="log")
    >>> table.find("item"), list(table.find_all("student")), table.value_labels("OK")
    (None, ['User ID'], {})
    >>> table.booleans(table.require("correct")).tolist(), table.times("time").tolist()
    ([1.0, 0.0], [90.0, -5.0])
    >>> table.having("OK", ["no"]).ids("User ID").tolist(), table.without(["OK"]).columns
    (['012'], ['User ID', 'time'])

    Refuse a cell or the whole table. Rows keep their places when others are left out:

    >>> table.check(table.times("time") >= 0, "time", "is negative")
    Traceback (most recent call last):
    ValueError: log, row 1, column 'time': '-5' is negative
    >>> table.take([1]).where(0, "time")
    "log, row 1, column 'time'"
    >>> table.fail("there are too few students")
    Traceback (most recent call last):
    ValueError: log: there are too few students
    """

    def __init__(self, found: Cells, source: str, usual: UsualNames, from_file: bool) -> None:
        self._cells, self._usual, self._prefer_comma = found, usual, found.separator == ";"
        self.source, self.from_file, self.has_header = source, from_file, found.names is not None
        self.columns: list[Any] = list(found.names or range(len(found.columns)))
        self.lines = found.lines
        self.n_empty = 0  # rows between the first and the last that were left out
        self._distinct: dict[Any, tuple[np.ndarray, Any, list[str]]] = {}
        self._labels: dict[Any, tuple[np.ndarray, pd.Index]] = {}

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, role: str, name: Hashable | None = None) -> Any:
        """Return the column that plays `role`, or None.

        Case, spaces and punctuation are ignored. The role's own name is tried first, then its
        usual names in their order. A `name` chosen by the user replaces them all, and must exist;
        False says that there is no such column.
        """
        if name is False:
            return None
        if name is None:
            return next(self.find_all(role), None)
        if name in self._positions:
            return name
        if label_key(name) in self._positions:
            return label_key(name)
        for column in self._named([name], role):
            return column
        self.fail(f"there is no column {name!r}, only {name_some(self.columns, 20)}")

    def find_all(self, role: str) -> Iterator[Any]:
        """Yield every column that has a usual name of `role`, the best first."""
        return self._named([role, *self._usual.get(role, ())], role)

    def require(self, role: str, name: Hashable | None = None) -> Any:
        """Return the column that `find` finds, or say which names would do.

        Failing a usual name, one with a remark will do, as in ``Mark (out of 20)``.
        """
        column, usual = self.find(role, name), [role, *self._usual.get(role, ())]
        if column is None and name is None:
            bare = [(c, name_key(re.sub(r"\s[(\[/].*", "", str(c)))) for c in self.columns]
            column = next(self._named(usual, role, bare), None)
        if column is None:
            self.fail(
                f"there is no {role} column among {name_some(self.columns, 20)}. "
                f"Name one of them {name_some(dict.fromkeys(usual), 5)}"
            )
        return column

    def numbers(
        self, column: Hashable, *, allow_missing: bool = False, missing: Iterable[Any] = ()
    ) -> np.ndarray:
        """Return finite floats, NaN where missing. Decimal commas are understood."""
        if self._column(column).dtype.kind in "biuf" and not missing:
            values = pd.Series(self._column(column)).to_numpy(float, na_value=np.nan, copy=True)
            self.check(~np.isinf(values), column, "is not a finite number")
        else:
            values = self.convert(
                column, lambda texts: cells.parse_numbers(texts, self._prefer_comma), missing
            )
        return self._complete(values, column, allow_missing)

    def booleans(
        self,
        column: Hashable,
        *,
        allow_missing: bool = False,
        missing: Iterable[Any] = (),
        hint: str = "",
    ) -> np.ndarray:
        """Return floats: 1 for 1, TRUE or yes; 0 for 0, FALSE or no; NaN where missing.

        `hint` ends the message about any other value.
        """
        values = self.convert(column, lambda texts: cells.parse_booleans(texts, hint), missing)
        return self._complete(values, column, allow_missing)

    def times(self, column: Hashable, *, allow_missing: bool = False) -> np.ndarray:
        """Return floats: numbers as they are, dates as seconds since 1970, NaN where missing.

        A date without a time zone counts as UTC. Dates such as 01/02/2024 are refused unless
        another in the column shows whether the day comes first.
        """
        given = self._column(column)
        if given.dtype.kind in "iuf":
            return self.numbers(column, allow_missing=allow_missing)
        if given.dtype.kind == "M":
            given = pd.to_datetime(given, utc=True) - pd.Timestamp(0, tz="UTC")
        if given.dtype.kind == "m":
            values = pd.Series(given).dt.total_seconds().to_numpy(copy=True)
        elif (values := iso_seconds(given)) is None:  # type: ignore[assignment]
            values = self.convert(column, lambda t: cells.parse_times(t, self._prefer_comma))
        return self._complete(values, column, allow_missing)

    def ids(
        self, column: Hashable, *, allow_missing: bool = False, unique: bool = False
    ) -> np.ndarray:
        """Return labels: text from a file (``007`` is kept), or a DataFrame's own values.

        A missing label is None. With `unique`, a label that comes twice is refused.
        """
        codes, labels = self.codes(column, allow_missing=allow_missing, unique=unique)
        if (codes < 0).any():
            return np.append(labels.to_numpy(object), np.array([None]))[codes]
        return labels.to_numpy()[codes]

    def codes(
        self,
        column: Hashable,
        *,
        allow_missing: bool = False,
        unique: bool = False,
        advice: str = "",
    ) -> tuple[np.ndarray, pd.Index]:
        """Return `ids` as ``pandas.factorize`` would, at no extra cost; -1 is a missing label.

        :meta private:
        """
        if (column, unique) not in self._labels:
            self._labels[column, unique] = self._find_labels(column, unique)
        codes, labels = self._labels[column, unique]
        if not allow_missing:
            self.check(codes >= 0, column, "is missing")
        if unique and len(labels) < len(self):
            repeated = pd.Index(codes).duplicated() & (codes >= 0)
            if repeated.any():
                earlier = self.place(int((codes == codes[repeated.argmax()]).argmax()))
                self.check(~repeated, column, f"appears more than once, first on {earlier}{advice}")
        return codes, labels

    def labelled(self, column: Hashable) -> pd.Categorical | None:
        """Return a factor, or the value labels of a column in the order of its codes; else None.

        A code without a label stands for itself, and is added to a label that another code has.

        :meta private:
        """
        values = self._column(column)
        if values.dtype == "category":
            return pd.Categorical(values).remove_unused_categories()
        return with_labels(values, known) if (known := self.value_labels(column)) else None

    def value_labels(self, column: Hashable) -> Mapping[Any, str]:
        """Return the label of each code of `column` to which SPSS or Stata gave one."""
        return (self._cells.codebook and self._cells.codebook.labels(column)) or {}

    def check_spelling(self, column: Hashable) -> None:
        """Refuse a file's labels that look like one typed in two ways, as ``Ann`` and ``ANN``.

        :meta private:
        """
        if not self.from_file:
            return
        codes, labels = self.codes(column, allow_missing=True)
        texts = labels.tolist()
        if not cells.may_be_alike(texts):
            return
        seen: dict[str, str] = {}
        for position, label in enumerate(texts):
            if (first := seen.setdefault(cells.spelling_key(label), label)) != label:
                problem = f"is nearly {first!r}: spell them alike, or more differently"
                self.check(codes != position, column, problem)

    def distinct(self, column: Hashable) -> tuple[np.ndarray, list[str]]:
        """Return the stripped texts of a column's values, and each row's position among them.

        :meta private:
        """
        codes, _, texts = self._factorized(column)
        return codes, texts

    def convert(
        self,
        column: Hashable,
        parse: Callable[[list[str]], np.ndarray],
        missing: Iterable[Any] = (),
    ) -> np.ndarray:
        """Apply `parse` to the `distinct` texts; it reports a bad one by `cells.CellError`.

        :meta private:
        """
        codes, texts = self.distinct(column)
        if declared := {cells.value_key(str(code).strip()) for code in missing}:
            texts = ["" if cells.value_key(text) in declared else text for text in texts]
        return self._parse(parse, texts, codes, column).take(codes)

    def check(self, valid: np.ndarray, column: Hashable, problem: str) -> None:
        """Refuse the first row that is not `valid`: "FILE, line 7, column 'x': '9' `problem`"."""
        if np.all(valid):
            return
        rows = np.flatnonzero(~np.asarray(valid))
        value = self._column(column)[rows[0]]
        value = as_text(value) if self.from_file and pd.isna(value) is not True else plain(value)
        shown = "the value" if isinstance(value, str) and not value.strip() else f"{value!r:.60}"
        others = f" ({len(rows):,} such rows)" if len(rows) > 1 else ""
        raise ValueError(f"{self.where(rows[0], column)}: {shown} {problem}{others}")

    def place(self, row: int) -> str:
        """Name the line, or the DataFrame's row, at position `row`.

        :meta private:
        """
        return f"{self._cells.unit} {plain(self.lines[row])!r}"

    def where(self, row: int, column: Hashable | None = None) -> str:
        """Name the place of the row at position `row`, or of one of its cells."""
        place = f"{self.source}, {self.place(row)}"
        if column is None:
            return place
        unnamed = self.from_file and isinstance(column, int)
        return f"{place}, column {column + 1 if unnamed else column!r}"  # type: ignore[operator]

    def fail(self, problem: str) -> NoReturn:
        """Raise a ValueError about the table as a whole."""
        raise ValueError(f"{self.source}: {problem}")

    def take(self, rows: np.ndarray) -> "Table":
        """Return the table of some rows, given by a mask or by position; they keep their lines."""
        taken = [column[rows] for column in self._cells.columns]
        return self._holding(self._cells._replace(columns=taken, lines=self.lines[rows]))

    def holds(self, column: Hashable, values: Collection[Any], stored: bool = False) -> np.ndarray:
        """Tell for each row whether it has one of `values`: a text, a code or a code's label.

        With `stored`, codes that the file declares missing count too, which takes a second read.

        :meta private:
        """
        table, wanted = self, {cells.value_key(str(value).strip()) for value in values}
        if stored and (codebook := self._cells.codebook):
            table = self.rearranged([(column, codebook.stored(column).to_numpy()[self.lines - 1])])
        labels = {as_text(code): label for code, label in self.value_labels(column).items()}
        codes, texts = table.distinct(column)
        keys = [{cells.value_key(t), cells.value_key(labels.get(t, t))} for t in texts]
        return np.array([not wanted.isdisjoint(own) for own in keys])[codes]

    def having(self, column: Hashable, values: Collection[Any]) -> "Table":
        """Return the table of the rows in which `column` has one of `values`."""
        if not (rows := self.holds(column, values)).any():
            named = self.labelled(column)
            found = name_some(self.distinct(column)[1] if named is None else named.categories)
            self.fail(f"no row has {name_some(values)} in {column!r}, only {found}")
        return self.take(rows)

    def without(self, columns: Collection[Any]) -> "Table":
        """Return the table of the other columns."""
        if not columns:
            return self
        kept = [i for i, name in enumerate(self.columns) if name not in columns]
        table = self.rearranged([(self.columns[i], i) for i in kept])
        table._distinct = self._distinct
        return table

    def rearranged(self, columns: Iterable[tuple[Any, int | np.ndarray]]) -> "Table":
        """Return a table of the same rows. Each column has a name, and a position or values.

        :meta private:
        """
        given = list(columns)
        arrays = [self._cells.columns[own] if isinstance(own, int) else own for _, own in given]
        return self._holding(self._cells._replace(names=[n for n, _ in given], columns=arrays))

    def _holding(self, found: Cells) -> "Table":
        table = Table(found, self.source, self._usual, self.from_file)
        table.has_header, table.n_empty = self.has_header, self.n_empty
        return table

    def _factorized(self, column: Hashable) -> tuple[np.ndarray, Any, list[str]]:
        """Return each row's code, the distinct values, and their texts; a missing one is last."""
        if column not in self._distinct:
            codes, values = factorize(self._column(column))
            if values.dtype.kind == "S":
                texts = list(map(str.strip, b"\0".join(values.tolist()).decode().split("\0")))
            else:
                texts = [as_text(value).strip() for value in np.asarray(values)]
                if (absent := codes < 0).any():
                    codes, texts = np.where(absent, len(texts), codes), [*texts, ""]
            small = codes.astype(np.int8, copy=False) if len(texts) < 128 else codes
            self._distinct[column] = small, values, texts
        return self._distinct[column]

    def _find_labels(self, column: Hashable, unique: bool) -> tuple[np.ndarray, pd.Index]:
        if not self.from_file and self._column(column).dtype.kind in "iu":
            codes, values = factorize(self._column(column))
            return codes, pd.Index(values)
        codes, values, keys = self._factorized(column)
        if self.from_file:
            # A lone NA among labels that cannot repeat is somebody's initials.
            absent = set() if unique else cells.MISSING_LABELS.intersection(keys)
            keys = ["" if key in absent else key for key in keys] if absent else keys
            labels = pd.Index(keys := self._parse(cells.parse_labels, keys, codes, column))
        else:
            if values.dtype.kind == "f":
                self._parse(cells.parse_labels, keys, codes, column)
            labels = pd.Index(values.tolist() if values.dtype == "category" else values)
        if len(distinct := set(keys)) == len(keys) and "" not in distinct:
            return codes.astype(np.intp, copy=False), labels
        merged, _ = pd.factorize(np.array([key or None for key in keys], dtype=object))
        first = np.flatnonzero(~pd.Index(merged).duplicated() & (merged >= 0))
        return merged[codes], labels[first]

    def _named(
        self, names: Iterable[Any], role: str, keys: list[tuple[Any, str]] | None = None
    ) -> Iterator[Any]:
        columns = self._keys if keys is None else _grouped(keys)
        for wanted in dict.fromkeys(map(name_key, names)):
            found = columns.get(wanted, [])
            if len(found) > 1:
                self.fail(f"the columns {name_some(found)} could each be the {role}")
            yield from found

    @functools.cached_property
    def _keys(self) -> dict[str, list[Any]]:
        return _grouped((column, name_key(column)) for column in self.columns)

    @functools.cached_property
    def _positions(self) -> dict[Any, list[int]]:
        return _grouped(enumerate(self.columns))

    def _column(self, column: Hashable) -> Column:
        if len(found := self._positions[column]) > 1:
            self.fail(f"more than one column is named {column!r}")
        return self._cells.columns[found[0]]

    def _parse(self, parse: Callable, texts: list[str], codes: np.ndarray, column: Hashable) -> Any:
        try:
            return parse(texts)
        except CellError as error:
            valid, problem = codes != error.position, str(error)
        return self.check(valid, column, problem)

    def _complete(self, values: np.ndarray, column: Hashable, allow_missing: bool) -> np.ndarray:
        if not allow_missing:
            self.check(~np.isnan(values), column, "is missing")
        return values


def _grouped(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, list[Any]]:
    groups: dict[Any, list[Any]] = {}
    for value, key in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def read_table(
    path: Source,
    names: UsualNames | None = None,
    *,
    what: str = "the table",
    sheet: str | None = None,
    header: int | bool | None = None,
    encoding: str | None = None,
) -> Table:
    """Read the cells of a file, or wrap a DataFrame.

    The formats are CSV and TSV (gzipped or not), xlsx and Stata; with the ``formats`` extra, xls,
    ods, SPSS, SAS and R's RData and RDS; and with the ``parquet`` extra, Parquet. Values that a
    statistical program declares missing are missing.

    The separator is found, and titles above the header, empty rows and spaces around cells are
    left out. A row with too few or too many cells is refused, and so is a last row of totals.

    Parameters
    ----------
    path : path or DataFrame
        The table. The named levels of a DataFrame's index count as columns.
    names : mapping, optional
        The usual names of each column's role, the best first, for `Table.find`. They also show
        which row is the header, and which sheet holds the table.
    what : str
        What messages call a DataFrame.
    sheet : str, optional
        The sheet of a workbook, or the object in an R file, if there are several tables.
    header : int or bool, optional
        The header's line, from 1; True if there is one somewhere; False if there is none. By
        default it is looked for, and a bare matrix of 0 and 1 has none.
    encoding : str, optional
        The encoding of a text file that is not Unicode, such as ``"cp1252"`` or ``"gb18030"``.

    Returns
    -------
    Table
        The cells, in at least one row.

    See Also
    --------
    psycat.read_responses, psycat.read_q, psycat.read_bank, psycat.read_items

    Examples
    --------
    >>> import pandas as pd, psycat
    >>> frame = pd.DataFrame({"User_ID": ["007"], "TOTWGT": ["17,5"]})
    >>> table = psycat.io.read_table(frame, {"weight": ["totwgt"]})
    >>> table.numbers(table.require("weight")).tolist()
    [17.5]
    """
    usual = names or {}
    if isinstance(path, pd.DataFrame):
        frame = path.copy(deep=False)
        for level in path.index.names:
            if level is not None and level not in frame.columns:
                frame[level] = path.index.get_level_values(level)
        columns = [column.array for _, column in frame.items()]
        table = Table(Cells(list(frame), columns, frame.index, unit="row"), what, usual, False)
    elif isinstance(path, str | os.PathLike):
        if not isinstance(header, bool | None):
            check_count(header, "header", high=SAMPLE_ROWS)
        known = {name_key(name) for role in usual for name in (role, *usual[role])}
        found = read_cells(path, known, sheet, header, encoding)
        source = str(path) if sheet is None or found.separator else f"{path}, sheet {sheet!r}"
        table = Table(found, source, usual, True)
        table.n_empty = len(table) and found.lines[-1] - found.lines[0] + 1 - len(table)
    else:
        raise ValueError(f"{what} must be a path or a DataFrame, not a {type(path).__name__}")
    if not len(table):
        table.fail("there are no rows of data")
    return table
