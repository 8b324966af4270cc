"""The value memory of DKVMN, forward and backward, one sequence at a time.

Row ``t`` reads ``r = sum_i w_i M_i`` with ``w = weights[kind[t]]``, and then writes
``M_i += w_i (a - e M_i)`` with ``e = erase[token[t]]`` and ``a = add[token[t]]``. A negative token
writes nothing. Sequence ``b`` is the rows from ``starts[b]`` to ``starts[b + 1]``.

The forward pass keeps no history. The backward pass replays one sequence's memories into a
scratch array that stays in the cache, so the memory used does not grow with the batch.

`initial` is the memory before the first row. An array ``d_x`` is the loss's gradient in ``x``.
"""

import numpy as np

from .._compiled.jit import kernel

_ZERO = np.float32(0)


@kernel
def memory_forward(
    starts: np.ndarray,
    kind: np.ndarray,
    token: np.ndarray,
    weights: np.ndarray,
    erase: np.ndarray,
    add: np.ndarray,
    memories: np.ndarray,
    reads: np.ndarray,
) -> None:
    """Add each row's read to `reads`, and advance `memories` (sequence, slot, size) in place."""
    _, slots, size = memories.shape
    nothing = np.zeros(size, np.float32)
    for b in range(len(starts) - 1):
        for t in range(starts[b], starts[b + 1]):
            e = erase[token[t]] if token[t] >= 0 else nothing
            a = add[token[t]] if token[t] >= 0 else nothing
            read = reads[t]
            for i in range(slots):
                w, slot = weights[kind[t], i], memories[b, i]
                for j in range(size):
                    value = slot[j]
                    read[j] += w * value
                    slot[j] = value + w * (a[j] - e[j] * value)


@kernel
def memory_backward(
    starts: np.ndarray,
    kind: np.ndarray,
    token: np.ndarray,
    weights: np.ndarray,
    erase: np.ndarray,
    add: np.ndarray,
    initial: np.ndarray,
    d_reads: np.ndarray,
    d_weights: np.ndarray,
    d_erase: np.ndarray,
    d_add: np.ndarray,
    d_initial: np.ndarray,
) -> None:
    """Add the gradients to the last four arrays, which start at zero. Every row must write."""
    _, slots, size = initial.shape
    longest = 0
    for b in range(len(starts) - 1):
        longest = max(longest, starts[b + 1] - starts[b])
    past = np.empty((longest + 1, slots, size), np.float32)
    for b in range(len(starts) - 1):
        start, end = starts[b], starts[b + 1]
        for i in range(slots):
            for j in range(size):
                past[0, i, j] = initial[b, i, j]
        for t in range(start, end - 1):
            e, a = erase[token[t]], add[token[t]]
            for i in range(slots):
                w, old, new = weights[kind[t], i], past[t - start, i], past[t - start + 1, i]
                for j in range(size):
                    new[j] = old[j] + w * (a[j] - e[j] * old[j])
        for t in range(end - 1, start - 1, -1):
            e, a, d_read = erase[token[t]], add[token[t]], d_reads[t]
            de, da = d_erase[token[t]], d_add[token[t]]
            for i in range(slots):
                w, old, d_slot = weights[kind[t], i], past[t - start, i], d_initial[b, i]
                dw = _ZERO
                for j in range(size):
                    value, later = old[j], d_slot[j]
                    through = d_read[j] - later * e[j]
                    dw += value * through + later * a[j]
                    da[j] += w * later
                    de[j] -= w * later * value
                    d_slot[j] = later + w * through
                d_weights[kind[t], i] += dw
