"""The E-step of a model of ability, in which all groups have the same nodes."""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from .._compiled.lanes import LANES
from ..models.population_fitting import NormalFamily
from ..models.quadrature import chebyshev_interpolation
from ..models.sample import BaseSample
from ..models.slope_intercept import DivideByTotal
from .em import Expectation
from .irt_items import IRTItems
from .shared_sums import InterpolatedTable, SharedSums, Table
from .sufficient import expect_by_statistic

# Most nodes are below this share of a row's peak, and need not be counted.
_NO_MASS = 1e-13


class EStep:
    """A function from the items' parameters and the groups' moments to their :class:`Expectation`.

    Parameters
    ----------
    items : IRTItems
    samples, sums : one for each group
        A group has no shared sums if its rows differ only in their sums of slopes.
    copies : groups x columns
        The row of `items` behind each column of the samples.
    n_nodes : int
    n_supports : int
        If not 0, the items are evaluated on so many points; see :class:`InterpolatedTable`.
    n_jobs : int or None
    """

    def __init__(
        self,
        items: IRTItems,
        samples: Sequence[BaseSample],
        sums: Sequence[SharedSums | None],
        copies: np.ndarray,
        n_nodes: int,
        n_supports: int,
        n_jobs: int | None,
    ) -> None:
        self.items, self.samples, self.n_jobs = items, samples, n_jobs
        self.n_nodes, self.n_supports = n_nodes, n_supports
        if n_supports:
            self._grid, interpolation = chebyshev_interpolation(n_supports, n_nodes)
            new_table: Callable[[SharedSums], Table]
            new_table = functools.partial(InterpolatedTable, interpolation=interpolation)
        else:
            self._grid = np.arange(n_nodes) / (n_nodes - 1)
            new_table = functools.partial(Table, n_classes=n_nodes, floor=_NO_MASS)
        self.tables = [None if own is None else new_table(own) for own in sums]
        self._rows = list(copies) if items.n_rows > copies.shape[1] else [slice(None)] * len(sums)
        if items.sufficient:
            self._numbers = self._add(
                [s.category_counts(items.n_categories)[:, 1:] for s in samples]
            )

    def _add(self, by_group: list[np.ndarray]) -> np.ndarray:
        """Return the groups' values for their items, added up for each row of the model's."""
        if len(by_group) == 1:
            return by_group[0]
        total = np.zeros((self.items.n_rows, *by_group[0].shape[1:]))
        for rows, values in zip(self._rows, by_group, strict=True):
            total[rows] += values
        return total

    def __call__(
        self, point: np.ndarray, moments: np.ndarray, muted: np.ndarray | None = None
    ) -> Expectation:
        """Take the step. The answers to the rows in `muted` are counted but tell nothing."""
        low, high = NormalFamily.span(moments)
        nodes = low + (high - low) * self._grid
        log_priors = NormalFamily.log_priors(moments, nodes, (high - low) / (self.n_nodes - 1))
        expect = self._by_sums_of_slopes if self.items.sufficient else self._by_score
        loglik, counts, mass = expect(point, nodes, log_priors, muted)
        return Expectation(loglik, counts, np.array(mass), nodes)

    def _by_score(
        self, point: np.ndarray, nodes: np.ndarray, log_priors: np.ndarray, muted: np.ndarray | None
    ) -> tuple[float, list[np.ndarray], list[np.ndarray]]:
        items = self.items
        shape = items.n_categories, len(nodes)
        logs = [np.log(batch.form.probabilities(batch.of(point), nodes)) for batch in items.batches]
        log_p = items.join(logs, *shape)
        if muted is not None:
            log_p[muted] = 0
        loglik, by_group, mass = 0.0, [], []
        for table, rows, log_prior in zip(self.tables, self._rows, log_priors, strict=True):
            assert table is not None
            table.fill(log_p[rows], log_prior)
            own, counts = table.expect(self.n_jobs)
            counts, loglik = table.leaves(counts), loglik + own
            by_group.append(counts[:-1].reshape(-1, *shape))
            mass.append(counts[-1])
        total = self._add(by_group)
        if len(items.batches) == 1:
            return loglik, [items.batches[0].form.summarise(total, nodes)], mass
        parts = [
            (batch.form, total[batch.rows, : batch.form.n_categories]) for batch in items.batches
        ]
        return loglik, [form.summarise(counts, nodes) for form, counts in parts], mass

    def _by_sums_of_slopes(
        self, point: np.ndarray, nodes: np.ndarray, log_priors: np.ndarray, muted: np.ndarray | None
    ) -> tuple[float, list[np.ndarray], list[np.ndarray]]:
        """Use that a row's log-likelihood is its sum of slopes times ability, less the totals."""
        items, loglik, totals, slopes = self.items, 0.0, [], []
        for batch in items.batches:
            form, parameters, m = batch.form, batch.of(point), batch.form.n_categories - 1
            assert isinstance(form, DivideByTotal)
            totals.append(-form.log_total(parameters, nodes))
            slopes.append(form.coefficients(parameters)[:, m:])
            loglik += np.vdot(self._numbers[batch.rows, :m], parameters[:, :m])
        log_p, slope = items.join(totals, len(nodes)), items.join(slopes, items.n_categories - 1)
        if muted is not None:
            log_p, slope = log_p * ~muted[:, None], slope * ~muted[:, None]
        seen, sums, mass = [], [], []
        groups = zip(self.samples, self.tables, self._rows, log_priors, strict=True)
        for sample, table, rows, log_prior in groups:
            row_slopes = sample.sum_of_scores(slope[rows])
            if table is None:
                common = log_p[rows].sum(axis=0) + log_prior
                own, sizes, means = expect_by_statistic(row_slopes, sample.weights, common, nodes)
                counts = sizes[None].repeat(sample.n_items + 1, axis=0)
            else:
                table.fill(log_p[rows], log_prior)
                own, counts = table.expect(self.n_jobs, row_slopes, nodes.reshape(1, -1, LANES))
                counts, means = table.leaves(counts), table.weighted_means
            loglik += own
            seen.append(counts[:-1])
            sums.append(sample.sum_by_category(means, items.n_categories))
            mass.append(counts[-1])
        parts = self._numbers, self._add(sums), self._add(seen)
        if len(items.batches) == 1:
            return loglik, [np.concatenate(parts, axis=1)], mass
        spans = [(batch.rows, batch.form.n_categories - 1) for batch in items.batches]
        return (
            loglik,
            [np.hstack([parts[0][r, :m], parts[1][r, :m], parts[2][r]]) for r, m in spans],
            mass,
        )
