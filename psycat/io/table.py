"""The one reader of users' tables, on which the readers of responses, logs and grades build.

`read_table` finds the cells and leaves them as text. The methods of `Table` then turn a column
into what it should hold, and report a bad cell by its file, line and column::

    NAMES = {"student": ["user id", "learner"], "correct": ["is correct"], "time": ["timestamp"]}
    table = read_table(path_or_dataframe, NAMES, what="the log")
    student = table.ids(table.require("student"))
    correct = table.booleans(table.require("correct"))
    if (column := table.find("time")) is not None:
        time = table.times(column)
        table.check(time >= 0, column, "is before 1970")
"""

import functools
import os
import re
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
import pandas as pd

from .._util.checks import check_count, name_some, plain
from .._util.labels import label_key, label_keys
from .._util.storage import FilePath
from . import cells
from .cells import CellError, name_key
from .files import read_bytes as read_bytes
from .files import read_cells
from .layout import SAMPLE_ROWS

Source: TypeAlias = FilePath | pd.DataFrame
UsualNames = Mapping[str, Sequence[str]]
_LISTS = {list, tuple, set, np.ndarray}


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
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        source: str,
        usual: UsualNames,
        *,
        from_file: bool = False,
        has_header: bool = True,
        prefer_comma: bool = False,
    ) -> None:
        self._frame, self._usual, self._prefer_comma = frame, usual, prefer_comma
        self.source, self.from_file, self.has_header = source, from_file, has_header
        self.columns: list[Any] = list(frame.columns)
        self.lines = frame.index
        self.n_empty = 0  # rows between the first and the last that were left out

    def __len__(self) -> int:
        return len(self._frame)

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
        if name in self.columns:
            return name
        if label_key(name) in self.columns:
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
        column = self.find(role, name)
        if column is None and name is None:
            bare = [(c, name_key(re.sub(r"\s[(\[/].*", "", str(c)))) for c in self.columns]
            column = next(self._named([role, *self._usual.get(role, ())], role, bare), None)
        if column is None:
            self.fail(
                f"there is no {role} column among {name_some(self.columns, 20)}. "
                f"Name one of them {name_some([role, *self._usual.get(role, ())], 5)}"
            )
        return column

    def numbers(
        self, column: Hashable, *, allow_missing: bool = False, missing: Iterable[Any] = ()
    ) -> np.ndarray:
        """Return finite floats, NaN where missing. Decimal commas are understood."""
        series = self._series(column)
        if series.dtype.kind in "biuf" and not missing:
            values = series.to_numpy(float, na_value=np.nan, copy=True)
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
        series = self._series(column)
        if series.dtype.kind in "iuf":
            return self.numbers(column, allow_missing=allow_missing)
        if series.dtype.kind == "M":
            series = pd.to_datetime(series, utc=True) - pd.Timestamp(0, tz="UTC")
        if series.dtype.kind == "m":
            values = series.dt.total_seconds().to_numpy(copy=True)
        else:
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
        self, column: Hashable, *, allow_missing: bool = False, unique: bool = False
    ) -> tuple[np.ndarray, pd.Index]:
        """Return `ids` as ``pandas.factorize`` would, at no extra cost; -1 is a missing label."""
        codes, values = pd.factorize(self._series(column))
        if self.from_file:
            # A lone NA among labels that cannot repeat is somebody's initials.
            absent = {""} if unique else cells.MISSING_LABELS
            texts = ["" if (text := value.strip()) in absent else text for value in values.tolist()]
            values = keys = pd.Index(self._parse(cells.parse_labels, texts, codes, column))
        else:
            values = keys = pd.Index(values.tolist() if values.dtype == "category" else values)
            if values.dtype.kind not in "iu":
                keys = label_keys(values).str.strip()
        merged, _ = pd.factorize(keys.where(keys != ""))
        first = np.flatnonzero(~pd.Index(merged).duplicated() & (merged >= 0))
        codes = np.append(merged, -1)[codes]
        if not allow_missing:
            self.check(codes >= 0, column, "is missing")
        if unique:
            repeated = pd.Index(codes).duplicated() & (codes >= 0)
            if repeated.any():
                earlier = self.place(int((codes == codes[repeated.argmax()]).argmax()))
                self.check(~repeated, column, f"appears more than once, first on {earlier}")
        return codes, values[first]

    def check_spelling(self, column: Hashable) -> None:
        """Refuse a file's labels that look like one typed in two ways, as ``Ann`` and ``ANN``."""
        if not self.from_file:
            return
        codes, labels = self.codes(column, allow_missing=True)
        seen: dict[str, str] = {}
        for position, label in enumerate(labels.tolist()):
            if (first := seen.setdefault(cells.spelling_key(label), label)) != label:
                problem = f"is nearly {first!r}: spell them alike, or more differently"
                self.check(codes != position, column, problem)

    def distinct(self, column: Hashable) -> tuple[np.ndarray, list[str]]:
        """Return the stripped texts of a column's values, and each row's position among them."""
        series = self._series(column)
        if self.from_file:
            codes, values = pd.factorize(series.values)
            return codes, [value.strip() for value in values.tolist()]
        codes, values = pd.factorize(series, use_na_sentinel=False)
        pairs = zip(values.tolist(), values.isna(), strict=True)
        return codes, ["" if absent else label_key(value).strip() for value, absent in pairs]

    def convert(
        self,
        column: Hashable,
        parse: Callable[[list[str]], np.ndarray],
        missing: Iterable[Any] = (),
    ) -> np.ndarray:
        """Apply `parse` to the `distinct` texts; it reports a bad one by `cells.CellError`."""
        codes, texts = self.distinct(column)
        if declared := {cells.value_key(str(code).strip()) for code in missing}:
            texts = ["" if cells.value_key(text) in declared else text for text in texts]
        return self._parse(parse, texts, codes, column)[codes]

    def check(self, valid: np.ndarray, column: Hashable, problem: str) -> None:
        """Refuse the first row that is not `valid`: "FILE, line 7, column 'x': '9' `problem`"."""
        if np.all(valid):
            return
        rows = np.flatnonzero(~np.asarray(valid))
        value = plain(self._series(column).iloc[rows[0]])
        shown = "the value" if isinstance(value, str) and not value.strip() else f"{value!r:.60}"
        others = f" ({len(rows):,} such rows)" if len(rows) > 1 else ""
        raise ValueError(f"{self.where(rows[0], column)}: {shown} {problem}{others}")

    def place(self, row: int) -> str:
        """Name the line, or the DataFrame's row, at position `row`."""
        return f"{'line' if self.from_file else 'row'} {plain(self.lines[row])!r}"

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
        return self._holding(self._frame.iloc[rows])

    def having(self, column: Hashable, values: Collection[Any]) -> "Table":
        """Return the table of the rows in which `column` has one of `values`."""
        codes, texts = self.distinct(column)
        wanted = {cells.value_key(str(value).strip()) for value in values}
        rows = np.array([cells.value_key(text) in wanted for text in texts])[codes]
        if not rows.any():
            self.fail(f"no row has {name_some(values)} in {column!r}, only {name_some(texts)}")
        return self.take(rows)

    def without(self, columns: Collection[Any]) -> "Table":
        """Return the table of the other columns."""
        if not columns:
            return self
        return self._holding(self._frame.loc[:, [name not in columns for name in self.columns]])

    def _holding(self, frame: pd.DataFrame) -> "Table":
        return Table(
            frame,
            self.source,
            self._usual,
            from_file=self.from_file,
            has_header=self.has_header,
            prefer_comma=self._prefer_comma,
        )

    def _named(
        self, names: Iterable[Any], role: str, keys: list[tuple[Any, str]] | None = None
    ) -> Iterator[Any]:
        for wanted in map(name_key, names):
            found = [column for column, key in keys or self._keys if key == wanted]
            if len(found) > 1:
                self.fail(f"the columns {name_some(found)} could each be the {role}")
            yield from found

    @functools.cached_property
    def _keys(self) -> list[tuple[Any, str]]:
        return [(column, name_key(column)) for column in self.columns]

    def _series(self, column: Hashable) -> pd.Series:
        series = self._frame[column]
        if series.ndim > 1:
            self.fail(f"more than one column is named {column!r}")
        if not self.from_file and series.dtype == object and _LISTS & set(map(type, series)):
            return series.map(lambda c: "~~".join(map(label_key, c)) if type(c) in _LISTS else c)
        return series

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


