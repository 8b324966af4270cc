"""Estimating what the students of a :class:`~psycat.kt.MultilevelKT` have in common.

The students' own levels are integrated out exactly. The rest is one vector, found as the mode of
its posterior: three spreads, the mean logit, the gain from practice, and the effects of the skills
and of the items.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import optimize, sparse
from scipy.special import softmax

from .cells import Cells
from .events import BLOCK, Events
from .multilevel_kernels import ABILITIES, LEVELS, N_LEVELS, REACH, smooth_levels

#: The vector begins with the logarithms of the spreads of ability, of level about ability, and of a
#: step; then come the mean and the gain.
STEP, MEAN, GAIN, N_COMMON = 2, 3, 4, 5
PRIOR_MEAN = np.array([np.log(0.8), np.log(0.55), np.log(0.015), 0.0, 0.0])
PRIOR_SD = np.array([0.6, 0.8, 1.2, 2.0, 0.6])
#: The least and the most of the three spreads, past which the grid could show no difference.
LIMITS = np.log([[0.1, 0.02, 1e-4], [10.0, 10.0, 1.0]])
#: The gain's prior is a mixture of normals (weight, mean, sd): often there is next to no learning.
GAINS = np.array([[0.55, 0.0, 0.1], [0.35, 0.6, 0.5], [0.1, 1.8, 1.0]])
#: Where a class learns, its students do so unevenly: the steps' prior grows with the gain squared.
UNEVEN = 0.4
#: Effects are normal about 0. The median of their sd, and the sd of its logarithm:
SKILL_SD, ITEM_SD = (0.5, 0.8), (0.4, 0.8)
#: The log density of a level falls no faster than this, so that all that is known from elsewhere
#: outweighs no more than so many of the student's own answers.
PULL = 2.5
#: The practice curve, by the number of earlier tries.
PRACTICE = np.log1p(np.arange(1000) / 4)
#: A table of estimates has these columns: the mode, the log-likelihood's slope and curvature
#: there, the prior's precision, and the posterior variance.
VALUE, SLOPE, INFORMATION, PRECISION, VARIANCE = range(5)
Tables = tuple[np.ndarray, np.ndarray, np.ndarray]  # of ability, level and step
_FIRST_ROUNDS = (4, 4)  # steps, after each of which the effects' variances are estimated again


def distributions(spreads: np.ndarray) -> tuple[Tables, Tables]:
    """Return the kernels' three distributions, and then their derivatives by `spreads`."""
    tau, sigma, ratio = np.exp(spreads[:MEAN])
    squares, bend = (ABILITIES / tau) ** 2, PULL * sigma**2
    ability = softmax(-squares / 2) + 1e-100
    # Hyperbolic: normal with sd sigma in the middle, and exponential in the tails.
    distance = np.hypot(LEVELS - ABILITIES[:, None], bend)
    level, change = np.exp(-PULL * (distance - bend)), -2 * PULL * bend**2 / distance
    level /= level.sum(axis=1, keepdims=True)
    nodes = np.arange(REACH + 1)
    steps = ratio**nodes
    steps /= 2 * steps.sum() - 1
    return (ability, level, steps), (
        ability * (squares - ability @ squares),
        level * (change - (level * change).sum(axis=1, keepdims=True)),
        steps * (nodes - 2 * steps @ nodes),
    )


def unwarranted_variance(spreads: np.ndarray) -> float:
    """Return how much of the levels' variance is owed to `PULL`, and not to the log.

    That variance is never below ``2 / PULL**2``, however alike a student's skills are. The share
    that is taken off as the spread nears that floor was set by coverage in simulated classes.
    """
    return float(2 / PULL**2 * 1.3 / (1 + (np.exp(spreads[1]) / 0.5) ** 4))


