"""Closing the items that are in no plan, for a block of examinees.

The terms are those of `completion_kernels`. Examinees in the same state differ only in
their free items, so a memo keeps for each state the items that are not ruled out for everyone,
and some plans, each with the items that it vouches for. A plan serves all to whom it is free.
In a new state the examinee's own last plans, an item shorter, are tried before any search.
The memo saves searches and never changes a result.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._compiled.lanes import inline, lane_kernel
from .completion_kernels import (
    ANY_ITEM,
    IMPOSSIBLE,
    NEED,
    NO,
    ROOM,
    UNDECIDED,
    YES,
    Layout,
    Stack,
    drop_enemies,
    drop_no_better,
    is_met,
    narrow,
    search,
    take,
)
from .itemsets import NOTHING, ONE, bit, copy_set, count_common, first_item, keep, lowest_bit
from .plan_kernels import shorten, vouch

# An examinee's sets: what may come, what the block still offers, and the last step's plans.
FREE, OFFERED, PLANS, N_PLANS = 0, 1, 2, 3
MOST_PLANS = 96  # for one state
_HALF, _LOW_BITS = np.uint64(32), (1 << 31) - 1


class Memo(NamedTuple):
    """A hash table of states. Its records lie in `cells`, whose first entry is the space used.

    A state's record is (next state, first plan, possible items, state), and a plan's is
    (next plan, its items, the items it vouches for).
    """

    heads: np.ndarray
    cells: np.ndarray
    doubtful: np.ndarray  # the current examinee's free items that no plan has vouched for
    vouched: np.ndarray
    plans: np.ndarray  # the first N_PLANS plans that served the current examinee, and a spare
    n_plans: np.ndarray


@lane_kernel
def read_offer(available: np.ndarray, sets: np.ndarray) -> None:
    """Fill each examinee's FREE and OFFERED `sets` from `available`, tiles x items x width."""
    n_items, width = available.shape[1:]
    for examinee in range(len(sets)):
        tile, lane = divmod(examinee, width)
        for word in range(sets.shape[2]):
            bits = NOTHING
            for item in range(64 * word, min(64 * word + 64, n_items)):
                bits |= np.uint64(available[tile, item, lane]) << np.uint64(item & 63)
            sets[examinee, FREE, word] = sets[examinee, OFFERED, word] = bits


@lane_kernel
def count_given(
    layout: Layout, given: np.ndarray, states: np.ndarray, sets: np.ndarray, met: np.ndarray
) -> None:
    """Count the items `given`, and mark in `met` the examinees whose minima are reached."""
    for examinee in range(len(states)):
        for item in given[examinee]:
            take(layout, item, states[examinee], sets[examinee, FREE], True)
        met[examinee] = is_met(states[examinee], 1)


@lane_kernel
def find_doubtful(
    layout: Layout,
    states: np.ndarray,
    sets: np.ndarray,
    patience: int,
    stack: Stack,
    out: np.ndarray,
) -> None:
    """Mark in `out` the examinees for whom a short search finds no plan."""
    for examinee in range(len(states)):
        state, free = states[examinee], sets[examinee, FREE]
        out[examinee] = search(layout, state, free, ANY_ITEM, YES, patience, stack) < 0


@inline
def _entry(state: np.ndarray, quota: int) -> np.uint64:
    return np.uint64(state[NEED, quota]) << _HALF | np.uint64(state[ROOM, quota])


@lane_kernel
def _add_state(layout: Layout, state: np.ndarray, slot: int, stack: Stack, memo: Memo) -> Any:
    cells, size = memo.cells, 2 + state.shape[1] + len(memo.doubtful)
    if int(cells[0]) + size > len(cells):  # full: start again
        cells[0] = 1
        for other in range(len(memo.heads)):
            memo.heads[other] = 0
    record = np.int64(cells[0])
    cells[0], cells[record], cells[record + 1] = record + size, memo.heads[slot], 0
    memo.heads[slot] = record
    for quota in range(state.shape[1]):
        cells[record + 2 + len(memo.doubtful) + quota] = _entry(state, quota)
    possible = cells[record + 2 : record + 2 + len(memo.doubtful)]
    copy_set(layout.masks[0], possible)
    narrow(layout, state, possible, stack)
    return record


@inline
def _find_state(layout: Layout, state: np.ndarray, stack: Stack, memo: Memo) -> Any:
    code = 0
    for quota in range(state.shape[1]):
        code = (
            code * 1000003 + int(state[NEED, quota]) * 8191 + int(state[ROOM, quota])
        ) & _LOW_BITS
    slot = (code * 1540483477 >> 24) & (len(memo.heads) - 1)
    record = np.int64(memo.heads[slot])
    while record:
        differs = NOTHING
        for quota in range(state.shape[1]):
            differs |= memo.cells[record + 2 + len(memo.doubtful) + quota] ^ _entry(state, quota)
        if not differs:
            return record
        record = np.int64(memo.cells[record])
    return _add_state(layout, state, slot, stack, memo)


@inline
def _recall(record: int, free: np.ndarray, memo: Memo) -> bool:
    """Apply what is known of the state, and return whether any free item is still in doubt."""
    cells, doubtful, n_words = memo.cells, memo.doubtful, len(free)
    left = NOTHING
    for word in range(n_words):
        free[word] &= cells[record + 2 + word]
        doubtful[word] = free[word]
        left |= free[word]
    plan, n_plans = np.int64(cells[record + 1]), 0
    while plan and left:
        lacking = NOTHING
        for word in range(n_words):
            lacking |= cells[plan + 1 + word] & ~free[word]
        if not lacking:
            left = served = NOTHING
            for word in range(n_words):
                served |= doubtful[word] & cells[plan + 1 + n_words + word]
                doubtful[word] &= ~cells[plan + 1 + n_words + word]
                left |= doubtful[word]
            if served and n_plans < N_PLANS:
                copy_set(cells[plan + 1 :], memo.plans[n_plans])
                n_plans += 1
        plan = np.int64(cells[plan])
    memo.n_plans[0] = n_plans
    return left != NOTHING


