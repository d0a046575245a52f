"""Numba's compiler, except that LLVM does not unroll loops of unknown length.

Kernels unroll by hand, into tiles, and most of their loops then run a few times for each row. Working out how many
turns an unrolled loop leaves over would take as long as the loop, and compiling the copies takes time too.
"""

from typing import Any

from llvmlite import ir
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering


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


class KernelCompiler(Compiler):
    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [(_Lowering if step is NativeLowering else step, text) for step, text in pipeline.passes]
        pipeline.finalize()
        return [pipeline]