class Likelihood:
    """The likelihood of a log as a function of the vector, with the details of its last value."""

    def __init__(self, events: Events, cells: Cells, n_skills: int, size: int) -> None:
        self.cells, self.share = cells, events.shares()[cells.row, 0]
        self.skill, self.item = cells.skill[cells.cell], events.item[cells.row]
        self.practice = PRACTICE[np.minimum(cells.tries, len(PRACTICE) - 1)]
        self.skills = slice(N_COMMON, N_COMMON + n_skills)
        self.items, self.size = slice(N_COMMON + n_skills, size), size
        self.by_student = np.zeros((len(events.starts) - 1, 4))
        self.by_entry, self.prior_variance = np.zeros((2, len(cells.row))), np.zeros(len(cells))
        entries = cells.starts[cells.student_starts[:-1]]
        self.cuts = [*np.flatnonzero(np.diff(entries // BLOCK, prepend=-1)), len(entries)]

    def smooth(self, vector: np.ndarray, keep: bool = False) -> Iterator[np.ndarray]:
        """Work through blocks of students; if `keep`, yield the posteriors of each one's cells."""
        cells, (tables, slopes) = self.cells, distributions(vector)
        offset = vector[self.skills][self.skill] + vector[self.items][self.item]
        offset += vector[MEAN] + vector[GAIN] * self.practice
        for start, stop in zip(self.cuts, self.cuts[1:], strict=False):
            students = cells.student_starts[start : stop + 1]
            final = np.empty(((students[-1] - students[0]) * keep, N_LEVELS))
            results = self.by_student[start:stop], self.by_entry, self.prior_variance, final
            smooth_levels(
                students,
                cells.starts,
                offset,
                cells.correct,
                self.share,
                *tables,
                *slopes,
                *results,
            )
            yield final

    def __call__(self, vector: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the log-likelihood and its gradient."""
        list(self.smooth(vector))
        loglik, *spreads = self.by_student.sum(axis=0)
        residual = self.by_entry[0]
        common = [*spreads, residual.sum(), residual @ self.practice]
        return loglik, self._gather(common, self.skill, residual, residual)

    def cell_information(self) -> tuple[np.ndarray, np.ndarray]:
        """Return what each cell's answers say of its level, and the prior's weight against them."""
        information = self.cells.total(self.by_entry[1])
        return information, 1 / (1 + information * self.prior_variance)

    def information(self, precision: np.ndarray) -> np.ndarray:
        """Return the curvature along each parameter, less what the students' levels take up.

        Where all meet the items in one order, practice looks like easier items: the gain also
        loses what the items' effects can take up under their prior `precision`.
        """
        cells, each = self.cells, self.by_entry[1]
        own, weight = self.cell_information()
        taken = self.prior_variance * weight  # the posterior variance of a level
        marginal = own * weight
        by_student = np.bincount(cells.student, marginal, len(self.by_student))
        practice = self.practice - cells.total(each * self.practice)[cells.cell] / own[cells.cell]
        by_item = np.bincount(self.item, each * practice)[1:]
        item_weight = np.bincount(self.item, each)[1:] + precision[self.items][1 : len(by_item) + 1]
        common = [
            *(self.by_student[:, 1:] ** 2).sum(axis=0),
            (by_student / (1 + by_student / 2)).sum(),
            each @ practice**2 - by_item**2 @ (1 / item_weight),
        ]
        return self._gather(common, cells.skill, marginal, each / (1 + each * taken[cells.cell]))

    def _gather(
        self, common: list[float], skill: np.ndarray, by_skill: np.ndarray, by_entry: np.ndarray
    ) -> np.ndarray:
        skills = np.bincount(skill, by_skill, self.items.start - N_COMMON)
        items = np.bincount(self.item, by_entry, self.size - self.items.start)
        items[0] = 0  # an unknown item has no effect
        return np.concatenate([common, skills, items])


def estimate(
    whole: Likelihood,
    seen: Likelihood | None,
    before: np.ndarray,
    max_iter: int,
    tick: Callable[[], object],
) -> np.ndarray:
    """Return the table of estimates after the answers in `whole` that are not in `seen`.

    A table has a row for each parameter. The earlier answers, which gave the table `before`,
    count as a normal likelihood with its ``SLOPE`` and ``INFORMATION``.
    """
    vector, slope, past = before[:, VALUE], before[:, SLOPE], before[:, INFORMATION]
    centre, precision = np.zeros(len(vector)), np.full(len(vector), ITEM_SD[0] ** -2)
    centre[:N_COMMON], precision[:N_COMMON] = PRIOR_MEAN, PRIOR_SD**-2
    at, last = np.empty(0), (0.0, slope)  # the latest point, and the log-likelihood and its slope

    def evaluate(point: np.ndarray) -> None:
        nonlocal at, last
        if np.array_equal(point, at):
            return
        tick()
        value, gradient = whole(point)
        less = (0.0, 0.0) if seen is None else seen(point)
        away = point - before[:, VALUE]
        value += (slope - past * away / 2) @ away - less[0]
        at, last = point, (value, gradient + slope - past * away - less[1])

    def information() -> np.ndarray:
        less = 0.0 if seen is None else seen.information(precision)
        return past + np.maximum(whole.information(precision) - less, 0)

    def climb(start: np.ndarray, axes: sparse.csr_array, steps: int) -> np.ndarray:
        def objective(step: np.ndarray) -> tuple[float, np.ndarray]:
            point = start + axes @ step
            evaluate(point)
            pull = precision * (point - centre)
            return pull @ (point - centre) / 2 - last[0], (pull - last[1]) @ axes

        # Boxed in, L-BFGS-B begins with a whole step, which is nearly Newton's in these axes.
        limits = np.tile([[-1e6], [1e6]], len(start))
        limits[:, :MEAN] = (LIMITS - start[:MEAN]) / axes.diagonal()[:MEAN]
        options = {"maxiter": min(steps, max_iter), "ftol": 2e-6, "gtol": 1e-3}
        found = optimize.minimize(
            objective, 0 * start, jac=True, method="L-BFGS-B", bounds=limits.T, options=options
        )
        return start + axes @ found.x

    evaluate(vector)
    for turn, steps in enumerate([*_FIRST_ROUNDS, max_iter]):
        known = information()
        # Until the first steps are taken, the gradient says nothing of the priors.
        trusted = known * (turn > 0 or past.any())
        score = last[1] * (trusted > 0) + trusted * vector
        for part, prior in ((whole.skills, SKILL_SD), (whole.items, ITEM_SD)):
            precision[part] = 1 / _variance(score[part], trusted[part], *prior)
        gain, gain_variance = _gain(score[GAIN], trusted[GAIN])
        # The normal prior under which the mode is this mean.
        centre[GAIN] = gain + (trusted[GAIN] * gain - score[GAIN]) / precision[GAIN]
        centre[STEP] = np.log(np.exp(PRIOR_MEAN[STEP]) + UNEVEN * gain**2)
        curvature = known + precision
        curvature[:MEAN] += abs(last[1][:MEAN])  # so that a spread changes by at most e in a step
        vector = climb(vector, _axes(whole, curvature), steps)
        evaluate(vector)
    known = information()
    variance = 1 / (known + precision)
    variance[GAIN] = gain_variance
    return np.column_stack([vector, last[1], known, precision, variance])


def _gain(score: float, information: float) -> tuple[float, float]:
    """Return the posterior mean and variance of the gain, estimated as ``score / information``."""
    weight, mean, sd = GAINS.T
    variances = 1 / (information + sd**-2)
    means = variances * (score + mean / sd**2)
    fits = means**2 / variances - (mean / sd) ** 2 + np.log(variances / sd**2)
    weight = softmax(np.log(weight) + fits / 2)
    gain = weight @ means
    return gain, weight @ (variances + (means - gain) ** 2)


def _variance(score: np.ndarray, information: np.ndarray, median: float, spread: float) -> float:
    """Return the geometric posterior mean of the variance of some effects.

    Effect ``i`` is estimated as ``score[i] / information[i]``, with that information.
    """
    score, information = score[information > 0], information[information > 0]
    deviations = np.linspace(-3, 3, 49)
    logs = 2 * (np.log(median) + spread * deviations)
    scaled = np.exp(logs)[:, None] * information
    fits = (score**2 / information * scaled / (1 + scaled) - np.log1p(scaled)).sum(axis=1)
    return float(np.exp(softmax((fits - deviations**2) / 2) @ logs))


def _axes(log: Likelihood, curvature: np.ndarray) -> sparse.csr_array:
    """Return directions in which the posterior is nearly round, so that L-BFGS needs few steps.

    A step in an item leaves its skill's mean logit as it was, and one in a skill or in the gain
    leaves the mean of the log.
    """
    size, each = len(curvature), log.by_entry[1]
    skill, item = log.skills.start + log.skill, log.items.start + log.item
    within = each / np.bincount(skill, each)[skill] * (log.item > 0)
    skills, every = np.arange(log.skills.start, log.skills.stop), np.arange(size)
    known = curvature[skills] * (np.bincount(log.skill, minlength=len(skills)) > 0)
    gain = -each @ log.practice / each.sum()
    values = np.concatenate([np.ones(size), -within, -known / known.sum(), [gain]])
    rows = np.concatenate([every, skill, np.full(len(skills) + 1, MEAN)])
    columns = np.concatenate([every, item, skills, [GAIN]])
    return sparse.csr_array((values / np.sqrt(curvature)[columns], (rows, columns)), (size, size))
