"""Two ways to take a diagnostic model's E-step, and the choice between them.

Tables of shared sums cost answers x classes, and suit short, sparse or DINA-like tests. Sums over
subsets cost K 2^K plus the items' own cells, and suit long tests of many attributes.
"""

import functools
from collections.abc import Callable

import numpy as np

from .._compiled.lanes import LANES, allocate
from .._util.threads import thread_map
from ..models.reduced_patterns import cell_codes
from ..models.sample import ANSWERED, BaseSample, Sample
from . import subset_kernels, table_kernels
from .diagnostic_items import DiagnosticItems
from .shared_sums import SharedSums, Table, cut_slabs

# Items x classes: up to which a table stays in the cache, and up to which one is built at all.
_CACHED_CELLS, _MOST_CELLS = 1 << 15, 1 << 24
_NO_EDGES = np.empty((0, 2), np.uint32)


# From the latent groups' probabilities and the classes' prior to the log-likelihood, each latent
# group's wrong and right answers, and each class's size.
EStep = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray, np.ndarray]]


class Expectations:
    """Makes E-steps for a sample and its items, keeping what they can share."""

    def __init__(self, sample: BaseSample, items: DiagnosticItems) -> None:
        self.sample, self.items = sample, items
        self._sums: dict[int, SharedSums] = {}
        floors = np.minimum.reduceat(np.minimum(items.lower, 1 - items.upper), items.starts[:-1])
        depths = -np.log(floors)
        self._needs_logs = bool(
            depths.sum() > 600 and sample.sum_by_row(depths, ANSWERED).max() > 600
        )

    def costs(self, n_classes: int) -> tuple[float, float]:
        """Return the rough cost of an E-step by tables and by subsets, as measured on one core.

        The unit is about the time of one addition in a vector: 0.02 ns.
        """
        sample, patterns = self.sample, self.items.patterns
        density = sample.counts[1].mean() / sample.size
        n_terms = len(self.items.q) * density / (1 + 3 * density) + 1
        by_table = max(n_classes, LANES) * (3 * n_terms + (20 if self._needs_logs else 6))
        n_cells = len(self.items.q) * n_classes
        by_table *= 1.7 if n_cells < _CACHED_CELLS else 4.5 if n_cells < _MOST_CELLS else np.inf
        by_subsets = (3 * patterns.n_attributes + 8 << patterns.n_attributes) + 12 * n_classes
        by_subsets += len(self.items.owners) * (5 if density == 1 else 10)
        if not isinstance(sample, Sample):  # sums over subsets read every item of every row
            return min(by_table, 1e9) * len(sample.weights), np.inf
        return by_table * len(sample.weights), by_subsets * len(sample.weights) + 1e6

    def make(self, classes: np.ndarray, n_jobs: int | None) -> EStep:
        """Return a function of the groups' probabilities and the prior of `classes`.

        Each class is given by the position of one of its patterns.
        """
        by_table, by_subsets = self.costs(len(classes))
        if by_subsets < by_table:
            codes = self.items.patterns.codes[classes]
            return functools.partial(self._subsets.expect, codes, by_subsets, n_jobs)
        size = 1 << (len(classes) - 1).bit_length()
        if size not in self._sums:
            self._sums[size] = SharedSums(self.sample, 4_000_000 // size)
        table = Table(self._sums[size], len(classes), self._needs_logs)
        groups = self.items.groups_at(self.items.patterns.alpha[classes]).T.copy()

        def expect(p: np.ndarray, prior: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            table_kernels.spread(groups, p, prior, table.logs, table.values)
            loglik, counts = table.expect(n_jobs)
            return loglik, *table_kernels.collect(groups, counts, len(p))

        return expect

    @functools.cached_property
    def _subsets(self) -> "_Subsets":
        assert isinstance(self.sample, Sample)
        return _Subsets(self.sample, self.items)


class _Subsets:
    """The sample and the items, arranged for :mod:`psycat.calibration.subset_kernels`."""

    def __init__(self, sample: Sample, items: DiagnosticItems) -> None:
        n_items, self.n_patterns = len(items.q), 1 << items.patterns.n_attributes
        partial = sample.answers.min(axis=0) < 0
        self.flags = subset_kernels.pack_flags(sample.answers, np.flatnonzero(partial))
        self.weights = np.zeros((len(self.flags), 1, LANES))
        self.weights.ravel()[: len(sample.weights)] = sample.weights
        self.noise = 1e-10 * sample.size

        # A DINA item has effects for the empty subset and the full one alone.
        widths = np.diff(items.cell_starts)
        owners = np.repeat(np.arange(n_items), widths)
        places = np.arange(len(owners)) - items.cell_starts[owners]
        conjunctive = np.array([design.conjunctive for design in items.designs])[owners]
        kept = ~conjunctive | (places == 0) | (places == widths[owners] - 1)
        owners, places = owners[kept], np.where(conjunctive, places > 0, places)[kept]
        bits, uppers = np.nonzero(places >> np.arange(int(places.max()).bit_length())[:, None] & 1)
        self.edges = np.column_stack([uppers - (1 << bits), uppers]).astype(np.uint32)

        n_flags = self.flags.shape[1]
        answered = np.where(partial, n_items + partial.cumsum() - 1, n_flags - 1)
        keys = cell_codes(items.q)[kept] * n_flags + np.array([owners, answered[owners]])
        keys, terms = np.unique(keys, return_inverse=True)
        self.cells = np.column_stack([items.group_of[kept], *terms.reshape(2, -1)]).astype(
            np.uint32
        )
        self.term_flags = (keys % n_flags).astype(np.uint32)
        self.starts = np.searchsorted(keys, np.arange(self.n_patterns + 1) * n_flags).astype(
            np.uint64
        )

    def expect(
        self, codes: np.ndarray, cost: float, n_jobs: int | None, p: np.ndarray, prior: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        n_terms = len(self.term_flags)
        values = subset_kernels.to_terms(p, self.cells, self.edges, n_terms)
        log_prior = np.full(self.n_patterns, -np.inf)
        log_prior[codes] = np.log(prior + table_kernels.LEAST_PRIOR)

        def run(tiles: slice) -> tuple[float, np.ndarray]:
            work = allocate((1, self.n_patterns, LANES))
            totals = allocate((1, n_terms + self.n_patterns, LANES))
            totals.fill(0)
            loglik = subset_kernels.expect(
                self.flags[tiles], self.weights[tiles], self.starts, self.term_flags, values,
                log_prior, _NO_EDGES, work, totals,
            )  # fmt: skip
            return loglik, np.einsum("ij->i", totals[0])

        loglik, totals = 0.0, np.zeros(n_terms + self.n_patterns)
        slabs = cut_slabs(len(self.flags), cost, 10 * LANES * len(totals))
        for slab_loglik, slab_totals in thread_map(run, slabs, n_jobs):
            loglik += slab_loglik
            totals += slab_totals
        counts = subset_kernels.to_counts(totals, self.cells, self.edges, len(p), self.noise)
        return loglik, counts, totals[n_terms + codes]
