"""How often a scale's cut scores classify rightly."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from .._util.checks import Seed
from .._util.types import Answers, ByLabel
from ..models.bank import ItemBank, check_bank
from ..models.score_scale import ScoreScale
from ..scoring.estimators import Estimator
from ..scoring.score import score
from .by_examinee import sampling_weights
from .latent import as_mixture

_RETESTS = 20_000  # a Monte Carlo error of 0.004 at most


class CutScoreAccuracy(NamedTuple):
    """How well a test sorts examinees into levels, were the model true.

    Attributes
    ----------
    accuracy : float
        The share whose level is that of their true ability.
    consistency : float
        The share who would get the same level on a parallel test.
    kappa : float
        Cohen's kappa of that agreement.
    by_cut : pandas.DataFrame
        For each level's cut alone: the share who `pass` it, `accuracy` and `consistency`, and the
        shares who pass though they should not, `false_pass`, and the reverse, `false_fail`.
    confusion : pandas.DataFrame
        The share of all examinees in each true level (rows) and assigned level (columns).

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.irt(a=2.0, b=[0.0] * 10)
    >>> answers, _ = psycat.generate_responses(bank, 2000, rng=0)
    >>> scale = psycat.ScoreScale(100, 500, {"pass": 500})
    >>> round(psycat.cut_score_accuracy(bank, answers, scale).accuracy, 1)
    0.9
    """

    accuracy: float
    consistency: float
    kappa: float
    by_cut: pd.DataFrame
    confusion: pd.DataFrame


def cut_score_accuracy(
    bank: ItemBank,
    responses: Answers,
    scale: ScoreScale | None = None,
    *,
    estimator: Estimator = "eap",
    weights: ByLabel | None = None,
    rng: Seed = 0,
) -> CutScoreAccuracy:
    """Return how accurately and how consistently these examinees are put into levels.

    Accuracy is the mean posterior probability that ability lies in the assigned level. For
    consistency, abilities are drawn from the posteriors and take the same items again.

    Parameters
    ----------
    bank : ItemBank
        Its prior should be that of these examinees, as it is after :func:`calibrate`.
    responses : DataFrame, array_like or Series
        As in :func:`score`.
    scale : ScoreScale, optional
        The scale and its cuts; by default the bank's own.
    estimator : str or callable
        That of the reported scores, as in :func:`score`.
    weights : Series or array_like, optional
        One for each examinee.
    rng : int or numpy.random.Generator
        Draws the second tests. The default makes each call repeatable.

    Returns
    -------
    CutScoreAccuracy

    See Also
    --------
    ScoreScale
    psycat.calibration.Calibration.accuracy : The same for attribute patterns.

    Examples
    --------
    >>> import psycat
    >>> scale = psycat.ScoreScale(100, 500, cuts={"pass": 500})
    >>> bank = psycat.ItemBank.irt(a=2.0, b=[0.0] * 10).with_scale(scale)
    >>> answers, _ = psycat.generate_responses(bank, 2000, rng=0)
    >>> psycat.cut_score_accuracy(bank, answers).by_cut.round(1).loc["pass", "consistency"].item()
    0.9
    """
    scale = check_bank(bank).scale if scale is None else scale
    if not (isinstance(scale, ScoreScale) and scale.cuts):
        raise ValueError('a scale with cuts is needed, as in ScoreScale(100, 500, {"pass": 500})')
    mixture, examinees, items, nodes = as_mixture(bank, responses, "ability", "accuracy")
    assert nodes is not None
    answers, generator = mixture.answers, np.random.default_rng(rng)
    alone = ItemBank(bank.items[items], None, bank.ability.take(items))

    def assign(codes: np.ndarray) -> np.ndarray:
        given = np.where(codes < 0, np.float32("nan"), codes)
        return scale.level_codes(score(alone, given, estimator=estimator)["theta"].to_numpy())

    shares = sampling_weights(weights, examinees) * (answers.max(axis=1) >= 0)
    assigned = np.eye(len(scale.levels))[assign(answers)] * (shares / shares.sum())[:, None]
    within, start = _shares_of_cells(scale, nodes), 0
    confusion, repeats = np.zeros((2, len(scale.levels), len(scale.levels)))
    below, n_rounds = mixture.p.cumsum(axis=1)[:, :-1].T, -(-_RETESTS // len(answers))
    for rows, _, posterior in mixture.blocks(n_rounds * len(items)):
        own, start = assigned[start : start + len(posterior)], start + len(posterior)
        confusion += (posterior @ within).T @ own
        true = generator.multinomial(n_rounds, posterior)
        true = np.repeat(np.tile(np.arange(len(nodes)), len(true)), true.ravel())
        again = (generator.random((len(true), 1, len(items))) > below[true]).sum(axis=1)
        again = np.minimum(again, mixture.max_scores)
        levels = assign(np.where(rows.answers.repeat(n_rounds, axis=0) < 0, -1, again))
        repeats += np.eye(len(scale.levels))[levels].T @ own.repeat(n_rounds, axis=0) / n_rounds
    return _tabulate(scale, confusion, repeats)


def _shares_of_cells(scale: ScoreScale, nodes: np.ndarray) -> np.ndarray:
    """Return nodes x levels: how much of the cell around each node lies in each level."""
    edges = np.concatenate([[-np.inf], scale.thresholds, [np.inf]])
    return np.diff(np.clip((edges - nodes[:, None]) / (nodes[1] - nodes[0]) + 0.5, 0, 1))


def _tabulate(scale: ScoreScale, confusion: np.ndarray, repeats: np.ndarray) -> CutScoreAccuracy:
    rows = []
    for k in range(1, len(confusion)):
        false_pass, false_fail = confusion[:k, k:].sum(), confusion[k:, :k].sum()
        same = repeats[:k, :k].sum() + repeats[k:, k:].sum()
        right = 1 - false_pass - false_fail
        rows.append((confusion[:, k:].sum(), right, same, false_pass, false_fail))
    columns = ["pass", "accuracy", "consistency", "false_pass", "false_fail"]
    consistency, chance = np.trace(repeats), repeats.sum(axis=0) @ repeats.sum(axis=1)
    return CutScoreAccuracy(
        float(np.trace(confusion)),
        float(consistency),
        float((consistency - chance) / (1 - chance)) if chance < 1 - 1e-12 else np.nan,
        pd.DataFrame(rows, scale.levels[1:], columns),
        pd.DataFrame(confusion, scale.levels.rename("true"), scale.levels.rename("assigned")),
    )
