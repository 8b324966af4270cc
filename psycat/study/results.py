"""From the figures of single cells to means, standard errors and paired differences."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._util.checks import check_choice, name_some
from .._util.types import Label
from ..simulation import metrics
from ..simulation.further_metrics import Entry

if TYPE_CHECKING:
    import xarray as xr

_OF_THE_RUN = {
    "seconds": "processor seconds for each examinee",
    "set_aside": "number of items that the calibration took out of use",
    "converged": "share of calibrations that converged",
}
METRICS = metrics.METRICS | _OF_THE_RUN
COLUMNS = {
    *(name + suffix for name in METRICS for suffix in ("", "_se", "_gain", "_gain_se")),
    "replications",
}
# xarray's sel takes method=... for an option of its own and selects nothing, without a word.
RULE = "rule"
RESERVED = {*COLUMNS, RULE, "metric", "replication", "by_replication", "drop", "tolerance"}
_SINGLE_VALUES = ["by_replication", "replication", "metric"]


class Cells:
    """The figures of each condition in each replication; NaN until they are known."""

    def __init__(self, keys: Sequence[str], replications: int) -> None:
        self.positions = {key: position for position, key in enumerate(keys)}
        self.done = np.zeros((len(keys), replications), bool)
        self.figures: dict[str, np.ndarray] = {}
        self.errors: dict[str, np.ndarray] = {}  # of one cell of each condition

    def put(self, position: int, replication: int, figures: Mapping[str, float]) -> None:
        """Record a finished cell."""
        self.done[position, replication] = True
        for name, value in figures.items():
            if math.isfinite(value) and not name.endswith("_se"):
                if name not in self.figures:
                    self.figures[name] = np.full(self.done.shape, np.nan)
                    self.errors[name] = np.full(len(self.done), np.nan)
                self.figures[name][position, replication] = value
                self.errors[name][position] = figures.get(f"{name}_se", np.nan)

    def arrays(self) -> tuple[list[str], np.ndarray, np.ndarray]:
        """Return the metrics in order, their values and the errors, with the metric last."""
        names = sorted(self.figures, key=_place)
        values = np.empty((*self.done.shape, len(names)))
        errors, shares = np.empty((len(self.done), len(names))), dict[str, list[int]]()
        for column, name in enumerate(names):
            values[..., column], errors[:, column] = self.figures[name], self.errors[name]
            if (entry := Entry.parse(name)) and entry.metric in ("share", "bank_share"):
                shares.setdefault(f"{entry.metric} {entry.by}", []).append(column)
        for columns in shares.values():  # a row that a cell's table lacks has a share of 0
            part = values[..., columns]
            values[..., columns] = np.where(
                np.isfinite(part).any(axis=-1, keepdims=True), np.nan_to_num(part), np.nan
            )
        return names, values, errors


def _place(name: str) -> tuple[Any, ...]:
    """Return a key that orders the metrics alike, whichever cell finished first."""
    metric, by, label = Entry.parse(name) or (name, "", 0)
    rank = -1 if metric == "share" else [*METRICS, metric].index(metric)
    return by, rank, metric, _in_reading_order(label)


def _in_reading_order(label: Any) -> tuple[Any, ...]:
    """Return a key under which numbers come first, and A2 before A10."""
    if not isinstance(label, str):
        return 0, label
    return 1, re.sub(r"\d+", lambda digits: digits[0].zfill(30), label), label


def _mean_and_error(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean over the replications, which are the last axis but one, and its error."""
    values = np.ascontiguousarray(values.swapaxes(-1, -2))  # the order of a sum follows the layout
    count = np.isfinite(values).sum(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(values, axis=-1) / count
        squares = np.nansum((values - mean[..., None]) ** 2, axis=-1)
        return mean, np.sqrt(squares / (count * (count - 1)))


def _variables(
    dims: Sequence[str], names: Sequence[str], mean: np.ndarray, error: np.ndarray
) -> dict[str, Any]:
    """Return a variable for each metric, with its error. A table's rows become a dimension."""
    variables: dict[str, Any] = {}
    tables: dict[str, dict[str, dict[Any, int]]] = {}
    for column, name in enumerate(names):
        if entry := Entry.parse(name):
            tables.setdefault(entry.by, {}).setdefault(entry.metric, {})[entry.label] = column
            continue
        variables[name] = dims, mean[..., column], {"long_name": METRICS.get(name, name)}
        if name != "converged":
            variables[f"{name}_se"] = dims, error[..., column]
    for by, table in tables.items():
        labels = sorted({label for rows in table.values() for label in rows}, key=_in_reading_order)
        variables[by] = by, np.array(labels)
        for metric, rows in table.items():
            columns = np.array([rows.get(label, -1) for label in labels])
            for suffix, values in (("", mean), ("_se", error)):
                found = np.where(columns >= 0, values[..., columns], np.nan)
                variables[f"{metric}_by_{by}{suffix}"] = (*dims, by), found
    return variables


def to_dataset(
    cells: Cells, levels: Mapping[str, np.ndarray], labels: Sequence[Mapping[str, Any]]
) -> xr.Dataset:
    """Return the result of a study with these `levels`; `labels` describe each condition."""
    import xarray as xr

    dims, shape = tuple(levels), tuple(map(len, levels.values()))
    finished, (names, values, own_errors) = cells.done.sum(axis=1), cells.arrays()
    mean, error = _mean_and_error(values)
    # A single replication has only the spread between its examinees to go by.
    error = np.where(finished[:, None] == 1, own_errors, error)
    variables = _variables(dims, names, *(x.reshape(*shape, len(names)) for x in (mean, error)))
    variables["replications"] = dims, finished.reshape(shape), {"long_name": "finished cells"}
    each = values.reshape(*shape, *values.shape[1:])
    variables["by_replication"] = (*dims, "replication", "metric"), each

    coords: dict[str, Any] = dict(levels)
    for name in (name for name in labels[0] if name not in levels):
        label = xr.Variable(dims, np.array([row[name] for row in labels]).reshape(shape))
        constant = [dim for dim in dims if (label == label.isel({dim: 0})).all()]
        coords[name] = label.isel(dict.fromkeys(constant, 0))
    coords |= {"replication": np.arange(cells.done.shape[1]), "metric": np.array(names, str)}
    result = xr.Dataset(variables, coords).rename(method=RULE)
    if result.sizes.get(RULE, 1) > 1:
        gains = paired_differences(result, factor=RULE)
        added: dict[str, Any] = {}
        for name in (name for name in names if name in gains and name not in _OF_THE_RUN):
            gain, gain_se = gains.variables[name], gains.variables[f"{name}_se"]
            gain.attrs = {"long_name": f"{name} less that of {gains.attrs['baseline']}"}
            added |= {f"{name}_gain": gain, f"{name}_gain_se": gain_se}
        result = result.assign(added)
    return result


def paired_differences(
    result: xr.Dataset, baseline: Label | None = None, factor: str | None = None
) -> xr.Dataset:
    r"""Compare the levels of one factor of a study with one of them, replication by replication.

    With :math:`d_r` the difference in replication :math:`r` of :math:`R`, the result is their mean,
    and its standard error is their standard deviation over :math:`\sqrt R`. What the two conditions
    share, such as the bank and the examinees, cancels.

    Parameters
    ----------
    result : xarray.Dataset
        From :meth:`Study.run`.
    baseline : label, optional
        The level to subtract; by default the first.
    factor : str, optional
        The factor whose levels are compared. By default it is the method if that varies, or else
        the only factor that varies or that has the level `baseline`.

    Returns
    -------
    xarray.Dataset
        Each metric less the baseline's, and the standard error of that difference (``pmr_se``,
        ...), which needs two replications.

    See Also
    --------
    summarize, paper_table, psycat.plot.curves : They all take the differences.

    Examples
    --------
    >>> import psycat
    >>> study = psycat.Study({"length": [3, 6]}, n_attributes=3, n_items=30, n=100, replications=2)
    >>> psycat.paired_differences(study.run())["mean_length"].values
    array([0., 3.])
    """
    import xarray as xr

    if "by_replication" not in getattr(result, "data_vars", ()):
        raise ValueError("result must come from Study.run")
    values = result["by_replication"].transpose(..., "replication", "metric")
    factors = [str(dim) for dim in values.dims[:-2]]
    factor = _compared_factor(result, factors, baseline) if factor is None else factor
    factor = check_choice(RULE if factor == "method" else factor, factors, "factor")
    levels = result.indexes[factor]
    baseline = levels[0] if baseline is None else baseline
    if baseline not in levels:
        raise ValueError(f"{factor} has no level {baseline!r}, only {name_some(levels)}")
    gaps = values.variable - values.variable.isel({factor: levels.get_loc(baseline)})
    names = values["metric"].to_numpy().tolist()
    variables = _variables(factors, names, *_mean_and_error(gaps.values))
    coords = {k: v.variable for k, v in values.coords.items() if k not in _SINGLE_VALUES}
    return xr.Dataset(variables, coords, {"baseline": str(baseline), "factor": factor})


def _compared_factor(result: xr.Dataset, factors: list[str], baseline: Any) -> str:
    varied = [name for name in factors if result.sizes[name] > 1] or factors
    fitting = [name for name in varied if baseline in result.indexes[name]] or varied
    if RULE in fitting or len(fitting) == 1:
        return RULE if RULE in fitting else fitting[0]
    choice = f"name one of {name_some(fitting)} with factor=..." if factors else "it has none"
    raise ValueError(f"the differences are between the levels of one factor of the study: {choice}")


def summarize(result: xr.Dataset, by: str | None = None) -> pd.DataFrame:
    """Return a study's result as a tidy table.

    Parameters
    ----------
    result : xarray.Dataset
        From :meth:`Study.run` or :func:`paired_differences`, or a selection from either.
    by : str, optional
        A breakdown that the study's `metrics` asked for, such as ``"attribute"``.

    Returns
    -------
    pandas.DataFrame
        One row a condition, or with `by` several: its levels (the rule as ``method``), then the
        metrics, their standard errors and the paired differences.

    See Also
    --------
    write_table : Exports it to CSV or xlsx.
    paper_table : A table to print.

    Examples
    --------
    >>> import psycat
    >>> study = psycat.Study({"length": [3, 6]}, n_attributes=3, n_items=30, n=100, replications=2)
    >>> psycat.summarize(study.run())[["method", "length", "mean_length"]]
      method  length  mean_length
    0   gini       3          3.0
    1   gini       6          6.0
    """
    if not hasattr(result, "data_vars") or "examinee" in result.dims or not result.data_vars:
        raise ValueError("result must come from Study.run; for one simulation, use evaluate")
    summary, tables = result.drop_vars(_SINGLE_VALUES, errors="ignore"), breakdowns_in(result)
    if by is not None:
        if not tables:
            raise ValueError(f"this study has no breakdowns: run it with metrics=['by_{by}']")
        by = check_choice(by, tables, "by")
        own = {str(name): str(name).replace(f"_by_{by}", "") for name in summary.data_vars}
        own = {name: short for name, short in own.items() if by in summary[name].dims}
        summary = summary[list(own)].rename(own)
    else:
        summary = summary.drop_dims(tables)
    dims = next(iter(summary.data_vars.values())).dims
    table = summary.expand_dims("_row").to_dataframe([*dims, "_row"]).reset_index()
    labels = [*dims, *(name for name in summary.coords if name not in dims)]
    names = sorted(map(str, summary.data_vars), key=lambda n: ("_gain" in n, n.endswith("_se")))
    table = table if by is None else table.dropna(how="all", subset=names, ignore_index=True)
    return table[labels + names].rename(columns={RULE: "method"})


def breakdowns_in(result: Any) -> list[str]:
    """Return the dimensions of `result` that are the rows of a breakdown, and no factors."""
    names = getattr(result, "data_vars", ())
    dims = getattr(result, "dims", ())
    return [str(dim) for dim in dims if any(name.endswith(f"_by_{dim}") for name in names)]


def condition_columns(table: pd.DataFrame) -> list[str]:
    """Return the columns of a summary that name the conditions, and hold no figures."""
    return [
        name
        for name in table
        if name not in COLUMNS and not str(name).endswith("_se") and f"{name}_se" not in table
    ]


def as_table(result: Any, key_name: str, wanted: Sequence[Any]) -> tuple[pd.DataFrame, list[str]]:
    """Return one row a condition, and the columns that name the conditions.

    The keys of a mapping of tables go by `key_name`. If one of the `wanted` factors is a breakdown,
    its rows count as conditions.
    """
    if hasattr(result, "data_vars"):
        table = summarize(result, next((by for by in breakdowns_in(result) if by in wanted), None))
    elif isinstance(result, Mapping | pd.DataFrame):
        table = result
        if isinstance(result, Mapping):  # tables of evaluate have no method, and may have key_name
            taken = any(key_name in part.index.names for part in result.values())
            table = pd.concat(result, names=["method" if taken else key_name])
        if all(table.index.names):
            labels = table.index.names
            table = table.reset_index()
            return table, [n for n in condition_columns(table) if n in labels or _is_text(table[n])]
        table = table.reset_index([name for name in table.index.names if name])
    else:
        raise ValueError(f"result must come from Study.run or compare, not {type(result).__name__}")
    return table, condition_columns(table)


def _is_text(column: pd.Series) -> bool:
    """Return whether `column` holds no measurements, which are floats."""
    return not pd.api.types.is_float_dtype(column)


def varying(table: pd.DataFrame, factors: Sequence[str]) -> list[str]:
    """Return the factors that tell more conditions apart than those before them do."""
    kept: list[str] = []
    for name in factors:
        if table.groupby([*kept, name]).ngroups > (table.groupby(kept).ngroups if kept else 1):
            kept.append(name)
    return kept


def check_metric(table: pd.DataFrame, factors: Sequence[str], metric: str | None) -> str:
    """Return the column of `table` that `metric` spells; by default the main one."""
    found = [name for name in table if name not in factors and not name.endswith("_se")]
    main = next((name for name in ("pmr", "rmse") if name in found), found[0] if found else "pmr")
    return check_choice(metric or main, found, "metric")
