"""Calling a kernel by its address, so that a table can choose code at run time and each kernel compiles only once."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def address_of(kernel: Any, argument_types: tuple) -> int:
    """Where the machine code of `kernel` for these types lies in this process. It must return nothing."""
    kernel.compile(argument_types)
    compiled = kernel.overloads[argument_types]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def caller(types_for: Any) -> Any:
    """`call(address, arguments)` for kernels that were compiled for `types_for(types of the arguments)`."""

    def call(typing: Any, address: Any, arguments: Any) -> Any:
        wanted = types_for(arguments)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            kind = context.call_conv.get_function_type(types.none, wanted)
            function = builder.inttoptr(values[0], kind.as_pointer())
            context.call_conv.call_function(
                builder, function, types.none, wanted, cgutils.unpack_tuple(builder, values[1])
            )

        return types.none(types.intp, types.Tuple(wanted)), emit

    return intrinsic(call)
