"""The tables and the Gibbs steps that every peer-grading model shares.

A chain's state is a few tables of records, whose fields each model extends. Passed as separate
arrays, the same fields take three times as long to compile.

A row of `students` is one student in one assignment. It has a true score, a bias and a reliability
(the precision of its grades), whether or not it gave or received any grade. Students are sorted by
assignment, and `grades` by the student who gave them.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator

from .._compiled.jit import subroutine
from .variates import draw_censored, draw_gamma, draw_normal, happens

Records: TypeAlias = np.ndarray
Record: TypeAlias = Any
INDEX = np.uint32  # unsigned: no test for a negative index

STUDENT = {
    "score": float,
    # The normal factor of the score's conditional: its precision, and that times its mean.
    "precision": float,
    "weighted": float,
    "bias": float,
    "reliability": float,
    # The number of grades given, the sum of their (grade - score), and that of its squares.
    "given": float,
    "total": float,
    "squares": float,
    "first": INDEX,  # the range of those grades
    "last": INDEX,
}
GRADE = {"value": float, "gradee": INDEX, "full": INDEX}
ASSIGNMENT = {
    "mu": float,  # the mean of the scores
    "precision": float,
    "shift": float,
    "first": INDEX,  # the range of its students
    "last": INDEX,
}
# The teacher's grade is slope * score - shift + departure * e. Steps are those of random walks.
MODEL = dict.fromkeys(
    ["slope", "departure", "slope_step", "departure_step", "common_shift", "shift_precision"], float
)
# The teacher's grades, standardised: a score s counts as (s - origin) / unit.
CHECK = {
    "student": INDEX,
    "assignment": INDEX,
    "grade": float,  # at an end of the scale, a draw of what it would be without that end
    "edge": float,  # the value beyond which the end's grade is given
    "side": float,  # 1 at the top of the scale, -1 at the bottom, otherwise 0
    "origin": float,
    "unit": float,
    "expected": float,  # the mean of the score, given all but this grade
    "variance": float,
}

# Priors of the teacher's standard, in standard deviations of the assignment's grades.
LOG_SLOPE_SD = 0.3
LOG_DEPARTURE_MEAN, LOG_DEPARTURE_SD = math.log(0.5), 1.0
SHIFT_SHAPE, SHIFT_RATE = 2.0, 1.0

_BEST_ACCEPTANCE = 0.44  # of a random walk in one dimension


def records(fields: dict[str, Any], n: int, /, **values: Any) -> np.recarray:
    """Return a table of `n` rows with these `fields`, which are 0 unless `values` has them."""
    table = np.zeros(n, np.dtype(list(fields.items()), align=True))
    for name, value in values.items():
        table[name] = value
    return table.view(np.recarray)


@subroutine
def metropolis(rng: Generator, log_ratio: float, step: float, tuning: bool) -> tuple[bool, float]:
    """Decide on a random-walk proposal. Return that, and the walk's next step."""
    accepted = log_ratio > -math.inf and happens(rng, log_ratio)
    return accepted, step * math.exp(0.25 * (accepted - _BEST_ACCEPTANCE)) if tuning else step


@subroutine
def sum_residuals(students: Records, grades: Records) -> None:
    """Sum each grader's residuals (grade - score), and their squares."""
    for grader in students:
        total = squares = 0.0
        for g in range(grader.first, grader.last):
            residual = grades[g].value - students[grades[g].gradee].score
            total += residual
            squares += residual * residual
        grader.total, grader.squares = total, squares


@subroutine
def squared_errors(given: float, total: float, squares: float, centre: float) -> float:
    """Return the sum of squares about `centre`, from a count, a sum and a sum of squares."""
    return max(squares - centre * (2.0 * total - given * centre), 0.0)


@subroutine
def pass_grades(
    students: Records, grades: Records, grader: Record, weight: float, offset: float
) -> None:
    """Add a grader's grades, less `offset` and with the precision `weight`, to their scores."""
    for g in range(grader.first, grader.last):
        gradee = students[grades[g].gradee]
        gradee.precision += weight
        gradee.weighted += weight * (grades[g].value - offset)


