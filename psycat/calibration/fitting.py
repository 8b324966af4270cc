"""From responses to a calibrated bank."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from .._util.checks import Seed, check_choice, check_count, check_number, name_some
from .._util.threads import count_workers
from ..models import item_models
from ..models.bank import ItemBank, check_parametric
from ..models.parts import Ability, Diagnosis
from ..models.patterns import Hierarchy, Patterns
from ..models.sample import Sample
from .ability import IRT_MODELS, AbilityEstimate, fit_ability
from .curves import UPPER
from .diagnostic import DiagnosticModel
from .identification import find_q_faults
from .inputs import line_up, name_models, weigh
from .items import FLOOR, Items
from .populations import POPULATIONS
from .result import Calibration, CalibrationWarning
from .search import DiagnosticEstimate, fit_diagnostic
from .views import AbilityView, DiagnosticView, View

_FEW_ANSWERS = 10
_FLAT_SLOPE = 1e-3


def calibrate(
    responses: Any,
    q: Any = None,
    *,
    model: Any = None,
    irt: str | None = None,
    distribution: str = "saturated",
    hierarchy: Hierarchy = None,
    monotone: bool = False,
    weights: Any = None,
    weighting: str | None = None,
    fixed: ItemBank | None = None,
    guess_prior: tuple[float, float] = (5.0, 17.0),
    n_starts: int | None = None,
    rng: Seed = 0,
    tol: float = 1e-4,
    max_iter: int = 10_000,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Calibration:
    """Estimate item parameters by marginal maximum likelihood.

    Parameters
    ----------
    responses : DataFrame or array_like
        Examinees x items: 1 for right, 0 for wrong, NaN where no answer was given.
    q : DataFrame or array_like, optional
        Items x attributes, for a diagnostic model. Items are matched by label where both tables
        have labels.
    model : str, or one for each item, optional
        ``"gdina"`` (the default), ``"dina"``, ``"dino"``, ``"acdm"``, ``"llm"`` or ``"rrum"``.
    irt : {"rasch", "2pl", "3pl"}, optional
        A model of ability, alone or beside the diagnostic one.
    distribution : {"saturated", "independent", "higher_order"}
        How the attribute patterns are distributed.
    hierarchy : iterable of (prerequisite, dependent), optional
        Pairs of attributes: nobody masters the second without the first.
    monotone : bool
        Require that mastering an attribute never lowers the chance of a right answer.
    weights : Series or array_like, optional
        One for each examinee.
    weighting : {"frequency", "sampling"}, optional
        Frequency weights count examinees. Sampling weights are scaled to a mean of 1, and give
        sandwich standard errors. By default, weights are frequencies if all are whole numbers.
    fixed : ItemBank, optional
        Items to hold as they are. The other items in `responses` are put on their scale and
        follow them in the new bank; `q` needs only their rows. The distributions of patterns and
        of ability are estimated anew.
    guess_prior : (float, float)
        The shapes of the 3PL's beta prior on guessing. ``(1, 1)`` is no prior.
    n_starts : int, optional
        Starts of the diagnostic model. By default there is one, or up to 20 if that fit has the
        nearly empty groups that come with local maxima.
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
        The bank, the log-likelihood, and methods that check the fit.

    Warns
    -----
    CalibrationWarning
        If EM does not converge, an item cannot be estimated or works backwards, or attributes
        cannot be told apart.

    Examples
    --------
    >>> import psycat
    >>> answers = [[1, 1, 1], [1, 1, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]]
    >>> fit = psycat.calibrate(answers, [[1], [1], [1]], weights=[30, 10, 5, 5, 5, 45])
    >>> fit.converged, fit.n_parameters
    (True, 7)
    """
    distribution = check_choice(distribution, POPULATIONS, "distribution")
    irt = _choose_irt(irt, q is not None, fixed)
    if q is None and (model is not None or hierarchy or monotone or distribution != "saturated"):
        raise ValueError(
            "model, distribution, hierarchy and monotone belong to a diagnostic model, which "
            'needs a Q-matrix; for a model of ability alone, use calibrate(responses, irt="2pl")'
        )
    if np.shape(guess_prior) != (2,):
        raise ValueError(f"guess_prior must be two shapes of a beta prior, not {guess_prior!r}")
    first, second = (check_number(shape, "a shape in guess_prior", 1) for shape in guess_prior)
    if n_starts is not None:
        check_count(n_starts, "n_starts")
    if n_jobs is not None:
        count_workers(n_jobs)
    control: dict[str, Any] = {
        "tol": check_number(tol, "tol", 0, above=True),
        "max_steps": max(2, check_count(max_iter, "max_iter")),
        "n_jobs": n_jobs,
    }

    data, q = line_up(responses, q, fixed)
    whole = weigh(data, weights, weighting)
    is_new = np.arange(len(data.items)) >= (0 if fixed is None else len(fixed))
    used, notes = _find_estimable(whole, data.items, is_new)
    sample = whole.take(used)
    right, seen = whole.counts
    flat = np.clip((right + 1e-9) / (seen + 2e-9), FLOOR, 1 - FLOOR)

    views: list[View] = []
    diagnosis = ability = None
    if q is not None:
        models = name_models("gdina" if model is None else model, data.items, fixed)
        patterns = _choose_patterns(q, hierarchy, fixed)
        blank = _blank_diagnosis(q, models, patterns, flat, fixed)
        search = {"n_starts": n_starts, "rng": rng, "progress": progress} | control
        estimate, diagnosis = _calibrate_diagnosis(
            sample, blank, used, is_new, distribution, monotone, **search
        )
        views.append(DiagnosticView(estimate))
        notes += find_q_faults(diagnosis.q[used], patterns.attributes)
    if irt is not None:
        curves, ability = _calibrate_ability(
            sample, irt, used, flat, fixed, guess_prior=(first, second), **control
        )
        views.append(AbilityView(curves))

    metadata = None if fixed is None else fixed.metadata.reindex(data.items)
    bank = ItemBank(data.items, diagnosis, ability, metadata)
    notes += _find_odd_items(data.items[used], views)
    if not all(view.estimate.converged for view in views):
        notes.append(f"EM did not converge in {max_iter:,} steps: raise max_iter")
    for note in notes:
        warnings.warn(note, CalibrationWarning, stacklevel=2)
    return Calibration(bank, views, used, data.items[is_new & ~used], notes)


def _choose_irt(irt: str | None, diagnostic: bool, fixed: ItemBank | None) -> str | None:
    if fixed is not None:
        if not isinstance(fixed, ItemBank):
            raise ValueError("fixed must be an ItemBank, such as bank or bank.subset(items)")
        check_parametric(fixed, "fixed")
        if (diagnostic and not fixed.has_diagnosis) or (irt is not None and not fixed.has_irt):
            lacks = "IRT parameters" if fixed.has_diagnosis else "diagnostic model"
            raise ValueError(f"the fixed bank has no {lacks}, so it cannot anchor that scale")
        if fixed.has_diagnosis and not diagnostic and irt is None:
            raise ValueError("give q, with a row for each item that is not in the fixed bank")
        if irt is None and fixed.has_irt:
            a, _, c, *_ = fixed.ability
            is_rasch = np.unique(a[np.abs(a) > _FLAT_SLOPE]).tolist() == [1]
            irt = "3pl" if c.any() else "rasch" if is_rasch else "2pl"
    if irt is None and not diagnostic:
        raise ValueError('give q for a diagnostic model, irt="2pl" for a model of ability, or both')
    return None if irt is None else check_choice(irt, IRT_MODELS, "IRT model")


def _choose_patterns(q: pd.DataFrame, hierarchy: Hierarchy, fixed: ItemBank | None) -> Patterns:
    if fixed is not None:
        return Patterns(q.columns, fixed.hierarchy if hierarchy is None else hierarchy)
    unused = ~q.to_numpy().any(axis=0)
    if unused.any():
        raise ValueError(
            f"the Q-matrix column of attribute {name_some(q.columns[unused])} is all zero: "
            "no item measures it"
        )
    return Patterns(q.columns, hierarchy)


def _find_estimable(
    sample: Sample, items: pd.Index, is_new: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Return which items enter the likelihood, and notes on the new ones that do not."""
    right, seen = sample.counts
    reasons = {
        "nobody answered": seen == 0,
        f"fewer than {_FEW_ANSWERS} answered": seen < min(_FEW_ANSWERS, sample.size / 2),
        "everyone got right": seen - right <= 1e-12 * seen,
        "everyone got wrong": right == 0,
    }
    used, notes = is_new | (seen > 0), []
    for reason, faulty in reasons.items():
        faulty = faulty & is_new & used
        if faulty.any():
            used = used & ~faulty
            notes.append(
                f"item {name_some(items[faulty])}, which {reason}, cannot be estimated: in the "
                "bank it has one probability for all examinees, and so no information"
            )
    if not used.any():
        raise ValueError("no item can be estimated: each needs both right and wrong answers")
    return used, notes


