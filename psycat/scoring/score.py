"""Scoring a table of answers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._util.threads import thread_map
from ..models.bank import ItemBank, check_bank
from ..models.responses import check_responses
from .likelihood import Evidence
from .packing import block_size, split
from .results import Collector, to_dataset, wants_posterior

if TYPE_CHECKING:
    import xarray as xr


def score(
    bank: ItemBank, responses: Any, *, posterior: bool | None = None, n_jobs: int | None = None
) -> xr.Dataset:
    """Estimate each examinee's attribute pattern and ability.

    Parameters
    ----------
    bank : ItemBank
        The items, and the priors.
    responses : DataFrame, array_like, Series or mapping
        Examinees x items, or one examinee's answers by item: 1 right, 0 wrong, NaN not given.
        Labelled answers may leave items out.
    posterior : bool, optional
        Whether to keep the posterior of every pattern. By default it is kept up to 128 MB.
    n_jobs : int, optional
        The number of threads; all cores by default.

    Returns
    -------
    xarray.Dataset
        By ``examinee``: ``n_answered``. With a diagnostic model: ``alpha`` and ``mastery`` by
        ``attribute``, ``map_pattern``, ``map_probability``, ``n_modes`` (above 1 where patterns
        tie) and ``posterior`` by ``pattern``. With IRT parameters: ``theta`` and ``theta_se``.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]], guess=0.1, slip=0.1)
    >>> psycat.score(bank, [[1, 0]])["mastery"].values.round(2)
    array([[0.9, 0.1]])
    """
    codes, examinees, _ = check_responses(responses, check_bank(bank).items)
    if not len(codes):
        raise ValueError("the responses have no rows")
    keep = wants_posterior(bank, len(codes), posterior)
    result = Collector(len(codes))

    def score_block(rows: slice) -> None:
        found = Evidence(bank, rows.stop - rows.start).add(None, codes[rows]).estimates(keep)
        counts = (codes[rows] >= 0).sum(axis=1, dtype=np.min_scalar_type(len(bank)))
        result.put(rows, found | {"n_answered": counts})

    for _ in thread_map(score_block, split(len(codes), block_size(bank)), n_jobs):
        pass
    return to_dataset(bank, result.arrays, examinees)
