"""Laying out scores for a spreadsheet."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    import xarray as xr

_BY_ATTRIBUTE = ("alpha", "mastery", "undecided", "true_alpha")


def score_table(result: Any) -> pd.DataFrame:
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
        then ``alpha_NAME`` (0 or 1) and ``mastery_NAME`` (a probability) for each attribute.
        Live tests also have ``n_right`` (the sum of the scores), ``n_omitted``, ``n_skipped``,
        ``end_reason`` (empty while running) and ``notes``.
    """
    if not hasattr(result, "data_vars"):
        result = _join_reports(result)
    if "examinee" not in result.dims:
        result = result.expand_dims("examinee")
    single = [name for name, values in result.items() if values.dims == ("examinee",)]
    single.sort(key=lambda name: name != "n_answered")
    tables = [pd.DataFrame({name: result[name].to_numpy() for name in single})]
    for name in (name for name in _BY_ATTRIBUTE if name in result):
        columns = [f"{name}_{attribute}" for attribute in result.indexes["attribute"]]
        tables.append(pd.DataFrame(result[name].to_numpy(), columns=columns))
    return pd.concat(tables, axis=1).set_axis(result.indexes["examinee"])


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
