"""A bank for a classroom that has a Q-matrix and too few students to calibrate."""

import numpy as np
import pandas as pd

from .._util.alignment import unlabelled
from .._util.checks import check_choice
from .._util.types import Answers, Matrix
from ..models.bank import ItemBank
from ..models.diagnosis import check_diagnosis
from ..models.diagnostic_models import IDEAL, WEIGHTED_IDEAL
from ..models.patterns import Hierarchy, Levels, to_alpha
from ..models.qmatrix import check_q, step_starts
from ..models.reduced_patterns import between_ends, groups
from ..models.responses import check_responses
from .likelihood import every_item
from .nearest import Distances, Ideals
from .packing import block_size, pack_for, split

MAX_ROUNDS = 1000


def nonparametric_bank(
    q: Matrix,
    responses: Answers | None = None,
    *,
    model: str = "dina",
    hierarchy: Hierarchy = None,
    levels: Levels = None,
) -> ItemBank:
    """Return a bank that needs no item parameters, for the rules ``nps`` and ``gnps``.

    It holds each pattern's *ideal responses*. Examinees are classified as the pattern whose ideal
    responses are nearest to their answers, and no probability is reported.

    Parameters
    ----------
    q : DataFrame or array_like
        The Q-matrix, items x attributes; or by (item, step), for items whose ideal score is the
        number of steps passed before the first that is failed.
    responses : DataFrame or array_like, optional
        Earlier examinees x items. With them, the ideal response of a pattern that holds only some
        of an item's attributes is the mean answer of the examinees classified so, and the default
        rule is ``gnps``. Without them it is ``nps``.
    model : {"dina", "dino"}
        Whether an item needs all its attributes, or any one. With `responses` this is where the
        search starts, and what holds for a combination in which nobody is ever classified.
    hierarchy : list of (prerequisite, dependent), optional
        Pairs of attributes: nobody masters the second without the first.
    levels : int or mapping, optional
        As in :meth:`ItemBank.dina`.

    Returns
    -------
    ItemBank
        For :func:`select`, :class:`AdaptiveTest`, :func:`score`, and :func:`simulate` with
        `responses`. Results have ``alpha`` and ``map_pattern`` (the first nearest pattern),
        ``distance``, ``margin`` (to the runner-up), ``n_modes`` (the patterns tied for nearest)
        and ``undecided`` (the attributes on which those disagree).

    See Also
    --------
    prior_bank : A bank without a pilot that also gives probabilities.
    DistanceMargin

    References
    ----------
    Chiu, C.-Y., and Douglas, J. (2013). A nonparametric approach to cognitive diagnosis by
    proximity to ideal response patterns. *Journal of Classification*, 30, 225-250.

    Chang, Y.-P., Chiu, C.-Y., and Tsai, R.-C. (2019). Nonparametric CAT for CD in educational
    settings with small samples. *Applied Psychological Measurement*, 43, 543-561.

    Chiu, C.-Y., and Chang, Y.-P. (2021). Advances in CD-CAT: The general nonparametric item
    selection method. *Psychometrika*, 86, 1039-1057.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.nonparametric_bank([[1, 0], [0, 1], [1, 1]])
    >>> psycat.select(bank, {0: 0})
    1
    >>> psycat.score(bank, [[0, 1, 0]])["map_pattern"].item()
    '01'
    """
    q, model = check_q(q, levels=levels), check_choice(model, ("dina", "dino"), "model")
    if isinstance(responses, pd.DataFrame) and unlabelled(q.index, responses.columns):
        q = q.set_axis(responses.columns) if len(q) == responses.shape[1] else q
    cells = between_ends(q.to_numpy().clip(max=1), model, np.zeros(len(q)), np.ones(len(q)))
    items = step_starts(q.index)[0]
    bank = ItemBank(items, check_diagnosis(q, cells, IDEAL, None, hierarchy, levels))
    if responses is None:
        return bank
    codes = check_responses(responses, items, bank.coding).codes
    codes = codes[(codes >= 0).any(axis=1)]
    if not len(codes):
        raise ValueError("the earlier responses hold no answer: leave them out to use nps")
    cells = _fit_weights(bank, codes)
    return ItemBank(items, check_diagnosis(q, cells, WEIGHTED_IDEAL, None, bank.hierarchy, levels))


def _fit_weights(bank: ItemBank, codes: np.ndarray) -> np.ndarray:
    """Classify, and average within the latent groups, in turn, until nothing changes."""
    diagnosis = bank.diagnosis
    starts, cells = diagnosis.starts, diagnosis.tables
    mixed = np.ones(len(cells), bool)
    mixed[starts[:-1]] = mixed[starts[1:] - 1] = False
    places = np.zeros(diagnosis.q.shape[::-1])  # what each attribute adds to the place in a table
    for steps, attributes, _, _ in groups(diagnosis.q):
        places[attributes, steps[:, None]] = 1 << np.arange(attributes.shape[1])[::-1]
    passed = diagnosis.step_answers(codes)
    for _ in range(MAX_ROUNDS):
        ideals, counts = Ideals(bank, cells), np.zeros(3 * len(cells))
        for rows in split(len(codes), block_size(bank)):
            distances = Distances(ideals, pack_for(bank, rows.stop - rows.start))
            distances.add(every_item(codes), np.ascontiguousarray(codes[rows]))
            found = distances.packing.flat(
                distances.take_nearest(distances.closeness(), "first")[1]
            )
            cell = (to_alpha(found, len(places)) @ places).astype(np.int64) + starts[:-1]
            counts += np.bincount((3 * cell + passed[rows] + 1).ravel(), minlength=len(counts))
        _, wrong, right = counts.reshape(-1, 3).T
        means = np.divide(right, wrong + right, out=cells.copy(), where=mixed & (wrong + right > 0))
        if np.array_equal(means, cells):
            break
        cells = means
    return cells
