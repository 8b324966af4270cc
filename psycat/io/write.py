"""Writing tables that spreadsheets, LaTeX and psycat's own readers take as they were meant."""

import contextlib
import csv
import datetime
import functools
import gzip
import io
import itertools
import math
import re
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._util.checks import name_some, plain
from .._util.storage import FilePath, atomic_path
from .cells import needs_mark, unmark
from .scores import score_table

Tabular: TypeAlias = Any  # a DataFrame, a Series, or a result that `_as_frame` lays out
_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".tex")
_SHEET_SIZE = (1_048_576, 16_384)
_CELL_SIZE = 32_767
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "*": "{*}", "\n": " ", "\r": " "}  # after \\, a [ or * would be its option
)


def table_format(path: FilePath) -> str:
    """Return the suffix by which `write_table` would write `path`, or refuse it."""
    for suffix in _SUFFIXES:
        if Path(path).name.lower().endswith(suffix):
            return suffix
    raise ValueError(f"cannot write a table to {path}: end its name in {name_some(_SUFFIXES)}")


def write_table(
    table: Tabular | Mapping[str, Tabular],
    path: FilePath,
    *,
    index: bool | None = None,
    digits: int | None = None,
) -> None:
    """Write a table as CSV, TSV, xlsx or LaTeX, atomically and with its labels kept as text.

    Labels and patterns are written as they are, so that rows join other tables. In CSV and TSV,
    only text that a spreadsheet would run, such as ``=A1``, gets a leading apostrophe, which
    psycat's readers remove. A spreadsheet shows ``007`` in a CSV file as 7: give it xlsx.

    Parameters
    ----------
    table : DataFrame, Series, result, or mapping of them
        The table. Scores and simulations are laid out by `score_table`. One variable of a result,
        such as a study's ``result["pmr"]``, has its last dimension across and the others down.
        A mapping gives the sheets of an xlsx file by name.
    path : path
        Ends in ``.csv``, ``.tsv`` (either with ``.gz``), ``.xlsx`` or ``.tex``. LaTeX output is
        a ``tabular`` that needs the ``booktabs`` package.
    index : bool, optional
        Whether to write the index. By default it is, unless it is an unnamed 0, 1, 2, ...
    digits : int, optional
        Decimal places. By default numbers are written in full, and to 3 places in LaTeX.

    See Also
    --------
    write_bank, psycat.io.score_table, psycat.io.to_latex

    Examples
    --------
    >>> import pathlib, tempfile, pandas as pd, psycat
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder) / "ids.csv"
    ...     psycat.write_table(pd.DataFrame({"id": ["007", "=A1"]}), path)
    ...     path.read_text().split()
    ['id', '007', "'=A1"]
    """
    if isinstance(table, str | Path) and not isinstance(path, str | Path):
        raise ValueError("the table comes first: write_table(table, path)")
    suffix = table_format(path)
    several = isinstance(table, Mapping) and not hasattr(table, "data_vars")
    sheets = table if several else {"Sheet1": table}
    if not sheets or (len(sheets) > 1 and suffix != ".xlsx"):
        raise ValueError(f"cannot write {len(sheets)} tables to {path}: only xlsx holds several")
    frames = {name: _flatten(sheet, index, digits) for name, sheet in sheets.items()}
    frame = next(iter(frames.values()))
    with atomic_path(path) as temporary:
        if suffix == ".xlsx":
            _write_workbook(frames, temporary)
        elif suffix == ".tex":
            text = to_latex(next(iter(sheets.values())), index=index, digits=digits)
            temporary.write_text(text, encoding="utf-8")
        else:
            _write_text(frame, temporary, suffix, Path(path).name)


