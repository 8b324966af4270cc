"""Checked responses: scores from 0 up, or MISSING, as a matrix or as a list of answers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._util.checks import name_some, plain
from .._util.labels import check_unique, locate
from .._util.types import Answers, Label
from .coding import Coding
from .response_kernels import INVALID, MISSING, encode_answers, transpose


class Responses(NamedTuple):
    """Scores as an ``int8`` array, examinees x items, with their labels."""

    codes: np.ndarray
    examinees: pd.Index
    items: pd.Index

    def matrix(self, rows: slice | np.ndarray) -> np.ndarray:
        """Return these examinees' scores on every item."""
        return self.codes[rows]

    def answered(self, rows: slice) -> tuple[np.ndarray | None, np.ndarray]:
        """Return None, which stands for every item in order, and these examinees' scores."""
        return None, self.codes[rows]


class SparseResponses(NamedTuple):
    """Scores in memory proportional to their number.

    Those of examinee ``i`` are ``scores[starts[i]:starts[i + 1]]``, on the items at `positions`,
    which rise. None is missing.
    """

    starts: np.ndarray
    positions: np.ndarray
    scores: np.ndarray
    examinees: pd.Index
    items: pd.Index

    @property
    def longest(self) -> int:
        """The most answers that any examinee has."""
        return int(np.diff(self.starts).max(initial=0))

    def _cells(self, rows: slice | np.ndarray) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
        """Return the number of `rows`, and each answer's row, place in that row and entry."""
        firsts = self.starts[:-1][rows]
        sizes = self.starts[1:][rows] - firsts
        owners = np.repeat(np.arange(len(sizes)), sizes)
        places = np.arange(len(owners)) - (sizes.cumsum() - sizes)[owners]
        return len(sizes), owners, places, firsts[owners] + places

    def matrix(self, rows: slice | np.ndarray) -> np.ndarray:
        """Return these examinees' scores on every item."""
        n, owners, _, entries = self._cells(rows)
        codes = np.full((n, len(self.items)), MISSING, np.int8)
        codes[owners, self.positions[entries]] = self.scores[entries]
        return codes

    def answered(self, rows: slice) -> tuple[np.ndarray | None, np.ndarray]:
        """Return these examinees' items and scores, each examinees x answers and padded with -1."""
        n, owners, places, entries = self._cells(rows)
        shape = n, places.max(initial=0) + 1
        items, scores = np.full(shape, -1, np.int32), np.full(shape, MISSING, np.int8)
        items[owners, places], scores[owners, places] = (
            self.positions[entries],
            self.scores[entries],
        )
        return items, scores


def is_long(responses: Any) -> bool:
    """Return whether `responses` is a Series by (examinee, item)."""
    return isinstance(responses, pd.Series) and responses.index.nlevels == 2


def is_one_examinee(responses: Any) -> bool:
    """Return whether `responses` holds the answers of one examinee rather than a table."""
    if responses is None or isinstance(responses, (dict, Mapping)):
        return True
    if isinstance(responses, pd.Series):
        return not is_long(responses)
    return np.ndim(responses) == 1


def check_any_responses(
    responses: Answers | None, items: pd.Index | None = None, coding: Coding | int = 1
) -> Responses | SparseResponses:
    """Do as :func:`check_responses`, but leave a Series by (examinee, item) sparse."""
    if is_long(responses):
        return _check_long(responses, items, coding)
    return check_responses(responses, items, coding)


def check_responses(
    responses: Answers | None, items: pd.Index | None = None, coding: Coding | int = 1
) -> Responses:
    """Return `responses` as scores and MISSING (-1), or name the cell that is neither.

    Parameters
    ----------
    responses : DataFrame, array_like, Series or mapping
        Examinees x items, a Series by (examinee, item), or one examinee's answers by item. NaN,
        None and ``pd.NA`` are missing.
    items : pandas.Index, optional
        The items that the result's columns follow. Labelled answers are matched to them by name
        and may leave some out; an array must have one column for each.
    coding : Coding or int
        What each of those items takes, or the highest score of all.

    Returns
    -------
    Responses
    """
    if is_long(responses):
        sparse = _check_long(responses, items, coding)
        return Responses(sparse.matrix(slice(None)), sparse.examinees, sparse.items)
    table = as_table(responses, items)
    items, places, coding = _place_items(table.columns, items, coding)
    highest = coding.n_categories[places] - 1
    if coding.labels:
        codes, valid = _encode_columns(table, places, coding)
    else:
        codes, valid = _encode(table, int(highest.max(initial=1)))
        if len(codes) and highest.min(initial=1 << 7) < highest.max(initial=1):
            valid &= bool((codes.max(axis=0) <= highest).all())
    if not valid:
        row, column = np.argwhere((codes == INVALID) | (codes > highest))[0]
        wanted = coding.describe(places[column])
        raise bad_answer(table.iat[row, column], table.columns[column], table.index[row], wanted)
    if not np.array_equal(places, np.arange(len(items))):
        given, codes = codes, np.full((len(table), len(items)), MISSING, np.int8)
        codes[:, places] = given
    if coding.ignored is not None:
        codes[:, coding.ignored] = MISSING
    return Responses(codes, table.index.to_flat_index().rename("examinee"), items.rename("item"))


