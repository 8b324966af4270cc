"""Random Q-matrices."""

import itertools
import math

import numpy as np
import pandas as pd


def balanced_q(n_attributes: int, n_items: int, most: int, rng: np.random.Generator) -> np.ndarray:
    """Return every q-vector of up to `most` attributes as often as it fits, then distinct ones."""
    sets = [
        attributes
        for size in range(1, min(most, n_attributes) + 1)
        for attributes in itertools.combinations(range(n_attributes), size)
    ]
    rounds, rest = divmod(n_items, len(sets))
    extra = np.append(
        np.arange(n_attributes), n_attributes + rng.permutation(len(sets) - n_attributes)
    )
    chosen = [*range(len(sets) * bool(rounds)), *sorted(extra[:rest])]
    rows = np.zeros((len(chosen), n_attributes), np.int8)
    for row, number in zip(rows, chosen, strict=True):
        row[list(sets[number])] = 1
    return np.vstack([np.tile(rows[: len(rows) - rest], (rounds, 1)), rows[len(rows) - rest :]])


def random_q(
    n_attributes: int, n_items: int, most: int, chance: float | None, rng: np.random.Generator
) -> np.ndarray:
    """Return one item for each attribute alone, and then random q-vectors of 1 to `most`.

    Each entry is 1 with this `chance`, given that range; with None, each size is as likely.
    """
    sizes = np.arange(1, min(most, n_attributes) + 1)
    weights = np.ones(len(sizes))
    if chance is not None:
        weights = (chance / (1 - chance)) ** sizes * [math.comb(n_attributes, k) for k in sizes]
    drawn = rng.choice(sizes, (n_items, 1), p=weights / weights.sum())
    q = rng.permuted(np.arange(n_attributes) < drawn, axis=1).astype(np.int8)
    q[:n_attributes] = np.eye(n_attributes)[:n_items]
    return q


def with_levels(q: np.ndarray, n_levels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return `q` with a random level for each attribute required.

    The items on one attribute alone take its levels in turn, so that all can be told apart.
    """
    levels, alone = rng.integers(1, n_levels, q.shape), q.sum(axis=1, keepdims=True) == 1
    in_turn = ((q * alone).cumsum(axis=0) - 1) % (n_levels - 1) + 1
    return (q * np.where(alone, in_turn, levels)).astype(np.int8)


def in_steps(q: pd.DataFrame, n_steps: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """Return a row for each (item, step), dealing an item's attributes among its steps.

    Where the steps outnumber them, the attributes come round again.
    """
    owners = np.repeat(np.arange(len(q)), n_steps)
    steps = np.arange(len(owners)) - (n_steps.cumsum() - n_steps)[owners]
    levels = q.to_numpy()
    order = np.where(levels > 0, rng.random(q.shape), 1).argsort(axis=1).argsort(axis=1)
    cycle = np.minimum((levels > 0).sum(axis=1), n_steps)[owners, None]
    rows = levels[owners] * (order[owners] % cycle == steps[:, None] % cycle)
    labels = pd.MultiIndex.from_arrays([q.index[owners], steps + 1], names=["item", "step"])
    return pd.DataFrame(rows, labels, q.columns)
