"""Reading the parameter file that flexMIRT saves, ``NAME-prm.txt``.

It has no header. A line holds its kind (1 for an item, 0 for a group), a label, the group's number,
the number of abilities, the model or the kind of prior, and then their numbers.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..models.ability_models import logistic
from ..models.bank import ItemBank
from .irt_parameters import as_bank, numbered

_ITEM_LINE = re.compile(r"\s*1\t[^\t\n]+\t\d+\t\d+\t[123]\t\d+\t-?\d")
_GROUP_LINE = re.compile(r"^0\t[^\t\n]+\t\d+\t", re.MULTILINE)


def is_flexmirt(text: str) -> bool:
    """Tell whether `text` is such a file."""
    return bool(_ITEM_LINE.match(text) and _GROUP_LINE.search(text))


def read_flexmirt(text: str, source: object, slope_scale: float) -> ItemBank:
    """Return the items, with the first group's prior; several groups are kept by their labels."""
    items: dict[str, dict[str, Any]] = {}
    groups = {}
    for line, row in enumerate(text.split("\n"), 1):
        if not row.strip():
            continue
        try:
            kind, label, _, n_abilities, model, *rest = row.strip().split("\t")
            numbers = np.array(rest, float)
            if n_abilities != "1":
                raise ValueError(f"it has {n_abilities} abilities, and a bank has one")
            if kind == "0":  # an empirical histogram first gives its nodes' number and range
                mean, variance = numbers[:2] if model == "0" else numbers[2:4]
                groups[label] = {"theta_mean": mean, "theta_sd": np.sqrt(variance)}
            elif (
                items.setdefault(label, item := _item(model, int(numbers[0]), numbers[1:])) != item
            ):
                raise ValueError(f"the item {label!r} has other parameters in an earlier group")
        except (ValueError, IndexError) as error:
            raise ValueError(f"{source}, line {line} of flexMIRT's parameters: {error}") from None
    table = pd.DataFrame(list(items.values()))
    parameters = {name: column.to_numpy() for name, column in table.items()}
    bank = as_bank(parameters, pd.Index(list(items)), slope_scale)
    bank = bank.with_prior(**next(iter(groups.values())))
    return bank.with_groups(groups) if len(groups) > 1 else bank


def _item(model: str, n_categories: int, numbers: np.ndarray) -> dict[str, Any]:
    def series(stem: str, values: np.ndarray) -> dict[str, float]:
        return {name: column[0] for name, column in numbered(stem, values[None]).items()}

    m = n_categories - 1
    expected = {"1": 3, "2": m + 1, "3": 2 * m + 3}.get(model)
    if len(numbers) != expected or (model == "3" and (numbers[0] or numbers[m + 2])):
        raise ValueError("it is no 3PL or graded item, nor a nominal one with trend contrasts")
    if model == "1":
        logit_guess, intercept, a = numbers
        return {"model": "logistic", "a": a, "b": -intercept / a, "c": logistic(logit_guess)}
    if model == "2":
        a, b = numbers[-1], -numbers[:-1] / numbers[-1]
        if m == 1:
            return {"model": "logistic", "a": a, "b": b[0]}
        return {"model": "grm", "a": a, **series("b", b)}
    # The scores' weights and intercepts are given as a linear trend and sines.
    scores = np.arange(1, m + 1)
    trend = np.column_stack([scores, np.sin(np.pi * np.outer(scores, scores[:-1]) / m)])
    weights, a, intercepts = numbers[1 : m + 1], numbers[m + 1], trend @ numbers[m + 3 :]
    if weights[0] == 1 and not weights[1:].any():
        return {"model": "gpcm", "a": a, **series("b", -np.diff(intercepts, prepend=0) / a)}
    return {"model": "nominal", **series("a", a * trend @ weights), **series("c", intercepts)}
