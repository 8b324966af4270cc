"""The priors and the Gibbs sweep of the bounded model, which learns its hyperparameters.

Each assignment's grades arrive with mean 0 and standard deviation 1. A grade at an end of the scale
is replaced, in each sweep, by a draw of what it would have been without that end. A rubber stamp's
full marks are replaced by what that grader would have given after reading the work.
"""

import math

import numpy as np
from numpy.random import Generator

from .._compiled.jit import jit, subroutine
from . import gibbs
from .gibbs import (
    INDEX,
    LOG_SLOPE_SD,
    Record,
    Records,
    follow_teacher,
    keep_draw,
    metropolis,
    pass_grades,
    squared_errors,
    sum_residuals,
)
from .variates import draw_any_gamma, draw_censored, draw_gamma, draw_normal

# Every precision has the prior Gamma(1, rate), which weighs as much as two observations. The rates
# of the bias and the noise are multiples of the variance among the grades of one submission.
MEAN_PRECISION = 0.25
SCORE_RATE, BIAS_RATE, NOISE_RATE = 0.25, 0.1, 0.5
# With light-tailed scores or very unequal graders, an honest low grade is blamed on its grader.
SCORE_FREEDOM, LEAST_SHAPE = 4.0, 5.0
# The mean of log(shape - LEAST_SHAPE). It and each effect have a standard deviation of 1.
LOG_SHAPE_MEAN = math.log(4.0)
# The beta prior of the share of rubber stamps: graders who give full marks whatever the work.
# Its peak at 0 spares a class whose many full marks are earned.
STAMPS, READERS = 0.5, 4.5

STUDENT = gibbs.STUDENT | {
    "t_weight": float,  # the factor of the score's prior precision that makes it a t
    "factor": float,  # the covariates' factor of the reliability
    "person": INDEX,
    "graded": bool,  # by a peer or the teacher
    "stamp": bool,
}
# What a student carries through all assignments. Those who never graded share the last row.
PERSON = {
    "bias": float,
    "reliability": float,  # a factor with mean 1
    "given": float,
    "weighted": float,  # the conditional of the bias
    "precision": float,
    "errors": float,  # squared, in units of each grade's variance without the person's factor
}
ASSIGNMENT = gibbs.ASSIGNMENT | {
    "reliability": float,  # of a typical grader
    "stamp_share": float,
    "noise_rate": float,
    "top": float,  # the value above which full marks are given
    "n_graders": float,
    "gaps": float,  # the sum of their biases, less their lasting ones
}
MODEL = (
    gibbs.MODEL
    | dict.fromkeys(["bias_precision", "lasting_precision", "bias_rate", "alpha", "effect"], float)
    | dict.fromkeys(["alpha_step", "stretch_step"], float)
    | {"lasting": bool}  # whether part of a bias lasts from one assignment to the next
    | {"crowded": bool}  # whether full marks are common enough to slow the chain down
)
# The grades at an end of the scale, sorted by gradee; `edge` and `side` are as in gibbs.CHECK.
END = {"grade": INDEX, "grader": INDEX, "edge": float, "side": float}
# The graders who gave only full marks, with their chance of being a stamp, summed over the sweeps.
GENEROUS = {"student": INDEX, "assignment": INDEX, "chance": float}
# The work that got only full marks and no grade from the teacher, with its range among the ends.
FLAWLESS = {"student": INDEX, "assignment": INDEX, "first": INDEX, "last": INDEX}
# A covariate's effect on the log reliability.
EFFECT = {"value": float, "step": float}


@subroutine
def _draw_stamps(
    rng: Generator,
    assignments: Records,
    students: Records,
    grades: Records,
    generous: Records,
    tuning: bool,
) -> None:
    """Draw who is a rubber stamp, and their share. The latent grades must be drawn next."""
    k = 0
    for a in range(len(assignments)):
        task, count = assignments[a], 0.0
        while k < len(generous) and generous[k].assignment == a:
            grader, earned = students[generous[k].student], 1.0 - task.stamp_share
            sharpness = math.sqrt(0.5 * grader.reliability)
            for g in range(grader.first, grader.last):
                lacking = task.top - grader.bias - students[grades[g].gradee].score
                earned *= 0.5 * math.erfc(lacking * sharpness)
            chance = task.stamp_share / (task.stamp_share + earned)
            grader.stamp = rng.random() < chance
            count += grader.stamp
            generous[k].chance += 0.0 if tuning else chance
            k += 1
        stamps = draw_any_gamma(rng, STAMPS + count)
        task.stamp_share = stamps / (stamps + draw_gamma(rng, READERS + task.n_graders - count))


