"""Pooled estimation of a diagnostic model.

The priors of :mod:`.item_prior` and :mod:`.pattern_prior` enter as imaginary answers and examinees,
which are added to the E-step's counts. So every item model and every family of populations keeps
its own M-step. Between stretches of EM the priors learn from the counts.
"""

import dataclasses
import functools
from typing import Any

import numpy as np

from ..models.diagnosis import Diagnosis, Tally
from ..models.population_fitting import LEAST_MASS
from ..models.reduced_patterns import ranges
from ..models.sample import ANSWERED
from .diagnostic import DiagnosticModel
from .em import Control, Expectation, LatentModel, Run, Stage, run_em
from .item_prior import ItemPrior
from .leave_one_out import LeaveOneOut, Membership
from .ordered_items import OrderedItems
from .pattern_prior import PatternPrior

# With more answers than this to the average effect, one examinee's share no longer matters.
_FEW_ANSWERS = 40
# The most numbers that the leave-one-out E-step keeps, and the most products that it takes.
_MOST_NUMBERS, _MOST_PRODUCTS = 2e7, 5e9
_PLAIN_STEPS, _DAMPED_STEPS = 2, 100  # of that E-step: in a round, and until it is fully damped
_DIGITS = 4  # of the counts that a bank keeps


class PooledDiagnosis(DiagnosticModel):
    """A monotone diagnostic model whose counts are joined by those of its priors.

    Parameters
    ----------
    model : DiagnosticModel
    earlier : Tally, optional
        The counts of examinees whose answers are no longer at hand.

    Attributes
    ----------
    added_answers : latent groups x 2
        The wrong and right answers that are added to the sample's.
    added_examinees : groups x patterns
    """

    def __init__(self, model: DiagnosticModel, earlier: Tally | None = None) -> None:
        vars(self).update(vars(model))  # which shares the sums of the E-step
        self.items = self.shared = OrderedItems(self.part, self.free[self.part.item_of_step], True)
        if self.freed.any():
            self._arrange_items()
        self.item_prior = ItemPrior(self.items)
        self.pattern_prior = PatternPrior(
            self.part.patterns, self.population.class_of, len(self.samples)
        )
        self.efficiency = find_efficiency(model)
        self.earlier_answers = np.zeros((len(self.items.owners), 2))
        self.earlier_examinees = np.zeros(len(self.part.patterns))
        if earlier is not None:
            np.add.at(self.earlier_answers, self.items.group_of, np.nan_to_num(earlier.answers))
            places = self.part.patterns.positions(earlier.codes)
            self.earlier_examinees[places[places >= 0]] = earlier.examinees[places >= 0]
        self.added_examinees = np.ones((len(self.samples), len(self.part.patterns)))
        self._effects = self.items.first_effects()
        self._left_out: list[LeaveOneOut] = []
        self._stage: _UnderPriors | None = None

    def learn(self, run: Run) -> Run:
        """Adapt the priors to the counts of `run`, and take the M-step under them."""
        answers, efficiency = self.item_prior.learn(self.answers(run)), self.efficiency
        self.added_answers = (answers + self.earlier_answers) / efficiency
        examinees = self.pattern_prior.learn(
            efficiency * self.examinees(run) + self.earlier_examinees
        )
        self.added_examinees = (examinees + self.earlier_examinees) / efficiency
        self.added_mass = np.array(
            [np.bincount(self.population.class_of, a) for a in self.added_examinees]
        )
        items, populations = self.maximise(run.items, run.populations, run.expectation)
        return run._replace(items=items, populations=populations)

    def answers(self, run: Run) -> np.ndarray:
        """Return what each latent group's wrong and right answers are worth, with the earlier."""
        return np.asarray(self.efficiency * run.expectation.counts + self.earlier_answers)

    def examinees(self, run: Run) -> np.ndarray:
        """Return the expected examinees of each group in each pattern."""
        return np.asarray(
            run.expectation.mass[:, self.population.class_of] * self._within_classes()
        )

    def _within_classes(self) -> np.ndarray:
        """Return each pattern's share of its class, of which only the prior can tell."""
        class_of, added = self.population.class_of, self.added_examinees
        return np.array([own / np.bincount(class_of, own)[class_of] for own in added])

    def maximise(
        self, items: np.ndarray, populations: np.ndarray, expectation: Expectation
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take the M-step on the counts of the sample and the priors together."""
        items = self.items.maximise(expectation.counts + self.added_answers, items, self._effects)
        mass = expectation.mass + self.added_mass
        if self.saturated:
            return items, mass / mass.sum(axis=1, keepdims=True)
        return items, np.array(list(map(self.population.maximise, populations, mass)))

    def stage(self, run: Run, previous: Stage | None, control: Control) -> Stage:  # type: ignore[override]
        """Return EM under the priors as they now are."""
        if self._stage is None:  # it reads the priors at each step, so one serves every round
            self._stage = _UnderPriors(self, control.n_jobs)
        self._stage.max_steps = control.max_steps
        return self._stage

    def strengths(self, run: Run) -> np.ndarray:
        """Return the number of answers, real and imaginary, that each probability rests on."""
        totals = (run.expectation.counts + self.added_answers).sum(axis=1)
        return np.asarray(totals * self._sharing)

    @functools.cached_property
    def _sharing(self) -> np.ndarray:
        """How many latent groups there are to each of a step's effects; all, if it is held."""
        ratios = np.array([len(design.cells) / design.n_effects for design in self.items.designs])
        return np.where(self.items.free, ratios, 1e9)[self.items.owners]

    @functools.cached_property
    def _membership(self) -> Membership:
        return Membership(self.shared, self.classes)

    def answers_per_effect(self) -> float:
        """Return how many answers there are, on average, to each effect that has any."""
        items, answered = self.shared, np.sum([sample.counts[1] for sample in self.samples], axis=0)
        steps = np.flatnonzero(items.free & (answered > 0)).tolist()
        n_effects = sum(items.designs[step].n_effects for step in steps)
        total = self.efficiency * answered[steps].sum() + self.earlier_answers.sum()
        return float(total / n_effects) if n_effects else np.inf

    def is_small(self) -> bool:
        """Return whether leaving each examinee out matters, and can be afforded."""
        if self.answers_per_effect() > _FEW_ANSWERS:
            return False
        items = self.shared
        (n_parts, n_classes), widths = self._membership.shape, np.diff(items.starts).astype(float)
        n_rows = sum(len(sample.weights) for sample in self.samples)
        n_entries = sum(sample.sum_by_row(widths, ANSWERED).sum() for sample in self.samples)
        numbers = max(n_entries, n_rows * n_parts, n_rows * n_classes, n_parts * n_classes)
        return bool(numbers <= _MOST_NUMBERS and n_rows * n_parts * n_classes <= _MOST_PRODUCTS)

    def _class_sizes(self, run: Run) -> np.ndarray:
        totals = (run.expectation.mass + self.added_mass).sum(axis=1, keepdims=True)
        return np.asarray(self.priors(run.populations) * totals)

    def leave_one_out(self, run: Run, control: Control) -> Run:
        """Take a few steps of EM in which each examinee is classified without their own counts."""
        if not self._left_out:
            self._left_out = [LeaveOneOut(sample, self._membership) for sample in self.samples]
        places = [self.latent_groups(rows) for rows in self.copies]
        for step in range(_PLAIN_STEPS):
            control.tick()
            if step:
                items, populations = self.maximise(run.items, run.populations, run.expectation)
                run = run._replace(items=items, populations=populations)
            strengths = self.strengths(run)
            # All move at once, so two examinees can keep changing places unless they are slowed.
            damping = 0.5 * min(run.n_steps / _DAMPED_STEPS, 1)
            counts, mass = np.zeros((len(strengths), 2)), self._class_sizes(run)
            for group, (each, own) in enumerate(zip(self._left_out, places, strict=True)):
                found, mass[group] = each.expect(
                    run.items[own], strengths[own], mass[group], damping
                )
                counts[own] += found
            expectation = Expectation(np.nan, counts, mass)
            run = run._replace(expectation=expectation, n_steps=run.n_steps + 1)
        return run._replace(converged=True)

    def forget_examinees(self) -> None:
        """Free the memory of the E-steps."""
        self._left_out, self._stage = [], None

    def smoothed_prior(self, run: Run, group: int | None = None) -> np.ndarray:
        """Return the posterior mean of the patterns' probabilities, in a group or in all."""
        if self.saturated:
            priors = run.populations[:, self.population.class_of] * self._within_classes()
        else:
            priors = np.array([self.population.pattern_prior(point) for point in run.populations])
        return np.asarray(self.sizes @ priors / self.size if group is None else priors[group])

    def to_part(self, run: Run, group: int | None = None) -> Diagnosis:
        """Return a group's items and prior, or everybody's, with the counts behind them."""
        items, part = self.items, super().to_part(run, group)
        answers = items.part.tally_or_held().answers.copy()
        answers[items.free[items.owners][items.group_of]] = 0
        free = np.flatnonzero(items.free[items.owners])
        counts = self.answers(run)
        answers[(items.cell_starts[items.owners] + items.cells)[free]] = counts[free].round(_DIGITS)
        answers = answers[ranges(items.cell_starts, self.steps(self.copies[group or 0]))]
        examinees = self.examinees(run)[slice(None) if group is None else [group]].sum(axis=0)
        examinees = (self.efficiency * examinees + self.earlier_examinees).round(_DIGITS)
        codes = part.patterns.codes[examinees > 0]
        return dataclasses.replace(part, tally=Tally(answers, codes, examinees[examinees > 0]))


def find_efficiency(model: LatentModel[Any]) -> float:
    """Return the examinees that a weight of 1 is worth: fewer, if sampling weights are unequal."""
    return float(model.size / sum(sample.variances.sum() for sample in model.samples))


class _UnderPriors(Stage):
    """EM towards the maximum of the likelihood of the real and the imaginary examinees."""

    def __init__(self, model: PooledDiagnosis, n_jobs: int | None) -> None:
        self.model, self._expect = model, model.e_step(model.classes, n_jobs)

    def expect(self, items: np.ndarray, populations: np.ndarray) -> Expectation:
        model = self.model
        found = self._expect(items, priors := model.priors(populations))
        answers = model.added_answers
        added = answers[:, 0].dot(np.log1p(-items)) + answers[:, 1].dot(np.log(items))
        added += np.vdot(model.added_mass, np.log(np.maximum(priors, LEAST_MASS)))
        return Expectation(found.loglik + added, found.counts, found.mass)

    def maximise(
        self, items: np.ndarray, populations: np.ndarray, expectation: Expectation
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.model.maximise(items, populations, expectation)

    def review(self, run: Run) -> Run:
        return run


def fit_pooled_diagnosis(model: PooledDiagnosis, control: Control) -> Run:
    """Return the posterior means, starting from the bank that the priors alone give."""
    run = model.start()
    nobody = np.zeros((len(run.items), 2)), np.zeros((len(model.samples), len(model.classes)))
    run = model.learn(run._replace(expectation=Expectation(np.nan, *nobody)))
    small, free = model.is_small(), model.items.free[model.items.owners]
    moved = float(free.any())
    while run.n_steps + 2 <= control.max_steps:
        before = run
        if small:
            run = model.leave_one_out(run, control)
        else:
            # There is no use in solving finely while the priors still move.
            most = min(control.max_steps, 12 + 2 * run.n_steps)
            rough = control._replace(tol=max(control.tol, min(moved, 1)), max_steps=most)
            run = run_em(model, run._replace(converged=False), rough)
        run = model.learn(run)
        # The mean square of the round's move, in posterior standard deviations.
        squares = (run.items - before.items) ** 2 / (run.items * (1 - run.items))
        moved = (squares * model.strengths(run))[free].sum() / max(free.sum(), 1)
        if run.converged and moved * model.efficiency < control.tol * (2 if small else 10):
            break
    else:
        run = run._replace(converged=False)
    model.forget_examinees()
    return run
