"""Reading examinees' answers."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from .._util.checks import check_choice, name_some
from .._util.labels import check_unique, label_key, locate
from .._util.types import Label, Labels
from . import exports, matrix, names
from .key import KeySource, read_key
from .scales import ByItem, Nominal, Rule, Scales
from .table import Source, Table, read_table

_EXAMINEE = (*names.EXAMINEE, *names.ROW_ID, *names.PERSON_NAME, *names.ROW_NUMBER)
_NAMES = {
    "examinee": _EXAMINEE,
    "item": (*names.ITEM, "task", "variable"),
    "correct": (*names.SCORE, *names.CHOICE),
    "response": (*names.CHOICE, *names.SCORE),
}
_LEVELS = ("examinee", "item")
_ATTEMPTS = ". If these are attempts, keep the first or the last"
_REMARKS = (*_EXAMINEE, *names.REMARKS)
# A long table stays long past this many cells, unless it fills more than this share of them.
_DENSE_CELLS, _DENSE_SHARE = 20_000_000, 0.1


def read_responses(
    path: Source,
    *,
    max_score: float | ByItem | None = None,
    min_score: int | ByItem = 0,
    reverse: Label | Labels = (),
    increment: float | None = None,
    partial_credit: bool = False,
    missing: Label | Labels | ByItem = (),
    omitted: Label | Labels = (),
    key: KeySource | None = None,
    key_sheet: str | None = None,
    choices: Labels | ByItem | None = None,
    examinee: Label | None = None,
    item: Label | None = None,
    response: Label | None = None,
    items: Labels | None = None,
    ignore: Label | Labels = (),
    where: Mapping[str, Any] | None = None,
    keep: Literal["first", "last"] | None = None,
    sparse: bool | None = None,
    sheet: str | None = None,
    header: int | bool | None = None,
    encoding: str | None = None,
) -> pd.DataFrame | pd.Series:
    """Read examinees' scores or choices from a file.

    A *wide* table has a row for each examinee and a column for each item. A *long* table has a
    row for each answer, with columns for the examinee, the item and the response. The quiz
    exports of Moodle, Canvas and ZipGrade are recognised.

    Every cell must be an answer that the options allow, so that a code such as 9 is never taken
    for a score. By default the answers are 1 and 0, TRUE and FALSE, or yes and no. An empty cell
    or ``NA`` is an item that was not given.

    Parameters
    ----------
    path : path or DataFrame
        The table, in any format that `psycat.io.read_table` reads.
    max_score : number or mapping, optional
        The highest score, of all items or by item. An item that a mapping leaves out is 0 or 1.
        By default a row named "Out of" or "Points possible" gives them, if the file has one; they
        are then in the result's ``attrs["max_score"]``.
    min_score : int or mapping
        The lowest score, such as 1 for a rating scale. The values are kept as they are.
    reverse : label or list of labels
        Items that are worded the other way round: x becomes ``min_score + max_score - x``.
    increment : float, optional
        What the scores go up in, if not whole numbers: 0.5 for half marks. Pass the same scores
        to :func:`calibrate` as `categories`, if some items may lack one in this file.
    partial_credit : bool
        Whether any number between the lowest and the highest score is valid.
    missing : value, list of values, or mapping of them by item
        Further codes for an item that was not given, such as ``[9, -1]``.
    omitted : value or list of values
        Codes for an item that was seen and left unanswered, which gets its lowest score. They
        count even if an SPSS or Stata file declares them missing. ``""`` is an empty cell.
    key : mapping, Series, DataFrame or path, optional
        The right choice of each item, by which raw choices are scored: one choice, a list, or a
        mapping from choices to points. A file has the columns ``item`` and ``key``, or one row
        under the items' names. An item without a key needs a `max_score`. Where a statistical
        program's codes have the labels A, B, ..., the key may use either.
    key_sheet : str, optional
        The sheet that holds the key: of the workbook `key`, or else of the responses' own.
    choices : iterable or mapping, optional
        Every valid choice, such as ``"ABCD"``, of all items or by item. Without a `key` the
        choices are returned unscored, for nominal items or the analysis of distractors.
    examinee : str or False, optional
        The column of ids, if it is not found by its name or content; False if there is none.
    item, response : str, optional
        The columns of a long table, if they have unusual names.
    items : iterable, optional
        The items to read, in this order. By default, all.
    ignore : str or list of str
        Columns of a wide table that are not items.
    where : mapping, optional
        Read only the rows that have these values, as in ``{"wave": 1}`` or ``{"form": ["A"]}``.
    keep : {"first", "last"}, optional
        Which row counts, in the file's order, where an examinee has several attempts at the test
        or, in a long table, at an item. By default they are refused, unless the answers agree.
    sparse : bool, optional
        Whether to return a Series, whose memory is in proportion to the answers. By default only
        for a long table that would fill under a tenth of more than 20 million cells.
    sheet : str, optional
        The sheet of a workbook, or the object in an R file, if there are several tables.
    header : int or bool, optional
        The header's line, from 1, or False if there is none. By default it is looked for.
    encoding : str, optional
        The encoding of a text file that is not Unicode, such as ``"cp1252"`` or ``"gb18030"``.

    Returns
    -------
    DataFrame or Series
        Examinees x items, with NaN where the item was not given; or a Series by (examinee, item).
        Ids from a file are text; without ids, examinees are numbered from 0.

    Raises
    ------
    ValueError
        If a cell cannot be read, or could be read in two ways. The message gives its place.

    See Also
    --------
    read_examinees, read_q, read_bank, calibrate, score

    Examples
    --------
    >>> import pandas as pd, psycat
    >>> table = pd.DataFrame({"id": ["Ann", "Bo"], "E1": [2, 0], "E2": [1, 9]})
    >>> psycat.read_responses(table, max_score=2, missing=9).to_numpy().tolist()
    [[2.0, 1.0], [0.0, nan]]
    """
    if increment is not None and partial_credit:
        raise ValueError("give an increment, or partial_credit for any score at all, not both")
    if key is None and key_sheet is not None:
        key = path
    which = None if keep is None else check_choice(keep, ("first", "last"), "attempt to keep")
    table = open_table(path, where, sheet=sheet, header=header, encoding=encoding)
    wanted = None if items is None else matrix.as_list(items)
    check_unique(pd.Index(wanted or []), "among the items to read, this one")
    ignored = matrix.as_list(ignore)
    raw = key is not None or (choices is not None and not _are_scores(choices))
    if (quiz := exports.as_quiz(table, raw, max_score is not None, examinee)) is not None:
        table, examinee = quiz.table, quiz.examinee
        partial_credit |= quiz.in_shares
        wanted = wanted or [label for label in quiz.items if label not in ignored]
        ignored, where = [], None
    ignored = [table.require("ignored column", name) for name in ignored]
    answered, role = table.without(ignored), "response" if raw else "correct"
    columns, full_marks = long_columns(answered, examinee, item, response, role), dict[Any, float]()
    if columns is None:
        table, full_marks = matrix.split_full_marks(table, answered.columns)
    if max_score is not None or choices is not None:
        full_marks = {}
    elif wanted is None:
        matrix.check_subtotals(table, full_marks)
    scales = Scales(
        key=None if key is None else read_key(key, sheet=key_sheet, encoding=encoding),
        choices=choices,
        min_score=min_score,
        max_score=full_marks or max_score,
        reverse=reverse,
        increment=increment,
        partial_credit=partial_credit,
        missing=missing,
        omitted=omitted,
        also_missing=() if quiz is None else quiz.missing,
    )
    if columns is None:
        if header is None:
            _check_header(table, scales)
        filters = [table.require("column", name) for name in where or ()]
        ids = table.find("examinee", examinee)
        ignored += [column for column in filters if column != ids]
        answers = _read_wide(table, examinee, scales, wanted, ignored, which)
        answers = _as_series(answers) if sparse else answers
        answers.attrs |= {"max_score": full_marks} if full_marks else {}
        return answers
    return _read_long(table, columns, scales, wanted, which, sparse)


class _LongColumns(NamedTuple):
    examinee: Any
    item: Any
    response: Any


def open_table(path: Source, where: Mapping[str, Any] | None, **layout: Any) -> Table:
    """Return the rows of a table of examinees that `where` asks for."""
    table = exports.without_summary(read_table(path, _NAMES, what="the responses", **layout))
    for name, values in (where or {}).items():
        table = table.having(table.require("column", name), matrix.as_list(values))
    return table


def _are_scores(choices: Any) -> bool:
    """Tell a bank's `categories` that are all numbers from a test's options."""
    by_item = isinstance(choices, Mapping | pd.Series)
    return by_item and not any(isinstance(c, str) for _, own in choices.items() for c in own)


def long_columns(
    table: Table, examinee: Any, item: Any, response: Any, role: str
) -> _LongColumns | None:
    """Return the columns of a long table, or None for a wide one."""
    item = table.find("item", item)
    if response is None and (item is None or table.find(role) is None):
        if item not in (None, examinee) and matrix.find_named(table, "item", [item]) is not None:
            table.fail(
                f"the column {item!r} lists items, but no column of responses is found. A long "
                "table needs one, named 'response'; a wide table needs a row for each examinee"
            )
        return None
    who, item = table.require("examinee", examinee or None), table.require("item", item)
    if examinee is None:
        who = matrix.repeating_labels(table, "examinee", who)
    return _LongColumns(who, item, table.require(role, response))


def _check_header(table: Table, scales: Scales) -> None:
    """Refuse a first row such as 0, 2, 1, which may be the first examinee's scores."""
    if table.from_file and table.has_header and table.find("examinee") is None:
        rule, top = scales.common, table.columns[1:]
        if top and _is_declared(scales) and rule.admits(top):
            table.fail(
                f"its first row, {name_some(table.columns, 4)}, could be names or data: pass "
                "header=True or header=False"
            )


