"""The Gibbs sweep of the bounded model, which learns its hyperparameters.

A grade at an end of the scale is replaced, in each sweep, by a draw of what it would have been
without that end. A rubber stamp's full marks are replaced by what that grader would have given
after reading the work.
"""

import math

import numpy as np
from numpy.random import Generator

from .._compiled.jit import kernel
from .gibbs_kernels import (
    Anchors,
    Chain,
    Layout,
    Schedule,
    Standard,
    accept_step,
    draw_censored,
    draw_gamma,
    draw_gammas,
    draw_normal,
    draw_normals,
    follow_teacher,
    record,
    squared_errors,
    sum_residuals,
    uncounted,
    weigh_grades,
)
from .priors import (
    BIAS_PRECISION,
    EFFECTS,
    HABIT_PRECISION,
    LEAST_SHAPE,
    LOG_SHAPE_MEAN,
    MEAN_PRECISION,
    NOISE_RATE,
    READERS,
    SCORE_FREEDOM,
    SCORE_RATE,
    SHAPE,
    STAMPS,
    Bounded,
    Learned,
)
from .ridge_kernels import slide_full_marks, stretch_scale, trade_level


@uncounted
def _draw_stamps(
    rng: Generator, layout: Layout, model: Bounded, chain: Chain, learned: Learned, sweep: int
) -> None:
    """Draw which of the graders who gave only full marks are rubber stamps, and their share.

    Their latent grades are integrated out, so they must be drawn next.
    """
    groups, k = model.generous, 0
    shares = learned.values[len(learned.values) - len(model.top) :]
    for a in range(len(model.n_grading)):
        count = 0.0
        while k < len(groups.seat) and groups.assignment[k] == a:
            seat = groups.seat[k]
            first, last = layout.first_grade[seat], layout.first_grade[seat + 1]
            needed, earned = model.top[a] - chain.bias[seat], 1.0 - shares[a]
            sharpness = math.sqrt(0.5 * chain.reliability[seat])
            for g in range(first, last):
                earned *= 0.5 * math.erfc((needed - chain.score[layout.gradee[g]]) * sharpness)
            chance = shares[a] / (shares[a] + earned)
            stamp = rng.random() < chance
            count += stamp
            for g in range(first, last):
                learned.slack[g] = math.inf if stamp else 0.0
            if sweep >= 0:
                learned.stamped[k] += chance
            k += 1
        stamps = draw_gamma(rng, STAMPS + count)
        shares[a] = stamps / (stamps + draw_gamma(rng, READERS + model.n_grading[a] - count))


@uncounted
def _draw_ends(
    rng: Generator, layout: Layout, model: Bounded, chain: Chain, slack: np.ndarray
) -> None:
    for k in range(len(model.censored)):
        g = model.censored[k]
        grader = layout.grader[g]
        mean = chain.score[layout.gradee[g]] + chain.bias[grader]
        sd = 1.0 / math.sqrt(chain.reliability[grader])
        chain.grade[g] = draw_censored(rng, mean, sd, model.edge[k] - slack[g], model.side[k])


@kernel
def _draw_habits(
    rng: Generator, layout: Layout, model: Bounded, chain: Chain, learned: Learned
) -> None:
    """Draw each person's lasting bias, with the bias in each assignment integrated out."""
    values, habit, n = learned.values, learned.habit, len(model.person_given)
    pull, precision = np.empty(n + 1), np.empty(n + 1)
    for person in range(n + 1):
        pull[person], precision[person] = 0.0, values[HABIT_PRECISION]
    for seat in range(len(chain.bias)):
        given, reliability = layout.given[seat], chain.reliability[seat]
        weight = reliability / (1.0 + given * reliability / values[BIAS_PRECISION])
        precision[model.person[seat]] += weight * given
        pull[model.person[seat]] += weight * chain.total[seat]
    squares = 0.0
    for person in range(n):
        habit[person] = draw_normal(rng, pull[person], precision[person])
        squares += habit[person] * habit[person]
    values[HABIT_PRECISION] = draw_gamma(rng, 1.0 + 0.5 * n) / (model.bias_rate + 0.5 * squares)


