"""Marginal maximum likelihood for the Rasch model, the 2PL and the 3PL.

The nodes follow the ability distribution, whose mean and spread are estimated in every cycle and
then, as far as the model leaves them open, absorbed into the items. That parameter expansion
removes the slowest directions of EM on a long test.
"""

from dataclasses import dataclass

import numpy as np

from .._compiled.lanes import LANES
from ..models.sample import Sample
from ..models.sample_kernels import ANSWERED, RIGHT, count_answers, sum_by_row
from . import curves as logistic_curves
from .curves import LOWER, UPPER, logistic, logits, normal_grid, softplus
from .shared_sums import SharedSums, Table
from .squarem import climb

IRT_MODELS = ("rasch", "2pl", "3pl")
# Bounds of the mean and the standard deviation, in units of their first guess.
_LOWEST, _HIGHEST = (-30.0, 0.01), (30.0, UPPER[1])


@dataclass(frozen=True)
class AbilityEstimate:
    """A fitted model of ability.

    Attributes
    ----------
    curves : items x 3
        The intercept ``-a * b``, the slope and the lower asymptote.
    free : bool, items x 3
        Which of those were estimated.
    free_moments : tuple of bool
        Whether the mean, and the standard deviation, were estimated.
    spacing : float
        The distance between nodes, in standard deviations.
    """

    model: str
    sample: Sample
    curves: np.ndarray
    free: np.ndarray
    mean: float
    sd: float
    free_moments: tuple[bool, bool]
    guess_prior: tuple[float, float]
    spacing: float
    loglik: float
    n_steps: int
    converged: bool

    @property
    def n_parameters(self) -> int:
        """The number of estimated parameters."""
        return int(self.free.sum()) + sum(self.free_moments)


