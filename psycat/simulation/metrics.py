"""How well a set of tests measured, and how evenly they used the bank."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._util.checks import check_choice, check_number
from . import breakdowns

if TYPE_CHECKING:
    import xarray as xr

# Every built-in metric, in the order of tables.
METRICS = {
    "pmr": "share of patterns right",
    "expected_pmr": "mean probability of the pattern chosen, under the generating model",
    "amr": "share of attributes right",
    "bias": "mean of estimated minus true ability",
    "rmse": "root mean square error of ability",
    "coverage": "share of true abilities within 1.96 standard errors of the estimate",
    "pcc": "share of examinees put on the right side of the cut score",
    "chi2": "skew of the exposure rates",
    "overlap": "share of items that two tests have in common",
    "max_exposure": "highest exposure rate",
    "unused": "share of items never given",
    "overexposed": "number of items above the upper exposure rate",
    "underexposed": "number of items below the lower exposure rate",
    "mean_length": "mean number of items",
    "sd_length": "standard deviation of the number of items",
    "unscored": "share of examinees without an answer, whom the other metrics leave out",
}
EXPOSURE_LIMITS = (0.02, 0.2)
Z_95 = 1.959963984540054
_JUDGED = (
    *("alpha", "true_alpha", "chosen_probability", "group"),
    *("theta", "theta_se", "true_theta", "passed"),
)

Arrays = dict[str, np.ndarray]
# A metric's name and value, and each examinee's influence on it, whose spread gives the SE.
Metric = tuple[str, float, np.ndarray | None]
Breakdown = Literal["attribute", "pattern", "ability", "group", "test_length", "n_required"]


def exposure_rates(run: xr.Dataset) -> pd.Series:
    """Return the share of a simulation's examinees who were given each item.

    Parameters
    ----------
    run : xarray.Dataset
        From :func:`simulate`. Examinees who answered nothing do not count.

    Returns
    -------
    pandas.Series
        By item.

    See Also
    --------
    evaluate : Summaries of these rates.
    psycat.plot.exposure : Draws them.

    Examples
    --------
    >>> import psycat
    >>> run = psycat.simulate(psycat.random_bank(3, 40, rng=0), 100, length=8, rng=0)
    >>> print(psycat.exposure_rates(run).sum().round(6))
    8.0
    """
    given = _administered(run)
    rates = _uses(given, run.sizes["item"]) / max(np.count_nonzero(given[:, 0] >= 0), 1)
    return pd.Series(rates, run.indexes["item"], name="rate")


@overload
def evaluate(
    run: xr.Dataset,
    truth: xr.Dataset | None = ...,
    *,
    se: bool = ...,
    by: None = ...,
    exposure_limits: tuple[float, float] | None = ...,
) -> pd.Series: ...
@overload
def evaluate(
    run: xr.Dataset,
    truth: xr.Dataset | None = ...,
    *,
    se: bool = ...,
    by: Breakdown | str,
    points: ArrayLike | None = ...,
) -> pd.DataFrame: ...
def evaluate(
    run: xr.Dataset,
    truth: xr.Dataset | None = None,
    *,
    se: bool = False,
    by: Breakdown | str | None = None,
    points: ArrayLike | None = None,
    exposure_limits: tuple[float, float] | None = None,
) -> pd.Series | pd.DataFrame:
    r"""Summarise a simulation, as a whole or by attribute, pattern, ability, group or length.

    Parameters
    ----------
    run : xarray.Dataset
        From :func:`simulate`.
    truth : xarray.Dataset, optional
        Estimates from :func:`score` to take as the truth: for replayed answers, those of the
        whole test. By default the run's own true values.
    se : bool
        Whether to add each metric's Monte Carlo standard error, as ``pmr_se`` and so on. It
        treats examinees as independent, which overstates it for exposure under a cap.
    by : {"attribute", "pattern", "ability", "group", "test_length", "n_required"}, optional
        Return a table with a row for each attribute, true pattern, true ability, group, length of
        test, or number of attributes that an item requires.
    points : array_like, optional
        The rows of ``by="ability"``; an examinee counts at the nearest. By default the true
        abilities themselves if they are up to 101 repeated values, and otherwise half standard
        deviations of the bank's prior from -3 to 3.
    exposure_limits : (float, float), optional
        The rates below and above which an item is under- and overexposed; 0.02 and 0.2.

    Returns
    -------
    pandas.Series or pandas.DataFrame
        Where the truth is known: ``pmr`` and ``amr``, the shares of patterns and of single
        attributes that are right; ``expected_pmr``; ``bias`` (estimate minus truth), ``rmse`` and
        ``coverage`` of the ability; ``pcc``, the share classified rightly at a cut score.
        Always: ``chi2``, ``overlap``, ``max_exposure``, the share of
        items ``unused``, the numbers ``overexposed`` and ``underexposed``, ``mean_length``,
        ``sd_length``, and the share of examinees ``unscored``.

        A table has the ``share`` of the examinees in each row, and their metrics. By attribute it
        has ``amr``, ``sensitivity`` and ``specificity``. By ``n_required`` it has the ``share`` of
        the items given, and the ``bank_share``.

    See Also
    --------
    compare : These metrics for several rules.
    exposure_rates : Each item's rate.

    Notes
    -----
    With :math:`n_j` uses of item :math:`j` by :math:`N` examinees, :math:`J` items and a mean
    length :math:`L`,

    .. math::

        \chi^2 = \sum_j \frac{(n_j/N - L/J)^2}{L/J}, \qquad
        \text{overlap} = \frac{\sum_j n_j (n_j - 1)}{L N (N - 1)}.

    Only the items in use count, and only the examinees who answered something. ``coverage`` is
    the share of true abilities within 1.96 standard errors of the estimate. ``expected_pmr`` is the
    mean probability of the pattern chosen, given the answers, under the bank and the population
    that generated them. It has the expectation of ``pmr``, and less Monte Carlo error.

    Examples
    --------
    >>> import psycat
    >>> run = psycat.simulate(psycat.random_bank(3, 40, rng=0), 500, length=8, rng=0)
    >>> print(psycat.evaluate(run)["pmr"] > 0.8)
    True
    >>> psycat.evaluate(run, by="attribute").columns.tolist()
    ['amr', 'sensitivity', 'specificity']
    """
    given = _administered(run)
    by = None if by is None else check_choice(by, breakdowns.BREAKDOWNS, "by")
    if points is not None and by != "ability":
        raise ValueError('points are the rows of by="ability", and have no effect without it')
    if by is not None and exposure_limits is not None:
        raise ValueError(f"exposure_limits have no effect with by={by!r}")
    outcomes = examinee_outcomes(judged_arrays(run, truth), run.attrs.get("cut"))
    if (outcomes["mean_length"] != run.variables["n_answered"].values).any():
        raise ValueError(
            "the run lacks some of its steps, and its estimates rest on them all: to judge a "
            "shorter test, simulate with that length"
        )
    in_use = run.variables["in_use"].values if "in_use" in run else np.ones(run.sizes["item"], bool)
    if by is not None:
        given, outcomes = _of_those_who_came(given, outcomes)
        table = breakdowns.break_down(by, run, outcomes, given, in_use, points)
        return table if se else table[[name for name in table if not name.endswith("_se")]]
    figures = summarise(given, outcomes, in_use, check_exposure_limits(exposure_limits), se)
    return pd.Series(figures, name=run.attrs.get("method"))


def summarise(
    given: np.ndarray, outcomes: Arrays, in_use: np.ndarray, limits: tuple[float, float], se: bool
) -> dict[str, float]:
    """Return the figures of :func:`evaluate`, from the items `given` and the `outcomes`."""
    unscored = 1 - float(np.mean(outcomes["mean_length"] > 0))
    given, outcomes = _of_those_who_came(given, outcomes)
    metrics = [*_accuracy(outcomes), *_use(given, outcomes["mean_length"], in_use, limits, se)]
    figures = {}
    for name, value, influence in metrics:
        figures[name] = float(value)
        if se and influence is not None:
            n = len(influence)
            figures[f"{name}_se"] = float(influence.std(ddof=1) / np.sqrt(n)) if n > 1 else np.nan
    return figures | {"unscored": unscored}


def _of_those_who_came(given: np.ndarray, outcomes: Arrays) -> tuple[np.ndarray, Arrays]:
    if (came := outcomes["mean_length"] > 0).all():
        return given, outcomes
    return given[came], {name: values[came] for name, values in outcomes.items()}


def check_exposure_limits(limits: Any) -> tuple[float, float]:
    """Return the rates below and above which an item is under- and overexposed."""
    if limits is None:
        return EXPOSURE_LIMITS
    if np.shape(limits) != (2,):
        raise ValueError(f"exposure_limits must be two rates, such as (0.02, 0.2), not {limits!r}")
    low = check_number(limits[0], "exposure_limits", 0, 1)
    return low, check_number(limits[1], "exposure_limits", low, 1)


def judged_arrays(run: xr.Dataset, truth: xr.Dataset | None) -> Arrays:
    """Return the variables of `run` that the metrics read, with any `truth` in place of its own."""
    arrays = {name: run.variables[name].values for name in _JUDGED if name in run}
    if truth is not None:
        arrays = {k: v for k, v in arrays.items() if not k.startswith(("true_", "chosen_"))}
        for name in ("alpha", "theta"):
            if (values := _true_values(run, truth, name)) is not None:
                arrays[f"true_{name}"] = values
    if "examinee" not in run.dims:  # one that was selected
        arrays = {name: values[None] for name, values in arrays.items()}
    return arrays | {"administered": _administered(run)}


def examinee_outcomes(arrays: Arrays, cut: float | None) -> Arrays:
    """Return each examinee's values, under the name of the metric that is their mean.

    `arrays` are a run's variables, and `cut` is its pass mark. The values are NaN where the
    estimate or the truth is lacking. The patterns, true abilities and groups come too.
    """
    found = {"mean_length": np.count_nonzero(arrays["administered"] >= 0, axis=1)}
    if "group" in arrays:
        found["group"] = arrays["group"]
    if "alpha" in arrays and "true_alpha" in arrays:
        n, *attributes = arrays["alpha"].shape  # none, if one attribute was selected
        shape = n, math.prod(attributes)
        alpha, true_alpha = arrays["alpha"].reshape(shape), arrays["true_alpha"].reshape(shape)
        known = np.where((alpha[:, 0] >= 0) & (true_alpha[:, 0] >= 0), 1, np.nan)
        amr = (alpha == true_alpha).mean(axis=1) * known
        found |= {"alpha": alpha, "true_alpha": true_alpha, "pmr": np.floor(amr), "amr": amr}
        if "chosen_probability" in arrays:
            found["expected_pmr"] = arrays["chosen_probability"] * known
    if "theta" in arrays and "true_theta" in arrays:
        errors = arrays["theta"] - (true_theta := arrays["true_theta"])
        covered = np.heaviside(Z_95 * arrays["theta_se"] - np.abs(errors), 1)
        found |= {"true_theta": true_theta, "bias": errors, "coverage": covered}
        if "passed" in arrays and cut is not None:
            agrees = arrays["passed"] == (true_theta >= cut)
            found["pcc"] = np.where(np.isnan(errors), np.nan, agrees)
    return found


def use_of_bank(
    rates: np.ndarray, length: float, limits: tuple[float, float] = EXPOSURE_LIMITS
) -> dict[str, float]:
    """Return the metrics of the exposure `rates` of the items in use, at a mean `length`.

    The ``overlap`` is that of endlessly many examinees.
    """
    squares = np.sum(rates**2) / length if length else np.nan  # BLAS would differ by processor
    return {
        "chi2": len(rates) * squares - length,
        "overlap": squares,
        "max_exposure": rates.max(),
        "unused": np.mean(rates == 0),
        "overexposed": np.sum(rates > limits[1]),
        "underexposed": np.sum(rates < limits[0]),
        "mean_length": length,
    }


def _administered(run: Any) -> np.ndarray:
    if "administered" not in getattr(run, "data_vars", ()):
        raise ValueError("run must be a result of psycat.simulate")
    given = np.atleast_2d(run.variables["administered"].transpose(..., "step").values)
    if given.max(initial=-1) >= run.sizes.get("item", 0):
        raise ValueError("the run lacks some of its items: select among examinees only")
    return given


def _uses(given: np.ndarray, n_items: int) -> np.ndarray:
    parts = np.array_split(given, 1 + given.size // (1 << 20))  # bincount widens what it is given
    return np.asarray(sum(np.bincount(p.ravel() + 1, minlength=n_items + 1) for p in parts))[1:]


def _true_values(run: xr.Dataset, truth: xr.Dataset, name: str) -> np.ndarray | None:
    if not {"alpha", "theta"} & set(getattr(truth, "data_vars", ())) & set(run.data_vars):
        raise ValueError("truth must be a result of psycat.score, with alpha or theta like the run")
    if name not in truth or name not in run:
        return None
    values = truth[name]
    for dim in values.dims:
        if not values.indexes[dim].equals(run.indexes[dim]):
            if not run.indexes[dim].isin(values.indexes[dim]).all():
                raise ValueError(f"truth lacks some {dim} of the run")
            values = values.sel({dim: run.indexes[dim]})
    return values.transpose(*run[name].dims).to_numpy()


def _accuracy(outcomes: dict[str, np.ndarray]) -> Iterator[Metric]:
    for name in ("pmr", "expected_pmr", "amr", "bias", "coverage", "pcc"):
        if name in outcomes:
            values = outcomes[name][~np.isnan(outcomes[name])]
            yield name, values.mean() if len(values) else np.nan, values
            if name == "bias":
                rmse = np.sqrt(np.mean(values**2)) if len(values) else np.nan
                yield "rmse", rmse, values**2 / (2 * rmse or 1)


def _use(
    given: np.ndarray,
    lengths: np.ndarray,
    in_use: np.ndarray,
    limits: tuple[float, float],
    se: bool,
) -> Iterator[Metric]:
    n = len(given)
    rates, length = _uses(given, len(in_use)) / max(n, 1), lengths.mean() if n else 0.0
    figures, spread = use_of_bank(rates[in_use], length, limits), lengths.std() if n else np.nan
    squares, influences = figures["overlap"], {"mean_length": lengths}
    figures["overlap"] = (n * squares - 1) / (n - 1) if n > 1 else np.nan
    if se and n:
        # The delta method for sum(rates^2) / length, which both chi2 and overlap follow.
        own = sum(np.append(rates, 0)[column] for column in given.T)
        shared = (2 * own - squares * lengths) / length
        influences |= {
            "chi2": in_use.sum() * shared - lengths,
            "overlap": shared,
            "max_exposure": (given == rates.argmax()).any(axis=1),
            "sd_length": (lengths - length) ** 2 / (2 * spread or 1),
        }
    for name, value in (figures | {"sd_length": spread}).items():
        yield name, value, influences.get(name)
