"""The types that public kernels take. They are checked while compiling, so a call pays nothing for it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from numba import types
from numba.extending import intrinsic

from fastperc.kernels.jit import by_type
from fastperc.kernels.rows import Csr

FLOATS = types.float32, types.float64
INDICES = types.int32, types.int64


class Kind(NamedTuple):
    description: str
    includes: Callable[[Any], bool]  # a Numba type


def _is_array(given: Any, ndim: int, dtypes: tuple) -> bool:
    return isinstance(given, types.Array) and given.ndim == ndim and given.dtype in dtypes


def _is_csr(given: Any) -> bool:
    if getattr(given, "instance_class", None) is not Csr:
        return False
    data, indices, indptr, shape = given
    has_shape = isinstance(shape, types.BaseTuple) and len(shape) == 2 and all(map(INTEGER.includes, shape))
    return has_shape and _is_array(data, 1, FLOATS) and _is_array(indices, 1, INDICES) and _is_array(indptr, 1, INDICES)


def array_of(ndim: int, *dtypes: Any) -> Kind:
    names = " or ".join(map(str, dtypes))
    return Kind(f"a {ndim}-D array of {names}", lambda given: _is_array(given, ndim, dtypes))


def changed(kind: Kind) -> Kind:
    return Kind(f"{kind.description} that can be written to", lambda given: kind.includes(given) and given.mutable)


INTEGER = Kind("an integer", lambda given: isinstance(given, types.Integer))
NUMBER = Kind("a real number", lambda given: isinstance(given, types.Integer | types.Float))
VECTOR, PICKS = array_of(1, *FLOATS), array_of(1, types.int64)
ROWS = Kind(
    "a 2-D array of float32 or float64, or a Csr of these with int32 or int64 indices",
    lambda given: _is_array(given, 2, FLOATS) or _is_csr(given),
)


def expecting(**kinds: Kind) -> Any:
    """A function for a kernel to call first, with these arguments in this order. A wrong type raises `TypeError`."""

    def check(*arguments: Any) -> Any:
        for (name, kind), given in zip(kinds.items(), arguments, strict=True):
            if not kind.includes(given):
                raise TypeError(f"{name} must be {kind.description}, not {given}")
        return lambda *_: None

    return by_type(check)


@intrinsic
def read_only(typing: Any, array: Any) -> Any:
    """The array as the estimators pass input, so that a callee is not compiled a second time."""
    return array.copy(readonly=True)(array), lambda context, builder, signature, arguments: arguments[0]
