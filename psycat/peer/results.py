"""The labelled result of grading, and the views of it that ArviZ and spreadsheets need."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .course import Course, group_mean
from .estimates import Estimates

_DRAWS = "_draws"
_SAMPLE = ("chain", "draw")
_DESCRIPTIONS = {
    "score": "estimated grade",
    "lower": "lower end of the interval for the teacher's grade",
    "upper": "upper end of the interval for the teacher's grade",
    "class_lower": "lower end of the interval on the class's own standard, not the teacher's",
    "class_upper": "upper end of the interval on the class's own standard, not the teacher's",
    "sd": "standard deviation of the score",
    "n_reviews": "peer grades received",
    "peer_mean": "mean of the peer grades received",
    "teacher": "the teacher's grade",
    "submitted": "whether the student has a submission in the assignment",
    "r_hat": "split R-hat of the score",
    "ess": "effective sample size of the score",
    "bias": "marks by which the grader exceeds the class's standard",
    "bias_sd": "standard deviation of the bias",
    "assignment_bias": "the grader's bias in one assignment",
    "reliability": "precision of the grader's grades, in 1 / marks²",
    "rubber_stamp": "chance that the grader gave full marks whatever the work",
    "n_given": "peer grades given",
    "mastery": "the grader's mastery of the task",
    "low": "lowest mark of the scale",
    "high": "highest mark of the scale",
    "shift": "marks by which the class grades above the teacher, on average",
    "shift_sd": "standard deviation of the shift",
    "teacher_slope": "the teacher's marks for one mark on the class's standard",
    "teacher_noise": "standard deviation of what the teacher sees and the class does not",
    "score_spread": "scale of the true scores' t distribution",
    "bias_spread": "standard deviation of the graders' biases",
    "noise": "standard deviation of a typical grader's errors",
    "reliability_shape": "gamma shape of the reliabilities; the larger, the more alike",
    "rubber_stamp_share": "share of graders who give full marks whatever the work",
    "mastery_effect": "change in log reliability for one standard deviation of mastery",
}


class _Axis:
    """The students of the gradees or of the graders, and their labels."""

    def __init__(self, course: Course, chosen: np.ndarray, name: str) -> None:
        self.course, self.name, self.students = course, name, np.flatnonzero(chosen)
        persons, self.row = np.unique(course.person[self.students], return_inverse=True)
        self.labels = course.persons[persons].rename(name)
        self.several = len(course.low) > 1

    def spread(self, values: np.ndarray) -> tuple:
        """Return one value a student as a variable by person, and by assignment if need be."""
        if not self.several:
            return self.name, values[self.students]
        empty = np.nan if values.dtype.kind == "f" else 0
        table = np.full((len(self.labels), len(self.course.low)), empty, dtype=values.dtype)
        table[self.row, self.course.assignment[self.students]] = values[self.students]
        return (self.name, "assignment"), table

    def average(self, values: np.ndarray) -> np.ndarray:
        """Return each person's mean of one value a student, over the students that have one."""
        values = values[self.students]
        known = ~np.isnan(values)
        return group_mean(self.row[known], values[known].astype(float), len(self.labels))

    def sd(self, draws: np.ndarray) -> np.ndarray:
        """Return the standard deviation of each person's mean over assignments."""
        some = draws[self.students, :, :: draws.shape[-1] // 250 + 1].reshape(
            len(self.students), -1
        )
        if self.several:
            order, count = np.argsort(self.row, kind="stable"), np.bincount(self.row)
            some = np.add.reduceat(some[order], count.cumsum() - count) / count[:, None]
        return some.std(axis=1).astype(float)

    def draws(self, values: np.ndarray, flat: str) -> xr.DataArray:
        """Label the draws. With several assignments, they lie along one dimension, `flat`."""
        dims = (*_SAMPLE, flat if self.several else self.name)
        array = xr.DataArray(np.moveaxis(values[self.students], 0, -1), dims=dims)
        if not self.several:
            return array
        assignments = np.asarray(self.course.assignments)[self.course.assignment[self.students]]
        coords = {f"{flat}_{self.name}": self.labels.to_numpy()[self.row]}
        coords[f"{flat}_assignment"] = assignments
        return array.assign_coords({name: (flat, labels) for name, labels in coords.items()})


