"""Reading Q-matrices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._util.types import Label, Labels
from ..models.patterns import Levels, check_levels
from ..models.qmatrix import by_step
from . import matrix, names
from .cells import name_key
from .lists import read_lists
from .scales import Scale
from .table import Source, Table, read_table

NAMES = {
    "item": (*names.ITEM, "id", "name", "no", *names.ROW_NAMES),
    "attribute": names.ATTRIBUTE,
    "step": ("cat", "category"),
    "required": ("value", "q", "level"),
}
_REMARKS = (*NAMES["item"], "description", "text", "notes", "comment", "total", "sum")
_TICKS = ("x", "X", "✓", "✔", "√", "○")
_HINT = ". Give the number of levels, or ignore the column if it is not an attribute"


def read_q(
    path: Source,
    *,
    levels: Levels = None,
    item: Label | None = None,
    step: Label | None = None,
    separator: str | bool | None = None,
    ignore: Label | Labels = (),
    sheet: str | None = None,
    header: int | bool | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a Q-matrix, which says what attributes each item requires.

    A *wide* table has a row for each item and a column of 1 and 0 for each attribute. If it has
    no 0 at all, an empty cell is 0, and ``x`` may stand for 1. A *long* table has the columns
    ``item`` and ``attribute``, with one attribute in a cell or a list such as ``[2, 5]``.

    With a column ``step`` (``Cat`` in R's GDINA), each step of an item has its own row, for the
    sequential model.

    Parameters
    ----------
    path : path or DataFrame
        The table, in any format that `psycat.io.read_table` reads.
    levels : int or one for each attribute, optional
        The number of levels, 0 included, where it is more than two. A cell is then the level that
        the item requires; a long table has it in a column ``level``.
    item, step : str or False, optional
        These columns, if they are not found by their names or content; False if there is none.
    separator : str or False, optional
        What stands between several attributes in one cell of a long table, such as ``";"``; False
        if no cell is a list.
    ignore : str or list of str
        Columns that are not attributes.
    sheet, header, encoding : optional
        As in `read_responses`.

    Returns
    -------
    DataFrame
        Items x attributes, of whole numbers; with steps, the rows are by (item, step). Rows and
        columns without labels are numbered from 0.

    See Also
    --------
    read_responses, calibrate

    Examples
    --------
    >>> import pandas as pd, psycat
    >>> table = pd.DataFrame({"item": ["E1", "E2", "E2"], "step": [1, 1, 2], "add": [1, 0, 1]})
    >>> psycat.read_q(table.assign(carry=[0, 1, 1])).loc["E2"].to_numpy().tolist()
    [[0, 1], [1, 1]]
    """
    table = read_table(
        path, NAMES, what="the Q-matrix", sheet=sheet, header=header, encoding=encoding
    )
    ignored = [table.require("ignored column", name) for name in matrix.as_list(ignore)]
    columns = [column for column in table.columns if column not in ignored]
    attribute = matrix.find_named(table, "attribute", columns)
    if item is None:
        item = matrix.find_labels(table, "item", [c for c in columns if c != attribute], _REMARKS)
    else:
        item = table.find("item", item)
    step = find_step(table, item, columns) if step is None else table.find("step", step)
    columns = [column for column in columns if column not in (item, step)]
    if item is None and (attribute is not None or step is not None):
        table.fail(
            f"the column {attribute or step!r} lists {'attributes' if attribute else 'steps'}, and "
            "none lists items. A Q-matrix has a row for each item, or a column 'item'"
        )
    if attribute is None:
        if separator is not None:
            table.fail("a separator is for a column that lists attributes, and there is none")
        columns = matrix.drop_remarks(table, columns, columns, _REMARKS)
        return read_requirements(table, item, columns, step, levels)
    for column in columns:
        if column not in (attribute, table.find("required")) and _holds_marks(table, column):
            table.fail(
                f"the attributes could be listed in {attribute!r}, or be columns such as "
                f"{column!r}: ignore one or the other"
            )
    return read_listed(table.without(ignored), item, attribute, step, levels, separator)


def is_mark(text: str) -> bool:
    """Tell whether `text` could stand in a cell of a wide Q-matrix."""
    return matrix.is_answer(text) or text in _TICKS


def parse_levels(texts: list[str]) -> np.ndarray:
    """Return the level that each cell of a wide Q-matrix requires; an empty one requires none."""
    return np.nan_to_num(Scale(0, 9).parse(["1" if text in _TICKS else text for text in texts]))


