"""Digests of settings and of users' functions, the same in every process.

A function's digest covers its compiled body and everything of the user's that it refers to:
defaults, captured variables, global values, other functions and classes. Installed libraries count
by name, version and the source of the module that is used.

Hashing cloudpickle's bytes or Dask's tokens would not do: they change with a comment, and miss a
changed global of an imported module. Studies' seeds also rest on these digests.
"""

import copyreg
import dataclasses
import dis
import functools
import hashlib
import importlib.util
import json
import site
import sys
import sysconfig
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._util.checks import plain
from .._util.settings import Setting
from ..models.bank import ItemBank

# SciPy's distributions refer to it, and any draw anywhere changes it.
_GLOBAL_GENERATOR = np.random.mtrand._rand
# Python's own entries in a class, which say nothing about what it computes.
_BOOKKEEPING = {
    *("__dict__", "__doc__", "__firstlineno__", "__module__", "__slotnames__", "__weakref__"),
    *("__annotations__", "__dataclass_fields__", "__dataclass_params__", "_abc_impl"),
}


def digest(value: Any) -> str:
    """Return 32 hexadecimal digits that change when `value` does."""
    return _hash(json.dumps(_Walk().describe(value)).encode())


def own_modules(value: Any) -> set[types.ModuleType]:
    """Return the user's modules that hold the code in `value`."""
    walk = _Walk()
    walk.describe(value)
    return {sys.modules[name] for name in walk.modules if name in sys.modules}


def own_models(bank: ItemBank) -> list[Any]:
    """Return the user's item models in `bank`, whose fingerprint has only their names."""
    parts = (bank.contents.diagnosis, bank.contents.ability)
    return [model for part in parts if part for _, model in sorted(part.own.items())]


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


@functools.cache
def _is_installed(file: str) -> bool:
    packages = [folder for folder in site.getsitepackages() if folder.endswith("-packages")]
    folders = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *packages]
    path = Path(file).resolve()
    return any(path.is_relative_to(Path(folder).resolve()) for folder in folders)


def _is_library(module: str | None) -> bool:
    if module is None or module == "__main__":
        return False
    if module.partition(".")[0] in {"psycat", *sys.builtin_module_names}:
        return True
    file = getattr(sys.modules.get(module), "__file__", None)
    return file is not None and _is_installed(file)


def _edition(module: str) -> list[str]:
    """Return a library's version, and its source's digest: users reinstall their own unnumbered."""
    package = module.partition(".")[0]
    file = str(getattr(sys.modules.get(module), "__file__", None))
    watched = file.endswith(".py") and package != "psycat"
    source = _hash(Path(file).read_bytes()) if watched else ""
    return [str(getattr(sys.modules.get(package), "__version__", None)), source]


