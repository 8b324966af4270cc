"""M2, the test of a whole model's fit to the margins of single items and of pairs.

The moments are the share of each score above 0 and the mean product of each pair's scores. That
is M2 (Maydeu-Olivares and Joe 2006) for dichotomous items, and C2 (Cai and Monroe 2014) for others.
"""

from collections.abc import Sequence

import numpy as np
import scipy

from ..models.sample import Sample
from .margins import Margins
from .mixture import Derivatives, Mixture, at_places, check_size, count_parameters

MOST_MOMENTS = 6000


def count_moments(margins: Margins) -> int:
    """Return the number of moments of one group."""
    return len(_single_moments(margins)[0]) + len(margins.first)


def _single_moments(margins: Margins) -> tuple[np.ndarray, np.ndarray]:
    """Return the item and the score of each share."""
    (mixture,) = margins.mixtures
    possible = (mixture.p[:, :, 0] > 0) & mixture.observed.any(axis=1, keepdims=True)
    items, scores = np.nonzero(possible & (possible.cumsum(axis=1) > 1))
    return items, scores


def m2(
    mixtures: Sequence[Mixture], margins: Sequence[Margins], derivatives: Sequence[Derivatives]
) -> tuple[float, int]:
    """Return M2, NaN without degrees of freedom, and those. Each argument has one entry a group."""
    sizes = [count_moments(each) for each in margins]
    size = count_parameters(each.places for each in derivatives)
    check_size(sum(sizes) * size, "M2")
    whitened = [_whiten(*each) for each in zip(mixtures, margins, derivatives, strict=True)]
    residuals = np.concatenate([each[:, 0] for each in whitened])
    pairs = zip(whitened, derivatives, strict=True)
    jacobian = np.vstack([at_places(each[:, 1:], own.places, size) for each, own in pairs])
    lengths = np.linalg.norm(jacobian, axis=0)
    jacobian = jacobian[:, lengths > 1e-6] / lengths[lengths > 1e-6]
    basis = scipy.linalg.orth(jacobian, rcond=1e-11) if jacobian.size else jacobian
    df = len(residuals) - basis.shape[1]
    residuals = residuals - basis @ (basis.T @ residuals)
    return float(residuals @ residuals) if df > 0 else np.nan, df


def _whiten(steps: Mixture, margins: Margins, derivatives: Derivatives) -> np.ndarray:
    """Return the residuals beside their Jacobian, in units that make the residuals independent."""
    mixture = steps.by_item
    p, prior, n_items = mixture.p, mixture.prior, len(mixture.p)
    items, scores = _single_moments(margins)
    # A share is taken as a product with one more item, on which everybody scores 1.
    first = np.concatenate([items, margins.first])
    second = np.concatenate([np.full(len(items), n_items), margins.second])
    means = np.vstack([mixture.expected_scores, np.ones(len(prior)), p[items, scores]])
    leading = np.concatenate([n_items + 1 + np.arange(len(items)), margins.first])
    values = np.tile(mixture.categories.astype(float), (len(first), 1))
    values[: len(items)] = mixture.categories == scores[:, None]

    shares = mixture.observed[items, scores] / mixture.observed.sum(axis=1)[items]
    expected = np.concatenate([p[items, scores] @ prior, margins.moments[1, 2]])
    residuals = np.concatenate([shares, margins.moments[0, 2]]) - expected

    covariance = np.zeros((len(first), len(first)))
    jacobian = np.zeros((len(first), len(derivatives.at_bound)))
    for start in range(0, len(prior), 1024):  # between the classes
        part = slice(start, start + 1024)
        by_class = means[leading, part] * means[second, part]
        spread = (by_class - expected[:, None]) * np.sqrt(prior[part])
        covariance += spread @ spread.T
        slopes = derivatives.population[:, part] * prior[part]
        jacobian[:, len(derivatives.columns) :] += by_class @ slopes.T

    # Within a class, two moments covary through the item that they share.
    noise = (p * (mixture.categories[:, None] - means[:n_items, None]) ** 2).sum(axis=1)
    pairs = np.arange(len(items), len(first))
    covariance[pairs, pairs] += ((noise * prior) @ noise.T)[margins.first, margins.second]
    flat = p[0, 1:].size  # scores x classes
    for item in range(n_items):
        moments = np.flatnonzero((first == item) | (second == item))
        partners, own_values = means[first[moments] + second[moments] - item], values[moments, 1:]
        own, slopes = derivatives.of_item(steps, item)
        weighted = (partners * prior)[:, None] * own_values[:, :, None]
        deviations = own_values[:, :, None] - (own_values @ p[item, 1:])[:, None]
        deviations *= partners[:, None] * p[item, 1:]
        weighted, deviations = (
            weighted.reshape(len(moments), flat),
            deviations.reshape(len(moments), flat),
        )
        covariance[moments[:, None], moments] += weighted @ deviations.T
        jacobian[moments, own] = weighted @ slopes.reshape(-1, flat).T
    covariance *= _overlaps(mixture, first, second)
    covariance[np.diag_indices(len(first))] *= 1 + 1e-10

    factor = scipy.linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
    return scipy.linalg.solve_triangular(factor, np.c_[residuals, jacobian], lower=True)


def _overlaps(mixture: Mixture, first: np.ndarray, second: np.ndarray) -> np.ndarray | float:
    """Return what turns one examinee's covariance of two moments into that of their means.

    Each moment is a mean over those who answered its items, so two share only some examinees.
    """
    sample = mixture.sample
    if sample.complete:
        return float(sample.variances.sum()) / sample.size**2
    seen = np.column_stack([mixture.answers >= 0, np.ones(len(sample.weights), bool)])
    weights, variances = (Sample.merge(seen, each) for each in (sample.weights, sample.variances))
    booklets = Sample(weights.answers, weights.weights, variances.weights)
    shared, sizes = np.zeros((len(first), len(first))), np.zeros(len(first))
    for rows in booklets.blocks(len(first)):
        present = (rows.answers[:, first] & rows.answers[:, second]).astype(float)
        sizes += rows.weights @ present
        present *= np.sqrt(rows.variances)[:, None]
        shared += present.T @ present
    return shared / sizes / sizes[:, None]


def rmsea(m2: float, df: int, n: float) -> tuple[float, float, float]:
    """Return RMSEA2 and the ends of its 90% interval."""
    if np.isnan(m2):
        return np.nan, np.nan, np.nan
    central = scipy.special.chdtr(df, m2)
    ends = [scipy.special.chndtrinc(m2, df, side) if central > side else 0 for side in (0.95, 0.05)]
    estimate, lower, upper = np.sqrt(np.array([max(m2 - df, 0), *ends]) / (n * df)).tolist()
    return estimate, lower, upper
