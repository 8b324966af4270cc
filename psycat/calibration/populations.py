"""Distributions of the attribute patterns, each with its M-step.

EM works on *classes*: patterns that no item tells apart are one class.
"""

import numpy as np

from ..models.patterns import Patterns
from .curves import LOWER, UPPER, improve_two, logistic, logits, normal_grid, softplus

# Stands in for the mass of an empty class, whose gradient is still of interest.
LEAST_MASS = 1e-20


class Saturated:
    """A free mass for each class, shared equally by its patterns."""

    name = "saturated"

    def __init__(self, patterns: Patterns, class_of: np.ndarray) -> None:
        self.patterns, self.class_of = patterns, class_of
        self.sizes = np.bincount(class_of)
        self.n_parameters = len(patterns) - 1
        self.start = self.sizes / len(patterns)
        self.lower, self.upper = np.zeros(len(self.sizes)), np.ones(len(self.sizes))

    def pattern_prior(self, point: np.ndarray) -> np.ndarray:
        """Return the probability of each permitted pattern."""
        return (point / self.sizes)[self.class_of]

    def prior(self, point: np.ndarray) -> np.ndarray:
        """Return the probability of each class."""
        return point

    def maximise(self, point: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """Return better parameters than `point`, given the expected size of each class."""
        return mass / mass.sum()

    def flip(self, point: np.ndarray, attribute: int) -> np.ndarray:
        """Return `point` with 0 and 1 of an attribute exchanged."""
        mirrored = self.patterns.positions(self.patterns.codes ^ self.patterns.bit(attribute))
        return np.bincount(self.class_of, self.pattern_prior(point)[mirrored])

    def scores(self, point: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return the derivatives of the log prior of `classes`: parameters x classes.

        The other classes are held at their mass, and the largest takes up the slack.
        """
        largest = point[classes].argmax()
        scores = np.diag(1 / np.maximum(point[classes], LEAST_MASS))
        scores[:, largest] -= scores[largest, largest]
        return np.delete(scores, largest, axis=0)


class HigherOrder(Saturated):
    """Attributes that are independent given a standard normal ability.

    Each has a logistic curve (de la Torre and Douglas 2004), which under a hierarchy applies to
    those who have its prerequisites. A point holds an intercept and a slope for each attribute.
    """

    name = "higher_order"
    n_terms = 2

    def __init__(self, patterns: Patterns, class_of: np.ndarray) -> None:
        super().__init__(patterns, class_of)
        n_attributes = patterns.n_attributes
        self.mastered = patterns.alpha.astype(float)
        self.eligible = np.ones(self.mastered.shape)
        for prerequisite, dependent in patterns.pairs:
            self.eligible[:, dependent] *= self.mastered[:, prerequisite]
        sloped = self.n_terms == 2
        self.nodes, self.weights = normal_grid(0.2)
        if not sloped:
            self.nodes, self.weights = np.zeros(1), np.ones(1)
        self.free = np.tile([True, sloped], (n_attributes, 1))
        self.n_parameters = self.n_terms * n_attributes
        self.start = np.tile([0.0, float(sloped)], n_attributes)
        self.lower, self.upper = np.tile(LOWER[:2], n_attributes), np.tile(UPPER[:2], n_attributes)
        self._last: tuple[bytes, np.ndarray] = b"", np.empty(0)

    def _joint(self, point: np.ndarray) -> np.ndarray:
        """Return patterns x nodes probabilities; the E-step and the M-step ask for the same."""
        key, joint = self._last
        if key != point.tobytes():
            scale = logits(point.reshape(-1, 2), self.nodes)
            joint = self.mastered @ scale - self.eligible @ softplus(scale)
            joint = np.exp(np.maximum(joint, -300, out=joint), out=joint) * self.weights
            self._last = point.tobytes(), joint
        return joint

    def pattern_prior(self, point: np.ndarray) -> np.ndarray:
        """Return the probability of each permitted pattern."""
        return self._joint(point).sum(axis=1)

    def prior(self, point: np.ndarray) -> np.ndarray:
        """Return the probability of each class."""
        return np.bincount(self.class_of, self.pattern_prior(point))

    def maximise(self, point: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """Return better parameters than `point`, given the expected size of each class."""
        expected = self._joint(point) * (mass / self.prior(point))[self.class_of, None]
        masters = self.mastered.T @ expected
        right = np.column_stack([masters.sum(axis=1), masters @ self.nodes])
        seen = self.eligible.T @ expected
        return improve_two(point.reshape(-1, 2), self.nodes, right, seen, self.free).ravel()

    def flip(self, point: np.ndarray, attribute: int) -> np.ndarray:
        """Return `point` with 0 and 1 of an attribute exchanged."""
        return np.where(np.arange(len(point)) // 2 == attribute, -point, point)

    def scores(self, point: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Return the derivatives of the log prior of `classes`: parameters x classes."""
        p = logistic(logits(point.reshape(-1, 2), self.nodes))
        slopes = np.zeros((len(self.sizes), len(p), self.n_terms))
        for term in range(self.n_terms):
            joint = self._joint(point) * self.nodes**term
            by_pattern = self.mastered * joint.sum(axis=1)[:, None] - self.eligible * (joint @ p.T)
            np.add.at(slopes[:, :, term], self.class_of, by_pattern)
        return slopes[classes].reshape(len(classes), -1).T / np.maximum(
            self.prior(point)[classes], LEAST_MASS
        )


class Independent(HigherOrder):
    """Attributes that are independent, but for any hierarchy: flat higher-order curves."""

    name = "independent"
    n_terms = 1


POPULATIONS = {kind.name: kind for kind in (Saturated, Independent, HigherOrder)}
