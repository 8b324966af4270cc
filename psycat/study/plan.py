"""Checking every condition before any work, and dealing the cells into tasks."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import __version__
from ..cat.engine import Design
from ..cat.exposure import SympsonHetter
from ..cat.rules import default_method
from ..models.bank import ItemBank
from ..scoring.packing import count_patterns
from .cells import Task
from .factors import Condition
from .fingerprint import digest
from .samples import Settings, true_bank
from .settings import DEFAULTS, RANDOM_BANK, SAMPLE, TEST, blame

# Work is counted as examinees x steps x (items + patterns). This much takes about a second.
SECOND = 2e8
TASK_WORK = 2 * SECOND  # so that an interruption loses little
_OWN_FUNCTION = 5  # about how much slower an index in NumPy is
_CALIBRATION_STEPS = 8  # the steps of a test that cost as much as calibrating on one examinee


class Plan:
    """The conditions of a study, checked, and grouped by the sample that they share.

    Attributes
    ----------
    keys : list of str
        For each condition, a digest of all that its numbers depend on, but for the replication.
    labels : list of dict
        Each condition's model, population, method and length, whether they vary or not.
    """

    def __init__(self, conditions: Sequence[Condition], seed: int) -> None:
        self.seed, self.names = seed, [condition.name for condition in conditions]
        self.settings = [condition.settings for condition in conditions]
        self.keys: list[str] = []
        self.labels: list[dict[str, Any]] = []
        self._groups: dict[tuple[str, ...], list[int]] = {}
        self._work: list[float] = []
        self._sample_work: dict[tuple[str, ...], float] = {}
        values = {id(value): value for each in self.settings for value in each.values()}
        digests = {number: digest(value) for number, value in values.items()}
        banks: dict[tuple[str, ...], ItemBank] = {}
        checked: dict[tuple[str, ...], ItemBank] = {}
        for position, (condition, settings) in enumerate(
            zip(conditions, self.settings, strict=True)
        ):
            parts = {name: digests[id(value)] for name, value in settings.items()}
            kind = tuple(parts[name] for name in (*RANDOM_BANK, "bank"))
            group = tuple(parts[name] for name in SAMPLE)
            try:
                if kind not in banks:
                    banks[kind] = _check_bank(settings)
                if group not in checked:
                    checked[group] = _check_sample(banks[kind], settings)
                _check_test(checked[group], settings)
            except ValueError as error:
                place = f" (in the condition {condition.name})" if condition.name else ""
                raise ValueError(f"{error}{place}") from None
            self.keys.append(digest([__version__, seed, "".join(parts.values())]))
            self.labels.append(_main_labels(condition, banks[kind]))
            self._groups.setdefault(group, []).append(position)
            work, self._sample_work[group] = _estimate_work(banks[kind], settings)
            self._work.append(work)
        first: dict[str, str] = {}
        for key, name in zip(self.keys, self.names, strict=True):
            if first.setdefault(key, name) != name:
                raise ValueError(f"factors: the conditions {first[key]} and {name} are the same")

    def work(self, waiting: np.ndarray) -> float:
        """Return a rough cost of the cells marked in `waiting`, conditions x replications."""
        samples = sum(
            self._sample_work[group] * waiting[positions].any(axis=0).sum()
            for group, positions in self._groups.items()
        )
        return float(samples + waiting.sum(axis=1) @ self._work)

    def tasks(self, waiting: np.ndarray, workers: int) -> Iterator[Task]:
        """Yield tasks for the cells marked in `waiting`, enough to keep the `workers` busy."""
        share = math.inf if workers == 1 else self.work(waiting) / (2 * workers)
        for replication in range(waiting.shape[1]):
            for group, positions in self._groups.items():
                # Each task draws the sample anew, which must stay the smaller part of its cost.
                sample = self._sample_work[group]
                budget = max(min(max(TASK_WORK, 4 * sample), share), sample)
                left = [position for position in positions if waiting[position, replication]]
                while left:
                    total = np.cumsum([self._work[position] for position in left])
                    size = int(np.searchsorted(total, budget)) + 1
                    taken, left = left[:size], left[size:]
                    yield Task(self.seed, replication, taken, [self.settings[p] for p in taken])


def _check_bank(settings: Settings) -> ItemBank:
    """Return a bank like those that the study will use."""
    bank = true_bank(settings, 0)
    if not bank.has_diagnosis:
        for name in ("n_attributes", "max_attributes", "guess", "slip", "hierarchy"):
            if settings[name] != DEFAULTS[name]:
                raise ValueError(f"{name}: the model {settings['model']} has no attributes")
    elif settings["bank"] is None and settings["n_items"] < settings["n_attributes"]:
        raise ValueError("n_items: a bank needs at least one item for each attribute")
    return bank


def _check_sample(bank: ItemBank, settings: Settings) -> ItemBank:
    """Return a bank with the models that the tests will find."""
    if not bank.has_diagnosis:
        for name in ("population", "prior", "fitted_model"):
            if settings[name] != DEFAULTS[name]:
                raise ValueError(f"{name}: it concerns attributes, and this bank has none")
        return bank
    with blame("population"):
        settings["population"].draw(bank, 1, np.random.default_rng(0))
    return bank.with_irt(1.0, 0.0) if settings["irt"] and not bank.has_irt else bank


def _check_test(bank: ItemBank, settings: Settings) -> None:
    length = settings["length"]
    if length is None and settings["stop"] is None:
        raise ValueError("length: a test needs an end, so set length, stop or both")
    if length is not None and length > len(bank) and settings["stop"] is None:
        raise ValueError(f"length: {length:,} is more than the bank's {len(bank):,} items")
    if settings["random_start"] > (length or len(bank)):
        raise ValueError(f"random_start: {settings['random_start']} is more than the test's length")
    test = {name: settings[name] for name in TEST}
    if isinstance(test["exposure"], SympsonHetter) and test["exposure"].pass_rates is None:
        untuned = dict.fromkeys(bank.items, 1.0)  # each cell tunes its own
        test["exposure"] = dataclasses.replace(test["exposure"], pass_rates=untuned)
    so_far = {"length": length}
    for name, value in test.items():  # one more at a time, to name the one at fault
        if name != "length" and value is not DEFAULTS[name]:
            so_far[name] = value
            with blame(name):
                Design(bank, **so_far)


def _estimate_work(bank: ItemBank, settings: Settings) -> tuple[float, float]:
    """Return the cost of a condition's tests, and of its sample."""
    step = len(bank) + count_patterns(bank)
    steps = settings["length"] or min(len(bank), 20)
    own = settings["method"] is not None and callable(settings["method"].method)
    fitted = settings["irt"] or "estimated" in (settings["parameters"], settings["prior"])
    sample = settings["n"] + (_CALIBRATION_STEPS * settings["n_calibration"] if fitted else 0)
    return settings["n"] * steps * step * (_OWN_FUNCTION if own else 1), sample * step


def _main_labels(condition: Condition, bank: ItemBank) -> dict[str, Any]:
    models = "+".join(sorted(set(bank.diagnosis.models))) if bank.has_diagnosis else "irt"
    labels = {
        "model": DEFAULTS["model"] if condition.settings["bank"] is None else models,
        "population": "prior",
        "method": default_method(bank),
        "length": "none",
    }
    given = {name: value for name, value in condition.given.items() if value.value is not None}
    return labels | {name: given[name].label for name in labels.keys() & given}
