"""Response rows, with equal ones merged."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from . import sample_kernels as em_rows


@dataclass(frozen=True)
class Sample:
    """The distinct response rows.

    Attributes
    ----------
    answers : int8, rows x items
        -1 where missing.
    weights : ndarray
        The total weight of each row.
    variances : ndarray
        What each row adds to a sampling variance: its weight, or its sum of squared sampling
        weights.
    """

    answers: np.ndarray
    weights: np.ndarray
    variances: np.ndarray

    @classmethod
    def merge(
        cls, answers: np.ndarray, weights: np.ndarray | None = None, sampling: bool = False
    ) -> "Sample":
        """Merge equal rows, and leave out those with no answer or no weight.

        Sampling weights are scaled to a mean of 1.
        """
        answers = np.require(answers, np.int8, ["C", "W"])
        firsts, sets = em_rows.find_equal_rows(answers, _multipliers(answers.shape[1]))
        distinct = answers[firsts] if len(firsts) < len(answers) else answers.copy()
        totals = variances = np.bincount(sets, weights).astype(float)
        used = (totals > 0) & (distinct.max(axis=1) >= 0)
        if sampling and weights is not None and used.any():
            weights = weights / weights[used[sets] & (weights > 0)].mean()
            totals, variances = np.bincount(sets, weights), np.bincount(sets, weights**2)
        if not used.all():
            distinct, totals, variances = distinct[used], totals[used], variances[used]
        return cls(distinct, totals, variances)

    @functools.cached_property
    def counts(self) -> np.ndarray:
        """The weighted numbers of right answers, and of all answers, to each item."""
        return em_rows.count_answers(self.answers, self.weights)

    @functools.cached_property
    def size(self) -> float:
        """The total weight."""
        return float(self.weights.sum())

    def take(self, items: np.ndarray) -> "Sample":
        """Return the sample with the items of a mask alone."""
        if items.all():
            return self
        return Sample(np.ascontiguousarray(self.answers[:, items]), self.weights, self.variances)

    def blocks(self, width: int) -> Iterator["Sample"]:
        """Yield runs of rows, short enough for arrays of `width` numbers a row."""
        n_rows = max(1, 2_000_000 // max(width, self.answers.shape[1]))
        for start in range(0, len(self.answers), n_rows):
            rows = slice(start, start + n_rows)
            yield Sample(self.answers[rows], self.weights[rows], self.variances[rows])


@functools.lru_cache(8)
def _multipliers(n: int) -> np.ndarray:
    return np.random.default_rng(0).integers(1 << 31, size=n, dtype=np.int32) | 1