@subroutine
def _draw_ends(rng: Generator, students: Records, grades: Records, ends: Records) -> None:
    for end in ends:
        grade, grader = grades[end.grade], students[end.grader]
        mean, sd = students[grade.gradee].score + grader.bias, 1.0 / math.sqrt(grader.reliability)
        edge = -math.inf if grader.stamp else end.edge
        grade.value = draw_censored(rng, mean, sd, edge, end.side)


@subroutine
def _slide_full_marks(
    rng: Generator,
    model: Record,
    assignments: Records,
    students: Records,
    grades: Records,
    persons: Records,
    ends: Records,
    generous: Records,
    flawless: Records,
) -> None:
    """Redraw from its prior each bias or score that only full marks bear on, moving them too."""
    for row in generous:
        grader, margin = students[row.student], math.inf
        for g in range(grader.first, grader.first if grader.stamp else grader.last):
            margin = min(margin, grades[g].value - assignments[row.assignment].top)
        mean, sd = persons[grader.person].bias, 1.0 / math.sqrt(model.bias_precision)
        move = draw_censored(rng, mean - grader.bias, sd, -margin, 1.0)
        grader.bias += move
        for g in range(grader.first, grader.last):
            grades[g].value += move
    for work in flawless:
        gradee, task, margin = students[work.student], assignments[work.assignment], math.inf
        for e in range(work.first, work.last):
            if not students[ends[e].grader].stamp:
                margin = min(margin, grades[ends[e].grade].value - task.top)
        sd = 1.0 / math.sqrt(task.precision * gradee.t_weight)
        move = draw_censored(rng, task.mu - gradee.score, sd, -margin, 1.0)
        gradee.score += move
        for e in range(work.first, work.last):
            grades[ends[e].grade].value += move


@subroutine
def _draw_lasting_biases(
    rng: Generator, model: Record, students: Records, persons: Records
) -> None:
    """Draw each person's bias, with the bias in each assignment integrated out."""
    for grader in students:
        weight = 1.0 / (1.0 / grader.reliability + grader.given / model.bias_precision)
        persons[grader.person].precision += weight * grader.given
        persons[grader.person].weighted += weight * grader.total
    squares, n = 0.0, len(persons) - 1
    for p in range(n):
        person = persons[p]
        person.bias = draw_normal(rng, person.weighted, person.precision + model.lasting_precision)
        person.weighted = person.precision = 0.0
        squares += person.bias * person.bias
    model.lasting_precision = draw_gamma(rng, 1.0 + 0.5 * n) / (model.bias_rate + 0.5 * squares)


@subroutine
def _draw_biases(
    rng: Generator, model: Record, assignments: Records, students: Records, persons: Records
) -> None:
    """Draw the biases and their precision. Each grader's `squares` become squared errors.

    The same pass starts each score's normal factor from its prior.
    """
    tie, count, squares = model.bias_precision, 0.0, 0.0
    for task in assignments:
        count += task.n_graders
        gaps, mu, precision = 0.0, task.mu, task.precision
        for s in range(task.first, task.last):
            grader = students[s]
            person, given, weight = persons[grader.person], grader.given, grader.reliability
            weighted = tie * person.bias + weight * grader.total
            grader.bias = bias = draw_normal(rng, weighted, tie + given * weight)
            grader.squares = squared_errors(given, grader.total, grader.squares, bias)
            gap = bias - person.bias if given > 0.0 else 0.0
            gaps += gap
            squares += gap * gap
            grader.precision = precision * grader.t_weight
            grader.weighted = grader.precision * mu
        task.gaps = gaps
    model.bias_precision = draw_gamma(rng, 1.0 + 0.5 * count) / (model.bias_rate + 0.5 * squares)


@subroutine
def _log_shape(shape: float, persons: Records) -> float:
    """Return the log posterior of log(shape - LEAST_SHAPE), given the persons' errors alone."""
    x = math.log(shape - LEAST_SHAPE) - LOG_SHAPE_MEAN
    total, product, run, inverse = -0.5 * x * x, 1.0, 0.0, 0.5 / shape
    for p in range(len(persons) - 1):
        product *= 1.0 + inverse * persons[p].errors
        run += 1.0
        # One logarithm serves a whole run of persons who gave equally many grades.
        if product > 1e100 or persons[p + 1].given != persons[p].given:
            half = 0.5 * persons[p].given
            total += run * (math.lgamma(shape + half) - math.lgamma(shape) - half * math.log(shape))
            total -= (shape + half) * math.log(product)
            product, run = 1.0, 0.0
    return total