def _is_declared(scales: Scales) -> bool:
    return scales.key is None and (scales.has_maximum or scales.is_raw)


def _keeps_text(rule: Rule) -> bool:
    return isinstance(rule.kind, Nominal) and rule.kind.is_text


def _read_wide(
    table: Table,
    examinee: Any,
    scales: Scales,
    wanted: list[Any] | None,
    ignored: list[Any],
    keep: str | None,
) -> pd.DataFrame:
    columns = [column for column in table.columns if column not in ignored]
    chosen = None if wanted is None else [table.require("item", name) for name in wanted]

    def unclaimed() -> list[Any]:
        named = set(chosen or ())
        return [c for c in columns if c not in named and label_key(c) not in scales.named]

    parts, full_names = list[Any](), None
    if examinee is not None:
        examinee = table.find("examinee", examinee)
    elif (examinee := _find_examinee(table, unclaimed(), scales)) is None:
        parts, full_names = matrix.full_names(table, unclaimed())
    columns = [column for column in columns if column != examinee and column not in parts]
    table = one_attempt(table, examinee, keep)
    if chosen is None:
        suspects = unclaimed()
        if _keeps_text(scales.common):  # words such as "agree" are then no free text
            suspects = [c for c in suspects if not _holds_choices(table, c, scales.common)]
        chosen = matrix.drop_remarks(table, columns, suspects, _REMARKS, names.BACKGROUND)
    items = matrix.column_labels(table, chosen, "item")
    rules = dict(zip(chosen, scales.rules(table, items), strict=True))
    values = matrix.stack(table, chosen, lambda column: rules[column].read(table, column))
    if examinee is None and not parts and table.n_empty and np.isnan(values).any():
        warnings.warn(
            f"{table.source}: empty rows ({table.n_empty:,}) were left out. If they are "
            "examinees without answers, the others' numbers have moved: add a column of ids",
            stacklevel=3,
        )
    labels = matrix.row_labels(table, examinee, "examinee") if full_names is None else full_names
    if examinee is not None:
        matrix.check_examinees(table, examinee, labels)
    if scales.is_raw and examinee is not None:
        is_key = labels.astype(str).str.fullmatch("(?i)(answer ?)?key")
        table.check(~is_key, examinee, "is the key, not an examinee: delete this row")
    return _with_choices(pd.DataFrame(values, labels, items, copy=False), rules.values(), scales)


