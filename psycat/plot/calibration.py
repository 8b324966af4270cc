"""Figures for checking a calibration."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._util.checks import check_count
from .._util.types import Label
from .style import COLORS, GREY, GUIDE, MARKERS, get_axes, literal, series_style, side_legend

if TYPE_CHECKING:
    from ..calibration import QValidation

__all__ = ["dif", "mesa"]


def dif(table: pd.DataFrame, *, most: int = 40, ax: Axes | None = None) -> Axes:
    """Draw each item's DIF effect, the largest on top, with the flagged items marked.

    With two groups, an item lies on the side of the group that it is harder for.

    Parameters
    ----------
    table : pandas.DataFrame
        The result of ``fit.dif()``.
    most : int
        The most items to show; the flagged come first.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    psycat.calibration.Calibration.dif

    Examples
    --------
    >>> import numpy as np, psycat
    >>> rng = np.random.default_rng(0)
    >>> y = rng.logistic(rng.normal(size=(600, 1)) - np.linspace(-1, 1, 6)) > 0
    >>> fit = psycat.calibrate(y, irt="rasch", groups=np.repeat(["a", "b"], 300))
    >>> ax = psycat.plot.dif(fit.dif())
    """
    if not {"effect", "flagged", "harder_for", "easier_for"} <= set(getattr(table, "columns", ())):
        raise ValueError("plot.dif draws the table that fit.dif() returns")
    tested = table.dropna(subset="effect").sort_values(["flagged", "effect"], ascending=False)
    shown = tested.head(check_count(most, "most"))
    groups = pd.Index([*tested["harder_for"], *tested["easier_for"]]).unique().sort_values()
    ax = get_axes(ax, (6.4, 1.3 + 0.2 * len(shown)))
    x, y = shown["effect"].to_numpy(), np.arange(len(shown))
    label = "largest gap in expected score, as a share of the highest"
    if len(groups) == 2:
        x = np.where(shown["harder_for"] == groups[0], -x, x)
        ax.set_xlim(np.array([-1.1, 1.1]) * max(np.abs(x).max(initial=0), 0.05))
        sides = f"← harder for {literal(groups[0])}  |  harder for {literal(groups[1])} →"
        label = f"{sides}\n{label.removeprefix('largest ')}"
    ax.axvline(0, **GUIDE)
    ax.hlines(y, 0, x, GREY, linewidth=0.8)
    flagged = shown["flagged"].to_numpy()
    for place, group in enumerate(groups):
        if (own := flagged & (shown["harder_for"] == group).to_numpy()).any():
            look: dict[str, Any] = {
                "color": COLORS[place % len(COLORS)],
                "marker": MARKERS[place % len(MARKERS)],
            }
            ax.scatter(x[own], y[own], zorder=3, label=f"harder for {literal(group)}", **look)
    if not flagged.all():
        ax.scatter(
            x[~flagged], y[~flagged], zorder=3, label="not flagged", c="white", edgecolor=GREY
        )
    ax.set_yticks(y, map(literal, shown.index))
    ax.set(xlabel=label, ylim=(len(shown) - 0.3, -0.7))
    if len(shown) < len(tested):
        ax.set_title(f"{len(shown)} of {len(tested):,} items")
    side_legend(ax)
    return ax


def mesa(validation: "QValidation", item: Label, *, ax: Axes | None = None) -> Axes:
    """Draw the PVAF of an item's best q-vector of each size (de la Torre and Ma 2016).

    The right q-vector is at the edge of the mesa: further attributes add next to nothing.

    Parameters
    ----------
    validation : psycat.calibration.QValidation
        The result of ``fit.validate_q()``.
    item : label
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    psycat.calibration.Calibration.validate_q

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1, 0], [0, 1]] * 3 + [[1, 1]], guess=0.1, slip=0.1)
    >>> fit = psycat.calibrate(psycat.generate_responses(bank, 1000, rng=0)[0], bank.q)
    >>> ax = psycat.plot.mesa(fit.validate_q(), 6)
    """
    table = validation.mesa(item).reset_index()
    ax = get_axes(ax)
    ax.plot(table.index, table["pvaf"], **series_style(0))
    ax.axhline(validation.threshold, label=f"threshold, {validation.threshold:g}", **GUIDE)
    for name, marker, size, color in (("fitted", "s", 170, 2), ("suggested", "o", 330, 4)):
        marked = table[table[name]]
        look: dict[str, Any] = {"marker": marker, "facecolor": "none", "edgecolor": COLORS[color]}
        ax.scatter(marked.index, marked["pvaf"], size, label=name, linewidth=1.5, **look)
    crowded = len(table) * validation.q.shape[1] > 50
    ax.set_xticks(table.index, table["q_vector"], rotation=90 * crowded)
    ax.set(xlabel="q-vector", ylabel="PVAF", title=f"Item {literal(item)}")
    ax.margins(0.08, 0.12)
    ax.legend(frameon=False, loc="lower right", labelspacing=1.1)
    return ax