@lane_kernel
def accept(
    layout: Layout, record: int, state: np.ndarray, size: int, stack: Stack, memo: Memo
) -> None:
    """Clear of doubt the items that the plan tallied in `stack` vouches for, and remember it."""
    vouch(layout, state, size, stack, memo.vouched)
    if not count_common(memo.doubtful, memo.vouched):
        return
    keep(memo.doubtful, memo.vouched, False)
    items = memo.plans[min(memo.n_plans[0], N_PLANS)]
    memo.n_plans[0] = min(memo.n_plans[0] + 1, N_PLANS)
    keep(items, items, False)
    for item in stack.picks[:size]:
        items[item >> 6] |= bit(item)
    cells, n_words, link, n_plans = memo.cells, len(memo.vouched), np.int64(record + 1), 0
    while cells[link]:
        link, n_plans = np.int64(cells[link]), n_plans + 1
    plan = np.int64(cells[0])
    if n_plans < MOST_PLANS and plan + 1 + 2 * n_words <= len(cells):
        cells[0], cells[link], cells[plan] = plan + 1 + 2 * n_words, plan, 0
        copy_set(items, cells[plan + 1 : plan + 1 + n_words])
        copy_set(memo.vouched, cells[plan + 1 + n_words : plan + 1 + 2 * n_words])


@lane_kernel
def reject(
    layout: Layout,
    record: int,
    state: np.ndarray,
    free: np.ndarray,
    item: int,
    for_all: bool,
    stack: Stack,
    memo: Memo,
) -> None:
    """Close an `item` that is in no plan; `for_all` if so in the whole bank, enemies aside."""
    items = memo.cells[record + 2 : record + 2 + len(free)] if for_all else free
    drop_no_better(layout, item, state, items, not for_all, stack)
    keep(free, items, True)
    keep(memo.doubtful, items, True)


@inline
def _welcome(layout: Layout, items: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with all but the enemies of `items`, if few: a plan of these vouches for more."""
    copy_set(layout.masks[0], out)
    if count_common(items, items) <= 64:
        for word in range(len(items)):
            bits = items[word] & ~layout.peaceful[word]
            while bits:
                drop_enemies(layout, 64 * word + lowest_bit(bits), out)
                bits &= bits - ONE


@lane_kernel
def settle(
    layout: Layout,
    record: int,
    state: np.ndarray,
    free: np.ndarray,
    patience: int,
    stack: Stack,
    memo: Memo,
) -> int:
    """Accept or reject the items in doubt. Return -1, or one that the search cannot decide."""
    while True:
        item = first_item(memo.doubtful)
        if item < 0:
            return -1
        _welcome(layout, memo.doubtful, stack.welcome)
        size = search(layout, state, free, item, YES, patience >> 7, stack)
        if size < 0:
            if search(layout, state, layout.masks[0], item, NO, patience, stack) == IMPOSSIBLE:
                reject(layout, record, state, free, item, YES, stack, memo)
                continue
            if size == UNDECIDED:  # a proof is far shorter where enemies play no part in it
                size = search(layout, state, free, item, NO, patience, stack)
            if size != IMPOSSIBLE:
                size = search(layout, state, free, item, YES, patience, stack)
        if size == UNDECIDED:
            return item
        if size == IMPOSSIBLE:
            reject(layout, record, state, free, item, NO, stack, memo)
        else:
            accept(layout, record, state, size, stack, memo)


@lane_kernel
def restrict(
    layout: Layout,
    states: np.ndarray,
    sets: np.ndarray,
    first: int,
    patience: int,
    stack: Stack,
    memo: Memo,
) -> tuple[int, int, int]:
    """Leave free only the items that are in a plan, for the examinees from `first` on.

    Stops at an item that the search cannot decide, and returns (examinee, record, item).
    """
    for examinee in range(first, len(states)):
        state, free = states[examinee], sets[examinee, FREE]
        record = _find_state(layout, state, stack, memo)
        if _recall(record, free, memo):
            for row in range(PLANS, PLANS + N_PLANS):
                if first_item(memo.doubtful) >= 0 and first_item(sets[examinee, row]) >= 0:
                    size = shorten(layout, state, free, sets[examinee, row], stack)
                    if size >= 0:
                        accept(layout, record, state, size, stack, memo)
            item = settle(layout, record, state, free, patience, stack, memo)
            if item >= 0:
                return examinee, record, item
        for row in range(memo.n_plans[0]):
            copy_set(memo.plans[row], sets[examinee, PLANS + row])
    return len(states), 0, -1


@lane_kernel
def write_offer(sets: np.ndarray, available: np.ndarray) -> None:
    """Withdraw from `available`, tiles x items x width, the items that are no longer free."""
    tile = lane = 0
    for examinee in range(len(sets)):
        for word in range(sets.shape[2]):
            closed = sets[examinee, OFFERED, word] & ~sets[examinee, FREE, word]
            sets[examinee, OFFERED, word] = sets[examinee, FREE, word]
            while closed:
                available[tile, 64 * word + lowest_bit(closed), lane] = False
                closed &= closed - ONE
        lane += 1
        if lane == available.shape[2]:
            tile, lane = tile + 1, 0
