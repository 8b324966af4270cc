"""Closing the items that are in no plan, for a block of examinees.

The terms are those of `completion_kernels`. Examinees in the same state differ only in
their free items, so a memo keeps for each state the items that are not ruled out for everyone,
and some plans, each with the items that it certifies. A plan serves all to whom it is free.
In a new state the examinee's own last plans, an item shorter, are tried before any search.
The memo saves searches and never changes a result. The further arguments here are:

states
    Each examinee's state: examinees x 2 x quotas.
sets
    Each examinee's sets of items, in the rows FREE, OFFERED and those from PLANS on.
memo, record
    The thread's :class:`Memo`, and where the current state's record starts in its cells.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._compiled.lanes import inline
from .completion_kernels import (
    ANY_ITEM,
    IMPOSSIBLE,
    NEED,
    NO,
    ROOM,
    UNDECIDED,
    YES,
    Incidence,
    Stack,
    drop_enemies,
    drop_no_better,
    is_met,
    narrow,
    search,
    take,
    tally,
)
from .itemsets import (
    NOTHING,
    ONE,
    bit,
    copy_set,
    count_common,
    first_item,
    keep,
    lowest_bit,
    routine,
    set_kernel,
)
from .plan_kernels import certify, shorten

# An examinee's sets: what may come, what the block still offers, and the last step's plans.
FREE, OFFERED, PLANS, N_PLANS = 0, 1, 2, 3
MOST_PLANS = 96  # for one state
_HALF, _LOW_BITS = np.uint64(32), (1 << 31) - 1


class Memo(NamedTuple):
    """A hash table of states. Its records lie in `cells`, whose first entry is the space used.

    A state's record is (next state, first plan, possible items, state), and a plan's is
    (next plan, its items, the items it certifies).
    """

    heads: np.ndarray
    cells: np.ndarray
    uncertified: np.ndarray  # the current examinee's free items that no plan has certified
    certified: np.ndarray
    plans: np.ndarray  # the first N_PLANS plans that served the current examinee, and a spare
    n_plans: np.ndarray


@set_kernel
def read_offer(in_use: np.ndarray, available: np.ndarray, sets: np.ndarray) -> None:
    """Fill each examinee's FREE and OFFERED `sets` from `available`, tiles x items x width."""
    n_items, width = available.shape[1:]
    for examinee in range(len(sets)):
        tile, lane = divmod(examinee, width)
        for word in range(sets.shape[2]):
            bits = NOTHING
            for item in range(64 * word, min(64 * word + 64, n_items)):
                bits |= np.uint64(available[tile, item, lane]) << np.uint64(item & 63)
            sets[examinee, OFFERED, word] = bits
            sets[examinee, FREE, word] = bits & in_use[word]


@set_kernel
def count_given(
    incidence: Incidence, given: np.ndarray, states: np.ndarray, sets: np.ndarray, met: np.ndarray
) -> None:
    """Count the items `given`, and mark in `met` the examinees whose minima are reached."""
    for examinee in range(len(states)):
        for item in given[examinee]:
            take(incidence, item, states[examinee], sets[examinee, FREE], True)
        met[examinee] = is_met(states[examinee], 1)


@inline
def _entry(state: np.ndarray, quota: int) -> np.uint64:
    return np.uint64(state[NEED, quota]) << _HALF | np.uint64(state[ROOM, quota])


@routine
def _add_state(incidence: Incidence, state: np.ndarray, slot: int, stack: Stack, memo: Memo) -> Any:
    cells, size = memo.cells, 2 + state.shape[1] + len(memo.uncertified)
    if int(cells[0]) + size > len(cells):  # full: start again
        cells[0] = 1
        for other in range(len(memo.heads)):
            memo.heads[other] = 0
    record = np.int64(cells[0])
    cells[0], cells[record], cells[record + 1] = record + size, memo.heads[slot], 0
    memo.heads[slot] = record
    for quota in range(state.shape[1]):
        cells[record + 2 + len(memo.uncertified) + quota] = _entry(state, quota)
    possible = cells[record + 2 : record + 2 + len(memo.uncertified)]
    copy_set(incidence.masks[0], possible)
    narrow(incidence, state, possible, stack)
    return record


