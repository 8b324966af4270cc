"""The parts of a test's design as plain data, for JSON and TOML."""

import dataclasses
import importlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

import numpy as np

from .checks import check_choice, plain
from .storage import MissingArgument

_MODULES = (
    "cat.rules",
    "cat.stopping",
    "cat.classification",
    "cat.exposure",
    "cat.constraints.content",
)
_SCALARS = frozenset({str, int, float})


class Setting:
    """The base of the frozen dataclasses that describe a test. Each is known by its class name."""

    kinds: ClassVar[dict[str, type]] = {}

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith("psycat.") and not cls.__name__.startswith("_"):
            Setting.kinds[cls.__name__] = cls

    def _set(self, **checked: Any) -> None:
        """Replace fields by their checked values, in ``__post_init__``."""
        for name, value in checked.items():
            object.__setattr__(self, name, value)


def function_name(function: Any) -> str:
    """Return the name by which a user's function is shown and found again."""
    inner = getattr(function, "func", function)  # functools.partial
    return str(getattr(inner, "__name__", type(inner).__name__))


def to_data(value: Any) -> Any:
    """Return `value` as JSON values. Of a user's function only the name is kept."""
    if type(value) in _SCALARS:  # first, since a table may have an entry for each item
        return value
    if isinstance(value, Setting) and type(value).__name__ in Setting.kinds:
        fields = dataclasses.fields(value)  # type: ignore[arg-type]
        data = {field.name: to_data(getattr(value, field.name)) for field in fields}
        return {"type": type(value).__name__, **data}
    if isinstance(value, Mapping):
        return {"type": "table", "entries": [[to_data(k), to_data(v)] for k, v in value.items()]}
    if isinstance(value, list | tuple | np.ndarray):
        return [to_data(entry) for entry in value]
    if callable(value):
        return {"type": "function", "name": function_name(value)}
    return plain(value)


def from_data(data: Any, functions: Iterable[Callable[..., Any]] = ()) -> Any:
    """Undo :func:`to_data`. No code is looked up: a named function must be among `functions`."""
    if type(data) in _SCALARS:
        return data
    functions = list(functions)
    if isinstance(data, list):
        return [from_data(entry, functions) for entry in data]
    if not isinstance(data, Mapping):
        return data
    fields = {name: from_data(value, functions) for name, value in data.items()}
    if not isinstance(data.get("type"), str):  # quotas may count by a column named "type"
        return fields
    del fields["type"]
    if data["type"] == "table":
        return dict(fields["entries"])
    if data["type"] == "function":
        found = {function for function in functions if function_name(function) == fields["name"]}
        if len(found) != 1:
            raise MissingArgument(
                f"the test uses your own function {fields['name']!r}, which is never stored: pass "
                "exactly one function of that name in functions=[...]"
            )
        return found.pop()
    for module in _MODULES:
        importlib.import_module(f"psycat.{module}")
    kinds = {name: kind for name, kind in Setting.kinds.items() if dataclasses.is_dataclass(kind)}
    kind = kinds[check_choice(data["type"], kinds, "type")]
    names = [field.name for field in dataclasses.fields(kind)]
    what = f"option of {kind.__name__}"
    return kind(**{check_choice(name, names, what): value for name, value in fields.items()})
