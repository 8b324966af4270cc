"""A course as plain arrays, with one row for each student in each assignment.

The rows and grades are put in an order that depends on the ids alone, so that the order of the
user's rows changes no result.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from .._util.checks import check_number, name_some
from .._util.storage import FilePath
from .reading import Ids, Reviews, id_keys, read_mastery, read_teacher, warn

ByStudent: TypeAlias = pd.Series | pd.DataFrame | xr.DataArray | Mapping[Any, float] | FilePath
Scale: TypeAlias = tuple[float, float] | Mapping[Any, Any] | None
_DIGITS = re.compile(r"[0-9]+")
# The result is a table of persons x assignments. Beyond this size, a tenth of it must be in use.
_MOST_SPARSE_CELLS = 2_000_000
_NO_MARKS = pd.Series(dtype=float)


@dataclass
class Course:
    """The reviews, and what else is known. Students are sorted by assignment, grades by grader.

    A *student* is one person in one assignment.
    """

    persons: pd.Index
    assignments: pd.Index | None  # None if the reviews name none
    person: np.ndarray  # (students) positions in `persons`
    assignment: np.ndarray  # (students)
    submitted: np.ndarray  # (students)
    teacher: np.ndarray  # (students) NaN where the teacher gave no grade
    mastery: np.ndarray | None  # (students)
    grader: np.ndarray  # (grades) students
    gradee: np.ndarray  # (grades) students
    grade: np.ndarray  # (grades)
    low: np.ndarray  # (assignments)
    high: np.ndarray  # (assignments)

    def __len__(self) -> int:
        return len(self.person)

    @cached_property
    def checked(self) -> np.ndarray:
        """Whether each student has a teacher's grade that a model can use."""
        return ~np.isnan(self.teacher) & self.varied[self.assignment]

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each assignment's students start, and where the last one's end."""
        return np.searchsorted(self.assignment, np.arange(len(self.low) + 1))

    @cached_property
    def received(self) -> np.ndarray:
        """The number of grades that each student received."""
        return np.bincount(self.gradee, minlength=len(self))

    @cached_property
    def given(self) -> np.ndarray:
        """The number of grades that each student gave."""
        return np.bincount(self.grader, minlength=len(self))

    @cached_property
    def peer_mean(self) -> np.ndarray:
        """The mean of the grades that each student received, or NaN."""
        return group_mean(self.gradee, self.grade, len(self))

    @cached_property
    def grades_by_assignment(self) -> list[np.ndarray]:
        """Each assignment's grades."""
        return np.split(self.grade, np.searchsorted(self.grader, self.starts[1:-1]))

    @cached_property
    def varied(self) -> np.ndarray:
        """Whether each assignment has two different grades: otherwise no model applies."""
        return np.array([len(g) > 0 and g.min() < g.max() for g in self.grades_by_assignment])

    @cached_property
    def disagreement(self) -> tuple[np.ndarray, np.ndarray]:
        """Each assignment's variance among a submission's grades, and its degrees of freedom."""
        n, where = len(self.low), self.assignment[self.gradee]
        squares = np.bincount(where, (self.grade - self.peer_mean[self.gradee]) ** 2, n)
        freedom = np.bincount(self.assignment, np.maximum(self.received - 1, 0), n)
        return squares / np.where(freedom > 0, freedom, np.nan), freedom


def group_mean(group: np.ndarray, values: np.ndarray, n: int) -> np.ndarray:
    """Return the mean of `values` in each of `n` groups, NaN in an empty one."""
    count = np.bincount(group, minlength=n)
    return np.bincount(group, values, n) / np.where(count > 0, count, np.nan)


def as_series(values: ByStudent, role: str) -> pd.Series:
    """Return teacher grades by "gradee", or mastery by "grader", from any form that users bring."""
    read, name = (read_teacher, "teacher") if role == "gradee" else (read_mastery, "mastery")
    if isinstance(values, xr.DataArray):
        values = values.to_series()
    elif isinstance(values, Mapping):
        values = pd.Series(values, dtype=object)
    if not isinstance(values, pd.Series):
        values = read(values)
        if "criterion" not in values.index.names:
            return values
    index = values.index
    if "criterion" in index.names:
        raise ValueError("the teacher's grades name criteria, but the reviews do not")
    if index.nlevels > 2:
        raise ValueError(f"{name} must be indexed by {role}, or by {role} and assignment")
    if values.empty:
        return pd.Series(index=pd.Index([], name=role), dtype=float)
    if index.nlevels == 2 and (index.names[0] == "assignment" or index.names[1] == role):
        index = index.swaplevel()
    index = index.set_names([role, "assignment"][: index.nlevels])
    return read(pd.DataFrame({name: values.array}, index=index))


