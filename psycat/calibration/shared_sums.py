"""The E-step of a latent class model, doing once the sums that rows have in common."""

import functools
import math

import numpy as np

from .._compiled.lanes import LANES, allocate
from .._util.threads import thread_map
from ..models.sample import BaseSample
from . import table_kernels

_NO_SLOPES = np.empty(0)
_NO_NODES = np.empty((0, 0, LANES))
_SLAB_WORK = 8e7
_MOST_SLABS = 32
_INTERPOLATED_ROWS = 4096


def cut_slabs(n_rows: int, work: float, overhead: float) -> list[slice]:
    """Cut rows into slabs for threads, alike for any number of those, so that sums are too.

    `work` is the cost of all rows and `overhead` that of one more slab, in additions.
    """
    n_slabs = int(min(max(work / max(_SLAB_WORK, 20 * overhead), 1), _MOST_SLABS))
    size = math.ceil(n_rows / n_slabs)
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


class SharedSums:
    """Each row of a sample as a short sum of nodes; see :meth:`BaseSample.terms`.

    Parameters
    ----------
    sample : BaseSample
    most_nodes : int
        The most shared sums. Each saves additions, and takes room in the cache.
    n_levels : int
        The most categories of any item. With 1, only whether an item was answered counts.
    """

    def __init__(self, sample: BaseSample, most_nodes: int, n_levels: int = 2) -> None:
        self.weights = sample.weights
        self.n_leaves = sample.n_items * n_levels
        self.starts, self.terms, self.pairs = sample.terms(n_levels, most_nodes)
        self.n_nodes = self.n_leaves + 2 + len(self.pairs)


