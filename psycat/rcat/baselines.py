"""The rules that a learned policy is compared with."""

import numpy as np

from .batch import Batch, best_slots

MAAT_CANDIDATES = 10


def random(batch: Batch, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Take any unused item, until a length drawn evenly from the normal ones. Time is ignored."""
    unused = batch.unused(rows)
    slots = np.where(unused, rng.random(unused.shape), -1).argmax(axis=1)
    length = batch.length[rows]
    lengths_left = batch.max_items[rows] - length + 1
    stops = (length >= batch.min_items[rows]) & (rng.random(len(rows)) * lengths_left < 1)
    return np.where(unused.any(axis=1) & ~stops, slots, -1)


def random_constrained(batch: Batch, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Take any item that the policy could take, and stop as it does."""
    legal = batch.legal(rows)[0]
    return best_slots(batch, rows, rng.random(legal.shape), legal)


def maat(batch: Batch, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Of the ten items with the largest expected model change, take the best for coverage."""
    unused, change = batch.unused(rows), batch.change[rows]
    order = np.argsort(np.where(unused, -change, np.inf), axis=1, kind="stable")
    shortlist = np.zeros_like(unused)
    np.put_along_axis(shortlist, order[:, :MAAT_CANDIDATES], True, axis=1)
    # A concept asked n times has the coverage n / (n + 1).
    asked = batch.times_asked(rows)
    real = batch.course.concept_slots[batch.candidates[rows]] >= 0
    gain = (real / ((asked + 1) * (asked + 2))).sum(axis=2)
    return best_slots(batch, rows, gain + 1e-9 * change.astype(float), shortlist & unused)
