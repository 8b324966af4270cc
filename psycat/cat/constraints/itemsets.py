"""Sets of items, as rows of 64-bit words."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import lower_builtin, type_callable

from ..._compiled.jit import helper, jit
from ..._compiled.lanes import inline
from ..._compiled.pipeline import ShortLoopPipeline

NOTHING, ONE = np.uint64(0), np.uint64(1)

# A set has few words. A routine is too long to copy into each of its callers.
set_kernel = jit(fastmath=False, _nrt=False, pipeline_class=ShortLoopPipeline)
routine = helper(fastmath=False, forceinline=False)


def count_bits(word: Any) -> int:
    """Return the number of items in one word."""
    return int(word).bit_count()


type_callable(count_bits)(lambda context: lambda word: types.int64(types.uint64))
lower_builtin(count_bits, types.uint64)(lambda _, builder, __, values: builder.ctpop(*values))


@inline
def lowest_bit(word: Any) -> int:
    """Return the place of the first item in a word that has one."""
    return count_bits(~word & (word - ONE))


@inline
def bit(item: int) -> Any:
    """Return the bit of `item` within its word, ``item >> 6``."""
    return ONE << np.uint64(item & 63)


@inline
def first_item(items: np.ndarray) -> int:
    """Return the first of `items`, or -1."""
    for word in range(len(items)):
        if items[word]:
            return 64 * word + lowest_bit(items[word])
    return -1


@inline
def copy_set(source: np.ndarray, target: np.ndarray) -> None:
    """Make `target` the same set as `source`."""
    for word in range(len(target)):
        target[word] = source[word]


@inline
def keep(items: np.ndarray, others: np.ndarray, inside: bool) -> None:
    """Keep the `items` that are `inside` the `others`, or else those outside."""
    flip = NOTHING if inside else ~NOTHING
    for word in range(len(items)):
        items[word] &= others[word] ^ flip


@inline
def count_common(items: np.ndarray, others: np.ndarray) -> int:
    """Return the number of items in both sets."""
    count = 0
    for word in range(len(items)):
        count += count_bits(items[word] & others[word])
    return count


@inline
def prefer(items: np.ndarray, others: np.ndarray, inside: bool) -> bool:
    """Do as :func:`keep` unless that would leave nothing; return whether it was done."""
    flip, left = NOTHING if inside else ~NOTHING, NOTHING
    for word in range(len(items)):
        left |= items[word] & (others[word] ^ flip)
    if left:
        keep(items, others, inside)
    return left != NOTHING


@inline
def list_items(items: np.ndarray, out: np.ndarray) -> int:
    """Write the positions of `items` to `out`, and return their number."""
    size = 0
    for word in range(len(items)):
        bits = items[word]
        while bits:
            out[size] = 64 * word + lowest_bit(bits)
            bits, size = bits & (bits - ONE), size + 1
    return size
