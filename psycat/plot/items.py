"""Figures of items and of the rules that choose them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._util.checks import check_choice, check_count
from ..study.names import Names, Printer
from .style import COLORS, GUIDE, get_axes, literal, series_style, side_legend, wrapped

if TYPE_CHECKING:
    import xarray as xr

    from ..cat.record import ExposureRecord
    from ..models.bank import ItemBank

__all__ = ["comparison", "exposure", "indices", "item_curves", "item_probabilities"]

_MOST_NAMED = 12


def item_probabilities(bank: ItemBank, item: Any, *, ax: Axes | None = None) -> Axes:
    """Draw an item's probability of a right answer for each pattern of its own attributes.

    Parameters
    ----------
    bank : ItemBank
        With a diagnostic model.
    item : label
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
        The patterns are ordered by how many attributes they hold.
    """
    table = bank.table(item)
    table = table[::-1].sort_index(key=lambda patterns: patterns.str.count("1"), kind="stable")
    ax = get_axes(ax)
    positions = np.arange(len(table))
    bars = ax.bar(positions, table, 0.7, color=COLORS[0])
    if len(table) <= 16:
        ax.bar_label(bars, fmt="%.2f", padding=2, fontsize="small")
    every = -(-len(table) // 32)
    ax.set_xticks(positions[::every], table.index[::every], rotation=90 * (len(table) > 8))
    ax.set(ylim=(0, 1.08), ylabel="Probability of a right answer")
    ax.set_xlabel(literal(f"Mastery of {table.index.name}"))
    ax.set_title(literal(f"{table.name} ({bank.models.iloc[bank.position(item)]})"))
    ax.grid(False, axis="x")
    return ax


def item_curves(bank: ItemBank, items: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw items' probabilities of a right answer against ability.

    Parameters
    ----------
    bank : ItemBank
        With IRT parameters.
    items : label or list of labels, optional
        By default, all. More than 12 are drawn alike, without a legend.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    from scipy.special import expit

    if items is not None:
        bank = bank.subset(items if pd.api.types.is_list_like(items) else [items])
    a, b, c, mean, sd = bank.ability
    theta = mean + sd * np.linspace(-4, 4, 161)
    curves = c + (1 - c) * expit(a * (theta[:, None] - b))
    ax = get_axes(ax)
    if len(bank) > _MOST_NAMED:
        ax.plot(theta, curves, color=COLORS[0], linewidth=0.7, alpha=0.35)
    else:
        for position, item in enumerate(bank.items):
            look = series_style(position, markevery=(3 * position % 20, 20))
            ax.plot(theta, curves[:, position], label=literal(item), **look)
        side_legend(ax)
    ax.set(xlim=theta[[0, -1]], ylim=(0, 1), xlabel="Ability")
    ax.set_ylabel("Probability of a right answer")
    return ax


def exposure(
    runs: xr.Dataset | ExposureRecord | Mapping[Any, xr.Dataset | ExposureRecord],
    *,
    ax: Axes | None = None,
    max_rate: float | None = None,
    names: Names = None,
) -> Axes:
    """Draw the items' exposure rates, from the most used item to the least.

    Parameters
    ----------
    runs : xarray.Dataset or ExposureRecord, or a mapping of them by name
        From :func:`psycat.simulate`, or the record of live tests.
    ax : matplotlib.axes.Axes, optional
    max_rate : float, optional
        A cap to mark.
    names : mapping, optional
        The text to print for any run. It may hold ``$maths$``.

    Returns
    -------
    matplotlib.axes.Axes
    """
    from ..simulation.metrics import exposure_rates

    named: Any = runs
    if hasattr(runs, "data_vars") or not isinstance(runs, Mapping):  # a Dataset is a Mapping
        named = {getattr(runs, "attrs", {}).get("method", "rate"): runs}
    rates = {
        name: np.sort(run.rates if hasattr(run, "begun") else exposure_rates(run))[::-1]
        for name, run in named.items()
    }
    ax, printed = get_axes(ax), Printer(names).levels("method", rates)
    for position, (name, values) in enumerate(rates.items()):
        look = series_style(position, markevery=(0.02 * position, 0.1), clip_on=False)
        ax.plot(np.arange(1, len(values) + 1), values, label=wrapped(printed[name]), **look)
    if max_rate is not None:
        ax.axhline(max_rate, label=f"Cap, {max_rate:g}", **GUIDE)
    ax.set(xlabel="Items, from the most used", ylabel="Exposure rate")
    ax.set_ylim(bottom=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    side_legend(ax)
    return ax


def indices(
    information: pd.Series | pd.DataFrame,
    *,
    ax: Axes | None = None,
    n: int = 15,
    names: Names = None,
) -> Axes:
    """Draw selection indices side by side, for the items that any of them ranks highest.

    The indices have different units, so each runs from 0 for its worst item to 1 for its best.

    Parameters
    ----------
    information : Series or DataFrame
        From :func:`psycat.information` for one examinee: items, or items x methods.
    ax : matplotlib.axes.Axes, optional
    n : int
        The number of items to show.
    names : mapping, optional
        The text to print for any index. It may hold ``$maths$``.

    Returns
    -------
    matplotlib.axes.Axes
        The items are in the order of the first index.
    """
    table = pd.DataFrame(information)
    if table.index.nlevels > 1 or table.index.name == "examinee":
        raise ValueError("the indices of one examinee are needed: select one with .loc[examinee]")
    finite = table.replace([np.inf, -np.inf], np.nan)
    table = table.clip(finite.min(), finite.max(), axis=1)
    scaled = ((table - table.min()) / (table.max() - table.min())).mask(table == table.max(), 1)
    best_rank = table.rank(ascending=False, method="first").min(axis=1)
    shown = scaled.loc[best_rank.nsmallest(check_count(n, "n")).index]
    shown = shown.sort_values(shown.columns[0], ascending=False, kind="stable")
    ax = get_axes(ax, (6.4, 1.2 + 0.28 * len(shown)))
    rows, printed = np.arange(len(shown)), Printer(names).levels("method", shown.columns)
    for position, (name, values) in enumerate(shown.items()):
        # Indices that agree would hide each other.
        shift = (position - (shown.shape[1] - 1) / 2) * 0.5 / shown.shape[1]
        look = series_style(position, linestyle="none", markersize=5.5)
        ax.plot(values, rows + shift, label=wrapped(printed[name]), **look)
    ax.set_yticks(rows, [literal(item) for item in shown.index])
    ax.set(ylim=(len(rows) - 0.4, -0.6), xlabel="Index, from its worst item (0) to its best (1)")
    side_legend(ax)
    return ax


def comparison(
    table: pd.DataFrame, metric: str | None = None, *, ax: Axes | None = None, names: Names = None
) -> Axes:
    """Draw one metric of several rules, with bars of two Monte Carlo standard errors.

    Parameters
    ----------
    table : DataFrame
        From :func:`psycat.compare`.
    metric : str, optional
        One of its columns. By default ``pmr``, or ``rmse`` without a diagnostic model.
    ax : matplotlib.axes.Axes, optional
    names : mapping, optional
        The text to print for any rule or metric. It may hold ``$maths$``.

    Returns
    -------
    matplotlib.axes.Axes
    """
    if not isinstance(table, pd.DataFrame):
        raise ValueError(
            "a table of compare is needed; for a study, use curves(result, x='method')"
        )
    metrics = [name for name in table.columns if not name.endswith("_se")]
    metric = check_choice(metric or ("pmr" if "pmr" in metrics else "rmse"), metrics, "metric")
    rows, printer = np.arange(len(table)), Printer(names)
    errors = 2 * table[f"{metric}_se"] if f"{metric}_se" in table else None
    ax = get_axes(ax, (6.4, 1.2 + 0.35 * len(rows)))
    ax.errorbar(table[metric], rows, xerr=errors, fmt="o", color=COLORS[0], capsize=3)
    ax.set_yticks(rows, [*map(wrapped, printer.levels("method", table.index).values())])
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.set_xlabel(printer.metric(metric, long=True) + ("" if errors is None else " (± 2 SE)"))
    return ax