def read_table(
    path: Source,
    names: UsualNames | None = None,
    *,
    what: str = "the table",
    sheet: str | None = None,
    header: int | bool | None = None,
    encoding: str | None = None,
) -> Table:
    """Read a CSV, TSV or xlsx file, gzipped or not, or wrap a DataFrame.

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
        The sheet to read, in a workbook that holds several tables.
    header : int or bool, optional
        The header's line, from 1; True if there is one somewhere; False if there is none. By
        default it is looked for, and a bare matrix of 0 and 1 has none.
    encoding : str, optional
        The encoding of a text file that is not Unicode, such as ``"cp1252"`` or ``"gb18030"``.

    Returns
    -------
    Table
        The cells, in at least one row.
    """
    usual = names or {}
    if isinstance(path, pd.DataFrame):
        frame = path.copy(deep=False)
        for level in path.index.names:
            if level is not None and level not in frame.columns:
                frame[level] = path.index.get_level_values(level)
        table = Table(frame, what, usual)
    elif isinstance(path, str | os.PathLike):
        if not isinstance(header, bool | None):
            check_count(header, "header", high=SAMPLE_ROWS)
        known = {name_key(name) for role in usual for name in (role, *usual[role])}
        frame, has_header, separator = read_cells(path, known, sheet, header, encoding)
        table = Table(
            frame,
            str(path) if sheet is None or separator else f"{path}, sheet {sheet!r}",
            usual,
            from_file=True,
            has_header=has_header,
            prefer_comma=separator == ";",
        )
        table.n_empty = len(frame) and frame.index[-1] - frame.index[0] + 1 - len(frame)
    else:
        raise ValueError(f"{what} must be a path or a DataFrame, not a {type(path).__name__}")
    if not len(table):
        table.fail("there are no rows of data")
    return table
