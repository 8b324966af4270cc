"""Reading and checking the tables of peer grades, teacher grades and mastery."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._util.labels import label_key
from ..io.table import Source, Table, read_table

_STUDENT = ["student", "student id", "student name", "examinee"]
_SCORE = ["grade", "mark", "marks", "points", "rating", "peer score", "peer grade", "分数", "점수"]
_SCORE += ["total score", "total"]
_GRADER = ["grader id", "reviewer", "reviewer id", "rater", "assessor", "marker", "evaluator"]
_GRADEE = ["gradee id", "reviewee", "reviewee id", "author", "author id", "ratee", "submitter"]
_ASSIGNMENT = [
    *("assignment id", "assignment name", "task", "homework", "hw", "exercise", "project"),
    *("question", "problem", "essay", "round", "week", "作业", "과제"),
]
_REVIEWS = {
    "grader": [*_GRADER, "graded by", "评价者", "평가자"],
    "gradee": [
        *_GRADEE,
        *_STUDENT,
        "submission",
        "submission id",
        "name",
        "id",
        "被评价者",
        "피평가자",
    ],
    "score": _SCORE,
    "assignment": _ASSIGNMENT,
}
_TEACHER = _REVIEWS | {
    "teacher": ["teacher score", "teacher grade", "teacher mark", "instructor grade"]
}
_MASTERY = {
    "grader": [*_GRADER, *_STUDENT, "name", "id"],
    "mastery": ["delta"],
    "assignment": _ASSIGNMENT,
}


@dataclass
class Ids:
    """A column of ids: each row's position among the labels, or -1."""

    codes: np.ndarray
    labels: pd.Index

    @cached_property
    def keys(self) -> pd.Index:
        """The text by which each label is matched."""
        return id_keys(self.labels)

    def column(self) -> pd.Series:
        """Return each row's label."""
        labels = self.labels if (self.codes >= 0).all() else self.labels.astype(object)
        return pd.Series(labels).reindex(self.codes)


class Reviews(NamedTuple):
    """Checked reviews. A row whose score is NaN only shows that the submission exists."""

    grader: Ids
    gradee: Ids
    assignment: Ids | None
    score: np.ndarray
    table: Table
    score_column: Hashable


def id_keys(labels: pd.Index) -> pd.Index:
    """Return the text by which ids are matched across columns and tables."""
    if labels.dtype.kind in "iu":
        return pd.Index(list(map(str, labels.tolist())), dtype=object)
    return pd.Index([label_key(label).strip() for label in labels.tolist()], dtype=object)


def warn(message: str) -> None:
    """Tell the user of something in the data that psycat has dealt with."""
    warnings.warn(message, stacklevel=2)


def _warn_rows(table: Table, rows: np.ndarray, problem: str) -> None:
    if len(rows):
        others = f" ({len(rows):,} such rows)" if len(rows) > 1 else ""
        warn(f"{table.where(rows[0])}: {problem}{others}")


def _find_repeats(table: Table, ids: list[Ids | None], values: np.ndarray, fix: str) -> np.ndarray:
    """Return the rows that repeat the ids and value of an earlier one; refuse another value."""
    rows = np.flatnonzero(~np.isnan(values))
    key = np.zeros(len(rows), dtype=np.int64)
    for column in ids:
        if column is not None:
            key = pd.factorize(key * len(column.labels) + column.codes[rows])[0]
    first = rows[np.unique(key, return_index=True)[1]][key]
    clash = values[rows] != values[first]
    if clash.any():
        row, earlier = rows[clash][0], first[clash][0]
        raise ValueError(
            f"{table.where(row)} has {values[row]:g}, but {table.where(earlier)} has "
            f"{values[earlier]:g} for the same {fix}"
        )
    return rows[rows != first]


def _read_ids(table: Table, column: Hashable, *, allow_missing: bool = False) -> Ids:
    table.check_spelling(column)
    return Ids(*table.codes(column, allow_missing=allow_missing))


def _assignments(table: Table, name: Hashable | None = None) -> Ids | None:
    column = table.find("assignment", name)
    return None if column is None else _read_ids(table, column)


