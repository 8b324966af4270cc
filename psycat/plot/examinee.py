"""Figures of one examinee."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._util.checks import name_some
from .._util.labels import locate
from .._util.types import Label
from ..cat.live import AdaptiveTest
from ..cat.report import Report
from ..models.answers import check_answers
from .style import COLORS, GUIDE, get_axes, literal, series_style, shades, side_legend

if TYPE_CHECKING:
    import xarray as xr

__all__ = ["ability_trace", "mastery_profile", "mastery_trace"]


def mastery_profile(
    result: xr.Dataset | Report | AdaptiveTest,
    examinee: Label | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw an examinee's probability of mastering each attribute.

    The bars of the attributes that are more likely mastered than not are solid, and the others
    hatched. If attributes have more than two levels, the bars show the probability of each.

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

    See Also
    --------
    mastery_trace, psycat.score

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=30, rng=0)
    >>> run = psycat.simulate(bank, 5, length=8, steps=True, rng=0)
    >>> ax = psycat.plot.mastery_profile(run, examinee=2)
    """
    one = _one(result, examinee, "mastery")
    mastery = one["mastery"].to_numpy()
    rows = np.arange(len(mastery))
    ax = get_axes(ax, (6.4, 1.4 + 0.35 * len(rows)))
    if levelled := "level_probability" in one:
        p = np.nan_to_num(one["level_probability"].transpose("attribute", "level").to_numpy())
        for level, shade in enumerate(shades(p.shape[1])):
            look = {"color": shade, "edgecolor": "white", "label": f"level {level}"}
            ax.barh(rows, p[:, level], 0.65, p[:, :level].sum(axis=1), **look)
    else:
        looks: dict[str, tuple[np.ndarray, dict[str, Any]]] = {
            "mastered": (mastery > 0.5, {"color": COLORS[0]}),
            "not mastered": (mastery <= 0.5, {"color": COLORS[1], "hatch": "///", "ec": "white"}),
        }
        for label, (chosen, look) in looks.items():
            if chosen.any():
                ax.barh(rows[chosen], mastery[chosen], 0.65, label=label, **look)
        tracks = ax.barh(rows, 1, 0.65, color="#EEEEEE", zorder=0.9)
        ax.bar_label(tracks, [_percent(value) for value in mastery], padding=4)
        ax.axvline(0.5, **GUIDE)
    ax.set_yticks(rows, [literal(name) for name in one.indexes["attribute"]])
    ax.set(
        xlim=(0, 1 if levelled else 1.15), xticks=np.linspace(0, 1, 5), ylim=(len(rows) - 0.5, -0.5)
    )
    ax.set_xlabel("Probability of each level" if levelled else "Probability of mastery")
    ax.grid(False)
    side_legend(ax)
    return ax


def mastery_trace(
    run: xr.Dataset | AdaptiveTest, examinee: Label | None = None, *, ax: Axes | None = None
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
        Under the step numbers, + and − mark right and wrong answers, or numbers give the
        scores. An attribute with levels has a line for the probability of reaching each.

    See Also
    --------
    mastery_profile, ability_trace

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=30, rng=0)
    >>> run = psycat.simulate(bank, 5, length=8, steps=True, rng=0)
    >>> ax = psycat.plot.mastery_trace(run, examinee=2)
    """
    one = _taken(_one(run, examinee, "step_mastery"))
    ax = get_axes(ax)
    levelled = "step_level_probability" in one
    for position, name in enumerate(one.indexes["attribute"]):
        own, look = one.isel(attribute=position), series_style(position)
        truly = f" (truly {own['true_alpha'].item()})" if "true_alpha" in own else ""
        if not levelled:
            ax.plot(one["step"], own["step_mastery"], label=literal(name) + truly, **look)
            continue
        reached = own["step_level_probability"].to_numpy()[:, ::-1].cumsum(axis=1)[:, ::-1]
        for level in np.flatnonzero(reached.any(axis=0))[1:]:  # others may have more levels
            look["linestyle"] = series_style(level - 1)["linestyle"]
            label = f"{literal(name)} ≥ {level}{truly}"
            ax.plot(one["step"], reached[:, level], label=label, **look)
    ax.axhline(0.5, **GUIDE)
    what = "reaching the level" if levelled else "mastery"
    ax.set(ylim=(-0.03, 1.03), ylabel=f"Probability of {what}")
    _label_steps(ax, one)
    side_legend(ax)
    return ax


def ability_trace(
    run: xr.Dataset | AdaptiveTest, examinee: Label | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw an examinee's ability after each answer, in a band of two standard errors.

    Parameters
    ----------
    run, examinee, ax
        As in :func:`mastery_trace`.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    mastery_trace

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_items=30, model="grm", rng=0)
    >>> run = psycat.simulate(bank, 5, length=8, steps=True, rng=0)
    >>> ax = psycat.plot.ability_trace(run, examinee=2)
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
    one = _select(result, examinee) if "examinee" in result.dims else result
    if one[needed].isnull().all():
        raise ValueError("this examinee has no scored answer, and so no estimate to draw")
    return one


def _select(result: xr.Dataset, examinee: Label | None) -> xr.Dataset:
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
    import xarray as xr

    answers, design = test.answers, copy.copy(test._design)
    if answers.empty:
        raise ValueError("the test has no answers yet")
    design.final_estimator = None
    steps = pd.RangeIndex(1, len(answers) + 1, name="step")
    known = [check_answers(answers.iloc[:step], test.bank) for step in steps]
    scores = xr.concat([design.results(*so_far) for so_far in known], steps)
    scores = scores.rename({name: f"step_{name}" for name in scores})
    positions = test.bank.locate(answers.index)
    correct = [test.bank.coding.score(*pair) for pair in zip(positions, answers, strict=True)]
    return scores.assign(correct=("step", correct), max_score=("item", test.bank.n_categories - 1))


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
    graded = "max_score" in one and one["max_score"].max() > 1
    marks = [f"({score})" for score in correct] if graded else np.where(correct, "+", "−")
    labels = zip(np.where(numbered, steps.astype(str), ""), marks, strict=True)
    ax.set_xticks(steps, ["\n".join(parts) for parts in labels])
    ax.set_xlabel("Items answered (score)" if graded else "Items answered (+ right, − wrong)")
    ax.grid(False, axis="x")


def _percent(probability: float) -> str:
    """Return a rounded percentage that never claims certainty."""
    if probability > 0.99 or probability < 0.01:
        return ">99%" if probability > 0.5 else "<1%"
    return f"{probability:.0%}"
