"""The measurement models of a bank before estimation: which model each item has.

The items of a fixed bank keep their parameters. A new item is *flat*: it has the observed shares
of its scores for all examinees, and stays so if it cannot be estimated.
"""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from .._util.alignment import by_item
from .._util.checks import name_some, plain
from .._util.labels import locate
from .._util.types import ByLabel
from ..models.ability import Ability
from ..models.ability_models import ABILITY_MODELS, Nominal
from ..models.bank import ItemBank
from ..models.coding import Coding
from ..models.diagnosis import Diagnosis
from ..models.diagnostic_models import MODELS
from ..models.item_model import ItemModel, join_own, name_models
from ..models.patterns import Patterns
from ..models.reduced_patterns import table_starts
from ..models.slope_intercept import FLAT_SLOPE
from .diagnostic_items import FLOOR, SATURATED
from .inputs import Layout

#: An item model by name or the user's own: one for all items, or one for each.
Models: TypeAlias = str | ItemModel | ByLabel


class Choice(NamedTuple):
    """The name of the model of each item to estimate, and the user's own models by name."""

    names: np.ndarray
    own: dict[str, ItemModel]

    def where(self, test: Any) -> np.ndarray:
        """Return whether each item's model of ability passes `test`."""
        known = {**ABILITY_MODELS, **self.own}
        passed = {name: bool(test(model)) for name, model in known.items()}
        return np.array([passed[name] for name in self.names.tolist()], bool)

    @property
    def polytomous(self) -> np.ndarray:
        """Whether each item's model of ability takes more than two scores."""
        return self.where(lambda model: getattr(model, "polytomous", True))

    @property
    def unordered(self) -> np.ndarray:
        """Whether each item's model of ability is the nominal one."""
        return self.where(lambda model: isinstance(model, Nominal))


def _for_items(given: Models, labels: pd.Index, layout: Layout, name: str) -> list[Any]:
    """Return a model for each of `labels`, the items to estimate or their steps."""
    if isinstance(given, str | ItemModel | type):
        return [given] * len(labels)
    if isinstance(given, Mapping | pd.Series):
        given = pd.Series(given)
        items = given.index.get_level_values(0)
        wanted = locate(items, labels.get_level_values(0).unique()) >= 0
        given = given[wanted | (locate(items, layout.items) < 0)]
    elif layout.n_old and np.shape(given) == (len(layout.items),):
        raise ValueError("with fixed items, give one model, or one for each new item by its label")
    return list(by_item(given, labels, name).tolist())


def _named(given: Models | None, items: pd.Index) -> np.ndarray:
    """Return whether `given` names a model for each of these items of a fixed bank."""
    if isinstance(given, Mapping | pd.Series):
        return locate(items, pd.Series(given).index.get_level_values(0).unique()) >= 0
    return np.full(len(items), isinstance(given, str | ItemModel))


def choose_irt(irt: Models | None, layout: Layout, fixed: ItemBank | None) -> Choice:
    """Return the models of ability of the new items; by default, those of the fixed bank."""
    given = _usual_model(fixed) if irt is None and fixed else irt
    models = _for_items(given, layout.new, layout, "irt")
    return Choice(*name_models(models, ABILITY_MODELS, "ability"))


def _usual_model(bank: ItemBank, dichotomous: bool = False) -> str | ItemModel:
    """Return the commonest polytomous or own model in use, or else the most general logistic."""
    ability, rows = bank.ability, np.flatnonzero(bank.in_use)
    known = {**ABILITY_MODELS, **ability.own}
    rows = rows[ability.n_categories[rows] == 2] if dichotomous else rows
    for name, _ in Counter(ability.models[rows].tolist()).most_common():
        if getattr(known[name], "polytomous", True):
            return known[name]
    if (ability.d[rows] < 1).any():
        return "4pl"
    if ability.c[rows].any():
        return "3pl"
    return "rasch" if (ability.a[bank.in_use] == 1).all() else "2pl"


