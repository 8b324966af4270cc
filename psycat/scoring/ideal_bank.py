"""A bank for a classroom that has a Q-matrix and too few students to calibrate."""

from typing import Any

import numpy as np
import pandas as pd

from .._util.alignment import unlabelled
from .._util.checks import check_choice
from ..models.bank import ItemBank
from ..models.item_models import IDEAL, WEIGHTED_IDEAL, between_ends, groups
from ..models.parts import check_diagnosis
from ..models.patterns import Hierarchy, to_alpha
from ..models.qmatrix import check_q
from ..models.responses import check_responses
from .likelihood import every_item
from .nearest import DistanceEvidence, Ideals
from .packing import block_size, pack_for, split
from .pattern_tables import PatternTables

MAX_ROUNDS = 1000


def nonparametric_bank(
    q: Any, responses: Any = None, *, model: str = "dina", hierarchy: Hierarchy = None
) -> ItemBank:
    """Return a bank that needs no item parameters, for the rules ``nps`` and ``gnps``.

    It holds each pattern's *ideal responses*. Examinees are classified as the pattern whose ideal
    responses are nearest to their answers, and no probability is reported.

    Parameters
    ----------
    q : DataFrame or array_like
        The Q-matrix, items x attributes.
    responses : DataFrame or array_like, optional
        Earlier examinees x items. With them, the ideal response of a pattern that holds only some
        of an item's attributes is the mean answer of the examinees classified so, and the default
        rule is ``gnps``. Without them it is ``nps``.
    model : {"dina", "dino"}
        Whether an item needs all its attributes, or any one. With `responses` this is where the
        search starts, and what holds for a combination in which nobody is ever classified.
    hierarchy : list of (prerequisite, dependent), optional
        Pairs of attributes: nobody masters the second without the first.

    Returns
    -------
    ItemBank
        For :func:`select`, :class:`AdaptiveTest`, :func:`score`, and :func:`simulate` with
        `responses`. Results have ``alpha`` and ``map_pattern`` (the first nearest pattern),
        ``distance``, ``margin`` (to the runner-up), ``n_modes`` (the patterns tied for nearest)
        and ``undecided`` (the attributes on which those disagree).

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.nonparametric_bank([[1, 0], [0, 1], [1, 1]])
    >>> psycat.select(bank, {0: 0})
    1
    >>> psycat.score(bank, [[0, 1, 0]])["map_pattern"].item()
    '01'
    """
    q, model = check_q(q), check_choice(model, ("dina", "dino"), "model")
    if isinstance(responses, pd.DataFrame) and unlabelled(q.index, responses.columns):
        q = q.set_axis(responses.columns) if len(q) == responses.shape[1] else q
    cells = between_ends(q.to_numpy(), model, np.zeros(len(q)), np.ones(len(q)))
    bank = ItemBank(q.index, check_diagnosis(q, cells, IDEAL, None, hierarchy))
    if responses is None:
        return bank
    codes = check_responses(responses, bank.items).codes
    if not (codes >= 0).any():
        raise ValueError("the earlier responses hold no answer: leave them out to use nps")
    cells = _fit_weights(bank, codes)
    return ItemBank(q.index, check_diagnosis(q, cells, WEIGHTED_IDEAL, None, bank.hierarchy))


def _fit_weights(bank: ItemBank, codes: np.ndarray) -> np.ndarray:
    """Classify, and average within the groups, in turn. Neither step adds to the total distance."""
    tables, cells = bank.derived(PatternTables), bank.diagnosis.tables
    mixed = np.ones(len(cells), bool)
    mixed[tables.starts[:-1]] = mixed[tables.starts[1:] - 1] = False
    places = np.zeros(tables.q.shape[::-1])  # what each attribute adds to the place in a table
    for items, attributes, _, _ in groups(tables.q):
        places[attributes, items[:, None]] = 1 << np.arange(attributes.shape[1])[::-1]
    for _ in range(MAX_ROUNDS):
        ideals, counts = Ideals(tables, cells), np.zeros(3 * len(cells))
        for rows in split(len(codes), block_size(bank)):
            evidence = DistanceEvidence(ideals, pack_for(bank, rows.stop - rows.start))
            evidence.add(every_item(codes), np.ascontiguousarray(codes[rows]))
            found = evidence.packing.flat(evidence.take_nearest(evidence.closeness(), "first")[1])
            cell = (to_alpha(found, len(places)) @ places).astype(np.int64) + tables.starts[:-1]
            counts += np.bincount((3 * cell + codes[rows] + 1).ravel(), minlength=len(counts))
        _, wrong, right = counts.reshape(-1, 3).T
        means = np.divide(right, wrong + right, out=cells.copy(), where=mixed & (wrong + right > 0))
        if np.array_equal(means, cells):
            break
        cells = means
    return cells
