"""A fitted model of either kind as a finite mixture, which is all that most checks need."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..models.sample import Sample

MOST_NUMBERS = 1 << 27


class Block(NamedTuple):
    """Some rows of the sample: where they are right and wrong, and their posteriors."""

    sample: Sample
    right: np.ndarray
    wrong: np.ndarray
    posterior: np.ndarray


@dataclass(frozen=True)
class Mixture:
    """Classes within which the answers are independent: patterns, or nodes of ability.

    Attributes
    ----------
    p : items x classes
        The probability of a right answer.
    prior : ndarray
        The probability of each class.
    """

    sample: Sample
    p: np.ndarray
    prior: np.ndarray

    def blocks(self, width: int = 1) -> Iterator[Block]:
        """Yield the sample in blocks that leave room for `width` more numbers a row."""
        log_right, log_wrong = np.log(self.p), np.log1p(-self.p)
        for rows in self.sample.blocks(max(width, len(self.prior))):
            right, wrong = (rows.answers == 1).astype(float), (rows.answers == 0).astype(float)
            scale = right @ log_right + wrong @ log_wrong + np.log(self.prior)
            posterior = np.exp(np.maximum(scale - scale.max(axis=1, keepdims=True), -200))
            yield Block(rows, right, wrong, posterior / posterior.sum(axis=1, keepdims=True))

    @functools.cached_property
    def counts(self) -> np.ndarray:
        """The expected numbers of right and of wrong answers: 2 x items x classes."""
        counts = np.zeros((2, *self.p.shape))
        for rows, right, wrong, posterior in self.blocks():
            weighted = posterior * rows.weights[:, None]
            counts[0] += right.T @ weighted
            counts[1] += wrong.T @ weighted
        return counts

    @functools.cached_property
    def selective(self) -> bool:
        """Whether who answered an item depends on their class, as in an adaptive test.

        The likelihood does not mind, but proportions and correlations no longer estimate those
        of the population.
        """
        rates, means = self.sample.counts[1] / self.sample.size, self.p @ self.prior
        partial = rates < 1 - 1e-9
        if not partial.any():
            return False
        total, variance = np.zeros((2, len(rates)))
        for rows, right, wrong, posterior in self.blocks():
            products = (right + wrong - rates) * (posterior @ self.p.T - means)
            total += rows.weights @ products
            variance += rows.variances @ products**2
        squares = (total**2 / (variance + 1e-9))[partial]
        # A few omissions by the weakest are easily detected, yet hardly move a proportion.
        shifts = total**2 / (self.sample.counts[1] * means * (1 - means))
        return bool(squares.mean() > 5 + 10 / len(squares) and shifts.mean() > 1)


@dataclass(frozen=True)
class Derivatives:
    """How a :class:`Mixture` moves with its free parameters: the items', then the population's.

    Attributes
    ----------
    owners : ndarray
        The item of each item parameter, in rising order.
    slopes : item parameters x classes
        The derivative of the owner's probability.
    pairs, bends : ndarray
        Pairs of one item's parameters, and the second derivative for each in each class.
    scores : population parameters x classes
        The derivative of the log prior.
    at_bound : ndarray
        Whether each parameter, of either kind, is held by a bound.
    penalty : ndarray
        The information that a prior adds on each item parameter.
    """

    owners: np.ndarray
    slopes: np.ndarray
    pairs: np.ndarray
    bends: np.ndarray
    scores: np.ndarray
    at_bound: np.ndarray
    penalty: np.ndarray


class Quantities(NamedTuple):
    """Named functions of a run of parameters, with their gradients in those parameters."""

    names: list[str]
    values: np.ndarray
    gradients: np.ndarray
    are_probabilities: np.ndarray


class TooLargeError(ValueError):
    """A check is past its limit of memory."""


def check_size(n_numbers: int, what: str) -> None:
    """Refuse a check whose tables would not fit in memory."""
    if n_numbers > MOST_NUMBERS:
        raise TooLargeError(
            f"{what} would need a table of {n_numbers:,} numbers, and the limit is {MOST_NUMBERS:,}"
        )
