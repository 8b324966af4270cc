"""The search for a diagnostic model's highest maximum."""

import numpy as np

from .._util.checks import Seed
from .._util.threads import thread_map
from .diagnostic import DiagnosticModel
from .em import Control, Run, run_em

_MOST_STARTS = 20
_SCREENING_STEPS = 40
_SEARCH_WORK = 1e11  # a few seconds


def fit_diagnostic(
    model: DiagnosticModel, control: Control, n_starts: int | None = None, rng: Seed = 0
) -> Run:
    """Run EM from an orderly start and then, if other maxima are likely, from random ones."""
    best = run_em(model, model.start(), control)
    if n_starts is None:
        n_starts = _count_starts(model, best)
    if n_starts > 1:
        n_jobs, each = control.n_jobs, control._replace(n_jobs=1)
        brief = each._replace(max_steps=min(_SCREENING_STEPS, control.max_steps))
        generator = np.random.default_rng(rng)
        starts = [model.start(generator) for _ in range(n_starts - 1)]
        runs = thread_map(lambda run: run_em(model, run, brief), starts, n_jobs)
        leaders = sorted(runs, key=lambda run: -run.loglik)[: max(2, n_starts // 4)]
        for run in thread_map(lambda run: run_em(model, run, each), leaders, n_jobs):
            if run.loglik > best.loglik + 100 * control.tol:
                best = run
    filled = _fill_empty(model, best, control)
    if filled.loglik > best.loglik + 100 * control.tol:  # its own probability kept a group empty
        best = run_em(model, filled._replace(converged=False), control)
        filled = _fill_empty(model, best, control)
    return orient(model, filled)._replace(n_starts=n_starts)


def _count_starts(model: DiagnosticModel, first: Run) -> int:
    """Return how many starts the first fit calls for.

    Rival maxima arise where latent groups are nearly empty or fitted without error, and then only
    if it is unclear who belongs to them, which is also what makes EM slow.
    """
    items, p, sizes = model.items, first.items, first.expectation.counts.sum(axis=1)
    loose = (sizes < 10) | (np.minimum(p - items.lower, items.upper - p) < 1e-4)
    free = items.free[items.owners]
    if not first.converged or first.n_steps < 12 or loose[free].sum() <= 0.1 * free.sum():
        return 1
    return int(min(_MOST_STARTS, 1 + _SEARCH_WORK / (model.cost() * _SCREENING_STEPS)))


def _fill_empty(model: DiagnosticModel, run: Run, control: Control) -> Run:
    """Return `run` with :meth:`DiagnosticItems.fill_empty` applied, and its log-likelihood."""
    p = model.items.fill_empty(run.items, run.expectation.counts.sum(axis=1))
    if np.array_equal(p, run.items):
        return run
    return run._replace(
        items=p, loglik=model.expect_once(p, run.populations, control.n_jobs).loglik
    )


def orient(model: DiagnosticModel, run: Run) -> Run:
    """Exchange 0 and 1 of any attribute whose masters do worse, where the model cannot tell."""
    items, patterns = model.items, model.items.patterns
    lopsided = np.array([design.k > 1 and design.gate for design in items.designs])
    open_ended = ~items.q[lopsided | items.own | ~items.free].any(axis=0)
    open_ended[np.ravel(patterns.pairs).astype(int)] = False
    if not open_ended.any():
        return run
    alpha, sizes = items.group_alpha().T, run.expectation.counts.sum(axis=1)
    gains = np.zeros(patterns.n_attributes)
    for sign, side in ((1, alpha == 1), (-1, alpha == 0)):
        weights = side * (sizes + 1e-9)
        totals = np.add.reduceat(weights, items.starts[:-1], axis=1) + 1e-300
        means = np.add.reduceat(weights * run.items, items.starts[:-1], axis=1) / totals
        gains += sign * means.sum(axis=1)
    for attribute in np.flatnonzero(open_ended & (gains < 0)).tolist():
        steps = np.flatnonzero(items.q[:, attribute])
        designs = [items.designs[step] for step in steps]
        flipped = [model.population.flip(point, attribute) for point in run.populations]
        if flipped[0] is None:
            continue
        mirror = np.arange(len(run.items))
        for step, design in zip(steps, designs, strict=True):
            bit = 1 << int(items.q[step, attribute + 1 :].sum())
            own = slice(items.starts[step], items.starts[step + 1])
            mirror[own] = own.start + design.group_of[design.cells ^ bit]
        expectation = run.expectation._replace(counts=run.expectation.counts[mirror])
        run = run._replace(
            items=run.items[mirror], populations=np.array(flipped), expectation=expectation
        )
    return run
