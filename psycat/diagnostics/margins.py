"""Fit to the margins of single items and of pairs: residuals and SRMSR."""

import functools
from collections.abc import Sequence

import numpy as np

from .mixture import Mixture, check_size
from .significance import adjusted, two_sided

FEWEST_TOGETHER = 10


class Margins:
    """The observed and expected moments of each pair of items that were seen together.

    Groups are pooled: each counts in a pair's expected moments as it does in the observed ones.

    Parameters
    ----------
    mixtures : sequence of Mixture
        With a column for each item.

    Attributes
    ----------
    first, second : ndarray
        The items of each pair.
    sizes, item_sizes : ndarray
        Kish's effective number of examinees, for each pair and each item.
    n_skipped : int
        The pairs that too few examinees answered.
    """

    def __init__(self, mixtures: Sequence[Mixture]) -> None:
        self.mixtures, n_items = mixtures, len(mixtures[0].p)
        check_size(4 * n_items**2, "checking the pairs of items")
        together, variance = np.zeros((2, n_items, n_items))
        for mixture in mixtures:
            together += _together(mixture, "weights")
            variance += _together(mixture, "variances")
        sizes = together**2 / (variance + 1e-300)
        self.item_sizes = np.diag(sizes)
        self.first, self.second = pair = np.nonzero(np.triu(sizes > FEWEST_TOGETHER - 1e-6, 1))
        self.n_skipped = n_items * (n_items - 1) // 2 - len(self.first)
        self.sizes, self._together = sizes[pair], together[pair]
        self._dichotomous = len(mixtures[0].categories) == 2

    def _moments(self, cuts: np.ndarray | None = None) -> np.ndarray:
        """Return (observed, expected) x (x, y, xy, x², y²) x pairs.

        These are of the scores, or with `cuts` of whether each item's score reaches its cut.
        """
        first, second = pair = self.first, self.second
        moments = np.zeros((2, 5, len(first)))
        for mixture in self.mixtures:
            values = np.tile(mixture.categories.astype(float), (len(mixture.p), 1))
            values = values if cuts is None else 1.0 * (values >= cuts[:, None])
            binary = values.max() == 1
            sums, products, squares = np.zeros((3, len(values), len(values)))
            for rows in mixture.sample.blocks(1):
                seen = (
                    np.ones((len(rows.weights), 1))
                    if mixture.sample.complete
                    else 1.0 * (rows.answers >= 0)
                )
                x = (rows.answers.clip(0) if cuts is None else rows.answers >= cuts).astype(float)
                weighted = x.T * rows.weights
                products += weighted @ x
                sums += weighted @ seen
                if not binary:
                    squares += (weighted * x.T) @ seen
            squares = sums if binary else squares
            moments[0] += sums[pair], sums.T[pair], products[pair], squares[pair], squares.T[pair]

            by_class = np.einsum("jx,jxc->jc", values, mixture.p)
            mean, square = by_class @ mixture.prior, (mixture.p @ mixture.prior * values**2).sum(1)
            joint = ((by_class * mixture.prior) @ by_class.T)[pair]
            expected = np.array([mean[first], mean[second], joint, square[first], square[second]])
            alone = len(self.mixtures) == 1
            moments[1] += expected * (
                self._together if alone else _together(mixture, "weights")[pair]
            )
        return moments / self._together

    @functools.cached_property
    def moments(self) -> np.ndarray:
        """Of the scores: (observed, expected) x (x, y, xy, x², y²) x pairs."""
        return self._moments()

    @functools.cached_property
    def correlations(self) -> np.ndarray:
        """Each pair's observed and expected correlation; NaN where an item does not vary."""
        x, y, xy, xx, yy = self.moments.transpose(1, 0, 2)
        variances = (xx - x**2) * (yy - y**2)
        return (xy - x * y) / np.sqrt(np.where(variances > 1e-14, variances, np.nan))

    def srmsr(self) -> float:
        """Return the root mean square of the pairs' residual correlations."""
        residuals = np.subtract(*self.correlations)
        known = residuals[~np.isnan(residuals)]
        return float(np.sqrt(np.mean(known**2))) if len(known) else np.nan

    @functools.cached_property
    def _expected_counts(self) -> np.ndarray:
        """Items x categories."""
        return np.sum([m.p @ m.prior * m.observed.sum(1)[:, None] for m in self.mixtures], axis=0)

    def item_residuals(self) -> dict[str, np.ndarray]:
        """Return each item's observed and expected mean score."""
        counts = np.sum([mixture.observed for mixture in self.mixtures], axis=0)
        scores, n = np.arange(counts.shape[1]), counts.sum(axis=1)
        divisor = np.where(n > 0, n, np.nan)
        observed, expected = counts @ scores / divisor, self._expected_counts @ scores / divisor
        variance = self._expected_counts @ scores**2 / divisor - expected**2
        z = (observed - expected) * np.sqrt(self.item_sizes / variance)
        return {"n": n, "observed": observed, "expected": expected, "z": z}

    def pair_residuals(self) -> dict[str, np.ndarray]:
        """Return the residuals of Chen, de la Torre and Zhang (2013) for each pair.

        For the odds ratio, a polytomous item is cut where the model splits it most evenly.
        """
        moments = self.moments
        if not self._dichotomous:
            below = self._expected_counts.cumsum(axis=1)
            moments = self._moments(1 + np.abs(below[:, :-1] - below[:, -1:] / 2).argmin(axis=1))
        observed, expected = (
            self.sizes * [xy, x - xy, y - xy, 1 - x - y + xy] for x, y, xy, *_ in moments
        )
        expected = np.maximum(expected, 1e-12)
        observed += 0.5 * (observed < 1e-9).any(axis=0)
        odds, expected_odds = ([1, -1, -1, 1] @ np.log(table) for table in (observed, expected))
        z_odds = (odds - expected_odds) / np.sqrt((1 / expected).sum(axis=0))
        r, expected_r = self.correlations
        z_r = np.arctanh(np.clip(r, -1 + 1e-12, 1 - 1e-12)) - np.arctanh(expected_r)
        z_r *= np.sqrt(self.sizes - 3)
        return {
            "n": self.sizes, "r": r, "expected_r": expected_r, "z_r": z_r,
            "p_r": adjusted(two_sided(z_r)), "log_odds": odds, "expected_log_odds": expected_odds,
            "z_log_odds": z_odds, "p_log_odds": adjusted(two_sided(z_odds)),
        }  # fmt: skip