def blank_ability(
    choice: Choice,
    irt: Models | None,
    layout: Layout,
    coding: Coding,
    counts: np.ndarray,
    used: np.ndarray,
    free: np.ndarray,
    fixed: ItemBank | None,
) -> Ability:
    """Return the model of ability in which the `used` and `free` items have yet to be estimated."""
    n_old, sizes = len(used) - len(choice.names), coding.n_categories
    names, own = np.append(np.empty(n_old, object), choice.names), choice.own
    if fixed is not None:
        # An item on trial is estimated under the model that a new one would get, if it can be.
        trial = np.flatnonzero((free & used)[:n_old])
        given = np.array([_usual_model(fixed)] * len(trial), object)
        if irt is not None and (named := _named(irt, layout.items[trial])).any():
            given[named] = _for_items(irt, layout.items[trial[named]], layout, "irt")
        others = Choice(*name_models(given.tolist(), ABILITY_MODELS, "ability"))
        own, fits = (
            join_own([own, others.own, fixed.ability.own]),
            others.polytomous | (sizes[trial] == 2),
        )
        names[:n_old] = fixed.ability.models
        names[trial[fits]] = others.names[fits]
    for name in set(names[free].tolist()) - set(own):
        model = ABILITY_MODELS[name]
        if model.polytomous:  # a right-or-wrong item among such has their simplest special case
            simple = free & (names == name) & (sizes == 2)
            if isinstance(model, Nominal):
                simple[list(coding.labels)] = False  # two options need not be in order
            simplest = "rasch" if "a" in model.held else "2pl"
            names[simple] = _usual_model(fixed, True) if irt is None and fixed else simplest

    known = {**ABILITY_MODELS, **own}
    kinds = set(zip(names.tolist(), sizes.tolist(), strict=True))
    width = max(sizes.max(), *(len(known[name].start(size, 0)) for name, size in kinds))
    parameters = np.full((len(names), width), np.nan)
    if fixed is not None:
        kept, old = np.flatnonzero(~(free & used)[:n_old]), fixed.ability.parameters[:, :width]
        parameters[kept, : old.shape[1]], names[kept] = old[kept], fixed.ability.models[kept]
    for item in n_old + np.flatnonzero(~used[n_old:]):
        shares = counts[item, : sizes[item]] / (counts[item].sum() or 1) + FLOOR
        names[item] = "2pl" if len(shares) == 2 else "gpcm"
        parameters[item, : len(shares)] = FLAT_SLOPE, *(-np.diff(np.log(shares)) / FLAT_SLOPE)
    own = {name: own[name] for name in own if name in names}
    if fixed is None:
        return Ability(names, parameters, sizes, own=own)
    tally = np.full((len(names), 3), np.nan)
    tally[kept] = fixed.ability.tally_or_held()[kept]
    return dataclasses.replace(
        fixed.ability, models=names, parameters=parameters, n_categories=sizes, own=own, tally=tally
    )


def blank_diagnosis(
    model: Models | None,
    layout: Layout,
    patterns: Patterns,
    coding: Coding,
    counts: np.ndarray,
    used: np.ndarray,
    free: np.ndarray,
    fixed: ItemBank | None,
) -> Diagnosis:
    """Return the diagnostic model with flat new items; those on trial too, if given a `model`."""
    assert layout.q is not None
    n_old, q = layout.n_old, patterns.to_binary_q(layout.q.to_numpy())
    if layout.q.index.nlevels == 1:
        q = q.repeat(coding.n_categories[n_old:] - 1, axis=0)
    if fixed is None:
        _check_measured(q, patterns)
        return _flat(model, layout.items, layout, q, patterns, coding.n_categories, counts, used)
    chosen = np.append((free & used)[:n_old] & _named(model, fixed.items), free[n_old:])
    if not chosen.any():
        if isinstance(model, str | ItemModel) and not free.any():
            raise ValueError("model has no effect: every item keeps that of the fixed bank")
        return fixed.diagnosis
    q = np.vstack([fixed.diagnosis.q[chosen[fixed.diagnosis.item_of_step]], q])
    facts = coding.n_categories[chosen], counts[chosen], used[chosen]
    part = _flat(model, layout.items[chosen], layout, q, patterns, *facts)
    order = np.where(chosen, n_old + chosen.cumsum() - 1, np.arange(len(chosen)))
    return Diagnosis.concat([fixed.diagnosis, part]).take(order)


