"""Finding the categories of the items to be calibrated, without taking a code for a score."""

import functools
import itertools
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._util.checks import name_some, plain
from .._util.labels import locate
from .._util.types import ByLabel, Label, Labels
from ..models.coding import Categories, Coding, category_key, check_categories
from ..models.item_model import MAX_CATEGORIES
from ..models.qmatrix import step_starts
from .inputs import Layout

Scale = tuple[Any, ...]
_FEWEST_RATINGS = 3  # that all lack a 0, for that to be their scale


def find_coding(
    layout: Layout,
    polytomous: np.ndarray,
    unordered: np.ndarray,
    categories: Categories,
    reverse: Labels | None,
) -> tuple[Coding, list[str]]:
    """Return the coding of the new items, and notes on it.

    An item has the `categories` that are given, or else a score for each of its steps in the
    Q-matrix, or else, if its models are `polytomous`, the answers that it got.
    """
    new, notes = layout.new, list[str]()
    if categories is not None and not len(new):
        raise ValueError("categories has no effect: every item keeps those of the fixed bank")
    scales = check_categories(categories, new)
    sizes, known = np.full(len(new), 2), ~polytomous
    if layout.q is not None and layout.q.index.nlevels == 2:
        sizes, known = np.diff(step_starts(layout.q.index)[1]) + 1, np.ones(len(new), bool)
    declared = np.zeros(len(new), bool)
    declared[list(scales)] = True
    if len(wanted := np.flatnonzero(~known & ~declared)):
        found = _read_scales(layout.responses, new[wanted], unordered[wanted], notes)
        scales |= zip(wanted.tolist(), found, strict=True)
    for item, scale in scales.items():
        if known[item] and len(scale) != sizes[item]:
            raise ValueError(
                f"item {plain(new[item])!r} has {len(scale)} categories, but its model or its "
                f"steps in the Q-matrix allow {sizes[item]}"
            )
        sizes[item] = len(scale)
    for item in find_items(reverse, new, "reverse").tolist():
        scales[item] = scales.get(item, tuple(range(sizes[item])))[::-1]
    labels = {item: scale for item, scale in scales.items() if scale != tuple(range(len(scale)))}
    return Coding(sizes, labels), notes


def find_items(given: Label | Labels | None, items: pd.Index, name: str) -> np.ndarray:
    """Return the positions of the items that an option lists."""
    if given is None:
        return np.empty(0, int)
    labels = list(given) if pd.api.types.is_list_like(given) else [given]  # type: ignore[arg-type]
    places = locate(labels, items)
    if (places < 0).any():
        unknown = itertools.compress(labels, places < 0)
        raise ValueError(
            f"{name} names the item {name_some(unknown)}, which is not among those to estimate: "
            f"{name_some(items, 5)}"
        )
    return np.unique(places)


def find_keys(key: ByLabel, items: pd.Index, coding: Coding) -> np.ndarray:
    """Return the category that `key` gives each item, or -1 where it gives none."""
    if not isinstance(key, Mapping | pd.Series):
        if np.shape(key) != (len(items),):
            raise ValueError(f"key must be a mapping by item, or list all {len(items)} items' keys")
        key = pd.Series(key, items)
    given, keys = dict(key.items()), np.full(len(items), -1)
    find_items(given, items, "key")
    for place, option in zip(locate(given, items).tolist(), given.values(), strict=True):
        score = coding.score(place, option)
        keys[place] = -1 if score is None else score  # nobody chose it
    if keys.max() < 0:
        raise ValueError(f"key holds no answer that anybody gave: {name_some(given.values())}")
    return keys


def _distinct_answers(responses: pd.DataFrame | pd.Series, items: pd.Index) -> list[list[Any]]:
    if isinstance(responses, pd.DataFrame):
        if responses.size < 1 << 22 and responses.dtypes.nunique() == 1:
            columns = list(responses.to_numpy().T)  # one copy costs less than taking each out
        else:
            columns = [np.asarray(column.array) for _, column in responses.items()]
        found = [pd.unique(columns[place]) for place in locate(items, responses.columns)]
        return [values[pd.notna(values)][: 10 * MAX_CATEGORIES].tolist() for values in found]
    kinds, values = pd.factorize(np.asarray(responses.array))
    pairs = pd.unique((responses.index.codes[1] * np.int64(len(values)) + kinds)[kinds >= 0])
    by_level: dict[int, list[Any]] = {}
    for level, kind in zip(*np.divmod(pairs, max(len(values), 1)), strict=True):
        by_level.setdefault(level, []).append(plain(values[kind]))
    return [by_level.get(level, []) for level in locate(items, responses.index.levels[1])]


