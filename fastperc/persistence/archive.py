"""The container of a model file: a `.npz` of plain arrays, one of which is a JSON header."""

import json
import os
import uuid
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np


def write_archive(path: str | os.PathLike, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    """A failure leaves any earlier file as it was."""
    members: dict[str, Any] = {"header": np.frombuffer(json.dumps(header, allow_nan=False).encode(), np.uint8)}
    target = Path(path).resolve()
    draft = target.with_name(f".fastperc-{uuid.uuid4().hex}.tmp")
    try:
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        with draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **members, **arrays)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read_header(file: IO[bytes]) -> tuple[Any, Any]:
    """The header, and the archive. Nothing in that is compressed, so reading it takes no more memory than the file."""
    archive = np.lib.npyio.NpzFile(file, allow_pickle=False)
    members = archive.zip.infolist()  # type: ignore[union-attr]
    if packed := [member.filename for member in members if member.compress_type != zipfile.ZIP_STORED]:
        raise ValueError(f"{packed[0]} is compressed")
    return json.loads(archive["header"].tobytes()), archive


def members_named(node: Any) -> list[str]:
    """The members that a header refers to."""
    match node:
        case {"array": str(name)}:
            return [name]
        case dict() | list():
            return [
                name for child in (node.values() if isinstance(node, dict) else node) for name in members_named(child)
            ]
    return []
