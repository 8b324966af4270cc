"""The five measures of a set of tests.

Arrays have a row for each test. Rows of unequal length are padded with -1 or NaN.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .course import Course
from .limits import LIMIT_COLUMNS


@dataclass(frozen=True, repr=False, eq=False)
class Run:
    """Finished tests and their portraits. Arrays have a row for each test, padded with -1.

    Attributes
    ----------
    course : Course
        What the positions below refer to.
    student : numpy.ndarray
        Who took each test.
    chapter : numpy.ndarray
        Positions in ``course.chapters``.
    items, correct : numpy.ndarray
        By step: positions in ``course.items``, and the answers.
    mastery, labels : numpy.ndarray
        By concept of the chapter: the portrait's probability of mastery, and whether later
        practice showed mastery (-1 where there was too little of it).

    Examples
    --------
    >>> from psycat import rcat
    >>> log, items = rcat.random_course(40, rng=0)
    >>> run = rcat.Study(log, items, max_iter=1, rng=0).run("random_constrained")
    >>> run.items.shape == run.correct.shape
    True
    >>> run.path(0).columns.tolist()
    ['item', 'concepts', 'difficulty', 'seconds', 'correct']
    """

    course: Course
    student: np.ndarray
    chapter: np.ndarray
    items: np.ndarray
    correct: np.ndarray
    mastery: np.ndarray
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.chapter)

    def __repr__(self) -> str:
        return f"<Run: {len(self):,} tests>"

    def path(self, test: int) -> pd.DataFrame:
        """Return the items and answers of the test in row `test`, for ``plot.rcat_path``."""
        given = self.items[test] >= 0
        return path_table(self.course, self.items[test, given], self.correct[test, given])


def path_table(course: Course, items: np.ndarray, correct: np.ndarray) -> pd.DataFrame:
    """Describe the `items` of one test, a row for each step."""
    return pd.DataFrame(
        {
            "item": course.items[items],
            "concepts": [
                tuple(course.concepts[row[row >= 0]]) for row in course.item_concepts[items]
            ],
            "difficulty": course.difficulty[items],
            "seconds": course.seconds[items],
            "correct": correct,
        },
        index=pd.RangeIndex(1, len(items) + 1, name="step"),
    )


def evaluate(run: Run) -> pd.Series:
    """Return the five measures of a run.

    Parameters
    ----------
    run : Run
        As from :meth:`Study.run`.

    Returns
    -------
    pandas.Series
        ``weak_point_accuracy``, ``coupling``, ``difficulty_structure``, the mean ``seconds`` of a
        test, and ``abnormal_rate``.

    See Also
    --------
    weak_point_accuracy, coupling, difficulty_structure, abnormal_rate

    Examples
    --------
    >>> from psycat import rcat
    >>> log, items = rcat.random_course(40, rng=0)
    >>> run = rcat.Study(log, items, max_iter=1, rng=0).run("random_constrained")
    >>> bool(rcat.evaluate(run)["difficulty_structure"] > 0.9)
    True
    """
    course, given = run.course, run.items >= 0
    seconds = (course.seconds[run.items] * given).sum(axis=1)
    return pd.Series(
        {
            "weak_point_accuracy": weak_point_accuracy(run.mastery, run.labels),
            "coupling": coupling(run.correct, run.mastery),
            "difficulty_structure": difficulty_structure(run.correct, course.grade[run.items]),
            "seconds": seconds.mean(),
            "abnormal_rate": abnormal_rate(
                given.sum(axis=1), seconds, course.limits.iloc[run.chapter]
            ),
        }
    )


def weak_point_accuracy(mastery: ArrayLike, labels: ArrayLike) -> float:
    """Return the share of the concepts called weak that really are.

    Parameters
    ----------
    mastery : array_like
        Probabilities of mastery, by test and concept. One below 0.5 calls the concept weak.
    labels : array_like
        1 for a mastered concept and 0 for a weak one. Concepts without a label are left out.

    Returns
    -------
    float
        It is 0 if no labelled concept is called weak.

    See Also
    --------
    evaluate

    Examples
    --------
    >>> from psycat import rcat
    >>> rcat.weak_point_accuracy([[0.2, 0.4, 0.9]], [[0, 1, 1]])
    0.5
    """
    p = _rows(mastery, "mastery")
    truth = _rows(labels, "labels", like=p.shape)
    called = (p >= 0) & (p < 0.5) & (truth >= 0)
    return float((truth[called] == 0).sum() / max(called.sum(), 1))


def coupling(correct: ArrayLike, mastery: ArrayLike) -> float:
    """Return the mean gap between how a test went and what its portrait says.

    Parameters
    ----------
    correct : array_like
        The answers, by test and step.
    mastery : array_like
        Probabilities of mastery, by test and concept of its chapter.

    Returns
    -------
    float
        The mean absolute difference between the share of right answers and the share of concepts
        called mastered. Lower is better.

    See Also
    --------
    evaluate

    Examples
    --------
    >>> from psycat import rcat
    >>> rcat.coupling([[1, 1, 1, 0]], [[0.9, 0.2]])
    0.25
    """
    answers = _rows(correct, "correct")
    p = _rows(mastery, "mastery", like=answers.shape[:1])
    return float(np.abs(share_true(answers) - share_true(p)).mean())


def difficulty_structure(correct: ArrayLike, difficulty: ArrayLike) -> float:
    """Return how often the difficulty goes the way that the last answer points.

    Parameters
    ----------
    correct, difficulty : array_like
        By test and step. Difficulty rises with hardness.

    Returns
    -------
    float
        The mean over tests of the share of steps that are no easier after a right answer, and no
        harder after a wrong one. A test of one item counts as 1.

    See Also
    --------
    evaluate

    Examples
    --------
    >>> from psycat import rcat
    >>> rcat.difficulty_structure([[1, 0, 1]], [[3, 4, 5]])
    0.5
    """
    answers = _rows(correct, "correct")
    hardness = np.atleast_2d(np.asarray(difficulty, float))
    if hardness.shape != answers.shape or np.isnan(hardness[answers >= 0]).any():
        raise ValueError("each answer needs one difficulty")
    steps = answers[:, 1:] >= 0
    astray = steps & (np.diff(hardness) * (2 * answers[:, :-1] - 1) < 0)
    return float(1 - (astray.sum(axis=1) / np.maximum(steps.sum(axis=1), 1)).mean())


def abnormal_rate(lengths: ArrayLike, seconds: ArrayLike, limits: pd.DataFrame) -> float:
    """Return the share of tests with too few or too many items or seconds.

    Parameters
    ----------
    lengths, seconds : array_like
        Of each test.
    limits : pandas.DataFrame
        A row of ``Course.limits`` for each test, or one for all. The ends count as normal.

    Returns
    -------
    float

    See Also
    --------
    evaluate

    Examples
    --------
    >>> from psycat import rcat
    >>> rcat.abnormal_rate([4, 7], [300, 300], rcat.default_limits()[:1])
    0.5
    """
    n, time = np.asarray(lengths, float), np.asarray(seconds, float)
    if not n.size or n.shape != time.shape or len(limits) not in (1, n.size):
        raise ValueError("each test needs one length, one time and one row of limits")
    fewest, most, shortest, longest = limits[LIMIT_COLUMNS].to_numpy().T
    return float(1 - ((fewest <= n) & (n <= most) & (shortest <= time) & (time <= longest)).mean())


def share_true(values: np.ndarray) -> np.ndarray:
    """Return the share of each padded row that is 0.5 or more, or 0 for an empty row."""
    return np.asarray((values >= 0.5).sum(axis=1) / np.maximum((values >= 0).sum(axis=1), 1))


def _rows(values: ArrayLike, what: str, like: tuple[int, ...] = ()) -> np.ndarray:
    rows = np.nan_to_num(np.atleast_2d(np.asarray(values, float)), nan=-1)
    if rows.ndim != 2 or not rows.size or rows.shape[: len(like)] != like:
        raise ValueError(f"{what} has the shape {rows.shape}: it needs a row for each test")
    bad = (rows > 1) | ((rows < 0) & (rows != -1))
    if bad.any():
        test, column = np.argwhere(bad)[0]
        raise ValueError(f"{what}[{test}, {column}] is {rows[test, column]:g}, not from 0 to 1")
    return rows
