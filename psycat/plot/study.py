"""Figures of Monte Carlo studies."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from .._util.checks import check_choice, name_some
from .._util.types import Label
from ..study.names import RIVALS, SHARES, Names, Printer, is_object
from ..study.results import as_table, check_metric, varying
from .style import GUIDE, new_panels, series_style, wrapped

if TYPE_CHECKING:
    import xarray as xr

__all__ = ["curves", "tradeoff"]

Result: TypeAlias = "xr.Dataset | pd.DataFrame | Mapping[Label, pd.DataFrame]"
Panels: TypeAlias = Axes | Sequence[Axes] | np.ndarray | None

MOST_PANELS = 48
_PANEL, _ALONE, _LETTER = (2.5, 2.0), (5.2, 3.8), 0.08  # inches
_TICK, _LONGEST_MARK = 12, 10  # characters
_POINTS: dict[str, Any] = {"linestyle": "none"}
_BESIDE = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
_TARGETS = {"bias": 0.0, "coverage": 0.95}


def curves(
    result: Result,
    metric: str | None = None,
    *,
    ax: Panels = None,
    x: str | None = None,
    hue: str | None = None,
    names: Names = None,
) -> Any:
    """Draw a metric against a factor, with bands of two Monte Carlo standard errors.

    Each factor other than `x` and `hue` makes panels: the first the rows, the rest the columns.

    Parameters
    ----------
    result : xarray.Dataset, DataFrame or mapping
        From :meth:`psycat.Study.run`, :func:`psycat.paired_differences` or
        :func:`psycat.summarize`, or tables of :func:`psycat.compare` by length.
    metric : str, optional
        By default ``pmr``, or ``rmse`` without a diagnostic model.
    ax : matplotlib.axes.Axes, or an array with one for each panel, optional
    x : str, optional
        The factor on the horizontal axis, or a breakdown such as ``"ability"``. By default it is
        the length, or else the last factor that varies. Levels that are names get points with
        bars, and objects that differ in one number are placed by it.
    hue : str, optional
        The factor whose levels are the lines; by default the method, or else the estimator.
    names : mapping, optional
        The text to print for any metric, factor or level. It may hold ``$maths$``.

    Returns
    -------
    matplotlib.axes.Axes, or rows x columns of them

    See Also
    --------
    tradeoff, psycat.paper_table

    Examples
    --------
    >>> import psycat
    >>> factors = {"method": ["gini", "pwkl"], "length": [2, 4, 6]}
    >>> result = psycat.Study(factors, n_attributes=3, n_items=30, n=100, replications=2).run()
    >>> psycat.plot.curves(result, names={"length": "Items, $L$"}).get_xlabel()
    'Items, $L$'
    """
    table, factors = as_table(result, x or "length", [x, hue])
    metric, printer = check_metric(table, factors, metric), Printer(names)
    x = _default_x(table, factors, hue) if x is None else _factor(x, factors)
    hue = _hue(table, factors, hue, x)
    levels, title, scaled = printer.levels(x, table[x]), printer.factor(x), True
    if pd.api.types.is_numeric_dtype(table[x]) and len(levels) > 1:
        places = {level: level for level in levels}
    elif scale := printer.scale(x, levels):
        title, places = scale
    else:
        places, scaled = {level: place for place, level in enumerate(levels)}, False
    ticks = [wrapped(name, _TICK) for name in levels.values()]
    longest = max(len(line) for tick in ticks for line in tick.splitlines() or [""])
    n_series = table[hue].nunique() if hue else 1
    width = 0 if scaled else len(ticks) * max(_LETTER * (longest + 2), 0.12 * n_series)
    others = [name for name in varying(table, factors) if name not in (x, hue)]
    grid = _Grid(table, others, ax, printer, width)
    for panel, rows, position, look in grid.series(hue):
        rows = rows.assign(**{"_at": rows[x].map(places).astype(float)}).sort_values("_at")
        at, values, error = rows["_at"], rows[metric], 2 * rows.get(f"{metric}_se", 0)
        if scaled:
            panel.plot(at, values, **look)
            shade = {"color": look["color"], "alpha": 0.18, "linewidth": 0}
            panel.fill_between(at, values - error, values + error, **shade)
        else:
            shift = (position - (n_series - 1) / 2) * 0.5 / n_series
            panel.errorbar(at + shift, values, yerr=error, **look | _POINTS)
    for panel in grid.panels.flat:
        if scaled:
            _mark_numbers(panel, np.sort(list(places.values())))
        elif width <= grid.width:
            panel.set_xticks(range(len(ticks)), ticks)
        else:
            slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
            upright = {"rotation": 90, "fontsize": "small"}
            crowded = len(ticks) > 4 * grid.width
            panel.set_xticks(range(len(ticks)), [*levels.values()], **upright if crowded else slant)
        if not scaled:
            panel.set_xlim(-0.5, len(levels) - 0.5)
            panel.grid(False, axis="x")
        if (target := 0 if _baseline(result) else _TARGETS.get(metric)) is not None:
            panel.axhline(target, zorder=1, **GUIDE)
        if metric in SHARES and not _baseline(result):  # bands may reach past what a share can be
            panel.set_ylim(np.clip(panel.get_ylim(), -0.03, 1.03))
    return grid.finish(title, _label(metric, table, result, printer), hue)


def _mark_numbers(panel: Axes, numbers: np.ndarray) -> None:
    """Put ticks at the levels if they fit, on a log scale if they grow by factors."""
    spread, crowded = numbers, numbers[0] > 0 and _narrowest_gap(numbers) < 0.1
    if crowded and _narrowest_gap(np.log(numbers)) >= 0.1:
        spread = np.log(numbers)
        panel.set_xscale("log")
        panel.xaxis.set_minor_locator(NullLocator())
    if len(numbers) <= 8 and _narrowest_gap(spread) >= 0.1:
        panel.set_xticks(numbers, [f"{number:,.10g}".replace("-", "−") for number in numbers])
    elif spread is numbers and (numbers % 1 == 0).all():
        panel.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))


def _narrowest_gap(numbers: np.ndarray) -> float:
    return float(np.diff(numbers).min() / np.ptp(numbers))


def tradeoff(
    result: Result,
    metric: str | None = None,
    *,
    ax: Panels = None,
    x: str = "chi2",
    hue: str | None = None,
    along: str | None = None,
    names: Names = None,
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
    names : mapping, optional
        As in :func:`curves`.

    Returns
    -------
    matplotlib.axes.Axes, or rows x columns of them

    See Also
    --------
    curves, exposure

    Examples
    --------
    >>> import psycat
    >>> table = psycat.compare(psycat.random_bank(3, 30, rng=0), ["gini", "random"], 100, length=5)
    >>> psycat.plot.tradeoff(table, x="overlap").get_xlabel()
    'Test overlap (± 2 SE)'
    """
    table, factors = as_table(result, along or "length", [])
    metric, x = check_metric(table, factors, metric), check_metric(table, factors, x)
    varied, printer = varying(table, factors), Printer(names)
    along = along and _factor(along, factors)
    hue = _hue(table, factors, hue, along)
    along = along or next((f for f in ("exposure", "length") if f in varied and f != hue), None)
    grid = _Grid(table, [name for name in varied if name not in (along, hue)], ax, printer)
    levels = printer.levels(along, table[along]) if along else {}
    title = printer.factor(along or "")
    if along and (scale := printer.scale(along, [level for level in levels if level != "none"])):
        title, levels = scale[0], levels | {k: f"{place:g}" for k, place in scale[1].items()}
    # Long names would hide the points, so they get numbers and a key.
    numbered = max(map(len, levels.values()), default=0) > _LONGEST_MARK
    marks = {k: str(n) if numbered else name for n, (k, name) in enumerate(levels.items(), 1)}
    # Numbers order the points; a line through different kinds would suggest an order.
    ordered = along and (scale or len(levels) == 2 or pd.api.types.is_numeric_dtype(table[along]))
    marked: dict[Axes, list[pd.DataFrame]] = {}
    for panel, rows, _, look in grid.series(hue):
        errors = {f"{s}err": 2 * rows.get(f"{m}_se", 0) for s, m in (("x", x), ("y", metric))}
        panel.errorbar(rows[x], rows[metric], fmt="none", ecolor=look["color"], lw=0.7, **errors)
        panel.plot(rows[x], rows[metric], **look | ({} if ordered else _POINTS))
        marked.setdefault(panel, []).append(rows)
    for panel, lines in marked.items() if along else ():
        panel.margins(0.15, 0.1)
        rows = min(lines, key=lambda line: line[x].mean()) if ordered else pd.concat(lines)
        for level, *point in rows[[along, x, metric]].itertuples(index=False):
            beside: Any = {"textcoords": "offset points", "ha": "right", "fontsize": "small"}
            panel.annotate(marks[level], point, (-4, 3), **beside)
    key = [f"{marks[level]}: {name}" for level, name in levels.items() if numbered]
    if along and not numbered:
        key = [f"Marks show {title[:1].lower()}{title[1:]}"]
    labels = (_label(name, table, result, printer) for name in (x, metric))
    return grid.finish(next(labels), next(labels), hue, key)


