"""How every kernel is compiled: the decorators, and the disk cache behind them."""

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import wraps
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.serialize import dumps
from numba.extending import overload
from numba.misc.appdirs import user_cache_dir

from fastperc.kernels.compiler import KernelCompiler

# Kernels never allocate, so they need no reference counts. They use no fast-math either: sums are vectorised by
# hand, which keeps their order fixed and NaN detectable.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True}

_SOURCE = Path(__file__).parent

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
    dispatcher._cache = _KernelCache(function)
    return dispatcher


class _Kernel(CPUDispatcher):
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


def _fingerprint() -> bytes:
    """A digest of everything that compiled code depends on, apart from its signature and the CPU."""
    config = numba.config
    settings = numba.__version__, llvmlite.__version__, config.OPT, config.BOUNDSCHECK, config.DEBUGINFO_DEFAULT
    code = b"".join(_code_in(resources.files(__package__)))
    # Code that cannot be read, as in a frozen program, may have changed.
    return hashlib.sha256(repr(settings).encode() + (code or uuid.uuid4().bytes)).digest()


def _code_in(folder: Traversable) -> Iterator[bytes]:
    """The modules at any depth, on disk or in a zip file, with or without their source."""
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith((".py", ".pyc")):
            yield entry.read_bytes()
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _code_in(entry)


def _cache_folders() -> list[Path]:
    installation = "fastperc-" + hashlib.sha256(os.fsencode(_SOURCE)).hexdigest()[:16]
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, installation)]
    return [_SOURCE / "__pycache__", Path(user_cache_dir("numba", appauthor=False), installation)]


class _KernelCache(NullCache):
    """One file for each signature of a kernel, read from the first folder that has it, written to the first that can.

    Numba's own cache misses changes in a callee's file, raises where nothing is writable, ignores a filled
    read-only folder, and shares an index between signatures that processes starting together can mix up.
    """

    fingerprint = _fingerprint()
    folders = _cache_folders()

    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = f"{function.__module__}.{function.__name__}"

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        key = repr((signature, codegen.magic_tuple(), sys.implementation.cache_tag))
        return [folder / f"{self.name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.nbc" for folder in self.folders]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        for path in self._paths(sig, target_context.codegen()):
            with suppress(OSError):
                content = path.read_bytes()
                seal, payload = content[:32], content[32:]
                if seal == self._seal(payload):
                    # Numba would first load all its typing rules, which only compiling needs.
                    return CompileResult._rebuild(target_context, *pickle.loads(payload))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        payload = dumps(cres._reduce())
        for path in self._paths(sig, cres.codegen):
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                draft = path.with_suffix(f".{uuid.uuid4().hex}")
                draft.write_bytes(self._seal(payload) + payload)
                draft.replace(path)
                return

    def _seal(self, payload: bytes) -> bytes:
        """Matches only a whole file that was compiled from today's source."""
        return hashlib.sha256(self.fingerprint + payload).digest()
