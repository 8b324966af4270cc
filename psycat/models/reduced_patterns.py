r"""Diagnostic item models, each as a way to fill an item's table.

An item that requires k attributes has a *table* of :math:`2^k` probabilities of a right answer,
one for each combination of those attributes, in binary order with its first attribute most
significant. The tables of a bank lie end to end in one array.
"""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._util.alignment import item_order
from .._util.checks import plain
from .diagnostic_models import MODELS, Link
from .patterns import Patterns, reduce_codes, to_alpha, to_codes, to_strings
from .qmatrix import attribute_names

MAX_CELLS = 1 << 25


class Group(NamedTuple):
    """The items that require the same number, k, of attributes."""

    items: np.ndarray  # positions
    attributes: np.ndarray  # items x k positions
    cells: np.ndarray  # items x 2^k places in the joined tables
    alpha: np.ndarray  # 2^k x k zeros and ones


def table_starts(q: np.ndarray) -> np.ndarray:
    """Return where each item's table starts in the joined tables, and where the last ends."""
    starts = np.concatenate([[0], np.cumsum(1 << q.sum(axis=1, dtype=np.int64))])
    if starts[-1] > MAX_CELLS:
        raise ValueError(
            f"these items need {starts[-1]:,} probabilities (2^k for an item with k attributes), "
            f"and the limit is {MAX_CELLS:,}"
        )
    return starts


def groups(q: np.ndarray) -> Iterator[Group]:
    """Yield the items by their number of attributes, so that their tables form one matrix."""
    starts, sizes = table_starts(q), q.sum(axis=1)
    for k in np.unique(sizes).tolist():
        items, places = np.flatnonzero(sizes == k), np.arange(1 << k)
        attributes = np.nonzero(q[items])[1].reshape(len(items), k)
        yield Group(items, attributes, starts[items, None] + places, to_alpha(places, k))


