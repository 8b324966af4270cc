"""The Gibbs sweep of PG1 to PG9.

All nine are one model with switches. A grader's *link* is intercept + link_slope * own score: the
shape of a gamma prior, the mean of a normal prior, or the reliability itself. A grade's precision
is reliability / lam.
"""

import math

import numpy as np
from numpy.random import Generator

from .._compiled.jit import jit, subroutine
from . import gibbs
from .gibbs import (
    Record,
    Records,
    follow_teacher,
    keep_draw,
    pass_grades,
    squared_errors,
    sum_residuals,
)
from .variates import draw_any_gamma, draw_censored, draw_normal, draw_tilted_normal

GAMMA, NORMAL, LINEAR = range(3)
LOWEST, HIGHEST = 1.0, 100.0

MODEL = gibbs.MODEL | {
    "family": np.int64,
    "differences": bool,  # whether each pair of a grader's grades counts too
    "link_slope": float,  # 0 when reliability ignores the score, which is then not truncated
    "beta0": float,
    "lam": float,
}
STUDENT = gibbs.STUDENT | {
    "intercept": float,
    # The reliability's conditional: a gamma's shape and rate, or a tilted normal's power and mean.
    "shape": float,
    "rate_or_mean": float,
    "proposal": float,
    "margin": float,  # an exponential draw: how far below 0 its log ratio may be
    "bias_precision": float,
    # In PG2 a bias is normal around that of the row `previous`, unless that is -1.
    "previous": np.int32,
    "following": np.int32,
}


@subroutine
def _draw_biases(rng: Generator, model: Record, task: Record, students: Records) -> None:
    """Draw an assignment's biases, and start each score's normal factor from its prior."""
    inverse = 1.0 / model.lam
    for s in range(task.first, task.last):
        grader = students[s]
        weight = grader.reliability * inverse
        weighted, precision = weight * grader.total, grader.bias_precision + grader.given * weight
        if grader.previous >= 0:
            weighted += grader.bias_precision * students[grader.previous].bias
        if grader.following >= 0:
            later = students[grader.following]
            precision += later.bias_precision
            weighted += later.bias_precision * later.bias
        grader.bias = draw_normal(rng, weighted, precision)
        grader.precision, grader.weighted = task.precision, task.precision * task.mu


@subroutine
def _draw_reliabilities(rng: Generator, model: Record, students: Records) -> None:
    """Draw every reliability. Short loops overlap better than one long one."""
    pairs, slope, beta0, lam = 0.5 * model.differences, model.link_slope, model.beta0, model.lam
    gamma = model.family == GAMMA
    for grader in students:  # the likelihood is reliability^power * exp(-rate * precision)
        given, total, squares = grader.given, grader.total, grader.squares
        errors = squared_errors(given, total, squares, grader.bias)
        rate = 0.5 * (errors + pairs * max(given * squares - total * total, 0.0))
        power = 0.5 * given * (1.0 + pairs * (given - 1.0))
        link = grader.intercept + slope * grader.score
        grader.shape = link + power if gamma else power
        grader.rate_or_mean = beta0 + rate if gamma else link - rate / (lam * beta0)
    if gamma:
        for grader in students:  # a tiny shape can underflow
            grader.reliability = draw_any_gamma(rng, grader.shape) / grader.rate_or_mean + 1e-300
    else:
        for grader in students:
            grader.reliability = draw_tilted_normal(rng, grader.shape, grader.rate_or_mean, beta0)


@subroutine
def _weigh_grades(rng: Generator, model: Record, students: Records, grades: Records) -> None:
    """Add every grade, and perhaps every difference, to the scores' normal factors.

    The differences among n grades have the density of n further grades, each of n / 2 times the
    precision, around a level with a flat prior. Drawing that level leaves the scores independent,
    and the cost linear in n.
    """
    inverse = 1.0 / model.lam
    for grader in students:
        weight, offset, given = grader.reliability * inverse, grader.bias, grader.given
        if model.differences and given > 1.0:
            noise = rng.standard_normal() * math.sqrt(0.5 / weight)
            offset = (offset + 0.5 * grader.total + noise) / (1.0 + 0.5 * given)
            weight *= 1.0 + 0.5 * given
        pass_grades(students, grades, grader, weight, offset)


@subroutine
def _propose_score(rng: Generator, student: Record, weighted: float, precision: float) -> float:
    """Draw from a normal factor cut off at the nearer end of the scale; stay, beyond the other."""
    sd = 1.0 / math.sqrt(precision)
    mean = weighted * sd * sd
    drawn = mean + sd * rng.standard_normal()
    if drawn > HIGHEST and mean > 0.5 * (LOWEST + HIGHEST):
        drawn = draw_censored(rng, mean, sd, HIGHEST, -1.0)
    elif drawn < LOWEST and mean <= 0.5 * (LOWEST + HIGHEST):
        drawn = draw_censored(rng, mean, sd, LOWEST, 1.0)
    return drawn if LOWEST <= drawn <= HIGHEST else student.score


