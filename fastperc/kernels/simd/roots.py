"""The square root on tiles."""

from fastperc.kernels.simd.lanes import Lanes
from fastperc.kernels.simd.tile import elementwise


@elementwise
def sqrt(x: Lanes) -> Lanes:
    return x._call("llvm.sqrt", x)
