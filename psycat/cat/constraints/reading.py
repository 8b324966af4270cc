"""Reading a test blueprint from a spreadsheet."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..._util.checks import name_some
from ..._util.types import Labels
from ...io.cells import parse_numbers
from ...io.table import Source, Table, read_table
from .content import Constraints

_WORDS = {
    "minimum": ("min", "minimum", "at least", "fewest", "lower"),
    "maximum": ("max", "maximum", "at most", "most", "upper"),
    "target": ("target", "count", "n", "number", "exactly", "weight", ""),
}
_PERCENT, _SHARE = {"%", "percent", "percentage", "pct"}, {"share", "proportion"}
_FILLERS = {"of", "item", "items", "questions", "test", "the", "bound"}
_NAMES = {"by": ("column", "dimension"), "value": ("quota", "name")}


def read_blueprint(
    path: Source,
    *,
    enemies: str | Iterable[str | Labels] = (),
    sheet: str | None = None,
    header: int | bool | None = True,
    encoding: str | None = None,
) -> Constraints:
    """Read content quotas from a table with one row for each quota.

    A row names its quota in one of two ways. Under a heading such as ``area``, which is a column of
    the bank's metadata or ``attribute``, it gives the value. Or it gives both, under ``by`` and
    ``value``. Its bounds stand under ``minimum``, ``maximum`` and ``target``, as counts or as
    shares of the test, such as ``25%`` or ``0.25``. An empty cell sets no bound. Under a heading
    with ``%``, ``percent`` or ``share``, every number is a share.

    Parameters
    ----------
    path : path or DataFrame
        A table. A column of ``notes`` is passed over.
    enemies : str or list, optional
        As in :class:`Constraints`.
    sheet, header, encoding : optional
        As in :func:`read_responses`.

    Returns
    -------
    Constraints

    See Also
    --------
    Constraints

    Examples
    --------
    >>> import pandas as pd, psycat
    >>> table = pd.DataFrame({"area": ["number", "data"], "min": ["40%", 3], "max": [None, 5]})
    >>> psycat.read_blueprint(table)
    Constraints(minimum={'area': {'number': '40%', 'data': 3}}, maximum={'area': {'data': 5}})
    """
    options: dict[str, Any] = {"sheet": sheet, "header": header, "encoding": encoding}
    table = read_table(path, _NAMES, what="the blueprint", **options)
    headings = {column: found for column in table.columns if (found := _heading(column))}
    if not headings:
        table.fail(f"no column among {name_some(table.columns)} is a minimum, maximum or target")
    quotas = _quotas(table.without([*headings, *filter(_is_remark, table.columns)]))
    bounds: dict[str, dict[Any, dict[Any, Any]]] = {kind: {} for kind in _WORDS}
    for column, (kind, scale) in headings.items():
        for row, bound in enumerate(_bounds(table, column, scale)):
            if bound is not None:
                by, value = quotas[row]
                if value in bounds[kind].setdefault(by, {}):
                    raise ValueError(f"{table.where(row, column)}: {value!r} has a {kind} already")
                bounds[kind][by][value] = bound
    if not any(bounds.values()):
        table.fail("it sets no bound")
    return Constraints(bounds["minimum"], bounds["maximum"], enemies, bounds["target"])


def _is_remark(column: Any) -> bool:
    return str(column).strip().lower().rstrip("s") in ("note", "comment", "remark", "description")


def _heading(column: Any) -> tuple[str, int | None] | None:
    """Return the kind of bound under this heading, and what makes its numbers percentages."""
    words = re.findall(r"[^\W_]+|%", str(column).lower())
    scale = 1 if _PERCENT.intersection(words) else 100 if _SHARE.intersection(words) else None
    rest = " ".join(word for word in words if word not in _PERCENT | _SHARE | _FILLERS)
    kinds = [kind for kind, names in _WORDS.items() if rest in names]
    return (kinds[0], scale) if kinds and words else None


def _quotas(table: Table) -> list[tuple[Any, Any]]:
    """Return what each row counts by, and the value that it counts."""
    if not table.columns:
        table.fail("no column names the quotas: add one such as 'area' or 'attribute'")
    by, value = table.find("by"), table.find("value")
    if by is not None and value is not None:
        return list(zip(table.ids(by), table.ids(value), strict=True))
    cells = {column: table.ids(column, allow_missing=True) for column in table.columns}
    quotas = []
    for row in range(len(table)):
        filled = [(column, ids[row]) for column, ids in cells.items() if ids[row] is not None]
        if len(filled) != 1:
            raise ValueError(
                f"{table.where(row)}: a row must name one quota, under one of "
                f"{name_some(table.columns)}. To count by two columns together, give the bank a "
                "column that joins them"
            )
        quotas.append(filled[0])
    return quotas


def _bounds(table: Table, column: Any, scale: int | None) -> list[int | str | None]:
    """Return each row's count, or its share as text such as "25%"."""
    codes, texts = table.distinct(column)
    marked = np.array([text.endswith("%") for text in texts])[codes]
    numbers = table.convert(column, _parse)
    given = ~np.isnan(numbers)
    table.check(~given | (numbers >= 0) & np.isfinite(numbers), column, "is no count or share")
    fractions = ~marked & (numbers > 0) & (numbers < 1)
    if scale == 100 and (numbers[~marked] > 1).any():
        scale = 1  # shares of 40 and 60 are percentages
    elif scale == 1 and (numbers[given & ~marked] <= 1).all() and fractions.any():
        scale = 100  # a spreadsheet stores a cell that shows 25% as 0.25
    elif scale is None and fractions.any() and (numbers[given] <= 1).all():
        table.check(numbers != 1, column, "could be one item or all: write 100%, or all as counts")
    shares = given & (marked | fractions | (scale is not None))
    percent = numbers * np.where(marked, 1, scale or 100)
    table.check(~shares | (percent <= 100), column, "is more than the whole test")
    table.check(~given | shares | (numbers % 1 == 0), column, "is neither a count nor a share")
    return [
        None if not known else f"{part:.12g}%" if share else int(number)
        for known, share, part, number in zip(given, shares, percent, numbers, strict=True)
    ]


def _parse(texts: list[str]) -> np.ndarray:
    return parse_numbers([text.removesuffix("%").strip() for text in texts], True)
