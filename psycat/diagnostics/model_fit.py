"""Fit to the margins of single items and of pairs: M2, SRMSR, and residuals."""

import functools

import numpy as np
import pandas as pd
import scipy

from ..models.sample import Sample
from .mixture import Derivatives, Mixture, check_size

FEWEST_TOGETHER = 10
MOST_MOMENTS = 6000


def holm(p_values: np.ndarray) -> np.ndarray:
    """Return Holm's adjustment of `p_values`; NaN is not a test."""
    order = np.argsort(p_values)[: (~np.isnan(p_values)).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def two_sided(z: np.ndarray) -> np.ndarray:
    """Return the p-values of standard normal statistics."""
    return 2 * scipy.special.ndtr(-np.abs(z))


class Margins:
    """The observed and expected tables of each pair of items that were seen together.

    Attributes
    ----------
    first, second : ndarray
        The items of each pair.
    n_skipped : int
        The pairs that too few examinees answered.
    """

    def __init__(self, mixture: Mixture) -> None:
        self.mixture, n_items = mixture, len(mixture.p)
        check_size(4 * n_items**2, "checking the pairs of items")
        both, right_seen, together, variance = np.zeros((4, n_items, n_items))
        for rows in mixture.sample.blocks(1):
            right, seen = (rows.answers == 1).astype(float), (rows.answers >= 0).astype(float)
            weighted = right.T * rows.weights
            both += weighted @ right
            right_seen += weighted @ seen
            together += (seen.T * rows.weights) @ seen
            variance += (seen.T * rows.variances) @ seen
        sizes = together**2 / (variance + 1e-300)  # Kish's effective sample sizes
        self.item_sizes = np.diag(sizes)
        self.first, self.second = pair = np.nonzero(np.triu(sizes > FEWEST_TOGETHER - 1e-6, 1))
        self.n_skipped = n_items * (n_items - 1) // 2 - len(self.first)
        self.sizes = sizes[pair]
        self.observed = (
            np.array([right_seen[pair], right_seen.T[pair], both[pair]]) / together[pair]
        )
        self.means = mixture.p @ mixture.prior
        joint = (mixture.p * mixture.prior) @ mixture.p.T
        self.expected = np.array([self.means[self.first], self.means[self.second], joint[pair]])

    @functools.cached_property
    def correlations(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's observed and expected correlation; NaN where an item does not vary."""

        def correlation(first: np.ndarray, second: np.ndarray, both: np.ndarray) -> np.ndarray:
            variances = first * (1 - first) * second * (1 - second)
            return (both - first * second) / np.sqrt(np.where(variances > 1e-14, variances, np.nan))

        return correlation(*self.observed), correlation(*self.expected)

    def srmsr(self) -> float:
        """Return the root mean square of the pairs' residual correlations."""
        residuals = np.subtract(*self.correlations)
        known = residuals[~np.isnan(residuals)]
        return float(np.sqrt(np.mean(known**2))) if len(known) else np.nan

    def item_table(self) -> pd.DataFrame:
        """Return each item's observed and expected share of right answers."""
        right, seen = self.mixture.sample.counts
        se = np.sqrt(self.means * (1 - self.means) / self.item_sizes)
        columns = {"n": seen, "observed": right / seen, "expected": self.means}
        return pd.DataFrame(columns | {"z": (right / seen - self.means) / se})

    def pair_table(self) -> pd.DataFrame:
        """Return the residuals of Chen, de la Torre and Zhang (2013) for each pair."""

        def cells(first: np.ndarray, second: np.ndarray, both: np.ndarray) -> np.ndarray:
            return self.sizes * [both, first - both, second - both, 1 - first - second + both]

        observed, expected = cells(*self.observed), np.maximum(cells(*self.expected), 1e-12)
        observed += 0.5 * (observed < 1e-9).any(axis=0)
        odds, expected_odds = ([1, -1, -1, 1] @ np.log(table) for table in (observed, expected))
        z_odds = (odds - expected_odds) / np.sqrt((1 / expected).sum(axis=0))
        r, expected_r = self.correlations
        z_r = np.arctanh(np.clip(r, -1 + 1e-12, 1 - 1e-12)) - np.arctanh(expected_r)
        z_r *= np.sqrt(self.sizes - 3)
        return pd.DataFrame({
            "n": self.sizes, "r": r, "expected_r": expected_r, "z_r": z_r,
            "p_r": holm(two_sided(z_r)), "log_odds": odds, "expected_log_odds": expected_odds,
            "z_log_odds": z_odds, "p_log_odds": holm(two_sided(z_odds)),
        })  # fmt: skip

    @property
    def n_moments(self) -> int:
        """The number of items and pairs."""
        return len(self.means) + len(self.first)

    def m2(self, derivatives: Derivatives) -> tuple[float, int]:
        """Return M2 (Maydeu-Olivares and Joe 2006), NaN without degrees of freedom, and those."""
        p, prior, sample = self.mixture.p, self.mixture.prior, self.mixture.sample
        n_items = len(p)
        # A single item is paired with one that everybody gets right.
        p = np.vstack([p, np.ones(len(prior))])
        first = np.concatenate([np.arange(n_items), self.first])
        second = np.concatenate([np.full(n_items, n_items), self.second])
        expected = np.concatenate([self.means, self.expected[2]])
        residuals = np.concatenate([np.divide(*sample.counts), self.observed[2]]) - expected

        covariance = np.zeros((len(first), len(first)))
        jacobian = np.zeros((len(first), len(derivatives.at_bound)))
        for start in range(0, len(prior), 1024):
            part = slice(start, start + 1024)
            by_class = p[first, part] * p[second, part]
            spread = (by_class - expected[:, None]) * np.sqrt(prior[part])
            covariance += spread @ spread.T
            slopes = derivatives.scores[:, part] * prior[part]
            jacobian[:, len(derivatives.owners) :] += by_class @ slopes.T
        noise = p * (1 - p)
        covariance[np.diag_indices(len(first))] += ((noise * prior) @ noise.T)[first, second]
        for item in range(n_items):
            moments = np.flatnonzero((first == item) | (second == item))
            partners = p[first[moments] + second[moments] - item]
            covariance[np.ix_(moments, moments)] += (partners * noise[item] * prior) @ partners.T
            own = np.flatnonzero(derivatives.owners == item)
            jacobian[np.ix_(moments, own)] = (partners * prior) @ derivatives.slopes[own].T
        covariance *= _overlaps(sample, first, second)
        covariance[np.diag_indices(len(first))] *= 1 + 1e-10

        factor = scipy.linalg.cholesky(covariance, lower=True, overwrite_a=True)
        whitened = scipy.linalg.solve_triangular(factor, np.c_[residuals, jacobian], lower=True)
        residuals, jacobian = whitened[:, 0], whitened[:, 1:]
        lengths = np.linalg.norm(jacobian, axis=0)
        jacobian = jacobian[:, lengths > 1e-6] / lengths[lengths > 1e-6]
        basis = scipy.linalg.orth(jacobian, rcond=1e-11) if jacobian.size else jacobian
        df = len(first) - basis.shape[1]
        residuals = residuals - basis @ (basis.T @ residuals)
        return float(residuals @ residuals) if df > 0 else np.nan, df


def _overlaps(sample: Sample, first: np.ndarray, second: np.ndarray) -> np.ndarray | float:
    """Return what turns one examinee's covariance of two moments into that of their means.

    Each moment is a mean over those who answered its items, so two share only some examinees.
    """
    if sample.answers.min() >= 0:
        return float(sample.variances.sum()) / sample.size**2
    seen = np.column_stack([sample.answers >= 0, np.ones(len(sample.answers), bool)])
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