def _natural_order(keys: pd.Index) -> np.ndarray:
    """Return the order in which "hw2" comes before "hw10"."""

    def pad(digits: re.Match) -> str:
        return digits[0].zfill(20)

    padded = [(_DIGITS.sub(pad, key), key) for key in keys.tolist()]
    return np.array(sorted(range(len(padded)), key=padded.__getitem__), dtype=np.intp)


def _unite(columns: list[Ids], what: str) -> tuple[pd.Index, pd.Index]:
    """Return the distinct ids of several columns, in order, and their keys."""
    labels, keys = columns[0].labels, columns[0].keys
    for ids in columns[1:]:
        column, more = ids.labels, ids.keys
        if (new := keys.get_indexer(more) < 0).any():
            same_kind = column.dtype == labels.dtype or labels.dtype.kind not in "iu"
            whole = column.dtype.kind == "f" and (column == column.to_numpy().round()).all()
            added = column[new].astype(labels.dtype) if whole and not same_kind else column[new]
            labels, keys = labels.append(added), keys.append(more[new])
    if labels.dtype.kind in "iu" and (labels >= 0).all():
        order = labels.argsort()
    else:
        order = _natural_order(keys)
        if (alike := keys.str.casefold().duplicated(keep=False)).any():
            names = name_some(sorted(keys[alike], key=str.casefold))
            warn(f"these ids differ only in case, and count as different {what}: {names}")
    return labels[order].rename(None), keys[order]


def _positions(ids: Ids, keys: pd.Index) -> np.ndarray:
    return np.append(keys.get_indexer(ids.keys), -1)[ids.codes]


def _assignment_of(series: pd.Series, keys: pd.Index) -> np.ndarray:
    return keys.get_indexer(id_keys(series.index.get_level_values(1)))


def _teacher_here(teacher: pd.Series, tasks: pd.Index | None) -> tuple[pd.Series, np.ndarray]:
    """Return the teacher's grades in the assignments whose keys are `tasks`, and their places."""
    if teacher.index.nlevels == 2 and tasks is not None:
        where = _assignment_of(teacher, tasks)
        if (where < 0).any():
            unknown = name_some(teacher.index.get_level_values(1)[where < 0].unique())
            problem = f"the teacher graded the assignment {unknown}, which no review names"
            if (where < 0).all():
                raise ValueError(problem)
            warn(f"{problem}; those grades are left out")
        return teacher[where >= 0], where[where >= 0]
    if tasks is not None and len(tasks) > 1 and len(teacher):
        raise ValueError(
            "the reviews cover several assignments, so each teacher's grade needs its own: give "
            "an assignment column, or a Series indexed by gradee and assignment"
        )
    if teacher.index.nlevels == 2 and teacher.index.get_level_values(1).nunique() > 1:
        raise ValueError("the teacher's grades cover several assignments, but no review names one")
    return teacher, np.zeros(len(teacher), dtype=np.intp)


def _match_mastery(
    course: Course, mastery: pd.Series, keys: pd.Index, tasks: pd.Index | None
) -> np.ndarray:
    """Return each student's mastery; a grader who has none gets the mean of the others."""
    who, student = keys.get_indexer(id_keys(mastery.index.get_level_values(0))), course.person
    known = who >= 0
    if mastery.index.nlevels == 2 and tasks is not None:
        where = _assignment_of(mastery, tasks)
        known &= where >= 0
        who, student = where * len(keys) + who, course.assignment * len(keys) + student
    by_student = pd.Series(mastery.to_numpy()[known], who[known])
    if by_student.index.has_duplicates:
        raise ValueError("the mastery covers several assignments, but no review names one")
    values = by_student.reindex(student).to_numpy()
    absent, grading = np.isnan(values), course.given > 0
    if absent[grading].all():
        raise ValueError(
            f"the mastery is given for {name_some(mastery.index, 3) or 'nobody'}, and so for none "
            f"of the graders: {name_some(course.persons[course.person[grading]], 3)}"
        )
    if absent[grading].any():
        names = name_some(course.persons[np.unique(course.person[absent & grading])])
        warn(f"the class's mean mastery is used for {names}, who have none")
    return np.where(absent, values[grading & ~absent].mean(), values)


def check_scale(scale: Any) -> tuple[float, float]:
    """Return the two ends of a scale."""
    if not isinstance(scale, tuple | list | np.ndarray) or len(scale) != 2:
        raise ValueError(f"scale must be a pair (low, high), not {scale!r}")
    low = check_number(scale[0], "the low end of the scale")
    return low, check_number(scale[1], "the high end of the scale", low, above=True)


