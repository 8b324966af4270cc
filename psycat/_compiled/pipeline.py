"""Numba's compiler, less the work that this package's kernels do not need.

A first call is mostly compilation, and little of that goes into the kernels' own loops. Only
functions that are given this pipeline are affected, never a user's.
"""

import gc
from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# They fuse array expressions, build lists and release references. Code that counts no references
# has none of those.
_FOR_ALLOCATING_CODE = {"inline_closure_likes", "nopython_rewrites", "ir_legalization"}


class _KernelLibrary(JITCodeLibrary):
    """A kernel, with its wrapper left unoptimized: that is long, but only calls Python's C API."""

    def add_ir_module(self, ir_module: Any) -> None:
        for function in ir_module.functions:
            if function.name.startswith("_ZN7cpython"):
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(ir_module)

    def _optimize_functions(self, ll_module: Any) -> None:
        if ll_module.name == "wrapper":
            ll_module.data_layout = self._codegen._data_layout
        else:
            super()._optimize_functions(ll_module)


class _HelperLibrary(JITCodeLibrary):
    """A function that only kernels call. It is optimized and made into machine code with them."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)  # there is no code to tell

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class Pipeline(Compiler):
    """The value of Numba's option `pipeline_class`."""

    def define_pipelines(self) -> list[Any]:
        """Return Numba's passes, without those that would find nothing to do."""
        (manager,) = super().define_pipelines()
        if not self.state.flags.nrt:
            manager.passes = [p for p in manager.passes if p[0].name() not in _FOR_ALLOCATING_CODE]
            manager.finalize()
        return [manager]

    def compile_extra(self, func: Any) -> Any:
        """Compile the Python function `func`."""
        state = self.state
        library = _HelperLibrary if state.flags.no_cpython_wrapper else _KernelLibrary
        state.library = library(state.targetctx.codegen(), func.__qualname__)
        state.library.enable_object_caching()
        # The compiler makes objects by the million, and each collection would search them again.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if collecting:
                gc.enable()
