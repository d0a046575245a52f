"""Calling a kernel by its address, so that a table can choose code at run time and each kernel compiles only once."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def address_of(kernel: Any, argument_types: tuple) -> int:
    """Where the machine code of `kernel` for these types lies in this process."""
    if argument_types not in kernel.overloads:
        kernel.compile(argument_types)
    compiled = kernel.overloads[argument_types]
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def caller(types_for: Any, returned: Any = types.none) -> Any:
    """`call(address, arguments)` for kernels that were compiled for `types_for(types of the arguments)`.

    They return nothing, or the float type `returned`, which is NaN if they raise.
    """

    def call(typing: Any, address: Any, arguments: Any) -> Any:
        wanted = types_for(arguments)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            function = builder.inttoptr(values[0], context.call_conv.get_function_type(returned, wanted).as_pointer())
            status, result = context.call_conv.call_function(
                builder, function, returned, wanted, cgutils.unpack_tuple(builder, values[1])
            )
            if returned != types.none:
                return builder.select(status.is_error, context.get_constant(returned, float("nan")), result)

        return returned(types.intp, types.Tuple(wanted)), emit

    return intrinsic(call)