def _blank_diagnosis(
    q: pd.DataFrame, models: list[str], patterns: Patterns, flat: np.ndarray, fixed: ItemBank | None
) -> Diagnosis:
    """Return the fixed items as they are, and each new one with its `flat` probability."""
    matrix = np.ascontiguousarray(q.to_numpy())
    tables = np.repeat(flat, np.diff(item_models.table_starts(matrix)))
    if fixed is not None:
        tables[: len(fixed.diagnosis.tables)] = fixed.diagnosis.tables
    return Diagnosis(matrix, tables, np.array(models, object), patterns, None)


def _calibrate_diagnosis(
    sample: Sample,
    blank: Diagnosis,
    used: np.ndarray,
    is_new: np.ndarray,
    distribution: str,
    monotone: bool,
    **options: Any,
) -> tuple[DiagnosticEstimate, Diagnosis]:
    widths = np.diff(item_models.table_starts(blank.q))
    used_cells, new_cells = np.repeat(used, widths), np.repeat(is_new, widths)
    held = None if is_new.all() else np.where(new_cells, np.nan, blank.tables)[used_cells]
    items = Items(blank.q[used], blank.models[used].tolist(), blank.patterns, monotone, held)
    estimate = fit_diagnostic(DiagnosticModel(sample, items, distribution), **options)
    tables = blank.tables.copy()
    tables[used_cells & new_cells] = estimate.p[items.group_of][new_cells[used_cells]]
    return estimate, blank._replace(tables=tables, prior=estimate.smoothed_prior())


