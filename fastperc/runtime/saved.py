"""The interface between a model and its file.

A model lists what it holds in `_to_file`, by names that are part of the format, and takes it back in `_from_file`.
Arrays go out without padding. A file may be damaged, so each comes back through a check, before any kernel sees it.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

FLOATS = np.dtype(np.float32), np.dtype(np.float64)


class Saved:
    """What `_to_file` returned, once it has been through a file."""

    def __init__(self, entries: Mapping[str, Any]) -> None:
        self._entries, self.unread = entries, set(entries)

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def value(self, name: str, kind: Any) -> Any:
        """An entry that is an instance of `kind`."""
        if name not in self._entries:
            raise ValueError(f"{name} is missing")
        self.unread.discard(name)
        entry = self._entries[name]
        if not isinstance(entry, kind):
            raise ValueError(f"{name} should not be a {type(entry).__name__}")
        return entry

    def count(self, name: str) -> int:
        count = self.value(name, int)
        if not 0 <= count < 2**62:
            raise ValueError(f"{name} should be a count, not {count}")
        return count

    def choice(self, name: str, options: Collection[str]) -> str:
        choice = self.value(name, str)
        if choice not in options:
            raise ValueError(f"{name} should be one of {list(options)}, not {choice!r}")
        return choice

    def array(self, name: str, shape: tuple[int | None, ...], dtype: Any = np.float64) -> np.ndarray:
        """An array of `dtype`, or of one of a tuple of them. Floats are finite. None in `shape` is any length."""
        array = self.value(name, np.ndarray)
        fits = len(shape) == array.ndim and all(want in (None, n) for want, n in zip(shape, array.shape, strict=True))
        if not fits or array.dtype not in (dtype if isinstance(dtype, tuple) else (dtype,)):
            raise ValueError(f"{name} should be {dtype} of shape {shape}, not {array.dtype} of shape {array.shape}")
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{name} is not finite")
        return array

    def classes(self) -> np.ndarray:
        classes = self.value("classes", np.ndarray)
        if not (classes.ndim == 1 and len(set(classes.tolist())) == len(classes) > 1):
            raise ValueError("classes should be two or more distinct labels")
        return classes