def _factor(name: str, factors: list[str]) -> str:
    return check_choice("method" if name == "rule" else name, factors, "factor")


def _default_x(table: pd.DataFrame, factors: list[str], hue: str | None) -> str:
    varied = [name for name in varying(table, factors) if name != hue]
    others = [name for name in varied if name not in RIVALS] or varied
    unvaried = "method" if "method" in factors else factors[0] if factors else "length"
    return "length" if "length" in varied else others[-1] if others else _factor(unvaried, factors)


def _hue(table: pd.DataFrame, factors: list[str], hue: str | None, taken: str | None) -> str | None:
    free = [name for name in factors if name != taken]
    if hue is not None:
        return _factor(hue, free)
    varied = [name for name in varying(table, factors) if name != taken]
    return next((name for name in RIVALS if name in varied), None)


def _baseline(result: Any) -> str | None:
    return getattr(result, "attrs", {}).get("baseline")  # type: ignore[no-any-return]


def _label(name: str, table: pd.DataFrame, result: Any, printer: Printer) -> str:
    label = printer.metric(name, long=True)
    if name == "share":
        label += " of the items given" if "n_required" in table else " of examinees"
    if baseline := _baseline(result):
        factor = result.attrs.get("factor", "rule").replace("rule", "method")
        label = (
            f"{printer.metric(name)} less that of {printer.levels(factor, [baseline])[baseline]}"
        )
    banded = f"{name}_se" in table and table[f"{name}_se"].notna().any()
    space = "\n" if baseline else " "
    return f"{label}{space}(± 2 SE)" if banded else label


