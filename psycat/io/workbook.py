"""Reading the cells of an xlsx workbook as text."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection
from typing import Any

import pandas as pd

from .._util.checks import name_some
from .._util.labels import label_key
from .cells import clean_text, name_key
from .layout import SAMPLE_ROWS, count_known, find_layout

_MAX_CELLS = 100_000_000


def split_workbook(
    data: bytes, known: Collection[str], header: int | bool | None, sheet: str | None
) -> tuple[list[str] | None, pd.DataFrame]:
    """Return the header of a sheet, and the cells below it (indexed by row)."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            rows = _read_rows(data, known, sheet)
    except (zipfile.BadZipFile, KeyError, SyntaxError, OSError) as error:
        raise ValueError(f"it is not an xlsx workbook, or is damaged ({error})") from None
    for row in rows:  # cells that are only formatted may reach to the edge of the sheet
        while row and not row[-1]:
            row.pop()
    while rows and not rows[-1]:
        rows.pop()
    width = max(map(len, rows), default=0)
    if len(rows) * width > _MAX_CELLS:
        raise ValueError(
            f"its values spread over {len(rows):,} rows and {width:,} columns, past the limit of "
            f"{_MAX_CELLS:,} cells: delete stray values, or save it as CSV"
        )
    for row in rows:
        row.extend([""] * (width - len(row)))
    names, start = find_layout(rows[:SAMPLE_ROWS], known, header)
    return names, pd.DataFrame(rows[start:], index=range(start + 1, len(rows) + 1), dtype=object)


def _read_rows(data: bytes, known: Collection[str], sheet: str | None) -> list[list[str]]:
    import openpyxl

    chosen = _choose_sheet(openpyxl.load_workbook(io.BytesIO(data), read_only=True), known, sheet)
    chosen.reset_dimensions()  # some programs state a wrong size
    rows = []
    formulas: set[tuple[int, int]] = set()
    for row in chosen.iter_rows():
        rows.append([_text(cell) for cell in row])
        formulas.update((cell.row, cell.column) for cell in row if cell.data_type == "f")
    if formulas:
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        results = book[chosen.title]
        results.reset_dimensions()
        for line, row in enumerate(results.iter_rows(), 1):
            for column, cell in enumerate(row, 1):
                if (line, column) not in formulas:
                    continue
                if cell.value is None and cell.data_type == "n":
                    raise ValueError(
                        f"the formula in cell {cell.coordinate} has no stored result: "
                        "open the workbook in a spreadsheet and save it"
                    )
                rows[line - 1][column - 1] = _text(cell)
    return rows


def _choose_sheet(book: Any, known: Collection[str], name: str | None) -> Any:
    if name is not None:
        named = [sheet for sheet in book.worksheets if name_key(sheet.title) == name_key(name)]
        if not named:
            raise ValueError(f"it has no sheet {name!r}, only {name_some(book.sheetnames)}")
        return next((sheet for sheet in named if sheet.title == name), named[0])
    tables, recognised = [], []
    for sheet in book.worksheets:
        sheet.reset_dimensions()
        rows = [[_text(cell) for cell in row] for row in sheet.iter_rows(max_row=50)]
        if sheet.sheet_state == "visible" and sum(any(row[1:]) for row in rows) > 1:
            tables.append(sheet)
            if any(count_known(row, known) >= 2 for row in rows):
                recognised.append(sheet)
    if len(tables) > 1 and len(recognised) != 1:
        titles = name_some(sheet.title for sheet in tables)
        raise ValueError(f"it has tables on the sheets {titles}: name the sheet to read")
    return (recognised or tables or book.worksheets)[0]


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        text = re.sub("_x(00[01][0-9A-F]|005F)_", lambda code: chr(int(code[1], 16)), value)
        return clean_text(text).strip()
    # The id 007 is often the number 7 in the format 000.
    if type(value) is int and cell.has_style and not cell.number_format.strip("0"):
        return str(value).zfill(len(cell.number_format))
    return label_key(value)
