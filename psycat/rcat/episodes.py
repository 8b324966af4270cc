"""Cutting a log into episodes: earlier history, a test, and later practice."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._util.checks import check_count, check_number
from ..io.table import Source
from ..kt import read_log
from .course import Course, as_course, pad_groups
from .limits import LEVELS, MAX_LENGTH

LABEL_ANSWERS = 3


@dataclass(frozen=True)
class Answers:
    """A log as arrays, in order of student and then of time."""

    students: pd.Index
    student: np.ndarray
    item: np.ndarray
    correct: np.ndarray

    @classmethod
    def read(cls, log: Source, course: Course, what: str = "the log") -> "Answers":
        """Read `log`, whose items must all be in `course`."""
        log = read_log(log)
        if log["item"].isna().any():
            raise ValueError(f"{what} has rows without an item: RCAT needs one in every row")
        student, students = pd.factorize(log["student"])
        order = np.argsort(student, kind="stable")
        item = course.locate_items(log["item"], what)
        correct = log["correct"].to_numpy(np.int64)
        return cls(pd.Index(students), student[order], item[order], correct[order])

    @property
    def tokens(self) -> np.ndarray:
        """Each answer as one number: twice the item, plus 1 if it was right."""
        return 2 * self.item + self.correct

    def of(self, students: np.ndarray) -> "Answers":
        """Return the answers of the students in a mask."""
        rows = students[self.student]
        return Answers(self.students, self.student[rows], self.item[rows], self.correct[rows])


@dataclass(frozen=True, repr=False, eq=False)
class Episodes:
    """One row for each student and chapter that can be studied. Arrays are padded with -1.

    Attributes
    ----------
    course, answers
        The course, and the log as arrays.
    chapter : numpy.ndarray
        Positions in ``course.chapters``.
    start, n_history : numpy.ndarray
        The row of `answers` where the test starts, and the number of the student's rows before it.
    items, correct : numpy.ndarray
        The real test, by step.
    labels : numpy.ndarray
        By concept of the chapter: 1 if its first three later answers were right, 0 if not, and -1
        if there were fewer.
    dropped : dict
        How many episodes were left out, by reason.
    logged : bool
        Whether the tests are the log's, and not simulated ones.

    Examples
    --------
    >>> from psycat import rcat
    >>> log, items = rcat.random_course(40, rng=0)
    >>> len(rcat.make_episodes(log, items).chapter)
    80
    >>> rcat.make_episodes(log, items).to_frame().iloc[0].to_dict()
    {'student': 1, 'chapter': 2, 'concept': 'C6', 'mastered': True}
    """

    course: Course
    answers: Answers
    chapter: np.ndarray
    start: np.ndarray
    n_history: np.ndarray
    items: np.ndarray
    correct: np.ndarray
    labels: np.ndarray
    dropped: dict[str, int]
    logged: bool = True

    def __len__(self) -> int:
        return len(self.chapter)

    def __repr__(self) -> str:
        return f"<Episodes: {len(self):,}; dropped: {self.dropped}>"

    @property
    def student(self) -> np.ndarray:
        """The label of each episode's student."""
        return np.asarray(self.answers.students[self.answers.student[self.start]])

    def to_frame(self) -> pd.DataFrame:
        """Return the labels: a row for each ``student``, ``chapter`` and labelled ``concept``."""
        episode, slot = np.nonzero(self.labels >= 0)
        chapter = self.chapter[episode]
        return pd.DataFrame(
            {
                "student": self.student[episode],
                "chapter": self.course.chapters[chapter],
                "concept": self.course.concepts[self.course.chapter_concepts[chapter, slot]],
                "mastered": self.labels[episode, slot] == 1,
            }
        )


def make_episodes(
    log: Source,
    items: Course | Source,
    *,
    min_history: int = 10,
    min_practice: int = 5,
    test_length: int | None = None,
) -> Episodes:
    """Cut each student's work on each chapter into history, test and practice.

    The test is the student's first answers in the chapter. The history is all that came before
    them, and the practice is the rest of the chapter. An episode needs a label for one concept.

    Parameters
    ----------
    log : pandas.DataFrame or path
        Anything that :func:`psycat.kt.read_log` reads.
    items : Course, pandas.DataFrame or path
        The course, or its item table.
    min_history, min_practice : int
        The fewest answers before and after the test. The paper has 100 and 5.
    test_length : int, optional
        The number of answers in the test. By default it is the chapter's ``min_items``.

    Returns
    -------
    Episodes

    See Also
    --------
    Episodes, Study

    Examples
    --------
    >>> from psycat import rcat
    >>> log, items = rcat.random_course(40, rng=0)
    >>> len(rcat.make_episodes(log, items))
    80
    """
    course = as_course(items)
    return cut(Answers.read(log, course), course, min_history, min_practice, test_length)


