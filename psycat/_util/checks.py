"""Checks of single arguments, with the messages that users see."""

import difflib
import importlib
import math
import numbers
from collections.abc import Collection, Iterable
from types import ModuleType
from typing import Any

import numpy as np

Seed = int | np.random.Generator | np.random.SeedSequence | None


def plain(value: Any) -> Any:
    """Return a NumPy scalar as the Python value, for messages and JSON."""
    return value.item() if isinstance(value, np.generic) else value


def name_some(labels: Iterable[Any], most: int = 8) -> str:
    """List the first few of `labels`, and count the others."""
    names = [repr(plain(label)) for label in labels]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def check_choice(value: Any, valid: Collection[str], what: str) -> str:
    """Return the name in `valid` that `value` spells, whatever its case and hyphens."""
    if isinstance(value, str) and value in valid:
        return value
    spellings = {_spelling(name): name for name in valid}
    if _spelling(value) in spellings:
        return spellings[_spelling(value)]
    close = difflib.get_close_matches(_spelling(value), spellings, n=1)
    hint = f" Did you mean {spellings[close[0]]!r}?" if close else ""
    raise ValueError(f"unknown {what} {value!r}.{hint} Choose from: {', '.join(valid)}")


def _spelling(name: Any) -> str:
    return str(name).strip().lower().replace("-", "").replace("_", "")


def check_count(value: Any, what: str, low: int = 1, high: float = math.inf) -> int:
    """Return `value` if it is a whole number from `low` to `high`."""
    whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not whole or not low <= value <= high:
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise ValueError(f"{what} must be a whole number {span}, not {plain(value)!r}")
    return int(value)


def check_number(
    value: Any, what: str, low: float = -math.inf, high: float = math.inf, *, above: bool = False
) -> float:
    """Return `value` if it is a finite number from `low` (excluded if `above`) to `high`."""
    finite = isinstance(value, numbers.Real) and math.isfinite(value)
    if not finite or not low <= float(value) <= high or (above and value == low):
        span = f"{'(' if above else '['}{low:g}, {high:g}]"
        raise ValueError(f"{what} must be a number in {span}, not {plain(value)!r}")
    return float(value)


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this part of psycat needs {module}, from the '{extra}' extra. In psycat's folder, "
            f'run: pip install ".[{extra}]" (or, anywhere: pip install {module.split(".")[0]})',
            name=error.name,
        ) from error
