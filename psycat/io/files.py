"""From a file of any supported format to its cells."""

import gzip
import zlib
from collections.abc import Collection
from pathlib import Path

import numpy as np

from .._util.storage import FilePath
from . import cells, statistical
from .columns import Cells, Column, as_text, is_blank
from .delimited import split_text
from .workbook import SIGNATURES, split_workbook

_TOTALS = {"total", "totals", "grandtotal", "gesamt", "summe", "合计", "总计", "合計", "합계"}
_TOTALS |= {"average", "mean", "classaverage", "平均", "平均分", "평균"}


def read_bytes(path: FilePath) -> bytes:
    """Return the content of a file, unpacked if it is gzipped; `delimited.decode` gives text."""
    data = Path(path).expanduser().read_bytes()
    try:
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise ValueError(f"{path} is damaged: {error}") from None


def read_cells(
    path: FilePath,
    known: Collection[str],
    sheet: str | None,
    header: int | bool | None,
    encoding: str | None,
) -> Cells:
    """Return the cells of a file. An unnamed column has its position for a name."""
    data = None if statistical.is_statistical(path) else read_bytes(path)
    try:
        if data is None:
            if not isinstance(header, bool | None) or header is False:
                raise ValueError("its columns have their own names, so it takes no header")
            return statistical.read_variables(path, known, sheet, encoding)
        if data.startswith(SIGNATURES):
            found = split_workbook(data, known, header, sheet)
        else:
            found = split_text(data, encoding, known, header)
        found = _tidy(found)
        _check_last_row(found)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return found


def _check_last_row(found: Cells) -> None:
    if len(found.lines) < 2:
        return
    before, line = found.lines[-2:]
    given = [text for column in found.columns if (text := as_text(column[-1]).strip())]
    first = {cells.name_key(as_text(cell)) for cell in found.columns[0][-50:-1]}
    if given and cells.name_key(given[0]) in _TOTALS and not _TOTALS.intersection(first):
        # Among a statistics course's items or skills, "mean" is no summary.
        has_fractions = any("." in text or "," in text for text in given[1:])
        if has_fractions or cells.name_key(given[0]) not in ("mean", "average"):
            raise ValueError(f"line {line} is a row of totals, not of data: delete it")
    if line > before + 1 and len(found.columns) > 1 and len(given) == 1 and " " in given[0]:
        raise ValueError(f"line {line}, {given[0][:60]!r}, looks like a footnote: delete it")


def _has_values(column: Column) -> bool:
    return not (is_blank(column[:1]).all() and is_blank(column).all())


def _tidy(found: Cells) -> Cells:
    """Name the columns, and drop the empty rows and the columns with neither name nor values."""
    columns, lines, empty = found.columns, found.lines, None
    for column in sorted(columns[:8], key=lambda column: is_blank(column[:50]).sum()) + columns[8:]:
        blank = is_blank(column if empty is None else column[empty])
        empty = np.flatnonzero(blank) if empty is None else empty[blank]
        if not len(empty):
            break
    if empty is not None and len(empty):
        rows = np.ones(len(lines), bool)
        rows[empty] = False
        columns, lines = [column[rows] for column in columns], lines[rows]
    given = dict(enumerate(map(cells.unmark, found.names or ())))
    kept = [i for i, column in enumerate(columns) if given.get(i) or _has_values(column)]
    if found.names is None and kept:  # an item that nobody answered keeps its place
        kept = list(range(kept[-1] + 1))
    names = None if found.names is None else [given.get(i) or i for i in kept]
    return found._replace(names=names, columns=[columns[i] for i in kept], lines=lines)