def _together(mixture: Mixture, field: str) -> np.ndarray:
    """Return items x items: the sum of a field of the sample over those who answered both."""
    n_items = len(mixture.p)
    if mixture.sample.complete:
        return np.broadcast_to(getattr(mixture.sample, field).sum(), (n_items, n_items))
    total = np.zeros((n_items, n_items))
    for rows in mixture.sample.blocks(1):
        seen = (rows.answers >= 0) * np.sqrt(getattr(rows, field))[:, None]
        total += seen.T @ seen
    return total


def selectively_answered(mixtures: Sequence[Mixture]) -> np.ndarray:
    """Return the items whose takers differ from the rest of their group, the clearest first.

    There are none unless that shows in the test as a whole. The likelihood does not mind, but
    means and correlations no longer estimate those of the population.
    """
    n_items = len(mixtures[0].p)
    total, variance, spread = np.zeros((3, n_items))
    partial = np.zeros(n_items, bool)
    for mixture in mixtures:
        if mixture.sample.complete:
            continue
        seen, means = mixture.observed.sum(axis=1), mixture.expected_scores @ mixture.prior
        rates = seen / mixture.sample.size
        partial |= (rates > 0) & (rates < 1 - 1e-9)
        spread += seen * (
            mixture.p @ mixture.prior @ mixture.categories.astype(float) ** 2 - means**2
        )
        for rows, _, posterior in mixture.blocks():
            products = ((rows.answers >= 0) - rates) * (
                posterior @ mixture.expected_scores.T - means
            )
            total += rows.weights @ products
            variance += rows.variances @ products**2
    squares = total**2 / (variance + 1e-9) * partial
    # A few omissions by the weakest are easily detected, yet hardly move a mean.
    shifts = total**2 / (spread + 1e-9)
    if squares.sum() <= 5 * partial.sum() + 10 or shifts.mean() <= 1:
        return np.empty(0, int)
    return np.argsort(-squares, kind="stable")[: (squares > 5).sum()]
