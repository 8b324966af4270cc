"""What holds every test within its constraints."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..block import Block
from ..exposure import Counts
from . import caps
from .blueprint import Blueprint
from .completion_kernels import NEED
from .feasibility_kernels import FREE, N_PLANS, OFFERED, PLANS
from .planner import Planner
from .programs import Undecided
from .tiers import TIERS

_STATES, _SETS, _MET, _COUNTED = "quota states", "free items", "minima met", "items counted"
_UNDER_CAP = "free items under the cap"


class FeasibilityCheck:
    """Offers exactly the items after which a test of `fewest` to `most` items can be completed.

    Where skips, missing answers or answers from elsewhere leave no such test, the maxima and the
    enemies still hold, and the minima are lowered as in :meth:`Planner.lower_needs`. A check holds
    no state of any test, and serves any number of threads.

    Parameters
    ----------
    blueprint : Blueprint
        If it is lenient, what cannot be met is lowered from the start and not refused.
    fewest, most : int
        The length that must be within reach, and the greatest.
    shortest : int
        The length at which a stopping rule may end the test.
    rate : float, optional
        The exposure rate that the design promises.
    counted : bool
        Whether that rate is a cap on counted uses; see `caps`.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        fewest: int,
        most: int,
        shortest: int,
        rate: float | None = None,
        counted: bool = False,
    ) -> None:
        self.blueprint, self._arguments = blueprint, (fewest, most, shortest, rate, counted)
        lows = [quota.low for quota in blueprint.quotas]
        highs = [most if q.high is None else min(q.high, most) for q in blueprint.quotas]
        self._start = np.array([[fewest, *lows], [most, *highs]], np.int32)
        self._idle = [planner := Planner(blueprint, self._start)]
        if blueprint.lenient:
            planner.lower_needs(self._start, planner.everything)
        elif not planner.can_complete(self._start, planner.everything):
            raise ValueError(f"the constraints cannot be met: {planner.conflict(self._start)}")
        elif blueprint.enemy_sets:
            planner.check_first_step(self._start)
        if rate:
            with contextlib.suppress(ValueError) if blueprint.lenient else contextlib.nullcontext():
                self._hold_rate(planner, rate, shortest, counted)
        self.cap = (
            caps.Cap(self._idle[0], self._start, rate, shortest) if rate and counted else None
        )

    def _hold_rate(self, planner: Planner, rate: float, shortest: int, counted: bool) -> None:
        caps.check_supply(self.blueprint, rate, shortest)
        least = self._start.copy()
        least[NEED, 0] = min(shortest, least[NEED, 0])
        caps.check_joint_supply(planner, least, rate)
        if not counted:
            return
        for start in (self._start, least):  # under a stopping rule the longest test may be too long
            shares = caps.with_shares(self.blueprint, start, rate, shortest)
            if planner.can_complete(shares, planner.everything):
                self._start, self._idle = shares, [Planner(self.blueprint, shares)]
                return
        raise caps.too_thin(planner, least, rate, shortest)

    def satisfied(self, block: Block) -> np.ndarray:
        """Return whether each examinee's minima are met, so that the test may end."""
        self._count(block)
        return block.notes[_MET]

    def restrict(self, block: Block, counts: Counts | None = None) -> None:
        """Withdraw the items after which an examinee's test could not be completed.

        Given the `counts`, a capped test also keeps to the items that the cap leaves.
        """
        self._count(block)
        planner, states, sets = self._borrow(), block.notes[_STATES], block.notes[_SETS]
        planner.restrict(states, sets)
        offer = sets
        if self.cap and counts is not None and len(counts.uses):
            offer = self._under_cap(block, planner, self.cap.pools(counts.uses, counts.n_examinees))
        self._idle.append(planner)
        available = block.packing.cells(block.available)
        TIERS.kernels(block.n).write_offer(offer, sets, available)

    def _under_cap(self, block: Block, planner: Planner, pools: Iterator[np.ndarray]) -> np.ndarray:
        """Return sets of the items in a plan from the first of `pools` that holds one."""
        free, first = block.notes[_SETS][:, FREE], next(pools)
        if not np.count_nonzero(free & ~first):  # the cap closes nothing that is free
            return block.notes[_SETS]
        if _UNDER_CAP not in block.notes:
            block.notes[_UNDER_CAP] = np.zeros_like(block.notes[_SETS])
        sets, states = block.notes[_UNDER_CAP], block.notes[_STATES].copy()
        owed = max(self._arguments[2] - block.step, 0)
        states[:, NEED, 0] = np.minimum(states[:, NEED, 0], owed)
        np.bitwise_and(free, first, out=sets[:, FREE])
        rows = planner.without_plan(states, sets)
        while len(rows) and (pool := next(pools, None)) is not None:
            sets[rows, FREE] = free[rows] & pool
            rows = rows[planner.without_plan(states[rows], sets[rows])]
        if len(rows):
            sets[rows, FREE] = free[rows]
        planner.restrict(states, sets)
        return sets

    def complete(self, block: Block, picks: np.ndarray, counts: Counts) -> None:
        """Give the least used item on offer to those whom the cap left with none, and count it.

        Only a test that is short of a minimum or of its length goes past the cap so.
        """
        if not self.cap:
            return
        owing = ~block.notes[_MET] | (block.step < self._arguments[2])
        for row in np.flatnonzero((picks < 0) & owing):
            offered = np.flatnonzero(block.packing.take(block.available, np.array([row]))[0])
            if len(offered):
                picks[row] = item = offered[counts.uses[offered].argmin()]
                if counts.uses[item] >= self.cap.limit(counts.n_examinees) + 1:
                    warnings.warn(
                        f"item {block.bank.items[item]!r} has passed max_rate={self.cap.rate:g}, "
                        "since no other could complete a test's quotas: add items like it",
                        stacklevel=2,
                    )
                counts.uses[item] += 1

    def reopened(self, block: Block) -> None:
        """Note that the block has made every item available again."""
        if _SETS in block.notes:
            block.notes[_SETS][:, OFFERED] = self.blueprint.incidence.masks[0]

    def states(self, block: Block) -> np.ndarray:
        """Return examinees x 2 x quotas: what each quota still needs, and has room for."""
        self._count(block)
        return block.notes[_STATES]

    def allows_aside(self, block: Block, item: int) -> bool:
        """Return whether a block of one can do without the enemies of an unscored `item`."""
        self._count(block)
        free = block.notes[_SETS][0, FREE] & ~self.blueprint.enemy_words(item)
        planner, allowed = self._borrow(), False
        with contextlib.suppress(Undecided):
            allowed = planner.can_complete(block.notes[_STATES][0], free)
        self._idle.append(planner)
        return allowed

    def _borrow(self) -> Planner:
        try:
            return self._idle.pop()
        except IndexError:
            return Planner(self.blueprint, self._start)

    def _count(self, block: Block) -> None:
        """Bring the block's notes up to its step."""
        notes, incidence, new = block.notes, self.blueprint.incidence, _STATES not in block.notes
        if not new and notes[_COUNTED][0] == block.step:
            return
        kernels = TIERS.kernels(block.n)
        if new:
            notes[_STATES] = self._start[None].repeat(block.n, axis=0)
            notes[_SETS] = np.zeros((block.n, PLANS + N_PLANS, incidence.masks.shape[1]), np.uint64)
            notes[_MET], notes[_COUNTED] = np.empty(block.n, bool), np.zeros(block.n, np.int64)
            kernels.read_offer(
                incidence.masks[0], block.packing.cells(block.available), notes[_SETS]
            )
        states, sets, met = notes[_STATES], notes[_SETS], notes[_MET]
        given = np.ascontiguousarray(block.given[:, notes[_COUNTED][0] : block.step])
        kernels.count_given(incidence, given, states, sets, met)
        notes[_COUNTED].fill(block.step)
        # From here on only items that are in a plan are given, so one check is enough.
        if new and (block.step or (sets[:, FREE] != incidence.masks[0]).any()):
            planner = self._borrow()
            for examinee in planner.without_plan(states, sets):
                planner.lower_needs(states[examinee], sets[examinee, FREE])
                met[examinee] = not states[examinee, NEED, 1:].any()
            self._idle.append(planner)

    def __reduce__(self) -> tuple[Any, ...]:
        return FeasibilityCheck, (self.blueprint, *self._arguments)  # without the planners' memos
