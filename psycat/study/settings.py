"""What a study can set or vary: each setting's default, its check and its label."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._util.checks import check_choice, check_count, check_number, plain
from .._util.settings import Setting, from_data, function_name, to_data
from ..cat.exposure import check_exposure
from ..cat.rules import Rule, as_rule, indices
from ..cat.stopping import OwnStop, as_stop
from ..models.ability_models import ABILITY_MODELS as IRT_MODELS
from ..models.bank import ItemBank, check_bank
from ..models.item_models import MODELS
from ..models.populations import Population, as_population
from ..simulation.banks import MAX_ITEMS
from ..simulation.examinees import MAX_EXAMINEES

Functions = Mapping[str, Callable[..., Any]]


class Value(NamedTuple):
    """A checked setting, with its name in results and its plain form in a stored design."""

    value: Any
    label: Any
    data: Any


def _count(name: str, low: int = 1, high: float = np.inf) -> Callable[[Any], int]:
    return lambda value: check_count(value, name, low, high)


def _choice(name: str, *valid: str) -> Callable[[Any], str]:
    return lambda value: check_choice(value, valid, name)


def _span(name: str) -> Callable[[Any], tuple[float, float]]:
    def check(value: Any) -> tuple[float, float]:
        if np.shape(value) not in ((), (2,)):
            raise ValueError(f"{name} must be a number or [low, high], not {value!r}")
        low, high = value if np.ndim(value) else (value, value)
        return check_number(low, name, 0, 1), check_number(high, name, low, 1)

    return check


def _model(value: Any) -> str:
    parts = value.split("+") if isinstance(value, str) else [value]
    valid = [*MODELS, *IRT_MODELS] if len(parts) == 1 else MODELS
    return "+".join(check_choice(part, valid, "model") for part in parts)


def _hierarchy(value: Any) -> tuple[tuple[Any, ...], ...] | None:
    if np.size(value) and np.shape(value)[1:] != (2,):
        raise ValueError(f'hierarchy must be pairs, such as [["A1", "A2"]], not {value!r}')
    return tuple(map(tuple, value)) or None


def _parameters(value: Any) -> str:
    return check_choice(value, ("true", "estimated"), "parameters")


# Each group holds a default and a check by name. None, where it is the default, needs no check.
RANDOM_BANK: dict[str, tuple[Any, Callable[[Any], Any]]] = {
    "model": ("gdina", _model),
    "n_attributes": (5, _count("n_attributes")),
    "n_items": (250, _count("n_items", 1, MAX_ITEMS)),
    "max_attributes": (3, _count("max_attributes")),
    "guess": ((0.05, 0.25), _span("guess")),
    "slip": ((0.05, 0.25), _span("slip")),
    "hierarchy": (None, _hierarchy),
}
# These, with the seed and the replication, decide every random number.
SOURCE = RANDOM_BANK | {
    "bank": (None, check_bank),
    "population": (as_population("prior"), as_population),
}
SAMPLE = SOURCE | {
    "n": (1000, _count("n", 1, MAX_EXAMINEES)),
    "parameters": ("true", _parameters),
    "n_calibration": (3000, _count("n_calibration", 20, MAX_EXAMINEES)),
    "fitted_model": (None, _choice("fitted_model", *MODELS)),
    "irt": (None, _choice("irt", *IRT_MODELS)),
    "prior": ("bank", _choice("prior", "bank", "uniform", "estimated")),
}
TEST: dict[str, tuple[Any, Callable[[Any], Any]]] = {
    "method": (None, as_rule),
    "length": (None, _count("length")),
    "stop": (None, as_stop),
    "min_length": (1, _count("min_length", 0)),
    "random_start": (0, _count("random_start", 0)),
    "exposure": (None, check_exposure),
    "constraints": (None, lambda value: value),  # checked against the bank, with the whole test
}
SETTINGS = SAMPLE | TEST
DEFAULTS = {name: default for name, (default, _) in SETTINGS.items()}
_OBJECTS = ("population", "method", "stop", "exposure", "constraints")
_TAKE_LISTS = ("guess", "slip", "hierarchy")


@contextlib.contextmanager
def blame(place: str) -> Iterator[None]:
    """Report a mistake as one at this `place` in the design."""
    try:
        yield
    except (ValueError, TypeError, KeyError, OSError) as error:
        lacking = "it lacks the key " if isinstance(error, KeyError) else ""
        prefix = "" if str(error).startswith(f"{place} ") else f"{place}: "
        raise ValueError(f"{prefix}{lacking}{error}") from None


def setting_name(key: Any, *others: str) -> str:
    """Return the setting, or the one of `others`, that `key` spells."""
    if key == "seed":
        raise ValueError("unknown key 'seed': the seed is called rng")
    return check_choice(key, [*SETTINGS, *others], "key")


@dataclasses.dataclass(frozen=True)
class Reader:
    """Turns settings, as objects or as plain data, into checked values.

    Only `functions` can be named, so a design file runs no code of its own choosing.
    """

    functions: Functions
    folder: Path

    def read(self, name: str, given: Any) -> Value:
        """Return the setting `name` at the value `given`."""
        default, check = SETTINGS[name]
        given = plain(given)
        if default is None and (given is None or _says(given, "none")):
            return Value(None, "none", "none")
        if isinstance(given, list | tuple | range | np.ndarray) and name not in _TAKE_LISTS:
            raise ValueError(f"{name} takes one value here; to vary it, list its levels in factors")
        if name == "bank":
            return self._bank(given)
        value = check(self._build(name, given) if name in _OBJECTS else given)
        if isinstance(given, str) and name in _OBJECTS:
            text = given.strip()
            if isinstance(value, Population):
                return Value(value, text.lower(), text.lower())
            if text in self.functions:
                return Value(value, text, text)
        return Value(value, label_of(value), to_data(value))

    def _build(self, name: str, given: Any) -> Any:
        if isinstance(given, str):
            if name in ("method", "stop") and given in self.functions:
                if given in indices():
                    raise ValueError(f"{given!r} is both a built-in rule and your own function")
                return self.functions[given]
            if name == "method":
                return _named_method(given)
            return given if name == "population" else from_data({"type": given})
        if isinstance(given, Mapping) and name == "constraints":
            given = {"type": "Constraints", **given}
        if isinstance(given, Mapping) and "type" not in given:
            if name != "method" or "method" not in given:
                raise ValueError(f"the table needs a {'method' if name == 'method' else 'type'}")
            options = from_data(dict(given), self.functions.values())
            return as_rule(self._build(name, options.pop("method")), options)
        return from_data(given, self.functions.values())

    def _bank(self, given: Any) -> Value:
        from ..io import read_bank

        if not isinstance(given, str | os.PathLike | Mapping):
            bank = check_bank(given)
            return Value(bank, label_of(bank), {"fingerprint": bank.fingerprint})
        data: dict[str, Any] = dict(given) if isinstance(given, Mapping) else {"path": given}
        expected = data.pop("fingerprint", None)
        if "path" not in data:
            raise ValueError("a bank is an ItemBank, a file's name, or a table with a path")
        files = {key: os.fspath(data[key]) for key in ("path", "q") if key in data}
        found: Any = {key: self.folder / Path(file).expanduser() for key, file in files.items()}
        bank = read_bank(**data | found)
        if expected not in (None, bank.fingerprint):
            raise ValueError(f"{found['path']} is not the bank that the design was made with")
        return Value(bank, found["path"].stem, data | files | {"fingerprint": bank.fingerprint})


def _says(given: Any, word: str) -> bool:
    return isinstance(given, str) and given.strip().lower() == word


def _named_method(name: str) -> Rule:
    try:
        return as_rule(name)
    except ValueError as error:
        raise ValueError(
            f"{error}. Your own function must be passed in functions=[...] or with --functions"
        ) from None


def label_of(value: Any) -> Any:
    """Return the number or the text that stands for a checked `value` in results."""
    if value is None or isinstance(value, int | float | str):
        return "none" if value is None else value
    if isinstance(value, ItemBank):
        return f"{len(value)} items"
    if isinstance(value, Rule | OwnStop):
        return str(value)
    if isinstance(value, Setting) and dataclasses.is_dataclass(value):
        shown = [field.name for field in dataclasses.fields(value) if field.repr]
        parts = [
            f"{k}={label_of(getattr(value, k))}" for k in shown if getattr(value, k) is not None
        ]
        return f"{type(value).__name__}({', '.join(parts)})"
    if isinstance(value, tuple) and [type(part) for part in value] == [float, float]:
        return value[0] if value[0] == value[1] else f"{value[0]:g} to {value[1]:g}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(str(label_of(part)) for part in value)}]"
    return function_name(value) if callable(value) else " ".join(str(value).split())
