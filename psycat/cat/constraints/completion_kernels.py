"""The search for items that complete a test within its quotas.

A *state* is 2 x quotas: how many more items each quota needs, and how many more it has room for.
Quota 0 holds every item, and so is the test's length. A *plan* is a set of free items that meets
every need, within every room, without two enemies. The kernels share these arguments:

incidence, stack
    The design's :class:`Incidence`, which is only read, and the thread's :class:`Stack`.
free, items
    Sets of items, one bit each; see `itemsets`. The `free` ones may still be given.
size
    The number of items in the plan at the start of ``stack.picks``.
with_enemies
    Whether enemies exclude each other. Without that, a proof that there is no plan is shorter.
max_backtracks
    The number of dead ends after which a search returns UNDECIDED.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._compiled.lanes import inline
from .itemsets import (
    NOTHING,
    ONE,
    bit,
    copy_set,
    count_common,
    first_item,
    keep,
    lowest_bit,
    prefer,
    routine,
    set_kernel,
)

NEED, ROOM = 0, 1
IMPOSSIBLE, UNDECIDED = -1, -2
# As NumPy scalars, these do not make Numba compile a kernel once for each value.
ANY_ITEM: Any = np.int64(-1)
YES: Any = np.True_
NO: Any = np.False_


class Incidence(NamedTuple):
    """Which items count towards which quota, and which exclude each other."""

    masks: np.ndarray  # the items of each quota
    member: np.ndarray  # the same as items x quotas of zeros and ones
    families: np.ndarray  # rows of (first quota, end, the most that one item counts towards)
    enemy_starts: np.ndarray  # where each item's run in `enemies` begins
    enemies: np.ndarray
    no_enemies: np.ndarray  # the items without enemies


class Stack(NamedTuple):
    """The search's working space: a state, the free items and a pick at each depth."""

    states: np.ndarray
    free: np.ndarray
    picks: np.ndarray
    sets: np.ndarray  # spare sets: two more than KINDS, and than an item's quotas in a family
    counts: np.ndarray  # 3 x quotas
    preferred: np.ndarray  # the items to prefer where others do as well
    steps: np.ndarray  # one number: the steps searched since Python last had the floor


@inline
def drop_enemies(incidence: Incidence, item: int, items: np.ndarray) -> None:
    """Drop the enemies of `item` from `items`."""
    for enemy in incidence.enemies[incidence.enemy_starts[item] : incidence.enemy_starts[item + 1]]:
        items[enemy >> 6] &= ~bit(enemy)


@inline
def take(
    incidence: Incidence, item: int, state: np.ndarray, free: np.ndarray, with_enemies: bool
) -> None:
    """Count `item` as given. Room beyond the test's end is dropped, so that like states match."""
    left = max(state[ROOM, 0] - 1, 0)
    for quota in range(state.shape[1]):
        counts = incidence.member[item, quota]
        state[NEED, quota] = max(state[NEED, quota] - counts, 0)
        state[ROOM, quota] = min(max(state[ROOM, quota] - counts, 0), left)
    free[item >> 6] &= ~bit(item)
    if with_enemies:
        drop_enemies(incidence, item, free)


@inline
def _add_to_levels(levels: np.ndarray, top: int, mask: np.ndarray) -> None:
    """Add one quota, where level k holds the free items that count towards k or more."""
    for level in range(top, 0, -1):
        for word in range(len(mask)):
            levels[level, word] |= levels[level - 1, word] & mask[word]


@inline
def _clear_levels(levels: np.ndarray, top: int, free: np.ndarray) -> None:
    for word in range(len(free)):
        levels[0, word] = free[word]
        for level in range(1, top + 2):
            levels[level, word] = NOTHING


@inline
def _drop_unfitting(incidence: Incidence, state: np.ndarray, free: np.ndarray) -> None:
    for quota in range(state.shape[1]):
        if state[ROOM, quota] == 0 or state[NEED, quota] == state[ROOM, 0]:
            keep(free, incidence.masks[quota], state[ROOM, quota] > 0)


