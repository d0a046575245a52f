"""Samples of the rows in proportion to their mass."""

import numpy as np


def pick_by_mass(masses: np.ndarray, size: int) -> np.ndarray:
    """The rows in which the running sum of `masses` passes the middle of one of `size` equal parts."""
    running = np.cumsum(masses)
    return np.unique(running.searchsorted((np.arange(size) + 0.5) * running[-1] / size))