@subroutine
def _draw_reliabilities(
    rng: Generator,
    model: Record,
    assignments: Records,
    students: Records,
    persons: Records,
    tuning: bool,
) -> None:
    """Draw the shape of the persons' prior, then their factors and each assignment's."""
    for task in assignments:
        for s in range(task.first, task.last):
            grader = students[s]
            persons[grader.person].errors += task.reliability * grader.factor * grader.squares
    step = math.exp(model.alpha_step * rng.standard_normal())
    proposal = LEAST_SHAPE + (model.alpha - LEAST_SHAPE) * step
    log_ratio = _log_shape(proposal, persons) - _log_shape(model.alpha, persons)
    accepted, model.alpha_step = metropolis(rng, log_ratio, model.alpha_step, tuning)
    model.alpha = shape = proposal if accepted else model.alpha
    for person in persons:
        drawn = draw_gamma(rng, shape + 0.5 * person.given)
        person.reliability, person.errors = drawn / (shape + 0.5 * person.errors), 0.0
    for task in assignments:
        count, rate = 0.0, task.noise_rate
        for s in range(task.first, task.last):
            grader = students[s]
            grader.reliability = grader.factor * persons[grader.person].reliability
            count += grader.given
            rate += 0.5 * grader.reliability * grader.squares
        task.reliability = typical = draw_gamma(rng, 1.0 + 0.5 * count) / rate
        for s in range(task.first, task.last):
            students[s].reliability *= typical


@subroutine
def _draw_effect(
    rng: Generator, students: Records, effect: Record, covariate: np.ndarray, tuning: bool
) -> None:
    """Take one random-walk step in a covariate's effect."""
    step = effect.step * rng.standard_normal()
    twice = -step * (2.0 * effect.value + step)
    for s in range(len(students)):
        grader = students[s]
        grader.precision = change = math.exp(step * covariate[s])  # that field is free for now
        errors = squared_errors(grader.given, grader.total, grader.squares, grader.bias)
        twice += grader.given * step * covariate[s] - (change - 1.0) * grader.reliability * errors
    accepted, effect.step = metropolis(rng, 0.5 * twice, effect.step, tuning)
    if accepted:
        effect.value += step
        for grader in students:
            grader.factor *= grader.precision
            grader.reliability *= grader.precision


@subroutine
def _draw_scores(rng: Generator, task: Record, students: Records, reweigh: bool) -> None:
    """Draw an assignment's scores, perhaps their t weights, and the graded ones' distribution."""
    count = weights = total = squares = 0.0
    mean, tie = task.mu, task.precision
    for s in range(task.first, task.last):
        student = students[s]
        student.score = score = draw_normal(rng, student.weighted, student.precision)
        if reweigh:
            rate = 0.5 * (SCORE_FREEDOM + tie * (score - mean) * (score - mean))
            student.t_weight = draw_gamma(rng, 0.5 * (SCORE_FREEDOM + 1.0)) / rate
        if student.graded:
            weight = student.t_weight
            count += 1.0
            weights += weight
            total += weight * score
            squares += weight * score * score
    task.mu = draw_normal(rng, tie * total, MEAN_PRECISION + tie * weights)
    rate = SCORE_RATE + 0.5 * squared_errors(weights, total, squares, task.mu)
    task.precision = draw_gamma(rng, 1.0 + 0.5 * count) / rate


@subroutine
def _trade_level(
    rng: Generator, model: Record, task: Record, students: Records, slope: float
) -> None:
    """Raise all scores of an assignment and lower its biases alike, which no grade can see.

    Single steps cross this ridge slowly when each grader gives many grades. `slope` is the
    teacher's, or 0 without one.
    """
    tie = slope * model.shift_precision
    weighted = model.bias_precision * task.gaps - MEAN_PRECISION * task.mu
    precision = model.bias_precision * task.n_graders + MEAN_PRECISION + tie * slope
    move = draw_normal(rng, weighted + tie * (model.common_shift - task.shift), precision)
    task.mu += move
    task.shift += slope * move
    for s in range(task.first, task.last):
        students[s].score += move
        students[s].bias -= move


