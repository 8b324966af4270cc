"""The information matrix, and the standard errors that follow from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from .information import Scores, weighted_square
from .mixture import Derivatives, Mixture, Quantities, check_size

METHODS = ("observed", "opg", "opg_items", "opg_by_item")


class Covariance(NamedTuple):
    """A generalised inverse of the information, and the directions on which there is none."""

    matrix: np.ndarray
    unknown: np.ndarray  # parameters x directions
    scale: np.ndarray

    def of(self, gradients: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """Return the covariance of functions of some parameters; NaN for the unidentified."""
        covariance = gradients @ self.matrix[np.ix_(parameters, parameters)] @ gradients.T
        scaled = gradients * self.scale[parameters]
        outside = np.linalg.norm(scaled @ self.unknown[parameters], axis=1)
        lost = outside > 1e-3 * np.linalg.norm(scaled, axis=1)
        covariance[lost] = covariance[:, lost] = np.nan
        return covariance


def find_covariance(
    mixtures: Sequence[Mixture], derivatives: Sequence[Derivatives], method: str
) -> Covariance:
    """Return the covariance of the free parameters; see ``Calibration.standard_errors``."""
    size = 1 + max(each.positions.max(initial=-1) for each in derivatives)
    check_size(size * size, "standard errors")
    sampling = not all(np.array_equal(m.sample.weights, m.sample.variances) for m in mixtures)
    outer, middle, crossed = sums = np.zeros((3, size, size))
    columns, held, penalty = -1 - np.arange(size), np.zeros(size, bool), np.zeros(size)
    for mixture, own in zip(mixtures, derivatives, strict=True):
        scores, places = Scores(mixture, own), own.positions
        local = sums if own.places is None else np.zeros((3, scores.size, scores.size))
        for block in mixture.blocks(scores.size):
            rows = scores.of_rows(block)
            local[0] += weighted_square(rows, block.sample.weights)
            if sampling:
                local[1] += weighted_square(rows, block.sample.variances)
            if method == "observed":
                scores.add_item_pairs(block, local[2])
        if method == "observed":
            scores.add_curvature(local[2])
        if own.places is not None:
            sums[:, places[:, None], places] += local
        held[places] |= own.at_bound
        columns[places[: len(own.columns)]] = own.columns
        penalty[places[: len(own.columns)]] = own.penalty

    same_item = columns[:, None] == columns
    if method == "observed":
        # At a bound the likelihood has no peak, so such a parameter is taken by itself.
        information = (outer - crossed) * np.outer(~held, ~held)
        information += outer * (same_item & np.outer(held, held))
    elif method == "opg":
        information = outer
    else:
        information = outer * (same_item if method == "opg_by_item" else columns >= 0)
        information[columns < 0] = 0
    information[np.diag_indices(size)] += penalty
    covariance = _invert(information)
    if sampling:
        middle[np.diag_indices(size)] += penalty
        return covariance._replace(matrix=covariance.matrix @ middle @ covariance.matrix)
    return covariance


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
