"""What a user's own estimator sees."""

from functools import cached_property
from typing import Any

import numpy as np

from ..models.bank import ItemBank


class Posteriors:
    """Some examinees' answers and what follows from them, as NumPy arrays.

    Your own estimator is a function of this. It returns each examinee's ability; or a pair of
    abilities and standard errors; or a mapping with any of ``theta``, ``theta_se`` and ``alpha``
    (examinees x attributes). Arrays are worked out when first read, and are valid only during the
    call, which may come from several threads.

    Attributes
    ----------
    bank : ItemBank
        The bank; ``bank.metadata`` holds your own facts about the items.
    n : int
        The number of examinees.

    See Also
    --------
    score, State

    Examples
    --------
    >>> import psycat
    >>> def median(posteriors):
    ...     below = posteriors.theta_posterior.cumsum(axis=1)
    ...     return posteriors.theta_nodes[(below >= 0.5).argmax(axis=1)]
    >>> bank = psycat.ItemBank.irt(b=[-1, 0, 1])
    >>> print(psycat.score(bank, [[1, 1, 1]], estimator=median)["theta"].item() > 0.5)
    True
    """

    def __init__(self, bank: ItemBank, source: Any, items: np.ndarray, scores: np.ndarray) -> None:
        # The source is a Likelihood or a Block: it has `packing`, `patterns` and `ability`.
        self.bank, self.n, self._source, self._history = bank, len(scores), source, (items, scores)

    def _part(self, name: str) -> Any:
        if (part := getattr(self._source, name)) is None:
            raise ValueError(f"this bank has no model that gives a posterior of {name}")
        return part

    @cached_property
    def administered(self) -> np.ndarray:
        """The positions of the items, examinees x steps; under :func:`score`, of all items."""
        items, scores = self._history
        return np.broadcast_to(items, scores.shape).copy()

    @cached_property
    def correct(self) -> np.ndarray:
        """The scores on those items; -1 where there is none."""
        return self._history[1].copy()

    @cached_property
    def posterior(self) -> np.ndarray:
        """The posterior, examinees x patterns."""
        return np.asarray(self._source.packing.unpack(self._part("patterns").posterior()))

    @cached_property
    def mastery(self) -> np.ndarray:
        """The probability of mastery, or of the highest level, examinees x attributes."""
        return np.asarray(
            self._part("patterns").mastery()[:, self.bank.diagnosis.patterns.is_highest]
        )

    @cached_property
    def patterns(self) -> np.ndarray:
        """The patterns as zeros and ones, or levels, patterns x attributes."""
        patterns = self.bank.diagnosis.patterns
        return patterns.levels_of(patterns.codes)

    @cached_property
    def theta(self) -> np.ndarray:
        """Each examinee's expected a posteriori (EAP) estimate of ability."""
        return np.array(self._source.packing.flat(self._part("ability").theta()))

    @cached_property
    def theta_se(self) -> np.ndarray:
        """The standard error of `theta`."""
        return np.array(self._part("ability").se())

    @cached_property
    def theta_nodes(self) -> np.ndarray:
        """The abilities at which `theta_posterior` and `theta_log_likelihood` are given."""
        return np.array(self._part("ability").grid.nodes.ravel())

    @cached_property
    def theta_log_likelihood(self) -> np.ndarray:
        """The log-likelihood of the answers up to a constant, examinees x nodes."""
        return np.asarray(self._part("ability").log_likelihood())

    @cached_property
    def theta_posterior(self) -> np.ndarray:
        """The posterior mass of each node, examinees x nodes."""
        return np.asarray(self._part("ability").posterior())
