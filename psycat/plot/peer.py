"""Figures of peer grading."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from .._util.checks import check_count, name_some
from .._util.labels import locate
from ..peer.checking import evaluate, pair_with_teacher
from ..peer.course import ByStudent
from ..peer.results import check_result, tables
from .style import COLORS, GREY, GUIDE, get_axes, literal, side_legend

__all__ = ["peer_agreement", "peer_graders", "peer_scores"]

_MOST_NAMED = 40
_MOST_VECTOR_POINTS = 5000


def _size(n: int) -> float:
    return float(np.clip(60 / np.sqrt(n), 1.0, 4.5))


def _select(result: xr.Dataset, **labels: Hashable | None) -> xr.Dataset:
    """Return the part of `result` with these labels; each of its dimensions needs one."""
    for dim, label in labels.items():
        if dim in check_result(result).dims:
            names = result.indexes[dim]
            (position,) = locate([label], names)
            if position < 0:
                raise ValueError(f"{dim} must be one of {name_some(names)}, not {label!r}")
            result = result.isel({dim: position})
        elif label is not None and dim not in result.coords:
            raise ValueError(f"the result names no {dim}")
    return result


def peer_scores(
    result: xr.Dataset,
    *,
    assignment: Hashable | None = None,
    criterion: Hashable | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each submission's score, in order, beside its mean peer grade.

    Once the teacher has graded some, the scores have intervals.

    Parameters
    ----------
    result : xarray.Dataset
        From :func:`psycat.peer.grade`.
    assignment, criterion : optional
        The one to show, if there are several.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    See Also
    --------
    peer_graders, peer_agreement, psycat.peer.grade

    Examples
    --------
    >>> from psycat import peer, plot
    >>> reviews, truth = peer.simulate_class(20, rng=0)
    >>> ax = plot.peer_scores(peer.grade(reviews, {0: 7.5}, rng=0))
    """
    result = _select(result, assignment=assignment, criterion=criterion)
    table = tables(result)["grades"].dropna(subset="score").sort_values("score")
    ax, rank, size = get_axes(ax, (7.5, 4.0)), np.arange(1, len(table) + 1), _size(len(table))
    dense = len(table) > _MOST_VECTOR_POINTS
    label = f"{100 * result.attrs['level']:g}% interval"
    ends = table["lower"], table["upper"]
    if (table["lower"] < table["upper"]).any():
        ax.vlines(rank, *ends, color=COLORS[3], alpha=0.6, lw=1.2, label=label, rasterized=dense)
    series = [("peer_mean", "Mean peer grade", "x", GREY), ("score", "Score", "o", COLORS[0])]
    for name, label, marker, color in series:
        ax.plot(rank, table[name], marker, color=color, ms=size, label=label, rasterized=dense)
    if "teacher" in table:
        ax.plot(
            rank, table["teacher"], "D", color=COLORS[1], mec="k", ms=6, label="Teacher's grade"
        )
    if len(table) <= _MOST_NAMED:
        ax.set_xticks(rank, [literal(name) for name in table.index], rotation=90)
    ax.set(xlabel="Submissions, from the lowest score", ylabel="Marks")
    side_legend(ax)
    return ax


def peer_graders(
    result: xr.Dataset, *, n: int = 5, criterion: Hashable | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each grader's noise against their bias, and name those who stray the most.

    Parameters
    ----------
    result : xarray.Dataset
        From :func:`psycat.peer.grade`, with any model but the mean and the median.
    n : int
        The number of graders to name.
    criterion : optional
        The one to show, if there are several.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    See Also
    --------
    peer_scores, psycat.peer.grade

    Examples
    --------
    >>> from psycat import peer, plot
    >>> reviews, truth = peer.simulate_class(20, rng=0)
    >>> ax = plot.peer_graders(peer.grade(reviews, rng=0), n=3)
    """
    check_count(n, "n", low=0)
    table = tables(_select(result, criterion=criterion))["graders"]
    if "noise" not in table:
        raise ValueError("this result has no reliabilities: they need a model, and unequal grades")
    ax, dense = get_axes(ax), len(table) > _MOST_VECTOR_POINTS
    ax.axvline(0, **GUIDE)
    style: dict[str, Any] = {"color": COLORS[0], "ms": _size(len(table)), "rasterized": dense}
    ax.plot("bias", "noise", "o", data=table, **style)
    for name in np.hypot(table["bias"], table["noise"]).nlargest(n).index:
        place = table.at[name, "bias"], table.at[name, "noise"]
        ax.annotate(literal(name), place, xytext=(4, 3), textcoords="offset points", fontsize=8)
    ax.set(xlabel="Bias, in marks (harsh to lenient)", ylabel="Noise, in marks")
    ax.set_ylim(0, 1.1 * table["noise"].max())
    return ax


def peer_agreement(result: xr.Dataset, teacher: ByStudent, *, ax: Axes | None = None) -> Axes:
    """Draw the scores and the mean peer grades against teacher grades that the model did not see.

    Parameters
    ----------
    result : xarray.Dataset
        From :func:`psycat.peer.grade`.
    teacher : Series, DataArray, mapping, DataFrame or path
        As in :func:`psycat.peer.evaluate`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    See Also
    --------
    peer_scores, psycat.peer.grade

    Examples
    --------
    >>> from psycat import peer, plot
    >>> reviews, truth = peer.simulate_class(20, rng=0)
    >>> ax = plot.peer_agreement(peer.grade(reviews, rng=0), truth["score"])
    """
    table, figures = pair_with_teacher(result, teacher), evaluate(result, teacher)
    ax, truth = get_axes(ax, (6.4, 4.4)), table["teacher"]
    style: dict[str, Any] = {
        "ms": _size(len(table)),
        "rasterized": len(table) > _MOST_VECTOR_POINTS,
    }
    ax.axline((truth.mean(), truth.mean()), slope=1, **GUIDE)
    ax.plot(truth, table["peer_mean"], "x", color=GREY, label="Mean peer grade", **style)
    ax.plot(truth, table["score"], "o", color=COLORS[0], label="Score", **style)
    ax.set_title(f"RMSE {figures['rmse']:.2f}, largest error {figures['max_error']:.2f}")
    ax.set(xlabel="Teacher's grade", ylabel="Marks")
    side_legend(ax)
    return ax
