"""Figures of items and of the rules that choose them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._util.checks import check_choice, check_count, name_some
from .._util.types import Label, Labels
from ..study.names import Names, Printer
from .style import COLORS, GUIDE, get_axes, literal, series_style, shades, side_legend, wrapped

if TYPE_CHECKING:
    import xarray as xr

    from ..cat.record import ExposureRecord
    from ..models.bank import ItemBank

__all__ = ["comparison", "exposure", "indices", "item_curves", "item_probabilities"]

_MOST_NAMED = 12


def item_probabilities(bank: ItemBank, item: Label, *, ax: Axes | None = None) -> Axes:
    """Draw an item's probability of a right answer, or of each score, by reduced pattern.

    Parameters
    ----------
    bank : ItemBank
        With a diagnostic model.
    item : label
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
        The patterns of the item's own attributes are ordered by how many they hold. A polytomous
        item's bars are stacked, with the highest score at the bottom.

    See Also
    --------
    item_curves, psycat.ItemBank.table

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1, 1]], guess=0.2, slip=0.1)
    >>> psycat.plot.item_probabilities(bank, 0).get_title()
    '0 (DINA)'
    """
    table, row = bank.table(item).T, bank.position(item)
    table = table[::-1].sort_index(key=lambda patterns: patterns.str.count("[1-9]"), kind="stable")
    ax = get_axes(ax)
    positions = np.arange(len(table))
    if isinstance(table, pd.Series):
        bars = ax.bar(positions, table, 0.7, color=COLORS[0])
        if len(table) <= 16:
            ax.bar_label(bars, fmt="%.2f", padding=2, fontsize="small")
        ax.set(ylim=(0, 1.08), ylabel="Probability of a right answer")
    else:
        p, labels = table.to_numpy(), bank.coding.categories(row)
        for score, shade in enumerate(shades(len(labels))):
            look = {"color": shade, "edgecolor": "white", "label": literal(labels[score])}
            ax.bar(positions, p[:, score], 0.7, p[:, score + 1 :].sum(axis=1), **look)
        ax.set(ylim=(0, 1), ylabel="Probability of each score")
        side_legend(ax, "Score")
    every = -(-len(table) // 32)
    ax.set_xticks(positions[::every], table.index[::every], rotation=90 * (len(table) > 8))
    ax.set_xlabel(literal(f"Mastery of {table.index.name}".replace(">=", " ≥ ")))
    steps = slice(*bank.diagnosis.first_step[row : row + 2])
    ax.set_title(_item_title(bank.items[row], bank.diagnosis.models[steps]))
    ax.grid(False, axis="x")
    return ax


def _item_title(item: Label, models: np.ndarray) -> str:
    return f"{literal(item)} ({', '.join(Printer().levels('model', models).values())})"


def item_curves(
    bank: ItemBank, items: Label | Labels | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw items' response curves against ability.

    Right-or-wrong items show their probability of a right answer. One polytomous item shows that
    of each score, and several show their expected scores.

    Parameters
    ----------
    bank : ItemBank
        With IRT parameters.
    items : label or list of labels, optional
        By default, all in use. More than 12 are drawn alike, without a legend.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    See Also
    --------
    item_probabilities, psycat.ItemBank.curves

    Examples
    --------
    >>> import psycat
    >>> len(psycat.plot.item_curves(psycat.ItemBank.grm(1.5, [[-1, 0, 1]])).lines)
    4
    """
    chosen: Any = bank.items[bank.in_use] if items is None else items
    bank = bank.subset(chosen if pd.api.types.is_list_like(chosen) else [chosen])
    theta = bank.theta_mean + bank.theta_sd * np.linspace(-4, 4, 161)
    p, highest = bank.ability.probabilities(theta), bank.n_categories.max() - 1
    by_score = len(bank) == 1 and highest > 1
    unordered = (bank.ability.models == "nominal") & (bank.n_categories > 2)
    if unordered.any() and not by_score:
        raise ValueError(
            f"item {name_some(bank.items[unordered], 1)} is nominal, and has no expected score: "
            "draw it alone"
        )
    curves = p[0] if by_score else np.arange(highest + 1) @ p
    ax = get_axes(ax)
    if len(curves) > _MOST_NAMED and not by_score:
        ax.plot(theta, curves.T, color=COLORS[0], linewidth=0.7, alpha=0.35)
    else:
        for position, label in enumerate(bank.coding.categories(0) if by_score else bank.items):
            look = series_style(position, markevery=(3 * position % 20, 20))
            ax.plot(theta, curves[position], label=literal(label), **look)
        side_legend(ax, "Answer" if by_score else None)
    ax.set(xlim=theta[[0, -1]], ylim=(0, 1 if by_score else highest), xlabel="Ability, θ")
    if by_score:
        ax.set(ylabel="Probability", title=_item_title(bank.items[0], bank.ability.models))
    else:
        ax.set_ylabel("Expected score" if highest > 1 else "Probability of a right answer")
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

    See Also
    --------
    psycat.exposure_rates, tradeoff

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=30, rng=0)
    >>> ax = psycat.plot.exposure(psycat.simulate(bank, 100, length=5, rng=0), max_rate=0.3)
    """
    from ..simulation.metrics import exposure_rates

    def in_use(run: xr.Dataset) -> pd.Series:
        rates = exposure_rates(run)
        return rates[run["in_use"].to_numpy()] if "in_use" in run else rates

    named: Any = runs
    if hasattr(runs, "data_vars") or not isinstance(runs, Mapping):  # a Dataset is a Mapping
        named = {getattr(runs, "attrs", {}).get("method", "rate"): runs}
    rates = {
        name: np.sort(run.rates if hasattr(run, "begun") else in_use(run))[::-1]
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

    See Also
    --------
    psycat.information

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=30, rng=0)
    >>> ax = psycat.plot.indices(psycat.information(bank, {"I1": 1}, ["gini", "pwkl"]), n=5)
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

    See Also
    --------
    psycat.compare, curves, psycat.paper_table

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.random_bank(n_attributes=3, n_items=30, rng=0)
    >>> ax = psycat.plot.comparison(psycat.compare(bank, ["gini", "kl"], 100, length=5, rng=0))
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
