"""A study's result laid out as the table of a paper."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from .._util.checks import check_choice, check_count, name_some
from .._util.types import Label
from .names import RIVALS, SHARES, Names, Printer, check_formulas
from .results import as_table, check_metric, varying
from .typesetting import PaperTable

if TYPE_CHECKING:
    import xarray as xr

METRIC = "metric"
MOST_CELLS = 20_000
# The value that a metric should be nearest to.
_GOALS: dict[str, float] = (
    dict.fromkeys(("pmr", "expected_pmr", "amr", "pcc", "sensitivity", "specificity"), math.inf)
    | dict.fromkeys(("rmse", "chi2", "overlap", "max_exposure", "unused", "seconds"), -math.inf)
    | dict.fromkeys(("overexposed", "underexposed", "mean_length"), -math.inf)
    | {"bias": 0.0, "coverage": 0.95}
)
_DIGITS = dict.fromkeys(("chi2", "overexposed", "underexposed", "mean_length", "sd_length"), 1)
_SELF_EXPLAINING = (METRIC, "model", *RIVALS)  # their levels need no title


def paper_table(
    result: xr.Dataset | pd.DataFrame | Mapping[Label, pd.DataFrame],
    metrics: str | Sequence[str] | None = None,
    *,
    rows: str | Sequence[str] | None = None,
    columns: str | Sequence[str] | None = None,
    best: str | Literal[False] | None = None,
    goals: Mapping[str, float] | None = None,
    digits: int | Mapping[str, int] | None = None,
    percent: bool = False,
    se: bool = True,
    names: Names = None,
    caption: str | None = None,
    label: str | None = None,
) -> PaperTable:
    r"""Lay out a study as a paper's table: "mean (SE)" cells, the best in bold, and a caption.

    Parameters
    ----------
    result : xarray.Dataset, DataFrame or mapping
        From :meth:`Study.run`, :func:`paired_differences`, :func:`summarize` or :func:`compare`,
        or tables of :func:`compare` by length.
    metrics : str or list of str, optional
        By default ``pmr``, or ``rmse`` without a diagnostic model.
    rows, columns : str or list of str, optional
        The factors down and across, the outermost first. ``"metric"`` counts as one, and so does
        a breakdown such as ``"attribute"``. By default several metrics go across, or else the
        methods. Whatever varies and is not named goes down, or across if only `rows` are given.
    best : str or False, optional
        The factor among whose levels the best value is bold; by default the method, or else the
        estimator. Values that print alike are both bold, and none is if all do.
    goals : mapping, optional
        For your own metrics, the value to be nearest to: ``numpy.inf`` if more is better.
    digits : int, or a mapping by metric, optional
        Decimal places.
    percent : bool
        Whether to print shares as percentages.
    se : bool
        Whether to put the Monte Carlo standard errors in parentheses.
    names : mapping, optional
        The text to print for any metric, factor or level. It may hold ``$maths$``.
    caption, label : str, optional
        The caption, which may hold ``$maths$``, and LaTeX's label. By default the caption names
        the metrics and the factors.

    Returns
    -------
    PaperTable
        It prints, shows in a notebook, and saves as LaTeX or HTML.

    See Also
    --------
    summarize : The same numbers in full, as a DataFrame.

    Examples
    --------
    >>> import pandas as pd, psycat
    >>> rules = pd.Index(["pwkl", "gdi"], name="method")
    >>> found = pd.DataFrame({"pmr": [0.791, 0.862], "pmr_se": 0.004, "chi2": [61.2, 70.9]}, rules)
    >>> psycat.paper_table(found, ["pmr", "chi2"], percent=True)
    PMR (%) and χ² by method
    --------------------------
    Method      PMR (%)     χ²
    --------------------------
    PWKL    79.1  (0.4)  61.2*
    GDI     86.2* (0.4)  70.9
    --------------------------
    Monte Carlo standard errors are in parentheses. The best method is marked *.
    """
    down, across = ([x] if isinstance(x, str) else list(x or ()) for x in (rows, columns))
    table, factors = as_table(result, "length", down + across)
    wanted = [metrics] if isinstance(metrics, str | None) else metrics
    chosen = list(dict.fromkeys(check_metric(table, factors, metric) for metric in wanted))
    if not chosen:
        raise ValueError("metrics is empty")
    down, across = _arrange(table, factors, len(chosen), down, across)
    compared = _compared(best, [name for name in down + across if name != METRIC])
    for name, given in (("goals", goals), ("digits", digits)):
        for metric in given if isinstance(given, Mapping) else ():
            check_choice(metric, chosen, f"metric in {name}:")

    printer, baseline = Printer(names), getattr(result, "attrs", {}).get("baseline")
    aims = {k: v for k, v in _GOALS.items() if baseline is None or math.isinf(v)} | {
        **(goals or {})
    }
    titles, parts = {}, []
    others = [name for name in down + across if name not in (METRIC, compared)]
    for metric in chosen:
        hundreds = percent and metric.removesuffix("_gain") in SHARES
        titles[metric] = printer.metric(metric) + " (%)" * hundreds
        scale, goal = 100 if hundreds else 1, aims.get(metric, math.nan)
        values = scale * table[metric]
        places = _places(metric, values, digits, hundreds)
        errors = scale * table.get(f"{metric}_se", values * np.nan) if se else values * np.nan
        shown = {"mean": _printed(values, places), "se": _printed(errors, places), METRIC: metric}
        bold = compared and _is_best(shown["mean"], scale * goal, [table[name] for name in others])
        parts.append((table[[n for n in down + across if n != METRIC]], shown | {"bold": bold}))

    labels = pd.concat([keys.assign(**{METRIC: shown[METRIC]}) for keys, shown in parts])
    cells = pd.concat([pd.DataFrame(shown) for _, shown in parts])
    printed = {n: printer.levels(n, table[n].tolist()) for n in labels if n != METRIC}
    printed[METRIC] = titles
    row, row_names = _axis(labels, down, printed)
    column, column_names = _axis(labels, across, printed)
    if len(row_names) * len(column_names) > MOST_CELLS:
        raise ValueError(f"the table has over {MOST_CELLS:,} cells: select some with result.sel")
    if pd.MultiIndex.from_arrays([row, column]).has_duplicates:
        raise ValueError("the result has several rows for one condition")
    grids = []
    for part, empty in (("mean", ""), ("se", ""), ("bold", False)):
        grids.append(np.full((len(row_names), len(column_names)), empty, object))
        grids[-1][row, column] = cells[part].to_numpy()

    by = _listed([_in_sentence(printer.factor(n)) for n in down + across if n != METRIC])
    first, *rest = titles.values()
    title = _listed([first, *map(_in_sentence, rest)]) + (f" by {by}" if by else "")
    if baseline is not None:
        factor = result.attrs.get("factor", "").replace("rule", "method")  # type: ignore[union-attr]
        title += f", less that of {printer.levels(factor, [baseline])[baseline]}"
    note = _note(result, table, bool(grids[1].any()))
    return PaperTable(
        grids[0],
        grids[1],
        grids[2],
        row_names,
        column_names if across else [(titles[chosen[0]],)],
        [printer.factor(name) for name in down],
        ["" if name in _SELF_EXPLAINING else printer.factor(name) for name in across] or [""],
        title if caption is None else check_formulas(caption),
        note,
        _in_sentence(printer.factor(compared)) if compared and grids[2].any() else "",
        label,
    )


def _arrange(
    table: pd.DataFrame, factors: list[str], n_metrics: int, down: list[str], across: list[str]
) -> tuple[list[str], list[str]]:
    """Return the factors down and across, with those that vary and were not named."""
    down, across = (
        [check_choice("method" if n == "rule" else n, [*factors, METRIC], "factor") for n in side]
        for side in (down, across)
    )
    named = down + across
    if len(set(named)) < len(named):
        raise ValueError(f"rows and columns name a factor twice: {name_some(named)}")
    first = [name for name in named if name != METRIC]
    left = [name for name in varying(table, [*dict.fromkeys(first + factors)]) if name not in named]
    left.sort(key=lambda name: name in RIVALS)  # so that the rivals stand side by side
    metric = [METRIC] * (n_metrics > 1 and METRIC not in named)
    if down and not across:
        return down, left + metric
    if not across and not metric and len(left) > 1:
        across = [next((name for name in RIVALS if name in left), left[-1])]
    return [name for name in left if name not in across] + down, across + metric


def _compared(best: str | Literal[False] | None, factors: list[str]) -> str | Literal[False]:
    if best is None:
        return next((name for name in RIVALS if name in factors), False)  # type: ignore[return-value]
    return best and check_choice(best, factors, "factor")


def _places(metric: str, values: pd.Series, digits: Any, hundreds: bool) -> int:
    given = digits.get(metric) if isinstance(digits, Mapping) else digits
    if given is not None:
        return check_count(given, "digits", 0, 15)
    name = metric.removesuffix("_gain")
    if name in _DIGITS or name in SHARES or name in ("bias", "rmse"):
        return 1 if hundreds else _DIGITS.get(name, 3)
    largest = values.abs().max()  # three significant digits
    return max(2 - math.floor(math.log10(largest)), 0) if 0 < largest < math.inf else 0


def _printed(values: pd.Series, places: int) -> pd.Series:
    return values.map(lambda value: f"{value:z.{places}f}" if math.isfinite(value) else "")


def _is_best(printed: pd.Series, goal: float, within: list[pd.Series]) -> pd.Series:
    """Return which of the values, as printed, are nearest `goal` in a group with worse ones."""
    values = pd.to_numeric(printed, errors="coerce")
    loss = (-np.sign(goal) * values if math.isinf(goal) else (values - goal).abs()).round(12)
    groups = loss.groupby(within or np.zeros(len(loss)))
    return (loss == groups.transform("min")) & (loss < groups.transform("max"))


def _axis(
    labels: pd.DataFrame, factors: list[str], printed: Mapping[str, Mapping[Any, str]]
) -> tuple[np.ndarray, list[tuple[str, ...]]]:
    """Return each cell's row or column, and their names; levels keep the study's order."""
    codes, levels = np.zeros((len(labels), len(factors) + 1), int), []
    for place, name in enumerate(factors):
        codes[:, place], found = pd.factorize(labels[name], sort=name in ("test_length", "ability"))
        levels.append([printed[name][level] for level in found.tolist()])
    kinds, places = np.unique(codes, axis=0, return_inverse=True)
    return places, [
        tuple(own[code] for own, code in zip(levels, kind, strict=False)) for kind in kinds
    ]


def _in_sentence(name: str) -> str:
    return name[:1].lower() + name[1:] if name[1:2].islower() else name


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _note(result: Any, table: pd.DataFrame, with_errors: bool) -> str:
    counts = (
        result.get("replications") if hasattr(result, "data_vars") else table.get("replications")
    )
    low, high = (0, 0) if counts is None else (int(counts.min()), int(counts.max()))
    span = f"{low:,}" if low == high else f"{low:,} to {high:,}"
    means = [f"Means over {span} replications."] * (high > 1)
    return " ".join(means + ["Monte Carlo standard errors are in parentheses."] * with_errors)
