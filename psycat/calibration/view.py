"""An estimate as the checks see it: a mixture for each group, with its derivatives."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from ..diagnostics.mixture import Derivatives, Mixture, Quantities, differentiate
from ..models.reduced_patterns import ranges
from .diagnostic_items import OwnBatch
from .em import Control, LatentModel, Run, run_em
from .irt_items import ItemBatch


class Estimate(NamedTuple):
    """The figures of a fit."""

    loglik: float
    n_parameters: int
    n_steps: int
    converged: bool
    n_starts: int


class ItemTerms(NamedTuple):
    """The derivatives of some columns, as in :class:`Derivatives`; `pairs` counts within them."""

    columns: np.ndarray
    jacobian: np.ndarray
    pairs: np.ndarray
    hessian: np.ndarray
    at_bound: np.ndarray
    penalty: np.ndarray


class View(ABC):
    """A maximum-likelihood estimate, arranged for checking.

    Parameters
    ----------
    model : LatentModel
    run : Run
    control : Control
        For refits.

    Attributes
    ----------
    free : ndarray
        Whether each column of the samples was estimated.
    freed : ndarray
        Whether each item has its own parameters in each group.
    """

    free: np.ndarray

    def __init__(self, model: Any, run: Run, control: Control) -> None:
        self.model: LatentModel[Any] = model
        self.run, self.control, self.freed = run, control, model.freed
        self.samples, self.size = model.samples, model.size
        self.estimate = Estimate(
            run.loglik, model.n_parameters, run.n_steps, run.converged, run.n_starts
        )

    def refit(self, freed: np.ndarray) -> Self:
        """Return the estimate with these items freed and the others shared, starting from this."""
        model = self.model.with_freed(freed)
        run = run_em(model, model.carry_over(self.model, self.run), self.control)
        return type(self)(model, run, self.control)

    @property
    def loglik(self) -> float:
        """The log-likelihood."""
        return self.estimate.loglik

    @functools.cached_property
    def mixtures(self) -> list[Mixture]:
        """Each group's mixture."""
        return [self._mixture(group) for group in range(len(self.samples))]

    @functools.cached_property
    def derivatives(self) -> list[Derivatives]:
        """Each group's derivatives, in the free items' parameters and then its population's."""
        found, starts = [], np.append(0, self._row_sizes().cumsum())
        size = starts[-1]
        for group, rows in enumerate(self.model.copies):
            items, (scores, at_bound) = self._item_terms(group), self._population_terms(group)
            own = self._term_places(ranges(starts, rows), items.columns)
            places = np.append(own, size + np.arange(len(scores)))
            size += len(scores)
            bounded = np.append(items.at_bound, at_bound)
            found.append(Derivatives(*items[:4], scores, bounded, items.penalty, places))
        return found

    def _term_places(self, places: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the place of each of a group's item terms, given those of its parameters."""
        return places

    @abstractmethod
    def item_parameters(self, column: int, group: int = 0) -> np.ndarray:
        """Return the estimated parameters of a free column, as its derivatives order them."""

    @abstractmethod
    def item_quantities(self, column: int, group: int = 0) -> Quantities:
        """Return the parameters of a free column that users see."""

    @abstractmethod
    def population_quantities(self, group: int = 0) -> Quantities:
        """Return the parameters of a group's population that users see."""

    @abstractmethod
    def _mixture(self, group: int) -> Mixture: ...

    @abstractmethod
    def _row_sizes(self) -> np.ndarray:
        """Return the number of estimated parameters of each row of the model's items."""

    @abstractmethod
    def _item_terms(self, group: int) -> ItemTerms: ...

    @abstractmethod
    def _population_terms(self, group: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the derivatives of the log prior, and whether each parameter is at a bound."""


def join_terms(parts: list[ItemTerms], n_scores: int, n_classes: int) -> ItemTerms:
    """Return the terms of all `parts`, in the order of their columns."""
    none, blank = np.empty(0, int), np.empty((0, n_scores, n_classes))
    parts = [ItemTerms(none, blank, none.reshape(0, 2), blank, none > 0, none * 1.0), *parts]
    firsts = np.cumsum([0, *(len(part.columns) for part in parts)])
    parts = [p._replace(pairs=p.pairs + first) for p, first in zip(parts, firsts, strict=False)]
    columns, jacobian, pairs, hessian, at_bound, penalty = map(
        np.concatenate, zip(*parts, strict=True)
    )
    order = np.argsort(columns, kind="stable")
    pairs = np.argsort(order)[pairs]
    return ItemTerms(
        columns[order], jacobian[order], pairs, hessian, at_bound[order], penalty[order]
    )


def numerical_terms(
    batch: ItemBatch | OwnBatch,
    probabilities: Callable[[np.ndarray], np.ndarray],
    parameters: np.ndarray,
    columns: np.ndarray,
    n_scores: int,
) -> ItemTerms:
    """Return the terms of a batch of `columns`, by central differences in the free parameters."""
    form, free = batch.form, np.flatnonzero(batch.form.free)
    # A step must not cross a bound, beyond which the model may have no probabilities.
    margin = np.minimum(2.5e-4, (form.upper - form.lower) / 2)
    inside = np.clip(parameters, form.lower + margin, form.upper - margin)

    def of_free(values: np.ndarray) -> np.ndarray:
        moved = inside.copy()
        moved[:, free] = values
        p = probabilities(moved)
        return np.pad(p, [(0, 0), (0, n_scores + 1 - p.shape[1]), (0, 0)])

    jacobian, hessian = differentiate(of_free, inside[:, free])
    item, first, second = np.indices(hessian.shape[:3]).reshape(3, -1)
    return ItemTerms(
        columns.repeat(len(free)),
        jacobian.reshape(-1, *jacobian.shape[2:]),
        np.column_stack([item * len(free) + first, item * len(free) + second]),
        hessian.reshape(-1, *hessian.shape[3:]),
        (inside != parameters)[:, free].ravel(),
        form.prior_information(parameters)[:, free].ravel(),
    )
