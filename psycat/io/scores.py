"""Laying out scores for a spreadsheet."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    import xarray as xr

_BY_ATTRIBUTE = ("alpha", "mastered", "mastery", "undecided", "true_alpha")


def score_table(result: "xr.Dataset | Mapping[Any, Any]") -> pd.DataFrame:
    """Return scores, a simulation or live tests as a table with one row for each examinee.

    Parameters
    ----------
    result : xarray.Dataset or mapping
        From `psycat.score` or `psycat.simulate`; or each examinee's `AdaptiveTest`, or its report,
        by id.

    Returns
    -------
    DataFrame
        Every variable that has one value for an examinee, such as ``map_pattern`` and ``theta``;
        then for each attribute ``alpha_NAME`` (its digit in that pattern), ``mastered_NAME`` (1 if
        its probability is above one half) and ``mastery_NAME`` (that probability). With levels,
        ``probability_NAME=LEVEL`` follow. An examinee without an estimate has missing values.
        Live tests also have ``n_right`` (the sum of the scores), ``n_omitted``, ``n_skipped``,
        ``end_reason`` (empty while running) and ``notes``.

    See Also
    --------
    psycat.score, psycat.write_table

    Notes
    -----
    The most probable pattern is the best guess at all the attributes together, and its digit for
    one of them may differ from ``mastered``, the best guess at that one alone.

    Examples
    --------
    >>> import psycat
    >>> bank = psycat.ItemBank.dina([[1]], guess=0.2, slip=0.2)
    >>> table = psycat.io.score_table(psycat.score(bank, [[1], [None]]))
    >>> table["mastered_A1"].tolist()
    [1, <NA>]
    """
    data: Any = result if hasattr(result, "data_vars") else _join_reports(result)
    if "examinee" not in data.dims:
        data = data.expand_dims("examinee")
    by_attribute = {name: data[name].to_numpy() for name in _BY_ATTRIBUTE if name in data}
    if "mastery" in by_attribute:
        from ..scoring.posterior_kernels import TIE  # Numba, which reading files does not need

        by_attribute["mastered"] = (by_attribute["mastery"] > 0.5 + TIE).view(np.int8)
    single = [name for name, values in data.items() if values.dims == ("examinee",)]
    single.sort(key=lambda name: name != "n_answered")
    columns = {name: data[name].to_numpy() for name in single}
    estimates = [name for name in ("map_pattern", "n_modes") if name in columns]
    for name in (name for name in _BY_ATTRIBUTE if name in by_attribute):
        labels = [f"{name}_{attribute}" for attribute in data.indexes["attribute"]]
        columns |= dict(zip(labels, by_attribute[name].T, strict=True))
        estimates += labels if name != "true_alpha" else []
    if "level_probability" in data:
        by_level = data["level_probability"].stack(pair=["attribute", "level"])
        for (attribute, level), values in by_level.to_pandas().items():
            if values.any():  # another attribute may have more levels
                columns[f"probability_{attribute}={level}"] = values.to_numpy()
    table = pd.DataFrame(columns, data.indexes["examinee"])
    if "alpha" in data and (unscored := (by_attribute["alpha"] < 0).all(axis=1)).any():
        whole = [name for name in estimates if table[name].dtype.kind != "f"]
        table[whole] = table[whole].convert_dtypes().mask(np.tile(unscored[:, None], len(whole)))
    return table


def _join_reports(tests: Any) -> "xr.Dataset":
    import xarray as xr

    given = tests.values() if isinstance(tests, Mapping) else ()
    reports = [test.report() if hasattr(test, "report") else test for test in given]
    if not reports or not all(hasattr(report, "scores") for report in reports):
        raise ValueError(
            "a result of score or simulate is needed, or live tests by id, as in {'007': test}"
        )
    ids = pd.Index(list(tests), name="examinee", tupleize_cols=False)
    return xr.concat([report.scores for report in reports], ids, join="exact").assign(
        n_right=("examinee", [report.points[0] if report.points else None for report in reports]),
        n_omitted=("examinee", [len(report.omitted) for report in reports]),
        n_skipped=("examinee", [len(report.skipped) for report in reports]),
        end_reason=("examinee", [report.end_reason or "" for report in reports]),
        notes=("examinee", [" ".join(report.notes) for report in reports]),
    )
