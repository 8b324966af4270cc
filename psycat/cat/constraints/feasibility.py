"""What holds every test within its constraints."""

from typing import Any

import numpy as np

from ..block import Block
from . import feasibility_kernels as kernels
from .blueprint import Blueprint
from .planner import MAX_BACKTRACKS, Planner

_STATES, _SETS, _MET, _COUNTED = "quota states", "free items", "minima met", "items counted"


class FeasibilityCheck:
    """Offers exactly the items after which a test of `fewest` to `most` items can be completed.

    Where skips, missing answers or answers from elsewhere leave no such test, the maxima and the
    enemies still hold, and the minima are lowered as in :meth:`Planner.lower_needs`. A check holds
    no state of any test, and serves any number of threads.
    """

    def __init__(self, blueprint: Blueprint, fewest: int, most: int) -> None:
        self.blueprint, self._length = blueprint, (fewest, most)
        lows = [quota.low for quota in blueprint.quotas]
        highs = [most if q.high is None else min(q.high, most) for q in blueprint.quotas]
        self._start = np.array([[fewest, *lows], [most, *highs]], np.int32)
        planner = Planner(blueprint, self._start)
        if not planner.can_complete(self._start, blueprint.incidence.masks[0]):
            raise ValueError(f"the constraints cannot be met: {planner.conflict(self._start)}")
        self._idle = [planner]

    def satisfied(self, block: Block) -> np.ndarray:
        """Return whether each examinee's minima are met, so that the test may end."""
        self._count(block)
        return block.notes[_MET]

    def restrict(self, block: Block) -> None:
        """Withdraw the items after which an examinee's test could not be completed."""
        self._count(block)
        planner = self._borrow()
        planner.restrict(block.notes[_STATES], block.notes[_SETS])
        self._idle.append(planner)
        kernels.write_offer(block.notes[_SETS], block.packing.cells(block.available))

    def _borrow(self) -> Planner:
        try:
            return self._idle.pop()
        except IndexError:
            return Planner(self.blueprint, self._start)

    def _count(self, block: Block) -> None:
        """Bring the block's notes up to its step."""
        notes, incidence, new = block.notes, self.blueprint.incidence, _STATES not in block.notes
        if new:
            notes[_STATES] = self._start[None].repeat(block.n, axis=0)
            shape = block.n, kernels.PLANS + kernels.N_PLANS, incidence.masks.shape[1]
            notes[_SETS] = np.zeros(shape, np.uint64)
            notes[_MET], notes[_COUNTED] = np.empty(block.n, bool), np.zeros(block.n, np.int64)
            kernels.read_offer(block.packing.cells(block.available), notes[_SETS])
        elif notes[_COUNTED][0] == block.step:
            return
        states, sets, met = notes[_STATES], notes[_SETS], notes[_MET]
        given = np.ascontiguousarray(block.given[:, notes[_COUNTED][0] : block.step])
        kernels.count_given(incidence, given, states, sets, met)
        notes[_COUNTED].fill(block.step)
        # From here on only items that are in a plan are given, so one check is enough.
        if new and (block.step or (sets[:, kernels.FREE] != incidence.masks[0]).any()):
            planner, uncertified = self._borrow(), np.empty(block.n, bool)
            kernels.find_unplanned(
                incidence, states, sets, MAX_BACKTRACKS, planner.stack, uncertified
            )
            for examinee in uncertified.nonzero()[0]:
                planner.lower_needs(states[examinee], sets[examinee, kernels.FREE])
                met[examinee] = not states[examinee, kernels.NEED, 1:].any()
            self._idle.append(planner)

    def __reduce__(self) -> tuple[Any, ...]:
        return FeasibilityCheck, (self.blueprint, *self._length)  # without the planners' memos
