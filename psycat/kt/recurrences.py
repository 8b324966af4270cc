"""The two recurrences of the deep models, each in two forms.

On the CPU a Numba kernel runs the recurrence and its gradient, without padding. On any other
device the plain formulation runs in torch. The tests hold the two equal.
"""

import functools
from typing import Any

import numpy as np

from .._learning.serial import product_rows
from .._learning.training import padded_rows, torch
from .._util.threads import thread_map
from .dkvmn_kernels import memory_backward, memory_forward
from .lstm_kernels import lstm_backward, lstm_forward

Tensor = torch.Tensor
_ROWS_PER_SHARE = 1000
_MOST_SHARES = 8


def uses_kernels(tensor: Tensor) -> bool:
    """Return whether the recurrences on `tensor` run in Numba."""
    return tensor.device.type == "cpu" and tensor.dtype == torch.float32


def rows_of(table: Tensor, rows: np.ndarray) -> Tensor:
    """Return ``table[rows]``, with a gradient that is quick and the same on every run."""
    return table.index_select(0, torch.as_tensor(rows, device=table.device))


def run_lstm(
    lstm: torch.nn.LSTM, inputs: Tensor, token: np.ndarray, starts: np.ndarray, state: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the hidden state before each row, and each sequence's final state.

    Row ``t`` feeds ``inputs[token[t]]``, or nothing if its token is negative. A state is the
    hidden vector and the cell, side by side; no gradient passes through it.
    """
    fed = np.concatenate([[0], np.cumsum(token >= 0)])
    lengths = np.diff(fed[starts])
    order = np.argsort(-lengths, kind="stable")
    rank = np.argsort(order)
    sizes = np.cumsum(np.bincount(lengths)[::-1])[::-1]  # sequences with at least so many steps
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    sequence = np.repeat(np.arange(len(lengths)), np.diff(starts))
    step = fed[:-1] - fed[starts[sequence]]
    tokens = np.empty(fed[-1], np.intp)
    tokens[(offsets[step + 1] + rank[sequence])[token >= 0] - len(lengths)] = token[token >= 0]

    hidden, cell = rows_of(state.detach(), order).chunk(2, dim=1)
    last = offsets[lengths] + rank
    if len(tokens) and uses_kernels(inputs):
        bias = lstm.get_parameter("bias_ih_l0") + lstm.get_parameter("bias_hh_l0")
        table = torch.nn.functional.linear(inputs, lstm.get_parameter("weight_ih_l0"), bias)
        hidden, cells = _LSTM.apply(table, lstm.weight_hh_l0, tokens, offsets, hidden, cell)
        cell = rows_of(cells, last[order])
    elif len(tokens):
        moving = int(sizes[1])
        packed = torch.nn.utils.rnn.PackedSequence(
            rows_of(inputs, tokens), torch.as_tensor(sizes[1:].copy())
        )
        first = (hidden[None, :moving].contiguous(), cell[None, :moving].contiguous())
        output, (_, cells) = lstm(packed, first)
        hidden, cell = torch.cat([hidden, output.data]), torch.cat([cells[0], cell[moving:]])
    final = torch.cat([rows_of(hidden.detach(), last), rows_of(cell.detach(), rank)], dim=1)
    return rows_of(hidden, offsets[step] + rank[sequence]), final


def run_memory(
    weights: Tensor,
    erase: Tensor,
    add: Tensor,
    memories: Tensor,
    kind: np.ndarray,
    token: np.ndarray,
    starts: np.ndarray,
    n_jobs: int,
) -> tuple[Tensor, Tensor]:
    """Return each row's read, and the final memories: see :mod:`psycat.kt.dkvmn_kernels`."""
    if uses_kernels(weights):
        return _Memory.apply(weights, erase, add, memories, kind, token, starts, n_jobs)
    rows, real = padded_rows(starts[:-1], np.diff(starts))
    writes = torch.as_tensor(real & (token[rows] >= 0), device=weights.device)
    written = np.maximum(token, 0)
    w, e, a = (
        rows_of(table, index[rows].ravel()).unflatten(0, rows.shape).unbind(1)
        for table, index in ((weights, kind), (erase, written), (add, written))
    )
    reads = []
    for t in range(rows.shape[1]):
        reads.append((w[t][:, :, None] * memories).sum(1))
        strength = (w[t] * writes[:, t, None])[:, :, None]
        memories = memories * (1 - strength * e[t][:, None]) + strength * a[t][:, None]
    return rows_of(torch.stack(reads, 1).flatten(0, 1), np.flatnonzero(real)), memories.detach()


class _LSTM(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *given: Any) -> tuple[Tensor, Tensor]:
        table, weights, tokens, offsets, *initial = given
        hidden, cell = (weights.new_empty(offsets[-1], weights.shape[1]) for _ in range(2))
        hidden[: offsets[1]], cell[: offsets[1]] = initial
        gates = weights.new_empty(len(tokens), len(weights))
        block, states = product_rows(weights.numel()), _arrays(hidden, cell, gates)
        lstm_forward(_array(table), tokens, _array(weights.T), offsets, block, *states)
        ctx.save_for_backward(weights, hidden, cell, gates)
        ctx.layout = tokens, offsets, table.shape
        ctx.mark_non_differentiable(cell)
        ctx.set_materialize_grads(False)
        return hidden, cell

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Tensor | None, ...]:
        weights, hidden, cell, gates = ctx.saved_tensors
        tokens, offsets, shape = ctx.layout
        d_gates, d_table = torch.empty_like(gates), gates.new_zeros(shape)
        before = np.arange(offsets[1], offsets[-1])
        before -= np.repeat(np.diff(offsets)[:-1], np.diff(offsets)[1:])
        arrays = _arrays(cell, gates, gradients[0], d_gates, d_table)
        lstm_backward(tokens, _array(weights), offsets, product_rows(weights.numel()), *arrays)
        d_weights = np.dot(_array(d_gates).T, _array(rows_of(hidden, before)))
        return d_table, torch.from_numpy(d_weights), None, None, None, None


