"""A rough ability from the answers alone, from which the models of ability start."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..models.sample import ANSWERED, BaseSample

_AVERAGING_ROUNDS = 8


class RoughStatistics(NamedTuple):
    """Each item's relation to the rough ability.

    Attributes
    ----------
    counts : items x categories
    covariances : items x scores from 1
        Those of each score's indicator with the standardised ability.
    by_popularity : bool
        Whether only the popularity of the options told high ability from low.
    """

    counts: np.ndarray
    covariances: np.ndarray
    by_popularity: bool = False


def rough_statistics(
    samples: Sequence[BaseSample], n_categories: np.ndarray, ordered: np.ndarray, keys: np.ndarray
) -> RoughStatistics:
    """Relate each item to the examinees' surplus of credit over the items' means.

    An `ordered` item's credit is its score. The options of another are credited with the mean
    ability of those who chose them, several times over (reciprocal averaging). That leaves the
    direction of ability open; `keys` holds the best option of each item that has one, or -1.
    """
    scores = np.arange(n_categories.max())
    counts = np.sum([sample.category_counts(len(scores)) for sample in samples], axis=0)
    credit = np.tile(scores.astype(float), (len(counts), 1))
    if ordered.all():
        return RoughStatistics(counts, _covariances(samples, counts, credit)[:, 1:])
    popular, keyed = scores == counts.argmax(axis=1)[:, None], keys >= 0
    credit[keyed] = scores == keys[keyed, None]
    known, shares = credit * (ordered | keyed)[:, None], counts / counts.sum(axis=1, keepdims=True)
    credit[~ordered & ~keyed] += 2 * popular[~ordered & ~keyed]
    for _ in range(_AVERAGING_ROUNDS):
        covariances = _covariances(samples, counts, credit)
        credit = np.where(ordered[:, None], credit, covariances / (shares + 0.01))

    # Where nearly all items' options line up with their numbers, those are scores.
    rises = np.where(scores[1:] < n_categories[:, None], np.sign(np.diff(credit, axis=1)), 0)
    lean = np.trunc(rises.sum(axis=1) / (n_categories - 1)).mean()
    by_popularity = not known.any() and abs(lean) < 0.6
    if known.any() or by_popularity:
        lean = (covariances * (popular if by_popularity else known)).sum()
    return RoughStatistics(counts, np.copysign(1, lean) * covariances[:, 1:], bool(by_popularity))


def _covariances(
    samples: Sequence[BaseSample], counts: np.ndarray, credit: np.ndarray
) -> np.ndarray:
    """Return the covariance of each category's indicator with the standardised surplus."""
    seen, gains = counts.sum(axis=1, keepdims=True), credit[:, 1:] - credit[:, :1]
    means, sums, squares = (counts[:, 1:] * gains / seen).sum(axis=1), np.zeros(counts.shape), 0.0
    for sample in samples:
        due, length = (
            values.sum() if sample.complete else sample.sum_by_row(values, ANSWERED)
            for values in (means, np.ones(len(means)))
        )
        surplus = (sample.sum_of_scores(gains) - due) / (length + 1)
        weighted = sample.weights * surplus
        squares += weighted @ surplus
        sums[:, 1:] += sample.sum_by_category(weighted, counts.shape[1])
        sums[:, 0] += weighted.sum() if sample.complete else sample.sum_by_item(weighted, ANSWERED)
    totals = sums[:, :1].copy()
    sums[:, 0] -= sums[:, 1:].sum(axis=1)
    spread = np.sqrt(squares / sum(sample.size for sample in samples)) + 1e-12
    return np.asarray((sums - counts / seen * totals) / (spread * seen))
