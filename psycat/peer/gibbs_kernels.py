"""The Gibbs steps that every peer-grading model shares.

A *seat* is one student in one assignment. It has a true score, a bias and a reliability (the
precision of its grades), whether or not it gave or received any grade. Seats are sorted by
assignment, and grades by the seat that gave them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .._compiled.jit import jit, kernel

# Priors of the teacher's standard, in standard deviations of the assignment's grades.
LOG_SLOPE_SD = 0.3
LOG_DEPARTURE_MEAN = math.log(0.5)
LOG_DEPARTURE_SD = 1.0
SHIFT_SHAPE, SHIFT_RATE = 2.0, 1.0

# Positions in Standard.values.
SLOPE, DEPARTURE, COMMON_SHIFT, SHIFT_PRECISION = range(4)

_BEST_ACCEPTANCE = 0.44  # of a random walk in one dimension

# For loops that pass the generator or arrays on: Numba would count those references, atomically,
# in every turn. These functions cannot allocate.
uncounted = jit(_nrt=False)
inlined = jit(_nrt=False, forceinline=True)
# For sums of about three terms, which vector code would only slow down.
short_sums = jit(_nrt=False, fastmath={"contract"})


class Layout(NamedTuple):
    """Who graded whom."""

    first_seat: np.ndarray  # (assignments + 1)
    first_grade: np.ndarray  # (seats + 1)
    grader: np.ndarray  # (grades) seats
    gradee: np.ndarray  # (grades) seats
    given: np.ndarray  # (seats) number of grades, as floats
    # The grades again, sorted by the seat that received them.
    first_received: np.ndarray  # (seats + 1)
    received: np.ndarray  # (grades)
    received_from: np.ndarray  # (grades) seats


class Anchors(NamedTuple):
    """The teacher's grades, standardised: a score s counts as (s - origin) / unit."""

    seat: np.ndarray
    assignment: np.ndarray
    grade: np.ndarray  # at an end of the scale: the value beyond which that grade is given
    side: np.ndarray  # 1 at the top of the scale, -1 at the bottom, otherwise 0
    origin: np.ndarray
    unit: np.ndarray


class Standard(NamedTuple):
    """One chain's view of the teacher, whose grade is slope * score - shift + departure * e."""

    values: np.ndarray
    shift: np.ndarray  # (assignments)
    latent: np.ndarray  # (anchors) grades as if the scale had no ends
    steps: np.ndarray  # random-walk steps of the slope and the departure


class Chain(NamedTuple):
    """One chain's state. Every field but `grade` has one value a seat.

    Outside the steps from `weigh_grades` to the new scores, `precision` and `pull` are scratch.
    """

    score: np.ndarray
    bias: np.ndarray
    reliability: np.ndarray
    grade: np.ndarray
    total: np.ndarray  # sum of (grade - score) over the grades given
    squares: np.ndarray  # sum of their squares
    precision: np.ndarray  # the normal factor of the score's conditional,
    pull: np.ndarray  # and its precision times its mean


class Schedule(NamedTuple):
    """The sweeps that one call runs. Those numbered below 0 are the warm-up."""

    begin: int
    end: int
    thin: int
    chain: int


@kernel
def draw_gamma(rng: Generator, shape: float) -> float:
    """Draw from Gamma(shape, 1); a function of its own, so that it is compiled only once."""
    return rng.standard_gamma(shape)


@uncounted
def _spend(budget: float, costs: np.ndarray, k: int) -> tuple[float, int]:
    """Pay the costs from position `k` on; return what is left, and where it ran short."""
    while k < len(costs) and budget > costs[k]:
        budget -= costs[k]
        k += 1
    return budget, k


