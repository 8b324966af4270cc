"""Marginal maximum likelihood for diagnostic models."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import pandas as pd

from ..models.bank import ItemBank
from ..models.diagnosis import Diagnosis
from ..models.patterns import to_alpha
from ..models.population_fitting import LEAST_MASS, PatternFamily, SaturatedFamily
from ..models.populations import Population, Saturated
from ..models.reduced_patterns import ranges
from ..models.sample import BaseSample
from .diagnostic_items import DiagnosticItems
from .em import Control, Expectation, LatentModel, Run, Stage
from .expectation import Expectations

# With more classes than this, those that have died out are left out of the E-step.
_FEW_CLASSES = 64
_MOST_RESTORED = 64
_DEAD = 1e-6  # examinees


class DiagnosticModel(LatentModel[Diagnosis]):
    """Items that measure attributes, whose patterns have a distribution in each group.

    The items' parameters are the probabilities of their latent groups.

    Parameters
    ----------
    samples, part, free
        As in :class:`LatentModel`.
    distribution : Population
    monotone : bool

    Attributes
    ----------
    samples : list
        With a right-or-wrong column for each step.
    shared, items : DiagnosticItems
        The columns of the samples; and those followed by the further copies of freed items.
    classes : ndarray
        The position of one pattern from each class.
    """

    items: DiagnosticItems
    population: PatternFamily

    def __init__(
        self,
        samples: Sequence[BaseSample],
        part: Diagnosis,
        free: np.ndarray,
        distribution: Population = Saturated(),  # noqa: B008
        monotone: bool = False,
    ) -> None:
        super().__init__([sample.to_steps(part.n_categories - 1) for sample in samples], part, free)
        free_steps = free[part.item_of_step]
        if not part.is_dichotomous:  # a step that nobody reached keeps its flat table
            reached = sum(sample.counts[1] for sample in self.samples) > 0
            free_steps = free_steps & (reached | np.isin(part.models, list(part.own)))
        self.items = self.shared = DiagnosticItems(part, free_steps, monotone)
        self.classes, class_of = self.shared.find_classes()
        self.distribution = distribution
        self.population = distribution.family(ItemBank(pd.RangeIndex(len(free)), part), class_of)
        self.saturated = isinstance(self.population, SaturatedFamily)
        self.expectations = [Expectations(sample, self.shared) for sample in self.samples]

    def _arrange_items(self) -> None:
        free = self.shared.free[ranges(self.part.first_step, self.item_of)]
        self.items = type(self.shared)(self.part.take(self.item_of), free, self.shared.monotone)

    def _take_rows(self, model: Self, items: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return items[model.latent_groups(rows)]

    def steps(self, rows: np.ndarray) -> np.ndarray:
        """Return the steps of some rows of `items`."""
        return ranges(self.items.part.first_step, rows)

    def latent_groups(self, rows: np.ndarray) -> np.ndarray:
        """Return the latent groups of some rows of `items`."""
        return ranges(self.items.starts[self.items.part.first_step], rows)

    @property
    def n_parameters(self) -> int:
        """The number of estimated parameters."""
        return self.items.n_parameters + len(self.samples) * self.population.n_parameters

    def answered(self) -> np.ndarray:
        """Return the weighted number of answers: groups x items."""
        return np.array([sample.counts[1, self.part.first_step[:-1]] for sample in self.samples])

    def start(self, generator: np.random.Generator | None = None) -> Run:
        """Return probabilities that rise with the share of a step's attributes that is held."""
        items = self.items
        held, low, high = items.held, 0.2, 0.8
        if generator is not None:
            held = np.clip(held + 0.3 * generator.normal(size=len(held)), 0, 1)
            ends = generator.uniform([0.05, 0.65], [0.35, 0.95], (len(items.q), 2))
            low, high = ends[items.owners].T
        p = np.clip(low + (high - low) * held, items.lower, items.upper)
        return Run(p, np.tile(self.population.start, (len(self.samples), 1)))

    def priors(self, populations: np.ndarray) -> np.ndarray:
        """Return the probability of each class in each group."""
        if self.saturated:
            return populations
        return np.array([self.population.prior(point) for point in populations])

    def cost(self) -> float:
        """Return the rough cost of an E-step; see :meth:`Expectations.costs`."""
        return sum(min(each.costs(len(self.classes))) for each in self.expectations)

    def e_step(
        self, classes: np.ndarray, n_jobs: int | None
    ) -> Callable[[np.ndarray, np.ndarray], Expectation]:
        """Return the E-step on `classes`, as a function of the probabilities and groups' priors."""
        steps = [each.make(classes, n_jobs) for each in self.expectations]
        places: list[np.ndarray | slice] = [slice(None)] * len(steps)
        if self.freed.any():
            places = [self.latent_groups(rows) for rows in self.copies]

        def expect(p: np.ndarray, priors: np.ndarray) -> Expectation:
            if len(steps) == 1:
                loglik, counts, mass = steps[0](p, priors[0])
                return Expectation(loglik, counts, mass[None])
            loglik, counts, mass = 0.0, np.zeros((len(p), 2)), np.empty(priors.shape)
            for group, (step, own) in enumerate(zip(steps, places, strict=True)):
                own_loglik, own_counts, mass[group] = step(p[own], priors[group])
                loglik += own_loglik
                counts[own] += own_counts
            return Expectation(loglik, counts, mass)

        return expect

    def expect_once(
        self, p: np.ndarray, populations: np.ndarray, n_jobs: int | None
    ) -> Expectation:
        """Take one E-step, on the classes that have any mass."""
        priors = self.priors(populations)
        kept = np.flatnonzero(priors.any(axis=0))
        return self.e_step(self.classes[kept], n_jobs)(p, priors.take(kept, axis=1))

    def stage(self, run: Run, previous: "_Classes | None", control: Control) -> Stage:
        """Return EM on the classes that are alive."""
        return _Classes(self, run, previous, control)

    def trends(self, run: Run, muted: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return each item's sum of products of passing and attributes held, and its variance."""
        items, counts = self.items, run.expectation.counts
        item_of_step = self.item_of[items.part.item_of_step]
        if muted is not None:
            p = np.where(muted[item_of_step][items.owners], 0.5, run.items)
            counts = self.expect_once(p, run.populations, 1).counts
        right, sizes = counts[:, 1], counts.sum(axis=1)
        terms = np.array(
            [sizes, right, sizes * items.held, right * items.held, sizes * items.held**2]
        )
        n, passed, held, both, squares = np.add.reduceat(terms, items.starts[:-1], axis=1)
        n += 1e-300
        products = both - passed * held / n
        variances = passed / n * (1 - passed / n) * (squares - held**2 / n)
        return np.bincount(item_of_step, products), np.bincount(item_of_step, variances)

    def smoothed_prior(self, run: Run, group: int | None = None) -> np.ndarray:
        """Return the patterns' probabilities in a group or in all, with some mass spread over all.

        That mass is one examinee, or one for each class seen about once: Good and Turing's
        estimate of the chance that the next examinee is in a class not yet seen.
        """
        own = slice(None) if group is None else slice(group, group + 1)
        sizes, points, spare = self.sizes[own], run.populations[own], 1
        if self.saturated:
            spare = max(1, int((np.abs(sizes @ points - 1) < 0.5).sum()))
        counts = sizes @ [self.population.pattern_prior(point) for point in points]
        return np.asarray((counts + spare / len(counts)) / (sizes.sum() + spare))

    def to_part(self, run: Run, group: int | None = None) -> Diagnosis:
        """Return a group's items and prior; or the reference's items and everybody's prior."""
        items, part = self.items, self.items.part
        estimated = items.free[items.owners][items.group_of]
        tables = np.where(estimated, run.items[items.group_of], part.tables)
        parameters = part.own_parameters.copy()
        for batch, own in zip(items.own_batches, items.own_parameters(run.items), strict=True):
            k = batch.alpha.shape[1]
            cells = ranges(part.starts[part.first_step], batch.items)
            tables[cells] = batch.passing(own, to_alpha(np.arange(1 << k), k)).ravel()
            parameters[batch.items, : own.shape[1]] = own
        prior = self.smoothed_prior(run, group)
        if tally := part.tally:  # the items of a fixed bank keep theirs
            tally = tally._replace(answers=np.where(estimated[:, None], np.nan, tally.answers))
        part = dataclasses.replace(
            part, tables=tables, prior=prior, own_parameters=parameters, tally=tally
        )
        return part.take(self.copies[group or 0]) if self.freed.any() else part


class _Classes(Stage):
    """EM on the classes that have not died out."""

    def __init__(
        self, model: DiagnosticModel, run: Run, previous: "_Classes | None", control: Control
    ) -> None:
        self.model, self.control, self.max_steps = model, control, control.max_steps
        self.effects: list[np.ndarray] = (
            previous.effects if previous else model.items.first_effects()
        )
        self.peak: float = previous.peak if previous else -np.inf
        if model.saturated and len(model.classes) > _FEW_CLASSES:
            self.alive = np.flatnonzero(model.sizes @ run.populations > _DEAD)
            if len(self.alive) > _FEW_CLASSES:
                self.max_steps = 14 + run.n_steps // 2
        self._sizes = model.sizes[:, None]
        self._expect = model.e_step(model.classes[self.alive], control.n_jobs)

    def expect(self, items: np.ndarray, populations: np.ndarray) -> Expectation:
        return self._expect(items, self.model.priors(populations))

    def maximise(
        self, items: np.ndarray, populations: np.ndarray, expectation: Expectation
    ) -> tuple[np.ndarray, np.ndarray]:
        model, mass = self.model, expectation.mass
        items = model.items.maximise(expectation.counts, items, self.effects)
        if model.saturated:
            return items, mass / self._sizes
        return items, np.array(list(map(model.population.maximise, populations, mass)))

    def review(self, run: Run) -> Run:
        """Restore the empty classes that the likelihood now calls for, if there are any.

        EM multiplies a mass, so a tiny one grows too slowly to be noticed.
        """
        model, (tol, max_steps, n_jobs, _) = self.model, self.control
        if not (run.converged and model.saturated and run.loglik > self.peak + 10 * tol):
            return run
        self.peak, sizes = run.loglik, model.sizes[:, None]
        empty = run.populations < 1e-2 / sizes
        if not empty.any():
            return run
        priors = np.maximum(run.populations, LEAST_MASS)
        growth = model.e_step(model.classes, n_jobs)(run.items, priors).mass / (sizes * priors) - 1
        wanted = np.flatnonzero(empty & (growth > np.sqrt(10 * tol / sizes)))
        if not len(wanted) or run.n_steps + 2 > max_steps:
            return run._replace(converged=not len(wanted))
        chosen = wanted[np.argsort(-growth.ravel()[wanted])[: _MOST_RESTORED * len(sizes)]]
        populations, (groups, classes) = run.populations.copy(), divmod(chosen, growth.shape[1])
        populations[groups, classes] = 0.1 / model.sizes[groups]
        populations /= populations.sum(axis=1, keepdims=True)
        return run._replace(populations=populations, converged=False)
