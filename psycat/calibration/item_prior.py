"""What a bank's diagnostic items tell about each other: a hierarchical prior, learnt from them.

A step's table is described by its two *ends*, the probabilities with none and with all of its
attributes, and by how far each latent group between them has *risen* from the one to the other.

- The ends have a joint distribution, in which the upper is never below the lower.
- The step has one of a few *shapes*. A shape gives each latent group a *role*, such as "holds the
  leading attribute and no other", and each role has a distribution of the rise.
- A few steps are odd, and owe nothing to the others.

Every probability is a mixture of narrow beta distributions on one grid, so that the posterior is a
finite sum, and yet reaches any value as the answers grow. The distributions of the ends, shapes and
rises are estimated by EM, from weak hyperpriors (empirical Bayes).
"""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from .diagnostic_items import DiagnosticItems, ItemDesign

# The grid is even on the arcsine scale, where a proportion's error is the same everywhere.
_GRID = np.sin((np.arange(16) + 0.5) / 16 * np.pi / 2) ** 2
_BETAS = 90 * np.array([1 - _GRID, _GRID]) + 0.5  # as wrong and right answers
_MEANS = _BETAS[1] / _BETAS.sum(axis=0)
_WITH_UNIFORM = np.append(_BETAS.sum(axis=0), 2), np.append(_BETAS[1], 1)  # all answers; right
_LOW, _HIGH = np.triu_indices(len(_GRID))
_RISES = np.linspace(0, 1, 6)

# The hyperpriors, each with its weight in steps. The spread is on the scale of `_arcsine`.
_GUESS, _SPREAD, _ENDS_WEIGHT, _LATER_SD = 0.2, 0.6, 1.5, 0.5
_SHAPES = {"conjunctive": 0.3, "disjunctive": 0.08, "even": 0.4, "led": 0.22}
_SHAPES_WEIGHT, _RISES_WEIGHT = 3.0, 2.5
# The mean and the concentration of each role's rise. The last four are those of a step that one
# attribute leads, by whether that one is held, and how many of the others are.
_ROLES = {
    "none": (0.02, 10), "all": (0.98, 10), "few": (0.25, 3), "half": (0.5, 3), "most": (0.75, 3),
    "some others": (0.2, 4), "all others": (0.375, 4),
    "lead": (0.625, 4), "lead and some": (0.8, 4),
}  # fmt: skip
# The chances that a step's ends are anywhere, and that its table is anything at all. A user's
# model need not be monotone.
_ODD_ENDS, _ODD_TABLE, _ODD_OWN_TABLE = 0.01, 0.002, 0.2
_HELD_ANSWERS = 200.0  # that the table of a fixed step counts as
_LEAST_PRIOR = 0.3  # answers of each kind
_BLOCK = 1 << 18  # numbers at a time


class _Shapes(NamedTuple):
    """The shapes that a design's steps may have.

    Attributes
    ----------
    families : ndarray
        The position of each in `_SHAPES`.
    roles : ndarray
        The positions in `_ROLES` of those that occur.
    incidence : shapes x (roles x inner latent groups)
        1 where the shape gives the group that role.
    """

    families: np.ndarray
    roles: np.ndarray
    incidence: np.ndarray


