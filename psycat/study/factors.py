"""A study's factors, and the conditions that come from crossing them."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._util.checks import plain
from .reading import Reader, Value, errors_at, is_one_value
from .settings import DEFAULTS, REPORT, setting_name

MAX_CONDITIONS = 100_000


class Level(NamedTuple):
    """One level of a factor: its label, and the settings that it stands for."""

    label: Any
    settings: dict[str, Value]


class Condition(NamedTuple):
    """One level of each factor: its name for messages, and the settings that were given."""

    name: str
    given: dict[str, Value]

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting's value, with the defaults."""
        return DEFAULTS | {name: value.value for name, value in self.given.items()}


Factors = dict[str, list[Level]]


def read_settings(given: Mapping[str, Any], reader: Reader, *others: str) -> dict[str, Value]:
    """Return the checked settings of a table; `others` are further keys to suggest."""
    settings = {}
    for key, value in given.items():
        name = setting_name(key, *others)
        if name in settings or name in others:
            raise ValueError(f"{key}: write this key once, as {name}")
        with errors_at(name):
            settings[name] = reader.read(name, value)
    return settings


def read_factors(given: Any, fixed: Mapping[str, Value], reader: Reader) -> Factors:
    """Return the levels of each factor."""
    if not isinstance(given, Mapping):
        raise ValueError(f"factors must give the levels of each factor by name, not {given!r}")
    factors: Factors = {}
    varied: dict[str, str] = {}
    for key, levels in given.items():
        with errors_at(f"factors.{key}"):
            name, found = _read_factor(key, levels, reader)
            if name in fixed:
                raise ValueError(f"{name} is also set for the whole study")
            for setting in {setting for level in found for setting in level.settings}:
                if varied.setdefault(setting, key) != key:
                    raise ValueError(f"{setting} is also set by the factor {varied[setting]}")
            factors[name] = _with_distinct_labels(found)
    if (size := math.prod(map(len, factors.values()))) > MAX_CONDITIONS:
        raise ValueError(f"factors: {size:,} conditions are past the limit of {MAX_CONDITIONS:,}")
    return factors


def _read_factor(key: Any, levels: Any, reader: Reader) -> tuple[str, list[Level]]:
    if key in ("replications", "rng", *REPORT):
        raise ValueError(f"{key} cannot be a factor; in a TOML file it goes above [factors]")
    named = isinstance(levels, Mapping) and not is_one_value(levels)
    try:
        name = setting_name(key)
    except ValueError:
        if not named or not all(
            isinstance(v, Mapping) and not is_one_value(v) for v in levels.values()
        ):
            raise
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", str(key)):
            raise ValueError("a factor's name takes the letters A to Z, digits and _") from None
        return key, [Level(plain(k), read_settings(v, reader)) for k, v in levels.items()]
    if named:
        return name, [Level(plain(k), {name: reader.read(name, v)}) for k, v in levels.items()]
    if isinstance(levels, set | frozenset):
        raise ValueError("list the levels in order; a set has none")
    several = isinstance(levels, Iterable) and not isinstance(levels, str | Mapping | pd.DataFrame)
    values = [reader.read(name, level) for level in (levels if several else [levels])]
    return name, [Level(value.label, {name: value}) for value in values]


def _with_distinct_labels(levels: list[Level]) -> list[Level]:
    if not levels:
        raise ValueError("a factor needs at least one level")
    # A result file holds a number as a double at best.
    if not all(type(k) in (int, float) and abs(k) <= 1 << 53 for k, _ in levels):
        levels = [level._replace(label=str(level.label)) for level in levels]
    seen = set()
    for label, _ in levels:
        if label in seen:
            raise ValueError(f"two levels are called {label!r}: drop one, or give them names")
        seen.add(label)
    return levels


def factors_as_data(factors: Factors) -> dict[str, Any]:
    """Return `factors` as a design file would hold them."""
    data: dict[str, Any] = {}
    for name, levels in factors.items():
        if name not in DEFAULTS:
            data[name] = {k: {s: v.data for s, v in settings.items()} for k, settings in levels}
        elif all(str(label) == str(settings[name].data) for label, settings in levels):
            data[name] = [settings[name].data for _, settings in levels]
        else:
            data[name] = {label: settings[name].data for label, settings in levels}
    return data


def labels_of(factors: Factors) -> dict[str, np.ndarray]:
    """Return the labels of each factor's levels."""
    return {name: np.array([level.label for level in levels]) for name, levels in factors.items()}


def cross(factors: Factors, fixed: Mapping[str, Value]) -> Iterator[Condition]:
    """Yield every condition, the last factor changing fastest."""
    for levels in itertools.product(*factors.values()):
        given = dict(fixed)
        for level in levels:
            given |= level.settings
        name = ", ".join(f"{f}={level.label}" for f, level in zip(factors, levels, strict=True))
        yield Condition(name, given)
