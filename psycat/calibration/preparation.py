"""From the arguments of :func:`psycat.calibrate` to the models that EM fits."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._util.checks import name_some
from .._util.types import Answers, ByLabel, Label, Labels, Matrix
from ..diagnostics.mixture import Examinees
from ..models.bank import ItemBank
from ..models.coding import Categories, Coding
from ..models.contents import ON_TRIAL, RETIRED, Contents, GroupPrior, Standing
from ..models.patterns import Hierarchy, Levels, Patterns
from ..models.populations import Population
from ..models.responses import check_any_responses
from ..models.slope_intercept import AsymptotePriors
from . import screening
from .blank_parts import Models, blank_ability, blank_diagnosis, choose_irt
from .categories import find_coding, find_items, find_keys
from .diagnostic import DiagnosticModel
from .em import LatentModel
from .identification import find_q_faults
from .inputs import SMALLEST_GROUP, Layout, describe_examinees, line_up, to_samples
from .irt import IRTModel


class Request(NamedTuple):
    """What :func:`psycat.calibrate` was asked to fit; see there."""

    q: Matrix | None
    model: Models | None
    irt: Models | None
    diagnostic: bool
    with_irt: bool
    sequential: bool
    levels: Levels
    categories: Categories
    reverse: Labels | None
    key: ByLabel | None
    distribution: Population
    hierarchy: Hierarchy
    monotone: bool
    weights: ByLabel | None
    weighting: str | None
    groups: ByLabel | None
    free: bool | Label | Labels
    fixed: ItemBank | None
    priors: AsymptotePriors
    pooled: bool


class Problem(NamedTuple):
    """A calibration that is ready for estimation.

    Attributes
    ----------
    models : list of LatentModel
        The diagnostic one, if any, and then that of ability, on the `used` items.
    blank : Contents
        The bank before estimation.
    used, unestimated : ndarray
        Whether each item enters the likelihood; and whether it is on trial for want of answers.
    needs_prior : bool
        Whether an item is used that maximum likelihood would leave out.
    examinees : Examinees
    notes : list of str
    """

    models: list[LatentModel[Any]]
    blank: Contents
    used: np.ndarray
    unestimated: np.ndarray
    needs_prior: bool
    examinees: Examinees
    notes: list[str]


def prepare(responses: Answers, request: Request) -> Problem:
    """Check the answers, and set up the models."""
    fixed = request.fixed
    layout = line_up(responses, request.q, request.levels, fixed)
    if request.diagnostic and layout.q is None:
        if len(layout.new) or fixed is None:
            raise ValueError(
                "give q, with a row for each item that is not in the fixed bank: "
                f"{name_some(layout.new)}"
            )
        layout = layout._replace(q=pd.DataFrame(columns=fixed.attributes, dtype=np.int8))
    items, polytomous = layout.items, np.full(len(layout.new), request.sequential)
    unordered = np.zeros(len(layout.new), bool)
    if request.with_irt:
        choice = choose_irt(request.irt, layout, fixed)
        polytomous = choice.polytomous & (polytomous | (layout.q is None))
        unordered = choice.unordered
    coding, notes = find_coding(layout, polytomous, unordered, request.categories, request.reverse)
    if request.with_irt and (wide := (coding.n_categories > 2) & ~choice.polytomous).any():
        raise ValueError(
            f"item {name_some(layout.new[wide])} has several steps in the Q-matrix, so irt must be "
            "a polytomous model, such as 'gpcm'"
        )
    coding, free = _with_fixed_items(coding, fixed)
    data = _check_answers(layout, coding, request)
    examinees = describe_examinees(data, request.weights, request.weighting, request.groups)
    examinees = _as_counts(examinees, notes)
    samples = to_samples(examinees)
    counts = np.sum([s.category_counts(coding.n_categories.max()) for s in samples], axis=0)
    n = sum(sample.size for sample in samples)
    used, unestimated, standing = _screen_items(layout, coding, counts, n, free, request, notes)
    without = screening.find_unestimable(counts, coding.n_categories, n) if request.pooled else {}
    needs_prior = any((faulty & used & free).any() for faulty in without.values())
    samples = [sample.take(used) for sample in samples]

    models: list[LatentModel[Any]] = []
    diagnosis = ability = None
    if layout.q is not None:
        patterns = fixed.diagnosis.patterns if fixed else _patterns(layout.q, request)
        diagnosis = blank_diagnosis(
            request.model, layout, patterns, coding, counts, used, free, fixed
        )
        part = diagnosis if used.all() else diagnosis.take(np.flatnonzero(used))
        if request.monotone and part.own:
            raise ValueError("monotone cannot constrain your own item model: give it bounds")
        shape = request.distribution, request.monotone
        models.append(DiagnosticModel(samples, part, free[used], *shape))
        notes += find_q_faults(part.q, patterns.attributes)
    if request.with_irt:
        ability = blank_ability(choice, request.irt, layout, coding, counts, used, free, fixed)
        keys = None if request.key is None else find_keys(request.key, items, coding)[used]
        own = ability if used.all() else ability.take(np.flatnonzero(used))
        models.append(irt := IRTModel(samples, own, free[used], request.priors, keys))
        if keys is not None and irt.ordered.all():
            raise ValueError("key has no effect but on nominal items: score with read_responses")

    if request.free is not False and len(samples) == 1:
        raise ValueError("free has no effect without groups, or with only one")
    freed = _find_freed(request, items, free)[used]
    if freed.any():
        models = [model.with_freed(freed) for model in models]
    doubts = []
    if request.with_irt:
        doubts = _check_links(irt, freed, items if used.all() else items[used], examinees.groups)
    blank = Contents(items, diagnosis, ability, None, standing, coding.labels, notes=tuple(doubts))
    found = used, unestimated, needs_prior
    return Problem(models, _inherit(blank, fixed), *found, examinees, notes + doubts)


def _as_counts(examinees: Examinees, notes: list[str]) -> Examinees:
    """Scale up frequencies that are too small to count examinees, such as proportions."""
    weights = examinees.weights
    if weights is None or examinees.sampling or not weights.any():
        return examinees
    mean = weights[weights > 0].mean()
    if mean >= 1 or weights.sum() >= SMALLEST_GROUP:
        return examinees
    notes.append(
        f"the frequency weights add up to {weights.sum():.3g} examinees, so they are not counts: "
        "they are scaled to a mean of 1"
    )
    return examinees._replace(weights=weights / mean)


def _patterns(q: pd.DataFrame, request: Request) -> Patterns:
    return Patterns(q.columns, request.hierarchy, request.levels)


def _with_fixed_items(coding: Coding, fixed: ItemBank | None) -> tuple[Coding, np.ndarray]:
    """Return the coding of all items, and which are to be estimated: the new and those on trial."""
    if fixed is None:
        return coding, np.ones(len(coding.n_categories), bool)
    sizes = np.append(fixed.coding.n_categories, coding.n_categories)
    labels = {len(fixed) + item: own for item, own in coding.labels.items()}
    free, retired = np.arange(len(sizes)) >= len(fixed), np.zeros(len(sizes), bool)
    for item, (standing, _) in fixed.contents.standing.items():
        free[item], retired[item] = standing == ON_TRIAL, standing == RETIRED
    return Coding(sizes, {**fixed.coding.labels, **labels}, retired), free


def _check_answers(layout: Layout, coding: Coding, request: Request) -> Any:
    try:
        return check_any_responses(layout.responses, layout.items, coding)
    except ValueError as error:
        if request.sequential and request.categories is None and "a score from 0" in str(error):
            hint = "A score counts the steps passed; for a scale that starts at 1, give categories="
            raise ValueError(f"{error}. {hint}") from None
        if "0 (wrong) or 1 (right)" not in str(error) or request.fixed or request.sequential:
            raise
        hint = "irt='gpcm', 'grm', 'pcm' or 'nominal'" if layout.q is None else "sequential=True"
        raise ValueError(f"{error}. Polytomous items need {hint}") from None


def _screen_items(
    layout: Layout,
    coding: Coding,
    counts: np.ndarray,
    n: float,
    free: np.ndarray,
    request: Request,
    notes: list[str],
) -> tuple[np.ndarray, np.ndarray, dict[int, Standing]]:
    """Return which items enter the likelihood, which go on trial, and the standings; add `notes`.

    A prior gives any item with an answer sensible parameters, even if it goes on trial.
    """
    items, seen, fixed = layout.items, counts.sum(axis=1) > 0, request.fixed
    if fixed is not None and not (seen & ~free).any():
        raise ValueError(
            f"nobody answered a fixed item ({name_some(fixed.items[fixed.in_use], 3)}), so nothing "
            f"links the items {name_some(items[free], 3)} to the bank"
        )
    used, standing = seen.copy(), dict(fixed.contents.standing) if fixed else {}
    waiting = ~seen & (np.arange(len(items)) < layout.n_old)  # on trial, and not tried this time
    usual = np.median(counts[seen & free].sum(axis=1)) if request.pooled and any(seen & free) else n
    reasons = screening.find_unestimable(counts, coding.n_categories, usual, request.pooled)
    for reason, faulty in reasons.items():
        if (faulty := faulty & free & ~waiting).any():
            used &= ~faulty
            why = Standing(ON_TRIAL, f"an item that {reason} cannot be estimated")
            standing = dict.fromkeys(np.flatnonzero(faulty).tolist(), why) | standing
            notes.append(
                f"item {name_some(items[faulty])}, which {reason}, cannot be estimated: it is on "
                "trial, and so neither offered nor scored, until calibrate(fixed=bank) estimates it"
            )
    if not (used & (~free | ((counts > 0).sum(axis=1) > 1))).any():
        raise ValueError("no item can be estimated: each needs at least two different answers")
    if not request.pooled:
        notes += screening.note_empty_categories(counts, coding, used & free, items)
    standing = {item: own for item, own in standing.items() if not used[item]}
    return seen if request.pooled else used, free & ~used, standing


def _find_freed(request: Request, items: pd.Index, free: np.ndarray) -> np.ndarray:
    freed = np.zeros(len(items), bool)
    if request.free is not False:
        chosen = (
            slice(None) if request.free is True else find_items(request.free, items[free], "free")
        )
        freed[np.flatnonzero(free)[chosen]] = True
    return freed


def _check_links(
    model: IRTModel, freed: np.ndarray, items: pd.Index, groups: pd.Index | None
) -> list[str]:
    """Refuse groups whose abilities have no common scale, and return notes on the items' scale."""
    if groups is not None:
        screening.check_groups_linked(model.answered(), ~freed, ~model.free, groups)
    notes = screening.note_booklets(model.samples, ~model.free, items, groups is not None)
    if not model.ordered.all() and model.rough.by_popularity:
        notes.append(
            "nothing says which options are the better ones, so high ability is taken to go with "
            "the popular ones: pass key= with each item's right answer"
        )
    return notes


def _inherit(blank: Contents, fixed: ItemBank | None) -> Contents:
    """Return `blank` with the metadata and the notes of a fixed bank, and its groups' priors."""
    if fixed is None:
        return blank
    groups = {
        label: GroupPrior(prior if blank.diagnosis else None, *(moments if blank.ability else ()))
        for label, (prior, *moments) in fixed.contents.groups.items()
    }
    blank = blank._replace(metadata=fixed.metadata.reindex(blank.items), groups=groups)
    return blank.with_notes(fixed.notes)
