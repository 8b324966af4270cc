"""Exact answers to whether a test can be completed; see `completion_kernels`."""

import time
from typing import Any

import numpy as np

from ..._util.threads import check_interrupt
from . import feasibility_kernels
from .blueprint import Blueprint, to_positions, to_words
from .completion_kernels import ANY_ITEM, NEED, ROOM, UNDECIDED, Stack
from .feasibility_kernels import FREE, N_PLANS, PLANS, Memo
from .plan_kernels import KINDS
from .programs import Undecided, best_plan
from .tiers import TIERS

MAX_BACKTRACKS = 4096  # dead ends of the search, before an integer program takes over
MAX_STEPS = 200_000  # of the search in one call, about a tenth of a second
PYTHON_SLOWNESS = 128  # by which both are cut while the search runs as Python
STEP_SECONDS = 2.0  # of integer programs for one examinee's next item
MEMO_SLOTS, MEMO_CELLS = 1 << 16, 1 << 22


class Planner:
    """The working space of one thread, with the questions that need more than a kernel."""

    def __init__(self, blueprint: Blueprint, start: np.ndarray) -> None:
        self.blueprint, self.incidence = blueprint, blueprint.incidence
        self.everything = self.incidence.masks[0]
        self.gave_up = False  # on any item so far
        n_quotas, n_words = self.incidence.masks.shape
        depth = min(start[NEED].sum(), start[ROOM, 0]) + 2
        self.stack = Stack(
            np.empty((depth, 2, n_quotas), start.dtype),
            np.empty((depth, n_words), np.uint64),
            np.empty(start[ROOM, 0] + 1, np.int64),
            np.empty((self.incidence.families[:, 2].max(initial=KINDS) + 2, n_words), np.uint64),
            np.empty((3, n_quotas), np.int64),
            np.zeros(n_words, np.uint64),
            np.zeros(1, np.int64),
        )
        cells = np.empty(MEMO_CELLS, np.uint64)
        cells[0] = 1
        heads = np.zeros(MEMO_SLOTS, np.int32)
        spare = np.zeros((3 + N_PLANS, n_words), np.uint64)
        self.memo = Memo(heads, cells, spare[0], spare[1], spare[2:], np.zeros(1, np.int64))

    def _kernels(self, n_examinees: int = 1) -> tuple[Any, int, int]:
        """Return the kernels, with the most backtracks of a search and the most steps of a call."""
        kernels = TIERS.kernels(n_examinees)
        cut = 1 if kernels is feasibility_kernels else PYTHON_SLOWNESS
        return kernels, MAX_BACKTRACKS // cut, MAX_STEPS // cut

    def can_complete(self, state: np.ndarray, free: np.ndarray, with_enemies: bool = True) -> bool:
        """Return whether a plan exists."""
        kernels, backtracks, _ = self._kernels()
        arguments = self.incidence, state, free, ANY_ITEM, with_enemies, backtracks, self.stack
        if (size := kernels.search(*arguments)) == UNDECIDED:
            return self.solve(state, free, ANY_ITEM, with_enemies) is not None
        return bool(size >= 0)

    def _may_complete(self, state: np.ndarray, free: np.ndarray, with_enemies: bool = True) -> bool:
        """Return whether a plan cannot be ruled out."""
        try:
            return self.can_complete(state, free, with_enemies)
        except Undecided:
            return True

    def without_plan(self, states: np.ndarray, sets: np.ndarray) -> np.ndarray:
        """Return the examinees whose free items are shown to hold no plan."""
        kernels, backtracks, _ = self._kernels(len(states))
        sizes = np.empty(len(states), np.int64)
        kernels.find_unplanned(self.incidence, states, sets, backtracks >> 7, self.stack, sizes)
        if len(sizes) == 1 and sizes[0] >= 0:
            return sizes[:0]
        for row in (sizes == UNDECIDED).nonzero()[0]:
            sizes[row] = 0 if self._may_complete(states[row], sets[row, FREE]) else -1
        return (sizes < 0).nonzero()[0]

    def has_disjoint_plans(self, state: np.ndarray, n_plans: int) -> bool:
        """Return whether a short search finds this many plans with no item in common."""
        free = self.everything.copy()
        for _ in range(n_plans):
            kernels, backtracks, _ = self._kernels()
            arguments = self.incidence, state, free, ANY_ITEM, True, backtracks >> 7, self.stack
            if (size := kernels.search(*arguments)) < 0:
                return False
            free &= ~to_words(np.isin(np.arange(self.blueprint.n_items), self.stack.picks[:size]))
        return True

    def solve(
        self,
        state: np.ndarray,
        free: np.ndarray,
        item: int,
        with_enemies: bool,
        patient: bool = True,
    ) -> np.ndarray | None:
        """Return a plan with `item` by integer programming, or None if there is none."""
        options: dict[str, Any] = {"with_enemies": with_enemies, "patient": patient}
        return best_plan(self.blueprint, state, to_positions(free), required=item, **options)

    def restrict(self, states: np.ndarray, sets: np.ndarray) -> None:
        """Leave in each examinee's free items only those that are in a plan."""
        first = 0
        while first < len(states):
            if first:
                check_interrupt()
            kernels, *limits = self._kernels(len(states))
            first, record, item = kernels.restrict(
                self.incidence, states, sets, first, 0, *limits, self.stack, self.memo
            )
            if item >= 0:
                self._settle(record, states[first : first + 1], sets[first : first + 1], item)
                first += 1

    def check_first_step(self, start: np.ndarray) -> None:
        """Refuse constraints that are undecided at once: a test could get stuck on the way."""
        sets = np.zeros((1, PLANS + N_PLANS, len(self.everything)), np.uint64)
        sets[0, FREE] = self.everything
        self.restrict(start[None].copy(), sets)
        if self.gave_up:
            raise Undecided

    def _settle(self, record: int, states: np.ndarray, sets: np.ndarray, item: int) -> None:
        """Decide by integer programs what the search could not for one examinee, from `item` on.

        Once some item is known to be in a plan, those still undecided after STEP_SECONDS are
        withheld: the test is then completed all the same.
        """
        incidence, memo, start = self.incidence, self.memo, time.thread_time()
        state, free = states[0], sets[0, FREE]
        while item >= 0:
            kernels, *limits = self._kernels()
            has_plan, spent = (free & ~memo.uncertified).any(), time.thread_time() - start
            if has_plan and spent > STEP_SECONDS:
                free &= ~memo.uncertified
                self.gave_up = True
                return
            try:  # any plan at all comes first, since one is known to exist
                plan = None if has_plan else self.solve(state, free, ANY_ITEM, True)
                if plan is None or not len(plan):
                    plan = self.solve(state, free, item, True, patient=False)
                for_all = plan is None and self.solve(state, self.everything, item, False) is None
            except Undecided:
                if not has_plan:
                    raise
                plan, for_all, self.gave_up = None, False, True
            if plan is None:
                kernels.reject(incidence, record, state, free, item, for_all, self.stack, memo)
            else:
                stack = self.stack._replace(picks=plan)
                kernels.accept_picks(incidence, record, state, len(plan), stack, memo)
            *_, item = kernels.restrict(
                incidence, states, sets, 0, record, *limits, self.stack, memo
            )

    def lower_needs(self, state: np.ndarray, free: np.ndarray) -> None:
        """Cut each need, the length's last, to the most that the ones before it leave in reach."""
        if self._may_complete(state, free):
            return
        wanted = state[NEED].copy()
        state[NEED] = 0
        for quota in np.roll(np.arange(len(wanted)), -1):
            reached, beyond, trial = 0, wanted[quota] + 1, wanted[quota]
            while trial > reached:
                state[NEED, quota] = trial
                if self._may_complete(state, free):
                    reached = trial
                else:
                    beyond = trial
                trial = (reached + beyond) // 2
            state[NEED, quota] = reached

    def conflict(self, start: np.ndarray) -> str:
        """Return in words some bounds that cannot all hold, though any fewer of them could."""
        state, everything = start.copy(), self.everything
        with_enemies = self._may_complete(state, everything, False)
        causes = ["no two enemies"] if with_enemies else []

        def matters(side: int, quota: int, slack: int) -> bool:
            state[side, quota] = slack
            if start[side, quota] == slack or not self._may_complete(
                state, everything, with_enemies
            ):
                return False
            state[side, quota] = start[side, quota]
            return True

        fewest, most = start[:, 0]
        size = f"{most}" if fewest == most else f"{fewest} or more"
        for place, quota in enumerate(self.blueprint.quotas, 1):
            if matters(NEED, place, 0):
                causes.append(f"at least {quota.low} of {quota}")
            if matters(ROOM, place, most):
                causes.append(f"at most {quota.high} of {quota}")
        if len(causes) > 12:
            causes[12:] = [f"{len(causes) - 12:,} more bounds"]
        return f"no test of {size} items from this bank has {' and '.join(causes)}"