def between_ends(
    q: np.ndarray, model: str, low: np.ndarray, high: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the tables that run from `low` (no attribute) to `high` (all) under `model`.

    `weights`, items x attributes, sets the attributes' relative effects; by default they are equal.
    """
    link, share = MODELS[model].link, MODELS[model].share
    tables = np.empty(table_starts(q)[-1])
    for items, attributes, cells, alpha in groups(q):
        own = (q if weights is None else weights)[items[:, None], attributes]
        way = share(alpha, own / own.sum(axis=1, keepdims=True))
        with np.errstate(divide="ignore", invalid="ignore"):  # an end of 0 or 1 on a log scale
            first, last = link.to_scale(low[items, None]), link.to_scale(high[items, None])
            tables[cells] = link.to_probability((1 - way) * first + way * last)
        tables[cells[:, 0]], tables[cells[:, -1]] = low[items], high[items]
    return tables


def from_effects(
    q: np.ndarray, link: Link, intercept: np.ndarray, effects: np.ndarray
) -> np.ndarray:
    """Return the tables of items whose attributes' `effects` add to `intercept` on a scale."""
    tables = np.empty(table_starts(q)[-1])
    for items, attributes, cells, alpha in groups(q):
        gain = effects[items[:, None], attributes] @ alpha.T
        tables[cells] = link.to_probability(intercept[items, None] + gain)
    return tables


def from_penalties(q: np.ndarray, pi_star: np.ndarray, r_star: np.ndarray) -> np.ndarray:
    """Return the R-RUM tables: `pi_star` times `r_star` for each attribute that is lacking."""
    tables = np.empty(table_starts(q)[-1])
    for items, attributes, cells, alpha in groups(q):
        factors = r_star[items[:, None], attributes][:, None, :] ** (1 - alpha)
        tables[cells] = pi_star[items, None] * factors.prod(axis=2)
    return tables


def join_tables(q: pd.DataFrame, tables: Any, name: str) -> np.ndarray:
    """Return one table for each item, given in order or by label, end to end."""
    starts = table_starts(q.to_numpy())
    if isinstance(tables, np.ndarray) and tables.shape == (starts[-1],):
        return tables.astype(float)
    if isinstance(tables, pd.DataFrame):
        tables = {item: row.dropna() for item, row in tables.iterrows()}
    if isinstance(tables, Mapping | pd.Series):
        labels, values = zip(*tables.items(), strict=True)
        tables = [values[place] for place in item_order(pd.Index(labels), q.index, name)]
    if len(tables) != len(q):
        raise ValueError(f"{name} has {len(tables)} entries for {len(q)} items")
    joined = np.empty(starts[-1])
    orders: dict[tuple[Any, ...], np.ndarray] = {}  # most items label their tables alike
    bounds = itertools.pairwise(starts.tolist())
    for item, table, (start, end) in zip(q.index.tolist(), tables, bounds, strict=True):
        k = (end - start).bit_length() - 1
        if isinstance(table, Mapping | pd.Series):
            if (key := (k, *table.keys())) not in orders:
                own = Patterns(attribute_names(k))
                orders[key] = own.pick(pd.Index(key[1:]), f"{name} of item {item!r}")
            table = np.array([value for _, value in table.items()])[orders[key]]
        if np.shape(table) != (end - start,):
            raise ValueError(
                f"item {item!r} requires {k} attribute(s), so {name} must give it {end - start} "
                f"values, not {np.size(table)}"
            )
        joined[start:end] = table
    return joined


def subset_sums(q: np.ndarray, tables: np.ndarray, sign: int) -> np.ndarray:
    """Sum each item's table over subsets (`sign` 1), or undo that to get its effects (-1)."""
    result = np.empty_like(tables)
    for _, attributes, cells, _ in groups(q):
        values = tables[cells]
        for bit in range(attributes.shape[1]):
            halves = values.reshape(-1, 2, 1 << bit)
            halves[:, 1] += sign * halves[:, 0]
        result[cells] = values
    return result


def cell_codes(q: np.ndarray) -> np.ndarray:
    """Return, for each cell of the joined tables, the pattern that holds just its attributes."""
    codes = np.empty(table_starts(q)[-1], np.int64)
    for _, attributes, cells, alpha in groups(q):
        codes[cells] = (1 << (q.shape[1] - 1 - attributes)) @ alpha.T
    return codes


def ranges(starts: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the positions from ``starts[row]`` up to ``starts[row + 1]`` for each of `rows`."""
    sizes = starts[rows + 1] - starts[rows]
    return np.arange(sizes.sum()) + np.repeat(starts[rows] - (sizes.cumsum() - sizes), sizes)


def look_up(q: np.ndarray, tables: np.ndarray, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the value of each table in `rows` at the corresponding pattern in `codes`."""
    places = np.zeros(len(rows), np.int64)
    for bit, column in zip(range(q.shape[1] - 1, -1, -1), q.T, strict=True):
        needed = column[rows]
        places = places << needed | codes >> bit & needed
    return tables[table_starts(q)[rows] + places]


def expand(q: np.ndarray, tables: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the joined `tables` as items x patterns."""
    starts, q_codes = table_starts(q), to_codes(q)
    dense = np.empty((len(q), len(codes)))
    for q_code in np.unique(q_codes):
        items = np.flatnonzero(q_codes == q_code)
        dense[items] = tables[starts[items, None] + reduce_codes(codes, q[items[0]])]
    return dense


def from_dense(q: pd.DataFrame, p: Any, patterns: Patterns) -> np.ndarray:
    """Return the tables in `p`, items x patterns, which must depend on required attributes only."""
    if np.ndim(p) != 2:
        raise ValueError(f"p must be items x patterns, but has shape {np.shape(p)}")
    if isinstance(p, pd.DataFrame):
        p = p.iloc[item_order(p.index, q.index, "p")]
    elif len(p) != len(q):
        raise ValueError(f"p has {len(p)} rows for {len(q)} items")
    frame = pd.DataFrame(p)
    dense = frame.to_numpy(float)[:, patterns.pick(frame.columns, "p")]
    bad = ~((dense >= 0) & (dense <= 1))
    if bad.any():
        row, column = np.argwhere(bad)[0]
        raise _not_a_probability(q.index[row], patterns.labels[column], dense[row, column])

    matrix = patterns.to_binary_q(q.to_numpy())
    owners = np.repeat(np.arange(len(q)), np.diff(table_starts(matrix)))
    tables = dense[owners, patterns.positions(patterns.with_prerequisites(cell_codes(matrix)))]
    stray = np.abs(expand(matrix, tables, patterns.codes) - dense) > 1e-6
    if stray.any():
        row, column = np.argwhere(stray)[0]
        raise ValueError(
            f"the probability of item {plain(q.index[row])!r} for pattern "
            f"{patterns.labels[column]!r} depends on an attribute that its Q-matrix row does not "
            "require. Unlabelled patterns are in binary order, the first attribute first"
        )
    return tables


def check_tables(q: pd.DataFrame, tables: np.ndarray) -> np.ndarray:
    """Return `tables` if all are probabilities, but for rounding."""
    bad = ~((tables >= -1e-12) & (tables <= 1 + 1e-12))
    if bad.any():
        cell = bad.argmax()
        item = q.index[np.searchsorted(table_starts(q.to_numpy()), cell, side="right") - 1]
        pattern = to_strings(cell_codes(q.to_numpy())[[cell]], q.shape[1])[0]
        raise _not_a_probability(item, pattern, tables[cell])
    return np.clip(tables, 0, 1)


def _not_a_probability(item: Any, pattern: str, value: float) -> ValueError:
    return ValueError(
        f"the probability of item {plain(item)!r} for pattern {str(pattern)!r} is {value:g}, "
        "outside [0, 1]"
    )
