"""From the figures of single cells to means, standard errors and paired differences."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._util.checks import check_choice, name_some

if TYPE_CHECKING:
    import xarray as xr

METRICS = {
    "pmr": "share of patterns right",
    "amr": "share of attributes right",
    "bias": "mean of estimated minus true ability",
    "rmse": "root mean square error of ability",
    "chi2": "skew of the exposure rates",
    "overlap": "share of items that two tests have in common",
    "max_exposure": "highest exposure rate",
    "unused": "share of items never given",
    "mean_length": "mean number of items",
    "seconds": "processor seconds for each examinee",
    "converged": "share of calibrations that converged",
}
_COMPARED = tuple(METRICS)[:-2]
COLUMNS = {
    *(name + suffix for name in METRICS for suffix in ("", "_se", "_gain", "_gain_se")),
    "replications",
}
# xarray's sel takes method=... for an option of its own and selects nothing, without a word.
RULE = "rule"
RESERVED = {*COLUMNS, RULE, "metric", "replication", "by_replication", "drop", "tolerance"}


class Cells:
    """The figures of each condition in each replication; NaN until they are known."""

    def __init__(self, keys: Sequence[str], replications: int) -> None:
        self.positions = {key: position for position, key in enumerate(keys)}
        self.done = np.zeros((len(keys), replications), bool)
        self.values = np.full((*self.done.shape, len(METRICS)), np.nan)
        self.errors = np.full((len(keys), len(METRICS)), np.nan)

    def put(self, position: int, replication: int, figures: Mapping[str, float]) -> None:
        """Record a finished cell."""
        self.done[position, replication] = True
        self.values[position, replication] = [figures.get(name, np.nan) for name in METRICS]
        self.errors[position] = [figures.get(f"{name}_se", np.nan) for name in METRICS]


def _mean_and_error(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean over the last axis, leaving out NaN, and its standard error."""
    values = np.ascontiguousarray(values)  # the order of a sum follows the layout
    count = np.isfinite(values).sum(axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = np.nansum(values, axis=-1) / count
        squares = np.nansum((values - mean[..., None]) ** 2, axis=-1)
        return mean, np.sqrt(squares / (count * (count - 1)))


def to_dataset(
    cells: Cells, levels: Mapping[str, np.ndarray], labels: Sequence[Mapping[str, Any]]
) -> xr.Dataset:
    """Return the result of a study with these `levels`; `labels` describe each condition."""
    import xarray as xr

    dims, shape = tuple(levels), tuple(map(len, levels.values()))
    finished = cells.done.sum(axis=1)
    known = np.isfinite(cells.values).any(axis=(0, 1))
    variables: dict[str, Any] = {}
    for column in np.flatnonzero(known):
        name = list(METRICS)[column]
        mean, error = _mean_and_error(cells.values[:, :, column])
        variables[name] = dims, mean.reshape(shape), {"long_name": METRICS[name]}
        if name != "converged":
            # A single replication has only the spread between its examinees to go by.
            error = np.where(finished == 1, cells.errors[:, column], error)
            variables[f"{name}_se"] = dims, error.reshape(shape)
    variables["replications"] = dims, finished.reshape(shape), {"long_name": "finished cells"}
    each = cells.values[:, :, known].reshape(*shape, cells.done.shape[1], known.sum())
    variables["by_replication"] = (*dims, "replication", "metric"), each

    coords: dict[str, Any] = dict(levels)
    for name in (name for name in labels[0] if name not in levels):
        values = xr.Variable(dims, np.array([row[name] for row in labels]).reshape(shape))
        constant = [dim for dim in dims if (values == values.isel({dim: 0})).all()]
        coords[name] = values.isel(dict.fromkeys(constant, 0))
    coords |= {"replication": np.arange(cells.done.shape[1]), "metric": np.array([*METRICS])[known]}
    result = xr.Dataset(variables, coords).rename(method=RULE)
    if result.sizes.get(RULE, 1) > 1:
        gains = paired_differences(result)
        for name in (name for name in _COMPARED if name in gains):
            about = {"long_name": f"{name} less that of {gains.attrs['baseline']}"}
            result[f"{name}_gain"] = gains[name].assign_attrs(about)
            result[f"{name}_gain_se"] = gains[f"{name}_se"]
    return result


def paired_differences(result: xr.Dataset, baseline: Any = None, factor: str = RULE) -> xr.Dataset:
    """Compare the levels of one factor of a study with one of them, replication by replication.

    Parameters
    ----------
    result : xarray.Dataset
        From :meth:`Study.run`.
    baseline : label, optional
        The level to subtract; by default the first.
    factor : str
        The factor whose levels are compared.

    Returns
    -------
    xarray.Dataset
        Each metric less the baseline's, and the standard error of that difference (``pmr_se``,
        ...), which needs two replications. :func:`summarize` and the study's figures take it.
    """
    import xarray as xr

    if "by_replication" not in getattr(result, "data_vars", ()):
        raise ValueError("result must come from Study.run")
    values = result["by_replication"]
    factors = [str(dim) for dim in values.dims if dim not in ("replication", "metric")]
    factor = check_choice(RULE if factor == "method" else factor, factors, "factor")
    levels = result.indexes[factor]
    baseline = levels[0] if baseline is None else baseline
    if baseline not in levels:
        raise ValueError(f"{factor} has no level {baseline!r}, only {name_some(levels)}")
    variables: dict[str, Any] = {}
    for name in values["metric"].to_numpy().tolist():
        own = values.sel(metric=name, drop=True).transpose(*factors, "replication").variable
        mean, error = _mean_and_error((own - own.isel({factor: levels.get_loc(baseline)})).values)
        variables |= {name: (factors, mean), f"{name}_se": (factors, error)}
    coords = values.isel(replication=0, metric=0, drop=True).coords if variables else None
    return xr.Dataset(variables, coords, {"baseline": str(baseline)})


def summarize(result: xr.Dataset) -> pd.DataFrame:
    """Return a study's result as a tidy table.

    Parameters
    ----------
    result : xarray.Dataset
        From :meth:`Study.run` or :func:`paired_differences`, or a selection from either.

    Returns
    -------
    pandas.DataFrame
        One row a condition: its levels (the rule as ``method``), then the metrics, their standard
        errors and the paired differences. :func:`write_table` exports it to CSV, xlsx or LaTeX.
    """
    if not hasattr(result, "data_vars") or "examinee" in result.dims or not result.data_vars:
        raise ValueError("result must come from Study.run; for one simulation, use evaluate")
    summary = result.drop_vars(["by_replication", "replication", "metric"], errors="ignore")
    dims = next(iter(summary.data_vars.values())).dims
    table = summary.expand_dims("_row").to_dataframe([*dims, "_row"]).reset_index()
    labels = [*dims, *(name for name in summary.coords if name not in dims)]
    names = sorted(map(str, summary.data_vars), key=lambda n: ("_gain" in n, n.endswith("_se")))
    return table[labels + names].rename(columns={RULE: "method"})
