"""The figures of the technical report, as images that a page can hold."""

import base64
import io
import re
import warnings
from collections.abc import Callable

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..models.bank import ItemBank
from ..models.score_scale import ScoreScale
from .style import COLORS, GREY, GUIDE, literal, series_style

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def image(draw: Callable[[Axes], object], size: tuple[float, float], fixed: bool = False) -> str:
    """Return the address of an SVG image; `fixed` margins save the time of a layout."""
    figure, text = Figure(size), io.StringIO()
    figure.set_layout_engine("none" if fixed else "constrained")
    ax = figure.add_axes((0.14, 0.2, 0.68, 0.76)) if fixed else figure.add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    # Text stays text, which the browser draws in any script, whatever fonts matplotlib has.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "psycat", "text.usetex": False}
    with matplotlib.rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph|constrained_layout not applied")
        draw(ax)
        figure.savefig(
            text, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    svg = _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", text.getvalue())
    return "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode()


def precision(ax: Axes, bank: ItemBank, scale: ScoreScale | None) -> None:
    """Draw the standard error of the whole test over the population's density, with any cuts."""
    theta = bank.theta_mean + bank.theta_sd * np.linspace(-3.5, 3.5, 141)
    information = np.full(len(theta), 1e-12)
    for _, p in bank.ability.take(np.flatnonzero(bank.in_use)).curves(theta):
        information += (np.gradient(p, theta, axis=2) ** 2 / (p + 1e-12)).sum(axis=(0, 1))
    slope, intercept = (scale.slope, scale.intercept) if scale else (1, 0)
    x, top = slope * theta + intercept, slope * max(bank.theta_sd, 1.5 * information.max() ** -0.5)
    density = 0.3 * top * np.exp(-(np.linspace(-3.5, 3.5, len(x)) ** 2) / 2)
    ax.fill_between(x, density, color="#DDDDDD", label="population")
    ax.plot(x, slope / np.sqrt(information), color=COLORS[0], label="standard error")
    for name, cut in ((scale and scale.cuts) or {}).items():
        ax.axvline(cut, **GUIDE)
        ax.annotate(literal(name), (cut, top), (3, -12), textcoords="offset points", color=GREY)
    ax.set(xlim=x[[0, -1]], ylim=(0, top), ylabel="Standard error")
    ax.set_xlabel("Scale score" if scale else "Ability, θ")
    ax.legend(frameon=False, loc="lower right")


def item_curve(
    ax: Axes, bank: ItemBank, item: int, observed: tuple[np.ndarray, np.ndarray] | None
) -> None:
    """Draw an item's probabilities as lines, and the `observed` abilities and shares as points."""
    theta = bank.theta_mean + bank.theta_sd * np.linspace(-3, 3, 41)
    p, labels = (
        bank.ability.take(np.array([item])).probabilities(theta)[0],
        bank.coding.categories(item),
    )
    for place, score in enumerate(range(len(p) == 2, len(p))):
        look = series_style(place, linestyle="", markersize=4)
        ax.plot(theta, p[score], color=look["color"])
        x, shares = observed if observed else (np.empty(0), np.empty((len(p), 0)))
        ax.plot(x, shares[score], label=literal(labels[score]), **look)
    if len(p) > 2:
        ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(0.98, 1), handletextpad=0)
    ax.set(xlim=theta[[0, -1]], ylim=(-0.02, 1.02), yticks=[0, 0.5, 1])
    ax.set(xlabel="Ability, θ", ylabel="Probability")
    ax.locator_params("x", nbins=4)
