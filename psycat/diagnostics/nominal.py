"""Scores for items whose categories have no order, so that they have means and totals too."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ..models.sample import Sample
from .mixture import Derivatives, Mixture


def rank_categories(mixtures: Sequence[Mixture], ordered: np.ndarray) -> np.ndarray:
    """Return items x categories: each one's score, or its rank by the ability of its choosers.

    The classes must be evenly spaced abilities, unless every item is `ordered`.
    """
    first = mixtures[0].by_item
    ranks = np.tile(np.arange(len(first.categories)), (len(first.p), 1))
    if ordered.all():
        return ranks
    mass = np.sum([each.p * each.prior * each.sample.size for each in mixtures], axis=0)[~ordered]
    totals = mass.sum(axis=2)
    means = np.where(totals > 0, mass @ np.arange(mass.shape[2]) / (totals + 1e-300), np.inf)
    ranks[~ordered] = means.argsort(axis=1, kind="stable").argsort(axis=1)
    return ranks


def rescored(mixture: Mixture, ranks: np.ndarray) -> Mixture:
    """Return the mixture with each category's rank as its score."""
    table = np.pad(ranks, [(0, 0), (0, 1)], constant_values=-1).astype(np.int8)
    answers = table[np.arange(len(table)), mixture.answers]
    p = np.take_along_axis(mixture.p, ranks.argsort(axis=1)[:, :, None], axis=1)
    return Mixture(
        Sample(answers, mixture.sample.weights, mixture.sample.variances), p, mixture.prior
    )


def rescored_slopes(derivatives: Derivatives, ranks: np.ndarray) -> Derivatives:
    """Return the first derivatives of :func:`rescored`."""
    jacobian, order = derivatives.jacobian, ranks.argsort(axis=1)[derivatives.columns, 1:, None]
    whole = np.concatenate([-jacobian.sum(axis=1, keepdims=True), jacobian], axis=1)
    return dataclasses.replace(
        derivatives,
        jacobian=np.take_along_axis(whole, order, axis=1),
        pairs=derivatives.pairs[:0],
        hessian=derivatives.hessian[:0],
    )
