"""Random numbers a vector at a time. Each is a pure function of a key and a counter, whatever the vector's width."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fastperc.kernels.simd.lanes import INT32, splat


@intrinsic
def uniform(typing: Any, key: Any, counter: Any, like: Any) -> Any:
    """A register of numbers in [0, 1), for `counter` and those that follow it. `key` is 64 well-mixed bits."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integers = ir.VectorType(INT32, like.width)

        def spread(value: Any) -> Any:
            return splat(builder, builder.trunc(value, INT32), like.width)

        def folded(bits: Any, shift: int) -> Any:
            return builder.xor(bits, builder.lshr(bits, integers([shift] * like.width)))

        # MurmurHash3's finaliser, with half of the key before each of its multiplications.
        key, counter, _ = arguments
        bits = builder.add(spread(builder.add(counter, key)), integers(list(range(like.width))))
        bits = builder.mul(folded(bits, 16), integers([0x85EBCA6B] * like.width))
        bits = builder.xor(bits, spread(builder.lshr(key, key.type(32))))
        bits = builder.mul(folded(bits, 13), integers([0xC2B2AE35] * like.width))
        whole = builder.sitofp(builder.lshr(bits, integers([8] * like.width)), like.vector)
        return cgutils.pack_array(builder, [builder.fmul(whole, like.vector([2.0**-24] * like.width))])

    return like(types.int64, types.int64, like), emit