@kernel
def draw_gammas(rng: Generator, shape: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` from Gamma(shape, 1), about 4 times as fast as single draws.

    This is Marsaglia and Tsang's method, with each first try vectorised. A try passes if an
    exponential draw exceeds its loss. That distribution has no memory, so what is left of the draw
    after a bound on the loss serves the next try.
    """
    step, bound = np.empty(len(out)), np.empty(len(out))
    for k in range(len(out)):
        step[k] = rng.standard_normal()
    for k in range(len(out)):
        d = max(shape[k], 1.0) - 1.0 / 3.0
        y = step[k] / math.sqrt(9.0 * d)
        step[k], out[k] = y, d * (1.0 + y) * (1.0 + y) * (1.0 + y)
        bound[k] = 0.75 * d * (y * y) * (y * y) / max(min(1.0 + y, 1.0), 1e-100)  # by Taylor
        bound[k] = bound[k] if shape[k] >= 1.0 else math.inf
    k = -1
    while True:
        budget, k = _spend(rng.standard_exponential(), bound, k + 1)
        if k == len(out):
            return
        y, d = step[k], shape[k] - 1.0 / 3.0
        valid = shape[k] >= 1.0 and y > -1.0
        if not valid or budget < 3.0 * d * (y - y * y / 2.0 + y * y * y / 3.0 - math.log1p(y)):
            out[k] = draw_gamma(rng, shape[k])


@inlined
def draw_above(rng: Generator, bound: float) -> float:
    """Draw a standard normal value above `bound`; in the tail, from an exponential envelope."""
    if bound < 0.0:
        while True:
            x = rng.standard_normal()
            if x > bound:
                return x
    rate = 0.5 * (bound + math.sqrt(bound * bound + 4.0))
    while True:
        x = bound + rng.standard_exponential() / rate
        # Written so that a bound of nan ends the loop.
        if not 2.0 * rng.standard_exponential() < (x - rate) * (x - rate):
            return x


@inlined
def draw_censored(rng: Generator, mean: float, sd: float, edge: float, side: float) -> float:
    """Draw from N(mean, sd²), above `edge` if `side` is 1 and below it if -1."""
    return mean + side * sd * draw_above(rng, side * (edge - mean) / sd)


@inlined
def draw_normal(rng: Generator, pull: float, precision: float) -> float:
    """Draw from the normal distribution with this precision and the mean pull / precision."""
    return (pull + rng.standard_normal() * math.sqrt(precision)) / precision


@kernel
def draw_normals(rng: Generator, pull: np.ndarray, precision: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` as `draw_normal` would, in two loops, of which the second is vectorised."""
    for k in range(len(out)):
        out[k] = rng.standard_normal()
    for k in range(len(out)):
        out[k] = (pull[k] + out[k] * math.sqrt(precision[k])) / precision[k]


@kernel
def accept_step(
    rng: Generator, log_ratio: float, steps: np.ndarray, which: int, sweep: int
) -> bool:
    """Decide on a random-walk proposal, and during the warm-up tune its step."""
    accepted = rng.standard_exponential() > -log_ratio
    if sweep < 0:
        steps[which] *= math.exp(0.25 * (accepted - _BEST_ACCEPTANCE))
    return accepted


@short_sums
def sum_residuals(layout: Layout, chain: Chain) -> None:
    """Sum each grader's residuals (grade - score), and their squares."""
    first_grade, gradee = layout.first_grade, layout.gradee
    grade, score = chain.grade, chain.score
    for seat in range(len(score)):
        total = squares = 0.0
        for g in range(first_grade[seat], first_grade[seat + 1]):
            residual = grade[g] - score[gradee[g]]
            total += residual
            squares += residual * residual
        chain.total[seat] = total
        chain.squares[seat] = squares


@inlined
def squared_errors(given: float, total: float, squares: float, bias: float) -> float:
    """Return the sum of a grader's (grade - score - bias)²."""
    return max(squares - bias * (2.0 * total - given * bias), 0.0)


@short_sums
def weigh_grades(
    layout: Layout,
    chain: Chain,
    weight: np.ndarray,
    offset: np.ndarray,
    prior_mean: np.ndarray,
    prior_precision: np.ndarray,
    closeness: np.ndarray,
) -> None:
    """Set each score's normal factor, from its prior and each received grade less `offset`."""
    for a in range(len(prior_mean)):
        for seat in range(layout.first_seat[a], layout.first_seat[a + 1]):
            precision = prior_precision[a] * closeness[seat]
            pull = precision * prior_mean[a]
            for k in range(layout.first_received[seat], layout.first_received[seat + 1]):
                grader = layout.received_from[k]
                precision += weight[grader]
                pull += weight[grader] * (chain.grade[layout.received[k]] - offset[grader])
            chain.precision[seat], chain.pull[seat] = precision, pull


@kernel
def _log_standard(
    anchors: Anchors,
    standard: Standard,
    mean: np.ndarray,
    variance: np.ndarray,
    slope: float,
    departure: float,
) -> float:
    """Return the log posterior of (log slope, log departure), up to a constant."""
    total = (math.log(slope) / LOG_SLOPE_SD) ** 2
    total += ((math.log(departure) - LOG_DEPARTURE_MEAN) / LOG_DEPARTURE_SD) ** 2
    for k in range(len(mean)):
        spread = slope * slope * variance[k] + departure * departure
        miss = standard.latent[k] + standard.shift[anchors.assignment[k]] - slope * mean[k]
        total += math.log(spread) + miss * miss / spread
    return -0.5 * total


@kernel
def follow_teacher(
    rng: Generator, anchors: Anchors, standard: Standard, chain: Chain, collapse: bool, sweep: int
) -> None:
    """Draw the teacher's standard, and add the teacher's grades to the scores' normal factors.

    With `collapse`, the normal factor is a score's whole conditional, and the score is integrated
    out: the scores must be drawn next.
    """
    values, shift, latent = standard.values, standard.shift, standard.latent
    n = len(latent)
    mean, variance = np.empty(n), np.empty(n)
    pull, precision = np.empty(len(shift)), np.empty(len(shift))
    for a in range(len(shift)):
        precision[a] = values[SHIFT_PRECISION]
        pull[a] = values[SHIFT_PRECISION] * values[COMMON_SHIFT]
    for k in range(n):
        seat, a, unit = anchors.seat[k], anchors.assignment[k], anchors.unit[k]
        centre = chain.pull[seat] / chain.precision[seat] if collapse else chain.score[seat]
        mean[k] = (centre - anchors.origin[k]) / unit
        variance[k] = 1.0 / (chain.precision[seat] * unit * unit) if collapse else 0.0
        spread = values[SLOPE] ** 2 * variance[k] + values[DEPARTURE] ** 2
        if anchors.side[k] != 0.0:
            expected = values[SLOPE] * mean[k] - shift[a]
            edge, side = anchors.grade[k], anchors.side[k]
            latent[k] = draw_censored(rng, expected, math.sqrt(spread), edge, side)
        precision[a] += 1.0 / spread
        pull[a] += (values[SLOPE] * mean[k] - latent[k]) / spread

    total = 0.0
    for a in range(len(shift)):
        shift[a] = draw_normal(rng, pull[a], precision[a])
        total += shift[a]
    terms, tie = len(shift) + 1.0, values[SHIFT_PRECISION]
    values[COMMON_SHIFT] = draw_normal(rng, tie * total, tie * terms)
    squares = values[COMMON_SHIFT] ** 2
    for a in range(len(shift)):
        squares += (shift[a] - values[COMMON_SHIFT]) ** 2
    values[SHIFT_PRECISION] = draw_gamma(rng, SHIFT_SHAPE + terms / 2) / (SHIFT_RATE + squares / 2)

    current = _log_standard(anchors, standard, mean, variance, values[SLOPE], values[DEPARTURE])
    for which in range(2):
        before = values[which]
        values[which] *= math.exp(standard.steps[which] * rng.standard_normal())
        new = _log_standard(anchors, standard, mean, variance, values[SLOPE], values[DEPARTURE])
        if accept_step(rng, new - current, standard.steps, which, sweep):
            current = new
        else:
            values[which] = before

    for k in range(n):
        seat, unit = anchors.seat[k], anchors.unit[k]
        weight = (values[SLOPE] / (values[DEPARTURE] * unit)) ** 2
        implied = (latent[k] + shift[anchors.assignment[k]]) / values[SLOPE]
        chain.precision[seat] += weight
        chain.pull[seat] += weight * (anchors.origin[k] + unit * implied)


@kernel
def record(
    chain: Chain,
    standard: Standard,
    learned: np.ndarray,
    schedule: Schedule,
    sweep: int,
    seats: np.ndarray,
    shared: np.ndarray,
) -> None:
    """Store this sweep, if it is one to keep.

    `seats` is (score, bias, reliability) x seats x chains x draws. The rows of `shared` are the
    slope, the departure, each assignment's shift, then `learned`.
    """
    if sweep < 0 or (sweep + 1) % schedule.thin:
        return
    c, draw = schedule.chain, sweep // schedule.thin
    for seat in range(len(chain.score)):
        seats[0, seat, c, draw] = chain.score[seat]
        seats[1, seat, c, draw] = chain.bias[seat]
        seats[2, seat, c, draw] = chain.reliability[seat]
    shared[0, c, draw] = standard.values[SLOPE]
    shared[1, c, draw] = standard.values[DEPARTURE]
    for a in range(len(standard.shift)):
        shared[2 + a, c, draw] = standard.shift[a]
    for k in range(len(learned)):
        shared[2 + len(standard.shift) + k, c, draw] = learned[k]
