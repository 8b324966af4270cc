"""Splitting CSV and TSV text into cells."""

import contextlib
import csv
import io
import itertools
import json
import re
from collections import Counter, deque
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from .cells import clean_text
from .columns import Cells, Column
from .layout import SAMPLE_ROWS, Layout, Rows, find_layout

_SEPARATORS = "\t;,| "
_WIDTHS = (4, 8, 16, 24, 32, 40)  # in bytes, as `columns.factorize` takes them
_BLOCK = 1 << 18  # bytes that stay in the processor's cache


def decode(data: bytes, encoding: str | None) -> str:
    """Return the text of a file, with Unix line ends and composed accents."""
    try:
        text = data.decode(encoding or json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line} is not {error.encoding.upper()} text: save the file as CSV UTF-8 or "
            "xlsx, or name its encoding, such as cp1252, gb18030 or cp949"
        ) from None
    except LookupError as error:
        raise ValueError(str(error)) from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return clean_text(text)


def split_text(
    data: bytes, encoding: str | None, known: Collection[str], header: int | bool | None
) -> Cells:
    """Return the header of a text file and the cells below it."""
    if encoding or not data.isascii() or b"\0" in data or b"\r" in data:
        data = decode(data, encoding).encode()
    separator = None
    if hint := re.match(rb'"?sep=([ -~\t])"?[,;\t]*\n', data, re.IGNORECASE):
        separator, data = hint[1].decode(), data[hint.end() - 1 :]
    separator = separator or _find_separator(data)
    if separator == " ":
        data = re.sub(rb" +(?=\n|\Z)", b"", data)
    try:
        sample = list(itertools.islice(_records(data, separator), SAMPLE_ROWS))
        rows = [[cell.strip() for cell in row] for _, row in sample]
        layout = find_layout(rows, known, header)
        if not any(map(any, rows[layout.start :])):
            return Cells(layout.names, [], pd.RangeIndex(0))
        first_line = sample[layout.start][0]
        start = sum(map(len, itertools.islice(io.BytesIO(data), first_line - 1)))
        columns, lines = _split_body(data, start, separator, rows, layout, first_line)
        return Cells(layout.names, columns, lines, separator)
    except (csv.Error, pd.errors.ParserError) as error:
        raise ValueError(
            f"it is not a table, or a quotation mark is not closed ({error})"
        ) from None


def _records(data: bytes, separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """Yield each row, with the line on which it starts."""
    lines = map(bytes.decode, io.BytesIO(data))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    for row in reader:
        yield line, row
        line = reader.line_num + 1


def _find_separator(data: bytes) -> str:
    """Return the separator that splits the most rows alike; a space only if no other does."""

    def agreement(separator: str) -> tuple[float, int]:
        try:
            rows = [row for _, row in itertools.islice(_records(data, separator), 100) if row]
        except csv.Error:
            return 0, 0
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, count = max(widths.items(), key=lambda pair: pair[::-1], default=(0, 0))
        if separator == " ":
            return (0.5 if count and 2 * count > len(rows) else -1), width
        # On a tie, commas are decimal signs or part of names.
        return count, -_SEPARATORS.index(separator) if count else separator == ","

    return max(_SEPARATORS, key=agreement)


def _split_body(
    data: bytes, start: int, separator: str, rows: Rows, layout: Layout, first_line: int
) -> tuple[list[Column], pd.Index]:
    """Return the columns from the byte `start` on, and each row's line."""
    sample = [row for row in rows[layout.start :] if any(row)]
    names = layout.names or ["?"] * len(sample[0])
    width = len(names)
    n_lines, n_empty, n_separators = _count(data, start, separator)
    if all(len(row) == width for row in sample):
        with contextlib.suppress(ValueError):  # the rows are then measured one by one
            columns = _parse(data, start, separator, width, sample)
            # The parser refuses a row that is too long, so with the right total none is too short.
            surplus = n_separators - (width - 1) * (n_lines - n_empty)
            if b'"' in data:
                surplus -= sum(_count_within(column, separator) for column in columns)
            if not surplus and len(columns[0]) == n_lines:
                return columns, pd.RangeIndex(first_line, first_line + n_lines)
    while not names[-1]:
        names = names[:-1]
    body, starts = data[start:], []
    for line, row in _records(body, separator):
        starts.append(first_line + line - 1)
        if len(row) != len(names):
            width = max(width, len(row))
            # A cell too few or too many may have moved the others to the wrong column.
            if "".join(row[len(layout.names or names) :] if row[len(names) :] else row).strip():
                fault = "few" if len(row) < len(names) else "many"
                raise ValueError(
                    f"line {starts[-1]} has too {fault} cells, "
                    f"{len(row)} for {len(names)} columns: {separator.join(row)[:60]!r}"
                )
    if len(starts) < n_lines:
        # Two stray quotation marks would make one cell of all the lines between them.
        deque(_records(body, separator, strict=True), maxlen=0)
    top = separator.join(['""'] * width).encode() + b"\n"  # settles the number of columns
    columns = _parse(top + body, 0, separator, width, sample)
    return [column[1:] for column in columns], pd.Index(starts)


def _count(data: bytes, start: int, separator: str) -> tuple[int, int, int]:
    """Return the numbers of lines, empty lines and separators from the byte `start` on."""
    signs, counts = np.frombuffer(data, np.uint8, offset=start), np.zeros(3, np.int64)
    for at in range(0, len(signs), _BLOCK):
        ends = signs[at : at + _BLOCK + 1] == ord("\n")
        found = ends[:_BLOCK], ends[1:] & ends[:-1], signs[at : at + _BLOCK] == ord(separator)
        counts += list(map(np.count_nonzero, found))
    n_ends, n_empty, n_separators = counts.tolist()
    return n_ends + (not data.endswith(b"\n")), n_empty, n_separators


def _count_within(column: Column, separator: str) -> int:
    if column.dtype.kind == "S":
        return int(np.count_nonzero(column.view(np.uint8) == ord(separator)))
    return "".join(column).count(separator)


def _size(cells: set[str]) -> int:
    """Return the bytes that a column with these first cells is likely to need, or 0 if too many."""
    longest = max(len(cell.encode()) for cell in cells)
    spare = 4 if len(cells) > 50 and longest < 4 else longest > 7  # row numbers grow
    return next((size for size in _WIDTHS if size > longest + spare), 0)


def _parse(data: bytes, start: int, separator: str, width: int, sample: Rows) -> list[Column]:
    def read(dtypes: dict[int, str], only: list[int] | None = None) -> dict[int, Column]:
        file = io.BytesIO(data)
        file.seek(start)
        frame = pd.read_csv(
            file,
            sep=separator,
            header=None,
            dtype=dtypes,
            usecols=only,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
        return {i: np.ascontiguousarray(column, dtypes[i]) for i, column in frame.items()}

    # Bytes of a fixed width are read many times as fast as strings. The last one must stay unused.
    sizes = [_size(set(cells)) for cells in itertools.zip_longest(*sample, fillvalue="")]
    sizes += [_WIDTHS[0]] * (width - len(sizes))
    if width < 20:  # in a long table, the sample may show few of a column's labels
        sizes = [size and max(size, 8) for size in sizes]
    columns = read({i: f"S{size}" if size else "O" for i, size in enumerate(sizes)})
    is_bytes = (i for i, column in columns.items() if column.dtype.kind == "S")
    if cut := [i for i in is_bytes if columns[i].view(np.uint8)[sizes[i] - 1 :: sizes[i]].any()]:
        columns |= read(dict.fromkeys(cut, "O"), cut)
    return list(columns.values())
