"""The parts of the shadow-test and maximum-priority indices."""

import numpy as np

from ..._compiled.lanes import lane_kernel, load, maximum, store, where


@lane_kernel
def scale(values: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` with `values` over their largest magnitude, which keeps their order and ties."""
    for tile in range(len(out)):
        top = 1e-300
        for item in range(out.shape[1]):
            top = maximum(abs(load(values, tile, item)), top)
        factor = 1.0 / top
        for item in range(out.shape[1]):
            store(out, tile, item, load(values, tile, item) * factor)


@lane_kernel
def promote(values: np.ndarray, listed: np.ndarray, out: np.ndarray) -> None:
    """Put the `listed` items above the rest of `out`, which lie within ±1, in order of `values`."""
    for tile in range(len(out)):
        top = 1e-300
        for item in range(out.shape[1]):
            top = maximum(where(load(listed, tile, item), abs(load(values, tile, item)), 0.0), top)
        factor = 1.0 / top
        for item in range(out.shape[1]):
            lifted = 3.0 + load(values, tile, item) * factor
            store(out, tile, item, where(load(listed, tile, item), lifted, load(out, tile, item)))


@lane_kernel
def count_by_quota(
    given: np.ndarray, step: int, starts: np.ndarray, quotas: np.ndarray, out: np.ndarray
) -> None:
    """Add the first `step` items `given` to the counts `out`, tiles x quotas x width.

    The quotas of an item lie in `quotas` from its entry in `starts` to the next.
    """
    for examinee in range(len(given)):
        tile, lane = divmod(examinee, out.shape[2])
        for item in given[examinee, :step]:
            for quota in quotas[starts[item] : starts[item + 1]]:
                out[tile, quota, lane] += 1.0


@lane_kernel
def prioritise(
    counts: np.ndarray,
    bounds: np.ndarray,
    left: int,
    starts: np.ndarray,
    quotas: np.ndarray,
    values: np.ndarray,
) -> None:
    """Multiply `values` by each item's priority, with `left` items to go; `counts` is used up.

    `bounds` has rows of the minimum and one over the maximum.
    """
    for tile in range(len(values)):
        in_none = 1.0
        for quota in range(len(bounds)):
            count = load(counts, tile, quota)
            need = maximum(bounds[quota, 0] - count, 0.0)
            outside = (maximum(left - need, 0.0) + 1.0) / (left + 1.0)
            store(counts, tile, quota, maximum(1.0 - count * bounds[quota, 1], 0.0) / outside)
            in_none *= outside
        in_none = maximum(in_none, 1e-200)  # common to all items, so its size is of no account
        for item in range(values.shape[1]):
            value = load(values, tile, item) * in_none
            for place in range(starts[item], starts[item + 1]):
                value *= load(counts, tile, quotas[place])
            store(values, tile, item, value)
