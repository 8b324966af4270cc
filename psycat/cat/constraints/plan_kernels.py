"""Making the most of a plan; the terms and arguments are those of `completion_kernels`."""

import numpy as np

from .completion_kernels import NEED, ROOM, UNDECIDED, Incidence, Stack, tally
from .itemsets import NOTHING, bit, copy_set, keep, list_items, routine

KINDS, _KIND_BITS = 64, 6
_DECISIVE = 1 << 20


@routine
def shorten(
    incidence: Incidence, state: np.ndarray, free: np.ndarray, earlier: np.ndarray, stack: Stack
) -> int:
    """Tally as a plan the free items of an `earlier` one, or all but one; return as a search."""
    picks, counts, kept = stack.picks, stack.counts[0], stack.sets[0]
    copy_set(earlier, kept)
    keep(kept, free, True)
    size = list_items(kept, picks)
    tally(incidence, size, stack)
    costs, n_over = stack.counts[1], 0
    for quota in range(len(counts)):
        spare, over = counts[quota] - state[NEED, quota], counts[quota] - state[ROOM, quota]
        if spare < 0 or over > 1:
            return UNDECIDED
        # The item to go must be in each overfull quota, and is best in those with most to spare.
        costs[quota] = -_DECISIVE if over > 0 else _DECISIVE if spare == 0 else max(3 - spare, 0)
        n_over += over > 0
    if n_over == 0:
        return size
    least, going = _DECISIVE * (1 - n_over), -1
    for place in range(size):
        cost, row = 0, incidence.member[picks[place]]
        for quota in range(len(counts)):
            cost += costs[quota] * row[quota]
        if cost < least:
            least, going = cost, place
    if going < 0:
        return UNDECIDED
    for quota in range(len(counts)):
        counts[quota] -= incidence.member[picks[going], quota]
    picks[going] = picks[size - 1]
    return size - 1


@routine
def certify(
    incidence: Incidence, state: np.ndarray, size: int, stack: Stack, out: np.ndarray
) -> None:
    """Fill `out` with the tallied plan's items, and those that could join it or replace one."""
    counts, tight, n_tight = stack.counts[0], stack.counts[1], 0
    for quota in range(1, len(counts)):
        tight[n_tight] = quota
        n_tight += (0 < state[NEED, quota] == counts[quota]) | (counts[quota] == state[ROOM, quota])
    once, twice = stack.sets[KINDS], stack.sets[KINDS + 1]  # enemies of one of the plan, and of two
    for word in range(len(out)):
        out[word] = once[word] = twice[word] = NOTHING
    for item in stack.picks[:size]:
        out[item >> 6] |= bit(item)
        for enemy in incidence.enemies[
            incidence.enemy_starts[item] : incidence.enemy_starts[item + 1]
        ]:
            twice[enemy >> 6] |= once[enemy >> 6] & bit(enemy)
            once[enemy >> 6] |= bit(enemy)

    seen = NOTHING  # items of a kind, in the same tight quotas, leave the same gap
    for place in range(size + (size < state[ROOM, 0])):  # at the last, one joins and none leaves
        item, leaves, kind = stack.picks[place] if place < size else 0, int(place < size), 0
        row = incidence.member[item]
        for quota in tight[:n_tight]:
            kind = (2 * kind + leaves * row[quota]) & (KINDS - 1)
        fitting = stack.sets[kind]
        if n_tight > _KIND_BITS or not seen & bit(kind):
            seen |= bit(kind)
            copy_set(incidence.masks[0], fitting)
            for quota in tight[:n_tight]:
                rest = counts[quota] - leaves * row[quota]
                if rest < state[NEED, quota] or rest >= state[ROOM, quota]:
                    keep(fitting, incidence.masks[quota], rest < state[NEED, quota])
            for word in range(len(out)):
                out[word] |= fitting[word] & ~once[word]
        if leaves:
            for enemy in incidence.enemies[
                incidence.enemy_starts[item] : incidence.enemy_starts[item + 1]
            ]:
                out[enemy >> 6] |= fitting[enemy >> 6] & ~twice[enemy >> 6] & bit(enemy)
