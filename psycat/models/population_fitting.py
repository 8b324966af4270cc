"""The families of populations that calibration estimates, each with its M-step.

A *point* holds the parameters of one group's population. A diagnostic model's EM works on latent
*classes*: patterns that no item tells apart are one class.
"""

import math

import numpy as np

from .ability_models import logistic, softplus
from .patterns import Patterns
from .quadrature import REACH, normal_quadrature
from .slope_intercept import MAX_INTERCEPT, MAX_SLOPE

# Stands in for the mass of an empty class, whose gradient is still of interest.
LEAST_MASS = 1e-20
_DAMPINGS, _LONGEST_STEP = 10.0 ** np.arange(-9, 2, 0.5), 2.0


class NormalFamily:
    """Normal distributions of ability. `moments` has a mean and a standard deviation a group."""

    def __init__(self, least_sd: float) -> None:
        self.lower, self.upper = np.array([-30.0, least_sd]), np.array([30.0, MAX_SLOPE])

    @staticmethod
    def span(moments: np.ndarray) -> tuple[float, float]:
        """Return the ends of a quadrature that covers every group."""
        pairs = moments.tolist()
        return min(m - REACH * sd for m, sd in pairs), max(m + REACH * sd for m, sd in pairs)

    @staticmethod
    def log_priors(moments: np.ndarray, nodes: np.ndarray, spacing: float) -> np.ndarray:
        """Return each group's log weights at the `nodes`, in a quadrature of this `spacing`."""
        logs, height = np.empty((len(moments), len(nodes))), spacing / math.sqrt(2 * math.pi)
        for group, (mean, sd) in enumerate(moments.tolist()):
            logs[group] = math.log(height / sd) - (nodes - mean) ** 2 * (0.5 / sd**2)
        return logs

    def maximise(self, mass: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Return the moments, given the expected number of each group's examinees at each node."""
        moments = np.empty((len(mass), 2))
        for group, sizes in enumerate(mass):
            size = sizes.sum()
            mean = sizes.dot(nodes) / size
            sd = (sizes.dot((nodes - mean) ** 2) / size) ** 0.5
            moments[group] = mean, min(max(sd, self.lower[1]), self.upper[1])
        return moments


class PatternFamily:
    """Distributions of the attribute patterns. This base is a single one, which is held.

    Parameters
    ----------
    patterns : Patterns
    class_of : ndarray
        The class of each pattern.
    held : ndarray, optional
        The probability of each pattern.

    Attributes
    ----------
    start, lower, upper : ndarray
        A first point, and the bounds of any.
    estimated : ndarray or slice
        The entries of a point that :meth:`scores` differentiates by.
    """

    name = "fixed"
    n_parameters = 0
    estimated: np.ndarray | slice = slice(0)

    def __init__(
        self, patterns: Patterns, class_of: np.ndarray, held: np.ndarray | None = None
    ) -> None:
        self.patterns, self.class_of, self.held = patterns, class_of, held
        self.sizes = np.bincount(class_of)
        self.start = self.lower = self.upper = np.zeros(1)

    def pattern_prior(self, point: np.ndarray) -> np.ndarray:
        """Return the probability of each permitted pattern."""
        assert self.held is not None
        return self.held

    def prior(self, point: np.ndarray) -> np.ndarray:
        """Return the probability of each class."""
        return np.bincount(self.class_of, self.pattern_prior(point))

    def maximise(self, point: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """Return better parameters than `point`, given the expected size of each class."""
        return point

    def flip(self, point: np.ndarray, attribute: int) -> np.ndarray | None:
        """Return `point` with 0 and 1 of an attribute exchanged, if the family has such a one."""
        return None

    def pattern_jacobian(self, point: np.ndarray) -> np.ndarray:
        """Return the derivatives of :meth:`pattern_prior`: estimated parameters x patterns."""
        return np.empty((0, len(self.patterns)))

    def scores(self, point: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return the derivatives of the log prior of `classes`: estimated parameters x classes."""
        prior = np.maximum(self.prior(point)[classes], LEAST_MASS)
        return np.asarray(self._class_jacobian(point)[:, classes] / prior)

    def _class_jacobian(self, point: np.ndarray) -> np.ndarray:
        jacobian = self.pattern_jacobian(point)
        if np.array_equal(self.class_of, np.arange(len(self.class_of))):
            return jacobian
        by_class = [np.bincount(self.class_of, row) for row in jacobian]
        return np.reshape(by_class, (-1, len(self.sizes)))


class SaturatedFamily(PatternFamily):
    """A free mass for each class, shared equally by its patterns."""

    name = "saturated"

    def __init__(self, patterns: Patterns, class_of: np.ndarray) -> None:
        super().__init__(patterns, class_of)
        self.n_parameters, self.start = len(patterns) - 1, self.sizes / len(patterns)
        self.lower, self.upper = np.zeros(len(self.sizes)), np.ones(len(self.sizes))

    def pattern_prior(self, point: np.ndarray) -> np.ndarray:
        """Return the probability of each permitted pattern."""
        return np.asarray((point / self.sizes)[self.class_of])

    def prior(self, point: np.ndarray) -> np.ndarray:
        """Return the probability of each class."""
        return point

    def maximise(self, point: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """Return each class's share of the expected examinees."""
        return np.asarray(mass / mass.sum())

    def flip(self, point: np.ndarray, attribute: int) -> np.ndarray:
        """Return `point` with 0 and 1 of an attribute exchanged."""
        mirrored = self.patterns.positions(self.patterns.codes ^ self.patterns.bit(attribute))
        return np.bincount(self.class_of, self.pattern_prior(point)[mirrored])

    def scores(self, point: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return the derivatives of the log prior of `classes` in their masses.

        The other classes are held at their mass, and the largest takes up the slack.
        """
        largest = point[classes].argmax()
        scores = np.diag(1 / np.maximum(point[classes], LEAST_MASS))
        scores[:, largest] -= scores[largest, largest]
        return np.delete(scores, largest, axis=0)


class HigherOrderFamily(PatternFamily):
    """Attributes that are independent given a standard normal ability.

    Each has a 2PL curve (de la Torre and Douglas 2004), which under a hierarchy applies to those
    who have its prerequisites. A point holds an intercept and a slope for each attribute.

    Parameters
    ----------
    patterns, class_of
    slopes : ndarray, optional
        Slopes to hold. With zeros, the attributes are independent but for any hierarchy.
    """

    estimated: np.ndarray

    def __init__(
        self, patterns: Patterns, class_of: np.ndarray, slopes: np.ndarray | None = None
    ) -> None:
        super().__init__(patterns, class_of)
        n_attributes, flat = patterns.n_attributes, slopes is not None and not slopes.any()
        self.name = "independent" if flat else "higher_order"
        self.nodes, self.weights = normal_quadrature(1 if flat else 64)
        self._halves = _split(patterns)
        self.estimated = np.tile([True, slopes is None], n_attributes)
        self.n_parameters = int(self.estimated.sum())
        self.start = np.tile([0.0, 1.0], n_attributes)
        self.start[1::2] = 1.0 if slopes is None else slopes
        self.upper = np.tile([MAX_INTERCEPT, MAX_SLOPE], n_attributes)
        self.lower = -self.upper
        self._last: tuple[bytes, list[np.ndarray]] = b"", []

    def _logits(self, point: np.ndarray) -> np.ndarray:
        return np.asarray(point[::2, None] + point[1::2, None] * self.nodes)

    def _given_trait(self, point: np.ndarray) -> list[np.ndarray]:
        """Return each half's patterns x nodes probabilities, which both steps of EM ask for."""
        key, factors = self._last
        if key != point.tobytes():
            logits = self._logits(point)
            totals = softplus(logits)
            logs = (has.T @ logits[own] - met.T @ totals[own] for own, has, met in self._halves)
            factors = [np.exp(np.maximum(values, -300)) for values in logs]
            self._last = point.tobytes(), factors
        return factors

    def pattern_prior(self, point: np.ndarray) -> np.ndarray:
        """Return the probability of each permitted pattern."""
        first, second = self._given_trait(point)
        return np.asarray((first * self.weights) @ second.T).ravel()

    def maximise(self, point: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """Return better parameters than `point`, given the expected size of each class.

        EM over the trait crawls where the attributes say little about it, as when they are nearly
        independent. So the curves are fitted to the classes' sizes directly, by Fisher scoring.
        """
        own, prior, jacobian = self.estimated, self.prior(point), self._class_jacobian(point)
        gradient = jacobian @ (mass / prior) / mass.sum()
        free = np.where(gradient > 0, (point < self.upper)[own], (point > self.lower)[own])
        jacobian /= np.sqrt(prior)
        values, vectors = np.linalg.eigh(jacobian @ jacobian.T * np.outer(free, free))
        # Levenberg and Marquardt's steps, from the least damped to the most.
        steps = (gradient * free) @ vectors / (np.abs(values) + _DAMPINGS[:, None]) @ vectors.T
        longest, moved = _LONGEST_STEP, point.copy()
        for step, length in zip(steps, np.abs(steps).max(axis=1), strict=True):
            if length < longest:
                moved[own] = np.clip(point[own] + step, self.lower[own], self.upper[own])
                if mass @ np.log(self.prior(moved) / prior) > -1e-9:
                    return moved
                longest = length / 3
        return point

    def flip(self, point: np.ndarray, attribute: int) -> np.ndarray | None:
        """Return `point` with 0 and 1 of an attribute exchanged, unless its slope is held."""
        if point[2 * attribute + 1] and not self.estimated[1]:
            return None
        return np.where(np.arange(len(point)) // 2 == attribute, -point, point)

    def pattern_jacobian(self, point: np.ndarray) -> np.ndarray:
        """Return the derivatives of :meth:`pattern_prior`: estimated parameters x patterns."""
        powers = self.weights * self.nodes ** np.arange(1 + self.estimated[1])[:, None]
        (first, second), curves = self._given_trait(point), logistic(self._logits(point))
        (early, has_early, _), (late, has, met) = self._halves
        jacobian = np.empty((len(curves), len(powers), len(first), len(second)))
        gaps = has_early[:, None, :, None] - curves[early, None, None]
        np.matmul(gaps * (powers[:, None] * first), second.T, out=jacobian[early])
        weighted = (powers[:, None] * first).reshape(-1, len(self.nodes))
        sums = np.vstack([weighted, *(curves[late, None] * weighted)]) @ second.T
        sums = sums.reshape(-1, *jacobian.shape[1:])
        np.multiply(has[:, None, None], sums[0], out=jacobian[late])
        sums[1:] *= met[:, None, None]
        jacobian[late] -= sums[1:]
        return jacobian.reshape(-1, len(self.patterns))


def _split(patterns: Patterns) -> list[tuple[slice, np.ndarray, np.ndarray]]:
    """Return two halves of the attributes, with attributes x their patterns: held, and eligible.

    Given the trait, a pattern's probability is the product of its halves', which spares a table of
    all patterns x nodes. A hierarchy ties the attributes together, so the first half is then empty.
    """
    n_first = 0 if patterns.pairs else patterns.n_attributes // 2
    size = len(patterns) >> n_first
    both = np.array([patterns.alpha.T, eligible(patterns).T])
    first, second = both[:, :n_first, ::size].copy(), both[:, n_first:, :size].copy()
    return [(slice(n_first), first[0], first[1]), (slice(n_first, None), second[0], second[1])]


def eligible(patterns: Patterns) -> np.ndarray:
    """Return patterns x attributes: 1 where the pattern has all the attribute's prerequisites."""
    met = np.ones(patterns.alpha.shape)
    for prerequisite, dependent in patterns.pairs:
        met[:, dependent] *= patterns.alpha[:, prerequisite]
    return met
