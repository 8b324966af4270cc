"""A bank's model of ability, as log-likelihoods on its quadrature nodes."""

import threading
from collections.abc import Iterator

import numpy as np

from .._compiled.lanes import LANES, allocate
from ..models.ability_models import softplus
from ..models.bank import ItemBank
from .pattern_tables import on_exact_grid
from .posterior_kernels import Grid
from .quadrature import Quadrature, log_curves, logits

MAX_FILLED_AT_ONCE = 1 << 20  # items x nodes


class AbilityTables:
    """The nodes of a bank, and its items' log-likelihood on them.

    The nodes multiply with the items, and a live test needs only the few items that it gives. So
    in a large bank an item gets the next free row of `grid` when it is first answered, and the
    rows that stay untouched take no memory. The `nodes` are by default those of the quadrature.
    """

    def __init__(
        self, bank: ItemBank, nodes: np.ndarray | None = None, with_answers: bool = True
    ) -> None:
        self._ability = ability = bank.ability
        if nodes is None:
            nodes, log_prior = bank.derived(Quadrature).nodes, bank.derived(Quadrature).log_prior
        else:
            log_prior = np.zeros(len(nodes))
        shape, by_slope = (len(nodes) // LANES, LANES), ability.is_logistic
        n_gains = int(ability.c.any()) if by_slope else int(ability.n_categories.max()) - 1
        self._n_gains = n_gains if with_answers else 0
        self.grid = Grid(
            _aligned(nodes),
            _aligned(log_prior),
            allocate((1, *shape)),
            on_exact_grid(ability.a) if by_slope else np.zeros(len(bank)),
            allocate((len(bank), *shape)),
            allocate((len(bank) * self._n_gains, *shape)),
        )
        self._rows, self._n_filled = np.full(len(bank), -1, np.int32), 0
        self._at_once = self._summed = self.grid.lowest.size <= MAX_FILLED_AT_ONCE
        self._lock = threading.Lock()
        if self._at_once:
            self._fill(np.arange(len(bank)))
            self.grid.lowest.sum(axis=0, out=self.grid.all_lowest[0])

    def is_whole_bank(self, items: np.ndarray) -> bool:
        """Return whether each row of `items` has every item."""
        # A test that ended early is padded with -1, which does not say what was left out.
        return items.shape[1] == len(self._rows) and bool(items.min() >= 0)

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
                parts = self._log_likelihoods(np.arange(n_items), with_gains=False)
                self.grid.all_lowest.ravel()[:] = sum(part.sum(axis=0) for _, part, _ in parts)
                self._summed = True
            if not by_omission and self._n_filled < n_items:
                answered = np.broadcast_to(items, answers.shape)[answers >= 0]
                self._fill(np.unique(answered[self._rows[answered] < 0]))
            elif counts.min() < n_items or self._n_gains:  # else the sum is enough
                self._fill(np.flatnonzero(self._rows < 0))
            return self._rows.take(items)

    def _fill(self, items: np.ndarray) -> None:
        if not len(items):
            return
        rows, n_nodes = self._n_filled + np.arange(len(items)), self.grid.nodes.size
        all_gains = self.grid.gains.reshape(len(self._rows), self._n_gains, n_nodes)
        for part, lowest, gains in self._log_likelihoods(items, self._n_gains > 0):
            self.grid.lowest.reshape(-1, n_nodes)[rows[part]] = lowest
            if gains is not None:
                all_gains[rows[part], : gains.shape[1]] = gains
        self._n_filled += len(items)
        self._rows[items] = rows

    def _log_likelihoods(
        self, items: np.ndarray, with_gains: bool
    ) -> Iterator[tuple[slice | np.ndarray, np.ndarray, np.ndarray | None]]:
        """Yield places among `items`, with their rows of ``grid.lowest`` and ``grid.gains``."""
        ability, nodes = self._ability, self.grid.nodes.ravel()
        if not ability.is_logistic:
            for places, log_p in log_curves(ability.take(items), nodes):
                log_p = on_exact_grid(log_p)
                yield places, log_p[:, 0], log_p[:, 1:] - log_p[:, :1]
            return
        for part, z in logits(ability.a[items], ability.b[items], nodes):
            guessing = None
            if with_gains:
                with np.errstate(divide="ignore"):
                    odds = np.log(ability.c[items[part], None]) - z
                guessing = on_exact_grid(softplus(odds))[:, None]
            yield part, on_exact_grid(-softplus(z)), guessing


def _aligned(values: np.ndarray) -> np.ndarray:
    copy = allocate((1, len(values) // LANES, LANES))
    copy.ravel()[:] = values
    return copy