def read_requirements(
    table: Table, item: Any, columns: Sequence[Any], step: Any = None, levels: Levels = None
) -> pd.DataFrame:
    """Return the Q-matrix in the `columns` of a wide table."""
    attributes = matrix.column_labels(table, columns, "attribute")
    highest = dict(zip(columns, check_levels(levels, attributes) - 1, strict=True))

    def read(column: Any) -> np.ndarray:
        if highest[column] == 1:
            values = table.booleans(column, allow_missing=True, missing=_TICKS, hint=_HINT)
        else:
            values = table.convert(column, Scale(0, highest[column]).parse, _TICKS)
        codes, texts = table.distinct(column)
        values[np.isin(texts, _TICKS)[codes]] = 1
        blanks.append(np.equal(texts, "")[codes])
        return values

    blanks: list[np.ndarray] = []
    values = matrix.stack(table, columns, read)
    ticked = not (values == 0).any()
    for column, value, blank in zip(columns, values.T, blanks, strict=True):
        table.check(~np.isnan(value) | (blank & ticked), column, "is missing: write 0 or 1")
    if step is None:
        return pd.DataFrame(
            np.nan_to_num(values).astype(int), matrix.row_labels(table, item, "item"), attributes
        )
    rows = read_steps(table, item, step)
    table.check(~rows.duplicated(), step, "is a step that the item has on an earlier row")
    return by_step(pd.DataFrame(np.nan_to_num(values).astype(int), rows, attributes), table.source)


def read_listed(
    table: Table,
    item: Any,
    attribute: Any,
    step: Any = None,
    levels: Levels = None,
    separator: str | bool | None = None,
) -> pd.DataFrame:
    """Return the Q-matrix of a table that names the attributes in a column."""
    table.check_spelling(item)
    row, rows = table.codes(item) if step is None else read_steps(table, item, step).factorize()
    source, column, attributes = read_lists(table, attribute, separator).explode()
    table.check(np.isin(np.arange(len(table)), source), attribute, "is missing")
    highest = check_levels(levels, attributes) - 1
    required, table = table.find("required"), table.take(source)
    if required is None or (name_key(required) == "level" and highest.max() == 1):
        if highest.max() > 1:
            table.fail("with levels, a long table needs a column 'level'")
        if required is not None and not _is_remark(table, required):
            table.fail(f"the column {required!r} could be levels: give their number or ignore it")
        values = np.ones(len(table))
    elif highest.max() == 1:
        values = table.booleans(required, hint=_HINT)
    else:
        values = table.numbers(required)
        valid = (values >= 0) & (values <= highest[column]) & (values % 1 == 0)
        table.check(valid, required, "is not one of the attribute's levels")
    index = pd.MultiIndex([np.arange(len(rows)), attributes], [row[source], column])
    q = matrix.spread(table, index, values).fillna(0).astype(int).rename_axis(columns="attribute")
    if step is None:
        return q.set_axis(rows.rename("item"))
    return by_step(q.set_axis(rows), table.source)


def read_steps(table: Table, item: Any, step: Any) -> pd.MultiIndex:
    """Return each row's (item, step), where an item's steps are 1, 2, ... without a gap."""
    table.check_spelling(item)
    (codes, items), steps = table.codes(item), table.numbers(step)
    n_steps = pd.Series(steps).groupby(codes).transform("nunique").to_numpy()
    valid = (steps >= 1) & (steps <= n_steps) & (steps % 1 == 0)
    table.check(valid, step, "is out of sequence: number each item's steps 1, 2, ...")
    return pd.MultiIndex.from_arrays([items[codes], steps.astype(int)], names=["item", "step"])


def find_step(table: Table, item: Any, columns: Sequence[Any]) -> Any:
    """Tell a column of steps from an attribute, or a content area, with the same name."""
    repeats = item is not None and len(table.distinct(item)[1]) < len(table)
    for column in (column for column in table.find_all("step") if column in columns):
        texts = [text.removesuffix(".0") for text in table.distinct(column)[1]]
        if name_key(column) == "step":
            if not {"", "0"}.intersection(texts) or not all(map(is_mark, texts)) or repeats:
                return column
        elif repeats and all(map(str.isdecimal, texts)) and table.find("attribute") is None:
            return column
    return None


def _holds_marks(table: Table, column: Any) -> bool:
    texts = table.distinct(column)[1]
    return any(texts) and all(map(is_mark, texts))


def _is_remark(table: Table, column: Any) -> bool:
    return not all(map(str.isdecimal, table.distinct(column)[1]))
