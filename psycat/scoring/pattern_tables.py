"""A bank's diagnostic model, in the form that the kernels take."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..models.ability_models import logit
from ..models.bank import ItemBank
from ..models.reduced_patterns import cell_codes, subset_sums, table_starts
from .lattice import Bundles, Effects, Lattice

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
    """The lattice of a bank's patterns, and its items' tables as effects on that lattice.

    In a dichotomous bank an item has one table, of the probability p of a right answer. Otherwise,
    or `by_score`, it has one for each score. Either way, the Kullback-Leibler divergence of an item
    between patterns u and v is the sum over its tables of
    ``-entropy(u) - p(u) log_odds(v) - log_base(v)``.

    Attributes
    ----------
    first : numpy.ndarray
        Where each item's tables start, and where the last end.
    q, starts, cells : numpy.ndarray
        Each table's attributes, where it starts among the cells, and the probability in each cell.
    """

    def __init__(self, bank: ItemBank, by_score: bool = False) -> None:
        diagnosis = bank.diagnosis
        self.patterns = patterns = diagnosis.patterns
        prior = diagnosis.prior
        self.by_score, self.n_scores = by_score or not diagnosis.is_dichotomous, 2
        self.q, tables, sizes = diagnosis.q, diagnosis.tables, np.ones(len(bank), np.int64)
        if self.by_score:
            (self.q, tables), sizes = diagnosis.score_tables, diagnosis.n_categories
            self.n_scores = int(sizes.max())
        self.first = np.append(0, sizes.cumsum()).astype(np.uint32)
        self.item_of_table = np.repeat(np.arange(len(bank)), sizes)
        self.cells = np.clip(tables, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        self.starts = table_starts(self.q)
        self.table_of_cell = np.repeat(np.arange(len(self.q)), np.diff(self.starts))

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
        """Return the effects of ``function(p)``, for each table.

        Whatever the function, the terms are the same, so a kernel can walk several in one loop.
        """
        values = np.broadcast_to(np.asarray(function(self.cells), float), self.cells.shape)
        kept, terms = self._terms
        return terms._replace(value=subset_sums(self.q, values, -1)[kept])

    def bundle(self, tables: Effects, summed: Effects) -> Bundles:
        """Return the `tables` four at a time, each four with the sum of theirs in `summed`."""
        first = np.append(0, (-(-np.diff(self.first.astype(np.int64)) // 4)).cumsum())
        places = np.arange(len(self.q)) - self.first[self.item_of_table]
        bundles, columns = (
            each.repeat(np.diff(tables.start))
            for each in (first[self.item_of_table] + places // 4, places % 4)
        )
        n_subsets = len(self.lattice.subsets)
        keys, terms = np.unique(bundles * n_subsets + tables.subset, return_inverse=True)
        values = np.zeros((len(keys), 5))
        np.add.at(values, (terms, columns), tables.value)
        values[:, 4] = np.bincount(terms, summed.value)
        starts = np.searchsorted(keys // n_subsets, np.arange(first[-1] + 1))
        by_item, by_bundle, subsets = (
            x.astype(np.uint32) for x in (first, starts, keys % n_subsets)
        )
        return Bundles(by_item, by_bundle, subsets, values)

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
        terms = collect_effects(self.table_of_cell, self.subset_of_cell, values, len(self.q))
        return np.flatnonzero(values), terms

    @cached_property
    def answers(self) -> Effects:
        """The log-likelihood of each answer, at entry ``n_scores * item + score``."""
        items = self.item_of_table[self.table_of_cell]
        entries, logs = [self.n_scores * items + 1, self.n_scores * items], [np.log(self.cells)]
        if self.by_score:
            entries = [entries[1] + self.table_of_cell - self.first[items]]
        else:
            logs.append(np.log1p(-self.cells))
        values = np.concatenate([subset_sums(self.q, on_exact_grid(v), -1) for v in logs])
        subsets = np.tile(self.subset_of_cell, len(logs))
        values[subsets == 0] = 0  # the same for every pattern, so it tells nothing
        n_entries = self.n_scores * (len(self.first) - 1)
        return collect_effects(np.concatenate(entries), subsets, values, n_entries)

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
        """The effects of each table's part in the entropy of the answer."""
        return self.effects((lambda p: -p * np.log(p)) if self.by_score else binary_entropy)

    @cached_property
    def p_and_entropy(self) -> Bundles:
        """The effects of p, with those of the entropy."""
        return self.bundle(self.p, self.entropy)

    @cached_property
    def p_and_squares(self) -> Bundles:
        """The effects of p, with those of its square."""
        return self.bundle(self.p, self.p_squared)

    @cached_property
    def log_p(self) -> Bundles:
        """The effects of each score's log-probability."""
        return self.bundle(self.log_odds, self.log_base)

    def to_log_odds(self, p: np.ndarray) -> np.ndarray:
        """Return the log odds of a right answer or, by score, the log-probability."""
        return np.log(p) if self.by_score else logit(p)

    @cached_property
    def log_odds(self) -> Effects:
        """The effects of :meth:`to_log_odds`."""
        return self.effects(self.to_log_odds)

    @cached_property
    def p_log_odds(self) -> Effects:
        """The effects of p times its log odds."""
        return self.effects(lambda p: p * self.to_log_odds(p))

    @cached_property
    def log_base(self) -> Effects:
        """The effects of log(1 - p) or, by score, of nothing."""
        return self.effects(np.zeros_like if self.by_score else lambda p: np.log1p(-p))


def score_tables(bank: ItemBank) -> PatternTables:
    """Return tables for each score, even of a dichotomous bank; the lattice is the same."""
    tables = bank.derived(PatternTables)
    return tables if tables.by_score else PatternTables(bank, by_score=True)


def collect_effects(
    entries: np.ndarray, subsets: np.ndarray, values: np.ndarray, n_entries: int
) -> Effects:
    """Group terms by entry and drop the zeros."""
    kept = np.flatnonzero(values)
    kept = kept[np.argsort(entries[kept], kind="stable")]
    start = np.searchsorted(entries[kept], np.arange(n_entries + 1))
    return Effects(start.astype(np.uint32), subsets[kept].astype(np.uint32), values[kept])
