"""The search for a diagnostic model's highest maximum."""

import functools
from dataclasses import dataclass

import numpy as np

from .._util.checks import Seed
from .._util.progress import progress_bar
from .._util.threads import thread_map
from .diagnostic import DiagnosticModel, Run
from .items import TWO_GROUPS

_MOST_STARTS = 20
_SEARCH_WORK = 1e11  # a few seconds
_SCREENING_STEPS = 40


@dataclass(frozen=True)
class DiagnosticEstimate:
    """A fitted diagnostic model.

    Attributes
    ----------
    p : ndarray
        The probability of each group of ``model.items``.
    population : ndarray
        The parameters of ``model.population``.
    sizes : ndarray
        The expected number of answers in each group.
    """

    model: DiagnosticModel
    p: np.ndarray
    population: np.ndarray
    sizes: np.ndarray
    loglik: float
    n_steps: int
    converged: bool
    n_starts: int

    @property
    def n_parameters(self) -> int:
        """The number of estimated parameters."""
        return self.model.items.n_parameters + self.model.population.n_parameters

    def backwards(self) -> np.ndarray:
        """Return whether each item's chance falls, over its examinees, as attributes are added."""
        items = self.model.items
        total = functools.partial(np.bincount, items.owners)
        held = items.held - (total(self.sizes * items.held) / total(self.sizes))[items.owners]
        return total(self.sizes * held * self.p) < -1e-6

    def smoothed_prior(self) -> np.ndarray:
        """Return the patterns' probabilities, with some mass spread over them all.

        That mass is one examinee, or one for each class seen about once: Good and Turing's
        estimate of the chance that the next examinee is in a class not yet seen.
        """
        population, size = self.model.population, self.model.sample.size
        sizes = size * population.prior(self.population)
        spare = max(1, int(((sizes > 0.5) & (sizes < 1.5)).sum())) if self.model.saturated else 1
        counts = size * population.pattern_prior(self.population)
        return (counts + spare / len(counts)) / (size + spare)


def fit_diagnostic(
    model: DiagnosticModel,
    *,
    n_starts: int | None = None,
    rng: Seed = 0,
    tol: float = 1e-4,
    max_steps: int = 5000,
    n_jobs: int | None = 1,
    progress: bool | None = False,
) -> DiagnosticEstimate:
    """Climb from an orderly start and then, if other maxima are likely, from random ones."""
    with progress_bar(progress, "calibrating", "steps") as steps:
        best = model.climb(_start(model), tol, max_steps, n_jobs, steps.update)
    if n_starts is None:
        n_starts = _count_starts(model, best)
    if n_starts > 1:
        generator = np.random.default_rng(rng)
        starts = [_start(model, generator) for _ in range(n_starts - 1)]
        brief = min(_SCREENING_STEPS, max_steps)
        runs = thread_map(lambda run: model.climb(run, tol, brief, 1), starts, n_jobs)
        ranked = sorted(
            progress_bar(progress, "calibrating", "starts", runs, total=len(starts)),
            key=lambda run: -run.loglik,
        )
        leaders = ranked[: max(2, n_starts // 4)]
        for run in thread_map(lambda run: model.climb(run, tol, max_steps, 1), leaders, n_jobs):
            if run.loglik > best.loglik + 100 * tol:
                best = run
    filled = _fill_empty(model, best, n_jobs)
    if filled.loglik > best.loglik + 100 * tol:  # a group was empty because of its own probability
        best = model.climb(filled._replace(converged=False), tol, max_steps, n_jobs)
        filled = _fill_empty(model, best, n_jobs)
    best = _orient(model, filled)
    return DiagnosticEstimate(model, *best, n_starts)


def _start(model: DiagnosticModel, generator: np.random.Generator | None = None) -> Run:
    """Return probabilities that rise with the share of an item's attributes that is held."""
    items = model.items
    held, low, high = items.held, 0.2, 0.8
    if generator is not None:
        held = np.clip(held + 0.3 * generator.normal(size=len(held)), 0, 1)
        low, high = generator.uniform([0.05, 0.65], [0.35, 0.95], (len(items.q), 2))[items.owners].T
    p = np.clip(low + (high - low) * held, items.lower, items.upper)
    return Run(p, model.population.start, np.zeros(len(p)))


def _count_starts(model: DiagnosticModel, first: Run) -> int:
    """Return how many starts the first fit calls for.

    Rival maxima arise where groups are nearly empty or fitted without error, and then only if it
    is unclear who belongs to them, which is also what makes EM slow.
    """
    items = model.items
    loose = (first.sizes < 10) | (np.minimum(first.p - items.lower, items.upper - first.p) < 1e-4)
    free = items.free[items.owners]
    if not first.converged or first.n_steps < 12 or loose[free].sum() <= 0.1 * free.sum():
        return 1
    work = min(model.expectations.costs(len(model.classes))) * _SCREENING_STEPS
    return int(min(_MOST_STARTS, 1 + _SEARCH_WORK / work))


def _fill_empty(model: DiagnosticModel, run: Run, n_jobs: int | None) -> Run:
    """Return `run` with :meth:`Items.fill_empty` applied, and the log-likelihood after it."""
    p = model.items.fill_empty(run.p, run.sizes)
    if np.array_equal(p, run.p):
        return run
    prior = model.population.prior(run.population)
    expect = model.expectations.make(model.classes[prior > 0], n_jobs)
    return run._replace(p=p, loglik=expect(p, prior[prior > 0]).loglik)


def _orient(model: DiagnosticModel, run: Run) -> Run:
    """Exchange 0 and 1 of any attribute whose masters do worse, where the model cannot tell."""
    items, patterns = model.items, model.items.patterns
    alpha = items.group_alpha()
    gains = np.zeros(patterns.n_attributes)
    for sign, side in ((1, alpha == 1), (-1, alpha == 0)):
        weights = side * (run.sizes[:, None] + 1e-9)
        totals = np.add.reduceat(weights, items.starts[:-1]) + 1e-300
        means = np.add.reduceat(weights * run.p[:, None], items.starts[:-1]) / totals
        gains += sign * means.sum(axis=0)
    for attribute in np.flatnonzero(gains < 0).tolist():
        users = np.flatnonzero(items.q[:, attribute])
        shapes = [items.shapes[item] for item in users]
        lopsided = any(shape.k > 1 and shape.model in TWO_GROUPS for shape in shapes)
        ordered = any(attribute in pair for pair in patterns.pairs)
        if lopsided or ordered or not items.free[users].all():
            continue
        mirror = np.arange(len(run.p))
        for item, shape in zip(users, shapes, strict=True):
            bit = 1 << int(items.q[item, attribute + 1 :].sum())
            own = slice(items.starts[item], items.starts[item + 1])
            mirror[own] = own.start + shape.group_of[shape.cells ^ bit]
        population = model.population.flip(run.population, attribute)
        run = run._replace(p=run.p[mirror], population=population, sizes=run.sizes[mirror])
    return run