@routine
def narrow(incidence: Incidence, state: np.ndarray, free: np.ndarray, stack: Stack) -> bool:
    """Drop items from `free` that counting shows to be in no plan; return False if none exists.

    Leaves the number of each quota's free items in ``stack.counts[0]``.
    """
    masks, levels, supply = incidence.masks, stack.sets, stack.counts[0]
    fewest, most = state[NEED, 0], state[ROOM, 0]
    _drop_unfitting(incidence, state, free)
    for quota in range(len(masks)):
        supply[quota] = count_common(free, masks[quota])
        if state[NEED, quota] > min(supply[quota], state[ROOM, quota]):
            return False

    for family in range(len(incidence.families)):
        first, end = incidence.families[family, 0], incidence.families[family, 1]
        top, owed, room, n_limits = incidence.families[family, 2], 0, 0, 0
        for quota in range(first, end):
            owed += state[NEED, quota]
            n_limits += state[ROOM, quota] < min(fewest, supply[quota])
        if owed >= most > 0:  # an item must supply what the widest of the others cannot
            _clear_levels(levels, top, free)
            for quota in range(first, end):
                if state[NEED, quota]:
                    _add_to_levels(levels, top, masks[quota])
            for level in range(1, top + 1):
                owed -= min(most - 1, count_common(levels[level], free))
            keep(free, levels[min(max(owed, 0), top + 1)], True)
        if n_limits:  # and must fit in the room that the narrowest of the others leave
            _clear_levels(levels, top, free)
            for quota in range(first, end):
                if state[ROOM, quota] < min(fewest, supply[quota]):
                    room += state[ROOM, quota]
                    _add_to_levels(levels, top, masks[quota])
            spare = count_common(free, free) - (fewest - 1)
            for level in range(1, top + 1):
                room -= max(count_common(levels[level], free) - spare, 0)
            keep(free, levels[min(max(room + 1, 0), top + 1)], False)
    return True


@inline
def _fewest_enemies(incidence: Incidence, items: np.ndarray, free: np.ndarray) -> int:
    """Return the one of `items` that would exclude the fewest of the `free`, or -1."""
    best, fewest = -1, len(incidence.enemies) + 1
    for word in range(len(items)):
        bits = items[word]
        while bits:
            item, count = 64 * word + lowest_bit(bits), 0
            for place in range(incidence.enemy_starts[item], incidence.enemy_starts[item + 1]):
                enemy = incidence.enemies[place]
                count += free[enemy >> 6] & bit(enemy) != NOTHING
            if count == 0:
                return item
            if count < fewest:
                best, fewest = item, count
            bits &= bits - ONE
    return best


@inline
def _choose(
    incidence: Incidence, state: np.ndarray, free: np.ndarray, careful: bool, stack: Stack
) -> int:
    """Return an item that serves the scarcest needs and spares the least room, or -1.

    If `careful`, it also has the fewest free enemies, which takes a look at every candidate.
    """
    supply, order, urgency = stack.counts[0], stack.counts[1], stack.counts[2]
    items, n_ranked = stack.sets[0], 0
    for quota in range(1, len(supply)):
        if state[NEED, quota]:
            value = 1 + int(65536.0 * state[NEED, quota] / max(supply[quota], 1))
        elif 0 < state[ROOM, quota] < state[NEED, 0]:
            value = -state[ROOM, quota]
        else:
            continue
        place = n_ranked
        while place and urgency[place - 1] < value:
            order[place], urgency[place] = order[place - 1], urgency[place - 1]
            place -= 1
        order[place], urgency[place] = quota, value
        n_ranked += 1
    copy_set(free, items)
    for place in range(n_ranked):
        needed = urgency[place] > 0
        if not prefer(items, incidence.masks[order[place]], needed) and needed and place == 0:
            return -1
    if not prefer(items, incidence.no_enemies, True) and careful:
        return _fewest_enemies(incidence, items, free)
    prefer(items, stack.preferred, True)
    return first_item(items)


