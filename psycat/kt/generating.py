"""A made-up log, for trying things out."""

import numpy as np
import pandas as pd
from scipy.special import expit

from .._util.checks import Seed, check_count

_START = 1_767_225_600  # 1 January 2026
_DAY = 86_400


def random_log(
    n: int = 500, length: int = 60, *, n_skills: int = 5, n_items: int = 50, rng: Seed = None
) -> pd.DataFrame:
    """Generate the log of students who learn by practice and forget between sessions.

    The logit of a right answer is the student's starting level in the skill, plus what was learned
    and is not yet forgotten, less the item's difficulty. Each answer adds a fifth of what is left
    to learn, up to 2 logits, and half of that is forgotten in two weeks.

    Parameters
    ----------
    n : int
        The number of students.
    length : int
        The mean number of answers of a student.
    n_skills, n_items : int
        The size of the course. The items are dealt to the skills in turn.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    pandas.DataFrame
        A log as from :func:`read_log`, with the true ``probability`` of each answer beside it.

    See Also
    --------
    read_log : Reads a real log.

    Examples
    --------
    >>> from psycat import kt
    >>> list(kt.random_log(10, rng=0).columns)
    ['student', 'item', 'skill', 'correct', 'time', 'probability']
    """
    check_count(n, "n")
    check_count(length, "length")
    check_count(n_items, "n_items", low=check_count(n_skills, "n_skills"))
    rng = np.random.default_rng(rng)
    lengths = rng.integers(length - length // 2, length + length // 2 + 1, n)
    shape, everyone = (lengths.max(), n), np.arange(n)
    difficulty = rng.normal(0.5, 0.7, n_items)
    level = rng.normal(0, 0.5, (n, 1)) + rng.normal(0, 1.2, (n, n_skills))
    breaks = rng.random(shape) < 0.1
    pauses = np.where(breaks, rng.exponential(4 * _DAY, shape), rng.exponential(60, shape))
    pauses = pauses.round() + 5
    items, probability = np.empty(shape, np.intp), np.empty(shape)
    learned, skill = np.zeros((n, n_skills)), rng.integers(n_skills, size=n)
    for step in range(shape[0]):
        skill = np.where(rng.random(n) < 0.4, rng.integers(n_skills, size=n), skill)
        items[step] = skill + n_skills * rng.integers((n_items - skill - 1) // n_skills + 1)
        learned *= 0.5 ** (pauses[step, :, None] / (14 * _DAY))
        known = level[everyone, skill] + learned[everyone, skill]
        probability[step] = expit(known - difficulty[items[step]])
        learned[everyone, skill] += 0.2 * (2 - learned[everyone, skill])
    real = np.arange(shape[0]) < lengths[:, None]
    item, chance = items.T[real], probability.T[real]
    return pd.DataFrame(
        {
            "student": np.repeat(everyone + 1, lengths),
            "item": pd.Index([f"Q{k + 1}" for k in range(n_items)])[item],
            "skill": pd.Index([f"S{k + 1}" for k in range(n_skills)])[item % n_skills],
            "correct": (rng.random(len(item)) < chance).astype(np.int64),
            "time": _START + pauses.cumsum(axis=0).T[real],
            "probability": chance,
        }
    )