class _AbilityEM:
    """One EM step on a given grid. A point is the curves, row by row, the mean and the spread."""

    def __init__(
        self,
        sample: Sample,
        free: np.ndarray,
        guessing: bool,
        guess_prior: tuple[float, float],
        spacing: float,
        n_jobs: int | None,
    ) -> None:
        self.sample, self.free, self.guessing = sample, free, guessing
        self.guess_prior, self.n_jobs = guess_prior, n_jobs
        self.anchored = not free[:, 0].all()
        self.grid, weights = normal_grid(spacing)
        sums = SharedSums(sample, len(self.grid), 2 if guessing else 1)
        self.table = Table(sums, len(self.grid))
        self.table.fill(slice(sums.n_leaves + 1, sums.n_leaves + 2), np.log(weights)[None])

    def penalty(self, curves: np.ndarray) -> float:
        return logistic_curves.log_beta(curves[self.free[:, 2], 2], self.guess_prior).sum()

    def step(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        curves, (mean, sd) = point[:-2].reshape(-1, 3), point[-2:]
        nodes = mean + sd * self.grid
        update = self._with_guessing if self.guessing else self._without_guessing
        objective, curves, mass = update(curves, nodes)
        mass = mass / mass.sum()
        mean = mass @ nodes
        sd = min(max(np.sqrt(mass @ (nodes - mean) ** 2), _LOWEST[1]), _HIGHEST[1])
        if not self.anchored:
            curves[:, 0] += curves[:, 1] * mean
            mean = 0.0
            if self.free[0, 1]:
                curves[:, 1] *= sd
                sd = 1.0
            curves[:, :2] = np.clip(curves[:, :2], LOWER[:2], UPPER[:2])
        return objective, np.concatenate([curves.ravel(), [mean, sd]])

    def _without_guessing(
        self, curves: np.ndarray, nodes: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Use that the answers enter only through each row's sum of slopes."""
        sample, n_items = self.sample, len(curves)
        self.table.fill(slice(1, n_items + 1), -softplus(logits(curves, nodes)))
        tilts = sum_by_row(sample.answers, curves[:, 1].copy(), RIGHT)
        loglik, counts = self.table.expect(self.n_jobs, tilts, nodes.reshape(1, -1, LANES))
        counts = self.table.leaves(counts)
        abilities = count_answers(sample.answers, self.table.weighted_means)[0]
        right = np.column_stack([sample.counts[0], abilities])
        moved = curves.copy()
        moved[:, :2] = logistic_curves.improve_two(
            curves[:, :2], nodes, right, counts[:-1], self.free[:, :2]
        )
        return loglik + sample.counts[0] @ curves[:, 0], moved, counts[-1]

    def _with_guessing(
        self, curves: np.ndarray, nodes: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        end = 2 * len(curves) + 1
        p, miss = logistic_curves.three_parameter(curves, nodes)
        self.table.fill(slice(1, end, 2), np.log(miss))
        self.table.fill(slice(2, end, 2), np.log(p))
        loglik, counts = self.table.expect(self.n_jobs)
        counts = self.table.leaves(counts)
        moved = logistic_curves.improve_three(
            curves, nodes, counts[1::2], counts[:-1:2], self.free, self.guess_prior
        )
        return loglik + self.penalty(curves), moved, counts[-1]


def fit_ability(
    sample: Sample,
    model: str,
    *,
    fixed: np.ndarray | None = None,
    moments: tuple[float, float] = (0.0, 1.0),
    guess_prior: tuple[float, float] = (5.0, 17.0),
    tol: float = 1e-4,
    max_steps: int = 5000,
    n_jobs: int | None = 1,
) -> AbilityEstimate:
    """Fit `model` to items that each have right and wrong answers, or are fixed.

    `fixed` holds a row of intercept, slope and guess for each item, NaN for those to estimate.
    `moments` are the first guesses of the ability's mean and standard deviation. EM runs on the
    scale that they make standard, so that its bounds suit a bank on any scale.
    """
    curves = _first_curves(sample, model, moments[1], guess_prior)
    free = np.tile([True, model != "rasch", model == "3pl"], (len(curves), 1))
    if fixed is not None:
        held = ~np.isnan(fixed[:, 0])
        curves[held], free[held] = _rescale(fixed[held], *moments), False
    point = np.concatenate([curves.ravel(), [0.0, 1.0]])
    lower = np.concatenate([np.where(free, LOWER, curves).ravel(), _LOWEST])
    upper = np.concatenate([np.where(free, UPPER, curves).ravel(), _HIGHEST])
    guessing, n_steps = bool(curves[:, 2].any()), 0
    spacing = 0.85 * _widest_spacing(sample, point)
    while True:
        em = _AbilityEM(sample, free, guessing, guess_prior, spacing, n_jobs)
        # A grid that has grown too coarse is noticed early, before it can slow EM down.
        run = climb(em.step, point, lower, upper, tol, min(max_steps - n_steps, 30 + 2 * n_steps))
        point, n_steps = run.point, n_steps + run.n_steps
        widest = _widest_spacing(sample, point)
        converged = run.converged and bool(spacing <= widest)
        if converged or n_steps + 2 > max_steps:
            break
        spacing = spacing if spacing <= widest else 0.85 * widest
    curves, (mean, sd) = point[:-2].reshape(-1, 3), point[-2:]
    free_moments = em.anchored, em.anchored or model == "rasch"
    loglik = float(run.loglik - em.penalty(curves))
    curves = _rescale(curves, -moments[0] / moments[1], 1 / moments[1])
    if model == "rasch":
        curves[free[:, 0], 1] = 1.0  # not a rounding of it
    mean, sd = moments[0] + moments[1] * mean, moments[1] * sd
    return AbilityEstimate(
        model, sample, curves, free, mean, sd, free_moments, guess_prior, spacing, loglik,
        n_steps, converged,
    )  # fmt: skip


def _rescale(curves: np.ndarray, mean: float, sd: float) -> np.ndarray:
    """Return the same curves as functions of ``(theta - mean) / sd``."""
    return curves @ np.array([[1, 0, 0], [mean, sd, 0], [0, 0, 1]])


def _first_curves(
    sample: Sample, model: str, rasch_slope: float, guess_prior: tuple[float, float]
) -> np.ndarray:
    """Start from each item's correlation with a rough score, read as a normal ogive's loading."""
    right, seen = sample.counts
    p = (right + 0.5) / (seen + 1)
    slopes = np.full(len(p), rasch_slope)
    if model != "rasch":
        surplus = sum_by_row(sample.answers, np.ones(len(p)), RIGHT)
        surplus -= sum_by_row(sample.answers, p, ANSWERED)
        surplus /= sum_by_row(sample.answers, np.ones(len(p)), ANSWERED) + 1
        surplus /= np.sqrt(sample.weights @ surplus**2 / sample.size) + 1e-12
        with_right, with_any = count_answers(sample.answers, sample.weights * surplus)
        covariance = (with_right - p * with_any) / seen
        loading = np.clip(covariance / (1.6 * p * (1 - p)), 0.2, 0.9)
        slopes = 1.7 * loading / np.sqrt(1 - loading**2)
    guess = guess_prior[0] / sum(guess_prior) if model == "3pl" else 0.0
    p = np.maximum((p - guess) / (1 - guess), p / 4)
    intercepts = np.log(p / (1 - p)) * np.hypot(1, slopes / 1.7)
    return np.column_stack([intercepts, slopes, np.full(len(p), guess)])


def _widest_spacing(sample: Sample, point: np.ndarray) -> float:
    """Return the widest grid, in standard deviations, on which each row's integral is right.

    The trapezoid rule errs by about 2 exp(-2 (pi sd / h)^2) on a posterior of width sd, and by
    exp(-2 pi^2 / (a h)) on an item of slope a. Both are kept near 1e-5.
    """
    curves, (mean, sd) = point[:-2].reshape(-1, 3), point[-2:]
    slopes = curves[:, 1] * sd
    p = logistic(logits(curves, mean + sd * np.linspace(-3, 3, 25)))
    information = slopes[:, None] ** 2 * p * (1 - p)
    at_peak = information[:, (sample.counts[1] @ information).argmax()].copy()
    most = sum_by_row(sample.answers, at_peak, ANSWERED).max()
    return max(min(1.3 / np.sqrt(1 + most), 1.7 / (np.abs(slopes).max() + 1e-9), 0.5), 0.01)
