"""Banks that start from a Q-matrix alone, and banks that learn from one class after another."""

import dataclasses
import warnings

import numpy as np

from .._util.checks import name_some
from .._util.types import Answers, ByLabel, Matrix
from ..models.ability import Ability
from ..models.bank import ItemBank, check_parametric
from ..models.contents import RETIRED
from ..models.diagnosis import Diagnosis, Tally, check_diagnosis
from ..models.diagnostic_models import MODELS
from ..models.item_model import name_models
from ..models.patterns import Hierarchy, Levels
from ..models.qmatrix import check_q, step_starts
from ..models.reduced_patterns import table_starts
from ..models.responses import check_any_responses
from ..models.sample import BaseSample
from .blank_parts import fill_in
from .diagnostic import DiagnosticModel
from .em import Control, run_em
from .fitted import CalibrationWarning
from .inputs import describe_examinees, to_samples
from .item_prior import ItemPrior
from .ordered_items import OrderedItems
from .pattern_prior import PatternPrior
from .pooled_diagnosis import PooledDiagnosis, fit_pooled_diagnosis
from .screening import MISKEY_Z, MISKEYED, find_miskeyed
from .updated_irt import UpdatedIRT


def prior_bank(
    q: Matrix, *, model: str | ByLabel = "gdina", levels: Levels = None, hierarchy: Hierarchy = None
) -> ItemBank:
    """Return a diagnostic bank that needs no pilot sample, and that :func:`update_bank` improves.

    It holds the means of the priors of pooled estimation. An item is answered right by about a
    fifth of those who have none of its attributes and by four fifths of those who have all, and
    the attributes tend to go together. Its posteriors come true as far as the items are ordinary
    in that sense.

    Parameters
    ----------
    q : DataFrame or array_like
        Items x attributes; or a row for each (item, step), for items that are scored in steps.
    model : str, or one for each item or step
        ``"gdina"``, ``"dina"``, ``"dino"``, ``"acdm"``, ``"llm"`` or ``"rrum"``.
    levels : int or one for each attribute, optional
        The number of levels, 0 included, where `q` asks for levels above 1.
    hierarchy : iterable of (prerequisite, dependent), optional
        Pairs of attributes: nobody masters the second without the first.

    Returns
    -------
    ItemBank

    See Also
    --------
    update_bank, calibrate, nonparametric_bank

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.prior_bank([[1, 0], [0, 1], [1, 1]])
    >>> psycat.select(bank, {0: 1})
    1
    """
    q = check_q(q, levels=levels)
    flat = np.full(table_starts(q.clip(upper=1).to_numpy())[-1], 0.5)
    part = check_diagnosis(q, flat, model, None, hierarchy, levels)
    name_models(set(part.models.tolist()), MODELS, "attributes")  # which refuses ideal responses
    items = OrderedItems(part, monotone=True)
    added = ItemPrior(items).learn(np.zeros((len(items.owners), 2)))
    # Items that are alike must tie, which the M-step's last digits would keep them from.
    p = items.maximise(added, items.held, items.first_effects()).round(6)
    each = np.arange(len(part.patterns))
    (prior,) = PatternPrior(part.patterns, each, 1).learn(np.zeros((1, len(each))))
    tally = Tally(np.zeros((len(flat), 2)))
    part = dataclasses.replace(
        part, tables=p[items.group_of], prior=prior / prior.sum(), tally=tally
    )
    return ItemBank(step_starts(q.index)[0], part)


