"""The bank's JSON format."""

from __future__ import annotations

import itertools
import json
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .._util.checks import plain
from .._util.labels import check_unique
from .._util.storage import add_header, check_header, reading
from .item_models import join_tables, table_starts
from .parts import Ability, Diagnosis, check_ability, check_diagnosis
from .patterns import to_codes, to_strings
from .qmatrix import check_q

if TYPE_CHECKING:
    from .bank import ItemBank

VERSION = 1


def to_document(bank: ItemBank) -> dict[str, Any]:
    """Return everything in `bank` as JSON values."""
    document: dict[str, Any] = {"items": _labels(bank.items, "item")}
    if bank.has_diagnosis:
        q, tables, models, patterns, prior = bank.diagnosis
        cells, bounds = tables.tolist(), itertools.pairwise(table_starts(q).tolist())
        document["diagnosis"] = {
            "attributes": _labels(patterns.attributes, "attribute"),
            "hierarchy": [list(pair) for pair in patterns.hierarchy],
            "q": to_strings(to_codes(q), q.shape[1]).tolist(),
            "models": models.tolist(),
            "tables": [cells[start:end] for start, end in bounds],
            "prior": None if prior is None else prior.tolist(),
        }
    if bank.has_irt:
        a, b, c, mean, sd = bank.ability
        columns = {"a": a.tolist(), "b": b.tolist(), "c": c.tolist()}
        document["irt"] = {**columns, "theta_mean": mean, "theta_sd": sd}
    metadata = bank.metadata
    document["metadata"] = [
        {"name": name, **_column_to_json(metadata[name])}
        for name in _labels(metadata.columns, "metadata column")
    ]
    return add_header(document, "bank", VERSION)


def from_document(
    document: Any, source: object
) -> tuple[pd.Index, Diagnosis | None, Ability | None, pd.DataFrame]:
    """Return the checked parts of a stored bank."""
    document = check_header(document, "bank", VERSION, source)
    with reading(source):
        items = pd.Index(document["items"], name="item")
        check_unique(items, "this item")
        diagnosis = ability = None
        if "diagnosis" in document or "irt" not in document:
            part = document["diagnosis"]
            rows = [[int(digit) for digit in row] for row in part["q"]]
            q = check_q(pd.DataFrame(rows, items, part["attributes"]), may_be_wide=True)
            tables = join_tables(q, part["tables"], "tables")
            diagnosis = check_diagnosis(q, tables, part["models"], part["prior"], part["hierarchy"])
        if "irt" in document:
            fields = (document["irt"][name] for name in ("a", "b", "c", "theta_mean", "theta_sd"))
            ability = check_ability(items, *fields)
        metadata = pd.DataFrame(index=items)
        for column in document["metadata"]:
            metadata[column["name"]] = _column_from_json(column).set_axis(items)
    return items, diagnosis, ability, metadata


def _labels(labels: pd.Index, what: str) -> list[Any]:
    values = [plain(label) for label in labels.tolist()]
    for label in values:
        if not isinstance(label, str | int | float):
            raise ValueError(f"the {what} label {label!r} cannot be stored: use text or a number")
    return values


def _column_to_json(column: pd.Series) -> dict[str, Any]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return {
            "dtype": "category",
            "categories": _column_to_json(pd.Series(column.cat.categories, name=column.name)),
            "ordered": column.cat.ordered,
            "values": column.cat.codes.tolist(),
        }
    values = [plain(value) for value in column.astype(object).where(column.notna(), None)]
    if column.dtype.kind in "mM" or (column.dtype.kind == "f" and np.isinf(column).any()):
        values = [None if value is None else str(value) for value in values]
    try:
        unchanged = json.loads(json.dumps(values, allow_nan=False)) == values
    except (TypeError, ValueError):
        unchanged = False
    if not unchanged:
        raise ValueError(
            f"the metadata {column.name!r} cannot be stored without loss: a column may hold text, "
            "numbers, booleans, pandas dates, categories, or lists and dicts of text and numbers"
        )
    # pandas 2 keeps text as "object" and pandas 3 as "str": name both alike.
    text = str(column.dtype) in ("object", "str") and all(isinstance(v, str | None) for v in values)
    return {"dtype": "text" if text else str(column.dtype), "values": values}


def _column_from_json(stored: dict[str, Any]) -> pd.Series:
    values, dtype = stored["values"], stored["dtype"]
    if dtype == "category":
        categories = _column_from_json(stored["categories"])
        return pd.Series(pd.Categorical.from_codes(values, categories, stored["ordered"]))
    if dtype == "text":
        return pd.Series(values)
    return pd.Series(values, dtype=object).astype(dtype)
