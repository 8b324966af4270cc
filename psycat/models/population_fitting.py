"""The families of populations that calibration estimates, each with its M-step.

A *point* holds the parameters of one group's population. A diagnostic model's EM works on latent
*classes*: patterns that no item tells apart are one class.
"""

import numpy as np

from .ability_models import ABILITY_MODELS, logistic, softplus
from .item_model import Batch
from .patterns import Patterns
from .quadrature import REACH, normal_quadrature, normal_weights
from .slope_intercept import MAX_SLOPE, DivideByTotal

# Stands in for the mass of an empty class, whose gradient is still of interest.
LEAST_MASS = 1e-20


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
    def log_priors(moments: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Return each group's log weights on the `nodes`."""
        return np.log(normal_weights((nodes - moments[:, :1]) / moments[:, 1:]))

    def maximise(self, mass: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Return the moments, given the expected number of each group's examinees at each node."""
        moments = np.empty((len(mass), 2))
        for group, shares in enumerate(mass / mass.sum(axis=1, keepdims=True)):
            mean = shares @ nodes
            sd = (shares @ (nodes - mean) ** 2) ** 0.5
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
        jacobian = self.pattern_jacobian(point)
        if len(self.sizes) < len(self.patterns):
            by_class = [np.bincount(self.class_of, row) for row in jacobian]
            jacobian = np.reshape(by_class, (-1, len(self.sizes)))
        return np.asarray(jacobian[:, classes] / np.maximum(self.prior(point)[classes], LEAST_MASS))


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

    def __init__(
        self, patterns: Patterns, class_of: np.ndarray, slopes: np.ndarray | None = None
    ) -> None:
        super().__init__(patterns, class_of)
        n_attributes, flat = patterns.n_attributes, slopes is not None and not slopes.any()
        self.name = "independent" if flat else "higher_order"
        self.nodes, self.weights = (np.zeros(1), np.ones(1)) if flat else normal_quadrature(64)
        self.mastered, self.eligible = patterns.alpha.astype(float), eligible(patterns)
        self.form = DivideByTotal(Batch(ABILITY_MODELS["2pl"], np.empty(0), 2, 0), (0.0, 1.0))
        self.form.free[1] = slopes is None
        self.estimated = np.tile(self.form.free, n_attributes)
        self.n_parameters = int(self.estimated.sum())
        self.start = np.tile([0.0, 1.0], n_attributes)
        self.start[1::2] = 1.0 if slopes is None else slopes
        self.lower = np.tile(self.form.lower, n_attributes)
        self.upper = np.tile(self.form.upper, n_attributes)
        self._last: tuple[bytes, np.ndarray] = b"", np.empty(0)

    def _logits(self, point: np.ndarray) -> np.ndarray:
        return np.asarray(point[::2, None] + point[1::2, None] * self.nodes)

    def _joint(self, point: np.ndarray) -> np.ndarray:
        """Return patterns x nodes probabilities; the E-step and the M-step ask for the same."""
        key, joint = self._last
        if key != point.tobytes():
            logits = self._logits(point)
            joint = self.mastered @ logits - self.eligible @ softplus(logits)
            joint = np.exp(np.maximum(joint, -300, out=joint), out=joint) * self.weights
            self._last = point.tobytes(), joint
        return joint

    def pattern_prior(self, point: np.ndarray) -> np.ndarray:
        """Return the probability of each permitted pattern."""
        return np.asarray(self._joint(point).sum(axis=1))

    def maximise(self, point: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """Return better parameters than `point`, given the expected size of each class."""
        expected = self._joint(point) * (mass / self.prior(point))[self.class_of, None]
        masters = self.mastered.T @ expected
        counts = np.column_stack(
            [masters.sum(axis=1), masters @ self.nodes, self.eligible.T @ expected]
        )
        return self.form.maximise(point.reshape(-1, 2), counts, self.nodes).ravel()

    def flip(self, point: np.ndarray, attribute: int) -> np.ndarray | None:
        """Return `point` with 0 and 1 of an attribute exchanged, unless its slope is held."""
        if point[2 * attribute + 1] and not self.form.free[1]:
            return None
        return np.where(np.arange(len(point)) // 2 == attribute, -point, point)

    def pattern_jacobian(self, point: np.ndarray) -> np.ndarray:
        """Return the derivatives of :meth:`pattern_prior`: estimated parameters x patterns."""
        p, jacobian = logistic(self._logits(point)), np.empty((len(point), len(self.patterns)))
        for power in range(2):
            joint = self._joint(point) * self.nodes**power
            jacobian[power::2] = self.mastered.T * joint.sum(axis=1) - self.eligible.T * (
                p @ joint.T
            )
        return jacobian[self.estimated]


def eligible(patterns: Patterns) -> np.ndarray:
    """Return patterns x attributes: 1 where the pattern has all the attribute's prerequisites."""
    met = np.ones(patterns.alpha.shape)
    for prerequisite, dependent in patterns.pairs:
        met[:, dependent] *= patterns.alpha[:, prerequisite]
    return met