class _Memory(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *given: Any) -> tuple[Tensor, Tensor]:
        *tables, initial, kind, token, starts, n_jobs = given
        final = initial.clone(memory_format=torch.contiguous_format)
        reads = initial.new_zeros(len(kind), initial.shape[2])

        def run(share: slice) -> None:
            bounds = starts[share.start : share.stop + 1]
            memory_forward(bounds, kind, token, *_arrays(*tables, final[share], reads))

        list(thread_map(run, _shares(starts), n_jobs))
        ctx.save_for_backward(*tables, initial)
        ctx.layout = kind, token, starts, n_jobs
        ctx.mark_non_differentiable(final)
        return reads, final

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Tensor | None, ...]:
        *tables, initial = ctx.saved_tensors
        kind, token, starts, n_jobs = ctx.layout
        d_reads, d_initial = gradients[0].contiguous(), initial.new_zeros(initial.shape)

        def run(share: slice) -> list[Tensor]:
            sums = [table.new_zeros(table.shape) for table in tables]
            arrays = _arrays(*tables, initial[share], d_reads, *sums, d_initial[share])
            memory_backward(starts[share.start : share.stop + 1], kind, token, *arrays)
            return sums

        parts = thread_map(run, _shares(starts), n_jobs)
        totals = [functools.reduce(torch.add, sums) for sums in zip(*parts, strict=True)]
        return *totals, d_initial, None, None, None, None


def _shares(starts: np.ndarray) -> list[slice]:
    """Divide the sequences into tasks of about as many rows, whatever the number of threads."""
    count = min(_MOST_SHARES, starts[-1] // _ROWS_PER_SHARE + 1)
    cuts = [0, *np.searchsorted(starts, np.arange(1, count) * starts[-1] / count), len(starts) - 1]
    return [slice(cuts[k], cuts[k + 1]) for k in range(count)]


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [_array(tensor) for tensor in tensors]
