"""Dropout, with the kernels' own random numbers."""

import numpy as np

from fastperc.reference.network.layers import Pass


def uniform(key: int, counters: np.ndarray) -> np.ndarray:
    """A number in [0, 1) for each counter. Arithmetic on arrays of uint32 wraps around, as it must here."""
    bits = counters.astype(np.uint32) + np.uint32(key % 2**32)
    bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B) ^ np.uint32((key >> 32) % 2**32)
    bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
    return (bits >> 8) / 2**24


def dropout(inputs: np.ndarray, rate: float, draws: np.ndarray) -> Pass:
    """`draws` has a uniform number for each input."""
    factors = (draws >= rate) / (1 - rate)
    return inputs * factors, lambda deltas: (deltas * factors,)
