"""The gradient of each examinee's log-likelihood, and the information matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .mixture import Block, Derivatives, Mixture, at_places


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
        self.by_class = self._inverse.transpose(1, 0, 2)[:, derivatives.columns]
        self.by_class[0] *= -derivatives.jacobian.sum(axis=1)
        self.by_class[1:] *= derivatives.jacobian.transpose(1, 0, 2)

    def of_rows(self, block: Block) -> np.ndarray:
        """Return the gradient of each row's log-likelihood: rows x parameters."""
        columns = self.derivatives.columns
        scores = np.zeros((len(block.posterior), self.size))
        answers = block.sample.answers[:, columns]
        for score, slopes in enumerate(self.by_class):
            scores[:, : len(columns)] += (block.posterior @ slopes.T) * (answers == score)
        scores[:, len(columns) :] = block.posterior @ self.derivatives.population.T
        return scores

    def information(self, observed: bool, sandwich: bool, held: np.ndarray) -> Information:
        """Return the `observed` information or the outer product, and what else is asked for."""
        total, some = np.zeros((self.size, self.size)), np.zeros((len(held), len(held)))
        variance = np.zeros_like(total) if sandwich else None
        for block in self.mixture.blocks(self.size):
            rows = self.of_rows(block)
            total += weighted_square(rows, block.sample.weights)
            some += weighted_square(rows[:, held], block.sample.weights)
            if variance is not None:
                variance += weighted_square(rows, block.sample.variances)
            if observed:
                self._take_item_pairs(block, total)
        if observed:
            self._take_curvature(total)
        return Information(total, some, variance)

    def _take_item_pairs(self, block: Block, total: np.ndarray) -> None:
        """Subtract the likelihood's relative second derivatives in two columns' parameters."""
        columns, jacobian = self.derivatives.columns, self.derivatives.jacobian
        for c in np.flatnonzero(block.posterior.max(axis=0) > 1e-10):
            rows = np.flatnonzero(block.posterior[:, c] > 1e-10)
            weights = block.sample.weights[rows] * block.posterior[rows, c]
            moving = np.flatnonzero(jacobian[:, :, c].any(axis=1))
            own = columns[moving]
            if jacobian.shape[1] == 1:  # a column's parameters then share one residual
                wrong, right = self._inverse[:, :, c].T
                residuals = block.chosen[rows, 1] * right - block.chosen[rows, 0] * wrong
                slopes = jacobian[moving, 0, c]
                products = weighted_square(residuals, weights)
                np.fill_diagonal(products, 0)
                products = products[own][:, own] * np.outer(slopes, slopes)
            else:
                table = np.vstack([self.by_class[:, moving, c], np.zeros(len(moving))])
                answers = block.sample.answers[rows][:, own]
                products = weighted_square(np.take_along_axis(table, answers, 0), weights)
                products *= own[:, None] != own
            total[np.ix_(moving, moving)] -= products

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
        total[: len(columns), len(columns) :] -= between
        total[len(columns) :, : len(columns)] -= between.T


def mirror(matrix: np.ndarray) -> None:
    """Copy the lower triangle onto the upper, in strips that stay in the cache."""
    for start in range(0, len(matrix), 256):
        strip, corner = slice(start, start + 256), matrix[start : start + 256, start : start + 256]
        corner[:] = np.tril(corner) + np.tril(corner, -1).T
        matrix[strip, start + 256 :] = matrix[start + 256 :, strip].T


def weighted_square(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the sum of the rows' outer products, each times its weight."""
    scaled = rows * np.sqrt(weights)[:, None]
    return scaled.T @ scaled
