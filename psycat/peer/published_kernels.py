"""The Gibbs sweep of PG1 to PG9.

All nine are one model with switches. A grader's *link* is base + slope * own score: the shape of
a gamma prior, the mean of a normal prior, or the reliability itself. A grade's precision is
reliability / lam.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .._compiled.jit import kernel
from .gibbs_kernels import (
    Anchors,
    Chain,
    Layout,
    Schedule,
    Standard,
    draw_censored,
    draw_gamma,
    draw_gammas,
    draw_normal,
    draw_normals,
    follow_teacher,
    inlined,
    record,
    squared_errors,
    sum_residuals,
    uncounted,
    weigh_grades,
)

GAMMA, NORMAL, LINEAR = range(3)
LOWEST, HIGHEST = 1.0, 100.0


class Published(NamedTuple):
    """The switches and hyperparameters of a published model."""

    family: int
    differences: bool  # whether each pair of a grader's grades counts too
    base: np.ndarray  # (seats)
    slope: float  # 0 when reliability ignores the score, which is then not truncated
    mu0: np.ndarray  # (assignments)
    gamma0: np.ndarray  # (assignments)
    beta0: float
    lam: float
    # In PG2, a seat's bias is normal around that of the seat `previous`, unless that is -1. In the
    # other models these two are empty.
    previous: np.ndarray
    following: np.ndarray
    bias_precision: np.ndarray


@inlined
def draw_tilted_normal(rng: Generator, power: float, mean: float, precision: float) -> float:
    """Draw x > 0 with a density proportional to x^power * N(x; mean, 1 / precision).

    The envelope replaces the flatter factor by its tangent at the mode, so that most draws pass.
    """
    sd = 1.0 / math.sqrt(precision)
    if power == 0.0:
        return draw_censored(rng, mean, sd, 0.0, 1.0)
    root = math.sqrt(mean * mean + 4.0 * power / precision)
    mode = 0.5 * (mean + root) if mean > 0.0 else 2.0 * power / (precision * (root - mean))
    while True:
        if precision * mode * mode > power:
            x = mode + sd * rng.standard_normal()
            loss = power * (x / mode - 1.0 - math.log(x / mode)) if x > 0.0 else math.inf
        else:
            x = draw_gamma(rng, power + 1.0) * mode / power
            loss = 0.5 * precision * (x - mode) * (x - mode)
        if not rng.standard_exponential() < loss:
            return x


@uncounted
def _draw_biases(rng: Generator, layout: Layout, model: Published, chain: Chain) -> None:
    bias, tie, pull, precision = chain.bias, model.bias_precision, chain.pull, chain.precision
    for seat in range(len(bias)):
        weight = chain.reliability[seat] / model.lam
        precision[seat] = tie[seat] + layout.given[seat] * weight
        pull[seat] = weight * chain.total[seat]
    if len(model.previous) == 0:
        draw_normals(rng, pull, precision, bias)
    for seat in range(len(model.previous)):
        previous, following = model.previous[seat], model.following[seat]
        if previous >= 0:
            pull[seat] += tie[seat] * bias[previous]
        if following >= 0:
            precision[seat] += tie[following]
            pull[seat] += tie[following] * bias[following]
        bias[seat] = draw_normal(rng, pull[seat], precision[seat])


@uncounted
def _draw_reliabilities(rng: Generator, layout: Layout, model: Published, chain: Chain) -> None:
    power, rate, drawn = chain.pull, chain.precision, chain.reliability
    pairs = 0.5 if model.differences else 0.0
    for seat in range(len(drawn)):  # the likelihood is reliability^power * exp(-rate * precision)
        given, total, squares = layout.given[seat], chain.total[seat], chain.squares[seat]
        errors = squared_errors(given, total, squares, chain.bias[seat])
        rate[seat] = 0.5 * (errors + pairs * max(given * squares - total * total, 0.0))
        power[seat] = 0.5 * given * (1.0 + pairs * (given - 1.0))
    for seat in range(len(drawn)):
        drawn[seat] = model.base[seat] + model.slope * chain.score[seat]
    if model.family == GAMMA:
        for seat in range(len(drawn)):
            power[seat] += drawn[seat]
        draw_gammas(rng, power, drawn)
        for seat in range(len(drawn)):  # a tiny shape can underflow
            drawn[seat] = max(drawn[seat] / (model.beta0 + rate[seat]), 1e-300)
    else:
        for seat in range(len(drawn)):
            mean = drawn[seat] - rate[seat] / (model.lam * model.beta0)
            drawn[seat] = draw_tilted_normal(rng, power[seat], mean, model.beta0)


@uncounted
def _set_weights(
    rng: Generator,
    layout: Layout,
    model: Published,
    chain: Chain,
    weight: np.ndarray,
    offset: np.ndarray,
) -> None:
    """Set the precision of each grader's grades, and what to subtract from them.

    The differences among n grades have the density of n further grades, each of n / 2 times the
    precision, around a level with a flat prior. Drawing that level leaves the scores independent,
    and the cost linear in n.
    """
    for seat in range(len(weight)):
        weight[seat], offset[seat] = chain.reliability[seat] / model.lam, chain.bias[seat]
    if model.differences:
        noise = chain.pull
        for seat in range(len(weight)):
            noise[seat] = rng.standard_normal()
        for seat in range(len(weight)):
            given = max(layout.given[seat], 1.0)
            extra = 0.5 * given * weight[seat] if given > 1.0 else 0.0
            pull = extra * chain.total[seat] / given + noise[seat] * math.sqrt(extra / given)
            offset[seat] = (weight[seat] * offset[seat] + pull) / (weight[seat] + extra)
            weight[seat] += extra


@inlined
def _propose_score(rng: Generator, mean: float, sd: float) -> float:
    """Draw from a normal factor, cut off at the nearer end of the scale only."""
    side = -1.0 if mean > 0.5 * (LOWEST + HIGHEST) else 1.0
    edge, drawn = HIGHEST if side < 0.0 else LOWEST, mean + sd * rng.standard_normal()
    return drawn if side * (drawn - edge) > 0.0 else draw_censored(rng, mean, sd, edge, side)


@inlined
def _log_normaliser(family: int, link: float, beta0: float) -> float:
    """Return the log of the constant that makes the reliability's prior integrate to 1."""
    if family == GAMMA and link < 12.0:
        return math.lgamma(link)
    if family == GAMMA:  # Stirling's series: good to 2e-11 here, in half the time
        inverse = 1.0 / link
        series = inverse * (1 / 12 - inverse * inverse * (1 / 360 - inverse * inverse / 1260))
        return (link - 0.5) * math.log(link) - link + 0.5 * math.log(2.0 * math.pi) + series
    x = link * math.sqrt(0.5 * beta0)
    return math.log(1.0 - 0.5 * math.erfc(x)) if x < 6.0 else 0.0


