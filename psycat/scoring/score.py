"""Scoring a table of answers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .._util.threads import thread_map
from .._util.types import Answers
from ..models.bank import ItemBank, check_bank
from ..models.responses import SparseResponses, check_any_responses
from .estimators import MODAL, Estimator, check_estimator, estimate
from .likelihood import Likelihood, every_item
from .packing import block_size, split
from .results import Collector, to_dataset, wants_posterior, without_estimates

if TYPE_CHECKING:
    import xarray as xr


def score(
    bank: ItemBank,
    responses: Answers,
    *,
    estimator: Estimator = "eap",
    posterior: bool | None = None,
    n_jobs: int | None = None,
) -> xr.Dataset:
    r"""Estimate each examinee's attribute pattern and ability.

    The posterior of a latent state :math:`s` is proportional to
    :math:`\pi(s) \prod_j P(X_j = x_j \mid s)`, over the items in use that were answered.

    Parameters
    ----------
    bank : ItemBank
        The items, and the priors.
    responses : DataFrame, array_like, Series or mapping
        Examinees x items, a Series by (examinee, item), or one examinee's answers by item: scores
        from 0, or the bank's ``categories``, and NaN where none was given. Labelled answers may
        leave items out.
    estimator : {"eap", "map", "ml", "wle"} or callable
        The estimator of ability: the posterior mean (expected a posteriori), the posterior mode,
        maximum likelihood, Warm's (1989) weighted likelihood, or your own function of
        :class:`Posteriors`. Where the likelihood has no maximum, as with the highest or lowest
        scores on all items, ``"ml"`` is infinite. The last three have standard errors from the test
        information at the estimate.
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
        An examinee with no answer has no estimate: ``alpha`` is -1, ``map_pattern`` is empty, and
        the probabilities and the ability are NaN.

    See Also
    --------
    psycat.io.score_table : The result as a table.
    plausible_values, person_fit

    References
    ----------
    Bock, R. D., and Mislevy, R. J. (1982). Adaptive EAP estimation of ability in a microcomputer
    environment. *Applied Psychological Measurement*, 6, 431-444.

    Warm, T. A. (1989). Weighted likelihood estimation of ability in item response theory.
    *Psychometrika*, 54, 427-450.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]], guess=0.1, slip=0.1)
    >>> psycat.score(bank, [[1, 0]])["mastery"].values.round(2)
    array([[0.9, 0.1]])
    """
    data = check_any_responses(responses, check_bank(bank).items, bank.coding)
    n, estimator = len(data.examinees), check_estimator(estimator, bank)
    if not n:
        raise ValueError("the responses have no rows")
    keep, result = wants_posterior(bank, n, posterior), Collector(n)

    def score_block(rows: slice) -> None:
        items, scores = data.answered(rows)
        likelihood = Likelihood(bank, len(scores), estimator not in MODAL).add(items, scores)
        found, items = likelihood.estimates(keep), every_item(scores) if items is None else items
        found |= estimate(estimator, bank, likelihood, items, scores, finite=False)
        counts = (scores >= 0).sum(axis=1, dtype=np.min_scalar_type(len(bank)))
        result.put(rows, without_estimates(found, counts))

    size = block_size(bank, data.longest if isinstance(data, SparseResponses) else None)
    for _ in thread_map(score_block, split(n, size), n_jobs):
        pass
    return to_dataset(bank, result.arrays, data.examinees)