def _place_items(
    given: pd.Index, items: pd.Index | None, coding: Coding | int
) -> tuple[pd.Index, np.ndarray, Coding]:
    """Return the result's items, the position of each of those `given`, and their coding."""
    check_unique(given, "in the responses, this item")
    items = given if items is None else items
    places = np.arange(len(items)) if given.equals(items) else locate(given, items)
    if (places < 0).any():
        raise unknown_items(given[places < 0], items)
    return items, places, Coding.up_to(coding, len(items)) if isinstance(coding, int) else coding


def _check_long(answers: Any, items: pd.Index | None, coding: Coding | int) -> SparseResponses:
    """Keep the examinees, and the items unless given, in the order in which they first appear."""
    index = answers.index
    if min(codes.min(initial=0) for codes in index.codes) < 0:
        row = int(((index.codes[0] < 0) | (index.codes[1] < 0)).argmax())
        raise ValueError(f"answer number {row + 1:,} has no examinee or no item: {index[row]}")
    (rows, people), (columns, asked) = map(pd.factorize, index.codes)
    examinees = index.levels[0][people].rename("examinee")
    check_unique(examinees, "in the responses, this examinee")
    items, places, coding = _place_items(index.levels[1][asked], items, coding)
    positions = places.astype(np.int32)[columns]
    scores = encode(np.asarray(answers.array), positions, coding)
    if (scores == INVALID).any():
        row = int((scores == INVALID).argmax())
        examinee, item = index[row]
        raise bad_answer(answers.iloc[row], item, examinee, coding.describe(positions[row]))
    kept = scores >= 0 if coding.ignored is None else (scores >= 0) & ~coding.ignored[positions]
    # One number for each answer, which a plain sort orders by examinee and item.
    keys = np.sort(((rows * len(items) + positions) << 7 | scores)[kept])
    cells = keys >> 7
    if (repeated := cells[1:] == cells[:-1]).any():
        row, position = divmod(int(cells[repeated.argmax()]), len(items))
        raise ValueError(
            f"examinee {plain(examinees[row])!r} has more than one answer to item "
            f"{plain(items[position])!r}"
        )
    starts = np.searchsorted(cells, np.arange(len(examinees) + 1) * len(items))
    positions, scores = (cells % max(len(items), 1)).astype(np.int32), (keys & 127).astype(np.int8)
    return SparseResponses(starts, positions, scores, examinees, items.rename("item"))


def encode(answers: np.ndarray, positions: np.ndarray, coding: Coding) -> np.ndarray:
    """Return the score, MISSING or INVALID of `answers` to the items at `positions`."""
    codes = np.empty(len(answers), np.int8)
    counts = coding.n_categories[positions]
    highest = int(counts[counts.argmax()]) - 1 if len(counts) else 1
    encode_answers(_numbers(answers), highest, codes)
    if highest > 1:
        codes[codes >= counts] = INVALID
    if coding.labels:
        labelled = np.flatnonzero(np.isin(positions, list(coding.labels)))
        kinds, distinct = _factorize(answers[labelled])
        pairs, which = np.unique(positions[labelled] * np.int64(len(distinct) + 1) + kinds + 1,
                                 return_inverse=True)  # fmt: skip
        found = [
            _score(coding, position, distinct[kind - 1]) if kind else MISSING
            for position, kind in zip(*np.divmod(pairs, len(distinct) + 1), strict=True)
        ]
        codes[labelled] = np.array(found, np.int8)[which]
    return codes


def _score(coding: Coding, position: int, answer: Any) -> int:
    score = coding.score(position, answer)
    return INVALID if score is None else score


def unknown_items(labels: Any, items: pd.Index) -> ValueError:
    """Return the error for answers to items that are not among `items`."""
    return ValueError(f"unknown item {name_some(labels)}: the items are {name_some(items, 5)}")


