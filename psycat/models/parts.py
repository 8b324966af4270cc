"""The two models that a bank may hold, as plain arrays."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._util.alignment import by_item, numbers_by_item
from .._util.checks import check_choice, check_number, plain
from .item_models import IDEAL, MODELS, WEIGHTED_IDEAL, check_tables
from .patterns import Hierarchy, Patterns


class Diagnosis(NamedTuple):
    """A bank's diagnostic model; see :mod:`psycat.models.item_models` for `tables`."""

    q: np.ndarray
    tables: np.ndarray
    models: np.ndarray
    patterns: Patterns
    prior: np.ndarray | None  # None is uniform


class Ability(NamedTuple):
    """A bank's logistic model, and the normal prior of its ability."""

    a: np.ndarray
    b: np.ndarray
    c: np.ndarray
    mean: float
    sd: float


def check_diagnosis(
    q: pd.DataFrame, tables: np.ndarray, models: Any, prior: Any, hierarchy: Hierarchy
) -> Diagnosis:
    """Return the diagnostic model with the checked Q-matrix `q`."""
    patterns = Patterns(q.columns, hierarchy)
    given = by_item(models, q.index, "models").tolist()
    known = [*MODELS, IDEAL, WEIGHTED_IDEAL]
    names = {name: check_choice(name, known, "item model") for name in set(given)}
    return Diagnosis(
        np.ascontiguousarray(q.to_numpy()),
        check_tables(q, tables),
        np.array([names[name] for name in given], object),
        patterns,
        patterns.check_prior(prior),
    )


def check_ability(items: pd.Index, a: Any, b: Any, c: Any, mean: float, sd: float) -> Ability:
    """Return the logistic model of `items`."""
    ability = Ability(
        numbers_by_item(a, items, "a"),
        numbers_by_item(b, items, "b"),
        numbers_by_item(c, items, "c", 0, 1),
        check_number(mean, "theta_mean"),
        check_number(sd, "theta_sd", 0, above=True),
    )
    if (ability.c == 1).any():
        raise ValueError(f"c of item {plain(items[ability.c.argmax()])!r} is 1; it must be below 1")
    return ability
