"""Saving models as plain arrays and JSON in one `.npz` file. docs/files.md describes the format."""

import json
import os
import uuid
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from fastperc import __version__
from fastperc.persistence.codec import decode, encode

FORMAT = "fastperc"
FORMAT_VERSION = 1


def save(model: Any, path: str | os.PathLike) -> None:
    """Write a fastperc estimator, or a pipeline of them, to `path`. A failure leaves any earlier file as it was."""
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"save(model, path) takes an estimator, not a {type(model).__name__}.")
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "version": FORMAT_VERSION, "written_by": __version__, "model": encode(model, arrays)}
    decode(header["model"], arrays)  # what would not load is refused now, while the model is still at hand
    arrays["header"] = np.frombuffer(json.dumps(header, allow_nan=False).encode(), np.uint8)

    target = Path(path).resolve()
    draft = target.with_name(f".fastperc-{uuid.uuid4().hex}.tmp")
    try:
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        with draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike) -> Any:
    """Read what `save` wrote. Nothing is unpickled, and only fastperc's own list of classes can be built."""
    with open(path, "rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                header = json.loads(archive["header"].tobytes())
                arrays = dict(archive)
            if header["format"] != FORMAT or type(header["version"]) is not int or header["version"] < 1:
                raise ValueError("its header is of another format")
        except Exception as error:  # a damaged archive can fail in any of a dozen ways
            raise ValueError(f"{path} is not a fastperc model file, or is truncated or damaged ({error}).") from error
    if header["version"] > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {header['version']}, which is newer than version {FORMAT_VERSION} that this "
            "fastperc reads: upgrade fastperc."
        )
    try:
        model = decode(header["model"], arrays)
        if not isinstance(model, BaseEstimator):
            raise ValueError("it holds no estimator")
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"{path} is an inconsistent fastperc model file: {error}") from error
    return model
