"""An E-step in which nobody's own answers confirm their classification.

In a small sample an examinee makes up much of their latent groups, whose estimates then fit them
best. So each is classified by the estimates without their own share of the counts, as in collapsed
variational Bayes of order zero (Asuncion, Welling, Smyth and Teh 2009).
"""

import functools

import numpy as np

from ..models.patterns import to_codes
from ..models.reduced_patterns import ranges
from ..models.sample import BaseSample
from .diagnostic_items import DiagnosticItems

_LEAST_SHARE = 0.05  # of a count, that is left when an examinee is taken out


class Membership:
    """Which latent groups each class belongs to.

    Steps with the same attributes and design divide the classes alike, so each such *part* of the
    classes is handled once.

    Attributes
    ----------
    part_of : ndarray
        The part of each latent group.
    matrix : parts x classes
    """

    def __init__(self, items: DiagnosticItems, classes: np.ndarray) -> None:
        self.items, self.widths = items, np.diff(items.starts)
        firsts: dict[object, int] = {}
        kinds = zip(to_codes(items.q).tolist(), items.designs, strict=True)
        like = [firsts.setdefault(kind, step) for step, kind in enumerate(kinds)]
        self._steps, self._classes = np.array(list(firsts.values())), classes
        places = np.empty(len(items.owners), int)
        self._groups = ranges(items.starts, self._steps)
        places[self._groups] = np.arange(len(self._groups))
        self.part_of = places[ranges(items.starts, np.array(like))]
        self.shape = len(self._groups), len(classes)

    @functools.cached_property
    def matrix(self) -> np.ndarray:
        """1 where the part holds the class."""
        matrix, size = np.zeros(self.shape, np.float32), 1 + (1 << 22) // len(self.widths)
        for start in range(0, len(self._classes), size):
            alpha = self.items.patterns.alpha[self._classes[start : start + size]]
            parts = self.part_of[self.items.groups_at(alpha)[self._steps]]
            matrix[parts, start + np.arange(len(alpha))] = 1
        return matrix


class LeaveOneOut:
    """The E-step for one sample, which remembers what each row added to the counts.

    Attributes
    ----------
    posterior : rows x classes
        That of the last step.
    """

    def __init__(self, sample: BaseSample, membership: Membership) -> None:
        self.matrix, self.weights = membership.matrix, sample.weights
        rows, steps, scores = _list_answers(sample)
        # An *entry* is an answer together with one latent group of its step.
        widths, groups = membership.widths[steps], ranges(membership.items.starts, steps)
        self._cells = 2 * groups + scores.repeat(widths)
        self._places = (rows * len(self.matrix)).repeat(widths) + membership.part_of[groups]
        # One examinee of a row of equal ones is left out; under sampling weights, an average one.
        self._own = np.minimum(sample.variances / sample.weights, sample.weights)[:, None]
        self._entry_weights = (self.weights / self._own[:, 0])[rows].repeat(widths)
        self._added = np.zeros(len(groups), np.float32)
        self.posterior = np.zeros((len(self.weights), self.matrix.shape[1]), np.float32)

    def expect(
        self, p: np.ndarray, strengths: np.ndarray, class_sizes: np.ndarray, damping: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the latent groups' wrong and right answers, and the classes' sizes.

        Each probability `p` rests on as many answers as its strength, and the classes' prior is in
        proportion to `class_sizes`. Both include the prior's counts, and those of the last step.
        The posteriors keep the share `damping` of their last values.
        """
        totals = strengths.repeat(2).astype(np.float32)[self._cells]
        alike = (np.column_stack([1 - p, p]) * strengths[:, None]).astype(np.float32)
        alike = alike.ravel()[self._cells]
        added = np.minimum(self._added, (1 - _LEAST_SHARE) * alike)
        logs = np.log((alike - added) / (totals - added))
        by_part = np.bincount(self._places, logs, len(self.weights) * len(self.matrix))
        joint = by_part.astype(np.float32).reshape(len(self.weights), -1) @ self.matrix
        sizes, own = np.maximum(class_sizes, 1e-30).astype(np.float32), self._own.astype(np.float32)
        joint += np.log(np.maximum(sizes - own * self.posterior, 1e-4 * sizes))
        joint -= joint.max(axis=1, keepdims=True)
        np.exp(np.maximum(joint, -40, out=joint), out=joint)
        joint *= (1 - damping) / joint.sum(axis=1, keepdims=True)
        self.posterior = np.add(joint, damping * self.posterior, out=joint)
        self._added = ((self.posterior @ self.matrix.T) * own).ravel()[self._places]
        counts = np.bincount(self._cells, self._added * self._entry_weights, 2 * len(p))
        return counts.reshape(-1, 2), (self.weights.astype(np.float32) @ joint).astype(float)

    def missing_information(self, p: np.ndarray) -> np.ndarray:
        """Return how many of each latent group's answers are lost to not knowing who is in it."""
        shares = self._added / self._own[self._places // len(self.matrix), 0]
        variances = self._added * self._entry_weights * (1 - shares)
        wrong, right = np.bincount(self._cells, variances, 2 * len(p)).reshape(-1, 2).T
        return np.asarray(wrong * p / (1 - p) + right * (1 - p) / p)


def _list_answers(sample: BaseSample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row, the step and the score of each answer."""
    found, start = [], 0
    for block in sample.blocks(1):
        rows, steps = np.nonzero(block.answers >= 0)
        found.append(np.array([start + rows, steps, block.answers[rows, steps]]))
        start += len(block.weights)
    rows, steps, scores = np.hstack(found)
    return rows, steps, scores
