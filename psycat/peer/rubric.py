"""Rubrics: each criterion is graded by itself, and the results stand side by side."""

from collections.abc import Hashable, Mapping, Sequence

import pandas as pd
import xarray as xr

from .._util.checks import name_some
from .._util.labels import locate
from .course import ByStudent, Scale
from .reading import read_teacher


def split_teacher(
    teacher: ByStudent | None, criteria: Sequence[Hashable]
) -> list[pd.Series | None]:
    """Return the teacher's grades in each of the `criteria`."""
    if isinstance(teacher, xr.DataArray):
        teacher = teacher.to_series()
    elif isinstance(teacher, Mapping):
        teacher = pd.Series(teacher, dtype=object)
    if teacher is None or (isinstance(teacher, pd.Series) and teacher.empty):
        return [None] * len(criteria)
    marks = teacher if isinstance(teacher, pd.Series) else read_teacher(teacher, criteria=criteria)
    level = marks.index.names.index("criterion") if "criterion" in marks.index.names else -1
    named = marks.index.get_level_values(level)
    position = locate(named, pd.Index(criteria))
    if marks.index.nlevels < 2 or (position < 0).any():
        raise ValueError(
            f"each of the teacher's grades needs a gradee and one of the criteria "
            f"{name_some(criteria)}, not {name_some(named[position < 0].unique(), 3)}"
        )
    return [marks[position == k].droplevel(level) for k in range(len(criteria))]


def split_scale(scale: Scale, criteria: Sequence[Hashable]) -> list[Scale]:
    """Return each criterion's scale. A mapping that names no criterion is one by assignment."""
    if not isinstance(scale, Mapping):
        return [scale] * len(criteria)
    position, scales = locate(criteria, pd.Index(list(scale))), list(scale.values())
    if (position < 0).all():
        return [scale] * len(criteria)
    if (position < 0).any():
        absent = name_some(pd.Index(criteria)[position < 0])
        raise ValueError(f"scale has no entry for the criterion {absent}")
    return [scales[k] for k in position]


def join_criteria(results: list[xr.Dataset], criteria: Sequence[Hashable]) -> xr.Dataset:
    """Return the criteria's results along one more dimension, with each submission's total."""
    joined = xr.concat(
        results,
        pd.Index(criteria, name="criterion"),
        data_vars="all",
        coords="minimal",
        compat="override",
        join="outer",
        fill_value={"n_given": 0, "n_reviews": 0, "submitted": False},
    ).transpose(..., "criterion")
    total = joined["score"].sum("criterion", skipna=False)
    joined["total"] = total.assign_attrs(long_name="sum of the criteria's scores")
    for name in results[0].attrs.keys() - {"model", "level"}:  # a published model's hyperparameters
        joined.attrs[name] = [result.attrs[name] for result in results]
    return joined
