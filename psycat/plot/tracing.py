"""Figures of knowledge tracing."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.ticker import MaxNLocator

from .._util.checks import check_count
from .._util.labels import align, label_key, label_keys
from ..kt import graph
from ..kt.interactions import split_skills
from .style import COLORS, GREY, GUIDE, get_axes, literal, series_style, side_legend

__all__ = ["influence_graph", "mastery_heatmap", "reliability_diagram"]

_MOST_LABELS = 60


def mastery_heatmap(
    mastery: pd.DataFrame, log: pd.DataFrame | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw a student's mastery of each skill over time.

    Parameters
    ----------
    mastery : pandas.DataFrame
        From :meth:`psycat.kt.Tracer.mastery`, or some of its rows and columns.
    log : pandas.DataFrame, optional
        The log that it came from. The student's answers are then marked, and only the skills that
        the student practised are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    psycat.kt.class_mastery : Where a whole class stands now.

    Examples
    --------
    >>> from psycat import kt, plot
    >>> log = kt.random_log(20, rng=0)
    >>> ax = plot.mastery_heatmap(kt.MultilevelKT().fit(log).mastery(log, 1), log)
    """
    marks = [] if log is None else _answers(mastery, log)
    practised = label_keys(mastery.columns).isin([skill for _, skill, _ in marks])
    shown = mastery.loc[:, practised] if practised.any() else mastery
    steps, n_skills = shown.shape
    ax = get_axes(ax, (8, min(1.8 + 0.22 * n_skills, 12)))
    image = ax.imshow(
        shown.to_numpy(float).T,
        cmap="cividis",
        vmin=0,
        vmax=1,
        aspect="auto",
        interpolation="nearest",
        extent=(0.5, steps + 0.5, n_skills - 0.5, -0.5),
    )
    ax.figure.colorbar(image, ax=ax, label="P(right)", pad=0.02)
    rows = {key: row for row, key in enumerate(label_keys(shown.columns))}
    size = np.clip(400 / steps, 2.5, 6)
    for answer, name, marker, fill in ((1, "right", "o", "white"), (0, "wrong", "X", "black")):
        points = [
            (x, rows[skill]) for x, skill, right in marks if right == answer and skill in rows
        ]
        if points:
            edge = "black" if answer else "white"
            style: dict[str, Any] = {"mfc": fill, "mec": edge, "mew": 0.5, "ms": size + 1 - answer}
            ax.plot(*np.transpose(points), marker, label=name, **style)
    if ax.lines:
        ax.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1), borderpad=0)
    ticks = range(0, n_skills, -(-n_skills // _MOST_LABELS))
    ax.set_yticks(ticks, [literal(shown.columns[row])[:40] for row in ticks])
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="After answer", ylabel="Skill")
    ax.grid(False)
    return ax


def _answers(mastery: pd.DataFrame, log: pd.DataFrame) -> list[tuple[int, str, Any]]:
    """Return the step, the skill and the answer of each mark."""
    if not log.index.is_unique or not mastery.index.isin(log.index).all():
        raise ValueError("the log must be the one that the mastery came from, with a unique index")
    rows = log.loc[mastery.index]
    labels = rows["skill" if "skill" in rows and rows["skill"].notna().any() else "item"]
    answers = rows["correct"].to_numpy(float, na_value=np.nan)
    return [
        (step, label_key(skill), right)
        for step, (label, right) in enumerate(zip(labels, answers, strict=True), 1)
        for skill in split_skills(label)
    ]


def influence_graph(
    influence: pd.DataFrame,
    clusters: pd.Series | None = None,
    *,
    n: int = 2,
    ax: Axes | None = None,
) -> Axes:
    """Draw the strongest influences between exercises, with each cluster as a ring.

    Parameters
    ----------
    influence : pandas.DataFrame
        From :meth:`psycat.kt.DKT.influence`.
    clusters : pandas.Series, optional
        The group of each exercise; by default from :func:`psycat.kt.clusters`.
    n : int
        The most arrows into an exercise. Their width is :func:`psycat.kt.excess_influence`.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    psycat.kt.clusters

    Examples
    --------
    >>> from psycat import kt, plot
    >>> import numpy as np
    >>> import pandas as pd
    >>> influence = pd.DataFrame(1 + np.kron(np.eye(2), np.ones((3, 3))))
    >>> ax = plot.influence_graph(influence, kt.clusters(influence))
    """
    check_count(n, "n", low=0)
    excess = graph.excess_influence(influence).to_numpy()
    clusters = graph.clusters(influence) if clusters is None else clusters
    clusters = clusters.iloc[align(clusters.index, influence.index, "exercise", "the clusters")]
    groups, names = pd.factorize(clusters, sort=True, use_na_sentinel=False)
    places, outward = _rings(groups)
    ax = get_axes(ax, (7.5, 6.5))
    for target, sources in enumerate(np.argsort(-excess, axis=0)[:n].T):
        for source in sources[excess[sources, target] > 0]:
            arrow = FancyArrowPatch(
                tuple(places[source]),
                tuple(places[target]),
                arrowstyle="-|>",
                mutation_scale=7,
                connectionstyle="arc3,rad=0.12",
                shrinkA=4,
                shrinkB=4,
                color=GREY,
                alpha=0.7,
                linewidth=min(0.35 * excess[source, target], 2),
            )
            ax.add_artist(arrow)
    for group, name in enumerate(names):
        style: dict[str, Any] = series_style(group) | {"linestyle": "none", "markersize": 7}
        ax.plot(*places[groups == group].T, label=literal(name), **style)
    if len(places) <= 2 * _MOST_LABELS:
        for label, place, away in zip(influence.index, places, outward, strict=True):
            side = ("right", "center", "left")[round(away[0]) + 1]
            text: dict[str, Any] = {"ha": side, "va": "center", "fontsize": 7}
            offset = tuple(away * (7, 10))
            ax.annotate(literal(label)[:24], place, offset, textcoords="offset points", **text)
    side_legend(ax, "Cluster")
    ax.margins(0.08)
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax


def _rings(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's place, and its direction from the middle of its ring."""
    sizes = np.bincount(groups)
    within = pd.Series(groups).groupby(groups).cumcount().to_numpy()
    outward = np.exp(2j * np.pi * within / sizes[groups])
    room = 1.3 * sizes + 4  # the radius of a ring is its size
    middles = room.sum() / 2.6 * np.exp(2j * np.pi * (room.cumsum() - room / 2) / room.sum())
    places = middles[groups] + sizes[groups] * outward
    return np.c_[places.real, places.imag], np.c_[outward.real, outward.imag]


def reliability_diagram(calibration: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw the observed share of right answers against the predicted one.

    Parameters
    ----------
    calibration : pandas.DataFrame
        From :func:`psycat.kt.calibration`. A point's area shows its number of answers.
    ax : matplotlib.axes.Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    psycat.kt.calibration

    Examples
    --------
    >>> from psycat import kt, plot
    >>> log = kt.random_log(20, rng=0)
    >>> ax = plot.reliability_diagram(kt.calibration(log["correct"], log["probability"]))
    """
    ax = get_axes(ax, (4.4, 4.4))
    predicted, observed, n = (calibration[name] for name in ("predicted", "observed", "n"))
    ax.plot([0, 1], [0, 1], **GUIDE)
    ax.plot(predicted, observed, color=COLORS[0], linewidth=1)
    ax.scatter(predicted, observed, 8 + 120 * n / n.max(), COLORS[0], zorder=3, clip_on=False)
    ax.set(xlabel="Predicted P(right)", ylabel="Share right", xlim=(0, 1), ylim=(0, 1), aspect=1)
    return ax