def _as_series(answers: pd.DataFrame) -> pd.Series:
    """Return the answers given, and one NaN for an examinee who gave none."""
    kept = answers.notna().to_numpy(copy=True)
    kept[:, 0] |= ~kept.any(axis=1)
    index = pd.MultiIndex([answers.index, answers.columns], kept.nonzero(), names=_LEVELS)
    return pd.Series(answers.to_numpy()[kept], index, name="response")


def one_attempt(table: Table, examinee: Any, keep: str | None) -> Table:
    """Return the row of each examinee that `keep` asks for; without it, a second is refused."""
    if examinee is None:
        if keep is not None:
            table.fail("keep chooses among an examinee's attempts, and there is no column of ids")
        return table
    codes, _ = table.codes(examinee, unique=keep is None, advice=_ATTEMPTS)
    return table if keep is None else table.take(~pd.Index(codes).duplicated(keep))


def _find_examinee(table: Table, among: Sequence[Any], scales: Scales) -> Any:
    column = matrix.find_labels(table, "examinee", among, (*_REMARKS, *names.BACKGROUND))
    guessed = column is not None and column not in table.find_all("examinee")
    if guessed and _is_declared(scales) and scales.common.admits(table.distinct(column)[1][:200]):
        if _keeps_text(scales.common):
            return None
        table.fail(
            f"the column {column!r} could hold ids or answers: name the examinee's column, or "
            "pass examinee=False"
        )
    return column


