"""Figures of one examinee."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._util.checks import name_some
from .._util.labels import locate
from ..cat.live import AdaptiveTest
from ..cat.report import Report
from ..scoring.score import score
from .style import COLORS, GUIDE, get_axes, literal, series_style, side_legend

if TYPE_CHECKING:
    import xarray as xr

__all__ = ["ability_trace", "mastery_profile", "mastery_trace"]


def mastery_profile(
    result: xr.Dataset | Report | AdaptiveTest, examinee: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Draw an examinee's probability of mastering each attribute.

    The bars of the attributes in the most probable pattern are solid, and the others hatched.

    Parameters
    ----------
    result : xarray.Dataset, AdaptiveTest or Report
        From :func:`psycat.score` or :func:`psycat.simulate`; or a live test, or its report.
    examinee : label, optional
        Not needed if there is only one.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    one = _one(result, examinee, "mastery")
    mastery, mastered = one["mastery"].to_numpy(), one["alpha"].to_numpy() == 1
    rows = np.arange(len(mastery))
    ax = get_axes(ax, (6.4, 1.4 + 0.35 * len(rows)))
    looks: dict[str, tuple[np.ndarray, dict[str, Any]]] = {
        "mastered": (mastered, {"color": COLORS[0]}),
        "not mastered": (~mastered, {"color": COLORS[1], "hatch": "///", "edgecolor": "white"}),
    }
    for label, (chosen, look) in looks.items():
        if chosen.any():
            ax.barh(rows[chosen], mastery[chosen], 0.65, label=label, **look)
    tracks = ax.barh(rows, 1, 0.65, color="#EEEEEE", zorder=0.9)
    ax.bar_label(tracks, [_percent(value) for value in mastery], padding=4)
    ax.axvline(0.5, **GUIDE)
    ax.set_yticks(rows, [literal(name) for name in one.indexes["attribute"]])
    ax.set(xlim=(0, 1.15), xticks=np.linspace(0, 1, 5), ylim=(len(rows) - 0.5, -0.5))
    ax.set_xlabel("Probability of mastery")
    ax.grid(False)
    side_legend(ax)
    return ax


def mastery_trace(
    run: xr.Dataset | AdaptiveTest, examinee: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Draw an examinee's probability of mastering each attribute after each answer.

    Parameters
    ----------
    run : xarray.Dataset or AdaptiveTest
        From :func:`psycat.simulate` with ``steps=True``; or a live test.
    examinee : label, optional
        Not needed if there is only one.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
        Under the step numbers, + and − mark right and wrong answers.
    """
    one = _taken(_one(run, examinee, "step_mastery"))
    ax = get_axes(ax)
    for position, name in enumerate(one.indexes["attribute"]):
        label = literal(name)
        if "true_alpha" in one:
            label += f" (truly {one['true_alpha'].to_numpy()[position]})"
        values = one["step_mastery"].isel(attribute=position)
        ax.plot(one["step"], values, label=label, **series_style(position))
    ax.axhline(0.5, **GUIDE)
    ax.set(ylim=(-0.03, 1.03), ylabel="Probability of mastery")
    _label_steps(ax, one)
    side_legend(ax)
    return ax


def ability_trace(
    run: xr.Dataset | AdaptiveTest, examinee: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Draw an examinee's ability after each answer, in a band of two standard errors.

    Parameters
    ----------
    run, examinee, ax
        As in :func:`mastery_trace`.

    Returns
    -------
    matplotlib.axes.Axes
    """
    one = _taken(_one(run, examinee, "step_theta"))
    steps, theta, se = (one[name].to_numpy() for name in ("step", "step_theta", "step_theta_se"))
    ax = get_axes(ax)
    ax.plot(steps, theta, label="estimate", **series_style(0))
    band: dict[str, Any] = {"color": COLORS[0], "alpha": 0.18, "linewidth": 0}
    ax.fill_between(steps, theta - 2 * se, theta + 2 * se, label="± 2 SE", **band)
    if "true_theta" in one:
        ax.axhline(float(one["true_theta"]), label="true", **GUIDE)
    ax.set_ylabel("Ability")
    _label_steps(ax, one)
    side_legend(ax)
    return ax


def _one(result: Any, examinee: Any, needed: str) -> xr.Dataset:
    """Return one examinee's part of `result`, which must hold the variable `needed`."""
    if isinstance(result, AdaptiveTest):
        result = _history(result) if needed.startswith("step_") else result.report()
    result = result.scores if isinstance(result, Report) else result
    variables = getattr(result, "data_vars", None)
    if variables is None:
        raise ValueError(f"a result of score or simulate is needed, not a {type(result).__name__}")
    if needed not in variables:
        if needed.removeprefix("step_") in variables:
            raise ValueError("this result has no estimates by step: simulate with steps=True")
        if "mastery" in needed and {"undecided", "step_undecided"} & set(variables):
            raise ValueError(
                "a nonparametric bank gives no probabilities to draw: its classifications are in "
                "report.to_frame(), or psycat.io.score_table(result)"
            )
        lacking = "IRT parameters" if "theta" in needed else "diagnostic model"
        raise ValueError(f"this result has no {needed}: its bank has no {lacking}")
    if "examinee" not in result.dims:
        return result
    labels = result.indexes["examinee"]
    rows = (
        np.arange(len(labels))
        if examinee is None
        else np.flatnonzero(locate(labels, [examinee]) == 0)
    )
    if len(rows) != 1:
        fault = "name one examinee" if len(rows) else f"there is no examinee {examinee!r}"
        raise ValueError(f"{fault} among {name_some(labels)}")
    return result.isel(examinee=rows[0])


def _history(test: AdaptiveTest) -> xr.Dataset:
    """Return a live test's estimates after each answer, as `simulate` names them."""
    answers = test.answers
    if answers.empty:
        raise ValueError("the test has no answers yet")
    so_far = np.where(np.tri(len(answers)), answers, np.nan)
    table = pd.DataFrame(so_far, range(1, len(answers) + 1), answers.index)
    scores = score(test.bank, table, posterior=False).rename(examinee="step")
    scores = scores.rename({name: f"step_{name}" for name in scores})
    return scores.assign(correct=("step", answers.to_numpy()))


def _taken(one: xr.Dataset) -> xr.Dataset:
    """Leave out the steps after the end of the test."""
    return one.isel(step=one["correct"].to_numpy() >= 0)


def _label_steps(ax: Axes, one: xr.Dataset) -> None:
    steps, correct = one["step"].to_numpy(), one["correct"].to_numpy()
    ax.set_xlabel("Items answered")
    if len(steps) > 30:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        return
    numbered = (steps % 5 == 0) | (steps == 1) | (len(steps) <= 12)
    labels = zip(
        np.where(numbered, steps.astype(str), ""), np.where(correct, "+", "−"), strict=True
    )
    ax.set_xticks(steps, ["\n".join(parts) for parts in labels])
    ax.set_xlabel("Items answered (+ right, − wrong)")
    ax.grid(False, axis="x")


def _percent(probability: float) -> str:
    """Return a rounded percentage that never claims certainty."""
    if probability > 0.99 or probability < 0.01:
        return ">99%" if probability > 0.5 else "<1%"
    return f"{probability:.0%}"
