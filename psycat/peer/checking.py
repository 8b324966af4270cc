"""The teacher's part: which submissions to check, and how far the scores are from the teacher's."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtr

from .._util.checks import check_count, name_some
from .course import ByStudent, as_series
from .gibbs import LOG_DEPARTURE_MEAN, LOG_SLOPE_SD
from .reading import id_keys
from .results import submission_table


def suggest(result: xr.Dataset, n: int = 5) -> pd.DataFrame:
    """Choose the submissions whose teacher grades would most reduce the whole class's error.

    While the class's shift is unknown, those are submissions that the peers agree on, away from
    the ends of the scale. Later they are the most doubtful ones. Work without any grade is first.

    Parameters
    ----------
    result : xarray.Dataset
        From :func:`grade`.
    n : int
        The number to choose; fewer are returned if fewer are left.

    Returns
    -------
    pandas.DataFrame
        Their score, interval and number of reviews, the most useful first.
    """
    check_count(n, "n", low=0)
    table = submission_table(result)
    several = table.index.nlevels > 1
    group = (
        pd.factorize(table.index.get_level_values(1))[0] if several else np.zeros(len(table), int)
    )
    width = (table["high"] - table["low"]).where(lambda width: width > 0, 1.0)
    spread = (table["peer_mean"].groupby(group).transform("std") / width).fillna(0.0)
    sd = (table["sd"] / width).fillna(spread).clip(lower=1e-6)

    # The errors are taken as own[i] + exposure[i] * shift, in fractions of the scale.
    # Near an end of the scale, sd is small only because the end hides the shift too.
    usual = sd.groupby(group).transform("quantile", 0.75)
    above, below = table["score"] - table["low"], table["high"] - table["score"]
    exposure = ndtr(above / width / usual / 2) + ndtr(below / width / usual / 2) - 1
    if "shift_sd" in table:
        shared = (table["shift_sd"] / width).fillna(0.0) ** 2
        own = np.maximum(sd**2 - shared * exposure**2, sd**2 / 4)
    else:
        shared = spread**2
        distance = (table["score"] - table["score"].groupby(group).transform("mean")) / width
        own = sd**2 + shared * np.exp(2 * LOG_DEPARTURE_MEAN) + (LOG_SLOPE_SD * distance) ** 2
    own, exposed = own.to_numpy(), exposure.fillna(0.0).to_numpy() ** 2
    shift_variance = shared.groupby(group).first().to_numpy(copy=True)

    chosen = list(np.flatnonzero(table["score"].isna())[:n])
    left = (table["teacher"].isna() & table["score"].notna()).to_numpy(copy=True)
    while len(chosen) < n and left.any():
        shift = shift_variance[group]
        others = np.bincount(group, exposed * left)[group] - exposed
        variance = own + shift * exposed
        gain = variance + shift**2 * exposed * others / variance
        best = int(np.where(left, gain, -np.inf).argmax())
        shift_variance[group[best]] *= own[best] / variance[best]
        left[best] = False
        chosen.append(best)
    return table.iloc[chosen][["score", "lower", "upper", "n_reviews"]]


def pair_with_teacher(result: xr.Dataset, teacher: ByStudent) -> pd.DataFrame:
    """Return the scored submissions that `teacher` grades and the model did not see graded."""
    table, marks = submission_table(result), as_series(teacher, "gradee")
    if marks.index.nlevels > table.index.nlevels:
        if "assignment" in result.coords:
            here = id_keys(pd.Index([result["assignment"].item()]))[0]
            marks = marks[id_keys(marks.index.get_level_values(1)) == here]
        marks = marks.droplevel(1)
    if marks.index.nlevels < table.index.nlevels or marks.index.has_duplicates:
        raise ValueError(
            "either both the result and the teacher's grades name assignments, or neither"
        )

    def keys(index: pd.Index) -> pd.MultiIndex:
        levels = [id_keys(index.get_level_values(level)) for level in range(index.nlevels)]
        return pd.MultiIndex.from_arrays(levels)

    truth = marks.set_axis(keys(marks.index)).reindex(keys(table.index)).to_numpy()
    paired = table.assign(teacher=truth)[table["teacher"].isna()].dropna(
        subset=["score", "teacher"]
    )
    if paired.empty:
        raise ValueError(
            f"nothing to compare: the teacher graded {name_some(marks.index, 3) or 'nobody'}, and "
            "the result estimates none of them (grades that the model was given do not count)"
        )
    return paired


def evaluate(result: xr.Dataset, teacher: ByStudent) -> pd.Series:
    """Measure the scores against a teacher's grades, other than those that the model was given.

    Parameters
    ----------
    result : xarray.Dataset
        From :func:`grade`.
    teacher : Series, DataArray, mapping, DataFrame or path
        The teacher's grades, as :func:`grade` takes them, or a simulated class's true scores.

    Returns
    -------
    pandas.Series
        ``rmse``, ``max_error``, ``mean_error`` (above 0 if the scores are too high), the share of
        the teacher's grades that the intervals hold (``coverage``), and their number ``n``.
    """
    paired = pair_with_teacher(result, teacher)
    error = paired["score"] - paired["teacher"]
    figures = {
        "rmse": np.sqrt((error**2).mean()),
        "max_error": error.abs().max(),
        "mean_error": error.mean(),
        "coverage": paired["teacher"].between(paired["lower"], paired["upper"]).mean(),
        "n": len(paired),
    }
    return pd.Series(figures, name=result.attrs.get("model"))
