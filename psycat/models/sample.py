"""The answers of one group of examinees, arranged for estimation."""

# ruff: noqa: D102 (the two kinds of sample inherit their docstrings)

import dataclasses
import functools
import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from . import sample_kernels as kernels

# The least score that a sum takes in.
ANSWERED, RIGHT = 0, 1

_FEW_ROWS = 5000  # which are sorted sooner than a hash table is set up
_BLOCK_CELLS = 2_000_000


class BaseSample(ABC):
    """Weighted rows of scores, which estimation reads through sums by row and by item.

    Attributes
    ----------
    weights : ndarray
        The total weight of each row.
    variances : ndarray
        What each row adds to a sampling variance: its weight, or its sum of squared sampling
        weights.
    """

    weights: np.ndarray
    variances: np.ndarray

    @property
    @abstractmethod
    def n_items(self) -> int:
        """The number of items, answered or not."""

    @property
    @abstractmethod
    def complete(self) -> bool:
        """Whether every row answers every item."""

    @abstractmethod
    def sum_by_row(self, values: np.ndarray, least: int) -> np.ndarray:
        """Return for each row the sum of the items' `values` where it scores `least` or more."""

    @abstractmethod
    def sum_by_item(self, values: np.ndarray, least: int) -> np.ndarray:
        """Return for each item the sum of the rows' `values` where they score `least` or more."""

    @abstractmethod
    def terms(self, n_levels: int, most_nodes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each row as a sum of nodes, as :func:`sample_kernels.share_sums` does."""

    @abstractmethod
    def take(self, items: np.ndarray) -> Self:
        """Return the sample with the items of a mask alone."""

    @abstractmethod
    def to_steps(self, n_steps: np.ndarray) -> Self:
        """Return a right-or-wrong column for each step; those after a failed one are missing."""

    @abstractmethod
    def rows(self, start: int, stop: int) -> "Sample":
        """Return a run of rows as a matrix."""

    @functools.cached_property
    def counts(self) -> np.ndarray:
        """The weighted numbers of scores above 0, and of all answers, to each item."""
        return np.array([self.sum_by_item(self.weights, least) for least in (RIGHT, ANSWERED)])

    @functools.cached_property
    def size(self) -> float:
        """The total weight."""
        return float(self.weights.sum())

    def category_counts(self, n_categories: int) -> np.ndarray:
        """Return the weighted number of each score: items x categories."""
        right, seen = self.counts
        above = right if n_categories == 2 else self.sum_by_category(self.weights, n_categories)
        return np.column_stack([seen - right, above])

    def sum_by_category(self, values: np.ndarray, n_categories: int) -> np.ndarray:
        """Return the sums of the rows' `values` at each score from 1: items x scores."""
        sums = np.empty((self.n_items, n_categories - 1))
        for score in range(1, n_categories):
            sums[:, score - 1] = self.sum_by_item(values, score)
        if n_categories > 2:
            sums[:, :-1] -= sums[:, 1:]
        return sums

    def sum_of_scores(self, values: np.ndarray) -> np.ndarray:
        """Return for each row the sum of `values`, items x scores from 1, at its scores."""
        total = self.sum_by_row(values[:, 0].copy(), RIGHT)
        for score in range(2, values.shape[1] + 1):
            total += self.sum_by_row(values[:, score - 1] - values[:, score - 2], score)
        return total

    def blocks(self, width: int) -> Iterator["Sample"]:
        """Yield runs of rows, short enough for arrays of `width` numbers a row."""
        n_rows = max(1, _BLOCK_CELLS // max(width, self.n_items))
        for start in range(0, len(self.weights), n_rows):
            yield self.rows(start, start + n_rows)


@dataclass(frozen=True)
class Sample(BaseSample):
    """The distinct response rows, as a matrix.

    Attributes
    ----------
    answers : int8, rows x items
        Scores from 0, and -1 where missing.
    """

    answers: np.ndarray
    weights: np.ndarray
    variances: np.ndarray

    @classmethod
    def merge(
        cls, answers: np.ndarray, weights: np.ndarray | None = None, sampling: bool = False
    ) -> "Sample":
        """Merge equal rows, and leave out those with no answer or no weight."""
        answers = np.require(answers, np.int8, ["C", "W"])
        members, sets = _find_equal_rows(answers)
        distinct = answers.take(members, axis=0) if len(members) < len(answers) else answers.copy()
        totals = variances = np.bincount(sets, weights).astype(float)
        if sampling and weights is not None:
            variances = np.bincount(sets, weights**2)
        used = totals > 0
        if distinct.min(initial=0) < 0:  # which is far quicker to find than each row's maximum
            used &= distinct.max(axis=1) >= 0
        if not used.all():
            distinct, totals, variances = distinct[used], totals[used], variances[used]
        return cls(distinct, totals, variances)

    @property
    def n_items(self) -> int:
        return int(self.answers.shape[1])

    @functools.cached_property
    def complete(self) -> bool:
        return bool(self.answers.min() >= 0)

    def sum_by_row(self, values: np.ndarray, least: int) -> np.ndarray:
        sums = np.empty(len(self.answers))
        kernels.sum_by_row(self.answers, values, least, sums)
        return sums

    def sum_by_item(self, values: np.ndarray, least: int) -> np.ndarray:
        sums = np.zeros(self.n_items)
        kernels.sum_by_item(self.answers, values, least, sums)
        return sums

    def terms(self, n_levels: int, most_nodes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        codes = kernels.transposed_levels(self.answers, n_levels)
        most_nodes = min(max(most_nodes, self.n_items), self.answers.size)
        return kernels.share_sums(codes, n_levels, most_nodes)

    def take(self, items: np.ndarray) -> Self:
        if items.all():
            return self
        return dataclasses.replace(self, answers=np.ascontiguousarray(self.answers[:, items]))

    def to_steps(self, n_steps: np.ndarray) -> Self:
        if (n_steps == 1).all():
            return self
        scores = self.answers.repeat(n_steps, axis=1)
        passed = np.clip(scores - _ranks(n_steps).astype(np.int8), -1, 1)
        return dataclasses.replace(self, answers=np.where(scores < 0, scores, passed))

    def rows(self, start: int, stop: int) -> "Sample":
        rows = slice(start, stop)
        return Sample(self.answers[rows], self.weights[rows], self.variances[rows])


@dataclass(frozen=True)
class SparseSample(BaseSample):
    """Response rows as lists of answers, in memory proportional to those.

    Attributes
    ----------
    starts : int64
        Row ``i`` has the answers from ``starts[i]`` to ``starts[i + 1]``.
    items, scores : int32 and int8
        The item and the score of each answer.
    width : int
        The number of items.
    """

    starts: np.ndarray
    items: np.ndarray
    scores: np.ndarray
    width: int
    weights: np.ndarray
    variances: np.ndarray

    @classmethod
    def select(
        cls,
        starts: np.ndarray,
        items: np.ndarray,
        scores: np.ndarray,
        width: int,
        weights: np.ndarray,
        sampling: bool,
    ) -> "SparseSample":
        """Return the sample of those rows that have an answer and a weight."""
        lengths = np.diff(starts)
        used = (weights > 0) & (lengths > 0)
        if not used.all():
            kept = used.repeat(lengths)
            starts, items, scores = _offsets(lengths[used]), items[kept], scores[kept]
        weights = weights[used]
        items = items.astype(np.int32, copy=False)
        return cls(starts, items, scores, width, weights, weights**2 if sampling else weights)

    @property
    def n_items(self) -> int:
        return self.width

    @property
    def complete(self) -> bool:
        return len(self.items) == self.width * len(self.weights)

    def sum_by_row(self, values: np.ndarray, least: int) -> np.ndarray:
        return kernels.sparse_sum_by_row(self.starts, self.items, self.scores, values, least)

    def sum_by_item(self, values: np.ndarray, least: int) -> np.ndarray:
        answers = self.starts, self.items, self.scores
        return kernels.sparse_sum_by_item(*answers, self.width, values, least)

    def terms(self, n_levels: int, most_nodes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        leaves = self.items * np.int32(n_levels) + np.minimum(self.scores, n_levels - 1) + 1
        terms = np.insert(leaves, self.starts[1:], self.width * n_levels + 1).view(np.uint32)
        starts = (self.starts + np.arange(len(self.starts))).astype(np.uint64)
        return starts, terms, np.empty((0, 2), np.uint32)  # few rows have any two items in common

    def take(self, items: np.ndarray) -> Self:
        if items.all():
            return self
        kept, places = items[self.items], items.cumsum(dtype=np.int32) - 1
        return dataclasses.replace(
            self,
            starts=_offsets(kept)[self.starts],
            items=places[self.items[kept]],
            scores=self.scores[kept],
            width=int(items.sum()),
        )

    def to_steps(self, n_steps: np.ndarray) -> Self:
        if (n_steps == 1).all():
            return self
        tried = np.minimum(self.scores + np.int32(1), n_steps[self.items])
        ranks = _ranks(tried)
        return dataclasses.replace(
            self,
            starts=_offsets(tried)[self.starts],
            items=(_offsets(n_steps)[self.items].repeat(tried) + ranks).astype(np.int32),
            scores=(self.scores.repeat(tried) > ranks).view(np.int8),
            width=int(n_steps.sum()),
        )

    def rows(self, start: int, stop: int) -> Sample:
        starts = self.starts[start : stop + 1]
        answers = np.full((len(starts) - 1, self.width), -1, np.int8)
        own = slice(starts[0], starts[-1])
        answers[np.arange(len(answers)).repeat(np.diff(starts)), self.items[own]] = self.scores[own]
        return Sample(answers, self.weights[start:stop], self.variances[start:stop])


def _offsets(lengths: np.ndarray) -> np.ndarray:
    """Return where runs of these lengths start, and where the last ends."""
    return np.concatenate([[0], lengths.cumsum(dtype=np.int64)])


def _ranks(lengths: np.ndarray) -> np.ndarray:
    """Return 0, 1, 2, ... within each of the runs of these lengths."""
    starts = _offsets(lengths)
    return np.arange(starts[-1]) - starts[:-1].repeat(lengths)


def _find_equal_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return one row of each set of equal rows, and the set of each row, by first appearance."""
    n_words, rest = divmod(rows.shape[1], 4)
    parts = rows[:, : 4 * n_words].view(np.uint32), rows[:, 4 * n_words :].view(np.uint8)
    for seed in itertools.count():  # again only if unequal rows had the same 64-bit hash
        multipliers = _multipliers(n_words + rest, seed)
        # Unlike a product of matrices, this casts the words a few at a time.
        hashes = np.einsum("ij,j->i", parts[0], multipliers[:n_words])
        for column, multiplier in zip(parts[1].T, multipliers[n_words:], strict=True):
            hashes += column.astype(np.uint64) * multiplier
        if len(rows) <= _FEW_ROWS and np.diff(np.sort(hashes)).all():
            return np.arange(len(rows)), np.arange(len(rows))
        sets, distinct = pd.factorize(hashes)
        members = np.empty(len(distinct), np.intp)
        members[sets] = np.arange(len(sets))
        if len(members) == len(rows) or np.array_equal(rows.take(members[sets], axis=0), rows):
            break
    return members, sets


@functools.lru_cache(8)
def _multipliers(n: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).integers(1 << 64, size=n, dtype=np.uint64)
