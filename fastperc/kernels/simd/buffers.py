"""Arrays of several dtypes in one buffer, which Python hands to a kernel far sooner than a tuple of arrays."""

import secrets
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

# Tells this process, and its forks, from all others. As a symbol it is filled in when cached code is loaded.
PROCESS, _SYMBOL = 1 + secrets.randbits(46), "fastperc_process"
binding.add_symbol(_SYMBOL, PROCESS)


@intrinsic
def this_process(typing: Any) -> Any:
    """`PROCESS`. A buffer that holds addresses of code is good only where it was made."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        symbol = builder.module.globals.get(_SYMBOL) or ir.GlobalVariable(builder.module, ir.IntType(8), _SYMBOL)
        return builder.ptrtoint(symbol, ir.IntType(64))

    return types.int64(), emit


@intrinsic
def part(typing: Any, buffer: Any, first_byte: Any, count: Any, dtype: Any) -> Any:
    """`np.frombuffer(buffer, dtype, count, first_byte)`, but writable. It costs nothing and checks nothing."""
    kind = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(buffer)(context, builder, arguments[0]).data
        start = builder.gep(builder.bitcast(data, ir.IntType(8).as_pointer()), [arguments[1]])
        view = context.make_array(kind)(context, builder)
        size = context.get_constant(types.intp, context.get_abi_sizeof(context.get_data_type(kind.dtype)))
        populate_array(view, builder.bitcast(start, view.data.type), [arguments[2]], [size], size, None)
        return view._getvalue()

    return kind(buffer, types.intp, types.intp, dtype), emit
