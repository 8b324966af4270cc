"""The bounded model's priors, constants and state.

Each assignment's grades arrive with mean 0 and standard deviation 1.
"""

import math
from typing import NamedTuple

import numpy as np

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

# Positions in Learned.values. Each covariate's effect follows; then, for every assignment, the
# mean score, the precision of the scores, that of a typical grader, and the share of rubber stamps.
BIAS_PRECISION, HABIT_PRECISION, SHAPE, EFFECTS = range(4)
STRETCH = 0  # in Learned.steps, where the bias's precision needs no place


class Groups(NamedTuple):
    """Some seats, and the grades of each."""

    seat: np.ndarray
    assignment: np.ndarray
    first: np.ndarray  # (seats + 1) positions in `grades`
    grades: np.ndarray


class Bounded(NamedTuple):
    """What the bounded model needs beside the layout."""

    censored: np.ndarray  # the grades at an end of the scale
    edge: np.ndarray  # (censored) the value beyond which that grade is given
    side: np.ndarray  # (censored) 1 at the top, -1 at the bottom
    top: np.ndarray  # (assignments) the edge at the top of the scale
    below_top: np.ndarray  # (grades) 0.0 for full marks, otherwise 1.0
    generous: Groups  # the seats that gave nothing but full marks
    flawless: Groups  # those that received nothing else, and no grade from the teacher
    person: np.ndarray  # (seats) numbered from 0 among those who graded; then one for all others
    person_given: np.ndarray  # (persons who graded)
    graded: np.ndarray  # (seats) 1.0 where a peer or the teacher gave a grade
    covariates: np.ndarray  # (covariates, seats) of the log reliability
    disagreement: np.ndarray  # (assignments) variance among the grades of one submission
    n_grading: np.ndarray  # (assignments) seats that gave a grade; empty to allow no rubber stamps
    bias_rate: float
    crowded: bool  # whether full marks are common enough to slow the chain down
    habits: bool  # whether part of a bias lasts from one assignment to the next


class Learned(NamedTuple):
    """One chain's hyperparameters, and what a person carries through all assignments."""

    values: np.ndarray
    steps: np.ndarray  # random-walk steps, by position in `values`
    habit: np.ndarray  # (persons + 1) lasting bias
    care: np.ndarray  # (persons + 1) factor of the reliability, with mean 1
    closeness: np.ndarray  # (seats) factor of the score's prior precision, which makes it a t
    factor: np.ndarray  # (seats) the covariates' factor of the reliability
    slack: np.ndarray  # (grades) inf for a rubber stamp's, whose latent value is free; otherwise 0
    stamped: np.ndarray  # (generous seats) the chance of a rubber stamp, summed over the sweeps
