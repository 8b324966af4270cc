"""Finding what response rows share, so that the E-step does each sum once."""

import numpy as np

from .._compiled.jit import filler, jit, kernel

_PRICE = 3.0  # of a shared node, in terms
# Two columns are joined through a table with a cell for each pair of their codes.
_LARGEST_PAIR_TABLE = 1 << 18


@filler
def sum_by_item(answers: np.ndarray, values: np.ndarray, least: int, sums: np.ndarray) -> None:
    """Add to each item's sum the `values` of the rows with an answer of `least` or more."""
    for row in range(answers.shape[0]):
        value = values[row]
        for item in range(answers.shape[1]):
            sums[item] += value if answers[row, item] >= least else 0.0


@jit(_nrt=False)  # a filler whose sums may be reordered, and so run in vectors
def sum_by_row(answers: np.ndarray, values: np.ndarray, least: int, sums: np.ndarray) -> None:
    """Write for each row the sum of `values` over the items with an answer of `least` or more."""
    for row in range(answers.shape[0]):
        total = 0.0
        for item in range(answers.shape[1]):
            total += values[item] if answers[row, item] >= least else 0.0
        sums[row] = total


@kernel
def sparse_sum_by_row(
    starts: np.ndarray, items: np.ndarray, scores: np.ndarray, values: np.ndarray, least: int
) -> np.ndarray:
    """Return for each row the sum of the items' `values` where it scores `least` or more.

    Row ``i`` has the `items` and `scores` from ``starts[i]``.
    """
    sums = np.empty(len(starts) - 1)
    for row in range(len(sums)):
        total = 0.0
        for answer in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total += values[np.uint32(items[answer])] * (scores[answer] >= least)
        sums[row] = total
    return sums


@kernel
def sparse_sum_by_item(
    starts: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
    n_items: int,
    values: np.ndarray,
    least: int,
) -> np.ndarray:
    """Return for each item the sum of the rows' `values` where they score `least` or more.

    The answers are listed as in :func:`sparse_sum_by_row`.
    """
    sums = np.zeros(n_items)
    for row in range(len(starts) - 1):
        for answer in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            sums[np.uint32(items[answer])] += values[row] * (scores[answer] >= least)
    return sums


def transposed_levels(answers: np.ndarray, n_levels: int) -> np.ndarray:
    """Return the `codes` of :func:`share_sums`; the last column stands for the prior."""
    codes = np.empty((answers.shape[1] + 1, len(answers)), np.uint16)
    _transpose_levels(answers, n_levels, codes)
    codes[-1] = 1
    return codes


@filler
def _transpose_levels(answers: np.ndarray, n_levels: int, codes: np.ndarray) -> None:
    n_rows, n_items = answers.shape
    for first in range(0, n_rows, 128):  # strips that stay in the cache
        last = min(first + 128, n_rows)
        for item in range(n_items):
            for row in range(np.uint64(first), np.uint64(last)):
                codes[item, row] = min(answers[row, item] + 1, n_levels)


def share_sums(
    codes: np.ndarray, n_levels: int, most_nodes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Write each row as a short sum of shared partial sums.

    Node 0 is nothing; then come the leaves, `n_levels` for each column; each later node is the
    sum of two earlier ones. Neighbouring columns are joined, level by level, for as long as the
    terms saved outnumber the new nodes three times.

    Parameters
    ----------
    codes : uint16, columns x rows
        A level from 1, or 0 for none. Overwritten. The last column has one level.
    n_levels, most_nodes
        `most_nodes` bounds the number of inner nodes.

    Returns
    -------
    starts, terms
        Row ``i`` is the sum of the nodes ``terms[starts[i]:starts[i + 1]]``.
    pairs : inner nodes x 2
        The two parts of each inner node.
    """
    n_columns, n_rows = codes.shape
    open_columns = np.arange(n_columns)
    offsets = open_columns * n_levels  # node = offset + code
    sizes = np.full(n_columns, n_levels + 1)
    pairs = np.empty((most_nodes + min(n_rows, _LARGEST_PAIR_TABLE), 2), np.uint32)
    joint = np.empty(n_rows, np.uint32)
    lookup = np.empty(_LARGEST_PAIR_TABLE, np.uint16)
    n_inner, n_terms = _join_columns(
        codes, n_levels, most_nodes, offsets, sizes, pairs, open_columns, joint, lookup
    )
    starts, terms = np.zeros(n_rows + 1, np.uint64), np.empty(n_terms + 1, np.uint32)
    _list_terms(codes, offsets, np.flatnonzero(sizes).astype(np.uint32), starts, terms)
    return starts, terms[:n_terms], pairs[:n_inner]


@filler
def _join_columns(
    codes: np.ndarray,
    n_levels: int,
    most_nodes: int,
    offsets: np.ndarray,
    sizes: np.ndarray,
    pairs: np.ndarray,
    open_columns: np.ndarray,
    joint: np.ndarray,
    lookup: np.ndarray,
) -> tuple[int, int]:
    """Fill `pairs`, and return their number and that of the terms left in `codes`.

    A column that is joined to another gets the size 0. The last three arrays are room to work in.
    """
    n_open, n_rows = codes.shape
    n_leaves, n_inner, n_terms = (n_open - 1) * n_levels + 2, 0, 0
    while n_open > 1:
        n_kept = 0
        for position in range(0, n_open - 1, 2):
            left, right = open_columns[position], open_columns[position + 1]
            width, n_cells = sizes[right], sizes[left] * sizes[right]
            if n_cells > _LARGEST_PAIR_TABLE:
                continue
            n_both = n_either = np.int64(0)
            for row in range(n_rows):
                joint[row] = codes[left, row] * width + codes[right, row]
                n_both += np.int64(min(codes[left, row], codes[right, row]) > 0)
                n_either += np.int64(joint[row] > 0)
            for cell in range(n_cells):
                lookup[cell] = 0
            for row in range(n_rows):
                lookup[joint[row]] = 1
            lookup[0] = n_new = 0
            for cell in range(n_cells):
                if lookup[cell]:
                    first, second = divmod(cell, width)
                    pairs[n_inner + n_new, 0] = offsets[left] + first if first else 0
                    pairs[n_inner + n_new, 1] = offsets[right] + second if second else 0
                    n_new += 1
                    lookup[cell] = min(n_new, 0xFFFF)
            pays = n_both >= _PRICE * n_new and 5 * n_both >= n_either
            if pays and n_new < 0xFFFF and n_inner + n_new <= most_nodes:
                for row in range(n_rows):
                    codes[left, row] = lookup[joint[row]]
                offsets[left], sizes[left], sizes[right] = n_leaves + n_inner - 1, n_new + 1, 0
                n_inner += n_new
                open_columns[n_kept] = left
                n_kept += 1
        if n_open % 2:
            open_columns[n_kept] = open_columns[n_open - 1]
            n_kept += 1
        n_open = n_kept
    for column in range(len(sizes)):
        for row in range(n_rows if sizes[column] else 0):
            n_terms += codes[column, row] > 0
    return n_inner, n_terms


@filler
def _list_terms(
    codes: np.ndarray,
    offsets: np.ndarray,
    columns: np.ndarray,
    starts: np.ndarray,
    terms: np.ndarray,
) -> None:
    n_terms = 0
    for row in range(codes.shape[1]):
        for column in columns:  # without a branch, which would be a coin toss
            terms[n_terms] = offsets[column] + codes[column, row]
            n_terms += codes[column, row] > 0
        starts[row + 1] = n_terms