def to_latex(table: Tabular, *, index: bool | None = None, digits: int | None = None) -> str:
    r"""Return the ``tabular`` that `write_table` writes to a ``.tex`` file.

    See Also
    --------
    psycat.write_table, psycat.paper_table

    Examples
    --------
    >>> import pandas as pd, psycat
    >>> r"50\%" in psycat.io.to_latex(pd.DataFrame({"share": ["50%"]}))
    True
    """

    def cell(value: Any) -> str:
        if type(value) is int:
            return str(value)
        if math.isnan(value) if isinstance(value, float) else pd.isna(value) is True:
            return ""
        if isinstance(value, float):
            number = f"{value:z.{3 if digits is None else digits}f}".replace("inf", r"\infty")
            return f"${number}$" if value < 0 or math.isinf(value) else number
        return str(value).translate(_LATEX)

    table = _as_frame(table)
    frame = _flatten(table.set_axis(table.columns.get_level_values(-1), axis=1), index, None)
    rows = [frame.columns, *frame.itertuples(index=False)]
    head, *body = [" & ".join(cell(plain(value)) for value in row) + r" \\" for row in rows]
    n_labels, groups = frame.shape[1] - table.shape[1], []
    for level in range(1, table.columns.nlevels):
        cells, rules, last = [""] * n_labels, "", n_labels
        for names, members in itertools.groupby(column[:level] for column in table.columns):
            span = len(list(members))
            cells.append(rf"\multicolumn{{{span}}}{{c}}{{{cell(plain(names[-1]))}}}")
            rules += rf"\cmidrule(lr){{{last + 1}-{last + span}}}"
            last += span
        groups += [" & ".join(cells) + r" \\", rules]
    align = "".join("r" if dtype.kind in "iuf" else "l" for dtype in frame.dtypes)
    top = [rf"\begin{{tabular}}{{{align}}}", r"\toprule", *groups, head, r"\midrule"]
    return "\n".join([*top, *body, r"\bottomrule", r"\end{tabular}", ""])


def _as_frame(table: Tabular) -> pd.DataFrame:
    if hasattr(table, "data_vars"):
        if "alpha" in table or "theta" in table:
            return score_table(table)
        raise ValueError(
            f"this result is no single table: write one of its variables, {name_some(table, 3)}, "
            "or lay it out with psycat.summarize (a study) or psycat.peer.tables (peer grades)"
        )
    if getattr(table, "dims", ()):
        if table.ndim == 1:
            return _as_frame(table.to_series())
        across = table.get_index(table.dims[-1])  # unstack would sort the levels
        down = table[..., 0].to_series().index
        return pd.DataFrame(table.to_numpy().reshape(-1, len(across)), down, across)
    if isinstance(table, pd.Series):
        return table.to_frame(table.name or "value")
    if not isinstance(table, pd.DataFrame):
        hint = ": write its .to_frame()" if hasattr(table, "to_frame") else ""
        raise ValueError(
            f"a table must be a DataFrame or a Series, not a {type(table).__name__}{hint}"
        )
    return table


def _flatten(table: Tabular, index: bool | None, digits: int | None) -> pd.DataFrame:
    """Return `table` with one row of names, and its index as the first columns."""
    frame = _as_frame(table)
    if digits is not None:
        with warnings.catch_warnings(action="ignore"):  # that dates are not rounded
            frame = frame.round(digits)
    if frame.columns.nlevels > 1:
        frame = frame.set_axis([" ".join(map(str, name)).strip() for name in frame.columns], axis=1)
    if index is None:
        index = frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame)))
    if not index:
        return frame
    names = ["" if name is None else name for name in frame.index.names]
    labels = (
        frame.index.set_names([None] * len(names)).to_frame(index=False).set_axis(names, axis=1)
    )
    return pd.concat([labels, frame.reset_index(drop=True)], axis=1)


def _mark(values: list[Any]) -> list[Any]:
    """Put an apostrophe before each text that needs one."""
    return [f"'{v}" if isinstance(v, str) and needs_mark(v) else v for v in values]


