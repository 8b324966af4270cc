"""Reading and checking the tables of peer grades, teacher grades and mastery."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._util.checks import name_some
from .._util.labels import check_unique, label_keys, locate
from ..io.matrix import repeating_labels
from ..io.names import PERSON_NAME, STUDENT
from ..io.table import Source, Table, read_table

_STUDENT = [*STUDENT, *PERSON_NAME]
_SCORE = ["grade", "mark", "marks", "points", "rating", "peer score", "peer grade", "分数", "점수"]
_SCORE += ["total score", "total"]
_GRADER = ["grader id", "reviewer", "reviewer id", "rater", "assessor", "marker", "evaluator"]
_GRADER += ["rater id", "assessor id"]
_GRADEE = ["gradee id", "reviewee", "reviewee id", "author", "author id", "ratee", "submitter"]
_GRADEE += ["assessee", "assessee id", "evaluatee", "recipient", "graded student"]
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
    "criterion": ["criteria", "criterion name", "rubric item", "aspect"],
}
_TEACHER = _REVIEWS | {
    "teacher": ["teacher score", "teacher grade", "teacher mark", "instructor grade"]
}
# In a table that psycat wrote, these columns hold nothing of the teacher's.
_WRITTEN = (
    "gradee",
    "assignment",
    "criterion",
    "score",
    "lower",
    "upper",
    "peer_mean",
    "n_reviews",
)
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
    rows: np.ndarray  # the mask of those that belong to this criterion


def id_keys(labels: pd.Index) -> pd.Index:
    """Return the text by which ids are matched across columns and tables."""
    keys = label_keys(labels)
    return keys if labels.dtype.kind in "iu" else keys.str.strip()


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


def _criteria(
    table: Table, criteria: Sequence[Hashable] | None, name: Hashable | None = None
) -> dict[Hashable, np.ndarray | None]:
    """Return the mask of each criterion's rows, or None for one that has a column of its own."""
    wanted = pd.Index(
        [criteria] if isinstance(criteria, str) else [] if criteria is None else criteria
    )
    check_unique(wanted, "among the criteria, this one")
    if (column := table.find("criterion", name)) is None:
        return dict.fromkeys(wanted)
    ids = _read_ids(table, column)
    if criteria is None and len(ids.labels) == 1:
        return {}
    labels = wanted if len(wanted) else ids.labels
    if (position := locate(labels, ids.labels)).max() < 0:
        table.fail(f"it has the criteria {name_some(ids.labels)}, not {name_some(labels)}")
    return {label: ids.codes == k for label, k in zip(labels, position, strict=True)}


def load_reviews(
    source: Source,
    names: dict[str, Any] | None = None,
    criteria: Sequence[Hashable] | None = None,
    **options: Any,
) -> dict[Hashable, Reviews]:
    """Read and check reviews by criterion; without a rubric, the one key is None.

    `names` maps a role to the column that the user chose for it.
    """
    names = {role: name for role, name in (names or {}).items() if name is not None}
    usual = _REVIEWS | {role: [str(name)] for role, name in names.items()}
    table = read_table(source, usual, what="the reviews", **options)
    rubric = _criteria(table, criteria, names.get("criterion"))
    if "score" in names and any(rows is None for rows in rubric.values()):
        raise ValueError("name either the column of the score or those of the criteria, not both")
    found = {}
    for criterion, rows in (rubric or {None: None}).items():
        if rows is not None and not rows.any():
            table.fail(f"no row has the criterion {criterion!r}")
        own = {"score": criterion} if rubric and rows is None else {}
        found[criterion] = _check_reviews(table, names | own, rows)
    return found


def _check_reviews(table: Table, names: dict[str, Any], rows: np.ndarray | None) -> Reviews:
    by, of, mark = (table.require(role, names.get(role)) for role in ("grader", "gradee", "score"))
    if "gradee" not in names:
        of = repeating_labels(table, "gradee", of)
    grader, gradee = _read_ids(table, by, allow_missing=True), _read_ids(table, of)
    assignment = _assignments(table, names.get("assignment"))
    score = table.numbers(mark, allow_missing=True)
    rows = np.ones(len(table), dtype=bool) if rows is None else rows
    score[~rows] = np.nan
    table.check((grader.codes >= 0) | np.isnan(score), by, "is missing")
    table.check(~(np.abs(score) > 1e12), mark, "is too large for a grade")

    as_gradee = np.append(gradee.keys.get_indexer(grader.keys), -1)[grader.codes]
    own = np.flatnonzero((as_gradee == gradee.codes) & ~np.isnan(score))
    _warn_rows(table, own, "a student's grade of their own work is left out")
    score[own] = np.nan
    fix = "grader and gradee. Keep one of them, or tell them apart by assignment or criterion"
    repeats = _find_repeats(table, [assignment, grader, gradee], score, fix)
    _warn_rows(table, repeats, "a repeat of an earlier row is left out")
    score[repeats] = np.nan
    if np.isnan(score).all():
        table.fail("there is no grade that one student gave to another")
    return Reviews(grader, gradee, assignment, score, table, mark, rows)


