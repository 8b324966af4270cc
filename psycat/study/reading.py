"""A setting as an object or as plain data, turned into its checked value, label and stored form."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._util.checks import plain
from .._util.settings import Setting, from_data, function_name, to_data
from ..cat.exposure import OwnExposure
from ..cat.rules import Rule, as_rule, indices
from ..cat.stopping import OwnStop
from ..models.bank import ItemBank
from ..models.item_model import ItemModel
from ..models.populations import Population
from ..simulation.distributions import is_scipy
from ..simulation.groups import Groups
from .settings import CHECKS, DEFAULTS, TAKE_LISTS

_NAMED_BY_CLASS = ("stop", "exposure", "constraints")
_NEVER_OWN = ("alpha", "parameters", "estimation", "prior", "true_theta", "first_item")
_LONGEST_LIST = 8  # in a label


class Value(NamedTuple):
    """A checked setting, with its name in results and its plain form in a stored design."""

    value: Any
    label: Any
    data: Any


@contextlib.contextmanager
def errors_at(place: str) -> Iterator[None]:
    """Report a mistake as one at this `place` in the design."""
    try:
        yield
    except (ValueError, TypeError, KeyError, OSError) as error:
        lacking = "it lacks the key " if isinstance(error, KeyError) else ""
        prefix = "" if str(error).startswith(f"{place} ") else f"{place}: "
        raise ValueError(f"{prefix}{lacking}{error}") from None


def name_of(own: Any) -> str:
    """Return the name by which a design gives the user's function or item model."""
    return own.name if isinstance(own, ItemModel) else function_name(own)


def is_one_value(given: Any) -> bool:
    """Return whether a mapping describes one object, and so is no factor's levels by name."""
    return any(isinstance(given.get(key), str) for key in ("type", "function", "distribution"))


@dataclasses.dataclass(frozen=True)
class Reader:
    """Turns settings into checked values.

    Only `functions` can be named, so a design file runs no code of its own choosing.
    """

    functions: Mapping[str, Any]
    folder: Path

    def read(self, name: str, given: Any) -> Value:
        """Return the setting `name` at the value `given`."""
        given = plain(given)
        text = given.strip() if isinstance(given, str) else None
        if DEFAULTS[name] is None and (given is None or (text or "").lower() == "none"):
            return Value(None, "none", "none")
        if isinstance(given, list | tuple | range | np.ndarray) and name not in TAKE_LISTS:
            raise ValueError(f"{name} takes one value here; to vary it, list its levels in factors")
        own = text in self.functions and name not in _NEVER_OWN
        if own and name != "method" and self._is_built_in(name, given):
            raise ValueError(f"{given!r} is both a built-in {name} and your own function")
        if name == "bank" and not own and _names_a_file(given):
            return self._bank(given)
        if name == "q" and not own and Path(text or "").suffix:
            from ..io import read_q

            return Value(CHECKS[name](read_q(self._path(given))), Path(given).stem, given)
        value = CHECKS.get(name, plain)(self._build(name, given, own))
        if own:
            return Value(value, text, text)
        if text is not None and isinstance(value, Population):
            return Value(value, text.lower(), text.lower())
        return Value(value, label_of(list(value) if name == "metrics" else value), data_of(value))

    def _is_built_in(self, name: str, text: str) -> bool:
        try:
            CHECKS[name](self._build(name, text, False))
        except (KeyError, ValueError):
            return False
        return name != "metrics" or text.startswith("by_")

    def _build(self, name: str, given: Any, own: bool) -> Any:
        if own:
            if name == "method" and given in indices():
                raise ValueError(f"{given!r} is both a built-in rule and your own function")
            return self.functions[given.strip()]
        if isinstance(given, str) and name == "method":
            return _named_method(given)
        if isinstance(given, str) and name in _NAMED_BY_CLASS:
            return from_data({"type": given})
        if name == "metrics" and isinstance(given, Mapping) and not is_one_value(given):
            return {key: self._object(entry, by_name=True) for key, entry in given.items()}
        if name == "metrics":
            entries = given if isinstance(given, list | tuple) else [given]
            return [self._object(entry, by_name=True) for entry in entries]
        if isinstance(given, Mapping) and name == "constraints":
            given = {"type": "Constraints", **given}
        if isinstance(given, Mapping) and not is_one_value(given):
            if name == "method" and "method" in given:
                options = from_data(dict(given), self.functions.values())
                method = options.pop("method")
                known = isinstance(method, str) and method in self.functions
                return as_rule(self._build(name, method, known), options)
            if name in ("method", "population", *_NAMED_BY_CLASS):
                raise ValueError(f"the table needs a {'method' if name == 'method' else 'type'}")
            return {key: self._object(entry) for key, entry in given.items()}
        return self._object(given)

    def _object(self, given: Any, by_name: bool = False) -> Any:
        """Undo :func:`data_of`; if `by_name`, text may name one of the user's functions."""
        if by_name and isinstance(given, str):
            return self.functions.get(given, given)
        if not isinstance(given, Mapping):
            return given
        fields = dict(given)
        if given.get("type") == "labelled":
            rows = pd.Index([tuple(r) if isinstance(r, list) else r for r in fields["rows"]])
            if "columns" in fields:
                return pd.DataFrame(fields["values"], rows, fields["columns"])
            return pd.Series(fields["values"], rows)
        if given.get("type") == "Groups":
            del fields["type"]
            parts = dict(fields.pop("populations")).items()
            return Groups(
                {name: self._object(part, by_name=True) for name, part in parts}, **fields
            )
        if "type" not in given and "distribution" in given:
            return _scipy_distribution(fields.pop("distribution"), fields.pop("args", ()), fields)
        if "type" not in given and "function" in given:
            if (name := fields.pop("function")) not in self.functions:
                raise ValueError(f"pass your own {name!r} in functions=[...] or with --functions")
            options = from_data(fields, self.functions.values())
            function = self.functions[name]
            return functools.partial(function, **options) if options else function
        return from_data(given, self.functions.values())

    def _path(self, file: Any) -> Path:
        return self.folder / Path(file).expanduser()

    def _bank(self, given: Any) -> Value:
        from ..io import read_bank

        data: dict[str, Any] = dict(given) if isinstance(given, Mapping) else {"path": given}
        expected = data.pop("fingerprint", None)
        if "path" not in data:
            raise ValueError(
                "a bank is an ItemBank, your function of rng, a file's name, or a table with a path"
            )
        files = {key: os.fspath(data[key]) for key in ("path", "q") if key in data}
        found: Any = {key: self._path(file) for key, file in files.items()}
        models = [model for model in self.functions.values() if isinstance(model, ItemModel)]
        if models and len(data) == 1 and found["path"].suffix == ".json":
            bank = ItemBank.load(found["path"], models=models)
        else:
            bank = read_bank(**data | found)
        if expected not in (None, bank.fingerprint):
            raise ValueError(f"{found['path']} is not the bank that the design was made with")
        return Value(bank, found["path"].stem, data | files | {"fingerprint": bank.fingerprint})


