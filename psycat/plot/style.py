"""What every figure shares. Nothing here changes matplotlib's global settings."""

import re
import textwrap
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes

__all__ = ["series_style"]

# Okabe and Ito's palette for colour-blind readers, ordered so that neighbours differ in grey too.
COLORS = ("#0072B2", "#E69F00", "#000000", "#56B4E9", "#D55E00", "#009E73", "#CC79A7")
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
LINESTYLES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)))
GREY = "#666666"
# Keywords for a line that marks a threshold, a limit or a true value.
GUIDE: dict[str, Any] = {"color": GREY, "linestyle": (0, (2, 2)), "linewidth": 1.0}


def series_style(position: int, **changes: Any) -> dict[str, Any]:
    """Return the keywords of ``Axes.plot`` that set one series apart, in colour and in grey.

    Parameters
    ----------
    position : int
        The number of the series, from 0. The first 280 all differ.
    **changes
        Keywords to add or replace.

    Returns
    -------
    dict
        Its colour, marker and line style.

    Examples
    --------
    >>> import psycat
    >>> psycat.plot.series_style(1)["marker"]
    's'
    """
    return {
        "color": COLORS[position % len(COLORS)],
        "marker": MARKERS[position % len(MARKERS)],
        "linestyle": LINESTYLES[position % len(LINESTYLES)],
        "markersize": 4.5,
        "linewidth": 1.5,
        **changes,
    }


def shades(n: int) -> Any:
    """Return `n` colours from light to dark, for ordered scores or levels."""
    return colormaps["Blues"]([0.15 + 0.8 * step / (n - 1) for step in range(n)])


def get_axes(ax: Axes | None = None, size: tuple[float, float] = (6.4, 4.0)) -> Axes:
    """Return `ax` as it is, or the axes of a new figure of `size` inches."""
    return new_panels(1, 1, size)[0, 0] if ax is None else ax


def new_panels(rows: int, columns: int, size: tuple[float, float], **options: Any) -> Any:
    """Return a rows x columns array of axes in a new figure; `options` go to ``subplots``."""
    import matplotlib.pyplot as plt

    _, panels = plt.subplots(
        rows, columns, figsize=size, layout="constrained", squeeze=False, **options
    )
    for ax in panels.flat:
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(color="#E5E5E5", linewidth=0.6)
        ax.set_axisbelow(True)
    return panels


def literal(label: object) -> str:
    """Return a user's label as text that matplotlib draws as it is written.

    Dollar signs would start mathtext, and a legend leaves out a label that starts with ``_``.
    """
    text = str(label).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text


def wrapped(text: str, width: int = 28) -> str:
    """Return printed text in lines of `width` letters, unless a break could split a formula."""
    if not re.search(r"(?<!\\)\$", text):
        kept = re.sub(r" = |± 2 SE", lambda m: m[0].replace(" ", "\0"), text)
        lines = (textwrap.fill(line, width, break_long_words=False) for line in kept.splitlines())
        text = "\n".join(lines).replace("\0", " ")
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text


def side_legend(ax: Axes, title: str | None = None) -> None:
    """Put the legend to the right of `ax`, where it hides nothing."""
    ax.legend(title=title, frameon=False, loc="upper left", bbox_to_anchor=(1, 1), handlelength=3)
