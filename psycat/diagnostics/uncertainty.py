"""The information matrix, and the standard errors that follow from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from .clusters import Clusters
from .information import mirror, sum_groups
from .mixture import Derivatives, Mixture, Quantities, check_size, count_parameters

METHODS = ("observed", "opg", "opg_items", "opg_by_item")
_MOST_FOR_EIGENVALUES = 1000


class Covariance(NamedTuple):
    """A generalised inverse of the information, and the directions on which there is none."""

    matrix: np.ndarray
    unknown: np.ndarray  # parameters x directions
    scale: np.ndarray
    df: float = np.inf  # of the estimate of the variance

    def of(self, gradients: np.ndarray, parameters: np.ndarray) -> np.ndarray:
        """Return the covariance of functions of some parameters; NaN for the unidentified."""
        covariance = gradients @ self.matrix[parameters[:, None], parameters] @ gradients.T
        if not self.unknown.size:
            return covariance
        scaled = gradients * self.scale[parameters]
        outside = np.linalg.norm(scaled @ self.unknown[parameters], axis=1)
        lost = outside > 1e-3 * np.linalg.norm(scaled, axis=1)
        covariance[lost] = covariance[:, lost] = np.nan
        return covariance


def find_covariance(
    mixtures: Sequence[Mixture],
    derivatives: Sequence[Derivatives],
    method: str,
    clusters: Clusters | None = None,
    prior: np.ndarray | None = None,
) -> Covariance:
    """Return the covariance of the free parameters; see ``Calibration.standard_errors``.

    With the information of a `prior`, it is the covariance of their posterior.
    """
    size = count_parameters(each.places for each in derivatives)
    check_size(size * size, "standard errors")
    columns, held, penalty = -1 - np.arange(size), np.zeros(size, bool), np.zeros(size)
    for own in derivatives:
        held[own.places[own.at_bound]] = True
        columns[own.places[: len(own.columns)]] = own.columns
        penalty[own.places[: len(own.columns)]] = own.penalty
    _check_rank(mixtures, method, columns)
    sandwich = clusters is None and any(mixture.is_weighted for mixture in mixtures)
    information, among_held, variance = sum_groups(
        mixtures, derivatives, method == "observed", sandwich, held
    )
    if method == "observed":
        # At a bound the likelihood has no peak, so such a parameter is taken by itself.
        information[held] = information[:, held] = 0
        information[np.ix_(held, held)] = among_held * (columns[held, None] == columns[held])
    elif method != "opg":
        information *= columns[:, None] == columns if method == "opg_by_item" else columns >= 0
        information[columns < 0] = 0
    information[np.diag_indices(size)] += penalty
    if prior is not None:
        information = _without_negative_part(information, prior)
        information += prior
    covariance = invert(information)
    if clusters is not None:
        variance = clusters.variance(mixtures, derivatives, [own.places for own in derivatives])
        covariance = covariance._replace(df=clusters.df)
    if variance is None:
        return covariance
    variance[np.diag_indices(size)] += penalty
    if prior is not None:  # whose weight was raised by the design effect, to match the counts
        samples = [mixture.sample for mixture in mixtures]
        variance += prior * sum(s.variances.sum() for s in samples) / sum(s.size for s in samples)
    return covariance._replace(matrix=covariance.matrix @ variance @ covariance.matrix)


def _without_negative_part(information: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Away from its maximum a small sample's likelihood may curve upwards, which tells nothing."""
    if len(prior) > _MOST_FOR_EIGENVALUES:  # they are spared if half of the prior outweighs it
        trial = prior / 2
        trial += information
        trial[np.diag_indices(len(trial))] += 1e-9
        if not scipy.linalg.lapack.dpotrf(trial.T, overwrite_a=True, clean=False)[1]:
            return information
    unit = np.sqrt(np.maximum(np.diag(information), 0) + np.diag(prior) + 1e-12)
    scaled = information / np.outer(unit, unit)
    if not scipy.linalg.lapack.dpotrf(scaled + 1e-9 * np.eye(len(unit)))[1]:  # there is none
        return information
    values, vectors = scipy.linalg.eigh(scaled, subset_by_value=(-np.inf, 0))
    vectors *= unit[:, None]
    return np.asarray(information - vectors * values @ vectors.T)