class _Grid:
    """One panel for each combination of the levels of some factors, `wanted` inches wide."""

    def __init__(
        self, table: pd.DataFrame, factors: list[str], ax: Any, printer: Printer, wanted: float = 0
    ) -> None:
        self._table, self._factors, self._own, self._printer = table, factors, ax is None, printer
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
            usual, height = (_PANEL[0], 1.0 + _PANEL[1] * rows) if factors else _ALONE
            self.width = max(usual - 0.6 * (not factors), min(wanted, 7 / columns))
            size = (0.8 + (self.width + 0.1) * columns, height)
            ax = new_panels(rows, columns, size, sharex=True, sharey=True)
        if np.size(ax) != rows * columns:
            raise ValueError(
                f"the figure has {rows} x {columns} panels, and ax holds {np.size(ax)}: pass one "
                "for each, or select levels first, with result.sel(...)"
            )
        self.panels = np.reshape(np.array(ax, object), (rows, columns))
        if not self._own:
            self.width = self.panels[0, 0].bbox.width / self.panels[0, 0].figure.dpi

    def series(self, hue: str | None) -> Iterator[tuple[Axes, pd.DataFrame, int, dict[str, Any]]]:
        """Yield each line's panel, its rows, its number and its look."""
        table, printer = self._table, self._printer
        positions = pd.factorize(table[hue])[0] if hue else np.zeros(len(table), int)
        printed = {
            name: printer.levels(name, table[name]) for name in [*self._factors, hue] if name
        }
        titles: dict[Axes, list[str]] = {}
        for (row, column, position), rows in table.groupby([*self._places, positions]):
            panel = self.panels[row, column]
            level = {name: names[rows[name].iloc[0]] for name, names in printed.items()}
            titles[panel] = [
                level[name]
                if name in ("model", "population", *RIVALS) or is_object(rows[name].iloc[0])
                else f"{printer.factor(name)}: {level[name]}"
                for name in self._factors
            ]
            label = {"label": wrapped(level[hue])} if hue else {}
            yield panel, rows, position, series_style(position) | label
        short = all("\n" not in wrapped(", ".join(parts)) for parts in titles.values())
        for panel, parts in titles.items() if self._factors else ():
            panel.set_title((", " if short else "\n").join(map(wrapped, parts)), fontsize="medium")

    def finish(self, x_label: str, y_label: str, hue: str | None, key: Sequence[str] = ()) -> Any:
        """Label the panels, and return them. The lines of `key` end the legend."""
        panels, figure = self.panels, self.panels[0, 0].figure
        whole = self._own and panels.size > 1
        if whole and len(panels) > 1:
            figure.supylabel(y_label, fontsize="medium", multialignment="center")
        else:
            for panel in panels[:, 0]:
                panel.set_ylabel(wrapped(y_label, int(12 * panel.bbox.height / figure.dpi)))
        for panel in panels[-1]:
            panel.set_xlabel(wrapped(x_label, int(self.width / _LETTER)))
        entries: dict[str, Any] = {}
        for panel in panels.flat:
            handles, labels = panel.get_legend_handles_labels()
            entries |= zip(labels, handles, strict=True)
        entries |= {wrapped(line): Line2D([], [], linestyle="none") for line in key}
        if entries:
            title = hue and self._printer.factor(hue)
            look = {"title": title, "frameon": False, "handlelength": 3, "alignment": "left"}
            place = {"loc": "outside right upper"} if whole else _BESIDE
            owner = figure if whole else panels[0, -1]
            legend = owner.legend(entries.values(), entries, **look | place)
            if self._own:
                figure.set_figwidth(
                    figure.get_figwidth() + legend.get_window_extent().width / figure.dpi
                )
        return panels if panels.size > 1 else panels[0, 0]
