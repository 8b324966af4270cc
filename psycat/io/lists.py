"""Reading a column in which a cell may name several skills."""

import csv
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._util.labels import label_key
from .cells import spelling_key
from .table import Table

# As Python, JSON, R and PostgreSQL write a list.
_BRACKETS = re.compile(r"\[(.*)\]|\{(.*)\}|c\((.*)\)|\((.*,.*)\)", re.DOTALL)
_LITERALS = re.compile(r"""(?:\s*(?:\d+(?:\.\d*)?L?|'[^']*'|"[^"]*")\s*(?:,|\s|$))*""")


class Lists(NamedTuple):
    """The distinct lists of a column."""

    codes: np.ndarray  # each row's position among `lists`
    lists: list[list[Any]]

    def explode(self) -> tuple[np.ndarray, np.ndarray, pd.Index]:
        """Return for each member of each row the row, and its position among the labels."""
        members = pd.Series(self.lists, dtype=object).iloc[self.codes].reset_index(drop=True)
        members = members.explode().dropna()
        codes, keys = pd.factorize(members.map(label_key))
        labels = dict(zip(codes[::-1].tolist(), members.tolist()[::-1], strict=True))
        return members.index.to_numpy(), codes, pd.Index([labels[i] for i in range(len(keys))])


def read_lists(table: Table, column: Hashable, separator: str | bool | None = None) -> Lists:
    """Return the skills in each cell, spelled alike wherever only their case differs.

    Without a `separator`, only what cannot be one name is split: ``[2, 5]``, ``a~~b``, ``2;5``. A
    cell that may be a name or a list is refused.
    """
    if separator is True or separator == "":
        raise ValueError(f"the separator must be a sign such as ';', or False, not {separator!r}")
    codes, labels = table.codes(column, allow_missing=True)
    lists = [[label] for label in labels.tolist()]
    if labels.dtype.kind not in "iuf" and separator is not False:
        texts = list(map(label_key, labels.tolist()))
        sign = separator or _find_separator(table, column, codes, texts)
        bracketed = all(map(_BRACKETS.fullmatch, texts)) and not any(":" in t for t in texts)
        for position, text in enumerate(texts):
            if (members := _split(text, sign, bracketed)) != [text]:
                lists[position] = members
    counts = np.bincount(codes + 1, minlength=len(lists) + 1)[1:]
    return Lists(codes, [*_spell_alike(lists, counts), []])  # the code -1 has no skill


def _split(text: str, sign: str, bracketed: bool) -> list[str]:
    if found := _BRACKETS.fullmatch(text):
        inner = found[found.lastindex or 1].strip()
        if _LITERALS.fullmatch(inner):
            literals = re.findall(r"""'([^']*)'|"([^"]*)"|(\d+(?:\.\d*[1-9])?)(?:\.0*)?""", inner)
            return [name for parts in literals if (name := "".join(parts).strip())]
        if bracketed and not text.startswith("("):
            return [name.strip() for name in next(csv.reader([inner], skipinitialspace=True))]
    return [part.strip() for part in text.split(sign) if part.strip()]


def _find_separator(table: Table, column: Hashable, codes: np.ndarray, texts: Sequence[str]) -> str:
    if any("~~" in text for text in texts) or any(map(_BRACKETS.fullmatch, texts)):
        return "~~"
    whole = {text.casefold() for text in texts}
    for sign in ";|, _":
        parts = [{part.strip() for part in text.casefold().split(sign)} - {""} for text in texts]
        several = [len(members) > 1 for members in parts]
        if not any(several):
            continue
        if all(part.isdecimal() for members in parts for part in members):
            # 1_2 may be a chapter and its section, and 1,2 a decimal number.
            if sign in ";|" or any(len(p) > 1 and p & whole for p in parts):
                return sign
            doubtful = several if sign != "_" else []
        elif sign in ";|":
            uses = Counter(part for members in parts for part in members)
            doubtful = [len(p) > 1 and max(uses[part] for part in p) > 1 for p in parts]
        else:  # names have commas and spaces
            doubtful = [sign == "," and len(p) > 1 and p <= whole for p in parts]
        if any(doubtful):
            problem = (
                f"could be one name, or list several: give the separator, {sign!r}, or False if "
                "there is none"
            )
            table.check(~np.append(doubtful, False)[codes], column, problem)
    return "~~"


def _spell_alike(lists: list[list[Any]], counts: np.ndarray) -> list[list[Any]]:
    """Give each name its most frequent spelling, so that the order of the rows does not matter."""
    uses: Counter[str] = Counter()
    for members, count in zip(lists, counts.tolist(), strict=True):
        uses.update({name: count for name in members if isinstance(name, str)})
    usual: dict[str, str] = {}
    for name in sorted(uses, key=lambda name: (-uses[name], name != spelling_key(name), name)):
        usual.setdefault(spelling_key(name), name)
    if len(usual) == len(uses):
        return lists
    spelled = {name: usual[spelling_key(name)] for name in uses}
    return [[spelled.get(name, name) for name in members] for members in lists]