def _bodies(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _bodies(constant)


def _arguments(code: types.CodeType, *operations: str) -> list[str]:
    steps = (step for body in _bodies(code) for step in dis.get_instructions(body))
    return sorted({step.argval for step in steps if step.opname in operations})


def _imported_source(name: str) -> str | None:
    """Return a digest of the user's module that a function imports when it is called."""
    spec = importlib.util.find_spec(name.partition(".")[0]) if name else None
    if spec is None or not spec.has_location or _is_library(spec.name):
        return None
    file = Path(str(spec.origin))
    files = sorted(file.parent.rglob("*.py")) if spec.submodule_search_locations else [file]
    return None if _is_installed(str(file)) else _hash(b"".join(map(Path.read_bytes, files)))


class _Walk:
    """Turns any value into nested lists of text."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self._open: list[int] = []
        self._read: dict[int, tuple[Any, list[Any]]] = {}  # holding a value keeps its id its own
        self._names: list[str] = []  # those that the function being read may look up in a module

    def describe(self, value: Any) -> Any:
        if type(value) is str:  # first, since most values are names and digests
            return repr(value)
        value = plain(value)
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return repr(value)
        if id(value) in self._open:
            return ["again", self._open.index(id(value))]
        if id(value) in self._read:
            return self._read[id(value)][1]
        self._open.append(id(value))
        found = self._data(value)
        if found is None:
            found = [_hash(json.dumps(self._code(value) or self._object(value)).encode())]
            if not isinstance(value, types.ModuleType):  # each function uses its own part of one
                self._read[id(value)] = value, found
        self._open.pop()
        return found

    def _each(self, kind: str, *values: Any) -> list[Any]:
        return [kind, *map(self.describe, values)]

    def _data(self, value: Any) -> list[Any] | None:
        if isinstance(value, list | tuple):
            return self._each("list", *value)
        if isinstance(value, set | frozenset):
            return ["set", *sorted(map(self.describe, value), key=json.dumps)]
        if isinstance(value, Mapping):
            return ["table", *sorted(map(self.describe, value.items()), key=json.dumps)]
        if isinstance(value, np.ndarray):
            content = value.tolist() if value.dtype.hasobject else _hash(value.tobytes())
            return self._each("array", value.dtype.str, value.shape, content)
        if isinstance(value, pd.Series | pd.DataFrame):
            return self._each("frame", *(axis.tolist() for axis in value.axes), value.to_numpy())
        if isinstance(value, ItemBank):
            return ["bank", value.fingerprint, *map(self.describe, own_models(value))]
        if type(value).__module__.startswith("scipy.") and hasattr(value, "icdf"):
            return ["distribution", repr(value)]  # its state holds whatever it has worked out
        if value is _GLOBAL_GENERATOR:
            return ["global generator"]
        if isinstance(value, Setting) and type(value) in Setting.kinds.values():
            fields = dataclasses.fields(value)  # type: ignore[arg-type]
            return self._each(type(value).__name__, *(getattr(value, f.name) for f in fields))
        return None

    def _code(self, value: Any) -> list[Any] | None:
        if isinstance(value, types.CodeType):
            names = value.co_names, value.co_varnames, value.co_freevars
            return self._each("code", value.co_code, value.co_consts, names)
        if isinstance(value, property):
            return self._each("property", value.fget)
        if isinstance(value, functools.cached_property):
            return self._each("property", value.func)
        if not isinstance(value, types.ModuleType | types.FunctionType | type):
            # Numba's functions, static methods and caches all keep the function here.
            inner = getattr(value, "__wrapped__", None) if self._wraps(value) else None
            return inner and self._each("wrapped", inner)
        module = value.__name__ if isinstance(value, types.ModuleType) else value.__module__
        if _is_library(module):
            name = getattr(value, "__qualname__", "")
            captured = self._captured(value) if "<locals>" in name else []
            return self._each("library", module, name, _edition(module), *captured)
        self.modules.add(module)
        if isinstance(value, types.ModuleType):
            return self._each("module", {k: v for k, v in vars(value).items() if k in self._names})
        if isinstance(value, type):
            members = {k: v for k, v in vars(value).items() if k not in _BOOKKEEPING}
            return self._each("class", value.__bases__, members)
        return self._function(value)

    @staticmethod
    def _wraps(value: Any) -> bool:
        if isinstance(value, types.MethodType):  # it shows its function's attributes as its own
            return False
        return isinstance(value, classmethod) or (
            callable(value) and _is_library(type(value).__module__)
        )

    @staticmethod
    def _captured(function: Any) -> list[Any]:
        cells = getattr(function, "__closure__", None) or ()
        return [cell.cell_contents for cell in cells if cell != types.CellType()]

    def _function(self, function: types.FunctionType) -> list[Any]:
        code, outer = function.__code__, self._names
        self._names = _arguments(code, "LOAD_ATTR", "LOAD_METHOD")
        wanted = _arguments(code, "LOAD_GLOBAL", "LOAD_NAME")
        found = self._each(
            "function",
            code,
            (function.__defaults__, function.__kwdefaults__, vars(function)),
            self._captured(function),
            {name: function.__globals__[name] for name in wanted if name in function.__globals__},
            [_imported_source(name) for name in _arguments(code, "IMPORT_NAME")],
        )
        self._names = outer
        return found

    def _object(self, value: Any) -> list[Any]:
        reduce = copyreg.dispatch_table.get(type(value))
        try:  # how the object would be copied: its class and its state
            parts = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception:  # a lock, an open file
            return self._each("opaque", type(value))
        if isinstance(parts, str):
            return self._each("named", parts)
        return self._each("object", *(list(p) if isinstance(p, Iterator) else p for p in parts))
