"""Random item banks for simulation."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from .._util.checks import Seed, check_choice, check_count, check_number
from ..models.bank import ItemBank
from ..models.item_models import MODELS, between_ends, groups, table_starts
from ..models.parts import check_diagnosis
from ..models.patterns import Hierarchy, check_attribute_count
from ..models.qmatrix import attribute_names, check_q
from .examinees import generate_responses

IRT_MODELS = ("rasch", "2pl", "3pl")
MAX_ITEMS = 1_000_000
CALIBRATION_SAMPLE = 3000
Span = float | tuple[float, float]


def random_bank(
    n_attributes: int = 5,
    n_items: int = 250,
    model: Any = "gdina",
    *,
    max_attributes: int = 3,
    guess: Span = (0.05, 0.25),
    slip: Span = (0.05, 0.25),
    hierarchy: Hierarchy = None,
    irt: str | None = None,
    rng: Seed = None,
) -> ItemBank:
    """Return a random bank, by default like those of Luo et al. (2020).

    The Q-matrix runs through every row of 1 to `max_attributes` attributes as often as it fits.
    The remaining items take distinct rows at random, the single attributes first.

    Parameters
    ----------
    n_attributes, n_items : int
        The size. Attributes are named A1, A2, ... and items I1, I2, ...
    model : str or list of str
        A diagnostic model, or several to deal among the items at random. ``"rasch"``, ``"2pl"``
        and ``"3pl"`` give a bank for ability only: b is standard normal, log a is N(0.2, 0.3^2)
        and c is uniform on (0.05, 0.25).
    max_attributes : int
        The most attributes that an item requires.
    guess, slip : float or (low, high)
        P(right | none of the item's attributes) and P(wrong | all), drawn uniformly. In between,
        probabilities never fall as attributes are added.
    hierarchy : list of (prerequisite, dependent), optional
        Pairs of attribute names.
    irt : {"rasch", "2pl", "3pl"}, optional
        Also fit this model, to 3,000 examinees whose attributes correlate 0.5, so that the bank
        serves the dual-objective rules.
    rng : int or numpy.random.Generator, optional
        The source of randomness.

    Returns
    -------
    ItemBank
    """
    generator = np.random.default_rng(rng)
    items = pd.Index([f"I{j + 1}" for j in range(check_count(n_items, "n_items", 1, MAX_ITEMS))])
    if (
        isinstance(model, str)
        and check_choice(model, [*MODELS, *IRT_MODELS], "model") in IRT_MODELS
    ):
        return _random_irt_bank(items, check_choice(model, IRT_MODELS, "model"), generator)
    names = [check_choice(name, MODELS, "model") for name in np.atleast_1d(model).tolist()]
    check_attribute_count(check_count(n_attributes, "n_attributes"))
    q = _random_q(n_attributes, n_items, check_count(max_attributes, "max_attributes"), generator)

    low, high = (
        _draw(guess, "guess", n_items, generator),
        1 - _draw(slip, "slip", n_items, generator),
    )
    if np.max(guess) + np.max(slip) > 1:
        raise ValueError("guess + slip may exceed 1, so that mastery would lower the probability")
    weights, models = generator.exponential(size=q.shape), generator.choice(names, n_items)
    tables, cell_models = np.empty(table_starts(q)[-1]), np.repeat(models, np.diff(table_starts(q)))
    for name in dict.fromkeys(names):
        free = name == "gdina"
        drawn = (
            _monotone(q, low, high, generator)
            if free
            else between_ends(q, name, low, high, weights)
        )
        tables[cell_models == name] = drawn[cell_models == name]
    labelled = check_q(pd.DataFrame(q, items, attribute_names(n_attributes)), may_be_wide=True)
    bank = ItemBank(items, check_diagnosis(labelled, tables, models, None, hierarchy))
    return bank if irt is None else _with_fitted_irt(bank, irt, generator)


def _random_q(n_attributes: int, n_items: int, most: int, rng: np.random.Generator) -> np.ndarray:
    sets = [
        attributes
        for size in range(1, min(most, n_attributes) + 1)
        for attributes in itertools.combinations(range(n_attributes), size)
    ]
    rounds, rest = divmod(n_items, len(sets))
    extra = np.append(
        np.arange(n_attributes), n_attributes + rng.permutation(len(sets) - n_attributes)
    )
    q = np.zeros((n_items, n_attributes), np.int8)
    for item, row in enumerate([*range(len(sets))] * rounds + sorted(extra[:rest])):
        q[item, sets[row]] = 1
    return q


def _draw(span: Span, name: str, n: int, rng: np.random.Generator) -> np.ndarray:
    if np.shape(span) not in ((), (2,)):
        raise ValueError(f"{name} must be a number or (low, high), not {span!r}")
    low, high = np.broadcast_to(span, 2).tolist()
    return rng.uniform(check_number(low, name, 0, 1), check_number(high, name, low, 1), n)


def _monotone(
    q: np.ndarray, low: np.ndarray, high: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return G-DINA tables in which each cell is uniform between those below it and the top."""
    tables = np.empty(table_starts(q)[-1])
    for items, attributes, cells, _ in groups(q):
        tables[cells[:, 0]], tables[cells[:, -1]] = low[items], high[items]
        for place in range(1, cells.shape[1] - 1):
            below = [place ^ 1 << bit for bit in range(attributes.shape[1]) if place >> bit & 1]
            floor = tables[cells[:, below]].max(axis=1)
            tables[cells[:, place]] = floor + (high[items] - floor) * rng.random(len(items))
    return tables


def _random_irt_bank(items: pd.Index, model: str, rng: np.random.Generator) -> ItemBank:
    b = rng.normal(size=len(items))
    a = 1.0 if model == "rasch" else rng.lognormal(0.2, 0.3, len(items))
    c = rng.uniform(0.05, 0.25, len(items)) if model == "3pl" else 0.0
    return ItemBank.irt(a, b, c, items=items)


def _with_fitted_irt(bank: ItemBank, irt: str, rng: np.random.Generator) -> ItemBank:
    from ..calibration import calibrate  # slow to import, and seldom needed

    responses, _ = generate_responses(bank, CALIBRATION_SAMPLE, population="mv-0.5", rng=rng)
    a, b, c, mean, sd = calibrate(responses, irt=irt).bank.ability
    return bank.with_irt(a, b, c, theta_mean=mean, theta_sd=sd)
