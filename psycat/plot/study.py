"""Figures of Monte Carlo studies."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .._util.checks import check_choice, name_some
from .items import _METRICS
from .style import literal, new_panels, series_style

__all__ = ["curves", "tradeoff"]

MOST_PANELS = 48
_LABELS = _METRICS | {"seconds": "Seconds an examinee", "length": "Test length"}
_PANEL = (2.5, 2.0)  # inches
_LINE, _LONGEST_MARK = 28, 10  # characters
_POINTS: dict[str, Any] = {"linestyle": "none"}
_BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1)}


def curves(
    result: Any,
    metric: str | None = None,
    *,
    ax: Any = None,
    x: str = "length",
    hue: str | None = None,
) -> Any:
    """Draw a metric against test length, with bands of two Monte Carlo standard errors.

    Each factor other than `x` and `hue` makes panels: the first the rows, the rest the columns.

    Parameters
    ----------
    result : xarray.Dataset, DataFrame or mapping
        From :meth:`psycat.Study.run`, :func:`psycat.paired_differences` or
        :func:`psycat.summarize`, or tables of :func:`psycat.compare` by length.
    metric : str, optional
        By default ``pmr``, or ``rmse`` without a diagnostic model.
    ax : matplotlib.axes.Axes, or an array with one for each panel, optional
    x : str
        The factor on the horizontal axis. If its levels are names, they get points with bars.
    hue : str, optional
        The factor whose levels are the lines; by default the method.

    Returns
    -------
    matplotlib.axes.Axes, or rows x columns of them
    """
    table, factors = _as_table(result, x)
    metric, x = _metric(table, factors, metric), check_choice(x, factors, "factor")
    hue = _hue(factors, hue, x)
    numeric, levels = pd.api.types.is_numeric_dtype(table[x]), pd.Index(table[x].unique())
    n_series = table[hue].nunique() if hue else 1
    grid = _Grid(table, [name for name in _varying(table, factors) if name not in (x, hue)], ax)
    for panel, rows, position, look in grid.series(hue):
        rows = rows.sort_values(x) if numeric else rows
        values, error = rows[metric], 2 * rows.get(f"{metric}_se", 0)
        if numeric and len(levels) > 1:
            panel.plot(rows[x], values, **look)
            shade = {"color": look["color"], "alpha": 0.18, "linewidth": 0}
            panel.fill_between(rows[x], values - error, values + error, **shade)
            if len(levels) <= 8:
                panel.set_xticks(levels)
        else:
            shift = (position - (n_series - 1) / 2) * 0.5 / n_series
            places = levels.get_indexer(rows[x]) + shift
            panel.errorbar(places, values, yerr=error, **look | _POINTS)
            names = [_wrapped(level) for level in levels]
            slant: dict[str, Any] = {"rotation": 30, "ha": "right"}
            panel.set_xticks(range(len(levels)), names, **slant if len("".join(names)) > 20 else {})
            panel.set_xlim(-0.5, len(levels) - 0.5)
    band = " (± 2 SE)" if f"{metric}_se" in table else ""
    return grid.finish(_label(x), _label(metric, result) + band, hue)


def tradeoff(
    result: Any,
    metric: str | None = None,
    *,
    ax: Any = None,
    x: str = "chi2",
    hue: str | None = None,
    along: str | None = None,
) -> Any:
    """Draw accuracy against exposure, with bars of two Monte Carlo standard errors.

    Parameters
    ----------
    result : xarray.Dataset, DataFrame or mapping
        As in :func:`curves`, or a single table of :func:`psycat.compare`.
    metric : str, optional
        On the vertical axis. By default ``pmr``, or ``rmse`` without a diagnostic model.
    ax : matplotlib.axes.Axes, or an array with one for each panel, optional
    x : str
        The metric on the horizontal axis, such as ``overlap`` or ``max_exposure``.
    hue : str, optional
        The factor whose levels get their own colour and marker; by default the method.
    along : str, optional
        The factor whose levels are joined by a line, and named on the leftmost. By default the
        exposure control or else the length, if it varies. The other factors make panels.

    Returns
    -------
    matplotlib.axes.Axes, or rows x columns of them
    """
    table, factors = _as_table(result, along or "length")
    metric, x = _metric(table, factors, metric), _metric(table, factors, x)
    varying = _varying(table, factors)
    along = along and check_choice(along, factors, "factor")
    hue = _hue(factors, hue, along)
    along = along or next((f for f in ("exposure", "length") if f in varying and f != hue), None)
    grid = _Grid(table, [name for name in varying if name not in (along, hue)], ax)
    leftmost: dict[Axes, pd.DataFrame] = {}
    for panel, rows, _, look in grid.series(hue):
        errors = {f"{s}err": 2 * rows.get(f"{m}_se", 0) for s, m in (("x", x), ("y", metric))}
        panel.errorbar(rows[x], rows[metric], fmt="none", ecolor=look["color"], lw=0.7, **errors)
        panel.plot(rows[x], rows[metric], **look | ({} if along else _POINTS))
        leftmost[panel] = min(leftmost.get(panel, rows), rows, key=lambda line: line[x].mean())
    levels = [str(level) for level in table[along].unique()] if along else []
    # Long names would hide the points, so they get numbers and a key.
    numbered = max(map(len, levels), default=0) > _LONGEST_MARK
    marks = {level: str(number) if numbered else level for number, level in enumerate(levels, 1)}
    for panel, rows in leftmost.items() if along else ():
        panel.margins(0.15, 0.1)
        for level, *point in rows[[along, x, metric]].itertuples(index=False):
            beside: Any = {"textcoords": "offset points", "ha": "right", "fontsize": "x-small"}
            panel.annotate(literal(marks[str(level)]), point, (-4, 3), **beside)
    key = [f"{mark}: {level}" for level, mark in marks.items() if numbered]
    bars = " (± 2 SE)" if f"{metric}_se" in table else ""
    return grid.finish(_label(x, result), _label(metric, result) + bars, hue, key)


def _as_table(result: Any, key_name: str) -> tuple[pd.DataFrame, list[str]]:
    """Return one row a condition, and the columns that name the conditions."""
    from ..study.results import COLUMNS, summarize

    if hasattr(result, "data_vars"):
        table = summarize(result)
    elif isinstance(result, Mapping):
        table = pd.concat(result, names=[key_name]).reset_index()
    elif isinstance(result, pd.DataFrame):
        table = result.reset_index(drop=not any(result.index.names))
    else:
        raise ValueError(f"result must come from Study.run or compare, not {type(result).__name__}")
    return table, [name for name in table if name not in COLUMNS]


def _varying(table: pd.DataFrame, factors: list[str]) -> list[str]:
    """Return the factors that tell more conditions apart than those before them do."""
    kept: list[str] = []
    for name in factors:
        if table.groupby([*kept, name]).ngroups > (table.groupby(kept).ngroups if kept else 1):
            kept.append(name)
    return kept


def _metric(table: pd.DataFrame, factors: list[str], metric: str | None) -> str:
    metrics = [name for name in table if name not in factors and not name.endswith("_se")]
    return check_choice(metric or ("pmr" if "pmr" in metrics else "rmse"), metrics, "metric")


def _hue(factors: list[str], hue: str | None, taken: str | None) -> str | None:
    if hue is not None:
        return check_choice(hue, [name for name in factors if name != taken], "factor")
    return "method" if "method" in factors and taken != "method" else None


def _label(name: str, result: Any = None) -> str:
    label = _LABELS.get(name) or literal(name)
    baseline = getattr(result, "attrs", {}).get("baseline")
    return label if baseline is None else f"{label},\nless {literal(baseline)}"


def _wrapped(text: object) -> str:
    text = str(text)
    return literal(text if len(text) <= _LINE else textwrap.fill(text.replace("(", " ("), _LINE))


class _Grid:
    """One panel for each combination of the levels of some factors."""

    def __init__(self, table: pd.DataFrame, factors: list[str], ax: Any) -> None:
        self._table, self._factors, self._own = table, factors, ax is None
        down, across = (factors[:1], factors[1:]) if len(factors) > 1 else ([], factors)
        self._places = [
            table.groupby(names, sort=False).ngroup().to_numpy()
            if names
            else np.zeros(len(table), int)
            for names in (down, across)
        ]
        rows, columns = (int(places.max()) + 1 for places in self._places)
        if rows * columns > MOST_PANELS:
            raise ValueError(
                f"the levels of {name_some(factors)} make {rows * columns} panels, and the limit "
                f"is {MOST_PANELS}: select some first, with result.sel(...)"
            )
        if ax is None:
            size = (0.6 + _PANEL[0] * columns, 1.0 + _PANEL[1] * rows) if factors else (5.2, 4.0)
            ax = new_panels(rows, columns, size, sharex=True, sharey=True)
        if np.size(ax) != rows * columns:
            raise ValueError(
                f"the figure has {rows} x {columns} panels, and ax holds {np.size(ax)}: pass one "
                "for each, or select levels first, with result.sel(...)"
            )
        self._panels = np.reshape(np.array(ax, object), (rows, columns))

    def series(self, hue: str | None) -> Iterator[tuple[Axes, pd.DataFrame, int, dict[str, Any]]]:
        """Yield each line's panel, its rows, its number and its look."""
        positions = pd.factorize(self._table[hue])[0] if hue else np.zeros(len(self._table), int)
        for (row, column, position), rows in self._table.groupby([*self._places, positions]):
            panel, first = self._panels[row, column], rows.iloc[0]
            names = [
                first[name] if name in ("model", "population") else f"{name} = {first[name]}"
                for name in self._factors
            ]
            if names:
                title = ", ".join(names)
                lines = [title] if len(title) <= _LINE else names
                panel.set_title("\n".join(map(_wrapped, lines)), fontsize="medium")
            label = {"label": _wrapped(first[hue])} if hue else {}
            yield panel, rows, position, series_style(position) | label

    def finish(self, x_label: str, y_label: str, hue: str | None, key: Sequence[str] = ()) -> Any:
        """Label the panels, and return them. The lines of `key` end the legend."""
        panels, figure = self._panels, self._panels[0, 0].figure
        whole = self._own and panels.size > 1
        if whole:
            figure.supxlabel(x_label, fontsize="medium")
            figure.supylabel(y_label, fontsize="medium", multialignment="center")
        else:
            for panel in panels[-1]:
                panel.set_xlabel(x_label)
            for panel in panels[:, 0]:
                panel.set_ylabel(y_label)
        entries: dict[str, Any] = {}
        for panel in panels.flat:
            handles, labels = panel.get_legend_handles_labels()
            entries |= zip(labels, handles, strict=True)
        entries |= {_wrapped(line): Line2D([], [], linestyle="none") for line in key}
        if entries:
            look = {"title": hue and literal(hue), "frameon": False, "handlelength": 3}
            place = {"loc": "outside right upper"} if whole else _BESIDE
            owner = figure if whole else panels[0, -1]
            legend = owner.legend(entries.values(), entries, **look | place)
            if self._own:
                figure.set_figwidth(
                    figure.get_figwidth() + legend.get_window_extent().width / figure.dpi
                )
        return panels if panels.size > 1 else panels[0, 0]
