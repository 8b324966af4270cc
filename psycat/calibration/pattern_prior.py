"""The prior of the patterns' distribution: a Dirichlet around a shrunken log-linear model.

The model has a term for each attribute, each pair and each number of attributes held. Each kind has
a normal prior whose variance is estimated, and so is the Dirichlet's weight. A small class thus
gets a smooth distribution in which the attributes go together, and a large sample its own
proportions.
"""

import numpy as np
import scipy

from ..models.patterns import Patterns

# Hyperpriors: the standard deviations of the attributes', pairs' and totals' terms, with the weight
# of one term each; and those of the two terms that all attributes, and all pairs, have in common.
_SDS, _SDS_WEIGHT, _COMMON_SDS = (0.35, 0.2, 0.2), 1.0, (0.7, 0.5)
_ASSOCIATION = 0.3  # the common pairs' term before any answer
# The Dirichlet's weight is log-normal, around this many examinees for each class.
_WEIGHT, _LOG_WEIGHT_SD, _SCORES = 6.0, 1.5, np.linspace(-4, 4, 17)
_MOST_NUMBERS = 1 << 22  # patterns x pairs, beyond which the pairs share one term


class PatternPrior:
    """The prior of each group's distribution, which :meth:`learn` adapts to the examinees.

    With several groups, the log-linear model of each starts from the distribution of them all.
    `class_of` gives each pattern's class: the answers tell nothing of the shares within one.
    """

    def __init__(self, patterns: Patterns, class_of: np.ndarray, n_groups: int) -> None:
        terms, kinds = _terms(patterns)
        self._offset = _ASSOCIATION * terms[:, -1].astype(float)
        self._all = _LogLinear(terms, kinds, class_of)
        self._groups = [
            _LogLinear(terms, kinds, class_of) for _ in range(n_groups * (n_groups > 1))
        ]

    def learn(self, counts: np.ndarray) -> np.ndarray:
        """Take a step for the prior, and return what it adds to `counts`, groups x patterns."""
        total = counts.sum(axis=0)
        added = self._all.learn(total, self._offset)
        if not self._groups:
            return added[None]
        offset = np.log(total + added)
        return np.array([m.learn(own, offset) for m, own in zip(self._groups, counts, strict=True)])

    def information(
        self, group: int, added: np.ndarray, scores: np.ndarray, classes: np.ndarray
    ) -> np.ndarray:
        """Return the prior's information on the parameters of a group's distribution.

        `added` is what :meth:`learn` gave the group, and `scores` the derivatives of the log
        probabilities of `classes`. The Dirichlet's centre comes from the same examinees, so in the
        directions of its terms it tells only as much as their own prior does.
        """
        model = self._all
        variances = model.variances + (self._groups[group].variances if self._groups else 0)
        gaps = model.by_class(added / added.sum())[classes] * np.sqrt(added.sum())
        scores = scores * np.sqrt(np.bincount(model.class_of, added)[classes])
        shared, own = scores @ gaps, gaps.T @ gaps + np.diag(1 / variances[model.kinds])
        return np.asarray(scores @ scores.T - shared @ np.linalg.solve(own, shared.T))


class _LogLinear:
    """One distribution's model, with the `terms` and `kinds` of :func:`_terms`."""

    def __init__(self, terms: np.ndarray, kinds: np.ndarray, class_of: np.ndarray) -> None:
        self.class_of, sizes = class_of, np.bincount(class_of)
        self._order, self._firsts = np.argsort(class_of), sizes.cumsum() - sizes
        self._in_order = np.array_equal(class_of, np.arange(len(class_of)))
        self.terms, self.kinds, self.coefficients = terms, kinds, np.zeros(len(kinds))
        self.variances = np.array([*_SDS, *_COMMON_SDS]) ** 2

    def _density(self, offset: np.ndarray) -> np.ndarray:
        logs = self.terms @ self.coefficients.astype(self.terms.dtype) + offset
        values = np.exp(np.maximum(logs - logs.max(), -60))
        return np.asarray(values / values.sum())

    def by_class(self, density: np.ndarray) -> np.ndarray:
        """Return each class's mean terms, about those of all, times the root of its probability."""
        density = density.astype(self.terms.dtype)
        gaps = self.terms - density @ self.terms
        gaps *= density[:, None]
        if not self._in_order:
            gaps = np.add.reduceat(gaps[self._order], self._firsts)
        gaps /= np.sqrt(np.bincount(self.class_of, density))[:, None]
        return np.asarray(gaps)

    def learn(self, counts: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """Take a Newton step, and return the Dirichlet's parameters."""
        terms, size, precisions = self.terms, counts.sum(), 1 / self.variances[self.kinds]
        density = self._density(offset)
        gaps, surplus = self.by_class(density), (counts - size * density).astype(terms.dtype)
        gradient = surplus @ terms - precisions * self.coefficients
        covariance = np.linalg.inv(size * (gaps.T @ gaps) + np.diag(precisions))
        step = covariance @ gradient
        self.coefficients += step / max(np.abs(terms @ step.astype(terms.dtype)).max() / 3, 1)
        # MacKay's update: each kind's squares over the number of its terms that the data determine.
        squares = np.bincount(self.kinds, self.coefficients**2)[:3] + _SDS_WEIGHT * np.square(_SDS)
        determined = np.bincount(self.kinds, 1 - np.diag(covariance) * precisions)[:3]
        self.variances[:3] = squares / (determined + _SDS_WEIGHT)
        density = self._density(offset)
        by_class = np.bincount(self.class_of, counts), np.bincount(self.class_of, density)
        return np.asarray(_weight(*by_class) * density)


def _weight(counts: np.ndarray, density: np.ndarray) -> float:
    """Return the weight that gives the posterior mean of the share that `density` is owed."""
    gammaln, size, seen = scipy.special.gammaln, counts.sum(), counts > 0.01
    weights = _WEIGHT * len(counts) * np.exp(_LOG_WEIGHT_SD * _SCORES)
    # The classes that next to nobody has are taken as one.
    shapes = weights[:, None] * np.append(density[seen], density[~seen].sum() + 1e-12)
    logs = (gammaln(shapes + np.append(counts[seen], counts[~seen].sum())) - gammaln(shapes)).sum(1)
    logs += gammaln(weights) - gammaln(weights + size) - _SCORES**2 / 2
    chances = np.exp(logs - logs.max()) / (weights + size)
    return float(chances @ weights / chances.sum())


def _terms(patterns: Patterns) -> tuple[np.ndarray, np.ndarray]:
    """Return patterns x terms, and the position of each term's variance."""
    k, held = patterns.n_attributes, patterns.alpha.sum(axis=1, keepdims=True)
    first, second = np.triu_indices(k, 1)
    many = len(patterns) * len(first) > _MOST_NUMBERS
    signs = patterns.alpha.astype(np.float32 if many else float) - 0.5
    pairs = signs[:, :0] if many else signs[:, first] * signs[:, second]
    total = signs.sum(axis=1, keepdims=True)
    parts = [signs, pairs, held == np.arange(k + 1), total, (2 * total**2 - k / 2) / k]
    return np.hstack(parts), np.repeat(np.arange(5), [part.shape[1] for part in parts])
