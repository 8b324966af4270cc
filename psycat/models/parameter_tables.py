"""A bank's parameters and probabilities as labelled tables, and the way back."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from .._util.alignment import by_item, numbers_by_item
from .._util.checks import name_some, plain
from .._util.types import ByLabel
from .ability import Ability
from .diagnosis import ROUNDING, Diagnosis
from .diagnostic_models import MODELS
from .item_model import MAX_CATEGORIES, ItemModel, batches
from .patterns import to_alpha, to_strings
from .reduced_patterns import cell_codes, expand, look_up

MAX_NUMBERS = 1 << 28


def ability_parameters(ability: Ability, items: pd.Index) -> pd.DataFrame:
    """Return each item's model and its parameters."""
    return pd.DataFrame({"model": ability.models, **ability.columns}, items)


def diagnostic_parameters(diagnosis: Diagnosis, items: pd.Index) -> pd.DataFrame:
    """Return each step's model and its parameters; a user's model has them on the first step."""
    models, found = diagnosis.models.copy(), []
    for model, steps, parameters, gaps in diagnosis.fitted_steps():
        k, fits = int(diagnosis.q[steps[0]].sum()), gaps <= ROUNDING
        found.append((steps[fits], list(model.start(2, k)), parameters[fits]))
        if not fits.all():  # a stored bank's label may promise more than its table keeps
            models[steps[~fits]] = "gdina"
            tables = diagnosis.tables[diagnosis.starts[steps[~fits], None] + np.arange(1 << k)]
            found.append((steps[~fits], list(MODELS["gdina"].start(2, k)), tables))
    for batch in diagnosis.own_batches():
        steps = diagnosis.first_step[batch.items]
        found.append((steps, batch.names, diagnosis.own_parameters[batch.items]))

    columns: dict[str, np.ndarray] = {}
    patterns = diagnosis.patterns
    for steps, names, parameters in found:
        attributes = patterns.owner[np.nonzero(diagnosis.q[steps])[1]]
        for name, values in zip(names, parameters.T, strict=False):
            labels = np.full(len(steps), name, object)
            if len(steps) and (match := re.fullmatch(r"(.*)\[(\d+)\]", name)):
                own = attributes.reshape(len(steps), -1)[:, int(match[2]) - 1]
                labels = np.array([f"{match[1]}[{a}]" for a in patterns.names], object)[own]
            for label in dict.fromkeys(labels):
                column = columns.setdefault(label, np.full(len(models), np.nan))
                column[steps[labels == label]] = values[labels == label]
    return pd.DataFrame({"model": models, **columns}, diagnosis.step_labels(items))


def gather_parameters(
    table: Mapping[str, ByLabel],
    items: pd.Index,
    names: np.ndarray,
    known: Mapping[str, ItemModel],
    n_categories: ByLabel | None,
    n_attributes: np.ndarray | int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Return items x parameters in each model's order, and each item's number of categories.

    Unless that is given, it is the most for which `table` has all of the item's parameters.
    """
    given = {}
    for name, values in table.items():
        cells = by_item(values, items, name)
        blank = np.asarray(pd.isna(cells))
        given[name] = np.where(
            blank, np.nan, numbers_by_item(np.where(blank, 0, cells), items, name)
        )
    absent = np.full(len(items), np.nan)
    if n_categories is None:
        counts = np.full(len(items), 2)
        for model, rows, _, k in batches(names, known, counts, n_attributes):
            for count in range(3, MAX_CATEGORIES + 1):
                needed = model.start(count, k)
                if not len(rows) or len(needed) == len(model.start(count - 1, k)):
                    break
                rows = rows[np.isfinite([given.get(n, absent)[rows] for n in needed]).all(axis=0)]
                counts[rows] = count
    else:
        counts = numbers_by_item(n_categories, items, "n_categories", 2, MAX_CATEGORIES).astype(int)

    groups = list(batches(names, known, counts, n_attributes))
    parameters = np.full((len(items), max(len(batch.names) for batch in groups)), np.nan)
    for batch in groups:
        wanted, held = batch.names, getattr(batch.model, "held", {})
        for name in dict.fromkeys([*wanted, *given]):
            values = given.get(name, absent)[batch.items]
            stray = ~np.isnan(values) & (values != held.get(name, np.nan))
            if (faulty := np.isnan(values) if name in wanted else stray).any():
                fault = "lacks" if name in wanted else "has a value for"
                raise ValueError(
                    f"item {plain(items[batch.items[faulty.argmax()]])!r} {fault} {name!r}: under "
                    f"{batch.model}, with {batch.n_categories} scores, its parameters are "
                    f"{name_some(wanted)}"
                )
            if name in wanted:
                parameters[batch.items, wanted.index(name)] = values
    return parameters, counts


def score_labels(items: pd.Index, n_categories: np.ndarray) -> pd.MultiIndex:
    """Return (item, score) for each score of each item."""
    scores = np.arange(n_categories.sum()) - np.repeat(
        n_categories.cumsum() - n_categories, n_categories
    )
    return pd.MultiIndex.from_arrays([items.repeat(n_categories), scores], names=["item", "score"])


def pattern_probabilities(diagnosis: Diagnosis, items: pd.Index) -> pd.DataFrame:
    """Return P(right) by item, or P(score) by (item, score), in each pattern."""
    patterns, (q, tables), rows = diagnosis.patterns, (diagnosis.q, diagnosis.tables), items
    if not diagnosis.is_dichotomous:
        (q, tables), rows = diagnosis.score_tables, score_labels(items, diagnosis.n_categories)
    if len(rows) * len(patterns) > MAX_NUMBERS:
        raise ValueError(
            f"{len(items):,} items x {len(patterns):,} patterns is past the limit of "
            f"{MAX_NUMBERS:,} numbers: use bank.table(item) or bank.subset(items)"
        )
    return pd.DataFrame(expand(q, tables, patterns.codes), rows, patterns.labels, copy=False)


def item_table(diagnosis: Diagnosis, item: int, label: object) -> pd.Series | pd.DataFrame:
    """Return the probabilities of one `item`, by pattern of the attributes it requires."""
    own = np.asarray(diagnosis.patterns.attributes)[diagnosis.item_q[item] == 1]
    labels = pd.Index(to_strings(np.arange(1 << len(own)), len(own)), name=", ".join(map(str, own)))
    if diagnosis.n_categories[item] == 2:
        start = diagnosis.starts[diagnosis.first_step[item]]
        return pd.Series(
            diagnosis.tables[start : start + len(labels)], labels, name=label, copy=True
        )
    diagnosis = diagnosis.take(np.array([item]))
    codes, (q, tables) = cell_codes(diagnosis.item_q), diagnosis.score_tables
    rows = [look_up(q, tables, np.full(len(codes), score), codes) for score in range(len(q))]
    held, patterns = to_alpha(codes, q.shape[1]), diagnosis.patterns
    # Nobody has a level without those below it.
    possible = patterns.codes_of(patterns.to_levels(held)) & codes[-1] == codes
    return pd.DataFrame(rows, pd.RangeIndex(len(q), name="score"), labels).loc[:, possible]