@inlined
def _link_factor(model: Published, reliability: float) -> tuple[float, float]:
    """Return the mean and precision of the reliability's prior, taken as normal in the link."""
    scaled = model.beta0 * reliability
    if model.family == GAMMA:
        return scaled + 0.5, 0.8 / (scaled + 1.0)  # a little wider than the target
    return reliability, model.beta0


@uncounted
def _draw_linked_scores(
    rng: Generator,
    model: Published,
    chain: Chain,
    normaliser: np.ndarray,
    proposal: np.ndarray,
    work: np.ndarray,
) -> None:
    """Take a Metropolis step in every score. Short loops overlap better than one long one."""
    slope, base, score = model.slope, model.base, chain.score
    for seat in range(len(score)):
        centre, tie = _link_factor(model, chain.reliability[seat])
        variance = 1.0 / (chain.precision[seat] + tie * slope * slope)
        proposal[seat] = variance * (chain.pull[seat] + tie * slope * (centre - base[seat]))
        work[seat] = math.sqrt(variance)
    for seat in range(len(score)):
        drawn = _propose_score(rng, proposal[seat], work[seat])
        proposal[seat] = drawn if LOWEST <= drawn <= HIGHEST else score[seat]
        work[seat] = rng.standard_exponential()
    if model.family == GAMMA:
        for seat in range(len(score)):
            centre, tie = _link_factor(model, chain.reliability[seat])
            middle = base[seat] + 0.5 * slope * (proposal[seat] + score[seat])
            gradient = math.log(model.beta0 * chain.reliability[seat]) + tie * (middle - centre)
            work[seat] += slope * (proposal[seat] - score[seat]) * gradient
    constant = chain.pull  # no longer needed in this sweep
    for seat in range(len(score)):
        link = base[seat] + slope * proposal[seat]
        constant[seat] = _log_normaliser(model.family, link, model.beta0)
    for seat in range(len(score)):
        accepted = work[seat] + normaliser[seat] > constant[seat]
        score[seat] = proposal[seat] if accepted else score[seat]
        normaliser[seat] = constant[seat] if accepted else normaliser[seat]


