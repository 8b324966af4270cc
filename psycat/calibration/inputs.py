"""Lining up what users give to :func:`psycat.calibrate`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._util.alignment import by_item, item_order, unlabelled
from .._util.checks import check_choice, name_some, plain
from .._util.labels import align, check_unique, locate
from ..models.bank import ItemBank
from ..models.item_models import MODELS
from ..models.qmatrix import check_q
from ..models.responses import Responses, check_responses
from ..models.sample import Sample

WEIGHTINGS = ("frequency", "sampling")


def line_up(
    responses: Any, q: Any, fixed: ItemBank | None
) -> tuple[Responses, pd.DataFrame | None]:
    """Return the responses and the Q-matrix on the same items, any fixed ones first."""
    if isinstance(responses, pd.Series) and responses.index.nlevels == 2:
        # Under pandas 2.2, unstack(sort=False) puts answers under the wrong items.
        examinees, items = (responses.index.unique(level) for level in range(2))
        responses = responses.unstack().reindex(index=examinees, columns=items)
    data = check_responses(responses)
    if 0 in data.codes.shape:
        raise ValueError(f"there are no responses: the table has shape {data.codes.shape}")
    table = None if q is None else check_q(q, may_be_wide=fixed is not None)
    if table is not None and not table.index.equals(data.items):
        named = isinstance(responses, pd.DataFrame) or hasattr(responses, "to_pandas")
        if named and isinstance(q, pd.DataFrame) and not unlabelled(table.index, data.items):
            if fixed is None:
                table = table.iloc[item_order(table.index, data.items, "the Q-matrix")]
                table = table.set_axis(data.items)
        elif len(table) != len(data.items):
            raise ValueError(
                f"the Q-matrix has {len(table)} rows, and the responses have {len(data.items)} "
                "columns; without labels on both, they must list the same items in the same order"
            )
        elif data.items.equals(pd.RangeIndex(len(table))):
            data = data._replace(items=table.index)
        else:
            table = table.set_axis(data.items)
    return (data, table) if fixed is None else _join_fixed(data, table, fixed)


def _join_fixed(
    data: Responses, q: pd.DataFrame | None, fixed: ItemBank
) -> tuple[Responses, pd.DataFrame | None]:
    new = data.items[locate(data.items, fixed.items) < 0]
    items = fixed.items.append(new).rename("item") if len(new) else fixed.items
    codes = np.full((len(data.codes), len(items)), -1, np.int8)
    codes[:, locate(data.items, items)] = data.codes
    if codes[:, : len(fixed)].max() < 0:
        raise ValueError(
            f"nobody answered a fixed item ({name_some(fixed.items, 3)}), so nothing links the "
            f"items {name_some(new, 3)} to the bank"
        )
    if q is not None:
        if not q.columns.equals(fixed.attributes):
            default = [f"A{k + 1}" for k in range(len(fixed.attributes))]
            if q.columns.tolist() != default:
                q = q.iloc[:, align(q.columns, fixed.attributes, "attribute", "the Q-matrix")]
        rows = locate(q.index, fixed.items)
        differs = (q.to_numpy()[rows >= 0] != fixed.diagnosis.q[rows[rows >= 0]]).any(axis=1)
        if differs.any():
            raise ValueError(
                "the Q-matrix and the fixed bank disagree on the attributes of item "
                f"{name_some(q.index[rows >= 0][differs])}"
            )
        added = q.to_numpy()[rows < 0][align(q.index[rows < 0], new, "item", "the Q-matrix")]
        q = pd.DataFrame(np.vstack([fixed.diagnosis.q, added]), items, fixed.attributes)
    return Responses(codes, data.examinees, items), q


def name_models(model: Any, items: pd.Index, fixed: ItemBank | None) -> list[str]:
    """Return the model of each item; a fixed item keeps its own."""
    old = [] if fixed is None else fixed.diagnosis.models.tolist()
    new = items[len(old) :]
    if isinstance(model, Mapping | pd.Series):
        model = pd.Series(model)
        model = model[locate(model.index, items[: len(old)]) < 0]
    elif np.shape(model) == (len(items),) and old:
        raise ValueError("with fixed items, give one model, or one for each new item by its label")
    given = by_item(model, new, "model").tolist()
    names = {name: check_choice(name, MODELS, "item model") for name in set(given)}
    return old + [names[name] for name in given]


def weigh(data: Responses, weights: Any, weighting: str | None) -> Sample:
    """Return the sample of `data` under these case weights."""
    if weighting is not None:
        weighting = check_choice(weighting, WEIGHTINGS, "weighting")
    if weights is not None:
        weights = _check_weights(weights, data.examinees)
        weighting = weighting or ("sampling" if (weights % 1).any() else "frequency")
    sample = Sample.merge(data.codes, weights, weighting == "sampling")
    if not len(sample.answers):
        raise ValueError("there are no answers: every one is missing, or has a weight of zero")
    return sample


def _check_weights(weights: Any, examinees: pd.Index) -> np.ndarray:
    if isinstance(weights, Mapping):
        weights = pd.Series(weights)
    if isinstance(weights, pd.Series):
        in_order = len(weights) == len(examinees) and unlabelled(weights.index, examinees)
        if not (weights.index.equals(examinees) or in_order):
            check_unique(examinees, "in the responses, this examinee")
            weights = weights.iloc[align(weights.index, examinees, "examinee", "the weights table")]
    if np.shape(weights) != (len(examinees),):
        raise ValueError(
            f"weights must hold one number for each of the {len(examinees):,} examinees, but has "
            f"shape {np.shape(weights)}"
        )
    given = np.asarray(weights)
    numbers = np.array(pd.to_numeric(given, errors="coerce"), float)
    bad = ~(np.isfinite(numbers) & (numbers >= 0))
    if bad.any():
        raise ValueError(
            f"the weight of examinee {plain(examinees[bad.argmax()])!r} is "
            f"{plain(given[bad.argmax()])!r}; a weight is a number of 0 or more"
        )
    return numbers
