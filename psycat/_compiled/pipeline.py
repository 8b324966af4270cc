"""Numba's compiler, less the work that this package's kernels do not need.

A first call is mostly compilation, and little of that goes into the kernels' own loops. Only
functions that are given this pipeline are affected, never a user's.
"""

import contextlib
import gc
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.runtime import rtsys
from numba.core.typed_passes import NativeLowering

from .shortcuts import DirectLower, DirectTyping

# They fuse array expressions, build lists and release references. Code that counts no references
# has none of those.
_FOR_ALLOCATING_CODE = {"inline_closure_likes", "nopython_rewrites", "ir_legalization"}
_UNNEEDED = {*_FOR_ALLOCATING_CODE, "annotate_types"}  # the last is for inspect_types()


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


class _FillerLibrary(_KernelLibrary):
    """A kernel that counts no references, so that one round of optimization does for three."""

    unrolls = True

    def add_linking_library(self, library: Any) -> None:
        if library is not rtsys.library:  # which only counts references
            super().add_linking_library(library)

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_unrolling = tuning.loop_vectorization = self.unrolls
        passes = llvm.create_pass_builder(self._codegen._tm, tuning)
        passes.getModulePassManager().run(self._final_module, passes)


class _HelperLibrary(_FillerLibrary):
    """A function that only kernels call. It is optimized and made into machine code with them."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)  # there is no code to tell

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


@register_pass(mutates_CFG=True, analysis_only=False)
class _DirectLowering(NativeLowering):
    _name = "psycat_direct_lowering"
    lowering_class = DirectLower


@contextlib.contextmanager
def _without_collecting() -> Iterator[None]:
    """Put off collecting garbage, which would search the compiler's many objects repeatedly."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


class Pipeline(Compiler):
    """The value of Numba's option `pipeline_class`."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        with _without_collecting():  # the first imports the compiler
            super().__init__(*arguments, **keywords)

    def define_pipelines(self) -> list[Any]:
        """Return Numba's passes, without those that would find nothing to do."""
        (manager,) = super().define_pipelines()
        if not self.state.flags.nrt:
            manager.passes = [
                (_DirectLowering if step is NativeLowering else step, description)
                for step, description in manager.passes
                if step.name() not in _UNNEEDED
            ]
            manager.finalize()
        return [manager]

    def unrolls(self) -> bool:
        """Return whether LLVM is to unroll loops and turn them into vector code."""
        return True

    def compile_extra(self, func: Any) -> Any:
        """Compile the Python function `func`."""
        state = self.state
        library = _KernelLibrary
        if not state.flags.nrt:
            library = _HelperLibrary if state.flags.no_cpython_wrapper else _FillerLibrary
            state.typingctx = DirectTyping(state.typingctx)
        state.library = library(state.targetctx.codegen(), func.__qualname__)
        state.library.unrolls = self.unrolls()
        state.library.enable_object_caching()
        with _without_collecting():
            return super().compile_extra(func)


class LanePipeline(Pipeline):
    """The same for the kernels of :mod:`psycat._compiled.lanes`."""

    def unrolls(self) -> bool:
        """Return False for packed arrays: that is vector code already, and would only grow."""
        return not any(isinstance(kind, types.Array) and kind.ndim == 3 for kind in self.state.args)


class ShortLoopPipeline(Pipeline):
    """The same for kernels with many loops of a few turns each."""

    def unrolls(self) -> bool:
        """Return False: unrolled, they would compile far more slowly, and run no faster."""
        return False
