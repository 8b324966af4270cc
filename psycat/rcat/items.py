"""Reading a course's item table."""

import numpy as np
import pandas as pd

from ..io.table import Source, Table, read_table
from .limits import LEVELS, difficulty_numbers

NAMES = {
    "item": ["item id", "question", "question id", "problem", "problem id", "exercise"],
    "concept": ["concept id", "skill", "skill id", "kc", "kc id", "attribute"],
    "chapter": ["chapter id", "unit"],
    "difficulty": ["item difficulty", "level"],
    "type": ["item type", "question type"],
    "seconds": [],
    "offered": [],
    "concept_difficulty": [],
}


def read_items(
    path: Source, *, sheet: str | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """Read and check an item table, which has one row for each item and concept.

    Parameters
    ----------
    path : path or pandas.DataFrame
        A CSV, TSV or xlsx file, or a table. It needs the columns ``item``, ``concept``,
        ``chapter`` and ``difficulty`` (numbers that rise with hardness, or the words easy, easier,
        medium, harder and hard). It may have ``type`` (by default ``choice``), ``seconds``,
        ``concept_difficulty``, and ``offered`` (false for an item that no test may give).
    sheet, encoding : str, optional
        The sheet of a workbook, and the encoding of a text file that is not Unicode.

    Returns
    -------
    pandas.DataFrame
        Those columns, without repeated rows.
    """
    table = read_table(path, NAMES, what="the item table", sheet=sheet, encoding=encoding)
    columns = {role: table.require(role) for role in ("item", "concept", "chapter", "difficulty")}
    columns |= {role: name for role in NAMES if (name := table.find(role)) is not None}
    items = pd.DataFrame({role: _read(table, role, name) for role, name in columns.items()})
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
