"""Differential item functioning under a model fitted to several groups."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
import scipy

from .clusters import Clusters
from .information import Scores, weighted_square
from .mixture import Derivatives, Mixture, at_places, check_size, count_by_item, count_parameters
from .uncertainty import Covariance, invert

TESTS = ("lr", "wald")
_LEAST_ANCHORED = 1 / 3  # of the items


class GroupFit(Protocol):
    """A fit with one mixture for each group, all over the same classes."""

    @property
    def mixtures(self) -> Sequence[Mixture]:
        """The model in each group."""

    @property
    def derivatives(self) -> Sequence[Derivatives]:
        """Its derivatives there."""

    @property
    def freed(self) -> np.ndarray:
        """Whether each item has parameters of its own in each group."""

    @property
    def loglik(self) -> float:
        """The maximum."""

    def item_parameters(self, column: int, group: int) -> np.ndarray:
        """Return a column's free parameters, as its derivatives take them."""

    def refit(self, freed: np.ndarray) -> Self:
        """Return the fit in which these items are freed."""


class Tested(NamedTuple):
    """The test of each item; NaN where there is none.

    Attributes
    ----------
    effect : ndarray
        The largest mean gap between two groups' expected scores, as a share of the highest score.
    means : items x groups
        The mean expected score in the whole population, under each group's parameters.
    """

    statistic: np.ndarray
    df: np.ndarray
    effect: np.ndarray
    means: np.ndarray


class Departures:
    """A quadratic model of the log-likelihood in each group's departures from the shared items.

    It tells what freeing an item would gain without a refit, and what the sample's design does to
    that gain. The information is the outer product of the gradients, which is never indefinite.

    Attributes
    ----------
    rows : list of ndarray
        For each item, its departures: its parameters in each group that met it, but the first.
    design_effects : items x 2
        The mean of the generalised design effects, and one plus their squared coefficient of
        variation (Rao and Scott 1984).
    """

    def __init__(self, fit: GroupFit, clusters: Clusters | None) -> None:
        # Each group gets places of its own for all its parameters, the items' first.
        first, places, size = fit.derivatives[0], [], 0
        for each in fit.derivatives:
            places.append(size + pd.factorize(each.places)[0])
            size = count_parameters(places)
        check_size(3 * size**2, "the search for anchors")
        firsts = np.unique(places[0][: len(first.columns)], return_index=True)[1]
        items = fit.mixtures[0].item_of[first.columns[firsts]]
        starts = np.array([own[0] for own in places])
        gradient, information, variance = _sum_gradients(fit, places, clusters)

        # The fit can move an item in all groups at once, and each group's population.
        shared = sum(np.eye(size, len(items), -start) for start in starts)
        populations = np.concatenate([own[len(first.columns) :] for own in places])
        moves = np.column_stack([shared, np.arange(size)[:, None] == populations])
        pulls = information @ moves
        absorbed = pulls @ invert(moves.T @ pulls).matrix
        self._scale = np.diag(information).copy()
        self._gradient = gradient - absorbed @ (moves.T @ gradient)
        self._information = information - absorbed @ pulls.T

        met = groups_met(fit.mixtures)
        self.rows = [
            (starts[met[:, item]][1:, None] + np.flatnonzero(items == item)).ravel()
            for item in range(met.shape[1])
        ]
        self.design_effects = np.ones((len(self.rows), 2))
        if variance is not None:
            variance -= absorbed @ (moves.T @ variance)
            variance -= variance @ moves @ absorbed.T
            for item, rows in enumerate(self.rows):
                root = self._root(rows)
                ratios = root.T @ variance[np.ix_(rows, rows)] @ root
                if (total := np.trace(ratios)) > 0:
                    spread = len(ratios) * np.square(ratios).sum() / total**2
                    self.design_effects[item] = total / len(ratios), spread

    def _root(self, rows: np.ndarray) -> np.ndarray:
        """Return a root of the inverse information on `rows`, where there is any left."""
        scale = 1 / np.sqrt(self._scale[rows] + 1e-8)
        values, vectors = np.linalg.eigh(
            self._information[np.ix_(rows, rows)] * np.outer(scale, scale)
        )
        return vectors[:, values > 1e-8] / np.sqrt(values[values > 1e-8]) * scale[:, None]

    def _free(self, item: int) -> None:
        rows = self.rows[item]
        root = self._root(rows)
        pulls = self._information[:, rows] @ root
        self._gradient -= pulls @ (self._gradient[rows] @ root)
        self._information -= pulls @ pulls.T

    def search(
        self, freed: np.ndarray, alpha: float, may_free: Callable[[np.ndarray], bool]
    ) -> np.ndarray:
        """Free the item that gains most, while the k-th of J has a p below ``alpha * k / J``."""
        freed, df = freed.copy(), np.array([len(rows) for rows in self.rows])
        for item in np.flatnonzero(freed & (df > 0)).tolist():
            self._free(item)
        n_items, (mean, spread) = np.count_nonzero(df), self.design_effects.T
        candidates = np.flatnonzero(~freed & (df > 0)).tolist()
        while candidates and freed.sum() + 1 <= (1 - _LEAST_ANCHORED) * len(freed):
            owned = [self.rows[item] for item in candidates]
            gains = [np.square(self._gradient[rows] @ self._root(rows)).sum() for rows in owned]
            # Wilson and Hilferty's normal score, which unlike a p-value does not underflow.
            width = 2 * spread[candidates] / (9 * df[candidates])
            z = (np.cbrt(gains / (mean * df)[candidates]) - 1 + width) / np.sqrt(width)
            if scipy.special.ndtr(-z.max()) > alpha * (freed.sum() + 1) / n_items:
                break
            item = candidates.pop(z.argmax())
            if may_free(freed | (np.arange(len(freed)) == item)):
                freed[item] = True
                self._free(item)
        return freed