def _calibrate_ability(
    sample: Sample,
    irt: str,
    used: np.ndarray,
    flat: np.ndarray,
    fixed: ItemBank | None,
    **options: Any,
) -> tuple[AbilityEstimate, Ability]:
    if fixed is not None:
        old, held = fixed.ability, np.full((len(used), 3), np.nan)
        held[: len(fixed)] = np.column_stack([-old.a * old.b, old.a, old.c])
        options |= {"fixed": held[used], "moments": (old.mean, old.sd)}
    estimate = fit_ability(sample, irt, **options)
    curves = np.column_stack([item_models.LOGIT.to_scale(flat), np.zeros((len(used), 2))])
    curves[used] = estimate.curves
    least = _FLAT_SLOPE / max(estimate.sd, 1)
    a = np.where(np.abs(curves[:, 1]) < least, least, curves[:, 1])
    b, c = -curves[:, 0] / a, curves[:, 2].copy()
    if fixed is not None:
        a[: len(fixed)], b[: len(fixed)] = old.a, old.b
    return estimate, Ability(a, b, c, float(estimate.mean), float(estimate.sd))


def _find_odd_items(items: pd.Index, views: list[View]) -> list[str]:
    backwards, steep = np.zeros((2, len(items)), bool)
    for view in views:
        if isinstance(view, DiagnosticView):
            backwards |= view.free & view.estimate.backwards()
        else:
            slopes = view.free * view.estimate.curves[:, 1] * view.estimate.sd
            backwards |= slopes < 0
            steep = np.abs(slopes) > 0.9 * UPPER[1]
    faults = {
        "is answered better by weaker examinees: check its key": backwards,
        f"has a slope near the bound of {UPPER[1]:g}: it may repeat another item": steep,
    }
    return [f"item {name_some(items[odd])} {fault}" for fault, odd in faults.items() if odd.any()]
