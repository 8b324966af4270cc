"""Checked responses: examinees x items, coded 0, 1 or MISSING."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from .._util.checks import name_some, plain
from .._util.labels import check_unique, locate
from .response_kernels import INVALID, MISSING, encode_answers, transpose

if TYPE_CHECKING:
    from .bank import ItemBank

_PLAIN = frozenset({int, bool, float, np.bool_, np.int8, np.int32, np.int64, np.float64})


class Responses(NamedTuple):
    """Answers as an ``int8`` array, examinees x items, with their labels."""

    codes: np.ndarray
    examinees: pd.Index
    items: pd.Index


def is_one_examinee(responses: Any) -> bool:
    """Return whether `responses` holds the answers of one examinee rather than a table."""
    return responses is None or isinstance(responses, (dict, Mapping)) or np.ndim(responses) == 1


def check_responses(responses: Any, items: pd.Index | None = None) -> Responses:
    """Return `responses` coded 0, 1 and MISSING (-1), or name the cell that is none of these.

    Parameters
    ----------
    responses : DataFrame, array_like, Series or mapping
        Examinees x items, or one examinee's answers by item. NaN, None and ``pd.NA`` are missing.
    items : pandas.Index, optional
        The items that the result's columns follow. Labelled answers are matched to them by name
        and may leave some out; an array must have one column for each.

    Returns
    -------
    Responses
    """
    table = _as_table(responses, items)
    check_unique(table.columns, "in the responses, this item")
    if items is None:
        items = table.columns
    positions = None if table.columns.equals(items) else locate(table.columns, items)
    if positions is not None and (positions < 0).any():
        raise unknown_items(table.columns[positions < 0], items)

    codes, valid = _encode(table)
    if not valid:
        row, column = np.argwhere(codes == INVALID)[0]
        raise bad_answer(table.iat[row, column], table.columns[column], table.index[row])
    if positions is not None:
        given, codes = codes, np.full((len(table), len(items)), MISSING, np.int8)
        codes[:, positions] = given
    return Responses(codes, table.index.to_flat_index().rename("examinee"), items.rename("item"))


def check_answers(answers: Any, bank: ItemBank) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the items that one examinee answered, and the answers, as rows."""
    if answers is None or type(answers) is dict:  # the common case, without pandas
        given = [bank.position(item) for item in answers or ()]
        values = list(answers.values()) if answers else []
        if len(set(given)) == len(given) and all(type(v) in _PLAIN and v in (0, 1) for v in values):
            return np.array([given], np.int32), np.array([values], np.int8)
    elif isinstance(answers, pd.Series) and (found := _check_series(answers, bank)):
        return found
    codes = check_responses(answers, bank.items).codes
    answered = np.flatnonzero(codes >= 0)
    return answered[None].astype(np.int32), codes.take(answered)[None]


def _check_series(answers: pd.Series, bank: ItemBank) -> tuple[np.ndarray, np.ndarray] | None:
    """Do as :func:`check_answers` without making a table; None if there is a fault to name."""
    codes = np.empty(len(answers), np.int8)
    valid = encode_answers(_numbers(answers.to_numpy()), codes)
    given = bank.locate(answers.index)
    order = np.argsort(given, kind="stable")
    given, codes = given[order], codes[order]
    if not valid or (given[:1] < 0).any() or (given[1:] == given[:-1]).any():
        return None
    return given[codes >= 0][None].astype(np.int32), codes[codes >= 0][None]


def unknown_items(labels: Any, items: pd.Index) -> ValueError:
    """Return the error for answers to items that are not among `items`."""
    return ValueError(f"unknown item {name_some(labels)}: the items are {name_some(items, 5)}")


def bad_answer(value: Any, item: Any, examinee: Any = None) -> ValueError:
    """Return the error for an answer that is neither 0, 1 nor missing."""
    whose = "" if examinee is None else f" of examinee {plain(examinee)!r}"
    raw = isinstance(value, str) and examinee is not None
    hint = ". read_responses takes long tables, id columns, missing codes and keys" if raw else ""
    return ValueError(
        f"the answer{whose} to item {plain(item)!r} is {plain(value)!r}; answers must be 0 (wrong) "
        f"or 1 (right), or NaN where none was given{hint}"
    )


def _as_table(responses: Any, items: pd.Index | None) -> pd.DataFrame:
    if isinstance(responses, pd.DataFrame):
        return responses
    if responses is None or isinstance(responses, Mapping):
        responses = pd.Series(responses, dtype=object)
    if isinstance(responses, pd.Series):
        name = 0 if responses.name is None else responses.name
        return pd.DataFrame(responses.to_numpy()[None], [name], responses.index)
    if hasattr(responses, "to_pandas"):
        return _as_table(responses.to_pandas(), items)
    if np.ma.isMaskedArray(responses):
        responses = np.ma.filled(responses.astype(float), np.nan)
    values = np.asarray(responses)
    if values.ndim not in (1, 2):
        raise ValueError(
            "responses must be a table of examinees x items or one examinee's answers, not "
            f"{type(responses).__name__} of shape {values.shape}. Read a file with read_responses"
        )
    values = np.atleast_2d(values)
    if items is not None and values.shape[1] != len(items):
        raise ValueError(
            f"the responses have {values.shape[1]} unlabelled columns for {len(items)} items"
        )
    return pd.DataFrame(values, columns=items, copy=False)


def _encode(table: pd.DataFrame) -> tuple[np.ndarray, bool]:
    """Return the codes of `table`, and whether all are valid, without a float copy of it."""
    kinds = set(table.dtypes)
    alike = len(kinds) == 1 and isinstance(kinds.pop(), np.dtype)
    if alike and (len(table) < 1000 or not table.iloc[:, 0].to_numpy().flags.contiguous):
        codes = np.empty(table.shape, np.int8)  # the table is short, or lies row by row
        return codes, encode_answers(_numbers(table.to_numpy().ravel()), codes.ravel())
    by_item = np.empty(table.shape[::-1], np.int8)
    valid = True
    for (_, column), target in zip(table.items(), by_item, strict=True):
        valid &= encode_answers(_numbers(np.asarray(column.array)), target)
    codes = np.empty(table.shape, np.int8)
    transpose(by_item, codes)
    return codes, valid


def _numbers(values: np.ndarray) -> np.ndarray:
    """Return a read-only array of one of the few types for which the kernel is compiled."""
    if values.dtype.kind not in "biuf":
        try:
            places, distinct = pd.factorize(values)  # so that each value is parsed once
        except TypeError:  # a list, say, which is no answer
            places, distinct = np.where(pd.isna(values), -1, np.arange(len(values))), values
        parsed = np.asarray(pd.to_numeric(distinct.astype(object), errors="coerce"), float)
        values = np.append(np.where(np.isnan(parsed), INVALID, parsed), np.nan)[places]
    elif values.dtype == bool:
        values = values.view(np.int8)
    usual = values.dtype in (np.int8, np.int64, np.float32)
    values = np.ascontiguousarray(values, None if usual else float).view()
    values.flags.writeable = False
    return values
