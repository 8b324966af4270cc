"""The bank's JSON format.

Version 2 adds fields to version 1, each left out where it has its default. So the content of a
bank that version 1 could hold, and the hash by which stored tests know it, are the same in both.
"""

import dataclasses
import hashlib
import itertools
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from .._util.checks import check_choice, check_count, check_number, plain
from .._util.labels import check_unique
from .._util.storage import add_header, check_header, reading
from .ability import Ability, ScaleError, check_logistic
from .ability_models import ABILITY_MODELS
from .coding import check_categories
from .contents import ON_TRIAL, STANDINGS, Contents, Standing
from .diagnosis import Diagnosis, Tally, check_diagnosis
from .item_model import MAX_CATEGORIES, ItemModel, find_own
from .patterns import to_codes
from .qmatrix import check_q
from .reduced_patterns import join_tables
from .score_scale import ScoreScale

VERSION = 2


def to_document(contents: Contents) -> dict[str, Any]:
    """Return everything in a bank as JSON values."""
    document: dict[str, Any] = {"items": _labels(contents.items, "item")}
    if contents.diagnosis:
        document["diagnosis"] = _diagnosis_to_json(contents.diagnosis)
    if contents.ability:
        document["irt"] = _ability_to_json(contents.ability)
    metadata = contents.metadata_table()
    document["metadata"] = [
        {"name": name, **_column_to_json(metadata[name])}
        for name in _labels(metadata.columns, "metadata column")
    ]
    groups = zip(
        _labels(pd.Index(list(contents.groups)), "group"), contents.groups.values(), strict=True
    )
    optional = {
        "standing": [[item, *standing] for item, standing in sorted(contents.standing.items())],
        "categories": [
            [item, list(labels)] for item, labels in sorted(contents.categories.items())
        ],
        "groups": [
            {"name": name, **group._replace(prior=_listed(group.prior))._asdict()}
            for name, group in groups
        ],
        "notes": list(contents.notes),
    }
    return add_header(document | {k: v for k, v in optional.items() if v}, "bank", VERSION)


def fingerprint(contents: Contents) -> str:
    """Return a hash of a bank's document, whatever the format's version and the notes."""
    content = to_document(contents._replace(notes=()))
    del content["version"]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def from_document(document: Any, source: object, models: Iterable[ItemModel] = ()) -> Contents:
    """Return the checked contents of a stored bank; `models` are the user's own."""
    document = check_header(document, "bank", VERSION, source)
    models = list(models)
    with reading(source):
        items = pd.Index(document["items"], name="item")
        check_unique(items, "this item")
        diagnosis = ability = None
        if "diagnosis" in document or "irt" not in document:
            diagnosis = _diagnosis_from_json(document["diagnosis"], items, models)
        if "irt" in document:
            ability = _ability_from_json(document["irt"], items, models)
            if error := document["irt"].get("scale_error"):
                numbers = (check_number(error[name], name) for name in ScaleError._fields)
                ability = dataclasses.replace(ability, scale_error=ScaleError(*numbers))
            if "answers" in document["irt"]:
                tally = _ability_tally_from_json(document["irt"]["answers"], len(items))
                ability = dataclasses.replace(ability, tally=tally)
            if scale := document["irt"].get("scale"):
                ability = dataclasses.replace(ability, scale=ScoreScale(**scale))
        metadata = pd.DataFrame(index=items)
        for column in document["metadata"]:
            metadata[column["name"]] = _column_from_json(column).set_axis(items)
        standing = {
            check_count(item, "an item's position", 0, len(items) - 1): Standing(
                check_choice(name, STANDINGS[1:], "standing"), str(reason)
            )
            for item, name, reason in document.get("standing", ())
        }
        named = {items[item]: labels for item, labels in document.get("categories", ())}
        contents = Contents(
            items, diagnosis, ability, metadata, standing, check_categories(named, items)
        )
        groups = {group.pop("name"): group for group in map(dict, document.get("groups", ()))}
        notes = document.get("notes", [])
        if not (isinstance(notes, list) and all(isinstance(note, str) for note in notes)):
            raise ValueError("the notes must be a list of texts")
        contents = contents.with_groups(groups).with_notes(notes)
        contents.n_categories()
    return _with_placeholders_on_trial(contents) if document["version"] == 1 else contents


def _with_placeholders_on_trial(contents: Contents) -> Contents:
    """Version 1 had no standing, and gave an item that could not be estimated a flat curve."""
    flat = np.ones(len(contents.items), bool)
    if diagnosis := contents.diagnosis:
        ends = (
            f.reduceat(diagnosis.tables, diagnosis.starts[:-1]) for f in (np.minimum, np.maximum)
        )
        flat &= np.equal(*ends)
    if ability := contents.ability:
        flat &= np.abs(ability.a) <= 1e-3 / max(ability.sd, 1)
    placeholders = [] if flat.all() else np.flatnonzero(flat).tolist()
    return contents._replace(
        standing=dict.fromkeys(placeholders, Standing(ON_TRIAL, "it could not be estimated"))
    )


def _listed(values: np.ndarray | None) -> Any:
    return None if values is None else values.tolist()


def _ragged(table: np.ndarray) -> list[list[float]]:
    return [[value for value in row if value == value] for row in table.tolist()]


def _padded(rows: list[list[float]], n_items: int) -> np.ndarray:
    columns = list(itertools.zip_longest(*rows, fillvalue=np.nan))
    return np.array(columns, float).T.reshape(n_items, -1)


