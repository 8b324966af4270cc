"""The EM algorithm (Bock and Aitkin 1981), for any latent space and any item models.

Each group of examinees has its own sample and its own population. The E-step runs on each group,
and the groups' expected counts are added for the items that they share.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from .._util.threads import check_interrupt
from ..models.ability import Ability
from ..models.diagnosis import Diagnosis
from ..models.sample import BaseSample
from .squarem import accelerate

Part = TypeVar("Part", Ability, Diagnosis)


class NoMaximumError(ValueError):
    """The answers are too few for maximum likelihood, although a pooled bank could be made."""


class Control(NamedTuple):
    """When EM stops, on how many threads it runs, and what is called at each step."""

    tol: float = 1e-4
    max_steps: int = 10_000
    n_jobs: int | None = 1
    tick: Callable[[], object] = tuple


class Expectation(NamedTuple):
    """The result of an E-step.

    Attributes
    ----------
    loglik : float
    counts
        The expected scores, in the form that the model's items take for their M-step.
    mass : groups x states
        The expected number of examinees in each latent class, or at each node.
    nodes : ndarray, optional
        The quadrature nodes.
    """

    loglik: float
    counts: Any
    mass: np.ndarray
    nodes: np.ndarray = np.empty(0)


class Run(NamedTuple):
    """Where EM has got to.

    Attributes
    ----------
    items : ndarray
        The items' parameters, end to end.
    populations : groups x parameters
    expectation : Expectation
        That of the last step.
    """

    items: np.ndarray
    populations: np.ndarray
    expectation: Expectation = Expectation(-np.inf, None, np.empty((0, 0)))
    loglik: float = -np.inf
    n_steps: int = 0
    converged: bool = False
    n_starts: int = 1


class Stage(ABC):
    """A stretch of EM on one set of latent states: some classes, or a quadrature.

    Attributes
    ----------
    max_steps : int
        The steps after which the states are reviewed.
    n_cycles : int
        So many cycles in a row must gain little, since on a flat ridge one may by chance.
    alive : ndarray or slice
        The parameters of each population that take part. The others are zero.
    """

    max_steps: int
    n_cycles = 3
    alive: np.ndarray | slice = slice(None)

    @abstractmethod
    def expect(self, items: np.ndarray, populations: np.ndarray) -> Expectation:
        """Take the E-step."""

    @abstractmethod
    def maximise(
        self, items: np.ndarray, populations: np.ndarray, expectation: Expectation
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take the M-step."""

    @abstractmethod
    def review(self, run: Run) -> Run:
        """Return `run`, as not converged if it calls for other states."""


class LatentModel(ABC, Generic[Part]):
    """The samples of the groups, and the items and the kind of population to be fitted to them.

    Attributes
    ----------
    samples : list
        One for each group, the reference first.
    part : Ability or Diagnosis
        The items' models, and the parameters of those that are not `free`.
    free, freed : ndarray
        Whether each item is estimated, and whether separately in each group.
    copies : groups x items
        The row of `items` that each group answers. The first rows are the items themselves; a
        freed item has another at the end for each further group that met it.
    item_of : ndarray
        The item of each row.
    """

    items: Any
    population: Any

    def __init__(self, samples: Sequence[BaseSample], part: Part, free: np.ndarray) -> None:
        self.samples, self.free = list(samples), free
        self.part: Part = part
        self.sizes = np.array([sample.size for sample in samples])
        self.size = float(self.sizes.sum())
        self.freed, self.item_of = np.zeros(len(free), bool), np.arange(len(free))
        self.copies = np.tile(self.item_of, (len(samples), 1))

    def with_freed(self, freed: np.ndarray) -> Self:
        """Return the model in which the items of a mask have their own parameters in each group."""
        model, n_items = copy.copy(self), len(self.free)
        model.freed = freed & self.free
        met = self.answered() > 0
        groups, items = np.nonzero(model.freed & met & (met.cumsum(axis=0) > 1))
        model.item_of = np.append(np.arange(n_items), items)
        model.copies = np.tile(np.arange(n_items), (len(self.samples), 1))
        model.copies[groups, items] = n_items + np.arange(len(items))
        model._arrange_items()
        return model

    def carry_over(self, model: Self, run: Run) -> Run:
        """Return a start from the `run` of a `model` that differs in which items are freed."""
        rows = np.empty(len(self.item_of), int)
        for own, theirs in zip(self.copies[::-1], model.copies[::-1], strict=True):
            rows[own] = theirs
        return Run(self._take_rows(model, run.items, rows), run.populations)

    def log_prior(self, items: np.ndarray) -> float:
        """Return what EM adds to the log-likelihood: the priors that belong to the item models."""
        return 0.0

    @property
    @abstractmethod
    def n_parameters(self) -> int:
        """The number of estimated parameters."""

    @abstractmethod
    def answered(self) -> np.ndarray:
        """Return the weighted number of answers: groups x items."""

    @abstractmethod
    def stage(self, run: Run, previous: Any, control: Control) -> Stage:
        """Return the stage in which EM goes on from `run`, after the `previous` one or None."""

    @abstractmethod
    def trends(self, run: Run, muted: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return for each item the sum of products of score and latent state, about their means.

        The second array bounds that sum's variance if the score depends on nothing. With `muted`,
        the answers to those items do not enter anybody's posterior.
        """

    @abstractmethod
    def to_part(self, run: Run, group: int | None = None) -> Part:
        """Return a group's items and prior; or the reference's items and everybody's prior."""

    @abstractmethod
    def _arrange_items(self) -> None:
        """Set `items`, with the rows of `item_of`."""

    @abstractmethod
    def _take_rows(self, model: Self, items: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the parameters of these `rows` of another model's `items`."""


def run_em(model: LatentModel[Any], run: Run, control: Control) -> Run:
    """Go on from `run` until it converges or has taken ``control.max_steps`` steps in all."""
    stage = None
    while not run.converged and run.n_steps + 2 <= control.max_steps:
        stage = model.stage(run, stage, control)
        run = stage.review(_run_stage(model, stage, run, control))
    return run


def _run_stage(model: LatentModel[Any], stage: Stage, run: Run, control: Control) -> Run:
    """Run accelerated EM on one vector: the items' parameters, and then each population's."""
    n_items, n_groups, expectation = len(run.items), len(run.populations), run.expectation

    def step(point: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal expectation
        check_interrupt()
        control.tick()
        items, populations = point[:n_items], point[n_items:].reshape(n_groups, -1)
        expectation = stage.expect(items, populations)
        objective = expectation.loglik + model.log_prior(items)
        items, populations = stage.maximise(items, populations, expectation)
        return objective, np.concatenate([items, populations.ravel()])

    start = np.concatenate([run.items, run.populations[:, stage.alive].ravel()])
    lower = np.concatenate([model.items.lower, *[model.population.lower[stage.alive]] * n_groups])
    upper = np.concatenate([model.items.upper, *[model.population.upper[stage.alive]] * n_groups])
    max_steps = min(stage.max_steps, control.max_steps - run.n_steps)
    point, objective, n_steps, converged = accelerate(
        step, start, lower, upper, control.tol, max_steps, stage.n_cycles
    )
    items, populations = point[:n_items], np.zeros(run.populations.shape)
    populations[:, stage.alive] = point[n_items:].reshape(n_groups, -1)
    loglik = objective - model.log_prior(items)
    return Run(items, populations, expectation, loglik, run.n_steps + n_steps, converged)
