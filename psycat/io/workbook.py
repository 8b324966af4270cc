"""Reading the cells of a workbook as text."""

import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from .._util.checks import require
from .cells import clean_text
from .columns import Cells, as_text, from_rows
from .layout import SAMPLE_ROWS, choose_table, find_layout

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # of zip, and of xls
_MAX_CELLS = 100_000_000


def split_workbook(
    data: bytes, known: Collection[str], header: int | bool | None, sheet: str | None
) -> Cells:
    """Return the header of a sheet and the cells below it."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            index = _index_of_xlsx(data)
            # Only openpyxl shows formulas and number formats, and it reads only ordinary xlsx.
            if b"schemas.openxmlformats.org/spreadsheetml" in index:
                stale = re.search(rb'fullCalcOnLoad="(1|true)"', index) is not None
                rows = _read_xlsx(data, known, sheet, stale)
            else:
                rows = _read_other(data, known, sheet)
    except (zipfile.BadZipFile, KeyError, SyntaxError, OSError) as error:
        raise ValueError(f"it is not a workbook, or is damaged ({error})") from None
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
    return from_rows(names, rows[start:], start + 1)


def _index_of_xlsx(data: bytes) -> bytes:
    if not data.startswith(b"PK"):
        return b""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = [name for name in archive.namelist() if re.fullmatch(r"xl/workbook\d*\.xml", name)]
        return archive.read(names[0]) if names else b""


def _choose_sheet(
    visible: Mapping[str, bool],
    read: Callable[[str], Iterable[list[str]]],
    known: Collection[str],
    name: str | None,
) -> str:
    if name is not None or len(visible) == 1:
        return choose_table(dict.fromkeys(visible, ()), known, name)
    tops = {title: list(itertools.islice(read(title), 50)) for title in visible if visible[title]}
    tables = {t: rows for t, rows in tops.items() if sum(any(row[1:]) for row in rows) > 1}
    return choose_table(tables, known, None) if tables else next(iter(visible))


def _read_other(data: bytes, known: Collection[str], sheet: str | None) -> list[list[str]]:
    """Read xls, xlsb, ods or Strict Open XML."""
    calamine = require("python_calamine", "formats")

    def read(title: str) -> Iterable[list[str]]:
        rows = book.get_sheet_by_name(title).to_python(skip_empty_area=False, preserve_errors=True)
        return ([_text(getattr(value, "value", value)) for value in row] for row in rows)

    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        shown = calamine.SheetVisibleEnum.Visible
        visible = {about.name: about.visible == shown for about in book.sheets_metadata}
        return list(read(_choose_sheet(visible, read, known, sheet)))
    except calamine.CalamineError as error:
        raise ValueError(f"it is not a workbook, is damaged or has a password ({error})") from None


def _read_xlsx(
    data: bytes, known: Collection[str], sheet: str | None, stale: bool
) -> list[list[str]]:
    """Read a sheet. `stale` says that its writer did not compute the formulas."""
    import openpyxl

    def cells(book: Any, title: str) -> Iterable[Any]:
        book[title].reset_dimensions()  # some programs state a wrong size
        return book[title].iter_rows()

    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True)
    visible = {page.title: page.sheet_state == "visible" for page in book.worksheets}
    title = _choose_sheet(
        visible, lambda title: (list(map(_cell, row)) for row in cells(book, title)), known, sheet
    )
    rows = []
    formulas: set[tuple[int, int]] = set()
    for row in cells(book, title):
        rows.append(list(map(_cell, row)))
        formulas.update((cell.row, cell.column) for cell in row if cell.data_type == "f")
    if formulas:
        results = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        for line, row in enumerate(cells(results, title), 1):
            for column, cell in enumerate(row, 1):
                if (line, column) not in formulas:
                    continue
                # XlsxWriter stores 0 in the place of every result.
                if (cell.value is None and cell.data_type == "n") or (stale and cell.value == 0):
                    raise ValueError(
                        f"the formula in cell {cell.coordinate} has no stored result: "
                        "open the workbook in a spreadsheet, recalculate it and save it"
                    )
                rows[line - 1][column - 1] = _cell(cell)
    return rows


def _cell(cell: Any) -> str:
    value = cell.value
    if type(value) is int and abs(value) >= 10**15:  # a sheet has rounded it to 15 digits
        return as_text(float(value))
    # The id 007 is often the number 7 in the format 000.
    if type(value) is int and cell.has_style and not cell.number_format.strip("0"):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, str) and "_x" in value:
        escaped = "_x(00[01][0-9A-F]|005F|FFF[EF])_"
        value = re.sub(escaped, lambda code: chr(int(code[1], 16)), value)
    return _text(value)


def _text(value: Any) -> str:
    if value is None:
        return ""
    return clean_text(value).strip() if isinstance(value, str) else as_text(value)
