"""Giving tests once for each distinct history of answers; see :mod:`psycat.cat.histories`."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._util.threads import Pile, thread_map
from ..cat.engine import Design
from ..cat.histories import Branch, Followers, walk
from ..models.bank import ItemBank
from . import follower_kernels as kernels

Tests = dict[str, np.ndarray]


class CompactAnswers:
    """Every answer of `n` examinees in one run; right or wrong as bits, which stay in the cache."""

    def __init__(self, bank: ItemBank, n: int) -> None:
        self.n_items, self.n_scores = len(bank), int(bank.n_categories.max())
        self.as_bits = self.n_scores == 2
        self._per_byte = 8 if self.as_bits else 1
        self.values = np.empty(-(-n * self.n_items // self._per_byte), np.uint8)

    def put(self, first: int, answers: np.ndarray) -> None:
        """Keep the `answers` of the examinees from `first`, which is a multiple of eight."""
        run = answers.ravel()  # NumPy holds the GIL while it packs short rows
        run = np.packbits(run, bitorder="little") if self.as_bits else run.view(np.uint8)
        self.values[first * self.n_items // self._per_byte :][: len(run)] = run


@dataclass
class Cohort(Followers):
    """Examinees as followers: each has a row of `answers` and of `keys`."""

    answers: CompactAnswers
    keys: np.ndarray
    rows: np.ndarray
    history: np.ndarray

    def answer(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Split each history by its examinees' scores."""
        answers = self.answers
        starts = np.arange(0, answers.n_scores * len(items) + 1, answers.n_scores)
        source = answers.values, answers.n_items, answers.as_bits, items
        return self._split(kernels.split_by_score, starts, *source)

    def draw(self, n_tied: np.ndarray, stream: int) -> tuple[np.ndarray, np.ndarray]:
        """Split each history by its examinees' draws."""
        return self._split(kernels.split_by_draw, np.append(0, n_tied.cumsum()), self.keys, stream)

    def _split(
        self, kernel: Callable[..., int], starts: np.ndarray, *source: object
    ) -> tuple[np.ndarray, np.ndarray]:
        values, found = np.empty(len(self.rows), np.int32), np.empty((3, starts[-1]), np.int64)
        n = kernel(*source, self.rows, self.history, values, starts, found)
        return found[0, :n], found[1, :n]

    def regroup(self, target: np.ndarray) -> Self:
        """Return the examinees of the histories that have a `target`."""
        rows, history = np.empty((2, len(self.rows) + 1), np.uint32)
        n = kernels.regroup(self.rows, self.history, target, rows, history)
        return dataclasses.replace(self, rows=rows[:n].copy(), history=history[:n].copy())


def give_shared_tests(
    design: Design,
    answers: CompactAnswers,
    keys: np.ndarray,
    describe: Callable[[Tests], Tests],
    workers: int,
) -> tuple[list[Tests], np.ndarray]:
    """Return the distinct tests in parts, and the number of each examinee's among them all.

    `keys` fixes each examinee's draws. `describe` gets a part as :meth:`Design.run` would return
    it, and adds its estimates.
    """
    n = len(keys)
    cohort = Cohort(answers, keys, np.arange(n, dtype=np.uint32), np.zeros(n, np.uint32))
    size = min(design.block_size * min(workers, 2), n)  # threads wait less over fewer, longer steps
    waiting = Pile([Branch.root(cohort)], workers)

    def follow(_: int) -> _Leaves:
        leaves = _Leaves(design, describe)
        walk(design, waiting, leaves.add, size)
        return leaves.flush()

    parts, test_of, n_tests = [], np.empty(n, np.int64), 0
    for leaves in thread_map(follow, range(workers), workers):
        parts += leaves.parts
        for n_histories, followers in leaves.followers:
            test_of[followers.rows] = n_tests + followers.history.astype(np.int64)
            n_tests += n_histories
    return parts, test_of


class _Leaves:
    """Finished histories, which are scored a block at a time."""

    def __init__(self, design: Design, describe: Callable[[Tests], Tests]) -> None:
        self._design, self._describe = design, describe
        self._waiting: list[tuple[Branch, str]] = []
        self.parts: list[Tests] = []
        self.followers: list[tuple[int, Cohort]] = []

    def add(self, branch: Branch, reason: str) -> None:
        assert isinstance(branch.followers, Cohort)
        self.followers.append((len(branch.given), branch.followers))
        self._waiting.append((branch, reason))
        if 2 * sum(len(each.given) for each, _ in self._waiting) >= self._design.block_size:
            self.flush()

    def flush(self) -> Self:
        if self._waiting:
            n = sum(len(branch.given) for branch, _ in self._waiting)
            width = self._design.width(max(branch.given.shape[1] for branch, _ in self._waiting))
            given, scores = np.full((n, width), -1, np.int32), np.full((n, width), -1, np.int8)
            reasons, first = np.empty(n, object), 0
            for branch, reason in self._waiting:
                rows, steps = slice(first, first + len(branch.given)), slice(branch.given.shape[1])
                given[rows, steps], scores[rows, steps] = branch.given, branch.scores
                reasons[rows], first = reason, rows.stop
            tests: Tests = {"administered": given, "correct": scores, "end_reason": reasons}
            self.parts.append(self._describe(tests))
            self._waiting = []
        return self