def cut(
    answers: Answers,
    course: Course,
    min_history: int,
    min_practice: int,
    test_length: int | None,
    who: str = "the log",
) -> Episodes:
    """Do the work of :func:`make_episodes`; `who` names the students in an error."""
    check_count(min_history, "min_history", 0)
    check_count(min_practice, "min_practice", 0)
    rows = np.flatnonzero(course.chapter[answers.item] >= 0)
    key = answers.student[rows] * len(course.chapters) + course.chapter[answers.item[rows]]
    _, first, episode, size = np.unique(key, True, True, True)
    start = rows[first]
    chapter = course.chapter[answers.item[start]]
    n_history = start - np.searchsorted(answers.student, answers.student[start])
    n_test = course.limits["min_items"].to_numpy()[chapter]
    if test_length is not None:
        n_test = np.full_like(n_test, check_count(test_length, "test_length", high=MAX_LENGTH))

    in_test = _count_earlier(episode) < n_test[episode]
    test = pad_groups(episode[in_test], rows[in_test], len(start))[0]
    labels = _labels(answers, course, rows[~in_test], episode[~in_test], len(start))

    kept, dropped = np.ones(len(start), bool), {}
    for reason, passes in {
        f"fewer than min_history={min_history} earlier answers": n_history >= min_history,
        f"fewer than min_practice={min_practice} later answers": size - n_test >= min_practice,
        f"no concept with {LABEL_ANSWERS} later answers": (labels >= 0).any(axis=1),
    }.items():
        dropped[reason] = int((kept & ~passes).sum())
        kept &= passes
    if not kept.any():
        reasons = "".join(f"; {count:,} with {why}" for why, count in dropped.items() if count)
        raise ValueError(
            f"no episode is left of {who}, out of {len(start):,} pairs of student and "
            f"chapter{reasons}. Lower min_history, min_practice or test_length, or bring more data"
        )
    test = test[kept]
    items, correct = (np.where(test >= 0, v[test], -1) for v in (answers.item, answers.correct))
    return Episodes(
        course,
        answers,
        chapter[kept],
        start[kept],
        n_history[kept],
        items,
        correct,
        labels[kept],
        dropped,
    )


def _count_earlier(group: np.ndarray) -> np.ndarray:
    return pd.Series(group).groupby(group).cumcount().to_numpy()


def _labels(
    answers: Answers, course: Course, rows: np.ndarray, episode: np.ndarray, n_episodes: int
) -> np.ndarray:
    width = course.chapter_concepts.shape[1]
    slots = course.concept_slots[answers.item[rows]]
    answer, column = np.nonzero(slots >= 0)
    cell = episode[answer] * width + slots[answer, column]
    early = _count_earlier(cell) < LABEL_ANSWERS
    seen = np.bincount(cell[early], minlength=n_episodes * width)
    right = np.bincount(cell[early], answers.correct[rows[answer[early]]], len(seen))
    return np.where(seen == LABEL_ANSWERS, right == seen, -1).astype(np.int8).reshape(-1, width)


def shrunk_means(
    group: np.ndarray,
    values: np.ndarray,
    n_groups: int,
    prior: float | np.ndarray | None = None,
    weight: float = 1,
) -> np.ndarray:
    """Return each group's mean, with `weight` more values at `prior` or at the overall mean."""
    total = np.bincount(group, values, n_groups) + weight * (
        values.mean() if prior is None else prior
    )
    return np.asarray(total / (np.bincount(group, minlength=n_groups) + weight))


def discrimination(answers: Answers, n_items: int) -> np.ndarray:
    """Return each item's share right in the best 27% of students, less that in the worst 27%."""
    score = shrunk_means(answers.student, answers.correct, len(answers.students))
    low, high = np.quantile(score[np.unique(answers.student)], [0.27, 0.73])
    shares = []
    for rows in (score[answers.student] >= high, score[answers.student] <= low):
        means = pd.Series(answers.correct[rows]).groupby(answers.item[rows]).mean()
        shares.append(means.reindex(range(n_items)).to_numpy())
    return np.nan_to_num(shares[0] - shares[1])


def complete_course(course: Course, answers: Answers, min_discrimination: float | None) -> Course:
    """Add what the training students' `answers` say: concept difficulties, and items to offer."""
    item = course.locate_items(course.table["item"], "the item table")
    columns = {}
    if "concept_difficulty" not in course.table:
        concepts = course.item_concepts[answers.item]
        answer, column = np.nonzero(concepts >= 0)
        ease = shrunk_means(concepts[answer, column], answers.correct[answer], len(course.concepts))
        rank = pd.Series(-ease).rank().to_numpy() - 0.5
        level = np.floor(rank / len(rank) * len(LEVELS)) + 1
        columns["concept_difficulty"] = level[course.concepts.get_indexer(course.table["concept"])]
    if min_discrimination is not None:
        found = discrimination(answers, len(course.items))
        offered = course.offered & (
            found >= check_number(min_discrimination, "min_discrimination", -1, 1)
        )
        if not offered.any():
            raise ValueError(
                f"no item reaches min_discrimination={min_discrimination}: the best has "
                f"{found[course.offered].max():.2f}"
            )
        columns["offered"] = offered[item]
    return course.assign(**columns)