def _check_measured(q: np.ndarray, patterns: Patterns) -> None:
    measured = q.any(axis=0)
    if (unused := np.bincount(patterns.owner, measured) == 0).any():
        raise ValueError(
            f"the Q-matrix column of attribute {name_some(patterns.names[unused])} is all zero: "
            "no item measures it"
        )
    if not measured.all():
        idle = measured.argmin()
        raise ValueError(
            f"no item requires level {patterns.level[idle]} of attribute "
            f"{plain(patterns.names[patterns.owner[idle]])!r}, so it cannot be told from the "
            "level below: give that attribute fewer levels"
        )


def _flat(
    model: Models | None,
    new: pd.Index,
    layout: Layout,
    q: np.ndarray,
    patterns: Patterns,
    n_categories: np.ndarray,
    counts: np.ndarray,
    used: np.ndarray,
) -> Diagnosis:
    """Return the `new` items, each of whose steps has a row of `q` and one probability."""
    model, n_steps = SATURATED if model is None else model, n_categories - 1
    item, first_step = np.arange(len(new)).repeat(n_steps), np.append(0, n_steps.cumsum())
    step = np.arange(len(item)) - first_step[item]
    by_step = isinstance(model, Mapping | pd.Series) and pd.Series(model).index.nlevels == 2
    labels = pd.MultiIndex.from_arrays([new[item], step + 1]) if by_step else new
    names, own = name_models(_for_items(model, labels, layout, "model"), MODELS, "attributes")
    names = names if by_step else names[item]
    reached = counts[:, ::-1].cumsum(axis=1)[:, ::-1]
    passed = (reached[item, step + 1] + 1e-9) / (reached[item, step] + 2e-9)
    tables, width = np.clip(passed, FLOOR, 1 - FLOOR).repeat(np.diff(table_starts(q))), 0
    if own:
        mine, first = np.isin(names, list(own)), first_step[item]
        uneven = (mine | mine[first]) & ((q != q[first]).any(axis=1) | (names != names[first]))
        if uneven.any():
            raise ValueError(
                f"item {plain(new[item[uneven.argmax()]])!r} has your own item model, which gives "
                "all its steps together: they must have one model and one row of the Q-matrix"
            )
        names[mine & ~used[item]] = SATURATED
        own = {name: own[name] for name in own if name in names}
        kinds = set(zip(names, (n_steps[item] + 1).tolist(), q.sum(axis=1).tolist(), strict=True))
        width = max([0, *(len(own[name].start(m, k)) for name, m, k in kinds if name in own)])
    parameters = np.full((len(new), width), np.nan)
    return Diagnosis(q, tables, names, patterns, None, first_step, own, parameters)


def fill_in(blank: Any, used: np.ndarray, estimated: Any, keep_prior: bool) -> Any:
    """Return a `blank` Ability or Diagnosis with its `used` items and prior as `estimated`."""
    if not used.all():
        order = np.where(used, used.cumsum() - 1, used.sum() + np.arange(len(used)))
        estimated = type(blank).concat([estimated, blank]).take(order)
    if keep_prior:
        fields = ("mean", "sd", "scale") if isinstance(blank, Ability) else ("prior",)
        estimated = dataclasses.replace(
            estimated, **{name: getattr(blank, name) for name in fields}
        )
        if isinstance(blank, Diagnosis) and blank.tally and estimated.tally:
            tally = blank.tally._replace(answers=estimated.tally.answers)
            estimated = dataclasses.replace(estimated, tally=tally)
    return estimated