@uncounted
def _draw_biases(
    rng: Generator, layout: Layout, model: Bounded, chain: Chain, learned: Learned
) -> None:
    """Draw the biases and their precision, and leave the squared errors in `chain.squares`."""
    tie, bias, given = learned.values[BIAS_PRECISION], chain.bias, layout.given
    for seat in range(len(bias)):
        chain.pull[seat] = tie * learned.habit[model.person[seat]]
    for seat in range(len(bias)):
        chain.pull[seat] += chain.reliability[seat] * chain.total[seat]
        chain.precision[seat] = tie + given[seat] * chain.reliability[seat]
    draw_normals(rng, chain.pull, chain.precision, bias)
    for seat in range(len(bias)):
        errors = squared_errors(given[seat], chain.total[seat], chain.squares[seat], bias[seat])
        chain.squares[seat] = errors
    count = squares = 0.0
    for seat in range(len(bias)):
        grading, gap = min(given[seat], 1.0), bias[seat] - learned.habit[model.person[seat]]
        count += grading
        squares += grading * gap * gap
    rate = model.bias_rate + 0.5 * squares
    learned.values[BIAS_PRECISION] = draw_gamma(rng, 1.0 + 0.5 * count) / rate


@kernel
def _log_shape(shape: float, given: np.ndarray, errors: np.ndarray) -> float:
    """Return the log posterior of log(shape - LEAST_SHAPE), with each care integrated out."""
    total = -0.5 * (math.log(shape - LEAST_SHAPE) - LOG_SHAPE_MEAN) ** 2
    product, run, inverse = 1.0, 0.0, 0.5 / shape
    for person in range(len(given)):
        product *= 1.0 + inverse * errors[person]
        run += 1.0
        # One logarithm serves a whole run of persons who gave equally many grades.
        if product > 1e100 or person + 1 == len(given) or given[person + 1] != given[person]:
            half = 0.5 * given[person]
            total += run * (math.lgamma(shape + half) - math.lgamma(shape) - half * math.log(shape))
            total -= (shape + half) * math.log(product)
            product, run = 1.0, 0.0
    return total


@kernel
def _draw_effects(
    rng: Generator, layout: Layout, model: Bounded, chain: Chain, learned: Learned, sweep: int
) -> None:
    """Take one random-walk step in each covariate's effect on the log reliability."""
    change = np.empty(len(chain.score))
    for c in range(len(model.covariates)):
        effect, step = learned.values[EFFECTS + c], learned.steps[EFFECTS + c]
        step *= rng.standard_normal()
        twice = -step * (2.0 * effect + step)
        for seat in range(len(change)):
            log_change = step * model.covariates[c, seat]
            change[seat] = math.exp(log_change)
            twice += layout.given[seat] * log_change
            twice -= (change[seat] - 1.0) * chain.reliability[seat] * chain.squares[seat]
        if accept_step(rng, 0.5 * twice, learned.steps, EFFECTS + c, sweep):
            learned.values[EFFECTS + c] += step
            for seat in range(len(change)):
                learned.factor[seat] *= change[seat]
                chain.reliability[seat] *= change[seat]


@kernel
def _draw_reliabilities(
    rng: Generator,
    layout: Layout,
    model: Bounded,
    chain: Chain,
    learned: Learned,
    typical: np.ndarray,
    sweep: int,
) -> None:
    """Draw the factors of reliability = typical[assignment] * factor[seat] * care[person]."""
    values, care, factor, given = learned.values, learned.care, learned.factor, model.person_given
    errors = np.empty(len(care))
    for person in range(len(care)):
        errors[person] = 0.0
    for a in range(len(typical)):
        for seat in range(layout.first_seat[a], layout.first_seat[a + 1]):
            errors[model.person[seat]] += typical[a] * factor[seat] * chain.squares[seat]

    step = math.exp(learned.steps[SHAPE] * rng.standard_normal())
    shape = LEAST_SHAPE + (values[SHAPE] - LEAST_SHAPE) * step
    log_ratio = _log_shape(shape, given, errors) - _log_shape(values[SHAPE], given, errors)
    if accept_step(rng, log_ratio, learned.steps, SHAPE, sweep):
        values[SHAPE] = shape
    shape, shapes = values[SHAPE], chain.pull
    for person in range(len(given)):
        shapes[person] = shape + 0.5 * given[person]
    draw_gammas(rng, shapes, care[: len(given)])
    for person in range(len(given)):
        care[person] /= shape + 0.5 * errors[person]

    for a in range(len(typical)):
        count, rate = 0.0, NOISE_RATE * model.disagreement[a]
        for seat in range(layout.first_seat[a], layout.first_seat[a + 1]):
            chain.reliability[seat] = factor[seat] * care[model.person[seat]]
            count += layout.given[seat]
            rate += 0.5 * chain.reliability[seat] * chain.squares[seat]
        typical[a] = draw_gamma(rng, 1.0 + 0.5 * count) / rate
        for seat in range(layout.first_seat[a], layout.first_seat[a + 1]):
            chain.reliability[seat] *= typical[a]


