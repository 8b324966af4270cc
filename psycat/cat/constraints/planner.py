"""Exact answers to whether a test can be completed; see `completion_kernels`."""

import numpy as np

from . import completion_kernels as completion
from . import feasibility_kernels as kernels
from .blueprint import Blueprint, to_positions
from .completion_kernels import ANY_ITEM, NEED, ROOM, UNDECIDED
from .plan_kernels import KINDS

MAX_BACKTRACKS = 4096  # dead ends of the search, before an integer program takes over
MEMO_SLOTS, MEMO_CELLS = 1 << 16, 1 << 22


class Planner:
    """The working space of one thread, with the questions that need more than a kernel."""

    def __init__(self, blueprint: Blueprint, start: np.ndarray) -> None:
        self.blueprint, self.incidence = blueprint, blueprint.incidence
        n_quotas, n_words = self.incidence.masks.shape
        depth = min(start[NEED].sum(), start[ROOM, 0]) + 2
        self.stack = completion.Stack(
            np.empty((depth, 2, n_quotas), start.dtype),
            np.empty((depth, n_words), np.uint64),
            np.empty(start[ROOM, 0] + 1, np.int64),
            np.empty((self.incidence.families[:, 2].max(initial=KINDS) + 2, n_words), np.uint64),
            np.empty((3, n_quotas), np.int64),
            np.zeros(n_words, np.uint64),
        )
        cells = np.empty(MEMO_CELLS, np.uint64)
        cells[0] = 1
        heads = np.zeros(MEMO_SLOTS, np.int32)
        spare = np.zeros((3 + kernels.N_PLANS, n_words), np.uint64)
        self.memo = kernels.Memo(heads, cells, spare[0], spare[1], spare[2:], np.zeros(1, np.int64))

    def can_complete(self, state: np.ndarray, free: np.ndarray, with_enemies: bool = True) -> bool:
        """Return whether a plan exists."""
        size = completion.search(
            self.incidence, state, free, ANY_ITEM, with_enemies, MAX_BACKTRACKS, self.stack
        )
        if size == UNDECIDED:
            return self.solve(state, free, ANY_ITEM, with_enemies) is not None
        return size >= 0

    def solve(
        self, state: np.ndarray, free: np.ndarray, item: int, with_enemies: bool
    ) -> np.ndarray | None:
        """Return a plan with `item` by integer programming, or None if there is none."""
        from scipy import optimize, sparse  # slow to import, and seldom needed

        n_items, items = self.blueprint.n_items, to_positions(free)
        limits = [
            optimize.LinearConstraint(sparse.csr_array(self.incidence.member[items].T), *state)
        ]
        if with_enemies and (sets := self.blueprint.enemy_sets):
            starts = np.cumsum([0, *map(len, sets)])
            entries = np.ones(starts[-1]), np.concatenate(sets), starts
            matrix = sparse.csr_array(entries, shape=(len(sets), n_items))
            limits.append(optimize.LinearConstraint(matrix[:, items], 0, 1))
        bounds = optimize.Bounds(items == item, 1)
        found = optimize.milp(
            np.zeros(len(items)), constraints=limits, integrality=1, bounds=bounds
        )
        if found.status not in (0, 2):  # solved, or shown to be infeasible
            raise RuntimeError(f"the constraints could not be decided: {found.message}")
        return items[found.x > 0.5] if found.success else None

    def restrict(self, states: np.ndarray, sets: np.ndarray) -> None:
        """Leave in each examinee's free items only those that are in a plan."""
        incidence, space, first = self.incidence, (self.stack, self.memo), 0
        while first < len(states):
            first, record, item = kernels.restrict(
                incidence, states, sets, first, MAX_BACKTRACKS, *space
            )
            while item >= 0:
                state, free = states[first], sets[first, kernels.FREE]
                plan = self.solve(state, free, item, True)
                if plan is None:
                    for_all = self.solve(state, incidence.masks[0], item, False) is None
                    kernels.reject(incidence, record, state, free, item, for_all, *space)
                else:
                    stack = self.stack._replace(picks=plan)
                    completion.tally(incidence, len(plan), stack)
                    kernels.accept(incidence, record, state, len(plan), stack, self.memo)
                item = kernels.settle(incidence, record, state, free, MAX_BACKTRACKS, *space)
            first += 1

    def lower_needs(self, state: np.ndarray, free: np.ndarray) -> None:
        """Cut each need, the length's last, to the most that the ones before it leave in reach."""
        wanted = state[NEED].copy()
        state[NEED] = 0
        for quota in np.roll(np.arange(len(wanted)), -1):
            reached, beyond, trial = 0, wanted[quota] + 1, wanted[quota]
            while trial > reached:
                state[NEED, quota] = trial
                if self.can_complete(state, free):
                    reached = trial
                else:
                    beyond = trial
                trial = (reached + beyond) // 2
            state[NEED, quota] = reached

    def conflict(self, start: np.ndarray) -> str:
        """Return in words some bounds that cannot all hold, though any fewer of them could."""
        state, everything = start.copy(), self.incidence.masks[0]
        with_enemies = self.can_complete(state, everything, False)
        causes = ["no two enemies"] if with_enemies else []

        def matters(side: int, quota: int, slack: int) -> bool:
            state[side, quota] = slack
            if start[side, quota] == slack or not self.can_complete(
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
