"""Several selection rules side by side."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from .._util.checks import Seed
from .._util.types import Answers, ByLabel, Label, Matrix
from ..cat.engine import split_options
from ..cat.rules import Method
from ..cat.select import name_designs
from ..models.bank import ItemBank
from ..scoring.score import score
from .attempt import Respond
from .examinees import Examinees, check_true_bank
from .further_metrics import Measures, check_metrics, measure
from .metrics import check_exposure_limits, examinee_outcomes, judged_arrays, summarise
from .running import run_tests
from .simulate import design_for
from .true_values import Source, given_labels

DEFAULT_EXAMINEES = 1000


def compare(
    bank: ItemBank,
    methods: Method | Sequence[Method] | Mapping[Label, Method],
    n: int | None = None,
    *,
    responses: Answers | None = None,
    population: Source = None,
    alpha: Matrix | str | None = None,
    theta: ByLabel | None = None,
    true_bank: ItemBank | None = None,
    respond: Respond | None = None,
    metrics: Measures | None = None,
    exposure_limits: tuple[float, float] | None = None,
    rng: Seed = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Run several selection rules on the same examinees and the same answers.

    Parameters
    ----------
    bank, responses, population, alpha, theta, true_bank, respond, rng, n_jobs, progress
        As in :func:`simulate`. Replayed answers without `alpha` or `theta` are judged against
        the estimates from all of each examinee's answers.
    methods : list or mapping
        Names, :func:`rule` objects or your own functions. A mapping's keys name the rows.
    n : int, optional
        The number of examinees to generate; 1,000 by default.
    metrics : list or mapping, optional
        Further metrics: breakdowns of :func:`evaluate`, such as ``"by_attribute"``, and your
        functions of ``(run, bank)``. One returns a number, a value for each examinee to average, a
        Series, or a mapping of these by name. If it has a parameter `true_bank`, it gets that too.
    exposure_limits : (float, float), optional
        As in :func:`evaluate`.
    **settings
        The test, as in :func:`select`: `length`, `stop`, `exposure` and so on.

    Returns
    -------
    pandas.DataFrame
        One row a rule: the metrics of :func:`evaluate`, then their Monte Carlo standard errors
        (``pmr_se``, ...). ``pmr_gain`` is the PMR less the first rule's, and its standard error
        is that of the paired difference. So too ``rmse_gain``, which is negative for a better rule.

    See Also
    --------
    Study : Replications, and any setting as a factor.
    paper_table, psycat.plot.comparison : They print and draw the result.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=40, rng=0)
    >>> table = psycat.compare(bank, ["random", "gini"], n=500, length=8, rng=0)
    >>> table["pmr"].idxmax()
    'gini'
    """
    if n is None and responses is None and given_labels(alpha, theta) is None:
        n = DEFAULT_EXAMINEES
    further, limits = check_metrics(metrics), check_exposure_limits(exposure_limits)
    true_bank = check_true_bank(bank, true_bank, responses)
    examinees = Examinees(true_bank, n, responses, population, alpha, theta, rng, respond)
    settings = split_options(settings)
    designs = name_designs(
        methods if isinstance(methods, list | tuple | Mapping) else [methods],
        lambda method: design_for(
            bank, examinees, method, settings, n_jobs
        ).without_idle_settings(),
    )
    unknown = responses is not None and alpha is None and theta is None
    truth = score(bank, responses, posterior=False, n_jobs=n_jobs) if unknown else None

    rows, first = {}, None
    for name, design in designs.items():
        results = run_tests(design, examinees, False, None if further else False, n_jobs, progress)
        run = results.labelled() if unknown or further else None
        arrays = results.arrays if run is None else judged_arrays(run, truth)
        outcomes = examinee_outcomes(arrays, results.cut)
        row = summarise(arrays["administered"], outcomes, bank.in_use, limits, se=True)
        # Each examinee's part in a metric; their spread gives the error of a difference.
        parts = {"pmr": outcomes["pmr"]} if "pmr" in row else {}
        if "rmse" in row:
            parts["rmse"] = outcomes["bias"] ** 2 / (2 * row["rmse"] or 1)
        first = first or (dict(row), parts)
        for metric, values in parts.items():
            row[f"{metric}_gain"] = row[metric] - first[0][metric]
            row[f"{metric}_gain_se"] = pd.Series(values - first[1][metric]).sem()
        if run is not None:
            row |= measure(further, run, bank, truth, true_bank=examinees.bank)
        rows[name] = row
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="method"))
    # A row that one rule's breakdown lacks has a share of 0.
    shares = [name for name in table if name.startswith("share_by_")]
    table = table.fillna(dict.fromkeys(shares, 0)) if shares else table
    return table[sorted(table.columns, key=lambda column: column.endswith("_se"))]
