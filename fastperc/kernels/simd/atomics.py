"""What threads need to share work inside one compiled loop: counters in an int64 array, and a way to wait."""

import os
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fastperc.kernels.simd.lanes import INT32, call_llvm


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])


def _modifier(operation: str) -> Any:
    def modify(typing: Any, counters: Any, index: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.atomic_rmw(
                operation, _address(context, builder, signature, arguments), arguments[2], "seq_cst"
            )

        return types.int64(counters, types.intp, types.int64), emit

    return intrinsic(modify)


# Each takes (counters, index, value) and returns the value before.
atomic_add, atomic_set = _modifier("add"), _modifier("xchg")


@intrinsic
def atomic_get(typing: Any, counters: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_address(context, builder, signature, arguments), "seq_cst", 8, typ=ir.IntType(64))

    return types.int64(counters, types.intp), emit


@intrinsic
def atomic_swap_if(typing: Any, counters: Any, index: Any, expected: Any, value: Any) -> Any:
    """Set a counter to `value` if it is `expected`, and tell whether it was."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        outcome = builder.cmpxchg(_address(context, builder, signature, arguments), *arguments[2:], "seq_cst")
        return builder.extract_value(outcome, 1)

    return types.boolean(counters, types.intp, types.int64, types.int64), emit


@intrinsic
def give_way(typing: Any) -> Any:
    """Let another thread have this core, if one wants it."""
    name = "SwitchToThread" if os.name == "nt" else "sched_yield"
    return types.int32(), lambda context, builder, *_: call_llvm(builder, name, INT32)
