"""From responses to a calibrated bank."""

import contextlib
import copy
import functools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._util.checks import Seed, check_choice, check_count, check_number, name_some
from .._util.progress import may_show, progress_bar
from .._util.threads import count_workers
from .._util.types import Answers, ByLabel, Label, Labels, Matrix
from ..models.bank import ItemBank, check_parametric
from ..models.coding import Categories
from ..models.contents import ON_TRIAL, RETIRED, Standing
from ..models.patterns import Hierarchy, Levels
from ..models.populations import Population, Saturated, as_population
from ..models.slope_intercept import MAX_SLOPE, AsymptotePriors
from .ability_view import AbilityView
from .assembly import Assembly
from .blank_parts import Models
from .diagnostic import DiagnosticModel
from .diagnostic_view import DiagnosticView
from .em import Control, LatentModel, NoMaximumError, Run, run_em
from .fitted import CalibrationWarning
from .irt import IRTModel
from .pooled_result import PooledCalibration, fit_pooled, pooled_view
from .preparation import Problem, Request, prepare
from .result import Calibration
from .screening import MISKEYED, find_miskeyed
from .search import fit_diagnostic
from .view import View

ESTIMATIONS = ("pooled", "ml")


def calibrate(
    responses: Answers,
    q: Matrix | None = None,
    *,
    model: Models | None = None,
    irt: Models | None = None,
    estimation: str = "pooled",
    sequential: bool = False,
    levels: Levels = None,
    categories: Categories = None,
    reverse: Labels | None = None,
    key: ByLabel | None = None,
    distribution: str | Population = "saturated",
    hierarchy: Hierarchy = None,
    monotone: bool = False,
    groups: ByLabel | None = None,
    free: bool | Label | Labels = False,
    weights: ByLabel | None = None,
    weighting: str | None = None,
    fixed: ItemBank | None = None,
    guess_prior: tuple[float, float] | None = None,
    slip_prior: tuple[float, float] | None = None,
    n_starts: int | None = None,
    rng: Seed = 0,
    tol: float = 1e-4,
    max_iter: int = 10_000,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Calibration:
    r"""Estimate an item bank from examinees' answers.

    The marginal log-likelihood, over examinees :math:`i` with weights :math:`w_i` and latent
    states :math:`s` (attribute patterns, or abilities), is

    .. math:: \sum_i w_i \log \sum_s \pi_{g(i)}(s) \prod_j P_j(x_{ij} \mid s),

    where :math:`\pi_g` is the population of group :math:`g` and the product runs over the items
    that the examinee answered. It is maximised by EM [1]_, accelerated by SQUAREM [2]_.
    By default the bank holds posterior means instead, under priors that are learnt from all the
    items together; see :doc:`/methods/pooling`.

    Parameters
    ----------
    responses : DataFrame, array_like or Series
        Examinees x items, with NaN where no answer was given; or a Series by (examinee, item),
        which takes memory in proportion to the answers. Right is 1 and wrong is 0.
    q : DataFrame or array_like, optional
        Items x attributes, for a diagnostic model; or a row for each (item, step). Items are
        matched by label where both tables have labels.
    model : str or ItemModel, or one for each item or step, optional
        ``"gdina"`` (the default), ``"dina"``, ``"dino"``, ``"acdm"``, ``"llm"`` or ``"rrum"``.
    irt : str or ItemModel, or one for each item, optional
        A model of ability, alone or beside the diagnostic one: ``"rasch"``, ``"2pl"``, ``"3pl"``
        or ``"4pl"``; or for polytomous items ``"grm"``, ``"gpcm"``, ``"pcm"`` or ``"nominal"``.
        Under those four, a 0/1 item is a 2PL item, or a Rasch item under ``"pcm"``.
    estimation : {"pooled", "ml"}
        A pooled bank is monotone, and its posteriors, standard errors and accuracy allow for the
        calibration's own error, from a class of twenty upwards. ``"ml"`` gives the
        maximum-likelihood estimates, as R does. Either way the log-likelihood, the criteria and
        the tests are those of maximum likelihood, which is then run when they are asked for.
    sequential : bool
        Take polytomous items under the diagnostic model, as steps that are passed in turn [3]_.
    levels : int or one for each attribute, optional
        The number of levels, 0 included, where `q` asks for levels above 1.
    categories : list, or a mapping of lists by item, optional
        An item's answers from the lowest score to the highest. By default they are those that it
        got, and a gap between them is refused, since it may be a code for no answer.
    reverse : list of labels, optional
        Items whose highest answer is the lowest score. The bank remembers them.
    key : mapping by item, optional
        The right option of nominal items, which tells high ability from low.
    distribution : {"saturated", "independent", "higher_order"} or a population
        How the attribute patterns are distributed. Parameters that a population gives are held, as
        in ``HigherOrder(slopes=1.0)``.
    hierarchy : iterable of (prerequisite, dependent), optional
        Pairs of attributes: nobody masters the second without the first.
    monotone : bool
        Require of maximum likelihood too that mastering an attribute never lowers the chance of a
        right answer.
    groups : Series or array_like, optional
        A label for each examinee. Each group has its own population; the first in sorted order is
        the reference, which sets the scale of ability. The bank scores with the prior of all the
        groups together, and :meth:`ItemBank.for_group` with one group's.
    free : list of labels, or True, optional
        The items, or all, that have their own parameters in each group. They are retired in the
        common bank, and in use in each group's :meth:`~psycat.calibration.Calibration.bank_for`.
    weights : Series or array_like, optional
        One for each examinee.
    weighting : {"sampling", "frequency"}, optional
        Sampling weights, the default, are scaled to a mean of 1 and give sandwich standard errors.
        Frequency weights count examinees.
    fixed : ItemBank, optional
        Items to hold as they are. The other items in `responses` are put on their scale and
        follow them in the new bank; `q` needs only their rows. Items on trial are estimated too,
        under `model` and `irt` if those are given.
        The examinees' population is estimated, but the new bank keeps the priors of `fixed`.
    guess_prior, slip_prior : (float, float), optional
        The shapes of the beta priors on the lower asymptote of the 3PL and 4PL, by default (5, 17),
        and on one minus the upper asymptote of the 4PL, by default (2, 20). (1, 1) is no prior.
        Pooled estimation starts from these, and learns the bank's own.
    n_starts : int, optional
        Starts of a diagnostic model's maximum likelihood. By default there is one, or up to 20 if
        that fit has the nearly empty latent groups that come with local maxima.
    rng : int or numpy.random.Generator
        Draws the further starts. The default makes each call repeatable.
    tol : float
        EM stops when three cycles in a row each add less than this to the log-likelihood.
    max_iter : int
        The most EM steps from one start.
    n_jobs : int, optional
        Threads; all cores by default. The result does not depend on it.
    progress : bool, optional
        Show a bar; by default, on long runs in a terminal or notebook.

    Returns
    -------
    Calibration
        The bank, the log-likelihood, and methods that check the fit. In the bank, an item that
        could not be estimated is on trial, and one that works backwards is retired.

    Warns
    -----
    CalibrationWarning
        Of such items; and if EM does not converge, attributes cannot be told apart, or forms are
        not linked. The bank keeps those on convergence and links in :attr:`ItemBank.notes`.

    See Also
    --------
    read_responses, ItemBank, ItemModel, score

    References
    ----------
    .. [1] Bock, R. D., and Aitkin, M. (1981). Marginal maximum likelihood estimation of item
       parameters: Application of an EM algorithm. *Psychometrika*, 46, 443-459.
    .. [2] Varadhan, R., and Roland, C. (2008). Simple and globally convergent methods for
       accelerating the convergence of any EM algorithm. *Scandinavian Journal of Statistics*, 35,
       335-353.
    .. [3] Ma, W., and de la Torre, J. (2016). A sequential cognitive diagnosis model for
       polytomous responses. *British Journal of Mathematical and Statistical Psychology*, 69,
       253-275.

    Examples
    --------
    >>> import psycat
    >>> answers = [[1, 1, 1], [1, 1, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]]
    >>> counts = [30, 10, 5, 5, 5, 45]
    >>> fit = psycat.calibrate(answers, [[1], [1], [1]], weights=counts, weighting="frequency")
    >>> fit.converged, fit.n_parameters
    (True, 7)
    """
    pooled = check_choice(estimation, ESTIMATIONS, "estimation") == "pooled"
    population = as_population(distribution, "distribution")
    hierarchy = None if hierarchy is None else list(hierarchy)
    diagnostic, with_irt = _choose_parts(fixed, q is not None, irt is not None)
    if not diagnostic:
        chosen = {
            "model": model is not None,
            "sequential": sequential,
            "levels": levels is not None,
        }
        chosen |= {"distribution": population != Saturated(), "hierarchy": bool(hierarchy)}
        _refuse_diagnostic(chosen | {"monotone": monotone, "n_starts": n_starts not in (None, 1)})
    if key is not None and not with_irt:
        raise ValueError("key has no effect but on nominal items: score with read_responses")
    if fixed is not None and hierarchy is not None:
        fixed = fixed.with_hierarchy(hierarchy)
    shapes = {"guess": guess_prior, "slip": slip_prior}
    priors = {name: _check_shapes(own, name) for name, own in shapes.items() if own is not None}
    if n_starts is not None:
        check_count(n_starts, "n_starts")
    if n_jobs is not None:
        count_workers(n_jobs)
    tol = check_number(tol, "tol", 0, above=True)
    max_steps = max(2, check_count(max_iter, "max_iter"))

    request = Request(
        q, model, irt, diagnostic, with_irt, sequential, levels, categories,
        reverse, key, population, hierarchy, monotone, weights, weighting, groups, free, fixed,
        AsymptotePriors(**priors), pooled,
    )  # fmt: skip
    problem = prepare(responses, request)
    _refuse_idle_priors(list(priors), problem.models[-1])
    # A smaller gain would be lost in the rounding of a huge log-likelihood.
    control = Control(max(tol, 1e-14 * problem.models[0].answered().sum()), max_steps, n_jobs)
    search = control, n_starts, copy.deepcopy(rng) if pooled else rng, progress

    estimated = problem
    if pooled:
        with _showing(control, progress) as shown:
            estimates = [fit_pooled(latent, shown) for latent in problem.models]
    else:
        views = _maximum_likelihood(problem, *search)
        estimates = [(view.model, view.run) for view in views]
    assembly, notes = _assemble(problem, estimates, request, max_iter)
    for note in notes:
        warnings.warn(note, CalibrationWarning, stacklevel=2)
    bank = assembly.bank()
    given = problem.unestimated, notes, problem.examinees, assembly
    if not pooled:
        return Calibration(bank, views, problem.used, *given)
    if problem.needs_prior:
        try:
            estimated = prepare(responses, request._replace(pooled=False))
        except ValueError as error:
            estimated = problem._replace(models=[], notes=[str(error)])
    own = [pooled_view(*estimate, control) for estimate in estimates]
    later = functools.partial(_later, estimated, *search)
    return PooledCalibration(bank, later, estimated.used, *given, own, problem.used)


@contextlib.contextmanager
def _showing(control: Control, progress: bool | None) -> Iterator[Control]:
    """Yield the control whose steps move a progress bar, if there may be one."""
    if may_show(progress):
        with progress_bar(progress, "calibrating", "steps") as bar:
            yield control._replace(tick=bar.update)
    else:
        yield control


def _maximum_likelihood(
    problem: Problem, control: Control, n_starts: int | None, rng: Seed, progress: bool | None
) -> list[View]:
    views: list[View] = []
    for model in problem.models:
        with _showing(control, progress) as shown:
            if isinstance(model, DiagnosticModel):
                run = fit_diagnostic(model, shown, n_starts, rng)
                views.append(DiagnosticView(model, run, control))
            else:
                assert isinstance(model, IRTModel)
                run = run_em(model, model.start(), shown)
                views.append(AbilityView(model, run, control))
    return views


def _later(problem: Problem, control: Control, *search: Any) -> list[View]:
    """Return the maximum likelihood beside a pooled fit; without models, say why there is none."""
    if not problem.models:
        raise NoMaximumError(f"this figure needs maximum likelihood, and {problem.notes[0]}")
    views = _maximum_likelihood(problem, control, *search)
    if not all(view.run.converged for view in views):
        note = f"maximum likelihood did not converge in {control.max_steps:,} steps: raise max_iter"
        warnings.warn(note, CalibrationWarning, stacklevel=2)
    return views


def _refuse_diagnostic(chosen: dict[str, bool]) -> None:
    if names := [name for name, given in chosen.items() if given]:
        raise ValueError(
            f"{' and '.join(names)} would have no effect without a diagnostic model, which needs a "
            'Q-matrix; for a model of ability alone, use calibrate(responses, irt="2pl")'
        )


def _choose_parts(fixed: ItemBank | None, diagnostic: bool, irt: bool) -> tuple[bool, bool]:
    """Return whether a diagnostic model is fitted, and one of ability, if `fixed` anchors them."""
    if fixed is None:
        if not (diagnostic or irt):
            raise ValueError(
                'give q for a diagnostic model, irt="2pl" for a model of ability, or both'
            )
        return diagnostic, irt
    if not isinstance(fixed, ItemBank):
        raise ValueError("fixed must be an ItemBank, such as bank or bank.subset(items)")
    check_parametric(fixed, "fixed")
    if (diagnostic and not fixed.has_diagnosis) or (irt and not fixed.has_irt):
        lacks = "IRT parameters" if fixed.has_diagnosis else "diagnostic model"
        raise ValueError(f"the fixed bank has no {lacks}, so it cannot anchor that scale")
    return diagnostic or (fixed.has_diagnosis and not irt), fixed.has_irt


def _check_shapes(shapes: tuple[float, float], name: str) -> tuple[float, float]:
    if np.shape(shapes) != (2,):
        raise ValueError(f"{name}_prior must be two shapes of a beta prior, not {shapes!r}")
    first, second = (check_number(shape, f"a shape in {name}_prior", 1) for shape in shapes)
    return first, second


def _refuse_idle_priors(given: list[str], model: LatentModel[Any]) -> None:
    for name in given:
        batches = model.items.batches if isinstance(model, IRTModel) else []
        asymptote, models = ("c", "3PL or 4PL") if name == "guess" else ("d", "4PL")
        if not any(batch.estimated and asymptote in batch.names for batch in batches):
            raise ValueError(f"{name}_prior has no effect, since no {models} item is estimated")


def _assemble(
    problem: Problem, estimates: list[tuple[Any, Run]], request: Request, max_iter: int
) -> tuple[Assembly, list[str]]:
    """Retire the items that work backwards, and note what needs a look."""
    notes, keep_priors = list(problem.notes), request.fixed is not None
    blank, positions = problem.blank, np.flatnonzero(problem.used)
    miskeyed = positions[np.any([find_miskeyed(*estimate) for estimate in estimates], axis=0)]
    if len(miskeyed):
        retired = dict.fromkeys(miskeyed.tolist(), Standing(RETIRED, f"it {MISKEYED}"))
        blank = blank._replace(standing={**blank.standing, **retired})
        notes.append(
            f"item {name_some(blank.items[miskeyed])} {MISKEYED}, or list it in reverse=. It is "
            "retired, and so neither offered nor scored, until bank.with_standing clears it"
        )
    last, last_run = estimates[-1]
    if isinstance(last, IRTModel) and (steep := last.steep(last_run)).any():
        fault = f"has a slope near the bound of {MAX_SLOPE:g}: it may repeat another item"
        if request.pooled:  # every test would begin with it, and end soon after
            doubtful = dict.fromkeys(positions[steep].tolist(), Standing(ON_TRIAL, f"it {fault}"))
            blank = blank._replace(standing={**doubtful, **blank.standing})
            fault += ". It is on trial; leave any repeats out, since they distort the other items"
        else:
            fault += ", or have too few answers"
        notes.append(f"item {name_some(blank.items[positions[steep]])} {fault}")
    if not all(run.converged for _, run in estimates):
        notes.append(f"EM did not converge in {max_iter:,} steps: raise max_iter")
        blank = blank.with_notes(notes[-1:])
    return Assembly(blank, problem.used, estimates, problem.examinees.groups, keep_priors), notes