@subroutine
def _stretch_scale(
    rng: Generator,
    model: Record,
    assignments: Records,
    students: Records,
    grades: Records,
    persons: Records,
    slope: float,
    tuning: bool,
) -> None:
    """Stretch everything about the top of the scale, which full marks cannot see.

    Single steps change the unit slowly when most grades are full marks. Their latent values are
    integrated out, so they must be drawn next. `slope` is the teacher's, or 0 without one.
    """
    log_shrink = model.stretch_step * rng.standard_normal()
    shrink = math.exp(log_shrink)
    stretch, squared, tilt = 1.0 / shrink, shrink * shrink, slope * (shrink - 1.0)
    # The log ratio is powers * log_shrink - (squared - 1) * rates - twice / 2.
    powers, twice = 2.0 + 2.0 * model.lasting, 0.0
    rates = model.bias_rate * (model.bias_precision + model.lasting * model.lasting_precision)
    if slope > 0.0:
        twice = log_shrink * (2.0 * math.log(slope) + log_shrink) / (LOG_SLOPE_SD * LOG_SLOPE_SD)
    for task in assignments:
        mean, move = task.top + stretch * (task.mu - task.top), tilt * task.top
        powers += 3.0
        rates += SCORE_RATE * task.precision + task.noise_rate * task.reliability
        twice += MEAN_PRECISION * (mean * mean - task.mu * task.mu)
        twice += model.shift_precision * move * (2.0 * (task.shift - model.common_shift) + move)
        for s in range(task.first, task.last):
            grader = students[s]
            for g in range(grader.first, grader.last):
                below = 1.0 - grades[g].full
                gap = below * (grades[g].value - task.top)
                expected = students[grades[g].gradee].score + grader.bias - task.top
                powers += below
                rates += 0.5 * grader.reliability * gap * gap
                twice -= 2.0 * (shrink - 1.0) * grader.reliability * gap * expected
    log_ratio = powers * log_shrink - (squared - 1.0) * rates - 0.5 * twice
    accepted, model.stretch_step = metropolis(rng, log_ratio, model.stretch_step, tuning)
    if not accepted:
        return
    model.bias_precision *= squared
    model.lasting_precision *= squared if model.lasting else 1.0
    model.slope += tilt  # with the shifts below, the teacher's expected grades stay put
    for person in persons:
        person.bias *= stretch
    for task in assignments:
        task.mu = task.top + stretch * (task.mu - task.top)
        task.precision *= squared
        task.reliability *= squared
        task.shift += tilt * task.top
        for s in range(task.first, task.last):
            student = students[s]
            student.score = task.top + stretch * (student.score - task.top)
            student.bias *= stretch
            student.reliability *= squared


@jit(_nrt=False, no_cfunc_wrapper=True)
def sweep_bounded(
    rng: Generator,
    schedule: tuple[int, int, int, int],
    kept: tuple,
    models: Records,
    assignments: Records,
    students: Records,
    grades: Records,
    checks: Records,
    persons: Records,
    ends: Records,
    generous: Records,
    flawless: Records,
    effects: Records,
    covariates: np.ndarray,
) -> None:
    """Advance one chain of the bounded model.

    `schedule` and `kept` are explained in :func:`chains.run_chains`. Each table has the fields of
    the constant of its name, here or in gibbs.py: `ends` are the grades at an end of the scale,
    `generous` the graders who gave only full marks, and `flawless` the work that got only those.
    `covariates` is effects x students.

    The reliabilities and the t weights are drawn in alternate sweeps: they cost the most, and
    their priors hold them so firmly that the scores mix nearly as fast.
    """
    chain, begin, end, thin = schedule
    model, anchored = models[0], len(checks) > 0
    for sweep in range(begin, end):
        tuning = sweep < 0
        _draw_stamps(rng, assignments, students, grades, generous, tuning)
        _draw_ends(rng, students, grades, ends)
        _slide_full_marks(
            rng, model, assignments, students, grades, persons, ends, generous, flawless
        )
        sum_residuals(students, grades)
        for c in range(len(effects)):
            _draw_effect(rng, students, effects[c], covariates[c], tuning)
            model.effect = effects[c].value
        if model.lasting:
            _draw_lasting_biases(rng, model, students, persons)
        _draw_biases(rng, model, assignments, students, persons)
        if sweep % 2:
            _draw_reliabilities(rng, model, assignments, students, persons, tuning)
        for grader in students:
            if not grader.stamp:  # whose latent grades would only hold the scores back
                pass_grades(students, grades, grader, grader.reliability, grader.bias)
        if anchored:
            follow_teacher(rng, model, assignments, students, checks, anchored, tuning)
        slope = model.slope * anchored
        for task in assignments:
            _draw_scores(rng, task, students, sweep % 2 == 0)
            _trade_level(rng, model, task, students, slope)
        if model.crowded:
            _stretch_scale(rng, model, assignments, students, grades, persons, slope, tuning)
        if not tuning and (sweep + 1) % thin == 0:
            keep_draw(model, assignments, students, kept, chain, sweep // thin)