@inline
def _find_state(incidence: Incidence, state: np.ndarray, stack: Stack, memo: Memo) -> Any:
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
            differs |= memo.cells[record + 2 + len(memo.uncertified) + quota] ^ _entry(state, quota)
        if not differs:
            return record
        record = np.int64(memo.cells[record])
    return _add_state(incidence, state, slot, stack, memo)


@inline
def _recall(record: int, free: np.ndarray, memo: Memo) -> bool:
    """Apply what is known of the state, and return whether any free item is still in doubt."""
    cells, uncertified, n_words = memo.cells, memo.uncertified, len(free)
    left = NOTHING
    for word in range(n_words):
        free[word] &= cells[record + 2 + word]
        uncertified[word] = free[word]
        left |= free[word]
    plan, n_plans = np.int64(cells[record + 1]), 0
    while plan and left:
        lacking = NOTHING
        for word in range(n_words):
            lacking |= cells[plan + 1 + word] & ~free[word]
        if not lacking:
            left = served = NOTHING
            for word in range(n_words):
                served |= uncertified[word] & cells[plan + 1 + n_words + word]
                uncertified[word] &= ~cells[plan + 1 + n_words + word]
                left |= uncertified[word]
            if served and n_plans < N_PLANS:
                copy_set(cells[plan + 1 :], memo.plans[n_plans])
                n_plans += 1
        plan = np.int64(cells[plan])
    memo.n_plans[0] = n_plans
    return left != NOTHING


@set_kernel
def accept_picks(
    incidence: Incidence, record: int, state: np.ndarray, size: int, stack: Stack, memo: Memo
) -> None:
    """Do as :func:`accept` for a plan from elsewhere, in the first `size` picks of `stack`."""
    tally(incidence, size, stack)
    accept(incidence, record, state, size, stack, memo)


@routine
def accept(
    incidence: Incidence, record: int, state: np.ndarray, size: int, stack: Stack, memo: Memo
) -> None:
    """Clear of doubt the items that the plan tallied in `stack` certifies, and remember it."""
    certify(incidence, state, size, stack, memo.certified)
    if not count_common(memo.uncertified, memo.certified):
        return
    keep(memo.uncertified, memo.certified, False)
    items = memo.plans[min(memo.n_plans[0], N_PLANS)]
    memo.n_plans[0] = min(memo.n_plans[0] + 1, N_PLANS)
    keep(items, items, False)
    for item in stack.picks[:size]:
        items[item >> 6] |= bit(item)
    cells, n_words, link, n_plans = memo.cells, len(memo.certified), np.int64(record + 1), 0
    while cells[link]:
        link, n_plans = np.int64(cells[link]), n_plans + 1
    plan = np.int64(cells[0])
    if n_plans < MOST_PLANS and plan + 1 + 2 * n_words <= len(cells):
        cells[0], cells[link], cells[plan] = plan + 1 + 2 * n_words, plan, 0
        copy_set(items, cells[plan + 1 : plan + 1 + n_words])
        copy_set(memo.certified, cells[plan + 1 + n_words : plan + 1 + 2 * n_words])


