"""Reading examinees' answers."""

import functools
import warnings
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from .._util.checks import name_some, plain
from .._util.labels import locate, zeros_hint
from . import matrix
from .key import Key, KeySource
from .table import Source, Table, read_table

_SCORED = ("correct", "is correct", "score", "scored", "得分", "正误", "점수", "정오")
_RAW = ("resp", "answer", "choice", "option", "value", "作答", "答案", "응답")
_NAMES = {
    "examinee": (
        *("examinee id", "student id", "person id", "user id", "subject id", "respondent id"),
        *("candidate id", "participant id", "idstud", "student", "person", "user", "respondent"),
        *("candidate", "participant", "learner", "pupil", "学号", "考号", "학번", "수험번호"),
        *("id", "sid", "pid", "subject", "case", "编号", "name", "student name", "full name"),
        *("姓名", "学生", "이름", "성명", "학생", *matrix.ROW_NAMES),
        *("no", "number", "序号", "번호"),
    ),
    "item": (*matrix.ITEM_NAMES, "task", "variable"),
    "correct": (*_SCORED, "response", *_RAW),
    "response": (*_RAW, *_SCORED),
}
_BACKGROUND = (
    *("examinee", *_NAMES["examinee"], "first name", "last name", "email", "class", "group"),
    *("school", "gender", "sex", "age", "date", "time", "weight", "total", "total score", "score"),
    *("notes", "comment", "班级", "性别", "总分", "반", "성별", "총점"),
)
_HINT = ". Declare it as a missing code, give a key to score it, or ignore the column"


