"""What the tests of one replication share: the bank, its calibration and the examinees."""

from typing import Any, NamedTuple

import numpy as np

from .._util.settings import function_name
from ..models.bank import ItemBank
from ..models.item_model import ItemModel
from ..models.populations import Population
from ..scoring.packing import block_size, split
from ..simulation.banks import random_bank
from ..simulation.distributions import is_scipy
from ..simulation.examinees import Examinees, check_true_bank, whole_bank_abilities
from ..simulation.groups import Groups
from ..simulation.true_values import given_labels
from .calibrating import calibrated_banks
from .fingerprint import digest, own_models
from .settings import DEFAULTS, RANDOM_BANK, SOURCE, Settings

_STAGES = ("bank", "population", "calibration sample", "starts", "examinees", "reference")


class Sample(NamedTuple):
    """What the tests of a replication share.

    Attributes
    ----------
    examinees : Examinees
        They answer by the true bank, which they hold.
    bank : ItemBank
        The bank that the tests use, which may be an estimate.
    figures : dict
        What is reported of the calibration, if there was one.
    """

    examinees: Examinees
    bank: ItemBank
    figures: dict[str, float]


def source_number(settings: Settings) -> int:
    """Return the number that, with the seed and the replication, decides a cell's draws.

    It follows the settings' values, and so neither their labels nor the other conditions.
    """
    values = {name: digest(_without_code(settings[name])) for name in SOURCE}
    return int(digest({k: v for k, v in values.items() if v != digest(DEFAULTS[k])}), 16)


def _without_code(value: Any) -> Any:
    """Leave out code, whose digest changes with Python and with every edit, as a seed must not."""
    if isinstance(value, dict):
        return {key: _without_code(entry) for key, entry in value.items()}
    if isinstance(value, ItemBank) and own_models(value):
        return value.fingerprint
    return "own" if callable(value) or is_scipy(value) or isinstance(value, ItemModel) else value


def true_bank(settings: Settings, rng: Any) -> ItemBank:
    """Return the bank that the answers come from."""
    source = settings["bank"]
    if source is None:
        return random_bank(rng=rng, **{name: settings[name] for name in RANDOM_BANK})
    bank = source(np.random.default_rng(rng)) if callable(source) else source
    if not isinstance(bank, ItemBank):
        name = function_name(source)
        raise ValueError(f"bank: {name} must return an ItemBank, not a {type(bank).__name__}")
    return bank


def draw_examinees(
    bank: ItemBank, population: Any, settings: Settings, n: int, rng: Any
) -> Examinees:
    """Return `n` examinees of the `population`, or those whose true values `settings` give."""
    alpha, theta = settings["alpha"], settings["theta"]
    population = population if alpha is None and theta is None else None
    size = n if given_labels(alpha, theta) is None else None
    return Examinees(bank, size, None, population, alpha, theta, rng, settings["respond"])


def draw_sample(settings: Settings, seed: int, replication: int) -> Sample:
    """Return the sample of one replication."""
    root = np.random.SeedSequence([source_number(settings), replication, seed])
    seeds = dict(zip(_STAGES, root.spawn(len(_STAGES)), strict=True))
    bank, population = true_bank(settings, seeds["bank"]), settings["population"]
    if bank.has_diagnosis and isinstance(population, Population | Groups):
        generator = np.random.default_rng(seeds["population"])
        population = population.fixed(len(bank.attributes), generator)
    bank, used, figures = calibrated_banks(bank, population, settings, seeds)
    check_true_bank(used, bank)
    examinees = draw_examinees(bank, population, settings, settings["n"], seeds["examinees"])
    if bank.has_irt and examinees.theta is None:  # once, and not for each test
        blocks = split(examinees.n, block_size(bank))
        found = [whole_bank_abilities(bank, examinees.answers(rows)).copy() for rows in blocks]
        examinees.theta = np.concatenate(found)
    return Sample(examinees, used, figures)