def _in_order(answers: frozenset[Any]) -> Scale:
    """Return the different answers in rising order, as numbers if all are."""
    distinct = {category_key(answer): answer for answer in sorted(answers, key=str)}
    try:
        numbers = sorted({float(key) for key in distinct})
    except ValueError:
        return tuple(str(distinct[key]).strip() for key in sorted(distinct))
    return tuple(int(number) if number.is_integer() else number for number in numbers)


def _gap(scale: Scale) -> Any:
    """Return the first number that is negative or follows a gap, as a code for no answer would."""
    if scale and not scale[0] >= 0:
        return scale[0]
    return next((high for low, high in itertools.pairwise(scale) if not high - low <= 1), None)


def _read_scales(
    responses: pd.DataFrame | pd.Series, items: pd.Index, unordered: np.ndarray, notes: list[str]
) -> list[Scale]:
    in_order = functools.cache(_in_order)  # most items have the same answers
    scales = [in_order(frozenset(answers)) for answers in _distinct_answers(responses, items)]
    numeric = np.array([not (scale and isinstance(scale[0], str)) for scale in scales])
    # An option that nobody chose is no gap, if other items have it.
    options = tuple(sorted(set().union(*itertools.compress(scales, numeric & unordered))))
    kinds = list(zip(scales, numeric.tolist(), unordered.tolist(), strict=True))
    for scale, is_number, nominal in dict.fromkeys(kinds):
        item = items[kinds.index((scale, is_number, nominal))]
        has = f"item {plain(item)!r} has the answers {name_some(scale, 12)}"
        if len(scale) > MAX_CATEGORIES:
            raise ValueError(f"{has}, and the limit is {MAX_CATEGORIES} categories")
        if not is_number and not nominal:
            raise ValueError(
                f"{has}, which are not all numbers: list them from lowest to highest in "
                "categories=, or calibrate raw choices with irt='nominal'. read_responses takes "
                "missing codes and keys"
            )
        odd = _gap(options if nominal else scale) if is_number else None
        if odd is not None and (odd in scale or odd != odd):
            raise ValueError(
                f"{has}. If {odd} is a code for no answer, declare it in read_responses(missing=); "
                f"if it is a score, list all the item's scores in categories={{{plain(item)!r}: "
                "[...]}, with or without any that nobody got"
            )
    common = Counter(scale for scale in scales if len(scale) > 1).most_common()
    for place, scale in enumerate(scales):
        if len(scale) < 2:  # it cannot be estimated, and takes the scale of the others
            holding = [s for s in (*(s for s, _ in common), (0, 1)) if set(scale) <= set(s)]
            if not holding:
                raise ValueError(
                    f"every answer to item {plain(items[place])!r} is {scale[0]!r}, which no other "
                    "item has: if it is not a code for no answer, give the item's categories="
                )
            scales[place] = holding[0]
    lowest = np.array(
        [s[0] if n else np.nan for s, n in zip(scales, numeric & ~unordered, strict=True)]
    )
    if (numeric & ~unordered).any():
        # Ratings from 1 beside right-or-wrong items have a scale of their own.
        ratings = np.array([len(scale) > 2 for scale in scales]) & ~np.isnan(lowest)
        if ratings.sum() >= _FEWEST_RATINGS and len(set(lowest[ratings])) == 1:
            lowest[ratings & (lowest == 1)] = 0 if (lowest == 0).any() else 1
        usual = Counter(lowest[~np.isnan(lowest)].tolist()).most_common(1)[0][0]
        if (lowest > usual).any():
            notes.append(
                f"nobody scored {usual:g} on item {name_some(items[lowest > usual])}, so the bank "
                "will refuse that score: if it is possible, list the item's scores in categories="
            )
    return scales
