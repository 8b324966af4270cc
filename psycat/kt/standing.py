"""Where each student of a class stands now."""

import warnings
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from .._util.checks import check_number, name_some
from .._util.labels import label_key
from .base import Tracer
from .cells import Cells
from .events import Vocabulary
from .interactions import find_interactions, split_skills
from .multilevel import MultilevelKT
from .splits import student_codes

if TYPE_CHECKING:
    import xarray as xr

MAX_CELLS = 20_000_000  # students times skills, in a table of both
COUNTS = ("n_answered", "n_right")


def mastery_table(
    log: pd.DataFrame, model: Tracer | None = None, *, level: float | None = None
) -> pd.DataFrame:
    """Return each student's mastery of each skill that they practised, with an interval.

    Mastery is the probability of answering an average item of the skill rightly, after the
    student's last answer. Time and memory are in proportion to the log.

    Parameters
    ----------
    log : pandas.DataFrame
        The students' whole histories, as from :func:`read_log`.
    model : Tracer, optional
        A trained model. By default a :class:`MultilevelKT` is fitted to `log`. Another kind of
        model gives its prediction of the next answer, without an interval.
    level : float, optional
        The probability that an interval holds the student's true mastery; by default 0.9.

    Returns
    -------
    pandas.DataFrame
        By ``student`` and ``skill``: ``mastery``, its ``lower`` and ``upper`` bound, and the
        counts ``n_answered`` and ``n_right``.

    See Also
    --------
    class_mastery : The same figures, with students down and skills across.
    Tracer.mastery : One student's mastery after each answer.

    Examples
    --------
    >>> from psycat import kt
    >>> table = kt.mastery_table(kt.random_log(25, rng=0))
    >>> list(table.columns)
    ['mastery', 'lower', 'upper', 'n_answered', 'n_right']
    >>> needs_help = table[table["upper"] < 0.5]
    """
    if model is not None and not isinstance(model, Tracer):
        raise ValueError(f"model must be a trained Tracer, not a {type(model).__name__}")
    if level is not None:
        check_number(level, "level", 0, 0.999, above=True)
        if model is not None and not model._has_intervals:
            raise ValueError(f"a {type(model).__name__} gives no intervals: leave out level")
    model = MultilevelKT().fit(log) if model is None else model
    found, known = model._find(log), model.vocabulary
    events = known.encode(found)
    model._warn_of_unknown(found, events)
    named = {label_key(part) for label in found.skills for part in split_skills(label)}
    if lost := sorted(named - known.skill_codes.keys()):
        warnings.warn(
            f"these skills are new to the model, and left out: {name_some(lost)}", stacklevel=2
        )
    cells = Cells(events)
    columns = model._standing(events, cells, level or 0.9)
    columns.update(n_answered=cells.sizes, n_right=cells.total(cells.correct).astype(np.int64))
    students = log["student"].to_numpy()[found.first_row[events.starts[:-1]]]
    real = cells.skill > 0
    index = pd.MultiIndex(
        [students, known.questions()[1]],
        [cells.student[real], cells.skill[real] - 1],
        names=["student", "skill"],
    )
    return pd.DataFrame({name: values[real] for name, values in columns.items()}, index)


def class_mastery(
    model: Tracer | pd.DataFrame | None = None,
    log: pd.DataFrame | None = None,
    *,
    level: float | None = None,
) -> "xr.Dataset":
    """Return every student's mastery of each skill, with students down and skills across.

    Call it as ``class_mastery(log)`` or, with a trained model, ``class_mastery(model, log)``.

    Parameters
    ----------
    model, log, level
        As in :func:`mastery_table`.

    Returns
    -------
    xarray.Dataset
        The columns of :func:`mastery_table`, by ``student`` and ``skill``. A skill that the
        student never practised has NaN, and counts of 0. The limit is 20 million pairs.

    See Also
    --------
    mastery_table : One row for each student and practised skill, without a limit.

    Examples
    --------
    >>> from psycat import kt
    >>> dict(kt.class_mastery(kt.random_log(25, rng=0)).sizes)
    {'student': 25, 'skill': 5}
    """
    import xarray as xr

    if isinstance(model, pd.DataFrame):
        if log is not None:
            raise ValueError("the model comes first: class_mastery(model, log)")
        model, log = None, model
    _check_width(log, model)
    table = mastery_table(log, model, level=level)
    labels, codes = dict(zip(table.index.names, table.index.levels, strict=True)), table.index.codes
    variables = {}
    for name, values in table.items():
        wide = np.full(table.index.levshape, 0 if name in COUNTS else np.nan)
        wide[tuple(codes)] = values
        variables[name] = tuple(labels), wide
    return xr.Dataset(variables, labels)


def _check_width(log: pd.DataFrame, model: Tracer | None) -> None:
    """Refuse, before any fit, a log with too many students and skills to cross them."""
    known = (
        model.vocabulary if isinstance(model, Tracer) else Vocabulary.learn(find_interactions(log))
    )
    n_students, n_skills = len(student_codes(log)[1]), len(known.skills)
    if n_students * n_skills > MAX_CELLS:
        raise ValueError(
            f"a table of {n_students:,} students by {n_skills:,} skills is past the limit "
            f"of {MAX_CELLS:,} cells. kt.mastery_table, or psycat mastery --long, gives a row for "
            "each student and practised skill"
        )
