"""From a course's grades, or from the draws of a model, to each student's score and interval."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from .chains import Draws, Grades
from .course import Course, group_mean
from .mixing import diagnose_chains

_VALUES_A_BLOCK = 200_000  # so that a block stays in the cache through every pass
_TABLE_SIZE = 1024


@dataclass
class Estimates:
    """Arrays in marks. Draws end in chains x draws."""

    submissions: dict[str, np.ndarray]  # one value a student
    bias: np.ndarray  # students x chains x draws, or students x 1 x 1
    reliability: np.ndarray
    score: np.ndarray | None = None
    shared: dict[str, np.ndarray] = field(default_factory=dict)  # perhaps one an assignment
    rubber_stamp: np.ndarray | None = None  # one value a student


def average_grades(course: Course, rule: str, level: float) -> Estimates:
    """Take each submission's mean or median grade, with a t interval from the pooled variance."""
    n, a = len(course), course.assignment
    score, received = course.peer_mean.copy(), np.maximum(course.received, 1)
    variance, freedom = course.disagreement
    sd = np.sqrt(variance[a] / received)
    if rule == "median":
        score = pd.Series(course.grade).groupby(course.gradee).median().reindex(range(n))
        score = score.to_numpy(copy=True)
        sd[received > 2] *= np.sqrt(np.pi / 2)
    margin = np.nan_to_num(stdtrit(freedom, (1 + level) / 2)[a] * sd, nan=np.inf)
    submissions = {"score": score, "lower": score - margin, "upper": score + margin, "sd": sd}

    others = course.received[course.gradee] - 1  # a grade is set against the other graders'
    shared = others > 0
    gap = ((course.grade - course.peer_mean[course.gradee]) * (others + 1))[shared] / others[shared]
    bias = group_mean(course.grader[shared], gap, n)
    return Estimates(submissions, bias[:, None, None], np.full((n, 1, 1), np.nan))


def clipped_mean(mean: np.ndarray, sd: float, low: float, high: float) -> np.ndarray:
    """Return the mean of a normal variable that is clipped to the scale."""

    def excess(gap: np.ndarray) -> np.ndarray:
        return gap * ndtr(gap / sd) + sd * np.exp(-0.5 * (gap / sd) ** 2) / np.sqrt(2 * np.pi)

    return low + excess(mean - low) - excess(mean - high)


def _expected_grades(score: np.ndarray, sd: float, low: float, high: float) -> np.ndarray:
    """Return :func:`clipped_mean` of many draws, from the nearest point of a fine table."""
    start, stop = max(float(score.min()), low - 5 * sd), min(float(score.max()), high + 5 * sd)
    step = max(stop - start, sd) / (_TABLE_SIZE - 1)
    table = clipped_mean(start + step * np.arange(_TABLE_SIZE), sd, low, high).astype(np.float32)
    at = score * (1 / step)
    at += 0.5 - start / step
    return table.take(at.astype(np.intp), mode="clip")