class ItemPrior:
    """The prior of some items' tables, which :meth:`learn` adapts to their answers."""

    def __init__(self, items: DiagnosticItems) -> None:
        self.items = items
        self._blocks = list(_cut_blocks(items))
        self.ends = _Ends(items)
        self._first_shares = np.array(list(_SHAPES.values()))
        self.shares, self.rises = self._first_shares, _first_rises()
        self._log_odd = np.log(np.where(items.own, _ODD_OWN_TABLE, _ODD_TABLE))

    def learn(self, counts: np.ndarray) -> np.ndarray:
        """Take an EM step for the prior, and return what it adds to the latent groups' `counts`.

        Those are their wrong and right answers. With the sum, each proportion is the posterior
        mean, and as a beta distribution it has the posterior's variance.
        """
        items = self.items
        if not items.free.all():
            held = ~items.free[items.owners, None]
            known = _HELD_ANSWERS * np.column_stack([1 - items.lower, items.lower])
            counts = np.where(held, known, counts)
        weights, odd = self._posterior(counts)
        mean, variance = _moments(counts, weights, odd[items.owners])
        shares = np.column_stack([1 - mean, mean])
        # No beta prior gives a posterior that is wider than the likelihood, as a mixture can.
        least = ((counts + _LEAST_PRIOR) / shares).max(axis=1)
        added = np.maximum(mean * (1 - mean) / variance - 1, least)[:, None] * shares - counts
        # A user's model counts scores, so those who pass a step must be those who take the next.
        for batch in items.own_batches:
            for before, groups in itertools.pairwise(batch.groups.transpose(1, 0, 2)):
                added[groups] *= (added[before, 1] / added[groups].sum(axis=-1))[..., None]
        return added

    def _posterior(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each latent group's weights on the grid, and the chance that each step is odd."""
        items, factors = self.items, _bayes_factors(counts)
        answered = np.add.reduceat(counts.sum(axis=1), items.starts[:-1]) > 0
        weights, odd = np.empty(factors.shape), np.empty(len(answered))
        ends = np.empty((len(answered), len(_LOW)), np.float32)
        shares, rises = np.zeros(len(_SHAPES)), np.zeros(self.rises.shape)
        log_prior = self.ends.log_prior()
        rises_on_grid = _rises_on_grid().reshape(len(_RISES), -1)
        on_grid = (self.rises.astype(np.float32) @ rises_on_grid).reshape(-1, len(_GRID), len(_LOW))
        for shapes, steps, groups in self._blocks:
            own = factors[groups]
            evidence = np.log(own[0])[:, _LOW] + np.log(own[-1])[:, _HIGH]
            evidence = (evidence + log_prior[self.ends.kinds[steps]])[None]
            if len(groups) > 2:
                # Each inner group's likelihood in each role: roles x (groups x steps) x ends.
                by_role = on_grid[shapes.roles]
                inner = own[1:-1].reshape(-1, len(_GRID)) @ by_role
                by_shape = shapes.incidence @ np.log(inner).reshape(-1, evidence.size)
                chances = self.shares / np.maximum(np.bincount(shapes.families), 1)
                by_shape += np.log(chances[shapes.families, None]).astype(np.float32)
                by_shape += evidence.ravel()
                evidence = by_shape.reshape(-1, *evidence.shape[1:])
            joint, log_factor = _normalise(evidence)
            odd[steps] = chance = scipy.special.expit(self._log_odd[steps] - log_factor)
            ends[steps] = own_ends = joint.sum(axis=0)
            weights[groups[0]], weights[groups[-1]] = own_ends @ _ends_on_grid()
            if len(groups) > 2:
                counted = ((1 - chance) * answered[steps]).astype(np.float32)
                shares += np.bincount(shapes.families, (counted @ joint).sum(axis=1), len(shares))
                ratios = (shapes.incidence.T @ joint.reshape(len(joint), -1)).reshape(inner.shape)
                ratios /= inner
                # BLAS is several times as fast on small matrices that are not transposed.
                others = (ratios @ by_role.transpose(0, 2, 1).copy()).sum(axis=0)
                weights[groups[1:-1]] = own[1:-1] * others.reshape(own[1:-1].shape)
                pairs = (own[1:-1] * counted[:, None]).reshape(-1, len(_GRID)).T.copy() @ ratios
                rises[shapes.roles] += pairs.reshape(len(pairs), -1) @ rises_on_grid.T
        self.ends.learn(ends, (1 - odd) * answered)
        self.shares = _shares(shares + _SHAPES_WEIGHT * self._first_shares)
        self.rises = _shares(rises * self.rises + _RISES_WEIGHT * _first_rises())
        return _shares(weights), odd


def _cut_blocks(items: DiagnosticItems) -> Iterator[tuple[_Shapes, np.ndarray, np.ndarray]]:
    """Yield the shapes of steps that are alike, the steps, and their latent groups x steps."""
    alike: dict[ItemDesign | None, list[int]] = {}
    for step, design in enumerate(items.designs):  # steps with only two ends are all alike
        alike.setdefault(design if len(design.cells) > 2 else None, []).append(step)
    for steps in alike.values():
        design = items.designs[steps[0]]
        shapes = _shapes_of(design)
        size = max(_BLOCK // (len(_LOW) * max(shapes.incidence.shape[1], 1)), 1)
        for start in range(0, len(steps), size):
            block = np.array(steps[start : start + size])
            yield shapes, block, items.starts[block] + np.arange(len(design.cells))[:, None]


class _Ends:
    """The distribution of a step's ends: normal on the arcsine scale, cut where they cross.

    The later steps of items, which only those who passed the earlier ones take, have their own
    centre.

    Attributes
    ----------
    kinds : ndarray
        0 for the first step of an item, and 1 for the others.
    """

    def __init__(self, items: DiagnosticItems) -> None:
        self.kinds = np.ones(len(items.q), int)
        self.kinds[items.part.first_step[:-1]] = 0
        sizes = np.bincount(self.kinds) / len(self.kinds)
        low, high = _arcsine(_MEANS[_LOW]), _arcsine(_MEANS[_HIGH])
        shared = low, high, low * low, high * high, low * high
        sides = np.arange(len(sizes)) - self.kinds.mean()
        self._terms = np.array([np.column_stack([*shared, s * low, s * high]) for s in sides])
        centre = _arcsine(np.array(_GUESS))
        self.coefficients = np.array([centre, -centre, -0.5, -0.5, 0, 0, 0]) / _SPREAD**2
        self._ridge = np.repeat([1e-9, (_SPREAD**2 / _LATER_SD) ** 2], [5, 2])
        self._density = self._find_density()
        self._first = _ENDS_WEIGHT * sizes[:, None] * self._density
        self._of_kind = self.kinds == np.arange(len(sizes))[:, None]

    def _find_density(self) -> np.ndarray:
        logs = self._terms @ self.coefficients
        return _shares(np.exp(logs - logs.max(axis=1, keepdims=True)))

    def _prior(self, density: np.ndarray) -> np.ndarray:
        return (1 - _ODD_ENDS) * density + _ODD_ENDS / len(_LOW)

    def log_prior(self) -> np.ndarray:
        """Return the log probability of each pair of ends, for each kind of step."""
        return np.log(self._prior(self._density)).astype(np.float32)

    def learn(self, posteriors: np.ndarray, weights: np.ndarray) -> None:
        """Take a Newton step towards the steps' `posteriors`, each of which has a weight."""
        density = self._density
        counts = (self._of_kind * weights) @ posteriors
        counts = counts * (1 - _ODD_ENDS) * density / self._prior(density) + self._first
        totals = counts.sum(axis=1, keepdims=True)
        gaps = (self._terms - density[:, None] @ self._terms).reshape(density.size, -1)
        gradient = counts.ravel() @ gaps - self._ridge * self.coefficients
        information = (gaps.T * (totals * density).ravel()) @ gaps + np.diag(self._ridge)
        step = np.linalg.solve(information, gradient)
        # Further than this, in standard deviations of the terms, the quadratic is no guide.
        self.coefficients += step / max(np.sqrt(step @ gradient / totals.sum()) / 0.7, 1)
        self._density = self._find_density()


def _arcsine(p: np.ndarray) -> np.ndarray:
    """Return `p` on a scale that is near the logit around one half."""
    return np.asarray(4 * np.arcsin(np.sqrt(p)) - np.pi)


def _shares(values: np.ndarray) -> np.ndarray:
    return np.asarray(values / values.sum(axis=-1, keepdims=True))


def _normalise(evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the posterior of shapes x steps x ends, and the log of each step's total."""
    peak = evidence.max(axis=0).max(axis=1, keepdims=True)
    joint = evidence - peak
    np.exp(np.maximum(joint, -30, out=joint), out=joint)
    total = joint.sum(axis=0).sum(axis=1, keepdims=True)
    return np.divide(joint, total, out=joint), (peak + np.log(total))[:, 0]


def _bayes_factors(counts: np.ndarray) -> np.ndarray:
    """Return the likelihood of each latent group's answers under each beta, over a uniform's."""
    gammaln, (wrong, right) = scipy.special.gammaln, counts.T[:, :, None]
    logs = gammaln(_BETAS[0] + wrong) + gammaln(_BETAS[1] + right) - _log_betas()
    logs -= gammaln(_BETAS[:, 0].sum() + wrong + right) + scipy.special.betaln(1 + wrong, 1 + right)
    return np.exp(np.maximum(logs, -30)).astype(np.float32)


def _moments(
    counts: np.ndarray, weights: np.ndarray, odd: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the variance of the mixture of the grid's betas and a uniform prior."""
    weights = np.concatenate([weights * (1 - odd[:, None]), odd[:, None]], axis=1)
    totals = _WITH_UNIFORM[0] + (counts[:, :1] + counts[:, 1:])
    means = (_WITH_UNIFORM[1] + counts[:, 1:]) / totals
    mean = np.einsum("ij,ij->i", weights, means)
    squares = (means - mean[:, None]) ** 2 + means * (1 - means) / (totals + 1)
    return mean, np.einsum("ij,ij->i", weights, squares)


@functools.cache
def _log_betas() -> np.ndarray:
    return np.asarray(scipy.special.betaln(*_BETAS))


@functools.cache
def _first_rises() -> np.ndarray:
    """Return each role's hyperprior: a beta distribution, rounded to `_RISES`."""
    mean, concentration = np.array(list(_ROLES.values())).T[:, :, None]
    cuts = np.r_[0, (_RISES[1:] + _RISES[:-1]) / 2, 1]
    return np.diff(scipy.special.betainc(mean * concentration, (1 - mean) * concentration, cuts))


@functools.cache
def _rises_on_grid() -> np.ndarray:
    """Return rises x grid x ends: the two neighbouring betas that give each probability."""
    p = _MEANS[_LOW] + _RISES[:, None, None] * (_MEANS[_HIGH] - _MEANS[_LOW])
    places = np.arange(len(_GRID))
    return np.maximum(1 - np.abs(np.interp(p, _MEANS, places) - places[:, None]), 0).astype(
        np.float32
    )


@functools.cache
def _ends_on_grid() -> np.ndarray:
    """Return the lower end of each pair as an indicator on the grid, and then the upper."""
    return np.eye(len(_GRID), dtype=np.float32)[np.array([_LOW, _HIGH])]


@functools.lru_cache(256)
def _shapes_of(design: ItemDesign) -> _Shapes:
    alpha, role = design.alpha[1:-1], list(_ROLES).index
    held = alpha.sum(axis=1)
    even = role("half") + np.sign(2 * held - design.k) * (np.abs(held / design.k - 0.5) > 0.12)
    led = np.where(
        alpha.T,
        np.where(held == 1, role("lead"), role("lead and some")),
        np.where(held == design.k - 1, role("all others"), role("some others")),
    )
    table = np.vstack(
        [np.full_like(even, role("none")), np.full_like(even, role("all")), even, led]
    )
    roles = np.unique(table)
    incidence = (table[:, None] == roles[:, None]).reshape(len(table), -1).astype(np.float32)
    return _Shapes(np.minimum(np.arange(len(table)), len(_SHAPES) - 1), roles, incidence)
