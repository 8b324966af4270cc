"""Reading facts about items, such as their content area and text."""

import re

import numpy as np
import pandas as pd

from .._util.types import Label
from . import matrix, names, qmatrix
from .cells import is_number, name_key
from .table import Source, Table, read_table


def read_items(
    path: Source,
    *,
    item: Label | None = None,
    sheet: str | None = None,
    header: int | bool | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a table with one row for each item, for `ItemBank.with_metadata`.

    Parameters
    ----------
    path : path or DataFrame
        The table, in any format that `psycat.io.read_table` reads.
    item : str, optional
        The column of items, if its name is unusual.
    sheet, header, encoding : optional
        As in `read_responses`.

    Returns
    -------
    DataFrame
        The other named columns, by item. A column holds numbers if all its cells are numbers, and
        otherwise text, so ``007`` is kept.

    See Also
    --------
    read_bank, ItemBank.with_metadata

    Examples
    --------
    >>> import pandas as pd, psycat
    >>> psycat.read_items(pd.DataFrame({"Item ID": ["E1"], "area": ["sums"]})).to_dict()
    {'area': {'E1': 'sums'}}
    """
    usual = {"item": qmatrix.NAMES["item"]}
    table = read_table(path, usual, what="the items", sheet=sheet, header=header, encoding=encoding)
    item = table.require("item", item)
    columns = [column for column in table.columns if column != item and isinstance(column, str)]
    facts = {column: read_facts(table, column) for column in columns}
    return pd.DataFrame(facts, matrix.row_labels(table, item, "item"))


def read_facts(table: Table, column: str) -> np.ndarray:
    """Return a column as numbers if it holds nothing else, and otherwise as text."""
    if name_key(column) in map(name_key, names.CONTENT):  # a blueprint would count them apart
        table.check_spelling(column)
    texts = [text for text in table.distinct(column)[1] if text not in ("", "NA")]
    if texts and all(is_number(text) and not re.match(r"0\d", text) for text in texts):
        numbers = table.numbers(column, allow_missing=True)
        return numbers.astype(int) if (numbers % 1 == 0).all() else numbers
    return table.ids(column, allow_missing=True)