def _moments(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    flat = draws.reshape(len(draws), -1)
    mean = flat.mean(axis=1)
    centred = flat - mean[:, None]
    return mean.astype(float), np.sqrt(np.vecdot(centred, centred) / flat.shape[1], dtype=float)


def _quantiles(draws: np.ndarray, level: float) -> np.ndarray:
    """Return the ends of each row's central interval; np.quantile is several times slower."""
    ordered = np.sort(draws.reshape(len(draws), -1), axis=1)
    at = np.array([1 - level, 1 + level]) / 2 * (ordered.shape[1] - 1)
    below, above = ordered[:, np.floor(at).astype(int)], ordered[:, np.ceil(at).astype(int)]
    return (below + (above - below) * (at % 1)).T


def _marker_sd(draws: Draws, students: slice, grading: np.ndarray) -> float:
    """Return by how much one grade differs from the true score, bias included."""
    some = np.flatnonzero(grading)[:: len(grading) // 2000 + 1]
    bias, reliability = draws.students[1:, students, :, :: draws.students.shape[-1] // 25 + 1][
        :, some
    ]
    return float(np.sqrt(bias.var() + 1 / reliability).mean())


def summarise_draws(
    grades: Grades, draws: Draws, level: float, rng: np.random.Generator, *, censored: bool
) -> Estimates:
    """Turn the draws, in place, into marks on the teacher's standard, and summarise the scores.

    If the model has `censored` grades and there is no teacher, a score is the grade to expect of
    a typical marker who reads the work, whose errors the ends of the scale cut off too.
    """
    course = grades.course
    anchored = course.checked.any()
    names = ("score", "lower", "upper", "sd", "r_hat", "ess")
    found = dict(zip(names, np.full((len(names), len(course)), np.nan), strict=True))
    shift = np.full(draws.assignments.shape, np.nan)
    rows = max(_VALUES_A_BLOCK // draws.model.size, 1)
    slope, departure = (
        draws.model["slope"].astype(np.float32),
        draws.model["departure"].astype(np.float32),
    )

    for a, (first, last) in enumerate(zip(course.starts, course.starts[1:], strict=False)):
        students = slice(first, last)
        if not course.varied[a]:
            draws.students[:, students] = np.array([np.nan, 0.0, np.nan])[:, None, None, None]
            continue
        # Summaries are made in standard units, where single precision is ample on any scale.
        mean, sd, unit = float(grades.mean[a]), float(grades.sd[a]), float(draws.units[1][a])
        low, high = float(course.low[a] - mean) / sd, float(course.high[a] - mean) / sd
        if censored:
            marker = _marker_sd(draws, students, course.given[students] > 0)
        shift[a] = 0.0
        for begin in range(first, last, rows):
            block = slice(begin, min(begin + rows, last))
            score = draws.students[0, block].copy()
            score *= unit / sd
            score += float(draws.units[0][a] - mean) / sd
            expected = score
            if censored:
                expected = _expected_grades(score, marker, low, high)
            found["r_hat"][block], found["ess"][block] = diagnose_chains(expected)
            if anchored:
                graded = course.received[block] > 0
                before = np.clip(score[graded], low, high).sum(axis=0)
                score *= slope
                score -= draws.assignments["shift"][a].astype(np.float32)
                shift[a] += before - np.clip(score[graded], low, high).sum(axis=0)
                score += departure * rng.standard_normal(score.shape, dtype=np.float32)
            np.clip(score, low, high, out=score)
            point, found["sd"][block] = _moments(score)
            if censored and not anchored:
                point = expected.mean(axis=(1, 2)).astype(float)
            ends = _quantiles(score, level)
            ends[ends <= np.float32(low)], ends[ends >= np.float32(high)] = -np.inf, np.inf
            found["score"][block] = mean + sd * point
            found["lower"][block], found["upper"][block] = mean + sd * ends
            found["sd"][block] *= sd
            draws.students[0, block] = mean + sd * score
        shift[a] *= sd / np.count_nonzero(course.received[students])
        draws.students[1, students] *= unit
        draws.students[2, students] /= unit**2

    shared = dict(draws.hyperparameters)
    if anchored:
        shared |= {"shift": shift, "teacher_slope": draws.model["slope"]}
        shared["teacher_noise"] = draws.model["departure"] * grades.sd[:, None, None]
    score, bias, reliability = draws.students
    return Estimates(found, bias, reliability, score, shared, draws.rubber_stamp)


def settle(course: Course, estimates: Estimates, *, modelled: bool) -> None:
    """Apply the rules that no model overrides: the scale, the teacher's word, and no guessing.

    An interval that no teacher's grade informs is not one of marks, and gets another name.
    """
    found, marked = estimates.submissions, ~np.isnan(course.teacher)
    score, lower, upper, sd = (found[name] for name in ("score", "lower", "upper", "sd"))
    informed = course.varied[course.assignment] & (modelled and course.checked.any())
    for a in np.flatnonzero(~course.varied):
        students = slice(*course.starts[a : a + 2])
        score[students] = lower[students] = upper[students] = course.peer_mean[students]
        sd[students] = 0.0
        marks = course.teacher[students][marked[students]]
        if modelled and len(marks):  # the peers say nothing, so the teacher says all
            informed[students] = True
            score[students], sd[students] = marks.mean(), marks.std()
            lower[students], upper[students] = -np.inf, np.inf
    for values in (score, lower, upper):
        np.clip(values, course.low[course.assignment], course.high[course.assignment], out=values)
    np.minimum(lower, score, out=lower)
    np.maximum(upper, score, out=upper)
    for values in found.values():
        values[course.received == 0] = np.nan
    if not informed.all():
        found["class_lower"], found["class_upper"] = np.where(informed, np.nan, [lower, upper])
        lower[~informed] = upper[~informed] = np.nan
    score[marked] = lower[marked] = upper[marked] = course.teacher[marked]
    sd[marked] = 0.0
    if estimates.score is not None:
        fixed = marked | (course.received == 0)
        estimates.score[fixed] = course.teacher[fixed, None, None]