@routine
def drop_no_better(
    incidence: Incidence,
    item: int,
    state: np.ndarray,
    free: np.ndarray,
    with_enemies: bool,
    stack: Stack,
) -> None:
    """Drop from `free` an `item` that is in no plan, and all that it could stand in for."""
    free[item >> 6] &= ~bit(item)
    if with_enemies:
        for place in range(incidence.enemy_starts[item], incidence.enemy_starts[item + 1]):
            if free[incidence.enemies[place] >> 6] & bit(incidence.enemies[place]):
                return
    worse = stack.sets[0]
    copy_set(free, worse)
    for quota in range(1, state.shape[1]):
        inside = incidence.member[item, quota] > 0
        if (state[ROOM, quota] < state[ROOM, 0]) if inside else (state[NEED, quota] > 0):
            keep(worse, incidence.masks[quota], inside)
    keep(free, worse, False)


@inline
def _place(state: np.ndarray, free: np.ndarray, stack: Stack, depth: int) -> None:
    copy_set(free, stack.free[depth])
    for quota in range(state.shape[1]):
        stack.states[depth, NEED, quota] = state[NEED, quota]
        stack.states[depth, ROOM, quota] = state[ROOM, quota]


@inline
def is_met(state: np.ndarray, first: int) -> bool:
    """Return whether the quotas from `first` on need nothing more."""
    owed = 0
    for quota in range(first, state.shape[1]):
        owed += state[NEED, quota]
    return owed == 0


@routine
def tally(incidence: Incidence, size: int, stack: Stack) -> None:
    """Count by quota, into ``stack.counts[0]``, the plan of the first `size` picks."""
    counts = stack.counts[0]
    for quota in range(len(counts)):
        counts[quota] = 0
    for item in stack.picks[:size]:
        row = incidence.member[item]
        for quota in range(len(counts)):
            counts[quota] += row[quota]


@set_kernel
def search(
    incidence: Incidence,
    state: np.ndarray,
    free: np.ndarray,
    item: int,
    with_enemies: bool,
    max_backtracks: int,
    stack: Stack,
) -> int:
    """Look depth first for a plan with `item`, or ANY_ITEM, and leave it tallied in `stack`.

    Returns its size, IMPOSSIBLE, or UNDECIDED after `max_backtracks` dead ends. Unless
    `with_enemies`, enemies may go together. The quotas of `item` must have room for it.
    """
    _place(state, free, stack, 0)
    depth, floor, greedy = 0, int(item >= 0), True  # most plans are found by plain greed
    while True:
        now, left = stack.states[depth], stack.free[depth]
        stack.steps[0] += 1
        if depth >= floor:
            if is_met(now, 0):
                tally(incidence, depth, stack)
                return depth
            if greedy and depth > floor:
                _drop_unfitting(incidence, now, left)
                hopeful = now[ROOM, 0] > 0
            else:
                hopeful = narrow(incidence, now, left, stack)
            item = (
                _choose(incidence, now, left, with_enemies and not greedy, stack) if hopeful else -1
            )
        if item >= 0:
            stack.picks[depth] = item
            depth += 1
            _place(now, left, stack, depth)
            take(incidence, item, stack.states[depth], stack.free[depth], with_enemies)
        elif depth == floor:
            return IMPOSSIBLE
        elif greedy:
            depth, greedy = floor, False
        elif max_backtracks == 0:
            return UNDECIDED
        else:
            depth, max_backtracks = depth - 1, max_backtracks - 1
            now, left = stack.states[depth], stack.free[depth]
            drop_no_better(incidence, stack.picks[depth], now, left, with_enemies, stack)
