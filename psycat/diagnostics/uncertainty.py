"""The information matrix, and the standard errors that follow from it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from .mixture import Block, Derivatives, Mixture, Quantities, check_size

METHODS = ("observed", "opg", "opg_items", "opg_by_item")


class Covariance(NamedTuple):
    """A generalised inverse of the information, and the directions on which there is none."""

    matrix: np.ndarray
    unknown: np.ndarray  # parameters x directions
    scale: np.ndarray

    def of(self, gradients: np.ndarray, parameters: np.ndarray | slice) -> np.ndarray:
        """Return the covariance of functions of some parameters; NaN for the unidentified."""
        covariance = gradients @ self.matrix[parameters][:, parameters] @ gradients.T
        scaled = gradients * self.scale[parameters]
        outside = np.linalg.norm(scaled @ self.unknown[parameters], axis=1)
        lost = outside > 1e-3 * np.linalg.norm(scaled, axis=1)
        covariance[lost] = covariance[:, lost] = np.nan
        return covariance


def find_covariance(mixture: Mixture, derivatives: Derivatives, method: str) -> Covariance:
    """Return the covariance of the free parameters; see ``Calibration.standard_errors``."""
    n_item, size = len(derivatives.owners), len(derivatives.at_bound)
    check_size(size * size, "standard errors")
    sampling = not np.array_equal(mixture.sample.weights, mixture.sample.variances)
    outer, middle, crossed = np.zeros((3, size, size))
    for block in mixture.blocks(size):
        scores = _row_scores(block, mixture, derivatives)
        outer += _weighted_square(scores, block.sample.weights)
        if sampling:
            middle += _weighted_square(scores, block.sample.variances)
        if method == "observed":
            _add_item_pairs(block, mixture, derivatives, crossed)

    owners = np.concatenate([derivatives.owners, -1 - np.arange(size - n_item)])
    same_item = owners[:, None] == owners
    if method == "observed":
        _add_curvature(mixture, derivatives, crossed)
        # At a bound the likelihood has no peak, so such a parameter is taken by itself.
        inside, held = ~derivatives.at_bound, derivatives.at_bound
        information = (outer - crossed) * np.outer(inside, inside)
        information += outer * (same_item & np.outer(held, held))
    elif method == "opg":
        information = outer
    else:
        information = outer * (same_item if method == "opg_by_item" else owners >= 0)
        information[n_item:] = 0
    information[range(n_item), range(n_item)] += derivatives.penalty
    covariance = _invert(information)
    if sampling:
        middle[range(n_item), range(n_item)] += derivatives.penalty
        return covariance._replace(matrix=covariance.matrix @ middle @ covariance.matrix)
    return covariance


def _weighted_square(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    scaled = rows * np.sqrt(weights)[:, None]
    return scaled.T @ scaled


def _row_scores(block: Block, mixture: Mixture, derivatives: Derivatives) -> np.ndarray:
    """Return the gradient of each row's log-likelihood: rows x parameters."""
    owners, slopes = derivatives.owners, derivatives.slopes
    p = mixture.p[owners]
    gain = block.right[:, owners] * (block.posterior @ (slopes / p).T)
    loss = block.wrong[:, owners] * (block.posterior @ (slopes / (1 - p)).T)
    return np.hstack([gain - loss, block.posterior @ derivatives.scores.T])


def _add_item_pairs(
    block: Block, mixture: Mixture, derivatives: Derivatives, total: np.ndarray
) -> None:
    """Add the likelihood's relative second derivatives in the parameters of two items."""
    for c in np.flatnonzero(block.posterior.max(axis=0) > 1e-10):
        rows, p = np.flatnonzero(block.posterior[:, c] > 1e-10), mixture.p[:, c]
        residuals = block.right[rows] / p - block.wrong[rows] / (1 - p)
        products = _weighted_square(residuals, (block.sample.weights * block.posterior[:, c])[rows])
        np.fill_diagonal(products, 0)
        moving = np.flatnonzero(derivatives.slopes[:, c])
        slopes, owners = derivatives.slopes[moving, c], derivatives.owners[moving]
        total[np.ix_(moving, moving)] += products[owners][:, owners] * np.outer(slopes, slopes)


def _add_curvature(mixture: Mixture, derivatives: Derivatives, total: np.ndarray) -> None:
    """Add those within an item, and between an item and the population.

    Those within the population are zero if it is saturated, and otherwise zero on average.
    """
    (right, wrong), owners = mixture.counts, derivatives.owners
    residuals = right / mixture.p - wrong / (1 - mixture.p)
    first, second = derivatives.pairs.T
    total[first, second] += (derivatives.bends * residuals[owners[first]]).sum(axis=1)
    between = (derivatives.slopes * residuals[owners]) @ derivatives.scores.T
    total[: len(owners), len(owners) :] += between
    total[len(owners) :, : len(owners)] += between.T


def _invert(information: np.ndarray) -> Covariance:
    diagonal = np.diag(information)
    known = diagonal > 1e-8
    scale = 1 / np.sqrt(np.where(known, diagonal, 1))
    unit = information * np.outer(scale * known, scale * known)
    values, vectors = np.linalg.eigh(unit)
    kept = values > 1e-9
    root = vectors[:, kept] / np.sqrt(values[kept]) * scale[:, None]
    return Covariance(root @ root.T, vectors[:, ~kept], scale)


def with_intervals(
    quantities: list[Quantities], variances: list[np.ndarray], level: float, index: pd.Index
) -> pd.DataFrame:
    """Return estimates with standard errors and Wald intervals.

    A probability, unless it is all but 0 or 1, has Wilson's interval for the sample size that its
    standard error implies, which keeps its coverage near the ends.
    """
    values = np.concatenate([[], *(each.values for each in quantities)])
    bounded = np.concatenate([[], *(each.are_probabilities for each in quantities)]) > 0
    se = np.sqrt(np.maximum(np.concatenate([[], *variances]), 0))
    reach = scipy.special.ndtri((1 + level) / 2) * se
    lower, upper = values - reach, values + reach
    inside = bounded & (np.minimum(values, 1 - values) > 1e-3)
    p = values[inside]
    pull = reach[inside] ** 2 / (p * (1 - p))
    half = np.sqrt(pull * p * (1 - p) + pull**2 / 4)
    lower[inside], upper[inside] = (p + pull / 2 + np.array([-half, half])) / (1 + pull)
    lower[bounded], upper[bounded] = np.clip([lower[bounded], upper[bounded]], 0, 1)
    return pd.DataFrame({"estimate": values, "se": se, "lower": lower, "upper": upper}, index)
