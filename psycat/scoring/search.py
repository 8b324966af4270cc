"""The modal estimators of ability: MAP, maximum likelihood and Warm's weighted likelihood."""

import math
from collections.abc import Iterator

import numpy as np

from .._compiled.lanes import LANES, allocate
from ..models.ability import Ability
from ..models.bank import ItemBank
from . import posterior_kernels, search_kernels
from .ability_tables import AbilityTables
from .pattern_tables import on_exact_grid
from .quadrature import Quadrature, log_curves

FINENESS = 0.5  # the spacing in the middle, times the steepest slope of a log-probability
MAX_NODES = 4096
WIDEST_ANGLE = 2.5  # the search covers three times the range in which posteriors have mass


class _InformationTables(AbilityTables):
    """Each item's information I at some abilities, and then its J, in place of log-likelihoods."""

    def __init__(self, bank: ItemBank, theta: np.ndarray, step: float) -> None:
        self._theta, self._step = theta, step
        super().__init__(bank, np.tile(theta, 2), with_answers=False)

    def _log_likelihoods(
        self, items: np.ndarray, with_gains: bool
    ) -> Iterator[tuple[np.ndarray, np.ndarray, None]]:
        for places, terms in information_terms(self._ability.take(items), self._theta, self._step):
            yield places, on_exact_grid(np.hstack(terms)), None


def information_terms(
    ability: Ability, theta: np.ndarray, step: float
) -> Iterator[tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]]:
    """Yield a few items at a time, with the sums over their scores of P'^2 / P and P' P'' / P."""
    around = np.concatenate([theta - step, theta, theta + step])
    for items, log_p in log_curves(ability, around):
        below, at, above = np.split(log_p, 3, axis=2)
        slope, curvature = (above - below) / (2 * step), (above - 2 * at + below) / step**2
        rise = np.exp(at) * slope
        yield items, ((rise * slope).sum(axis=1), (rise * (curvature + slope**2)).sum(axis=1))


class Search:
    """The nodes on which a bank's modal estimates are sought: even in the arcsinh of ability."""

    def __init__(self, bank: ItemBank) -> None:
        low, high, steepest = bank.derived(Quadrature).survey
        self._centre, self._scale = (low + high) / 2, (high - low) / 4
        wanted = 2 * WIDEST_ANGLE * max(self._scale * steepest / FINENESS, 16)
        n_nodes = LANES * math.ceil(min(wanted, MAX_NODES) / LANES + 1)
        angles, self._step = np.linspace(-1, 1, n_nodes, retstep=True)
        widest = WIDEST_ANGLE / angles[-1 - search_kernels.MARGIN]
        self._first, self._step = -widest, self._step * widest
        self._nodes = self._centre + self._scale * np.sinh(angles * widest)
        self._steps = self._scale * np.cosh(angles * widest) * self._step
        self._prior = bank.theta_mean, bank.theta_sd
        self._likelihood = AbilityTables(bank, self._nodes)
        self._information = _InformationTables(
            bank, self._nodes, 1e-3 / max(steepest, 1 / self._scale)
        )

    def estimates(
        self, items: np.ndarray, answers: np.ndarray, estimator: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the "map", "ml" or "wle" estimates, and their standard errors.

        `items` and `answers` are as in :mod:`psycat.scoring.posterior_kernels`.
        """
        n, n_nodes, (mean, sd) = len(answers), len(self._nodes), self._prior
        slope_sums, counts, out = np.zeros(n), np.empty(n, np.int64), np.empty((2, n))
        grids = self._likelihood.grid, self._information.grid
        posterior_kernels.add_slopes(grids[0].slopes.take(items), answers, slope_sums, counts)
        whole_bank = self._likelihood.is_whole_bank(items)
        likelihood_rows, information_rows = (
            t.rows(items, answers, counts, whole_bank)
            for t in (self._likelihood, self._information)
        )
        precision = sd**-2 if estimator == "map" else 0.0
        log_prior = -0.5 * precision * (self._nodes - mean) ** 2
        single, double = (allocate((1, size * n_nodes // LANES, LANES)) for size in (1, 2))
        search_kernels.maximise(
            *grids, likelihood_rows, information_rows, answers, counts, slope_sums, whole_bank,
            estimator == "wle", self._nodes, log_prior, self._steps, single, double,
            single.ravel(), double.ravel(), np.empty(16), out,
        )  # fmt: skip
        theta = self._centre + self._scale * np.sinh(self._first + self._step * out[0])
        with np.errstate(divide="ignore"):
            return theta, (np.maximum(out[1], 0) + precision) ** -0.5
