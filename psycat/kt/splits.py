"""Splits of a log. A student's rows always stay together, so that no model is tested on them."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from .._util.checks import Seed, check_count, check_number, name_some
from .._util.labels import locate
from .interactions import code_labels


def held_out(n_students: int, share: float, rng: Seed) -> np.ndarray:
    """Return a random mask over the students that holds out `share` of them, never all or none."""
    check_number(share, "the share of students held out", 0, 1, above=True)
    if n_students < 2:
        raise ValueError(f"a split needs at least 2 students, and the log has {n_students}")
    count = min(max(round(share * n_students), 1), n_students - 1)
    return np.random.default_rng(rng).permutation(n_students) < count


def split(
    log: pd.DataFrame, test_size: float = 0.2, *, rng: Seed = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split a log by student.

    Parameters
    ----------
    log : pandas.DataFrame
        A log, as from :func:`read_log`.
    test_size : float
        The share of the students that goes to the second part.
    rng : int or numpy.random.Generator, optional
        The seed of the draw.

    Returns
    -------
    train, test : pandas.DataFrame
        The rows of each group of students, with their order and index kept.

    See Also
    --------
    compare : Cross-validation by student.

    Examples
    --------
    >>> from psycat import kt
    >>> train, test = kt.split(kt.random_log(50, rng=0), 0.2, rng=0)
    >>> test["student"].nunique()
    10
    """
    codes, students = student_codes(log)
    test = held_out(len(students), test_size, rng)[codes]
    return log[~test], log[test]


def folds(
    log: pd.DataFrame, n_folds: int, rng: Seed = None
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Yield `n_folds` pairs of training and test rows; each student is tested exactly once."""
    codes, students = student_codes(log)
    n_students = len(students)
    check_count(n_folds, f"with {n_students:,} students, the number of folds", 2, n_students)
    fold_of_row = (np.random.default_rng(rng).permutation(n_students) % n_folds)[codes]
    for fold in range(n_folds):
        yield log[fold_of_row != fold], log[fold_of_row == fold]


def student_codes(log: pd.DataFrame) -> tuple[np.ndarray, pd.Index]:
    """Return each row's position among the students (-1 if it has none), and their labels."""
    if "student" not in getattr(log, "columns", ()):
        raise ValueError("the log has no 'student' column: pass it through kt.read_log first")
    return code_labels(log["student"])


def check_apart(first: pd.DataFrame, second: pd.DataFrame) -> None:
    """Refuse two logs that share a student. Three-line files have no ids to compare."""
    if first.attrs.get("anonymous") or second.attrs.get("anonymous"):
        return
    students = student_codes(second)[1]
    both = students[locate(students, student_codes(first)[1]) >= 0]
    if len(both):
        raise ValueError(
            f"these students are in both logs: {name_some(both)}. A model must be judged on "
            "other students; if these are others, give them other ids"
        )