def update_bank(
    bank: ItemBank, responses: Answers, *, weights: ByLabel | None = None, n_jobs: int | None = None
) -> ItemBank:
    """Return a bank as it is after more examinees' answers.

    A pooled bank keeps totals of the answers that it rests on, and no examinee's answers. So give
    each class's answers once. They may come from adaptive tests, if they hold every answer by which
    items were chosen.

    Under a diagnostic model the new expected counts are added, as in incremental EM [1]_, and the
    items, the distribution of patterns and the priors are estimated again from the sums. Under a
    model of ability, what was known of each item is its prior for the new answers. The scale and
    the prior of ability stay as they are, even if the new examinees are abler than the earlier.

    Parameters
    ----------
    bank : ItemBank
        From :func:`prior_bank`, from :func:`calibrate` with pooled estimation, or from this
        function. Items that came from elsewhere are held, as are the priors of groups.
    responses : DataFrame, array_like or Series
        The new examinees x items, with NaN where no answer was given; or a Series by (examinee,
        item). Answers to items that are not in use are left out.
    weights : Series or array_like, optional
        A sampling weight for each examinee.
    n_jobs : int, optional
        Threads; all cores by default. The result does not depend on it.

    Returns
    -------
    ItemBank

    Warns
    -----
    CalibrationWarning
        Of an item that the answers so far show to work backwards. It is retired.

    See Also
    --------
    prior_bank, calibrate

    References
    ----------
    .. [1] Neal, R. M., and Hinton, G. E. (1998). A view of the EM algorithm that justifies
       incremental, sparse, and other variants. In M. I. Jordan (Ed.), *Learning in Graphical
       Models* (pp. 355-368). Kluwer.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.prior_bank([[1, 0], [0, 1], [1, 1]])
    >>> later = psycat.update_bank(bank, [[1, 1, 1], [1, 0, 0], [1, None, 0]])
    >>> bool(later.guess[0] > bank.guess[0])
    True

    A bank of ability from a pilot of 50 examinees comes nearer to the truth:

    >>> true = psycat.random_bank(n_items=20, model="2pl", rng=0)
    >>> pilot, term = (psycat.generate_responses(true, n, rng=n)[0] for n in (50, 500))
    >>> bank = psycat.calibrate(pilot, irt="2pl").bank
    >>> later = psycat.update_bank(bank, term)
    >>> bool((later.b - true.b).std() < (bank.b - true.b).std() / 2)
    True
    """
    if not isinstance(bank, ItemBank):
        raise ValueError("bank must be an ItemBank, such as prior_bank(q) or fit.bank")
    check_parametric(bank, "update_bank")
    diagnosis, ability = bank.contents.diagnosis, bank.contents.ability
    tallied = np.zeros(len(bank), bool) if ability is None else ability.tally_or_held()[:, 0] > 0
    if not ((diagnosis and diagnosis.tally) or tallied.any()):
        raise ValueError(
            "this bank does not say how many answers it rests on: only a bank from prior_bank, or "
            "from calibrate with pooled estimation, can be updated. Calibrate on the old and the "
            "new answers together"
        )
    data = check_any_responses(responses, bank.items, bank.coding)
    samples = to_samples(describe_examinees(data, weights, None, None))
    control, backwards = Control(n_jobs=n_jobs), np.zeros((2, len(bank)), bool)
    if diagnosis and diagnosis.tally:
        diagnosis, backwards[0] = _update_diagnosis(diagnosis, samples, bank.in_use, control)
    if ability and (free := bank.in_use & tallied & (samples[0].counts[1] > 0)).any():
        ability, backwards[1] = _update_ability(ability, samples, free, control)
    bank = bank.replace(diagnosis=diagnosis, ability=ability)
    miskeyed = bank.items[backwards.any(axis=0)]
    if not len(miskeyed):
        return bank
    note = (
        f"item {name_some(miskeyed)} {MISKEYED}. It is retired until bank.with_standing clears it"
    )
    warnings.warn(note, CalibrationWarning, stacklevel=2)
    return bank.with_standing(miskeyed, RETIRED, f"it {MISKEYED}")


def _update_diagnosis(
    part: Diagnosis, samples: list[BaseSample], in_use: np.ndarray, control: Control
) -> tuple[Diagnosis, np.ndarray]:
    """Return the part after these answers, and which items all answers so far show backwards."""
    tally = part.tally_or_held()
    free = in_use & ~np.isnan(tally.answers[part.starts[part.first_step[:-1]], 0])
    model = PooledDiagnosis(DiagnosticModel(samples, part, free), tally)
    run = fit_pooled_diagnosis(model, control)
    so_far = run.expectation._replace(counts=model.answers(run))
    products, variances = model.trends(run._replace(expectation=so_far))
    return model.to_part(run), free & (products < MISKEY_Z * np.sqrt(variances + 1e-9))


def _update_ability(
    part: Ability, samples: list[BaseSample], free: np.ndarray, control: Control
) -> tuple[Ability, np.ndarray]:
    """Return the part after these answers, and which items they show to work backwards."""
    used, backwards = samples[0].counts[1] > 0, np.zeros(len(free), bool)
    model = UpdatedIRT([samples[0].take(used)], part.take(np.flatnonzero(used)), free[used])
    run = run_em(model, model.start(), control)
    backwards[used] = find_miskeyed(model, run)
    return fill_in(part, used, model.to_part(run), keep_prior=True), backwards
