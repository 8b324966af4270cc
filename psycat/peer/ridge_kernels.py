"""Joint moves of the bounded model, along ridges that single steps cross slowly."""

import math

import numpy as np
from numpy.random import Generator

from .gibbs_kernels import (
    COMMON_SHIFT,
    LOG_SLOPE_SD,
    SHIFT_PRECISION,
    SLOPE,
    Chain,
    Layout,
    Standard,
    accept_step,
    draw_censored,
    draw_normal,
    inlined,
    uncounted,
)
from .priors import (
    BIAS_PRECISION,
    HABIT_PRECISION,
    MEAN_PRECISION,
    NOISE_RATE,
    SCORE_RATE,
    STRETCH,
    Bounded,
    Groups,
    Learned,
)


@uncounted
def trade_level(
    rng: Generator,
    layout: Layout,
    model: Bounded,
    chain: Chain,
    learned: Learned,
    standard: Standard,
    mean: np.ndarray,
    anchored: bool,
) -> None:
    """Raise all scores of an assignment and lower its biases alike, which no grade can see.

    Single steps cross this ridge slowly when each grader gives many grades.
    """
    tie, slope = learned.values[BIAS_PRECISION], standard.values[SLOPE]
    for a in range(len(mean)):
        pull, precision = -MEAN_PRECISION * mean[a], MEAN_PRECISION
        for seat in range(layout.first_seat[a], layout.first_seat[a + 1]):
            grading = tie * min(layout.given[seat], 1.0)
            pull += grading * (chain.bias[seat] - learned.habit[model.person[seat]])
            precision += grading
        if anchored:
            weight = slope * standard.values[SHIFT_PRECISION]
            pull += weight * (standard.values[COMMON_SHIFT] - standard.shift[a])
            precision += weight * slope
        step = draw_normal(rng, pull, precision)
        mean[a] += step
        if anchored:
            standard.shift[a] += slope * step
        for seat in range(layout.first_seat[a], layout.first_seat[a + 1]):
            chain.score[seat] += step
            chain.bias[seat] -= step


@inlined
def _slide(
    rng: Generator,
    groups: Groups,
    k: int,
    grade: np.ndarray,
    slack: np.ndarray,
    top: float,
    old: float,
    mean: float,
    precision: float,
) -> float:
    """Redraw from its prior a value that moves a group's grades, which must stay above `top`."""
    lowest = math.inf
    for at in range(groups.first[k], groups.first[k + 1]):
        lowest = min(lowest, grade[groups.grades[at]] + slack[groups.grades[at]])
    new = draw_censored(rng, mean, 1.0 / math.sqrt(precision), old + top - lowest, 1.0)
    for at in range(groups.first[k], groups.first[k + 1]):
        grade[groups.grades[at]] += new - old
    return new


@uncounted
def slide_full_marks(
    rng: Generator,
    model: Bounded,
    chain: Chain,
    learned: Learned,
    mean: np.ndarray,
    precision: np.ndarray,
) -> None:
    """Move each bias or score that only full marks bear on, together with those grades."""
    grade, slack = chain.grade, learned.slack
    groups, tie = model.generous, learned.values[BIAS_PRECISION]
    for k in range(len(groups.seat)):
        seat, top = groups.seat[k], model.top[groups.assignment[k]]
        habit = learned.habit[model.person[seat]]
        chain.bias[seat] = _slide(rng, groups, k, grade, slack, top, chain.bias[seat], habit, tie)
    groups = model.flawless
    for k in range(len(groups.seat)):
        seat, a = groups.seat[k], groups.assignment[k]
        old, tie = chain.score[seat], precision[a] * learned.closeness[seat]
        chain.score[seat] = _slide(rng, groups, k, grade, slack, model.top[a], old, mean[a], tie)


@uncounted
def stretch_scale(
    rng: Generator,
    layout: Layout,
    model: Bounded,
    chain: Chain,
    learned: Learned,
    standard: Standard,
    anchored: bool,
    sweep: int,
) -> None:
    """Stretch everything about the top of the scale, which full marks cannot see.

    Single steps change the unit slowly when most grades are full marks. The full marks' latent
    values are integrated out, so they must be drawn next.
    """
    values, n = learned.values, len(model.top)
    at = len(values) - 4 * n
    log_shrink = learned.steps[STRETCH] * rng.standard_normal()
    shrink = math.exp(log_shrink)
    stretch, growth = 1.0 / shrink, shrink * shrink - 1.0
    powers, twice = 2.0, growth * 2.0 * model.bias_rate * values[BIAS_PRECISION]
    if model.habits:
        powers += 2.0
        twice += growth * 2.0 * model.bias_rate * values[HABIT_PRECISION]
    for a in range(n):
        top, mean = model.top[a], values[at + a]
        powers += 3.0
        twice += MEAN_PRECISION * ((top + stretch * (mean - top)) ** 2 - mean * mean)
        twice += growth * 2.0 * SCORE_RATE * values[at + n + a]
        twice += growth * 2.0 * NOISE_RATE * model.disagreement[a] * values[at + 2 * n + a]
        first, last = layout.first_seat[a], layout.first_seat[a + 1]
        for g in range(layout.first_grade[first], layout.first_grade[last]):
            grader, gap = layout.grader[g], (chain.grade[g] - top) * model.below_top[g]
            mean = chain.score[layout.gradee[g]] + chain.bias[grader] - top
            powers += model.below_top[g]
            twice += chain.reliability[grader] * gap * (growth * gap - 2.0 * (shrink - 1.0) * mean)
    tilt = standard.values[SLOPE] * (shrink - 1.0)  # the teacher's expected grades stay put
    if anchored:
        twice += (
            log_shrink * (2.0 * math.log(standard.values[SLOPE]) + log_shrink) / LOG_SLOPE_SD**2
        )
        for a in range(n):
            gap, move = standard.shift[a] - standard.values[COMMON_SHIFT], tilt * model.top[a]
            twice += standard.values[SHIFT_PRECISION] * move * (2.0 * gap + move)
    if not accept_step(rng, powers * log_shrink - 0.5 * twice, learned.steps, STRETCH, sweep):
        return
    values[BIAS_PRECISION] *= shrink * shrink
    if model.habits:
        values[HABIT_PRECISION] *= shrink * shrink
    for person in range(len(learned.habit)):
        learned.habit[person] *= stretch
    if anchored:
        standard.values[SLOPE] += tilt
    for a in range(n):
        top = model.top[a]
        values[at + a] = top + stretch * (values[at + a] - top)
        values[at + n + a] *= shrink * shrink
        values[at + 2 * n + a] *= shrink * shrink
        if anchored:
            standard.shift[a] += tilt * top
        for seat in range(layout.first_seat[a], layout.first_seat[a + 1]):
            chain.score[seat] = top + stretch * (chain.score[seat] - top)
            chain.bias[seat] *= stretch
            chain.reliability[seat] *= shrink * shrink