def _holds_choices(table: Table, column: Any, rule: Rule) -> bool:
    return any(text and rule.admits([text]) for text in table.distinct(column)[1][:100])


def _read_long(
    table: Table,
    columns: _LongColumns,
    scales: Scales,
    wanted: list[Any] | None,
    keep: str | None,
    sparse: bool | None,
) -> pd.DataFrame | pd.Series:
    table.check_spelling(columns.examinee)
    table.check_spelling(columns.item)
    (row, examinees), (column, items) = table.codes(columns.examinee), table.codes(columns.item)
    if wanted is not None:
        chosen = locate(wanted, items)
        if (chosen < 0).any():
            table.fail(f"there is no item {name_some(np.array(wanted, dtype=object)[chosen < 0])}")
        column = locate(items, wanted)[column]
        kept = column >= 0
        table, row, column, items = table.take(kept), row[kept], column[kept], items[chosen]
    rules = scales.rules(table, items)
    values = _read_by_rule(table, columns.response, rules, column)
    index = pd.MultiIndex([examinees, items], [row, column], names=_LEVELS, verify_integrity=False)
    if keep is not None:
        rows = matrix.one_of_each_pair(index, values, keep)
        table, index, values = table.take(rows), index[rows], values[rows]
    if sparse is None:
        sparse = len(examinees) * len(items) > max(_DENSE_CELLS, len(table) / _DENSE_SHARE)
    if not sparse:
        return _with_choices(matrix.spread(table, index, values), rules, scales)
    if (distinct := matrix.distinct_pairs(table, index, values)) is not None:
        values, index = values[distinct], index[distinct]
    if scales.texts:
        is_text = np.array(list(map(_keeps_text, rules)))[index.codes[1]]
        values = np.where(is_text, scales.labelled(np.where(is_text, values, np.nan)), values)
    return pd.Series(values, index, name="response", dtype=values.dtype, copy=False)


def _read_by_rule(table: Table, response: Any, rules: list[Rule], item: np.ndarray) -> np.ndarray:
    numbers: dict[Rule, int] = {}
    of_item = np.array([numbers.setdefault(rule, len(numbers)) for rule in rules], np.int32)
    if len(numbers) == 1:
        return rules[0].read(table, response)
    values, distinct = np.empty(len(table)), list(numbers)
    for number, rows in pd.Series(item).groupby(of_item[item]).indices.items():
        values[rows] = distinct[number].read(table.take(rows), response)
    return values


def _with_choices(answers: pd.DataFrame, rules: Iterable[Rule], scales: Scales) -> pd.DataFrame:
    """Put the labels of choices that are text in the place of their numbers."""
    is_text = np.array(list(map(_keeps_text, rules)))
    if not is_text.any():
        return answers
    values = answers.to_numpy()
    texts = scales.labelled(values[:, is_text])
    parts = [
        pd.DataFrame(texts, answers.index, answers.columns[is_text], dtype=object),
        answers.loc[:, ~is_text],
    ]
    return pd.concat(parts, axis=1)[answers.columns]
