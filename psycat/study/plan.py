"""Checking every condition before any work, and dealing the cells into tasks."""

import dataclasses
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import __version__
from ..cat.engine import Design
from ..cat.exposure import SympsonHetter
from ..cat.rules import default_method
from ..models.ability import Ability
from ..models.ability_models import ABILITY_MODELS
from ..models.bank import ItemBank
from ..scoring.packing import count_patterns
from ..simulation.examinees import Examinees
from ..simulation.groups import Groups
from . import idle
from .calibrating import REFERENCE_SAMPLE
from .cells import Task
from .factors import Condition, Factors, cross
from .fingerprint import digest
from .reading import Value, errors_at
from .samples import draw_examinees, true_bank
from .settings import CALIBRATION, DEFAULTS, RANDOM_BANK, SAMPLE, TEST, Settings, uses_estimates

# Work is counted as examinees x steps x (items + patterns). This much takes about a second.
SECOND = 2e8
TASK_WORK = 2 * SECOND  # so that an interruption loses little
_OWN_FUNCTION = 5  # about how much slower an index in NumPy is
_CALIBRATION_STEPS = 8  # the steps of a test that cost as much as calibrating on one examinee
_Key = tuple[str, ...]


class _Checked(NamedTuple):
    """One condition's settings with the idle ones at their defaults, and why those are idle."""

    settings: Settings
    idle: dict[str, str]
    true_bank: ItemBank
    used_bank: ItemBank | None  # None if only the user's calibration knows it


class Plan:
    """The conditions of a study, checked, and grouped by the sample that they share.

    Attributes
    ----------
    factors : set of str
        The names that the conditions take in the result.
    settings : list of dict
        Each condition's settings. Those that have no effect in it are at their defaults.
    keys : list of str
        For each condition, a digest of all that its numbers depend on, but for the replication.
    labels : list of dict
        Each condition's model, population, method and length, whether they vary or not.
    """

    def __init__(self, factors: Factors, fixed: Mapping[str, Value], seed: int) -> None:
        conditions = list(cross(factors, fixed))
        self.seed, self.names = seed, [condition.name for condition in conditions]
        self.factors = {*factors, "model", "population", "length", "rule", "metric", "replication"}
        self.settings: list[Settings] = []
        self.keys: list[str] = []
        self.labels: list[dict[str, Any]] = []
        self._groups: dict[_Key, list[int]] = {}
        self._work: list[float] = []
        self._sample_work: dict[_Key, float] = {}
        self._digests: dict[int, str] = {}
        self._digested: list[Any] = []
        self._banks: dict[_Key, tuple[dict[str, str], ItemBank]] = {}
        self._samples: dict[_Key, _Checked] = {}
        checked = [self._check(condition) for condition in conditions]
        for position, (condition, one) in enumerate(zip(conditions, checked, strict=True)):
            given = {name: self._digest(value.value) for name, value in condition.given.items()}
            given = {k: v for k, v in given.items() if v != self._digest(DEFAULTS[k])}
            group = self._key(one.settings, SAMPLE)
            self.settings.append(one.settings)
            self.keys.append(digest([__version__, seed, given]))
            self.labels.append(_main_labels(condition, one))
            self._groups.setdefault(group, []).append(position)
            work, self._sample_work[group] = _estimate_work(one.true_bank, one.settings)
            self._work.append(work)
        first: dict[str, str] = {}
        for key, name in zip(self.keys, self.names, strict=True):
            if first.setdefault(key, name) != name:
                raise ValueError(f"factors: the conditions {first[key]} and {name} are the same")
        _refuse_idle_settings(conditions, checked)
        _refuse_idle_metrics(checked)
        self._refuse_equal_levels(factors, checked)
        self._refuse_moving_truth()

    def _digest(self, value: Any) -> str:
        if id(value) not in self._digests:
            self._digests[id(value)] = digest(value)
            self._digested.append(value)  # holding it keeps its id its own
        return self._digests[id(value)]

    def _key(self, settings: Settings, names: Any) -> _Key:
        values = operator.itemgetter(*names)(settings)
        try:  # nearly always, and several times as fast
            return operator.itemgetter(*map(id, values))(self._digests)
        except KeyError:
            return tuple(map(self._digest, values))

    def _check(self, condition: Condition) -> _Checked:
        settings: Settings = condition.settings
        group = self._key(settings, SAMPLE)
        try:
            if group not in self._samples:
                if (kind := self._key(settings, (*RANDOM_BANK, "bank"))) not in self._banks:
                    reasons = dict(idle.idle_in_bank(settings))
                    self._banks[kind] = reasons, _check_bank(_without(reasons, settings))
                self._samples[group] = _check_sample(settings, *self._banks[kind])
            sample = self._samples[group]
            reasons = sample.idle | dict(idle.idle_in_test(settings, sample.used_bank))
            reasons |= _check_test(sample.true_bank, sample.used_bank, _without(reasons, settings))
        except ValueError as error:
            place = f" (in the condition {condition.name})" if condition.name else ""
            raise ValueError(f"{error}{place}") from None
        return sample._replace(settings=_without(reasons, settings), idle=reasons)

    def _refuse_equal_levels(self, factors: Factors, checked: Sequence[_Checked]) -> None:
        """Refuse two levels of a factor that give the same tests under all the other factors."""
        kinds: dict[_Key, int] = {}
        keys = (
            self._key({**one.settings, **idle.equivalents(one.settings, one.true_bank)}, DEFAULTS)
            for one in checked
        )
        grid = np.reshape(
            [kinds.setdefault(k, len(kinds)) for k in keys], [*map(len, factors.values())]
        )
        for axis, (name, levels) in enumerate(factors.items()):
            seen: dict[bytes, Any] = {}
            for (label, _), tests in zip(levels, np.moveaxis(grid, axis, 0), strict=True):
                if (other := seen.setdefault(tests.tobytes(), label)) != label:
                    raise ValueError(
                        f"factors.{name}: the levels {other!r} and {label!r} come to the same in "
                        "this design, so the difference would have no effect"
                    )

    def _refuse_moving_truth(self) -> None:
        moving = [settings for settings in self.settings if settings["true_theta"] == "calibrated"]
        for name in (
            name for name in CALIBRATION if name not in ("parameters", "prior", "fitted_model")
        ):
            if len({self._digest(settings[name]) for settings in moving}) > 1:
                raise ValueError(
                    f"true_theta: with 'calibrated', the truth would move with {name}, and hide "
                    "the error that it causes. Leave true_theta out"
                )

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


