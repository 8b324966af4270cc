"""A bank's diagnostic model, in the form that the kernels take."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..models.bank import ItemBank
from ..models.item_models import cell_codes, logit, subset_sums, table_starts
from .lattice import Effects, Lattice

# No answer is quite impossible, so that contradictory answers still give a posterior.
LEAST_PROBABILITY = 1e-9
LEAST_PRIOR = 1e-30
TABLES_KEPT = 8  # of users' functions, with each bank


def on_exact_grid(values: np.ndarray) -> np.ndarray:
    """Round to multiples of 2^-42, whose sums (up to 2,048) are exact.

    A log-likelihood then has the same bits in whatever order the answers are added.
    """
    return np.rint(values * 2.0**42) / 2.0**42


def binary_entropy(p: np.ndarray) -> np.ndarray:
    """Return the entropy of an answer that is right with probability `p`."""
    return -p * np.log(p) - (1 - p) * np.log1p(-p)


class PatternTables:
    """The lattice of a bank's patterns, and its items' tables as effects on that lattice."""

    def __init__(self, bank: ItemBank) -> None:
        self.q, tables, _, self.patterns, prior = bank.diagnosis
        patterns = self.patterns
        self.cells = np.clip(tables, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        self.starts = table_starts(self.q)
        self.item_of_cell = np.repeat(np.arange(len(self.q)), np.diff(self.starts))

        singles = [patterns.bit(attribute) for attribute in range(patterns.n_attributes)]
        codes = patterns.with_prerequisites(np.concatenate([singles, cell_codes(self.q)]))
        subsets, places = np.unique(patterns.positions(codes), return_inverse=True)
        self.subset_of_attribute, self.subset_of_cell = np.split(places, [len(singles)])

        pairs = [patterns.neighbours(k) for k in patterns.order[::-1]] if patterns.pairs else []
        edges = np.concatenate([np.empty((0, 2)), *map(np.column_stack, pairs)])
        self.lattice = Lattice(
            patterns.codes.astype(np.uint64), subsets.astype(np.uint32), edges.astype(np.uint32)
        )
        self._recent: list[tuple[np.ndarray, Effects]] = []
        self.log_prior = (
            np.zeros(len(patterns))
            if prior is None
            else on_exact_grid(np.log(np.maximum(prior, LEAST_PRIOR)))
        )

    def effects(self, function: Callable[[np.ndarray], np.ndarray]) -> Effects:
        """Return the effects of ``function(p)``, p being the probability of a right answer.

        Whatever the function, the terms are the same, so a kernel can walk several in one loop.
        """
        values = np.broadcast_to(np.asarray(function(self.cells), float), self.cells.shape)
        kept, terms = self._terms
        return terms._replace(value=subset_sums(self.q, values, -1)[kept])

    def recent_effects(self, function: Callable[[np.ndarray], np.ndarray]) -> Effects:
        """Return :meth:`effects` for a user's function, which most likely comes at every step.

        It is known by its values, since a lambda is new each time and a closure may change.
        """
        values = np.array(function(self.cells), float)
        for known, effects in self._recent:
            if np.array_equal(known, values):
                return effects
        effects = self.effects(lambda _: values)
        self._recent = [(values, effects), *self._recent[: TABLES_KEPT - 1]]
        return effects

    @cached_property
    def _terms(self) -> tuple[np.ndarray, Effects]:
        """The cells whose effect is not zero for every function, which leaves DINA items two."""
        distinct, which = np.unique(self.cells, return_inverse=True)
        arbitrary = np.random.default_rng(0).integers(1, 1 << 40, len(distinct))[which]
        values = subset_sums(self.q, arbitrary, -1).astype(float)
        terms = collect_effects(self.item_of_cell, self.subset_of_cell, values, len(self.q))
        return np.flatnonzero(values), terms

    @cached_property
    def answers(self) -> Effects:
        """The log-likelihood of each answer, at entry ``2 * item + answer``."""
        by_answer = (np.log1p(-self.cells), np.log(self.cells))
        values = np.concatenate([subset_sums(self.q, on_exact_grid(v), -1) for v in by_answer])
        entries = np.concatenate([2 * self.item_of_cell + answer for answer in range(2)])
        subsets = np.tile(self.subset_of_cell, 2)
        values[subsets == 0] = 0  # the same for every pattern, so no evidence
        return collect_effects(entries, subsets, values, 2 * len(self.q))

    @cached_property
    def p(self) -> Effects:
        """The effects of p."""
        return self.effects(np.asarray)

    @cached_property
    def p_squared(self) -> Effects:
        """The effects of p squared."""
        return self.effects(np.square)

    @cached_property
    def entropy(self) -> Effects:
        """The effects of the entropy of the answer."""
        return self.effects(binary_entropy)

    @cached_property
    def logit(self) -> Effects:
        """The effects of the log odds of p."""
        return self.effects(logit)

    @cached_property
    def p_logit(self) -> Effects:
        """The effects of p times its log odds."""
        return self.effects(lambda p: p * logit(p))

    @cached_property
    def log_wrong(self) -> Effects:
        """The effects of log(1 - p)."""
        return self.effects(lambda p: np.log1p(-p))


def collect_effects(
    entries: np.ndarray, subsets: np.ndarray, values: np.ndarray, n_entries: int
) -> Effects:
    """Group terms by entry and drop the zeros."""
    kept = np.flatnonzero(values)
    kept = kept[np.argsort(entries[kept], kind="stable")]
    start = np.searchsorted(entries[kept], np.arange(n_entries + 1))
    return Effects(start.astype(np.uint32), subsets[kept].astype(np.uint32), values[kept])
