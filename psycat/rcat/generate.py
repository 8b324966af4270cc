"""A made-up course, for examples and tests."""

import numpy as np
import pandas as pd
from scipy.special import expit

from .._util.checks import Seed, check_count
from .limits import LEVELS, MEDIUM

GUESS, SLIP = 0.15, 0.03


def random_course(
    n: int = 300,
    *,
    n_chapters: int = 3,
    n_concepts: int = 5,
    items_per_concept: int = 8,
    n_answers: int = 24,
    rng: Seed = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Generate a course, and the log of students who work through its chapters in order.

    A student's skill in a concept is a general ability plus a part of its own. An answer follows a
    logistic curve in skill less difficulty, with guessing and slipping.

    Parameters
    ----------
    n, n_chapters : int
        The size of the class and of the course.
    n_concepts, items_per_concept : int
        The concepts of each chapter, and the items of each. One item in five has a second concept.
    n_answers : int
        How many of a chapter's items each student answers, in random order.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    log, items : pandas.DataFrame
        As :class:`Study` and :func:`compare` take them.

    See Also
    --------
    make_episodes, Study

    Examples
    --------
    >>> from psycat import rcat
    >>> log, items = rcat.random_course(40, rng=0)
    >>> len(log), items["item"].nunique()
    (2880, 120)
    """
    check_count(n, "n")
    n_all = check_count(n_chapters, "n_chapters") * check_count(n_concepts, "n_concepts")
    width = n_concepts * check_count(items_per_concept, "items_per_concept")
    check_count(n_answers, "n_answers", high=width)
    rng = np.random.default_rng(rng)

    item = np.arange(n_chapters * width)
    chapter, concept = item // width, item // items_per_concept
    other = chapter * n_concepts + rng.integers(n_concepts, size=len(item))
    second = np.where(rng.random(len(item)) < 0.2, other, concept)
    level = item % len(LEVELS)
    hardness = 0.5 * (level - MEDIUM) + rng.normal(0, 0.4, len(item))
    hardness += rng.normal(0, 0.4, n_all)[concept]
    skill = rng.normal(1.2, 1.2, (n, 1)) + rng.normal(0, 0.8, (n, n_all))

    picks = [rng.choice(width, n_answers, replace=False) for _ in range(n * n_chapters)]
    given = np.reshape(picks, (n, n_chapters, -1)) + width * np.arange(n_chapters)[:, None]
    given, student = given.ravel(), np.repeat(np.arange(n), n_chapters * n_answers)
    knows = expit(
        (skill[student, concept[given]] + skill[student, second[given]]) / 2 - hardness[given]
    )
    names = np.array([f"Q{number + 1}" for number in item], dtype=object)
    log = pd.DataFrame(
        {
            "student": student + 1,
            "item": names[given],
            "correct": (rng.random(len(given)) < GUESS + (1 - GUESS - SLIP) * knows).astype(int),
            "time": np.tile(60.0 * np.arange(n_chapters * n_answers), n),
        }
    )
    items = pd.DataFrame(
        {
            "item": names.repeat(2),
            "concept": [f"C{number + 1}" for number in np.column_stack([concept, second]).ravel()],
            "chapter": chapter.repeat(2) + 1,
            "difficulty": level.repeat(2) + 1,
            "type": "choice",
        }
    )
    return log, items.drop_duplicates(ignore_index=True)