def _check_rank(mixtures: Sequence[Mixture], method: str, columns: np.ndarray) -> None:
    """Refuse an outer product of fewer gradients than there are item parameters."""
    n_rows, n_parameters = sum(len(m.sample.weights) for m in mixtures), (columns >= 0).sum()
    if method in ("opg", "opg_items") and n_rows <= n_parameters:
        raise ValueError(
            f"the method {method!r} needs many more examinees than parameters, and there are "
            f"{n_rows:,} different rows of answers for {n_parameters:,} item parameters: use "
            "'observed' or 'opg_by_item'"
        )


def invert(information: np.ndarray) -> Covariance:
    """Return the generalised inverse of a symmetric matrix, which is overwritten.

    Cholesky's factorisation with pivots finds the rank in a tenth of the time of eigenvalues.
    """
    known, size = np.diag(information) > 1e-8, len(information)
    scale = 1 / np.sqrt(np.where(known, np.diag(information), 1))
    information *= (scale * known)[:, None]
    information *= scale * known
    if not known.any():
        return Covariance(information, np.eye(size), scale)
    lapack = scipy.linalg.lapack
    by_column = information if information.flags.f_contiguous else information.T
    factor, pivots, rank, _ = lapack.dpstrf(by_column, tol=1e-9, overwrite_a=True)
    back, unknown, rest = np.argsort(pivots), np.empty((size, 0)), np.arange(rank, size)
    if rank < size:
        tied = scipy.linalg.solve_triangular(factor[:rank, :rank], factor[:rank, rank:])
        unknown = np.linalg.qr(np.vstack([-tied, np.eye(size - rank)]))[0][back]
        factor[:, rank:] = 0
        factor[rest, rest] = 1
    inverse = lapack.dpotri(factor, overwrite_c=True)[0].T
    inverse[rest, rest] = 0
    mirror(inverse)
    inverse = inverse[np.ix_(back, back)]
    inverse *= scale
    inverse *= scale[:, None]
    return Covariance(inverse, unknown, scale)


def with_intervals(
    quantities: list[Quantities],
    variances: list[np.ndarray],
    level: float,
    index: pd.Index,
    df: float,
    posterior: bool = False,
) -> pd.DataFrame:
    """Return estimates with standard errors and Wald intervals.

    A probability, unless it is all but 0 or 1, has Wilson's interval for the sample size that its
    standard error implies, which keeps its coverage near the ends. If the estimates are the means
    of a `posterior`, it has the quantiles of the beta distribution with that mean and variance.
    """
    values = np.concatenate([[], *(each.values for each in quantities)])
    bounded = np.concatenate([[], *(each.are_probabilities for each in quantities)]) > 0
    se = np.sqrt(np.maximum(np.concatenate([[], *variances]), 0))
    reach = scipy.special.stdtrit(df, (1 + level) / 2) * se
    lower, upper = values - reach, values + reach
    inside = bounded & (np.minimum(values, 1 - values) > 1e-3)
    p = values[inside]
    pull = reach[inside] ** 2 / (p * (1 - p))
    half = np.sqrt(pull * p * (1 - p) + pull**2 / 4)
    lower[inside], upper[inside] = (p + pull / 2 + np.array([-half, half])) / (1 + pull)
    if posterior:
        size = np.maximum(scipy.special.ndtri((1 + level) / 2) ** 2 / (pull + 1e-12) - 1, 1)
        tails = np.array([[1 - level], [1 + level]]) / 2
        lower[inside], upper[inside] = scipy.special.betaincinv(p * size, (1 - p) * size, tails)
    lower[bounded], upper[bounded] = np.clip([lower[bounded], upper[bounded]], 0, 1)
    return pd.DataFrame({"estimate": values, "se": se, "lower": lower, "upper": upper}, index)