def read_responses(
    path: Source,
    *,
    missing: Any = (),
    key: KeySource | None = None,
    key_sheet: str | None = None,
    choices: Iterable[Any] | None = None,
    examinee: Hashable | None = None,
    item: Hashable | None = None,
    response: Hashable | None = None,
    items: Iterable[Any] | None = None,
    ignore: Any = (),
    sheet: str | None = None,
    header: int | bool | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read right and wrong answers from a CSV, TSV or xlsx file.

    A *wide* table has a row for each examinee and a column for each item. A *long* table has a
    row for each answer, with columns for the examinee, the item and the response.

    Parameters
    ----------
    path : path or DataFrame
        The table. Answers are 1 and 0, TRUE and FALSE, or yes and no. An empty cell or ``NA`` is
        an item that was not given.
    missing : value or list of values
        Further codes for an item that was not given, such as ``[9, -1]``.
    key : mapping, Series, DataFrame or path, optional
        The right choice of each item (or a list of them), by which raw choices are scored. A
        file has the columns ``item`` and ``key``, or one row under the items' names.
    key_sheet : str, optional
        The sheet that holds the key: of the workbook `key`, or else of the responses' own.
    choices : iterable, optional
        With a `key`, every valid choice, such as ``"ABCD"``. Any other value is refused.
    examinee : str or False, optional
        The column of ids, if it is not found by its name or content; False if there is none.
    item, response : str, optional
        The columns of a long table, if they have unusual names.
    items : iterable, optional
        The items to read, in this order. By default, all.
    ignore : str or list of str
        Columns of a wide table that are not items.
    sheet : str, optional
        The sheet to read, in a workbook that holds several tables.
    header : int or bool, optional
        The header's line, from 1, or False if there is none. By default it is looked for.
    encoding : str, optional
        The encoding of a text file that is not Unicode, such as ``"cp1252"`` or ``"gb18030"``.

    Returns
    -------
    DataFrame
        Examinees x items: 1.0, 0.0, or NaN where the item was not given. Ids from a file are
        text; without ids, examinees are numbered from 0.

    Raises
    ------
    ValueError
        If a cell cannot be read, or could be read in two ways. The message gives its place.
    """
    if key is None and key_sheet is not None:
        key = path
    if choices is not None and key is None:
        raise ValueError("choices are for scoring with a key, and there is none")
    table = read_table(
        path, _NAMES, what="the responses", sheet=sheet, header=header, encoding=encoding
    )
    right = None if key is None else Key(key, choices, sheet=key_sheet, encoding=encoding)
    scorer = _Scorer(right, matrix.as_list(missing))
    wanted = None if items is None else matrix.as_list(items)
    item = table.find("item", item)
    role = "correct" if key is None else "response"
    if response is not None or (item is not None and table.find(role) is not None):
        columns = table.require("examinee", examinee or None), table.require("item", item)
        answers = _read_long(table, *columns, table.require(role, response), scorer, wanted)
    elif item not in (None, examinee) and matrix.find_named(table, "item", [item]) is not None:
        table.fail(
            f"the column {item!r} lists items, but no column of responses is found. A long table "
            "needs one, named 'response'; a wide table needs a row for each examinee"
        )
    else:
        answers = _read_wide(table, examinee, scorer, wanted, matrix.as_list(ignore))
    answers.index.name, answers.columns.name = "examinee", "item"
    return answers


def read_weights(path: Source, column: Hashable, **options: Any) -> np.ndarray:
    """Return a column of case weights, in the row order of `read_responses` for a wide table."""
    table = read_table(path, _NAMES, what="the responses", **options)
    if table.find("item") is not None:
        table.fail("weights need a wide table, with one row for each examinee")
    column = table.require("weight", column)
    weights = table.numbers(column)
    table.check(weights >= 0, column, "is negative")
    return weights


class _Scorer:
    """Turns a column into 1, 0 and NaN."""

    def __init__(self, key: Key | None, missing: list[Any]) -> None:
        self.key, self._missing = key, missing

    def __call__(self, table: Table, column: Any, item: Any) -> np.ndarray:
        if self.key is None:
            return table.booleans(column, allow_missing=True, missing=self._missing, hint=_HINT)
        return table.convert(column, functools.partial(self.key.score, item), self._missing)

    def check_keyed(self, table: Table, items: Iterable[Any]) -> None:
        if lacking := [item for item in items if self.key is not None and item not in self.key]:
            hint = zeros_hint(lacking, self.key.right if self.key else ())
            hint = hint or ". Ignore a column that is not an item"
            table.fail(f"the key lacks {name_some(lacking)}{hint}")


def _read_wide(
    table: Table, examinee: Any, scorer: _Scorer, wanted: list[Any] | None, ignore: list[Any]
) -> pd.DataFrame:
    ignored = [table.require("ignored column", name) for name in ignore]
    columns = [column for column in table.columns if column not in ignored]
    chosen = None if wanted is None else [table.require("item", name) for name in wanted]

    def unclaimed() -> list[Any]:
        named = set(chosen or ())
        return [c for c in columns if c not in named and c not in (scorer.key or ())]

    if examinee is None:
        examinee = matrix.find_labels(table, "examinee", unclaimed(), _BACKGROUND)
    else:
        examinee = table.find("examinee", examinee)
    columns = [column for column in columns if column != examinee]
    if chosen is None:
        chosen = matrix.drop_remarks(table, columns, unclaimed(), _BACKGROUND)
    items = matrix.column_labels(table, chosen, "item")
    scorer.check_keyed(table, items)
    named = dict(zip(chosen, items, strict=True))
    values = matrix.stack(table, chosen, lambda column: scorer(table, column, named[column]))
    gaps = table.lines[-1] - table.lines[0] + 1 - len(table) if table.from_file else 0
    if examinee is None and gaps and np.isnan(values).any():
        warnings.warn(
            f"{table.source}: empty rows ({gaps:,}) were left out. If they are "
            "examinees without answers, the others' numbers have moved: add a column of ids",
            stacklevel=3,
        )
    labels = matrix.row_labels(table, examinee, "examinee")
    if scorer.key is not None and examinee is not None:
        is_key = labels.astype(str).str.fullmatch("(?i)(answer ?)?key")
        table.check(~is_key, examinee, "is the key, not an examinee: delete this row")
    return pd.DataFrame(values, labels, items, copy=False)


def _read_long(
    table: Table, examinee: Any, item: Any, response: Any, scorer: _Scorer, wanted: list[Any] | None
) -> pd.DataFrame:
    codes, items = table.codes(item)
    chosen = np.arange(len(items)) if wanted is None else locate(wanted, items)
    if wanted is not None and (chosen < 0).any():
        table.fail(f"there is no item {name_some(np.array(wanted, dtype=object)[chosen < 0])}")
    scorer.check_keyed(table, items[chosen])
    values = np.full(len(table), np.nan)
    if scorer.key is None:
        rows = np.isin(codes, chosen)
        values[rows] = scorer(table.take(rows), response, None)
    else:
        rows_of = pd.Series(codes).groupby(codes).indices
        for code in chosen:
            values[rows_of[code]] = scorer(table.take(rows_of[code]), response, plain(items[code]))
    answers = matrix.spread(table, examinee, item, values)
    return answers if wanted is None else answers.iloc[:, chosen]