@set_kernel
def reject(
    incidence: Incidence,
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
    drop_no_better(incidence, item, state, items, not for_all, stack)
    keep(free, items, True)
    keep(memo.uncertified, items, True)


@inline
def _mark_preferred(incidence: Incidence, items: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with all but the enemies of `items`, if few: a plan of these certifies more."""
    copy_set(incidence.masks[0], out)
    if count_common(items, items) <= 64:
        for word in range(len(items)):
            bits = items[word] & ~incidence.no_enemies[word]
            while bits:
                drop_enemies(incidence, 64 * word + lowest_bit(bits), out)
                bits &= bits - ONE


@routine
def settle(
    incidence: Incidence,
    record: int,
    state: np.ndarray,
    free: np.ndarray,
    max_backtracks: int,
    stack: Stack,
    memo: Memo,
) -> int:
    """Accept or reject the items in doubt. Return -1, or one that the search cannot decide."""
    while True:
        item = first_item(memo.uncertified)
        if item < 0:
            return -1
        _mark_preferred(incidence, memo.uncertified, stack.preferred)
        size = search(incidence, state, free, item, YES, max_backtracks >> 7, stack)
        if size < 0:
            if (
                search(incidence, state, incidence.masks[0], item, NO, max_backtracks, stack)
                == IMPOSSIBLE
            ):
                reject(incidence, record, state, free, item, YES, stack, memo)
                continue
            if size == UNDECIDED:  # a proof is far shorter where enemies play no part in it
                size = search(incidence, state, free, item, NO, max_backtracks, stack)
            if size != IMPOSSIBLE:
                size = search(incidence, state, free, item, YES, max_backtracks, stack)
        if size == UNDECIDED:
            return item
        if size == IMPOSSIBLE:
            reject(incidence, record, state, free, item, NO, stack, memo)
        else:
            accept(incidence, record, state, size, stack, memo)


@set_kernel
def restrict(
    incidence: Incidence,
    states: np.ndarray,
    sets: np.ndarray,
    first: int,
    resumed: int,
    max_backtracks: int,
    max_steps: int,
    stack: Stack,
    memo: Memo,
) -> tuple[int, int, int]:
    """Leave free only the items that are in a plan, for the examinees from `first` on.

    Stops at an item that the search cannot decide, and returns (examinee, record, item). After
    `max_steps` of search it stops before the next examinee, with no item, so that Ctrl-C is heard.
    `resumed` is 0, or the record at which it stopped, to go on with that one examinee alone.
    """
    stack.steps[0] = 0
    for examinee in range(first, len(states)):
        if stack.steps[0] > max_steps:
            return examinee, 0, -1
        state, free = states[examinee], sets[examinee, FREE]
        record = resumed or _find_state(incidence, state, stack, memo)
        if resumed or _recall(record, free, memo):
            for row in range(PLANS, PLANS if resumed else PLANS + N_PLANS):
                if first_item(memo.uncertified) >= 0 and first_item(sets[examinee, row]) >= 0:
                    size = shorten(incidence, state, free, sets[examinee, row], stack)
                    if size >= 0:
                        accept(incidence, record, state, size, stack, memo)
            item = settle(incidence, record, state, free, max_backtracks, stack, memo)
            if item >= 0:
                return examinee, record, item
        for row in range(memo.n_plans[0]):
            copy_set(memo.plans[row], sets[examinee, PLANS + row])
    return len(states), 0, -1


@set_kernel
def find_unplanned(
    incidence: Incidence,
    states: np.ndarray,
    sets: np.ndarray,
    max_backtracks: int,
    stack: Stack,
    out: np.ndarray,
) -> None:
    """Fill `out` with the size of a plan for each examinee, IMPOSSIBLE or UNDECIDED."""
    for examinee in range(len(states)):
        state, free, size = states[examinee], sets[examinee, FREE], UNDECIDED
        for row in range(PLANS, PLANS + N_PLANS):  # one of the last step's mostly serves
            if size < 0 and first_item(sets[examinee, row]) >= 0:
                size = shorten(incidence, state, free, sets[examinee, row], stack)
        if size < 0:
            size = search(incidence, state, free, ANY_ITEM, YES, max_backtracks, stack)
        out[examinee] = size


@set_kernel
def write_offer(offer: np.ndarray, sets: np.ndarray, available: np.ndarray) -> None:
    """Make `available`, tiles x items x width, hold the FREE items of the sets `offer`."""
    tile = lane = 0
    for examinee in range(len(sets)):
        for word in range(sets.shape[2]):
            items = offer[examinee, FREE, word]
            changed = sets[examinee, OFFERED, word] ^ items
            sets[examinee, OFFERED, word] = items
            while changed:
                place = lowest_bit(changed)
                available[tile, 64 * word + place, lane] = items & bit(place) != NOTHING
                changed &= changed - ONE
        lane += 1
        if lane == available.shape[2]:
            tile, lane = tile + 1, 0
