"""Settings that have no effect beside a condition's others.

A study may cross a setting with conditions in which it is idle, such as `n_calibration` with true
and estimated parameters. One that is idle in every condition is refused.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..models.bank import ItemBank
from ..models.diagnostic_models import MODELS
from ..models.populations import Population, Prior, Uniform
from ..scoring.estimators import MODAL
from ..simulation.banks import idle_options
from ..simulation.true_values import given_labels
from .settings import DEFAULTS, RANDOM_BANK, Settings, uses_estimates

Reasons = Iterator[tuple[str, str]]
_UNCALIBRATED = "the tests use the true parameters, unless you set parameters='estimated'"
_OF_ATTRIBUTES = "it concerns attributes, and this bank has none"


def idle_in_bank(settings: Settings) -> Reasons:
    """Yield the idle settings of the bank, and why they are."""
    if settings["bank"] is not None:
        reason = "it describes a random bank, and cannot go with bank"
        yield from ((name, reason) for name in RANDOM_BANK)
        return
    for name, reason in idle_options(settings):
        if name in RANDOM_BANK and (name != "n_attributes" or settings[name] != DEFAULTS[name]):
            yield name, reason


def idle_in_sample(settings: Settings, bank: ItemBank) -> Reasons:
    """Yield the idle settings of the examinees and the calibration, for a `bank` like the true."""
    estimated = uses_estimates(settings)
    own = estimated and settings["calibration"] is not None
    diagnosed = bank.has_diagnosis and (estimated or settings["prior"] == "estimated")
    calibrated = estimated or diagnosed or (settings["irt"] is not None and not bank.has_irt)
    fitted = settings["fitted_model"]
    of_attributes = fitted in MODELS or getattr(fitted, "latent", "") == "attributes"

    if not calibrated:
        names = ("n_calibration", "estimation", "respond_calibration", "fitted_model")
        yield from ((name, _UNCALIBRATED) for name in names)
    if not estimated:
        yield "calibration", "parameters='true' leaves the bank as it is"
        if bank.has_irt:
            yield "irt", f"the bank has IRT parameters, and {_UNCALIBRATED}"
    elif own:
        for name in ("fitted_model", "irt", "estimation"):
            yield name, "your own calibration decides what is fitted"
    if bank.has_diagnosis:
        if not of_attributes:
            yield "fitted_model", "beside attributes, the model of ability is called irt"
        elif not diagnosed:
            yield "fitted_model", _UNCALIBRATED
    else:
        if of_attributes:
            yield "fitted_model", _OF_ATTRIBUTES
        elif fitted is not None:
            yield "irt", "fitted_model names the model of ability too"
        if settings["prior"] != "bank":
            yield "prior", _OF_ATTRIBUTES
        population = settings["population"]
        if isinstance(population, Population) and not isinstance(population, Prior):
            yield "population", _OF_ATTRIBUTES

    refitted = estimated if bank.has_irt or own else settings["irt"] is not None
    if settings["true_theta"] != "reference" and not (
        bank.has_diagnosis and refitted and settings["theta"] is None
    ):
        yield "true_theta", "it applies where patterns give the answers and irt is calibrated"
    if settings["alpha"] is not None or settings["theta"] is not None:
        if not calibrated and not isinstance(settings["population"], Prior):
            yield "population", "the true values are given, and nobody is calibrated on"
        labels = given_labels(settings["alpha"], settings["theta"])
        if labels is not None and len(labels) != settings["n"]:
            yield "n", f"the true values of {len(labels):,} examinees are given"


def idle_in_test(settings: Settings, bank: ItemBank | None) -> Reasons:
    """Yield the idle settings of a test on a `bank` like the one in use, if that is known."""
    if settings["stop"] is None and settings["min_length"] != DEFAULTS["min_length"]:
        yield "min_length", "without a stopping rule every test has its full length"
    for name in ("estimator", "final_estimator"):
        if bank is not None and not bank.has_irt and str(settings[name]) in MODAL:
            yield name, "it estimates ability, and this bank has no IRT parameters"


def most_categories(bank: ItemBank) -> int:
    """Return the largest number of scores; the many conditions of a bank share it."""
    return int(bank.n_categories.max())


def diagnostic_models(bank: ItemBank) -> set[str]:
    """Return the names of the items' diagnostic models."""
    return set(bank.diagnosis.models)


def equivalents(settings: Settings, bank: ItemBank) -> dict[str, Any]:
    """Return the plainest values that would give the same tests, but for their random numbers."""
    same: dict[str, Any] = {"parameters": uses_estimates(settings)}
    same["final_estimator"] = settings["final_estimator"] or settings["estimator"]
    if settings["n_categories"] is None or np.ndim(settings["n_categories"]) == 0:
        same["n_categories"] = bank.derived(most_categories)
    if settings["length"] is not None and settings["random_start"] == settings["length"]:
        same["method"] = None
    if bank.has_diagnosis:
        same["levels"] = bank.diagnosis.patterns.n_levels
        uniform = bank.diagnosis.prior is None
        same["max_attributes"] = min(settings["max_attributes"], len(bank.attributes))
        if uniform and settings["prior"] == "uniform":
            same["prior"] = DEFAULTS["prior"]
        if uniform and isinstance(settings["population"], Uniform):
            same["population"] = DEFAULTS["population"]
        if {settings["fitted_model"]} == bank.derived(diagnostic_models):
            same["fitted_model"] = None
    return same
