"""From earlier objective answers to each grader's mastery of the task."""

import os
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._util.checks import name_some
from .._util.labels import locate
from ..io import read_q, read_responses
from ..io.table import Source

Task: TypeAlias = str | Iterable[Hashable] | Mapping[Hashable, Iterable[Hashable]] | pd.DataFrame


def _needed(task: Any, attributes: pd.Index) -> np.ndarray:
    """Return the positions of the attributes that one task names, or marks with 1."""
    if isinstance(task, pd.Series):
        if not task.isin([0, 1]).all():
            raise ValueError("a task's row of the Q-matrix must hold only 0 and 1")
        task = task.index[task == 1]
    names = [task] if isinstance(task, str) or not isinstance(task, Iterable) else list(task)
    positions = locate(names, attributes)
    unknown = [name for name, position in zip(names, positions, strict=True) if position < 0]
    if unknown or not names or len(set(positions)) < len(names):
        raise ValueError(
            f"a task must name some of the attributes {name_some(attributes, 20)}, each once, "
            f"not {name_some(unknown or names) or 'none'}"
        )
    return positions


def task_mastery(
    responses: Source | np.ndarray, q: Source | np.ndarray, task: Task, *, n_jobs: int | None = None
) -> pd.Series:
    """Diagnose, with the DINA model, how well each student has mastered what a task needs.

    It is the product of the student's mastery probabilities over the task's attributes.

    Parameters
    ----------
    responses : DataFrame, array or path
        Earlier right and wrong answers, students x items.
    q : DataFrame, array or path
        Their Q-matrix, items x attributes.
    task : list of attributes
        What the graded task needs. For several assignments, a mapping of such lists, or a
        DataFrame of 0 and 1, assignments x attributes.
    n_jobs : int, optional
        The threads of the calibration; all cores by default.

    Returns
    -------
    pandas.Series
        The mastery by grader, or by grader and assignment. Students with no answers are left out.

    See Also
    --------
    grade, read_mastery

    Examples
    --------
    >>> import pandas as pd
    >>> from psycat import peer
    >>> q = pd.DataFrame({"keys": [1, 1, 1]})
    >>> answers = pd.DataFrame([[1, 1, 1], [0, 0, 0], [1, 1, 0], [0, 0, 1]] * 5)
    >>> mastery = peer.task_mastery(answers, q, ["keys"])
    >>> bool(mastery[0] > 0.5 > mastery[1])
    True
    """
    from ..calibration import calibrate
    from ..scoring.score import score

    if isinstance(responses, str | os.PathLike):
        responses = read_responses(responses)  # type: ignore[arg-type]
    if isinstance(q, str | os.PathLike):
        q = read_q(q)  # type: ignore[arg-type]
    bank = calibrate(responses, q, model="dina", n_jobs=n_jobs).bank
    answered = pd.DataFrame(responses).notna().any(axis="columns").to_numpy()
    by_attribute = pd.DataFrame(score(bank, responses, n_jobs=n_jobs)["mastery"].to_pandas())
    by_attribute = by_attribute[answered].rename_axis("grader")

    def product(needs: Any) -> pd.Series:
        return by_attribute.iloc[:, _needed(needs, by_attribute.columns)].prod(axis=1).clip(0, 1)

    if isinstance(task, pd.DataFrame):
        task = dict(task.iterrows())
    if not isinstance(task, Mapping):
        return product(task).rename("mastery")
    products = {assignment: product(needs) for assignment, needs in task.items()}
    return pd.concat(products, names=["assignment"]).swaplevel().rename("mastery")
