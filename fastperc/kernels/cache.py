"""Compiled kernels on disk."""

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

_SOURCE = Path(__file__).parent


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


class KernelCache(NullCache):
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
