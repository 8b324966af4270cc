"""Several selection rules side by side."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from .._util.checks import Seed
from ..cat.select import name_designs
from ..models.bank import ItemBank
from ..scoring.score import score
from .examinees import Examinees
from .metrics import evaluate
from .simulate import design_for, run_tests, split_options

DEFAULT_EXAMINEES = 1000


def compare(
    bank: ItemBank,
    methods: Any,
    n: int | None = None,
    *,
    responses: Any = None,
    population: Any = None,
    alpha: Any = None,
    theta: Any = None,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Run several selection rules on the same examinees and the same answers.

    Parameters
    ----------
    bank, responses, population, alpha, theta, rng, n_jobs, progress
        As in :func:`simulate`. Replayed answers without `alpha` or `theta` are judged against
        the estimates from all of each examinee's answers.
    methods : list or mapping
        Names, :func:`rule` objects or your own functions. A mapping's keys name the rows.
    n : int, optional
        The number of examinees to generate; 1,000 by default.
    **settings
        The test, as in :func:`select`: `length`, `stop`, `exposure` and so on.

    Returns
    -------
    pandas.DataFrame
        One row a rule: the metrics of :func:`evaluate`, then their Monte Carlo standard errors
        (``pmr_se``, ...). ``pmr_gain`` is the PMR less the first rule's, and its standard error
        is that of the paired difference.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=40, rng=0)
    >>> table = psycat.compare(bank, ["random", "gini"], n=500, length=8, rng=0)
    >>> table["pmr"].idxmax()
    'gini'
    """
    if n is None and responses is None and alpha is None and theta is None:
        n = DEFAULT_EXAMINEES
    examinees = Examinees(bank, n, responses, population, alpha, theta, rng)
    settings = split_options(settings)
    designs = name_designs(
        methods if isinstance(methods, list | tuple | Mapping) else [methods],
        lambda method: design_for(examinees, method, settings, n_jobs),
    )
    unknown = responses is not None and alpha is None and theta is None
    truth = score(bank, responses, posterior=False, n_jobs=n_jobs) if unknown else None

    rows, first_hits = {}, None
    for name, design in designs.items():
        run = run_tests(design, examinees, False, False, n_jobs, progress)
        row = rows[name] = evaluate(run, truth, se=True)
        if "pmr" in row:
            true_alpha = run["true_alpha"] if truth is None else truth["alpha"]
            hits = (run["alpha"].to_numpy() == true_alpha.to_numpy()).all(axis=1).astype(float)
            first_hits = hits if first_hits is None else first_hits
            gains = pd.Series(hits - first_hits)
            row["pmr_gain"], row["pmr_gain_se"] = gains.mean(), gains.sem()
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="method"))
    return table[sorted(table.columns, key=lambda column: column.endswith("_se"))]