def _without(reasons: Mapping[str, str], settings: Settings) -> Settings:
    return {**settings, **{name: DEFAULTS[name] for name in reasons}}


def _refuse_idle_settings(conditions: Sequence[Condition], checked: Sequence[_Checked]) -> None:
    """Refuse a value that is idle in every condition that has it."""
    faults: dict[int, str] = {}
    for condition, one in zip(conditions, checked, strict=True):
        for name, value in condition.given.items():
            if name not in one.idle or value.value is None:
                faults[id(value)] = ""
            else:
                faults.setdefault(id(value), f"{name}: {one.idle[name]}. It would have no effect")
    for fault in filter(None, faults.values()):
        raise ValueError(fault)


def _refuse_idle_metrics(checked: Sequence[_Checked]) -> None:
    banks = [one.used_bank for one in checked]
    populations = [one.settings["population"] for one in checked]
    for name in checked[0].settings["metrics"] or ():
        if name == "by_group" and not any(isinstance(p, Groups) for p in populations):
            raise ValueError("metrics: by_group needs a population of Groups")
        if name in ("by_attribute", "by_pattern", "by_n_required", "by_ability"):
            needed = "has_irt" if name == "by_ability" else "has_diagnosis"
            if not any(bank is None or getattr(bank, needed) for bank in banks):
                lacking = "a model of ability" if name == "by_ability" else "attributes"
                raise ValueError(f"metrics: {name} needs a bank with {lacking}")


def _check_bank(settings: Settings) -> ItemBank:
    """Return a bank like those that the study will use."""
    bank = true_bank(settings, 0)
    drawn = settings["bank"] is None and isinstance(settings["q"], str | float)
    if drawn and bank.has_diagnosis and settings["n_items"] < settings["n_attributes"]:
        raise ValueError("n_items: a bank needs at least one item for each attribute")
    return bank