def read_reviews(
    path: Source,
    *,
    grader: Hashable | None = None,
    gradee: Hashable | None = None,
    score: Hashable | None = None,
    assignment: Hashable | None = None,
    criterion: Hashable | None = None,
    criteria: Sequence[Hashable] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read peer grades from a table with one review a row.

    A self-grade, or a repeat of an earlier row, loses its score, with a warning. Two different
    grades from one grader for one submission are refused.

    Parameters
    ----------
    path : path or DataFrame
        A file that `psycat.io.read_table` reads.
    grader, gradee, score, assignment, criterion : str, optional
        The columns, where their names are not usual ones. The last two may be absent.
    criteria : list of str, optional
        A rubric's criteria: the columns that hold their marks, or labels in the criterion column.
    sheet, encoding : str, optional
        The sheet of a workbook; the encoding of a text file that is not Unicode.

    Returns
    -------
    pandas.DataFrame
        Those columns, indexed by the line in the file. A review that was not done has no score.

    See Also
    --------
    grade, read_teacher

    Examples
    --------
    >>> import pandas as pd
    >>> from psycat import peer
    >>> table = pd.DataFrame({"reviewer": ["A", "B"], "author": ["B", "A"], "grade": [7, 9]})
    >>> peer.read_reviews(table).columns.tolist()
    ['grader', 'gradee', 'score']
    """
    names = {"grader": grader, "gradee": gradee, "score": score, "assignment": assignment}
    names["criterion"], frames = criterion, []
    rubric = load_reviews(path, names, criteria, sheet=sheet, encoding=encoding)
    for label, reviews in rubric.items():
        columns = {"grader": reviews.grader.column().array, "gradee": reviews.gradee.column().array}
        columns["score"] = reviews.score
        if reviews.assignment is not None:
            columns["assignment"] = reviews.assignment.column().array
        frame = pd.DataFrame(columns, index=reviews.table.lines)
        frames.append(frame if label is None else frame.assign(criterion=label)[reviews.rows])
    return pd.concat(frames)


def _read_series(table: Table, role: str, column: Hashable, name: str) -> pd.Series:
    """Return the numbers in `column` by `role`, and by assignment if there are any."""
    values = table.numbers(column, allow_missing=True)
    who, assignment = _read_ids(table, table.require(role)), _assignments(table)
    values[_find_repeats(table, [assignment, who], values, f"{role}. Keep one of them")] = np.nan
    index = pd.Index(who.column(), name=role)
    if assignment is not None:
        index = pd.MultiIndex.from_arrays([index, assignment.column()], names=[role, "assignment"])
    return pd.Series(values, index, name=name).dropna()


def _teacher_column(table: Table, name: Hashable | None) -> Any:
    if name is None and "n_reviews" in table.columns:  # a table of psycat's, with marks added
        added = [c for c in table.columns if c not in _WRITTEN and any(table.distinct(c)[1])]
        numeric = [c for c in added if any(text[:1].isdigit() for text in table.distinct(c)[1])]
        added = numeric or added  # a column of comments may stand beside the marks
        if len(added) != 1:
            table.fail(
                "this is psycat's own table, so the teacher's grades must be in the one column "
                f"that was filled in, and there are {name_some(added) or 'none'}. Or name their "
                "column, with --column teacher=NAME or read_teacher(score=NAME)"
            )
        return added[0]
    column = table.find("teacher", name)
    if column is None:  # beside a grader column, a plain score is a peer's
        column = table.require("score" if table.find("grader") is None else "teacher")
    return column


def read_teacher(
    path: Source,
    *,
    score: Hashable | None = None,
    criteria: Sequence[Hashable] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.Series:
    """Read the teacher's grades.

    Parameters
    ----------
    path : path or DataFrame
        A table with the columns gradee and score, and perhaps assignment. The table of reviews
        will do if it has a column such as ``teacher`` or ``teacher_score``, and so will one that
        psycat wrote, with the teacher's grades added.
    score : str, optional
        The column of the teacher's grades, where its name is not a usual one.
    criteria, sheet, encoding : optional
        As in :func:`read_reviews`.

    Returns
    -------
    pandas.Series
        The grades by gradee, then any assignment and any criterion. Empty cells are left out.

    See Also
    --------
    grade, read_reviews, suggest

    Examples
    --------
    >>> import pandas as pd
    >>> from psycat import peer
    >>> peer.read_teacher(pd.DataFrame({"gradee": ["A", "B"], "score": [8, None]})).to_dict()
    {'A': 8.0}
    """
    table = read_table(path, _TEACHER, what="the teacher's grades", sheet=sheet, encoding=encoding)
    if not (rubric := _criteria(table, criteria)):
        return _read_series(table, "gradee", _teacher_column(table, score), "teacher")
    parts = {}
    for label, rows in rubric.items():
        if rows is None and (score is not None or table.find("grader") is not None):
            table.fail("the teacher's marks need a column for each criterion, and no grader column")
        column = table.require("score", label) if rows is None else _teacher_column(table, score)
        if rows is None or rows.any():
            part = table if rows is None else table.take(rows)
            parts[label] = _read_series(part, "gradee", column, "teacher")
    marks = pd.concat(parts, names=["criterion"])
    return marks.reorder_levels([*marks.index.names[1:], "criterion"])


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

    See Also
    --------
    grade, task_mastery

    Examples
    --------
    >>> import pandas as pd
    >>> from psycat import peer
    >>> peer.read_mastery(pd.DataFrame({"student": ["A"], "mastery": [0.7]})).to_dict()
    {'A': 0.7}
    """
    table = read_table(path, _MASTERY, what="the mastery", sheet=sheet, encoding=encoding)
    column = table.require("mastery")
    values = table.numbers(column, allow_missing=True)
    table.check(~((values < 0) | (values > 1)), column, "is not a probability from 0 to 1")
    return _read_series(table, "grader", column, "mastery")
