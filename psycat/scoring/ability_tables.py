"""The ability nodes of a bank, chosen so that users need not choose them.

On evenly spaced nodes the error for a smooth posterior falls as exp(-2 pi^2 sd^2 / spacing^2). So
the spacing follows the narrowest posterior that the bank can give, and its steepest item; the
range covers the posteriors of all answers right and all wrong, between which all others lie.
"""

import math
import threading
from collections.abc import Iterator

import numpy as np

from .._compiled.lanes import LANES, allocate
from ..models.bank import ItemBank
from ..models.parts import Ability
from .packing import split
from .pattern_tables import on_exact_grid
from .posterior_kernels import Grid

FINEST_SPACING = 0.005  # enough for a step function
MAX_NODES = 8192
TAIL = 18.0  # nats below the peak, beyond which the mass is ignored
MAX_FILLED_AT_ONCE = 1 << 20  # items x nodes
PART_NUMBERS = 1 << 15  # items x nodes at a time, so that NumPy's temporaries stay in the cache


class AbilityTables:
    """The nodes of a bank, and its items' log-likelihood on them.

    The nodes multiply with the items, and a live test needs only the few items that it gives. So
    in a large bank an item gets the next free row of `grid` when it is first answered, and the
    rows that stay untouched take no memory.
    """

    def __init__(self, bank: ItemBank) -> None:
        a, _, c, mean, sd = self._ability = bank.ability
        nodes = _nodes(bank.ability).reshape(1, -1, LANES)
        self.grid = Grid(
            _aligned(nodes),
            _aligned(-0.5 * ((nodes - mean) / sd) ** 2),
            allocate(nodes.shape),
            on_exact_grid(a),
            allocate((len(a), *nodes.shape[1:])),
            allocate((len(a) if c.any() else 0, *nodes.shape[1:])),
        )
        self._rows, self._n_filled = np.full(len(a), -1, np.int32), 0
        self._at_once = self._summed = self.grid.wrong.size <= MAX_FILLED_AT_ONCE
        self._lock = threading.Lock()
        if self._at_once:
            self._fill(np.arange(len(a)))
            self.grid.wrong.sum(axis=0, out=self.grid.all_wrong[0])

    def rows(
        self, items: np.ndarray, answers: np.ndarray, counts: np.ndarray, whole_bank: bool
    ) -> np.ndarray:
        """Return the row of each of `items`, filling all that the kernel reads for `answers`."""
        if self._at_once:
            return items
        n_items = len(self._rows)
        by_omission = whole_bank and 2 * counts.max() > n_items
        with self._lock:
            if by_omission and not self._summed:
                parts = _logits(*self._ability[:2], self.grid.nodes.ravel())
                self.grid.all_wrong.ravel()[:] = sum(_log_wrong(z).sum(axis=0) for _, z in parts)
                self._summed = True
            if not by_omission and self._n_filled < n_items:
                answered = np.broadcast_to(items, answers.shape)[answers >= 0]
                self._fill(np.unique(answered[self._rows[answered] < 0]))
            elif counts.min() < n_items or len(self.grid.lucky):  # else the sum is enough
                self._fill(np.flatnonzero(self._rows < 0))
            return self._rows.take(items)

    def _fill(self, items: np.ndarray) -> None:
        grid, (a, b, c) = self.grid, (values[items] for values in self._ability[:3])
        rows = self._n_filled + np.arange(len(items))
        shape = (-1, *grid.nodes.shape[1:])
        for part, z in _logits(a, b, grid.nodes.ravel()):
            grid.wrong[rows[part]] = _log_wrong(z).reshape(shape)
            if len(grid.lucky):
                with np.errstate(divide="ignore"):
                    odds = np.log(c[part, None]) - z
                grid.lucky[rows[part]] = on_exact_grid(_softplus(odds)).reshape(shape)
        self._n_filled += len(items)
        self._rows[items] = rows


def _logits(a: np.ndarray, b: np.ndarray, theta: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield a few items at a time, and their logits as items x abilities."""
    for items in split(len(a), max(PART_NUMBERS // len(theta), 1)):
        yield items, a[items, None] * (theta - b[items, None])


def _nodes(ability: Ability) -> np.ndarray:
    a, b, _, _, sd = ability
    low, high = _reach(ability, -1), _reach(ability, 1)
    finest = max(FINEST_SPACING * min(sd, 1), (high - low) / MAX_NODES)
    spacing = max(min(0.3 * sd, 1.5 / max(np.abs(a).max(), 1e-9)), finest)
    parts = _logits(a, b, np.arange(low, high, spacing))
    precision = np.max(sum(a[items] ** 2 @ _variance(z) for items, z in parts)) + sd**-2
    spacing = max(min(spacing, 1.2 / math.sqrt(precision)), finest)
    return np.linspace(low, high, LANES * math.ceil(((high - low) / spacing + 1) / LANES))


def _reach(ability: Ability, side: int) -> float:
    """Return the ability beyond which even the most extreme answers leave no mass."""
    a, b, _, mean, sd = ability
    trial = mean + side * sd * 1.1 ** np.arange(18, 70)  # from 5.6 to 700 standard deviations
    trial = np.concatenate([mean + side * sd * np.arange(0, 5.5, 0.5), trial])
    surprise = sum(_softplus(z).sum(axis=0) for _, z in _logits(-side * np.abs(a), b, trial))
    log_density = -surprise - 0.5 * ((trial - mean) / sd) ** 2
    last = np.flatnonzero(log_density > log_density.max() - TAIL)[-1]
    return float(trial[min(last + 1, len(trial) - 1)])


def _log_wrong(z: np.ndarray) -> np.ndarray:
    return on_exact_grid(-_softplus(z))


def _variance(z: np.ndarray) -> np.ndarray:
    odds = np.exp(-np.abs(z))
    return odds / (1 + odds) ** 2


def _softplus(z: np.ndarray) -> np.ndarray:
    return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))  # several times as fast as logaddexp


def _aligned(values: np.ndarray) -> np.ndarray:
    copy = allocate(values.shape)
    copy[...] = values
    return copy
