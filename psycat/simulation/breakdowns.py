"""A simulation's metrics by attribute, pattern, ability, group, length and kind of item."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    import xarray as xr

# What each breakdown needs of the run, and how a refusal words it.
BREAKDOWNS = {
    "attribute": ("true_alpha", "true patterns"),
    "pattern": ("true_alpha", "true patterns"),
    "ability": ("true_theta", "true abilities"),
    "group": ("group", "a population of Groups"),
    "test_length": ("mean_length", ""),
    "n_required": ("n_required", "a bank with a Q-matrix"),
}
MOST_POINTS = 101
_MEANS = ("pmr", "expected_pmr", "amr", "bias", "rmse", "coverage", "pcc", "mean_length")
Outcomes = Mapping[str, np.ndarray]


class NotApplicable(ValueError):
    """The run lacks what a breakdown needs."""


def break_down(
    by: str, run: xr.Dataset, outcomes: Outcomes, given: np.ndarray, in_use: np.ndarray, points: Any
) -> pd.DataFrame:
    """Return the table of :func:`psycat.evaluate`, with standard errors.

    `outcomes` and `given` have a row for each examinee who answered something.
    """
    needed, words = BREAKDOWNS[by]
    if needed not in outcomes and needed not in run.coords:
        raise NotApplicable(f"metrics by {by} need {words}, which this run lacks")
    if by == "attribute":
        table = _by_attribute(outcomes, run.indexes["attribute"])
    elif by == "n_required":
        table = _by_n_required(run["n_required"].to_numpy(), given, in_use)
    elif by == "pattern":
        digits = np.ascontiguousarray(outcomes["true_alpha"] + ord("0"), np.uint32)
        patterns = digits.view(f"U{digits.shape[1]}").ravel()
        table = _by_group(outcomes, patterns, outcomes["true_alpha"][:, 0] >= 0)
    elif by == "group":
        table = _by_group(outcomes, outcomes["group"], slice(None))
    elif by == "ability":
        theta = outcomes["true_theta"]
        points = _ability_points(theta, points, run.attrs)
        nearest = points[np.searchsorted((points[1:] + points[:-1]) / 2, theta)]
        table = _by_group(outcomes, nearest, ~np.isnan(theta))
    else:
        table = _by_group(outcomes, outcomes["mean_length"], slice(None))
        table = table.drop(columns=["mean_length", "mean_length_se"])
    return table.rename_axis(by)


def _with_errors(means: pd.DataFrame, errors: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([means, errors.add_suffix("_se")], axis=1)


def _by_group(outcomes: Outcomes, groups: np.ndarray, known: np.ndarray | slice) -> pd.DataFrame:
    values = {**outcomes, "rmse": outcomes["bias"] ** 2} if "bias" in outcomes else outcomes
    frame = pd.DataFrame({name: values[name][known] for name in _MEANS if name in values})
    grouped = frame.groupby(groups[known])
    means, errors, share = grouped.mean(), grouped.sem(), grouped.size() / len(frame)
    if "rmse" in means:
        means["rmse"] **= 0.5
        errors["rmse"] /= 2 * means["rmse"].replace(0, 1)
    means.insert(0, "share", share)
    errors.insert(0, "share", (share * (1 - share) / len(frame)) ** 0.5)
    return _with_errors(means, errors)


def _ability_points(theta: np.ndarray, points: Any, attrs: Mapping[str, Any]) -> np.ndarray:
    if points is not None:
        points = np.unique(np.asarray(points, float))
        if not len(points) or not np.isfinite(points).all():
            raise ValueError("points must be one or more finite abilities")
        return np.asarray(points)
    values, counts = np.unique(theta[~np.isnan(theta)], return_counts=True)
    if 0 < len(values) <= MOST_POINTS and counts.min() > 1:
        return np.asarray(values)
    return np.asarray(attrs.get("theta_mean", 0) + attrs.get("theta_sd", 1) * np.arange(-6, 7) / 2)


def _by_attribute(outcomes: Outcomes, attributes: pd.Index) -> pd.DataFrame:
    known = ~np.isnan(outcomes["amr"])
    alpha, true = (pd.DataFrame(outcomes[name][known]) for name in ("alpha", "true_alpha"))
    # With more than two levels, any level above the lowest counts as mastery here.
    hits = {
        "amr": (alpha == true).astype(float),
        "sensitivity": (alpha > 0).astype(float).where(true > 0),
        "specificity": (alpha == 0).astype(float).where(true == 0),
    }
    means = pd.DataFrame({name: values.mean() for name, values in hits.items()})
    errors = pd.DataFrame({name: values.sem() for name, values in hits.items()})
    return _with_errors(means, errors).set_axis(attributes)


def _by_n_required(required: np.ndarray, given: np.ndarray, in_use: np.ndarray) -> pd.DataFrame:
    kinds, of_given = np.unique(required[in_use]), np.append(required, -1)[given]
    counts = np.array([(of_given == kind).sum(axis=1) for kind in kinds])
    lengths, n = counts.sum(axis=0), len(given)
    share = counts.sum(axis=1) / (lengths.sum() or np.nan)
    influence = (counts - share[:, None] * lengths) * n / (lengths.sum() or np.nan)  # of a ratio
    columns = {
        "share": share,
        "bank_share": (required[in_use] == kinds[:, None]).mean(axis=1),
        "share_se": influence.std(axis=1, ddof=1) / np.sqrt(n) if n > 1 else np.nan,
    }
    return pd.DataFrame(columns, kinds)