class Table:
    """Room for E-steps over some classes.

    Parameters
    ----------
    sums : SharedSums
    n_classes : int
    logs : bool
        Whether the table holds logarithms.
    floor : float
        If so, the share of a posterior's peak below which classes need not be counted.

    Attributes
    ----------
    values : vectors x nodes x LANES
        Node ``1 + n_levels * item + answer`` is to be filled with that answer's probability in
        each class, and the node after the last of those with the prior. Spare lanes are left alone.
    """

    _SLAB_PASSES = 3  # what one more slab costs, in passes over the table

    def __init__(
        self, sums: SharedSums, n_classes: int, logs: bool = True, floor: float = 0.0
    ) -> None:
        self.sums, self.logs = sums, logs
        self.floor = floor if len(sums.terms) > 4 * len(sums.weights) else 0.0  # else not worth it
        self.values = allocate((-(-n_classes // LANES), sums.n_nodes, LANES))
        self.values[:, : sums.n_leaves + 2] = 0.0 if logs else 1.0
        self.values[-1, sums.n_leaves + 1, (n_classes - 1) % LANES + 1 :] = -1e300 if logs else 0.0
        self._packed_weights = np.zeros((1, -(-len(sums.weights) // LANES), LANES))
        self._packed_weights.ravel()[: len(sums.weights)] = sums.weights
        self._packed_out = np.ones((4, *self._packed_weights.shape[1:]))
        self._out = self._packed_out.reshape(4, -1)
        work = (2 * len(sums.terms) + 10 * len(sums.weights)) * len(self.values) * LANES
        self._slabs = cut_slabs(len(sums.weights), work, self._SLAB_PASSES * self.values.size)
        self._room = self._new_room() if len(self._slabs) == 1 else None

    def _new_room(self) -> tuple[np.ndarray, np.ndarray]:
        width = len(self.values) | 1  # an even stride would crowd the cache's sets
        n_rows = min(max(4096 // width, 64), 256)
        return allocate((n_rows, width, LANES)), allocate(self.values.shape)

    def expect(
        self, n_jobs: int | None, row_slopes: np.ndarray = _NO_SLOPES, nodes: np.ndarray = _NO_NODES
    ) -> tuple[float, np.ndarray]:
        """Return the log-likelihood, and the expected counts laid out like `values`.

        With `row_slopes`, row ``i`` has ``row_slopes[i] * nodes`` added to its log-likelihoods;
        `nodes` is 1 x vectors x LANES. The counts last until the next call.
        """
        table_kernels.add_up(self.sums.pairs, self.logs, self.values)
        if self._room:
            counts = self._expect_rows(row_slopes, nodes, self._slabs[0])
        else:
            run = functools.partial(self._expect_rows, row_slopes, nodes)
            parts = thread_map(run, self._slabs, n_jobs)
            counts = next(parts)
            for part in parts:
                counts += part
        table_kernels.hand_down(self.sums.pairs, counts)
        return table_kernels.total_loglik(self._packed_weights, self._packed_out), counts

    def _expect_rows(self, row_slopes: np.ndarray, nodes: np.ndarray, rows: slice) -> np.ndarray:
        sums, (work, counts) = self.sums, self._room or self._new_room()
        counts.fill(0)
        table_kernels.expect(
            rows.start, rows.stop, sums.starts, sums.terms, sums.weights, row_slopes, self._out,
            self.values, self.logs, self.floor, nodes, work, counts,
        )  # fmt: skip
        return counts

    def fill(self, leaves: np.ndarray, prior: np.ndarray) -> None:
        """Set the leaves, items x levels x classes, and the prior; classes fill whole vectors."""
        n_leaves = self.sums.n_leaves
        self.values[:, 1 : n_leaves + 1] = leaves.reshape(n_leaves, -1, LANES).transpose(1, 0, 2)
        self.values[:, n_leaves + 1] = prior.reshape(-1, LANES)

    def leaves(self, counts: np.ndarray) -> np.ndarray:
        """Return the counts of the leaves, and last of the prior, as nodes x classes."""
        return (
            counts[:, 1 : self.sums.n_leaves + 2]
            .transpose(1, 0, 2)
            .reshape(self.sums.n_leaves + 1, -1)
        )

    @property
    def weighted_means(self) -> np.ndarray:
        """Each row's weight times its posterior mean of the nodes, after a step with slopes."""
        return self._out[3, : len(self.sums.weights)]


class InterpolatedTable(Table):
    """A table on a few supporting nodes, from which a fine quadrature is interpolated.

    A long test needs many nodes because its posteriors are narrow, but each item's log-likelihood
    is smooth. So the rows are summed on the few nodes, and only those sums are spread over the
    many. The posteriors go back by the transposed `interpolation`, supports x nodes: the counts
    then give any smooth function of ability the same total as the fine quadrature would.
    """

    _SLAB_PASSES = 10  # it outgrows the cache

    def __init__(self, sums: SharedSums, interpolation: np.ndarray) -> None:
        super().__init__(sums, len(interpolation))
        self._interpolation = interpolation

    def _new_room(self) -> tuple[np.ndarray, np.ndarray]:
        n_rows = min(len(self.sums.weights), _INTERPOLATED_ROWS)
        return allocate((n_rows, len(self.values), LANES)), allocate(self.values.shape)

    def _expect_rows(self, row_slopes: np.ndarray, nodes: np.ndarray, rows: slice) -> np.ndarray:
        sums, (room, counts) = self.sums, self._room or self._new_room()
        counts.fill(0)
        for first in range(rows.start, rows.stop, len(room)):
            own = slice(first, min(first + len(room), rows.stop))
            work, starts = room[: own.stop - first], sums.starts[first : own.stop + 1]
            table_kernels.gather(starts, sums.terms, self.values, work)
            matrix = work.reshape(len(work), -1)
            for start in range(0, len(matrix), 256):  # few enough to stay in the cache
                self._to_posteriors(matrix[start : start + 256], first + start)
            table_kernels.scatter(starts, sums.terms, work, counts)
        return counts

    def _to_posteriors(self, matrix: np.ndarray, first: int) -> None:
        """Turn the log-likelihoods of the rows from `first` into their weighted posteriors."""
        rows, posterior = slice(first, first + len(matrix)), matrix @ self._interpolation
        peaks = posterior.max(axis=1, keepdims=True)
        posterior -= peaks
        np.exp(np.maximum(posterior, table_kernels.NEGLIGIBLE, out=posterior), out=posterior)
        totals = posterior.sum(axis=1)
        self._out[:2, rows] = totals, peaks[:, 0]
        np.matmul(posterior, self._interpolation.T, out=matrix)
        matrix *= (self.sums.weights[rows] / totals)[:, None]