@subroutine
def _log_positive(link: float, precision: float) -> float:
    """Return the log of a normal prior's mass above 0, by which it is normalised."""
    x = link * math.sqrt(0.5 * precision)
    return math.log(1.0 - 0.5 * math.erfc(x)) if x < 6.0 else 0.0


@subroutine
def _link_factor(model: Record, student: Record) -> tuple[float, float]:
    """Return the mean and precision of the reliability's prior, taken as normal in the link."""
    scaled = model.beta0 * student.reliability
    if model.family == GAMMA:
        return scaled + 0.5, 0.8 / (scaled + 1.0)  # a little wider than the target
    return student.reliability, model.beta0


@subroutine
def _passes_gamma(model: Record, student: Record) -> bool:
    """Return whether a proposal is accepted under a gamma prior on the reliability.

    Most pass by bounds on log(scaled) less the mean of digamma over the step. Those follow from
    log(x - 1/2) < digamma(x) < log(x), its concavity, and 1 - 1/x <= log(x) <= x - 1.
    """
    old = student.intercept + model.link_slope * student.score
    new = student.intercept + model.link_slope * student.proposal
    (centre, tie), scaled = _link_factor(model, student), model.beta0 * student.reliability
    middle, step = 0.5 * (old + new), new - old
    margin = student.margin + step * tie * (middle - centre)
    least, most = 1.0 - middle / scaled, scaled * (middle - 0.5) / ((old - 0.5) * (new - 0.5)) - 1.0
    if (min(old, new) > 0.5) & (margin + min(step * least, step * most) > 0.0):
        return True
    return margin + step * math.log(scaled) > math.lgamma(new) - math.lgamma(old)


@subroutine
def _passes_normal(model: Record, student: Record) -> bool:
    """Return the same under a normal prior. Most pass by a bound on its normaliser's slope."""
    old = student.intercept + model.link_slope * student.score
    new = student.intercept + model.link_slope * student.proposal
    if student.margin > 0.8 * math.sqrt(model.beta0) * (new - old):  # since no link is below 0
        return True
    return student.margin > _log_positive(new, model.beta0) - _log_positive(old, model.beta0)


@subroutine
def _draw_linked_scores(rng: Generator, model: Record, students: Records) -> None:
    """Take a Metropolis step in every score. Short loops overlap better than one long one."""
    slope = model.link_slope
    for student in students:  # the normal factor becomes the proposal's
        centre, tie = _link_factor(model, student)
        student.weighted += tie * slope * (centre - student.intercept)
        student.precision += tie * slope * slope
    for student in students:
        student.proposal = _propose_score(rng, student, student.weighted, student.precision)
        student.margin = rng.standard_exponential()
    gamma = model.family == GAMMA
    for student in students:
        if _passes_gamma(model, student) if gamma else _passes_normal(model, student):
            student.score += student.proposal - student.score


@subroutine
def _draw_linear_scores(rng: Generator, model: Record, students: Records, grades: Records) -> None:
    """Metropolis steps of PG3, where a new score reweighs the grades that its author gave."""
    for student in students:
        proposal, errors = _propose_score(rng, student, student.weighted, student.precision), 0.0
        for g in range(student.first, student.last):
            error = grades[g].value - student.bias - students[grades[g].gradee].score
            errors += error * error
        old, new = student.reliability, student.intercept + model.link_slope * proposal
        if 2.0 * rng.standard_exponential() > (new - old) * errors - student.given * math.log(
            new / old
        ):
            student.score, student.reliability = proposal, new
            pass_grades(students, grades, student, new - old, student.bias)


@jit(_nrt=False, no_cfunc_wrapper=True)
def sweep_published(
    rng: Generator,
    schedule: tuple[int, int, int, int],
    kept: tuple,
    models: Records,
    assignments: Records,
    students: Records,
    grades: Records,
    checks: Records,
) -> None:
    """Advance one chain of a published model.

    `schedule` and `kept` are explained in :func:`chains.run_chains`. Each table has the fields of
    the constant of its name, here or in gibbs.py.
    """
    chain, begin, end, thin = schedule
    model = models[0]
    unlinked = model.link_slope == 0.0
    for sweep in range(begin, end):
        sum_residuals(students, grades)
        for task in assignments:
            _draw_biases(rng, model, task, students)
        if model.family != LINEAR:
            _draw_reliabilities(rng, model, students)
        _weigh_grades(rng, model, students, grades)
        if len(checks):
            follow_teacher(rng, model, assignments, students, checks, unlinked, sweep < 0)
        if unlinked:
            for student in students:
                student.score = draw_normal(rng, student.weighted, student.precision)
        elif model.family == LINEAR:
            _draw_linear_scores(rng, model, students, grades)
        else:
            _draw_linked_scores(rng, model, students)
        if sweep >= 0 and (sweep + 1) % thin == 0:
            keep_draw(model, assignments, students, kept, chain, sweep // thin)
