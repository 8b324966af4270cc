"""From a course's grades, or from the draws of a model, to each seat's score and interval."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from .chains import Draws, Grades
from .course import Course, group_mean
from .mixing_kernels import diagnose_chains, interpolate

_VALUES_A_BLOCK = 200_000  # so that a block stays in the cache through every pass
_TABLE_SIZE = 4096
_FARTHEST = 1000.0  # standard deviations: no grade among a million can be farther from the mean


@dataclass
class Estimates:
    """Arrays in marks. Draws end in chains x draws."""

    submissions: dict[str, np.ndarray]  # one value a seat
    bias: np.ndarray  # seats x chains x draws, or seats x 1 x 1
    reliability: np.ndarray
    score: np.ndarray | None = None
    shared: dict[str, np.ndarray] = field(default_factory=dict)  # perhaps one an assignment
    rubber_stamp: np.ndarray | None = None  # one value a seat


def average_grades(course: Course, rule: str, level: float) -> Estimates:
    """Take each submission's mean or median grade, with a t interval from the pooled variance."""
    n, a = len(course.student), course.assignment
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


def _marker_sd(draws: Draws, seats: slice, grading: np.ndarray) -> float:
    """Return by how much one grade differs from the true score, bias included."""
    some = np.flatnonzero(grading)[:: len(grading) // 2000 + 1]
    bias, reliability = draws.seats[1:, seats, :, :: draws.seats.shape[-1] // 25 + 1][:, some]
    return float(np.sqrt(bias.var() + 1 / reliability).mean())


def summarise_draws(
    grades: Grades, draws: Draws, level: float, rng: np.random.Generator, *, censored: bool
) -> Estimates:
    """Turn the draws, in place, into marks on the teacher's standard, and summarise the scores.

    If the model has `censored` grades and there is no teacher, a score is the grade to expect of
    a typical marker who reads the work, whose errors the ends of the scale cut off too.
    """
    course = grades.course
    anchored = (~np.isnan(course.teacher) & course.varied[course.assignment]).any()
    names = ("score", "lower", "upper", "sd", "r_hat", "ess")
    found = dict(zip(names, np.full((len(names), len(course.student)), np.nan), strict=True))
    shift = np.full(draws.shift.shape, np.nan)
    rows = max(_VALUES_A_BLOCK // draws.slope.size, 1)
    slope, departure = draws.slope.astype(np.float32), draws.departure.astype(np.float32)

    for a, (first, last) in enumerate(zip(course.first_seat, course.first_seat[1:], strict=False)):
        seats = slice(first, last)
        if not course.varied[a]:
            draws.seats[:, seats] = np.array([np.nan, 0.0, np.nan])[:, None, None, None]
            continue
        # Summaries are made in standard units, where single precision is ample on any scale.
        mean, sd, unit = float(grades.mean[a]), float(grades.sd[a]), float(draws.unit[a])
        low, high = float(course.low[a] - mean) / sd, float(course.high[a] - mean) / sd
        if censored:
            marker = _marker_sd(draws, seats, course.given[seats] > 0)
            reach = max(low, -_FARTHEST) - 5 * marker, min(high, _FARTHEST) + 5 * marker
            table = clipped_mean(np.linspace(*reach, _TABLE_SIZE), marker, low, high)
        shift[a] = 0.0
        for begin in range(first, last, rows):
            block = slice(begin, min(begin + rows, last))
            score = draws.seats[0, block]
            score *= unit / sd
            score += float(draws.origin[a] - mean) / sd
            expected = score
            if censored:
                expected = interpolate(score.ravel(), *reach, table).reshape(score.shape)
            diagnose_chains(expected, found["r_hat"][block], found["ess"][block])
            if anchored:
                graded = course.received[block] > 0
                before = np.clip(score[graded], low, high).sum(axis=0)
                score *= slope
                score -= draws.shift[a].astype(np.float32)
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
            score *= sd
            score += mean
        shift[a] *= sd / np.count_nonzero(course.received[seats])
        draws.seats[1, seats] *= unit
        draws.seats[2, seats] /= unit**2

    shared = dict(draws.hyperparameters)
    if anchored:
        shared |= {"shift": shift, "teacher_slope": draws.slope}
        shared["teacher_noise"] = draws.departure * grades.sd[:, None, None]
    score, bias, reliability = draws.seats
    return Estimates(found, bias, reliability, score, shared, draws.rubber_stamp)


def settle(course: Course, estimates: Estimates, *, modelled: bool) -> None:
    """Apply the rules that no model overrides: the scale, the teacher's word, and no guessing."""
    found, marked = estimates.submissions, ~np.isnan(course.teacher)
    score, lower, upper, sd = (found[name] for name in ("score", "lower", "upper", "sd"))
    for a in np.flatnonzero(~course.varied):
        seats = course.assignment == a
        score[seats] = lower[seats] = upper[seats] = course.peer_mean[seats]
        sd[seats] = 0.0
        if modelled and (marked & seats).any():  # the peers say nothing, so the teacher says all
            marks = course.teacher[marked & seats]
            score[seats], sd[seats] = marks.mean(), marks.std()
            lower[seats], upper[seats] = -np.inf, np.inf
    for values in (score, lower, upper):
        np.clip(values, course.low[course.assignment], course.high[course.assignment], out=values)
    np.minimum(lower, score, out=lower)
    np.maximum(upper, score, out=upper)
    for values in found.values():
        values[course.received == 0] = np.nan
    score[marked] = lower[marked] = upper[marked] = course.teacher[marked]
    sd[marked] = 0.0
    if estimates.score is not None:
        fixed = marked | (course.received == 0)
        estimates.score[fixed] = course.teacher[fixed, None, None]
