"""An LSTM over sequences of unequal length, forward and backward, with no padding.

The layout is that of torch's packed sequences. The sequences are sorted longest first, and the
state of sequence ``b`` after ``k`` steps is row ``offsets[k] + b``. The initial states are rows
``0`` to ``offsets[1]``; arrays with one row for each step (`tokens`, `gates`) leave those out.
The gates are in torch's order: input, forget, cell, output.
"""

import math

import numpy as np

from .._compiled.jit import jit, kernel

_ONE, _HALF, _LIMIT = np.float32(1), np.float32(0.5), np.float32(8)

# The Padé approximant of order 14 to tanh. Unlike math.tanh it vectorises, and within the limit it
# errs by under 1e-6.
_TERMS = [math.comb(14, k) * 2**k / math.perm(28, k) for k in range(15)]
_N0, _N1, _N2, _N3, _N4, _N5, _N6 = np.array(_TERMS[1::2], np.float32)
_D0, _D1, _D2, _D3, _D4, _D5, _D6, _D7 = np.array(_TERMS[::2], np.float32)


@jit(forceinline=True)
def _tanh(x: np.float32) -> np.float32:
    x = _LIMIT if x > _LIMIT else x
    x = -_LIMIT if x < -_LIMIT else x
    s = x * x
    odd = _N0 + s * (_N1 + s * (_N2 + s * (_N3 + s * (_N4 + s * (_N5 + s * _N6)))))
    even = _D0 + s * (_D1 + s * (_D2 + s * (_D3 + s * (_D4 + s * (_D5 + s * (_D6 + s * _D7))))))
    return x * odd / even


@jit(inline="always")
def _quarters(gate: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    size = len(gate) // 4
    return gate[:size], gate[size : 2 * size], gate[2 * size : 3 * size], gate[3 * size :]


@kernel
def _multiply(left: np.ndarray, right: np.ndarray, out: np.ndarray, block: int) -> None:
    for start in range(0, len(left), block):
        np.dot(left[start : start + block], right, out[start : start + block])


@kernel
def lstm_forward(
    table: np.ndarray,
    tokens: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    block: int,
    hidden: np.ndarray,
    cell: np.ndarray,
    gates: np.ndarray,
) -> None:
    """Fill `hidden` and `cell` below their initial rows, and `gates`.

    ``table[token]`` is an input's whole contribution to the gates, and `weights` (size, 4 size)
    is the hidden state's. Products take `block` rows at a time.
    """
    size, first = hidden.shape[1], offsets[1]
    scale = np.full(4 * size, _HALF)  # sigmoid(x) = tanh(x / 2) / 2 + 1 / 2
    scale[2 * size : 3 * size] = _ONE
    for step in range(1, len(offsets) - 1):
        old, new, count = offsets[step - 1], offsets[step], offsets[step + 1] - offsets[step]
        _multiply(
            hidden[old : old + count], weights, gates[new - first : new - first + count], block
        )
        for b in range(count):
            gate, given = gates[new - first + b], table[tokens[new - first + b]]
            for j in range(4 * size):
                gate[j] = scale[j] * _tanh(scale[j] * (gate[j] + given[j])) + (_ONE - scale[j])
            i, f, g, o = _quarters(gate)
            before, c, h = cell[old + b], cell[new + b], hidden[new + b]
            for j in range(size):
                c[j] = f[j] * before[j] + i[j] * g[j]
                h[j] = o[j] * _tanh(c[j])


@kernel
def lstm_backward(
    tokens: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    block: int,
    cell: np.ndarray,
    gates: np.ndarray,
    d_hidden: np.ndarray,
    d_gates: np.ndarray,
    d_table: np.ndarray,
) -> None:
    """Fill `d_gates`, the gradient before the activations, and add it up by token in `d_table`.

    Here `weights` is (4 size, size).
    """
    size, first = cell.shape[1], offsets[1]
    d_later, d_cell = np.zeros((first, size), np.float32), np.zeros((first, size), np.float32)
    for step in range(len(offsets) - 2, 0, -1):
        old, new, count = offsets[step - 1], offsets[step], offsets[step + 1] - offsets[step]
        for b in range(count):
            d_gate = d_gates[new - first + b]
            i, f, g, o = _quarters(gates[new - first + b])
            di, df, dg, do = _quarters(d_gate)
            before, c = cell[old + b], cell[new + b]
            direct, later, dc = d_hidden[new + b], d_later[b], d_cell[b]
            for j in range(size):
                dh, squashed = direct[j] + later[j], _tanh(c[j])
                do[j] = dh * squashed * o[j] * (_ONE - o[j])
                dc[j] += dh * o[j] * (_ONE - squashed * squashed)
            for j in range(size):
                di[j] = dc[j] * g[j] * i[j] * (_ONE - i[j])
                dg[j] = dc[j] * i[j] * (_ONE - g[j] * g[j])
            for j in range(size):
                df[j] = dc[j] * before[j] * f[j] * (_ONE - f[j])
                dc[j] *= f[j]
            total = d_table[tokens[new - first + b]]
            for j in range(4 * size):
                total[j] += d_gate[j]
        _multiply(d_gates[new - first : new - first + count], weights, d_later[:count], block)