def load_reviews(source: Source, names: dict[str, Any] | None = None, **options: Any) -> Reviews:
    """Read and check reviews; `names` maps a role to the column that the user chose for it."""
    names = {role: name for role, name in (names or {}).items() if name is not None}
    usual = _REVIEWS | {role: [str(name)] for role, name in names.items()}
    table = read_table(source, usual, what="the reviews", **options)
    by, of, mark = (table.require(role, names.get(role)) for role in ("grader", "gradee", "score"))
    grader, gradee = _read_ids(table, by, allow_missing=True), _read_ids(table, of)
    assignment = _assignments(table, names.get("assignment"))
    score = table.numbers(mark, allow_missing=True)
    table.check((grader.codes >= 0) | np.isnan(score), by, "is missing")
    table.check(~(np.abs(score) > 1e12), mark, "is too large for a grade")

    as_gradee = np.append(gradee.keys.get_indexer(grader.keys), -1)[grader.codes]
    own = np.flatnonzero((as_gradee == gradee.codes) & ~np.isnan(score))
    _warn_rows(table, own, "a student's grade of their own work is left out")
    score[own] = np.nan
    fix = "grader and gradee. Keep one of them, or tell them apart in an assignment column"
    repeats = _find_repeats(table, [assignment, grader, gradee], score, fix)
    _warn_rows(table, repeats, "a repeat of an earlier row is left out")
    score[repeats] = np.nan
    if np.isnan(score).all():
        table.fail("there is no grade that one student gave to another")
    return Reviews(grader, gradee, assignment, score, table, mark)


def read_reviews(
    path: Source,
    *,
    grader: Hashable | None = None,
    gradee: Hashable | None = None,
    score: Hashable | None = None,
    assignment: Hashable | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read peer grades from a table with one review a row.

    A self-grade, or a repeat of an earlier row, loses its score, with a warning. Two different
    grades from one grader for one submission are refused.

    Parameters
    ----------
    path : path or DataFrame
        A CSV, TSV or xlsx file.
    grader, gradee, score, assignment : str, optional
        The columns, where their names are not usual ones. The assignment may be absent.
    sheet, encoding : str, optional
        The sheet of a workbook; the encoding of a text file that is not Unicode.

    Returns
    -------
    pandas.DataFrame
        Those columns, indexed by the line in the file. A review that was not done has no score.
    """
    names = {"grader": grader, "gradee": gradee, "score": score, "assignment": assignment}
    reviews = load_reviews(path, names, sheet=sheet, encoding=encoding)
    columns = {"grader": reviews.grader.column().array, "gradee": reviews.gradee.column().array}
    columns["score"] = reviews.score
    if reviews.assignment is not None:
        columns["assignment"] = reviews.assignment.column().array
    return pd.DataFrame(columns, index=reviews.table.lines)


def _read_series(table: Table, role: str, column: Hashable, name: str) -> pd.Series:
    """Return the numbers in `column` by `role`, and by assignment if there are any."""
    values = table.numbers(column, allow_missing=True)
    who, assignment = _read_ids(table, table.require(role)), _assignments(table)
    values[_find_repeats(table, [assignment, who], values, f"{role}. Keep one of them")] = np.nan
    index = pd.Index(who.column(), name=role)
    if assignment is not None:
        index = pd.MultiIndex.from_arrays([index, assignment.column()], names=[role, "assignment"])
    return pd.Series(values, index, name=name).dropna()


def read_teacher(
    path: Source,
    *,
    score: Hashable | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.Series:
    """Read the teacher's grades.

    Parameters
    ----------
    path : path or DataFrame
        A table with the columns gradee and score, and perhaps assignment. The table of reviews
        will do if it has a column such as ``teacher`` or ``teacher_score``.
    score : str, optional
        The column of the teacher's grades, where its name is not a usual one.
    sheet, encoding : str, optional
        As in :func:`read_reviews`.

    Returns
    -------
    pandas.Series
        The grades by gradee, or by gradee and assignment. Empty cells are left out.
    """
    table = read_table(path, _TEACHER, what="the teacher's grades", sheet=sheet, encoding=encoding)
    column = table.find("teacher", score)
    if column is None:  # beside a grader column, a plain score is a peer's
        column = table.require("score" if table.find("grader") is None else "teacher")
    return _read_series(table, "gradee", column, "teacher")


def read_mastery(
    path: Source, *, sheet: str | None = None, encoding: str | None = None
) -> pd.Series:
    """Read each grader's mastery of the task, from 0 to 1.

    Parameters
    ----------
    path : path or DataFrame
        A table with the columns grader (or student) and mastery, and perhaps assignment.
    sheet, encoding : str, optional
        As in :func:`read_reviews`.

    Returns
    -------
    pandas.Series
        The mastery by grader, or by grader and assignment. Empty cells are left out.
    """
    table = read_table(path, _MASTERY, what="the mastery", sheet=sheet, encoding=encoding)
    column = table.require("mastery")
    values = table.numbers(column, allow_missing=True)
    table.check(~((values < 0) | (values > 1)), column, "is not a probability from 0 to 1")
    return _read_series(table, "grader", column, "mastery")
