"""Walking the tree of a test's answers, so that each distinct history is worked on once.

Under a design without randomness, all who have given the same answers get the same next item. So
the rows of a block can be *histories*, each with its *followers*: examinees in a simulation, or
probabilities in an exact evaluation. An answer, or a draw among tied modes, splits a history.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from .._util.threads import Pile, check_interrupt
from ..scoring.packing import Packing, pack_for
from .block import MODE_STREAM, Block
from .engine import MAXIMUM_LENGTH, Design
from .exposure import NO_COUNTS

FEWEST_HANDED_OVER = 8  # histories to an idle thread


class Followers:
    """Who or what follows each history of a block. A split renumbers the histories in place."""

    def answer(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Split each history by the score on its item; return the new ones' parents and scores."""
        raise NotImplementedError

    def draw(self, n_tied: np.ndarray, stream: int) -> tuple[np.ndarray, np.ndarray]:
        """Split each history by a draw among its tied modes; return the parents and the draws."""
        raise NotImplementedError

    def regroup(self, target: np.ndarray) -> Self:
        """Return the followers with each history numbered as in `target`, or left out for -1."""
        raise NotImplementedError


class Branch(NamedTuple):
    """Histories of one length: items and scores (histories x steps), and their followers."""

    given: np.ndarray
    scores: np.ndarray
    followers: Followers
    mode_chance: np.ndarray | None = None  # if the draw among tied modes has been made

    @classmethod
    def root(cls, followers: Followers) -> Self:
        """Return the one empty history, with which every test starts."""
        return cls(np.empty((1, 0), np.int32), np.empty((1, 0), np.int8), followers)

    def take(self, rows: np.ndarray) -> "Branch":
        """Return some of the histories."""
        chance = None if self.mode_chance is None else self.mode_chance[rows]
        followers = self.followers.regroup(_numbered(rows, len(self.given)))
        return Branch(self.given[rows], self.scores[rows], followers, chance)


Finish = Callable[[Branch, str], None]


def walk(design: Design, waiting: Pile[Branch], finish: Finish, size: int) -> None:
    """Follow the `waiting` histories to their ends, and pass each to `finish` with the reason.

    The walk is depth first and holds at most `size` histories in a block, so that its working
    arrays stay in the processor's cache. Several threads may walk from one pile, and a block is
    also cut up whenever one of them has nothing to do.
    """
    packing = pack_for(design.bank, size)

    def count_parts(n: int) -> int:
        return max(math.ceil(n / size), min(1 + waiting.n_idle, n // FEWEST_HANDED_OVER))

    for branch in waiting:
        n = len(branch.given)
        if (n_parts := count_parts(n)) > 1:
            waiting.extend(map(branch.take, np.array_split(np.arange(n), n_parts)))
        else:
            waiting.extend(_grow(design, branch, finish, packing, lambda n: count_parts(n) == 1))


def _grow(
    design: Design, branch: Branch, finish: Finish, packing: Packing, fits: Callable[[int], bool]
) -> list[Branch]:
    """Follow `branch` until it has ended, or return it once its size no longer `fits`."""
    packing.resize(len(branch.given))
    block = design.block(np.arange(packing.n), branch.given, branch.scores, None, packing=packing)
    followers, block.mode_chance = branch.followers, branch.mode_chance
    while True:
        check_interrupt()
        origins = None
        if design.draws_mode and block.mode_chance is None:
            n_tied = packing.unpack(block.patterns.top())[:, 2].astype(np.int64)
            block.mode_chance = np.zeros(block.n)
            if n_tied.max() > 1:
                origins, draws = followers.draw(n_tied, MODE_STREAM + block.step)
                chance = (draws + 0.5) / n_tied[origins]
                if not fits(len(origins)):
                    return [Branch(*_histories(block, origins), followers, chance)]
                block.take(origins)
                block.mode_chance = chance
        picks, followers = _advance(design, block, followers, finish)
        if not len(picks):
            return []
        followers, parents, scores = _answer(block, picks, followers, origins)
        over = block.step + 1 == design.length and design.stop is None
        if over or not len(parents) or not fits(len(parents)):
            given, answers = _histories(block, parents, 1)
            given[:, -1], answers[:, -1] = picks[parents], scores
            if over and len(parents):
                finish(Branch(given, answers, followers), MAXIMUM_LENGTH)
            return [] if over or not len(parents) else [Branch(given, answers, followers)]
        block.take(parents)
        block.append(picks[parents], scores)


def _answer(
    block: Block, picks: np.ndarray, followers: Followers, origins: np.ndarray | None
) -> tuple[Followers, np.ndarray, np.ndarray]:
    """Give the histories their `picks`; return the new ones' followers, parents and scores.

    Draws from one history in `origins` that have led to the same item are one history again.
    """
    if origins is not None:
        keys = origins[block.numbers] * block.n_items + picks
        _, rows, target = np.unique(keys, return_index=True, return_inverse=True)
        if len(rows) < block.n:
            followers = followers.regroup(target)
            parents, scores = followers.answer(picks[rows])
            return followers, rows[parents], scores
    return followers, *followers.answer(picks)


def _advance(
    design: Design, block: Block, followers: Followers, finish: Finish
) -> tuple[np.ndarray, Followers]:
    """Return the next item and the followers of the histories that go on, and finish the others."""
    n, numbers, given, scores = block.n, block.numbers, block.given, block.answers
    picks = design.advance(block, NO_COUNTS)
    if block.n < n:
        rows = np.argsort(numbers)  # where each history has moved to
        for ended, reason in block.ended:
            if len(ended):
                own = given[rows[ended], : block.step], scores[rows[ended], : block.step]
                finish(Branch(*own, followers.regroup(_numbered(ended, n))), reason)
        followers = followers.regroup(_numbered(block.numbers, n))
    block.ended.clear()
    return picks, followers


def _histories(block: Block, rows: np.ndarray, room: int = 0) -> tuple[np.ndarray, np.ndarray]:
    block.make_room()
    width = block.step + room
    return block.given[:, :width].take(rows, axis=0), block.answers[:, :width].take(rows, axis=0)


def _numbered(rows: np.ndarray, n: int) -> np.ndarray:
    """Return the place in `rows` of each of `n` histories, or -1."""
    target = np.full(n, -1)
    target[rows] = np.arange(len(rows))
    return target
