"""Saving models as plain arrays and JSON in one `.npz` file. docs/files.md describes the format."""

import os
from typing import Any

from sklearn.base import BaseEstimator

from fastperc import __version__
from fastperc.persistence.archive import members_named, read_header, write_archive
from fastperc.persistence.codec import Decoder, Encoder
from fastperc.persistence.version1 import Version1Decoder
from fastperc.persistence.version2 import Version2Decoder

FORMAT = "fastperc"
FORMAT_VERSION = 3
DECODERS = {1: Version1Decoder, 2: Version2Decoder, FORMAT_VERSION: Decoder}


def save(model: Any, path: str | os.PathLike) -> None:
    """Write a fastperc estimator, or a pipeline, to `path`. A failure leaves any earlier file as it was."""
    if not isinstance(model, BaseEstimator):
        raise TypeError(f"save(model, path) takes an estimator, not a {type(model).__name__}.")
    encoder = Encoder()
    encoded = encoder.encode(model, "model")
    Decoder(encoder.arrays).decode(encoded)  # what would not load is refused now, while the model is still at hand
    header = {"format": FORMAT, "version": FORMAT_VERSION, "written_by": __version__, "model": encoded}
    write_archive(path, header, encoder.arrays)


def load(path: str | os.PathLike) -> Any:
    """Read what `save` wrote. Nothing is unpickled, and only a fixed list of classes can be built."""
    with open(path, "rb") as file:
        try:
            header, archive = read_header(file)
            if header["format"] != FORMAT or type(header["version"]) is not int or header["version"] < 1:
                raise ValueError("its header is of another format")
            if header["version"] in DECODERS:
                if sorted([*members_named(header), "header"]) != sorted(archive):
                    raise ValueError("it has unused or missing members")
                arrays = dict(archive)
        except Exception as error:  # a damaged archive can fail in any of a dozen ways
            raise ValueError(f"{path} is not a fastperc model file, or is truncated or damaged ({error}).") from error
    if header["version"] not in DECODERS:
        raise ValueError(
            f"{path} has format version {header['version']}, which is newer than version {FORMAT_VERSION} that this "
            "fastperc reads: upgrade fastperc."
        )
    try:
        model = DECODERS[header["version"]](arrays).decode(header["model"])
        if not isinstance(model, BaseEstimator):
            raise ValueError("it holds no estimator")
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, MemoryError) as error:
        raise ValueError(f"{path} is an inconsistent fastperc model file: {error}") from error
    return model