def _diagnosis_to_json(diagnosis: Diagnosis) -> dict[str, Any]:
    patterns, cells = diagnosis.patterns, diagnosis.tables.tolist()
    part = {
        "attributes": _labels(patterns.names, "attribute"),
        "hierarchy": [list(pair) for pair in patterns.hierarchy],
        "q": patterns.strings(to_codes(diagnosis.q)).tolist(),
        "models": diagnosis.models.tolist(),
        "tables": [cells[a:b] for a, b in itertools.pairwise(diagnosis.starts.tolist())],
        "prior": _listed(diagnosis.prior),
    }
    if patterns.has_levels:
        part["levels"] = patterns.n_levels.tolist()
    if not diagnosis.is_dichotomous:
        part["n_categories"] = diagnosis.n_categories.tolist()
    if diagnosis.own:
        part["own_models"] = sorted(diagnosis.own)
        part["parameters"] = _ragged(diagnosis.own_parameters)
    if tally := diagnosis.tally:
        answers = np.split(tally.answers, diagnosis.starts[1:-1])
        part["answers"] = [None if np.isnan(own).any() else own.tolist() for own in answers]
        labels = patterns.strings(tally.codes).tolist()
        part["examinees"] = dict(zip(labels, tally.examinees.tolist(), strict=True))
    return part


def _counts(stored: list[int]) -> np.ndarray:
    return np.array([check_count(n, "a number of scores", 2, MAX_CATEGORIES) for n in stored])


def _diagnosis_from_json(
    part: dict[str, Any], items: pd.Index, models: list[ItemModel]
) -> Diagnosis:
    labels, levels = items, part.get("levels")
    if "n_categories" in part:
        n_steps = _counts(part["n_categories"]) - 1
        steps = np.concatenate([np.arange(1, n + 1) for n in n_steps])
        labels = pd.MultiIndex.from_arrays([items.repeat(n_steps), steps])
    rows = [[int(digit) for digit in row] for row in part["q"]]
    q = check_q(pd.DataFrame(rows, labels, part["attributes"]), levels=levels, may_be_wide=True)
    tables = join_tables(q.clip(upper=1), part["tables"], "tables")
    own = find_own(part.get("own_models", ()), models)
    built_in = ["gdina" if name in own else name for name in part["models"]]
    diagnosis = check_diagnosis(q, tables, built_in, part["prior"], part["hierarchy"], levels)
    if "answers" in part:
        diagnosis = dataclasses.replace(diagnosis, tally=_tally_from_json(part, diagnosis))
    if not own:
        return diagnosis
    names, parameters = np.array(part["models"], object), _padded(part["parameters"], len(items))
    return dataclasses.replace(diagnosis, models=names, own=own, own_parameters=parameters)


def _tally_from_json(part: dict[str, Any], diagnosis: Diagnosis) -> Tally:
    steps = zip(part["answers"], np.diff(diagnosis.starts).tolist(), strict=True)
    answers = np.vstack(
        [np.full((n, 2), np.nan) if own is None else np.reshape(own, (n, 2)) for own, n in steps]
    ).astype(float)
    examinees = np.array(list(dict(part["examinees"]).values()), float)
    counts = np.append(answers[~np.isnan(answers).all(axis=1)], examinees)
    if not (np.isfinite(counts) & (counts >= 0)).all():
        raise ValueError("the counts of answers and examinees must be numbers from 0")
    return Tally(answers, diagnosis.patterns.parse(part["examinees"], "examinees"), examinees)


def _ability_to_json(ability: Ability) -> dict[str, Any]:
    if ability.is_logistic:
        part = {name: getattr(ability, name).tolist() for name in "abc"}
    else:
        part = {
            "models": ability.models.tolist(),
            "n_categories": ability.n_categories.tolist(),
            "parameters": _ragged(ability.parameters),
        }
    if ability.scale_error:
        part["scale_error"] = ability.scale_error._asdict()
    if ability.tally is not None and any(rows := _ragged(ability.tally)):
        part["answers"] = [row or None for row in rows]
    if ability.scale:
        part["scale"] = dataclasses.asdict(ability.scale)
    return part | {"theta_mean": ability.mean, "theta_sd": ability.sd}


def _ability_from_json(part: dict[str, Any], items: pd.Index, models: list[ItemModel]) -> Ability:
    prior = part["theta_mean"], part["theta_sd"]
    if "models" not in part:
        return check_logistic(items, part["a"], part["b"], part["c"]).with_prior(*prior)
    names = np.array(part["models"], object).reshape(len(items))
    own = find_own([name for name in dict.fromkeys(names) if name not in ABILITY_MODELS], models)
    counts = _counts(part["n_categories"]).reshape(len(items))
    ability = Ability(names, _padded(part["parameters"], len(items)), counts, own=own)
    return ability.with_prior(*prior).check(items)


def _ability_tally_from_json(rows: list[list[float] | None], n_items: int) -> np.ndarray:
    tally = np.array([[np.nan] * 3 if row is None else row for row in rows], float)
    given = tally.reshape(n_items, 3)[[row is not None for row in rows]]
    if not (np.isfinite(given).all() and (given[:, ::2] > 0).all()):
        raise ValueError("an item's answers must be a positive count, a mean and a positive spread")
    return tally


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