def _plausible_range(marks: np.ndarray) -> tuple[float, float]:
    """Return the range of `marks` without the few, such as a 999, that no scale of the rest holds.

    They are at most a tenth, and lie beyond the others by twice the others' range from 0.
    """
    marks = np.sort(marks[~np.isnan(marks)])
    if not len(marks):
        return np.nan, np.nan

    def last(ordered: np.ndarray, floor: float) -> float:
        rest = np.arange(max(len(ordered) - 2 - len(ordered) // 10, 0), len(ordered) - 1)
        top = np.maximum(ordered[rest], 0)
        far = (ordered[rest + 1] - top > 2 * (top - floor)) & (top > floor) & (rest >= 3)
        return float(ordered[rest[far][0]] if far.any() else ordered[-1])

    few = min(len(marks) // 10 + 1, len(marks) - 1)
    return -last(-marks[::-1], min(-marks[-1 - few], 0)), last(marks, min(marks[few], 0))


def _set_scale(course: Course, scale: Scale, tasks: pd.Index | None) -> None:
    if scale is None:
        teacher = np.split(course.teacher, course.starts[1:-1])
        for a, grades in enumerate(course.grades_by_assignment):
            course.low[a], course.high[a] = _plausible_range(np.append(grades, teacher[a]))
    elif isinstance(scale, Mapping) and tasks is not None:
        pairs = dict(zip(id_keys(pd.Index(list(scale))), scale.values(), strict=True))
        if absent := [task for task in tasks if task not in pairs]:
            raise ValueError(f"scale has no entry for the assignment {name_some(absent)}")
        course.low[:], course.high[:] = np.transpose([check_scale(pairs[task]) for task in tasks])
    else:
        course.low[:], course.high[:] = check_scale(scale)


def _check_on_scale(course: Course, reviews: Reviews, where: np.ndarray, stated: bool) -> None:
    def outside(values: np.ndarray, assignment: np.ndarray) -> tuple[np.ndarray, str]:
        beyond = (values < course.low[assignment]) | (values > course.high[assignment])
        a = assignment[beyond.argmax()]
        ends = f"{course.low[a]:g} to {course.high[a]:g}"
        if stated:
            return beyond, f"is outside the scale, {ends}"
        return beyond, f"is far from the other grades, {ends}. If it is meant, give the scale"

    beyond, problem = outside(reviews.score, where)
    reviews.table.check(~beyond, reviews.score_column, problem)
    beyond, problem = outside(course.teacher, course.assignment)
    if beyond.any():
        student = beyond.argmax()
        name = name_some([course.persons[course.person[student]]])
        raise ValueError(f"the teacher's grade of {name}, {course.teacher[student]:g}, {problem}")


def build_course(
    reviews: Reviews, teacher: ByStudent | None, mastery: ByStudent | None, scale: Scale
) -> Course:
    """Match the ids of the reviews, the teacher's grades and the mastery."""
    assignments = tasks = None
    where = np.zeros(len(reviews.score), dtype=np.intp)
    if reviews.assignment is not None:
        assignments, tasks = _unite([reviews.assignment], "assignments")
        where = _positions(reviews.assignment, tasks)
    marks = _NO_MARKS if teacher is None else as_series(teacher, "gradee")
    marks, marked_in = _teacher_here(marks, tasks)
    marked = Ids(*pd.factorize(marks.index.get_level_values(0)))
    persons, keys = _unite([reviews.gradee, reviews.grader, marked], "students")

    done, n = ~np.isnan(reviews.score), len(persons)
    gradee = where * n + _positions(reviews.gradee, keys)
    grader = (where * n + _positions(reviews.grader, keys))[done]
    checked = marked_in * n + _positions(marked, keys)
    students, inverse = np.unique(np.concatenate([gradee, grader, checked]), return_inverse=True)
    gradee, grader, checked = np.split(inverse, [len(gradee), len(gradee) + len(grader)])
    submitted, by_teacher = np.zeros(len(students), dtype=bool), np.full(len(students), np.nan)
    submitted[gradee] = True
    if (strangers := ~submitted[checked]).any():
        problem = f"the teacher graded {name_some(marks.index[strangers])}, whom no review names"
        if strangers.all():
            raise ValueError(f"{problem}; its gradees are {name_some(reviews.gradee.labels, 3)}")
        warn(f"{problem} as a gradee")
    submitted[checked], by_teacher[checked] = True, marks.to_numpy()

    order = np.argsort(grader * len(students) + gradee[done])
    low, high = np.empty((2, 1 if tasks is None else len(tasks)))
    if n * len(low) > max(_MOST_SPARSE_CELLS, 10 * len(students)):
        raise ValueError(
            f"the reviews name {n:,} students and {len(low):,} assignments, and most students take "
            "few of them: grade each class or course by itself"
        )
    course = Course(
        persons=persons,
        assignments=assignments,
        person=students % n,
        assignment=students // n,
        submitted=submitted,
        teacher=by_teacher,
        mastery=None,
        grader=grader[order],
        gradee=gradee[done][order],
        grade=reviews.score[done][order],
        low=low,
        high=high,
    )
    _set_scale(course, scale, tasks)
    _check_on_scale(course, reviews, where, scale is not None)
    if mastery is not None:
        course.mastery = _match_mastery(course, as_series(mastery, "grader"), keys, tasks)
    return course
