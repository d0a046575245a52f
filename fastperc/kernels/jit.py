"""The decorators that compile every kernel."""

import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.extending import overload

from fastperc.kernels.cache import KernelCache
from fastperc.kernels.compiler import KernelCompiler, compiling

# Kernels never allocate, so they need no reference counts. They use no fast-math either: sums are vectorised by
# hand, which keeps their order fixed and NaN detectable.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}

if hasattr(os, "register_at_fork"):  # a child must not inherit the lock of a thread that is compiling
    _lock = global_compiler_lock
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, for calls from Python or `@njit` code, free of the GIL and cached on disk."""
    if numba.config.DISABLE_JIT:
        return wraps(function)(lambda *_, **__: _refuse_to_interpret())
    dispatcher = _Kernel(
        function, targetoptions={"nopython": True, "nogil": True, **_OPTIONS}, pipeline_class=KernelCompiler
    )
    dispatcher._cache = KernelCache(function)
    return dispatcher


def named_kernel(function: Any, prefix: str) -> Any:
    """`kernel` for one of several closures of a function. The cache tells them apart by their names."""
    function.__name__ = function.__qualname__ = f"{prefix}_{function.__name__}"
    return kernel(function)


class _Kernel(CPUDispatcher):
    def compile(self, sig: Any) -> Any:
        with global_compiler_lock, compiling():
            return super().compile(sig)

    def __reduce__(self) -> Any:
        """By name, as a function is. A copy of its code would call copies of helpers that Numba does not know."""
        is_importable = getattr(sys.modules.get(self.__module__), self.__qualname__, None) is self
        return self.__qualname__ if is_importable else super().__reduce__()


def _refuse_to_interpret() -> None:
    raise RuntimeError("fastperc's kernels are vector code that only runs compiled: unset NUMBA_DISABLE_JIT.")


def inlined(function: Callable[..., Any]) -> Any:
    """Compile `function` into the kernels that call it. It cannot be called from Python."""
    return by_type(lambda *_: function)


def subroutine(function: Callable[..., Any]) -> Any:
    """Like `inlined`, but as one copy that its callers share. For long functions, which take long to compile."""
    return by_type(lambda *_: function, inline=False)


def by_type(choose: Callable[..., Callable[..., Any]], inline: bool = True) -> Any:
    """Like `inlined`, for the function that `choose` returns when it is given the Numba types of the arguments."""

    def placeholder(*_: Any) -> None:
        raise TypeError("This function can only be called from compiled code.")

    options = {**_OPTIONS, "forceinline": inline, "pipeline_class": KernelCompiler}
    overload(placeholder, jit_options=options, strict=False)(choose)
    return placeholder