def _write_text(frame: pd.DataFrame, path: Path, suffix: str, name: str) -> None:
    header = _mark(frame.columns.tolist())
    frame = frame.set_axis(range(len(header)), axis=1)
    texts = list(map(str, header))
    for position in [i for i, dtype in enumerate(frame.dtypes) if dtype.kind in "OSU"]:
        column = frame[position]
        plain_text = pd.api.types.infer_dtype(column) == "string"
        codes, values = pd.factorize(column if plain_text else column.map(_hashable))
        marked = _mark(values.tolist())
        texts.extend(map(str, marked))
        frame[position] = np.array([*marked, None], dtype=object)[codes]
    joined, dtypes = "".join(texts), list(dict.fromkeys(frame.dtypes.tolist()))
    # Python prints a float in half of NumPy's time, and with the same digits.
    as_objects = np.float64 in dtypes and all(d == np.float64 or d.kind in "iubO" for d in dtypes)
    n_rows = max(100_000 // max(len(header), 1), 200)  # of a chunk, which pays for every column
    with path.open("wb") as file, contextlib.ExitStack() as stack:
        # The header of a gzip file names its content, which must not be the temporary file.
        zipped = suffix.endswith(".gz")
        raw = stack.enter_context(gzip.GzipFile(name, "wb", 6, file, mtime=0)) if zipped else file
        # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
        encoding = "utf-8" if joined.isascii() else "utf-8-sig"
        text = stack.enter_context(io.TextIOWrapper(raw, encoding, newline=""))
        # A spreadsheet set to another separator must not find a formula inside a label.
        quoting = csv.QUOTE_NONNUMERIC if re.search("[;,\t\r]", joined) else csv.QUOTE_MINIMAL
        for first in range(0, max(len(frame), 1), n_rows):
            chunk = frame.iloc[first : first + n_rows]
            (pd.DataFrame(chunk.to_numpy(object), dtype=object) if as_objects else chunk).to_csv(
                text,
                sep="\t" if suffix.startswith(".tsv") else ",",
                header=False if first else header,
                index=False,
                lineterminator="\n",
                chunksize=n_rows,
                quoting=quoting,
            )


def _hashable(value: Any) -> Any:
    return value if pd.api.types.is_scalar(value) else str(value)


def _write_workbook(frames: Mapping[str, pd.DataFrame], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    titles = [str(name) for name in frames]
    for title, frame in zip(titles, frames.values(), strict=True):
        repeated = sum(other.lower() == title.lower() for other in titles) > 1
        valid = re.fullmatch(r"[^\\/?*:\[\]]{1,31}", title) and title == title.strip("'")
        if repeated or not valid or not title.isprintable():
            raise ValueError(
                f"{title!r} cannot name a sheet: use 1 to 31 visible characters other than "
                "\\/?*:[], and each name once"
            )
        if len(frame) >= _SHEET_SIZE[0] or frame.shape[1] > _SHEET_SIZE[1]:
            raise ValueError(f"a table of shape {frame.shape} does not fit on a sheet: write CSV")
    book = Workbook(write_only=True)
    for title, frame in zip(titles, frames.values(), strict=True):
        with contextlib.closing(book.create_sheet(title)) as sheet:
            sheet.freeze_panes, new_cell = "A2", functools.partial(WriteOnlyCell, sheet)
            for row in [frame.columns, *frame.itertuples(index=False, name=None)]:
                sheet.append([_sheet_cell(new_cell, plain(value)) for value in row])
    book.save(path)


def _sheet_cell(new_cell: Callable[[str], Any], value: Any) -> Any:
    # A sheet holds 15 digits, no infinity and no time zone.
    if isinstance(value, int) and abs(value) < 10**15:
        return value
    if isinstance(value, float) and math.isfinite(value):
        if float(f"{value:.16g}") == value:  # all that openpyxl would write
            return value
        cell = new_cell(repr(value))
        cell.data_type = "n"
        return cell
    if value is None or pd.isna(value) is True:
        return None
    if isinstance(value, datetime.date) and getattr(value, "tzinfo", None) is None:
        return value
    text = f"'{value}" if unmark(str(value)) != str(value) else str(value)
    escaped = r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)"
    text = re.sub(escaped, lambda sign: f"_x{ord(sign[0]):04X}_", text)
    if len(text.encode("utf-16-le")) > 2 * _CELL_SIZE:
        raise ValueError(
            f"the text {text[:30]!r}... is longer than the {_CELL_SIZE:,} characters that a cell "
            "of a sheet holds: write CSV"
        )
    cell = new_cell(text)
    cell.data_type, cell.number_format = "s", "@"
    return cell
