"""From a file of any supported format to a frame of text cells."""

import gzip
import zlib
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from .._util.storage import FilePath
from . import cells
from .delimited import decode, split_text
from .workbook import split_workbook

_TOTALS = {"total", "totals", "grandtotal", "gesamt", "summe", "合计", "总计", "合計", "합계"}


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
) -> tuple[pd.DataFrame, bool, str]:
    """Return the cells (indexed by line), whether there was a header, and the separator."""
    data, separator = read_bytes(path), ""
    try:
        if data.startswith(b"PK\x03\x04"):
            names, frame = split_workbook(data, known, header, sheet)
        elif data.startswith(b"\xd0\xcf\x11\xe0"):
            raise ValueError("it is an xls or a password-protected workbook: save it as plain xlsx")
        else:
            names, frame, separator = split_text(decode(data, encoding), known, header)
        frame = _tidy(frame, names)
        _check_last_row(frame)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return frame, names is not None, separator


def _check_last_row(frame: pd.DataFrame) -> None:
    if len(frame) < 2:
        return
    line, given = frame.index[-1], [text.strip() for text in frame.iloc[-1] if text.strip()]
    if cells.name_key(given[0]) in _TOTALS:
        raise ValueError(f"line {line} is a row of totals, not of data: delete it")
    apart = line > frame.index[-2] + 1 and frame.shape[1] > 1
    if apart and len(given) == 1 and " " in given[0]:
        raise ValueError(f"line {line}, {given[0][:60]!r}, looks like a footnote: delete it")


def _tidy(frame: pd.DataFrame, names: list[str] | None) -> pd.DataFrame:
    """Name the columns, and drop the empty rows and the columns with neither name nor values."""

    def blank(series: pd.Series) -> np.ndarray:
        if series.dtype == "category":
            return blank(series.cat.categories.to_series())[series.array.codes]
        return np.array([not text or text.isspace() for text in series.tolist()], dtype=bool)

    empty = np.arange(len(frame))
    for position in np.argsort([dtype != "category" for dtype in frame.dtypes], kind="stable"):
        if len(empty):
            empty = empty[blank(frame[position].iloc[empty])]
    if len(empty):
        frame = frame.drop(index=frame.index[empty])
    given = dict(enumerate(map(cells.unmark, names or ())))
    kept = [i for i in frame.columns if given.get(i) or not blank(frame[i]).all()]
    if names is None and kept:  # an item that nobody answered keeps its place
        kept = list(range(kept[-1] + 1))
    return frame[kept].set_axis(pd.Index([given.get(i) or i for i in kept], dtype=object), axis=1)
