"""Figures of tests given by a learned policy."""

import pandas as pd
from matplotlib.axes import Axes

from .._util.checks import name_some
from .style import COLORS, GREY, get_axes, literal, side_legend

__all__ = ["rcat_path"]


def rcat_path(path: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw one student's way through a test: the difficulty and concepts of each item.

    Parameters
    ----------
    path : pandas.DataFrame
        From ``PolicyTest.path()`` or ``Run.path(row)``.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import pandas as pd
    >>> from psycat import plot
    >>> steps = {"item": ["Q1", "Q7"], "concepts": [("keys",), ("joins",)], "difficulty": [3, 4]}
    >>> ax = plot.rcat_path(pd.DataFrame(steps, index=[1, 2]).assign(correct=[1, 0]))
    """
    columns = getattr(path, "columns", ())
    if missing := [n for n in ("item", "concepts", "difficulty", "correct") if n not in columns]:
        raise ValueError(f"the path has no column {name_some(missing)}: pass test.path()")
    ax = get_axes(ax, (max(6.4, 2 + 0.65 * len(path)), 4.0))
    ax.plot(path.index, path["difficulty"], color=GREY, linewidth=1)
    for correct, label, marker, color in ((1, "right", "o", 0), (0, "wrong", "X", 1)):
        steps = path[path["correct"] == correct]
        ax.plot(
            steps.index,
            steps["difficulty"],
            marker,
            color=COLORS[color],
            markersize=10,
            label=label,
        )
    for step, concepts, difficulty in zip(
        path.index, path["concepts"], path["difficulty"], strict=True
    ):
        ax.annotate(
            "\n".join(_short(concept) for concept in concepts),
            (step, difficulty),
            xytext=(0, 9),
            textcoords="offset points",
            ha="center",
            va="bottom",
            fontsize=8,
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1},
        )
    ax.set_xticks(path.index, [_short(item) for item in path["item"]], fontsize=8)
    ax.locator_params(axis="y", integer=True, min_n_ticks=1)
    ax.margins(x=0.08, y=0.25)
    ax.set(xlabel="Item, in the order given", ylabel="Difficulty")
    side_legend(ax, "Answer")
    return ax


def _short(label: object, most: int = 11) -> str:
    text = str(label)
    return literal(text if len(text) <= most else text[: most - 1] + "…")
