"""The package's one way to compile a function.

Kernels are serial and release the GIL; :func:`psycat._util.threads.thread_map` spreads them
over the cores. Numba's own threading layers are avoided: OpenMP kills forked children, and
workqueue aborts under Python threads.
"""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import lower_builtin, type_callable

from .cache import ForgivingCache, source_checksum
from .pipeline import Pipeline

Function = TypeVar("Function", bound=Callable[..., Any])

# Without "nnan" and "ninf", so that nan and inf keep their meaning.
FAST_MATH = {"contract", "reassoc", "arcp", "nsz"}
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": FAST_MATH,
    "no_cfunc_wrapper": True,
    "pipeline_class": Pipeline,
}
# Arithmetic widens them anyway, so a helper needs no form of its own for them.
_WIDENED = dict.fromkeys([numba.int8, numba.int16, numba.int32], numba.int64)


def jit(**options: Any) -> Callable[[Function], Function]:
    """Return a decorator like :func:`kernel`, with some of Numba's options changed."""

    def decorate(function: Function) -> Function:
        # Numba names cache files after __qualname__.
        function.__qualname__ += f"_{source_checksum(Path(function.__code__.co_filename)):x}"
        compiled = numba.njit(nogil=True, **_OPTIONS | options)(function)
        if compiled is not function:  # with the JIT off there is nothing to cache
            with contextlib.suppress(RuntimeError):  # no writable folder: compile in each process
                compiled._cache = ForgivingCache(function)
        return cast(Function, compiled)

    return decorate


def kernel(function: Function) -> Function:
    """Compile `function` on first use, without the GIL, and keep the machine code on disk."""
    return jit()(function)


def filler(function: Function) -> Function:
    """Compile a kernel that allocates nothing, and does its arithmetic exactly as written.

    It counts no references, so it compiles sooner than a :func:`kernel`.
    """
    return jit(fastmath=False, _nrt=False)(function)


def helper(**options: Any) -> Callable[[Function], Function]:
    """Return a decorator like :func:`subroutine`, with some of Numba's options changed."""
    inlined: dict[str, Any] = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True}

    def decorate(function: Function) -> Function:
        # Unlike `register_jitable`, which compiles it anew for each kind of caller.
        compiled = functools.cache(lambda: numba.njit(**_OPTIONS | inlined | options)(function))

        def specialised(kinds: Any) -> Any:
            compiled().compile(kinds := tuple(kinds))
            return compiled().overloads[kinds]

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            found = specialised(signature.args)
            context.add_linking_libs([found.library])
            return context.call_internal(builder, found.fndesc, signature, values)

        @functools.wraps(function)
        def typer(*kinds: Any) -> Any:
            return specialised(_WIDENED.get(kind, kind) for kind in kinds).signature

        type_callable(function)(lambda context: typer)
        lower_builtin(function, numba.types.VarArg(numba.types.Any))(emit)
        return function

    return decorate


def subroutine(function: Function) -> Function:
    """Make `function` callable from kernels, and compile it only as a part of them.

    That spares the wrappers, which take as long to compile as a short function. It counts no
    references and so cannot allocate. Called from Python, it runs as Python.
    """
    fastmath = FAST_MATH - {"reassoc"}  # vector code would only slow short sums down
    return helper(fastmath=fastmath)(function)