def _names_a_file(given: Any) -> bool:
    return (
        not is_one_value(given)
        if isinstance(given, Mapping)
        else isinstance(given, str | os.PathLike)
    )


def _named_method(name: str) -> Rule:
    try:
        return as_rule(name)
    except ValueError as error:
        raise ValueError(
            f"{error}. Your own function must be passed in functions=[...] or with --functions"
        ) from None


def _scipy_distribution(name: str, arguments: Any, options: Mapping[str, Any]) -> Any:
    from scipy import stats

    family = getattr(stats, name, None)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        raise ValueError(f"scipy.stats has no distribution {name!r}, such as 'norm' or 'lognorm'")
    return family(*arguments, **options)


def data_of(value: Any) -> Any:
    """Return a checked `value` as plain data. Banks, functions and item models are only named."""
    if isinstance(value, OwnExposure):
        return data_of(value.function)
    if isinstance(value, ItemBank):
        return {"fingerprint": value.fingerprint}
    if isinstance(value, Groups):
        populations = dict(zip(value.names, map(data_of, value.populations), strict=True))
        shares = dict(zip(value.names, value.shares, strict=True))
        return {"type": "Groups", "populations": populations, "shares": shares}
    if is_scipy(value):
        if not hasattr(value, "dist"):
            return {"distribution": label_of(value)}
        return {"distribution": value.dist.name, "args": to_data(value.args), **data_of(value.kwds)}
    if isinstance(value, ItemModel) or (callable(value) and not isinstance(value, Setting)):
        options = value.keywords if isinstance(value, functools.partial) else {}
        return {"function": name_of(value), **{k: to_data(v) for k, v in options.items()}}
    if isinstance(value, pd.Series | pd.DataFrame):
        axes = dict(zip(("rows", "columns"), (axis.tolist() for axis in value.axes), strict=False))
        return {"type": "labelled", **axes, "values": value.to_numpy().tolist()}
    if isinstance(value, Mapping):
        return {key: data_of(entry) for key, entry in value.items()}
    return value.tolist() if isinstance(value, np.ndarray | pd.Index) else to_data(value)


def label_of(value: Any) -> Any:
    """Return the number or the text that stands for a checked `value` in results."""
    if value is None or isinstance(value, int | float | str):
        return "none" if value is None else value
    if isinstance(value, OwnExposure):
        return label_of(value.function)
    if isinstance(value, ItemBank):
        return f"{len(value)} items"
    if isinstance(value, Rule | OwnStop | ItemModel | Groups):
        return str(value)
    if isinstance(value, Setting) and dataclasses.is_dataclass(value):
        shown = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.repr}
        return _call(type(value).__name__, (), {k: v for k, v in shown.items() if v is not None})
    if isinstance(value, functools.partial):
        return _call(function_name(value), value.args, value.keywords)
    if is_scipy(value):
        if hasattr(value, "dist"):
            return _call(value.dist.name, value.args, value.kwds)
        return getattr(value, "name", None) or _one_line(value)
    if isinstance(value, tuple) and [type(part) for part in value] == [float, float]:
        return value[0] if value[0] == value[1] else f"{value[0]:g} to {value[1]:g}"
    if isinstance(value, pd.DataFrame | pd.Series | np.ndarray) and value.size > _LONGEST_LIST:
        return " x ".join(map(str, value.shape)) + " values"
    if isinstance(value, list | tuple):
        return f"[{', '.join(str(label_of(part)) for part in value)}]"
    return function_name(value) if callable(value) else _one_line(value)


def _call(name: str, arguments: Any, options: Mapping[str, Any]) -> str:
    parts = [*map(label_of, arguments), *(f"{k}={label_of(v)}" for k, v in options.items())]
    return f"{name}({', '.join(map(str, parts))})"


def _one_line(value: Any) -> str:
    if isinstance(value, Mapping):
        value = {k: label_of(v) if callable(v) or is_scipy(v) else v for k, v in value.items()}
    # An address in a default repr would differ in the next run.
    return type(value).__name__ if " at 0x" in str(value) else " ".join(str(value).split())
