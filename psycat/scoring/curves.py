"""Any item model's curves, tabulated so finely that the kernels can read them at any ability.

An item model is Python, and runs once for a bank. Each table has a row for each of some evenly
spaced abilities, and eight rows give the value between them to about eight digits.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..models.bank import ItemBank
from .curve_kernels import POINTS, Curve
from .quadrature import Quadrature, log_curves
from .search_kernels import INTEGRAL

REACH = 3.0  # how far from an estimate the indices look
FINENESS = 0.2  # the spacing, times the steepest slope of a log-probability
MAX_ROWS, MAX_NUMBERS = 1 << 14, 1 << 27

_DERIVATIVE = np.array([3, -32, 168, -672, 0, 672, -168, 32, -3]) / 840  # central differences


class Curves:
    """The tables of a bank's model of ability, each made when first needed.

    Attributes
    ----------
    first_score : numpy.ndarray
        Where each item's columns start in the tables by (item, score), and where the last end.
    """

    def __init__(self, bank: ItemBank) -> None:
        self._ability, quadrature = bank.ability, bank.derived(Quadrature)
        self.first_score = np.append(0, bank.n_categories.cumsum()).astype(np.uint32)
        low, high, steepest = quadrature.survey
        n_rows = min(MAX_ROWS, max(MAX_NUMBERS // int(self.first_score[-1]), 256))
        low, high = low - REACH, high + REACH
        self._spacing = max(min(FINENESS / steepest, 0.1), (high - low) / n_rows)
        self._low = low - POINTS * self._spacing
        self._n_rows = math.ceil((high - low) / self._spacing) + 2 * POINTS

    def tabulate(self, function: Callable[[np.ndarray], np.ndarray], by_score: bool) -> Curve:
        """Return the table of a `function` of log-probabilities, items x categories x abilities.

        The function gets four more abilities at each end than it returns, for :meth:`derivative`.
        It returns items x abilities or, if `by_score`, items x categories x abilities.
        """
        theta = self._low + self._spacing * np.arange(-4, self._n_rows + 4)
        table = np.empty((self._n_rows, self.first_score[-1] if by_score else len(self._ability.a)))
        for items, log_p in log_curves(self._ability, theta):
            scores = self.first_score[items, None] + np.arange(log_p.shape[1])
            table[:, scores.ravel() if by_score else items] = (
                function(log_p).reshape(-1, self._n_rows).T
            )
        return Curve(self._low, self._spacing, table)

    def derivative(self, values: np.ndarray) -> np.ndarray:
        """Return the derivative along the last axis, which loses four points at each end."""
        return _convolve(values, _DERIVATIVE) / self._spacing

    @cached_property
    def probability(self) -> Curve:
        """The probability of each (item, score)."""
        return self.tabulate(lambda log_p: np.exp(log_p[..., 4:-4]), by_score=True)

    @cached_property
    def log_probability(self) -> Curve:
        """The logarithm of `probability`."""
        return self.tabulate(lambda log_p: log_p[..., 4:-4], by_score=True)

    @cached_property
    def log_integral(self) -> Curve:
        """The integral of `log_probability`, from the middle of the table."""

        def integral(log_p: np.ndarray) -> np.ndarray:
            total = _convolve(log_p[..., :-1], INTEGRAL).cumsum(axis=-1) * self._spacing
            return total - total[..., [self._n_rows // 2]]

        return self.tabulate(integral, by_score=True)

    @cached_property
    def information(self) -> Curve:
        """Each item's Fisher information."""
        return self.tabulate(
            lambda log_p: (np.exp(log_p[..., 4:-4]) * self.derivative(log_p) ** 2).sum(axis=1),
            by_score=False,
        )


def _convolve(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    size = values.shape[-1] - len(weights) + 1
    return np.asarray(sum(w * values[..., k : k + size] for k, w in enumerate(weights) if w))
