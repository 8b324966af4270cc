"""Running the search as plain Python until compiling it would pay.

The search takes seconds to compile, and a few tests' worth of it far less than that as Python.
Both forms are the same source, and give the same items.
"""

import functools
import time
from types import FunctionType, SimpleNamespace
from typing import Any

from ..._compiled.cache import is_on_disk
from . import feasibility_kernels

PYTHON_SECONDS = 1.5  # of the search in one process, after which it is compiled
MOST_PYTHON_EXAMINEES = 200  # in a block; more would use that time up at once


def _as_python(function: Any, namespaces: dict[str, dict[str, Any]]) -> Any:
    """Return a kernel of this folder as a Python function that calls only Python functions."""
    source = getattr(function, "py_func", function)
    if not isinstance(source, FunctionType) or not source.__module__.startswith(str(__package__)):
        return function
    names = namespaces.get(source.__module__)
    if names is None:
        names = namespaces[source.__module__] = {}
        names.update((k, _as_python(v, namespaces)) for k, v in source.__globals__.items())
    return FunctionType(source.__code__, names, source.__name__, source.__defaults__)


class Tiers:
    """The choice between the two forms of the kernels, and the time spent in Python's."""

    def __init__(self) -> None:
        self.spent = 0.0

    @functools.cached_property
    def _is_compiled(self) -> bool:
        return is_on_disk(feasibility_kernels.restrict)

    @functools.cached_property
    def _python(self) -> SimpleNamespace:
        namespaces: dict[str, dict[str, Any]] = {}
        kernels = {k: _as_python(v, namespaces) for k, v in vars(feasibility_kernels).items()}
        return SimpleNamespace(**{k: self._timed(v) for k, v in kernels.items() if callable(v)})

    def _timed(self, function: Any) -> Any:
        def run(*arguments: Any) -> Any:
            start = time.thread_time()
            result = function(*arguments)
            self.spent += time.thread_time() - start
            return result

        return run

    def kernels(self, n_examinees: int = 1) -> Any:
        """Return the functions of `feasibility_kernels`, in the form that suits the work so far."""
        if self._is_compiled or self.spent > PYTHON_SECONDS or n_examinees > MOST_PYTHON_EXAMINEES:
            self._is_compiled = True
            return feasibility_kernels
        return self._python


TIERS = Tiers()
