"""The gradient of each examinee's log-likelihood, and the information matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from ..models.sample import Sample
from .information_kernels import NEGLIGIBLE, add_rows
from .mixture import Block, Derivatives, Mixture, at_places

# Up to here one dense way serves every row, and nothing is compiled.
_FEW_PARAMETERS = 600


class Information(NamedTuple):
    """Sums over examinees, each parameters x parameters.

    Attributes
    ----------
    information : ndarray
        Minus the Hessian of the log-likelihood, or the outer product of the gradients.
    among_held : ndarray
        That outer product, for the parameters that a bound holds.
    variance : ndarray or None
        The sampling variance of the weighted gradient.
    """

    information: np.ndarray
    among_held: np.ndarray
    variance: np.ndarray | None


def sum_groups(
    mixtures: Sequence[Mixture],
    derivatives: Sequence[Derivatives],
    observed: bool,
    sandwich: bool,
    held: np.ndarray,
) -> Information:
    """Return :meth:`Scores.information` of all the groups; `held` is a mask of all parameters."""
    totals: list[np.ndarray] = []
    for mixture, own in zip(mixtures, derivatives, strict=True):
        bounded = np.flatnonzero(held[own.places])
        found = Scores(mixture, own).information(observed, sandwich, bounded)
        every, some = (own.places, len(held)), (held.cumsum()[own.places[bounded]] - 1, held.sum())
        placed = [
            at_places(at_places(matrix, *where).T, *where).T
            for matrix, where in zip(found, (every, some, every), strict=True)
            if matrix is not None
        ]
        for total, matrix in zip(totals, placed, strict=False):
            total += matrix
        totals = totals or placed
    return Information(totals[0], totals[1], totals[2] if sandwich else None)


class Scores:
    """The gradients of a mixture's log-likelihood.

    Attributes
    ----------
    by_class : scores x item parameters x classes
        The gradient of the log-probability of each score, were the class known.
    """

    def __init__(self, mixture: Mixture, derivatives: Derivatives) -> None:
        self.mixture, self.derivatives = mixture, derivatives
        self.size = len(derivatives.at_bound)
        self._inverse = np.divide(1, mixture.p, out=np.zeros(mixture.p.shape), where=mixture.p > 0)
        self.by_class = np.take(self._inverse.transpose(1, 0, 2), derivatives.columns, axis=1)
        self.by_class[0] *= -derivatives.jacobian.sum(axis=1)
        self.by_class[1:] *= derivatives.jacobian.transpose(1, 0, 2)

    def of_rows(self, block: Block, some: np.ndarray | None = None) -> np.ndarray:
        """Return the gradient of each row's log-likelihood, in all parameters or in `some`."""
        columns, population, by_class = (
            self.derivatives.columns,
            self.derivatives.population,
            self.by_class,
        )
        if some is not None:
            own = some[some < len(columns)]
            population = population[some[len(own) :] - len(columns)]
            columns, by_class = columns[own], by_class[:, own]
        scores = np.zeros((len(columns) + len(population), len(block.posterior)))
        answers = np.ascontiguousarray(block.sample.answers.T)[columns]
        for score, slopes in enumerate(by_class):
            terms = slopes @ block.posterior.T
            terms *= answers == score
            scores[: len(columns)] += terms
        scores[len(columns) :] = population @ block.posterior.T
        return scores.T

    def information(self, observed: bool, sandwich: bool, held: np.ndarray) -> Information:
        """Return the `observed` information or the outer product, and what else is asked for.

        Only the lower triangles are summed, and in a large model each row goes the cheapest way.
        """
        total, some = np.zeros((self.size, self.size)), np.zeros((len(held), len(held)))
        variance = np.zeros_like(total) if sandwich else None
        expand = observed and self._is_dense_and_smooth()
        for block in self.mixture.blocks(min(self.size, _FEW_PARAMETERS * 2)):
            weights = block.sample.weights
            if len(held):
                add_squares(some, self.of_rows(block, held), weights)
            if variance is not None:
                rest = self._add_sparse_rows(block, block.sample.variances, False, variance)
                add_squares(variance, self.of_rows(rest), rest.sample.variances)
            if expand:
                self._add_by_expansion(block, total)
                continue
            rest = self._add_sparse_rows(block, weights, observed, total)
            add_squares(total, self.of_rows(rest), rest.sample.weights)
            if observed:
                self._take_item_pairs(rest, total)
        if expand:
            self._add_within_columns(total)
        if observed:
            self._take_curvature(total)
        for matrix in (total, some, variance):
            if matrix is not None:
                mirror(matrix)
        return Information(total, some, variance)

    def _add_sparse_rows(
        self, block: Block, weights: np.ndarray, observed: bool, total: np.ndarray
    ) -> Block:
        """Add the rows with few answers, or one likely class, and return the others."""
        if self.size <= _FEW_PARAMETERS:
            return block
        derivatives, (sample, chosen, posterior) = self.derivatives, block
        starts = np.searchsorted(derivatives.columns, np.arange(len(self.mixture.p) + 1))
        lengths = (sample.answers >= 0) @ np.diff(starts).astype(float)
        n_classes = (posterior > NEGLIGIBLE).sum(axis=1) * observed
        # In nanoseconds: scattered sums, beside BLAS.
        costs = lengths**2 * (n_classes != 1) * (1 + n_classes / 20)
        costs += (lengths + len(derivatives.population)) * len(derivatives.population)
        dense = costs > (self.size**2 + n_classes * len(self.mixture.p) ** 2) / 40
        if dense.all():
            return block
        few = np.ascontiguousarray(posterior[~dense])
        given = sample.answers[~dense], weights[~dense], few
        add_rows(*given, starts, self.by_class, few @ derivatives.population.T, observed, total)
        rest = Sample(sample.answers[dense], sample.weights[dense], sample.variances[dense])
        return Block(rest, chosen[dense], posterior[dense])

    def _is_dense_and_smooth(self) -> bool:
        """Return whether this is a long test of ability, most of which each examinee answered."""
        sample = self.mixture.sample
        if self.size <= _FEW_PARAMETERS or sample.counts[1].mean() < 0.15 * sample.size:
            return False
        return bool(self.derivatives.jacobian.any(axis=1).mean() > 0.9)

    def _add_by_expansion(self, block: Block, total: np.ndarray) -> None:
        """Subtract the posterior covariance of each row's gradient, and add the population's terms.

        The covariance is a sum over the polynomials that are orthonormal under the posterior. Over
        a narrow posterior a gradient is nearly linear, so that two or three suffice.
        """
        posterior, weights, n_item = (
            block.posterior,
            block.sample.weights,
            len(self.derivatives.columns),
        )
        rows = self.of_rows(block)
        total[n_item:] += (rows[:, n_item:].T * weights) @ rows
        posterior = posterior * (posterior > NEGLIGIBLE)
        nodes = np.arange(posterior.shape[1]) - posterior.argmax(axis=1)[:, None]
        polynomials, enough = [np.ones(posterior.shape)], 1e-6 * weights @ np.square(rows)
        for _ in range(posterior.shape[1] - 1):
            term = nodes * polynomials[-1]
            for earlier in polynomials * 2:  # once would leave rounding errors that grow
                term -= (posterior * term * earlier).sum(axis=1, keepdims=True) * earlier
            squares = (posterior * term**2).sum(axis=1, keepdims=True)
            polynomials.append(term * (squares > 1e-12) / np.sqrt(squares + 1e-300))
            rows = self.of_rows(block._replace(posterior=posterior * polynomials[-1]))
            rows[:, n_item:] = 0
            if (weights @ np.square(rows) <= enough + 1e-12).all():
                return
            add_squares(total, rows, weights, -1)

    def _add_within_columns(self, total: np.ndarray) -> None:
        """Add the posterior mean of the gradient's square, for the parameters of one column."""
        for column, counts in enumerate(self.mixture.counts):
            own = self.derivatives.of_column(column)
            slopes = self.by_class[:, own]
            total[own, own] += ((slopes * counts[:, None]) @ slopes.transpose(0, 2, 1)).sum(axis=0)

    def _take_item_pairs(self, block: Block, total: np.ndarray) -> None:
        """Subtract the likelihood's relative second derivatives in two columns' parameters."""
        columns, jacobian = self.derivatives.columns, self.derivatives.jacobian
        weighted = block.posterior.T * block.sample.weights
        likely, moves = block.posterior.T > NEGLIGIBLE, np.asarray(jacobian.any(axis=1)).T
        shares, every = likely.sum(axis=1) / max(likely.shape[1], 1), np.arange(len(columns))
        for c in np.flatnonzero(shares).tolist():
            rows = likely[c].nonzero()[0] if shares[c] < 0.7 else slice(None)
            weights, moving = weighted[c, rows], every[moves[c]]
            own = columns[moving]
            if jacobian.shape[1] == 1:  # a column's parameters then share one residual
                wrong, right = self._inverse[:, :, c].T
                residuals = block.chosen[rows, 0] * (-wrong / right)
                residuals += block.chosen[rows, 1]
                residuals *= np.sqrt(weights)[:, None]
                products, slopes = residuals.T @ residuals, jacobian[moving, 0, c] * right[own]
                np.fill_diagonal(products, 0)
                # The matrix is symmetric, and whole rows are the quickest to take.
                products = (products[own] * slopes[:, None]).T.copy()[own]
                products *= slopes[:, None]
            else:
                table = np.vstack([self.by_class[:, moving, c], np.zeros(len(moving))])
                answers = block.sample.answers[rows][:, own]
                products = weighted_square(np.take_along_axis(table, answers, 0), weights)
                products *= own[:, None] != own
            if len(moving) == len(columns):
                total[: len(columns), : len(columns)] -= products
            else:
                total.reshape(-1)[moving[:, None] * len(total) + moving] -= products

    def _take_curvature(self, total: np.ndarray) -> None:
        """Subtract those within a column, and between a column and the population.

        Those within the population are zero if it is saturated, and otherwise zero on average.
        """
        derivatives, columns = self.derivatives, self.derivatives.columns
        ratios = self.mixture.counts * self._inverse
        residuals = ratios[:, 1:] - ratios[:, :1]
        if len(derivatives.pairs):
            first, second = derivatives.pairs.T
            own = residuals[columns[first]]
            total[first, second] -= np.einsum("kxc,kxc->k", derivatives.hessian, own)
        by_class = np.einsum("kxc,kxc->kc", derivatives.jacobian, residuals[columns])
        between = by_class @ derivatives.population.T
        total[len(columns) :, : len(columns)] -= between.T


def mirror(matrix: np.ndarray) -> None:
    """Copy the lower triangle onto the upper, in strips that stay in the cache."""
    for start in range(0, len(matrix), 256):
        strip, corner = slice(start, start + 256), matrix[start : start + 256, start : start + 256]
        corner[:] = np.tril(corner) + np.tril(corner, -1).T
        matrix[strip, start + 256 :] = matrix[start + 256 :, strip].T


def add_squares(total: np.ndarray, rows: np.ndarray, weights: np.ndarray, sign: int = 1) -> None:
    """Add :func:`weighted_square` to the lower triangle of `total`, with no second matrix."""
    if rows.size:
        scaled = rows * np.sqrt(weights)[:, None]
        scipy.linalg.blas.dsyrk(sign, scaled, 1.0, total.T, trans=1, overwrite_c=True)


def weighted_square(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the sum of the rows' outer products, each times its weight."""
    scaled = rows * np.sqrt(weights)[:, None]
    return scaled.T @ scaled
