"""Picking one available item for each examinee, from the values of an index.

A pick is an item's position as a float, or -1 where no item is available.

`values` and `available` are tiles x items x width. `keys` has each examinee's random key and
`stream` numbers the draw, so that the two decide every random number. `work` is a spare tile.
"""

import math
from typing import NamedTuple

import numpy as np

from .._compiled.elementary import scramble, uniform
from .._compiled.jit import filler, kernel
from .._compiled.lanes import (
    LANES,
    Value,
    fma,
    inline,
    lane_kernel,
    load,
    maximum,
    minimum,
    store,
    where,
)
from ..scoring.posterior_kernels import TIE


class Quota(NamedTuple):
    """How often each item has been given, and how often it may be."""

    uses: np.ndarray
    limit: float


@filler
def derive_keys(seed: np.ndarray, numbers: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with the key of each examinee's draws, from ``seed[0]`` and their number."""
    for examinee in range(len(numbers)):
        out[examinee] = scramble(seed[0], numbers[examinee])


@lane_kernel
def draw(keys: np.ndarray, stream: int, out: np.ndarray) -> None:
    """Fill `out` with uniform numbers, which differ by examinee, row and `stream`."""
    for tile in range(len(out)):
        key = scramble(load(keys, tile, 0), stream)
        for row in range(out.shape[1]):
            store(out, tile, row, uniform(key, row))


@lane_kernel
def admit(
    keys: np.ndarray, stream: int, rates: np.ndarray, available: np.ndarray, out: np.ndarray
) -> None:
    """Mark in `out` the available items that pass a lottery, each at its own of the `rates`."""
    for tile in range(len(out)):
        key = scramble(load(keys, tile, 0), stream)
        for item in range(out.shape[1]):
            store(out, tile, item, load(available, tile, item) & (uniform(key, item) < rates[item]))


@kernel
def pack_columns(values: np.ndarray, bound: float, out: np.ndarray) -> bool:
    """Copy `values`, items x examinees, into `out`, tiles x items x LANES.

    Returns whether all are numbers no larger in size than `bound`.
    """
    n_items, n_whole, faults = len(values), values.shape[1] // LANES, 0
    for item in range(n_items):
        for tile in range(n_whole):
            for lane in range(LANES):
                value = out[tile, item, lane] = values[item, np.uint64(tile * LANES + lane)]
                faults += not abs(value) <= bound
        for lane in range(LANES if n_whole < len(out) else 0):
            examinee = min(n_whole * LANES + lane, values.shape[1] - 1)
            value = out[n_whole, item, lane] = values[item, examinee]
            faults += not abs(value) <= bound
    return faults == 0


@lane_kernel
def best(values: np.ndarray, available: np.ndarray, picks: np.ndarray) -> None:
    """Pick the first available item that is tied for the largest value."""
    for tile in range(len(picks)):
        top = -math.inf
        for item in range(values.shape[1]):
            value = where(load(available, tile, item), load(values, tile, item), -math.inf)
            top = maximum(value, top)
        bar, pick = top - TIE * abs(top), -1.0
        for item in range(values.shape[1] - 1, -1, -1):
            reaches = load(available, tile, item) & (load(values, tile, item) >= bar)
            pick = where(reaches, item, pick)
        store(picks, tile, 0, pick)


@lane_kernel
def keep_best(values: np.ndarray, available: np.ndarray, tops: np.ndarray, out: np.ndarray) -> None:
    """Mark in `out` the n best available items, n being the rows of the spare tile `tops`."""
    n = tops.shape[1]
    for tile in range(len(out)):
        for place in range(n):
            store(tops, 0, place, -math.inf)
        for item in range(values.shape[1]):
            value = where(load(available, tile, item), load(values, tile, item), -math.inf)
            for place in range(n):
                held = load(tops, 0, place)
                store(tops, 0, place, maximum(value, held))
                value = minimum(value, held)
        last = maximum(load(tops, 0, n - 1), -1e308)
        low, high, room = last - TIE * abs(last), last + TIE * abs(last), float(n)
        for place in range(n):
            room -= where(load(tops, 0, place) > high, 1.0, 0.0)
        for item in range(values.shape[1]):  # those tied for the last places enter in bank order
            value = where(load(available, tile, item), load(values, tile, item), -math.inf)
            tied = (value >= low) & (value <= high) & (room > 0.0)
            room -= where(tied, 1.0, 0.0)
            store(out, tile, item, tied | (value > high))


@lane_kernel
def any_of(available: np.ndarray, chance: np.ndarray, picks: np.ndarray) -> None:
    """Pick one of the available items at random, by the uniform number `chance`."""
    for tile in range(len(picks)):
        count, pick = 0.0, -1.0
        for item in range(available.shape[1]):
            count += where(load(available, tile, item), 1.0, 0.0)
        ahead = count * load(chance, tile, 0)
        for item in range(available.shape[1]):
            pick = where(load(available, tile, item) & (ahead >= 0.0), item, pick)
            ahead -= where(load(available, tile, item), 1.0, 0.0)
        store(picks, tile, 0, pick)


@inline
def _span(
    values: np.ndarray, available: np.ndarray, tile: int, quota: Quota
) -> tuple[Value, Value]:
    low, high = math.inf, -math.inf
    for item in range(values.shape[1]):
        if quota.uses[item] < quota.limit:
            free, value = load(available, tile, item), load(values, tile, item)
            low = minimum(where(free, value, math.inf), low)
            high = maximum(where(free, value, -math.inf), high)
    return low, high


@inline
def _commit(picks: np.ndarray, first: int, last: int, quota: Quota, seen: np.ndarray) -> int:
    """Count the picks from `first` on, and return the examinee at which they must be made again.

    A tile's picks are made together but must be as if made in turn. They hold until an item
    reaches its limit, or one is picked whose value was worked out at another count, `seen`.
    """
    for examinee in range(first, last):
        item = int(picks[examinee])
        if item >= 0:
            if len(seen) and seen[item] != quota.uses[item]:
                return examinee
            quota.uses[item] += 1
            if quota.uses[item] >= quota.limit:
                return examinee + 1
    return last


@lane_kernel
def progressive(
    values: np.ndarray,
    available: np.ndarray,
    keys: np.ndarray,
    stream: int,
    noise_weight: float,
    value_weight: float,
    quota: Quota,
    lead: np.ndarray,
    seen: np.ndarray,
    work: np.ndarray,
    trial: np.ndarray,
    tried: np.ndarray,
    out: np.ndarray,
) -> None:
    """Pick by a blend of the index and noise, times the share of the item's quota that is left.

    `lead` is added to the uses in that share, and `seen` is room for a copy of them, or empty if
    they do not matter. `out` has one pick an examinee. `trial` is a spare one-row tile and `tried`
    its flat view.

    The blend is `value_weight` times the index above its least, plus `noise_weight` times a uniform
    share of its range.
    """
    width, n_items = len(tried), values.shape[1]
    for tile in range(len(values)):
        key, start = scramble(load(keys, tile, 0), stream), tile * width
        done, n_lanes, stale = 0, min(width, len(out) - start), True
        while done < n_lanes:
            if stale:
                low, high = _span(values, available, tile, quota)
                noise = noise_weight * (high - low)
                for item in range(n_items):
                    value = value_weight * (load(values, tile, item) - low)
                    value = fma(noise, uniform(key, item), value)
                    store(work, 0, item, where(load(available, tile, item), value, -math.inf))
            top, pick, per_use = -1.0, -1.0, 1.0 / quota.limit
            for item in range(n_items):
                if len(seen):
                    seen[item] = quota.uses[item]
                if quota.uses[item] < quota.limit:
                    value = load(work, 0, item) * max(
                        1.0 - (quota.uses[item] + lead[item]) * per_use, 1e-9
                    )
                    pick = where(value * (1 - TIE) > top, item, pick)
                    top = maximum(value, top)
            store(trial, 0, 0, pick)
            reached = _commit(tried, done, n_lanes, quota, seen)
            for lane in range(done, reached):
                out[start + lane] = tried[lane]
            last = int(tried[reached - 1])
            done, stale = reached, last >= 0 and quota.uses[last] >= quota.limit


@lane_kernel
def threshold(
    values: np.ndarray,
    available: np.ndarray,
    chance: np.ndarray,
    share: float,
    quota: Quota,
    unseen: np.ndarray,
    trial: np.ndarray,
    tried: np.ndarray,
    out: np.ndarray,
) -> None:
    """Pick at random among the items under quota within `share` of the index's range of the best.

    The last three arguments are as in :func:`progressive`, and `unseen` is empty.

    `chance` is each examinee's uniform number.
    """
    width, n_items = len(tried), values.shape[1]
    for tile in range(len(values)):
        start = tile * width
        done, n_lanes = 0, min(width, len(out) - start)
        while done < n_lanes:
            low, high = _span(values, available, tile, quota)
            bar, count, pick = high - share * (high - low) - TIE * abs(high), 0.0, -1.0
            for item in range(n_items):
                if quota.uses[item] < quota.limit:
                    near = load(available, tile, item) & (load(values, tile, item) >= bar)
                    count += where(near, 1.0, 0.0)
            ahead = count * load(chance, tile, 0)
            for item in range(n_items):
                if quota.uses[item] < quota.limit:
                    near = load(available, tile, item) & (load(values, tile, item) >= bar)
                    pick = where(near & (ahead >= 0.0), item, pick)
                    ahead -= where(near, 1.0, 0.0)
            store(trial, 0, 0, pick)
            reached = _commit(tried, done, n_lanes, quota, unseen)
            for lane in range(done, reached):
                out[start + lane] = tried[lane]
            done = reached


@lane_kernel
def nearest_half(
    masses: np.ndarray,
    subset_of: np.ndarray,
    stratum: np.ndarray,
    available: np.ndarray,
    out: np.ndarray,
) -> None:
    """Mark in `out` the available items of the first `stratum` whose mass is nearest a half.

    `stratum` ranks the items; later strata count only when the earlier have nothing left.
    """
    for tile in range(len(out)):
        least = math.inf
        for item in range(out.shape[1]):
            distance = abs(load(masses, tile, subset_of[item]) - 0.5) + stratum[item]
            least = minimum(where(load(available, tile, item), distance, math.inf), least)
        for item in range(out.shape[1]):
            distance = abs(load(masses, tile, subset_of[item]) - 0.5) + stratum[item]
            store(out, tile, item, load(available, tile, item) & (distance <= least + TIE))


@lane_kernel
def close_items(items: np.ndarray, n_columns: int, available: np.ndarray) -> None:
    """Make the first `n_columns` of each row of `items` unavailable in tiles x items x width."""
    width = np.uint64(available.shape[2])
    for examinee in range(len(items)):
        tile, lane = np.uint64(examinee) // width, np.uint64(examinee) % width
        for column in range(n_columns):
            available[tile, items[examinee, column], lane] = False


@lane_kernel
def record_answers(
    items: np.ndarray,
    rows: np.ndarray,
    responses: np.ndarray,
    step: int,
    given: np.ndarray,
    answers: np.ndarray,
    latest: np.ndarray,
    available: np.ndarray,
) -> None:
    """Note each examinee's item, one column, with its answer from their row of `responses`.

    The answer goes to column `step` of `answers` and to `latest`, and the item is closed.
    """
    for examinee in range(len(items)):
        item = given[examinee, step] = items[examinee, 0]
        answers[examinee, step] = latest[examinee, 0] = responses[rows[examinee], item]
    close_items(items, items.shape[1], available)
