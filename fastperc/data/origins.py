"""Telling that an encoder's columns have changed their meaning, though a pipeline passes on nothing but an array."""

from typing import Any

import numpy as np


class _Owner(np.ndarray):
    origin: int


def empty_from(origin: int, shape: tuple[int, int]) -> np.ndarray:
    """A plain float32 array. The owner of its memory keeps `origin`, a checksum of what the columns stand for."""
    owner = _Owner(shape, np.float32)
    owner.origin = origin
    return owner.view(np.ndarray)


def check_origin(estimator: Any, X: Any, reset: bool) -> None:
    """Note where training rows come from, or refuse those of another origin than the earlier ones."""
    origin = getattr(X.base, "origin", None) if type(X) is np.ndarray else None
    if reset:
        vars(estimator).pop("_origin", None)
    if origin is not None and vars(estimator).setdefault("_origin", origin) != origin:
        raise ValueError(
            "Training cannot go on: the encoder was fitted anew, and its columns now stand for other categories. "
            "Keep the first one, in a pipeline as FrozenEstimator(encoder), or take TableClassifier or TableRegressor."
        )
