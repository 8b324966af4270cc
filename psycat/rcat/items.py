"""Reading a course's item table."""

import numpy as np
import pandas as pd

from ..io import names
from ..io.lists import read_lists
from ..io.table import Source, Table, read_table
from .limits import LEVELS, difficulty_numbers

NAMES = {
    "item": names.ITEM,
    "concept": ("concept id", *names.ATTRIBUTE),
    "chapter": ["chapter id", "unit"],
    "difficulty": ["item difficulty", "level"],
    "type": ["item type", "question type"],
    "seconds": [],
    "offered": [],
    "concept_difficulty": [],
}


def read_items(
    path: Source,
    *,
    separator: str | bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read and check an item table, which has one row for each item and concept.

    Parameters
    ----------
    path : path or pandas.DataFrame
        A file or a table. It needs the columns ``item``, ``concept``,
        ``chapter`` and ``difficulty`` (numbers that rise with hardness, or the words easy, easier,
        medium, harder and hard). It may have ``type`` (by default ``choice``), ``seconds``,
        ``concept_difficulty``, and ``offered`` (false for an item that no test may give).
    separator : str or False, optional
        What stands between several concepts in one cell, as in `psycat.read_q`.
    sheet, encoding : str, optional
        The sheet of a workbook, and the encoding of a text file that is not Unicode.

    Returns
    -------
    pandas.DataFrame
        Those columns, without repeated rows.

    See Also
    --------
    Course, psycat.kt.read_log

    Examples
    --------
    >>> from psycat import rcat
    >>> log, items = rcat.random_course(40, rng=0)
    >>> {"item", "concept", "chapter", "difficulty"} <= set(rcat.read_items(items))
    True
    """
    table = read_table(path, NAMES, what="the item table", sheet=sheet, encoding=encoding)
    columns = {role: table.require(role) for role in ("item", "concept", "chapter", "difficulty")}
    columns |= {role: name for role in NAMES if (name := table.find(role)) is not None}
    rows, codes, concepts = read_lists(table, columns["concept"], separator).explode()
    table.check(np.isin(np.arange(len(table)), rows), columns["concept"], "is missing")
    table, concept = table.take(rows), concepts.to_numpy()[codes]
    items = pd.DataFrame(
        {r: concept if r == "concept" else _read(table, r, name) for r, name in columns.items()}
    )
    for role in items.columns[2:]:
        owner = "concept" if role == "concept_difficulty" else "item"
        first = items.groupby(owner, sort=False)[role].transform("first")
        problem = f"differs from an earlier row of the same {owner}"
        table.check((items[role] == first).to_numpy(), columns[role], problem)
    if "type" not in items:
        items.insert(4, "type", "choice")
    return items.drop_duplicates(["item", "concept"], ignore_index=True)


def _read(table: Table, role: str, column: str) -> np.ndarray:
    if role.endswith("difficulty"):
        codes, texts = table.distinct(column)
        words = pd.Series(texts).str.lower()
        if not words.isin(LEVELS).any():
            return table.numbers(column)
        table.check(words.isin(LEVELS).to_numpy()[codes], column, f"is none of {', '.join(LEVELS)}")
        return difficulty_numbers(words)[codes]
    if role == "seconds":
        seconds = table.numbers(column)
        table.check(seconds > 0, column, "is not above 0")
        return seconds
    if role == "type":
        return np.char.lower(table.ids(column).astype(str)).astype(object)
    return table.booleans(column) == 1 if role == "offered" else table.ids(column)
