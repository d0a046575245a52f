"""Numba's compiler, with changes that save time.

LLVM does not unroll loops of unknown length. Kernels unroll by hand, into tiles, and most of their loops then run a few
times for each row. Working out how many turns an unrolled loop leaves over would take as long as the loop.

A function that only compiled code calls gets no machine code of its own. And the passes for closures, `with` blocks and
array expressions are left out, so kernels can use none of these.
"""

import gc
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from llvmlite import ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

NOTICEABLE = 2  # seconds
_NEEDLESS = "WithLifting", "InlineClosureLikes", "InlineInlinables", "InlineOverloads", "NopythonRewrites"
_spent = SimpleNamespace(seconds=0.0)


class _RolledLoops(Lower):
    def post_lower(self) -> None:
        hint = self.module.add_metadata(["llvm.loop.unroll.runtime.disable"])
        loop = ir.MDValue(self.module, [], str(len(self.module.metadata)))
        loop.operands = loop, hint  # LLVM knows the hints of a loop by a node that lists itself first
        for block in self.function.blocks:  # it reads them from the branches that close a loop, and ignores the others
            if isinstance(block.terminator, ir.Branch | ir.ConditionalBranch):
                block.terminator.set_metadata("llvm.loop", loop)
        super().post_lower()


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(NativeLowering):
    _name, lowering_class = f"{__name__}.lowering", _RolledLoops


class _OptimisedOnce(JITCodeLibrary):
    """Numba's earlier rounds are there to drop reference counts, which kernels have none of."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _ForLinking(_OptimisedOnce):
    """Its callers optimise it, once it is a part of them."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class KernelCompiler(Compiler):
    def define_pipelines(self) -> list[Any]:
        kind = _ForLinking if self.state.flags.no_cpython_wrapper else _OptimisedOnce
        self.state.library = kind(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        (pipeline,) = super().define_pipelines()
        needed = [(step, text) for step, text in pipeline.passes if step.__name__ not in _NEEDLESS]
        pipeline.passes = [(_Lowering if step is NativeLowering else step, text) for step, text in needed]
        pipeline.finalize()
        return [pipeline]


@contextmanager
def compiling() -> Iterator[None]:
    """Holds off the garbage collector, which would take a tenth of the time, and says once why a call is slow."""
    collects, start, before = gc.isenabled(), time.perf_counter(), _spent.seconds
    gc.disable()
    try:
        yield
    finally:
        if collects:
            gc.enable()
    was_told, _spent.seconds = _spent.seconds > NOTICEABLE, before + time.perf_counter() - start
    is_watched = "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
    if _spent.seconds > NOTICEABLE and not was_told and is_watched:
        print("fastperc is compiling its kernels for this CPU. Later runs load them from disk.", file=sys.stderr)