@uncounted
def _draw_linear_scores(rng: Generator, layout: Layout, model: Published, chain: Chain) -> None:
    """Metropolis steps of PG3, where a new score reweighs the grades that its author gave."""
    for seat in range(len(chain.score)):
        variance = 1.0 / chain.precision[seat]
        proposal = _propose_score(rng, chain.pull[seat] * variance, math.sqrt(variance))
        if LOWEST <= proposal <= HIGHEST:
            bias, errors = chain.bias[seat], 0.0
            for g in range(layout.first_grade[seat], layout.first_grade[seat + 1]):
                errors += (chain.grade[g] - bias - chain.score[layout.gradee[g]]) ** 2
            old, new = chain.reliability[seat], model.base[seat] + model.slope * proposal
            log_ratio = 0.5 * (layout.given[seat] * math.log(new / old) - (new - old) * errors)
            if rng.standard_exponential() > -log_ratio:
                chain.score[seat], chain.reliability[seat] = proposal, new
                for g in range(layout.first_grade[seat], layout.first_grade[seat + 1]):
                    chain.precision[layout.gradee[g]] += new - old
                    chain.pull[layout.gradee[g]] += (new - old) * (chain.grade[g] - bias)


@kernel
def sweep_published(
    rng: Generator,
    layout: Layout,
    model: Published,
    anchors: Anchors,
    chain: Chain,
    standard: Standard,
    schedule: Schedule,
    seats: np.ndarray,
    shared: np.ndarray,
) -> None:
    """Advance one chain of a published model."""
    n = len(chain.score)
    weight, offset, normaliser, learned = np.empty(n), np.empty(n), np.empty(n), np.empty(0)
    ones = np.empty(n)
    for seat in range(n):
        ones[seat] = 1.0
        link = model.base[seat] + model.slope * chain.score[seat]
        normaliser[seat] = _log_normaliser(model.family, link, model.beta0)
    for sweep in range(schedule.begin, schedule.end):
        sum_residuals(layout, chain)
        _draw_biases(rng, layout, model, chain)
        if model.family != LINEAR:
            _draw_reliabilities(rng, layout, model, chain)
        _set_weights(rng, layout, model, chain, weight, offset)
        weigh_grades(layout, chain, weight, offset, model.mu0, model.gamma0, ones)
        if len(anchors.seat):
            follow_teacher(rng, anchors, standard, chain, model.slope == 0.0, sweep)
        if model.slope == 0.0:
            draw_normals(rng, chain.pull, chain.precision, chain.score)
        elif model.family == LINEAR:
            _draw_linear_scores(rng, layout, model, chain)
        else:
            _draw_linked_scores(rng, model, chain, normaliser, weight, offset)
        record(chain, standard, learned, schedule, sweep, seats, shared)
