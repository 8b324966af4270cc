"""What a study can set or vary: each setting's default and its check.

The settings of a random bank are those of :func:`psycat.random_bank`, and the test's are those of
the engine's design, so that a new one of either is a study's too.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._util.checks import check_choice, check_count
from ..cat.engine import Design
from ..cat.exposure import check_exposure
from ..cat.rules import as_rule
from ..cat.stopping import as_stop
from ..models.ability_models import ABILITY_MODELS
from ..models.bank import check_bank
from ..models.diagnostic_models import MODELS
from ..models.item_model import ItemModel
from ..scoring.estimators import MODAL
from ..simulation import banks
from ..simulation.distributions import check_span, is_scipy
from ..simulation.examinees import MAX_EXAMINEES
from ..simulation.further_metrics import check_metrics
from ..simulation.metrics import check_exposure_limits
from ..simulation.true_values import check_population

Settings = Mapping[str, Any]
Check = Callable[[Any], Any]

# A study fits `irt` to its calibration's answers, so random_bank need not.
RANDOM_BANK = {name: default for name, default in banks.DEFAULTS.items() if name != "irt"}
# These, with the seed and the replication, decide every random number.
SOURCE = RANDOM_BANK | {"bank": None, "population": check_population("prior")}
EXAMINEES = {"n": 1000, "alpha": None, "theta": None, "respond": None}
CALIBRATION = {
    "parameters": None,
    "n_calibration": 3000,
    "fitted_model": None,
    "irt": None,
    "estimation": "pooled",
    "calibration": None,
    "respond_calibration": None,
    "prior": "bank",
    "true_theta": "reference",
}
SAMPLE = SOURCE | EXAMINEES | CALIBRATION
TEST = {
    name: parameter.default
    for name, parameter in inspect.signature(Design).parameters.items()
    if name not in ("bank", "options")
}
REPORT = {"metrics": None, "exposure_limits": None}
DEFAULTS: dict[str, Any] = SAMPLE | TEST | REPORT
# One value of these may be a list. For the others, a list is a mistake for a factor.
TAKE_LISTS = {
    *("guess", "slip", "a", "b", "hierarchy", "q", "levels", "n_categories"),
    *("alpha", "theta", *REPORT),
}


def _count(name: str, low: int = 1, high: float = np.inf) -> Check:
    return lambda value: check_count(value, name, low, high)


def _choice(name: str, *valid: str) -> Check:
    return lambda value: check_choice(value, valid, name)


def _item_model(name: str, *valid: str) -> Check:
    return lambda model: model if isinstance(model, ItemModel) else check_choice(model, valid, name)


def _distribution(name: str, low: float = -np.inf, high: float = np.inf) -> Check:
    return lambda v: v if callable(v) or is_scipy(v) else check_span(v, name, low, high)


def _function(name: str, arguments: str) -> Check:
    def check(value: Any) -> Any:
        if not callable(value):
            raise ValueError(
                f"{name} must be your function of {arguments}, not {value!r}. A design in a file "
                "names it, and gets it from functions=[...] or --functions"
            )
        return value

    return check


def _estimator(name: str) -> Check:
    return lambda value: value if callable(value) else check_choice(value, ("eap", *MODAL), name)


def _model(value: Any) -> Any:
    models = banks.check_models(value)
    return value if isinstance(value, ItemModel) else "+".join(model.name for model in models)


def _q(q: Any) -> Any:
    if isinstance(q, str):
        return check_choice(q, ("balanced", "random"), "q")
    if np.ndim(q) == 0:
        return q
    return q.astype(float) if isinstance(q, pd.DataFrame) else np.asarray(q, float)


def _hierarchy(value: Any) -> tuple[tuple[Any, ...], ...] | None:
    if np.size(value) and np.shape(value)[1:] != (2,):
        raise ValueError(f'hierarchy must be pairs, such as [["A1", "A2"]], not {value!r}')
    return tuple(map(tuple, value)) or None


# Each returns the one form of a value that labels and seeds follow. The whole of a condition is
# checked later, so a setting needs no entry here.
CHECKS: dict[str, Check] = {
    "model": _model,
    "n_attributes": _count("n_attributes"),
    "n_items": _count("n_items", 1, banks.MAX_ITEMS),
    "max_attributes": _count("max_attributes"),
    "q": _q,
    "hierarchy": _hierarchy,
    "guess": _distribution("guess", 0, 1),
    "slip": _distribution("slip", 0, 1),
    "a": _distribution("a"),
    "b": _distribution("b"),
    "bank": lambda bank: bank if callable(bank) else check_bank(bank),
    "population": check_population,
    "n": _count("n", 1, MAX_EXAMINEES),
    "respond": _function("respond", "an Attempt"),
    "parameters": _choice("parameters", "true", "estimated"),
    "n_calibration": _count("n_calibration", 20, MAX_EXAMINEES),
    "fitted_model": _item_model("fitted_model", *MODELS, *ABILITY_MODELS),
    "irt": _item_model("irt", *ABILITY_MODELS),
    "estimation": _choice("estimation", "pooled", "ml"),
    "calibration": _function("calibration", "(responses, bank, rng)"),
    "respond_calibration": _function("respond_calibration", "an Attempt"),
    "prior": _choice("prior", "bank", "uniform", "estimated"),
    "true_theta": _choice("true_theta", "reference", "calibrated"),
    "method": as_rule,
    "length": _count("length"),
    "random_start": _count("random_start", 0),
    "stop": as_stop,
    "exposure": check_exposure,
    "estimator": _estimator("estimator"),
    "final_estimator": _estimator("final_estimator"),
    "metrics": check_metrics,
    "exposure_limits": check_exposure_limits,
}


def setting_name(key: Any, *others: str) -> str:
    """Return the setting, or the one of `others`, that `key` spells."""
    known_as = {"seed": "rng", "c": "guess", "d": "slip, which is 1 - d"}
    if key in known_as:
        kind = "seed" if key == "seed" else "asymptote"
        raise ValueError(f"unknown key {key!r}: the {kind} is called {known_as[key]}")
    return check_choice(key, [*DEFAULTS, *others], "key")


def uses_estimates(settings: Settings) -> bool:
    """Return whether the tests use calibrated parameters, as the user's own calibration implies."""
    implied = "true" if settings["calibration"] is None else "estimated"
    return bool((settings["parameters"] or implied) == "estimated")