def build_result(
    course: Course, estimates: Estimates, attrs: dict[str, Any], keep_draws: bool
) -> xr.Dataset:
    """Label the estimates."""
    gradees = _Axis(course, course.submitted, "gradee")
    graders = _Axis(course, course.given > 0, "grader")

    def by_assignment(values: np.ndarray, *more: str) -> tuple:
        if values.ndim == len(more):
            return more, values
        return (("assignment", *more), values) if gradees.several else (more, values[0])

    submissions = estimates.submissions | {"n_reviews": course.received}
    submissions |= {"peer_mean": course.peer_mean, "teacher": course.teacher}
    if gradees.several:
        submissions["submitted"] = course.submitted
    variables: dict[str, Any] = {
        name: gradees.spread(submissions[name]) for name in _DESCRIPTIONS if name in submissions
    }
    bias = estimates.bias.mean(axis=(1, 2)).astype(float)
    variables["bias"] = "grader", graders.average(bias)
    if estimates.score is not None:
        variables["bias_sd"] = "grader", graders.sd(estimates.bias)
    if graders.several:
        variables["assignment_bias"] = graders.spread(bias)
    variables["reliability"] = "grader", graders.average(estimates.reliability.mean(axis=(1, 2)))
    if estimates.rubber_stamp is not None:
        variables["rubber_stamp"] = "grader", graders.average(estimates.rubber_stamp)
    variables["n_given"] = (
        "grader",
        np.bincount(graders.row, course.given[graders.students]).astype(int),
    )
    if course.mastery is not None:
        variables["mastery"] = "grader", graders.average(course.mastery)
    variables |= {"low": by_assignment(course.low), "high": by_assignment(course.high)}
    for name, values in estimates.shared.items():
        variables[name] = by_assignment(values.mean(axis=(-2, -1)))
        if name == "shift":
            variables["shift_sd"] = by_assignment(values.std(axis=(-2, -1)))
    variables = {name: (*v, {"long_name": _DESCRIPTIONS[name]}) for name, v in variables.items()}

    coords: dict[str, Any] = {"gradee": gradees.labels, "grader": graders.labels}
    if course.assignments is not None:
        coords["assignment"] = course.assignments if gradees.several else course.assignments[0]
    if keep_draws and estimates.score is not None:
        variables["score" + _DRAWS] = gradees.draws(estimates.score, "submission")
        variables["bias" + _DRAWS] = graders.draws(estimates.bias, "marking")
        variables["reliability" + _DRAWS] = graders.draws(estimates.reliability, "marking")
        for name, values in estimates.shared.items():
            variables[name + _DRAWS] = by_assignment(values, *_SAMPLE)
        coords |= dict(zip(_SAMPLE, map(np.arange, estimates.score.shape[1:]), strict=True))
    return xr.Dataset(variables, coords, attrs)


def check_result(result: Any) -> xr.Dataset:
    """Return `result` if it came from :func:`grade`."""
    if not isinstance(result, xr.Dataset) or not {"score", "n_reviews"} <= set(result):
        raise ValueError("result must be the Dataset that psycat.peer.grade returns")
    return result


def posterior(result: xr.Dataset) -> xr.Dataset:
    """Return the draws in the form that ArviZ reads.

    Parameters
    ----------
    result : xarray.Dataset
        From :func:`grade` with ``keep_draws=True``.

    Returns
    -------
    xarray.Dataset
        ``score``, ``bias``, ``reliability`` and the learned hyperparameters, by chain and draw.
        With several assignments, scores lie along ``submission`` and the graders' variables along
        ``marking``, whose coordinates name the student and the assignment.

    See Also
    --------
    grade

    Examples
    --------
    >>> from psycat import peer
    >>> result = peer.grade(peer.simulate_class(20, rng=0)[0], keep_draws=True, rng=0)
    >>> peer.posterior(result)["score"].dims
    ('chain', 'draw', 'gradee')
    """
    names = [str(name) for name in check_result(result) if str(name).endswith(_DRAWS)]
    if not names:
        raise ValueError("the result holds no draws: use a Bayesian model with keep_draws=True")
    draws = result[names].rename_vars({name: name.removesuffix(_DRAWS) for name in names})
    return draws.transpose(*_SAMPLE, ...)


def submission_table(result: xr.Dataset) -> pd.DataFrame:
    """Return every variable by submission, with one row for each that exists."""
    dims = set(check_result(result)["score"].dims)
    names = [name for name, variable in result.items() if set(variable.dims) <= dims]
    order = [dim for dim in ("gradee", "assignment", "criterion") if dim in dims]
    table = result[names].reset_coords(drop=True).to_dataframe(order)
    return table[table["submitted"]] if "submitted" in table else table


def tables(result: xr.Dataset) -> dict[str, pd.DataFrame]:
    """Return a result as flat tables, such as :func:`psycat.write_table` takes.

    Parameters
    ----------
    result : xarray.Dataset
        From :func:`grade`.

    Returns
    -------
    dict of DataFrame
        ``"grades"`` has a row for each submission and ``"graders"`` one for each grader, whose
        ``noise`` is the reliability as a standard deviation in marks. With a rubric they have a row
        for each criterion too, and ``"totals"`` has a column for each and their sum.

    See Also
    --------
    grade, psycat.write_table

    Examples
    --------
    >>> from psycat import peer
    >>> result = peer.grade(peer.simulate_class(20, rng=0)[0], rng=0)
    >>> list(peer.tables(result)["graders"])
    ['bias', 'bias_sd', 'reliability', 'noise', 'rubber_stamp', 'n_given']
    """
    grades = submission_table(result)[
        ["score", "lower", "upper", "n_reviews", "peer_mean", "teacher"]
    ]
    if grades["teacher"].isna().all():
        grades = grades.drop(columns="teacher")
    dims = ("grader", "criterion") if "criterion" in result.dims else ("grader",)
    names = [name for name, variable in result.items() if variable.dims == dims]
    graders = result[names].reset_coords(drop=True).to_dataframe(dims)
    graders.insert(names.index("reliability") + 1, "noise", graders["reliability"] ** -0.5)
    found = {"grades": grades, "graders": graders.dropna(axis="columns", how="all")}
    if "criterion" in result.dims:
        scores = grades["score"].unstack(sort=False).rename_axis(columns=None)
        scores.insert(scores.shape[1], "total", scores.sum(axis=1, skipna=False), True)
        found["totals"] = scores
    return found
