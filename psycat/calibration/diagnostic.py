"""Marginal maximum likelihood for diagnostic models, from one start."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..models.sample import Sample
from .expectation import EStep, Expectations
from .items import Items
from .populations import LEAST_MASS, POPULATIONS
from .squarem import climb

# With more classes than this, those that have died out are left out of the E-step.
_FEW_CLASSES = 64
_MOST_REVIVED = 64
_DEAD = 1e-6  # examinees


class Run(NamedTuple):
    """Where EM has got to: the groups' probabilities, the population, and the groups' sizes."""

    p: np.ndarray
    population: np.ndarray
    sizes: np.ndarray
    loglik: float = -np.inf
    n_steps: int = 0
    converged: bool = False


class DiagnosticModel:
    """A sample, its items and a kind of population.

    Attributes
    ----------
    classes : ndarray
        The position of one pattern from each class.
    """

    def __init__(self, sample: Sample, items: Items, distribution: str) -> None:
        self.sample, self.items = sample, items
        self.classes, class_of = items.find_classes()
        self.population = POPULATIONS[distribution](items.patterns, class_of)
        self.saturated = distribution == "saturated"
        self.expectations = Expectations(sample, items)

    def climb(
        self,
        run: Run,
        tol: float,
        max_steps: int,
        n_jobs: int | None,
        tick: Callable[[], object] = tuple,
    ) -> Run:
        """Go on from `run` until it converges or has taken `max_steps` steps in all.

        `tick` is called at each step.
        """
        effects, peak = self.items.first_effects(), -np.inf
        prunes = self.saturated and len(self.classes) > _FEW_CLASSES
        while not run.converged and run.n_steps + 2 <= max_steps:
            alive: np.ndarray | slice = slice(None)
            n_steps = max_steps - run.n_steps
            if prunes:
                alive = np.flatnonzero(run.population > _DEAD / self.sample.size)
                if len(alive) > _FEW_CLASSES:
                    n_steps = min(n_steps, 14 + run.n_steps // 2)
            expect = self.expectations.make(self.classes[alive], n_jobs)
            run = self._climb_on(run, alive, expect, effects, tol, n_steps, tick)
            if run.converged and self.saturated and run.loglik > peak + 10 * tol:
                peak, revived = run.loglik, self._revive(run, tol, n_jobs)
                run = (
                    revived
                    if run.n_steps + 2 <= max_steps
                    else run._replace(converged=revived.converged)
                )
        return run

    def _climb_on(
        self,
        run: Run,
        alive: np.ndarray | slice,
        expect: EStep,
        effects: list[np.ndarray],
        tol: float,
        max_steps: int,
        tick: Callable[[], object],
    ) -> Run:
        """Run EM on some of the classes. A point is the groups' probabilities, then the rest."""
        items, population, n_groups = self.items, self.population, len(run.p)
        counts = np.empty(0)

        def step(point: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal counts
            tick()
            p, rest = point[:n_groups], point[n_groups:]
            loglik, counts, mass = expect(p, population.prior(rest))
            moved = items.maximise(counts, p, effects), population.maximise(rest, mass)
            return loglik, np.concatenate(moved)

        start = np.concatenate([run.p, run.population[alive]])
        lower = np.concatenate([items.lower, population.lower[alive]])
        upper = np.concatenate([items.upper, population.upper[alive]])
        point, loglik, n_steps, converged = climb(step, start, lower, upper, tol, max_steps)
        rest = np.zeros(len(run.population))
        rest[alive] = point[n_groups:]
        return Run(
            point[:n_groups], rest, counts.sum(axis=1), loglik, run.n_steps + n_steps, converged
        )

    def _revive(self, run: Run, tol: float, n_jobs: int | None) -> Run:
        """Restore the empty classes that the likelihood now calls for, if there are any.

        EM multiplies a mass, so a tiny one grows too slowly to be noticed.
        """
        size = self.sample.size
        empty = run.population < 1e-2 / size
        if not empty.any():
            return run
        prior = np.maximum(run.population, LEAST_MASS)
        growth = (
            self.expectations.make(self.classes, n_jobs)(run.p, prior).mass / (size * prior) - 1
        )
        wanted = np.flatnonzero(empty & (growth > np.sqrt(10 * tol / size)))
        if not len(wanted):
            return run
        population = run.population.copy()
        population[wanted[np.argsort(-growth[wanted])[:_MOST_REVIVED]]] = 0.1 / size
        return run._replace(population=population / population.sum(), converged=False)
