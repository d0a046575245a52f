"""A user's own loss. Those with a name are in `reference/losses.py`."""

from collections.abc import Callable

import numpy as np


def by_function(function: Callable[..., float], outputs: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`loss_and_delta` for a `function(outputs, targets, derivatives)` of one row."""
    deltas = np.zeros(outputs.shape)
    return np.array([function(*row) for row in zip(outputs, y, deltas, strict=True)]), deltas