def _check_sample(settings: Settings, reasons: dict[str, str], bank: ItemBank) -> _Checked:
    """Check the examinees, and find a bank with the models that the tests will meet."""
    reasons = dict(reasons)
    for name, reason in idle.idle_in_sample(settings, bank):
        reasons.setdefault(name, reason)
    settings = _without(reasons, settings)
    with errors_at("population"):
        Examinees(bank, 2, population=settings["population"], rng=0)
    if any(settings[name] is not None for name in ("alpha", "theta", "respond")):
        draw_examinees(bank, None, settings, 2, 0)
    used, irt = bank, settings["irt"] or (None if bank.has_diagnosis else settings["fitted_model"])
    if bank.n_categories.max() > 2 and not getattr(
        ABILITY_MODELS.get(str(irt)), "polytomous", True
    ):
        raise ValueError(f"irt: {irt} is for right or wrong, and the bank has polytomous items")
    if settings["irt"] and not bank.has_irt:
        steps = np.arange(1, bank.n_categories.max()) < bank.n_categories[:, None]
        models = np.where(bank.n_categories > 2, "pcm", "rasch").astype(object)
        used = bank.replace(ability=Ability(models, np.where(steps, 0, np.nan), bank.n_categories))
    return _Checked(settings, reasons, bank, None if settings["calibration"] else used)


def _check_test(true: ItemBank, bank: ItemBank | None, settings: Settings) -> dict[str, str]:
    """Refuse a faulty test, and return the settings that the engine finds idle, with why."""
    length, n_items = settings["length"], int(np.count_nonzero(true.in_use))
    if length is None and settings["stop"] is None:
        raise ValueError("length: a test needs an end, so set length, stop or both")
    if length is not None and length > n_items and settings["stop"] is None:
        raise ValueError(f"length: {length:,} is more than the bank's {n_items:,} items in use")
    if settings["random_start"] > (length or n_items):
        raise ValueError(f"random_start: {settings['random_start']} is more than the test's length")
    if bank is None:
        return {}
    test = {name: settings[name] for name in TEST}
    if isinstance(test["exposure"], SympsonHetter) and test["exposure"].pass_rates is None:
        untuned = dict.fromkeys(bank.items, 1.0)  # each cell tunes its own
        test["exposure"] = dataclasses.replace(test["exposure"], pass_rates=untuned)
    try:
        Design(bank, **test).without_idle_settings()
    except (ValueError, TypeError) as error:
        name, said, why = str(error).partition(" has no effect ")
        if said and name in TEST:
            others = _check_test(true, bank, {**settings, name: DEFAULTS[name]})
            return {name: f"it is idle {why}"} | others
        with errors_at(_setting_at_fault(bank, test, str(error))):
            raise
    return {}


def _setting_at_fault(bank: ItemBank, test: dict[str, Any], message: str) -> str:
    """Return the first setting with which the design fails as `message` says."""
    so_far = {"length": test["length"]}
    for name, value in test.items():
        so_far[name] = value
        try:
            Design(bank, **so_far).without_idle_settings()
        except (ValueError, TypeError) as error:
            if str(error) == message:
                return message.split()[0] if message.split()[0] in test else name
    return "the test"


def _estimate_work(bank: ItemBank, settings: Settings) -> tuple[float, float]:
    """Return the cost of a condition's tests, and of its sample."""
    step = (len(bank) + count_patterns(bank)) * (bank.derived(idle.most_categories) - 1)
    steps = settings["length"] or min(len(bank), 20)
    own = settings["method"] is not None and callable(settings["method"].method)
    fitted = settings["irt"] or uses_estimates(settings) or settings["prior"] == "estimated"
    calibrated = settings["n_calibration"] if fitted else 0
    if settings["irt"] and not bank.has_irt and settings["true_theta"] == "reference":
        calibrated += REFERENCE_SAMPLE
    sample = settings["n"] + _CALIBRATION_STEPS * calibrated
    return settings["n"] * steps * step * (_OWN_FUNCTION if own else 1), sample * step


def _main_labels(condition: Condition, checked: _Checked) -> dict[str, Any]:
    bank, random = checked.true_bank, checked.settings["bank"] is None
    models = sorted(bank.derived(idle.diagnostic_models)) if bank.has_diagnosis else ["irt"]
    labels = {
        "model": DEFAULTS["model"] if random else "+".join(models),
        "population": "prior",
        "method": "default" if checked.used_bank is None else default_method(bank),
        "length": "none",
    }
    given = {
        k: v for k, v in condition.given.items() if v.value is not None and k not in checked.idle
    }
    return labels | {name: given[name].label for name in labels.keys() & given}