@subroutine
def _log_standard(checks: Records, assignments: Records, slope: float, departure: float) -> float:
    """Return the log posterior of (log slope, log departure), up to a constant."""
    x = math.log(slope) / LOG_SLOPE_SD
    y = (math.log(departure) - LOG_DEPARTURE_MEAN) / LOG_DEPARTURE_SD
    total = x * x + y * y
    for check in checks:
        variance = slope * slope * check.variance + departure * departure
        miss = check.grade + assignments[check.assignment].shift - slope * check.expected
        total += math.log(variance) + miss * miss / variance
    return -0.5 * total


@subroutine
def follow_teacher(
    rng: Generator,
    model: Record,
    assignments: Records,
    students: Records,
    checks: Records,
    collapse: bool,
    tuning: bool,
) -> None:
    """Draw the teacher's standard, and add the teacher's grades to the scores' normal factors.

    With `collapse`, the normal factor is a score's whole conditional, and the score is integrated
    out: the scores must be drawn next.
    """
    slope, departure, tie = model.slope, model.departure, model.shift_precision
    total = squares = 0.0
    k = 0
    for a in range(len(assignments)):
        weighted, precision = tie * model.common_shift, tie
        while k < len(checks) and checks[k].assignment == a:
            check, student = checks[k], students[checks[k].student]
            centre = student.weighted / student.precision if collapse else student.score
            check.expected = (centre - check.origin) / check.unit
            check.variance = collapse / (student.precision * check.unit * check.unit)
            variance = slope * slope * check.variance + departure * departure
            if check.side != 0.0:
                mean = slope * check.expected - assignments[a].shift
                check.grade = draw_censored(rng, mean, math.sqrt(variance), check.edge, check.side)
            precision += 1.0 / variance
            weighted += (slope * check.expected - check.grade) / variance
            k += 1
        assignments[a].shift = shift = draw_normal(rng, weighted, precision)
        total += shift
        squares += shift * shift
    terms = len(assignments) + 1.0  # the common shift is normal around 0 with the same precision
    model.common_shift = draw_normal(rng, tie * total, tie * terms)
    rate = SHIFT_RATE + 0.5 * squared_errors(terms, total, squares, model.common_shift)
    model.shift_precision = draw_gamma(rng, SHIFT_SHAPE + 0.5 * terms) / rate

    current = _log_standard(checks, assignments, slope, departure)
    proposal = slope * math.exp(model.slope_step * rng.standard_normal())
    new = _log_standard(checks, assignments, proposal, departure)
    accepted, model.slope_step = metropolis(rng, new - current, model.slope_step, tuning)
    if accepted:
        model.slope, current = proposal, new
    proposal = departure * math.exp(model.departure_step * rng.standard_normal())
    new = _log_standard(checks, assignments, model.slope, proposal)
    accepted, model.departure_step = metropolis(rng, new - current, model.departure_step, tuning)
    if accepted:
        model.departure = proposal

    for check in checks:
        sharpness = model.slope / (model.departure * check.unit)
        implied = (check.grade + assignments[check.assignment].shift) / model.slope
        student, weight = students[check.student], sharpness * sharpness
        student.precision += weight
        student.weighted += weight * (check.origin + check.unit * implied)


@subroutine
def keep_draw(
    model: Record, assignments: Records, students: Records, kept: tuple, chain: int, draw: int
) -> None:
    """Store the state in `kept`: the arrays of :class:`chains.Draws`."""
    models, by_assignment, by_student = kept
    models[chain, draw] = model
    for a in range(len(assignments)):
        by_assignment[a, chain, draw] = assignments[a]
    for s in range(len(students)):
        by_student[0, chain, draw, s] = students[s].score
        by_student[1, chain, draw, s] = students[s].bias
        by_student[2, chain, draw, s] = students[s].reliability
