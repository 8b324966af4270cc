"""A fitted model of either kind as a finite mixture, which is all that most checks need.

A fit has one :class:`Mixture`, and one set of :class:`Derivatives`, for each group of examinees.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from ..models.responses import SparseResponses
from ..models.sample import BaseSample, Sample

MOST_NUMBERS = 1 << 27
_MOST_KEPT = 1 << 20  # a sample this small is one block, which all the checks share


class Block(NamedTuple):
    """Some rows of the sample.

    Attributes
    ----------
    chosen : rows x categories x columns
        1 for the score that was given, and otherwise 0.
    posterior : rows x classes
    """

    sample: Sample
    chosen: np.ndarray
    posterior: np.ndarray


@dataclass(frozen=True)
class Mixture:
    """Classes within which the answers are independent: patterns, or nodes of ability.

    Attributes
    ----------
    sample : Sample or SparseSample
        Scores from 0, and -1 where missing. A column is an item, or a step of a sequential item.
    p : columns x categories x classes
        The probability of each score: 0 for one that the column does not have, and else above 0.
    prior : ndarray
        The probability of each class.
    first_step : ndarray, optional
        Where the columns are steps: the first of each item, and the number of all. The steps
        after the first that an examinee failed are missing.
    """

    sample: BaseSample
    p: np.ndarray
    prior: np.ndarray
    first_step: np.ndarray | None = None

    @classmethod
    def dichotomous(
        cls,
        sample: BaseSample,
        right: np.ndarray,
        prior: np.ndarray,
        first_step: np.ndarray | None = None,
    ) -> "Mixture":
        """Return the mixture with these chances of a right answer, columns x classes."""
        if first_step is not None and len(first_step) > len(right):
            first_step = None  # each item is one step
        return cls(sample, np.stack([1 - right, right], axis=1), prior, first_step)

    @functools.cached_property
    def categories(self) -> np.ndarray:
        """The scores from 0 to the highest of any column."""
        return np.arange(self.p.shape[1], dtype=np.int8)

    @functools.cached_property
    def max_scores(self) -> np.ndarray:
        """Each column's highest score."""
        return ((self.p[:, :, 0] > 0) * self.categories).max(axis=1).astype(int)

    @functools.cached_property
    def expected_scores(self) -> np.ndarray:
        """Columns x classes."""
        return self.p[:, 1] if len(self.categories) == 2 else self.categories.astype(float) @ self.p

    @functools.cached_property
    def log_p(self) -> np.ndarray:
        """Categories x columns x classes; 0 for a score that the column does not have."""
        p = self.p.transpose(1, 0, 2)
        return np.log(p, out=np.zeros(p.shape), where=p > 0)

    def blocks(self, width: int = 1) -> Iterator[Block]:
        """Return the sample in blocks that leave room for `width` more numbers a row."""
        n_numbers = len(self.sample.weights) * max(width, len(self.prior) + self.log_p[..., 0].size)
        if n_numbers <= _MOST_KEPT:
            return iter([self._only_block])
        return map(
            self._block,
            self.sample.blocks(max(width, len(self.prior), self.log_p[..., 0].size // 2)),
        )

    @functools.cached_property
    def _only_block(self) -> Block:
        return self._block(self.sample.rows(0, len(self.sample.weights)))

    def _block(self, rows: Sample) -> Block:
        chosen = np.empty((len(self.categories), *rows.answers.shape))
        for score, own in zip(self.categories, chosen, strict=True):
            np.equal(rows.answers, score, out=own, casting="unsafe")
        # By class and then row, since NumPy reduces a short last axis slowly.
        posterior = np.log(self.prior)[:, None] + self.log_p[0].T @ chosen[0].T
        for log_p, own in zip(self.log_p[1:], chosen[1:], strict=True):
            posterior += log_p.T @ own.T
        posterior -= posterior.max(axis=0)
        np.exp(np.maximum(posterior, -200, out=posterior), out=posterior)
        posterior /= posterior.sum(axis=0)
        return Block(rows, chosen.transpose(1, 0, 2), posterior.T)

    @functools.cached_property
    def counts(self) -> np.ndarray:
        """The expected number of each score in each class, in the shape of `p`."""
        counts = np.zeros(self.log_p.shape)
        for rows, chosen, posterior in self.blocks():
            counts += chosen.transpose(1, 2, 0) @ (posterior * rows.weights[:, None])
        return counts.transpose(1, 0, 2)

    @functools.cached_property
    def observed(self) -> np.ndarray:
        """The weighted number of each score: columns x categories."""
        return self.sample.category_counts(len(self.categories))

    @property
    def answers(self) -> np.ndarray:
        """The sample's scores as one matrix."""
        if not isinstance(self.sample, Sample):
            check_size(len(self.sample.weights) * len(self.p) // 8, "this check")
        return self.sample.rows(0, len(self.sample.weights)).answers

    @property
    def by_item(self) -> "Mixture":
        """The same mixture with a column for each item."""
        return self if self.first_step is None else self._folded

    @functools.cached_property
    def _folded(self) -> "Mixture":
        assert self.first_step is not None
        firsts, n_steps = self.first_step[:-1], np.diff(self.first_step)
        p = np.zeros((len(firsts), n_steps.max() + 1, len(self.prior)))
        p[:, 0] = 1
        for step in range(n_steps.max()):
            items = np.flatnonzero(n_steps > step)
            p[items, step : step + 2] = p[items, step, None] * self.p[firsts[items] + step]
        steps = self.answers
        scores = np.add.reduceat(steps == 1, firsts, axis=1, dtype=np.int8)
        scores[steps[:, firsts] < 0] = -1
        return Mixture(Sample(scores, self.sample.weights, self.sample.variances), p, self.prior)

    def to_columns(self, scores: np.ndarray) -> np.ndarray:
        """Return scores on the items as answers to the columns."""
        if self.first_step is None:
            return scores
        beyond = scores[:, self.item_of] - (np.arange(len(self.p)) - self.first_step[self.item_of])
        return beyond.clip(-1, 1).astype(np.int8)

    @property
    def is_weighted(self) -> bool:
        """Whether the sample has unequal sampling weights."""
        return not np.array_equal(self.sample.weights, self.sample.variances)

    @property
    def item_of(self) -> np.ndarray:
        """The item of each column."""
        if self.first_step is None:
            return np.arange(len(self.p))
        return np.repeat(np.arange(len(self.first_step) - 1), np.diff(self.first_step))


@dataclass(frozen=True)
class Derivatives:
    """How a :class:`Mixture` moves with its free parameters: the items', then the population's.

    Attributes
    ----------
    columns : ndarray
        The column of each item parameter, in rising order.
    jacobian : item parameters x scores from 1 x classes
        The derivatives of that column's probabilities. That of score 0 is minus their sum.
    pairs, hessian : ndarray
        Pairs of one column's parameters, in both orders, and the second derivatives for each, laid
        out as `jacobian`. Their part in the information has mean zero, so they may be left empty.
    population : population parameters x classes
        The derivatives of the log prior.
    at_bound : ndarray
        Whether each parameter, of either kind, is held by a bound.
    penalty : ndarray
        The information that a prior adds on each item parameter.
    places : ndarray
        Where each parameter stands among those of all the groups. A shared item has the same
        places in each group, and a parameter of several steps is listed for each, with one place.
    """

    columns: np.ndarray
    jacobian: np.ndarray
    pairs: np.ndarray
    hessian: np.ndarray
    population: np.ndarray
    at_bound: np.ndarray
    penalty: np.ndarray
    places: np.ndarray

    def of_column(self, column: int) -> slice:
        """Return the run of a column's parameters."""
        return slice(*np.searchsorted(self.columns, [column, column + 1]))

    def of_item(self, mixture: Mixture, item: int) -> tuple[slice, np.ndarray]:
        """Return an item's run of parameters, and their `jacobian` in ``mixture.by_item``."""
        if mixture.first_step is None:
            own = self.of_column(item)
            return own, self.jacobian[own]
        own = slice(*np.searchsorted(self.columns, mixture.first_step[item : item + 2]))
        columns, scores = self.columns[own], mixture.by_item.categories[1:, None]
        step = (columns - mixture.first_step[item])[:, None, None]
        failed, passed = mixture.p[columns, :1], mixture.p[columns, 1:]
        relative = (scores > step) / passed - (scores == step) / failed
        return own, self.jacobian[own] * relative * mixture.by_item.p[item, 1:]


def differentiate(
    probabilities: Callable[[np.ndarray], np.ndarray], parameters: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the derivatives of a batch of items by central differences.

    Parameters
    ----------
    probabilities : callable
        From items x parameters to items x categories x classes.
    parameters : items x parameters

    Returns
    -------
    jacobian : items x parameters x scores from 1 x classes
    hessian : items x parameters x parameters x scores from 1 x classes
    """
    size, n = 1e-4, parameters.shape[1]  # near the fourth root of the rounding error
    steps = size * np.eye(n)

    def either_side(step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return probabilities(parameters + step)[:, 1:], probabilities(parameters - step)[:, 1:]

    middle = probabilities(parameters)[:, 1:]
    jacobian = np.empty((len(middle), n, *middle.shape[1:]))
    hessian = np.empty((len(middle), n, n, *middle.shape[1:]))
    for first in range(n):
        above, below = either_side(steps[first])
        jacobian[:, first] = (above - below) / (2 * size)
        hessian[:, first, first] = (above + below - 2 * middle) / size**2
        for second in range(first):
            along = (np.add(*either_side(steps[first] + steps[second])) - 2 * middle) / size**2
            mixed = (along - hessian[:, first, first] - hessian[:, second, second]) / 2
            hessian[:, first, second] = hessian[:, second, first] = mixed
    return jacobian, hessian


def count_parameters(places: Iterable[np.ndarray]) -> int:
    """Return the number of all the groups' parameters, given each one's places."""
    return 1 + max(int(own.max(initial=-1)) for own in places)


def count_by_item(mixture: Mixture, derivatives: Sequence[Derivatives]) -> np.ndarray:
    """Return the number of each item's parameters in these groups."""
    places = np.concatenate([each.places[: len(each.columns)] for each in derivatives])
    columns = np.concatenate([each.columns for each in derivatives])
    items = mixture.item_of[columns[np.unique(places, return_index=True)[1]]]
    return np.bincount(items, minlength=mixture.item_of[-1] + 1)


def at_places(values: np.ndarray, places: np.ndarray, size: int) -> np.ndarray:
    """Return the columns of `values` moved to `places` among `size`, adding those that meet."""
    if np.array_equal(places, np.arange(size)):
        return values
    moves = np.ones(len(places)), (np.arange(len(places)), places)
    return np.asarray(values @ scipy.sparse.csr_array(moves, (len(places), size)))


class Examinees(NamedTuple):
    """The examinees of a calibration one by one, before equal rows were merged.

    Attributes
    ----------
    labels : pandas.Index
    answers : int8, examinees x the bank's items
        Scores from 0, and -1 where missing; or listed, if a matrix would be large and sparse.
    weights : ndarray or None
        As they were given.
    sampling : bool
        Whether those are sampling weights, and not frequencies.
    group : ndarray or None
        Each examinee's position in `groups`.
    groups : pandas.Index or None
    """

    labels: pd.Index
    answers: np.ndarray | SparseResponses
    weights: np.ndarray | None = None
    sampling: bool = False
    group: np.ndarray | None = None
    groups: pd.Index | None = None

    def count_by_group(self) -> np.ndarray:
        """Return the number in each group who have an answer and a weight."""
        answers, group = self.answers, np.zeros(len(self.labels), int)
        if isinstance(answers, np.ndarray):
            counted = answers.max(axis=1) >= 0
        else:
            counted = np.diff(answers.starts) > 0
        counted &= True if self.weights is None else self.weights > 0
        return np.bincount((group if self.group is None else self.group)[counted])

    def matrix(self) -> np.ndarray:
        """Return the answers as a matrix."""
        if isinstance(self.answers, np.ndarray):
            return self.answers
        check_size(len(self.labels) * len(self.answers.items) // 8, "this check")
        return self.answers.matrix(slice(None))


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