def bad_answer(
    value: Any, item: Label, examinee: Label = None, wanted: str = "0 (wrong) or 1 (right)"
) -> ValueError:
    """Return the error for an answer that is not what is `wanted`; in a table it may be missing."""
    whose = blank = hint = ""
    if examinee is not None:
        whose, blank = f" of examinee {plain(examinee)!r}", ", or NaN where none was given"
        if isinstance(value, str):
            hint = ". read_responses takes long tables, id columns, missing codes and keys"
    return ValueError(
        f"the answer{whose} to item {plain(item)!r} is {plain(value)!r}; answers must be "
        f"{wanted}{blank}{hint}"
    )


def as_table(responses: Any, items: pd.Index | None = None) -> pd.DataFrame:
    """Return unchecked `responses` as examinees x items."""
    if isinstance(responses, pd.DataFrame):
        return responses
    if responses is None or isinstance(responses, Mapping):
        responses = pd.Series(responses, dtype=object)
    if isinstance(responses, pd.Series):
        name = 0 if responses.name is None else responses.name
        return pd.DataFrame(responses.to_numpy()[None], [name], responses.index)
    if hasattr(responses, "to_pandas"):
        return as_table(responses.to_pandas(), items)
    if np.ma.isMaskedArray(responses):
        responses = np.ma.filled(responses.astype(float), np.nan)
    values = np.asarray(responses)
    if values.dtype.kind == "U":  # in a list with text, NumPy would turn NaN into "nan"
        values = np.asarray(responses, object)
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


def _encode(table: pd.DataFrame, highest: int) -> tuple[np.ndarray, bool]:
    """Return the codes of `table`, and whether all are valid, without a float copy of it."""
    kinds = set(table.dtypes)
    native = all(isinstance(kind, np.dtype) for kind in kinds)
    # As read_csv leaves a table with gaps in some columns. No stray number rounds to a score.
    numeric = native and len(table) < 1000 and all(kind.kind in "iuf" for kind in kinds)
    alike = numeric or (native and len(kinds) == 1)
    # One copy of a short table costs less than taking out each column; one by rows needs none.
    whole = alike and (len(table) < 10_000 or not table.iloc[:, 0].to_numpy().flags.contiguous)
    values = table.to_numpy() if whole else None
    if values is not None and (len(table) < 1000 or not values.flags.f_contiguous):
        codes = np.empty(table.shape, np.int8)
        return codes, encode_answers(_numbers(values.ravel()), highest, codes.ravel())
    by_item = np.empty(table.shape[::-1], np.int8)
    if values is not None:
        valid = encode_answers(_numbers(values.T.ravel()), highest, by_item.ravel())
    else:
        valid = True
        for (_, column), target in zip(table.items(), by_item, strict=True):
            valid &= encode_answers(_numbers(np.asarray(column.array)), highest, target)
    codes = np.empty(table.shape, np.int8)
    transpose(by_item, codes)
    return codes, valid


def _encode_columns(
    table: pd.DataFrame, positions: np.ndarray, coding: Coding
) -> tuple[np.ndarray, bool]:
    """Do as :func:`_encode` where items have labels, looking up each distinct answer once."""
    by_item = np.empty(table.shape[::-1], np.int8)
    for (_, column), position, target in zip(table.items(), positions, by_item, strict=True):
        kinds, distinct = _factorize(np.asarray(column.array))
        found = [*(_score(coding, position, answer) for answer in distinct), MISSING]
        target[:] = np.array(found, np.int8)[kinds]
    return np.ascontiguousarray(by_item.T), bool(by_item.min(initial=0) > INVALID)


def _factorize(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    try:
        return pd.factorize(values)  # type: ignore[no-any-return]
    except TypeError:  # a list, say, which is no answer
        return np.where(pd.isna(values), -1, np.arange(len(values))), values


def _numbers(values: np.ndarray) -> np.ndarray:
    """Return a read-only array of one of the few types for which the kernel is compiled."""
    if values.dtype.kind not in "biuf":
        places, distinct = _factorize(values)  # so that each value is parsed once
        parsed = np.asarray(pd.to_numeric(distinct.astype(object), errors="coerce"), float)
        values = np.append(np.where(np.isnan(parsed), INVALID, parsed), np.nan)[places]
    elif values.dtype == bool:
        values = values.view(np.int8)
    usual = values.dtype in (np.int8, np.int64, np.float32)
    values = np.ascontiguousarray(values, None if usual else float).view()
    values.flags.writeable = False
    return values