@uncounted
def _heed_readers(
    layout: Layout, model: Bounded, chain: Chain, slack: np.ndarray, weight: np.ndarray
) -> None:
    """Weigh the graders, leaving out rubber stamps, whose latent grades would hold scores back."""
    for seat in range(len(weight)):
        weight[seat] = chain.reliability[seat]
    for seat in model.generous.seat:
        if slack[layout.first_grade[seat]] > 0.0:
            weight[seat] = 0.0


@uncounted
def _draw_scores(
    rng: Generator,
    layout: Layout,
    model: Bounded,
    chain: Chain,
    mean: np.ndarray,
    precision: np.ndarray,
    closeness: np.ndarray,
) -> None:
    """Draw the scores, then each assignment's mean and precision from the graded ones."""
    draw_normals(rng, chain.pull, chain.precision, chain.score)
    shapes = chain.pull
    for seat in range(len(shapes)):
        shapes[seat] = 0.5 * (SCORE_FREEDOM + 1.0)
    draw_gammas(rng, shapes, closeness)
    for a in range(len(mean)):
        count = weights = total = squares = 0.0
        centre, tie = mean[a], precision[a]
        for seat in range(layout.first_seat[a], layout.first_seat[a + 1]):
            score = chain.score[seat]
            closeness[seat] *= 2.0 / (SCORE_FREEDOM + tie * (score - centre) * (score - centre))
            weight = model.graded[seat] * closeness[seat]
            count += model.graded[seat]
            weights += weight
            total += weight * score
            squares += weight * score * score
        mean[a] = draw_normal(rng, precision[a] * total, MEAN_PRECISION + precision[a] * weights)
        rate = SCORE_RATE + 0.5 * squared_errors(weights, total, squares, mean[a])
        precision[a] = draw_gamma(rng, 1.0 + 0.5 * count) / rate


@kernel
def sweep_bounded(
    rng: Generator,
    layout: Layout,
    model: Bounded,
    anchors: Anchors,
    chain: Chain,
    standard: Standard,
    schedule: Schedule,
    seats: np.ndarray,
    shared: np.ndarray,
    learned: Learned,
) -> None:
    """Advance one chain of the bounded model."""
    at, n = EFFECTS + len(model.covariates), len(model.disagreement)
    mean, precision = learned.values[at : at + n], learned.values[at + n : at + 2 * n]
    typical, anchored = learned.values[at + 2 * n : at + 3 * n], len(anchors.seat) > 0
    weight = np.empty(len(chain.score))
    for sweep in range(schedule.begin, schedule.end):
        _draw_stamps(rng, layout, model, chain, learned, sweep)
        _draw_ends(rng, layout, model, chain, learned.slack)
        slide_full_marks(rng, model, chain, learned, mean, precision)
        sum_residuals(layout, chain)
        if model.habits:
            _draw_habits(rng, layout, model, chain, learned)
        _draw_biases(rng, layout, model, chain, learned)
        _draw_reliabilities(rng, layout, model, chain, learned, typical, sweep)
        _draw_effects(rng, layout, model, chain, learned, sweep)
        _heed_readers(layout, model, chain, learned.slack, weight)
        weigh_grades(layout, chain, weight, chain.bias, mean, precision, learned.closeness)
        if anchored:
            follow_teacher(rng, anchors, standard, chain, anchored, sweep)
        _draw_scores(rng, layout, model, chain, mean, precision, learned.closeness)
        trade_level(rng, layout, model, chain, learned, standard, mean, anchored)
        if model.crowded:
            stretch_scale(rng, layout, model, chain, learned, standard, anchored, sweep)
        record(chain, standard, learned.values, schedule, sweep, seats, shared)