def _sum_gradients(
    fit: GroupFit, places: list[np.ndarray], clusters: Clusters | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Return the gradient, its outer product, and its variance if the design makes that differ."""
    sampling = clusters is None and any(mixture.is_weighted for mixture in fit.mixtures)
    size = count_parameters(places)
    gradient, (information, variance) = np.zeros(size), np.zeros((2, size, size))
    for mixture, derivatives, own in zip(fit.mixtures, fit.derivatives, places, strict=True):
        scores, part = Scores(mixture, derivatives), slice(own[0], own.max() + 1)
        for block in mixture.blocks(scores.size):
            rows = at_places(scores.of_rows(block), own - part.start, part.stop - part.start)
            gradient[part] += block.sample.weights @ rows
            information[part, part] += weighted_square(rows, block.sample.weights)
            if sampling:
                variance[part, part] += weighted_square(rows, block.sample.variances)
    if clusters is not None:
        return gradient, information, clusters.variance(fit.mixtures, fit.derivatives, places)
    return gradient, information, variance if sampling else None


def groups_met(mixtures: Sequence[Mixture]) -> np.ndarray:
    """Return groups x items: whether anyone in the group answered the item."""
    return np.array([mixture.by_item.observed.any(axis=1) for mixture in mixtures])


def are_linked(met: np.ndarray) -> bool:
    """Return whether a chain of the items in `met`, groups x items, joins all the groups."""
    reached = np.arange(len(met)) == 0
    for _ in met:
        reached = reached | (met & met[reached].any(axis=0)).any(axis=1)
    return bool(reached.all())


def compare_items(
    fit: GroupFit,
    studied: np.ndarray,
    points: np.ndarray,
    covariance_of: Callable[[GroupFit], Covariance] | None = None,
) -> Tested:
    """Test each `studied` item against the other items that `fit` shares between the groups.

    That is by likelihood ratio, or by Wald given a way to find a fit's covariance. `points`
    is items x categories: what each counts for in the expected score.
    """
    met, item_of = groups_met(fit.mixtures), fit.mixtures[0].item_of
    sizes = count_by_item(fit.mixtures[0], fit.derivatives[:1])
    statistic, df, effect = np.full((3, len(studied)), np.nan)
    found = Tested(statistic, df, effect, np.full(met.T.shape, np.nan))
    known = covariance_of(fit) if covariance_of and (studied & fit.freed).any() else None
    for item in np.flatnonzero(studied).tolist():
        groups, toggled = (
            np.flatnonzero(met[:, item]),
            fit.freed ^ (np.arange(len(studied)) == item),
        )
        free = fit if fit.freed[item] else fit.refit(toggled)
        if covariance_of is None:
            tied = fit.refit(toggled) if fit.freed[item] else fit
            found.statistic[item] = max(2 * (free.loglik - tied.loglik), 0)
        else:
            covariance = known if known and free is fit else covariance_of(free)
            found.statistic[item] = _wald(free, covariance, np.flatnonzero(item_of == item), groups)
        found.df[item] = sizes[item] * (len(groups) - 1)
        found.effect[item], found.means[item, groups] = _effect(
            free.mixtures, item, points[item], groups
        )
    return found


def _wald(fit: GroupFit, covariance: Covariance, columns: np.ndarray, groups: np.ndarray) -> float:
    """Return the statistic for equal parameters of these columns in these groups."""
    values, places = [], []
    for group in groups.tolist():
        own = fit.derivatives[group]
        values += [fit.item_parameters(column, group) for column in columns.tolist()]
        places += [own.places[own.of_column(column)] for column in columns.tolist()]
    estimates = np.concatenate(values)
    contrasts = np.kron(np.diff(np.eye(len(groups)), axis=0), np.eye(len(estimates) // len(groups)))
    spread, gaps = covariance.of(contrasts, np.concatenate(places)), contrasts @ estimates
    return np.nan if np.isnan(spread).any() else float(gaps @ np.linalg.lstsq(spread, gaps)[0])


def _effect(
    mixtures: Sequence[Mixture], item: int, points: np.ndarray, groups: np.ndarray
) -> tuple[float, np.ndarray]:
    own = [mixtures[group].by_item for group in groups]
    population = np.average([each.prior for each in own], 0, [each.sample.size for each in own])
    curves = np.array([points @ each.p[item] for each in own]) / own[0].max_scores[item]
    return (np.abs(curves[:, None] - curves) @ population).max(), curves @ population
